"""Gradient descent-ascent on the policies, with and without optimism."""

from typing import Annotated, Any, NamedTuple

import numpy as np

import arena
from arena_agents import rounds


class Memory(NamedTuple):
    policy: arena.Floats  # x
    anchor: arena.Floats  # x̂
    opponent_policy: arena.Floats  # y
    legal: arena.Mask
    rewards: arena.Floats
    rows: arena.Rows
    start: arena.Floats
    stopping: arena.Floats  # by state: the chance that the round ends after this step
    values: arena.Floats  # V
    gradient: arena.Floats  # Q·y
    rate: float
    optimistic: bool


@arena.unchecked
def iterate(m: Memory, alpha: float) -> None:
    n_states, n_actions, n_opponent_actions = m.rewards.shape
    restart = 0.0
    i = 0
    for s in range(n_states):
        restart += m.start[s] * m.values[s]
    for s in range(n_states):
        for a in range(n_actions):
            m.gradient[s, a] = 0.0
            for b in range(n_opponent_actions):
                q = m.rewards[s, a, b] - m.stopping[s] * restart  # the rows hold the restart, which does not count
                for k in range(m.rows.starts[i], m.rows.starts[i + 1]):
                    q += m.rows.weights[k] * m.values[m.rows.states[k]]
                m.gradient[s, a] = m.gradient[s, a] + q * m.opponent_policy[s, b]
                i = i + 1
    for s in range(n_states):
        worth = 0.0
        for a in range(n_actions):
            worth += m.policy[s, a] * m.gradient[s, a]
        m.values[s] += alpha * (worth - m.values[s])
        climb(m, s, m.rate, m.anchor)
        climb(m, s, m.rate if m.optimistic else 0.0, m.policy)


@arena.inlined
def climb(m: Memory, s: int, rate: float, target: arena.Floats) -> None:
    """Set `target[s]` to Π(x̂ + rate·Q·y). The projection takes one amount off every entry, down to 0."""
    amount = -np.inf
    kept = -1
    while True:  # Michelot's method: the amount rises until no more entries drop out
        total = 0.0
        count = 0
        for a in range(target.shape[1]):
            point = m.anchor[s, a] + rate * m.gradient[s, a]
            if m.legal[s, a] and point > amount:
                total = total + point
                count = count + 1
        if count == kept:
            break
        amount = max(amount, (total - 1) / count)
        kept = count
    for a in range(target.shape[1]):
        target[s, a] = max(m.anchor[s, a] + rate * m.gradient[s, a] - amount, 0.0) if m.legal[s, a] else 0.0


class Ogda(arena.PolicyAgent):
    """Optimistic gradient descent-ascent, whose policy converges in self-play. It sees the game and the policy.

    After Wei, Lee, Zhang and Luo (arXiv 2102.04540). With rewards scaled to [0, 1], Q = r + γ·P·V, the opponent's
    policy y and the projection Π on the distributions, its tth iteration sets, in every state,

        x̂ ← Π(x̂ + η·Q·y),   x ← Π(x̂ + η·Q·y),   V ← (1 − α)·V + α·x'Q·y

    where α = (H + 1)/(H + t) and H = 2/(1 − γ). These formulas have not been checked against the paper's text.
    Under a deadline, γ is 1 and H is twice the deadline. It needs a clock, unless the game has only one state.

    rate     η.
    period   The steps of the match for each iteration.
    """

    sees = frozenset({"policy", "model"})
    optimistic = True

    def __init__(
        self,
        seat: arena.Seat,
        *,
        rate: Annotated[arena.Positive, arena.Search(0.01, 1, log=True)] = 0.25,
        period: arena.Count = 1,
    ) -> None:
        super().__init__(seat)
        length = rounds.length(seat) or 1.0
        self.memory = Memory(
            policy=self.policy,
            anchor=seat.uniform_policy,
            opponent_policy=seat.opponent_policy,
            legal=seat.legal,
            rewards=seat.scaled_rewards,
            rows=seat.game.rows,
            start=seat.game.start,
            stopping=np.full(seat.n_states, 1 / length) if seat.stage is None else 1.0 * (seat.stage == length - 1),
            values=np.zeros(seat.n_states),
            gradient=np.zeros(seat.legal.shape),
            rate=rate,
            optimistic=self.optimistic,
        )
        self.iterate = arena.Bound(iterate, self.memory)
        self.h = 2 * length
        self.t = 0
        self.episode = arena.Episode(steps=period)

    @classmethod
    def check(cls, seat: arena.Seat, parameters: dict[str, Any]) -> None:
        if seat.n_states > 1:
            rounds.check(seat, parameters)

    def plan(self, history: arena.History) -> arena.Episode:
        # A plan, and not a kernel, so that in self-play each side answers the other's previous policy.
        if history.steps:
            self.t += 1
            self.iterate.call((self.h + 1) / (self.h + self.t))
        return self.episode


class GradientPlay(Ogda):
    """Plain gradient descent-ascent, x ← Π(x + η·Q·y), whose policy circles a mixed equilibrium for ever.

    It is `ogda` without the second, optimistic step, and has the same parameters.
    """

    optimistic = False
