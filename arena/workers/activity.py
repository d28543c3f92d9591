"""What users' code does in a match apart from playing: what it reads, prints and writes."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from arena.loading.files import files_in
from arena.match.heartbeat import METRIC, OTHER_PLUGIN, Heartbeat
from arena.record import CARRIES_STATE, Record
from arena.registry.entries import Entry
from arena.workers.job import Job, Task, has_users_code
from arena.workers.output import Output, Printed
from arena.workers.reads import Reads


class Input(NamedTuple):
    """A file that an entry read."""

    entry: int  # its position in `Job.entries`
    name: str  # relative to the spec's folder
    held: str  # a hash of its contents


@dataclass
class Activity:
    inputs: list[Input] = field(default_factory=list)
    printed: Printed = field(default_factory=dict)
    files: dict[Path, bytes] = field(default_factory=dict)  # from `seat.folder` on another machine, by their path here
    was_repeated: bool = False  # its instances shared state at first, and were then kept apart

    def __bool__(self) -> bool:
        return any(vars(self).values())


def changed_file_fault(name: str, seat: int) -> Record:
    """That of a match that read a file which does not stay as it is."""
    cause = f"it reads {name}, which changes during the tournament"
    remedy = (
        "If its matches write that file, it carries learning from one match to the next. "
        "Keep such a file in seat.folder. If you edited it, run the tournament again."
    )
    return Record(CARRIES_STATE, seat, f"{cause}. {remedy}")


class Recorder:
    """In a worker."""

    def __init__(self, output: Output, heartbeat: Heartbeat) -> None:
        self._output = output
        self._heartbeat = heartbeat
        self._reads: Reads | None = None
        self._root: Path | None = None

    def note_reads(self, bundle_root: Path | None) -> None:
        """From now on. On a cluster, the files that were sent lie below `bundle_root`."""
        self._reads = Reads(self._heartbeat)
        self._root = bundle_root

    def play(self, job: Job, task: Task) -> tuple[Record, Activity]:
        activity = Activity()
        self._output.take()
        if self._reads is None:
            record = job.play(task, self._heartbeat)
        else:
            first, second = (self._here(folder) for folder in task.folders)
            self._reads.begin()

            def on_repeat() -> None:
                self._output.take()
                activity.was_repeated = True

            record = job.play(task._replace(folders=(first, second)), self._heartbeat, on_repeat)
            if fault := self._add_inputs(job, task, self._reads, activity):
                record = replace(fault, steps=record.steps)
            for file in (
                file for folder in (first, second) if folder and self._root for file in files_in(Path(folder))
            ):
                activity.files[self._at_home(file)] = file.read_bytes()
                file.unlink()
        activity.printed = self._output.take()
        sides = [seat for seat, player in enumerate(job.seated(task), 1) if has_users_code(player)]
        if 0 in activity.printed and len(sides) == 1 and not any(map(has_users_code, job.metrics)):
            activity.printed[sides[0]] = activity.printed.get(sides[0], "") + activity.printed.pop(0)
        return record, activity

    def _add_inputs(self, job: Job, task: Task, reads: Reads, activity: Activity) -> Record | None:
        """Returns a fault if a file that was read has changed since."""
        for seat, entry in _parties(job, task):
            # The heartbeat names neither side while Arena runs, and so while only a plugin's threads do.
            own = [read for read in reads.in_match if read.seat == seat or (seat in (1, 2) and not read.seat)]
            found = {read.path: read.held for read in own}
            for code in filter(None, (member.plugin.code for member in entry.family)):
                reads.keep_modules(code, own)
                found = {
                    path: held for path, held in (reads.of_import(code) | found).items() if path not in code.sources
                }
            for path, held in found.items():
                name = os.path.relpath(self._at_home(path), entry.folder.resolve())
                if reads.hash_now(path) != held and seat != METRIC and path.suffix != ".py":
                    return changed_file_fault(name, seat if seat in (1, 2) else 0)
                if entry in (entries := job.entries()):
                    activity.inputs.append(Input(entries.index(entry), Path(name).as_posix(), held))
        return None

    def _here(self, path: str) -> str:
        return str(self._root.joinpath(*Path(path).parts[1:])) if path and self._root else path

    def _at_home(self, path: Path) -> Path:
        return (
            Path(path.anchor, path.relative_to(self._root)) if self._root and path.is_relative_to(self._root) else path
        )


def _parties(job: Job, task: Task) -> Iterator[tuple[int, Entry]]:
    """The entries of users' code in a match, each after the seat that the heartbeat has while it runs."""
    parties = [*enumerate(job.seated(task), 1), (OTHER_PLUGIN, job.games[task.game].entry)]
    parties += [(METRIC, metric) for metric in job.metrics]
    return ((seat, entry) for seat, entry in parties if has_users_code(entry))
