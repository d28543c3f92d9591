"""The average-reward Bellman equation J + h = Th, and the bracket that certifies J.

For any h, the greedy strategies guarantee min(Th − h) ≤ J ≤ max(Th − h), and that bracket only narrows
along the flow h' = Th − h. Damped value iteration follows the flow in small explicit steps, and crawls when
mixing is slow. Newton's method leaps to its end, and can cycle or be singular. `iterate` takes implicit steps
of length τ, each solved by Newton's method: long ones while they work, and shorter ones when they do not.
"""

from typing import NamedTuple

import numpy as np

from arena.arrays import Floats, Indices, Mask, Rows, signed, unsigned
from arena.compiled.callbacks import check_signals
from arena.compiled.compact import compact, inlined_subroutine, subroutine
from arena.compiled.kernel import inlined
from arena.solver.chain import GAUSS_SEIDEL, Chain, expected_change, solve_chain
from arena.solver.matrix import Scratch, bracket_stage

FIRST_STEP = 1e5
LONGEST_STEP = 1e13
NEWTON_STEPS = 12  # within one implicit step


class Tables(NamedTuple):
    """What a sweep reads and writes. Rewards are scaled to [0, 1]."""

    rewards: Floats
    legal: Mask
    opponent_legal: Mask
    bias: Floats  # h
    q: Floats  # [s, a, b]: reward + expected h(s') − h(s)
    gains: Floats  # Th − h
    policy: Floats
    opponent_policy: Floats
    stage: Scratch


class Workspace(NamedTuple):
    """What `iterate` works in."""

    tables: Tables
    chain: Chain
    vectors: Floats
    replies: Floats  # [s]: the best reply's reward, and what the next best action was last worth
    rise: Floats  # one number: the most that any state's bias has grown since those were first noted
    queue: Floats  # [k, s, b]: policies to respond to, each from the reply to the one before
    brackets: Floats  # [k, 2]: their outcomes


# The tasks. The last three are one sweep each: of backward induction, or to fill `q`.
SOLVE, RESPOND, INDUCT_SOLVE, INDUCT_RESPOND, LOOK_AHEAD = range(5)

# The rows' three arrays; the width of bracket to aim for; a width at which to stop as soon as progress slows;
# the most sweeps; the task; and how many policies are queued. Flat, as that is quickest to pass.
Problem = tuple[Indices, Indices, Floats, float, float, int, int, int]


@inlined_subroutine
def _look_ahead(rows: Rows, h: Floats, row: int, here: float) -> float:
    """The expected change of h. It sums differences, so that a long stay in one state costs no accuracy."""
    total = 0.0
    for k in range(rows.starts[row], rows.starts[row + unsigned(1)]):
        total += rows.weights[k] * (h[rows.states[k]] - here)
    return total


@compact
def play_greedily(tables: Tables) -> tuple[float, float]:
    """Solve every stage game of `q`. Returns the bracket that the strategies guarantee."""
    lower = np.inf
    upper = -np.inf
    for s in range(len(tables.gains)):
        least, most = bracket_stage(
            tables.q, s, tables.legal, tables.opponent_legal, tables.policy, tables.opponent_policy, tables.stage
        )
        tables.gains[s] = 0.5 * (least + most)
        lower = min(lower, least)
        upper = max(upper, most)
    return lower, upper


@inlined
def respond_at(q: Floats, s: int, legal: Mask, policy: Floats, opponent_policy: Floats) -> float:
    """Write to `policy[s]` the first best reply to `opponent_policy[s]` in `q[s]`, and return its worth."""
    best = 0
    most = -np.inf
    for a in range(q.shape[1]):
        policy[s, a] = 0.0
        worth = 0.0
        for b in range(q.shape[2]):
            worth += opponent_policy[s, b] * q[s, a, b]
        worth = worth if legal[s, a] else -np.inf
        best = a if worth > most else best
        most = max(most, worth)
    policy[s, unsigned(best)] = 1.0
    return most


