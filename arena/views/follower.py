"""Keeps the scores of a folder up to date while a tournament adds to its store."""

from collections import defaultdict
from itertools import takewhile
from pathlib import Path

from arena.ranking.scores import ScoreTable
from arena.ranking.stopping import wanted_repetitions
from arena.store.database import Snapshot
from arena.store.manifest import ScheduledMatch
from arena.views.leaderboard import Options


class Follower:
    """Follows the latest run, or holds an earlier one. Its scores are empty until `catch_up`."""

    def __init__(self, folder: Path, options: Options) -> None:
        self.folder = folder
        self.options = options
        self._begin(Snapshot(folder, options.run))

    def _begin(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.games = self.options.chosen_games(snapshot.manifest)
        self.scores = ScoreTable(snapshot.manifest, self.options.regret, self.options.rank_by, all_traces=True)
        self._awaited: dict[str, list[ScheduledMatch]] = defaultdict(list)
        self._begun = [0] * len(self.scores.games)  # repetitions, by game
        self._judged = [-1] * len(self.scores.games)  # the changes at which the stopping rule was last asked

    def catch_up(self) -> None:
        """Enter the matches that were stored since the last call. A new run gets new `scores`."""
        earlier = self.snapshot
        self.snapshot = Snapshot(self.folder, self.options.run)
        is_another = (self.snapshot.run, self.snapshot.manifest) != (earlier.run, earlier.manifest)
        if is_another or self.snapshot.row < earlier.row:
            self._begin(self.snapshot)
        elif self._awaited:
            self._enter_after(earlier.row)
        while self._begun != self.scores.repetitions or self._extend():
            self._enter_batch()

    def _enter_after(self, row: int) -> None:
        with self.snapshot.open() as store:
            for _, key, record in takewhile(lambda found: found[0] <= self.snapshot.row, store.after(row)):
                for scheduled in self._awaited.get(key, ()):
                    self.scores.add(scheduled, record)

    def _enter_batch(self) -> None:
        schedule = self.scores.manifest.schedule(self.scores.repetitions)
        batch = [match for match in schedule if match.repetition >= self._begun[match.game]]
        self._begun = self.scores.repetitions
        for scheduled in batch:
            self._awaited[scheduled.key].append(scheduled)
        for scheduled, record in self.snapshot.records(batch):
            self.scores.add(scheduled, record)

    def _extend(self) -> bool:
        """Ask the stopping rule, and say whether it wants more repetitions."""
        for game in self.scores.games:
            if game.changes != self._judged[game.index]:
                self._judged[game.index] = game.changes
                game.repetitions = wanted_repetitions(game)
        return self._begun != self.scores.repetitions
