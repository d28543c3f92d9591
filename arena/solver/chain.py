"""The linear system of a Markov chain P that is stopped at a small rate k: (k + I − P)·x = b."""

from collections.abc import Callable
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from arena.arrays import Floats, Indices, Ints, Mask, Rows, signed, unsigned
from arena.compiled.callbacks import check_signals
from arena.compiled.compact import compact, inlined_subroutine, subroutine
from arena.compiled.intrinsics import leading_zeros

SMALL = 40  # up to this many states, elimination beats iteration
MAX_OPERATIONS = 3_000_000_000  # for one elimination
# The methods for a larger chain, in the order in which they are tried. The last is for one too dense to eliminate.
GAUSS_SEIDEL, BICGSTAB, ELIMINATION, LONG_BICGSTAB = range(4)
SLOWEST = 0.6  # the share of its error that a pass of Gauss-Seidel may leave

_truth = cast(Callable[[bool], bool], np.bool_)  # numba would compile a function again for each literal argument


class Moves(NamedTuple):
    """Like `Rows`, with a row for each state, except that a row can be replaced by one at the end."""

    begins: Indices
    ends: Indices
    states: Indices
    weights: Floats


class Chain(NamedTuple):
    """A chain, and the space to solve it in. Untouched space costs no memory."""

    dense: Floats  # for a small chain
    moves: Moves
    current: Mask  # the states whose moves are those of the present policies
    factors: Rows
    vectors: Floats
    row: Floats  # one dense row; all zero between uses
    marks: NDArray[np.uint64]  # a bit for each of its non-zero entries
    preferred_method: Ints  # what the last chains taught


