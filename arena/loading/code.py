"""Says what users' code is: a plugin's module, and what that imports from its own folders and packages.

All else is a library, wherever it is installed.
"""

import ast
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib.machinery import PathFinder
from importlib.metadata import Distribution, distributions, entry_points
from importlib.util import find_spec, resolve_name
from pathlib import Path

from arena.compiled.fingerprint import standard_folders
from arena.loading.files import kept_sources, read_source

DISTRIBUTION = "markov-arena"
PREFIX = "arena_import_"  # begins the name of a private import's package
SEEDED_LIBRARIES = ("random", "numpy", "torch")  # no file beside a plugin can take one of these names


def top_level(module: str) -> str:
    return module.partition(".")[0]


def plain_name(module: str) -> str:
    """A module's name without the package of a private import."""
    return module.partition(".")[2] if module.startswith(PREFIX) else module


@cache
def bundled_packages() -> frozenset[str]:
    points = (point for point in entry_points(group="arena") if point.dist and point.dist.name == DISTRIBUTION)
    return frozenset({"arena", *(top_level(point.module) for point in points)})


def packages_of(distribution: Distribution) -> set[str]:
    """The top-level modules that it has installed."""
    files = (line.partition(",")[0] for line in (distribution.read_text("RECORD") or "").splitlines())
    return {top_level(Path(file).parts[0]) for file in files if file.endswith((".py", ".so", ".pyd"))}


def holds_libraries(folder: Path) -> bool:
    """Whether a folder is Python's own, or one that packages are installed into."""
    is_standard = any(folder.is_relative_to(own) for own in standard_folders())
    return is_standard or not {"site-packages", "dist-packages"}.isdisjoint(folder.parts)


@cache
def _libraries_in(folder: Path) -> set[str]:
    """Those that `pip install --target` has put among a user's files."""
    return {name for found in distributions(path=[str(folder)]) for name in packages_of(found)}


def find_module(name: str, folder: Path) -> Path | None:
    """The file of a module below a folder, or the folder of a package that has no `__init__.py`."""
    *parents, last = name.split(".")
    folder = folder.joinpath(*parents)
    spec = PathFinder.find_spec(last, [str(folder)])
    return Path(spec.origin or folder / last) if spec else None


def folder_of(top: str) -> Path | None:
    """The folder from which Python takes, or would take, a top-level module."""
    with suppress(ImportError, ValueError):
        if spec := find_spec(top):
            return Path(next(iter(spec.submodule_search_locations or [str(spec.origin)]))).resolve().parent
    return None


class Places:
    """Where some users' modules are: in `folders`, or in `packages`, which gives the folder of each."""

    def __init__(self, folders: Iterable[Path] = ()) -> None:
        self.folders = list(dict.fromkeys(folders))
        self.packages: dict[str, Path] = {}

    def add_package(self, top: str) -> bool:
        """Returns whether it is new here."""
        if top in bundled_packages() or top.startswith(PREFIX) or self.root(top) or not (folder := folder_of(top)):
            return False
        self.packages[top] = folder
        return True

    def root(self, top: str) -> Path | None:
        """The folder that holds a top-level module, if that is one of these users' modules."""
        if top in self.packages:
            return self.packages[top]
        if top in bundled_packages() or top in SEEDED_LIBRARIES or top in sys.builtin_module_names:
            return None
        for folder in self.folders:
            if (found := find_module(top, folder)) and top not in _libraries_in(folder):
                return None if found.is_dir() and _has_file(top) else folder  # a plain folder hides no library
        return None


def _has_file(top: str) -> bool:
    spec = sys.modules[top].__spec__ if top in sys.modules else find_spec(top)
    return bool(spec and spec.origin)


class Code(Places):
    """A module, with the users' modules that its import statements lead to, as they were when it was first loaded."""

    is_stateful = False  # two instances have been seen to share its variables

    def __init__(self, name: str, file: Path, folders: Iterable[Path], packages: Iterable[str] = ()) -> None:
        super().__init__(folders)
        self.name = name
        self.file = file
        self.files: dict[str, Path] = {}  # by module
        self.sources: dict[Path, bytes] = {}
        self.imports: dict[str, set[str]] = {}  # the names in each module's import statements, libraries included
        self._mentioned: set[str] = set()
        self.packages = {top: folder for top in set(packages) - bundled_packages() if (folder := folder_of(top))}
        self.follow_imports()

    def follow_imports(self) -> None:
        """Find its modules, as after a further place has been added."""
        pending = list(_with_parents(self.name))
        for name in pending:  # the list grows
            root = self.root(top_level(name))
            if file := self.file if name == self.name else root and find_module(name, root):
                self.files[name] = file
                if file.is_file() and file not in self.sources:
                    self.sources[file] = read_source(file)
                    self.imports[name] = set(_imports(name, file, self.sources[file]))
                wanted = {parent for found in self.imports.get(name, ()) for parent in _with_parents(found)}
                pending += wanted.difference(pending)
        self._mentioned = set(pending)

    def reached_from(self, name: str) -> set[str]:
        """One of its modules, and those that this one leads to."""
        names = [name]
        for found in names:  # the list grows
            names += self.imports.get(found, set()).difference(names)
        return {parent for found in names for parent in _with_parents(found)} & self.files.keys()

    def mentions(self, library: str) -> bool:
        return library in self._mentioned

    @property
    def is_current(self) -> bool:
        """Whether its files still hold what they did."""
        try:
            return all(file.read_bytes() == source for file, source in self.sources.items())
        except OSError:
            return False


def _with_parents(name: str) -> Iterator[str]:
    while name:
        yield name
        name = name.rpartition(".")[0]


def _imports(module: str, file: Path, source: bytes) -> Iterator[str]:
    """Every name in a module's import statements that may be that of a module."""
    package = module if file.stem == "__init__" else module.rpartition(".")[0]
    with suppress(SyntaxError, ValueError, RecursionError):  # which Python reports when it is imported
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                with suppress(ImportError):
                    base = resolve_name("." * node.level + (node.module or ""), package)
                    yield base
                    yield from (f"{base}.{alias.name}" for alias in node.names)


_known: dict[Path, Code] = {}


def known_codes() -> list[Code]:
    """All that this process has been asked for."""
    return list(_known.values())


def code_in_file(file: Path) -> Code:
    """A file's code. If the file is in a package, it has its name there, so that its relative imports work."""
    file = file.resolve()
    if not _is_known(file):
        root = file.parent
        while (root / "__init__.py").is_file():
            root = root.parent
        parts = [part.replace(".", "_") for part in file.with_suffix("").relative_to(root).parts]
        _known[file] = Code(".".join(parts).removesuffix(".__init__"), file, [file.parent, root])
    return _known[file]


def code_in_package(module: str, packages: Iterable[str] = (), root: Path | None = None) -> Code | None:
    """The code of a module below `root`, or else on the import path. `packages` are those of its distribution."""
    packages = [] if root else [top_level(module), *packages]
    root = root or folder_of(top_level(module))
    if not root or not (file := find_module(module, root)) or file.is_dir():
        return None
    if not _is_known(file):
        _known[file] = Code(module, file, [] if holds_libraries(root) else [root], packages)
    return _known[file]


def _is_known(file: Path) -> bool:
    return file in _known and (_known[file].is_current or file in kept_sources)
