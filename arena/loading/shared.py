"""The ordinary import: users' modules under their own names, with their folders at the end of the import path."""

import importlib
import py_compile
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from importlib.util import cache_from_source
from pathlib import Path
from types import ModuleType

from arena.loading.code import Code, folder_of, top_level
from arena.loading.imports import Import, NotImported

_FINDS_BY_NAME = re.compile(rb"pickle|torch\.load|joblib|dill|multiprocessing|ProcessPool")


class SharedImport(Import):
    """A process has only one."""

    def __init__(self) -> None:
        super().__init__()
        self.added_path: list[str] = []
        self.adopted: set[str] = set()  # modules that the user imported first, and may have changed since
        self._sources: dict[str, bytes | None] = {}  # that each module was imported from
        self.in_use: list[Code] = []  # by the match in play
        self._refused: set[Code] = set()
        self._sorted: set[str] = set()  # the names in `sys.modules` that have been told apart
        self._users: set[str] = set()
        self._places: set[object] = set()

    def import_module(self, name: str) -> ModuleType:
        return importlib.import_module(name)

    def names(self) -> set[str]:
        new = sys.modules.keys() - self._sorted
        tops = set(filter(self._is_users, set(map(top_level, new))))
        self._users |= {name for name in new if top_level(name) in tops}
        self._sorted |= new
        return {name for name in self._users if name in sys.modules}

    def _is_users(self, top: str) -> bool:
        folder = folder_of(top)
        near = (code for code in self.codes if folder in code.folders or top in code.packages)
        return top != "__main__" and any(code.root(top) == folder for code in near)

    def note_states(self) -> None:
        places = {place for code in self.codes for place in (*code.folders, *code.packages)}
        if not places <= self._places:  # so a module that was taken for a library may be users' code
            self._places |= places
            self._sorted.clear()
        super().note_states()

    def offers(self, code: Code) -> bool:
        """Load some code, unless its names are taken or its files are no longer as they were."""
        if code in self.modules:
            return True
        if any(map(_FINDS_BY_NAME.search, code.sources.values())):
            self._make_way_for(code)
        sources = {name: code.sources.get(file) for name, file in code.files.items()}
        edited = {name for name, source in sources.items() if self._sources.get(name, source) != source}
        if code in self._refused or edited & self.adopted or not (code.is_current and _has_its_names(code)):
            return False
        self.forget(edited)
        imported = set(sys.modules)
        if not self._try_loading(code):
            self._refused.add(code)
            self.codes.remove(code)
            self.modules.pop(code, None)
            self.remove(self.names() - imported)
            return False
        if not code.packages:  # an installed plugin has been imported by Arena, to list it
            self.adopted |= (code.files.keys() & imported) - self._sources.keys()
        self._sources |= {name: code.sources.get(file) for name, file in code.files.items()}
        return True

    def _make_way_for(self, code: Code) -> None:
        """Take the names from other plugins that are not in use. Its pickles would find their classes, or none."""
        tops = set(map(top_level, code.files))
        taken = {other.root(top) for other in self.codes for top in tops if other.root(top) != code.root(top)}
        others = [other for other in self.codes if not taken.isdisjoint(other.folders)]
        if any(other in self.in_use or not self.adopted.isdisjoint(other.files) for other in others):
            return
        for other in others:
            self.forget(self.reach([other]))
            self.codes.remove(other)
            self._sources = {name: source for name, source in self._sources.items() if name not in other.files}
            sys.path[:] = [
                entry for entry in sys.path if entry not in self.added_path or Path(entry) not in other.folders
            ]

    def _try_loading(self, code: Code) -> bool:
        """It can still fail, by putting a folder on the path whose modules have the names of others."""
        path = list(sys.path)
        sys.path += [str(folder) for folder in code.folders if str(folder) not in path]
        for file in code.sources:
            renew_bytecode(file)
        try:
            self.load(code)
        except NotImported:
            if _has_its_names(code):
                sys.path[:] = path
                raise
        self.names()
        if code in self.modules and all(map(_has_its_names, self.modules)):
            self.added_path += [entry for entry in sys.path if entry not in path]
            return True
        sys.path[:] = path
        return False

    def reach(self, codes: Iterable[Code]) -> set[str]:
        """The modules that some plugins can change: their own, and any that no import statement names."""
        others = {name for code in self.codes for name in code.files}
        for code in codes:
            others = set() if code.mentions("importlib") else others - code.files.keys()
        return self.names() - others

    def forget(self, names: set[str]) -> None:
        """Have these modules imported afresh, with all that may refer to them."""
        if not names <= {name for code in self.codes for name in code.files}:
            names = self.names()
        while reached := [code for code in self.modules if not names.isdisjoint(code.files)]:
            for code in reached:
                del self.modules[code]
                names = names | code.files.keys()
            self.derived.clear()
        self.remove((names - self.adopted) & self.names())


def _has_its_names(code: Code) -> bool:
    """Whether Python would find its modules, and no others of their names."""
    if code.file.suffix != ".py" or "." in code.file.stem or not code.root(top_level(code.name)):
        return not code.file.exists()
    tops = set(map(top_level, code.files))
    if code.mentions("importlib"):  # it may import anything that lies beside it
        tops |= {path.stem for folder in code.folders for path in folder.glob("*") if path.stem.isidentifier()}
    return all(folder_of(top) in (None, root) for top in tops if (root := code.root(top)))


def renew_bytecode(file: Path) -> None:
    """Python would trust old bytecode if its source has the same size, and was written in the same second."""
    with suppress(OSError, ValueError):
        if Path(cache_from_source(str(file))).stat().st_mtime_ns <= file.stat().st_mtime_ns:
            py_compile.compile(str(file), quiet=2)


SHARED = SharedImport()
