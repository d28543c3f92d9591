"""All that a worker needs to play a tournament's matches, and the code that plays one."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeGuard

from arena.game.model import Game
from arena.loading.imports import NotImported
from arena.loading.instances import Instances, home_of, instances
from arena.match.agents import PolicyAgent
from arena.match.driver import Wrapper
from arena.match.faults import describe
from arena.match.heartbeat import ARENA, OTHER_PLUGIN, Heartbeat
from arena.match.match import Match, MatchSettings
from arena.match.seat import Feedback, Seat
from arena.match.solved_game import SolvedGame
from arena.match.streams import Streams
from arena.record import UNCERTIFIED, Record
from arena.registry.entries import Entry
from arena.registry.games import draw_game
from arena.solver.solution import Solution, Uncertified, solve_game
from arena.store.manifest import Seeds
from arena.workers.timing import Timing, time_match, timing_checkpoints

KEPT_TRANSITIONS = 5_000_000  # a worker keeps recent games, solved, up to this many transitions
START_STEPS = 256


class Task(NamedTuple):
    """One match. A player is an index into `Job.players`, an entry of its own, or None for uniform play."""

    number: int  # tells it from the other tasks of a run
    game: int
    repetition: int
    first: int | Entry | None
    second: int | Entry | None
    scored: tuple[bool, bool]
    feedback: tuple[Feedback, Feedback] | None = None  # by default, the spec's for its agents, and full for others
    purpose: Literal["match", "start", "cost"] = "match"  # the last two play only its first steps
    budget: float = 0.0  # the seconds for which its cost is measured
    failed_metrics: tuple[tuple[int, str], ...] = ()  # the position and cause of each that ended a worker
    folders: tuple[str, str] = ("", "")  # for each side's own files, if they are kept
    is_apart: bool = False  # no two instances may share an import, not even on trial


class NeedsNewProcess(Exception):
    """Users' code has to be imported afresh, and this process cannot do that a second time."""


class UniformPartner:
    """The other side where an agent is tried alone, as an `AgentFactory`."""

    sees = frozenset[str]()

    @staticmethod
    def build(seat: Seat) -> PolicyAgent:
        return PolicyAgent(seat)


class GameSource(NamedTuple):
    """A game of the spec."""

    identity: str  # in its streams
    entry: Entry | None  # None if it is neither drawn nor users' code
    fixed: tuple[Game, Solution] | None  # None if it is drawn for each repetition


