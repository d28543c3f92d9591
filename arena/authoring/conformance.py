"""The checks behind `arena check` and `arena.testing`. Agents are tried in worker processes, as in a tournament."""

import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from arena.api import play
from arena.errors import InputError
from arena.game.model import Game
from arena.match.agents import Agent, PolicyAgent
from arena.match.seat import Feedback
from arena.match.solved_game import SolvedGame
from arena.record import BAD_POLICY, TIMEOUT, Record
from arena.registry.entries import Entry, resolve
from arena.registry.games import draw_game, draw_repeatably, streams_of
from arena.solver.solution import solve_game
from arena.tournament.preflight import Tournament, check_seats, prepare
from arena.tournament.spec import read_spec
from arena.tournament.starts import hidden_rewards_in
from arena.workers.backend import Backend, open_pool
from arena.workers.job import Task


class RandomTable(PolicyAgent):
    """Plays uniformly, as a table."""


class Forecasting(PolicyAgent):
    """Plays uniformly, and asks for a stand-in of the other side."""

    sees = frozenset({"algorithm"})


class RandomMoves(Agent):
    """Plays uniformly, one move at a time."""

    def act(self, state: int) -> int:
        legal = self.seat.legal[state].nonzero()[0]
        return int(legal[int(self.seat.rng.random() * len(legal))])


def trial_games() -> list[Game]:
    """Each is named for what it tests."""
    rng = np.random.Generator(np.random.SFC64(0))

    def game(name: str, shape: tuple[int, int, int], low: float = 0.0, masked: bool = False, **protocol: Any) -> Game:
        masks = [np.ones((shape[0], n), np.bool_) for n in shape[1:]]
        for mask in masks if masked else ():
            # Each action is illegal somewhere, and the last state leaves only the last.
            mask[np.arange(shape[0]), np.arange(shape[0]) % mask.shape[1]] = False
            mask[-1] = np.arange(mask.shape[1]) == mask.shape[1] - 1
        transitions = rng.dirichlet(np.full(shape[0], 0.5), shape)
        if "end" in protocol:
            transitions *= 1 - protocol["end"][..., None]
        rewards = rng.uniform(low, 1, shape)
        return Game(rewards, transitions, legal=masks[0], opponent_legal=masks[1], name=name, **protocol)

    return [
        game("10 states with 3x3 actions", (10, 3, 3), noise=0.1),
        game("one state", (1, 2, 2)),
        game("uneven action counts", (3, 2, 4), low=-20),
        game("a side with one action", (4, 3, 1)),
        game("illegal actions", (5, 3, 3), masked=True),
        game(
            "rounds with a deadline, which can end early", (3, 2, 2), deadline=4, end=np.full((3, 2, 2), 0.1), noise=0.1
        ),
        game("rounds with a discount", (3, 2, 2), discount=0.9, noise="bernoulli"),
    ]


HORIZON = 1000
DRAWS = 5
_RESTRICTED: tuple[Feedback, ...] = ("bandit", "uninformed")
# The players of the trial tournament.
AGENT = 0
TABLE = 1
MOVES = 2
FORECASTING = 3


class Finding(NamedTuple):
    verdict: Literal["ok", "FAIL", "skip", "note"]
    check: str
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.verdict:4}  {self.check}" + (f"\n{textwrap.indent(self.detail, ' ' * 8)}" if self.detail else "")