@inlined_subroutine
def _respond(tables: Tables, rows: Rows, chain: Chain, s: int, replies: Floats, rise: float) -> float:
    """Put the first best reply in `policy[s]`, and return its worth.

    No state's bias has grown by more than `rise` in all, which often shows that the last reply is still the best.
    """
    x = tables.policy
    y = tables.opponent_policy
    here = tables.bias[s]
    (_, n, m) = tables.q.shape
    shift = rise - here
    if chain.current[s]:
        worth = replies[s, 0] + expected_change(chain.moves, s, tables.bias)
        if replies[s, 1] + shift + 1e-14 * (abs(rise) + abs(here)) < worth:
            return float(worth)
    best = 0
    last = 0
    most = -np.inf
    second = -np.inf
    for a in range(n):
        last = a if x[s, a] > 0 else last
        x[s, a] = 0.0
        if tables.legal[s, a]:
            worth = 0.0
            row = unsigned((signed(s) * n + a) * m)
            for b in range(m):
                if y[s, b] > 0:
                    worth += y[s, b] * (
                        tables.rewards[s, a, b] + _look_ahead(rows, tables.bias, row + unsigned(b), here)
                    )
            best = a if worth > most else best
            second = max(second, min(most, worth))
            most = max(most, worth)
    reply = unsigned(best)
    reward = 0.0
    for b in range(m):
        reward += y[s, b] * tables.rewards[s, reply, b]
    x[s, reply] = 1.0
    replies[s, 0] = reward
    replies[s, 1] = second - shift
    chain.current[s] &= best == last
    return most


@inlined_subroutine
def _sweep(tables: Tables, rows: Rows, chain: Chain, task: int, replies: Floats, rise: float) -> tuple[float, float]:
    """Fill `gains` and the greedy policies from `bias`, and return the bracket.

    Backward induction is a sweep from the last state to the first that adds each gain to the bias at once.
    """
    h = tables.bias
    q = tables.q
    (n_states, n, m) = q.shape
    lower = np.inf
    upper = -np.inf
    inducting = (task == INDUCT_SOLVE) | (task == INDUCT_RESPOND)
    for k in range(n_states):
        s = unsigned(n_states - 1 - k if inducting else k)
        least = most = 0.0
        if (task == RESPOND) | (task == INDUCT_RESPOND):
            least = most = _respond(tables, rows, chain, s, replies, rise)
        else:
            here = h[s]
            chain.current[s] = False
            for a in range(n):
                row = unsigned((signed(s) * n + a) * m)
                for b in range(m if tables.legal[s, a] | (task == LOOK_AHEAD) else 0):
                    q[s, a, b] = tables.rewards[s, a, b] + _look_ahead(rows, h, row + unsigned(b), here)
            if task == LOOK_AHEAD:
                continue
            least, most = bracket_stage(
                q, s, tables.legal, tables.opponent_legal, tables.policy, tables.opponent_policy, tables.stage
            )
        tables.gains[s] = 0.5 * (least + most)
        lower = min(lower, least)
        upper = max(upper, most)
        if inducting:
            h[s] += tables.gains[s]
    return lower, upper


@compact
def iterate(space: Workspace, problem: Problem) -> tuple[float, float, bool]:
    """Improve `bias` towards the aim. Returns the bracket, and whether it has stopped narrowing for good."""
    starts, states, weights, aim, enough, most_sweeps, task, queued = problem
    y = space.tables.opponent_policy
    lower = 0.0
    upper = 1.0
    stalled = False
    if not queued:
        space.rise[0] = 0.0
    for k in range(max(queued, 1)):
        if (task == RESPOND) | (task == INDUCT_RESPOND):
            given = space.queue[k] if queued else y
            for s in range(len(y)):
                total = 0.0
                for b in range(y.shape[1]):
                    total += given[s, b]
                scale = 1 / total if abs(total - 1) > 1e-15 else 1.0
                for b in range(y.shape[1]):
                    space.chain.current[s] &= (queued > 0) & (y[s, b] == given[s, b] * scale)
                    y[s, b] = given[s, b] * scale
        lower, upper, stalled = _narrow(space, Rows(starts, states, weights), aim, enough, most_sweeps, task)
        space.brackets[k, 0] = lower
        space.brackets[k, 1] = upper
        if queued and not upper - lower <= aim:
            break
    return lower, upper, stalled


