"""Binds a kernel to its memory, so that calling it converts no arrays.

The memory, a named tuple, is written once into a buffer in numba's own layout. A small cached trampoline
reads it back and runs the kernel. The match loop reaches any learner through such a trampoline's address,
so nothing is compiled per pairing, and exceptions pass through as they do between any two kernels.
"""

import hashlib
import pkgutil
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache, partial
from types import FunctionType
from typing import Any, cast
from weakref import WeakKeyDictionary

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, event, types
from numba.core.types import containers
from numba.extending import intrinsic

from arena.compiled.fingerprint import CodeFingerprint, describe_type
from arena.compiled.kernel import compile_with, kernel

_BUFFER_WORDS = 1024
_BORROWED = (types.Array, types.NumPyRandomGeneratorType)
# By the code's fingerprint and the memory's layout, so that a reloaded file adds none.
_trampolines: dict[object, Any] = {}
_fingerprints: WeakKeyDictionary[FunctionType, object] = WeakKeyDictionary()


class Bound:
    """A kernel with its first argument fixed: `bound.call(x)` is `function(memory, x)`.

    `memory` is a tuple, usually named, of arrays, numbers, NumPy generators and further such tuples.
    A deep copy or a pickle of it, or of its `call`, is bound to the copy of the memory.
    """

    def __init__(self, function: Callable[..., Any], memory: tuple[Any, ...]) -> None:
        if not numba.extending.is_jitted(function):
            raise TypeError(f"{function!r} is not compiled. Decorate it with @arena.kernel")
        buffer = np.empty(_BUFFER_WORDS, np.uint64)
        fields: list[object] = []
        layout = _pack(buffer, _unnamed(memory, fields)), *fields
        self.address: int = buffer.ctypes.data
        self.call = _Call(_trampoline(function, memory, layout), self.address)
        self.call.function = function
        self.call.memory = memory
        self.call.buffer = buffer

    def entry(self, argument_type: Any) -> int:
        """The code's address, for `call_entry` with an argument of this numba type."""
        return _entry(self.call.func, argument_type)

    def __reduce__(self) -> tuple[Any, ...]:
        return _bind, (_name_of(self.call.function), self.call.memory)


class _Call(partial[Any]):
    """A trampoline and the address of its memory, together with all that the address points into."""

    function: Any
    memory: tuple[Any, ...]
    buffer: Any

    def __reduce__(self) -> tuple[Any, ...]:
        return _bind_call, (_name_of(self.function), self.memory)


def _name_of(function: Any) -> Any:
    """A name that imports the kernel, or else the kernel, which numba pickles whole and then compiles again."""
    found = getattr(sys.modules.get(function.__module__), function.__qualname__, None)
    importable = found is function and function.__module__ != "__main__"
    return f"{function.__module__}:{function.__qualname__}" if importable else function


def _bind(function: Any, memory: tuple[Any, ...]) -> Bound:
    return Bound(pkgutil.resolve_name(function) if isinstance(function, str) else function, memory)


def _bind_call(function: Any, memory: tuple[Any, ...]) -> _Call:
    return _bind(function, memory).call


def _unnamed(memory: tuple[Any, ...], fields: list[object]) -> tuple[Any, ...]:
    """Plain tuples, which numba lays out as it does named ones. The names are added to `fields`."""
    fields.append(getattr(memory, "_fields", None))
    return tuple([_unnamed(item, fields) if isinstance(item, tuple) else item for item in memory])


def _trampoline(function: Any, memory: tuple[Any, ...], layout: object) -> Any:
    if (source := function.__wrapped__) not in _fingerprints:
        _fingerprints[source] = CodeFingerprint(source).digest or object()
    key = _fingerprints[source], repr(function.targetoptions), layout
    if key not in _trampolines:
        _trampolines[key] = _compile_trampoline(function, numba.typeof(memory))
    return _trampolines[key]


def _compile_trampoline(function: Any, memory_type: Any) -> Any:
    options = {name: value for name, value in function.targetoptions.items() if name not in ("nopython", "inline")}
    options["pipeline_class"] = function._compiler.pipeline_class
    # numba's own inlining saves compiling the kernel twice, but fails on some Python, such as `x and (y := f())`.
    if function.__module__.startswith("arena."):
        body: Any = numba.njit(inline="always")(function.__wrapped__)
    else:
        body = compile_with(function.__wrapped__, **options | {"forceinline": True, "no_cpython_wrapper": True})

    def trampoline(address: int, argument: Any) -> Any:
        return body(_unpack(address, memory_type), argument)

    trampoline.__qualname__ = _bound_name(function)  # which gives it a folder of its own in the cache
    return compile_with(trampoline, **options | {"forceinline": False})


def _bound_name(function: Any) -> str:
    return f"bound_{function.__module__}_{function.__qualname__}".replace(".", "_")


