"""One rule has one regret against an opponent that forecasts it, however the rule is written."""

import random
from collections import Counter, defaultdict, deque
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import arena
import learners
from arena.match.faults import BadPolicy, IllegalAction
from arena.match.match import Match, MatchSettings
from arena.match.solved_game import SolvedGame
from arena.match.streams import Streams
from arena.registry.entries import resolve
from commands import write
from matches import play, regrets, traced

RPS = "rock-paper-scissors"
GAME = {"use": "random", "states": 4}


class Watcher(arena.PolicyAgent):
    """Plays uniformly, and counts the real actions that it was shown as the likeliest."""

    sees = frozenset({"policy"})
    hits = 0
    expected = None

    def observe(self, step):
        self.hits += self.expected == step.opponent_action
        self.expected = self.seat.opponent_policy[step.next_state].argmax()


@pytest.mark.parametrize(
    "agent",
    [
        learners.GreedyRemembers,
        learners.GreedyAsserts,
        learners.GreedyChoosesEarly,
        learners.GreedyWithRandom,
        learners.GreedyWithNumpy,
        learners.GreedyWithSeed,
        learners.Sarsa,
        {"use": "switcher", "members": [learners.GreedyAsserts], "period": 50},
    ],
)
@pytest.mark.parametrize(("opponent", "seat"), [("best-response", 1), ("shadow", 2)])
def test_an_epsilon_greedy_learner_loses_whenever_it_does_not_explore(agent, opponent, seat):
    outcome = play(RPS, agent, opponent, 1500, seat=seat)
    assert outcome.denoised_regret == pytest.approx(0.9 * 1500, rel=0.05)
    assert outcome.forecast == ""


def test_a_softmax_learner_has_three_quarters_of_its_tables_regret_and_is_marked():
    table = regrets(RPS, learners.SoftmaxTable, "best-response", 3000, 2).mean()
    outcomes = [play(RPS, learners.SoftmaxRemembers, "best-response", 3000, repetition=k) for k in range(5)]
    assert 0.75 < np.mean([outcome.denoised_regret for outcome in outcomes]) / table < 1.2
    assert {outcome.forecast for outcome in outcomes} == {"sampled"}


@pytest.mark.parametrize(
    ("agent", "table"),
    [(learners.SoftmaxMixes, learners.SoftmaxTable), (learners.ThompsonMixes, learners.ThompsonTable)],
)
@pytest.mark.parametrize("seat", [1, 2])
def test_probabilities_from_act_are_drawn_from_and_denoised_as_a_table_is(agent, table, seat):
    mixing, tabled = (play(GAME, one, "uniform", 300, seat=seat) for one in (agent, table))
    assert (mixing.regret, mixing.denoised_regret) == (tabled.regret, tabled.denoised_regret)
    mixing, tabled = (play(RPS, one, "best-response", 1000, seat=seat) for one in (agent, table))
    assert mixing.denoised_regret == pytest.approx(tabled.denoised_regret, rel=0.03)
    assert mixing.forecast == mixing.forecast_note == ""


def test_a_held_draw_shows_in_the_policy_and_not_in_the_algorithm():
    class Secretive(arena.Agent):
        def act(self, state):
            return np.eye(3)[self.seat.rng.integers(3)]

    assert play(RPS, Secretive, "best-response", 900).regret >= 898
    assert abs(play(RPS, Secretive, "shadow", 900).regret) < 100


def answering(answer):
    class Answers(arena.Agent):
        def act(self, state):
            return answer

    return Answers


@pytest.mark.parametrize("answer", [[0, 1, 0], (0.0, 1.0, 0.0), {1: 1.0}, np.array([0, 1, 0], np.float32)])
def test_probabilities_may_come_in_any_usual_form(answer):
    assert {step.action for step in traced(RPS, answering(answer), "best-response", 5)[1]} == {1}


@pytest.mark.parametrize(
    ("answer", "fault", "message"),
    [
        ([0.5, 0.5], IllegalAction, "one probability for each of the 3 actions"),
        (["a", "b", "c"], IllegalAction, r"act returned \['a'"),
        ({5: 1.0}, IllegalAction, r"act returned \{5"),
        (-1, IllegalAction, "act returned -1 in state 0"),
        (None, IllegalAction, "act returned None"),
        ([0.5, 0.2, 0.2], BadPolicy, "sums to 0.9"),
        ([1.5, -0.5, 0], BadPolicy, "action 1 the probability -0.5"),
        ([np.nan] * 3, BadPolicy, "the probability nan"),
    ],
)
@pytest.mark.parametrize("opponent", ["uniform", "best-response"])
def test_bad_probabilities_are_the_agents_fault(answer, fault, message, opponent):
    with pytest.raises(fault, match=message) as raised:
        play(RPS, answering(answer), opponent, 5, seat=2)
    assert "in seat 2" in raised.value.__notes__[0]


