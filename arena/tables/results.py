"""`arena.load`, and the pandas tables of the `Results` that it returns."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from math import nan
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from arena.errors import InputError, suggest
from arena.ranking.scores import MatchStatus, Regret
from arena.ranking.standings import Overall, Standings
from arena.ranking.statistics import Estimate, with_interval
from arena.ranking.stopping import read_scores
from arena.ranking.trends import scalings
from arena.record import CURVES, OK, SHARED_CURVES, Record
from arena.store.database import Snapshot
from arena.store.manifest import Manifest, RankingFigure, ScheduledMatch
from arena.tables.rows import (
    FAULT_COLUMNS,
    KEYS,
    MATCH_COLUMNS,
    MEASURED,
    Row,
    by_rival,
    free_name,
    head_to_head_rows,
    leaderboard_rows,
    means_row,
    metric_columns,
    overall_rows,
    ratio_rows,
)
from arena.text import inline
from arena.views.notes import game_notes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TYPES: dict[str, Any] = {
    **dict.fromkeys(["game", "agent", "opponent", "worst_opponent", "baseline", "parameter"], str),
    **dict.fromkeys(["status", "at_fault", "detail", "sees", "note"], str),
    **dict.fromkeys(["repetition", "seat", "steps", "repetitions", "games", "matches", "faults", "points"], "int64"),
    **dict.fromkeys(["rank", "rank_worst", "position", "worst_seat", "fault_step"], "Int64"),
    "unconverged": "int64",
    "understated": bool,
}


class Results:
    """A tournament's tables, as they stood when it was loaded. Each is made when it is first used."""

    def __init__(
        self,
        folder: str | os.PathLike[str],
        *,
        regret: Regret = "denoised",
        rank_by: RankingFigure | None = None,
        run: int | None = None,
        games: str | Sequence[str] = (),
    ) -> None:
        self.folder = Path(folder)
        self._snapshot = Snapshot(self.folder, run)
        self.manifest = self._snapshot.manifest
        self.run = self._snapshot.run
        self._games = self.manifest.find_games([games] if isinstance(games, str) else games)
        self._scores = read_scores(self._snapshot, regret, rank_by)
        self.rank_by = self._scores.rank_by
        self._metrics = metric_columns(self.manifest)

    @cached_property
    def leaderboard(self) -> pd.DataFrame:
        """One row for each game and agent, best first."""
        return self._frame(row for game in self._standings for row in leaderboard_rows(game, self._metrics))

    @cached_property
    def overall(self) -> pd.DataFrame:
        """One row for each agent: its regrets over each game's reward range, averaged over the games."""
        return self._frame(overall_rows(Overall(self._standings)))

    @cached_property
    def head_to_head(self) -> pd.DataFrame:
        """One row for each game, agent, opponent and seat, from the matches that the leaderboard counts."""
        rows = (row for game in self._standings for standing in game.rows for row in head_to_head_rows(game, standing))
        figures = [name for figure in (*SHARED_CURVES, "growth") for name in with_interval(figure, Estimate())]
        return self._frame(
            rows, ["game", "agent", "opponent", "seat", *figures, "understated", "matches", "round_length"]
        )

    @cached_property
    def by_opponent(self) -> pd.DataFrame:
        """One row for each game, agent and opponent, over both seats: every figure, and the regret on the way."""
        rows = (
            {"game": game.game.label, "agent": row.player.label, "opponent": rival}
            | means_row(game.counted, matchups, self._metrics)
            for game in self._standings
            for row in game.rows
            for rival, matchups in by_rival(game.counted, row).items()
        )
        return self._frame(
            rows, ["game", "agent", "opponent", *means_row(self._standings[0].counted, [], self._metrics)]
        )

    @cached_property
    def scaling(self) -> pd.DataFrame:
        """One row for each agent and sweep of a number: the power of that number that the ranking figure grows as."""
        rows = (
            {"parameter": column, "game": line.game, "agent": line.agent}
            | with_interval("exponent", line.exponent)
            | {"points": len(line.rows)}
            for column, (kind, parameter) in self.manifest.swept_columns.items()
            if kind != "opponent"
            for line in scalings(self._standings, kind, parameter)
        )
        return _typed(rows, ["parameter", "game", "agent", *with_interval("exponent", Estimate()), "points"])

    def ratios(self, to: str | Sequence[str] = ()) -> pd.DataFrame:
        """Each ranked agent's ranking figure over that of the best other agent among `to`, by default among all.

        There is a row for each game and agent, and with several games a last one with the geometric mean.
        """
        to = [to] if isinstance(to, str) else to
        agents = [one.label for one in self.manifest.players if one.scored]
        for label in to:
            if label not in agents:
                raise InputError(f'to: this tournament has no agent "{label}". {suggest(label, agents)}')
        columns = ["game", "agent", "baseline", *with_interval("ratio", Estimate()), "note"]
        return _typed(ratio_rows(self._standings, to), columns)

    @cached_property
    def matches(self) -> pd.DataFrame:
        """One row for each ranked side of each match, faulted or not."""
        manifest = self.manifest
        rows = []
        events = []
        labels = [player.label for player in manifest.players]
        names = manifest.metric_names
        for scheduled, record, sides in self._records():
            game = manifest.games[scheduled.game].label
            blamed = scheduled.seated(record.at_fault)
            seen = {seat: record.side(seat) for seat in (1, 2)}
            gap = seen[1].final("exploitability") + seen[2].final("exploitability")
            failures = [f"metric {names[key]}: {why}" for key, why in record.failed_metrics.items() if key in names]
            for seat, agent, rival in sides:
                side = seen[seat]
                row = [game, scheduled.repetition, seat, labels[agent], labels[rival]]
                row += [record.status, None if blamed is None else labels[blamed], record.steps, side.value]
                row += [record.span, *map(side.final, CURVES), gap, side.episodes, side.unconverged]
                row += [record.seconds, side.cpu_seconds, record.round_length, *map(side.final, self._metrics)]
                row += [record.steps if record.faulted else None, record.detail or "\n".join(failures) or None]
                rows.append(row)
                events.append(side.events)
        frame = _typed(rows, [*MATCH_COLUMNS, *self._metrics.values(), *FAULT_COLUMNS]).astype({"episodes": "int64"})
        for event in sorted({name for counts in events for name in counts}):
            totals = np.array([counts.get(event, nan) for counts in events], dtype=np.float64)
            column = free_name(event, "event_", [*frame.columns, *manifest.swept_columns])
            frame.insert(len(frame.columns) - len(FAULT_COLUMNS), column, totals)
        return _with_swept(frame, manifest)

    @cached_property
    def curves(self) -> pd.DataFrame:
        """One row for each checkpoint of those matches that ended well."""
        manifest = self.manifest
        names = [*MEASURED, "round_length", *self._metrics.values()]
        count = sum(
            int((game.status == MatchStatus.OK).sum(axis=0) @ np.array([sum(one.scored) for one in game.pairings]))
            for game in map(self._scores.games.__getitem__, self._games)
        )
        keys = np.empty((len(KEYS), count), np.int32)
        figures = np.empty((len(names), count, len(manifest.steps)))
        stored = [*range(len(CURVES)), *range(len(MEASURED) + 1, len(names))]
        index = 0
        for scheduled, record, sides in self._records():
            if record.status != OK:
                continue
            curves = record.curves.select(manifest.curve_names)
            for seat, agent, rival in sides:
                keys[:, index] = scheduled.game, scheduled.repetition, seat, agent, rival
                figures[stored, index] = curves[seat - 1]
                figures[len(CURVES), index] = curves[0, len(CURVES) - 1] + curves[1, len(CURVES) - 1]
                figures[len(MEASURED), index] = record.round_length
                index += 1
        table: dict[str, Any] = {}
        for name, codes in zip(KEYS, keys, strict=True):
            labels = [info.label for info in manifest.entries(name)] if name in ("game", "agent", "opponent") else None
            column = pd.Categorical.from_codes(codes, pd.Index(labels)) if labels else codes
            table[name] = column.repeat(len(manifest.steps))
        table["step"] = np.tile(np.array(manifest.steps, np.int64), count)
        table |= zip(names, figures.reshape(len(names), -1), strict=True)
        return _with_swept(pd.DataFrame(table, copy=False), manifest)

    @property
    def notes(self) -> dict[str, list[str]]:
        """By game, what a reader of its leaderboard should know."""
        return {game.game.label: game_notes(game) for game in self._standings}

    @property
    def runs(self) -> pd.DataFrame:
        """One row for each run of the folder. `arena.load(folder, run=N)` opens any of them."""
        with self._snapshot.open() as store:
            rows = [
                (run.number, run.started, run.manifest.name, run.manifest.horizon, run.finished, run.manifest.count())
                for run in store.runs()
            ]
        return pd.DataFrame(rows, columns=["run", "started", "name", "horizon", "finished", "matches"])

    def plot(
        self,
        kind: str,
        *,
        ax: "Axes | None" = None,
        game: str | None = None,
        agents: str | Sequence[str] | None = None,
        x: str | None = None,
        opponent: str | None = None,
    ) -> "Axes":
        """Draw one figure in the present matplotlib style, on `ax` or on new axes, and return the axes.

        kind      "regret", "regret-log", "ranking", "exploitability", "duality_gap", a metric, or "scaling".
        game      The game's label, if there are several.
        agents    The labels of the agents to draw. By default, all.
        x         For "scaling", the swept parameter.
        opponent  For regret, the rival to draw it against. By default, each agent's worst.
        """
        from arena.views.charts import plot

        return plot(self._snapshot, self._standings, kind, ax, game=game, agents=agents, x=x, opponent=opponent)

    @cached_property
    def lower_bounds(self) -> set[tuple[str | None, str, str]]:
        """(game, agent, column) for each figure that is only a lower bound. The game is None in `overall`."""
        return {
            (label, row.player.label, column)
            for game in self._standings
            for row in game.rows
            for column, case in (("worst_regret", row.worst), ("worst_regret_blind", row.history_only))
            for label in (game.game.label, None)
            if case.understated
        }

    @cached_property
    def _standings(self) -> list[Standings]:
        return [Standings(self._scores.games[game]) for game in self._games]

    def _frame(self, rows: Iterable[Row], columns: list[str] | None = None) -> pd.DataFrame:
        """`columns` are those of a table without rows."""
        found = list(rows)
        return _with_swept(_typed(found, None if found else columns), self.manifest)

    def _records(self) -> Iterator[tuple[ScheduledMatch, Record, list[tuple[int, int, int]]]]:
        """Each finished match, and (seat, agent, rival) for its ranked sides."""
        counts = [count * (game in self._games) for game, count in enumerate(self._scores.repetitions)]
        for scheduled, record in self._snapshot.records(self.manifest.schedule(counts)):
            first, second, scored = scheduled.pairing
            yield scheduled, record, [(1, first, second)] * scored[0] + [(2, second, first)] * scored[1]

    def __repr__(self) -> str:
        finished = (
            f"{self._scores.finished:,} of {self._scores.planned:,} matches, {len(self._scores.faults):,} faulted"
        )
        return f"<Results of {self.manifest.name!r} in {self.folder}: {finished}>"


