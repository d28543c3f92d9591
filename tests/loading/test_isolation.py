"""Each instance of a plugin gets the numbers that it would get alone in a fresh process."""

import importlib
import os
import pickle
import random
import sys

import pytest

import arena
import habits
from arena.text import spec_text
from commands import arena_command, write

pytestmark = pytest.mark.slow

RPS = "rock-paper-scissors"
AGENT = "import arena\nclass A(arena.Agent):\n    n = 0\n    def act(self, state):\n        {}\n"
TABLES = [cls.__name__ for cls in habits.LIKE_OWN_TABLE]


def by_file(name):
    return f"{habits.__file__}:{name}"


def in_memory(name):
    return getattr(habits, name)


either_way = pytest.mark.parametrize("entry", [by_file, in_memory])


def regret(game, agent, opponent, **options):
    return arena.play(game, agent, opponent, horizon=600, **options).regret


@pytest.fixture(autouse=True)
def untouched():
    """`arena.play` leaves what it learns on the user's own classes, as any Python program would."""
    yield
    importlib.reload(habits)


@either_way
@pytest.mark.parametrize("name", TABLES)
def test_two_instances_in_one_match_do_not_share_a_table(entry, name):
    expected = regret("random", entry("OwnTable"), entry("OwnTable"), seat=2)
    assert regret("random", entry(name), entry(name), seat=2) == expected


@either_way
def test_a_tournament_gives_the_same_numbers_however_the_table_is_kept(entry, here):
    agents = [{"use": entry(name), "name": name} for name in ("OwnTable", *TABLES)]
    spec = {"horizon": 450, "repetitions": 2, "games": ["random"], "agents": agents}
    if entry is by_file:  # whose workers are forks
        arena_command("tournament", write("tournament.toml", spec_text(spec)), "--workers", 1)
    matches = (arena.load("runs/tournament") if entry is by_file else arena.run(spec, workers=1)).matches
    assert len(matches) == 2 * 8 * 7 * 2
    for (repetition, seat), rows in matches.groupby(["repetition", "seat"]):
        alone = arena.play("random", habits.OwnTable, habits.OwnTable, horizon=450, repetition=repetition, seat=seat)
        assert set(rows.regret) == {alone.regret}


def test_a_variable_that_is_changed_and_changed_back_is_not_shared(here):
    source = """
        import arena
        pending = []
        class A(arena.Agent):
            def act(self, state):
                pending.append(state)
                return len(pending) - 1
            def observe(self, step):
                pending.pop()
    """
    write("mine.py", source)
    spec = {"horizon": 100, "repetitions": 2, "games": [RPS], "agents": ["mine.py:A"], "self_play": True}
    assert set(arena.run(spec, workers=1).matches.average_reward) == {0}


@either_way
def test_seats_and_stand_ins_do_not_share_a_module(entry):
    assert arena.play(RPS, entry("ModuleMemory"), entry("ModuleMemory"), horizon=1000).average_reward == 0
    exploited = regret(RPS, entry("OwnMemory"), entry("Forecaster"))
    assert regret(RPS, entry("ModuleMemory"), entry("Forecaster")) == exploited > 500


@either_way
def test_a_metric_sees_the_state_of_the_agent_that_it_measures(entry, here):
    spec = {"horizon": 50, "repetitions": 2, "games": [RPS], "metrics": [entry("commonest")], "self_play": True}
    matches = arena.run(spec | {"agents": [entry("ModuleMemory")], "opponents": ["fixed"]}, workers=1).matches
    assert set(matches[matches.opponent == "fixed"].commonest) == {50}
    assert set(matches[matches.opponent != "fixed"].commonest) == {17}


@either_way
def test_global_random_numbers_follow_the_seed(entry, here):
    state = random.getstate()
    first, again, other = (regret(RPS, entry("Dice"), "fixed", repetition=number) for number in (0, 0, 1))
    assert (first == again != other, random.getstate()) == (True, state)
    spec = {"horizon": 600, "repetitions": 2, "games": [RPS, entry("lottery"), entry("counted")], "agents": ["uniform"]}
    matches = arena.run(spec | {"opponents": ["fixed"]}, workers=1).matches.query("seat == 1")
    values = [arena.solve(entry("lottery"), repetition=repetition).value for repetition in (0, 1)]
    assert list(matches[matches.game.str.endswith("lottery")].value) == values != values[::-1]
    assert list(matches[matches.game.str.endswith("counted")].value) == [1, 1]
    matches = arena.run(spec | {"games": [RPS], "agents": [entry("Dice")], "opponents": ["fixed"]}, workers=2).matches
    assert list(matches.query("seat == 1").regret) == [first, other]


