"""What a side is paid and told under each feedback, and of a game's clock."""

import gc
from pathlib import Path
from types import FunctionType, ModuleType

import numpy as np
import pytest
from scipy import stats

import arena
from arena.match.match import Match, MatchSettings
from arena.match.solved_game import SolvedGame
from arena.match.streams import Streams
from arena.registry.entries import resolve

RANDOM = arena.make_game({"use": "random", "states": 4, "actions": 2, "opponent_actions": 3, "concentration": 0.5})
DESCRIBED = arena.Game(
    RANDOM.rewards,
    RANDOM.transitions,
    noise=0.3,
    reward_range=(0, 1),
    states="wxyz",
    state_labels="wxyz",
    action_labels="ab",
    opponent_action_labels="cde",
    state_features=np.eye(4),
    features=np.random.default_rng(1).random((4, 2, 3, 2)),
    render=lambda state, game=RANDOM: state,
)


def lottery(**options):
    """Matching the opponent pays 3 with probability 1/4 and else 0, and may end the round."""

    def rule(state, action, opponent_action):
        if action != opponent_action:
            return arena.Transition(1 - state, reward=-1)
        return [arena.Transition(arena.END, 3, 0.25), arena.Transition(state, 0, 0.75)]

    return arena.game_from_rules(0, rule, actions=(0, 1), **options)


class Recorder(arena.PolicyAgent):
    def __init__(self, seat):
        super().__init__(seat)
        self.steps = []

    def plan(self, history):
        self.history = history
        return arena.Episode()

    def observe(self, step):
        self.steps.append(step)


def played(game, feedback, horizon, players=(Recorder, Recorder), seed=0, trace=None):
    solved = game if isinstance(game, SolvedGame) else SolvedGame(game, arena.solve(game))
    entries = [resolve("agent", player, Path()) for player in players]
    match = Match(solved, entries, Streams(seed, "", 0), MatchSettings([horizon], (False, False), feedback=feedback))
    record = match.play(trace)
    return {name: curve[-1] for name, curve in record.curves.side(1).items()}, match.first.agent, match.second.agent


@pytest.mark.parametrize("game", [RANDOM.with_protocol(noise=0.3), lottery(discount=0.8), lottery(deadline=3)])
@pytest.mark.parametrize("feedback", [("full", "full"), ("bandit", "uninformed"), ("uninformed", "full")])
def test_each_history_counts_the_steps_that_its_side_was_told(game, feedback):
    truth = []
    _, *agents = played(game, feedback, 400, trace=truth.append)
    for agent, kind, steps in zip(agents, feedback, (truth, [step.mirror() for step in truth]), strict=True):
        if kind == "full":
            steps = [step._replace(reward=agent.seat.rewards[step[:3]]) for step in steps]
        assert agent.steps == [step._replace(opponent_action=0) if kind == "uninformed" else step for step in steps]
        shape = agent.seat.shape
        history = agent.history
        sums = np.zeros((2, *shape))
        counts = np.zeros((2, *shape, shape[0]))
        for s, a, b, reward, after, done in agent.steps:
            sums[:, s, a, b] += reward, reward**2
            counts[:, s, a, b, after] += 1, not done
        np.testing.assert_allclose([history.reward_sums, history.reward_squares], sums, atol=1e-9)
        np.testing.assert_array_equal([history.transitions, history.counts_within_rounds.dense(shape)], counts)
        np.testing.assert_array_equal(history.visits, counts[0].sum(axis=3))
        assert len(history.counts.states) == np.count_nonzero(counts[0])


def test_rewards_are_paid_as_they_fall_only_without_full_feedback():
    def paid(feedback):
        return {step.reward for step in played(lottery(discount=0.8), feedback, 500)[1].steps}

    assert paid(("full", "full")) == paid(("full", "bandit")) == {-1, 0, 0.75}
    assert paid(("bandit", "full")) == {-1, 0, 3}


def test_noise_has_its_distribution_and_a_stream_of_its_own():
    plain, gaussian, bernoulli = (
        played(RANDOM.with_protocol(noise=noise), ("bandit", "full"), 5000)[1].steps
        for noise in (None, 0.5, "bernoulli")
    )
    assert [step[:3] for step in plain] == [step[:3] for step in gaussian] == [step[:3] for step in bernoulli]
    means, noisy, ends = (np.array([step.reward for step in steps]) for steps in (plain, gaussian, bernoulli))
    assert stats.kstest(noisy - means, stats.norm(0, 0.5).cdf).pvalue > 0.001
    low, high = RANDOM.paid_range
    assert set(ends) == {low, high}
    for half in (means < np.median(means), means >= np.median(means)):
        assert stats.ttest_rel(ends[half], means[half]).pvalue > 0.001


