import pickle
import re
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import arena
from arena import END, RESTART, Transition, game_from_rules
from game_oracles import matrix_values

SHAPES = st.tuples(st.integers(1, 5), st.integers(1, 3), st.integers(1, 3))
SEEDS = st.integers(0, 2**32)


def draw(shape, seed, ends):
    """Rewards, sparse transitions, the chance of END, and a start distribution."""
    rng = np.random.default_rng(seed)
    weights = rng.random((*shape, shape[0] + 1)) * np.r_[np.ones(shape[0]), ends]
    weights *= weights >= 0.6 * weights.max(axis=3, keepdims=True)
    weights /= weights.sum(axis=3, keepdims=True)
    start = np.eye(shape[0])[rng.integers(shape[0], size=2)].mean(axis=0)
    return rng.normal(size=shape), weights[..., :-1], weights[..., -1], start


@settings(max_examples=40)
@given(SHAPES, SEEDS, st.booleans(), st.integers(1, 7))
def test_a_deadline_agrees_with_backward_induction(shape, seed, ends, deadline):
    rewards, moves, end, start = draw(shape, seed, ends)
    worth = np.zeros((deadline + 1, shape[0] + 1))
    for stage in reversed(range(deadline)):
        worth[stage, :-1] = matrix_values(rewards + moves @ worth[stage + 1, :-1])
    game = arena.Game(rewards, moves, end=end, start=start, deadline=deadline)
    solution = arena.solve(game)
    assert (game.round_length, solution.round_value) == (deadline, pytest.approx(start @ worth[0, :-1], abs=1e-8))
    np.testing.assert_allclose(solution.round_values, worth[game.stage, game.base_state], atol=1e-8)
    np.testing.assert_allclose(arena.solve(game.mirror()).round_values, solution.mirror().round_values, atol=1e-8)


@settings(max_examples=15)
@given(SHAPES, SEEDS, st.booleans(), st.sampled_from([0, 0.2, 0.5]))
def test_a_discount_agrees_with_shapley_iteration(shape, seed, ends, discount):
    rewards, moves, end, start = draw(shape, seed, ends)
    worth = np.zeros(shape[0])
    for _ in range(32):
        worth = matrix_values(rewards + discount * moves @ worth)
    solution = arena.solve(arena.Game(rewards, moves, end=end, start=start, discount=discount))
    assert solution.round_value == pytest.approx(start @ worth, abs=1e-8)
    np.testing.assert_allclose(solution.round_values[: shape[0]], worth, atol=1e-8)


