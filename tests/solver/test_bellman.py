import copy
import itertools
import pickle

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

import arena
from arena.solver.solution import Exploitability
from game_oracles import KNOWN, best_reply, look_ahead, stage_values

VALUES = {
    "van-der-wal": 2,
    "irrational": (13**0.5 - 2) / 3,
    "big-match-discounted": 1 / 2,
    "riverswim": 243 / 1090,
    "period-three": 5 / 7,
    "slow-mixing": 3 / 5,
    "hidden-entry": 0,
}


@pytest.mark.parametrize(("name", "value"), VALUES.items())
def test_known_values(name, value):
    solution = arena.solve(KNOWN / f"{name}.json")
    assert solution.value == pytest.approx(value, abs=1e-11)
    assert solution.lower - 1e-14 <= value <= solution.upper + 1e-14


def test_the_big_match_is_refused_with_its_cause():
    with pytest.raises(arena.Uncertified, match="is 1 from state 1 but 0 from state 2"):
        arena.solve(KNOWN / "big-match.json")


def test_a_game_with_unbounded_bias_is_not_said_to_lack_a_value():
    transitions = [[[[0, 1], [1, 0]], [[1, 0], [1, 0]]], [[[0, 1]] * 2] * 2]
    with pytest.raises(arena.Uncertified, match="bias is unbounded"):
        arena.solve(arena.Game([[[0, 1], [1, 0]], [[0, 0], [0, 0]]], transitions))


def test_a_game_with_a_discount_is_not_told_to_get_one():
    with pytest.raises(arena.Uncertified, match=r"too long\. Lower its discount"):
        arena.solve(arena.read_game(KNOWN / "big-match.json").with_protocol(discount=1 - 1e-16))


def chain_of(kind, rng, shape):
    n = shape[0]
    moves = rng.dirichlet(np.full(n, 0.3), shape)
    stay = np.eye(n)[:, None, None, :]
    if kind == "periodic":
        return np.broadcast_to(np.roll(stay, 1, axis=3), moves.shape)
    if kind == "sticky":
        return (1 - 1e-5) * stay + 1e-5 * moves
    return 0.999 * np.eye(n)[moves.argmax(axis=3)] + 0.001 / n if kind == "nearly deterministic" else moves


@settings(max_examples=120)
@given(
    st.tuples(st.integers(1, 7) | st.just(45), st.integers(1, 4), st.integers(1, 4)),
    st.sampled_from(["mixing", "periodic", "sticky", "nearly deterministic"]),
    st.sampled_from([1, 3, 1024]),
    st.sampled_from([(1, 0), (1e9, 0), (1e-9, 0), (1, 1e9)]),
    st.integers(0, 2**32),
)
def test_the_bellman_equation_holds_by_linear_programming(shape, kind, levels, units, seed):
    rng = np.random.default_rng(seed)
    (scale, offset) = units
    plain = arena.Game(rng.integers(0, levels, shape) / 1024 * (1024 // levels), chain_of(kind, rng, shape))
    solution = arena.solve(arena.Game(plain.rewards * scale + offset, plain.rows))
    bias = solution.bias / scale
    q = plain.rewards + look_ahead(plain, bias) - bias[:, None, None]
    value = (solution.value - offset) / scale
    slack = 1e-8 + 2e-16 * offset
    np.testing.assert_allclose(stage_values(plain, q), value, atol=slack, rtol=0)
    assert np.einsum("sa,sab->sb", solution.policy, q).min() >= value - slack
    assert np.einsum("sb,sab->sa", solution.opponent_policy, q).max() <= value + slack
    assert 0 <= solution.upper - solution.lower <= 1e-9 * scale + 2e-16 * offset


def test_a_discounted_game_is_worth_its_scaled_discounted_value():
    rng = np.random.default_rng(0)
    game = arena.Game(rng.random((4, 2, 3)), rng.dirichlet(np.ones(4), (4, 2, 3)))
    worth = np.zeros(4)
    for _ in range(40):
        worth = stage_values(game, game.rewards + 0.5 * look_ahead(game, worth))
    assert arena.solve(arena.Game(game.rewards, game.rows, discount=0.5, start=2)).value == pytest.approx(
        0.5 * worth[2], abs=1e-9
    )


def test_a_long_river_is_solved():
    """Far from the bank, swimming upstream is a birth-and-death chain that spends 2/9 of its time at the top."""
    assert arena.solve("riverswim,states=5000").value == pytest.approx(2 / 9, abs=1e-11)


def test_a_large_periodic_ring_is_solved():
    n = 5000
    rewards = np.random.default_rng(0).random((5000, 1, 1))
    ring = scipy.sparse.csr_array((np.ones(n), (np.arange(n), (np.arange(n) + 1) % n)))
    assert arena.solve(arena.Game(rewards, ring)).value == pytest.approx(rewards.mean(), abs=1e-11)


def long_run(chain, rewards):
    """By squaring the lazy chain, which has the same limit and no period."""
    limit = (np.eye(len(chain)) + chain) / 2
    for _ in range(60):
        limit = limit @ limit
        limit /= limit.sum(axis=1, keepdims=True)
    return limit @ rewards


@settings(max_examples=100)
@given(st.integers(1, 5), st.integers(0, 2**32), st.booleans())
def test_a_best_response_beats_every_pure_policy_even_with_several_recurrent_classes(n, seed, pure):
    rng = np.random.default_rng(seed)
    moves = np.eye(n)[rng.integers(0, n, (2, n, 2, 2))].mean(axis=0)
    for trap in np.flatnonzero(rng.random(n) < 0.4):
        moves[trap] = np.eye(n)[trap]
    game = arena.Game(rng.integers(0, 5, (n, 2, 2)), moves, start=rng.dirichlet(np.ones(n)))
    theirs = np.eye(2)[rng.integers(0, 2, n)] if pure else rng.dirichlet([1, 1], n)

    def gains(ours):
        return long_run(
            np.einsum("sa,sb,sabt->st", ours, theirs, moves), np.einsum("sa,sb,sab->s", ours, theirs, game.rewards)
        )

    best = np.max([gains(np.eye(2)[list(actions)]) for actions in itertools.product((0, 1), repeat=n)], axis=0)
    response = arena.best_response(game, theirs)
    np.testing.assert_allclose([response.gains, gains(response.policy)], [best, best], atol=1e-8)
    assert response.value == pytest.approx(game.start @ best, abs=1e-8)


def test_a_best_response_needs_a_valid_policy():
    with pytest.raises(arena.InputError, match="state 0 is not a distribution"):
        arena.best_response(arena.make_game("matching-pennies"), [[0.5, 0.4]])


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda thing: pickle.loads(pickle.dumps(thing))])
def test_a_copied_planner_works_on_its_own(duplicate):
    game = arena.make_game("random")
    other = arena.make_game("random", seed=1)
    mask = game.legal.copy()
    original = arena.Planner(game, legal=mask)
    fresh = arena.Planner(game, legal=np.eye(3, dtype=bool)[[1] * 10])
    assert original.solve(game.rows)
    before = original.policy.copy(), original.tables.bias.copy()
    twin, its_mask = duplicate((original, mask))
    its_mask[:, [0, 2]] = False
    assert twin.solve(other.rows)
    assert fresh.solve(other.rows)
    assert twin.lower == pytest.approx(fresh.lower, abs=1e-9)
    np.testing.assert_array_equal(twin.policy, fresh.policy)
    np.testing.assert_equal((original.policy, original.tables.bias), before)


