"""What the two kinds of import have in common: loading a plugin, and noticing that its modules have changed."""

import importlib
import io
import pickle
import signal
import sys
import threading
import traceback
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any
from weakref import WeakKeyDictionary

from arena.errors import InputError
from arena.loading.code import Code, holds_libraries, plain_name, top_level
from arena.loading.state import HIDDEN, state_of
from arena.match.agents import Player
from arena.match.streams import GlobalSeeds

_MACHINERY = (Path(__file__).parent.parent, Path(importlib.__file__).parent)

import_timeout = ContextVar("import_timeout", default=0.0)  # in seconds, or 0 for no limit
being_imported = ContextVar[Code | None]("being_imported", default=None)


class NotImported(InputError):
    """Users' code raised an error as it was imported, or took too long."""


class Import(ABC):
    """Some users' modules, with the state that each had when it had just been imported."""

    def __init__(self) -> None:
        self.codes: list[Code] = []
        self.modules: dict[Code, ModuleType] = {}
        self.states: dict[str, dict[str, str]] = {}  # by name in `sys.modules`
        self.derived: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()  # what is made from them, to be made once

    @abstractmethod
    def import_module(self, name: str) -> ModuleType: ...

    @abstractmethod
    def names(self) -> set[str]:
        """Those in `sys.modules` that are its own."""

    def load(self, code: Code) -> ModuleType:
        """A plugin's module."""
        if code not in self.modules:
            if code.mentions("torch") and find_spec("torch"):  # which can be seeded only once it is imported
                importlib.import_module("torch")
            importlib.invalidate_caches()
            self.codes += [] if code in self.codes else [code]
            with importing(code.file.name, code), self.adding_folders([code]):
                self.modules[code] = self.import_module(code.name)
            _add_base_classes(code, self.modules[code])
            self.note_states()
        return self.modules[code]

    @contextmanager
    def adding_folders(self, codes: Iterable[Code]) -> Iterator[None]:
        """Count any folder that is put on the import path as one of these plugins' own."""
        before = list(sys.path)
        try:
            yield
        finally:
            for code in codes if sys.path != before else ():
                code.folders += [folder for folder in folders_added(before) if folder not in code.folders]
                code.follow_imports()

    def note_states(self) -> None:
        """Note those of the modules that are new."""
        self.states |= self._states_of(self.names() - self.states.keys())

    def changed(self, names: set[str]) -> set[str]:
        """Those of these modules whose variables are not as they were when their states were noted."""
        return self._unlike(self._states_of(names & self.states.keys()))

    def changed_in_match(self, names: set[str]) -> set[str]:
        """The same after a match. A module that the match imported is compared with a second import of it."""
        new = names - self.states.keys()
        if (changed := self.changed(names)) or not new:
            return changed | new
        states = self._states_of(new)
        self.remove(new)
        with suppress(NotImported), importing("a module"):
            for name in sorted(new):
                self.import_module(name)
        self.note_states()
        return self._unlike(states)

    def with_own_classes(self, value: Any) -> Any:
        """Some data from another import of the same modules, such as a game's states, in the classes of this one."""
        modules = {plain_name(name): sys.modules[name] for name in self.names()}
        classes: list[type] = []
        originals: list[type] = []

        class Pickler(pickle.Pickler):
            def persistent_id(self, found: Any) -> int | None:
                if not isinstance(found, type):
                    return None
                if found not in originals:
                    originals.append(found)
                    classes.append(getattr(modules.get(plain_name(found.__module__)), found.__qualname__, found))
                return originals.index(found)

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, index: int) -> type:
                return classes[index]

        with suppress(pickle.PicklingError, TypeError, AttributeError):
            Pickler(file := io.BytesIO()).dump(value)
            return value if classes == originals else Unpickler(io.BytesIO(file.getvalue())).load()
        return value

    def remove(self, names: Iterable[str]) -> None:
        for name in sorted(names, reverse=True):
            package, _, last = name.rpartition(".")
            if getattr(sys.modules.get(package), "__dict__", {}).get(last) is sys.modules.pop(name):
                delattr(sys.modules[package], last)
            self.states.pop(name, None)

    def _states_of(self, names: set[str]) -> dict[str, dict[str, str]]:
        own = names | self.states.keys()
        return {name: state_of(getattr(sys.modules.get(name), "__dict__", {}), own.__contains__) for name in names}

    def _unlike(self, states: dict[str, dict[str, str]]) -> set[str]:
        return {name for name, state in states.items() if HIDDEN in state or state != self.states.get(name)}


def folders_added(before: list[str]) -> list[Path]:
    """Users' folders that have been put on the import path, even if they were there already."""
    folders = (Path(entry).resolve() for entry in sys.path if sys.path.count(entry) > before.count(entry))
    return [folder for folder in folders if not holds_libraries(folder)]


def _add_base_classes(code: Code, module: ModuleType) -> None:
    """An installed package is users' code too, if one of the module's agents derives from an agent of it."""
    agents = [value for value in vars(module).values() if isinstance(value, type) and issubclass(value, Player)]
    bases = {base for agent in agents for base in agent.__mro__ if issubclass(base, Player)}
    for package in {top_level(base.__module__) for base in bases} - {top_level(module.__name__), "__main__"}:
        if code.add_package(package):
            code.follow_imports()


class TooSlow(InputError):
    """Users' code took too long before any match."""


class _Overdue(BaseException):
    """It is no `Exception`, which the code that hangs might catch."""


@contextmanager
def importing(what: str, code: Code | None = None) -> Iterator[None]:
    """Import with the same random numbers each time. `NotImported` has a traceback with only the plugin's frames."""
    token = being_imported.set(code)
    try:
        with GlobalSeeds(0, with_numba=False), time_limit(import_timeout.get(), f"importing {what}"):
            yield
    except TooSlow as error:
        raise NotImported(str(error)) from None
    except (Exception, SystemExit) as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split())[:500]
        raise NotImported(f"{what} cannot be imported: {cause}\n{''.join(_trace(error).format())}".rstrip()) from None
    finally:
        being_imported.reset(token)


def _trace(error: BaseException) -> traceback.TracebackException:
    trace = traceback.TracebackException.from_exception(error)
    trace.stack[:] = [frame for frame in trace.stack if not _is_machinery(frame.filename)]
    return trace


def _is_machinery(file: str) -> bool:
    return (
        file.startswith("<frozen") or file.endswith("contextlib.py") or any(map(Path(file).is_relative_to, _MACHINERY))
    )


@contextmanager
def time_limit(seconds: float, what: str) -> Iterator[None]:
    """Raise `TooSlow` after so long. There is no limit for 0 seconds, or where there is no alarm signal."""

    def interrupt(*_: object) -> None:
        raise _Overdue

    if not seconds or not hasattr(signal, "setitimer") or threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGALRM, interrupt)
    timer = signal.setitimer(signal.ITIMER_REAL, min(seconds, 1e8), 1)
    try:
        yield
    except _Overdue as error:
        where = "".join(_trace(error).stack.format())
        raise TooSlow(f"{what} took over {seconds:g} s, the spec's timeout\n{where}".rstrip()) from None
    finally:
        signal.setitimer(signal.ITIMER_REAL, *timer)
        signal.signal(signal.SIGALRM, handler)
