"""A base for agents that play the best reply to a belief about the other side's policy."""

from typing import NamedTuple

import numpy as np

from arena.arrays import Floats, Mask, Rows, uniform, unsigned
from arena.compiled.compact import compact
from arena.learning.rewards import RewardEstimate
from arena.match.agents import PolicyAgent
from arena.match.history import History
from arena.match.seat import Seat, Step
from arena.solver.bellman import respond_at
from arena.solver.planner import Planner

FORGOTTEN = 1e-4  # of one observation; smaller weights would only make the chain hard to solve


class _Reply(NamedTuple):
    policy: Floats
    legal: Mask
    q: Floats
    answered: Floats  # the rows that `policy` replies to


class _Shown(NamedTuple):
    reply: _Reply
    table: Floats


class _Watched(NamedTuple):
    reply: _Reply
    weights: Floats  # [s, b]: the opponent's actions, fading with each visit to s
    counted: Floats  # the same without fading
    keep: float
    replying: Mask  # one flag


@compact
def _keep_up(m: _Shown, step: Step) -> None:
    s = unsigned(step.next_state)
    moved = False
    reply = m.reply
    for b in range(m.table.shape[1]):
        moved |= reply.answered[s, b] != m.table[s, b]
    if moved:
        for b in range(m.table.shape[1]):
            reply.answered[s, b] = m.table[s, b]
        respond_at(reply.q, s, reply.legal, reply.policy, reply.answered)


@compact
def _watch(m: _Watched, step: Step) -> None:
    s = unsigned(step.state)
    for b in range(m.weights.shape[1]):
        weight = m.keep * m.weights[s, b]
        m.weights[s, b] = weight if weight > FORGOTTEN else 0.0
    m.weights[s, step.opponent_action] += 1
    m.counted[s, step.opponent_action] += 1
    if m.replying[0]:
        respond_at(m.reply.q, s, m.reply.legal, m.reply.policy, m.weights)


class Responder(PolicyAgent):
    """Plays a pure best reply. Call `respond` from `plan`, with the transitions to plan in.

    Between plans it answers each change of its belief in the state at hand, under the last plan's state values.
    The belief is the opponent's frequencies over about the last `window` visits to each state, which may be
    infinite. With no window it is `seat.opponent_policy`, and the class must declare that it sees "policy".
    """

    def __init__(self, seat: Seat, window: float | None = None) -> None:
        super().__init__(seat)
        self._legal = seat.legal.copy()
        self._rewards = RewardEstimate(seat)
        self.planner = Planner(seat, legal=self._legal)
        tables = self.planner.tables
        reply = _Reply(self.policy, tables.legal, tables.q, tables.opponent_policy)
        self._watched: _Watched | None = None
        if window is None:
            self.learn_with(_keep_up, _Shown(reply, seat.opponent_policy))
        else:
            weights = uniform(seat.opponent_legal)
            keep = max(1 - 1 / window, 0.0)
            self._watched = _Watched(reply, weights, np.zeros(weights.shape), keep, np.ones(1, np.bool_))
            self.learn_with(_watch, self._watched)

    def belief(self, history: History) -> Floats:
        """The opponent's policy [s, b], as it is shown or estimated."""
        if (m := self._watched) is None:
            return self.seat.opponent_policy
        if m.counted.sum() < history.steps:  # a team's other members played those steps
            missed = history.visits.sum(axis=1) - m.counted
            n = missed.sum(axis=1, keepdims=True)
            fade = m.keep**n
            worth = 1.0 if m.keep == 1 else (1 - fade) / (1 - m.keep) / np.maximum(n, 1)
            m.weights[:] = fade * m.weights + worth * missed
            m.counted[:] = m.counted + missed
        return np.asarray(m.weights / m.weights.sum(axis=1, keepdims=True))

    def respond(self, rows: Rows, history: History, *, tolerance: float = 1e-9) -> bool:
        """Play the best reply under these transitions. Returns whether it is proved best.

        Rewards that the seat is not told are drawn from their posterior.
        """
        rewards = self._rewards.sample(history)
        proved = self.planner.respond(rows, self.belief(history), tolerance=tolerance, rewards=rewards)
        self.planner.look_ahead(rows)
        self.policy = self.planner.policy
        if self._watched:
            self._watched.replying[0] = True
        return proved

    def hold(self, policy: Floats) -> None:
        """Play this table, and only watch, until the next `respond`. For a responder with a window."""
        if self._watched is None:
            raise TypeError("only a Responder with a window can hold a policy")
        self.policy = policy
        self._watched.replying[0] = False

    def restrict(self, actions: Mask) -> None:
        """From the next `respond`, reply only with these actions [s, a]: at least one legal action in each state."""
        self._legal[:] = actions & self.seat.legal

    def _is_idle(self) -> bool:
        if self._learner is None or self._learner.call.function is not _keep_up:
            return False
        return self.planner.opponent_policy.tobytes() == self.seat.opponent_policy.tobytes()
