"""Optimistic least-squares value iteration, for games with features."""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np

import arena
from arena_agents import rounds

TOLERANCE = 1e-3  # under a discount: the change in V, in reward ranges, at which a plan stops sweeping


class Data(NamedTuple):
    """What has been seen. A row is a state and a joint action."""

    features: arena.Floats  # [row, k]: φ, scaled so that none is longer than 1
    visits: arena.Floats  # by row, since its stage was last fitted
    paid: arena.Floats  # by row: the sum of the rewards, over the same visits
    arrivals: arena.Floats  # [s', k]: Σ φ over the steps that led to s'
    gram: arena.Floats  # [stage, k, k]: Λ, of which only the lower half is kept
    totals: arena.Floats  # [stage, k]: Σ φ
    moments: arena.Floats  # [stage, k]: Σ φ·r
    factor: arena.Floats  # [stage, k, k]: L⁻¹, where L·L' = Λ
    doubt: arena.Floats  # by row: φ'Λ⁻¹φ at the last plan
    growth: arena.Floats  # by stage: the sum of that over the steps since. det Λ has grown by at least this share


class Memory(NamedTuple):
    data: Data
    policy: arena.Floats
    legal: arena.Mask
    opponent_legal: arena.Mask
    minimax: arena.Floats
    scratch: arena.Scratch
    q: arena.Floats
    values: arena.Floats
    rewards: arena.Floats  # by row, if they are known; else 0
    vectors: arena.Floats  # room for two of length d
    stage: arena.Ints  # by state
    firsts: arena.Ints  # the first state of each stage, and then the number of states
    steps_left: arena.Floats  # by stage
    bonuses: arena.Floats  # by stage: β
    reward_range: tuple[float, float]
    learnt_scale: float  # of a reward that it is paid; 0 if it knows them
    returns: rounds.Return
    is_staged: bool
    sweeps: int


@arena.unchecked
def learn(m: Memory, step: arena.Step) -> None:
    if not rounds.teaches(m.returns, step):
        return
    data = m.data
    row = arena.unsigned((step.state * m.q.shape[1] + step.action) * m.q.shape[2] + step.opponent_action)
    stage = arena.unsigned(m.stage[arena.unsigned(step.state)])
    data.visits[row] += 1
    data.paid[row] += step.reward
    if not step.done:
        for k in range(data.features.shape[1]):
            data.arrivals[arena.unsigned(step.next_state), k] += data.features[row, k]
    data.growth[stage] += data.doubt[row]
    if data.growth[stage] >= 1:
        plan(m)


@arena.unchecked
def plan(m: Memory) -> None:
    """Backward over the stages. Under a discount there is one, which is swept until V settles."""
    per_state = m.q.shape[1] * m.q.shape[2]
    for stage in range(len(m.firsts) - 2, -1, -1):
        fit(m.data, stage, m.firsts[stage] * per_state, m.firsts[stage + 1] * per_state, m.learnt_scale)
        for _ in range(m.sweeps):
            if back_up(m, stage, regress(m, stage)) <= TOLERANCE:
                break


@arena.inlined
def fit(data: Data, stage: int, first: int, last: int, scale: float) -> None:
    """Add the new visits of a stage's rows to Λ, factor it, and work out φ'Λ⁻¹φ for each row."""
    features = data.features
    gram = data.gram[stage]
    inverse = data.factor[stage]
    d = len(gram)
    for row in range(arena.unsigned(first), arena.unsigned(last)):
        if data.visits[row]:
            for i in range(d):
                data.totals[stage, i] += data.visits[row] * features[row, i]
                data.moments[stage, i] += scale * data.paid[row] * features[row, i]
                for j in range(i + 1):
                    gram[i, j] += data.visits[row] * features[row, i] * features[row, j]
            data.visits[row] = data.paid[row] = 0.0
    invert_factor(gram, inverse)
    for row in range(arena.unsigned(first), arena.unsigned(last)):
        square = 0.0
        for i in range(d):
            entry = 0.0
            for j in range(i + 1):
                entry += inverse[i, j] * features[row, j]
            square += entry * entry
        data.doubt[row] = square
    data.growth[stage] = 0.0


