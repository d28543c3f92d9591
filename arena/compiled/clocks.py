"""Clocks and a thread for kernels, from the C library and Python's own. None of them needs the GIL."""

import ctypes
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, event, types
from numba.extending import intrinsic

from arena.compiled.kernel import compile_with

_LONG_BITS = 8 * ctypes.sizeof(ctypes.c_long)
_TICK = 1e-3 if sys.platform == "win32" else 1e-6  # of C's clock(), in seconds
_TIME_OF_DAY = "_timespec64_get" if sys.platform == "win32" else "timespec_get"

_start_thread = ctypes.PYFUNCTYPE(ctypes.c_long, ctypes.c_void_p, ctypes.c_void_p)(
    ("PyThread_start_new_thread", ctypes.pythonapi)
)


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _processor_seconds(_: Any) -> Any:
    """The processor time of this process. Reading it is a system call. On Windows it is the time that has passed."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        ticks = builder.sitofp(_call(builder, "clock", ir.IntType(_LONG_BITS)), ir.DoubleType())
        return builder.fmul(ticks, ir.DoubleType()(_TICK))

    return types.float64(), generate


def _nanoseconds(_: Any) -> Any:
    """The time of day, which is read over ten times as quickly."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        time = cgutils.alloca_once(builder, ir.LiteralStructType([ir.IntType(64), ir.IntType(_LONG_BITS)]))
        _call(builder, _TIME_OF_DAY, ir.IntType(32), time, ir.IntType(32)(1))
        seconds, rest = (builder.load(cgutils.gep_inbounds(builder, time, 0, i)) for i in range(2))
        return builder.add(builder.mul(seconds, ir.IntType(64)(10**9)), builder.sext(rest, ir.IntType(64)))

    return types.int64(), generate


def _sleep(_: Any, microseconds_type: Any) -> Any:
    """Wait for a lock that is never released, which works on every system."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        lock = _call(builder, "PyThread_allocate_lock", ir.IntType(8).as_pointer())
        for wait in (ir.IntType(64)(0), arguments[0]):
            _call(builder, "PyThread_acquire_lock_timed", ir.IntType(32), lock, wait, ir.IntType(32)(0))
        _call(builder, "PyThread_release_lock", ir.VoidType(), lock)
        _call(builder, "PyThread_free_lock", ir.VoidType(), lock)
        return context.get_dummy_value()

    return types.none(types.int64), generate


processor_seconds: Any = intrinsic(_processor_seconds)
nanoseconds: Any = intrinsic(_nanoseconds)
sleep: Any = intrinsic(_sleep)


def record_reader(structure: type[ctypes.Structure]) -> Any:
    """A function for kernels, from the address of such a structure to its record."""
    record = numba.from_dtype(np.dtype(structure))

    def read(_: Any, address_type: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            return builder.inttoptr(arguments[0], context.get_value_type(record))

        return record(types.int64), generate

    return intrinsic(read)


def start_thread(function: Callable[[int], None], address: int) -> None:
    """Run a kernel's `function(address)` in a thread that Python does not know, and so never waits for."""
    if _start_thread(_c_function(function), address) == -1:
        raise RuntimeError("can't start new thread")


@cache
def _c_function(function: Callable[[int], None]) -> int:
    compiled: Any = compile_with(function, _nrt=False, error_model="numpy", no_cfunc_wrapper=False)
    compiled.compile((types.int64,))
    result = compiled.overloads[(types.int64,)]
    _compiled.append(compiled)
    return int(result.library.get_pointer_to_function(result.fndesc.llvm_cfunc_wrapper_name))


_compiled: list[object] = []  # keeps the code behind those addresses


class _Compiling(event.Listener):  # type: ignore[misc]
    def __init__(self, report: Callable[[int], object]) -> None:
        self._report = report

    def on_start(self, _: Any) -> None:
        self._report(1)

    def on_end(self, _: Any) -> None:
        self._report(-1)


def around_compiler(report: Callable[[int], object]) -> AbstractContextManager[object]:
    """Call `report(1)` when numba starts to compile or load a kernel, and `report(-1)` when it ends. Calls nest."""
    return cast(AbstractContextManager[object], event.install_listener("numba:compiler_lock", _Compiling(report)))
