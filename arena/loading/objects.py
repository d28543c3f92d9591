"""Copies the classes and other objects that a user gives in Python, as they are in memory.

cloudpickle does most of this. But it gives back the same class when it loads one twice, and it gives a function
globals that are not those of its module, so users' classes, functions and modules are rebuilt here.
"""

import dis
import enum
import functools
import importlib
import io
import pickle
import re
import sys
from collections.abc import Iterable, Iterator
from operator import attrgetter
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

import cloudpickle

from arena.compiled.kernel import recipe
from arena.errors import InputError
from arena.loading.code import PREFIX, Places, holds_libraries, plain_name, top_level
from arena.loading.private import PrivateImport
from arena.loading.state import CACHED_FUNCTION, LOCKS, ONE_PER_PROCESS, cell_contents, is_users_code
from arena.parameters import signature_of

GIVEN = "what it was given"  # the variable of a copy that holds the values, so that their state is noted too
_REMEDY = 'Create it in __init__, or name the plugin as "file.py:Name"'


class Copier:
    """Makes copies of some entries' values as they are now, with the users' code and variables that they lead to.

    Of the modules in `whole`, it takes everything if it takes anything. Copies that stay in this process share
    kernels, and the types that kernels know.
    """

    def __init__(self, values: list[dict[str, Any]], whole: Iterable[str], *, is_local: bool) -> None:
        self._places = Places(folder for entry in sys.path if not holds_libraries(folder := Path(entry).resolve()))
        for name in (*whole, *(getattr(given.get("use"), "__module__", None) or "__main__" for given in values)):
            if top_level(name) not in sys.stdlib_module_names:
                self._places.add_package(top_level(name))
        pickler = _Pickler(self._places, is_local)
        try:
            pickler.dump(values)
            pickler.dump([sys.modules[name] for name in sorted(pickler.modules.intersection(whole, sys.modules))])
        except Exception as error:
            raise InputError(f"an object given in Python cannot be copied: {error}. {_REMEDY}") from None
        self._pickled = pickler.file.getvalue()
        self._kept = pickler.kept
        self._uncopied = pickler.uncopied(Iterator if is_local else object)
        self.modules = pickler.modules
        self.variables = pickler.variables

    def checked(self) -> Copier:
        """Refuse values of which a copy would be no use."""
        for name, kind in self._uncopied:
            raise InputError(f"{name} holds a {kind}, which cannot be copied for each instance. {_REMEDY}")
        return self

    def copy(self) -> PrivateImport:
        made = PrivateImport(sorted(self.modules))
        made.places.append(self._places)
        local = {_kept.__name__: self._kept.__getitem__, _new_module.__name__: made.new_module}
        local[_own_importlib.__name__] = lambda name: getattr(made.importlib, name, made.importlib)

        class Unpickler(pickle.Unpickler):
            def find_class(self, module: str, name: str) -> Any:
                return local[name] if module == __name__ and name in local else super().find_class(module, name)

        unpickler = Unpickler(io.BytesIO(self._pickled))
        made.objects = unpickler.load()
        unpickler.load()
        vars(made.new_module("__main__"))[GIVEN] = made.objects
        made.note_states()
        return made


