"""Games that end whatever is played, and so need no clock."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import arena
from game_oracles import matrix_values


def stopping_tables(seed):
    """Some joint actions cannot end play, but those lead only to later states, and the last always can."""
    rng = np.random.default_rng(seed)
    shape = (rng.integers(1, 4), *rng.integers(1, 4, 2))
    transitions = rng.dirichlet(np.ones(shape[0]), shape)
    end = rng.uniform(0.5, 1, shape)
    for s, a, b in zip(*np.nonzero(rng.random(shape)[:-1] < 0.4), strict=True):
        end[s, a, b] = 0
        transitions[s, a, b] = np.arange(shape[0]) == rng.integers(s + 1, shape[0])
    return rng.uniform(-5, 5, shape), transitions * (1 - end[..., None]), end


@settings(max_examples=12)
@given(st.integers(0, 10**6))
def test_a_stopping_game_is_worth_what_shapleys_iteration_gives(seed):
    rewards, transitions, end = stopping_tables(seed)
    values = np.zeros(len(rewards))
    while np.abs((new := matrix_values(rewards + transitions @ values)) - values).max() > 1e-11:
        values = new
    game = arena.Game(rewards, transitions, end=end)
    assert arena.solve(game).round_value == pytest.approx(values[0], abs=1e-8)
    assert arena.solve(game.mirror()).round_value == pytest.approx(-values[0], abs=1e-8)


def lingering(chance):
    return arena.Game([[[1.0]]], [[[[1 - chance]]]], end=[[[chance]]])


def test_the_deadline_leaves_out_no_more_than_it_says():
    game = lingering(0.01)
    assert 0.99**game.deadline / 0.01 <= game.left_out <= 1e-10 < 0.99 ** (game.deadline - 50) / 0.01


def test_a_game_that_ends_too_slowly_is_refused():
    with pytest.raises(
        arena.InputError, match=r"ends too slowly.* 100,000 steps.* probability 0.9\. Give it a deadline"
    ):
        lingering(1e-6).with_protocol()


def test_a_circle_counts_only_if_play_can_reach_it_and_stay_in_it():
    def rule(state, action, _):
        if state == "stuck" or (state, action) == ("door", "shut"):
            return arena.Transition("stuck")
        return [arena.Transition("door", 1, 0.5), arena.Transition(arena.END, 1, 0.5)]

    with pytest.raises(arena.InputError, match="return to state stuck and so put it off for ever"):
        arena.game_from_rules("door", rule, actions=["open", "shut"]).with_protocol()
    out_of_reach = arena.Game([[[1.0]], [[5.0]]], [[[[0.5, 0]]], [[[0, 1]]]], end=[[[0.5]], [[0]]])
    assert arena.solve(out_of_reach).round_value == pytest.approx(2, abs=1e-9)


@pytest.mark.parametrize("gap", [1e-5, 1e-9, 1e-12])
def test_a_discount_near_1_costs_no_accuracy(gap):
    solution = arena.solve(lingering(0.25).with_protocol(discount=1 - gap))
    exact = 1 / (1 - 0.75 * (1 - gap))
    assert [solution.round_value, *solution.round_values] == pytest.approx([exact, exact, 0], abs=1e-11)
    assert solution.lower <= exact / solution.round_length <= solution.upper
