"""The suites' stored results, and placing an agent among them."""

import lzma
import re
from pathlib import Path

import numpy as np
import pytest

import arena
from arena.registry.plugins import installed
from arena.sharing.benchmark import PACKED, Suite
from arena.store.database import FILE
from commands import ROOT, arena_command, arena_here, stored_keys, write

SUITES = sorted(installed().benchmarks)


def unpacked(name, folder):
    folder.mkdir()
    (folder / FILE).write_bytes(lzma.decompress((Suite.named(name).folder / PACKED).read_bytes()))
    return folder


def test_the_stored_results_are_small():
    assert SUITES == ["poster-1", "rounds-1", "unseen-1"]
    assert sum((Suite.named(name).folder / PACKED).stat().st_size for name in SUITES) < 3e6


@pytest.mark.parametrize("name", SUITES)
def test_the_stored_results_are_those_of_the_spec_and_of_today_s_code(tmp_path, name):
    """Each learner plays one stored match again, in such a way that every game and opponent has a turn."""
    results = arena.load(unpacked(name, tmp_path / name))
    manifest = results.manifest
    assert manifest.spec == (Suite.named(name).folder / "spec.toml").read_text()
    assert list(results.runs.finished) == [manifest.count()]
    matches = results.matches.query("repetition == 3 and seat == 1").set_index(["game", "agent", "opponent"])
    agents = [info for info in manifest.players if info.scored]
    opponents = [info for info in manifest.players if not info.scored]
    settings = {"horizon": manifest.horizon, "seed": manifest.seed, "feedback": manifest.feedback, "checkpoints": 1}
    for turn, agent in enumerate(agents):
        game = manifest.games[turn % len(manifest.games)]
        opponent = opponents[turn % len(opponents)]
        outcome = arena.play(game.entry, agent.entry, opponent.entry, repetition=3, **settings)
        stored = matches.loc[game.label, agent.label, opponent.label]
        assert (agent.label, outcome.regret) == (agent.label, pytest.approx(stored.regret, abs=1e-6))

    page = (ROOT / "docs/sharing.md").read_text()
    for row in results.overall.itertuples():
        assert f"{row.worst_regret:,.0f} ({row.worst_regret_low:,.0f} to " in page


@pytest.mark.slow
def test_a_copy_of_a_bundled_learner_gets_its_stored_figures_and_can_be_verified(here):
    source = Path(__import__("arena_agents.psrl_zsg").psrl_zsg.__file__).read_text()
    mine = f"mine.py:{re.search(r'^class (.+?)[(]', source, re.MULTILINE)[1]}"
    write("mine.py", source)
    said = arena_command("benchmark", mine, "--repetitions", 1).stdout
    assert len(stored_keys("runs/poster-1/own")) == 60  # and no baseline
    results = arena.load("runs/poster-1")
    board = results.leaderboard.set_index(["agent", "game"]).worst_regret
    assert board[mine].to_dict() == board["psrl-zsg"].to_dict()

    best = board.unstack().drop(mine).filter(like="tuned ", axis=0).min()
    assert f"worst regret is {np.exp(np.log(board[mine] / best).mean()):.2f} times that of the best tuned" in said
    blind = results.overall.set_index("agent").worst_regret_blind
    assert said.count(f" {blind[mine] / blind.drop(mine).min():.2f}\n") == 1
    assert said.splitlines()[-1].startswith(f"`{mine}` is **#{results.overall.set_index('agent').position[mine]} of ")

    write("mine.py", source.replace("arena.Episode(", "arena.Episode(min_steps=9, "))
    differing = {(match["first"], match["second"]) for match in arena.verify("runs/poster-1") if not match["same"]}
    assert differing
    assert all(mine in pair for pair in differing)


def test_an_agent_without_regret_on_one_game_still_gets_a_ratio(here):
    placed = arena.benchmark("fixed", suite="unseen", repetitions=2, workers=1)
    assert placed.results.leaderboard.query("agent == 'fixed'").worst_regret.min() == 0
    worst = placed.results.overall.set_index("agent").worst_regret
    assert placed.places.worst_to_best[0] == pytest.approx(worst["fixed"] / worst.min())
    assert "Averaged over the games, its worst regret is" in placed.markdown


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["uniform", "--suite", "postre"], 'there is no suite "postre". Did you mean "poster-1"?'),
        (["uniform", "--suite", "unseen", "--repetitions", 21], "unseen-1 have 20 repetitions"),
        (["maximin", "--suite", "unseen"], "maximin declares `sees`"),
    ],
)
def test_what_cannot_be_placed_is_refused(here, arguments, message):
    assert message in arena_here("benchmark", *arguments, code=2).stderr
    assert not (here / "runs").exists()