def load(
    folder: str | os.PathLike[str],
    *,
    regret: Regret = "denoised",
    rank_by: RankingFigure | None = None,
    run: int | None = None,
    games: str | Sequence[str] = (),
) -> Results:
    """Open a finished or running tournament.

    regret   With "empirical", worst cases and ranks use that regret.
    rank_by  "worst_regret", "worst_regret_blind", "exploitability" or "duality_gap". By default, as the spec has it.
    run      An earlier run in the same folder, counted from 1. By default, the latest.
    games    The labels of the games to keep. By default, all.
    """
    return Results(folder, regret=regret, rank_by=rank_by, run=run, games=games)


def _typed(rows: Iterable[Any], columns: list[str] | None) -> pd.DataFrame:
    frame = pd.DataFrame(list(rows), columns=columns)
    types = {name: _TYPES.get(name, "float64") for name in frame.columns}
    text = pd.Series(["text"]).dtype  # object before pandas 3
    return frame.astype({name: text if kind is str else kind for name, kind in types.items()})


def _with_swept(frame: pd.DataFrame, manifest: Manifest) -> pd.DataFrame:
    """Add a column for each swept parameter of the frame's games, agents and opponents."""
    for column, (kind, parameter) in manifest.swept_columns.items():
        if kind in frame:
            entries = manifest.entries(kind)
            values = [info.swept.get(parameter) for info in entries]
            if not {type(value) for value in values} <= {int, float, type(None)} and set(map(type, values)) != {bool}:
                values = [value if isinstance(value, str | None) else inline(value) for value in values]
            codes = pd.Categorical(frame[kind], [info.label for info in entries]).codes
            known = pd.Series(values)
            if frame[kind].dtype == "category" and not pd.api.types.is_numeric_dtype(known):
                known = known.astype("category")
            frame[column] = known.array.take(codes)
    return frame
