"""The decorators that compile a function, and a way to tell when compiling is under way."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import update_wrapper
from types import FunctionType
from typing import Any, cast

import numba
from numba.core import event

from arena.compiled.cache import KernelCache
from arena.errors import InputError

if numba.config.DISABLE_JIT:
    raise InputError(
        "NUMBA_DISABLE_JIT is set, but Arena's match loop exists only as compiled code. Unset it. "
        "To debug a kernel, call its `py_func` from `observe`"
    )


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function with numba on first use, and cache it.

    An index out of bounds raises IndexError. The cache is renewed when anything that the function uses changes.
    """
    return compile_with(function, boundscheck=True, _nrt=True, error_model="python")


def unchecked[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `kernel`, and faster: it checks neither indices nor divisors, and cannot allocate arrays."""
    return compile_with(function, boundscheck=False, _nrt=False, error_model="numpy")


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `unchecked`, for a small helper that is to be copied into the kernels that call it."""
    return compile_with(function, boundscheck=False, _nrt=False, error_model="numpy", forceinline=True)


def expanded[Function: Callable[..., Any]](function: Function) -> Function:
    """For a helper that only kernels call. It is never compiled alone, which would optimise its callees again."""
    return compile_with(function, inline="always")


def recipe(value: object) -> tuple[Callable[..., Any], tuple[Any, ...]] | None:
    """For a compiled function, a call that makes it again with a disk cache. None for any other value."""
    if not numba.extending.is_jitted(value):
        return None
    dispatcher: Any = value
    options = {name: option for name, option in sorted(dispatcher.targetoptions.items()) if name != "nopython"}
    return _remake, (dispatcher.__wrapped__, options | ({"locals": dispatcher.locals} if dispatcher.locals else {}))


def _remake[Function: Callable[..., Any]](function: Function, options: dict[str, Any]) -> Function:
    return compile_with(function, **options)


def compile_with[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    """Compile with numba's options. Those that a kernel would inherit from its first caller are pinned."""
    options = {"fastmath": False, "forceinline": False, "no_cfunc_wrapper": True} | options
    original: Any = function
    own = FunctionType(original.__code__, original.__globals__, None, original.__defaults__, original.__closure__)
    own.__kwdefaults__ = original.__kwdefaults__
    dispatcher: Any = numba.njit(**options)(update_wrapper(own, original))
    dispatcher.__wrapped__ = original
    dispatcher._cache = KernelCache(original, own, options)
    return cast(Function, dispatcher)


@contextmanager
def on_compiling(report: Callable[[bool], object]) -> Iterator[None]:
    """Call `report(True)` when compiling starts, and `report(False)` when it ends."""

    class Listener(event.Listener):  # type: ignore[misc]
        depth = 0

        def on_start(self, _: Any) -> None:
            self.depth += 1
            report(True)

        def on_end(self, _: Any) -> None:
            self.depth -= 1
            report(self.depth > 0)

    with event.install_listener("numba:compile", Listener()):
        yield


def timing_compiler(report: Callable[[float], object]) -> AbstractContextManager[object]:
    """On leaving, call `report` with the seconds spent on compiling kernels and loading them, if there were any."""
    return cast(AbstractContextManager[object], event.install_timer("numba:compiler_lock", report))


def type_of(value: object) -> Any:
    """The numba type of a value, for `Bound.entry`."""
    return numba.typeof(value)
