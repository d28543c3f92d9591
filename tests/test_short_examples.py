"""The short examples of the reference pages, each with what its page leaves to the reader."""

import re
import shlex
import shutil
from typing import Annotated

import numpy as np
import pytest

import arena
from arena.text import parse_toml, spec_text
from commands import ROOT, arena_command, arena_here, write

SMALL = {"horizon": 50, "repetitions": 2, "games": ["random,states=3"], "agents": ["uniform"], "opponents": ["fixed"]}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL)


def commands(block):
    return [words[1:] for line in block.splitlines() if (words := shlex.split(line, comments=True))[0] == "arena"]


def test_a_team_of_opponents():
    (team,) = parse_toml(blocks("adversaries.md", "toml")[0])["opponents"]
    assert arena.play("random", team, "uniform", horizon=15_001).episodes > 3


def test_a_frozen_learner_beats_random_play():
    spec = parse_toml(blocks("agents.md", "toml")[0])
    (game,) = spec["games"]
    rewards = [arena.play(game, *spec["agents"], rival, horizon=2000).average_reward for rival in spec["opponents"]]
    assert rewards[0] > max(rewards[1], 0)


def test_the_metric_the_unit_test_and_the_searchable_parameter():
    class MyAgent(arena.Agent):
        def act(self, state):
            return 0

    names = {"arena": arena, "Annotated": Annotated, "MyAgent": MyAgent}
    exec("\n".join(blocks("plugins.md", "python") + blocks("search.md", "python")), names)
    names["test_it_starts_with_a_legal_action"]()
    outcome = arena.play("matching-pennies", MyAgent, "uniform", horizon=100, metrics=[names["explored"]])
    assert outcome.metrics == {"explored": 0.5}
    assert names["__init__"].__kwdefaults__ == {"bonus": 1.0}


def test_a_sparse_file_holds_the_game(here):
    game = arena.make_game("garnet")
    exec(blocks("games.md", "python")[1], {"np": np, "game": game})
    assert arena.solve("big.npz").value == pytest.approx(arena.solve(game).value)


def test_the_pettingzoo_loop_ends():
    pytest.importorskip("pettingzoo")
    exec(blocks("games.md", "python")[2], names := {})
    assert names["truncations"] == {"player_0": True, "player_1": True}


def test_solve_prints_what_the_page_shows():
    command, *shown = blocks("games.md", "text")[0].splitlines()
    said = arena_here(*shlex.split(command)[2:]).stdout.split()
    shown = " ".join(shown).removesuffix("...").split()
    assert said[: len(shown)] == shown


def test_the_openspiel_commands():
    pytest.importorskip("pyspiel")
    for arguments in commands(blocks("games.md", "sh")[0]):
        assert "Round value" in arena_here(*arguments).stdout


@pytest.mark.slow
def test_an_experiment(here):
    shutil.copytree(ROOT / "tournaments", "tournaments")
    said = [arena_command(*arguments).stdout for arguments in commands(blocks("experiments.md", "sh")[0])]
    assert "4,807" in said[-1]


@pytest.mark.slow
def test_the_contest(here):
    for name in ("one", "two"):
        write(f"subs/{name}/bot.py", "import arena\nclass Bot(arena.Agent):\n    def act(self, state): return 0")
    arena_command("tournament", write("contest.toml", blocks("running.md", "toml")[0].replace("10_000", "100")))
    assert sorted(arena.load("runs/contest").leaderboard.agent) == ["one", "two"]


@pytest.mark.slow
def test_merging_and_verifying(here):
    for name, agent in (("laptop", "uniform"), ("desktop", "q-learning")):
        arena_command("tournament", write(f"{name}.toml", spec_text(SMALL | {"agents": [agent]})))
    for arguments in commands("".join(blocks("sharing.md", "sh")[1:])):
        arena_command(*arguments)
    assert list(arena.load("runs/both").leaderboard.matches) == [8, 8]
