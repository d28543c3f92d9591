"""Exponential weights on advantages, for an opponent that cannot be seen."""

import math
from typing import Annotated, NamedTuple

import numpy as np

import arena
from arena_agents import rounds

FIRST_SCATTER = 0.1  # W before any visit, so that the first steps are short
SMOOTHING = 0.2  # over √n, added to the chance of the action played
FLOOR = 20.0  # no weight falls below the largest over FLOOR·m·√n


class Running(NamedTuple):
    """One number each."""

    steps: arena.Floats  # t
    mean: arena.Floats  # g, of the rewards
    rare: arena.Floats  # (t/S)^0.4: a state with fewer visits gets the whole bonus
    rare_until: arena.Floats  # the t at which that is worked out again


class Memory(NamedTuple):
    policy: arena.Floats
    legal: arena.Mask
    visits: arena.Floats  # n
    values: arena.Floats  # V
    scatter: arena.Floats  # W
    floors: arena.Floats  # by state: 1/(FLOOR·m)
    steps_left: arena.Floats  # by state: in the round, or 0 without a clock
    running: Running
    low: float
    scale: float  # rewards are scaled to (reward − low)·scale
    returns: rounds.Return
    rate: float
    bonus: float


@arena.inlined
def advantage(m: Memory, step: arena.Step) -> float:
    """δ, after counting the step. A state that is new is taken to pay the mean reward for the rest of the round."""
    run = m.running
    s = arena.unsigned(step.state)
    following = arena.unsigned(step.next_state)
    reward = (step.reward - m.low) * m.scale
    run.steps[0] += 1
    if run.steps[0] >= run.rare_until[0]:
        run.rare[0] = (run.steps[0] / len(m.visits)) ** 0.4
        run.rare_until[0] = 1.05 * run.steps[0]
    hope = m.bonus * min(1.0, run.rare[0] / (1 + m.visits[following]))
    # Without a clock the mean must hold the bonus too, or the values of seldom seen states would rise without end.
    run.mean[0] += ((reward if m.returns.stops else reward + hope) - run.mean[0]) * (3 / (2 + run.steps[0]))
    if m.visits[s] == 0:
        m.values[s] = run.mean[0] * m.steps_left[s]
    m.visits[s] += 1
    if not m.returns.stops:
        return float(reward + hope - run.mean[0] + m.values[following] - m.values[s])
    if step.done:
        return float(reward - m.values[s])
    future = m.values[following]
    if not m.returns.ended[following]:
        future = hope + (future if m.visits[following] else run.mean[0] * m.steps_left[following])
    return float(reward + m.returns.discount * future - m.values[s])


@arena.unchecked
def learn(m: Memory, step: arena.Step) -> None:
    if not rounds.teaches(m.returns, step):
        return
    s = arena.unsigned(step.state)
    a = arena.unsigned(step.action)
    delta = advantage(m, step)
    m.values[s] += delta * (7 / (6 + m.visits[s]))
    root = 1 / math.sqrt(m.visits[s])
    chance = m.policy[s, a] + SMOOTHING * root
    # e/√W, with one division that has to be waited for instead of two
    change = m.rate * delta / math.sqrt(chance * (chance * m.scatter[s] + delta * delta))
    m.scatter[s] += delta * delta / chance
    m.policy[s, a] *= arena.exp(min(change, 700.0))

    largest = total = 0.0
    for i in range(m.policy.shape[1]):
        largest = max(largest, m.policy[s, i])
    least = largest * m.floors[s] * root
    for i in range(m.policy.shape[1]):
        m.policy[s, i] = weight = max(m.policy[s, i], least) if m.legal[s, i] else 0.0
        total += weight
    for i in range(m.policy.shape[1]):
        m.policy[s, i] *= 1 / total


class AdvantageExp3(arena.PolicyAgent):
    """Runs exponential weights in each state, on how much better a step went than expected. It has no proof.

    This project's own, for the feedback "uninformed". It plays under either clock, or none. With rewards scaled to
    [0, 1] and m own actions, the nth visit to a state, at step t, sets

        δ = r + V(s') + b − V(s),   b = bonus·min(1, (t/S)^0.4/(1 + the visits to s'))
        V(s) ← V(s) + δ·7/(6 + n)
        e = δ/(π(a) + 0.2/√n),   W(s) ← W(s) + δ·e,   π(a) ← π(a)·exp(rate·e/√W(s))

    It then raises each weight to at least the largest over 20·m·√n, and scales them to sum to 1. Under a discount γ,
    V(s') + b is multiplied by γ. Without a clock, δ is less the running mean of r + b.

    rate    The size of the policy's steps.
    bonus   Draws it toward states that it has seldom seen. By default 0.3 with a clock, and 0.85 without.
    """

    def __init__(
        self,
        seat: arena.Seat,
        *,
        rate: Annotated[arena.Rate, arena.Search(0.1, 1, log=True)] = 0.33,
        bonus: Annotated[arena.NonNegative, arena.Search(0, 2)] | None = None,
    ) -> None:
        super().__init__(seat)
        low, width = rounds.scaling(seat)
        if bonus is None:
            bonus = 0.3 if rounds.length(seat) else 0.85
        highest = rounds.highest_values(seat)
        self.memory = Memory(
            policy=self.policy,
            legal=seat.legal,
            visits=np.zeros(seat.n_states),
            values=np.where(seat.ended, highest, 0.0),
            scatter=np.full(seat.n_states, FIRST_SCATTER),
            floors=1 / (FLOOR * seat.legal.sum(axis=1)),
            steps_left=highest,
            running=Running(*np.zeros((4, 1))),
            low=low,
            scale=1 / width,
            returns=rounds.round_return(seat) if rounds.length(seat) else rounds.endless_return(seat, 1.0),
            rate=rate,
            bonus=float(bonus),
        )
        self.learn_with(learn, self.memory)
