"""Safe play that stakes only what it has won."""

import math
from typing import Annotated

import numpy as np

import arena
from arena_agents.bayes_ucsg import BayesUcsg

TAIL = 0.15  # of the bound: enough that a state which has never been seen may be the best
SAFE_LUCK = 3.0  # the standard deviations that are taken off the safe learner's winnings
SAFE_SHARE = 0.1  # of what is left of them that may be staked, in case the bound is too low
EXPLOITER_LUCK = 0.7  # times √(ln t): the standard deviations of the exploiter's losses that are put down to luck
HOPELESS = -0.02  # winnings per step of the best reply to the opponent's frequencies
STEPS_PER_STAKE = 4.0  # in an exploiter's turn, for each reward range that it may lose


class Opportunist(arena.Team):
    """Exploits its opponent while that has paid, and otherwise plays safe. It has no proof.

    This project's own. It plays in turns of at most √t steps. A step wins r + p·v − v(s) − U, where p and v are
    the row and the bias of the posterior mean game, and U is an upper bound on the game's value. The exploiter plays
    while there is a stake. That is the sum of its own winnings, a tenth of the safe learner's beyond luck, and an
    allowance that grows as ln t. So it can lose only what has been won, and the allowance.

    U is the value of the optimistic game of `bayes-ucsg`, with less optimism than play needs. The errors of many
    entries mostly cancel in a value, while a learner that explores must be optimistic about each one.

    safe        The learner that plays by default, as an entry of a spec.
    exploiter   The learner that plays while there is a stake.
    caution     The `optimism` of the bound.
    allowance   It may lose allowance·ln t reward ranges in finding out whether its opponent is weak. While its losses
                could be luck, it may lose up to (1 + the span)·ln t more.
    """

    def __init__(
        self,
        seat: arena.Seat,
        *,
        safe: arena.AgentSpec = "bayes-ucsg",
        exploiter: arena.AgentSpec = "forecaster",
        caution: Annotated[arena.NonNegative, arena.Search(0.02, 1, log=True)] = 0.2,
        allowance: Annotated[arena.NonNegative, arena.Search(0.05, 10, log=True)] = 0.2,
    ) -> None:
        super().__init__(seat)
        self.safe = self.recruit(safe)
        self.exploiter = self.recruit(exploiter)
        self.bound = BayesUcsg(seat, optimism=caution, tail=TAIL)  # it never plays
        self.bound_due = 0.0
        self.allowance = allowance
        self.visits = np.zeros(seat.shape)
        self.exploiter_visits = np.zeros(seat.shape)

    def plan(self, history: arena.History) -> arena.Episode:
        t = history.steps + 1
        if self.acting is self.exploiter:
            self.exploiter_visits += history.visits - self.visits
        self.visits[:] = history.visits
        if t >= self.bound_due:
            self.bound.solve(history)
            self.bound_due = t + max(math.sqrt(t), 0.01 * t)
        stake = self.stake(t)
        self.hand_over(self.exploiter if stake > 0 else self.safe)
        steps = min(math.sqrt(t), STEPS_PER_STAKE * stake) if stake > 0 else math.sqrt(t)
        return arena.Episode(steps=math.ceil(steps))

    def stake(self, t: int) -> float:
        """What the exploiter may lose, in reward ranges."""
        mean_game = self.bound.realist.tables
        log_t = math.log(t)
        winnings = mean_game.q - self.bound.optimist.upper
        won, deviation = _total(self.exploiter_visits, winnings)
        replies = np.einsum("sab,sb->sa", winnings, self.visits.sum(axis=1))
        if won <= 0 and replies.max(axis=1, where=self.seat.legal, initial=-np.inf).sum() < HOPELESS * t:
            return 0.0  # the bound is still too loose, and the allowance would be wasted
        luck = min(EXPLOITER_LUCK * math.sqrt(log_t) * deviation, (1 + float(np.ptp(mean_game.bias))) * log_t)
        safely_won, deviation = _total(self.visits - self.exploiter_visits, winnings)
        return won + SAFE_SHARE * max(safely_won - SAFE_LUCK * deviation, 0.0) + self.allowance * log_t + luck


def _total(visits: arena.Floats, winnings: arena.Floats) -> tuple[float, float]:
    """The winnings of these steps, and their standard deviation if their mean is 0."""
    return float(np.vdot(visits, winnings)), math.sqrt(np.vdot(visits, winnings**2))
