"""Each bundled game against a closed form, a symmetry or a separate solution."""

import itertools
from collections import Counter

import numpy as np
import pytest
from scipy import stats

import arena
import arena_games
from arena.registry.entries import resolve
from arena.registry.games import draw_game, streams_of
from game_oracles import KNOWN, assert_same_game, matrix_values, successors


def make(use, **parameters):
    return arena.make_game({"use": use, **parameters})


def exactly(number):
    return pytest.approx(number, abs=1e-9)


def test_only_the_random_games_are_drawn_afresh(tmp_path):
    names = set(arena_games.arena_games()) - {"file", "matrix", "openspiel"}
    entries = {name: resolve("game", name, tmp_path) for name in names}
    drawn = {name for name, entry in entries.items() if draw_game(entry, streams_of(entry, 0, 0))[1]}
    assert drawn == {"random", "garnet", "linear", "lower-bound"}


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("random,states=100000", "GB"),
        ("garnet,states=1000000000", "GB"),
        ("soccer,rows=1000,columns=1000", "GB"),
        ("pursuit,rows=1000", "GB"),
        ("alesia,coins=500", "GB"),
        ("riverswim,states=1000000000", "GB"),
        ("competitive-riverswim,states=1000000000", "GB"),
        ("intrusion,layers=1000000000", "GB"),
        ("lower-bound,actions=1000000000", "too many"),
        ("garnet,states=2", "cannot be more than states"),
        ("lower-bound,delta=0.9,epsilon=0.2", "comes to 1.1"),
        ("matrix,payoffs=[[1,2],[3]]", r"payoffs\[1\] has 1 numbers"),
        ("matrix,payoffs=[]", "empty"),
        ("intrusion,detection=[]", "empty"),
    ],
)
def test_impossible_parameters_are_refused(entry, message):
    with pytest.raises(arena.InputError, match=message):
        arena.make_game(entry)


@pytest.mark.parametrize(
    ("name", "file"),
    [("riverswim", "riverswim"), ("big-match", "big-match-discounted"), ("hidden-entry", "hidden-entry")],
)
def test_rules_agree_with_the_known_tables(name, file):
    assert_same_game(make(name), make("file", path=KNOWN / f"{file}.json"))


def test_matrix():
    assert arena.solve(make("matrix", payoffs=[[3, -1, 5], [-2, 1, 5]])).value == exactly(1 / 7)


@pytest.mark.parametrize("heads", [1, 3])
def test_matching_pennies(heads):
    assert arena.solve(make("matching-pennies", heads=heads)).value == exactly((heads - 1) / (heads + 3))


def test_biased_rock_paper_scissors():
    solution = arena.solve(make("rock-paper-scissors", rock=50, paper=25, scissors=5))
    assert (solution.value, solution.policy[0]) == (exactly(0), exactly(np.array([5, 50, 25]) / 80))


@pytest.mark.parametrize("discount", [0.5, 0.99])
def test_big_match(discount):
    solution = arena.solve(make("big-match", discount=discount))
    assert (solution.value, solution.policy[0, 0]) == (exactly(0.5), exactly((1 - discount) / (2 - discount)))


def test_lower_bound_hides_its_good_action_afresh():
    solutions = [arena.solve("lower-bound,delta=0.2,epsilon=0.1", repetition=i) for i in range(30)]
    assert [solution.value for solution in solutions] == exactly([0.3 / 0.5] * 30)
    assert {solution.policy[0].argmax() for solution in solutions} == {0, 1, 2, 3}


@pytest.mark.parametrize(("layers", "detection"), [(1, [0.5, 1]), (4, [0.9, 0.6, 0.3])])
def test_intrusion(layers, detection):
    weights = 1 / np.array(detection)
    q = 1 - 1 / weights.sum()
    solution = arena.solve(make("intrusion", layers=layers, detection=detection))
    assert solution.value == exactly(-(q**layers) / sum(q**k for k in range(layers)))
    assert solution.policy[0] == exactly(weights / weights.sum())


@pytest.mark.parametrize(("states", "current"), [(6, 0.5), (12, 0.4), (4, 0)])
def test_competitive_riverswim_is_a_birth_and_death_chain(states, current):
    (gain,) = matrix_values([[[0.4 * (1 - current), 0.4], [0.6, 0.6 * (1 - current)]]])
    visits = np.cumprod([1, *[gain / 0.1] * (states - 2), gain / (1 - gain)])
    game = make("competitive-riverswim", states=states, current=current)
    assert arena.solve(game).value == exactly(visits[-1] / visits.sum())


