"""The few numbers of each match that standings need."""

from collections import defaultdict
from copy import copy
from enum import IntEnum
from math import nan
from operator import attrgetter
from typing import Literal, NamedTuple, Self, get_args

import numpy as np

from arena.arrays import Floats, Ints
from arena.errors import InputError, suggest
from arena.ranking.figures import DUALITY_GAP
from arena.record import OK, SHARED_CURVES, UNCERTIFIED, Record, metric_curve, mirror_event
from arena.store.manifest import Manifest, RankingFigure, ScheduledMatch

Regret = Literal["denoised", "empirical"]
REGRET_CURVE = {"denoised": "denoised_regret", "empirical": "regret"}

# Alike within a repetition.
OF_THE_GAME = ("value", "span", "reward_width", "lowest_reward", "highest_reward", "round_length")
_OF_A_SIDE = ("episodes", "unconverged", "cpu_seconds")

Slot = tuple[int, int]  # a repetition, and the index of a pairing


class MatchStatus(IntEnum):
    WAITING = 0
    OK = 1
    UNCERTIFIED = 2
    FAULT = 3


class Fault(NamedTuple):
    """A match that faulted, without its traceback."""

    scheduled: ScheduledMatch
    status: str
    seat: int  # to blame, or 0 for neither
    steps: int
    cause: str


class KeptSteps:
    """The checkpoints at which a score table keeps the regret: to draw it, to fit its growth, and to list it."""

    def __init__(self, checkpoints: list[int]) -> None:
        steps = np.array(checkpoints, dtype=np.int64)
        even = _nearest(steps, np.linspace(0, steps[-1], 17)[1:])
        geometric = _nearest(np.log(steps), np.log(steps[-1]) - np.linspace(0, np.log(10), 5))
        decades = np.flatnonzero(np.isin(steps, 10 ** np.arange(13)))
        decades = np.append(decades[decades < len(steps) - 1][-2:], len(steps) - 1)
        self.checkpoints = np.array(sorted({*even, *geometric, *decades.tolist()}))
        self.steps: Ints = steps[self.checkpoints]
        self.fitted, self.listed = (np.searchsorted(self.checkpoints, some) for some in (geometric, decades))


def _nearest(values: np.ndarray, targets: np.ndarray) -> list[int]:
    return sorted(set(np.abs(values[:, None] - targets).argmin(axis=0).tolist()))


