"""Plugins are imported as Python imports anything, and can do whatever a script can."""

import builtins
import importlib
import json
import os
import subprocess
import sys

import pytest

import arena
from arena.text import spec_text
from commands import arena_command, arena_here, write

RPS = "rock-paper-scissors"
LADDER = {"use": "matrix", "payoffs": [[0], [1], [2]]}  # the average reward is the action played
PLAIN = "import arena\nclass A(arena.Agent):\n    def act(self, state):\n        return {}\n"


def tournament(*options, code=0, env=None, **keys):
    spec = {"horizon": 10, "repetitions": 1, "games": [LADDER], "opponents": ["fixed"], "pairings": "gauntlet"} | keys
    return arena_command(
        "tournament", write("spec.toml", spec_text(spec)), "--workers", 1, *options, code=code, env=env
    )


def rewards():
    return arena.load("runs/spec").matches.groupby("agent", observed=True).average_reward.mean().to_dict()


def test_pickles_pools_threads_relative_imports_and_isinstance_work(here):
    source = """
        import collections, multiprocessing, pickle, threading
        from concurrent.futures import ProcessPoolExecutor
        import arena
        Move = collections.namedtuple("Move", "action")
        def double(x):
            return 2 * x
        class Pickles(arena.Agent):
            def act(self, state):
                assert type(self).__module__ == "ways"
                return pickle.loads(pickle.dumps(Move(1))).action
        class Pool(arena.Agent):
            def __init__(self, seat, *, method: str):
                with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
                    self.action = pool.submit(double, 1).result()
            def act(self, state):
                return self.action
    """
    write("ways.py", source)
    write("team/__init__.py", "")
    write("team/moves.py", "MOVE = 2")
    write("team/agent.py", "from . import moves\n" + PLAIN.format("moves.MOVE"))
    write("measures.py", "from ways import Pickles\ndef pickles(c): return isinstance(c.agent, Pickles)")
    agents = [
        "ways.py:Pickles",
        "ways.py:Pool,method=fork",
        "ways:Pool,method=spawn",
        "team/agent.py:A",
        "team.agent:A",
    ]
    tournament(agents=agents, metrics=["measures.py:pickles"])
    matches = arena.load("runs/spec").matches
    assert (list(matches.average_reward), list(matches.pickles)) == ([1, 2, 2, 2, 2], [1, 0, 0, 0, 0])


def test_a_metric_knows_the_class_of_an_instance_that_has_a_private_import(here):
    write("counting.py", PLAIN.format("A.n % 3").replace("        return", "        A.n += 1; return") + "    n = 0")
    write("measures.py", "import counting\ndef calls(c): return counting.A.n * isinstance(c.agent, counting.A)")
    tournament(agents=["counting.py:A"], games=[RPS], self_play=True, metrics=["measures.py:calls"])
    assert set(arena.load("runs/spec").matches.calls) == {10}


def test_a_plugin_that_changes_no_variable_is_imported_once_in_a_worker(here):
    head = "import os\nfrom random import choice\nwith open('imports.txt', 'a') as log: print(os.getpid(), file=log)\n"
    write("calm.py", head + PLAIN.format("choice([0, 1])"))
    write("busy.py", "calls = []\n" + PLAIN.format("calls.append(0) or 0"))
    tournament(agents=["calm.py:A", "busy.py:A"], games=[RPS], repetitions=3, self_play=True, pairings="round-robin")
    processes = (here / "imports.txt").read_text().split()
    assert len(processes) == len(set(processes)) > 1  # the command, and its workers


def test_a_plugin_that_cannot_be_imported_twice_gets_new_processes(here):
    write("site-packages/catalogue.py", "names = set()\ndef register(name):\n    assert not names\n    names.add(name)")
    write(
        "once.py",
        "import catalogue\ncatalogue.register('a')\ncalls = []\n" + PLAIN.format("calls.append(0) or len(calls) // 6"),
    )
    env = os.environ | {"PYTHONPATH": str(here / "site-packages")}
    tournament(agents=["once.py:A"], repetitions=2, env=env)
    assert list(arena.load("runs/spec").matches.average_reward) == [0.5, 0.5]


def test_namesakes_each_get_their_own_helpers(here):
    head = (
        "import importlib, os, sys\nsys.path.insert(0, os.path.join(os.path.dirname(__file__), 'lib'))\nimport deep\n"
    )
    for action, folder in enumerate("abc"):
        write(f"{folder}/lib/deep.py", f"MOVE = {action}")
        write(f"{folder}/statistics.py" if action else "a/other.py", f"MOVE = {action}")
        late = "importlib.import_module('statistics').MOVE" if action else "0"
        write(f"{folder}/{'bot' if action else 'first'}.py", head + PLAIN.format(f"min(deep.MOVE, {late})"))
    write("d/agent.v2.py", "import random\n" + PLAIN.format("random.choice([1])"))
    write("d/random.py", "")
    write("e/lib/deep.py", "MOVE = 2")
    write("e/last.py", head + PLAIN.format("deep.MOVE"))
    agents = ["a/first.py:A", "b/bot.py:A", "c/bot.py:A", "d/agent.v2.py:A", "e/last.py:A"]
    tournament(agents=agents)
    assert rewards() == dict(zip(agents, [0, 1, 2, 1, 2], strict=True))


