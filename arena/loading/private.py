"""A private import: a further copy of some users' modules, as a package with a prefix."""

import builtins
import importlib
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib.machinery import PathFinder, SourceFileLoader
from importlib.util import module_from_spec, resolve_name, spec_from_file_location
from itertools import count
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from arena.loading.code import PREFIX, Code, Places, plain_name, top_level
from arena.loading.files import hash_of
from arena.loading.imports import Import, folders_added


class PrivateImport(Import):
    """Each of its modules has builtins of its own, whose `__import__` finds the module's neighbours here.

    Kernels are cached by their module's name, so the prefix is made from a `key` that is the same in every run.
    """

    def __init__(self, key: object) -> None:
        super().__init__()
        prefixes = (f"{PREFIX}{hash_of(key)[:6]}_{number}" for number in count(1))
        self.prefix = next(prefix for prefix in prefixes if prefix not in sys.modules)
        self.places: list[Places] = []  # beside those of its codes
        self.objects: Any = None  # its copy of what was given in Python
        self._libraries: set[str] = set()
        self._path = sys.path
        self._builtins = vars(builtins) | {"__import__": self._import}
        self.importlib = ModuleType("importlib")
        vars(self.importlib).update(import_module=self.import_module, __getattr__=lambda name: getattr(importlib, name))
        sys.modules[self.prefix] = ModuleType(self.prefix)
        sys.modules[self.prefix].__path__ = []

    def names(self) -> set[str]:
        inside = f"{self.prefix}."
        return {name for name in list(sys.modules) if name.startswith(inside)}

    def close(self) -> None:
        self.remove([self.prefix, *self.names()])

    @contextmanager
    def adding_folders(self, codes: Iterable[Code]) -> Iterator[None]:
        """Such a folder does not stay on the path, where it could hide another plugin's modules."""
        self._path = list(sys.path)
        try:
            with super().adding_folders(codes):
                yield
        finally:
            if folders_added(self._path):
                sys.path[:] = self._path + [entry for entry in sys.path if entry not in self._path]
            self._path = sys.path

    def new_module(self, name: str) -> ModuleType:
        """An empty module, for a `Copier` to fill."""
        module = sys.modules.setdefault(f"{self.prefix}.{name}", ModuleType(f"{self.prefix}.{name}"))
        vars(module).update(__builtins__=self._builtins, __package__=module.__name__.rpartition(".")[0])
        return module

    def import_module(self, name: str, package: str | None = None) -> ModuleType:
        name = plain_name(resolve_name(name, package))
        if not self._owns(top_level(name)):
            return self.importlib if name == "importlib" else importlib.import_module(name)
        parent, _, last = name.rpartition(".")
        holder = self.import_module(parent) if parent else sys.modules[self.prefix]
        if f"{self.prefix}.{name}" not in sys.modules:
            self._execute(name, getattr(holder, "__path__", []) if parent else [str(self._root(name))])
        module = sys.modules[f"{self.prefix}.{name}"]
        vars(holder).setdefault(last, module)
        return module

    def _owns(self, top: str) -> bool:
        if top in self._libraries:
            return False
        if f"{self.prefix}.{top}" in sys.modules or self._root(top) or self._file(top):
            return True
        self._libraries |= {top} & sys.modules.keys()
        return False

    def _root(self, top: str) -> Path | None:
        places = (*self.codes, *self.places, Places(folders_added(self._path)))
        return next(filter(None, (place.root(top) for place in places)), None)

    def _file(self, name: str) -> Path | None:
        """A plugin's own file, which need not have a name that Python could import."""
        return next((code.file for code in self.codes if code.name == name and code not in self.modules), None)

    def _execute(self, name: str, folders: list[str]) -> None:
        full_name = f"{self.prefix}.{name}"
        file = self._file(name)
        spec: Any = file or PathFinder.find_spec(full_name, list(folders))
        if spec is None:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        if file or isinstance(spec.loader, SourceFileLoader):
            loader = _KeptSource(full_name, str(file or spec.origin))
            loader.codes = self.codes
            spec = spec_from_file_location(full_name, loader.path, loader=loader)
        elif spec.origin and getattr(sys.modules.get(name), "__file__", None) == spec.origin:
            sys.modules[full_name] = sys.modules[name]  # compiled code cannot be loaded twice
            return
        sys.modules[full_name] = module = module_from_spec(spec)
        vars(module)["__builtins__"] = self._builtins
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[full_name]
            raise

    def _import(self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        if level:
            name = resolve_name("." * level + name, globals["__package__"])
        name = plain_name(name)
        if not self._owns(top_level(name)):
            found = builtins.__import__(name, None, None, fromlist)
            return self.importlib if found is importlib else found
        module = self.import_module(name)
        for member in getattr(module, "__all__", ()) if "*" in (fromlist or ()) else fromlist or ():
            if hasattr(module, "__path__") and not hasattr(module, member):
                with suppress(ModuleNotFoundError):
                    self.import_module(f"{name}.{member}")
        return module if fromlist else self.import_module(top_level(name))


class _KeptSource(SourceFileLoader):
    """Compiles the text that a plugin was first loaded from, whatever has been edited since."""

    codes: list[Code]

    def get_code(self, fullname: str) -> CodeType:
        kept = [code.sources[Path(self.path)] for code in self.codes if Path(self.path) in code.sources]
        return self.source_to_code(kept[0] if kept else self.get_data(self.path), self.path)