def test_nothing_is_paid_after_an_end():
    game = lottery(deadline=4, noise=1.0)
    after = [step.reward for step in played(game, ("bandit", "bandit"), 400)[1].steps if game.ended[step.state]]
    assert len(after) > 10
    assert not any(after)


def test_done_marks_the_clock_running_out():
    assert [step.done for step in played(lottery(deadline=3), ("full", "full"), 9)[1].steps] == [False, False, True] * 3
    steps = played(RANDOM.with_protocol(discount=0.8), ("full", "full"), 5000)[1].steps
    assert stats.binomtest(sum(step.done for step in steps), 5000, 0.2).pvalue > 0.001
    assert {step.next_state for step in steps if step.done} == {0}
    assert any(step.next_state == 0 and not step.done for step in steps)


def test_over_whole_rounds_regret_is_their_value_less_the_rewards():
    game = lottery(deadline=5, noise=0.2)
    steps = []
    figures = played(game, ("bandit", "full"), 5 * 60, trace=steps.append)[0]
    assert figures["regret"] == pytest.approx(60 * arena.solve(game).round_value - sum(step.reward for step in steps))


@pytest.mark.parametrize("noise", [None, 0.5, "bernoulli"])
@pytest.mark.parametrize("feedback", ["full", "bandit", "uninformed"])
def test_denoised_and_empirical_regret_agree_in_the_mean(feedback, noise):
    game = lottery(discount=0.8, noise=noise)
    solved = SolvedGame(game, arena.solve(game))
    players = ("q-learning", "fixed,mix=[0.8,0.2]")
    runs = [played(solved, (feedback, "full"), 400, players, seed)[0] for seed in range(150)]
    empirical, denoised = (np.array([run[name] for run in runs]) for name in ("regret", "denoised_regret"))
    assert stats.ttest_rel(empirical, denoised).pvalue > 0.001
    assert denoised.std() < empirical.std()


def reachable_arrays(root):
    seen = {}
    pending = [root]
    while pending:
        value = pending.pop()
        if id(value) not in seen and not isinstance(value, type | ModuleType | FunctionType):
            seen[id(value)] = value
            pending += [value.base] if isinstance(value, np.ndarray) else gc.get_referents(value)
    assert not any(isinstance(value, arena.Game | arena.Solution | SolvedGame | Match) for value in seen.values())
    return [value for value in seen.values() if isinstance(value, np.ndarray)]


@pytest.mark.parametrize("seat", [1, 2])
@pytest.mark.parametrize("feedback", ["bandit", "uninformed"])
def test_nothing_that_a_restricted_agent_is_handed_holds_the_mean_rewards(feedback, seat):
    pair = (feedback, "full") if seat == 1 else ("full", feedback)
    agent = played(DESCRIBED, pair, 300)[seat]
    assert all(getattr(agent.seat, name) is not None for name in ("states", "state_labels", "state_features"))
    assert (agent.seat.features is None) == (agent.seat.opponent_action_labels is None) == (feedback == "uninformed")
    for name in ("rewards", "scaled_rewards"):
        with pytest.raises(arena.InputError, match=f'feedback = "{feedback}" hides'):
            getattr(agent.seat, name)
    for array in reachable_arrays(agent):
        assert array.dtype.names is None
        assert not np.isin(np.abs(RANDOM.rewards), np.abs(array.astype(float))).any()
        assert feedback == "bandit" or not np.isin(DESCRIBED.features, array).any()


def test_an_uninformed_agent_cannot_tell_apart_opponents_whose_actions_change_nothing():
    game = arena.Game(np.tile([[0.0], [1.0]], (3, 1, 4)), np.full((3, 2, 4, 3), 1 / 3))
    one, other = (played(game, ("uninformed", "full"), 200, (Recorder, f"fixed,action={b}"))[1] for b in (0, 3))
    assert one.steps == other.steps
    assert one.seat.n_opponent_actions == 1
    for ours, theirs in zip(reachable_arrays(one), reachable_arrays(other), strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_an_agent_that_declares_a_sight_is_told_everything():
    class Seeing(Recorder):
        sees = frozenset({"algorithm"})

    _, seeing, learner = played(RANDOM.with_protocol(noise=1.0), ("uninformed", "uninformed"), 20, (Seeing, Recorder))
    assert (seeing.seat.feedback, seeing.seat.shape, learner.seat.shape) == ("full", (4, 2, 3), (4, 3, 1))
    assert [step.reward for step in seeing.steps] == [RANDOM.rewards[step[:3]] for step in seeing.steps]