def examine_agent(
    agent: Any, games: Sequence[Any] = (), *, timeout: float = 30, fresh_process: bool = False
) -> Iterator[Finding]:
    """Play it from both seats of each game and under each feedback, twice over in different orders, and time it.

    Without `games`, which are entries, it plays the trial games.
    """
    entry = resolve("agent", agent, Path())
    accepted = list[tuple[Entry, SolvedGame]]()
    for game in (resolve("game", game, Path()) for game in games or trial_games()):
        drawn = draw_repeatably(game, streams_of(game, 0, 0))[0]
        if refusal := _refusal(entry, solved := SolvedGame(drawn, solve_game(drawn)), "full"):
            yield Finding("FAIL" if games else "skip", f"legal play from both seats: {game.label}", refusal)
        else:
            accepted.append((game, solved))
    if not accepted:
        yield Finding("FAIL", "plays at all", "it declines every game. Name one that it accepts with --game")
        return
    trials = [_Trial(f"legal play from both seats: {game.label}", i, "full") for i, (game, _) in enumerate(accepted)]
    for feedback in () if entry.sees else _RESTRICTED:
        trial = _Trial(f"legal play with {feedback} feedback: {accepted[0][0].label}", 0, feedback)
        if refusal := _refusal(entry, accepted[0][1], feedback):
            yield Finding("skip", trial.check, refusal)
        else:
            trials.append(trial)
    yield from _examine_play(entry, accepted, trials, timeout, fresh_process)


def _refusal(entry: Entry, solved: SolvedGame, feedback: Feedback) -> str:
    try:
        check_seats(entry, solved, HORIZON, feedback=feedback)
    except InputError as refusal:
        return f"it declines: {refusal}"
    return ""


class _Trial(NamedTuple):
    check: str
    game: int
    feedback: Feedback

    def tasks(self, number: int) -> list[Task]:
        return [
            Task(2 * number, self.game, 0, AGENT, TABLE, (True, False), (self.feedback, "full")),
            Task(2 * number + 1, self.game, 0, MOVES, AGENT, (False, True), ("full", self.feedback)),
        ]


