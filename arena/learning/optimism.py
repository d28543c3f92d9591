"""Extended value iteration: a game in which every matrix entry chooses its own best transitions."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from arena.arrays import Floats
from arena.compiled.callbacks import check_signals
from arena.compiled.kernel import compile_with, inlined
from arena.learning.clock import Clock, Layout
from arena.match.seat import Seat
from arena.solver.bellman import Tables, play_greedily
from arena.solver.matrix import solve_stage
from arena.solver.planner import empty_tables

_Solver = Callable[..., tuple[float, float]]


class Optimist:
    """Iterates h ← h + (1 − damping)·val q, each time from the last plan's h, on rewards scaled to [0, 1].

    The kernel `back_up(tables, model)` sets each legal `tables.q[s, a, b]` to
    `tables.rewards[s, a, b]` + the optimistic expectation of `tables.bias[s']` − `tables.bias[s]`.

    With a `clock`, the model and the kernel's tables are the base game's, and the clock is applied exactly.
    A deadline is then solved in one pass, backward over the stages.
    """

    def __init__(self, seat: Seat, back_up: Callable[[Tables, Any], None], clock: Clock | None = None) -> None:
        self.tables = empty_tables(seat)
        self.policy = self.tables.policy
        self.lower = 0.0
        self.upper = 1.0
        self._back_up = back_up
        self._lacks_rewards = None if seat.knows_rewards else seat
        self._clock = clock.layout if clock and clock.timed else None
        self._base = self.tables
        if clock and clock.layout.staged:
            n_base = clock.shape[0]
            self._base = self.tables._replace(
                rewards=np.zeros(clock.shape),
                legal=clock.legal,
                opponent_legal=clock.opponent_legal,
                bias=np.zeros(n_base),
                q=np.zeros(clock.shape),
            )

    def solve(
        self, model: Any, *, tolerance: float, damping: float, sweeps: int = 20_000, rewards: Floats | None = None
    ) -> bool:
        """Put the optimistic maximin policy in `policy`. Returns whether its bracket closed to `tolerance`.

        For a seat that is not told the rewards, give optimistic scaled `rewards`.
        """
        if rewards is None and self._lacks_rewards:
            rewards = self._lacks_rewards.scaled_rewards  # raises, and names the cause
        if rewards is not None:
            self.tables.rewards[:] = rewards
            self._lacks_rewards = None
        if self._base is self.tables:
            iterate = _iteration(self._back_up)
            self.lower, self.upper = iterate(self.tables, model, self._clock, float(tolerance), float(damping), sweeps)
        else:
            self.lower, self.upper = _induction(self._back_up)(self.tables, self._base, model, self._clock)
        return self.upper - self.lower <= tolerance


@cache
def _iteration(back_up: Any) -> _Solver:
    def iterate(
        tables: Tables, model: Any, clock: Layout | None, tolerance: float, damping: float, sweeps: int
    ) -> tuple[float, float]:
        lower = 0.0
        upper = 1.0
        for _ in range(sweeps):
            check_signals()
            back_up(tables, model)
            if clock is not None:
                _discount(tables, clock)
            lower, upper = play_greedily(tables)
            if upper - lower <= tolerance:
                break
            for s in range(len(tables.bias)):
                tables.bias[s] += (1 - damping) * (tables.gains[s] - tables.gains[0])
        return lower, upper

    return _compile(iterate, back_up)


@inlined
def _discount(tables: Tables, clock: Layout) -> None:
    """Turn the base game's q into that of the game which restarts with probability 1 − discount."""
    q = tables.q
    restart = _at_start(tables.bias, clock)
    for s in range(q.shape[0]):
        going = 0.0 if clock.ended[s] else clock.discount
        stopping = (1 - clock.discount) * (restart - tables.bias[s])
        for a in range(q.shape[1]):
            for b in range(q.shape[2]):
                q[s, a, b] = tables.rewards[s, a, b] + going * (q[s, a, b] - tables.rewards[s, a, b]) + stopping


@cache
def _induction(back_up: Any) -> _Solver:
    def induct(tables: Tables, base: Tables, model: Any, clock: Layout) -> tuple[float, float]:
        q = tables.q
        values = tables.bias
        starts = clock.stage_starts
        n_stages = len(clock.stage_starts) - 1
        for stage in range(n_stages - 1, -1, -1):
            check_signals()
            if stage < n_stages - 1:
                # A state that the next stage lacks cannot follow. At the mean of the others, it draws no optimism.
                base.bias[:] = values[starts[stage + 1] : starts[stage + 2]].mean()
                for s in range(starts[stage + 1], starts[stage + 2]):
                    base.bias[clock.base[s]] = values[s]
                back_up(base, model)
            for s in range(starts[stage], starts[stage + 1]):
                i = clock.base[s]
                for a in range(q.shape[1]):
                    for b in range(q.shape[2]):
                        future = base.bias[i] + (0.0 if clock.ended[s] else base.q[i, a, b])
                        q[s, a, b] = tables.rewards[s, a, b] + (future if stage < n_stages - 1 else 0.0)
                values[s] = solve_stage(
                    q, s, tables.legal, tables.opponent_legal, tables.policy, tables.opponent_policy, tables.stage
                )
        gain = _at_start(values, clock) / n_stages
        for stage in range(n_stages):  # from the values of the rest of the round to those of the long run
            for s in range(starts[stage], starts[stage + 1]):
                for a in range(q.shape[1]):
                    for b in range(q.shape[2]):
                        q[s, a, b] += gain - values[s]
                values[s] -= gain * (n_stages - stage)
        return gain, gain

    return _compile(induct, back_up)


@inlined
def _at_start(values: Floats, clock: Layout) -> float:
    total = 0.0
    for k in range(len(clock.start_states)):
        total += clock.start_weights[k] * values[clock.start_states[k]]
    return total


def _compile(solver: _Solver, back_up: Any) -> _Solver:
    solver.__qualname__ = f"{solver.__name__}_{back_up.__module__}_{back_up.__qualname__}".replace(".", "_")
    return compile_with(solver, _nrt=True)
