"""Visit limits on the totals over all the stages of a game with a deadline."""

from typing import NamedTuple

import numpy as np

from arena.arrays import Floats, Ints, frozen, unsigned
from arena.compiled.compact import compact, inlined_subroutine


class Pool(NamedTuple):
    """What one instance of an agent has left of its pooled limits. It is empty without a deadline."""

    base: Ints  # by state: its base state, numbered from 0 without gaps
    allowance: Floats  # [base state, joint action]: the further visits that would not exceed the limit


def number_base_states(base_state: Ints | None) -> Ints:
    """For `Pool.base`."""
    return frozen(np.empty(0, np.int64) if base_state is None else np.unique(base_state, return_inverse=True)[1])


def empty_pool(base: Ints, visits: Ints) -> Pool:
    """For a side whose visits [s, a, b] have this shape."""
    return Pool(base, np.empty((base.max() + 1 if len(base) else 0, visits[0].size)))


def pooled_visits(base: Ints, n_base: int, visits: Ints) -> Ints:
    """[base state, a, b]: the total over the stages."""
    totals = np.zeros((n_base, *visits.shape[1:]), np.int64)
    _add_up(frozen(base), frozen(visits.reshape(len(base), -1)), totals.reshape(n_base, -1))
    return totals


@compact
def _add_up(base: Ints, visits: Ints, totals: Ints) -> None:
    for s in range(len(base)):
        for j in range(visits.shape[1]):
            totals[unsigned(base[s]), j] += visits[s, j]


@inlined_subroutine
def count_visit(pool: Pool, s: int, row: int) -> bool:
    """Count a visit to this row of state s. Returns whether that exceeds the limit."""
    i = unsigned(pool.base[s])
    j = unsigned(row) - unsigned(s) * unsigned(pool.allowance.shape[1])
    pool.allowance[i, j] -= 1
    return bool(pool.allowance[i, j] < 0)


@inlined_subroutine
def is_exceeded(pool: Pool) -> bool:
    """Whether some limit is already exceeded."""
    exceeded = False
    for i in range(pool.allowance.shape[0]):
        for j in range(pool.allowance.shape[1]):
            exceeded |= pool.allowance[i, j] < 0
    return exceeded
