import itertools

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import shortest_path

import arena
from arena.solver.diameter import diameter, find_denial, theorem_notes
from game_oracles import look_ahead, stage_values


def sparse_game(rng):
    states = rng.integers(2, 6)
    actions = rng.integers(1, 4)
    replies = rng.integers(1, 4)
    weights = rng.random((states, actions, replies, states))
    weights *= (weights == weights.max(axis=3, keepdims=True)) | (weights > rng.uniform(0.6, 1))
    legal, opponent_legal = (rng.random((states, n)) for n in (actions, replies))
    return arena.Game(
        np.zeros((states, actions, replies)),
        weights / weights.sum(axis=3, keepdims=True),
        legal=legal >= 0.3 * legal.max(axis=1, keepdims=True),
        opponent_legal=opponent_legal >= 0.3 * opponent_legal.max(axis=1, keepdims=True),
    )


def deniable(game):
    """[source, target]: whether some pure stationary policy of the opponent cuts every path."""
    denied = np.zeros((game.n_states, game.n_states), bool)
    for policy in itertools.product(*map(np.flatnonzero, game.opponent_legal)):
        denied |= np.isinf(shortest_path(game.transitions[np.arange(game.n_states), :, policy].sum(axis=1)))
    return denied


def test_the_diagnosis_agrees_with_trying_every_opponent():
    rng = np.random.default_rng(0)
    finite = 0
    for _ in range(150):
        game = sparse_game(rng)
        for seat, view in ((1, game), (2, game.mirror())):
            denial = find_denial(game, seat)
            denied = deniable(view)
            assert denied[denial] if denial else not denied.any()
            finite += denial is None
    assert 60 < finite < 240


@pytest.mark.parametrize("seat", [1, 2])
def test_d_agrees_with_value_iteration_by_linear_programming(seat):
    game = arena.make_game("random,states=3,actions=2,opponent_actions=3,concentration=2")
    view = game if seat == 1 else game.mirror()
    longest = 0
    for target in range(3):
        times = np.zeros(3)
        for _ in range(60):
            times = (np.arange(3) != target) * (1 - stage_values(view, -look_ahead(view, times)))
        longest = max(longest, times.max())
    found = diameter(game, seat)
    assert (found.denial, found.exact, found.steps) == (None, True, pytest.approx(longest, rel=1e-6))


def swim_across(states):
    times = [1 / 0.3]
    for _ in range(states - 2):
        times.append((1 + 0.1 * times[-1]) / 0.3)
    return sum(times)


@pytest.mark.parametrize(
    ("game", "steps"),
    [
        ("matching-pennies", 0),
        ("lower-bound,delta=1e-7,epsilon=1e-7", 1e7),
        ("riverswim", swim_across(6)),
        ("riverswim,states=100", swim_across(100)),
        ("hidden-entry", 4),
    ],
)
def test_d_in_closed_form(game, steps):
    found = diameter(arena.make_game(game), 1)
    assert (found.exact, found.steps) == (True, pytest.approx(steps, rel=1e-6))


def ring(states, step):
    following = (np.arange(states) + step) % states
    return arena.Game(np.zeros((states, 1, 1)), sparse.csr_array((np.ones(states), following, np.arange(states + 1))))


def test_a_large_game_gets_a_bound_that_is_labelled_as_one():
    found = diameter(ring(3000, 1), 1)
    assert (found.denial, found.exact, found.steps) == (None, False, pytest.approx(2999))


@pytest.mark.parametrize("step", [1, -1])
def test_a_long_ring_is_diagnosed_whichever_way_it_is_numbered(step):
    """A search from every state in turn would take 10^11 steps."""
    assert theorem_notes(ring(500_000, step), both_seats=True) == []
    assert theorem_notes(ring(500_000, 2 * step), both_seats=True) != []


def test_notes_speak_only_of_the_seats_that_are_scored():
    river = arena.make_game("riverswim")
    soccer = arena.make_game("soccer,draw=0")
    assert theorem_notes(arena.make_game("random"), both_seats=True) == theorem_notes(river, both_seats=False) == []
    assert theorem_notes(arena.make_game("soccer"), both_seats=True) == []
    assert theorem_notes(river, both_seats=True) == [
        "The diameter is infinite for seat 2: play can be kept away from some state. "
        "So the theorems that bound regret do not apply."
    ]
    assert theorem_notes(soccer, both_seats=True) == [
        "The diameter is infinite: play can be kept away from some state. "
        "So the theorems that bound regret do not apply."
    ]
