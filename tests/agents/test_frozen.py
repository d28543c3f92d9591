"""Frozen agents and their challengers."""

import numpy as np
import pytest

import arena
from arena_agents.frozen import training_game
from matches import BIASED, BIASED_MIX, matrix, play, scripted, small_game

NO_DRAWS = {"use": "soccer", "draw": 0}


def test_a_frozen_agent_plays_what_it_learnt_from_its_partner_and_learns_no_more():
    agent = {"use": "frozen", "learner": "q-learning", "partner": "fixed,action=2", "steps": 5000}
    assert play(matrix(BIASED), agent, "fixed,action=0", 5000).average_reward == 0  # action 0, which beats 2


def test_a_frozen_minimax_q_is_safe_from_its_challenger():
    outcome = play(matrix(BIASED), "frozen,steps=50000", "challenger,steps=50000", 1000)
    assert outcome.agent.policy[0] == pytest.approx(BIASED_MIX, abs=1e-3)
    assert outcome.denoised_regret == pytest.approx(0, abs=2)


@pytest.mark.parametrize("seat", [1, 2])
def test_a_challenger_finds_the_best_response(seat):
    game = small_game(2).mirror() if seat == 2 else small_game(2)
    best = arena.best_response(small_game(2), np.tile([0.3, 0.7], (4, 1)))
    challenger = {"use": "challenger", "learner": "q-learning,final_rate=0.001"}
    outcome = play(game, challenger, "fixed,mix=[0.3,0.7]", 10, seat=seat)
    assert outcome.agent.policy.tolist() == best.policy.tolist()


def test_training_follows_the_seed():
    tables = [play(small_game(), "frozen,steps=300", "uniform", 1, seed=seed).agent.policy for seed in (0, 0, 1)]
    assert np.array_equal(tables[0], tables[1])
    assert not np.array_equal(tables[0], tables[2])


def test_littmans_pattern():
    def share(learner, partner, opponent, repetition=0):
        agent = {"use": "frozen", "learner": learner, "partner": partner, "game": NO_DRAWS}
        goals = play("soccer", agent, opponent, 20_000, seat=1 + repetition % 2, repetition=repetition).events
        return goals["goals_for"] / (goals["goals_for"] + goals["goals_against"])

    minimax = "minimax-q,criterion=episodic"
    plain = "q-learning,criterion=episodic"
    challenger = {"use": "challenger", "learner": plain, "game": NO_DRAWS}
    assert min(share(minimax, "uniform", "uniform", 1), share(plain, "uniform", "uniform")) > 0.98  # his: 99.3%, 99.4%
    assert share(plain, "uniform", challenger) == 0  # his: 0%
    assert 0.3 < np.mean([share(minimax, minimax, challenger, k) for k in range(2)]) < 0.6  # his: 37.5%


def test_the_seat_to_train_in_is_told_by_the_transitions_when_the_rewards_fit_both():
    rewards = np.array([[[0.0, 1], [-1, 0]], [[0, -1], [1, 0]]])
    transitions = np.zeros((2, 2, 2, 2))
    transitions[:, 0, :, 0] = transitions[:, 1, :, 1] = 1  # the first player picks the next state
    game = arena.Game(rewards, transitions, discount=0.9)
    agent = {"use": "frozen", "learner": "maximin", "steps": 1, "game": game}
    assert training_game(play(game, agent, "uniform", 1, seat=2).agent.seat, game)[1] == 2


@pytest.mark.parametrize(
    ("parameters", "message"),
    [({"game": "riverswim"}, "only in its transitions"), ({"learner": scripted([0])}, "table")],
)
def test_what_cannot_be_trained_is_refused(parameters, message):
    with pytest.raises(arena.InputError, match=message):
        play(small_game(), {"use": "frozen", **parameters}, "uniform", 10)
