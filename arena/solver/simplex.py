"""The simplex method on a small dense tableau: maximise Σy subject to (game + 2)·y ≤ 1 and y ≥ 0.

`labels[2, i]` and `labels[3, j]` name the variables of the tableau's row i and column j:
0 to m − 1 are the y, and m + i is the slack of constraint i.
"""

import numpy as np

from arena.arrays import Floats, Indices, unsigned
from arena.compiled.compact import inlined_subroutine

_CLIPPED_PASSES = 8
_PASSES = 24


@inlined_subroutine
def solve_by_simplex(
    game: Floats, n: int, m: int, t: Floats, labels: Indices, mixes: Floats, first: int, width: float, size: float
) -> tuple[float, float]:
    """Put optimal strategies of an n x m game in `mixes[2]` and `mixes[3]`, and return what they guarantee.

    The game's maximin is 0 and its entries span `width`. Its value is wanted to the precision of `size`, which is
    less than the width if some entries, such as those of forbidden moves, dwarf the rest. Column `first` enters first.
    """
    # Near-ties can force a tiny pivot, which the duality gap then shows. Three passes in four start from the
    # supports that the last one reached, and later passes are more tolerant. To find the supports of a game with
    # huge entries, the first passes clip them.
    lower = -np.inf
    upper = np.inf
    slack = 1e-15
    for attempt in range(0 if size < width else _CLIPPED_PASSES, _PASSES):
        resume = attempt % 4 > 0
        clipping = attempt < _CLIPPED_PASSES
        unit = size if clipping else width
        scale = 1 / unit
        cap = np.inf if resume else 1e2 if attempt == 0 else 1e6
        for i in range(n):
            for j in range(m):
                t[i, j] = min(max(game[i, j] * scale, -cap), cap) + 2.0
            t[i, m] = 1.0
            labels[2, i] = m + i
        for j in range(m):
            t[n, j] = -1.0
            labels[3, j] = j
        t[n, m] = 0.0
        _pivot_to_optimum(t, n, m, labels, mixes, slack, resume, first)
        _read_strategies(t, n, m, labels, mixes, 0.0 if clipping else 1e-15)
        lower, upper = _keep_better(game, n, m, mixes, lower, upper)
        if upper - lower <= 10 * slack * unit:
            break
        slack *= 1 if clipping else 1 + 9 * (attempt % 2)
    return lower, upper


@inlined_subroutine
def _pivot_to_optimum(
    t: Floats, n: int, m: int, labels: Indices, mixes: Floats, slack: float, resume: bool, first: int
) -> None:
    for pivots in range(50 * (n + m)):
        row = -1
        column = -1
        if resume:
            row, column = _largest_in_support(t, n, m, labels, mixes, slack)
            resume = row >= 0
        if row < 0:
            column = first if pivots == 0 else _entering_column(t, n, m, labels, slack, pivots > 10 * (n + m))
            if column >= 0:
                row = _leaving_row(t, n, m, unsigned(column), slack)
        if row < 0:
            row, column = _dual_pivot(t, n, m, slack)
        if row < 0:
            break
        # The pivot row waits below the tableau, so that the other rows need no test.
        r = unsigned(row)
        c = unsigned(column)
        inverse = 1.0 / t[r, c]
        t[r, c] = 1.0
        for j in range(m + 1):
            t[n + 1, j] = t[r, j] * inverse
        for i in range(n + 1):
            factor = t[i, c]
            t[i, c] = 0.0
            for j in range(m + 1):
                t[i, j] -= factor * t[n + 1, j]
        for j in range(m + 1):
            t[r, j] = t[n + 1, j]
        labels[2, r], labels[3, c] = labels[3, c], labels[2, r]


@inlined_subroutine
def _entering_column(t: Floats, n: int, m: int, labels: Indices, slack: float, cycling: bool) -> int:
    """Dantzig's column, or if `cycling` the one with the lowest label."""
    column = -1
    steepest = -slack
    for j in range(m):
        slope = t[n, j]
        if cycling and slope < -slack:
            slope = labels[3, j] - 1e9
        column = j if slope < steepest else column
        steepest = min(slope, steepest)
    return column


