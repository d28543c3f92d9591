"""Ways in which old or foreign code could stand in for an agent's own. The average reward is the action played."""

import os
import re
import shutil
import subprocess
import sys
import textwrap

import pytest

import arena
from commands import ARENA, arena_command, running, stored_keys, wait_until, write

pytestmark = pytest.mark.slow

GAME = {"use": "matrix", "payoffs": [[0], [1]]}
SPEC = 'horizon = 100\nrepetitions = 1\ngames = ["matrix,payoffs=[[0],[1]]"]\nagents = {}\nopponents = ["uniform"]'
SPEC += '\npairings = "gauntlet"'
AGENT = "import arena\nclass A(arena.Agent):\n    action = 0\n    def act(self, state):\n        return self.action\n"


def played(*agents, **options):
    arena_command("tournament", write("spec.toml", SPEC.format(list(agents))), "--workers", 1, **options)
    return rewards(*agents)


def rewards(*agents):
    matches = arena.load("runs/spec").matches
    return [round(matches[matches.agent == agent].average_reward.mean()) for agent in agents]


def script(text, *arguments):
    done = subprocess.run([sys.executable, "-B", write("script.py", text), *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_kernels_of_one_name_cached_by_different_processes_stay_apart(here):
    source = "import arena\n@arena.kernel\ndef f():\n    return {}\n"
    names = []
    for action in (0, 1):
        write(f"v{action}/kern.py", source.format(action))
        code = "import kern; kern.f(); print(kern.f.overloads[()].fndesc.mangled_name)"
        names += [subprocess.check_output([sys.executable, "-c", code], cwd=f"v{action}", text=True)]
    assert names[0] != names[1]


def test_a_constant_changed_at_run_time_cannot_poison_the_cache(here, monkeypatch):
    monkeypatch.setenv("ARENA_CACHE_DIR", str(here / "cache"))
    source = """
        import arena
        N = 0
        @arena.kernel
        def inner():
            return N
        @arena.kernel
        def outer():
            return inner()
    """
    write("kern.py", source)
    text = "import kern, sys\nif sys.argv[1:]: kern.inner()\nkern.N = 1\nprint(kern.outer())"
    assert [script(text, "compiles the helper first"), script(text)] == [["0"], ["1"]]


def test_a_file_that_only_imports_its_agent_is_watched(here):
    write("core.py", AGENT.replace("self.action", "SETTINGS[0]") + "SETTINGS = [0]")
    for action in (0, 1):
        write("exp.py", f"from core import A, SETTINGS\nSETTINGS[0] = {action}")
        assert played("exp.py:A") == [action]


def test_a_helper_with_the_name_of_a_standard_module_is_watched(here):
    write("lab/mine.py", "import sched\n" + AGENT.replace("self.action", "sched.ACTION"))
    for action in (0, 1):
        write("lab/sched.py", f"ACTION = {action}")
        assert played("lab/mine.py:A") == [action]


READERS = """
import importlib, os, pathlib, arena
HERE = pathlib.Path(__file__).parent
FROM_ENVIRONMENT, FROM_FILE = int(os.environ.get("ACTION", 0)), int((HERE / "weights.txt").read_text())

class Environment(arena.Agent):
    def act(self, state): return FROM_ENVIRONMENT

class DataFile(arena.Agent):
    def act(self, state): return FROM_FILE

class Imported(arena.Agent):
    def __init__(self, seat, *, strategy: str = "greedy"):
        self.module = importlib.import_module(f"strategies.{strategy}")
    def act(self, state): return self.module.ACTION

class Linked(arena.Agent):
    def __init__(self, seat, *, folder: pathlib.Path = pathlib.Path("data")):
        self.action = int((folder / "linked/deep.txt").read_text())
    def act(self, state): return self.action
"""


def test_what_a_plugin_reads_as_it_loads_or_is_built_is_watched_and_named(here):
    write("readers.py", READERS)
    (here / "data").mkdir()
    (here / "data/linked").symlink_to(here / "elsewhere")
    agents = [f"readers.py:{name}" for name in ("Environment", "DataFile", "Imported", "Linked")]
    for action in "01":
        for file, text in [("weights.txt", ""), ("strategies/greedy.py", "ACTION = "), ("elsewhere/deep.txt", "")]:
            write(file, text + action)
        env = os.environ | {"ACTION": action}
        said = arena_command("tournament", write("spec.toml", SPEC.format(agents)), "--workers", 1, env=env).stderr
        assert rewards(*agents) == [int(action)] * 4
    for cause in [
        "for readers.py:DataFile: the file weights.txt",
        "the parameter folder",
        "the file strategies/greedy.py",
    ]:
        assert cause in said
    assert "--run 1" in said


LATE = """
import concurrent.futures, importlib, os, pathlib, arena

class Late(arena.Agent):
    def __init__(self, seat, *, source: str):
        self.source, self.steps = source, 0

    def act(self, state):
        self.steps += 1
        if self.steps <= 300:
            return 0
        if self.source == "module":
            return importlib.import_module("la" + "te").ACTION
        if self.source == "threads":
            with concurrent.futures.ThreadPoolExecutor(4) as pool:
                return int(max(pool.map(pathlib.Path.read_text, [pathlib.Path("late.txt")] * 4)))
        if self.source == "file":
            return int(open("late.txt").read())
        return len(os.listdir("late")) - 1 if self.source == "folder" else int(os.getenv("LATE"))
"""


def test_what_a_plugin_reads_only_late_in_a_match_is_watched_until_the_change_is_undone(here, monkeypatch, capsys):
    write("mine.py", LATE)
    sources = ("threads", "file", "folder", "variable", "module")
    agents = [{"use": "mine.py:Late", "source": source} for source in sources]
    spec = {"horizon": 400, "repetitions": 1, "games": [GAME], "agents": agents, "opponents": ["fixed"]}
    for action, stored in [(0, 5), (1, 10), (0, 10)]:
        shutil.rmtree("late", ignore_errors=True)
        for file, text in [
            ("late.py", f"ACTION = {action}"),
            ("late.txt", str(action)),
            ("late/0", ""),
            (f"late/{action}", ""),
        ]:
            write(file, text)
        monkeypatch.setenv("LATE", str(action))
        assert set(arena.run(spec | {"pairings": "gauntlet"}, workers=1).matches.average_reward) == {action / 4}
        assert len(stored_keys("runs/tournament")) == stored
    assert re.search(r"the last run, for mine.py:Late\(source=file\): the file late.txt", capsys.readouterr().err)


def test_a_plugin_may_extend_the_import_path_set_variables_and_keep_a_cache_on_disk(here):
    write("lib/picker.py", "ACTION = 1")
    head = """
        import os, pathlib, sys
        sys.path.append(str(pathlib.Path(__file__).parent / "lib"))
        os.environ.setdefault("PICKER_THREADS", "1")
        import pandas, picker
        if (cache := pathlib.Path("cache.txt")).exists():
            cache.read_text()
        else:
            cache.write_text("slow to compute")
    """
    write("mine.py", textwrap.dedent(head) + AGENT.replace("self.action", "picker.ACTION"))
    assert script(f"import arena\n{RUN}\nrun('mine.py:A')") == ["1"]
    said = arena_command(
        "tournament", write("tournament.toml", SPEC.format(["mine.py:A"]).replace("100", "10")), "--dry-run"
    )
    assert "Would play 0 matches" in said.stdout


LIBRARY = """
import functools, importlib.metadata, os, tempfile
@functools.cache
def setting():
    list(importlib.metadata.distributions()), tempfile.gettempdir()
    return int(open(os.environ["SETTINGS"]).read())
"""


def test_settings_that_a_library_reads_once_in_a_process_are_watched_and_cause_no_refusal(here, monkeypatch):
    """As matplotlib's are. The script has used the library before, and its worker has not."""
    write("site-packages/library.py", LIBRARY)
    write("mine.py", "import library\n" + AGENT.replace("action = 0", "action = library.setting()"))
    monkeypatch.setenv("PYTHONPATH", str(here / "site-packages"), prepend=os.pathsep)
    monkeypatch.setenv("SETTINGS", str(here / "settings"))
    for action, before, stored in [("0", "library.setting()", 1), ("0", "", 1), ("1", "", 2)]:
        write("settings", action)
        write(f"unrelated-{action}{before}.txt", "")
        assert script(f"import arena, library\n{before}\n{RUN}\nrun('mine.py:A')") == [action]
        assert len(stored_keys("runs/tournament")) == stored


def test_a_run_keeps_the_text_that_it_began_with(here):
    write("helper.py", "ACTION = 0")
    body = "A.action += 1; A.action == 90 and open('helper.py', 'w').write('ACTION = 1'); return helper.ACTION"
    write("mine.py", "import helper\n" + AGENT.replace("return self.action", body))
    spec = write("spec.toml", SPEC.format(["mine.py:A"]).replace("repetitions = 1", "repetitions = 3"))
    for action in (0, 1):
        arena_command("tournament", spec, "--workers", 1)
        assert set(arena.load("runs/spec").matches.average_reward) == {action}


def test_a_metric_is_played_for_only_if_the_spec_names_it(here):
    write("mine.py", "def steps(checkpoint): return checkpoint.step\ndef twice(checkpoint): return 2 * checkpoint.step")
    spec = {"horizon": 9, "repetitions": 1, "games": [GAME], "agents": ["fixed"], "opponents": ["uniform"]}
    for metrics, stored in [(["steps"], 1), ([], 1), (["twice", "steps"], 2), (["twice"], 2)]:
        matches = arena.run(spec | {"metrics": [f"mine.py:{name}" for name in metrics]}, workers=1).matches
        assert [matches[name][0] for name in metrics] == [{"steps": 9, "twice": 18}[name] for name in metrics]
        assert len(stored_keys("runs/tournament")) == stored


RUN = f"""
def run(agent):
    spec = dict(horizon=10, repetitions=1, games=[{GAME}], agents=[agent], opponents=["uniform"])
    print(round(arena.run(spec, workers=1).matches.average_reward[0]))
"""


def test_an_imported_class_is_played_as_it_is_in_memory(here):
    write("agent.py", AGENT.replace("self.action", "self.action + SHIFT") + "SHIFT = 0")
    text = f"import arena, agent\n{RUN}\nrun(agent.A)\nagent.A.action = 1\nrun(agent.A)\nagent.SHIFT = -1\nrun(agent.A)"
    assert script(text) == ["0", "1", "0"]


def test_a_value_that_a_class_reaches_indirectly_is_played_as_it_is_in_memory(here):
    write("config.py", "ACTION = 0")
    text = """
import arena, config, functools, importlib
def schedule(): return schedule.action
@functools.cache
def cached(): return config.ACTION
class A(arena.Agent):
    def act(self, state):
        import config
        return config.ACTION
class B(arena.Agent):
    def act(self, state): return getattr(importlib.import_module("con" + "fig"), "ACT" + "ION")
class C(arena.Agent):
    def act(self, state): return schedule()
class D(arena.Agent):
    def act(self, state): return cached()
class E(arena.Agent):
    def act(self, state): return globals()["LE" + "VEL"]
def main():
    global LEVEL
    for action in (0, 1):
        config.ACTION = schedule.action = LEVEL = action
        spec = dict(horizon=9, repetitions=1, games=[GAME], agents=[A, B, C, D, E], opponents=["uniform"])
        spec["pairings"] = "gauntlet"
        print(*set(arena.run(spec, workers=1).matches.average_reward))
        print(*{arena.play(GAME, cls, "uniform", horizon=9).average_reward for cls in (A, B, C, E)})
"""
    assert script(f"{text}GAME = {GAME}\nmain()") == ["0.0", "0.0", "1.0", "1.0"]


def test_what_cannot_be_sent_to_a_worker_is_named(here):
    with open("log.txt", "w") as log:

        class Writer(arena.PolicyAgent):
            def observe(self, step):
                print(step, file=log)

        with pytest.raises(arena.InputError, match="log holds a TextIOWrapper, which cannot be copied"):
            arena.run({"horizon": 5, "games": [GAME], "agents": [Writer, "fixed"]})


def test_a_helper_module_is_played_as_it_is_in_memory_even_if_it_holds_a_lock(here):
    write("util.py", "import threading\nLOCK = threading.Lock()\nACTION = 0\ndef choose(): return ACTION")
    write("agent.py", "import util\n" + AGENT.replace("self.action", "util.choose()"))
    assert script(f"import arena, agent, util\n{RUN}\nrun(agent.A)\nutil.ACTION = 1\nrun(agent.A)") == ["0", "1"]


def test_a_dataclass_from_a_script_can_be_a_parameter(here):
    text = f"import dataclasses\n@dataclasses.dataclass\nclass Config:\n    action: int = 0\n{AGENT}"
    text += "    def __init__(self, seat, *, config: Config):\n        self.action = config.action\n"
    assert script(f"{text}{RUN}\nrun(dict(use=A, config=Config(1)))") == ["1"]


def test_enumerations_and_single_dispatch_in_a_script_reach_a_worker(here):
    text = """
import arena, enum, functools
class Move(enum.IntEnum):
    LOW, HIGH = 0, 1
@functools.singledispatch
def number(value): return 0
@number.register
def _(value: Move): return int(value is Move.HIGH)
class A(arena.Agent):
    def __init__(self, seat, *, move: Move = Move.LOW): self.move = move
    def act(self, state): return number(self.move)
"""
    assert script(f"{text}{RUN}\nrun(A)\nrun(dict(use=A, move=Move.HIGH))") == ["0", "1"]


def test_the_code_of_an_object_among_the_parameters_is_watched(here):
    write("agent.py", AGENT + "    def __init__(self, seat, *, rule):\n        self.action = rule()")
    text = "import arena, agent, rules\n" + RUN + "run(dict(use='agent.py:A', name='a', rule=rules.Rule()))"
    for action in "01":
        write("rules.py", f"class Rule:\n    def __call__(self): return {action}")
        assert script(text) == [action]


def test_an_installed_plugin_edited_as_a_run_starts_is_not_stored_under_its_new_hash(here):
    hook = "@arena.hookimpl\ndef arena_agents():\n    return {'mine': A}\n"
    check = "    @classmethod\n    def check(cls, *_):\n        import os, time\n        open('checking', 'w')\n"
    check += "        while os.path.exists('wait'): time.sleep(0.02)\n"
    plugin = write("site/mine.py", AGENT + check + hook)
    write("site/mine-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: mine\nVersion: 1")
    write("site/mine-1.dist-info/entry_points.txt", "[arena]\nmine = mine")
    os.utime(plugin, (0, 0))
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(here / "site"), *sys.path])}
    waiting = write("wait", "")
    with running(*ARENA, "tournament", write("spec.toml", SPEC.format(["mine"])), env=env) as process:
        wait_until((here / "checking").exists)
        plugin.write_text(plugin.read_text().replace("return self.action", "return 1"))
        waiting.unlink()
        assert (process.wait(), rewards("mine")) == (0, [0])
    assert played("mine", env=env) == [1]


def test_a_class_from_python_is_not_replayed_as_a_plugin_of_its_name(here):
    class Tracker(arena.PolicyAgent):
        pass

    arena.run({"horizon": 5, "repetitions": 1, "games": ["random"], "agents": [Tracker, "ucsg"]}, workers=1)
    said = arena_command("match", "--from", "runs/tournament", "random", "Tracker", "ucsg", code=2).stderr
    assert "Tracker was given as an object" in said
