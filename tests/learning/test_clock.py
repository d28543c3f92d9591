"""`Clock`, and what `Posterior`, `Optimist` and `RewardEstimate` make of clocks and of unknown rewards."""

import numpy as np
import pytest
from scipy import stats

import arena
from matches import Idle, ending_game, play, small_game, traced

CLOCKS = [{"deadline": 1}, {"deadline": 4}, {"discount": 0.7}, {"discount": 0.0}]


def dense(rows, shape):
    return arena.Rows(rows.starts, rows.states[: rows.starts[-1]], rows.weights[: rows.starts[-1]]).dense(shape)


def base_rows(game, seat):
    """The true transitions of the base states that play can reach."""
    kept = np.arange(seat.n_states) if seat.base_state is None else np.unique(seat.base_state)
    table = game.transitions[kept][..., kept]
    owners, states = np.nonzero(table.reshape(-1, len(kept)))
    starts = np.searchsorted(owners, np.arange(table[..., 0].size + 1))
    return arena.Rows(starts.astype(np.uint32), states.astype(np.uint32), table[table > 0]).frozen()


@pytest.mark.parametrize("clock", CLOCKS, ids=str)
@pytest.mark.parametrize("make", [small_game, ending_game])
def test_the_clock_turns_the_base_game_into_the_game_that_is_played(make, clock):
    game = make().with_protocol(**clock)
    seat = arena.testing.seat(game)
    played = dense(arena.Clock(seat).apply(base_rows(make().with_protocol(discount=1 - 1e-13), seat)), seat.shape)
    assert played[game.playable] == pytest.approx(game.transitions[game.playable], abs=1e-9)


@pytest.mark.parametrize("clock", CLOCKS[1:3], ids=str)
def test_counts_are_pooled_over_stages_and_leave_out_the_clock(clock):
    outcome, steps = traced(small_game().with_protocol(**clock), Idle, "uniform", 500)
    seat = outcome.agent.seat
    expected = np.zeros((4, 3, 2, 4))
    base = np.arange(4) if seat.base_state is None else seat.base_state
    for step in steps:
        expected[base[step.state], step.action, step.opponent_action, base[step.next_state]] += not step.done
    assert np.array_equal(arena.Clock(seat).counts(outcome.agent.history).dense((4, 3, 2)), expected)


def test_a_sample_is_one_base_game_under_the_true_clock():
    agent = play(small_game().with_protocol(deadline=4), Idle, "uniform", 30).agent
    seat = agent.seat
    sample = dense(arena.Posterior(seat).sample(agent.history), seat.shape)
    first, second, last = (seat.stage == stage for stage in (1, 2, 3))
    assert sample[first][..., second] == pytest.approx(sample[second][..., last])
    assert sample[first][..., second].sum(axis=3) == pytest.approx(1)
    assert (sample[last] == seat.start).all()


def test_a_sparse_sample_keeps_to_the_states_of_the_next_stage():
    agent = play(
        arena.make_game("garnet,states=80,actions=2,branching=2").with_protocol(deadline=4), Idle, "uniform", 30
    ).agent
    seat = agent.seat
    sample = dense(arena.Posterior(seat, 1e-3).sample(agent.history), seat.shape)
    following = (seat.stage[:, None] + 1) % 4 == seat.stage
    assert (sample * following[:, None, None, :]).sum(axis=3) == pytest.approx(1)


@arena.kernel
def expect(tables, rows):
    for i, (s, a, b) in enumerate(np.ndindex(tables.q.shape)):
        tables.q[s, a, b] = tables.rewards[s, a, b] - tables.bias[s]
        for k in range(rows.starts[i], rows.starts[i + 1]):
            tables.q[s, a, b] += rows.weights[k] * tables.bias[rows.states[k]]


@pytest.mark.parametrize("clock", CLOCKS, ids=str)
@pytest.mark.parametrize("make", [small_game, ending_game])
def test_an_optimist_with_the_true_base_game_finds_the_value_and_the_bias(make, clock):
    game = make().with_protocol(**clock)
    seat = arena.testing.seat(game)
    solution = arena.solve(game)
    optimist = arena.Optimist(seat, expect, arena.Clock(seat))
    assert optimist.solve(base_rows(make().with_protocol(discount=1 - 1e-13), seat), tolerance=1e-10, damping=0.1)
    low, high = seat.reward_range
    assert low + (high - low) * optimist.upper == pytest.approx(solution.value, abs=1e-8)
    assert np.ptp((high - low) * optimist.tables.bias - solution.bias) < 1e-7


def test_an_optimist_does_not_plan_without_rewards():
    seat = play(small_game(), Idle, "uniform", 1, feedback="bandit").agent.seat
    with pytest.raises(Exception, match="rewards"):
        arena.Optimist(seat, expect).solve(small_game().rows, tolerance=0.1, damping=0.1)


def after_bandit_play(game, steps, **settings):
    agent = play(game, Idle, "uniform", steps, feedback="bandit", **settings).agent
    return arena.RewardEstimate(agent.seat), agent.history


def test_known_rewards_are_not_estimated():
    agent = play(small_game(), Idle, "uniform", 10).agent
    estimate = arena.RewardEstimate(agent.seat)
    history = agent.history
    answers = (
        estimate.sample(history),
        estimate.moments(history),
        estimate.average(history, 1),
        estimate.upper_bound(history, 0.1),
    )
    assert answers == (None,) * 4


def test_bernoulli_rewards_have_their_beta_posterior():
    estimate, history = after_bandit_play(small_game(scale=4.0, offset=-1.0).with_protocol(noise="bernoulli"), 200)
    wins = (history.reward_sums + history.visits) / 4
    posterior = stats.beta(1 + wins, 1 + history.visits - wins)
    mean, deviation, _ = estimate.moments(history)
    assert (mean, deviation) == (pytest.approx(posterior.mean()), pytest.approx(posterior.std()))
    ranks = posterior.cdf([estimate.sample(history) for _ in range(300)])
    assert stats.kstest(ranks.ravel(), "uniform").pvalue > 0.002


def test_gaussian_noise_gives_the_conjugate_normal_posterior_or_a_wider_one():
    estimate, history = after_bandit_play(small_game(scale=4.0, offset=-1.0).with_protocol(noise=2.0), 20_000)
    n = history.visits
    total = (history.reward_sums + history.visits) / 4
    precision = 12 + n / 0.5**2
    mean, deviation, _ = estimate.moments(history)
    assert mean == pytest.approx(((6 + total / 0.5**2) / precision).clip(0, 1), abs=1e-3)
    assert (deviation * precision**0.5 > 0.999).all()
    assert (deviation * precision**0.5 < 1.1).all()
    margin = np.sqrt(2 * (0.25 + 0.25) * np.log(100) / n)
    assert estimate.upper_bound(history, 0.01, 0.5) == pytest.approx((total / n + 0.5 * margin).clip(0, 1))


def test_rewards_without_noise_are_learnt_quickly_over_all_stages_and_are_exact_after_an_end():
    game = ending_game().with_protocol(deadline=4)
    estimate, history = after_bandit_play(game, 20_000)
    low, high = game.paid_range
    truth = np.where(game.playable, (game.rewards - low) / (high - low), 0)
    assert estimate.average(history, 1.0) == pytest.approx(truth)
    assert abs(estimate.sample(history) - truth).max() < 0.02
    assert np.array_equal(estimate.upper_bound(history, 0.01)[game.ended], truth[game.ended])
