"""Clocks, noise and ranges on the entries of games, and what the bundled games show."""

import numpy as np
import pytest

import arena
import arena_games
from matches import play, traced

SMALL = {
    "alesia": {"coins": 2},
    "matrix": {"payoffs": [[1, 0]]},
    "openspiel": {"game": "matrix_rps"},
    "pursuit": {"rows": 2, "columns": 2},
    "soccer": {"rows": 1, "columns": 3},
}
COINS = {"use": "matrix", "payoffs": [[0.45], [0.55]], "noise": "bernoulli"}


@pytest.mark.parametrize("name", sorted(set(arena_games.arena_games()) - {"file"}))
def test_every_bundled_game_takes_either_clock(name):
    if name == "openspiel":
        pytest.importorskip("pyspiel")
    entry = {"use": name, **SMALL.get(name, {})}
    assert arena.make_game(entry | {"discount": 0.5}).round_length == 2
    assert arena.make_game(entry | {"discount": 1, "deadline": 5}).round_length == 5


def test_the_advice_about_two_clocks_works():
    with pytest.raises(arena.InputError, match="discount=1 turns off"):
        arena.make_game("big-match,deadline=5")
    assert arena.solve("big-match,deadline=5,discount=1").round_value == pytest.approx(2.5)


def drawn(rng, *, discount: arena.Discount = 0.9):
    return arena.Game(rng.random((1, 2, 2)), np.ones((1, 2, 2, 1)), discount=discount)


@pytest.mark.parametrize("use", ["garnet", "random", "linear", drawn])
def test_a_sweep_over_a_clock_plays_the_same_drawn_games(use):
    clocks = [{}, {"discount": 0.9}, {"discount": 0.900001}, {"discount": 1, "deadline": 2}]
    games = [arena.make_game({"use": use, **clock}, repetition=1) for clock in clocks]
    assert len({game.rewards[0].tobytes() for game in games}) == 1
    assert not np.array_equal(games[0].rewards, arena.make_game(use).rewards)


def test_bernoulli_rewards_are_0_or_1_where_the_means_allow():
    def paid(entry, **settings):
        return {step.reward for step in traced(entry, "uniform", "uniform", 200, feedback="bandit", **settings)[1]}

    def lottery(*_):
        return [arena.Transition(0, 3, 0.25), arena.Transition(0, -0.5, 0.75)]

    assert paid(COINS) == paid(arena.game_from_rules(0, lottery, actions=[0], noise="bernoulli")) == {0, 1}
    assert paid(COINS, seat=2) == {0, -1}
    assert arena.testing.seat(COINS, seat=2, feedback="bandit").reward_range == (-1, 0)
    assert paid(COINS | {"reward_range": [-1, 2]}) == {-1, 2}
    assert paid(COINS | {"payoffs": [[0.45], [1.55]]}) == {0.45, 1.55}


def test_two_close_coins_are_hard_to_tell_apart():
    regrets = [
        play(COINS, "ucsg", "uniform", 10_000, feedback="bandit", repetition=k).denoised_regret for k in range(30)
    ]
    assert 20 < np.mean(regrets) < 70


def test_a_range_can_go_on_any_entry():
    assert arena.testing.seat("riverswim,reward_range=[0,5]", feedback="bandit").reward_range == (0, 5)
    with pytest.raises(arena.InputError, match=r"reward_range is 0 to 0\.5, but the rewards run from"):
        arena.make_game("riverswim,reward_range=[0,0.5]")


def test_noise_that_nobody_would_be_paid_is_refused(here):
    with pytest.raises(arena.InputError, match=r"games\[0\]: .*sets noise.*feedback"):
        arena.run({"horizon": 10, "games": ["random,noise=5.0"], "agents": ["ucsg", "psrl-zsg"]})


def test_a_linear_game_is_linear_in_its_features():
    game = arena.make_game("linear,states=12,dimension=4")
    features = game.features.reshape(-1, 4)
    targets = np.column_stack([game.rewards.ravel(), game.transitions.reshape(-1, 12)])
    assert features.sum(axis=1) == pytest.approx(1)
    assert features @ np.linalg.lstsq(features, targets)[0] == pytest.approx(targets, abs=1e-12)


@pytest.mark.parametrize(
    ("entry", "board", "features"),
    [
        (
            "soccer,rows=3,columns=3",
            "+---------+\n| .  .  . |\n  B  .  Ao \n| .  .  . |\n+---------+",
            [0.5, 1, 0.5, 0, 0],
        ),
        ("pursuit,rows=2,columns=2", " P  . \n .  E ", [0, 0, 1, 1]),
        ("alesia,coins=3,opponent_coins=2,size=1", "seat 1 > [ . W . ] < seat 2\ncoins: 3 v 2", [1, 1, 0]),
        ("riverswim,states=3", "bank | S ~ ~ | source\nstate 0", None),
        ("competitive-riverswim,states=40", f"bank | S{' ~' * 14} ...\nstate 0", None),
    ],
)
def test_boards_and_features(entry, board, features):
    game = arena.make_game(entry)
    assert game.board(0) == board
    assert len({game.board(s) for s in range(game.n_states)}) == game.n_states
    if features:
        assert game.state_features[0].tolist() == features
        assert len(np.unique(game.state_features, axis=0)) == game.n_states
