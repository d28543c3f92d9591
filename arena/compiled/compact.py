"""Decorators for long kernels of short loops, such as the solver's, which are compiled for size.

Unrolling and vectorising gain nothing on a loop of five turns. They make its code several times larger, and numba
optimises a kernel's code again in each of its callers. Without them, the solver compiles in half the time.
"""

from collections.abc import Callable
from typing import Any

from numba.core import compiler, compiler_machinery, lowering, typed_passes

from arena.compiled.kernel import compile_with


def compact[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    """Like `unchecked`, but compiled for size."""
    return compile_with(
        function, boundscheck=False, _nrt=False, error_model="numpy", pipeline_class=_Compiler, **options
    )


def subroutine[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `compact`, for a function that only kernels call. Python cannot."""
    return compact(function, no_cpython_wrapper=True)


def inlined_subroutine[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `subroutine`, and copied into the kernels that call it."""
    return compact(function, no_cpython_wrapper=True, forceinline=True)


class _Lower(lowering.Lower):  # type: ignore[misc]
    def pre_lower(self) -> None:
        super().pre_lower()
        self.function.attributes.add("optsize")
        if not self.flags.forceinline:
            self.function.attributes.add("noinline")


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):  # type: ignore[misc]
    _name = "compact_lowering"
    lowering_class = _Lower


class _Compiler(compiler.Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [
            (_Lowering if step is typed_passes.NativeLowering else step, about) for step, about in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]
