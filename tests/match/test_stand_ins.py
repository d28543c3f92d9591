"""What a side that sees the other's algorithm or policy is shown."""

import random
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import arena

RPS = "rock-paper-scissors"
GAME = {"use": "random", "states": 4}


def watcher(*sights):
    class Watcher(arena.Agent):
        """Plays at random, and keeps what it is shown before each step."""

        sees = frozenset(sights)

        def __init__(self, seat):
            super().__init__(seat)
            self.shown = []
            self.actual = []

        def act(self, state):
            if sights:
                self.shown.append(self.seat.opponent_policy[state].copy())
            return self.seat.rng.integers(self.seat.n_actions)

        def observe(self, step):
            self.actual.append(step.opponent_action)

    return Watcher


def watch(sight, agent, horizon=300, game=GAME, **options):
    seen = arena.play(game, watcher(sight), agent, horizon=horizon, checkpoints=1, **options).agent
    return np.array(seen.shown), np.array(seen.actual)


class ActCycle(arena.Agent):
    t = -1

    def act(self, state):
        self.t += 1
        return self.t % 3


class TableCycle(arena.PolicyAgent):
    t = 0

    def __init__(self, seat):
        super().__init__(seat)
        self.policy[:] = [1, 0, 0]

    def observe(self, step):
        self.t += 1
        self.policy[:] = np.eye(3)[self.t % 3]


class Copycat(arena.Agent):
    last = 0

    def act(self, state):
        return (self.last + state) % 3

    def observe(self, step):
        self.last = step.opponent_action


class LoadedDie(arena.Agent):
    def act(self, state):
        return self.seat.rng.choice(3, p=[0.7, 0.2, 0.1])


def team(*members, period=7):
    return {"use": "switcher", "members": list(members), "period": period}


DETERMINISTIC = [ActCycle, TableCycle, Copycat, team(ActCycle), team(Copycat, TableCycle, team(ActCycle, period=3))]


@pytest.mark.parametrize("seat", [1, 2])
@pytest.mark.parametrize("sight", ["algorithm", "policy"])
@pytest.mark.parametrize("agent", DETERMINISTIC)
def test_every_move_of_a_deterministic_agent_is_foreseen(agent, sight, seat):
    shown, actual = watch(sight, agent, seat=seat)
    np.testing.assert_array_equal(shown, np.eye(3)[actual])


@pytest.mark.parametrize(
    "agent", ["ucsg", "bayes-ucsg,patience=0.1", "minimax-q", team("ucsg", "minimax-q", period=40)]
)
def test_a_table_that_follows_from_the_history_is_the_stand_ins_too(agent):
    np.testing.assert_array_equal(watch("algorithm", agent, 1000)[0], watch("policy", agent, 1000)[0])


def test_a_private_draw_stays_private():
    class Secretive(arena.PolicyAgent):
        def plan(self, history):
            self.policy[:] = np.eye(3)[self.seat.rng.integers(3)]
            return arena.Episode(steps=1)

    shown, actual = watch("algorithm", Secretive, 3000)
    assert (shown.argmax(axis=1) == actual).mean() == pytest.approx(1 / 3, abs=0.03)
    shown, actual = watch("policy", Secretive)
    assert (shown.argmax(axis=1) == actual).all()


@pytest.mark.parametrize("sight", ["algorithm", "policy"])
def test_a_random_agent_is_forecast_by_its_frequencies(sight):
    shown, _ = watch(sight, LoadedDie, 6000, game=RPS)
    assert np.abs(shown[-500:] - [0.7, 0.2, 0.1]).max() < 0.06


@pytest.mark.parametrize("agent", [LoadedDie, "psrl-zsg", "minimax-q", team(LoadedDie, "psrl-zsg", period=50)])
def test_a_stand_in_changes_none_of_the_real_agents_numbers(agent):
    alone, *watched = (
        arena.play(GAME, agent, watcher(*sights), horizon=1000, checkpoints=10)
        for sights in ((), ("algorithm",), ("policy",))
    )
    for outcome in watched:
        assert outcome.curves.equals(alone.curves)
        assert outcome.episodes == alone.episodes


def test_both_sides_can_have_a_stand_in():
    class Knowing(ActCycle):
        sees = frozenset({"algorithm"})

        def act(self, state):
            self.shown = [*getattr(self, "shown", []), int(self.seat.opponent_policy[state].argmax())]
            return super().act(state)

    outcome = arena.play(RPS, Knowing, Knowing, horizon=9)
    assert outcome.agent.shown == outcome.opponent.shown == [0, 1, 2] * 3


