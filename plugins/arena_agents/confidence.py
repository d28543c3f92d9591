"""UCSG's confidence sets, and the best row within each.

With n visits, empirical row p̂ and L = ln(6/δ₁), a plausible row p has

    ‖p − p̂‖₁ ≤ √(2·S·ln(1/δ₁)/n)
    |p_i − p̂_i| ≤ min(√(L/2n), √(2·p̂_i(1 − p̂_i)·L/n) + 7L/(3(n − 1)))
    |√(p_i(1 − p_i)) − √(p̂_i(1 − p̂_i))| ≤ √(2L/(n − 1))

The last condition is not convex, so each p_i ranges over the hull of what the last two allow.
"""

import math
from typing import NamedTuple

import numpy as np

import arena


class Entries(NamedTuple):
    """For each transition that has been seen, in the order of the counts."""

    states: arena.Ints
    shares: arena.Floats  # p̂_i
    fall: arena.Floats  # how far p_i may be below that
    rise: arena.Floats  # and above it
    ranked: arena.Ints  # each row's states again, by rising bias


class Sets(NamedTuple):
    starts: arena.Ints  # of each row's entries
    radius: arena.Floats  # by row: the mass that may move, which is half the bound on ‖p − p̂‖₁
    unseen: arena.Floats  # by row: the most probability for a state that has not been seen
    entries: Entries
    ranked: arena.Ints  # all the states, by rising bias
    entry_of: arena.Ints  # by state: its entry in the row at hand, or −1


def empty_sets(shape: tuple[int, ...]) -> Sets:
    n_rows = math.prod(shape)
    n_states = shape[0]
    starts = np.zeros(n_rows + 1, np.int64)
    radius = np.zeros(n_rows)
    unseen = np.zeros(n_rows)
    return Sets(starts, radius, unseen, _empty_entries(0), np.arange(n_states), np.full(n_states, -1))


def _empty_entries(size: int) -> Entries:
    return Entries(np.empty(size, np.int64), np.empty(size), np.empty(size), np.empty(size), np.empty(size, np.int64))


def update(sets: Sets, counts: arena.Rows, delta_1: float, width: float) -> Sets:
    """The sets for these counts, with each of the three bounds multiplied by `width`."""
    if (size := len(counts.weights)) > len(sets.entries.states):
        sets = sets._replace(entries=_empty_entries(2 * size))
    _fill(sets, counts, delta_1, float(width))
    return sets


@arena.unchecked
def _fill(sets: Sets, counts: arena.Rows, delta_1: float, width: float) -> None:
    log_term = math.log(6 / delta_1)
    spread = 2 * len(sets.ranked) * math.log(1 / delta_1)
    entries = sets.entries
    for i in range(len(sets.radius)):
        n = 0.0
        for k in range(counts.starts[i], counts.starts[i + 1]):
            n += counts.weights[k]
        sets.starts[i + 1] = counts.starts[i + 1]
        if n > 0:
            sets.radius[i] = 0.5 * width * math.sqrt(spread / n)
            sets.unseen[i] = interval(0.0, n, log_term, width)[1]
        for k in range(counts.starts[i], counts.starts[i + 1]):
            entries.states[k] = entries.ranked[k] = counts.states[k]
            entries.shares[k] = share = counts.weights[k] / n
            low, high = interval(share, n, log_term, width)
            entries.fall[k] = max(share - low, 0.0)
            entries.rise[k] = max(high - share, 0.0)


@arena.inlined
def interval(share: float, n: float, log_term: float, width: float) -> tuple[float, float]:
    """The least and the most that one probability can be. With one visit, the terms in n − 1 are infinite."""
    deviation = math.sqrt(share * (1 - share))
    root = math.sqrt(2 * log_term / n)
    reach = width * min(0.5 * root, deviation * root + 7 * log_term / (3 * (n - 1)))
    slack = width * math.sqrt(2 * log_term / (n - 1))
    # The last condition leaves [inner, outer] and its mirror image about 1/2.
    inner = _with_deviation(max(deviation - slack, 0.0))
    outer = _with_deviation(min(deviation + slack, 0.5))
    low = max(share - reach, inner)
    high = min(share + reach, 1 - inner)
    if share > 0.5:
        return (1 - outer if low > outer and low < 1 - outer else low), high
    return low, (outer if high > outer and high < 1 - outer else high)


@arena.inlined
def _with_deviation(deviation: float) -> float:
    """The p up to 1/2 that has √(p(1 − p)) = deviation."""
    return 2 * deviation**2 / (1 + math.sqrt(1 - 4 * deviation**2))


@arena.unchecked
def back_up(tables: arena.Tables, sets: Sets) -> None:
    h = tables.bias
    q = tables.q
    _sort(sets.ranked, h)
    for s in range(q.shape[0]):
        for a in range(q.shape[1]):
            for b in range(q.shape[2]):
                row = (s * q.shape[1] + a) * q.shape[2] + b
                q[s, a, b] = tables.rewards[s, a, b] + best_expectation(sets, row, h) - h[s]


@arena.inlined
def best_expectation(sets: Sets, i: int, h: arena.Floats) -> float:
    """The largest p·h over row i's set: mass moves from the lowest states to the highest, within both limits."""
    entries = sets.entries
    entry_of = sets.entry_of
    first = sets.starts[i]
    last = sets.starts[i + 1]
    if first == last:
        return float(h[sets.ranked[-1]])
    for k in range(first, last):
        entry_of[entries.states[k]] = k
    seen = entries.ranked[first:last]
    total = 0.0
    for state in seen:
        total += entries.shares[entry_of[state]] * h[state]
    _sort(seen, h)

    budget = sets.radius[i]
    low = -1
    high = len(h)
    spare = 0.0
    wanted = 0.0
    while budget > 0:
        if spare == 0:
            low += 1
            if low == len(seen):
                break
            spare = entries.fall[entry_of[seen[low]]]
        if wanted == 0:
            high -= 1
            k = entry_of[sets.ranked[high]]
            wanted = entries.rise[k] if k >= 0 else sets.unseen[i]
        gain = h[sets.ranked[high]] - h[seen[low]]
        if gain <= 0:
            break
        moved = min(budget, spare, wanted)
        total = total + moved * gain
        budget = budget - moved
        spare = spare - moved
        wanted = wanted - moved
    for state in seen:
        entry_of[state] = -1
    return total


@arena.inlined
def _sort(order: arena.Ints, keys: arena.Floats) -> None:
    """Shell's sort, which needs no memory and is quick on the nearly right order that the last sweep left."""
    gap = 1
    while 9 * gap < len(order):
        gap = 3 * gap + 1
    while gap:
        for k in range(gap, len(order)):
            j = k
            moving = order[k]
            while j >= gap and keys[moving] < keys[order[j - gap]]:
                order[j] = order[j - gap]
                j = j - gap
            order[j] = moving
        gap //= 3
