"""The adversary that only watches."""

import math
from typing import Annotated, Any, ClassVar

import arena


class Tracker(arena.Responder):
    """Estimates the learner's recent policy and the game from the history, and plays the best reply.

    It answers its estimate at every step. Its state values come from a sample of its posterior, which makes
    it explore.

    window   About how many visits to a state its estimate of the policy there remembers.
    pace     It draws a new sample after pace·√t steps.
    """

    check: ClassVar[Any] = arena.Posterior.check

    def __init__(
        self,
        seat: arena.Seat,
        *,
        window: Annotated[arena.Positive, arena.Search(1, 3000, log=True)] = 100.0,
        pace: Annotated[arena.Positive, arena.Search(0.2, 10, log=True)] = 1.0,
    ) -> None:
        super().__init__(seat, window)
        self.posterior = arena.Posterior(seat)
        self.pace = pace

    def plan(self, history: arena.History) -> arena.Episode:
        converged = self.respond(self.posterior.sample(history), history, tolerance=1e-7)
        return arena.Episode(steps=math.ceil(self.pace * math.sqrt(history.steps + 1)), converged=converged)
