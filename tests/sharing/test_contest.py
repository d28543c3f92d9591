"""Entries by strangers, of which some are broken."""

import pytest

import arena
from arena.store.files import output_of
from arena.text import spec_text
from commands import arena_command, arena_here, write

pytestmark = pytest.mark.slow

BOT = """
import time, arena
from helper import MOVE
{}
class Bot(arena.Agent):
    def act(self, state):
        {}
        return MOVE
"""
ENTRIES = {  # the move, what it does as it is imported, and what it does at each step
    "rock": (0, "", "pass"),
    "paper": (1, "", "state or print('paper speaks')"),
    "loud": (2, "", "print('x' * 10_000)"),
    "lacking": (0, "import no_such_library", "pass"),
    "stuck": (0, "while True: print('stuck')", "pass"),
    "aborting": (0, "import os; os.abort()", "pass"),
    "endless": (0, "", "while True: print('y' * 100) or time.sleep(0.001)"),
    "greedy": (1, "", "sum(range(1_000_000))"),
}
SPEC = {
    "horizon": 200,
    "repetitions": 4,
    "timeout": 0.5,
    "budget": 0.3,
    "games": [{"use": "rock-paper-scissors", "rock": 2}],
    "agents": ["subs/*/bot.py:Bot"],
    "opponents": ["fixed"],
    "pairings": "gauntlet",
}


def test_the_sound_entries_get_the_figures_that_they_would_get_alone(here):
    for name, (move, head, body) in ENTRIES.items():
        write(f"subs/{name}/helper.py", f"MOVE = {move}")
        write(f"subs/{name}/bot.py", BOT.format(head, body))
    arena_command("tournament", write("spec.toml", spec_text(SPEC)), "--keep-going", "--workers", 1, code=1)
    matches = arena.load("runs/spec").matches
    statuses = matches.groupby("agent", observed=True).status.agg(lambda found: ", ".join(set(found))).to_dict()
    faults = {"lacking": "error", "stuck": "error", "aborting": "error", "endless": "timeout", "greedy": "over budget"}
    assert statuses == dict.fromkeys(ENTRIES, "ok") | faults
    for name in ("rock", "paper", "loud"):
        alone = arena.play("rock-paper-scissors,rock=2", f"fixed,action={ENTRIES[name][0]}", "fixed", horizon=200)
        assert set(matches.query("agent == @name and seat == 1").regret) == {alone.regret}

    causes = matches.groupby("agent", observed=True).detail.agg(list)
    assert "No module named 'no_such_library'" in causes["lacking"][0]
    assert "took over 0.5 s" in causes["stuck"][0]
    assert sum(cause.startswith("not played") for cause in causes["endless"]) >= 5

    printed = {name: output_of(here / "runs/spec", name) for name in ENTRIES}
    assert [len(printed[name]) for name in ("rock", "paper", "loud")] == [0, 8, 8]
    assert printed["paper"][0] == (
        "rock-paper-scissors(rock=2), against fixed, seat 1, repetition 0",
        "paper speaks\n" * 200,
    )
    assert printed["endless"][0][1].startswith("yyy")
    assert (here / "runs/spec/output.log").stat().st_size < 300_000

    page = here / arena_here("report", "runs/spec", "--agent", "paper").stdout.strip()
    assert "paper speaks" in page.read_text()
    assert "xxx" not in page.read_text()


def test_a_pattern_that_matches_nothing_is_refused(here):
    assert (
        'no file matches "subs/*/bot.py"' in arena_here("tournament", write("s.toml", spec_text(SPEC)), code=2).stderr
    )
