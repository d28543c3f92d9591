"""The round robin, and the guarantees that hold whatever else is in it."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import arena
from commands import KEYS, arena_command, assert_same_matches, write

SPEC = {
    "horizon": 2000,
    "repetitions": 3,
    "seed": 7,
    "games": [{"use": "random", "name": "drawn", "states": 4}, "riverswim"],
    "agents": ["psrl-zsg", "minimax-q"],
    "opponents": ["tracker", "best-response"],
}
FIGURES = ["value", "average_reward", "regret", "denoised_regret", "exploitability", "episodes"]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return arena.run(SPEC, out=tmp_path_factory.mktemp("run"), workers=2)


def test_agents_meet_everyone_from_both_seats_and_opponents_never_meet(results):
    met = {(a, rival) for a in SPEC["agents"] for rival in SPEC["agents"] + SPEC["opponents"] if a != rival}
    expected = [
        (g, r, seat, *pair)
        for g, seat in [("drawn", 1), ("drawn", 2), ("riverswim", 1)]
        for r in range(3)
        for pair in met
    ]
    assert sorted(map(tuple, results.matches[KEYS].to_numpy())) == sorted(expected)
    assert set(results.matches.status) == {"ok"}
    assert len(results.curves) == 100 * len(expected)


def test_a_repetition_has_one_drawn_game_and_the_next_has_another(results):
    drawn = results.matches[results.matches.game == "drawn"]
    values = (drawn.value * np.where(drawn.seat == 1, 1, -1)).groupby(drawn.repetition).unique()
    assert [list(value) for value in values] == [
        [arena.solve(SPEC["games"][0], seed=7, repetition=r).value] for r in range(3)
    ]
    assert drawn.value.abs().nunique() == 3


def test_play_gives_a_match_the_numbers_that_it_has_in_a_tournament(results):
    for row in results.matches[results.matches.repetition == 2].itertuples():
        game = SPEC["games"][row.game == "riverswim"]
        outcome = arena.play(game, row.agent, row.opponent, horizon=2000, seed=7, repetition=2, seat=row.seat)
        assert [getattr(outcome, name) for name in FIGURES] == [getattr(row, name) for name in FIGURES]


def test_the_command_on_one_worker_gives_the_same_numbers(results, here):
    spec = """
        horizon = 2000
        repetitions = 3
        seed = 7
        games = ["riverswim", { use = "random", name = "drawn", states = 4 }]
        agents = ["minimax-q", "psrl-zsg"]
        opponents = ["best-response", "tracker"]
    """
    done = arena_command("tournament", write("spec.toml", spec), "--workers", 1)
    assert_same_matches(arena.load("runs/spec"), results)
    assert "psrl-zsg" in done.stdout
    assert "48/48 matches" in done.stderr
    assert "\x1b" not in done.stdout + done.stderr


def test_labels_other_entries_and_checkpoints_change_nothing(results, here):
    agents = ["ucsg", {"use": "minimax-q", "name": "q", "explore": 0.2}, {"use": "psrl-zsg", "name": "p"}, "tracker"]
    games = [{"use": "random", "name": "g", "actions": 3, "states": 4}]
    other = arena.run(
        SPEC | {"games": games, "agents": agents, "opponents": ["best-response"], "checkpoints": 7}
    ).matches
    other[KEYS] = other[KEYS].astype(object).replace({"q": "minimax-q", "p": "psrl-zsg", "g": "drawn"})
    ours = results.matches[results.matches.game == "drawn"].astype(dict.fromkeys(KEYS, object)).set_index(KEYS)[FIGURES]
    pd.testing.assert_frame_equal(other.set_index(KEYS)[FIGURES].loc[ours.index], ours, check_exact=True)


def test_self_play_and_clones(here):
    clones = ["minimax-q", {"use": "minimax-q", "name": "clone"}]
    spec = {"horizon": 500, "repetitions": 2, "games": ["random"], "agents": clones, "self_play": True}
    matches = arena.run(spec, workers=1).matches
    assert len(matches) == 16
    regrets = matches.groupby(["repetition", "seat"]).regret
    assert (regrets.nunique() == 1).all()
    assert (regrets.first().groupby("repetition").sum() == 0).all()


def test_a_draw_without_a_certified_value_is_counted_for_all_and_not_redrawn(here):
    def sometimes(rng):
        stuck = rng.random() < 0.5
        return arena.Game([[[0.0]], [[1.0]]], np.eye(2)[:, None, None] if stuck else np.full((2, 1, 1, 2), 0.5))

    spec = {"horizon": 100, "repetitions": 8, "games": [sometimes], "agents": ["uniform", "ucsg"]}
    results = arena.run(spec, workers=1)
    stuck = [arena.make_game(sometimes, 0, r).transitions.max() == 1 for r in range(8)]
    assert 0 < sum(stuck) < 8
    for row in results.matches.itertuples():
        assert (row.status, np.isnan(row.regret)) == (("uncertified", True) if stuck[row.repetition] else ("ok", False))
    assert list(results.leaderboard.matches) == [8 - sum(stuck)] * 2
    assert list(results.leaderboard.faults) == [0, 0]


@pytest.mark.slow
def test_classes_from_a_script_without_a_main_guard_play_on_several_workers(here):
    script = """
        import sys
        from typing import NamedTuple
        import arena

        ACTION = int(sys.argv[1])
        print("the script runs")

        class Stubborn(arena.Agent):
            def act(self, state):
                return ACTION

        class Memory(NamedTuple):
            policy: arena.Floats

        @arena.kernel
        def copy(memory, step):
            memory.policy[0, 0], memory.policy[0, 1] = 1 - step.opponent_action, step.opponent_action

        class Copier(arena.PolicyAgent):
            def __init__(self, seat):
                super().__init__(seat)
                self.learn_with(copy, Memory(self.policy))

        game = arena.Game([[[1, 0], [0, 3]]], [[[[1], [1]], [[1], [1]]]], name="mine")
        games = [dict(use=game, seats="first")]
        spec = dict(horizon=1000, repetitions=2, games=games, agents=[Copier], opponents=[Stubborn])
        print(round(arena.run(spec, workers=2).leaderboard.average_reward[0]))
    """
    path = write("study.py", script)
    runs = [subprocess.run([sys.executable, path, action], capture_output=True, text=True) for action in "011"]
    assert [run.stdout for run in runs] == [f"the script runs\n{reward}\n" for reward in "133"], runs[0].stderr
    assert ["reused" in run.stderr for run in runs] == [False, False, True]


def test_a_class_without_source_is_played_and_reused(here):
    cell = """
import arena
class Zero(arena.Agent):
    def act(self, state): return 0
for _ in range(2):
    spec = dict(horizon=10, repetitions=1, games=["random"], agents=[Zero, "uniform"])
    print(len(arena.run(spec, workers=2).matches))
"""
    done = subprocess.run([sys.executable, "-c", cell], capture_output=True, text=True)
    assert done.stdout == "4\n4\n", done.stderr
    assert done.stderr.count("(2 reused)") == 1


def test_the_leaderboard_notes_a_game_outside_the_theorem(here):
    spec = 'horizon = 10\nrepetitions = 1\ngames = ["soccer,draw=0", "riverswim"]\nagents = ["uniform", "fixed"]'
    arena_command("tournament", write("spec.toml", spec))
    lines = arena_command("leaderboard", "runs/spec").stdout.splitlines()
    notes = [number for number, line in enumerate(lines) if "diameter" in line.lower()]
    headers = [number for number, line in enumerate(lines) if line.startswith(("soccer(draw=0)  ", "riverswim  "))]
    assert notes
    assert all(headers[0] < number < headers[1] for number in notes)