SEEDED = """
import random
import numpy as np
import arena

SHARED = np.random.default_rng(0)

def from_module():
    return SHARED.integers(3)

class Holder:
    def __init__(self):
        self.generators = {"moves": np.random.RandomState(0)}

class Seeded(arena.Agent):
    on_class = random.Random(0)

    def __init__(self, seat, *, where: str):
        super().__init__(seat)
        self.where = where
        self.rng = np.random.default_rng(0)
        self.holder = Holder()
        hidden = random.Random(1)
        self.closure = lambda: hidden.randrange(3)
        self.late = None
        random.seed(0)

    def act(self, state):
        self.late = self.late or np.random.default_rng(5)
        return {
            "attribute": lambda: self.rng.integers(3),
            "nested": lambda: self.holder.generators["moves"].randint(3),
            "class": lambda: self.on_class.randrange(3),
            "module": from_module,
            "closure": self.closure,
            "late": lambda: self.late.integers(3),
            "global": lambda: random.randrange(3),
        }[self.where]()

class SeededTable(arena.PolicyAgent):
    def __init__(self, seat):
        super().__init__(seat)
        self.rng = np.random.default_rng(0)

    def observe(self, step):
        self.policy[0] = np.eye(3)[self.rng.integers(3)]
"""


@pytest.mark.parametrize("where", ["attribute", "nested", "class", "module", "closure", "late", "global"])
def test_a_generator_is_private_however_it_was_seeded(here, where):
    write("seeded_agents.py", SEEDED)
    hits = play(RPS, f"seeded_agents.py:Seeded,where={where}", Watcher, 900).opponent.hits
    assert hits == pytest.approx(300, abs=50)


def test_a_tables_generator_is_private_too(here):
    write("seeded_agents.py", SEEDED)
    assert abs(play(RPS, "seeded_agents.py:SeededTable", "shadow", 900).regret) < 100


@dataclass(slots=True)
class Slots:
    calls: int = 0


class Bookkeeper(arena.Agent):
    """Notes each choice in every kind of container, and checks them all against what it was told."""

    def __init__(self, seat, *, starts: int = 0):
        super().__init__(seat)
        self.starts = starts
        self.told = np.zeros(seat.legal.shape, int)
        self.array = np.zeros(seat.legal.shape, int)
        self.by_pair = defaultdict(int)
        self.by_name = defaultdict(int)
        self.by_label = defaultdict(lambda: [0] * seat.n_actions)
        self.rows = [[0] * seat.n_actions for _ in range(seat.n_states)]
        self.inner = learners.Bandit(seat.n_actions)
        self.window = deque([None] * 20, maxlen=20)
        self.log = []
        self.slots = Slots()
        self.debts = Counter()
        self.steps = 0

    def act(self, state):
        self.steps += 1
        action = int(self.seat.rng.integers(3)) if self.steps > self.starts else 0
        self.array[state, action] += 1
        self.by_pair[state, action] += 1
        self.by_name[str(state), action] += 1
        self.by_label[f"state {state}"][action] += 1
        self.rows[state][action] += 1
        self.window.append((self.steps, action))
        self.log.append(action)
        self.slots.calls += 1
        self.debts[action] -= 1
        return self.inner.pull(action)

    def observe(self, step):
        s = step.state
        self.told[s, step.action] += 1
        told = self.told[s].tolist()
        assert told == self.array[s].tolist() == self.by_label[f"state {s}"] == self.rows[s]
        assert told == [self.by_pair[s, action] for action in range(3)]
        assert told == [self.by_name[str(s), action] for action in range(3)]
        assert self.inner.pulls == self.told.sum(axis=0).tolist()
        assert len(self.log) == self.steps == self.told.sum() == self.slots.calls == -self.debts.total()
        assert self.window[-1] == (self.steps, step.action)
        assert self.steps < 20 or self.window[0][0] == self.steps - 19


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("states", "starts"), [(3, 0), (3, 100), (150, 0)])
def test_what_act_writes_down_is_as_if_it_had_chosen_the_real_action_once(states, starts):
    outcome = play({"use": "random", "states": states}, {"use": Bookkeeper, "starts": starts}, Watcher, 400)
    assert outcome.forecast == "sampled"


