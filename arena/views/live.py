"""Shows a tournament as it is played: the viewer on a terminal, and plain lines on stderr elsewhere."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from arena.ranking.scores import ScoreTable
from arena.record import Record
from arena.store.database import is_running
from arena.store.manifest import Manifest, Running, ScheduledMatch
from arena.text import printable, say
from arena.views import wording
from arena.views.follower import Follower
from arena.views.leaderboard import Options
from arena.views.progress import FILE, InPlay, Progress, ProgressReport
from arena.views.viewer.process import ViewerProcess, has_terminal

_REPORT_SECONDS = 0.4
_POLL_SECONDS = 0.25
_SECONDS_BEFORE_VIEWER = 1.0  # a shorter run would be over before the viewer had started
_LINE_SECONDS = (5, 300)  # the first and the longest wait between plain lines
_MOST_IN_PLAY = 8


class _PlainLines:
    """Now and then prints how far a tournament has come."""

    def __init__(self, scores: ScoreTable, progress: Progress) -> None:
        self._scores = scores
        self._progress = progress
        self._said_compiling = False
        self._last_line = 0.0

    def tick(self, *, compiling: bool) -> None:
        if compiling and not self._said_compiling:
            self._said_compiling = True
            self._say(wording.COMPILING)
        wait = min(max(_LINE_SECONDS[0], self._last_line / 2), _LINE_SECONDS[1])
        if self._progress.elapsed >= self._last_line + wait:
            self.say_progress()

    def say_progress(self) -> None:
        self._last_line = self._progress.elapsed
        faults = sum(len(game.faults) for game in self._scores.games)
        status = str(self._progress).replace(" · ", ", ") + (f", {faults:,} faulted" if faults else "")
        self._say(f"{int(100 * self._progress.fraction)}%, {status}")

    def _say(self, line: str) -> None:
        say(f"{printable(self._scores.manifest.name)}: {line}")


class Screen:
    """Listens to the runner. It keeps the scores, tells viewers of the progress, and on a terminal starts one."""

    def __init__(self, manifest: Manifest, folder: Path) -> None:
        self.scores = ScoreTable(manifest)
        self._folder = folder
        self._progress = Progress(self.scores.planned, manifest.horizon, time.monotonic())
        self._lines = _PlainLines(self.scores, self._progress)
        self._wants_viewer = has_terminal()
        self._viewer: ViewerProcess | None = None
        self._remarks: list[str] = []
        self._unsaid: list[str] = []  # while the viewer has the terminal
        self._reported: float | None = None
        self._was_compiling = False

    def add(self, scheduled: ScheduledMatch, record: Record, *, reused: bool = False) -> None:
        """Count a finished match."""
        self.scores.add(scheduled, record)
        if reused:
            self._progress.reused += 1
        else:
            self._progress.played += 1

    def note(self, remark: str) -> None:
        """Print a remark. The viewer shows it meanwhile, if it has the terminal."""
        self._remarks.append(remark)
        if self._viewer:
            self._unsaid.append(remark)
        else:
            say(remark)

    def tick(self, running: Sequence[Running], *, compiling: bool) -> None:
        """Show the present state if that is due. Cheap to call often.

        Raises KeyboardInterrupt if the user has stopped the run from the viewer.
        """
        if self._viewer and self._viewer.has_ended and self._close_viewer():
            raise KeyboardInterrupt
        is_due = self._reported is None or time.monotonic() >= self._reported + _REPORT_SECONDS
        if not is_due and compiling == self._was_compiling:
            return
        self._was_compiling = compiling
        self._report(running, compiling=compiling)
        if self._wants_viewer and self._progress.elapsed >= _SECONDS_BEFORE_VIEWER:
            self._wants_viewer = False
            with suppress(OSError):
                self._viewer = ViewerProcess(self._folder)
        if not self._wants_viewer and not self._viewer:
            self._lines.tick(compiling=compiling)

    def finish(self) -> None:
        """Wait for the viewer, which stays open only if the user is on a deeper page."""
        self._report([], ended=True)
        if self._viewer:
            self._viewer.wait()
        elif not self._wants_viewer:
            self._lines.say_progress()

    def close(self) -> None:
        self._close_viewer()
        if self._reported is not None:  # else the file may be another tournament's
            with suppress(OSError):
                (self._folder / FILE).unlink()

    def _close_viewer(self) -> bool:
        """Whether the user asked to stop the run."""
        if not (viewer := self._viewer):
            return False
        self._viewer = None
        viewer.close()
        for remark in self._unsaid:
            say(remark)
        if viewer.failed:
            say("The viewer failed, which does not harm the tournament. `arena view` opens it again.")
        return viewer.stopped_the_run

    def _report(self, running: Sequence[Running], *, compiling: bool = False, ended: bool = False) -> None:
        self._reported = time.monotonic()
        progress = self._progress
        progress.total = self.scores.planned
        progress.update(running, self._reported, compiling=compiling)
        in_play = [_in_play(self.scores.manifest, match) for match in running[:_MOST_IN_PLAY]]
        ProgressReport(str(progress), progress.fraction, in_play, compiling, self._remarks, ended).write(self._folder)


def _in_play(manifest: Manifest, match: Running) -> InPlay:
    first, second, scored = match.scheduled.pairing
    agent, rival = (first, second) if scored[0] else (second, first)
    return InPlay(
        game=manifest.games[match.scheduled.game].label,
        agent=manifest.players[agent].label,
        rival=manifest.players[rival].label,
        done=float(match.step / manifest.horizon),
        regret=float(match.regret if scored[0] else -match.regret),
    )


@contextmanager
def watch(manifest: Manifest, folder: Path) -> Iterator[Screen]:
    """A listener for the tournament in `folder`. It starts no thread, so it is safe to fork beside."""
    screen = Screen(manifest, folder)
    try:
        yield screen
        screen.finish()
    finally:
        screen.close()


def follow(folder: Path, options: Options) -> None:
    """Show another process's tournament until it ends, or until the user leaves the viewer."""
    follower = Follower(folder, options)
    if not is_running(folder):
        return
    if has_terminal():
        from arena.views.viewer.app import view

        view(follower, closes_at_end=True)
        return
    scores = None
    while is_running(folder):
        follower.catch_up()
        if scores is not follower.scores:  # another run has begun
            scores = follower.scores
            progress = Progress(scores.planned, scores.manifest.horizon, time.monotonic())
            lines = _PlainLines(scores, progress)
        progress.total = follower.scores.planned
        progress.played = follower.scores.finished
        progress.update([], time.monotonic(), compiling=False)
        lines.tick(compiling=False)
        time.sleep(_POLL_SECONDS)
