"""What a researcher would write in numba for one learner against a uniform opponent.

Each script runs the same algorithm as its bundled learner, with the same episodes, bonuses and accuracy. It uses dense
arrays, an inlined generator, numba's gamma draws and QuantEcon's `minmax`. Each returns its total reward.
"""

import math

import numpy as np
from numba import njit
from quantecon.optimize import minmax

import arena
from arena_agents import LinearVi, OptimisticVi, VLearning
from scripts import pick, uniform

SEED = np.uint64(88172645463325252)


@njit(inline="always")
def draw_action(policy, u):
    action = 0
    below = 0.0
    for k in range(len(policy) - 1):
        below += policy[k]
        action += below <= u
    return action


@njit
def solve_sample(rewards, sample, bias, policy, tolerance):
    """Relative value iteration from the last bias."""
    n_states, n, m = rewards.shape
    new = np.zeros(n_states)
    stage = np.zeros((n, m))
    for _ in range(10_000):
        for s in range(n_states):
            for a in range(n):
                for b in range(m):
                    total = rewards[s, a, b]
                    for following in range(n_states):
                        total += sample[s, a, b, following] * bias[following]
                    stage[a, b] = total
            new[s], policy[s], _ = minmax(stage)
        gains = new - bias
        bias[:] = new - new[0]
        if gains.max() - gains.min() <= tolerance:
            break


@njit
def psrl_zsg(rewards, cumulative, concentration, steps, rng):
    n_states, n, m = rewards.shape
    counts = np.zeros(cumulative.shape)
    sample = np.zeros(cumulative.shape)
    visits = np.zeros(rewards.shape)
    bias = np.zeros(n_states)
    policy = np.zeros((n_states, n))
    random = SEED
    s = 0
    total = 0.0
    t = 0
    length = 1
    while t < steps:
        for row in np.ndindex(rewards.shape):
            mass = 0.0
            for following in range(n_states):
                sample[row][following] = draw = rng.standard_gamma(concentration + counts[row][following])
                mass += draw
            for following in range(n_states):
                sample[row][following] /= mass
        solve_sample(rewards, sample, bias, policy, 0.01 / math.sqrt(t + 1))
        limit = 2 * visits
        began = t
        while t < min(steps, began + length + 1):
            random, u = uniform(random)
            random, v = uniform(random)
            random, w = uniform(random)
            a = draw_action(policy[s], u)
            b = int(v * m)
            following = pick(cumulative[s, a, b], w)
            counts[s, a, b, following] += 1
            visits[s, a, b] += 1
            doubled = visits[s, a, b] > limit[s, a, b]
            total = total + rewards[s, a, b]
            s = following
            t = t + 1
            if doubled:
                break
        length = t - began
    return total


