"""What holds for every bundled agent that learns or attacks."""

import numpy as np
import pytest

import arena
from arena_agents import BayesUcsg, PsrlZsg, RMax, Ucsg
from matches import matrix, noting_plans, play, small_game, traced

PLAYERS = [
    *("psrl-zsg", "ucsg", "minimax-q", "bayes-ucsg", "q-learning", "wolf-phc", "r-max,known=5", "fictitious-play"),
    *("advantage-exp3", "donq", "frozen,steps=500", "challenger,steps=500", "minimax-q,criterion=average"),
    *("best-response", "spy", "withholder,samples=4", "tracker", "forecaster", "bait,cycle=20"),
    *("switcher,period=50", "portfolio"),
]


@pytest.mark.parametrize("player", PLAYERS)
@pytest.mark.parametrize(("scale", "offset"), [(2.0**30, 0.0), (2.0**-30, 0.0), (4.0, -1000.0)])
def test_play_does_not_depend_on_the_units_of_reward(player, scale, offset):
    plain, steps = traced(small_game(), player, "uniform", 600)
    scaled, scaled_steps = traced(small_game(scale=scale, offset=offset), player, "uniform", 600)
    assert [step.action for step in scaled_steps] == [step.action for step in steps]
    assert scaled.regret == pytest.approx(scale * plain.regret, rel=1e-6)


@pytest.mark.parametrize("player", PLAYERS)
@pytest.mark.parametrize("seat", [1, 2])
def test_illegal_actions_get_no_weight_and_plans_converge(player, seat):
    outcome = play(small_game(masked=True), player, "uniform", 3000, seat=seat, checkpoints=20)
    agent = outcome.agent
    for table in (agent.policy, agent.final_policy()):
        assert not table[~agent.seat.legal].any()
        assert table.sum(axis=1) == pytest.approx(1)
    assert outcome.unconverged == 0


@pytest.mark.parametrize("player", PLAYERS)
def test_a_reward_range_of_zero_leaves_its_table_valid_and_its_plans_converged(player):
    outcome = play(small_game(scale=0.0, offset=7.0), player, "uniform", 500)
    assert outcome.agent.policy.sum(axis=1) == pytest.approx(1)
    assert outcome.unconverged == 0


@pytest.mark.parametrize("player", PLAYERS)
def test_it_comes_to_prefer_a_dominant_action(player):
    assert play(matrix([[0, 1], [3, 4], [1, 0]]), player, "uniform", 3000).agent.final_policy()[0, 1] > 0.95


@pytest.mark.parametrize("base", [PsrlZsg, Ucsg, BayesUcsg, RMax])
def test_patience_sets_the_shortest_episode(base):
    def lengths_over_least(**given):
        starts = np.array(play(small_game(), {"use": noting_plans(base), **given}, "uniform", 5000).agent.planned)
        return np.diff(starts) - (0.1 * starts[:-1]).astype(int)

    assert lengths_over_least().min() < 0 <= lengths_over_least(patience=0.1).min() <= 1


@pytest.mark.parametrize("player", ["psrl-zsg", "fictitious-play", "spy", "tracker", "forecaster", "bait", "portfolio"])
def test_posterior_samples_that_cannot_fit_are_refused(player):
    n = 20_000  # a prior this heavy makes every sample dense
    rows = arena.Rows(np.arange(n + 1, dtype=np.uint32), np.zeros(n, np.uint32), np.ones(n))
    with pytest.raises(arena.InputError, match="GB"):
        play(arena.Game(np.zeros((n, 1, 1)), rows, prior=1.0), player, "uniform", 10)
