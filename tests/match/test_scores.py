import math
from functools import partial

import numpy as np
import pytest
from scipy import stats

import arena
from arena.match.checkpoints import checkpoint_steps

GAME = {"use": "random", "states": 4, "actions": 2, "opponent_actions": 3, "concentration": 0.5}
MIX = [0.3, 0.7]
REPLY = [0.5, 0.0, 0.5]


class Dice(arena.Agent):
    def act(self, state):
        return self.seat.rng.integers(self.seat.n_actions)


def traced(*players, **options):
    steps = []
    return arena.play(*players, trace=steps.append, **options), steps


def test_actions_and_transitions_follow_their_tables():
    game = arena.make_game(GAME)
    _, steps = traced(game, {"use": "fixed", "mix": MIX}, {"use": "fixed", "mix": REPLY}, horizon=40_000)
    counts = np.zeros(game.transitions.shape)
    for s, a, b, _, after, _ in steps:
        counts[s, a, b, after] += 1
    expected = np.einsum("s,a,b,sabt->sabt", counts.sum(axis=(1, 2, 3)), MIX, REPLY, game.transitions)
    assert not counts[expected == 0].any()
    large = expected > 5
    assert stats.chi2(large.sum() - 4).sf(((counts - expected)[large] ** 2 / expected[large]).sum()) > 0.001
    assert [step.state for step in steps[1:]] == [step.next_state for step in steps[:-1]]


def test_the_first_state_follows_the_start_distribution():
    game = arena.Game(np.zeros((3, 1, 1)), np.full((3, 1, 1, 3), 1 / 3), start=[0.2, 0, 0.8])
    firsts = [traced(game, "uniform", "uniform", horizon=1, seed=seed)[1][0].state for seed in range(200)]
    assert set(firsts) == {0, 2}
    assert stats.binomtest(firsts.count(0), 200, 0.2).pvalue > 0.001


@pytest.mark.parametrize("seat", [1, 2])
@pytest.mark.parametrize("agent", [Dice, "uniform"])
def test_the_scores_follow_their_definitions(agent, seat):
    outcome, steps = traced(GAME, agent, "maximin", horizon=500, seat=seat)
    game = arena.make_game(GAME) if seat == 1 else arena.make_game(GAME).mirror()
    value, bias, theirs = (getattr(arena.solve(game), name) for name in ("value", "bias", "opponent_policy"))
    gap = value + bias[:, None, None] - game.rewards - game.transitions @ bias
    ours = np.eye(game.n_actions) if agent is Dice else np.full((game.n_actions,) * 2, 1 / game.n_actions)
    rewards = np.cumsum([game.rewards[step[:3]] for step in steps])
    gaps = np.cumsum([ours[a] @ gap[s] @ theirs[s] for s, a, *_ in steps])
    denoised = gaps + bias[[step.next_state for step in steps]] - bias[steps[0].state]
    t = outcome.curves.step.to_numpy()
    np.testing.assert_allclose(outcome.curves.average_reward, rewards[t - 1] / t, atol=1e-12)
    np.testing.assert_allclose(outcome.curves.regret, t * value - rewards[t - 1], atol=1e-9)
    np.testing.assert_allclose(outcome.curves.denoised_regret, denoised[t - 1], atol=1e-9)
    assert [step.reward for step in steps] == [game.rewards[step[:3]] for step in steps]


@pytest.mark.parametrize(
    ("agent", "opponent"), [("psrl-zsg", "maximin"), ("minimax-q", "best-response"), (Dice, "ucsg")]
)
def test_denoised_and_empirical_regret_agree_in_the_mean(agent, opponent):
    game = arena.make_game(GAME)
    outcomes = [arena.play(game, agent, opponent, horizon=300, seed=seed, checkpoints=1) for seed in range(200)]
    empirical, denoised = np.array([(outcome.regret, outcome.denoised_regret) for outcome in outcomes]).T
    assert stats.ttest_rel(empirical, denoised).pvalue > 0.002
    assert denoised.std() < empirical.std()


def test_a_long_sum_of_rewards_gathers_no_rounding():
    outcome = arena.play(arena.Game([[[0.1]]], [[[[1]]]]), "uniform", "uniform", horizon=30_000_000)
    assert abs(outcome.regret) < 1e-8


def test_exploitability_has_its_closed_form_and_is_blank_for_an_agent():
    assert arena.play("matching-pennies", "fixed,mix=[0.8,0.2]", "uniform", horizon=10).exploitability == pytest.approx(
        0.6
    )
    assert arena.play("soccer", "maximin", "uniform", horizon=10).exploitability == pytest.approx(0, abs=1e-9)
    assert math.isnan(arena.play("matching-pennies", Dice, "uniform", horizon=10).exploitability)