@njit
def optimistic_vi(rewards, cumulative, stages, bonus, steps):
    """Known rewards. It backs up every stage after each round, and skips the matrix games that have not changed."""
    n_states, n, m = rewards.shape
    counts = np.zeros((stages, n_states, n, m, n_states))
    visits = np.zeros((stages, n_states, n, m))
    q = np.zeros(visits.shape)
    values = np.zeros((stages + 1, n_states))
    policy = np.zeros((stages, n_states, n))
    random = SEED
    total = 0.0
    for _ in range(steps // stages):
        for h in range(stages - 1, -1, -1):
            for s in range(n_states):
                changed = False
                for a in range(n):
                    for b in range(m):
                        entry = rewards[s, a, b] if h == stages - 1 else stages - h
                        if h < stages - 1 and visits[h, s, a, b] > 0:
                            future = 0.0
                            for following in range(n_states):
                                future += counts[h, s, a, b, following] * values[h + 1, following]
                            hope = future / visits[h, s, a, b] + bonus / math.sqrt(visits[h, s, a, b])
                            entry = min(entry, rewards[s, a, b] + hope)
                        changed |= entry != q[h, s, a, b]
                        q[h, s, a, b] = entry
                if changed:
                    values[h, s], policy[h, s], _ = minmax(q[h, s])
        s = 0
        for h in range(stages):
            random, u = uniform(random)
            random, v = uniform(random)
            random, w = uniform(random)
            a = draw_action(policy[h, s], u)
            b = int(v * m)
            following = pick(cumulative[s, a, b], w)
            counts[h, s, a, b, following] += 1
            visits[h, s, a, b] += 1
            total = total + rewards[s, a, b]
            s = following
    return total


@njit
def v_learning(rewards, cumulative, stages, bonus, steps):
    n_states, n, m = rewards.shape
    visits = np.zeros((stages, n_states))
    estimates = np.zeros((stages, n_states))
    values = np.zeros((stages + 1, n_states))
    losses = np.zeros((stages, n_states, n))
    policy = np.full((stages, n_states, n), 1 / n)
    rate = math.sqrt(stages * math.log(n) / n)
    for h in range(stages):
        values[h] = stages - h
    random = SEED
    total = 0.0
    for _ in range(steps // stages):
        s = 0
        for h in range(stages):
            random, u = uniform(random)
            random, v = uniform(random)
            random, w = uniform(random)
            a = draw_action(policy[h, s], u)
            b = int(v * m)
            following = pick(cumulative[s, a, b], w)
            visits[h, s] += 1
            alpha = (stages + 1) / (stages + visits[h, s])
            root = math.sqrt(visits[h, s])
            earned = rewards[s, a, b] + values[h + 1, following]
            eta = rate / root
            estimates[h, s] += alpha * (earned + bonus / root - estimates[h, s])
            values[h, s] = min(stages - h, estimates[h, s])
            least = np.inf
            mass = 0.0
            for i in range(n):
                loss = (stages - earned) / (stages * (policy[h, s, a] + eta)) if i == a else 0.0
                losses[h, s, i] += alpha * (loss - losses[h, s, i])
                least = min(least, losses[h, s, i])
            for i in range(n):
                policy[h, s, i] = math.exp((least - losses[h, s, i]) * eta / alpha)
                mass += policy[h, s, i]
            for i in range(n):
                policy[h, s, i] /= mass
            total = total + rewards[s, a, b]
            s = following
    return total


@njit
def advantage_exp3(rewards, cumulative, stages, steps):
    n_states, n, m = rewards.shape
    visits = np.zeros((stages, n_states))
    values = np.zeros((stages, n_states))
    scatter = np.full((stages, n_states), 0.1)
    policy = np.full((stages, n_states, n), 1 / n)
    random = SEED
    total = mean = rare = rare_until = t = 0.0
    for _ in range(steps // stages):
        s = 0
        for h in range(stages):
            random, u = uniform(random)
            random, v = uniform(random)
            random, w = uniform(random)
            a = draw_action(policy[h, s], u)
            b = int(v * m)
            following = pick(cumulative[s, a, b], w)
            t += 1
            if t >= rare_until:
                rare = (t / visits.size) ** 0.4
                rare_until = 1.05 * t
            mean += (rewards[s, a, b] - mean) * 3 / (2 + t)
            if visits[h, s] == 0:
                values[h, s] = mean * (stages - h)
            visits[h, s] += 1
            delta = rewards[s, a, b] - values[h, s]
            if h < stages - 1:
                seen = visits[h + 1, following]
                delta += 0.3 * min(1.0, rare / (1 + seen))
                delta += values[h + 1, following] if seen else mean * (stages - h - 1)
            values[h, s] += delta * 7 / (6 + visits[h, s])
            root = math.sqrt(visits[h, s])
            estimate = delta / (policy[h, s, a] + 0.2 / root)
            scatter[h, s] += delta * estimate
            policy[h, s, a] *= math.exp(0.33 * estimate / math.sqrt(scatter[h, s]))
            largest = mass = 0.0
            for i in range(n):
                largest = max(largest, policy[h, s, i])
            for i in range(n):
                policy[h, s, i] = max(policy[h, s, i], largest / (20 * n * root))
                mass += policy[h, s, i]
            for i in range(n):
                policy[h, s, i] /= mass
            total += rewards[s, a, b]
            s = following
    return total


@njit
def linear_vi(rewards, cumulative, features, stages, bonus, steps):
    """Known rewards, with the same rule for when to plan."""
    n_states, n, m, d = features.shape
    flat = features.reshape(-1, d)
    gram = np.zeros((stages, d, d)) + np.eye(d)
    arrivals = np.zeros((stages, n_states, d))
    doubt = np.zeros((stages, n_states, n, m))
    policy = np.zeros((stages, n_states, n))
    growth = np.ones(stages)
    random = SEED
    total = 0.0
    is_due = True
    for _ in range(steps // stages):
        s = 0
        for h in range(stages):
            if is_due:
                values = np.zeros(n_states)
                for stage in range(stages - 1, -1, -1):
                    inverse = np.linalg.inv(gram[stage])
                    doubt[stage] = ((flat @ inverse) * flat).sum(axis=1).reshape(rewards.shape)
                    future = flat @ (inverse @ ((values - values.max()) @ arrivals[stage])) + values.max()
                    q = rewards + future.reshape(rewards.shape) + (stage < stages - 1) * bonus * np.sqrt(doubt[stage])
                    for state in range(n_states):
                        values[state], policy[stage, state], _ = minmax(np.minimum(q[state], stages - stage))
                growth[:] = 0.0
            random, u = uniform(random)
            random, v = uniform(random)
            random, w = uniform(random)
            a = draw_action(policy[h, s], u)
            b = int(v * m)
            following = pick(cumulative[s, a, b], w)
            for i in range(d):
                arrivals[h, following, i] += features[s, a, b, i]
                for j in range(d):
                    gram[h, i, j] += features[s, a, b, i] * features[s, a, b, j]
            growth[h] += doubt[h, s, a, b]
            is_due = growth[h] >= 1
            total += rewards[s, a, b]
            s = following
    return total


def linear_race(states, steps):
    game = arena.make_game(f"linear,states={states}")
    staged = game.with_protocol(deadline=5)
    seat = arena.testing.seat(staged, horizon=steps)
    low, high = game.reward_range
    tables = arena.testing.seat(game).scaled_rewards, game.transitions.cumsum(axis=3)
    features = game.features / np.linalg.norm(game.features, axis=3).max()
    bonus = LinearVi(seat).memory.bonuses[0]
    return (
        f"`linear-vi`, {states} states, 5 stages",
        lambda: steps * (arena.play(staged, "linear-vi", "uniform", horizon=steps).average_reward - low) / (high - low),
        lambda: linear_vi(*tables, features, 5, bonus, steps),
        3,
    )


def races(steps=10**6):
    """Each piece of work, with Arena's job, the script's, and the target. Both jobs return the total scaled reward."""
    game = arena.make_game("random,states=10,actions=3")
    staged = game.with_protocol(deadline=10)
    tables = arena.testing.seat(game).scaled_rewards, game.transitions.cumsum(axis=3)
    (low, high) = game.reward_range
    seat = arena.testing.seat(staged, horizon=steps)

    def ours(played, learner):
        return lambda: (
            steps * (arena.play(played, learner, "uniform", horizon=steps).average_reward - low) / (high - low)
        )

    optimism = OptimisticVi(seat).memory.bonus
    bonus = VLearning(seat).memory.bonuses[0]
    yield (
        "PSRL-ZSG, 10 states",
        ours(game, "psrl-zsg"),
        lambda: psrl_zsg(*tables, game.prior, steps, np.random.default_rng(0)),
        5,
    )
    yield (
        "`optimistic-vi`, 10 states, 10 stages",
        ours(staged, "optimistic-vi"),
        lambda: optimistic_vi(*tables, 10, optimism, steps),
        2,
    )
    yield (
        "`v-learning`, 10 states, 10 stages",
        ours(staged, "v-learning"),
        lambda: v_learning(*tables, 10, bonus, steps),
        1,
    )
    yield (
        "`advantage-exp3`, 10 states, 10 stages",
        ours(staged, "advantage-exp3"),
        lambda: advantage_exp3(*tables, 10, steps),
        1.5,
    )
    yield linear_race(20, steps)
    yield linear_race(200, steps)
