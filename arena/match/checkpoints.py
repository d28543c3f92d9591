"""When a match is measured, and what is measured there: exploitability, and the plugins' metrics."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from math import nan

import numpy as np

from arena.arrays import Floats, frozen
from arena.game.model import Game
from arena.match.agents import Player
from arena.match.driver import SeatDriver
from arena.match.faults import describe
from arena.match.heartbeat import ARENA, METRIC
from arena.match.history import History
from arena.match.meter import enter_from_python as enter
from arena.record import CURVES, metric_curve
from arena.solver.solution import Solution

MOST_KEPT = 2**20  # probabilities, over all the checkpoints of one side


@dataclass(frozen=True)
class Checkpoint:
    """One side of a match after `step` steps, as the row player. A metric reads it and changes nothing."""

    step: int
    agent: Player
    policy: Floats | None  # None for an `Agent`
    opponent_policy: Floats | None
    history: History
    game: Game
    solution: Solution
    average_reward: float
    regret: float
    denoised_regret: float
    exploitability: float


Metric = Callable[[Checkpoint], float]


@lru_cache(16)
def checkpoint_steps(horizon: int, count: int) -> tuple[int, ...]:
    """`count` steps up to the horizon: half evenly spaced, then the powers of ten, and the rest geometric."""
    if count >= horizon:
        return tuple(range(1, horizon + 1))
    even = (count + 1) // 2
    steps = {horizon * (i + 1) // even for i in range(even)}
    powers = [10**power for power in reversed(range(len(str(horizon)))) if 10**power not in steps]
    steps.update(powers[: count - len(steps)])
    if missing := count - len(steps):
        for target in np.geomspace(1, horizon, missing + 2)[1:-1]:
            step = round(float(target))
            while step in steps:
                step = step % horizon + 1
            steps.add(step)
    return tuple(sorted(steps))


class Scorer:
    """Fills one side's curves. Both sides share `failures`, the cause for each metric that has raised."""

    def __init__(
        self,
        own: SeatDriver,
        other: SeatDriver,
        curves: dict[str, Floats],
        metrics: Mapping[str, Metric],
        failures: dict[str, str],
    ) -> None:
        self._own = own
        self._other = other
        self._curves = curves
        self._metrics = metrics
        self._failures = failures
        self._values = curves["exploitability"]
        self._meter = other.solved.exploitability
        # Small tables are copied by the loop at each checkpoint, so that it need not stop for them.
        is_small = not metrics and len(self._values) * own.table.size <= MOST_KEPT
        self.kept_tables = np.empty((len(self._values) if is_small else 0, *own.table.shape))
        self._guess = self._meter.first_guess()
        self._last_table = np.full(own.table.shape, nan)
        self._n_checkpoints = self._n_tables = 0  # that have been measured

    @property
    def must_pause(self) -> bool:
        """Whether the loop has to stop at the checkpoint after a plan."""
        return not len(self.kept_tables)

    @property
    def needs_every_checkpoint(self) -> bool:
        """Whether it has to stop even without a plan."""
        return bool(self._metrics) or (self.must_pause and self._own.has_table and self._own.learns)

    def measure_exploitability(self, passed: int) -> None:
        """Measure up to this many checkpoints. The last figure stands for later ones, until they are measured."""
        if passed == self._n_checkpoints:
            return
        first = passed - 1 if self.must_pause else self._n_checkpoints
        own = self._own
        tables = self.kept_tables[first:passed]
        if self.must_pause:
            tables = own.table[None] if own.has_table else np.full((1, *own.table.shape), nan)
        is_new = (tables != np.concatenate([self._last_table[None], tables[:-1]])).any(axis=(1, 2))
        values = np.full(len(tables), nan)
        wanted = is_new & ~np.isnan(tables[:, 0, 0])
        # Each solve starts from the last. The final one starts afresh, so that the checkpoints leave no trace in it.
        afresh = passed == len(self._values) and self._n_tables + wanted.sum() > 1 and not np.isnan(tables[-1, 0, 0])
        wanted[-1] &= not afresh
        values[wanted] = self._meter.measure(tables[wanted], self._guess)
        self._values[first:passed] = np.append(self._values[first], values[is_new])[is_new.cumsum()]
        if afresh:
            self._values[-1] = self._meter.measure(tables[-1:], self._meter.first_guess())[0]
        self._values[passed:] = self._values[passed - 1]
        self._last_table[:] = tables[-1]
        self._n_checkpoints = passed
        self._n_tables = self._n_tables + int(wanted.sum())

    def apply_metrics(self, k: int) -> None:
        """Call each metric that has not failed, once checkpoint k has its other figures."""
        own = self._own
        heartbeat = self._own.heartbeat
        policy, opponent_policy = (frozen(side.table) if side.has_table else None for side in (own, self._other))
        checkpoint = Checkpoint(
            step=own.history.steps,
            agent=own.agent,
            policy=policy,
            opponent_policy=opponent_policy,
            history=own.history,
            game=own.solved.game,
            solution=own.solved.solution,
            **{name: float(self._curves[name][k]) for name in CURVES},
        )
        for position, (key, metric) in enumerate(self._metrics.items()):
            if key not in self._failures:
                enter(heartbeat, METRIC, position)
                try:
                    self._curves[metric_curve(key)][k] = float(metric(checkpoint))
                except (Exception, SystemExit) as error:
                    self._failures[key] = describe(error)[1]
        enter(heartbeat, ARENA, 0)