def frozen_lake(**clock):
    lake = "SFFFFHFHFFFHHFFG"
    steps = [(0, -1), (1, 0), (0, 1), (-1, 0)]

    def rule(square, action, _):
        for down, right in (steps[(action + slip) % 4] for slip in (-1, 0, 1)):
            to = 4 * min(max(square // 4 + down, 0), 3) + min(max(square % 4 + right, 0), 3)
            yield Transition(END if lake[to] in "HG" else to, float(lake[to] == "G"), 1 / 3)

    return game_from_rules(0, rule, actions=range(4), opponent_actions=["wait"], **clock)


def test_frozen_lake():
    assert arena.solve(frozen_lake(discount=0.99)).round_value == pytest.approx(0.54202593, abs=1e-8)
    assert frozen_lake().with_protocol(discount=0.99).fingerprint == frozen_lake(discount=0.99).fingerprint


def test_an_end_that_can_be_put_off_needs_a_clock():
    for use in (arena.solve, arena.Game.with_protocol, lambda game: pickle.loads(pickle.dumps(game)).rows):
        with pytest.raises(arena.InputError, match=r"can return to state 0 .* a deadline or a discount"):
            use(frozen_lake())


def countdown(**protocol):
    """Takes one or two from 3. The step that ends it pays 5 or −1."""

    def rule(left, take, _):
        return [Transition(left - take, 1.0)] if left > take else [Transition(END, 5, 0.5), Transition(END, -1, 0.5)]

    return game_from_rules(3, rule, actions=[1, 2], opponent_actions=["wait"], **protocol)


def test_an_end_without_a_clock_gives_the_longest_play_as_the_deadline():
    game = countdown()
    assert (game.deadline, game.discount, arena.solve(game).round_value) == (3, None, pytest.approx(4))
    assert game.state_labels == ("3 at stage 0", "2 at stage 1", "1 at stage 1", "1 at stage 2", "END at stage 2")
    assert (game.ended.tolist(), game.playable[-1].sum()) == ([False] * 4 + [True], 1)
    assert (game.reward_range, game.paid_range, game.mirror().paid_range) == ((0, 2), (-1, 5), (-5, 1))
    assert game.with_protocol(discount=0.5).deadline is None


def test_a_restart_stays_within_the_round():
    game = game_from_rules(0, lambda s, *_: Transition(RESTART if s else 1, s), actions=[0], deadline=5)
    assert (game.base_state.tolist(), arena.solve(game).round_value) == ([0, 1, 0, 1, 0], pytest.approx(2))


def listed(game, as_they_fall, state, action):
    outcomes = game.outcomes(as_they_fall)
    row = game.state_labels.index(state) * 2 + action
    return [
        (game.state_label(outcomes.states[k]), outcomes.rewards[k] if as_they_fall else None, outcomes.done[k], chance)
        for k, chance in list(enumerate(outcomes.weights))[outcomes.starts[row] : outcomes.starts[row + 1]]
    ]


def test_outcomes_keep_rewards_and_the_clock_apart():
    game = countdown(discount=0.75)
    assert listed(game, False, "1", 0) == [("3", None, True, 0.25), ("END", None, False, 0.75)]
    assert listed(game, True, "1", 0) == [
        ("3", -1, True, 0.125),
        ("3", 5, True, 0.125),
        ("END", -1, False, 0.375),
        ("END", 5, False, 0.375),
    ]
    assert listed(countdown(), True, "1 at stage 2", 1) == [("3 at stage 0", r, True, 0.5) for r in (-1, 5)]
    assert listed(countdown(), False, "1 at stage 1", 1) == [("END at stage 2", None, False, 1)]


@pytest.mark.parametrize("clock", [{"discount": 1}, {"discount": 0.9}, {"discount": 1, "deadline": 6}])
@pytest.mark.parametrize("as_they_fall", [False, True])
def test_outcomes_add_up_to_the_game(clock, as_they_fall):
    first = arena.make_game("soccer,rows=2,columns=3").with_protocol(**clock)
    for game in (first, first.mirror()):
        outcomes = game.outcomes(as_they_fall)
        rows = outcomes.rows.owners()
        weights = outcomes.weights
        np.testing.assert_allclose(outcomes.rows.dense(game.rewards.shape), game.transitions, atol=1e-15)
        stops = 1 - (game.discount or 1) if game.stage is None else np.repeat(game.stage == 5, 25)
        np.testing.assert_allclose(np.bincount(rows, weights * outcomes.done), stops, atol=1e-15)
        if as_they_fall:
            np.testing.assert_allclose(np.bincount(rows, weights * outcomes.rewards), game.rewards.ravel(), atol=1e-15)
            assert set(outcomes.rewards) == {-1, 0, 1}
            assert max(Counter(zip(rows, outcomes.states, outcomes.rewards, outcomes.done, strict=True)).values()) == 1


def test_noise_and_the_declared_range():
    game = arena.make_game("random").with_protocol(noise="bernoulli")
    assert (game.noise, game.paid_range, arena.make_game("garnet").paid_range) == ("bernoulli", (0, 1), (0, 1))
    assert 0 < game.reward_range[0] < game.reward_range[1] < 1
    assert (game.with_protocol(noise=0).noise, game.with_protocol(deadline=2).noise) == (None, "bernoulli")
    assert len({game.with_protocol(noise=noise).fingerprint for noise in (0, 0.5, "bernoulli")}) == 3


@pytest.mark.parametrize(
    ("protocol", "message"),
    [
        ({"deadline": 3, "discount": 0.9}, "two clocks, a deadline of 3 and a discount of 0.9"),
        ({"deadline": 0}, "deadline must be a whole number"),
        ({"deadline": 2.5}, "deadline must be a whole number"),
        ({"deadline": 10**9}, "a deadline of 1,000,000,000 makes the game too large"),
        ({"noise": -1}, "noise must be a standard deviation"),
        ({"noise": "gaussian"}, 'or "bernoulli"'),
        ({"reward_range": (0, 5)}, "the rewards run from -1.0 to 5.0"),
        ({"reward_range": (5, 0)}, "reward_range must be the least and the most"),
    ],
)
def test_bad_protocols_are_refused(protocol, message):
    with pytest.raises(arena.InputError, match=re.escape(message)):
        countdown(**protocol)


def test_a_deadline_is_refused_before_its_states_are_built():
    with pytest.raises(arena.InputError, match="Shorten it, or use a discount"):
        arena.make_game("random").with_protocol(deadline=1_000_000)
