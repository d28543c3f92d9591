"""What agents are told, and in what order they are called."""

import dataclasses
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import arena
from arena.match.match import Match, MatchSettings
from arena.match.solved_game import SolvedGame
from arena.match.streams import Streams
from arena.registry.entries import resolve

GAME = {"use": "random", "states": 3, "actions": 2, "opponent_actions": 3}


def logger(log, name, *, seeing=(), steps=2, follow=False):
    class Logger(arena.PolicyAgent):
        sees = frozenset(seeing)

        def plan(self, history):
            self.saw = self.seat.opponent_policy.copy() if seeing else None
            self.policy = np.eye(self.seat.n_actions)[[history.steps // 2 % 2] * self.seat.n_states]
            log.append((name, "plan", history.steps, None if self.saw is None else float(self.saw[0, 0])))
            self.history = history
            return arena.Episode(steps=steps, follow=follow)

        def observe(self, step):
            log.append((name, "observe", self.history.steps, int(self.history.visits.sum())))

    return Logger


@pytest.mark.parametrize("seat", [1, 2])
def test_a_side_that_sees_the_policy_plans_last_and_sees_the_new_table(seat):
    log = []
    arena.play(
        GAME,
        logger(log, "spy", seeing={"policy"}, steps=None, follow=True),
        logger(log, "learner"),
        horizon=4,
        seat=seat,
    )
    observed = [[("learner", "observe", t, t), ("spy", "observe", t, t)] for t in range(5)]
    assert log == [
        *[("learner", "plan", 0, None), ("spy", "plan", 0, 1.0), *observed[1], *observed[2]],
        *[("learner", "plan", 2, None), ("spy", "plan", 2, 0.0), *observed[3], *observed[4]],
    ]


def test_two_sides_that_see_policies_each_see_the_previous_table():
    log = []
    arena.play("matching-pennies", logger(log, "a", seeing={"policy"}), logger(log, "b", seeing={"policy"}), horizon=5)
    for name in "ab":
        assert [entry[2:] for entry in log if entry[:2] == (name, "plan")] == [(0, 0.5), (2, 1.0), (4, 0.0)]


class Cycler(arena.Agent):
    played = 0

    def act(self, state):
        self.played += 1
        return int(self.played % 3 == 0)


class Recorder(arena.PolicyAgent):
    def __init__(self, seat):
        super().__init__(seat)
        self.steps = []
        self.kept = []

    def plan(self, history):
        self.kept.append((history.steps, history.visits, history.transitions, history.counts))
        return arena.Episode(steps=40)

    def observe(self, step):
        self.steps.append(step)


def test_each_side_sees_the_match_as_the_row_player():
    game = arena.make_game(GAME)
    outcome = arena.play(game, Recorder, Recorder, horizon=200)
    first = outcome.agent
    second = outcome.opponent
    assert second.steps == [arena.Step(s, b, a, -r, after) for s, a, b, r, after, _ in first.steps]
    assert [type(field) for field in first.steps[0]] == [int, int, int, float, int, bool]
    np.testing.assert_array_equal(second.seat.rewards, -game.rewards.swapaxes(1, 2))
    assert second.seat.reward_range == (-game.rewards.max(), -game.rewards.min())
    for agent in (first, second):
        for steps, visits, transitions, counts in agent.kept:  # snapshots, so still as they were
            expected = np.zeros(transitions.shape)
            for s, a, b, _, after, _ in agent.steps[:steps]:
                expected[s, a, b, after] += 1
            np.testing.assert_array_equal(transitions, expected)
            np.testing.assert_array_equal(visits, expected.sum(axis=3))
            assert len(counts.states) == np.count_nonzero(expected)  # nothing about unseen transitions


class Informed(arena.PolicyAgent):
    sees = frozenset({"model", "policy"})


def test_only_what_is_declared_is_handed_over_and_none_of_it_is_writable():
    outcome = arena.play(GAME, Informed, Recorder, horizon=50, seat=2)
    seat = outcome.agent.seat
    blind = outcome.opponent.seat
    for name in ("game", "solution", "opponent_policy"):
        with pytest.raises(AttributeError, match="declares sees"):
            getattr(blind, name)
    assert not any(isinstance(value, arena.Game | arena.Solution) for value in vars(blind).values())
    assert seat.solution.value == -arena.solve(GAME).value
    np.testing.assert_array_equal(seat.solution.bias, -arena.solve(GAME).bias)
    shared = [
        seat.rewards,
        seat.legal,
        seat.opponent_legal,
        seat.opponent_policy,
        seat.game.transitions,
        *seat.game.rows,
    ]
    shared += [seat.solution.policy, seat.solution.opponent_policy, seat.solution.bias, *outcome.opponent.kept[-1][1:3]]
    assert not any(array.flags.writeable for array in shared)
    with pytest.raises(dataclasses.FrozenInstanceError):
        seat.horizon = 1


def test_the_two_seats_have_independent_streams_even_in_self_play():
    outcome = arena.play("matching-pennies", Recorder, Recorder, horizon=4000)
    assert abs(outcome.average_reward) < 4 / 4000**0.5
    ours, theirs = (agent.seat.rng for agent in (outcome.agent, outcome.opponent))
    assert ours.random() != theirs.random()
    assert ours.bit_generator.seed_seq.entropy != theirs.bit_generator.seed_seq.entropy > 2**64
    assert ours.bit_generator.seed_seq.spawn_key == ()


def test_every_pairing_of_a_repetition_has_the_same_environment_stream():
    game = arena.Game(np.zeros((5, 2, 2)), np.full((5, 2, 2, 5), 0.2))

    def states(*players, **options):
        path = []
        arena.play(game, *players, horizon=100, trace=lambda step: path.append(step.next_state), **options)
        return path

    assert states("uniform", "psrl-zsg") == states(Cycler, "minimax-q") != states("uniform", "psrl-zsg", repetition=1)


class Scheduled(arena.PolicyAgent):
    def __init__(self, seat, *, episode: dict):
        super().__init__(seat)
        self.episode = episode
        self.plans = []

    def plan(self, history):
        self.plans.append(history.steps)
        more = self.episode.get("visit_limit")
        return arena.Episode(**self.episode | ({} if more is None else {"visit_limit": history.visits + more}))


@pytest.mark.parametrize(
    ("episode", "plans"),
    [
        ({}, [0]),
        ({"steps": 4}, [0, 4, 8]),
        ({"steps": 5.0}, [0, 5]),
        ({"visit_limit": 2}, [0, 3, 6, 9]),
        ({"visit_limit": 2.5, "steps": 2}, [0, 2, 4, 6, 8]),
        ({"visit_limit": -5}, list(range(10))),
        ({"visit_limit": 0, "min_steps": 4}, [0, 4, 8]),
        ({"visit_limit": 5, "min_steps": 2, "converged": False}, [0, 6]),
    ],
)
def test_episodes_end_when_they_say(episode, plans):
    outcome = arena.play(arena.Game([[[0]]], [[[[1]]]]), {"use": Scheduled, "episode": episode}, "uniform", horizon=10)
    assert (outcome.agent.plans, outcome.episodes) == (plans, len(plans))
    assert outcome.unconverged == (len(plans) if "converged" in episode else 0)


class Memory(NamedTuple):
    policy: np.ndarray
    rng: np.random.Generator


def imitate(memory, step):
    lean = memory.rng.random()
    memory.policy[step.next_state, step.opponent_action % 2] = lean
    memory.policy[step.next_state, 1 - step.opponent_action % 2] = 1 - lean


class InPython(arena.PolicyAgent):
    def observe(self, step):
        imitate(Memory(self.policy, self.seat.rng), step)


compiled_imitate = arena.kernel(imitate)


class Compiled(arena.PolicyAgent):
    def __init__(self, seat):
        super().__init__(seat)
        self.learn_with(compiled_imitate, Memory(self.policy, seat.rng))


@pytest.mark.parametrize("opponent", [Cycler, "psrl-zsg", "minimax-q"])
def test_a_kernel_plays_exactly_as_its_python_does(opponent):
    slow, fast = (arena.play(GAME, agent, opponent, horizon=2000).curves for agent in (InPython, Compiled))
    assert slow.equals(fast)


class Relay(arena.Team):
    def __init__(self, seat, *, members: list[arena.AgentSpec]):
        super().__init__(seat)
        self.members = [self.recruit(member) for member in members]

    def plan(self, history):
        self.hand_over(self.members[history.steps // 6 % len(self.members)])
        return arena.Episode(steps=6)


def test_a_team_gives_each_kind_of_member_its_turn():
    steps = []
    team = {"use": Relay, "members": ["fixed,action=1", Cycler, {"use": Scheduled, "episode": {"steps": 4}}]}
    outcome = arena.play("matching-pennies", team, "uniform", horizon=36, trace=steps.append)
    actions = [step.action for step in steps]
    assert actions[:12] == actions[18:30] == [1] * 6 + [0, 0, 1] * 2
    assert outcome.agent.members[2].plans == [12, 16, 30, 34]


def test_calling_python_from_the_loop_leaks_no_objects():
    class Listener(Cycler):
        def observe(self, step):
            self.last = step

    arena.play(GAME, Listener, Listener, horizon=10)
    before = sys.getallocatedblocks()
    arena.play(GAME, Listener, Listener, horizon=100_000)
    assert sys.getallocatedblocks() - before < 5000


def test_observe_is_called_after_the_kernel_of_a_base_class_and_not_in_place_of_a_subclasss():
    class Counting(Compiled):
        steps = 0

        def observe(self, step):
            self.steps += 1

    class Faster(InPython):
        def __init__(self, seat):
            super().__init__(seat)
            self.learn_with(compiled_imitate, Memory(self.policy, seat.rng))

    plain, counting, faster = (arena.play(GAME, agent, "uniform", horizon=50) for agent in (Compiled, Counting, Faster))
    assert counting.agent.steps == 50
    assert plain.regret == counting.regret == faster.regret


def test_a_subclass_observes_after_a_kernel_that_a_helper_has_set():
    def install(agent):
        agent.learn_with(compiled_imitate, Memory(agent.policy, agent.seat.rng))

    class Helped(arena.PolicyAgent):
        def __init__(self, seat):
            super().__init__(seat)
            install(self)

    class Counting(Helped):
        steps = 0

        def observe(self, step):
            self.steps += 1

    assert arena.play(GAME, Counting, "uniform", horizon=5).agent.steps == 5


def test_a_team_observes_as_well_as_its_member():
    class Listening(Relay):
        heard = 0

        def observe(self, step):
            self.heard += 1

    team = arena.play(GAME, {"use": Listening, "members": [Recorder, "uniform"]}, "uniform", horizon=12).agent
    assert (team.heard, len(team.members[0].steps)) == (12, 6)


def test_a_match_played_in_parts_is_the_match_played_whole():
    def match():
        game = arena.make_game(GAME)
        players = [resolve("agent", name, Path()) for name in ("psrl-zsg", "spy")]
        return Match(SolvedGame(game, arena.solve(game)), players, Streams(0, "", 0), MatchSettings([10, 200, 500]))

    whole = match().play()
    parts = match()
    parts.start()
    for step, passed in ((7, 0), (200, 2), (333, 2), (900, 3)):
        parts.play_until(step)
        record = parts.record()
        assert record.steps == min(step, 500)
        np.testing.assert_array_equal(record.curves.values, whole.curves.values[..., :passed])
    assert record.episodes == whole.episodes
