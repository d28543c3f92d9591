"""Decides which stored matches may still hold, and says what has changed.

An entry's fingerprint covers its code and its parameters. The files that it reads, and whatever else decides its play,
show only in its matches. So the entry has a further **version**, with a fingerprint of its own, each time that those
are found to have changed. Undoing a change brings the earlier version back into use.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count, takewhile

from arena.loading.files import hash_of, hash_of_contents
from arena.record import Record, metric_curve
from arena.registry.entries import Entry
from arena.registry.fingerprint import FILE, differing
from arena.store.database import NOT_REPEATABLE, Store, Writer
from arena.store.manifest import Manifest, ScheduledMatch
from arena.store.rows import with_metric_keys
from arena.tournament.preflight import Tournament
from arena.workers.activity import Input, changed_file_fault
from arena.workers.job import Task

PLAYED = "played"  # marks a version that has matches
CARRIER = "carries state in "  # marks an entry, before the name of a file
PLAY = "its play"  # has changed, for no reason that is on record


class Versions:
    """Those of one entry. `candidates` may still hold, and the first is the one to try."""

    def __init__(self, entry: Entry, fingerprint: str, store: Store | None, latest: set[str]) -> None:
        self.original = fingerprint
        every = (hash_of(fingerprint, number) if number else fingerprint for number in count())
        played = list(takewhile(lambda version: store and PLAYED in store.marks(version), every))
        self._unused = hash_of(fingerprint, len(played)) if played else fingerprint
        self.files = {version: store.files(version) for version in played} if store else {}
        self.marks = {version: store.marks(version) for version in (fingerprint, *played)} if store else {}
        now = {name: hash_of_contents(entry.folder / name) for name in set().union(*self.files.values())}
        unlike = {
            version: [name for name in files if now[name] != files[name]] for version, files in self.files.items()
        }
        self.candidates = sorted(
            (version for version in reversed(played) if not unlike[version]), key=lambda v: v not in latest
        )
        self.changes = [FILE + name for version in latest.intersection(played) for name in unlike[version]]

    @property
    def current(self) -> str:
        return self.candidates[0] if self.candidates else self._unused

    @property
    def is_repeatable(self) -> bool:
        return NOT_REPEATABLE not in self.marks.get(self.current, ())


class Reuse:
    """A tournament beside the store that it will add to, if there is one."""

    def __init__(self, tournament: Tournament, store: Store | None, spec_folder: str) -> None:
        self._tournament = tournament
        self._spec_folder = spec_folder
        self._previous = store.manifest() if store else None
        self._unsaved: list[tuple[str, ...]] = []  # marks, and files
        latest = set(_fingerprints(self._previous)) if self._previous else set()
        spec = tournament.spec
        entries = [*(listed.entry for listed in (*spec.players, *spec.games)), *spec.metrics]
        self._originals = dict(zip(entries, _fingerprints(tournament.manifest), strict=True))
        in_workers = set(tournament.job.entries())
        shared: dict[str, Versions] = {}  # entries that differ only in label have one fingerprint
        self.versions = {
            entry: shared.setdefault(fingerprint, Versions(entry, fingerprint, store, latest))
            for entry, fingerprint in self._originals.items()
            if entry.has_users_code and entry in in_workers
        }
        self.played: dict[str, list[str]] = {}  # the endings of the stored keys, by their stem
        for key in store.played(tournament.manifest.fingerprint) if store and self.versions else ():
            stem, _, ending = key.rpartition("/")
            self.played.setdefault(stem, []).append(ending)
        self._drop_unseen()
        self.revise()

    def _drop_unseen(self) -> None:
        """A version with no match in this tournament cannot be checked, and a new one then loses nothing."""
        possible = {fingerprint for entry, fingerprint in self._originals.items() if entry not in self.versions}
        possible.update(*(versions.candidates for versions in self.versions.values()))
        seen = {part for stem in self.played if possible.issuperset(parts := stem.split("/")[1:4]) for part in parts}
        for entry, versions in self.versions.items():
            if entry.plugin.kind != "metric":
                versions.candidates = [version for version in versions.candidates if version in seen]

    def revise(self) -> None:
        """Bring `manifest` up to date with the versions."""
        spec = self._tournament.spec
        first = self._tournament.manifest
        current = {self._originals[entry]: versions.current for entry, versions in self.versions.items()}
        self.manifest = replace(
            first,
            folder=self._spec_folder,
            players=[
                replace(info, fingerprint=current.get(info.fingerprint, info.fingerprint)) for info in first.players
            ],
            games=[replace(info, fingerprint=current.get(info.fingerprint, info.fingerprint)) for info in first.games],
            metric_keys=[current.get(key, key) for key in first.metric_keys],
        )
        self._required = self.manifest.metric_keys if spec.names_metrics else []

    def reject(self, entry: Entry) -> None:
        """Give up an entry's present version, as a stored match of it has come out otherwise."""
        versions = self.versions[entry]
        del versions.candidates[:1]
        versions.changes = versions.changes or [PLAY]

    def mark(self, entry: Entry, mark: str) -> None:
        """A mark that names a file is for all its versions."""
        versions = self.versions[entry]
        version = versions.original if mark.startswith(CARRIER) else versions.current
        if mark not in (marks := versions.marks.setdefault(version, set())):
            marks.add(mark)
            self._unsaved.append((version, mark))

    def save(self, writer: Writer) -> None:
        for row in self._unsaved:
            (writer.add_mark if len(row) == 2 else writer.add_file)(*row)
        self._unsaved.clear()

    def holds(self, scheduled: ScheduledMatch, stored: Record) -> bool:
        """Whether a stored match need not be played again. It may lack a metric only if the spec names none."""
        names = stored.curves.names
        limits = self._tournament.limits
        if stored.faulted or (limits.budget and limits.over_budget(task_of(scheduled), stored.cpu_seconds)):
            return False
        return all(metric_curve(key) in names or key in stored.failed_metrics or not names for key in self._required)

    def with_metric_keys(self, played: Record) -> Record:
        """A worker's record, with each metric under its key and no longer under its position."""
        keys = {str(position): key for position, key in enumerate(self.manifest.metric_keys)}
        return with_metric_keys(played, keys)

    def accept(self, scheduled: ScheduledMatch, played: Record, inputs: list[Input]) -> Record:
        """Note what a new match has read. It is a fault if another match found something else there."""
        if played.faulted or not self.versions:
            return played
        entries = self._tournament.job.entries()
        for position, name, held in inputs:
            versions = self.versions[entries[position]]
            files = versions.files.setdefault(versions.current, {})
            if name not in files:
                files[name] = held
                self._unsaved.append((versions.current, name, held))
            if files[name] != held or CARRIER + name in versions.marks.get(versions.original, ()):
                seat = scheduled.pairing.index(position) + 1 if position in scheduled.pairing.players else 0
                if entries[position].plugin.kind != "metric":
                    return changed_file_fault(name, seat)
        for entry in self.parties(scheduled):
            self.mark(entry, PLAYED)
        return played

    def parties(self, scheduled: ScheduledMatch) -> list[Entry]:
        """The entries of users' code in a match."""
        spec = self._tournament.spec
        players = (self._tournament.job.players[player] for player in scheduled.pairing.players)
        entries = dict.fromkeys((*players, spec.games[scheduled.game].entry, *spec.metrics))
        return [entry for entry in entries if entry in self.versions]

    def changes(self) -> Iterator[tuple[str, list[str]]]:
        """Each label whose matches cannot be the last run's, with what has changed. That of all matches is empty."""
        old = self._previous
        new = self.manifest
        if old is None:
            return
        if old.fingerprint != new.fingerprint:
            yield (
                "",
                differing(new.fingerprint_parts, old.fingerprint_parts)
                if old.fingerprint_parts
                else ["Arena's version"],
            )
        if self._required and (
            metrics := [name for key, name in new.metric_names.items() if key not in old.metric_keys]
        ):
            yield "", [f"the metric {name}" for name in metrics]
        unexplained = {versions.current: versions.changes for versions in self.versions.values()}
        for kind in ("game", "player") if old.fingerprint == new.fingerprint else ():
            before = {info.label: info for info in old.entries(kind)}
            for info in new.entries(kind):
                if info.label in before and before[info.label].fingerprint != info.fingerprint:
                    names = differing(info.fingerprint_parts, before[info.label].fingerprint_parts)
                    if names := names or unexplained.get(info.fingerprint, []):
                        yield info.label, names


def task_of(scheduled: ScheduledMatch) -> Task:
    return Task(0, scheduled.game, scheduled.repetition, *scheduled.pairing)


def _fingerprints(manifest: Manifest) -> list[str]:
    return [
        *(info.fingerprint for info in manifest.players),
        *(info.fingerprint for info in manifest.games),
        *manifest.metric_keys,
    ]
