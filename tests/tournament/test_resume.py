import json
import os
import resource
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import arena
from commands import ARENA, alive, arena_command, assert_same_matches, running, stored_keys, wait_until, write

pytestmark = pytest.mark.slow

LONG = """
horizon = 20_000
repetitions = 25
games = ["random"]
agents = ["psrl-zsg", "minimax-q"]
opponents = ["best-response"]
"""


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    arena_command("tournament", write(folder / "spec.toml", LONG), "--out", folder)
    return arena.load(folder)


def assert_resumes(unbroken):
    kept = len(stored_keys("runs/spec"))
    assert 0 < kept < 150
    assert f"({kept} reused)" in arena_command("tournament", "spec.toml").stderr
    assert len(stored_keys("runs/spec")) == 150
    assert_same_matches(arena.load("runs/spec"), unbroken)
    boards = (results.leaderboard.drop(columns="cpu_seconds") for results in (arena.load("runs/spec"), unbroken))
    pd.testing.assert_frame_equal(*boards, check_exact=True)


@pytest.mark.parametrize(
    ("stop", "kill"), [("SIGINT", os.killpg), ("SIGTERM", os.killpg), ("SIGTERM", os.kill), ("SIGKILL", os.kill)]
)
def test_a_stopped_run_leaves_no_process_and_resumes_to_the_same_numbers(here, unbroken, stop, kill):
    with running(*ARENA, "tournament", write("spec.toml", LONG), stderr=subprocess.PIPE) as process:
        wait_until(lambda: stored_keys("runs/spec"))
        workers = process.children(recursive=True)
        kill(process.pid, getattr(signal, stop))
        said = process.stderr.read()
        if stop != "SIGKILL":
            assert (process.wait(), "run the same command again" in said, "Traceback" in said) == (130, True, False)
        wait_until(lambda: not any(map(alive, workers)), 10)
    assert_resumes(unbroken)


def test_a_full_disk_loses_nothing(here, unbroken):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    done = arena_command("tournament", write("spec.toml", LONG), code=2, preexec_fn=limit_files)
    assert "Finished matches are kept" in done.stderr
    assert_resumes(unbroken)


SPINNER = """
import arena, pathlib

@arena.kernel
def spin(memory, step):
    while memory[0][0, 0] > 0:
        memory[0][0, 0] = memory[0][0, 0] * 0.5 + 0.25

class Spinner(arena.PolicyAgent):
    def plan(self, history):
        if history.steps:
            self.learn_with(spin, (self.policy,))
            pathlib.Path("spinning").touch()
        return arena.Episode(steps=300)
"""


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_worker_in_an_endless_kernel_ends_with_the_tournament_and_keeps_a_second_writer_out(here, stop):
    write("spinner.py", SPINNER)
    spec = write("spec.toml", 'horizon = 999\ngames = ["random"]\nagents = ["spinner.py:Spinner", "uniform"]')
    with running(*ARENA, "tournament", spec, "--workers", 1, stderr=subprocess.DEVNULL) as process:
        wait_until(Path("spinning").exists)
        assert "another tournament is writing here" in arena_command("tournament", spec, code=2).stderr
        assert "0 of 20 matches" in arena_command("leaderboard", "runs/spec").stdout
        workers = process.children(recursive=True)
        process.send_signal(stop)
        process.wait(20)
        wait_until(lambda: not any(map(alive, workers)), 10)
    assert len(workers) in (1, 2)  # the second times the pairings, once the run looks long


PLUGIN = """
import arena, pathlib
from kit.moves import favourite

class Mine(arena.Agent):
    def __init__(self, seat, *, notes: pathlib.Path, unused: int = 0):
        super().__init__(seat)
        self.shift = int(notes.read_text())

    def act(self, state):
        import late
        return (favourite() + self.shift + late.SHIFT) % 2
"""
SPEC = """
horizon = 10
repetitions = 2
games = [{ use = "file", path = "game.json", seats = "first" }]
agents = [{ use = "mine.py:Mine", name = "mine", notes = "notes.txt" }, "uniform"]
opponents = ["fixed"]
"""


@pytest.fixture
def study(here):
    files = {"mine.py": PLUGIN, "kit/__init__.py": "", "kit/moves.py": "from .deep import N\ndef favourite(): return N"}
    files |= {"kit/deep.py": "N = 0", "late.py": "SHIFT = 0", "notes.txt": "0", "spec.toml": SPEC}
    files["game.json"] = json.dumps({"rewards": [[[1, 1], [5, 5]]], "transitions": [[[[1], [1]], [[1], [1]]]]})
    for name, text in files.items():
        write(here / "study" / name, text)
    arena_command("tournament", "study/spec.toml", "--workers", 1)
    return here / "study"


