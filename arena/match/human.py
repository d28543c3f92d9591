"""The agent that plays a person's choices."""

import numpy as np

from arena.match.agents import Agent

NAME = "human"
HORIZON = 100  # by default


class Human(Agent):
    """Plays the action that it is handed before each step. A stand-in is handed none, and plays uniformly."""

    choice: int | None = None

    def act(self, state: int) -> int:
        if self.choice is None:
            return int(self.seat.rng.choice(np.flatnonzero(self.seat.legal[state])))
        return self.choice