def _examine_play(
    entry: Entry, games: list[tuple[Entry, SolvedGame]], trials: list[_Trial], timeout: float, fresh_process: bool
) -> Iterator[Finding]:
    spec = {
        "horizon": HORIZON,
        "checkpoints": 20,
        "timeout": timeout,
        "metrics": [],
        "games": [g.source() for g, _ in games],
    }
    tournament = prepare(
        read_spec(spec | {"agents": [entry.source()], "opponents": [RandomTable, RandomMoves, Forecasting]})
    )
    tasks = [task for number, trial in enumerate(trials) for task in trial.tasks(number)]
    forecast = Task(len(tasks), 0, 0, AGENT, FORECASTING, (True, False))
    records = _play(tournament, [*tasks, forecast], fresh_process)
    forecast_record = records.pop(forecast.number, None)
    faults = [task for task in tasks if task.number in records and records[task.number].faulted]
    shown = set[str]()  # tracebacks, each of which is given once
    for number, trial in enumerate(trials[: (len(records) + 1) // 2]):
        own = [task for task in faults if task.number // 2 == number]
        if own and (cause := hidden_rewards_in(records[own[0].number])):
            yield Finding("skip", trial.check, textwrap.fill(cause, 72))
            tasks, faults = ([task for task in found if task.number // 2 != number] for found in (tasks, faults))
        elif trial.feedback == "full" or not any(task.game == 0 and task.number < 2 for task in faults):
            cause, _, traceback = (fault := _fault(own, records)).partition("\n")
            yield Finding("FAIL" if own else "ok", trial.check, cause if traceback in shown else fault)
            shown.add(traceback)
    if entry.plugin.base == "PolicyAgent":
        bad = [task for task in faults if records[task.number].status == BAD_POLICY]
        yield Finding("FAIL" if bad else "ok", "valid policies", _fault(bad, records).partition("\n")[0])
    if forecast_record and not (faults and forecast_record.faulted):
        yield _forecast(forecast_record)
    if faults:
        yield Finding("skip", "the same result from the same seed, and speed")
        return
    yield _reproducibility(tournament, tasks, records)
    yield _speed(entry, games[0][0].label, games[0][1].game)


def _play(tournament: Tournament, tasks: list[Task], fresh_process: bool) -> dict[int, Record]:
    """The records of tasks played in order by one new process, up to the first that hangs."""
    with open_pool(tournament, Backend(1, None, fresh_process), 1) as pool:
        records: dict[int, Record] = {}
        for update in pool.play(tasks):
            records |= {task.number: record for task, record in update.finished}
            if any(record.status == TIMEOUT for _, record in update.finished):
                break
        return records


def _fault(tasks: list[Task], records: dict[int, Record]) -> str:
    if not tasks:
        return ""
    task = tasks[0]
    record = records[tasks[0].number]
    seat = 1 if task.first == AGENT else 2
    return f"{record.status} in seat {seat} after {record.steps:,} steps: {record.detail.rstrip()}"


def _reproducibility(tournament: Tournament, tasks: list[Task], records: dict[int, Record]) -> Finding:
    # A process started afresh has another order in its sets. Its first match has
    # no predecessor either, so a difference there is not a leak.
    repeat = tasks[0]._replace(number=tasks[-1].number + 1)
    again = _play(tournament, [tasks[0], *reversed(tasks[1:]), repeat], fresh_process=False)
    records = records | {repeat.number: records[0]}
    differing = [
        number
        for number, record in again.items()
        if record.curves.values.tobytes() != records[number].curves.values.tobytes()
    ]
    cause = ""
    if 0 in differing:
        cause = (
            "two new processes disagree. Draw random numbers from seat.rng, not from a generator that has no seed, "
            "and do not depend on the clock or on the order of a set"
        )
    elif differing:
        cause = (
            "a match depends on those played before it. Keep state on `self`, "
            "not in a library, a file or the environment"
        )
    return Finding("FAIL" if cause else "ok", "the same result from the same seed", textwrap.fill(cause, 72))


def _forecast(record: Record) -> Finding:
    check = "forecast by shadow and best-response"
    if record.faulted:
        return Finding("FAIL", check, f"{record.status} beside its stand-in: {record.detail.rstrip()}")
    side = record.side(1)
    if side.forecast:
        detail = f"Its worst regret will be marked as understated. {side.forecast_note}"
        return Finding("note", f"{check}: {side.forecast}", textwrap.fill(detail, 72))
    quality = "nearly exact" if side.forecast_note else "exact"
    return Finding("ok", f"{check}: {quality}", textwrap.fill(side.forecast_note, 72))


def _speed(entry: Entry, label: str, game: Game) -> Finding:
    horizon = 100
    seconds = 0.0
    play(game, entry, RandomTable, horizon=horizon, checkpoints=1, metrics=[])  # loads its kernels
    while seconds < 0.1 and horizon < 10**7:
        horizon *= 10
        seconds = play(game, entry, RandomTable, horizon=horizon, checkpoints=1, metrics=[]).seconds
    return Finding("ok", f"speed: {horizon / seconds:,.0f} steps per second over {horizon:,} steps on {label}")


def examine_game(game: Any) -> Iterator[Finding]:
    """Build it twice from each of a few seeds, and solve it."""
    entry = resolve("game", game, Path())
    check = "builds a valid game"
    try:
        first, drawn = draw_game(entry, streams_of(entry, 0, 0))
        streams = [streams_of(entry, 0, repetition) for repetition in range(DRAWS if drawn else 1)]
        games = [first, *(draw_game(entry, stream)[0] for stream in streams[1:])]
        yield Finding("ok", f"{check}: {first!r}" + (", drawn afresh for each repetition" if drawn else ""))
        check = "the same game from the same seed"
        if any(
            draw_game(entry, stream)[0].fingerprint != game.fingerprint
            for stream, game in zip(streams, games, strict=True)
        ):
            raise InputError("two builds differ. Take all randomness from `rng`")
        yield Finding("ok", check)
        check = "a certified value"
        solutions = [solve_game(game) for game in games]
        value = solutions[0].value
        round_value = solutions[0].round_value
        worth = f"{value:z.10g}" if round_value is None else f"{round_value:z.10g} a round, {value:z.10g} a step"
        yield Finding("ok", f"{check}: {worth}, with span {solutions[0].span:.4g}")
    except InputError as error:
        yield Finding("FAIL", check, str(error))
