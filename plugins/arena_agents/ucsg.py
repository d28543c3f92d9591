"""Upper confidence bounds for stochastic games."""

import math
from typing import Annotated

import numpy as np
from annotated_types import Interval

import arena
from arena_agents import confidence

REFRESH = 0.01  # of the steps so far


class Ucsg(arena.PolicyAgent):
    """Optimism: plays the maximin policy of the best game that is still plausible.

    UCSG, by Wei, Hong and Lu (arXiv 1712.00579). A phase ends when the visits to some state and joint action
    have doubled. Under finite diameter its regret grows at most as T^(2/3), against any opponent. The paper
    starts each plan from values of 0; here it starts from the last plan's, and stops at the same accuracy.
    The paper's rewards are known. Where they are not, it takes Hoeffding's upper bound on each.
    With a deadline, the visits are totals over the stages, and a phase lasts at most max(√(2t), t/100) steps.

    delta      The chance that the true game is ever outside the confidence sets.
    width      Multiplies the width of every confidence bound. 1 is the paper's, and less has no guarantee.
    damping    The weight that value iteration keeps on its last values, so that periodic games converge.
    patience   Each phase lasts at least this share of the steps so far. The paper's rule is 0; on large
               games 0.01 replans far less.
    """

    def __init__(
        self,
        seat: arena.Seat,
        *,
        delta: Annotated[float, Interval(gt=0, lt=1)] = 0.05,
        width: Annotated[arena.Positive, arena.Search(0.01, 1, log=True)] = 1.0,
        damping: arena.Discount = 0.1,
        patience: arena.Probability = 0.0,
    ) -> None:
        super().__init__(seat)
        self.clock = arena.Clock(seat)
        self.rewards = arena.RewardEstimate(seat)
        shape = self.clock.shape
        self.delta_1 = delta / (2 * shape[0] * math.prod(shape) * math.log2(max(seat.horizon, 2)))
        self.sets = confidence.empty_sets(shape)
        self.optimist = arena.Optimist(seat, confidence.back_up, self.clock)
        self.width = width
        self.damping = damping
        self.patience = patience

    def plan(self, history: arena.History) -> arena.Episode:
        t = history.steps + 1
        self.sets = confidence.update(self.sets, self.clock.counts(history), self.delta_1, self.width)
        rewards = self.rewards.upper_bound(history, self.delta_1, self.width)
        converged = self.optimist.solve(self.sets, rewards=rewards, tolerance=1 / math.sqrt(t), damping=self.damping)
        self.policy = self.optimist.policy
        # The phase ends when a pair's visits within it reach max(1, its visits before it).
        limit = np.maximum(2 * self.clock.visits(history) - 1, 0)
        steps = None if self.seat.deadline is None else int(max(math.sqrt(2 * t), REFRESH * t))
        return arena.Episode(steps=steps, visit_limit=limit, pooled=True, patience=self.patience, converged=converged)