def empty_chain(n_states: int, room: int) -> Chain:
    """Room for any chain of a game with this many states and at most `room` transitions."""
    (begins, ends) = np.zeros((2, n_states), np.uint32)
    size = min(n_states**2 // 2, max(5_000_000, 100 * n_states)) + 1
    return Chain(
        dense=np.empty((n_states, n_states + 1) if n_states <= SMALL else (0, 0)),
        moves=Moves(begins, ends, np.empty(room + 1, np.uint32), np.empty(room + 1)),
        current=np.zeros(n_states, np.bool_),
        factors=Rows(np.zeros(n_states + 1, np.uint32), np.empty(size, np.uint32), np.empty(size)),
        vectors=np.empty((5, n_states)),
        row=np.zeros(n_states),
        marks=np.zeros(n_states // 64 + 1, np.uint64),
        preferred_method=np.zeros(1, np.int64),
    )


@compact
def fill_chain(chain: Chain, rows: Rows, policy: Floats, opponent_policy: Floats, merging: bool, afresh: bool) -> None:
    """Set the chain to the one that two policies make of a game's transitions: all of it, or what is not `current`.

    `merging` lists each next state once and leaves self-loops out, which costs as much as several passes.
    """
    moves = chain.moves
    row = chain.row
    one = unsigned(1)
    (n_states, n_actions) = policy.shape
    n_opponent_actions = opponent_policy.shape[1]
    end = unsigned(0)
    n_current = 0
    for s in range(n_states):
        end = max(end, unsigned(moves.ends[s]))
        n_current = n_current + chain.current[s]
    if afresh or n_current == 0 or signed(end + rows.starts[-1]) >= len(moves.weights):
        end = unsigned(0)
        afresh = True
    for s in range(n_states):
        if chain.current[s] and not afresh:
            continue
        begin = end
        row[s] = 1.0  # so that merging never lists the self-loop
        for a in range(n_actions):
            for b in range(n_opponent_actions if policy[s, a] > 0 else 0):
                chance = policy[s, a] * opponent_policy[s, b]
                i = unsigned((s * n_actions + a) * n_opponent_actions + b)
                if chance > 0 and merging:
                    for k in range(rows.starts[i], rows.starts[i + one]):
                        moves.states[end] = rows.states[k]
                        weight = chance * rows.weights[k]
                        end += unsigned((row[rows.states[k]] == 0) & (weight > 0))
                        row[rows.states[k]] += weight
                elif chance > 0:
                    for k in range(rows.starts[i], rows.starts[i + one]):
                        moves.states[end] = rows.states[k]
                        moves.weights[end] = chance * rows.weights[k]
                        end += one
        for k in range(begin, end if merging else begin):
            moves.weights[k] = row[moves.states[k]]
            row[moves.states[k]] = 0.0
        row[s] = 0.0
        chain.current[s] = True
        place = unsigned(moves.begins[s])
        if afresh or end - begin > moves.ends[s] - place:
            moves.begins[s] = begin
            moves.ends[s] = end
        else:  # back in its old place, so that a pass reads the rows in order
            for k in range(end - begin):
                moves.states[place + k] = moves.states[begin + k]
                moves.weights[place + k] = moves.weights[begin + k]
            moves.ends[s] = place + (end - begin)
            end = begin


@inlined_subroutine
def expected_change(moves: Moves, s: int, x: Floats) -> float:
    """Of x, in a step from s."""
    k = unsigned(moves.begins[s])
    end = unsigned(moves.ends[s])
    here = x[s]
    one = unsigned(1)
    even = odd = 0.0  # two sums, so that neither waits for the other
    while k + one < end:
        even += moves.weights[k] * (x[moves.states[k]] - here)
        odd += moves.weights[k + one] * (x[moves.states[k + one]] - here)
        k += one + one
    if k < end:
        even += moves.weights[k] * (x[moves.states[k]] - here)
    return even + odd


@inlined_subroutine
def solve_chain(
    chain: Chain,
    rows: Rows,
    policy: Floats,
    opponent_policy: Floats,
    rate: float,
    b: Floats,
    x: Floats,
    accuracy: float,
) -> None:
    """Solve the chain of two policies for x, up to a constant, by the cheapest method that works.

    Iteration stops at the relative `accuracy`.
    """
    if len(b) <= SMALL:
        _solve_small(chain.dense, rows, policy, opponent_policy, rate, b, x)
        return
    method = chain.preferred_method
    merging = (method[0] != GAUSS_SEIDEL) | (10 * signed(rows.starts[-1]) > len(b) * len(rows.starts))
    fill_chain(chain, rows, policy, opponent_policy, merging, _truth(False))
    if method[0] == GAUSS_SEIDEL:
        if _gauss_seidel(chain.moves, rate, b, x, accuracy):
            return
        method[0] = BICGSTAB
        fill_chain(chain, rows, policy, opponent_policy, _truth(True), not merging)
    while True:
        if method[0] != ELIMINATION:
            converged = _bicgstab(chain, rate, b, x, accuracy, 1000 if method[0] == LONG_BICGSTAB else 100)
            if converged or method[0] == LONG_BICGSTAB:
                return
        if eliminate(chain, rate, b, x):
            method[0] = ELIMINATION if chain.factors.starts[len(b)] < 20 * len(b) else BICGSTAB
            return
        method[0] = LONG_BICGSTAB


@inlined_subroutine
def _gauss_seidel(moves: Moves, rate: float, b: Floats, x: Floats, accuracy: float) -> bool:
    """Gauss-Seidel, which is quickest on a chain that mixes in a few steps. It gives up on any other.

    A constant, which only shifts the solution, is taken from b, so that x does not drift.
    """
    constant = 0.0
    start = _dot(b, b)
    allowed = 4 * start
    for i in range(len(b)):
        x[i] = b[i]
    while True:
        check_signals()
        drift = squares = 0.0
        for i in range(len(b)):
            change = b[i] - constant - rate * x[i] + expected_change(moves, unsigned(i), x)
            x[i] = x[i] + change
            drift = drift + change
            squares = squares + change * change
        constant = constant + 0.5 * drift / len(b)
        allowed = allowed * SLOWEST**2
        if squares * 0.25 <= accuracy**2 * start:
            return True
        if not squares <= allowed:
            return False


@inlined_subroutine
def _solve_small(
    p: Floats, rows: Rows, policy: Floats, opponent_policy: Floats, rate: float, b: Floats, x: Floats
) -> None:
    """`eliminate` on a dense matrix, whose first column is the rate of stopping."""
    (n_states, n_actions) = policy.shape
    n_opponent_actions = opponent_policy.shape[1]
    one = unsigned(1)
    for s in range(n_states):
        for j in range(n_states):
            p[s, j + 1] = 0.0
        p[s, 0] = rate
        x[s] = b[s]
        for a in range(n_actions):
            for reply in range(n_opponent_actions if policy[s, a] > 0 else 0):
                chance = policy[s, a] * opponent_policy[s, reply]
                row = unsigned((s * n_actions + a) * n_opponent_actions + reply)
                if chance > 0:
                    for k in range(rows.starts[row], rows.starts[row + one]):
                        p[s, rows.states[k] + one] += chance * rows.weights[k]
    for removed in range(n_states):
        last = unsigned(n_states - 1 - removed)
        leave = 0.0
        for j in range(last + one):
            leave += p[last, j]
        p[last, last + one] = scale = 1 / leave
        for i in range(last):
            share = p[i, last + one] * scale
            x[i] += share * x[last]
            for j in range(last + one):
                p[i, j] += share * p[last, j]
    for s in range(n_states):
        total = x[s]
        for j in range(s):
            total += p[s, j + 1] * x[j]
        x[s] = total * p[s, s + 1]


@compact
def eliminate(chain: Chain, rate: float, b: Floats, x: Floats) -> bool:
    """Solve exactly, unless the factors outgrow their room.

    States are removed from the last to the first, as in the Grassmann-Taksar-Heyman algorithm. No
    probability is ever subtracted, so nearly reducible chains lose no accuracy.
    """
    moves = chain.moves
    factors = chain.factors
    row = chain.row
    marks = chain.marks
    stopped = chain.vectors[0]
    n_states = len(b)
    end = operations = 0
    for i in range(n_states - 1, -1, -1):
        if end + i > len(factors.weights) or operations > MAX_OPERATIONS:
            return False
        if i % 256 == 255:
            check_signals()
        word = 0
        for k in range(moves.begins[i], moves.ends[i]):
            _add(row, marks, moves.states[k], moves.weights[k])
            word = max(word, signed(moves.states[k]) >> 6)
        begin = end
        gain = b[i]
        stop = rate
        leave = 0.0
        while word >= 0:
            if marks[word] == 0:
                word -= 1
                continue
            bit = np.uint64(63) - leading_zeros(marks[word])
            marks[word] ^= np.uint64(1) << bit
            j = 64 * word + signed(bit)
            weight = row[j]
            row[j] = 0.0
            if j > i:  # already removed: go where it leads
                gain = gain + weight * x[j]
                stop = stop + weight * stopped[j]
                first = factors.starts[n_states - 1 - j]
                last = factors.starts[n_states - j]
                operations += signed(last) - signed(first)
                for k in range(first, last):
                    _add(row, marks, factors.states[k], weight * factors.weights[k])
            elif j < i:
                factors.states[end] = j
                factors.weights[end] = weight
                end = end + 1
                leave = leave + weight
        scale = 1.0 / (leave + stop)
        for k in range(begin, end):
            factors.weights[k] *= scale
        x[i] = gain * scale
        stopped[i] = stop * scale
        factors.starts[n_states - i] = end
    for i in range(n_states):
        for k in range(factors.starts[n_states - 1 - i], factors.starts[n_states - i]):
            x[i] += factors.weights[k] * x[factors.states[k]]
    return True


@inlined_subroutine
def _add(row: Floats, marks: NDArray[np.uint64], state: Indices, weight: float) -> None:
    row[state] += weight
    marks[state >> np.uint32(6)] |= np.uint64(1) << np.uint64(state & np.uint32(63))


@inlined_subroutine
def _bicgstab(chain: Chain, rate: float, b: Floats, x: Floats, accuracy: float, patience: int) -> bool:
    """BiCGSTAB, on the system with the mean of x added to each equation, which only shifts the solution."""
    r = chain.vectors[0]
    shadow = chain.vectors[1]
    p = chain.vectors[2]
    v = chain.vectors[3]
    t = chain.vectors[4]
    for i in range(len(b)):
        x[i] = 0.0
        r[i] = b[i]
        p[i] = b[i]
        shadow[i] = b[i] * (1.0 + (i * 0.618033988749895) % 1.0)  # irregular, as symmetries cause breakdowns
    goal = accuracy**2 * _dot(b, b)
    rho = _dot(shadow, r)
    for _ in range(patience):
        check_signals()
        _apply(chain.moves, rate, p, v)
        alpha = rho / _dot(shadow, v)
        if not np.isfinite(alpha):
            break
        for i in range(len(b)):
            x[i] = x[i] + alpha * p[i]
            r[i] = r[i] - alpha * v[i]
        _apply(chain.moves, rate, r, t)
        omega = _dot(t, r) / max(_dot(t, t), 1e-300)
        for i in range(len(b)):
            x[i] = x[i] + omega * r[i]
            r[i] = r[i] - omega * t[i]
        if _dot(r, r) <= goal:
            return True
        previous = rho
        rho = _dot(shadow, r)
        beta = rho / previous * alpha / omega
        for i in range(len(b)):
            p[i] = r[i] + beta * (p[i] - omega * v[i])
    return False


@subroutine
def _apply(moves: Moves, rate: float, x: Floats, out: Floats) -> None:
    mean = 0.0
    for i in range(len(x)):
        mean += x[i]
    mean /= len(x)
    for i in range(len(x)):
        out[i] = mean + rate * x[i] - expected_change(moves, unsigned(i), x)


@subroutine
def _dot(u: Floats, v: Floats) -> float:
    total = 0.0
    for i in range(len(u)):
        total += u[i] * v[i]
    return total
