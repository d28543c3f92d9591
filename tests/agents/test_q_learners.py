"""Minimax-Q, Q-learning and WoLF-PHC."""

from collections import Counter

import numpy as np
import pytest
from scipy.optimize import linprog

import arena
from matches import BIASED, BIASED_MIX, matrix, play, small_game, traced


def value_by_lp(payoffs):
    n, m = payoffs.shape
    bounds = [(0, None)] * n + [(None, None)]
    return -linprog([0] * n + [-1], np.c_[-payoffs.T, np.ones(m)], np.zeros(m), [[1] * n + [0]], [1], bounds).fun


def replay(steps, shape, value, rate, discount=0.9, gain_rate=0.0):
    """Q after these steps, for rewards in [0, 1]. `rate` takes the step's index and the entry's visits."""
    q = np.ones(shape)
    values = np.ones(shape[0])
    gain = 0.0
    visits = Counter()
    for t, (s, a, b, reward, following, *_) in enumerate(steps):
        entry = (s, a, b % shape[2])
        visits[entry] += 1
        change = rate(t, visits[entry]) * (2 * reward - 1 - gain + discount * values[following] - q[entry])
        q[entry] += change
        gain += gain_rate * change
        values[s] = value(q[s])
    return q


@pytest.mark.parametrize(
    ("agent", "shape", "value"), [("minimax-q", (4, 3, 2), value_by_lp), ("q-learning", (4, 3, 1), np.max)]
)
@pytest.mark.parametrize(
    ("parameters", "rule"),
    [
        ({}, {"rate": lambda t, n: 0.01 ** (t / 200)}),
        (
            {"rate": 0.5, "final_rate": 0.1, "discount": 0.5},
            {"rate": lambda t, n: 0.5 * 0.2 ** (t / 200), "discount": 0.5},
        ),
        ({"criterion": "average"}, {"rate": lambda t, n: 0.01 ** (t / 200), "discount": 1.0, "gain_rate": 0.1}),
        ({"rate": 0.8, "rate_power": 0.7}, {"rate": lambda t, n: 0.8 * n**-0.7}),
        (
            {"criterion": "average", "gain_rate": 0.3},
            {"rate": lambda t, n: 0.01 ** (t / 200), "discount": 1.0, "gain_rate": 0.3},
        ),
    ],
)
def test_updates_and_step_sizes_follow_their_formulas(agent, shape, value, parameters, rule):
    outcome, steps = traced(small_game(), {"use": agent, **parameters}, "uniform", 200)
    assert outcome.agent.table.q == pytest.approx(replay(steps, shape, value, **rule), abs=1e-6)


@pytest.mark.parametrize(
    ("learner", "chance"),
    [
        ("minimax-q", 0.2),
        ("minimax-q,explore=0.4,explore_power=0.5", 0.4 * (1 + 396 / 4) ** -0.5),
        ("q-learning,explore=0.4,explore_power=0.5", 0.4 * (1 + 396 / 2) ** -0.5),
    ],
)
def test_exploration_is_in_the_policy_but_not_in_the_final_policy(learner, chance):
    agent = play(matrix([[1, 1], [0, 0]]), learner, "uniform", 396).agent
    assert agent.policy[0, 1] == pytest.approx(chance / 2)
    assert agent.final_policy().tolist() == [[1, 0]]


def test_minimax_q_converges_to_shapleys_values():
    game = small_game()
    values = np.zeros(4)
    for _ in range(40):
        q = 2 * game.rewards - 1 + 0.7 * game.transitions @ values
        values = np.array([value_by_lp(stage) for stage in q])
    agent = play(game, "minimax-q,discount=0.7,explore=1,rate_power=0.8", "uniform", 10**6).agent
    assert agent.table.q == pytest.approx(q, abs=0.01)


def test_minimax_q_finds_the_maximin_mix():
    assert play(matrix(BIASED), "minimax-q", "uniform", 50_000).agent.final_policy()[0] == pytest.approx(
        BIASED_MIX, abs=1e-3
    )


def test_the_average_criterion_finds_the_value_where_discounting_is_short_sighted():
    settings = {"use": "minimax-q", "explore": 1.0, "final_rate": 1e-4}
    average = play("riverswim", {**settings, "criterion": "average"}, "uniform", 3 * 10**6).agent
    assert average.final_policy()[:, 1].tolist() == [1] * 6
    assert (average.table.criterion.gain[0] + 1) / 2 == pytest.approx(243 / 1090, abs=0.02)
    assert play("riverswim", settings, "uniform", 3 * 10**6).agent.final_policy()[0].tolist() == [1, 0]


def test_the_episodic_criterion_counts_nothing_after_a_reward():
    agent = play(matrix([[4], [0], [-2]]), "q-learning,criterion=episodic,explore=1", "uniform", 5000).agent
    assert agent.table.q.ravel() == pytest.approx([1, 0.9, -0.5])


@pytest.mark.parametrize("agent", ["q-learning", "wolf-phc"])
def test_a_stationary_opponent_gets_its_best_response(agent):
    game = small_game(1)
    best = arena.best_response(game, np.tile([0.3, 0.7], (4, 1)))
    learner = play(game, {"use": agent, "final_rate": 0.001}, "fixed,mix=[0.3,0.7]", 10**6).agent
    assert learner.final_policy() == pytest.approx(best.policy, abs=0.02)


@pytest.mark.parametrize(("given", "winning", "losing"), [(",climb=0.05,haste=3", 0.025, 0.075), ("", 0.005, 0.02)])
def test_wolf_phc_moves_faster_when_losing(given, winning, losing):
    outcome, steps = traced(matrix(BIASED), f"wolf-phc{given},rate=0.5,final_rate=0.5", "uniform", 300)
    q = np.ones(3)
    policy = np.full(3, 1 / 3)
    average = np.zeros(3)
    sizes = Counter()
    for n, step in enumerate(steps, 1):
        q[step.action] += 0.5 * (step.reward / 2 + 0.9 * q.max() - q[step.action])
        average += (policy - average) / n
        size = winning if (policy - average) @ q > 0 else losing
        taken = np.where(q < q.max(), np.minimum(policy, size / 2), 0)
        policy += (q == q.max()) * taken.sum() / (q == q.max()).sum() - taken
        sizes[size] += 1
    assert outcome.agent.final_policy()[0] == pytest.approx(policy)
    assert min(sizes[winning], sizes[losing]) > 30


def test_wolf_phc_settles_near_the_equilibrium_in_self_play_and_q_learning_does_not():
    game = matrix([[1, -1], [-1, 1]])
    wolf = "wolf-phc,climb=0.001,final_rate=0.002"
    assert play(game, wolf, wolf, 2 * 10**6).agent.final_policy()[0] == pytest.approx([0.5, 0.5], abs=0.05)
    assert play(game, "q-learning", "q-learning", 10**5).agent.final_policy().max() == 1


def test_wolf_phc_explores_5_percent_and_its_steps_fall_as_1_over_t():
    outcome, steps = traced(matrix(BIASED), "wolf-phc", "uniform", 300)
    q = np.ones(3)
    visits = np.zeros(3)
    for step in steps:
        q[step.action] += (step.reward / 2 + 0.9 * q.max() - q[step.action]) / (1 + visits[step.action] / 30)
        visits[step.action] += 1
    assert outcome.agent.table.q.ravel() == pytest.approx(q)
    assert outcome.agent.policy == pytest.approx(0.95 * outcome.agent.final_policy() + 0.05 / 3)
