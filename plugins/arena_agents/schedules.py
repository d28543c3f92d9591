"""How the step size and the exploration of the Q-learners change over a match."""

from typing import NamedTuple

import numpy as np

import arena


class StepSizes(NamedTuple):
    """Either α·decay^t at step t, or α·(1 + (n − 1)/delay)^−power at the nth visit to an entry of Q."""

    current: arena.Floats  # one number: α·decay^t
    decay: float
    power: float
    delay: float
    visits: arena.Floats


def step_sizes(
    shape: tuple[int, ...], horizon: int, first: float, last: float, power: float, delay: float
) -> StepSizes:
    decay = 1.0 if power else (last / first) ** (1 / horizon)
    return StepSizes(np.array([first]), decay, power, delay, np.zeros(shape))


@arena.inlined
def next_step_size(sizes: StepSizes, s: int, a: int, b: int, learning: bool) -> float:
    """It is 0 for a step that teaches nothing."""
    size: float = sizes.current[0]
    sizes.current[0] *= sizes.decay
    if not learning:
        return 0.0
    if sizes.power:
        age = 1 + sizes.visits[s, a, b] / sizes.delay
        size *= age**-sizes.power
        sizes.visits[s, a, b] += 1
    return size


class Exploration(NamedTuple):
    """A uniformly random action, with probability chance·(1 + the state's visits / entries)^−power."""

    chance: float
    power: float
    entries: int  # of Q, in each state
    visits: arena.Floats
    uniform: arena.Floats


def exploration(seat: arena.Seat, chance: float, power: float, entries: int) -> Exploration:
    return Exploration(chance, power, entries, np.zeros(seat.n_states), seat.uniform_policy)


@arena.inlined
def explore(e: Exploration, s: int, greedy: arena.Floats, policy: arena.Floats) -> None:
    """After a visit to s, set the policy there to the greedy one plus exploration."""
    chance = e.chance
    if e.power:
        e.visits[s] += 1
        chance *= (1 + e.visits[s] / e.entries) ** -e.power
    for a in range(policy.shape[1]):
        policy[s, a] = (1 - chance) * greedy[s, a] + chance * e.uniform[s, a]
