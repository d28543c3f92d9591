"""Plays a sample of a folder's matches again, with the code as it now lies beside the folder."""

import random
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from arena.errors import InputError, at
from arena.loading.code import DISTRIBUTION
from arena.record import CURVES, ERROR, OK, Record
from arena.registry.fingerprint import SOURCE, differing
from arena.registry.notation import IN_PYTHON
from arena.registry.parameters import leaves
from arena.store.database import Snapshot
from arena.store.manifest import Manifest, ScheduledMatch
from arena.store.rows import with_metric_keys
from arena.tournament.checks import plays_alike
from arena.tournament.preflight import Tournament, prepare
from arena.tournament.replay import spec_folder, stored_spec
from arena.tournament.spec import read_spec
from arena.workers.backend import Backend, deferred_interrupts, open_pool
from arena.workers.job import Task
from arena.workers.pool import PoolUpdate, play_in_order


class Replayed(NamedTuple):
    scheduled: ScheduledMatch
    stored: Record
    record: Record
    is_same: bool


class Verification(NamedTuple):
    manifest: Manifest
    replays: list[Replayed]
    changes: dict[
        str, list[str]
    ]  # what is not as it was: by an entry's label, and under "" for Arena and its libraries
    skipped: list[str]  # the labels of entries that were given as objects in Python
    users: set[str]  # the labels of entries with users' code
    is_same_release: bool


def verify(
    folder: Path, sample: int | None, run: int | None, backend: Backend, follow: Callable[[PoolUpdate], object]
) -> Verification:
    """The sample has each player on each game, and is then filled up to `sample` matches."""
    snapshot = Snapshot(folder, run)
    manifest = snapshot.manifest
    players = [i for i, info in enumerate(manifest.players) if _has_a_name(info.entry)]
    games = [i for i, info in enumerate(manifest.games) if _has_a_name(info.entry)]
    metrics = [i for i, entry in enumerate(manifest.metric_entries) if _has_a_name(entry)]
    skipped = [info.label for info in manifest.games_and_players if not _has_a_name(info.entry)]
    playable = [one for one in manifest.schedule() if one.game in games and {*one.pairing.players} <= {*players}]
    if not (chosen := _choose(snapshot, playable, sample or 0)):
        cause = (
            "each has an entry that was given as an object in Python"
            if skipped
            else "none has finished without a fault"
        )
        raise InputError(f"{folder}: no match can be played again, as {cause}")
    named = replace(
        manifest,
        players=[manifest.players[i] for i in players],
        games=[manifest.games[i] for i in games],
        metric_entries=[manifest.metric_entries[i] for i in metrics],
    )
    with at(f"{folder}: the tournament cannot be rebuilt"):
        document = stored_spec(named) | {"folder": spec_folder(folder, manifest)}
        tournament = prepare(read_spec(document, needs_rivals=False, keep_going=True))
    tasks = [
        Task(
            0,
            games.index(one.game),
            one.repetition,
            players.index(one.pairing.first),
            players.index(one.pairing.second),
            one.pairing.scored,
        )
        for one, _ in chosen
    ]
    records = _play(tournament, tasks, backend, follow)
    keys = [list(manifest.metric_names)[i] for i in metrics]
    replays = [
        Replayed(one, stored, record, _is_same(stored, record, keys))
        for (one, stored), record in zip(chosen, records, strict=True)
    ]
    listed = (*tournament.spec.games, *tournament.spec.players)
    users = {found.entry.label for found in listed if found.entry.has_users_code or found.entry.failure}
    return Verification(
        manifest,
        replays,
        _changes(named, tournament.manifest),
        skipped,
        users,
        manifest.versions.get(DISTRIBUTION) == tournament.manifest.versions[DISTRIBUTION],
    )


def _has_a_name(entry: dict[str, Any]) -> bool:
    return not any(isinstance(leaf, str) and leaf.startswith(IN_PYTHON) for leaf in leaves(entry))


def _choose(snapshot: Snapshot, matches: list[ScheduledMatch], size: int) -> list[tuple[ScheduledMatch, Record]]:
    random.Random(0).shuffle(matches)
    chosen: dict[str, tuple[ScheduledMatch, Record]] = {}
    covered: set[tuple[int, int]] = set()
    with snapshot.open() as store:
        for least_new in (2, 1, 0):  # players that a match must add to its game
            for scheduled in matches:
                new = {(scheduled.game, player) for player in scheduled.pairing.players} - covered
                is_wanted = len(new) >= least_new and scheduled.key not in chosen and (least_new or len(chosen) < size)
                if is_wanted and (stored := store.record(scheduled.key, snapshot.row)) and stored.status == OK:
                    chosen[scheduled.key] = scheduled, stored
                    covered |= new
    return sorted(chosen.values(), key=lambda found: found[0][1:])


def _play(
    tournament: Tournament, tasks: list[Task], backend: Backend, follow: Callable[[PoolUpdate], object]
) -> list[Record]:
    def refusal(task: Task) -> str:
        sides = ((task.game, player) for player in (task.first, task.second) if isinstance(player, int))
        return next((tournament.refusals[side] for side in sides if side in tournament.refusals), "")

    def heed(update: PoolUpdate) -> None:
        check()
        follow(update)

    with deferred_interrupts() as check, open_pool(tournament, backend, len(tasks)) as pool:
        records = iter(play_in_order(pool, [task for task in tasks if not refusal(task)], heed))
    return [Record(ERROR, detail=refusal(task)) if refusal(task) else next(records) for task in tasks]


def _is_same(stored: Record, record: Record, metric_keys: list[str]) -> bool:
    record = with_metric_keys(record, {str(position): key for position, key in enumerate(metric_keys)})
    return plays_alike(
        stored, record, (*CURVES, *(name for name in record.curves.names if name in stored.curves.names))
    )


def _changes(old: Manifest, new: Manifest) -> dict[str, list[str]]:
    shared = {
        name: held for name, held in old.versions.items() if new.versions.get(name, held) != held and name != SOURCE
    }
    changes = {"": [f"{name} was {held}, and is {new.versions[name]}" for name, held in shared.items()]}
    for before, now in zip(old.games_and_players, new.games_and_players, strict=True):
        changes[before.label] = (
            differing(now.fingerprint_parts, before.fingerprint_parts) if before.fingerprint_parts else []
        )
    return {label: names for label, names in changes.items() if names}
