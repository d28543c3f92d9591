"""The adversary that teaches a habit and then punishes it."""

import math
from typing import Annotated, Any

import numpy as np

import arena
from arena_opponents.tracker import Tracker


class Bait(Tracker):
    """Teaches the learner a reply that can be punished, then punishes it, over and over. Sees only the history.

    The lure is the maximin policy of a sample of its posterior, tilted in each state toward the action whose
    best reply can be punished the most. A small tilt costs little, and still makes that reply the best one.
    The punishment is `tracker`. It is aimed at learners that adapt to their opponent's play.

    cycle    The steps in one lure and its punishment, for each state of the game.
    growth   Each cycle is longer by this share of the steps so far, for learners that slow down.
    lure     The share of a cycle that is spent on the lure.
    tilt     The weight of the tilt: 0 is maximin play, and 1 a pure action.
    window   As in `tracker`.
    pace     As in `tracker`.
    """

    def __init__(
        self,
        seat: arena.Seat,
        *,
        cycle: Annotated[arena.Positive, arena.Search(3, 3000, log=True)] = 100.0,
        growth: Annotated[arena.Probability, arena.Search(0, 1)] = 0.1,
        lure: Annotated[arena.Probability, arena.Search(0.02, 0.9)] = 0.5,
        tilt: Annotated[arena.Probability, arena.Search(0.02, 1, log=True)] = 0.2,
        **tracking: Any,
    ) -> None:
        super().__init__(seat, **tracking)
        self.solver = arena.Planner(seat)
        self.cycle = cycle
        self.growth = growth
        self.lure = lure
        self.tilt = tilt
        self.lure_ends = self.cycle_ends = 0

    def plan(self, history: arena.History) -> arena.Episode:
        now = history.steps
        if now >= self.cycle_ends:
            length = math.ceil(self.cycle * self.seat.n_states + self.growth * now)
            self.lure_ends = now + round(self.lure * length)
            self.cycle_ends = now + length
        if now >= self.lure_ends:
            episode = super().plan(history)
            return episode._replace(steps=min(episode.steps or 1, self.cycle_ends - now))
        sample = self.posterior.sample(history)
        rewards = self.posterior.sample_rewards(history)
        converged = self.solver.solve(sample, rewards=rewards, tolerance=1e-6)
        self.hold((1 - self.tilt) * self.solver.policy + self.tilt * self._temptation())
        # A lure that was planned on little data is planned again as the data grow.
        return arena.Episode(steps=min(self.lure_ends - now, 1 + now // 10), converged=converged)

    def _temptation(self) -> arena.Floats:
        """In each state, the action whose lure and punishment together earn the most."""
        seat = self.seat
        q = self.solver.tables.q
        lures = (1 - self.tilt) * np.einsum("sa,sab->sb", self.solver.policy, q)[:, None] + self.tilt * q
        lures = np.where(seat.opponent_legal[:, None, :], lures, np.inf)  # [s, action tilted toward, reply]
        punishments = np.where(seat.legal[:, :, None], q, -np.inf).max(axis=1)  # [s, reply]
        taught = np.take_along_axis(punishments, lures.argmin(axis=2), axis=1)
        worth = self.lure * lures.min(axis=2) + (1 - self.lure) * taught
        return np.asarray(np.eye(seat.n_actions)[np.where(seat.legal, worth, -np.inf).argmax(axis=1)])
