"""Minimax Q-learning."""

from typing import Annotated, Any, Literal, NamedTuple

import numpy as np

import arena
from arena_agents import rounds, schedules


class Criterion(NamedTuple):
    """What Q adds up."""

    middle: float  # rewards are scaled to (reward − middle)·scale
    scale: float
    returns: rounds.Return
    episodic: bool  # nothing counts after a reward other than 0
    gain: arena.Floats  # one number: g, the estimate of the average reward
    gain_rate: float


class Table(NamedTuple):
    """Q values [s, a, b], and the policy that comes from them."""

    q: arena.Floats
    values: arena.Floats
    greedy: arena.Floats  # the policy without its exploration
    policy: arena.Floats
    legal: arena.Mask
    criterion: Criterion
    step_sizes: schedules.StepSizes
    exploration: schedules.Exploration


class Memory(NamedTuple):
    table: Table
    opponent_legal: arena.Mask
    minimax: arena.Floats  # the opponent's side of each state's solution
    scratch: arena.Scratch


@arena.inlined
def update(t: Table, step: arena.Step, b: int) -> float:
    """Q(s, a, b) ← Q + α·(r − g + γ·V(s') − Q), where g is 0 but for the average criterion. Returns α."""
    s = arena.unsigned(step.state)
    a = arena.unsigned(step.action)
    c = t.criterion
    alpha = schedules.next_step_size(t.step_sizes, s, a, b, rounds.teaches(c.returns, step))
    future = 0.0 if c.episodic and step.reward != 0 else rounds.future(c.returns, step, t.values)
    error = (step.reward - c.middle) * c.scale - c.gain[0] + future - t.q[s, a, b]
    t.q[s, a, b] += alpha * error
    c.gain[0] += c.gain_rate * alpha * error
    return alpha


@arena.unchecked
def learn(m: Memory, step: arena.Step) -> None:
    t = m.table
    s = arena.unsigned(step.state)
    a = arena.unsigned(step.action)
    b = arena.unsigned(step.opponent_action)
    is_outdated = update(t, step, b) != 0 and not arena.still_solves(t.q, s, a, b, t.greedy, m.minimax, t.values[s])
    if is_outdated:
        t.values[s] = arena.solve_stage(t.q, step.state, t.legal, m.opponent_legal, t.greedy, m.minimax, m.scratch)
    if is_outdated or t.exploration.power:
        schedules.explore(t.exploration, s, t.greedy, t.policy)


class MinimaxQ(arena.PolicyAgent):
    """Q-learning that values each state by solving its matrix game.

    Minimax-Q, by Littman (ICML 1994), with his settings. Rewards are scaled to [−1, 1], and Q starts at 1.
    Exploration is part of its policy, so at a constant rate its regret is linear.

    explore         The chance of a uniformly random action.
    explore_power   Multiplies that by (1 + the state's visits per joint action)^−power.
    rate            The first step size.
    final_rate      The step size decays geometrically to this at the horizon.
    rate_power      If not 0, the step size is instead rate·(visits to the state and joint action)^−power.
    rate_delay      With `rate_power`, each visit after the first counts as only 1/delay of one.
    criterion       "round", the return until the game's clock runs out; "discounted"; "average", for the update
                    δ = r − g + V(s') − Q; or "episodic", where any reward but 0 ends a game, as a goal does.
                    By default "round" if the game has a clock and `discount` is not set, else "discounted".
    discount        For the discounted and episodic criteria. By default 0.9.
    gain_rate       For the average criterion: η in g ← g + η·(step size)·δ.
    """

    joint = True  # whether Q depends on the opponent's action

    def __init__(
        self,
        seat: arena.Seat,
        *,
        explore: Annotated[arena.Probability, arena.Search(0.005, 1, log=True)] = 0.2,
        explore_power: Annotated[arena.Probability, arena.Search(0, 1)] = 0.0,
        rate: Annotated[arena.Rate, arena.Search(0.1, 1)] = 1.0,
        final_rate: arena.Rate = 0.01,
        rate_power: Annotated[arena.Probability, arena.Search(0, 1)] = 0.0,
        rate_delay: arena.Positive = 1.0,
        criterion: Literal["round", "discounted", "average", "episodic"] | None = None,
        discount: Annotated[arena.Discount, arena.Search(0.5, 0.99)] | None = None,
        gain_rate: arena.Rate = 0.1,
    ) -> None:
        super().__init__(seat)
        shape = (seat.n_states, seat.n_actions, seat.n_opponent_actions if self.joint else 1)
        name = criterion or ("round" if rounds.length(seat) and discount is None else "discounted")
        values = np.where(seat.ended & (name == "round"), 0.0, 1.0)
        self.table = Table(
            q=np.ones(shape) * values[:, None, None],
            values=values,
            greedy=seat.uniform_policy,
            policy=self.policy,
            legal=seat.legal,
            criterion=_criterion(seat, name, 0.9 if discount is None else discount, gain_rate),
            step_sizes=schedules.step_sizes(shape, seat.horizon, rate, final_rate, rate_power, float(rate_delay)),
            exploration=schedules.exploration(seat, explore, explore_power, shape[1] * shape[2]),
        )
        if self.joint:
            minimax = seat.opponent_legal / seat.opponent_legal.sum(axis=1, keepdims=True)
            self.learn_with(learn, Memory(self.table, seat.opponent_legal, minimax, arena.scratch(*shape[1:])))

    @classmethod
    def check(cls, seat: arena.Seat, parameters: dict[str, Any]) -> None:
        if parameters.get("criterion") == "round":
            rounds.check(seat, parameters)

    def final_policy(self) -> arena.Floats:
        return self.table.greedy.copy()


def _criterion(seat: arena.Seat, name: str, discount: float, gain_rate: float) -> Criterion:
    low, high = seat.reward_range
    if name == "episodic" or (name == "round" and seat.ended.any()):  # 0 must stay 0
        low, high = min(low, -high), max(high, -low)
    endless = rounds.endless_return(seat, 1.0 if name == "average" else discount)
    return Criterion(
        middle=0.5 * (low + high),
        scale=2 / (high - low or 1.0),
        returns=rounds.round_return(seat) if name == "round" else endless,
        episodic=name == "episodic",
        gain=np.zeros(1),
        gain_rate=gain_rate if name == "average" else 0.0,
    )