class _Namespace:
    """Stands for a module without its contents."""

    def __init__(self, variables: dict[str, Any]) -> None:
        self._about = {name: variables[name] for name in ("__file__",) if name in variables}
        self._about |= {"__path__": list(variables["__path__"])} if "__path__" in variables else {}
        self._name = plain_name(variables.get("__name__", "__main__"))

    def __reduce__(self) -> Any:
        return _new_module, (self._name,), self._about, None, None, _fill_module


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, places: Places, is_local: bool) -> None:
        self.file = io.BytesIO()
        super().__init__(self.file)
        self._root = functools.cache(places.root)
        self._is_local = is_local
        self._namespaces: dict[int, _Namespace] = {}
        self._names: set[str] = set()  # all that the code mentions
        self._holders: dict[int, str] = {}  # the name of the variable that holds a value
        self._unpicklable: list[Any] = []
        self.kept: dict[int, Any] = {}  # what the copies share
        self.modules: set[str] = set()
        self.variables: set[int] = set()  # the identities of the users' classes and of the variables' values

    def uncopied(self, kind: type) -> list[tuple[str, str]]:
        """The name and the type of each value of a kind that the code may use, and that no pickle can hold."""
        named = [(self._holders.get(id(value), ""), value) for value in self._unpicklable if isinstance(value, kind)]
        used = [(name, value) for name, value in named if not name or name.rpartition(".")[2] in self._names]
        shared = io.IOBase if self._is_local else ()
        return [(name or "an object", type(value).__name__) for name, value in used if not isinstance(value, shared)]

    def is_users(self, module: str) -> bool:
        top = top_level(module)
        return top == "__main__" or top.startswith(PREFIX) or top not in sys.modules or bool(self._root(top))

    def reducer_override(self, value: Any) -> Any:
        if id(value) in ONE_PER_PROCESS:
            return _attribute, ONE_PER_PROCESS[id(value)]
        if value is importlib or value is importlib.import_module:
            return _own_importlib, ("" if value is importlib else "import_module",)
        if value is sys.stdout or value is sys.stderr:
            return _attribute, (sys, "stdout" if value is sys.stdout else "stderr")
        if isinstance(value, ModuleType) and self.is_users(value.__name__):
            names = [name for name in vars(value) if not name.startswith("__")]
            return _same, (self._namespace(vars(value)),), self._take(vars(value), names), None, None, _fill_module
        if is_users_code(value, self.is_users):
            return self._reduce_code(value)
        if isinstance(value, ModuleType | type | FunctionType):
            return super().reducer_override(value)
        if recipe(value):
            return _attribute, (sys.modules[value.__module__], value.__qualname__)
        if isinstance(value, CellType):
            return _new_cell, (), cell_contents(value), None, None, _fill_cell
        if type(value) in LOCKS:
            return LOCKS[type(value)], ()
        if type(value) in (WeakKeyDictionary, WeakValueDictionary):  # as inside `functools.singledispatch`
            return type(value), (), None, None, iter(list(value.items()))
        if type(value) in self.dispatch_table and not isinstance(value, io.IOBase):
            return NotImplemented
        try:
            return value.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
        except Exception:
            self._unpicklable.append(value)
            return self._keep(value) if self._is_local else (object, ())

    def _keep(self, value: Any) -> Any:
        self.kept[id(value)] = value
        return _kept, (id(value),)

    def _namespace(self, variables: dict[str, Any]) -> _Namespace:
        self.modules.add(plain_name(variables.get("__name__", "__main__")))
        return self._namespaces.setdefault(id(variables), _Namespace(variables))

    def _take(self, variables: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
        taken = {name: variables[name] for name in names if name in variables}
        for name, value in taken.items():
            self._holders[id(value)] = f"{variables.get('__name__')}.{name}".removeprefix("__main__.")
            if not callable(value) and not isinstance(value, ModuleType):
                self.variables.add(hash((id(variables), name)))
        return taken

    def _reduce_code(self, code: Any) -> Any:
        is_constant = isinstance(code, type) and issubclass(code, tuple | enum.Enum)
        if self._is_local and (is_constant or recipe(code)):
            self.modules.add(code.__module__)
            return self._keep(code)
        if isinstance(code, type):
            return self._reduce_class(code)
        if isinstance(code, CACHED_FUNCTION):
            return _cached, (code.__wrapped__, code.cache_parameters())
        return recipe(code) or self._reduce_function(code)

    def _reduce_class(self, cls: type) -> Any:
        self.variables.add(id(cls))
        make, (*arguments, _, extra), state, _, _, fill = cloudpickle.cloudpickle._dynamic_class_reduce(cls)
        known = sys.modules.get(cls.__module__)
        variables = vars(known) if known else {"__name__": cls.__module__}
        home = self._namespace(variables) if self.is_users(cls.__module__) else None
        return (
            make,
            (*arguments, None, extra),
            (fill, state, home),
            None,
            None,
            _fill_class,
        )  # None: no id to know it by

    def _reduce_function(self, function: FunctionType) -> Any:
        about = ("__qualname__", "__module__", "__doc__", "__defaults__", "__kwdefaults__")
        attributes = {name: getattr(function, name) for name in about} | vars(function)
        parameters = signature_of(function, follow_wrapped=False).parameters.values()
        attributes["__annotations__"] = {p.name: p.annotation for p in parameters if p.annotation is not p.empty}
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            self.variables.add(id(cell))
            self._names.add(name)
            self._holders.update((id(value), name) for value in cell_contents(cell))
        variables = function.__globals__
        home: Any = sys.modules.get(variables.get("__name__", ""))
        used: dict[str, Any] = {}
        imported: list[ModuleType] = []
        if self.is_users(variables.get("__name__", "")):
            home = self._namespace(variables)
            loaded, names, has_import = _names_in(function.__code__)
            self._names |= names
            hints = " ".join(hint for hint in attributes["__annotations__"].values() if isinstance(hint, str))
            if not names.isdisjoint({"globals", "eval", "exec"}):
                loaded = [name for name in variables if not name.startswith("_") and name not in ("In", "Out")]
            used = self._take(variables, [*loaded, *re.findall(r"\w+", hints)])
            imported = self._modules_used(function, used, names, has_import)
        arguments = function.__code__, home, function.__name__, function.__closure__
        return _new_function, arguments, (attributes, used, imported), None, None, _fill_function

    def _modules_used(self, function: FunctionType, used: dict[str, Any], names: set[str], has_import: bool) -> Any:
        """The users' modules that it may import as it runs, and the parts of packages, such as `scipy.stats`."""
        modules = [value for value in used.values() if isinstance(value, ModuleType)]
        for package in modules:  # the list grows
            inner = (sys.modules.get(f"{package.__name__}.{name}") for name in sorted(names))
            modules += [found for found in inner if found and found not in modules]
        computes_names = not names.isdisjoint({"import_module", "__import__"}) or {"sys", "modules"} <= names
        names = names | set(str(function.__globals__.get("__package__")).split("."))
        for name, module in sorted(sys.modules.items()) if has_import or computes_names else ():
            is_wanted = computes_names or names.issuperset(name.split("."))
            is_script = name.startswith(("__m", PREFIX))
            if is_wanted and not is_script and isinstance(module, ModuleType) and self._root(top_level(name)):
                modules.append(module)
        return modules


@functools.lru_cache(4096)
def _names_in(code: CodeType) -> tuple[list[str], set[str], bool]:
    """The global variables that some code uses, every name in it, and whether it has an import statement."""
    codes = [code]
    for inner in codes:  # the list grows
        codes += [constant for constant in inner.co_consts if isinstance(constant, CodeType)]
    steps = [step for inner in codes for step in dis.get_instructions(inner)]
    variables = {step.argval for step in steps if step.opname.endswith("_GLOBAL") or step.opname == "LOAD_NAME"}
    names = {part for inner in codes for name in inner.co_names for part in name.split(".")}
    return sorted(variables), names, any(step.opname == "IMPORT_NAME" for step in steps)


def _kept(key: int) -> Any:
    raise pickle.UnpicklingError("only `Copier.copy` has the values that were kept")


def _new_module(name: str) -> ModuleType:
    raise pickle.UnpicklingError("only `Copier.copy` has the modules to fill")


def _own_importlib(name: str) -> Any:
    raise pickle.UnpicklingError("only `Copier.copy` has the importlib of a copy")


def _same(module: ModuleType) -> ModuleType:
    return module


def _attribute(module: ModuleType, name: str) -> Any:
    return attrgetter(name)(module)


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _new_cell() -> CellType:
    return CellType()


def _new_function(code: CodeType, home: ModuleType, name: str, closure: Any) -> FunctionType:
    return FunctionType(code, vars(home), name, None, closure)


def _fill_cell(cell: CellType, contents: list[Any]) -> None:
    for value in contents:
        cell.cell_contents = value


def _fill_module(module: ModuleType, contents: dict[str, Any]) -> None:
    vars(module).update(contents)


def _fill_class(cls: type, parts: tuple[Any, Any, ModuleType | None]) -> None:
    fill, state, home = parts
    fill(cls, state)
    if home:
        _put_in(vars(home), cls)


def _fill_function(function: FunctionType, parts: tuple[dict[str, Any], dict[str, Any], Any]) -> None:
    attributes, used, _ = parts
    for name, value in attributes.items():
        setattr(function, name, value)
    function.__globals__.update(used)
    if function.__globals__["__name__"].startswith(PREFIX):
        _put_in(function.__globals__, function)


def _put_in(variables: dict[str, Any], code: Any) -> None:
    """Let `pickle` find a class or a function by its name."""
    code.__module__ = variables["__name__"]
    if code.__qualname__.isidentifier():
        variables.setdefault(code.__qualname__, code)