def refusing_to_compile(function: Callable[..., Any]) -> AbstractContextManager[object]:
    """Inside this context, calling a `Bound` of the function raises LookupError unless its code is in the cache."""

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, started: Any) -> None:
            if started.data["dispatcher"].py_func.__qualname__.startswith(_bound_name(function)):
                raise LookupError(f"{function.__qualname__} is not compiled yet")

        def on_end(self, _: Any) -> None:
            pass

    return cast(AbstractContextManager[object], event.install_listener("numba:compile", Listener()))


@cache
def _entry(trampoline: Any, argument_type: Any) -> int:
    signature = (types.int64, argument_type)
    trampoline.compile(signature)
    result = trampoline.overloads[signature]
    if result.signature.return_type != types.none:
        raise TypeError("a kernel that learns from each step must return nothing")
    return int(result.library.get_pointer_to_function(result.fndesc.llvm_func_name))


@kernel
def _pack(buffer: Any, memory: Any) -> Any:
    return _store(buffer, memory)


def _check_plain(value_type: Any) -> None:
    if isinstance(value_type, containers.BaseTuple):
        for member in value_type:
            _check_plain(member)
    elif not isinstance(value_type, (*_BORROWED, types.Number, types.Boolean, type(types.none))):
        raise TypeError(f"a kernel's memory holds arrays, numbers, generators and tuples, not {value_type}")


def _intrinsic(definition: Callable[..., Any]) -> Any:
    return intrinsic(definition)


@_intrinsic
def _store(_: Any, buffer_type: Any, memory_type: Any) -> Any:
    """Write the memory into the buffer, and return a number that stands for its layout."""
    _check_plain(memory_type)
    layout = int(hashlib.sha256(describe_type(memory_type).encode()).hexdigest()[:15], 16)

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        buffer, memory = arguments
        if context.get_abi_sizeof(memory.type) > 8 * _BUFFER_WORDS:
            raise TypeError("a kernel's memory holds too many arrays")
        data = context.make_array(buffer_type)(context, builder, buffer).data
        builder.store(memory, builder.bitcast(data, memory.type.as_pointer()))
        return context.get_constant(types.int64, layout)

    return types.int64(buffer_type, memory_type), generate


@_intrinsic
def _unpack(_: Any, address_type: Any, type_reference: Any) -> Any:
    memory_type = type_reference.instance_type

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        pointer = builder.inttoptr(arguments[0], context.get_value_type(memory_type).as_pointer())
        pointer.set_metadata("dereferenceable", builder.module.add_metadata([ir.IntType(64)(8 * _BUFFER_WORDS)]))
        return _borrow(context, builder, memory_type, _load(builder, pointer))

    return memory_type(address_type, type_reference), generate


def _load(builder: Any, pointer: Any) -> Any:
    """Each number is marked constant, so that it is fetched where it is used. Otherwise all are copied on entry."""
    kind = pointer.type.pointee
    if not isinstance(kind, ir.Aggregate):
        value = builder.load(pointer, align=1)
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value
    value = kind(ir.Undefined)
    for i in range(len(kind.elements)):
        value = builder.insert_value(value, _load(builder, cgutils.gep_inbounds(builder, pointer, 0, i)), i)
    return value


def _borrow(context: Any, builder: Any, value_type: Any, value: Any) -> Any:
    """The value without reference counts: `Bound` keeps the Python objects alive."""
    if isinstance(value_type, containers.BaseTuple):
        for i, member in enumerate(value_type):
            value = builder.insert_value(value, _borrow(context, builder, member, builder.extract_value(value, i)), i)
    elif isinstance(value_type, _BORROWED):
        i = context.data_model_manager[value_type].get_field_position("meminfo")
        value = builder.insert_value(value, cgutils.get_null_value(value.type.elements[i]), i)
    return value


def _entry_caller(*, propagate: bool) -> Any:
    def call(_: Any, entry_type: Any, address_type: Any, argument_type: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            entry, *rest = arguments
            signature = (types.int64, argument_type)
            function_type = context.call_conv.get_function_type(types.none, signature)
            function = builder.inttoptr(entry, ir.PointerType(function_type))
            function.args = [ir.Argument(builder.function, kind) for kind in function_type.args]
            status, _ = context.call_conv.call_function(builder, function, types.none, signature, rest)
            if propagate:
                with cgutils.if_unlikely(builder, status.is_error):
                    context.call_conv.return_status_propagate(builder, status)
            return builder.not_(status.is_error)

        return types.boolean(types.int64, types.int64, argument_type), generate

    return intrinsic(call)


# Inside a kernel, these run `Bound.entry` on `Bound.address` and an argument. An exception passes through the
# first, and makes the second return False.
call_entry = _entry_caller(propagate=True)
try_entry = _entry_caller(propagate=False)