@arena.inlined
def invert_factor(gram: arena.Floats, out: arena.Floats) -> None:
    """The inverse of Cholesky's lower factor of Λ. As Λ − I is semi-definite, no pivot is below 1 but by rounding."""
    for i in range(len(gram)):
        for j in range(i + 1):
            entry = gram[i, j]
            for k in range(j):
                entry -= out[i, k] * out[j, k]
            out[i, j] = math.sqrt(max(entry, 1.0)) if i == j else entry / out[j, j]
    for i in range(len(gram)):
        for j in range(i):
            entry = 0.0
            for k in range(j, i):
                entry -= out[i, k] * out[k, j]
            out[i, j] = entry / out[i, i]
        out[i, i] = 1 / out[i, i]


@arena.inlined
def regress(m: Memory, stage: int) -> float:
    """Put w = Λ⁻¹·Σ φ·(r + γ·V(s') − u) in `vectors[0]`, and return u, the most that r + γ·V(s') can be."""
    weights = m.vectors[0]
    half = m.vectors[1]
    inverse = m.data.factor[stage]
    first = m.firsts[stage + m.is_staged]
    last = m.firsts[min(stage + m.is_staged + 1, len(m.firsts) - 1)]
    best = -np.inf if first < last else 0.0
    for s in range(first, last):
        best = max(best, m.returns.discount * m.values[s])
    best += m.reward_range[1] if m.learnt_scale else 0.0
    for k in range(len(weights)):
        weights[k] = m.data.moments[stage, k] - best * m.data.totals[stage, k]
    for s in range(first, last):
        for k in range(len(weights)):
            weights[k] += m.data.arrivals[s, k] * m.returns.discount * m.values[s]
    for i in range(len(weights)):
        half[i] = 0.0
        for j in range(i + 1):
            half[i] += inverse[i, j] * weights[j]
    for j in range(len(weights)):
        weights[j] = 0.0
        for i in range(j, len(weights)):
            weights[j] += inverse[i, j] * half[i]
    return float(best)


@arena.inlined
def back_up(m: Memory, stage: int, best: float) -> float:
    """Q = u + w·φ + β·√(φ'Λ⁻¹φ), within what a round can still pay, and V = val Q. Returns V's largest change."""
    data = m.data
    lowest = m.steps_left[stage] * m.reward_range[0]
    highest = m.steps_left[stage] * m.reward_range[1]
    change = 0.0
    for s in range(m.firsts[stage], m.firsts[stage + 1]):
        if m.returns.ended[s]:
            continue
        row = arena.unsigned(s * m.q.shape[1] * m.q.shape[2])
        for a in range(m.q.shape[1]):
            for b in range(m.q.shape[2]):
                entry = best + m.rewards[row] + m.bonuses[stage] * math.sqrt(data.doubt[row])
                for k in range(data.features.shape[1]):
                    entry += m.vectors[0, k] * data.features[row, k]
                m.q[s, a, b] = min(max(entry, lowest), highest)
                row += arena.unsigned(1)
        value = arena.solve_stage(m.q, s, m.legal, m.opponent_legal, m.policy, m.minimax, m.scratch)
        change = max(change, abs(value - m.values[s]))
        m.values[s] = value
    return change


