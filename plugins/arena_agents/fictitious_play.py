"""Fictitious play."""

import math

import arena


class FictitiousPlay(arena.Responder):
    """Plays the best reply to its opponent's action frequencies so far, state by state.

    On a matrix game this is Brown's (1951) rule exactly, with one imagined uniform observation to begin. With
    more states it needs state values, which it takes from a sample of its posterior, so that it explores.
    Its play is pure and predictable, so it has no guarantee against an adaptive opponent.

    refresh   It draws a new sample after this share of the steps so far.
    """

    check = arena.Posterior.check

    def __init__(self, seat: arena.Seat, *, refresh: arena.Rate = 0.01) -> None:
        super().__init__(seat, window=math.inf)
        self.posterior = arena.Posterior(seat)
        self.refresh = refresh

    def plan(self, history: arena.History) -> arena.Episode:
        converged = self.respond(self.posterior.sample(history), history, tolerance=1e-7)
        return arena.Episode(steps=1 + int(self.refresh * history.steps), converged=converged)
