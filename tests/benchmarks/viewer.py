"""What the viewer costs, in a real terminal of 160 by 50. Run it to get the figures of docs/performance.md."""

import fcntl
import os
import pty
import select
import statistics
import struct
import sys
import tempfile
import termios
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from reading_results import built

sys.path.insert(0, str(Path(__file__).parents[1]))
import stores
from arena.store.database import Snapshot, Writer
from commands import ARENA, ROOT

DOWN = "\x1b[B"
BACK = "\x7f"
# What is pressed, and words that the answer draws.
KEYS = {
    "Down": (DOWN, "agent"),
    "Page Down": ("\x1b[6~", "agent"),
    "Home": ("\x1b[H", "agent"),
    "Sort": ("s", "agent"),
    "Another chart": ("c", "exploitability"),
    "Back to regret": ("c", "regret so far"),
    "Open an agent": ("\r", "by rival and seat"),
    "Open a rival": ("\r", "Repetition"),
    "Back to the agent": (BACK, "by rival and seat"),
    "Back to the standings": (BACK, "Against"),
    "Help": ("?", "Figures"),
    "Back from help": (BACK, "Against"),
}


class Session:
    """A command that has a terminal to itself."""

    def __init__(self, *arguments):
        pid, self._device = pty.fork()
        if not pid:
            fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("4H", 50, 160, 0, 0))
            os.execve(ARENA[0], [*ARENA, *map(str, arguments)], os.environ | {"TERM": "xterm-256color"})
        self.process = psutil.Process(pid)

    def read(self, seconds):
        """What is drawn within this time, or nothing. None once the command has ended."""
        try:
            return os.read(self._device, 1 << 16) if select.select([self._device], [], [], seconds)[0] else b""
        except OSError:
            return None

    def drain(self, seconds):
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and self.read(0.05) is not None:
            pass

    def answer(self, key, words, patience=60):
        """The seconds until these words are drawn."""
        started = time.perf_counter()
        os.write(self._device, key.encode())
        drawn = b""
        while words.encode() not in drawn:
            drawn += self.read(1)
            assert time.perf_counter() < started + patience, (key, words)
        return time.perf_counter() - started


@contextmanager
def session(*arguments):
    opened = Session(*arguments)
    try:
        yield opened
    finally:
        with suppress(psutil.NoSuchProcess):
            opened.process.terminate()
            opened.drain(3)


def seconds_of(process):
    return sum(process.cpu_times()[:2])


def share_of_a_core(process, wait):
    started = time.monotonic()
    before = seconds_of(process)
    wait()
    return (seconds_of(process) - before) / (time.monotonic() - started)


def row(work, figure, target="", met=None):
    print(f"| {work} | {figure} | {target} | {'' if met is None else 'yes' if met else '**no**'} |", flush=True)


def keys(folder, what, rounds=5):
    with session("view", folder) as viewer:
        viewer.answer("", "regret so far")
        memory = viewer.process.memory_info().rss / 2**20
        row(f"Opening {what}", f"{seconds_of(viewer.process):.1f} s, {memory:.0f} MB")
        times = {name: [] for name in KEYS}
        for _ in range(rounds):
            for name, (key, words) in KEYS.items():
                viewer.drain(0.4)
                times[name].append(viewer.answer(key, words))
        medians = {name: statistics.median(found) for name, found in times.items()}
        print({name: round(1e3 * median) for name, median in medians.items()}, file=sys.stderr)
        slowest = max(medians, key=medians.get)
        row(f"The slowest key ({slowest})", f"{1e3 * medians[slowest]:.0f} ms", "≤ 100 ms", medians[slowest] <= 0.1)
        idle = share_of_a_core(viewer.process, lambda: viewer.drain(10))
        row("Left open", f"{idle:.1%} of a core", "≤ 5%", idle <= 0.05)


def following(folder, seconds=60):
    """The same folder, while 100 of its matches are stored again each second."""
    plan = Snapshot(Path(folder)).manifest
    matches = stores.results(plan, stores.by_weakness(plan, {}))
    with Writer(Path(folder), plan) as writer, session("view", folder) as viewer:
        viewer.answer("", "regret so far")

        def play():
            for _ in range(seconds):
                writer.add((scheduled.key, record) for _, (scheduled, record) in zip(range(100), matches, strict=False))
                writer.commit()
                viewer.drain(1)

        share = share_of_a_core(viewer.process, play)
    row("Following 100 new matches a second", f"{share:.1%} of a core", "≤ 5%", share <= 0.05)


def tournament(folder):
    """The quickstart. Its workers fill the cores, so the viewer slows it by its share of the processor time."""
    with session("tournament", ROOT / "tournaments/quickstart.toml", "--out", folder) as run:
        run.answer("", "regret so far", patience=600)
        (viewer,) = [one for one in run.process.children() if "arena.views.viewer" in one.cmdline()]
        share = share_of_a_core(viewer, lambda: run.drain(10))
        while run.read(0.05) is not None:
            with suppress(psutil.Error):
                own = seconds_of(viewer)
        usage = os.wait4(run.process.pid, 0)[2]
    total = usage.ru_utime + usage.ru_stime
    row("Under the quickstart", f"{share:.1%} of a core", "≤ 5%", share <= 0.05)
    ratio = total / (total - own)
    row("The quickstart's processor time, over that without the viewer", f"{ratio:.3f}", "≤ 1.05", ratio <= 1.05)


if __name__ == "__main__":
    print("| Work | Cost | Target | Met |\n|---|--:|--:|---|")
    with built((1, 100, 10)) as large:
        keys(large, "100 agents and 101,000 matches")
        following(large)
    with tempfile.TemporaryDirectory() as out:
        tournament(out)