class GameScores:
    """One game's matches, in arrays [repetition, pairing, ...]."""

    def __init__(
        self, manifest: Manifest, game: int, kept: KeptSteps, regret: Regret, rank_by: RankingFigure, all_traces: bool
    ) -> None:
        self.manifest = manifest
        self.index = game
        self.info = manifest.games[game]
        self.kept = kept
        self.regret = regret
        self.rank_by = rank_by
        self.pairings = manifest.pairings(game)
        self.repetitions = manifest.repetitions  # wanted so far; the stopping rule raises it
        self._index = {pairing: index for index, pairing in enumerate(self.pairings)}
        self._names = manifest.curve_names
        self._traced = self._names.index(REGRET_CURVE[regret])
        shape = (manifest.most_repetitions, len(self.pairings))
        self.status = np.zeros(shape, np.int8)
        self._finals = np.zeros((*shape, 2, len(self._names)))  # by seat and curve, at the horizon
        self._sides = np.zeros((*shape, len(_OF_A_SIDE), 2))  # by seat
        self._events: dict[str, Floats] = defaultdict(lambda: np.full(shape, nan))  # the first seat's totals
        self.traces = np.zeros((*shape, len(kept.steps)))  # the first seat's regret at the kept steps
        further = len(self._names) - len(SHARED_CURVES) if all_traces else 0
        self._further_traces = np.zeros((*shape, 2, further, len(kept.steps)), np.float32)  # only to be drawn
        self.draws = np.zeros((shape[0], len(OF_THE_GAME)))
        self.faults: dict[Slot, Fault] = {}
        self.failed_metrics: dict[Slot, dict[str, str]] = {}  # the cause, by curve
        self.absent_metrics: dict[Slot, set[str]] = {}  # the curves that a stored match was played without
        self.forecast_notes: dict[Slot, dict[int, str]] = {}  # by seat, where a forecast was not exact
        self.changes = 0

    def add(self, scheduled: ScheduledMatch, record: Record) -> None:
        """Enter a match, in place of any earlier attempt at it."""
        slot = scheduled.repetition, self._index[scheduled.pairing]
        self.changes += 1
        for remarks in (self.faults, self.failed_metrics, self.absent_metrics, self.forecast_notes):
            remarks.pop(slot, None)
        if record.status == OK:
            self.status[slot] = MatchStatus.OK
            curves = record.curves.select(self._names)
            self._finals[slot] = curves[..., -1]
            self._sides[slot] = attrgetter(*_OF_A_SIDE)(record)
            self.traces[slot] = curves[0, self._traced].take(self.kept.checkpoints)
            if self._further_traces.size:
                self._further_traces[slot] = curves[:, len(SHARED_CURVES) :].take(self.kept.checkpoints, axis=2)
            if any(record.forecasts):
                sides = {seat: record.side(seat) for seat in (1, 2)}
                self.forecast_notes[slot] = {seat: side.forecast_note for seat, side in sides.items() if side.forecast}
            self.draws[scheduled.repetition] = attrgetter(*OF_THE_GAME)(record)
            for event, total in record.events.items():
                self._events[event][slot] = total
            if record.failed_metrics:
                self.failed_metrics[slot] = {metric_curve(key): why for key, why in record.failed_metrics.items()}
            if record.curves.names != self._names:
                self.absent_metrics[slot] = set(self._names).difference(record.curves.names)
        elif record.status == UNCERTIFIED:
            self.status[slot] = MatchStatus.UNCERTIFIED
        else:
            self.status[slot] = MatchStatus.FAULT
            self.faults[slot] = Fault(scheduled, record.status, record.at_fault, record.steps, record.cause[:500])

    def frozen(self) -> Self:
        """A copy that later matches leave as it is, for another thread or process to read."""
        frozen = copy(self)
        for name, part in vars(self).items():
            if isinstance(part, np.ndarray):
                setattr(frozen, name, part[: self.repetitions].copy())
            elif isinstance(part, dict) and part is not self._index:
                setattr(frozen, name, dict(part))
        frozen._events = {event: totals[: self.repetitions].copy() for event, totals in self._events.items()}
        return frozen

    @property
    def all_played(self) -> bool:
        return bool(self.status[: self.repetitions].all())

    @property
    def events(self) -> list[str]:
        return sorted({*self._events, *map(mirror_event, self._events)})

    def finals(self, name: str) -> Floats:
        """[repetition, pairing, seat − 1]: a curve at the horizon, a side's own figure, or "event:NAME"."""
        if name == DUALITY_GAP:
            return np.repeat(self.finals("exploitability").sum(axis=2, keepdims=True), 2, axis=2)
        if name in _OF_A_SIDE:
            return self._sides[:, :, _OF_A_SIDE.index(name)]
        if (event := name.removeprefix("event:")) != name:
            blank = np.full(self.status.shape, nan)
            return np.stack([self._events.get(seen, blank) for seen in (event, mirror_event(event))], axis=2)
        return self._finals[..., self._names.index(name)]

    def further_traces(self, name: str, pairings: Ints, seats: Ints) -> Floats:
        """[repetition, matchup, kept step]: a curve beyond the shared ones, if the table keeps `all_traces`."""
        if name == DUALITY_GAP:
            own = self.further_traces("exploitability", pairings, seats)
            return own + self.further_traces("exploitability", pairings, 3 - seats)
        curve = self._further_traces[:, :, :, self._names.index(name) - len(SHARED_CURVES)]
        return curve[: self.repetitions, pairings, seats - 1].astype(np.float64)


class ScoreTable:
    """A tournament's matches so far.

    regret      The kind that worst cases, curves and ranks go by.
    rank_by     The figure that decides the ranks. By default, the spec's.
    all_traces  Keep the course of every curve, and not only of the regret.
    """

    def __init__(
        self,
        manifest: Manifest,
        regret: Regret = "denoised",
        rank_by: RankingFigure | None = None,
        *,
        all_traces: bool = False,
    ) -> None:
        if regret not in get_args(Regret):
            raise InputError(f'regret: there is no kind "{regret}". {suggest(str(regret), get_args(Regret))}')
        if rank_by not in (None, *get_args(RankingFigure)):
            remedy = suggest(str(rank_by), get_args(RankingFigure))
            raise InputError(f'rank_by: agents cannot be ranked by "{rank_by}". {remedy}')
        self.manifest = manifest
        self.regret = regret
        self.rank_by = rank_by or manifest.ranking_figure
        kept = KeptSteps(manifest.steps)
        self.games = [
            GameScores(manifest, game, kept, regret, self.rank_by, all_traces) for game in range(len(manifest.games))
        ]

    def add(self, scheduled: ScheduledMatch, record: Record) -> None:
        self.games[scheduled.game].add(scheduled, record)

    @property
    def repetitions(self) -> list[int]:
        """By game, how many are wanted so far."""
        return [game.repetitions for game in self.games]

    @property
    def planned(self) -> int:
        """The number of matches in those repetitions."""
        return sum(game.repetitions * len(game.pairings) for game in self.games)

    @property
    def finished(self) -> int:
        return sum(int(np.count_nonzero(game.status)) for game in self.games)

    @property
    def faults(self) -> list[Fault]:
        """By game, repetition and pairing."""
        return [game.faults[slot] for game in self.games for slot in sorted(game.faults)]
