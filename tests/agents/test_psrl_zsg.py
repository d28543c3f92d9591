from collections import Counter

import numpy as np
import pytest

from arena_agents.psrl_zsg import PsrlZsg
from matches import BIASED, BIASED_MIX, matrix, noting_plans, play, regrets, small_game, traced


def episode_starts(steps):
    """The paper's loop, with its t counted from 1. Returns each t_k − 1, and the rules that ended episodes."""
    visits = Counter()
    t = 1
    began = 0
    starts = []
    causes = Counter()
    while t <= len(steps):
        last_length = t - began
        began = t
        before = visits.copy()
        starts.append(t - 1)
        while t <= len(steps):
            too_long = t > began + last_length
            doubled = any(visits[key] > 2 * before[key] for key in visits)
            if too_long or doubled:
                causes[too_long, doubled] += 1
                break
            visits[steps[t - 1][:3]] += 1
            t += 1
    return starts, causes


@pytest.mark.parametrize("seat", [1, 2])
@pytest.mark.parametrize("opponent", ["uniform", "best-response"])
def test_episodes_follow_both_stopping_rules_exactly(seat, opponent):
    outcome, steps = traced(small_game(states=8), noting_plans(PsrlZsg), opponent, 8000, seat=seat)
    starts, causes = episode_starts(steps)
    assert outcome.agent.planned == starts
    assert outcome.episodes == len(starts)
    assert min(causes[True, False], causes[False, True]) > 10


@pytest.mark.parametrize(
    ("game", "given", "weight"),
    [(small_game(), {}, 1 / 4), ("random,concentration=0.7", {}, 0.7), ("random", {"concentration": 2}, 2)],
)
def test_its_prior_is_the_one_given_or_the_games_or_of_total_mass_one(game, given, weight):
    assert play(game, {"use": "psrl-zsg", **given}, "uniform", 1).agent.posterior.concentration == weight


def test_with_nothing_to_learn_it_plays_the_maximin_mix():
    assert play(matrix(BIASED), "psrl-zsg", "uniform", 10).agent.policy[0] == pytest.approx(BIASED_MIX)


def test_it_learns_a_safe_policy_when_shown_everything():
    assert play(small_game(), "psrl-zsg", "uniform", 100_000).exploitability < 0.01


def test_riverswim_regret_and_episodes():
    # The reference, 311 ± 27 in about 705 episodes, is from an independent implementation.
    outcomes = [play("riverswim", "psrl-zsg,concentration=0.1", "uniform", 10**5, repetition=k) for k in range(60)]
    found = np.array([outcome.denoised_regret for outcome in outcomes])
    assert abs(found.mean() - 311) < 3 * np.hypot(27, found.std() / 60**0.5)
    assert np.mean([outcome.episodes for outcome in outcomes]) == pytest.approx(705, rel=0.05)


@pytest.mark.parametrize("game", ["random", "garnet,states=60,actions=2"])  # samples are dense, and then sparse
def test_its_default_accuracy_does_not_move_its_regret(game):
    rough, exact = (regrets(game, agent, "maximin", 3000, 30) for agent in ("psrl-zsg", "psrl-zsg,tolerance=1e-10"))
    error = (rough - exact).std() / 30**0.5
    assert abs(rough.mean() - exact.mean()) < 3 * error < 0.25 * exact.mean()


def test_it_hedges_for_ever_against_a_column_that_is_never_shown():
    # The reference is 492 ± 9, from the same implementation.
    found = regrets("hidden-entry", "psrl-zsg,concentration=1", "fixed,action=1", 10_000, 60)
    assert abs(found.mean() - 492) < 3 * np.hypot(9, found.std() / 60**0.5)
