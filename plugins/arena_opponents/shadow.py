"""The adversary that runs a copy of the learner."""

from typing import Annotated, Any, NamedTuple

import numpy as np

import arena
from arena_opponents.best_response import Refresh
from arena_opponents.spy import Spy

UNLIKELY = 1e-4  # added to each probability, so that one surprise does not rule out a forecast for ever
LEAST_WEIGHT = 1e-5  # of a table, in case the learner changes to it unannounced
LATEST, CORRECTED, BLEND = range(3)  # its forecasts
LEAST_ODDS = 1e-12
DISTRUST = 1e-6  # the odds below which it gives up a forecast
WINDOW = 50  # about how many of the learner's actions a row of `acted` covers
SAMPLES = 8  # about how many of its posterior samples the mean of q covers


class Memory(NamedTuple):
    policy: arena.Floats
    legal: arena.Mask
    q: arena.Floats
    mean_q: arena.Floats
    shown: arena.Floats  # the stand-in's live table
    latest: arena.Floats  # each of its rows as it stood before the learner's last move there
    tables: arena.Floats  # [s, b, k]: the stand-in's recent tables
    n_tables: arena.Ints  # one number
    weights: arena.Floats  # [s, k]: the likelihood of the learner's actions in this episode under each
    totals: arena.Floats  # by state: the sum of those weights
    blend: arena.Floats  # the weighted mean of the tables
    choices: arena.Ints  # by state: the likeliest action in `latest`
    acted: arena.Floats  # [s, choice, b]: how the learner has lately acted when its stand-in chose so
    corrected: arena.Floats  # the rows of `acted` for those choices
    forecasts: tuple[arena.Floats, arena.Floats, arena.Floats]  # `latest`, `corrected` and `blend` again
    odds: arena.Floats  # by forecast: the likelihood of the learner's actions, beside that under the best


@arena.unchecked
def follow(m: Memory, step: arena.Step) -> None:
    s = arena.unsigned(step.state)
    b = arena.unsigned(step.opponent_action)
    following = arena.unsigned(step.next_state)
    _score(m.odds, (m.latest[s, b], m.corrected[s, b], m.blend[s, b]))
    _correct(m, s, b, following)
    if m.odds[LATEST] < 1:  # otherwise the blend is not worth its time
        scale = 1 / m.totals[s]
        for k in range(m.weights.shape[1]):
            m.weights[s, k] = scale * m.weights[s, k] * (m.tables[s, b, k] + UNLIKELY) + LEAST_WEIGHT
        _blend(m, s)
    for j in range(m.latest.shape[1]):
        m.latest[following, j] = m.shown[following, j]
    _reply(m, following)


@arena.unchecked
def take_table(m: Memory, is_new: bool) -> None:
    """If the stand-in has planned or its table has changed, keep it in place of the oldest, and begin an episode."""
    n_states, n_opponent_actions, n_kept = m.tables.shape
    for s in range(n_states):
        for b in range(n_opponent_actions):
            m.latest[s, b] = m.shown[s, b]
            is_new |= m.shown[s, b] != m.tables[s, b, m.n_tables[0] % n_kept]
    m.n_tables[0] += is_new
    for s in range(n_states if is_new else 0):
        for b in range(n_opponent_actions):
            m.tables[s, b, m.n_tables[0] % n_kept] = m.shown[s, b]
        for k in range(n_kept):
            m.weights[s, k] = 1.0
        _blend(m, s)


@arena.unchecked
def temper(m: Memory, share: float) -> None:
    """Keep only a share of the difference between this sample's q and the mean of the last ones."""
    for s in range(m.q.shape[0]):
        for a in range(m.q.shape[1]):
            for b in range(m.q.shape[2]):
                m.mean_q[s, a, b] += (m.q[s, a, b] - m.mean_q[s, a, b]) / SAMPLES
                m.q[s, a, b] = share * m.q[s, a, b] + (1 - share) * m.mean_q[s, a, b]
        _reply(m, s)


@arena.inlined
def _score(odds: arena.Floats, chances: tuple[float, float, float]) -> None:
    best = 0.0
    for k in range(3):
        odds[k] *= chances[k] + UNLIKELY
        best = max(best, odds[k])
    for k in range(3):
        odds[k] = max(odds[k] / best, LEAST_ODDS)


@arena.inlined
def _correct(m: Memory, s: int, b: int, following: int) -> None:
    n_opponent_actions = m.shown.shape[1]
    choice = m.choices[s]
    for j in range(n_opponent_actions):
        m.acted[s, choice, j] += ((j == b) + 1e-9 - m.acted[s, choice, j]) / WINDOW  # never a slow, subnormal number
    choice = 0
    for j in range(n_opponent_actions):
        choice = j if m.shown[following, j] > m.shown[following, choice] else choice
    m.choices[following] = choice
    for j in range(n_opponent_actions):
        m.corrected[following, j] = m.acted[following, choice, j]


