import numpy as np
import pytest
from scipy import stats

import arena
from arena.learning import gamma
from matches import Idle, history_after


def test_the_polynomials_agree_with_the_library():
    rng = np.random.default_rng(0)
    positive = np.r_[rng.random(500), 10.0 ** rng.uniform(-300, 300, 500), 1, 1 - 2**-53]
    np.testing.assert_allclose([gamma.log(x) for x in positive], np.log(positive), rtol=1e-15)
    powers = np.r_[rng.uniform(-699, 699, 500), rng.normal(size=500), 0]
    np.testing.assert_allclose([gamma.exp(x) for x in powers], np.exp(powers), rtol=1e-15)
    assert gamma.exp(-800.0) == gamma.exp(-1e300) == 0
    turns = np.linspace(0, 1, 501)
    np.testing.assert_allclose([gamma.cos_pi(u) for u in turns], np.cos(np.pi * turns), atol=1e-15)


@pytest.mark.parametrize("shape", [0.02, 0.1, 0.5, 0.999, 1, 1.1, 7, 1e4, 1e12])
def test_gamma_draws_have_the_gamma_distribution(shape):
    stream = gamma.new_stream(np.random.default_rng(1))
    draws = np.full(300_000, float(shape))
    if shape < 1:
        gamma.fill_small(stream, shape, draws)
    else:
        gamma.fill_large(stream, draws)
    ranks = stats.gamma(shape).cdf(draws)
    assert stats.kstest(ranks, "uniform").pvalue > 0.002
    assert stats.binomtest(int((ranks > 0.999).sum()), len(ranks), 0.001).pvalue > 0.002
    assert abs(np.corrcoef(ranks[1:], ranks[:-1])[0, 1]) < 0.007


def samples_after_play(states, concentration, steps, count):
    game = {"use": "garnet", "states": states, "actions": 2, "opponent_actions": 1, "branching": 3}
    agent = arena.play(game, Idle, Idle, horizon=steps).agent
    posterior = arena.Posterior(agent.seat, concentration)
    seat = agent.seat
    for _ in range(count):
        starts, states, weights = posterior.sample(agent.history, cutoff=0)
        yield (
            agent.history.transitions,
            arena.Rows(starts, states[: starts[-1]], weights[: starts[-1]]).dense(seat.rewards.shape),
        )


@pytest.mark.parametrize(("states", "concentration"), [(6, 0.1), (6, 2.5), (6, 0.01), (70, None), (70, 0.002)])
def test_each_entry_has_its_beta_marginal_whether_drawn_densely_or_by_stick_breaking(states, concentration):
    weight = concentration or 1 / states
    ranks = []
    for counts, sample in samples_after_play(states, concentration, 5 * states, 60_000 // states**2 + 30):
        np.testing.assert_allclose(sample.sum(axis=3), 1, atol=1e-14)
        # The mass on a set of next states is Beta. Halves avoid the entries that round to 0 or 1.
        ours = (counts + weight)[..., ::2].sum(axis=3)
        rest = (counts + weight)[..., 1::2].sum(axis=3)
        ranks.append(stats.beta(ours, rest).cdf(sample[..., ::2].sum(axis=3).clip(0, 1)).ravel())
    low, high = (stats.beta(ours, rest).cdf(edge).ravel() for edge in (1e-9, 1 - 1e-9))
    for level in (0.1, 0.3, 0.5, 0.7, 0.9):
        below = np.array(ranks)[:, (low < level) & (level < high)] < level
        assert below.size > 500
        assert stats.binomtest(int(below.sum()), below.size, level).pvalue > 0.0005


@pytest.mark.parametrize("concentration", [1e-3, 1e-8, 1e-200])
def test_tiny_concentrations_give_distributions_on_any_state(concentration):
    winners = []
    for counts, sample in samples_after_play(4, concentration, 1, 400):
        np.testing.assert_allclose(sample.sum(axis=3), 1, atol=1e-14)
        winners += list(sample[counts.sum(axis=3) == 0].argmax(axis=1))
    assert stats.chisquare(np.bincount(winners, minlength=4)).pvalue > 0.001


def test_a_sample_of_soccer_has_a_constant_number_of_entries_for_each_row():
    agent = arena.play("soccer", Idle, Idle, horizon=1000, checkpoints=1).agent
    assert arena.Posterior(agent.seat).sample(agent.history).starts[-1] <= 9 * agent.seat.rewards.size + 1000


@pytest.mark.parametrize(("steps", "cutoff"), [(1, 0.02), (999_999, 0.005)])
def test_the_last_piece_of_a_stick_has_a_mean_within_the_cutoff_which_shrinks_with_time(steps, cutoff):
    game = arena.Game(
        np.zeros((3000, 1, 1)), arena.Rows(np.arange(3001, dtype=np.uint32), np.zeros(3000, np.uint32), np.ones(3000))
    )
    rows = arena.Posterior(arena.testing.seat(game)).sample(history_after(game, steps))
    assert 0.35 * cutoff < rows.weights[rows.starts[1:] - 1].mean() < cutoff


def test_samples_that_cannot_fit_are_refused_with_their_size():
    with pytest.raises(
        arena.InputError, match=r"psrl-zsg.*posterior samples, of 3,600,000,000 transitions, would take 67"
    ):
        arena.play("garnet,states=20000", "psrl-zsg,concentration=0.5", "uniform")
