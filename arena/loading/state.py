"""Hashes all that some users' modules hold: their variables, and those of their classes, functions and closures."""

import copyreg
import dataclasses
import functools
import hashlib
import io
import os
import pickle
import random
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from operator import attrgetter
from types import CellType, CodeType, FunctionType, MappingProxyType, ModuleType, SimpleNamespace
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

import numpy as np

from arena.compiled.kernel import recipe
from arena.loading.files import hash_of

CACHED_FUNCTION = type(functools.cache(len))
LOCKS = {type(make()): make for make in (threading.Lock, threading.RLock)}
ONE_PER_PROCESS = {
    id(attrgetter(name)(module)): (module, name)
    for module, name in [
        (os, "environ"),
        (dataclasses, "MISSING"),
        (random, "seed.__self__"),
        (np.random, "rand.__self__"),
    ]
}
HIDDEN = "(hidden)"  # a key of a state in which something could change unseen, as a generator can

IsUsers = Callable[[str], bool]  # of a module's name


def is_users_code(value: Any, is_users: IsUsers) -> bool:
    """Whether a value is a class or a function that no library has under its name."""
    if not (isinstance(value, type | FunctionType | CACHED_FUNCTION) or recipe(value)):
        return False
    if is_users(module := str(value.__module__)):
        return True
    if isinstance(value, type) and "<" not in value.__qualname__ and module != "abc":
        return False  # only a class that is made at run time can be a user's under a library's name
    with suppress(AttributeError, KeyError):
        return attrgetter(value.__qualname__)(sys.modules[module]) is not value
    return True


def state_of(variables: Mapping[str, Any], is_users: IsUsers) -> dict[str, str]:
    """A hash for each variable, class and function, which is the same in every process."""
    state: dict[str, str] = {}
    found: dict[int, Any] = {}
    hasher = _Hasher(lambda data: hashed.update(data), found, is_users)
    pending = list(_own(variables).items())
    for name, value in pending:  # the list grows
        known = len(found)
        hasher.clear_memo()
        hashed = hashlib.sha256(state.get(name, "").encode())
        try:
            hasher.dump(value)
        except Exception:
            hasher.hides_state = True
        state[name] = hashed.hexdigest()[:20]
        if len(found) > known:
            pending += [(getattr(code, "__qualname__", name), _contents(code)) for code in list(found.values())[known:]]
    if hasher.hides_state:
        state[HIDDEN] = ""
    return state


def _own(variables: Mapping[str, Any]) -> dict[str, Any]:
    """Without Python's own bookkeeping, and without the modules that a package gains as they are imported."""
    return {
        name: value
        for name, value in variables.items()
        if not (isinstance(value, ModuleType) and value.__name__ == f"{variables.get('__name__')}.{name}")
        and not name.startswith(("_abc_", "__annotate"))
        and (not name.startswith("__") or isinstance(value, FunctionType | classmethod | staticmethod))
    }


def cell_contents(cell: CellType) -> list[Any]:
    """A closure's variable in a list, which is empty if the variable is not set."""
    with suppress(ValueError):
        return [cell.cell_contents]
    return []


def _contents(code: Any) -> object:
    if isinstance(code, type):
        return code.__bases__, sorted(_own(vars(code)).items())
    if isinstance(code, FunctionType):
        return _instructions(code.__code__), code.__defaults__, code.__kwdefaults__, code.__closure__, _own(vars(code))
    if isinstance(code, CACHED_FUNCTION):  # any call may have changed what it has cached
        return code.__wrapped__, sum(code.cache_info()[:2])
    return recipe(code)[1]  # type: ignore[index]


@functools.lru_cache(4096)
def _instructions(code: CodeType) -> str:
    """A hash of what some code does, without its file and its line numbers."""
    constants = [
        _instructions(value)
        if isinstance(value, CodeType)
        else sorted(map(repr, value))
        if type(value) is frozenset
        else value
        for value in code.co_consts
    ]
    return hash_of(code.co_code, code.co_names, code.co_varnames, code.co_exceptiontable, constants)


class _Hasher(pickle.Pickler):
    """Takes code by its name, and adds that of users to `found`."""

    hides_state = False

    def __init__(self, write: Callable[[bytes], object], found: dict[int, Any], is_users: IsUsers) -> None:
        super().__init__(SimpleNamespace(write=write), pickle.HIGHEST_PROTOCOL)
        self._found = found
        self._is_users = is_users

    def persistent_id(self, value: Any) -> Any:
        return sorted(value, key=repr) if type(value) in (set, frozenset) else None

    def reducer_override(self, value: Any) -> Any:
        if value is tuple:
            return NotImplemented
        if (description := self._description(value)) is not None:
            return tuple, (), description  # as state, which may lead back to the value
        if type(value) in copyreg.dispatch_table:
            return NotImplemented
        try:
            return value.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
        except Exception:
            self.hides_state |= not callable(value) and not hasattr(value, "__get__")
            return tuple, (), type(value).__name__

    def _description(self, value: Any) -> object:
        if is_users_code(value, self._is_users):
            self._found.setdefault(id(value), value)
            return value.__qualname__
        if isinstance(value, type | FunctionType | CACHED_FUNCTION | ModuleType) or recipe(value):
            return value.__name__.rpartition(".")[2]
        if id(value) in ONE_PER_PROCESS or type(value) in LOCKS or isinstance(value, io.FileIO | io.TextIOWrapper):
            return type(value).__name__
        if isinstance(value, CellType):
            return cell_contents(value)
        if isinstance(value, classmethod | staticmethod):
            return [value.__func__]
        if isinstance(value, property):
            return value.fget, value.fset
        if isinstance(value, functools.cached_property):
            return [value.func]
        if isinstance(value, MappingProxyType | WeakKeyDictionary | WeakValueDictionary):
            return list(value.items())
        return None