def test_play_uses_the_class_itself_and_keeps_what_it_logs():
    log = []

    class Logger(arena.Agent):
        def act(self, state):
            log.append(state)
            return int(len(log) > 3)

    for reward in (0.25, 1):
        outcome = arena.play("matrix,payoffs=[[0,0],[1,1]]", Logger, Logger, horizon=4)
        assert (outcome.average_reward, type(outcome.agent), type(outcome.opponent)) == (reward, Logger, Logger)
    assert log == [0] * 8


def test_an_agent_from_a_file_can_be_pickled_after_its_match():
    agent = arena.play(RPS, by_file("OwnMemory"), "fixed", horizon=5).agent
    assert pickle.loads(pickle.dumps(agent)).seen == [5, 0, 0]


def test_a_generator_starts_afresh_in_a_file_and_cannot_be_copied_in_memory(here):
    source = "moves = (int(i > 2) for i in range(99))\n" + AGENT.format("return next(moves)")
    spec = {"horizon": 4, "repetitions": 3, "games": ["matrix,payoffs=[[0],[1]]"], "opponents": ["fixed"]}
    assert set(arena.run(spec | {"agents": [f"{write('a.py', source)}:A"]}, workers=1).matches.average_reward) == {0.25}
    exec(source, namespace := {"__name__": "notebook"})
    with pytest.raises(arena.InputError, match=r"notebook\.moves holds a generator"):
        arena.play(RPS, namespace["A"], namespace["A"])


def test_a_helper_that_is_imported_in_act_belongs_to_its_own_instance(here):
    for folder, step in (("a", 1), ("b", 2)):
        write(f"{folder}/tally.py", f"count, STEP = 0, {step}")
        source = """
            import arena
            class A(arena.Agent):
                def act(self, state):
                    import tally
                    tally.count += tally.STEP
                    return tally.count % 3
        """
        write(f"{folder}/mine.py", source)
    spec = {"horizon": 4, "repetitions": 2, "games": [RPS], "agents": ["a/mine.py:A", "b/mine.py:A"], "self_play": True}
    matches = arena.run(spec, workers=1).matches
    # Paper, scissors, rock and paper meet scissors, paper, rock and scissors.
    expected = {("a", "a"): 0, ("b", "b"): 0, ("a", "b"): -0.25, ("b", "a"): 0.25}
    assert all(row.average_reward == expected[row.agent[0], row.opponent[0]] for row in matches.itertuples())


def test_installed_code_is_kept_apart_too_and_state_in_a_library_is_a_fault(here):
    counter = AGENT.format("A.n += 1; return int(A.n > 5)")
    write("site-packages/base.py", counter)
    write("site-packages/plug.py", counter + "@arena.hookimpl\ndef arena_agents(): return {'plug': A}")
    write("site-packages/plug-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: plug\nVersion: 1")
    write("site-packages/plug-1.dist-info/entry_points.txt", "[arena]\nplug = plug")
    write("site-packages/library.py", "calls = []")
    write("mine.py", "import base\nclass Derived(base.A): pass")
    write("leaky.py", counter.replace("A.n += 1", "from library import calls; calls.append(0); A.n = len(calls)"))
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(here / "site-packages"), *sys.path])}
    spec = {"horizon": 10, "repetitions": 2, "games": ["matrix,payoffs=[[0,0],[1,1]]"], "self_play": True}
    arena_command("tournament", write("s.toml", spec_text(spec | {"agents": ["plug", "mine.py:Derived"]})), env=env)
    assert set(arena.load("runs/s").matches.average_reward) == {0.5, -0.5}
    arena_command(
        "tournament", write("t.toml", spec_text(spec | {"agents": ["leaky.py:A"]})), "--workers", 1, env=env, code=1
    )
    faults = arena.load("runs/t").matches
    assert set(faults.status) == {"carries state"}
