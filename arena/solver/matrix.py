"""Matrix games: the last equilibrium's support, then a test for a saddle point, then the simplex method."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from arena.arrays import Floats, Indices, Mask, frozen, signed, unsigned
from arena.compiled.compact import compact, inlined_subroutine, subroutine
from arena.compiled.kernel import inlined
from arena.errors import InputError
from arena.game.checks import numbers
from arena.solver.simplex import solve_by_simplex

EXACT = 1e-14  # a duality gap that is only rounding, as a share of the entries that matter
_RARE = 1e-4  # a probability that may be there only to meet a huge entry, and needs the simplex method's care


class Uncertified(InputError):
    """The game has no value that the solver can prove to hold from every state."""


class MatrixSolution(NamedTuple):
    """The row player's value, and an optimal strategy for each side."""

    value: float
    policy: Floats
    opponent_policy: Floats


class Scratch(NamedTuple):
    """Working space for `solve_stage`, from `scratch`."""

    game: Floats  # the legal part of the matrix
    tableau: Floats
    mixes: Floats  # rows 0 and 1: strategies on trial; 2 and 3: the best so far
    lists: Indices  # rows 0 and 1: the legal actions; 2 and 3: the simplex's labels


def scratch(n_actions: int, n_opponent_actions: int) -> Scratch:
    """Working space for matrices up to this size."""
    longest = max(n_actions, n_opponent_actions)
    return Scratch(
        np.zeros((n_actions, n_opponent_actions)),
        np.zeros((n_actions + 2, n_opponent_actions + 1)),
        np.zeros((4, longest)),
        np.zeros((4, longest), np.uint32),
    )


def solve_matrix(payoffs: ArrayLike) -> MatrixSolution:
    """Solve a zero-sum matrix game whose row player maximises."""
    matrix = numbers(payoffs, "payoffs")
    if matrix.ndim != 2 or matrix.size == 0 or not np.isfinite(matrix).all():
        raise InputError(f"payoffs must be a matrix of finite numbers; its shape is {matrix.shape}")
    n, m = matrix.shape
    x = np.zeros((1, n))
    y = np.zeros((1, m))
    legal = frozen(np.ones((1, n), np.bool_))
    opponent_legal = frozen(np.ones((1, m), np.bool_))
    value = solve_stage(matrix[None], 0, legal, opponent_legal, x, y, scratch(n, m))
    size = max(abs(matrix.min(axis=1).max()), abs(matrix.max(axis=0).min()))
    rounding = 1e-15 * np.abs(matrix)
    doubt = ((matrix + rounding) @ y[0]).max() - (x[0] @ (matrix - rounding)).min()
    check_doubt(doubt, size, matrix.min(), matrix.max())
    return MatrixSolution(value, x[0], y[0])


def check_doubt(doubt: float, size: float, low: float, high: float) -> None:
    """Refuse a value that rounding beside huge rewards has left in doubt. `size` is that of the usual rewards."""
    if not doubt <= 1e-6 * max(size, 1.0):
        raise Uncertified(
            f"the game's value cannot be certified to better than {doubt:.3g}, as its rewards, from {low:g} to "
            f"{high:g}, differ too much in size. Make the forbidden moves illegal, or their penalties smaller"
        )


@compact
def solve_stage(
    q: Floats, s: int, legal: Mask, opponent_legal: Mask, policy: Floats, opponent_policy: Floats, work: Scratch
) -> float:
    """The value of the matrix game `q[s]` over its legal actions. Callable from kernels.

    Optimal strategies are written to `policy[s]` and `opponent_policy[s]`, whose old contents are the first
    guess. Pure strategies that tie share the probability. The entries of `q` must be finite.
    """
    lower, upper = bracket_stage(q, s, legal, opponent_legal, policy, opponent_policy, work)
    return 0.5 * (lower + upper)


@inlined
def still_solves(q: Floats, s: int, a: int, b: int, policy: Floats, opponent_policy: Floats, value: float) -> bool:
    """Whether the last `solve_stage` of `q[s]` holds, when only the entry [a, b] has changed since. For kernels."""
    row_played = policy[s, a] > 0
    column_played = opponent_policy[s, b] > 0
    total = 0.0
    if row_played == column_played:
        return not row_played
    if row_played:
        for i in range(q.shape[1]):
            total += policy[s, i] * q[s, i, b]
        return total > value
    for j in range(q.shape[2]):
        total += opponent_policy[s, j] * q[s, a, j]
    return total < value


@inlined_subroutine
def bracket_stage(
    q: Floats, s: int, legal: Mask, opponent_legal: Mask, policy: Floats, opponent_policy: Floats, work: Scratch
) -> tuple[float, float]:
    """Like `solve_stage`, but returns what the two strategies guarantee."""
    state = unsigned(s)
    lower, upper = _on_same_support(q, state, legal, opponent_legal, policy, opponent_policy)
    if upper == np.inf:
        game = work.game
        mixes = work.mixes
        lists = work.lists
        n = m = unsigned(0)
        for a in range(q.shape[1]):
            lists[0, n] = a
            policy[state, a] = 0.0
            n += unsigned(legal[state, a])
        for b in range(q.shape[2]):
            lists[1, m] = b
            opponent_policy[state, b] = 0.0
            m += unsigned(opponent_legal[state, b])
        for i in range(n):
            for j in range(m):
                game[i, j] = q[state, lists[0, i], lists[1, j]]
        lower, upper = _solve_afresh(game, signed(n), signed(m), work.tableau, lists, mixes)
        for i in range(n):
            policy[state, lists[0, i]] = mixes[2, i]
        for j in range(m):
            opponent_policy[state, lists[1, j]] = mixes[3, j]
    return lower, upper


