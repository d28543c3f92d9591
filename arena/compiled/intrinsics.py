"""Machine instructions that numba has no public name for."""

from typing import Any

from llvmlite import ir
from numba.core import types
from numba.core.types import containers
from numba.extending import intrinsic


def _reinterpreter(given: Any, wanted: Any) -> Any:
    def reinterpret(_: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            return builder.bitcast(arguments[0], context.get_value_type(wanted))

        return wanted(given), generate

    return intrinsic(reinterpret)


def _horner(_: Any, x_type: Any, coefficients_type: Any) -> Any:
    """A polynomial at x, from a tuple of coefficients with the highest power first, by fused multiply-adds."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        x, coefficients = arguments
        fused = builder.module.declare_intrinsic("llvm.fmuladd", [x.type], ir.FunctionType(x.type, [x.type] * 3))
        total = builder.extract_value(coefficients, 0)
        for i in range(1, len(coefficients_type)):
            total = builder.call(fused, [total, x, builder.extract_value(coefficients, i)])
        return total

    return types.float64(types.float64, coefficients_type), generate


def _leading_zeros(_: Any, word_type: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.ctlz(arguments[0], ir.IntType(1)(0))

    return types.uint64(types.uint64), generate


def _multiply_wide(_: Any, first_type: Any, second_type: Any) -> Any:
    """The high and the low 64 bits of the product of two unsigned numbers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide = ir.IntType(128)
        word = ir.IntType(64)
        product = builder.mul(*(builder.zext(argument, wide) for argument in arguments))
        halves = [builder.trunc(half, word) for half in (builder.lshr(product, wide(64)), product)]
        return context.make_tuple(builder, signature.return_type, halves)

    return containers.UniTuple(types.uint64, 2)(types.uint64, types.uint64), generate


float_to_bits = _reinterpreter(types.float64, types.int64)
bits_to_float = _reinterpreter(types.int64, types.float64)
polynomial: Any = intrinsic(_horner)
leading_zeros: Any = intrinsic(_leading_zeros)
multiply_wide: Any = intrinsic(_multiply_wide)
