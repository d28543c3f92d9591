"""A solved game, laid out for play. All the matches of a repetition share one."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from arena.arrays import Floats, Indices, Ints, Mask, Rows, frozen, uniform
from arena.compiled.compact import compact
from arena.game.model import Game
from arena.game.rounds import Outcomes
from arena.match.feedback import Feedback, RestrictedLayout, restricted_layout
from arena.match.pooling import number_base_states
from arena.solver.solution import Exploitability, Solution

FITTING_SPAN = 0.1  # the largest that denoised regret uses in full, as a share of horizon x reward range


class Dynamics(NamedTuple):
    """What the loop reads. A row's outcome k is kept with probability `keep[k]`, and else becomes `alias[k]`."""

    starts: Indices
    states: Indices
    done: Mask
    keep: NDArray[np.uint64]  # in units of 2^−64
    alias: Indices
    rewards: Floats  # by row
    gaps: Floats  # by row: J + v(s) − r(s, a, b) − Σ θ v
    bias: Floats
    value: float


class SolvedGame:
    """A game, its solution, and the tables that are derived from them."""

    def __init__(self, game: Game, solution: Solution) -> None:
        self.game = game
        self.solution = solution
        self._outcomes: dict[bool, Outcomes] = {}
        self._dynamics: dict[bool, Dynamics] = {}
        self._layouts: dict[tuple[int, Feedback], RestrictedLayout] = {}

    @cached_property
    def mirror(self) -> SolvedGame:
        """The same from the second seat."""
        return SolvedGame(self.game.mirror(), self.solution.mirror())

    @cached_property
    def uniform_policy(self) -> Floats:
        return frozen(uniform(self.game.legal))

    @cached_property
    def base(self) -> Ints:
        """For `Pool.base`."""
        return number_base_states(self.game.base_state)

    def outcomes(self, as_they_fall: bool) -> Outcomes:
        """What the loop samples from: with each outcome's own reward, or where the mean is paid, without."""
        if as_they_fall not in self._outcomes:
            self._outcomes[as_they_fall] = self.game.outcomes(as_they_fall)
        return self._outcomes[as_they_fall]

    def layout(self, seat: int, feedback: Feedback) -> RestrictedLayout:
        """How a side that does not know the rewards counts the outcomes."""
        if (seat, feedback) not in self._layouts:
            shape = self.game.rewards.shape
            self._layouts[seat, feedback] = restricted_layout(self.outcomes(True), shape, seat, feedback)
        return self._layouts[seat, feedback]

    def dynamics(self, horizon: int, as_they_fall: bool) -> Dynamics:
        """What the loop reads in a match of this length.

        Denoised regret is unbiased with any function of the state in place of the bias. A bias whose span is near
        what the whole match can pay would add more noise than it removes, so it is scaled down toward 0.
        """
        if as_they_fall not in self._dynamics:
            self._dynamics[as_they_fall] = self._lay_out(self.outcomes(as_they_fall))
        whole = self._dynamics[as_they_fall]
        (low, high) = self.game.reward_range
        if self.solution.span <= (fitting := FITTING_SPAN * horizon * (high - low)):
            return whole
        share = (fitting / self.solution.span) ** 2
        gaps = share * whole.gaps + (1 - share) * (whole.value - whole.rewards)
        return whole._replace(gaps=frozen(gaps), bias=frozen(share * whole.bias))

    def _lay_out(self, outcomes: Outcomes) -> Dynamics:
        rows = outcomes.rows
        rewards = self.game.rewards.ravel()
        bias = self.solution.bias
        value = self.solution.value
        keep = np.empty(len(rows.weights))
        alias = np.empty(len(rows.weights), np.uint32)
        gaps = value - rewards
        _prepare(rows, bias, keep, alias, gaps, np.empty(int(np.diff(rows.starts).max()), np.int64))
        chances = frozen((keep.clip(0, 1 - 2.0**-53) * 2.0**64).astype(np.uint64))
        return Dynamics(
            rows.starts, rows.states, outcomes.done, chances, frozen(alias), rewards, frozen(gaps), bias, value
        )

    @cached_property
    def exploitability(self) -> Exploitability:
        """Measures the policies of the other seat."""
        return Exploitability(self.game, self.solution)

    @cached_property
    def _start(self) -> Floats:
        return np.cumsum(self.game.start)

    def first_state(self, u: float) -> int:
        """The state that a uniform number picks from the start distribution."""
        return int(self._start.searchsorted(u * self._start[-1], side="right"))


@compact
def _prepare(rows: Rows, bias: Floats, keep: Floats, alias: Indices, gaps: Floats, queue: Indices) -> None:
    """Subtract each row's expected change of bias from `gaps`, and build its alias table by Vose's method."""
    per_state = len(gaps) // len(bias)
    for i in range(len(gaps)):
        first = np.int64(rows.starts[i])
        n = np.int64(rows.starts[i + 1]) - np.int64(rows.starts[i])
        small = 0
        large = n  # the queue holds entries below their share from the left, the others from the right
        for k in range(first, first + n):
            gaps[i] -= rows.weights[k] * (bias[rows.states[k]] - bias[i // per_state])
            keep[k] = rows.weights[k] * n
            alias[k] = k
            if keep[k] < 1:
                queue[small] = k
                small = small + 1
            else:
                queue[large - 1] = k
                large = large - 1
        while small > 0 and large < n:
            poor = queue[small - 1]
            rich = queue[large]
            alias[poor] = rich
            keep[rich] = (keep[rich] - 1) + keep[poor]
            if keep[rich] < 1:
                queue[small - 1] = rich
                large = large + 1
            else:
                small -= 1
