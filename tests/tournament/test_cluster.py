"""A real scheduler and two workers on loopback."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from distributed import Client

import arena
from commands import ARENA, alive, arena_command, assert_same_matches, running, stored_keys, wait_until, write
from game_oracles import KNOWN

DASK = [sys.executable, "-m", "dask"]
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("cluster")]

PLUGIN = """
import os, pathlib, time
import arena
from helper import PAUSE

class Slow(arena.PolicyAgent):
    def __init__(self, seat, *, notes: pathlib.Path):
        super().__init__(seat)
        if "ON_CLUSTER" in os.environ:  # then it must be running from the copies that were sent
            assert all(os.environ["ON_CLUSTER"] in str(path) for path in (notes, __file__))
            time.sleep(PAUSE * int(notes.read_text()))

class Crasher(arena.Agent):
    def act(self, state):
        os.abort()

class EndsItsDaskWorker(arena.PolicyAgent):
    def observe(self, step):
        if "ON_CLUSTER" in os.environ:
            os.kill(os.getppid(), 9)
            os._exit(1)
"""
SPEC = """
horizon = 2000
repetitions = 8
games = ["random", "duel.json"]
agents = ["psrl-zsg", { use = "mine.py:Slow", notes = "../notes.txt" }]
opponents = ["best-response"]
"""


@contextmanager
def worker(address, folder, **environment):
    folder.mkdir(exist_ok=True)
    command = [*DASK, "worker", address, *LOOPBACK, "--nthreads", 1, "--local-directory", folder]
    with running(*command, cwd=folder, env=os.environ | {"ON_CLUSTER": str(folder)} | environment, **QUIET) as process:
        yield process


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    file = tmp_path_factory.mktemp("scheduler") / "address.json"
    with running(*DASK, "scheduler", *LOOPBACK, "--port", 0, "--scheduler-file", file, **QUIET):
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        with Client(json.loads(file.read_text())["address"], set_as_default=False) as client:
            yield client


@pytest.fixture
def study(here):
    write("study/mine.py", PLUGIN)
    write("study/helper.py", "PAUSE = 0.05")
    write("notes.txt", "1")
    shutil.copy(KNOWN / "period-three.json", "study/duel.json")
    return write("study/spec.toml", SPEC)


def test_a_cluster_that_loses_a_worker_gives_the_numbers_of_a_local_run(scheduler, study, here):
    address = scheduler.scheduler.address
    with ExitStack() as stack:
        doomed, survivor = (stack.enter_context(worker(address, here / name)) for name in ("one", "two"))
        wait_until(lambda: len(scheduler.nthreads()) == 2)
        run = stack.enter_context(running(*ARENA, "tournament", study, "--scheduler", address, stderr=subprocess.PIPE))
        wait_until(lambda: len(stored_keys("runs/spec")) > 10 or run.poll() is not None)
        for process in [doomed, *doomed.children(recursive=True)]:
            process.kill()
        assert len(stored_keys("runs/spec")) < 96
        said = run.stderr.read()
        assert run.wait() == 0, said
        wait_until(lambda: not list((here / "two").rglob("mine.py")), 20)  # the survivor tidies up
        assert alive(survivor)
    assert len(stored_keys("runs/spec")) == 96
    assert_same_matches(arena.load("runs/spec"), arena.run(study, out="local"))


def test_a_client_plays_classes_from_python_and_a_crash_spares_the_cluster(scheduler, study, here):
    class Local(arena.Agent):
        def act(self, state):
            return state % 3

    spec = {
        "horizon": 50,
        "repetitions": 1,
        "games": ["random"],
        "agents": [Local],
        "opponents": ["ucsg", "study/mine.py:Crasher"],
    }
    wait_until(lambda: not scheduler.nthreads())
    with worker(scheduler.scheduler.address, here / "one"):
        before = wait_until(scheduler.nthreads)
        with pytest.warns(UserWarning, match="2 of the matches faulted"):
            matches = arena.run(spec, client=scheduler).matches.set_index(["opponent", "seat"])
        assert scheduler.nthreads() == before
    assert list(matches.loc["study/mine.py:Crasher"].status) == ["crash", "crash"]
    assert matches.regret["ucsg", 2] == arena.play("random", Local, "ucsg", horizon=50, seat=2).regret


def test_a_match_on_which_workers_keep_dying_ends_the_run(scheduler, study, here):
    def allow(failures, dask_scheduler):
        dask_scheduler.allowed_failures, before = failures, dask_scheduler.allowed_failures
        return before

    spec = {"horizon": 5, "repetitions": 1, "games": ["riverswim"], "agents": ["study/mine.py:EndsItsDaskWorker"]}
    wait_until(lambda: not scheduler.nthreads())
    with ExitStack() as stack:
        stack.callback(scheduler.run_on_scheduler, allow, scheduler.run_on_scheduler(allow, 0))
        stack.enter_context(worker(scheduler.scheduler.address, here / "one"))
        wait_until(scheduler.nthreads)
        with pytest.raises(arena.InputError, match="Dask workers keep dying on the same matches"):
            arena.run(spec | {"opponents": ["uniform"]}, client=scheduler)


@pytest.mark.parametrize(
    ("package", "file", "message"),
    [
        ("arena", "arrays.py", "Arena's source is "),
        (
            "arena_agents",
            "psrl_zsg.py",
            "the agent psrl-zsg is not the same there as here, in the file arena_agents/psrl",
        ),
    ],
)
def test_a_worker_that_differs_is_refused_with_the_difference(scheduler, study, here, package, file, message):
    shutil.copytree(Path(__import__(package).__file__).parent, here / "other" / package)
    with (here / "other" / package / file).open("a") as edited:
        edited.write("EDITED = True\n")
    wait_until(lambda: not scheduler.nthreads())
    with worker(scheduler.scheduler.address, here / "one", PYTHONPATH=str(here / "other")):
        (address,) = wait_until(scheduler.nthreads)
        said = arena_command("tournament", study, "--scheduler", scheduler.scheduler.address, code=2).stderr
    assert f"the Dask worker {address} is refused: {message}" in said
    assert stored_keys("runs/spec") == []