@arena.inlined
def _blend(m: Memory, s: int) -> None:
    total = 0.0
    for b in range(m.blend.shape[1]):
        m.blend[s, b] = chance = _dot(m.weights[s], m.tables[s, b])
        total += chance
    m.totals[s] = total  # as each table's row sums to 1
    for b in range(m.blend.shape[1]):
        m.blend[s, b] /= total


@arena.inlined
def _dot(u: arena.Floats, v: arena.Floats) -> float:
    """In four sums, so that none waits for another."""
    first = second = third = fourth = 0.0
    for quarter in range(len(u) // 4):
        k = 4 * quarter
        first = first + u[k] * v[k]
        second = second + u[k + 1] * v[k + 1]
        third = third + u[k + 2] * v[k + 2]
        fourth = fourth + u[k + 3] * v[k + 3]
    for k in range(len(u) // 4 * 4, len(u)):
        first += u[k] * v[k]
    return (first + second) + (third + fourth)


@arena.inlined
def _reply(m: Memory, s: int) -> None:
    arena.respond_at(m.q, s, m.legal, m.policy, m.forecasts[best_forecast(m.odds)])


@arena.inlined
def best_forecast(odds: arena.Floats) -> int:
    return LATEST if odds[LATEST] > DISTRUST else BLEND if odds[BLEND] > DISTRUST else CORRECTED


class Shadow(Spy):
    """Knows the learner's algorithm but not its random draws, and plays the best reply in a sample of its posterior.

    This is the history-dependent opponent of the regret theorems. It is shown a stand-in: a copy of the learner that
    is fed the same history. While the stand-in's table forecasts the learner well, it answers that table, as `spy`
    would. A learner that draws its table at random soon shows that it has another. Then it answers a mean of the
    stand-in's recent tables, weighted by how well each explains the learner's actions in this episode. If that
    forecasts badly too, it answers what the learner has lately done when its stand-in favoured the same action.

    tables    How many of the stand-in's tables it keeps.
    explore   Against such a learner it explores less as the match goes on, down to this share of a sample's noise.
    refresh   As in `spy`.
    """

    sees = frozenset({"algorithm"})

    def __init__(
        self,
        seat: arena.Seat,
        *,
        tables: Annotated[arena.Count, arena.Search(4, 512, log=True)] = 96,
        explore: Annotated[arena.Probability, arena.Search(0, 1)] = 0.3,
        refresh: Refresh = 0.005,
    ) -> None:
        super().__init__(seat, refresh=refresh)
        self.explore = explore
        self.due = 0
        uniform = seat.opponent_legal / seat.opponent_legal.sum(axis=1, keepdims=True)
        latest = uniform.copy()
        corrected = uniform.copy()
        blend = uniform.copy()
        self.memory = Memory(
            policy=self.policy,
            legal=seat.legal,
            q=self.planner.tables.q,
            mean_q=np.zeros(seat.shape),
            shown=seat.opponent_policy,
            latest=latest,
            tables=np.repeat(uniform[..., None], tables, axis=2),
            n_tables=np.zeros(1, np.int64),
            weights=np.full((seat.n_states, tables), 1 / tables),
            totals=np.ones(seat.n_states),
            blend=blend,
            choices=np.zeros(seat.n_states, np.int64),
            acted=np.repeat(uniform[:, None], seat.n_opponent_actions, axis=1),
            corrected=corrected,
            forecasts=(latest, corrected, blend),
            odds=np.ones(3),
        )
        self.take_table = arena.Bound(take_table, self.memory)
        self.temper = arena.Bound(temper, self.memory)
        self.learn_with(follow, self.memory)

    @classmethod
    def check(cls, seat: arena.Seat, parameters: dict[str, Any]) -> None:
        super().check(seat, parameters)
        n_tables = parameters["tables"] + seat.n_opponent_actions
        arena.check_memory(8.0 * n_tables * seat.opponent_legal.size, "the tables that it keeps")

    @property
    def trusts_stand_in(self) -> bool:
        """Whether it takes the stand-in's table for the learner's."""
        return best_forecast(self.memory.odds) == LATEST

    def belief(self, history: arena.History) -> arena.Floats:
        return self.memory.forecasts[best_forecast(self.memory.odds)]

    def plan(self, history: arena.History) -> arena.Episode:
        self.take_table.call(history.steps < self.due)  # an early call follows a plan of the stand-in
        episode = super().plan(history)
        self.due = history.steps + (episode.steps or 0)
        # The gain from a forecast is small, and full exploration would cost more than that.
        share = 1.0 if self.trusts_stand_in else max(self.explore, 1 / (1 + 10 * history.steps / self.seat.horizon))
        self.temper.call(share)
        return episode