@inlined_subroutine
def _leaving_row(t: Floats, n: int, m: int, column: int, slack: float) -> int:
    """Harris's row: the largest pivot among near-ties."""
    row = -1
    pivot = slack
    speed = 0.0
    for i in range(n):
        speed = max(t[i, column] / (max(t[i, m], 0.0) + slack), speed)
    for i in range(n):
        entry = t[i, column] * (t[i, m] * speed <= t[i, column])
        row = i if entry > pivot else row
        pivot = max(entry, pivot)
    return row


@inlined_subroutine
def _dual_pivot(t: Floats, n: int, m: int, slack: float) -> tuple[int, int]:
    """The same rules from the other side, to remove a negative variable that rounding has left."""
    row = -1
    worst = -2 * slack
    for i in range(n):
        if t[i, m] < worst:
            row = i
            worst = t[i, m]
    column = -1
    pivot = slack
    speed = 0.0
    if row >= 0:
        for j in range(m):
            speed = max(-t[row, j] / (max(t[n, j], 0.0) + slack), speed)
        for j in range(m):
            if -t[row, j] > pivot and t[n, j] * speed <= -t[row, j]:
                column = j
                pivot = -t[row, j]
    return (row if column >= 0 else -1), column


@inlined_subroutine
def _largest_in_support(t: Floats, n: int, m: int, labels: Indices, mixes: Floats, slack: float) -> tuple[int, int]:
    """Complete pivoting, which reaches the supports' basis with the least rounding."""
    row = -1
    column = -1
    pivot = slack
    for i in range(n):
        for j in range(m):
            waiting = (labels[2, i] >= m) & (labels[3, j] < m) & (mixes[0, i] > 0) & (mixes[1, j] > 0)
            if waiting & (abs(t[i, j]) > pivot):
                row = i
                column = j
                pivot = abs(t[i, j])
    return row, column


@inlined_subroutine
def _read_strategies(t: Floats, n: int, m: int, labels: Indices, mixes: Floats, noise: float) -> None:
    """Put the tableau's strategies in `mixes[0]` and `mixes[1]`."""
    # Every variable is in a row or a column. The y are 0 in a column, and the x, which price the slacks, in a row.
    x_total = y_total = 0.0
    for j in range(m):
        label = np.int64(labels[3, j])
        slack = label >= m
        mixes[unsigned(1 - slack), unsigned(label - m * slack)] = weight = t[n, j] * (slack & (t[n, j] > noise))
        x_total += weight
    for i in range(n):
        label = np.int64(labels[2, i])
        slack = label >= m
        mixes[unsigned(1 - slack), unsigned(label - m * slack)] = weight = t[i, m] * ((label < m) & (t[i, m] > noise))
        y_total += weight
    for i in range(n):
        mixes[0, i] = mixes[0, i] / x_total + 0.0 if x_total > 0 else 1.0 / n
    for j in range(m):
        mixes[1, j] = mixes[1, j] / y_total + 0.0 if y_total > 0 else 1.0 / m


@inlined_subroutine
def _keep_better(game: Floats, n: int, m: int, mixes: Floats, lower: float, upper: float) -> tuple[float, float]:
    """Keep each strategy on trial that guarantees more than its bound. Returns the new bounds."""
    secured = np.inf
    conceded = -np.inf
    for j in range(m):
        total = 0.0
        for i in range(n):
            total += mixes[0, i] * game[i, j]
        secured = min(secured, total)
    for i in range(n):
        total = 0.0
        for j in range(m):
            total += mixes[1, j] * game[i, j]
        conceded = max(conceded, total)
    if secured > lower:
        for i in range(n):
            mixes[2, i] = mixes[0, i]
    if conceded < upper:
        for j in range(m):
            mixes[3, j] = mixes[1, j]
    return max(secured, lower), min(conceded, upper)
