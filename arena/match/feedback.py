"""What each side is paid and told after a step, in a match where one of them has to learn the rewards.

The helpers that the loop calls take None in a match of full feedback, and are then compiled to nothing.
"""

from typing import Literal, NamedTuple

import numpy as np

from arena.arrays import Floats, Indices, Ints, Mask, Rows, frozen
from arena.compiled.compact import inlined_subroutine
from arena.game.model import Game
from arena.game.rounds import Outcomes
from arena.match.history import History, LiveCounts

Feedback = Literal["full", "bandit", "uninformed"]


class Step(NamedTuple):
    """One step, from the agent's own side. `done` marks the last step of a round."""

    state: int
    action: int
    opponent_action: int
    reward: float
    next_state: int
    done: bool = False

    def mirror(self) -> Step:
        """The same step from the other side."""
        return Step(self.state, self.opponent_action, self.action, 0.0 - self.reward, self.next_state, self.done)


class Restriction(NamedTuple):
    """The counts of a side that does not know the rewards, which hold nothing that it is not told."""

    applies: bool
    hides_opponent: bool
    entries: Indices  # by outcome of the game: its place in `taken`
    taken: Floats
    paid: Floats  # [row, 2]: the sum of the rewards, and of their squares


class Payments(NamedTuple):
    rewards: Floats  # the first seat's, by outcome
    ended: Mask  # nothing is paid in these states, not even noise
    deviation: float  # of Gaussian noise
    is_bernoulli: bool
    low: float
    high: float
    rng: np.random.Generator


def payments_in(game: Game, outcomes: Outcomes, rng: np.random.Generator) -> Payments:
    assert outcomes.rewards is not None
    deviation = 0.0 if isinstance(game.noise, str | None) else float(game.noise)
    low, high = game.paid_range
    rewards = outcomes.rewards
    if game.noise == "bernoulli" and (rewards.min() < low or rewards.max() > high):  # only the means lie in [0, 1]
        rewards = frozen(game.rewards.ravel()[outcomes.rows.owners()])
    return Payments(rewards, game.ended, deviation, game.noise == "bernoulli", low, high, rng)


class RestrictedLayout(NamedTuple):
    """A game's outcomes as a restricted side can tell them apart: by its own row, next state and `done`."""

    entries: Indices
    starts: Indices
    states: Indices
    done: Mask


def restricted_layout(outcomes: Outcomes, shape: tuple[int, ...], seat: int, feedback: Feedback) -> RestrictedLayout:
    """`outcomes` and `shape` are the first seat's."""
    s, *actions = np.unravel_index(outcomes.rows.owners(), shape)
    own, other = (0, 1) if seat == 1 else (1, 0)
    n_actions = shape[1 + own]
    n_seen = 1 if feedback == "uninformed" else shape[1 + other]
    rows = (s * n_actions + actions[own]) * n_seen + actions[other] % n_seen
    keys, entries = np.unique(rows << 33 | outcomes.states.astype(np.int64) << 1 | outcomes.done, return_inverse=True)
    starts = np.searchsorted(keys >> 33, np.arange(shape[0] * n_actions * n_seen + 1))
    places, firsts, states = (frozen(part.astype(np.uint32)) for part in (entries, starts, keys >> 1 & 2**32 - 1))
    return RestrictedLayout(places, firsts, states, frozen(keys % 2 == 1))


def restricted_history(
    layout: RestrictedLayout, steps: Ints, shape: tuple[int, ...], feedback: Feedback
) -> tuple[History, Restriction]:
    """A side's history, and what the loop fills it through. `shape` is the game's, from that side."""
    shape = (*shape[:2], 1) if feedback == "uninformed" else shape
    taken = Rows(layout.starts, layout.states, np.zeros(len(layout.states)))
    paid = np.zeros((*shape, 2))
    history = History(LiveCounts(steps, np.zeros(shape, np.int64), taken, layout.done, False), paid=paid)
    return history, Restriction(True, feedback == "uninformed", layout.entries, taken.weights, paid.reshape(-1, 2))


UNRESTRICTED = Restriction(False, False, frozen(np.empty(0, np.uint32)), np.empty(0), np.empty((0, 2)))


@inlined_subroutine
def pay(payments: Payments | None, s: int, outcome: int, mean: float) -> float:
    """The first seat's reward."""
    if payments is None:
        return mean
    reward: float = payments.rewards[outcome]
    if payments.deviation and not payments.ended[s]:
        return reward + payments.deviation * payments.rng.standard_normal()
    if payments.is_bernoulli and not payments.ended[s]:
        wins = payments.rng.random() * (payments.high - payments.low) < reward - payments.low
        return payments.high if wins else payments.low
    return reward


@inlined_subroutine
def count(restriction: Restriction | None, row: int, own_row: int, outcome: int, reward: float) -> int:
    """Enter a step in a side's counts. Returns its row there: `row`, or `own_row` if it sees only its own action."""
    if restriction is None:
        return row
    if restriction.applies:
        row = own_row if restriction.hides_opponent else row
        restriction.taken[restriction.entries[outcome]] += 1
        restriction.paid[row, 0] += reward
        restriction.paid[row, 1] += reward * reward
    return row


@inlined_subroutine
def as_told(restriction: Restriction | None, step: Step, paid: float) -> Step:
    """What a side is told of a step. `step` has the mean reward."""
    if restriction is None:
        return step
    if not restriction.applies:
        return step
    opponent_action = 0 if restriction.hides_opponent else step.opponent_action
    return Step(step.state, step.action, opponent_action, paid, step.next_state, step.done)
