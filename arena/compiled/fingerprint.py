"""A hash of a kernel and of everything that its code refers to, which names its entry in the cache."""

import dis
import hashlib
import inspect
import io
import pickle
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

_NUMERICAL = ("numba", "llvmlite", "numpy", "scipy")
_BOOKKEEPING = {"__dict__", "__weakref__", "__annotations__", "__orig_bases__", "__slotnames__", "_abc_impl"}


def _is_standard(module: str) -> bool:
    """Whether a module is Python's own, or a numerical library's: one for which a version speaks."""
    top = module.partition(".")[0]
    file = getattr(sys.modules.get(top), "__file__", None) if top in sys.stdlib_module_names else ""
    return top in _NUMERICAL or file is None or file.startswith(standard_folders())


@cache
def standard_folders() -> tuple[str, ...]:
    """Python's own, as named and as they really lie, since installers often reach it through a link."""
    named = Path(sysconfig.get_path("stdlib")), Path(sys.base_exec_prefix, "DLLs")
    return tuple(str(form) for folder in named for form in (folder, folder.resolve()))


class CodeFingerprint:
    """`digest` is None if the code refers to a value that cannot be read."""

    def __init__(self, target: object) -> None:
        self.wrappers: list[Any] = []  # that were met on the way, such as kernels
        self._seen = dict[int, object]()
        hashed = hashlib.sha256()
        try:
            for part in self._parts(target):
                hashed.update(b"%d:%b" % (len(part), part))
            self.digest: str | None = hashed.hexdigest()
        except OSError, TypeError, ValueError, AttributeError, RuntimeError, pickle.PicklingError:
            self.digest = None

    def _parts(self, value: Any) -> Iterator[bytes]:
        if isinstance(value, str | int | float | bytes | None):
            yield repr(value).encode()
        elif isinstance(value, ModuleType):
            yield value.__name__.encode()
        elif type(value) in (tuple, list):
            yield b"%d" % len(value)
            for item in value:
                yield from self._parts(item)
        else:
            yield from self._parts(self._contents(value))

    def _contents(self, value: Any) -> object:
        if type(value) in (set, frozenset):
            return sorted(value, key=repr)
        if type(value) is dict:
            return list(value.items())
        if isinstance(value, CodeType):
            return value.co_code, value.co_names, value.co_varnames, value.co_consts
        if isinstance(value, property):
            return value.fget, value.fset
        if isinstance(value, type | FunctionType):
            module = str(value.__module__)
            if id(value) in self._seen or _is_standard(module):
                return module, value.__qualname__
            self._seen[id(value)] = value
            return module, value.__qualname__, _members(value) if isinstance(value, type) else self._uses(value)
        if hasattr(value, "__wrapped__"):  # a kernel, an intrinsic, a class method
            self.wrappers.append(value)
            return value.__wrapped__, getattr(value, "targetoptions", None)
        if type(value).__module__.startswith("numba."):
            return describe_type(value)
        pickler = _CodeFinder(data := io.BytesIO())
        pickler.dump(value)
        return data.getvalue(), pickler.found

    def _uses(self, function: FunctionType) -> object:
        code = function.__code__
        used = [function.__globals__[name] for name in _loaded_globals(code) if name in function.__globals__]
        used += [cell.cell_contents for cell in function.__closure__ or ()]
        attributes = sorted({name for inner in _codes(code) for name in inner.co_names if not name.startswith("__")})
        modules = list(dict.fromkeys(value for value in used if isinstance(value, ModuleType)))
        for module in modules:  # as in `helpers.rates.SLOW`; the list grows
            if not _is_standard(module.__name__):
                found = [getattr(module, name, None) for name in attributes]
                modules += [value for value in found if isinstance(value, ModuleType) and value not in modules]
                used += found
        # The file counts too, as it may register overloads that no name leads to.
        source = b"" if function.__module__ == "__main__" else _file_digest(function)
        return code, function.__defaults__, function.__kwdefaults__, used, source


class _CodeFinder(pickle.Pickler):
    """Sets aside the classes and functions inside a value, which a pickle would record by name alone."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.found: list[object] = []

    def persistent_id(self, value: object) -> int | None:
        if not isinstance(value, type | FunctionType):
            return None
        self.found.append(value)
        return len(self.found)


def describe_type(numba_type: Any) -> str:
    """A numba type in full. Its own name leaves out a named tuple's fields."""
    inner = "".join(map(describe_type, getattr(numba_type, "types", ())))
    return f"{numba_type}{getattr(numba_type, 'fields', '')}[{inner}]"


def _members(cls: type) -> object:
    if hasattr(cls, "_fields"):
        return cls._fields, getattr(cls, "_field_defaults", {})
    members = vars(cls).items()
    return cls.__bases__, {
        name: member for name, member in members if name not in _BOOKKEEPING and not name.startswith("__dataclass")
    }


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


@cache
def _loaded_globals(code: CodeType) -> list[str]:
    steps = (step for inner in _codes(code) for step in dis.get_instructions(inner))
    return sorted({step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")})


@cache
def _file_digest(function: FunctionType) -> bytes:
    file = inspect.getfile(function)
    return b"" if file.startswith("<") else hashlib.sha256(Path(file).read_bytes()).digest()
