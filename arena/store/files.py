"""What plugins leave in a results' folder: their output, and the files of `seat.folder`."""

import os
import re
from collections import Counter
from contextlib import suppress
from functools import lru_cache
from hashlib import sha256
from pathlib import Path

from arena.store.database import Store, Writer
from arena.store.manifest import Manifest, ScheduledMatch

LOG = "output.log"
OUTPUT_LIMIT = 2_000_000  # characters, for one player in one run


def title_of(manifest: Manifest, scheduled: ScheduledMatch, seat: int) -> str:
    """A match from one seat, in words."""
    rival = manifest.players[scheduled.pairing.players[2 - seat]].label
    return f"{manifest.games[scheduled.game].label}, against {rival}, seat {seat}, repetition {scheduled.repetition}"


def output_of(folder: Path, label: str, run: int | None = None) -> list[tuple[str, str]]:
    """What a player printed: the title of each match in which it did, and the text."""
    with Store(folder) as store:
        manifest = store.manifest(run)
        printed = store.output()
    return [
        (title_of(manifest, scheduled, seat), printed[scheduled.key, seat])
        for scheduled in (manifest.schedule() if printed else ())
        for seat in (1, 2)
        if (scheduled.key, seat) in printed and manifest.players[scheduled.pairing.players[seat - 1]].label == label
    ]


class OutputKeeper:
    """Puts what is printed in the store, by side, and all of it in the log."""

    def __init__(self, folder: Path, manifest: Manifest, writer: Writer) -> None:
        self._log = folder / LOG
        self._manifest = manifest
        self._writer = writer
        self._kept = Counter[int | None]()
        with Store(folder) as store:
            self._earlier = set(store.output())

    def add(self, scheduled: ScheduledMatch, printed: dict[int, str]) -> None:
        """`printed` is by seat, and has under 0 what neither side printed."""
        for seat in (1, 2):
            if (scheduled.key, seat) in self._earlier:  # from another attempt at the match
                self._writer.add_output(scheduled.key, seat, "")
        for seat, text in printed.items():
            player = scheduled.seated(seat)
            if self._kept[player] > OUTPUT_LIMIT:
                continue
            self._kept[player] += len(text)
            if self._kept[player] > OUTPUT_LIMIT:
                text += "\n[The output of its later matches was dropped.]\n"
            who = "Neither side" if player is None else self._manifest.players[player].label
            if seat:
                self._writer.add_output(scheduled.key, seat, text)
            with suppress(OSError), self._log.open("a", encoding="utf-8") as log:
                log.write(f"--- {who}: {title_of(self._manifest, scheduled, seat or 1)}\n{text.rstrip()}\n")


def seat_folder(folder: Path, manifest: Manifest, scheduled: ScheduledMatch, seat: int) -> str:
    """Where one side of a match keeps its files."""
    own, rival = (manifest.players[scheduled.pairing.players[index]].label for index in (seat - 1, 2 - seat))
    names = map(file_name, (own, manifest.games[scheduled.game].label, rival))
    return os.path.join(os.path.abspath(folder), "files", *names, f"repetition-{scheduled.repetition}-seat-{seat}")


@lru_cache(2048)
def file_name(label: str) -> str:
    """A name that any file system takes, and that no other label has, whatever the letter case."""
    safe = re.sub(r"[^\w=-]+", "_", label).strip("_")[:60]
    return safe if safe == label.lower() else f"{safe}-{sha256(label.encode()).hexdigest()[:6]}"
