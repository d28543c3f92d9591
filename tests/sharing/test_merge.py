"""Several folders as one."""

import shutil

import pandas as pd
import pytest

import arena
from arena.text import spec_text
from commands import ROOT, arena_command, arena_here, assert_same_matches, stored_keys, write

pytestmark = pytest.mark.xdist_group("merge")

MINE = """
import pathlib, arena
MOVE = int((pathlib.Path(__file__).parent / "move.txt").read_text())
class Mine(arena.Agent):
    def act(self, state):
        return MOVE
"""
SWEEP = {"use": "minimax-q", "sweep": {"explore": [0.1, 0.3]}}
WHOLE = {
    "horizon": 200,
    "repetitions": 3,
    "pairings": "gauntlet",
    "games": ["random,states=3", "matching-pennies"],
    "agents": [SWEEP, "mine.py:Mine"],
    "opponents": ["uniform", "fixed"],
}
SPECS = {
    "whole": WHOLE,
    "left": WHOLE | {"agents": [SWEEP]},
    "right": WHOLE | {"agents": ["mine.py:Mine"]},
    "reseeded": WHOLE | {"seed": 7, "repetitions": 2, "agents": [SWEEP], "opponents": ["uniform"]},
}
TABLES = ("leaderboard", "overall", "head_to_head", "by_opponent", "matches", "curves")


def play(name, spec, folder="."):
    write(f"{folder}/mine.py", MINE)
    arena_command(
        "tournament", write(f"{folder}/{name}.toml", spec_text(spec)), "--workers", 1, "--out", f"{folder}/{name}"
    )


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    write(folder / "move.txt", "1")
    for name, spec in SPECS.items():
        play(name, spec, folder)
    return folder


@pytest.fixture
def study(played, here):
    return shutil.copytree(played, here, dirs_exist_ok=True)


def contents(*folders):
    return {path: path.read_bytes() for folder in folders for path in folder.iterdir() if path.is_file()}


def test_two_halves_equal_the_whole_in_every_table_and_are_left_as_they_were(study):
    before = contents(study / "left", study / "right")
    merged = arena.merge(["left", "right", "left"], "both")
    for table in TABLES:
        ours, theirs = (getattr(results, table) for results in (merged, arena.load("whole")))
        times = ["seconds", "cpu_seconds"]
        pd.testing.assert_frame_equal(
            *(one.drop(columns=times, errors="ignore") for one in (ours, theirs)), check_exact=True
        )
    assert contents(study / "left", study / "right") == before
    assert "Would play 0 matches" in arena_here("tournament", "whole.toml", "--out", "both", "--dry-run").stdout
    write("move.txt", "0")
    assert (
        "for mine.py:Mine: the file move.txt"
        in arena_here("tournament", "whole.toml", "--out", "both", "--dry-run").stdout
    )


def test_other_seeds_are_further_repetitions_and_the_joint_spec_plays_only_what_is_missing(study):
    said = arena_here("merge", "left", "reseeded", "-o", "more").stdout
    assert "Merged 64 matches" in said
    assert "16 matches missing" in said
    assert "matching-pennies: minimax-q(explore=0.1) v fixed: 4" in said
    arena_command(*said.splitlines()[-1].split()[4:], "--workers", 1)
    assert len(stored_keys("more")) == 80
    matches = arena.load("more").matches.set_index(["game", "repetition", "seat", "agent", "opponent"])
    alone = arena.play("random,states=3", "minimax-q,explore=0.3", "fixed", horizon=200, seed=7, repetition=1)
    assert matches.regret["random(states=3)", 4, 1, "minimax-q(explore=0.3)", "fixed"] == alone.regret
    assert set(matches.agent_explore) == {0.1, 0.3}
    arena_here("match", "--from", "more", "--repetition", 4, "random", "minimax-q(explore=0.3)", "uniform")
    assert_same_matches(arena.merge(["more", "reseeded", "left"], "again"), arena.load("more"))


@pytest.mark.parametrize(
    ("change", "move", "message"),
    [
        ({"horizon": 100}, "1", "the horizon: it is 200 in right, and 100 in other/run"),
        (
            {"agents": [{"use": "uniform", "name": "mine.py:Mine"}]},
            "1",
            '"mine.py:Mine" is not the same in right as in',
        ),
        ({}, "0", "has one result in right and another in other/run"),
    ],
)
def test_a_difference_is_named_and_nothing_is_written(study, change, move, message):
    write("other/move.txt", move)
    play("run", SPECS["right"] | change, "other")
    assert message in arena_here("merge", "right", "other/run", "-o", "both", code=2).stderr
    assert not (study / "both").exists()


def test_a_folder_with_results_is_not_written_over(study):
    assert "already holds a tournament" in arena_here("merge", "left", "-o", "right", code=2).stderr


@pytest.mark.parametrize("fixture", sorted((ROOT / "tests/stored").iterdir()), ids=lambda folder: folder.name)
def test_a_source_may_be_of_any_format(here, fixture):
    assert_same_matches(arena.merge([fixture, shutil.copytree(fixture, "copy")], "both"), arena.load(fixture))
