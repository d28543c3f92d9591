"""Policy hill-climbing that wins or learns fast."""

from typing import Annotated, Any, NamedTuple

import numpy as np
from annotated_types import Ge

import arena
from arena_agents import schedules
from arena_agents.minimax_q import Table, update
from arena_agents.q_learning import QLearning, maximise

DELAY = 30.0  # the visits after which the default step size has halved


class Memory(NamedTuple):
    table: Table
    average: arena.Floats  # of the greedy policy, over the visits to each state
    visits: arena.Floats
    winning: float
    losing: float


@arena.unchecked
def learn(m: Memory, step: arena.Step) -> None:
    t = m.table
    s = step.state
    rate = update(t, step, 0)
    ties = maximise(t, s)
    m.visits[s] += 1
    lead = 0.0
    others = -1
    for a in range(t.q.shape[1]):
        m.average[s, a] += (t.greedy[s, a] - m.average[s, a]) / m.visits[s]
        lead += (t.greedy[s, a] - m.average[s, a]) * t.q[s, a, 0]
        others += t.legal[s, a]

    most = rate * (m.winning if lead > 0 else m.losing) / max(others, 1)
    freed = 0.0
    for a in range(t.q.shape[1]):
        if t.q[s, a, 0] < t.values[s]:
            taken = min(t.greedy[s, a], most)
            t.greedy[s, a] -= taken
            freed += taken
    for a in range(t.q.shape[1]):
        if t.legal[s, a] and t.q[s, a, 0] == t.values[s]:
            t.greedy[s, a] += freed / ties
    schedules.explore(t.exploration, s, t.greedy, t.policy)


class WolfPhc(QLearning):
    """Q-learning with a mixed policy that climbs toward the best action: slowly when winning, fast when losing.

    WoLF-PHC, by Bowling and Veloso (2002). It is winning in a state when its policy is worth more there than its
    average policy so far. By default, as in their paper, it explores 5% of the time and both of its rates fall as
    1/t. Their constants vary by experiment; here the policy's steps are a share of Q's, and time is counted in visits.

    climb        The probability that moves at a visit when winning, as a share of Q's step size.
    haste        How many times as much moves when losing. At 1 this is plain policy hill-climbing.
    explore      The chance of a uniformly random action.
    final_rate   If it is set, the step size decays geometrically to this at the horizon, as Littman's does.
    rate_power   Otherwise the step size at the nth visit is rate·(1 + (n − 1)/delay)^−power. By default 1.
    rate_delay   By default 30, or 1 if `rate_power` is set.

    The other parameters are those of `q-learning` and `minimax-q`.
    """

    def __init__(
        self,
        seat: arena.Seat,
        *,
        climb: Annotated[arena.Rate, arena.Search(1e-3, 1, log=True)] = 0.01,
        haste: Annotated[float, Ge(1)] = 4.0,
        explore: Annotated[arena.Probability, arena.Search(0.005, 1, log=True)] = 0.05,
        final_rate: arena.Rate | None = None,
        rate_power: Annotated[arena.Probability, arena.Search(0, 1)] | None = None,
        rate_delay: Annotated[arena.Positive, arena.Search(1, 1000, log=True)] | None = None,
        **parameters: Any,
    ) -> None:
        if rate_power is None and final_rate is None:
            rate_power = 1.0
            rate_delay = rate_delay or DELAY
        super().__init__(
            seat,
            explore=explore,
            final_rate=final_rate or 0.01,
            rate_power=rate_power or 0.0,
            rate_delay=rate_delay or 1.0,
            **parameters,
        )
        self.learn_with(learn, Memory(self.table, seat.uniform_policy, np.zeros(seat.n_states), climb, climb * haste))
