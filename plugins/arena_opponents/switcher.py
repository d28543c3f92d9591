"""The adversary that changes with time."""

import math
from collections.abc import Sequence
from typing import Annotated

from annotated_types import Ge, MinLen

import arena

Members = Annotated[Sequence[arena.AgentSpec], MinLen(1)]


class Switcher(arena.Team):
    """Changes between given opponents on a schedule. It sees whatever they see.

    members   The opponents, as entries of a spec. They play in this order, and then again from the first.
    period    The steps in the first turn.
    growth    Each turn is this many times as long as the last.
    """

    def __init__(
        self,
        seat: arena.Seat,
        *,
        members: Members = ("bait", "tracker"),
        period: Annotated[arena.Count, arena.Search(30, 100_000, log=True)] = 1000,
        growth: Annotated[float, Ge(1), arena.Search(1, 3)] = 1.0,
    ) -> None:
        super().__init__(seat)
        self.members = [self.recruit(member) for member in members]
        self.turns = 0
        self.length = float(period)
        self.growth = growth

    def plan(self, history: arena.History) -> arena.Episode:
        self.hand_over(self.members[self.turns % len(self.members)])
        self.turns += 1
        steps = math.ceil(self.length)
        self.length = min(self.length * self.growth, self.seat.horizon)
        return arena.Episode(steps=steps)
