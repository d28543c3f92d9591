"""An exponential for kernels that run at every step."""

import math

import numpy as np

from arena.arrays import unsigned
from arena.compiled.intrinsics import bits_to_float, float_to_bits
from arena.compiled.kernel import inlined

_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the lowest bits
_POWERS = np.array([2 ** (k / 64) for k in range(64)]).view(np.int64) - (np.arange(64) << 46)


@inlined
def exp(x: float) -> float:
    """eˣ to 13 digits, for x up to 700; and 0 below −700. It is 2^(k/64), from a table, times a short series.

    It has no branch and few operations that wait for each other, so the processor overlaps it with the next step.
    """
    shifted = x * (64 / math.log(2)) + _ROUNDER
    k = float_to_bits(shifted)
    r = x - (shifted - _ROUNDER) * (math.log(2) / 64)
    square = r * r
    series = (1 + r) + square * ((0.5 + r * (1 / 6)) + square * (1 / 24))
    return float(bits_to_float(_POWERS[unsigned(k & 63)] + (k << 46)) * series) if x > -700 else 0.0