@subroutine
def _narrow(
    space: Workspace, rows: Rows, aim: float, enough: float, most_sweeps: int, task: int
) -> tuple[float, float, bool]:
    """One problem of `iterate`."""
    tables = space.tables
    chain = space.chain
    vectors = space.vectors
    h = tables.bias
    gains = tables.gains
    anchor = vectors[0]
    anchor_gains = vectors[1]
    residual = vectors[2]
    change = vectors[3]
    sweeps = 0
    newton_steps = 0
    tau = FIRST_STEP
    growth = 1000.0
    width = np.inf
    chain.preferred_method[0] = GAUSS_SEIDEL
    while True:
        check_signals()
        lower, upper = _sweep(tables, rows, chain, task, space.replies, space.rise[0])
        sweeps = sweeps + 1
        now = upper - lower
        failed = False
        if now <= aim or task > RESPOND:
            return lower, upper, False
        if newton_steps:  # an implicit step is under way
            if now < 0.9 * width or _measure_residual(gains, h, anchor, tau, residual) < 1e-3 * width:
                failed = not now < 1.01 * width
                newton_steps = 0
                if not failed and now > 0.99 * width and (tau >= LONGEST_STEP or _span(h) > 1e11):
                    return lower, upper, True
                tau = tau if failed else min(tau * growth, LONGEST_STEP)
            failed |= newton_steps == NEWTON_STEPS
        if not failed:
            if newton_steps == 0:
                if 0.5 * width < now <= enough or sweeps >= most_sweeps or np.isnan(now):
                    return lower, upper, False
                if sweeps == 1 and task == RESPOND:  # against a fixed policy, long steps seldom fail
                    tau = min(max(1e3 * now / aim, FIRST_STEP), 1e11)
                width = now
                for s in range(len(h)):
                    anchor[s] = h[s]
                    anchor_gains[s] = gains[s]
                _measure_residual(gains, h, anchor, tau, residual)
            accuracy = max(min(0.02, width), 0.05 * aim / width, 1e-6)
            solve_chain(chain, rows, tables.policy, tables.opponent_policy, 1.0 / tau, residual, change, accuracy)
            failed = not _span(change) < 1e16
            newton_steps = newton_steps + 1
        if failed:  # go back, take one damped step, and try shorter ones
            newton_steps = 0
            tau = max(min(tau / 30, 1e7), 1.0)
            growth = 4.0
        most = 0.0
        for s in range(len(h)):
            new = anchor[s] + 0.5 * (anchor_gains[s] - anchor_gains[0]) if failed else h[s] + (change[s] - change[0])
            most = max(most, new - h[s])
            h[s] = new
        space.rise[0] += most


@subroutine
def _measure_residual(gains: Floats, h: Floats, anchor: Floats, tau: float, residual: Floats) -> float:
    """The implicit step's residual Th − h − (h − anchor)/τ, less its mean. Returns its span."""
    total = 0.0
    rate = 1 / tau
    for s in range(len(anchor)):
        residual[s] = gains[s] - (h[s] - anchor[s]) * rate
        total += residual[s]
    mean = total / len(anchor)
    for s in range(len(anchor)):
        residual[s] -= mean
    return _span(residual)


@subroutine
def _span(values: Floats) -> float:
    lowest = np.inf
    highest = -np.inf
    total = 0.0
    for k in range(len(values)):
        lowest = min(lowest, values[k])
        highest = max(highest, values[k])
        total = total + values[k]
    return highest - lowest + 0 * total  # not a number, if any value is not