def test_pursuit_in_a_corridor_and_without_slips():
    assert arena.solve(make("pursuit", rows=1, columns=5, slip=0)).value == exactly(1 / 4)
    assert arena.solve(make("pursuit", slip=0)).value == exactly(0)
    assert arena.solve(make("pursuit", rows=3, slip=1)).value == exactly(1 / 5)


def test_pursuit_captures():
    game = make("pursuit", slip=0.25)
    assert successors(game, "P1,1 E1,2", "E", "W") == {"P0,0 E3,3": 1}
    assert successors(game, "P1,1 E1,2", "E", "N") == {"P0,0 E3,3": 0.25, "P1,2 E0,2": 0.75}
    np.testing.assert_array_equal(game.events["captures"], game.rewards)


@pytest.mark.parametrize("leader_wins", [False, True])
def test_alesia_against_backward_induction(leader_wins):
    """J is the price of a step at which one round is worth nothing."""
    game = make("alesia", coins=6, opponent_coins=5, size=1, leader_wins=leader_wins)
    price = arena.solve(game).value
    worth = {(0, 0, place): place * leader_wins for place in (-1, 0, 1)}

    def after(mine, theirs, place):
        return np.sign(place) if abs(place) > 1 else worth[mine, theirs, place]

    for total in range(1, 12):
        states = [(m, total - m, place) for m in range(7) if 0 <= total - m <= 5 for place in (-1, 0, 1)]
        stages = [
            [[after(m - a, t - b, p + np.sign(a - b)) for b in range(t > 0, t + 1)] for a in range(m > 0, m + 1)]
            for m, t, p in states
        ]
        worth |= zip(states, matrix_values(stages) - price, strict=True)
    assert price > 0.01
    assert worth[6, 5, 0] == exactly(0)
    assert arena.solve("alesia").value == exactly(0)


def test_soccer_has_littmans_states_and_the_known_bias():
    game = make("soccer")
    solution = arena.solve(game)
    assert game.n_states == 760
    assert [game.state_labels[s] for s in np.flatnonzero(game.start)] == ["A1,3 B2,1 ball A", "A1,3 B2,1 ball B"]
    assert (solution.value, solution.bias[0] - solution.bias[1]) == (exactly(0), pytest.approx(0.43696888, abs=1e-8))
    np.testing.assert_array_equal(game.events["goals_for"] - game.events["goals_against"], game.rewards)


def test_soccer_tackles_and_goals():
    game = make("soccer", draw=0)
    assert successors(game, "A1,2 B1,1 ball A", "W", "stand") == {"A1,2 B1,1 ball B": 1}
    assert successors(game, "A1,2 B1,1 ball A", "W", "N") == {"A1,2 B0,1 ball B": 0.5, "A1,1 B0,1 ball A": 0.5}
    assert successors(game, "A0,0 B3,3 ball A", "W", "stand") == {"A0,0 B3,3 ball A": 1}
    assert successors(game, "A2,0 B3,3 ball A", "W", "N") == {"A1,3 B2,1 ball A": 0.5, "A1,3 B2,1 ball B": 0.5}


@pytest.mark.parametrize(("rows", "columns", "draw"), [(1, 2, 0.1), (3, 3, 0.2), (2, 4, 0), (4, 5, 0)])
def test_soccer_is_fair_on_any_pitch(rows, columns, draw):
    assert arena.solve(make("soccer", rows=rows, columns=columns, draw=draw)).value == exactly(0)


def test_random_is_drawn_from_its_prior():
    game = make("random", states=5, actions=20, opponent_actions=30, concentration=0.3)
    assert game.prior == 0.3
    assert stats.kstest(game.rewards.ravel(), "uniform").pvalue > 1e-3
    assert stats.kstest(game.transitions[..., 0].ravel(), stats.beta(0.3, 1.2).cdf).pvalue > 1e-3
    assert make("random", concentration=1e-6).rows.totals() == exactly(1)


def test_garnet_picks_its_successors_uniformly():
    game = make("garnet", states=5, actions=25, branching=3)
    subsets = Counter(map(tuple, game.rows.states.reshape(-1, 3).tolist()))
    assert set(subsets) == set(itertools.combinations(range(5), 3))
    assert stats.chisquare(list(subsets.values())).pvalue > 1e-3
    assert stats.kstest(game.rows.weights[::3], stats.beta(1, 2).cdf).pvalue > 1e-3
    assert set(np.diff(make("garnet", states=70, branching=60).rows.starts)) == {60}
