"""The one check on users' code: a whole stored match is played again, and compared bit for bit.

That notices every input, be it a variable, a database, a subprocess or a library. Before a run, a difference means
that the entry has changed. After a run, it means that the entry does not repeat itself.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from arena.record import CARRIES_STATE, CURVES, OUT_OF_MEMORY, OVER_BUDGET, TIMEOUT, Record, metric_curve
from arena.registry.entries import Entry
from arena.store.database import NOT_REPEATABLE, Store
from arena.store.manifest import Pairing, ScheduledMatch
from arena.tournament.preflight import Tournament
from arena.tournament.reuse import CARRIER, Reuse, task_of
from arena.workers.activity import changed_file_fault
from arena.workers.job import Task

NEW_INTERPRETER_SECONDS = 20  # of play, after which starting one costs next to nothing
MOST_TRIES = 2  # rivals that an entry meets, to tell which of the two has changed
WITNESSES = 3  # new processes that must agree, before an entry is said to keep state in a library
LIBRARY_STATE = (
    "it plays differently once another instance has played in the same process. It keeps state where Arena cannot "
    "give each instance its own, as in an installed library or the environment. Keep it on self"
)

# Plays tasks, and gives their records in order. They go to the run's "own" workers, to "new" interpreters, or in turn
# to a "single" new one.
Where = Literal["own", "new", "single"]
Play = Callable[[list[Task], Where], list[Record]]


def plays_alike(one: Record, other: Record, curves: tuple[str, ...] = CURVES) -> bool:
    """Whether two records of a match have the same figures, to the last bit."""
    if (one.status, one.events) != (other.status, other.events):
        return False
    return not one.curves.names or np.array_equal(
        one.curves.select(curves), other.curves.select(curves), equal_nan=True
    )


class Difference(NamedTuple):
    """A match that came out otherwise, and the entries that may be the cause."""

    scheduled: ScheduledMatch
    replayed: Record
    suspects: list[Entry]


@dataclass
class Checks:
    tournament: Tournament
    reuse: Reuse
    folder: Path
    play: Play
    keep_apart: set[Pairing] = field(default_factory=set)  # in which instances have been seen to share state
    _passed: set[tuple[Entry, int]] = field(default_factory=set)  # with a game
    _replayed: dict[Task, Record] = field(default_factory=dict)  # under the positions of their metrics

    def task(self, scheduled: ScheduledMatch) -> Task:
        return task_of(scheduled)._replace(is_apart=scheduled.pairing in self.keep_apart)

    def planned(self) -> list[ScheduledMatch]:
        """The stored matches that `before_reuse` begins with."""
        return self._cover(list(self._stored()))

    def before_reuse(self) -> None:
        """Settle each entry's version."""
        steady: set[Entry] = set()
        while differences := self._compare(list(self._stored()), "own"):
            for difference in differences:
                for entry in difference.suspects:
                    if entry in steady or self._is_steady(entry, difference):
                        steady.add(entry)
                    else:
                        self.reuse.mark(entry, NOT_REPEATABLE)
            changed = [found.suspects for found in differences if steady.issuperset(found.suspects)]
            for entry in {self.reuse.versions[entry]: entry for suspects in changed for entry in suspects}.values():
                self.reuse.reject(entry)
            self.reuse.revise()

    def after_play(self, played: list[ScheduledMatch], began: float) -> Iterator[tuple[Entry, Record]]:
        """Mark the entries that do not repeat themselves. Yields a fault for each that carries state between matches.

        `played` are this run's matches that went well, in order, and `began` is the time of its start.
        """
        self._replayed.clear()
        written = {entry: name for entry in self.reuse.versions for name in self._written_since(entry, began)}
        self._passed = {(entry, game) for entry, game in self._passed if entry not in written}
        # What a match leaves in a file or a process shows when a first match is played again after the others, or
        # a last one in a new interpreter. That also has another order in its sets, but takes a second to start.
        is_new = (time.time() - began > NEW_INTERPRETER_SECONDS or bool(self.keep_apart)) and not written
        by_pairing = {(one.game, one.pairing): one for one in (played if is_new else reversed(played))}
        matches = sorted(by_pairing.values(), key=attrgetter("game", "pairing"))
        for difference in self._compare(matches, "new" if is_new else "own"):
            if difference.replayed.status in (TIMEOUT, OVER_BUDGET, OUT_OF_MEMORY):
                continue  # which the machine's load may decide
            if difference.replayed.status == CARRIES_STATE and difference.replayed.at_fault:
                yield (
                    self.tournament.job.players[difference.scheduled.pairing.players[difference.replayed.at_fault - 1]],
                    difference.replayed,
                )
                continue
            yield from self._explain(difference, written)

    def _explain(self, difference: Difference, written: dict[Entry, str]) -> Iterator[tuple[Entry, Record]]:
        unexplained = []
        for entry in difference.suspects:
            task = self._alone(entry, difference)
            first, second = self.play([task, task], "single")
            others = (self.play([task, task], "single") for _ in range(WITNESSES - 1))
            if self._alike(entry, first, second) and entry not in written:
                unexplained.append(entry)
            elif entry.plugin.kind == "metric":
                self.reuse.mark(entry, NOT_REPEATABLE)
            elif self._alike(entry, first, second):
                self.reuse.mark(entry, CARRIER + written[entry])
                yield entry, changed_file_fault(written[entry], 0)
            elif all(self._alike(entry, first, one) and self._alike(entry, second, two) for one, two in others):
                yield entry, Record(CARRIES_STATE, detail=LIBRARY_STATE)
            else:
                self.reuse.mark(entry, NOT_REPEATABLE)
        for entry in unexplained if unexplained == difference.suspects else ():
            self.reuse.mark(entry, NOT_REPEATABLE)

    def _written_since(self, entry: Entry, began: float) -> list[str]:
        versions = self.reuse.versions[entry]
        paths = {name: entry.folder / name for name in versions.files.get(versions.current, ())}
        return [name for name, path in paths.items() if path.exists() and path.stat().st_mtime > began]

    def _is_steady(self, entry: Entry, difference: Difference) -> bool:
        """Whether it now plays the same in two processes, of which one at least has its own order of sets."""
        task = self._alone(entry, difference)
        earlier = self._replayed.get(task) or self.play([task], "own")[0]
        return self._alike(entry, earlier, self.play([task], "new")[0])

    def _alone(self, entry: Entry, difference: Difference) -> Task:
        """The match, with uniform play in place of any other player that is a suspect."""
        others = [suspect for suspect in difference.suspects if suspect is not entry]
        players = self.tournament.job.players
        first, second = (None if players[i] in others else i for i in difference.scheduled.pairing.players)
        return self.task(difference.scheduled)._replace(first=first, second=second)

    def _alike(self, entry: Entry, one: Record, other: Record) -> bool:
        metrics = self.tournament.spec.metrics
        return plays_alike(one, other, (metric_curve(str(metrics.index(entry))),) if entry in metrics else CURVES)

    def _stored(self) -> Iterator[ScheduledMatch]:
        """For each pairing on each game, its last repetition in the store."""
        manifest = self.reuse.manifest
        numbers = {manifest.ending(number): number for number in range(manifest.most_repetitions)}
        for game in range(len(manifest.games)) if self.reuse.played else ():
            for pairing in manifest.pairings(game):
                stem = manifest.stem(game, pairing)
                if endings := [ending for ending in self.reuse.played.get(stem, ()) if ending in numbers]:
                    last = max(endings, key=numbers.__getitem__)
                    yield ScheduledMatch(f"{stem}/{last}", game, numbers[last], pairing)

    def _unchecked(self, scheduled: ScheduledMatch) -> list[Entry]:
        """Nothing can be learnt from a match with a player that does not repeat itself."""
        parties = self.reuse.parties(scheduled)
        erratic = [entry for entry in parties if not self.reuse.versions[entry].is_repeatable]
        if any(entry.plugin.kind != "metric" for entry in erratic):
            return []
        return [entry for entry in parties if entry not in erratic and (entry, scheduled.game) not in self._passed]

    def _cover(self, matches: list[ScheduledMatch]) -> list[ScheduledMatch]:
        """One match for each unchecked entry on each game, with as few others of them in it as can be."""
        covered: set[tuple[Entry, int]] = set()
        chosen = []
        for scheduled in sorted(matches, key=lambda scheduled: len(self._unchecked(scheduled))):
            if new := {(entry, scheduled.game) for entry in self._unchecked(scheduled)} - covered:
                covered |= new
                chosen.append(scheduled)
        return chosen

    def _compare(self, matches: list[ScheduledMatch], where: Where) -> list[Difference]:
        """Replay until each entry has passed on each game, or differs. There is at most one difference for each."""
        differences: list[Difference] = []
        tries = Counter[Entry]()
        while chosen := self._cover(matches):
            tasks = [self.task(scheduled) for scheduled in chosen]
            missing = [task for task in tasks if task not in self._replayed]
            self._replayed.update(zip(missing, self.play(missing, where) if missing else [], strict=True))
            for scheduled, task in zip(chosen, tasks, strict=True):
                matches.remove(scheduled)
                if suspects := self._judge(scheduled, self._replayed[task]):
                    differences.append(Difference(scheduled, self._replayed[task], suspects))
                    tries.update(suspects * (MOST_TRIES if len(suspects) == 1 else 1))
            matches = [one for one in matches if all(tries[entry] < MOST_TRIES for entry in self._unchecked(one))]
        return self._narrowed(differences)

    def _narrowed(self, differences: list[Difference]) -> list[Difference]:
        """Without the suspects that have passed since, and without a difference that a plainer one accounts for."""
        for scheduled, _, suspects in differences:
            suspects[:] = [entry for entry in suspects if (entry, scheduled.game) not in self._passed] or suspects
        named: set[Entry] = set()
        distinct = []
        for difference in sorted(differences, key=lambda difference: len(difference.suspects)):
            if named.isdisjoint(difference.suspects):
                named.update(difference.suspects)
                distinct.append(difference)
        return distinct

    def _judge(self, scheduled: ScheduledMatch, replayed: Record) -> list[Entry]:
        """The suspects, if a match has come out otherwise. The other entries in it have passed."""
        with Store(self.folder) as store:
            stored = store.record(scheduled.key)
        assert stored
        unchecked = self._unchecked(scheduled)
        if not plays_alike(stored, replayed):
            return [entry for entry in unchecked if entry.plugin.kind != "metric"]
        suspects = []
        for position, (metric, key) in enumerate(
            zip(self.tournament.spec.metrics, self.reuse.manifest.metric_keys, strict=True)
        ):
            old = stored.curves.select((metric_curve(key),))
            new = replayed.curves.select((metric_curve(str(position)),))
            if (
                metric in unchecked
                and metric_curve(key) in stored.curves.names
                and not np.array_equal(old, new, equal_nan=True)
            ):
                suspects.append(metric)
        self._passed |= {(entry, scheduled.game) for entry in unchecked if entry not in suspects}
        return suspects