@pytest.mark.parametrize("opponent", ["best-response", "shadow"])
@pytest.mark.parametrize("warms_up", [False, True])
def test_an_agent_may_return_an_action_at_some_steps_and_probabilities_at_others(opponent, warms_up):
    class Both(learners.GreedyMixes):
        steps = 0

        def act(self, state):
            self.steps += 1
            if warms_up:
                return random.randrange(3) if self.steps < 30 else self.mix(state)
            return [1 / 3] * 3 if random.random() < 0.1 else self.q[state].argmax()

    outcome = play(RPS, Both, opponent, 1500)
    assert outcome.denoised_regret == pytest.approx(0.9 * 1500, rel=0.05)
    assert outcome.forecast == ""


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("notes_more", [False, True])
def test_with_many_actions_the_real_one_is_written_in_if_act_keeps_nothing_else(here, notes_more):
    class Checked(learners.GreedyAsserts):
        def act(self, state):
            with open("calls", "a") as calls:
                calls.write(".")
            action = super().act(state)
            self.square = action**2 if notes_more else 0
            return action

        def observe(self, step):
            assert self.square == step.action**2 * notes_more
            super().observe(step)

    assert play({"use": "random", "states": 2, "actions": 12}, Checked, Watcher, 1000).forecast == ""
    assert (len(Path("calls").read_text()) < 8 * 1000) == (not notes_more)


@pytest.mark.parametrize("agent", [learners.ReinforceWithLists, learners.Sarsa, learners.SoftmaxMixes])
def test_the_real_agent_plays_the_same_beside_a_stand_in_and_a_match_repeats(agent):
    assert traced(GAME, agent, "uniform", 300)[1] == traced(GAME, agent, Watcher, 300)[1]
    assert traced(GAME, agent, "shadow", 300)[1] == traced(GAME, agent, "shadow", 300)[1]


@pytest.mark.parametrize("answer", [lambda: random.randrange(3), lambda: [0.2, 0.3, 0.5]])
def test_the_real_agent_is_asked_once_for_each_step(answer):
    class Counts(arena.Agent):
        calls = 0

        def act(self, state):
            self.calls += 1
            return answer()

    assert play(RPS, Counts, "best-response", 50).agent.calls == 50


@pytest.mark.parametrize("seed", range(4))
def test_the_real_agent_is_the_last_to_write_a_file(here, seed):
    class Saves(learners.SoftmaxRemembers):
        steps = 0

        def act(self, state):
            Path("acted").write_text(str(id(self)))
            return super().act(state)

        def observe(self, step):
            super().observe(step)
            self.steps += 1
            if self.steps % 7 == 0:
                Path("observed").write_text(str(id(self)))

    agent = play(GAME, Saves, "best-response", 20, seed=seed).agent
    assert Path("acted").read_text() == Path("observed").read_text() == str(id(agent))


def test_a_stand_in_that_loses_track_or_is_retired_is_reported(here):
    outcome = play(GAME, learners.ThompsonHolds, "best-response", 600, seat=2)
    assert outcome.forecast == "lost"
    assert "Return the probabilities" in outcome.forecast_note

    class Alone(learners.GreedyRemembers):
        def __init__(self, seat):
            super().__init__(seat)
            Path("lock").touch(exist_ok=False)

    with pytest.warns(UserWarning, match="retired"):
        outcome = play(RPS, Alone, "shadow", 20)
    assert outcome.forecast == "retired"
    assert "FileExistsError" in outcome.forecast_note


class FailsLate(learners.GreedyRemembers):
    def observe(self, step):
        assert self.seat._folder or self.q.min() > -0.3  # only a stand-in has no folder
        super().observe(step)


@pytest.mark.filterwarnings("ignore:a stand-in is retired")
@pytest.mark.parametrize("agent", [learners.GreedyWithRandom, learners.Sarsa, learners.SoftmaxMixes, FailsLate])
def test_wrapping_calls_at_any_step_changes_nothing(agent, tmp_path):
    def record(wraps):
        game = arena.make_game(RPS)
        players = [resolve("agent", player, Path()) for player in (agent, "best-response")]
        settings = MatchSettings([100], folders=(tmp_path, None))
        match = Match(SolvedGame(game, arena.solve(game)), players, Streams(0, "", 0), settings)
        return match.play(lambda _: wraps and match.wrap_calls(lambda call, _: lambda argument: call(argument)))

    plain = record(False)
    wrapped = record(True)
    assert plain.curves.values.tobytes() == wrapped.curves.values.tobytes()
    assert plain.forecasts == wrapped.forecasts == ("retired" * (agent is FailsLate), "")
