"""The adversary that keeps the learner ignorant."""

import math
from typing import Annotated, Any

import numpy as np

import arena
from arena_opponents.best_response import BestResponse, Refresh


class Rehearsal:
    """What a repertoire of actions earns from a posterior sampler that has learnt it and has seen nothing else."""

    def __init__(self, seat: arena.Seat, history: arena.History, samples: int) -> None:
        posterior = arena.Posterior(seat)
        self.seat = seat
        self.learner = arena.Planner(seat)
        self.guesses = [_Guess(seat, posterior.sample(history)) for _ in range(samples)]

    def earnings(self, repertoire: arena.Mask) -> arena.Floats:
        """The long-run scaled reward of the best reply within the repertoire, for each of the learner's guesses."""
        replier = arena.Planner(self.seat, legal=repertoire)
        earned = []
        for guess in self.guesses:
            self.learner.solve(guess.knowing(repertoire), tolerance=1e-4, sweeps=30)
            replier.respond(self.seat.game.rows, self.learner.opponent_policy, tolerance=1e-5)
            earned.append(float(self.seat.game.start @ replier.tables.gains))
        return np.array(earned)


class _Guess:
    """A sample of the transitions beside the true ones, so that either can be chosen for each own action."""

    def __init__(self, seat: arena.Seat, sample: arena.Rows) -> None:
        truth = seat.game.rows
        owners = np.concatenate([truth.owners(), sample.owners()])
        order = np.argsort(owners, kind="stable")
        size = sample.starts[-1]
        self.starts = truth.starts + sample.starts
        self.states = np.concatenate([truth.states, sample.states[:size]])[order]
        self.weights = np.concatenate([truth.weights, sample.weights[:size]])[order]
        self.true = order < len(truth.weights)
        self.actions = owners[order] // seat.n_opponent_actions

    def knowing(self, repertoire: arena.Mask) -> arena.Rows:
        weights = self.weights * (repertoire.ravel()[self.actions] == self.true)
        return arena.Rows(self.starts, self.states, weights).frozen()


class Withholder(BestResponse):
    """Knows the game and the learner's policy, and best-responds within a repertoire that hides the rest.

    What it never plays, the learner never learns, and a posterior sampler hedges against that for ever. The
    repertoire starts as the actions of the maximin policy. Before the first step it rehearses against an
    imagined posterior sampler, and adds or drops one action at a time while that pays. Optimistic learners
    do not hedge, and suffer more from `best-response`.

    effort    The rehearsal solves games of at most effort·T states and joint actions in all, so that large
              games get little or none. Without one it keeps the maximin policy's actions.
    samples   The imagined learner's guesses that each repertoire is tried on.
    release   For this last share of the match it plays every action, as secrets are then worth little.
    refresh   As in `best-response`.
    """

    def __init__(
        self,
        seat: arena.Seat,
        *,
        effort: arena.NonNegative = 3.0,
        samples: arena.Count = 48,
        release: Annotated[arena.Probability, arena.Search(1e-3, 1, log=True)] = 0.02,
        refresh: Refresh = 0.005,
    ) -> None:
        super().__init__(seat, refresh=refresh)
        self.samples = samples
        self.released = (1 - release) * seat.horizon
        self.trials = _trials(seat, effort, samples)
        self.repertoire: arena.Mask | None = None

    @classmethod
    def check(cls, seat: arena.Seat, parameters: dict[str, Any]) -> None:
        if _trials(seat, parameters["effort"], parameters["samples"]):
            arena.Posterior.check(seat, kept=parameters["samples"])
            arena.check_memory(21 * len(seat.game.rows.weights) * parameters["samples"], "its rehearsal's games")

    def plan(self, history: arena.History) -> arena.Episode:
        if self.repertoire is None:
            self.repertoire = self._choose(history)
        self.restrict(self.repertoire if history.steps < self.released else self.seat.legal)
        return super().plan(history)

    def _choose(self, history: arena.History) -> arena.Mask:
        repertoire = self.seat.solution.policy > 1e-9
        if not self.trials:
            return repertoire
        rehearsal = Rehearsal(self.seat, history, self.samples)
        best = rehearsal.earnings(repertoire)
        failures = 0
        moves = self.seat.rng.permutation(np.argwhere(self.seat.legal))
        for trial in range(self.trials):
            s, a = moves[trial % len(moves)]
            changed = repertoire.copy()
            changed[s, a] ^= True
            failures += 1
            if changed[s].any() and (earned := rehearsal.earnings(changed)).mean() > best.mean():
                repertoire = changed
                best = earned
                failures = 1
            if failures >= len(moves):
                break
        return repertoire


def _trials(seat: arena.Seat, effort: float, samples: int) -> int:
    """The changes to its repertoire that it may try, after trying the first."""
    return max(int(effort * seat.horizon / (samples * math.prod(seat.shape))) - 1, 0)