class Drifter(arena.PolicyAgent):
    def plan(self, history):
        self.policy = [[1 - history.steps / 2000, history.steps / 2000]]
        return arena.Episode(steps=300)


def test_exploitability_is_that_of_the_table_in_force_at_each_checkpoint():
    curves = arena.play("matching-pennies", Drifter, "uniform", horizon=1000, seat=2).curves
    np.testing.assert_allclose(curves.exploitability, 1 - (curves.step - 1) // 300 * 0.3, atol=1e-12)


@pytest.mark.parametrize("agent", ["minimax-q", "ucsg", {"use": "switcher", "members": ["ucsg", Dice], "period": 70}])
def test_exploitability_is_the_same_whether_or_not_the_loop_stops_for_it(agent):
    def exact(checkpoint):
        if checkpoint.policy is None:
            return math.nan
        return checkpoint.solution.value + arena.best_response(checkpoint.game.mirror(), checkpoint.policy).value

    running, stopping = (arena.play(GAME, agent, "uniform", horizon=400, metrics=some).curves for some in ([], [exact]))
    np.testing.assert_allclose([running.exploitability, stopping.exploitability], [stopping.exact] * 2, atol=2e-9)


def test_events_are_totalled_from_each_side():
    for seat in (1, 2):
        outcome = arena.play("soccer", "maximin", "uniform", horizon=5000, seat=seat, checkpoints=1)
        assert outcome.events["goals_for"] > 10 * outcome.events["goals_against"]
        assert outcome.events["goals_for"] - outcome.events["goals_against"] == pytest.approx(
            5000 * outcome.average_reward
        )


@pytest.mark.parametrize("agent", ["psrl-zsg", "ucsg", "minimax-q", Dice])
def test_checkpoints_and_tracing_do_not_change_a_match(agent):
    def figures(**options):
        outcome = arena.play(GAME, agent, "best-response", horizon=3000, **options)
        return repr((outcome.regret, outcome.denoised_regret, outcome.exploitability, outcome.episodes))

    assert figures(checkpoints=1) == figures(checkpoints=37) == figures(checkpoints=3000) == figures(trace=id)


@pytest.mark.parametrize("horizon", [1, 7, 100, 101, 150, 10**4, 123_457, 10**12])
@pytest.mark.parametrize("count", [1, 2, 100])
def test_checkpoints_serve_linear_and_log_plots(horizon, count):
    steps = np.array(checkpoint_steps(horizon, count))
    assert (len(steps), steps[-1]) == (min(count, horizon), horizon)
    assert (np.diff(steps, prepend=0) > 0).all()
    if count == 100:
        assert np.diff(steps, prepend=0).max() <= horizon / 50 + 1
        assert (steps[1:] / steps[:-1]).max(initial=1) <= 2.5


def sticky(leave, come_back):
    """Action 1 pays 1 in state 0, but risks a long stay in state 1, which pays nothing. Action 0 pays 1/2."""
    moves = [[[[1, 0]], [[1 - leave, leave]]], [[[come_back, 1 - come_back]]] * 2]
    return arena.Game([[[0.5], [1]], [[0], [0]]], moves)


def test_denoised_regret_stays_possible_where_the_bias_dwarfs_the_horizon():
    regret = arena.play(sticky(1e-6, 1e-7), "fixed,action=1", "uniform", horizon=10_000).denoised_regret
    assert regret == pytest.approx(-5000, abs=1)
    for agent in ("psrl-zsg", "minimax-q", "uniform"):
        outcome = arena.play("big-match,discount=0.999999", agent, "tracker", horizon=2000)
        assert abs(outcome.denoised_regret) <= 1000 * 1.001


@pytest.mark.parametrize("come_back", [0.001, 0.03])
def test_denoised_regret_stays_unbiased_with_a_scaled_bias(come_back):
    game = sticky(0.05, come_back)
    horizon = 50
    chain = game.transitions[:, 1, 0]
    expected = horizon / 2 - sum(np.linalg.matrix_power(chain, t)[0, 0] for t in range(horizon))
    play = partial(arena.play, game, "fixed,action=1", "uniform", horizon=horizon, checkpoints=1)
    assert stats.ttest_1samp([play(seed=seed).denoised_regret for seed in range(400)], expected).pvalue > 0.002


def test_a_metric_that_raises_blanks_only_its_own_curve():
    def fragile(checkpoint):
        return 1 / (checkpoint.step < 50)

    def first_chance(checkpoint):
        return checkpoint.opponent_policy[0, 0]

    with pytest.warns(UserWarning, match="fragile is blank.*ZeroDivisionError"):
        outcome = arena.play(
            GAME, "uniform", {"use": "fixed", "mix": REPLY}, horizon=99, metrics=[fragile, first_chance]
        )
    assert outcome.curves.fragile.isna().all()
    assert (outcome.curves.first_chance == REPLY[0]).all()
    assert outcome.steps == 99