@pytest.mark.parametrize("penalty", [1e6, 1e15])
@pytest.mark.parametrize("clock", [{}, {"discount": 0.9}, {"deadline": 4}])
def test_a_huge_penalty_is_as_good_as_an_illegal_move(penalty, clock):
    drawn = arena.make_game("random,actions=4")
    rng = np.random.default_rng(0)
    legal, theirs = (rng.permuted(np.tile([1, 1, 1, 0], (10, 1)), axis=1) for _ in range(2))
    rewards = np.where(legal[:, :, None], np.where(theirs[:, None, :], drawn.rewards, penalty), -penalty)
    game = arena.Game(rewards, drawn.rows, **clock)
    plain = arena.Game(drawn.rewards, drawn.rows, legal=legal, opponent_legal=theirs, **clock)
    solution = arena.solve(game)
    reply = plain.opponent_legal / 3
    assert solution.value == pytest.approx(arena.solve(plain).value, abs=1e-11)
    most = arena.best_response(plain, reply).value
    assert arena.best_response(game, reply).value == pytest.approx(most, abs=1e-10)
    meter = Exploitability(game, solution)
    assert meter.measure(reply[None], meter.first_guess()) == pytest.approx([most - solution.value], abs=1e-9)


def test_a_value_that_is_lost_beside_a_huge_penalty_is_refused():
    def rule(state, action, _):
        return arena.Transition(
            "pit" if action == 2 else 1 - (state == 1), -1e15 if state == "pit" else 0.1 + action / 7
        )

    with pytest.raises(arena.Uncertified, match="Make the forbidden moves illegal"):
        arena.solve(arena.game_from_rules(0, rule, actions=range(3), opponent_actions=[0]))


@pytest.mark.parametrize("name", ["random", "garnet,states=45", "soccer,rows=2,columns=3", "pursuit,rows=2,slip=0"])
@pytest.mark.parametrize("deadline", [None, 5])
def test_exploitability_from_the_last_reply_agrees_with_linear_programming(name, deadline):
    game = arena.make_game(name)
    rng = np.random.default_rng(0)
    game = game.with_protocol(deadline=deadline, discount=1) if deadline else game
    solution = arena.solve(game)
    (n, _, replies) = game.rewards.shape
    policies = np.array([rng.dirichlet(np.ones(replies), n)] * 4)
    policies[1:, : n // 3] = np.eye(replies)[0]
    policies[2] = np.eye(replies)[rng.integers(replies, size=n)]
    meter = Exploitability(game, solution)
    found = meter.measure(policies, meter.first_guess())
    for policy, exploitability in zip(policies[1:3], found[1:3], strict=True):
        assert exploitability == pytest.approx(best_reply(game, policy) - solution.value, abs=1e-7)
    assert found[3] == pytest.approx(found[1], abs=1e-9)
    np.testing.assert_array_equal(meter.measure(policies, meter.first_guess()), found)


def test_a_planner_with_a_deadline_also_solves_rows_that_do_not_keep_to_it():
    game = arena.make_game("random,states=3").with_protocol(deadline=4)
    other = arena.Game(game.rewards, np.random.default_rng(0).dirichlet(np.ones(game.n_states), game.rewards.shape))
    planner = arena.Planner(game)
    (low, high) = game.reward_range
    assert planner.solve(game.rows, sweeps=1)  # backward induction leaves only the check
    assert planner.respond(game.rows, planner.opponent_policy.copy())
    assert planner.solve(other.rows)
    assert low + (high - low) * planner.lower == pytest.approx(arena.solve(other).value, abs=1e-9)
