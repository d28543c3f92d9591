"""A stored match is checked by playing it again."""

import shutil
import sqlite3
from contextlib import closing

import pytest

import arena
from arena.text import spec_text
from commands import arena_command, arena_here, stored_keys, write

pytestmark = pytest.mark.slow

LADDER = {"use": "matrix", "payoffs": [[0], [1]]}  # the average reward is the action played
SPEC = {"horizon": 1000, "repetitions": 2, "games": [LADDER], "opponents": ["fixed"], "pairings": "gauntlet"}


def tournament(agents, *options, code=0, **keys):
    spec = write("spec.toml", spec_text(SPEC | {"agents": agents} | keys))
    return arena_command("tournament", spec, "--workers", 1, *options, code=code)


def rewards():
    return list(arena.load("runs/spec").matches.groupby("agent", sort=False, observed=True).average_reward.mean())


SWAPPED = """
import pathlib, arena
UP, DOWN = (int((pathlib.Path(__file__).parent / name / "move.txt").read_text()) for name in ("up", "down"))
class Late(arena.Agent):
    steps = 0
    def act(self, state):
        self.steps += 1
        return int(UP > DOWN and self.steps > 600)
"""
UNSEEN = """
import os, sqlite3, subprocess, arena
class Late(arena.Agent):
    def __init__(self, seat):
        with open("built.log", "a") as log:
            print(type(self).__name__, file=log)
        self.steps, self.action = 0, int(self.choose())
    def act(self, state):
        self.steps += 1
        return self.action * (self.steps > 600)
class Flag(Late):
    def choose(self): return os.path.exists("flag")
class Database(Late):
    def choose(self): return sqlite3.connect("file:moves.db?mode=ro", uri=True).execute("SELECT * FROM t").fetchone()[0]
class Program(Late):
    def choose(self): return subprocess.check_output(["cat", "up/move.txt"])
class Constant(Late):
    def choose(self): return 1
"""


def configure(here, move):
    (here / "flag").touch() if move else (here / "flag").unlink(missing_ok=True)
    write("up/move.txt", str(move))
    write("down/move.txt", str(1 - move))
    with closing(sqlite3.connect("moves.db")) as database:
        database.executescript(f"DROP TABLE IF EXISTS t; CREATE TABLE t AS SELECT {move}")


def test_any_input_is_noticed_and_undoing_it_brings_the_old_matches_back(here):
    write("unseen.py", UNSEEN)
    write("swapped.py", SWAPPED)
    agents = [*(f"unseen.py:{name}" for name in ("Flag", "Database", "Program", "Constant")), "swapped.py:Late"]
    for move, stored in [(1, 10), (0, 18), (1, 18)]:
        configure(here, move)
        said = tournament(agents).stderr
        assert rewards() == pytest.approx([0.4 * move] * 3 + [0.4, 0.4 * move])
        assert len(stored_keys("runs/spec")) == stored
    assert "for unseen.py:Flag: its play." in said
    assert "Constant:" not in said


def test_a_check_costs_one_match_in_ten_and_a_dry_run_plays_none(here):
    write("unseen.py", UNSEEN)
    for built in (11, 12):
        tournament(["unseen.py:Constant", "uniform"], repetitions=10)
        assert len((here / "built.log").read_text().split()) == built
    assert "Would first play 1 stored match again" in arena_here("tournament", "spec.toml", "--dry-run").stdout
    assert len((here / "built.log").read_text().split()) == 12


def test_of_two_users_agents_only_the_one_that_changed_is_played_again(here):
    write("unseen.py", UNSEEN)
    agents = ["unseen.py:Flag", "unseen.py:Constant", {"use": "unseen.py:Database", "name": "third"}]
    configure(here, 0)
    for stored in (6, 10):
        tournament(agents, games=["matching-pennies"], opponents=[], pairings="round-robin", repetitions=1)
        assert len(stored_keys("runs/spec")) == stored
        (here / "flag").touch()


FILES = """
import pathlib, secrets, time, arena
class Base(arena.Agent):
    action = 0
    def act(self, state):
        return self.action
class Resumes(Base):
    def __init__(self, seat):
        file = pathlib.Path("checkpoint.txt")
        learnt = file.read_text() if file.exists() else ""
        self.action = int(bool(learnt))
        file.write_text(learnt + "x")
class SavesOnce(Base):
    def __init__(self, seat):
        file = pathlib.Path("once.txt")
        self.action = int(file.read_text()) if file.exists() else file.write_text("1") * 0
class Caches(Base):
    def __init__(self, seat):
        file = pathlib.Path("cache.txt")
        self.action = int(file.read_text()) if file.exists() else file.write_text("1")
class Scratch(Base):
    def __init__(self, seat):
        pathlib.Path("scratch.txt").write_text(str(seat.rng.random()))
        self.action = int(float(pathlib.Path("scratch.txt").read_text()) < 1)
class Unseeded(Base):
    def act(self, state):
        if not self.action:
            self.action = time.sleep(0.05) or 1
        return secrets.randbelow(2)
"""


def test_a_file_that_carries_learning_is_a_fault_but_a_cache_is_not(here):
    write("files.py", FILES)
    for _ in range(2):
        said = tournament([f"files.py:{name}" for name in ("Resumes", "SavesOnce", "Caches", "Scratch")], code=1).stdout
        results = arena.load("runs/spec")
        assert list(results.leaderboard.dropna(subset="rank").agent) == ["files.py:Caches", "files.py:Scratch"]
        assert set(results.matches.status) == {"ok", "carries state"}
        assert all(name in said for name in ("checkpoint.txt", "once.txt", "seat.folder"))


def test_an_unseeded_agent_is_marked_and_resumed_and_its_rival_is_not_marked(here):
    write("files.py", FILES)
    keys = {"games": ["matching-pennies"], "opponents": [], "pairings": "round-robin"}
    for repetitions in (1, 2):
        said = tournament(["files.py:Unseeded", "files.py:Base"], repetitions=repetitions, **keys).stdout
        assert [player.is_repeatable for player in arena.load("runs/spec").manifest.players] == [False, True]
        assert len(stored_keys("runs/spec")) == 2 * repetitions
    assert "seat.rng" in said


def test_verify_and_a_replay_use_the_code_beside_the_folder(here):
    write("study/files.py", FILES)
    write("study/spec.toml", spec_text(SPEC | {"agents": ["files.py:Base", "uniform"]}))
    arena_command("tournament", "spec.toml", "--workers", 1, cwd="study")
    shutil.copytree("study", "copy")
    write("copy/files.py", FILES.replace("action = 0", "action = 1"))
    assert [check["same"] for check in arena.verify("study/runs/spec", workers=1)] == [True, True]
    said = arena_command("verify", "copy/runs/spec", "--sample", 4, "--workers", 1, code=1).stdout
    assert "2 of 4 matches differ" in said
    assert "files.py:Base has changed: the file files.py" in said
    for folder, code in (("study", 0), ("copy", 1)):
        arena_here("match", "--from", f"{folder}/runs/spec", "matrix", "files.py:Base", "fixed", code=code)


def test_a_dependence_on_the_order_of_a_set_is_marked_and_not_played_for_ever(here):
    body = "class A(Base):\n    t = 0\n    def act(self, state):\n        self.t += 1\n"
    body += "        return hash(str(self.t)) % 2"
    write("files.py", FILES + body)
    for _ in range(2):
        tournament(["files.py:A"])
    assert (len(stored_keys("runs/spec")), arena.load("runs/spec").manifest.players[0].is_repeatable) == (2, False)
