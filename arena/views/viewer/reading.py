"""What the viewer knows of a folder at one moment, and the thread that keeps that up to date."""

import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from arena.errors import InputError
from arena.ranking.scores import Fault
from arena.ranking.standings import Overall, Standings
from arena.store.database import FILE, Snapshot, is_running
from arena.store.manifest import Manifest
from arena.views import columns, grid, notes, wording
from arena.views.follower import Follower

_POLL_SECONDS = 0.5
_SHARE = 0.025  # of one core: standings that take longer to work out are renewed less often
_DRAWING_SECONDS = 0.025  # about what the screen then spends on them


class GameReading:
    """One game's standings, with its table and notes worked out, so that showing them is quick."""

    def __init__(self, standings: Standings, sort: str) -> None:
        self.standings = standings
        self.rows = columns.sort_game(standings, sort)
        self.by_agent = {row.agent: row for row in self.rows}
        figures = [*columns.main(standings, self.rows), *columns.metrics(standings, self.rows)]
        self.columns = columns.keys(self.rows) + grid.filled([*figures, columns.cpu(standings, self.rows)])
        self.notes = notes.game_notes(standings)


class Reading(NamedTuple):
    """Nothing in it changes once it has been made."""

    snapshot: Snapshot
    games: dict[int, GameReading]  # by index in the manifest
    overall: Overall | None  # of several games
    faults: list[list[Fault]]  # by kind
    extent: str
    is_running: bool

    @property
    def manifest(self) -> Manifest:
        return self.snapshot.manifest

    @property
    def outline(self) -> object:
        """While this stays the same, so does the meaning of every open page."""
        manifest = self.manifest
        games = [(game.label, game.seats) for game in manifest.games]
        players = [(player.label, player.scored) for player in manifest.players]
        return games, players, manifest.pairing_rule, manifest.self_play, manifest.metric_curves


class Reader(threading.Thread):
    """Posts a `Reading` whenever the store has changed, or the error that kept it from being read."""

    def __init__(self, follower: Follower, post: Callable[[Reading | Exception], object]) -> None:
        super().__init__(daemon=True)
        self._follower = follower
        self._post = post
        self._games: dict[int, tuple[object, GameReading]] = {}  # each with the state of its scores
        self._ended = threading.Event()

    def run(self) -> None:
        seen = None
        due = 0.0
        while True:
            running = is_running(self._follower.folder)  # asked first, so that the last matches are not missed
            state = running, self._stamp()
            if state != seen and (not running or time.monotonic() >= due):
                started = time.thread_time()
                try:
                    self._post(self._read(running))
                    cost = 0.0 if seen is None else time.thread_time() - started
                    seen = state
                except Exception as error:
                    self._post(error)
                    cost = time.thread_time() - started
                    seen = None if running and isinstance(error, InputError) else state  # it may only have been busy
                due = time.monotonic() + (cost + _DRAWING_SECONDS) / _SHARE
            if self._ended.wait(_POLL_SECONDS):
                return

    def end(self) -> None:
        self._ended.set()

    def _stamp(self) -> tuple[int, int] | None:
        """Changes with every commit."""
        try:
            found = (self._follower.folder / FILE).stat()
        except OSError:
            return None
        return found.st_mtime_ns, found.st_size

    def _read(self, running: bool) -> Reading:
        follower = self._follower
        follower.catch_up()
        scores = follower.scores
        for index in follower.games:
            game = scores.games[index]
            state = game, game.changes, game.repetitions
            if index not in self._games or self._games[index][0] != state:
                self._games[index] = state, GameReading(Standings(game.frozen()), follower.options.sort)
        games = {index: self._games[index][1] for index in follower.games}
        overall = Overall([game.standings for game in games.values()]) if len(games) > 1 else None
        faults = notes.by_kind((fault for fault in scores.faults if fault.scheduled.game in games), by_cause=True)
        snapshot = follower.snapshot
        is_in_play = running and snapshot.run == snapshot.latest_run
        return Reading(snapshot, games, overall, faults, wording.extent(scores), is_in_play)