@inlined_subroutine
def _on_same_support(q: Floats, s: int, legal: Mask, opponent_legal: Mask, x: Floats, y: Floats) -> tuple[float, float]:
    """Make each side indifferent on the supports that x and y have, if those are of one size up to 3.

    Returns the bounds, or infinite ones if that is no equilibrium.
    """
    size, i0, i1, i2 = _support(x, s, legal)
    opponent_size, j0, j1, j2 = _support(y, s, opponent_legal)
    if (size != opponent_size) | (size > 3) | (size == 0):
        return -np.inf, np.inf
    corner = q[s, i0, j0]
    x0 = 1.0
    x1 = 0.0
    x2 = 0.0
    y0 = 1.0
    y1 = 0.0
    y2 = 0.0
    spread = 0.0
    if size > 1:
        g01 = q[s, i0, j1] - corner
        g10 = q[s, i1, j0] - corner
        g11 = q[s, i1, j1] - corner
        x0 = g11 - g10
        x1 = -g01
        y0 = g11 - g01
        y1 = -g10
        spread = abs(g01) + abs(g10)
        if size == 3:  # the cross products of the differences between columns, and between rows
            g02 = q[s, i0, j2] - corner
            g12 = q[s, i1, j2] - corner
            g20 = q[s, i2, j0] - corner
            g21 = q[s, i2, j1] - corner
            g22 = q[s, i2, j2] - corner
            u1 = g11 - g10
            u2 = g21 - g20
            v1 = g12 - g10
            v2 = g22 - g20
            x0 = u1 * v2 - u2 * v1
            x1 = u2 * g02 - g01 * v2
            x2 = g01 * v1 - u1 * g02
            u1 = g11 - g01
            u2 = g12 - g02
            v1 = g21 - g01
            v2 = g22 - g02
            y0 = u1 * v2 - u2 * v1
            y1 = u2 * g20 - g10 * v2
            y2 = g10 * v1 - u1 * g20
            spread += abs(g02) + abs(g20)
        across = 1 / (x0 + x1 + x2)
        down = 1 / (y0 + y1 + y2)
        x0 = x0 * across
        x1 = x1 * across
        x2 = x2 * across
        y0 = y0 * down
        y1 = y1 * down
        y2 = y2 * down
        if not ((min(min(x0, x1), min(y0, y1)) > _RARE) & ((size == 2) | (min(x2, y2) > _RARE)) & (x0 + y0 < 3)):
            return -np.inf, np.inf
    lower = np.inf
    upper = -np.inf
    ties = 0
    for b in range(q.shape[2]):
        total = x0 * (q[s, i0, b] - corner) + x1 * (q[s, i1, b] - corner) + x2 * (q[s, i2, b] - corner)
        total = total if opponent_legal[s, b] else np.inf
        lower = min(lower, total)
        ties = ties + (total == 0)
    for a in range(q.shape[1]):
        total = y0 * (q[s, a, j0] - corner) + y1 * (q[s, a, j1] - corner) + y2 * (q[s, a, j2] - corner)
        total = total if legal[s, a] else -np.inf
        upper = max(upper, total)
        ties = ties + (total == 0)
    if not ((upper - lower <= EXACT * spread) & ((size > 1) | (ties == 2))):  # pure strategies that tie must share
        return -np.inf, np.inf
    x[s, i2] = x2 + 0.0
    x[s, i1] = x1
    x[s, i0] = x0
    y[s, j2] = y2 + 0.0
    y[s, j1] = y1
    y[s, j0] = y0
    return corner + lower, corner + upper


@inlined_subroutine
def _support(policy: Floats, s: int, legal: Mask) -> tuple[int, int, int, int]:
    """The number of actions played, or over 3 if one is illegal; and the last three, or the last again if fewer."""
    size = last = second = third = 0
    for action in range(policy.shape[1]):
        played = policy[s, action] != 0
        third = second if played else third
        second = last if played else second
        last = action if played else last
        size += played * (4 - 3 * legal[s, action])
    return size, unsigned(last), unsigned(second if size > 1 else last), unsigned(third if size > 2 else last)


@subroutine
def _solve_afresh(game: Floats, n: int, m: int, tableau: Floats, lists: Indices, mixes: Floats) -> tuple[float, float]:
    """Put optimal strategies of `game[:n, :m]` in `mixes[2]` and `mixes[3]`, and return what they guarantee."""
    maximin = -np.inf
    lowest = np.inf
    minimax = np.inf
    highest = -np.inf
    safest = 0
    for i in range(n):
        least = np.inf
        for j in range(m):
            least = min(least, game[i, j])
        mixes[2, i] = least
        maximin = max(maximin, least)
        lowest = min(lowest, least)
    for j in range(m):
        most = -np.inf
        for i in range(n):
            most = max(most, game[i, j])
        safest = j if most < minimax else safest
        mixes[3, j] = most
        minimax = min(minimax, most)
        highest = max(highest, most)
    if maximin >= minimax:
        for side in range(2, 4):
            count = n if side == 2 else m
            ties = 0
            for i in range(count):
                ties += mixes[side, i] == maximin
            for i in range(count):
                mixes[side, i] = (mixes[side, i] == maximin) / ties
        return maximin, maximin
    for i in range(n):
        for j in range(m):
            game[i, j] -= maximin
    size = 100 * max(abs(maximin), abs(minimax))
    lower, upper = solve_by_simplex(game, n, m, tableau, lists, mixes, signed(safest), highest - lowest, size)
    return maximin + lower, maximin + upper