class Memory(NamedTuple):
    policy: np.ndarray
    weights: np.ndarray


@arena.kernel
def reweigh(m, step):
    m.weights[0] = 1 / m.policy[0, step.action]


class Divider(arena.PolicyAgent):
    """Divides by the chance of its own action, which is 0 for a stand-in that drew another."""

    def __init__(self, seat):
        super().__init__(seat)
        self.policy[0] = np.eye(seat.n_actions)[seat.rng.integers(seat.n_actions)]
        self.learn_with(reweigh, Memory(self.policy, np.zeros(1)))


class Alone(LoadedDie):
    """Cannot be run twice at once."""

    def __init__(self, seat):
        super().__init__(seat)
        Path("lock").touch(exist_ok=False)


def test_a_stand_in_that_fails_gives_way_to_the_real_agents_frequencies(here):
    with pytest.warns(UserWarning, match="stand-in is retired.*FileExistsError"):
        shown, actual = watch("algorithm", Alone, game=RPS)
    np.testing.assert_allclose(shown[-1], np.bincount(actual[:-1]) / 299)
    misses = 0
    for seed in range(6):
        shown, actual = watch("algorithm", Divider, 5, game=RPS, seed=seed)
        misses += shown[0, actual[0]] == 0
        assert (shown[1:, actual[0]] == 1).all()
    assert misses


@pytest.mark.parametrize("agent", [ActCycle, TableCycle, team(ActCycle)])
def test_a_cycle_loses_every_step_to_a_best_response_however_it_is_written(agent):
    for seat in (1, 2):
        assert arena.play(RPS, agent, "best-response", horizon=500, seat=seat).regret == pytest.approx(500)


def test_following_waits_for_a_plan_that_was_put_off():
    class Slow(arena.PolicyAgent):
        def plan(self, history):
            return arena.Episode(visit_limit=history.visits, min_steps=5)

    for sight in ("policy", "algorithm"):

        class Follower(arena.PolicyAgent):
            sees = frozenset({sight})
            plans = ()

            def plan(self, history):
                self.plans += (history.steps,)
                return arena.Episode(follow=True)

        assert arena.play(RPS, Follower, Slow, horizon=12).agent.plans == (0, 5, 10)


@arena.kernel
def draw_globally(m, step):
    m.weights[0] = random.random() + np.random.random()  # noqa: NPY002


class GlobalDice(arena.Agent):
    def act(self, state):
        return (random.randrange(3) + np.random.randint(2)) % 3  # noqa: NPY002


class CompiledDice(arena.PolicyAgent):
    def __init__(self, seat):
        super().__init__(seat)
        self.drawn = np.zeros(1)
        self.learn_with(draw_globally, Memory(self.policy, self.drawn))


def test_the_global_generators_are_seeded_for_the_match_and_then_put_back():
    def regret(**options):
        return arena.play(RPS, GlobalDice, "fixed", horizon=2000, **options).curves.regret.tolist()

    random.seed(1)
    np.random.seed(1)  # noqa: NPY002
    assert regret() == regret() == regret(metrics=[lambda _: random.random()]) != regret(seed=1)
    assert (random.random(), np.random.random()) == (random.Random(1).random(), np.random.RandomState(1).random())  # noqa: NPY002
    drawn = [arena.play(RPS, CompiledDice, "fixed", horizon=3, seed=seed).agent.drawn[0] for seed in (0, 0, 1)]
    assert drawn[0] == drawn[1] != drawn[2]


@pytest.mark.parametrize("call", ["act", "observe"])
def test_a_stand_ins_exception_retires_it_and_ctrl_c_still_ends_the_match(here, call):
    def failing(error):
        class Second(arena.Agent):
            def __init__(self, seat):
                super().__init__(seat)
                self.fails_in = call if Path(error.__name__).exists() else ""
                Path(error.__name__).touch()

            def act(self, state):
                if self.fails_in == "act":
                    raise error
                return 0

            def observe(self, step):
                if self.fails_in == "observe":
                    raise error

        return Second

    with pytest.warns(UserWarning, match=f"(?s)raised SystemExit.*in {call}"):
        assert arena.play(RPS, failing(SystemExit), "shadow", horizon=9).forecast == "retired"
    with pytest.raises(KeyboardInterrupt):
        arena.play(RPS, failing(KeyboardInterrupt), "shadow", horizon=9)
