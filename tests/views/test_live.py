"""A tournament as it is played: plain lines off a terminal, and the viewer's process in a real one."""

import os
import re
import signal
import subprocess
import threading

import pytest

import arena
from arena.store.database import Writer
from arena.store.manifest import Running
from arena.views.live import watch
from arena.views.progress import read_progress
from commands import ARENA, running, stored_keys, wait_until
from stores import by_weakness, manifest, results, write
from terminals import terminal

pytestmark = pytest.mark.slow

WEAKNESS = {"alpha": 100, "beta": 200, "gamma": 400}


def test_off_a_terminal_there_are_a_few_plain_lines_and_no_threads(tmp_path, capsys):
    plan = manifest(["alpha", "beta"])
    threads = threading.active_count()
    with watch(plan, tmp_path) as screen:
        screen.tick([], compiling=False)
        for index, (scheduled, record) in enumerate(results(plan, by_weakness(plan, WEAKNESS))):
            screen.tick([Running(scheduled, 250, 0.0, 7.0)], compiling=index < 10)
            screen.add(scheduled, record, reused=index < 4)
        assert read_progress(tmp_path).in_play == [("duel", "alpha", "beta", 0.25, 7.0)]
        assert threading.active_count() == threads
    out, err = capsys.readouterr()
    assert out == ""
    assert err.splitlines() == ["study: compiling (first run only)", "study: 100%, 20/20 matches (4 reused), 0:00"]
    assert list(tmp_path.iterdir()) == []


def test_watch_follows_another_process_to_the_end(tmp_path):
    plan = manifest(["alpha", "beta", "gamma"])
    matches = [(scheduled.key, record) for scheduled, record in results(plan, by_weakness(plan, WEAKNESS))]
    write(tmp_path, plan, lambda *match: 1.0 if match[2].key in dict(matches[:3]) else None)
    writer = Writer(tmp_path, plan)
    with (
        terminal("leaderboard", tmp_path, "--watch") as window,
        running(*ARENA, "leaderboard", tmp_path, "--watch", stdout=subprocess.PIPE) as piped,
    ):
        with writer:
            assert "3 of 60 matches" in window.wait_for("Provisional")
            writer.add(matches[:33])
            writer.commit()
            assert re.search(r"^ 1 +alpha", window.wait_for("5 of 10 repetitions"), re.MULTILINE)
            writer.add(matches[33:])
        window.wait_for("exit code 0")
        assert window.is_restored
        assert window.everything().startswith("study: 60 matches of 1,000 steps")
        assert piped.communicate()[0].startswith("study: 60 matches of 1,000 steps")


def test_keys_and_the_mouse_in_a_terminal_that_is_resized_and_then_given_back(tmp_path):
    plan = manifest(["alpha", "beta", "gamma"])
    with terminal("view", write(tmp_path, plan, by_weakness(plan, WEAKNESS, noise=0))) as window:
        lines = window.wait_for("worst regret so far").splitlines()
        row = next(number for number, line in enumerate(lines, 1) if re.match(r" 2 +beta", line))
        window.click(8, row)
        window.press("Enter")
        window.wait_for("study › beta")
        window.press("Escape")
        window.wait_for("Against")
        window.tmux("resize-window", "-x", "160", "-y", "50")
        window.wait_for(lambda screen: re.search(r"2 +beta +100 +\(100 to 100\) +alpha +in seat", screen))
        window.press("C-c")
        assert "Traceback" not in window.wait_for("exit code 130")
        assert window.is_restored


GATED_AGENT = """
import os
import time

import arena


class Gated(arena.Agent):
    def act(self, state):
        print("noise from a plugin")
        if self.seat.number == 2 and "gate-open" not in os.listdir({folder!r}):
            time.sleep(0.05)
        return 0
"""
SPEC = """
horizon = 1200
repetitions = 1
games = [{ use = "matrix", payoffs = [[1, -1], [-1, 1]] }]
agents = [{ use = "gated.py:Gated", name = "q[/x]" }]
opponents = [{ use = "fixed", name = "<b>", action = 1 }]
"""


@pytest.fixture
def tournament(tmp_path):
    """A terminal that shows a tournament, whose second match is slow until `window.release()`."""
    (tmp_path / "gated.py").write_text(GATED_AGENT.format(folder=str(tmp_path)))
    (tmp_path / "spec.toml").write_text(SPEC)
    with terminal("tournament", tmp_path / "spec.toml", "--out", tmp_path / "run", "--workers", 1) as window:
        window.release = (tmp_path / "gate-open").touch
        assert "noise" not in window.wait_for(lambda screen: "Provisional" in screen and "has regret" in screen)
        yield window


def viewer_of(window):
    (found,) = [child for child in window.processes() if "arena.views.viewer" in child.cmdline()]
    return found


def test_the_viewer_moves_during_a_match_and_waits_at_the_end_only_on_a_deeper_page(tournament):
    seen = set()

    def has_moved(screen):
        seen.update(re.findall(r"(\d+)% +q\[/x\] has regret -?[\d,.]+ against <b>", screen))
        return len(seen) >= 2

    tournament.wait_for(has_moved)
    tournament.press("q")
    tournament.wait_for("Stop the tournament?")
    tournament.press("n", "Enter")
    tournament.wait_for("by rival and seat")
    tournament.release()
    tournament.wait_for(lambda screen: "finished" in screen and re.search(r"<b> +2 +-1,200", screen))
    tournament.press("q")
    screen = tournament.wait_for("exit code 0")
    assert tournament.is_restored
    assert re.search(r"^1 +q\[/x\] +1,200 +<b> +in seat 1 +-1\.0000 +1\.0000", screen, re.MULTILINE)


def test_q_stops_a_run_once_that_is_confirmed(tournament, tmp_path):
    tournament.press("q")
    tournament.wait_for("Stop the tournament?")
    tournament.press("y")
    assert "Finished matches are kept" in tournament.wait_for("exit code 130")
    assert tournament.is_restored
    assert len(stored_keys(tmp_path / "run")) == 1
    assert read_progress(tmp_path / "run") is None


def test_a_killed_viewer_harms_neither_the_run_nor_the_terminal(tournament, tmp_path):
    viewer_of(tournament).kill()
    tournament.wait_for("The viewer failed")
    assert tournament.is_restored
    tournament.release()
    tournament.wait_for("exit code 0")
    assert arena.load(tmp_path / "run").matches["status"].tolist() == ["ok", "ok"]


def test_the_viewer_of_a_killed_run_gives_the_terminal_back(tournament):
    os.kill(viewer_of(tournament).ppid(), signal.SIGKILL)
    wait_until(lambda: tournament.is_restored, 30)
