"""Decentralised optimistic Nash Q-learning."""

import math
from typing import Annotated, NamedTuple

import numpy as np
from annotated_types import Ge

import arena
from arena_agents import rounds


class Memory(NamedTuple):
    policy: arena.Floats
    q: arena.Floats
    bounds: arena.Floats  # the least that each q has been
    values: arena.Floats
    visits: arena.Floats
    legal: arena.Mask
    opponent_legal: arena.Mask
    minimax: arena.Floats
    scratch: arena.Scratch
    scaling: tuple[float, float]
    returns: rounds.Return
    lookahead: float
    bonus: float


@arena.unchecked
def learn(m: Memory, step: arena.Step) -> None:
    if not rounds.teaches(m.returns, step):
        return
    s = step.state
    a = step.action
    b = step.opponent_action
    (low, width) = m.scaling
    m.visits[s, a, b] += 1
    n = m.visits[s, a, b]
    h = m.lookahead
    target = (step.reward - low) / width + rounds.future(m.returns, step, m.values) + m.bonus * math.sqrt(h / n)
    m.q[s, a, b] += (h + 1) / (h + n) * (target - m.q[s, a, b])
    if m.q[s, a, b] < m.bounds[s, a, b]:
        m.bounds[s, a, b] = m.q[s, a, b]
        m.values[s] = arena.solve_stage(m.bounds, s, m.legal, m.opponent_legal, m.policy, m.minimax, m.scratch)


class Donq(arena.PolicyAgent):
    """Model-free optimism: plays the maximin policy of upper bounds on discounted Q values.

    After DONQ-learning, by Cravic, Gast and Gaujal (arXiv 2301.05630). The rule is optimistic Q-learning (Wei et
    al. 2020) with a matrix game's value in place of the maximum, and has not been checked against their text.
    Rewards are scaled to [0, 1], the discount is 1 − 1/H, and Q starts at H. The nth visit moves Q by
    (H + 1)/(H + n) toward r + (1 − 1/H)·V(s') + bonus·√(H/n), and V is the value of the least Q so far.

    lookahead   H. By default (T / the number of joint actions)^(1/3), and at least 2. But on a game with a
                clock it learns the return of a round by default, and H is a round's length.
    bonus       The default is a practical one. A proof needs a multiple of the bias's span times √(ln T).
                Where it is not told the rewards, it adds twice the largest deviation that a payment can have.
    """

    def __init__(
        self,
        seat: arena.Seat,
        *,
        lookahead: Annotated[float, Ge(1), arena.Search(1, 100, log=True)] | None = None,
        bonus: Annotated[arena.NonNegative, arena.Search(0.003, 1, log=True)] = 0.1,
    ) -> None:
        super().__init__(seat)
        if lookahead is None and (length := rounds.length(seat)):
            lookahead = length
            returns = rounds.round_return(seat)
            values = rounds.highest_values(seat)
        else:
            lookahead = lookahead or max((seat.horizon / int(seat.playable.sum())) ** (1 / 3), 2.0)
            returns = rounds.endless_return(seat, 1 - 1 / lookahead)
            values = np.full(seat.n_states, lookahead)
        q = np.ones(seat.shape) * values[:, None, None]
        self.memory = Memory(
            policy=self.policy,
            q=q,
            bounds=q.copy(),
            values=values,
            visits=np.zeros(seat.shape),
            legal=seat.legal,
            opponent_legal=seat.opponent_legal,
            minimax=np.zeros(seat.opponent_legal.shape),
            scratch=arena.scratch(seat.n_actions, seat.n_opponent_actions),
            scaling=rounds.scaling(seat),
            returns=returns,
            lookahead=lookahead,
            bonus=bonus + (0.0 if seat.knows_rewards else 2 * math.hypot(0.5, rounds.noise(seat))),
        )
        self.learn_with(learn, self.memory)
