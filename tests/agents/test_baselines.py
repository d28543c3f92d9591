"""R-max, fictitious play and DONQ."""

from collections import Counter

import numpy as np
import pytest

import arena
from arena_agents.fictitious_play import FictitiousPlay
from arena_agents.r_max import RMax
from matches import BIASED, BIASED_MIX, matrix, noting_plans, play, regrets, small_game, traced


@pytest.mark.parametrize(("given", "known"), [({"known": 7}, 7), ({}, 100)])
def test_r_max_plans_exactly_when_an_entry_becomes_known(given, known):
    outcome, steps = traced(small_game(), {"use": noting_plans(RMax), **given}, "uniform", 2000)
    visits = Counter()
    starts = [0]
    for t, step in enumerate(steps, 1):
        visits[step[:3]] += 1
        if visits[step[:3]] == known:
            starts.append(t)
    assert outcome.agent.planned == starts
    assert len(starts) > 5


@pytest.mark.parametrize(("given", "discount"), [({"discount": 0.8}, 0.8), ({}, 0.99)])
def test_r_max_plans_in_the_discounted_game_with_a_paradise(given, discount):
    class Noting(RMax):
        def plan(self, history):
            self.counts = history.transitions
            return super().plan(history)

    game = small_game()
    agent = play(game, {"use": Noting, "known": 10, **given}, "uniform", 200).agent
    n = agent.counts.sum(axis=3)
    values = np.zeros(4)
    for _ in range(int(20 / (1 - discount))):
        q = game.rewards + discount * np.where(n >= 10, agent.counts @ values / np.maximum(n, 1), 1 / (1 - discount))
        values = np.array([arena.solve_matrix(stage).value for stage in q])
    assert 0 < (n >= 10).sum() < 24
    assert np.einsum("sa,sab->sb", agent.policy, q).min(axis=1) == pytest.approx(values, abs=1e-6)


def test_r_max_crosses_the_river():
    assert play("riverswim", "r-max,known=2000,discount=0.999", "uniform", 10**6).exploitability == pytest.approx(
        0, abs=1e-9
    )


def test_fictitious_play_answers_the_frequencies_so_far_at_every_step():
    _, steps = traced(matrix(BIASED), "fictitious-play", "q-learning", 2000)
    counts = np.full(3, 1 / 3)
    for step in steps:
        worths = BIASED @ counts
        assert worths[step.action] == pytest.approx(worths.max())
        counts[step.opponent_action] += 1


def test_fictitious_play_draws_a_new_sample_after_a_hundredth_of_the_steps_so_far():
    starts = np.array(play(small_game(), noting_plans(FictitiousPlay), "uniform", 2000).agent.planned)
    assert np.diff(starts).tolist() == (1 + starts[:-1] // 100).tolist()


def test_fictitious_self_play_approaches_the_equilibrium_in_frequency():
    _, steps = traced(matrix(BIASED), "fictitious-play", "fictitious-play", 20_000)
    assert np.bincount([step.action for step in steps]) / 20_000 == pytest.approx(BIASED_MIX, abs=0.02)


def test_fictitious_play_learns_the_best_response_in_an_unknown_game():
    best = arena.best_response(small_game(1), np.tile([0.3, 0.7], (4, 1)))
    outcome = play(small_game(1), "fictitious-play", "fixed,mix=[0.3,0.7]", 200_000)
    assert outcome.average_reward == pytest.approx(best.value, abs=0.005)


@pytest.mark.parametrize(
    ("given", "horizon", "h", "bonus"),
    [(",lookahead=4,bonus=0.2", 1000, 4.0, 0.2), ("", 648, 3.0, 0.1), ("", 99, 2.0, 0.1)],
)
def test_donq_follows_its_stated_rule(given, horizon, h, bonus):
    outcome, steps = traced(small_game(), f"donq{given}", "uniform", horizon)
    q = np.full((4, 3, 2), h)
    least = np.full((4, 3, 2), h)
    visits = Counter()
    for s, a, b, reward, following, *_ in steps:
        visits[s, a, b] += 1
        rate = (h + 1) / (h + visits[s, a, b])
        target = (
            reward + (1 - 1 / h) * arena.solve_matrix(least[following]).value + bonus * (h / visits[s, a, b]) ** 0.5
        )
        q[s, a, b] = (1 - rate) * q[s, a, b] + rate * target
        least = np.minimum(least, q)
    assert outcome.agent.memory.bounds == pytest.approx(least)


def test_donq_has_sublinear_regret_against_a_best_response():
    short, long = (regrets("random", "donq", "best-response", horizon, 5).mean() for horizon in (10**4, 10**6))
    assert 0 < long < 100**0.75 * short
