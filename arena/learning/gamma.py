"""Exact gamma draws, many at a time.

Each sampler proposes a whole batch in loops without branches, which compile to vector instructions, and then
proposes again for the few that were rejected. The loops are short, so that the processor overlaps their turns.
A loop that calls the C library's log, exp or cos
cannot be vectorised, so those are polynomials here, good to the last digit or two.
"""

import math
from typing import NamedTuple

import numpy as np

from arena.arrays import Floats, Indices, Ints
from arena.compiled.intrinsics import bits_to_float, float_to_bits, polynomial
from arena.compiled.kernel import inlined, unchecked
from arena.match.streams import draw

BATCH = 1024  # small enough to stay in the first-level cache

_LN2_HIGH = 0.6931471803691238  # it has trailing zero bits
_LN2_LOW = 1.9082149292705877e-10
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the lowest bits
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))

# Taylor coefficients, highest power first
_ATANH = tuple(1 / (2 * k + 1) for k in reversed(range(10)))
_EXP = tuple(1 / math.factorial(k) for k in reversed(range(13)))
_SIN = tuple((-1) ** k / math.factorial(2 * k + 1) for k in reversed(range(11)))


@inlined
def log(x: float) -> float:
    """The logarithm of a normal positive number: with x = 2^k·m, it is k·ln 2 + 2·atanh((m − 1)/(m + 1))."""
    k = (float_to_bits(x) - _SQRT_HALF_BITS) >> 52
    m = bits_to_float(float_to_bits(x) - (k << 52))
    z = (m - 1) / (m + 1)
    return float(np.int32(k) * math.log(2) + 2 * z * polynomial(z * z, _ATANH))


@inlined
def exp(x: float) -> float:
    """The exponential of a number up to 700, and 0 below −700."""
    shifted = x * (1 / math.log(2)) + _ROUNDER
    k = shifted - _ROUNDER
    near_one = polynomial((x - k * _LN2_HIGH) - k * _LN2_LOW, _EXP)
    value = bits_to_float(float_to_bits(near_one) + (float_to_bits(shifted) << 52))
    return float(value) if x > -700 else 0.0


@inlined
def cos_pi(u: float) -> float:
    """cos(π·u), for u from 0 to 1."""
    angle = math.pi * (0.5 - u)
    return float(angle * polynomial(angle * angle, _SIN))


class Stream(NamedTuple):
    """A random stream, and room for a batch."""

    key: np.uint64
    position: Ints
    proposals: Floats
    partial: Floats  # what one loop hands to the next
    shapes: Floats
    places: Indices


def new_stream(rng: np.random.Generator) -> Stream:
    """A stream that is seeded from a generator."""
    key = rng.integers(2**64, dtype=np.uint64)
    return Stream(
        key, np.zeros(1, np.int64), np.empty(BATCH), np.empty(BATCH), np.empty(BATCH), np.empty(BATCH, np.uint32)
    )


@inlined
def reserve(stream: Stream, count: int) -> int:
    """The first of `count` unused indices of the stream."""
    stream.position[0] += count
    first: int = stream.position[0] - count
    return first


@inlined
def open_uniform(key: np.uint64, index: int) -> float:
    """Uniform on (0, 1], so that its logarithm is finite."""
    return 1.0 - draw(key, index)


@unchecked
def fill_small(stream: Stream, shape: float, out: Floats) -> None:
    """Fill `out` with Gamma(shape), for a shape below 1, by Ahrens and Dieter's algorithm GS. It can underflow to 0."""
    key = stream.key
    proposals = stream.proposals
    top = 1 + shape / np.e
    power = 1 / shape
    filled = 0
    partial = stream.partial
    while filled < len(out):
        size = min(BATCH, (int((len(out) - filled) * (1 + shape)) + 23) // 16 * 16)
        first = reserve(stream, 2 * size)
        for i in range(size):
            partial[i] = top * draw(key, first + i)
        for i in range(size):
            p = partial[i]
            proposals[i] = log(max(p if p <= 1 else (top - p) * power, 1e-300))
        for i in range(size):
            proposals[i] = exp(proposals[i] * power) if partial[i] <= 1 else -proposals[i]
        for i in range(size):
            partial[i] = proposals[i] if partial[i] <= 1 else (1 - shape) * log(proposals[i])
        for i in range(size):
            partial[i] = exp(-partial[i])
        for i in range(size):
            proposals[i] = proposals[i] if open_uniform(key, first + size + i) <= partial[i] else -1.0
        for i in range(size):
            if filled == len(out):
                break
            out[np.uint64(filled)] = proposals[i]
            filled += proposals[i] >= 0


@unchecked
def fill_large(stream: Stream, out: Floats) -> None:
    """Replace each shape in `out`, all from 1, with a gamma draw, by Marsaglia and Tsang's method."""
    key = stream.key
    proposals = stream.proposals
    shapes = stream.shapes
    places = stream.places
    size = 0
    taken = 0
    partial = stream.partial
    while size or taken < len(out):
        more = min(BATCH - size, len(out) - taken)
        for i in range(more):
            shapes[np.uint64(size + i)] = out[np.uint64(taken + i)]
            places[np.uint64(size + i)] = taken + i
        size = size + more
        taken = taken + more
        first = reserve(stream, 3 * size)
        for i in range(size):
            proposals[i] = np.sqrt(-2 * log(open_uniform(key, first + i)))
        for i in range(size):
            proposals[i] *= cos_pi(draw(key, first + size + i))  # now a normal draw
        for i in range(size):
            partial[i] = log(open_uniform(key, first + 2 * size + i)) - 0.5 * proposals[i] * proposals[i]
        for i in range(size):
            proposals[i] = 1 + proposals[i] / np.sqrt(9 * shapes[i] - 3)
        for i in range(size):
            d = shapes[i] - 1 / 3
            root = max(proposals[i], 1e-100)
            bound = d * (3 * log(root) - (root - 1) * (root * root + root + 1))
            proposals[i] = d * root * root * root if (proposals[i] > 0) & (partial[i] < bound) else -1.0
        rejected = 0
        for i in range(size):
            out[places[i]] = proposals[i]
            if proposals[i] < 0:
                shapes[rejected] = shapes[i]
                places[rejected] = places[i]
                rejected += 1
        size = rejected
