"""The adversary that tries several ways of predicting the learner at once."""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np

import arena
from arena_opponents.tracker import Tracker

WINDOWS = (3.0, 10.0, 30.0, 100.0, 1000.0)  # one forecast for each, from the state alone
PATTERN_WINDOW = 50.0  # for two more: given the last joint action in the state, and the learner's last two there
N_FORECASTS = len(WINDOWS) + 2


class Memory(NamedTuple):
    policy: arena.Floats
    legal: arena.Mask
    q: arena.Floats
    weights: arena.Floats  # [s, situation, b]: fading counts of the learner's actions
    situations: arena.Ints  # [s, forecast]: the row of `weights[s]` that it now reads
    last: arena.Ints  # by state: the learner's action
    keep: arena.Floats  # by forecast
    replies: arena.Ints
    scores: arena.Floats
    fade: float


@arena.unchecked
def forecast(m: Memory, step: arena.Step) -> None:
    s = step.state
    a = step.action
    b = step.opponent_action
    following = step.next_state
    _, n_actions, n_opponent_actions = m.q.shape
    leader = 0
    for k in range(N_FORECASTS):
        m.scores[k] = m.fade * m.scores[k] + m.q[s, m.replies[k], b] - m.q[s, a, b]
        leader = k if m.scores[k] > m.scores[leader] else leader
        row = m.situations[s, k]
        for j in range(n_opponent_actions):
            m.weights[s, row, j] = m.keep[k] * m.weights[s, row, j] + 1e-9  # never a slow, subnormal number
        m.weights[s, row, b] += 1
    m.situations[s, -2] = len(WINDOWS) + a * n_opponent_actions + b
    m.situations[s, -1] = len(WINDOWS) + (n_actions + m.last[s]) * n_opponent_actions + b
    m.last[s] = b

    for k in range(N_FORECASTS):
        m.replies[k] = _best_reply(m, following, m.situations[following, k])
    for action in range(n_actions):
        m.policy[following, action] = action == m.replies[leader]


@arena.inlined
def _best_reply(m: Memory, s: int, row: int) -> int:
    best = 0
    most = -np.inf
    for a in range(m.q.shape[1]):
        worth = 0.0
        for b in range(m.q.shape[2]):
            worth += m.weights[s, row, b] * m.q[s, a, b]
        if m.legal[s, a] and worth > most:
            best = a
            most = worth
    return best


def _shape(seat: arena.Seat) -> tuple[int, int, int]:
    n = seat.n_opponent_actions
    return seat.n_states, len(WINDOWS) + (seat.n_actions + n) * n, n


class Forecaster(Tracker):
    """Predicts the learner in seven ways, and answers the forecast that has paid best. Sees only the history.

    Five forecasts are the learner's frequencies in the state, over windows from 3 to 1,000 visits. Two look for
    patterns: what followed the last joint action there, and what followed the learner's last two actions there.
    Each step shows what every forecast's reply would have earned, so choosing among them costs no exploration.

    memory   About how many steps a forecast's record covers.
    window   As in `tracker`, whose state values it uses.
    pace     As in `tracker`.
    """

    def __init__(
        self,
        seat: arena.Seat,
        *,
        memory: Annotated[arena.Count, arena.Search(100, 1_000_000, log=True)] = 10_000,
        **tracking: Any,
    ) -> None:
        super().__init__(seat, **tracking)
        self.memory = Memory(
            policy=self.policy,
            legal=seat.legal,
            q=self.planner.tables.q,
            weights=np.zeros(_shape(seat)),
            situations=np.tile(np.arange(N_FORECASTS), (seat.n_states, 1)),
            last=np.zeros(seat.n_states, np.int64),
            keep=1 - 1 / np.array([*WINDOWS, PATTERN_WINDOW, PATTERN_WINDOW]),
            replies=np.zeros(N_FORECASTS, np.int64),
            scores=np.zeros(N_FORECASTS),
            fade=1 - 1 / memory,
        )
        self.learn_with(forecast, self.memory)

    @classmethod
    def check(cls, seat: arena.Seat, parameters: dict[str, Any]) -> None:
        super().check(seat, parameters)
        arena.check_memory(8.0 * math.prod(_shape(seat)), "its counts of patterns")

    def plan(self, history: arena.History) -> arena.Episode:
        replies = self.policy.copy()  # a plan only renews the state values
        episode = super().plan(history)
        self.policy = replies
        return episode
