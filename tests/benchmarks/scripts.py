"""What a researcher would write in numba for one job: the references that Arena is timed against."""

import numpy as np
from numba import njit
from quantecon.optimize import minmax


@njit(inline="always")
def uniform(state):
    """xorshift64*, inlined: several times quicker than numba's np.random."""
    state ^= state >> np.uint64(12)
    state ^= state << np.uint64(25)
    state ^= state >> np.uint64(27)
    return state, np.int64((state * np.uint64(0x2545F4914F6CDD1D)) >> np.uint64(11)) * 2.0**-53


@njit(inline="always")
def pick(cumulative, u):
    """Without a branch, which would be mispredicted."""
    index = 0
    for k in range(len(cumulative) - 1):
        index += cumulative[k] <= u
    return index


@njit(_nrt=False)
def bare_loop(rewards, cumulative, first, second, steps):
    """Only samples two actions and a transition, and sums the rewards."""
    random = np.uint64(88172645463325252)
    s = 0
    total = 0.0
    for _ in range(steps):
        random, u = uniform(random)
        random, v = uniform(random)
        random, w = uniform(random)
        a = pick(first[s], u)
        b = pick(second[s], v)
        total += rewards[s, a, b]
        s = pick(cumulative[s, a, b], w)
    return total


def padded(game):
    """Each row's successors and their probabilities, [s, a, b, k]."""
    starts, states, weights = game.rows
    owners = game.rows.owners()
    places = owners, np.arange(len(states)) - starts[owners]
    shape = (game.rewards.size, np.diff(starts).max())
    successors = np.zeros(shape, np.int64)
    chances = np.zeros(shape)
    successors[places] = states
    chances[places] = weights
    return successors.reshape(*game.rewards.shape, -1), chances.reshape(*game.rewards.shape, -1)


@njit
def minimax_q(rewards, successors, cumulative, steps):
    """Littman's settings, against a uniform opponent."""
    n_states, n, m = rewards.shape
    q = np.ones(rewards.shape)
    values = np.ones(n_states)
    policy = np.full((n_states, n), 1 / n)
    random = np.uint64(88172645463325252)
    s = 0
    total = 0.0
    rate = 1.0
    decay = 0.01 ** (1 / steps)
    for _ in range(steps):
        random, u = uniform(random)
        a = 0
        below = 0.0
        for k in range(n - 1):
            below += 0.8 * policy[s, k] + 0.2 / n
            a += below <= u
        random, u = uniform(random)
        b = int(u * m)
        random, u = uniform(random)
        following = successors[s, a, b, pick(cumulative[s, a, b], u)]
        total += rewards[s, a, b]
        q[s, a, b] += rate * (rewards[s, a, b] + 0.9 * values[following] - q[s, a, b])
        values[s], policy[s], _ = minmax(q[s])
        s = following
        rate = rate * decay
    return total


@njit
def value_iteration(rewards, successors, chances, tolerance):
    """Relative value iteration until the span of Th − h is within the tolerance."""
    n_states, n, m = rewards.shape
    bias = np.zeros(n_states)
    new = np.zeros(n_states)
    stage = np.zeros((n, m))
    while True:
        for s in range(n_states):
            for a in range(n):
                for b in range(m):
                    total = rewards[s, a, b]
                    for k in range(successors.shape[3]):
                        total += chances[s, a, b, k] * bias[successors[s, a, b, k]]
                    stage[a, b] = total
            new[s] = minmax(stage)[0]
        gains = new - bias
        bias = new - new[0]
        if gains.max() - gains.min() <= tolerance:
            return gains.mean()
