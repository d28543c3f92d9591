import numpy as np
import pytest

import arena
from matches import BIASED, BIASED_MIX, matrix, play, small_game, traced


@pytest.mark.parametrize("clock", [{}, {"deadline": 3}, {"discount": 0.8}], ids=str)
def test_it_follows_its_stated_rule(clock):
    game = small_game(masked=True).with_protocol(**clock)
    outcome, steps = traced(game, "advantage-exp3,rate=0.3,bonus=0.5", "uniform", 400, feedback="uninformed")
    left = np.zeros(game.n_states) + (game.round_length or 0) - (0 if game.stage is None else game.stage)
    policy = arena.testing.seat(game).uniform_policy
    visits = np.zeros(game.n_states)
    scatter = np.full(game.n_states, 0.1)
    values = {}
    mean = noted = 0
    taught = [step for step in steps if not (step.done and game.discount)]
    for t, (s, a, _, reward, after, done) in enumerate(taught, 1):
        reward = (reward - game.paid_range[0]) / np.ptp(game.paid_range)
        noted = t if t >= 1.05 * noted else noted
        bonus = 0.5 * min(1, (noted / game.n_states) ** 0.4 / (1 + visits[after]))
        mean += (reward + (0 if clock else bonus) - mean) * 3 / (2 + t)
        values.setdefault(s, mean * left[s])
        visits[s] += 1
        future = 0 if done else (game.discount or 1) * (values.get(after, mean * left[after]) + bonus)
        delta = reward - (0 if clock else mean) + future - values[s]
        values[s] += delta * 7 / (6 + visits[s])
        estimate = delta / (policy[s, a] + 0.2 / np.sqrt(visits[s]))
        scatter[s] += delta * estimate
        policy[s, a] *= np.exp(0.3 * estimate / np.sqrt(scatter[s]))
        floor = policy[s].max() / (20 * game.legal[s].sum() * np.sqrt(visits[s]))
        policy[s] = np.maximum(policy[s], floor) * game.legal[s]
        policy[s] /= policy[s].sum()
    assert outcome.agent.policy == pytest.approx(policy)


def test_it_finds_the_maximin_mix_without_seeing_its_opponent():
    outcome = play(matrix(BIASED), "advantage-exp3", "best-response", 100_000, feedback="uninformed")
    assert outcome.agent.policy[0] == pytest.approx(BIASED_MIX, abs=0.02)


def test_it_has_far_less_regret_than_the_published_learners():
    game = "pursuit,rows=2,columns=2,deadline=5"
    ours, *theirs = (
        play(game, learner, "best-response", 200_000, feedback="uninformed").denoised_regret
        for learner in ("advantage-exp3", "wolf-phc", "v-learning")
    )
    assert ours < 0.4 * min(theirs)


def test_its_bonus_takes_it_across_the_river():
    def regret(agent):
        settings = {"feedback": "uninformed"}
        outcomes = [
            play("competitive-riverswim", agent, "maximin", 400_000, repetition=k, **settings) for k in range(5)
        ]
        return np.median([outcome.denoised_regret for outcome in outcomes])

    assert regret("advantage-exp3") < 0.3 * regret("advantage-exp3,bonus=0")


def test_the_exponential_of_kernels():
    points = np.linspace(-699, 700, 2001)
    assert [arena.exp(x) for x in points] == pytest.approx(np.exp(points), rel=2e-13, abs=0)
    assert [arena.exp(x) for x in (0.0, -701.0, -np.inf)] == [1, 0, 0]
