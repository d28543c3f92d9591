"""Makes one folder of results from several."""

import os
from collections.abc import Sequence
from math import isclose
from pathlib import Path
from typing import NamedTuple

from arena.errors import InputError
from arena.ranking.stopping import read_scores
from arena.record import OK, Record
from arena.sharing.joint import Source, joint_manifest
from arena.store.database import FILE, NOT_REPEATABLE, Snapshot, Store, Writer
from arena.store.manifest import Manifest, Pairing, ScheduledMatch
from arena.store.rows import with_metric_keys
from arena.tournament.checks import plays_alike
from arena.tournament.reuse import PLAYED

SPEC = "spec.toml"


class Merged(NamedTuple):
    manifest: Manifest
    matches: int
    repeated: int  # that were in more than one folder
    unequal: int  # of those, the ones that came out otherwise there, as on a machine that rounds differently
    missing: list[ScheduledMatch]


class _Found(NamedTuple):
    source: Source
    key: str  # there
    record: Record


def open_source(folder: Path, name: str | None = None) -> Source:
    snapshot = Snapshot(folder)
    manifest = snapshot.manifest
    counted = (
        read_scores(snapshot).repetitions if manifest.max_repetitions else [manifest.repetitions] * len(manifest.games)
    )
    return Source(name or str(folder), snapshot, counted)


def merge(folders: Sequence[Path], out: Path) -> Merged:
    """Write a new folder, with the joint spec in it. The sources are only read."""
    if not folders:
        raise InputError("name the folders to merge")
    if any((out / name).exists() for name in (FILE, SPEC)):
        raise InputError(f"{out} already holds a tournament or a spec, and is left untouched. Choose a new folder")
    merged = merge_into([open_source(folder) for folder in folders], out)
    (out / SPEC).write_text(merged.manifest.spec, "utf-8")
    return merged


def merge_into(sources: Sequence[Source], out: Path, *, is_trusted: bool = False) -> Merged:
    """Add the sources' matches to a folder, as its latest run. Nothing is written if they do not agree."""
    joint = joint_manifest(sources, out, is_trusted=is_trusted)
    found: dict[str, _Found] = {}
    values: dict[tuple[int, int], _Found] = {}  # by game and repetition
    repeated = 0
    unequal = 0
    for source in sources:
        for scheduled, match in _matches(source, joint):
            if match.record.status == OK:
                _check_draw(joint, scheduled, values.setdefault((scheduled.game, scheduled.repetition), match), match)
            earlier = found.setdefault(scheduled.key, match)
            if earlier.source is not source:
                repeated += 1
                if earlier.record.faulted:
                    found[scheduled.key] = match
                elif not match.record.faulted and not plays_alike(earlier.record, match.record):
                    unequal += 1
                    _check_code(joint, scheduled, earlier, match)
    files = _files(sources, joint)
    with Writer(out, joint) as writer:
        with Store(out) as store:
            writer.add((key, match.record) for key, match in found.items() if not _is_stored(store, key, match.record))
        for (fingerprint, name), held in files.items():
            writer.add_file(fingerprint, name, held)
        _copy_marks_and_output(sources, joint, found, writer)
    missing = [scheduled for scheduled in joint.schedule() if scheduled.key not in found]
    return Merged(joint, joint.count() - len(missing), repeated, unequal, missing)


def _matches(source: Source, joint: Manifest) -> list[tuple[ScheduledMatch, _Found]]:
    """A source's matches, each in its place in the joint schedule."""
    own = source.manifest
    games = {info.label: index for index, info in enumerate(joint.games)}
    players = {info.label: index for index, info in enumerate(joint.players)}
    repetitions = {joint.seeds.of(repetition): repetition for repetition in range(joint.repetitions)}
    keys = {key: joint.metric_keys[joint.metrics.index(label)] for key, label in own.metric_names.items()}
    matches = []
    for scheduled, record in source.snapshot.records(own.schedule(source.repetitions)):
        game = games[own.games[scheduled.game].label]
        first, second = (players[own.players[player].label] for player in scheduled.pairing.players)
        pairing = Pairing(first, second, scheduled.pairing.scored)
        repetition = repetitions[own.seeds.of(scheduled.repetition)]
        key = f"{joint.stem(game, pairing)}/{joint.ending(repetition)}"
        match = _Found(source, scheduled.key, with_metric_keys(record, keys))
        matches.append((ScheduledMatch(key, game, repetition, pairing), match))
    return matches


