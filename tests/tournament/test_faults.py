import os
import shlex
import time
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

import arena
from arena.text import spec_text
from commands import alive, arena_command, stored_keys, wait_until, write
from terminals import terminal

BAD = Path(__file__).parent.parent / "bad_agents.py"
FAULTS = {
    "Mover raises": ("error", "ZeroDivisionError"),
    "Mover too high": ("illegal action", "act returned 3 in state"),
    "Mover negative": ("illegal action", "act returned -1 in state"),
    "Mover float": ("illegal action", "act returned 1.0 in state"),
    "Mover none": ("illegal action", "act returned None in state"),
    "Mover hangs": ("timeout", "bad_agents.py"),
    "Mover exits": ("error", "SystemExit: 3"),
    "Mover vanishes": ("crash", "exited with code 3"),
    "Mover segfaults": ("crash", "bad_agents.py"),
    "Mover asks too much": ("out of memory", "MemoryError"),
    "Publisher nan": ("bad policy", "gives action 0 the probability nan"),
    "Publisher negative": ("bad policy", "gives action 1 the probability -0.5"),
    "Publisher short": ("bad policy", "sums to 0.9, not 1"),
    "Publisher wrong shape": ("bad policy", "must have shape (10, 3)"),
    "Kernel raises": ("error", "ValueError: out of ideas"),
    "Kernel overruns": ("error", "IndexError"),
    "Kernel nan": ("bad policy", "the probability nan"),
    "Kernel hangs": ("timeout", "took over 4 s"),
    "Kernel segfaults": ("crash", "Segmentation fault"),
}
SOUND = {"horizon": 20, "repetitions": 1, "games": ["random"], "agents": ["psrl-zsg", "ucsg"]}

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("faults")]


def bad(label):
    cls, _, how = label.partition(" ")
    return {"use": f"{BAD}:{cls}", "name": label} | ({"how": how} if how else {})