@pytest.mark.parametrize(
    ("file", "old", "new", "played", "reward"),
    [
        ("spec.toml", '"mine"', '"mine" ', 0, 1),
        ("spec.toml", '"uniform"', '{ use = "uniform", name = "u" }, "ucsg"', 10, 1),
        ("spec.toml", "repetitions = 2", "repetitions = 3", 4, 1),
        ("spec.toml", "horizon = 10", "horizon = 11", 8, 1),
        ("spec.toml", "horizon = 10", "horizon = 10\nseed = 1", 8, 1),
        ("spec.toml", 'name = "mine"', 'name = "mine", unused = 1', 6, 1),
        ("game.json", "[1, 1], [5", "[2, 2], [5", 8, 2),
        ("notes.txt", "0", "1", 6, 5),
        ("mine.py", "+ self.shift", "+ 1", 6, 5),
        (
            "mine.py",
            "    def act(self, state):",
            '    # A comment.\n    def act(self, state):\n        "A docstring."',
            0,
            1,
        ),
        ("kit/deep.py", "0", "1", 6, 5),
        ("late.py", "0", "1", 6, 5),
    ],
)
def test_only_the_matches_behind_a_change_are_played(study, file, old, new, played, reward):
    (study / file).write_text((study / file).read_text().replace(old, new))
    assert f"Would play {played} matches" in arena_command("tournament", "study/spec.toml", "--dry-run").stdout
    assert len(stored_keys("runs/spec")) == 8
    arena_command("tournament", "study/spec.toml", "--workers", 1)
    assert len(stored_keys("runs/spec")) == 8 + played  # what was replaced is still there
    matches = arena.load("runs/spec").matches
    assert set(matches[matches.agent == "mine"].average_reward) == {reward}


def test_an_edit_between_two_calls_in_one_process_is_noticed(study):
    for shift, reward in [(1, 5), (0, 1)]:
        write(study / "kit/deep.py", f"N = {shift}")
        agent = {"use": "study/mine.py:Mine", "notes": "study/notes.txt"}
        assert arena.play("study/game.json", agent, "fixed", horizon=5).average_reward == reward


def test_a_moved_study_is_reused_and_its_store_opens_without_its_plugins(study, here):
    study.rename(here / "moved")
    assert "Would play 0 matches and reuse 8" in arena_command("tournament", "moved/spec.toml", "--dry-run").stdout
    shutil.rmtree(here / "moved")
    assert "mine" in arena_command("leaderboard", "runs/spec").stdout


def test_only_an_edit_to_the_code_of_arena_s_that_plays_a_match_replays_it(study, here):
    def would_play():
        return arena_command("tournament", "study/spec.toml", "--dry-run").stdout

    for package in ("arena", "arena_opponents"):  # found first, in the working folder
        shutil.copytree(Path(__import__(package).__file__).parent, here / package)
    for file, line in [
        ("arena/limits.py", "# edited"),
        ("arena/views/report.py", "X = 1"),
        ("arena_opponents/spy.py", "X = 1"),
    ]:
        write(file, f"{Path(file).read_text()}{line}\n")
    assert "Would play 0 matches" in would_play()
    for file, played, cause in [
        ("arena_opponents/fixed.py", 4, "arena_opponents/fixed.py"),
        ("arena/limits.py", 8, "Arena's source"),
    ]:
        write(file, f"{Path(file).read_text()}X = 1\n")
        assert f"Would play {played} matches" in (said := would_play())
        assert cause in said


def newer(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")


def flip_a_number(path):
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE matches SET summary = replace(summary, '\"steps\": 10', '\"steps\": 11') WHERE id = 3")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (newer, "format 99 by a newer Arena"),
        (lambda path: path.write_text("not a database, but somebody's notes " * 50), "damaged or unreadable"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "damaged or unreadable"),
        (flip_a_number, "fails its checksum"),
    ],
)
def test_a_newer_or_damaged_store_is_refused_untouched(study, damage, message):
    path = Path("runs/spec/results.sqlite")
    damage(path)
    before = path.read_bytes()
    for command in (["tournament", "study/spec.toml"], ["leaderboard", "runs/spec"]):
        assert message in arena_command(*command, code=2).stderr
    assert path.read_bytes() == before