@dataclass
class Job:
    seeds: Seeds
    checkpoints: Sequence[int]
    games: list[GameSource]
    players: list[Entry]
    metrics: list[Entry]  # a record has each under its position
    n_agents: int  # the first of the players, which are ranked
    feedback: Feedback
    has_imported: bool = False  # this process has imported users' code, and may have had to forget it
    _solved: dict[int, tuple[int, SolvedGame]] = field(default_factory=dict)  # by game, with its repetition
    _match: Match | None = None
    _watched: set[object] = field(default_factory=set)
    _wrappers: dict[str, Wrapper] = field(default_factory=dict)  # by purpose

    def entries(self) -> list[Entry]:
        """Those whose code a worker runs: the players, the metrics, and some of the games."""
        return [*self.players, *self.metrics, *(game.entry for game in self.games if game.entry)]

    def seated(self, task: Task) -> list[Any]:
        """A task's two players, as factories."""
        players = (UniformPartner if player is None else player for player in (task.first, task.second))
        return [self.players[player] if isinstance(player, int) else player for player in players]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_solved": {}}

    def keep_solved(self, game: int, solved: SolvedGame) -> None:
        """Spare forked workers from drawing and solving a game's first repetition again."""
        self._solved[game] = 0, solved

    def play(self, task: Task, heartbeat: Heartbeat, on_repeat: Callable[[], object] = lambda: None) -> Record:
        """Play a match, or its start. Whatever goes wrong in Python is returned as its status."""
        had_torch = "torch" in sys.modules
        must_repeat = False
        try:
            solved, streams = self._solved_game(task, heartbeat)
            with instances("apart" if task.is_apart else "tournament") as made:
                record = self._play(
                    task, Match(solved, self.seated(task), streams, self._settings(task), heartbeat), made
                )
            must_repeat = made.must_repeat and task.purpose == "match"
        except Uncertified as error:
            record = Record(status=UNCERTIFIED, detail=str(error))
        except (Exception, SystemExit) as error:
            status, detail = describe(error)
            record = Record(status=status, detail=detail)
        if self.has_imported and any(
            NotImported.__name__ in cause for cause in (record.cause, *record.failed_metrics.values())
        ):
            raise NeedsNewProcess
        self.has_imported = True
        if must_repeat or had_torch != ("torch" in sys.modules):  # which was then not seeded
            on_repeat()
            return self.play(task, heartbeat, on_repeat)
        if (
            isinstance(record, Timing)
            and record.total < task.budget
            and not any(map(has_users_code, self.seated(task)))
        ):
            # It is so short that timing its parts costs more than they do.
            return record.scaled_to(self.play(task._replace(purpose="match"), heartbeat).seconds)
        return record

    def wrap_calls(self, purpose: str, wrapper: Wrapper | None) -> None:
        """Have each side's calls pass through `wrapper(call, seat)`, also in a match that is still to be built."""
        if wrapper:
            self._wrappers[purpose] = wrapper
        elif not self._wrappers.pop(purpose, None):
            return
        if self._match:
            self._match.wrap_calls(self._wrapped)

    def _wrapped(self, call: Any, seat: int) -> Any:
        for wrapper in list(self._wrappers.values()):
            call = wrapper(call, seat)
        return call

    def _play(self, task: Task, match: Match, made: Instances) -> Record:
        self._match = match
        if self._wrappers:
            match.wrap_calls(self._wrapped)
        try:
            if task.purpose == "cost":
                return time_match(match, len(self.checkpoints), task.budget)
            if task.purpose == "start":
                match.start()
                match.play_until(START_STEPS)
                return Record()
            pairing = task.game, task.first, task.second
            if pairing not in self._watched and any(map(has_users_code, self.seated(task))):
                self._watched.add(pairing)
                self.wrap_calls("state", made.watching(lambda: self.wrap_calls("state", None)))
            record = match.play_safely()
        finally:
            self._match = None
            self.wrap_calls("state", None)
        record.failed_metrics |= {str(position): cause for position, cause in task.failed_metrics}
        return record

    def _settings(self, task: Task) -> MatchSettings:
        skipped = dict(task.failed_metrics)
        wanted = [(i, metric) for i, metric in enumerate(self.metrics) if i not in skipped and any(task.scored)]
        metrics = {str(i): metric.metric() for i, metric in wanted}
        steps = timing_checkpoints(self.checkpoints[-1]) if task.purpose == "cost" else self.checkpoints
        first, second = (isinstance(player, int) and player < self.n_agents for player in (task.first, task.second))
        feedback = task.feedback or (self.feedback if first else "full", self.feedback if second else "full")
        own, other = (Path(folder) if folder else None for folder in task.folders)
        return MatchSettings(steps, task.scored, metrics, feedback, folders=(own, other))

    def _solved_game(self, task: Task, heartbeat: Heartbeat) -> tuple[SolvedGame, Streams]:
        identity, entry, fixed = self.games[task.game]
        seed, number = self.seeds.of(task.repetition)
        streams = Streams(seed, identity, number)
        repetition = 0 if fixed else task.repetition
        if task.game not in self._solved or self._solved[task.game][0] != repetition:
            self._solved.pop(task.game, None)
            while sum(len(solved.game.rows.weights) for _, solved in self._solved.values()) > KEPT_TRANSITIONS:
                self._solved.popitem()
            if entry and not fixed:
                heartbeat.seat = OTHER_PLUGIN
                drawn = draw_game(entry, streams, "apart")[0]
                heartbeat.seat = ARENA
                fixed = drawn, solve_game(drawn)
            assert fixed
            self._solved[task.game] = repetition, SolvedGame(*fixed)
        if entry and entry.plugin.code and self._solved[task.game][1].game.description.given_states:
            home_of(entry.plugin.code)  # which has the classes of its states
        return self._solved[task.game][1], streams


def has_users_code(player: object) -> TypeGuard[Entry]:
    return isinstance(player, Entry) and player.has_users_code