class LinearVi(arena.PolicyAgent):
    """Value iteration by ridge regression on a game's features, with a bonus. It needs a deadline or a discount.

    After the online algorithm of Xie, Chen, Wang and Yang (2020). With rewards in units of their range, rounds of H
    steps and features φ scaled to a length of at most 1, each stage has

        Λ = I + Σ φφ',   w = Λ⁻¹·Σ φ·(r + V(s') − u)
        Q = min(steps left, u + w·φ + c·√(H·ln T)·√(φ'Λ⁻¹φ)),   V = val Q

    The formula has not been checked against their text, which has u = 0. Here u is the most that r + V(s') can be, so
    that the ridge pulls Q up and not down, and a small c is enough. It plans again when, at some stage, the steps since
    the last plan have Σ φ'Λ⁻¹φ ≥ 1, so that det Λ has doubled. Rewards that it knows are added to Q, and left out of
    the regression. Gaussian noise of deviation σ adds 4σ² to H in the bonus. Under a discount it sweeps until V
    settles.

    bonus   c. By default 0.05 if it knows the rewards, and else 0.12. A proof needs a far larger c.
    """

    def __init__(
        self, seat: arena.Seat, *, bonus: Annotated[arena.NonNegative, arena.Search(0.01, 1, log=True)] | None = None
    ) -> None:
        super().__init__(seat)
        assert seat.features is not None
        features = seat.features.reshape(math.prod(seat.shape), -1)
        n_rows, d = features.shape
        h = rounds.length(seat) or 1.0
        width = rounds.scaling(seat)[1]
        stage = np.zeros(seat.n_states, np.int64) if seat.stage is None else seat.stage.copy()
        n_stages = int(stage[-1]) + 1
        steps_left: arena.Floats = h - np.arange(n_stages, dtype=np.float64)
        if bonus is None:
            bonus = 0.05 if seat.knows_rewards else 0.12
        beta = bonus * math.sqrt((h + 4 * rounds.noise(seat) ** 2) * math.log(seat.horizon + 1))
        data = Data(
            features=features / (math.sqrt(np.einsum("rk,rk->r", features, features).max()) or 1.0),
            visits=np.zeros(n_rows),
            paid=np.zeros(n_rows),
            arrivals=np.zeros((seat.n_states, d)),
            gram=np.tile(np.eye(d), (n_stages, 1, 1)),
            totals=np.zeros((n_stages, d)),
            moments=np.zeros((n_stages, d)),
            factor=np.zeros((n_stages, d, d)),
            doubt=np.zeros(n_rows),
            growth=np.zeros(n_stages),
        )
        self.memory = Memory(
            data=data,
            policy=self.policy,
            legal=seat.legal,
            opponent_legal=seat.opponent_legal,
            minimax=np.zeros(seat.opponent_legal.shape),
            scratch=arena.scratch(seat.n_actions, seat.n_opponent_actions),
            q=np.zeros(seat.shape),
            values=np.zeros(seat.n_states),
            rewards=seat.rewards.ravel() / width if seat.knows_rewards else np.zeros(n_rows),
            vectors=np.zeros((2, d)),
            stage=stage,
            firsts=np.searchsorted(stage, np.arange(n_stages + 1)),
            steps_left=steps_left,
            bonuses=np.where(seat.knows_rewards & (steps_left == 1), 0.0, beta),
            reward_range=(seat.reward_range[0] / width, seat.reward_range[1] / width),
            learnt_scale=0.0 if seat.knows_rewards else 1 / width,
            returns=rounds.round_return(seat),
            is_staged=seat.stage is not None,
            sweeps=1 if seat.stage is not None else math.ceil(min(10 * h, 1000)),
        )
        plan(self.memory)
        self.learn_with(learn, self.memory)

    @classmethod
    def check(cls, seat: arena.Seat, parameters: dict[str, Any]) -> None:
        if seat.features is None:
            hidden = seat.feedback == "uninformed"
            cause = 'feedback = "uninformed" hides them' if hidden else "this game has none"
            raise arena.InputError(f"it needs features of the states and joint actions, as `linear` has, and {cause}")
        rounds.check(seat, parameters)
        d = seat.features.shape[3]
        arena.check_memory(seat.features.nbytes + 16 * (seat.deadline or 1) * d * d, "its tables")
