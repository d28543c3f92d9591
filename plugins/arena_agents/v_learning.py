"""V-learning."""

import math
from typing import Annotated, NamedTuple

import numpy as np
from annotated_types import Ge, Interval

import arena
from arena_agents import rounds

ALPHA, ROOT, SHARPNESS = range(3)  # α, 1/√n and rate·η/α


class Memory(NamedTuple):
    policy: arena.Floats
    legal: arena.Mask
    visits: arena.Floats  # n, of the coming visit
    coming: arena.Floats  # [s, ALPHA or ROOT or SHARPNESS]
    estimates: arena.Floats  # Ṽ
    values: arena.Floats  # V
    highest: arena.Floats  # the most that the rest of a round can pay
    losses: arena.Floats  # L[s, a]
    rate: float  # over G + 1
    etas: arena.Floats  # by state: η·√n
    bonuses: arena.Floats  # by state: the bonus times √n
    low: float
    scale: float  # rewards are scaled to (reward − low)·scale
    returns: rounds.Return
    length: float  # H
    recency: float  # G, or else H


@arena.inlined
def prepare_visit(m: Memory, s: int) -> None:
    """Work out what depends only on n one visit ahead, so that the update need not wait for it."""
    m.visits[s] += 1
    span = m.recency + m.visits[s]
    m.coming[s, ALPHA] = (m.recency + 1) / span
    m.coming[s, ROOT] = root = 1 / math.sqrt(m.visits[s])
    m.coming[s, SHARPNESS] = m.rate * m.etas[s] * root * span


@arena.unchecked
def learn(m: Memory, step: arena.Step) -> None:
    if not rounds.teaches(m.returns, step):
        return
    s = arena.unsigned(step.state)
    a = arena.unsigned(step.action)
    alpha = m.coming[s, ALPHA]
    root = m.coming[s, ROOT]
    sharpness = m.coming[s, SHARPNESS]
    eta = m.etas[s] * root
    earned = (step.reward - m.low) * m.scale + rounds.future(m.returns, step, m.values)
    m.estimates[s] += alpha * (earned + m.bonuses[s] * root - m.estimates[s])
    m.values[s] = min(m.highest[s], m.estimates[s])

    # Exponential weights on the weighted mean of the losses, as the paper's adversarial bandit.
    loss = alpha * (m.length - earned) / (m.length * (m.policy[s, a] + eta))
    least = np.inf
    for i in range(m.losses.shape[1]):
        m.losses[s, i] = mean = (1 - alpha) * m.losses[s, i] + loss * (i == a)
        least = min(least, mean if m.legal[s, i] else np.inf)
    total = 0.0
    for i in range(m.losses.shape[1]):
        m.policy[s, i] = weight = arena.exp((least - m.losses[s, i]) * sharpness) if m.legal[s, i] else 0.0
        total += weight
    for i in range(m.losses.shape[1]):
        m.policy[s, i] *= 1 / total
    prepare_visit(m, s)


class VLearning(arena.PolicyAgent):
    """Runs an adversarial bandit in each state, on optimistic state values. It needs a deadline or a discount.

    V-learning, after Jin, Liu, Wang and Yu (arXiv 2110.14555). It uses neither the table of rewards nor its
    opponent's action. With rewards scaled to [0, 1], rounds of H steps, m own actions and ι = ln(S·A·T/δ), the nth
    visit to a state has α = (H + 1)/(H + n) and η = √(H·ln m/(m·n)), and sets

        Ṽ ← (1 − α)·Ṽ + α·(r + V(s') + c·√(H³·m·ι/n)),   V = min(steps left, Ṽ)
        L ← (1 − α)·L + α·ℓ,   π ∝ exp(−η·L/α)

    The loss ℓ is (H − r − V(s'))/(H·(π(a) + η)) for the action played, and 0 for the others. The factors of H in η
    and ℓ have not been checked against the paper. Under a discount γ, V(s') is multiplied by γ, and H is 1/(1 − γ).

    bonus     c. The default is a practical one, far below what a proof needs.
    rate      Multiplies η in the exponent.
    delta     δ.
    recency   The G of V-OL (Tian, Wang, Yu and Sra 2021), which is the form with a bound on regret. It replaces H in α,
              and is a factor under the roots of η and the bonus. That bound needs G to grow as the rounds^(1/3).
    """

    check = staticmethod(rounds.check)

    def __init__(
        self,
        seat: arena.Seat,
        *,
        bonus: Annotated[arena.NonNegative, arena.Search(1e-4, 0.3, log=True)] = 0.003,
        rate: Annotated[arena.Positive, arena.Search(0.3, 30, log=True)] = 1.0,
        delta: Annotated[float, Interval(gt=0, lt=1)] = 0.05,
        recency: Annotated[float, Ge(1), arena.Search(1, 300, log=True)] | None = None,
    ) -> None:
        super().__init__(seat)
        h = rounds.length(seat) or 1.0
        actions = seat.legal.sum(axis=1)
        highest = rounds.highest_values(seat)
        iota = math.log(seat.legal.size * seat.horizon / delta)
        low, width = rounds.scaling(seat)
        factor = recency or 1.0
        etas = np.sqrt(factor * h * np.log(actions) / actions)
        self.memory = Memory(
            policy=self.policy,
            legal=seat.legal,
            visits=np.ones(seat.n_states),
            coming=np.column_stack([np.ones((seat.n_states, 2)), rate * etas]),
            estimates=highest.copy(),
            values=highest.copy(),
            highest=highest,
            losses=np.zeros(seat.legal.shape),
            rate=rate / ((recency or h) + 1),
            etas=etas,
            bonuses=bonus * np.sqrt(factor * h**3 * actions * iota),
            low=low,
            scale=1 / width,
            returns=rounds.round_return(seat),
            length=h,
            recency=float(recency or h),
        )
        self.learn_with(learn, self.memory)
