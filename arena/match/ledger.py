"""Splits a match's denoised regret by state and phase, for a match that is explained or watched.

Each step adds x′·gap(s)·y to that regret. The loop runs `enter_step` through its address, so other matches pay nothing.
"""

from typing import NamedTuple

import numpy as np

from arena.arrays import Floats, Ints
from arena.compiled.compact import compact, inlined_subroutine
from arena.match.seat import Step
from arena.match.state import MIXED, MatchState, SeatState
from arena.record import mirror_event

PHASES = 10


class _Mixes(NamedTuple):
    side: SeatState
    last: Floats  # by action
    sums: Floats  # [s, a]


class Ledger(NamedTuple):
    """All figures are the first seat's."""

    first: _Mixes
    second: _Mixes
    expected_gaps: Floats
    steps: Ints
    horizon: int
    visits: Ints  # by state
    regrets: Floats  # [phase, state]
    last_regret: Floats  # one number


def new_ledger(match: MatchState) -> Ledger:
    first, second = (
        _Mixes(side, np.zeros(side.policy.shape[1]), np.zeros(side.policy.shape))
        for side in (match.first, match.second)
    )
    n_states = len(match.expected_gaps)
    horizon = int(match.checkpoints[-1])
    return Ledger(
        first=first,
        second=second,
        expected_gaps=match.expected_gaps,
        steps=match.steps,
        horizon=horizon,
        visits=np.zeros(n_states, np.int64),
        regrets=np.zeros((min(PHASES, horizon), n_states)),
        last_regret=np.zeros(1),
    )


@compact
def enter_step(m: Ledger, step: Step) -> None:
    """Called before either side has observed the step."""
    s = step.state
    m.visits[s] += 1
    m.last_regret[0] = m.expected_gaps[s]
    m.regrets[(m.steps[0] - 1) * len(m.regrets) // m.horizon, s] += m.expected_gaps[s]
    _enter_mix(m.first, s)
    _enter_mix(m.second, s)


@inlined_subroutine
def _enter_mix(m: _Mixes, s: int) -> None:
    action = m.side.answer[0].action if m.side.callbacks[0].act else MIXED
    for a in range(len(m.last)):
        m.last[a] = m.side.policy[s, a] if action == MIXED else 1.0 * (a == action)
        m.sums[s, a] += m.last[a]


class Moment(NamedTuple):
    """A match after some steps, from one seat. The mixes and `step_regret` are those of the last step."""

    steps: int
    state: int  # the coming one
    step: Step | None  # the last
    mix: Floats  # an action that an `Agent` chose itself has all the weight
    opponent_mix: Floats
    step_regret: float
    earned: float
    regret: float
    denoised_regret: float
    events: dict[str, float]  # the totals, if they were asked for

    def mirror(self) -> Moment:
        """The same from the other seat."""
        return self._replace(
            step=self.step and self.step.mirror(),
            mix=self.opponent_mix,
            opponent_mix=self.mix,
            step_regret=0.0 - self.step_regret,
            earned=0.0 - self.earned,
            regret=0.0 - self.regret,
            denoised_regret=0.0 - self.denoised_regret,
            events={mirror_event(name): total for name, total in self.events.items()},
        )
