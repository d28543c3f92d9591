"""How far a tournament has come, and the small file through which a viewer learns of it."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from arena.store.manifest import Running
from arena.text import drafting
from arena.views import wording

FILE = "progress.json"  # in a tournament's folder, while it runs


class Progress:
    """Counts finished matches, and estimates the time left from the pace of those played in this run."""

    def __init__(self, total: int, horizon: int, now: float) -> None:
        self.total = total
        self.horizon = horizon
        self.started = now
        self.played = self.reused = 0
        self._in_play = 0.0  # in matches
        self._origin: tuple[float, float] | None = None  # the time and the work done when play was first seen
        self._now = now

    def update(self, running: Sequence[Running], now: float, *, compiling: bool) -> None:
        """Take note of the matches in play."""
        self._in_play = sum(match.step for match in running) / self.horizon
        self._now = now
        work = self.played + self._in_play
        if work and self._origin is None:
            self._origin = (now, work)
        elif compiling and self.played < 10:  # compiling happens once, so it says nothing about the pace
            self._origin = None

    @property
    def done(self) -> int:
        return self.played + self.reused

    @property
    def elapsed(self) -> float:
        return self._now - self.started

    @property
    def fraction(self) -> float:
        return min(1.0, (self.done + self._in_play) / self.total) if self.total else 1.0

    @property
    def seconds_left(self) -> float | None:
        """None until there is a pace to go by."""
        if self._origin is None:
            return None
        seconds = self._now - self._origin[0]
        work = self.played + self._in_play - self._origin[1]
        return self.total * (1 - self.fraction) * seconds / work if seconds >= 1 and work > 0 else None

    def __str__(self) -> str:
        """As in "40/120 matches (8 reused) · 0:05 · 0:11 left"."""
        reused = f" ({self.reused:,} reused)" if self.reused else ""
        left = self.seconds_left if self.done < self.total else None
        facts = [f"{self.done:,}/{wording.count(self.total, 'match')}{reused}", wording.duration(self.elapsed)]
        return " · ".join(facts if left is None else [*facts, f"{wording.duration(left)} left"])


class InPlay(NamedTuple):
    """A match in play, from a scored side."""

    game: str
    agent: str
    rival: str
    done: float  # the share of its steps
    regret: float


class ProgressReport(NamedTuple):
    """What a running tournament tells its viewers, beyond what is in the store."""

    summary: str
    fraction: float
    in_play: list[InPlay]
    compiling: bool
    remarks: list[str]
    ended: bool

    def write(self, folder: Path) -> None:
        """A failure only leaves the viewers behind."""
        with suppress(OSError), drafting(folder / FILE) as draft:
            draft.write_text(json.dumps(self._asdict()), encoding="utf-8")


def read_progress(folder: Path) -> ProgressReport | None:
    """None if no tournament has left a report that can be read."""
    try:
        fields = json.loads((folder / FILE).read_bytes())
        return ProgressReport(**fields | {"in_play": [InPlay(*match) for match in fields["in_play"]]})
    except OSError, ValueError, TypeError, KeyError:
        return None