def _check_draw(joint: Manifest, scheduled: ScheduledMatch, earlier: _Found, match: _Found) -> None:
    ours = earlier.record.value
    theirs = match.record.value
    if not isclose(ours, theirs, abs_tol=1e-7 * match.record.reward_width):
        seed, number = joint.seeds.of(scheduled.repetition)
        raise InputError(
            f"the folders differ in the game {joint.games[scheduled.game].label} of seed {seed}, repetition {number}: "
            f"its value is {ours:.9g} in {earlier.source.name}, and {theirs:.9g} in {match.source.name}"
        )


def _check_code(joint: Manifest, scheduled: ScheduledMatch, earlier: _Found, match: _Found) -> None:
    """Two results of one match show that a label has had two meanings, unless something else accounts for them."""
    labels = [joint.players[player].label for player in scheduled.pairing.players]
    sources = earlier.source, match.source
    is_erratic = any(
        info.label in labels and not info.is_repeatable for one in sources for info in one.manifest.players
    )
    with earlier.source.snapshot.open() as store:
        has_users_code = any(PLAYED in store.marks(part) for part in earlier.key.split("/")[2:4])
    if not is_erratic and (has_users_code or earlier.source.release != match.source.release):
        raise InputError(
            f"{labels[0]} against {labels[1]} on {joint.games[scheduled.game].label} has one result in "
            f"{sources[0].name} and another in {sources[1].name}, so one of the two is not the same there. "
            "Give it another name, or play it again"
        )


def _is_stored(store: Store, key: str, record: Record) -> bool:
    stored = store.record(key)
    return bool(
        stored and stored.seconds == record.seconds and stored.detail == record.detail and plays_alike(stored, record)
    )


def _counterparts(source: Source, joint: Manifest) -> list[tuple[str, str, str]]:
    """The label of each of a source's entries, with its fingerprint there and in the joint manifest."""
    pairs = []
    for kind in ("game", "player"):
        ours = {info.label: info.fingerprint for info in joint.entries(kind)}
        pairs += [(info.label, info.fingerprint, ours[info.label]) for info in source.manifest.entries(kind)]
    keys = dict(zip(joint.metrics, joint.metric_keys, strict=True))
    return pairs + [(label, key, keys[label]) for key, label in source.manifest.metric_names.items()]


def _files(sources: Sequence[Source], joint: Manifest) -> dict[tuple[str, str], str]:
    """What the entries have read, by their fingerprints and the files' names."""
    files: dict[tuple[str, str], str] = {}
    homes: dict[str, Path] = {}  # of the source that each entry is taken from
    for source in sources:
        with source.snapshot.open() as store:
            for label, theirs, ours in _counterparts(source, joint):
                home = homes.setdefault(ours, source.home)
                for name, held in store.files(theirs).items():
                    moved = Path(os.path.relpath(home / name, sources[0].home)).as_posix()
                    if files.setdefault((ours, moved), held) != held:
                        raise InputError(f'"{label}" read another {name} in {source.name} than in an earlier folder')
    return files


def _copy_marks_and_output(
    sources: Sequence[Source], joint: Manifest, found: dict[str, _Found], writer: Writer
) -> None:
    for source in sources:
        with source.snapshot.open() as store:
            for _, theirs, ours in _counterparts(source, joint):
                for mark in store.marks(theirs) & {PLAYED, NOT_REPEATABLE}:
                    writer.add_mark(ours, mark)
            printed = store.output()
        keys = {match.key: key for key, match in found.items() if match.source is source} if printed else {}
        for (key, seat), text in printed.items():
            if key in keys:
                writer.add_output(keys[key], seat, text)
