"""How long play can last in a game that has an END, whatever the players do."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from arena.arrays import Mask, Rows
from arena.errors import InputError
from arena.game.rounds import BaseGame, layers, state_graph
from arena.limits import CERTIFIED, MAX_STOPPING_DEADLINE, MAX_TRANSITIONS, check_game_size

LEFT_OUT = CERTIFIED / 10  # the expected steps of play that a stopping game's deadline may cut off

_REMEDY = "Give it a deadline or a discount, as in deadline=100 or discount=0.99"


class Duration(NamedTuple):
    """Bounds on the steps before END."""

    deadline: int  # by which play from the start is over, or all but over
    left_out: float  # the expected steps after that


def duration(base: BaseGame, label: Callable[[int], str]) -> Duration:
    """The deadline of a game that has no clock. A game in which END can be put off for ever is refused."""
    reached = _reached(base)
    if not (_on_cycles(base.rows, len(base.start)) & reached).any():
        return Duration(_longest_play(base), 0.0)
    if (trapped := _trapped(base) & reached).any():
        raise InputError(
            f"the game has an END, but play can return to state {label(int(trapped.argmax()))} "
            f"and so put it off for ever. {_REMEDY}"
        )
    survival = _Survival(base, reached)
    if (mean := survival.longest_mean()) is not None:
        while survival.advance():
            if (left_out := mean * float(base.start @ survival.chances)) <= LEFT_OUT:
                return Duration(survival.steps, left_out)
    raise InputError(
        f"the game ends too slowly to do without a clock: after {survival.steps:,} steps, "
        f"play can still be going on with probability {base.start @ survival.chances:.2g}. {_REMEDY}"
    )


def longest_mean(base: BaseGame) -> float | None:
    """A bound on the expected steps to END from any state, or None if play can last too long to find one."""
    if not base.ends or _trapped(base).any():
        return None
    return _Survival(base, np.arange(len(base.start)) < len(base.start) - 1).longest_mean()


class _Survival:
    """For each of some states, the largest chance that play from there is still going on after `steps`."""

    def __init__(self, base: BaseGame, states: Mask) -> None:
        from scipy.sparse import csr_array

        starts, targets, weights = base.rows
        parts = (weights, targets.astype(np.int32), starts.astype(np.int32))
        self._transitions = csr_array(parts, shape=(base.rewards.size, len(states)))
        self._states = states
        self._most_steps = min(MAX_STOPPING_DEADLINE, 10 * MAX_TRANSITIONS // (len(weights) + base.rewards.size))
        self.chances = states.astype(np.float64)
        self.steps = 0

    def advance(self) -> bool:
        """Look one step further, unless that passes the limit."""
        if self.steps >= self._most_steps:
            return False
        by_row = np.asarray(self._transitions @ self.chances)
        self.chances = by_row.reshape(len(self.chances), -1).max(axis=1) * self._states
        self.steps += 1
        return True

    def longest_mean(self) -> float | None:
        """If every n steps end play with a chance of at least 1/2, it lasts at most 2n on average."""
        while self.advance():
            if self.chances.max() <= 0.5:
                return 2.0 * self.steps
        return None


def _reached(base: BaseGame) -> Mask:
    """The states that play can reach before END."""
    from scipy.sparse.csgraph import dijkstra

    graph = state_graph(base.rows, len(base.start))
    reached: Mask = np.isfinite(dijkstra(graph, indices=np.flatnonzero(base.start), unweighted=True, min_only=True))
    reached[-1] = False
    return reached


def _on_cycles(rows: Rows, n_states: int) -> Mask:
    from scipy.sparse.csgraph import connected_components

    graph = state_graph(rows, n_states)
    components = connected_components(graph, connection="strong")[1]
    return np.asarray((np.bincount(components)[components] > 1) | (graph.diagonal() > 0))


def _trapped(base: BaseGame) -> Mask:
    """The states that the two players together can return to for ever, without a chance of END.

    A joint action that can leave its strongly connected component is of no use for that. Without those actions the
    components fall apart, and so on until none is left that can leave.
    """
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    n_states = len(base.start)
    per_state = base.rewards[0].size
    rows = base.rows.owners()
    targets = base.rows.states.astype(np.int64)
    while True:
        sources = rows // per_state
        graph = csr_array((np.ones(len(rows)), (sources, targets)), shape=(n_states, n_states))
        components = connected_components(graph, connection="strong")[1]
        leaving = np.bincount(rows[components[sources] != components[targets]], minlength=base.rewards.size) > 0
        if not leaving.any():
            return np.bincount(sources[sources < n_states - 1], minlength=n_states) > 0
        kept = ~leaving[rows]
        rows = rows[kept]
        targets = targets[kept]


def _longest_play(base: BaseGame) -> int:
    """The most steps before END, in a game where no state can come twice."""
    steps = pairs = 0
    for layer in layers(base):
        if (layer == len(base.start) - 1).all():
            break
        steps += 1
        pairs += len(layer)
        check_game_size(pairs, *base.rewards.shape[1:])
    return steps