def test_a_namesake_s_pickle_finds_its_own_classes(here):
    loads = "import model, pickle\nwith open(model.__file__ + '.saved', 'rb') as file: NET = pickle.load(file)\n"
    for action in range(3):
        write(f"{action}/model.py", f"class Net:\n    action = {action}")
        (here / f"{action}/model.py.saved").write_bytes(b"cmodel\nNet\n(tR.")
        write(f"{action}/bot.py", loads + PLAIN.format("NET.action"))
    tournament(agents=["*/bot.py:A"], repetitions=2)
    assert rewards() == {"0": 0, "1": 1, "2": 2}


def test_an_installed_package_has_one_copy_of_its_classes_and_may_name_its_hooks_freely(here):
    hooks = """
@arena.hookimpl(specname="arena_agents")
def first_agents():
    return {"moody": A}
@arena.hookimpl
def arena_metrics():
    return {"bold": lambda checkpoint: isinstance(checkpoint.agent, A) and checkpoint.agent.mood is Mood.VERY_BOLD}
"""
    write("site/moods/kinds.py", PARAMETERS.replace("        bold =", "        self.mood = mood\n        bold ="))
    write("site/moods/__init__.py", "import arena\nfrom .kinds import A, Mood\n" + hooks)
    write("site/moods-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: moods\nVersion: 1")
    write("site/moods-1.dist-info/entry_points.txt", "[arena]\nmoods = moods")
    tournament(agents=["moody", "moody,mood=very-bold"], env=os.environ | {"PYTHONPATH": str(here / "site")})
    matches = arena.load("runs/spec").matches
    assert (list(matches.average_reward), list(matches.bold)) == ([0, 1], [0, 1])


def test_a_python_that_is_reached_through_a_link_is_still_a_library(here):
    (here / "link").symlink_to(sys.base_prefix)
    script = "import arena\nclass A(arena.Agent):\n    def act(self, state): return 0\n"
    script += "print(arena.play('rock-paper-scissors', A, 'best-response', horizon=50).regret)"
    linked = os.environ | {"PYTHONHOME": str(here / "link")}
    assert float(subprocess.check_output([sys.executable, "-W", "error::UserWarning", "-c", script], env=linked)) == 50


def test_the_interpreter_is_left_as_it_is(here):
    before = (
        builtins.__import__,
        importlib.import_module,
        type(os.environ),
        list(sys.meta_path),
        sys.modules["__main__"],
    )
    during = []

    class Looks(arena.Agent):
        def act(self, state):
            during.append(
                (builtins.__import__, importlib.import_module, type(os.environ), sys.meta_path, sys.modules["__main__"])
            )
            return 0

    arena.play(RPS, Looks, f"{write('plain.py', PLAIN.format(0))}:A", horizon=1)
    assert during == [before]


NOTEBOOK = """
import dataclasses, enum, pickle, typing
import arena
if typing.TYPE_CHECKING:
    from elsewhere import Unknown
LEARNT = [0]
class Side(enum.Enum):
    LOW, HIGH = "low", "high"
@dataclasses.dataclass(frozen=True)
class Place:
    side: Side
class Trains(arena.Agent):
    last: int = 0
    def act(self, state: "Unknown") -> int:
        LEARNT[0] = 1
        return 0
class Uses(arena.Agent):
    def act(self, state):
        return LEARNT[0]
class Reads(arena.Agent):
    def act(self, state):
        place = pickle.loads(pickle.dumps(self.seat.states[state]))
        return int(isinstance(place, Place) and place.side is Side.HIGH)
def ladder(rng):
    rule = lambda place, a, b: arena.Transition(place, reward=a)
    return arena.game_from_rules(Place(Side.HIGH), rule, actions=[0, 1], opponent_actions=[0])
"""


def test_a_notebook_keeps_its_variables_and_its_classes_reach_a_worker(here):
    script = f"""{NOTEBOOK}
arena.play(ladder, Trains, "uniform", horizon=10)
print(LEARNT, arena.play(ladder, Uses, "uniform", horizon=10).average_reward)
LEARNT[0] = 0
spec = dict(horizon=10, repetitions=2, games=[ladder], agents=[Trains, Uses, Reads], opponents=["uniform"])
print(*arena.run(spec | dict(pairings="gauntlet"), workers=1).matches.average_reward, LEARNT)
"""
    done = subprocess.run([sys.executable, write("notebook.py", script)], capture_output=True, text=True)
    assert done.stdout.splitlines() == ["[1] 1.0", "0.0 0.0 1.0 0.0 0.0 1.0 [0]"], done.stderr