@pytest.fixture(scope="module")
def wreck(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    spec = {"agents": ["minimax-q"], "opponents": ["uniform", *map(bad, FAULTS)], "timeout": 4}
    done = arena_command("tournament", write(folder / "s.toml", spec_text(SOUND | spec)), "--out", folder, code=1)
    return arena.load(folder), done


@pytest.mark.parametrize("label", FAULTS)
def test_a_fault_is_stored_with_its_side_its_step_and_its_cause(wreck, label):
    matches = wreck[0].matches
    (status, cause) = FAULTS[label]
    rows = matches[matches.opponent == label]
    assert sorted(rows.seat) == [1, 2]
    for row in rows.itertuples():
        assert (row.status, row.at_fault, row.steps) == (status, label, 5)
        assert cause in row.detail
        assert pd.isna(row.regret)


def test_faults_spoil_only_their_own_matches(wreck):
    matches = wreck[0].matches
    for row in matches[matches.opponent == "uniform"].itertuples():
        assert row.regret == arena.play("random", "minimax-q", "uniform", horizon=20, seat=row.seat).regret
    assert list(wreck[0].leaderboard[["rank", "matches", "faults"]].iloc[0]) == [1, 2, 0]


def test_the_command_shown_replays_the_fault(wreck):
    commands = [shlex.split(line) for line in wreck[1].stdout.splitlines() if line.strip().startswith("arena match")]
    said = arena_command(*next(command for command in commands if "Mover raises" in command)[1:], code=1).stderr
    assert "ZeroDivisionError" in said
    assert "At fault: Mover raises" in said
    assert "after 5 steps" in said


def test_a_faulted_match_is_tried_again_and_never_moves_the_others(here):
    spec = write("spec.toml", spec_text(SOUND | {"repetitions": 3, "agents": [*SOUND["agents"], bad("Moody")]}))
    Path("bad-mood").touch()
    arena_command("tournament", spec, code=1)
    board = arena.load("runs/spec").leaderboard.set_index("agent")
    alone = arena.run(SOUND | {"repetitions": 3}, workers=1).leaderboard.set_index("agent")
    columns = ["rank", "regret", "worst_regret", "worst_regret_high", "faults"]
    assert board.loc[alone.index, columns].equals(alone[columns])
    assert (pd.isna(board.loc["Moody", "rank"]), board.loc["Moody", "faults"]) == (True, 12)

    Path("bad-mood").unlink()
    arena_command("tournament", spec)
    assert len(stored_keys("runs/spec")) == 18 + 12
    assert set(arena.load("runs/spec").matches.status) == {"ok"}


def test_what_a_plugin_prints_goes_to_a_file_and_not_to_the_screen(here):
    spec = write("spec.toml", spec_text(SOUND | {"opponents": [bad("Noisy")]}))
    with terminal("tournament", spec.absolute(), "--out", here / "out") as window:
        window.wait_for("exit code 0")
        shown = window.everything()
    assert "chatter" not in shown
    assert "output.log" in shown.replace("\n", "")
    assert (here / "out/output.log").read_text().count("chatter") == 2 * 4 * 20


def test_python_is_warned_of_faults(here):
    with pytest.warns(UserWarning, match="4 of the matches faulted.*ZeroDivisionError"):
        arena.run(SOUND | {"opponents": [bad("Mover raises")]}, workers=1)


def test_a_metric_that_raises_or_ends_its_worker_blanks_only_its_own_column(here):
    def raises(checkpoint):
        raise KeyError("no such thing")

    def vanishes(checkpoint):
        os._exit(3)

    def reached(checkpoint):
        return checkpoint.step

    spec = SOUND | {"games": ["riverswim"], "agents": ["ucsg"], "opponents": ["uniform"]}
    results = arena.run(spec | {"metrics": [raises, vanishes, reached]}, workers=1)
    (row,) = results.matches.itertuples()
    assert (row.status, pd.isna(row.raises), pd.isna(row.vanishes)) == ("ok", True, True)
    assert (row.reached, results.leaderboard["rank"][0]) == (20, 1)
    assert "exited with code 3" in " ".join(arena_command("leaderboard", "runs/tournament").stdout.split())


@pytest.mark.parametrize("seat", [1, 2])
@pytest.mark.parametrize("label", ["Publisher nan", "Publisher short", "Kernel nan"])
def test_a_bad_table_is_not_blamed_on_the_side_that_sees_it(label, seat):
    with pytest.raises(Exception, match=f"the policy in state .*\nAt fault: {label}"):
        arena.play("random", bad(label), bad("Mimic"), horizon=20, seat=seat)


def test_a_call_that_swells_past_the_limit_spoils_only_its_own_match(here):
    spec = SOUND | {"memory": 0.8, "agents": ["ucsg"], "opponents": [bad("Mover swells"), "uniform"]}
    arena_command("tournament", write("spec.toml", spec_text(spec)), code=1)
    matches = arena.load("runs/spec").matches.set_index("opponent")
    assert list(matches.status["uniform"]) == ["ok", "ok"]
    for row in matches.loc["Mover swells"].itertuples():
        assert (row.status, row.at_fault, row.steps) == ("out of memory", "Mover swells", 5)
        assert "grew past 0.8 GB" in row.detail


def test_a_slow_leak_is_blamed_on_the_leaker_whoever_is_running(here):
    spec = SOUND | {"horizon": 5000, "memory": 0.6, "agents": [bad("Leaker"), bad("Dawdler")]}
    assert np.ones(2**27).sum()  # a new worker inherits this peak of a gigabyte
    with pytest.warns(UserWarning, match="faulted"):
        matches = arena.run(spec).matches
    assert set(zip(matches.status, matches.at_fault, strict=True)) == {("out of memory", "Leaker")}


def test_a_leak_is_blamed_on_the_leaker_if_the_worker_was_large_before_the_match_began(here):
    def heavy(rng):
        ballast = np.ones(2**24)
        time.sleep(0.5)
        return arena.Game(rng.random((1, 2, 2)) * ballast[0], np.ones((1, 2, 2, 1)))

    spec = {"horizon": 5000, "repetitions": 2, "memory": 0.6, "games": [{"use": heavy, "seats": "first"}]}
    with pytest.warns(UserWarning, match="faulted"):
        matches = arena.run(spec | {"agents": [bad("Leaker")], "opponents": [bad("Dawdler")]}, workers=1).matches
    assert set(zip(matches.status, matches.at_fault, strict=True)) == {("out of memory", "Leaker")}


def test_what_a_crashed_worker_started_is_ended(here):
    arena_command("tournament", write("spec.toml", spec_text(SOUND | {"agents": ["uniform", bad("Deserter")]})), code=1)
    children = [int(path.name.partition("-")[2]) for path in here.glob("child-*")]
    assert len(children) == 2
    wait_until(lambda: not any(psutil.pid_exists(pid) and alive(psutil.Process(pid)) for pid in children), 10)


def test_metering_that_starts_while_a_kernel_compiles_does_no_harm(here):
    source = f"""
        import arena, numpy as np, pathlib, time, traceback
        from arena.compiled.kernel import on_compiling

        @arena.kernel
        def learn(memory, step):
            memory[0][0, 0] = (memory[0][0, 0] + {uuid.uuid4().int % 10**9}) * 0 + memory[0][0, 0]

        class New(arena.PolicyAgent):
            def __init__(self, seat):
                super().__init__(seat)
                self.ballast = []
                with on_compiling(self.grow):
                    learn((self.policy,), arena.Step(0, 0, 0, 0.0, 0))
                self.learn_with(learn, (self.policy,))

            def grow(self, _):
                if not self.ballast:
                    self.ballast.append(np.ones(2**26))
                    time.sleep(1)

            def plan(self, history):
                if any(frame.name == "metered" for frame in traceback.extract_stack()):
                    pathlib.Path("metered").touch()
                return arena.Episode()
    """
    write("new.py", source)
    spec = SOUND | {"memory": 1.5, "agents": ["new.py:New", "uniform"]}
    arena_command("tournament", write("spec.toml", spec_text(spec)), "--workers", 1)
    assert set(arena.load("runs/spec").matches.status) == {"ok"}
    assert (here / "metered").exists()
