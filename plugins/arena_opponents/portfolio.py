"""The adversary that chooses its attack online."""

import math
from typing import Annotated

import numpy as np

import arena
from arena_opponents.switcher import Members


class Portfolio(arena.Team):
    """Finds out which of several attacks hurts this learner most. It sees whatever they see.

    A bandit: each turn goes to the member whose recent reward per step has the highest upper confidence bound.
    It cannot tell apart attacks that differ by less than the noise of the rewards, nor credit one whose profit
    falls in another's turn.

    members    The attacks, as entries of a spec.
    turn       A turn lasts turn·√t steps.
    memory     A result fades over about this share of the steps so far.
    optimism   The width of the bounds, in reward ranges, for a member that has played one step.
    """

    def __init__(
        self,
        seat: arena.Seat,
        *,
        members: Members = ("forecaster", "tracker", "bait"),
        turn: Annotated[arena.Positive, arena.Search(0.5, 50, log=True)] = 2.0,
        memory: Annotated[arena.Positive, arena.Search(0.05, 3, log=True)] = 0.5,
        optimism: Annotated[arena.NonNegative, arena.Search(0.05, 5, log=True)] = 1.0,
    ) -> None:
        super().__init__(seat)
        self.members = [self.recruit(member) for member in members]
        self.turn = turn
        self.memory = memory
        self.optimism = optimism
        self.earned = np.zeros(len(members))
        self.played = np.zeros(len(members))
        self.chosen = 0
        self.began = 0
        self.total = 0.0

    def plan(self, history: arena.History) -> arena.Episode:
        now = history.steps
        (low, high) = self.seat.reward_range
        total = (float(history.reward_sums.sum()) - now * low) / (high - low or 1.0)
        fade = math.exp((self.began - now) / (self.memory * max(now, 1)))
        self.earned *= fade
        self.played *= fade
        self.earned[self.chosen] += total - self.total
        self.played[self.chosen] += now - self.began
        played = np.maximum(self.played, 1e-12)
        bounds = np.where(self.played > 0, self.earned / played + self.optimism / np.sqrt(played), np.inf)
        self.chosen = int(bounds.argmax())
        self.began = now
        self.total = total
        self.hand_over(self.members[self.chosen])
        return arena.Episode(steps=math.ceil(self.turn * math.sqrt(now + 1)))