def test_a_game_s_states_have_the_classes_that_the_agent_imports(here):
    write("world.py", NOTEBOOK)
    tournament(games=["world.py:ladder"], agents=["world.py:Trains", "world.py:Reads"], repetitions=2)
    assert rewards() == {"world.py:Trains": 0, "world.py:Reads": 1}


PARAMETERS = """
from __future__ import annotations
import dataclasses, enum, typing
import arena
if typing.TYPE_CHECKING:
    from collections.abc import Sequence
    from elsewhere import Unknown
class Mood(enum.Enum):
    CALM = enum.auto()
    VERY_BOLD = enum.auto()
@dataclasses.dataclass(frozen=True)
class Plan:
    move: int = 0
    mood: Mood = Mood.CALM
class A(arena.Agent):
    def __init__(
        self, seat, *, mood: Mood = Mood.CALM, plan: Plan = Plan(), cap: int | None = 0,
        weights: Sequence[float] = (1.0,), other: Unknown = None,
    ):
        bold = mood is Mood.VERY_BOLD or plan.mood is Mood.VERY_BOLD
        self.action = bold + plan.move + (cap is None) + (len(weights) > 1)
    def act(self, state):
        return self.action
"""


@pytest.mark.parametrize(
    ("settings", "action"),
    [
        ("", 0),
        (",mood=very-bold", 1),
        (",cap=None", 1),
        (',plan={move=1,mood="very_bold"}', 2),
        (",weights=[1,2]", 1),
    ],
)
def test_enums_dataclasses_and_none_are_parameters(here, settings, action):
    write("moods.py", PARAMETERS)
    assert arena.play(LADDER, f"moods.py:A{settings}", "fixed", horizon=1).average_reward == action


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("plan={mvoe=1}", 'plan has no field "mvoe"'),
        ("other=1", 'the type hint of "other" in A cannot be read'),
        ("mood=sad", 'mood is \'sad\', but should be "CALM" or "VERY_BOLD"'),
    ],
)
def test_a_wrong_parameter_is_named(here, settings, message):
    write("moods.py", PARAMETERS)
    assert message in arena_here("match", RPS, f"moods.py:A,{settings}", "fixed", code=2).stderr


def test_the_listed_defaults_can_be_written_in_a_spec(here):
    write("moods.py", PARAMETERS)
    listed = {
        found["name"]: found for found in json.loads(arena_here("list", "moods.py:A", "--json").stdout)["parameters"]
    }
    assert (listed["mood"]["type"], listed["cap"]["type"]) == ('"CALM" or "VERY_BOLD"', 'int or "none"')
    defaults = {name: found["default"] for name, found in listed.items() if name != "other"}
    assert defaults == {"mood": "CALM", "plan": {"move": 0, "mood": "CALM"}, "cap": 0, "weights": [1.0]}
    assert arena.play(LADDER, {"use": "moods.py:A", **defaults}, "fixed", horizon=1).average_reward == 0
    assert '"none"' in arena_here("list", "moods.py:A").stdout


def test_every_entry_that_cannot_be_loaded_is_named_at_once_without_arena_s_frames(here):
    write("lacks.py", "import no_such_library")
    write("hangs.py", "import time\nwhile True:\n    try: time.sleep(1)\n    except Exception: pass")
    write("typo.py", "class A(:")
    spec = {
        "horizon": 1,
        "timeout": 0.3,
        "games": [RPS],
        "agents": ["lacks.py:A", "hangs.py:A", "typo.py:A", "nobody:A"],
    }
    said = arena_here("tournament", write("spec.toml", spec_text(spec)), code=2).stderr
    for part in [
        "4 entries cannot be loaded",
        "agents[0]: lacks.py cannot be imported: ModuleNotFoundError: No module named 'no_such_library'",
        "agents[1]: importing hangs.py took over 0.3 s, the spec's timeout",
        "agents[2]: typo.py cannot be imported: SyntaxError",
        'agents[3]: there is no module "nobody"',
    ]:
        assert part in said
    assert [line for line in said.splitlines() if line.startswith("  File") and str(here) not in line] == []


def test_each_side_of_each_match_has_a_folder_and_a_stand_in_s_is_thrown_away(here):
    body = "(self.seat.folder / 'note.txt').write_text(str(len(list(self.seat.folder.iterdir())))) and 0"
    write("saves.py", PLAIN.format(body))
    tournament(agents=["saves.py:A"], games=[RPS], opponents=["shadow"], repetitions=2, horizon=1)
    notes = sorted((here / "runs/spec/files").rglob("note.txt"))
    assert [note.parent.parent.name for note in notes] == [f"repetition-{r}-seat-{s}" for r in (0, 1) for s in (1, 2)]
    assert {note.read_text() for note in notes} == {"0"}
