"""Plays the matches of a tournament that its store lacks."""

import os
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property
from itertools import count, groupby
from operator import attrgetter
from pathlib import Path
from typing import Protocol

from arena.limits import MAX_MATCHES
from arena.ranking.scores import ScoreTable
from arena.ranking.stopping import batches
from arena.record import CARRIES_STATE, OK, Record
from arena.store.database import FILE, Store, Writer
from arena.store.files import OutputKeeper, seat_folder
from arena.store.manifest import Manifest, Running, ScheduledMatch
from arena.tournament.checks import Checks, Where
from arena.tournament.cost import Cost, GamePairing, estimate_cost
from arena.tournament.forfeits import Forfeits
from arena.tournament.preflight import Tournament
from arena.tournament.reuse import Reuse
from arena.tournament.starts import play_starts
from arena.workers.activity import Activity, Input
from arena.workers.backend import Backend, deferred_interrupts, open_pool
from arena.workers.job import Task
from arena.workers.machine import usable_cores
from arena.workers.pool import Pool, PoolUpdate, play_in_order

LONG_RUN_SECONDS = 60
PACE_SECONDS = 1.5  # of play, before its pace means anything


class ProgressListener(Protocol):
    """Follows a tournament as it is played."""

    scores: ScoreTable

    def add(self, scheduled: ScheduledMatch, record: Record, *, reused: bool = False) -> None: ...

    def note(self, remark: str) -> None: ...

    def tick(self, running: Sequence[Running], *, compiling: bool) -> None: ...


def default_folder(tournament: Tournament) -> Path:
    return Path("runs", tournament.manifest.name)


@contextmanager
def open_run(tournament: Tournament, folder: Path, backend: Backend, on_compiling: Callable[[], None]) -> Iterator[Run]:
    """Read the store, writing nothing. Ctrl-C and SIGTERM end the workers, and then raise."""
    with deferred_interrupts() as check, ExitStack() as pools:
        yield Run(tournament, folder, backend, pools, check, on_compiling)


