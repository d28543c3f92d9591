"""Q-learning, which is minimax-Q with one column."""

from typing import Any

import numpy as np

import arena
from arena_agents import schedules
from arena_agents.minimax_q import MinimaxQ, Table, update


@arena.inlined
def maximise(t: Table, s: int) -> int:
    """Set `values[s]` to the best legal `q[s, a, 0]`. Returns how many actions have it."""
    best = -np.inf
    ties = 0
    for a in range(t.q.shape[1]):
        if t.legal[s, a] and t.q[s, a, 0] >= best:
            ties = 1 + ties * (t.q[s, a, 0] == best)
            best = t.q[s, a, 0]
    t.values[s] = best
    return ties


@arena.unchecked
def learn(t: Table, step: arena.Step) -> None:
    s = step.state
    update(t, step, 0)
    share = 1 / maximise(t, s)
    for a in range(t.q.shape[1]):
        t.greedy[s, a] = share if t.legal[s, a] and t.q[s, a, 0] == t.values[s] else 0.0
    schedules.explore(t.exploration, s, t.greedy, t.policy)


class QLearning(MinimaxQ):
    """Q-learning that treats its opponent as part of the world.

    Watkins's (1989), with the settings of Littman (1994). It learns the best reply to a stationary opponent.
    Its greedy policy is pure, apart from ties, so an adaptive opponent gives it linear regret.

    The parameters are those of `minimax-q`, with visits counted by own action, not joint action.
    """

    joint = False

    def __init__(self, seat: arena.Seat, **parameters: Any) -> None:
        super().__init__(seat, **parameters)
        self.learn_with(learn, self.table)