class Run:
    """One run of a tournament into a folder."""

    def __init__(
        self,
        tournament: Tournament,
        folder: Path,
        backend: Backend,
        pools: ExitStack,
        check: Callable[[], None],
        on_compiling: Callable[[], None],
    ) -> None:
        self.tournament = tournament
        self.folder = folder
        self._backend = backend
        self._pools = pools
        self._check = check
        self._on_compiling = on_compiling
        self._numbers = count()
        self._forfeits = Forfeits(tournament.refusals)
        self._listener: ProgressListener | None = None
        self._played: list[ScheduledMatch] = []  # by this run, with users' code and no fault
        self._inputs: list[Input] = []  # for a cluster
        has_users_code = any(entry.has_users_code for entry in tournament.job.entries())
        if has_users_code and (backend.cluster or tournament.manifest.feedback != "full"):
            with self._new_pool(MAX_MATCHES) as pool:
                self._inputs = play_starts(tournament, pool, self._follow)
        with self._read() as store:
            spec_folder = Path(os.path.relpath(tournament.spec.folder.resolve(), folder.resolve())).as_posix()
            self.reuse = Reuse(tournament, store, spec_folder)
        self.checks = Checks(tournament, self.reuse, folder, self._replay)

    @property
    def manifest(self) -> Manifest:
        return self.reuse.manifest

    def count_matches(self) -> tuple[Counter[GamePairing], Counter[GamePairing]]:
        """The matches that would be played and reused, in the repetitions that are certain to be wanted."""
        counts = Counter[GamePairing](), Counter[GamePairing]()
        with self._read() as store:
            for scheduled in self.manifest.schedule([self.manifest.repetitions] * len(self.manifest.games)):
                self._check()
                stored = store and store.record(scheduled.key)
                counts[bool(stored and self.reuse.holds(scheduled, stored))][scheduled.game, scheduled.pairing] += 1
        return counts

    def estimate(self, to_play: Counter[GamePairing]) -> Cost | None:
        """What some matches would cost. None if there are none, or none could be timed."""
        with self._new_pool(MAX_MATCHES) as pool:
            for found in estimate_cost(self.tournament, to_play, pool):
                if isinstance(found, Cost):
                    return found
                self._follow(found)
        return None

    @property
    def workers(self) -> int | None:
        """How many matches can be played at once, unless that is up to a cluster."""
        return None if self._backend.cluster else min(self._backend.workers or usable_cores(), usable_cores())

    def play[Listener: ProgressListener](
        self, watch: Callable[[Manifest, Path], AbstractContextManager[Listener]], word: Callable[[Cost], str]
    ) -> Listener:
        """Store each match as it ends, a batch of repetitions at a time, until no more are wanted.

        Call `checks.before_reuse` first. If the run looks long, its cost is estimated, and noted as `word` words it.
        """
        self._word: Callable[[Cost], str] | None = word
        began = time.time()
        with watch(self.manifest, self.folder) as listener, Writer(self.folder, self.manifest) as writer:
            self._listener = listener
            self._output = OutputKeeper(self.folder, self.manifest, writer)
            self.reuse.save(writer)
            for batch in batches(listener.scores):
                if missing := list(self._not_stored(batch, listener)):
                    self._play(missing, writer, listener)
                    writer.commit()
            self._check_new_matches(began, writer, listener)
            self._pools.close()
        return listener

    def _check_new_matches(self, began: float, writer: Writer, listener: ProgressListener) -> None:
        players = self.tournament.job.players
        carriers = {
            fault.scheduled.seated(fault.seat) for fault in listener.scores.faults if fault.status == CARRIES_STATE
        }
        played = [scheduled for scheduled in self._played if carriers.isdisjoint(scheduled.pairing.players)]
        for entry, fault in self.checks.after_play(played, began) if played else ():
            for scheduled in self.manifest.schedule(listener.scores.repetitions):
                if entry in self.reuse.parties(scheduled):
                    seat = next((seat for seat in (1, 2) if players[scheduled.pairing.players[seat - 1]] is entry), 0)
                    writer.add([(scheduled.key, replace(fault, at_fault=seat))])
                    listener.scores.add(scheduled, replace(fault, at_fault=seat))
        self.reuse.save(writer)

    def _not_stored(self, batch: Sequence[ScheduledMatch], listener: ProgressListener) -> Iterator[ScheduledMatch]:
        with Store(self.folder) as store:
            is_empty = not store.latest_row()
            for scheduled in batch:
                self._check()
                if not is_empty and (stored := store.record(scheduled.key)) and self.reuse.holds(scheduled, stored):
                    listener.add(scheduled, stored, reused=True)
                    self._forfeits.note(scheduled, stored)
                else:
                    yield scheduled

    def _play(self, missing: list[ScheduledMatch], writer: Writer, listener: ProgressListener) -> None:
        pool = self._pool
        waiting: dict[int, list[ScheduledMatch]] = {}  # by task

        def keep(twins: list[ScheduledMatch], record: Record) -> None:
            writer.add([(twins[0].key, record)])
            for scheduled in twins:
                listener.add(scheduled, record)

        def tasks() -> Iterator[Task]:
            for twins in _with_twins(missing):
                if fault := self._forfeits.fault(twins[0]):
                    keep(twins, fault)
                else:
                    waiting[number := next(self._numbers)] = twins
                    yield self.checks.task(twins[0])._replace(number=number, folders=self._seat_folders(twins[0]))

        for finished, running, compiling in self._estimating(pool.play(tasks()), missing, listener):
            for task, record in finished:
                twins = waiting.pop(task.number)
                keep(twins, self._take_in(twins[0], record, pool.activity.pop(task.number, Activity())))
            self.reuse.save(writer)
            writer.commit_if_due()
            self._check()
            shown = [Running(waiting[match.task][0], *match[1:]) for match in running if match.task in waiting]
            listener.tick(shown, compiling=compiling)

    def _take_in(self, scheduled: ScheduledMatch, played: Record, activity: Activity) -> Record:
        """The record to store for a match that a worker has played."""
        if activity.was_repeated:
            self.checks.keep_apart.add(scheduled.pairing)
        self._output.add(scheduled, activity.printed)
        for path, content in activity.files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        record = self.reuse.accept(scheduled, self.reuse.with_metric_keys(played), activity.inputs)
        self._forfeits.note(scheduled, record)
        if record.status == OK and self.reuse.versions and self.reuse.parties(scheduled):
            self._played.append(scheduled)
        return record

    def _seat_folders(self, scheduled: ScheduledMatch) -> tuple[str, str]:
        first, second = (
            seat_folder(self.folder, self.manifest, scheduled, seat)
            if self.tournament.job.players[scheduled.pairing.players[seat - 1]].has_users_code
            else ""
            for seat in (1, 2)
        )
        return first, second

    def _replay(self, tasks: list[Task], where: Where) -> list[Record]:
        if where == "own":
            records = play_in_order(self._pool, tasks, self._follow)
            self._pool.activity.clear()
            return records
        backend = replace(self._backend, fresh_process=False)
        with open_pool(self.tournament, backend, 1 if where == "single" else len(tasks), inputs=self._inputs) as pool:
            return play_in_order(pool, tasks, self._follow)

    def _estimating(
        self, updates: Iterator[PoolUpdate], missing: list[ScheduledMatch], listener: ProgressListener
    ) -> Iterator[PoolUpdate]:
        """The same updates. Once their pace says that the run is long, a further worker times its pairings."""
        began = time.monotonic()
        done = 0
        for update in updates:
            yield update
            done = done + len(update.finished)
            now = time.monotonic()
            progress = (done + sum(match.step for match in update.running) / self.manifest.horizon) / len(missing)
            if update.compiling or not (done or update.running):
                began = now
            elif self._word and now - began > max(PACE_SECONDS, LONG_RUN_SECONDS * progress):
                word = self._word
                self._word = None
                to_play = Counter((scheduled.game, scheduled.pairing) for scheduled in missing)
                timer = self._pools.enter_context(self._new_pool())
                for found, later in zip(estimate_cost(self.tournament, to_play, timer), updates, strict=False):
                    yield later
                    if isinstance(found, Cost):
                        listener.note(word(found))
                timer.close()

    def _read(self) -> AbstractContextManager[Store | None]:
        return Store(self.folder) if (self.folder / FILE).exists() else nullcontext()

    def _follow(self, update: PoolUpdate) -> None:
        self._check()
        if self._listener:
            self._listener.tick([], compiling=update.compiling)
        elif update.compiling:
            self._on_compiling()

    def _new_pool(self, most: int = 1) -> AbstractContextManager[Pool]:
        return open_pool(self.tournament, replace(self._backend, cluster=None), most)

    @cached_property
    def _pool(self) -> Pool:
        return self._pools.enter_context(open_pool(self.tournament, self._backend, MAX_MATCHES, inputs=self._inputs))


def _with_twins(matches: list[ScheduledMatch]) -> Iterator[list[ScheduledMatch]]:
    """Matches whose entries differ only in label are played once."""
    for _, repetition in groupby(matches, attrgetter("repetition")):
        by_key: dict[str, list[ScheduledMatch]] = {}
        for scheduled in repetition:
            by_key.setdefault(scheduled.key, []).append(scheduled)
        yield from by_key.values()
