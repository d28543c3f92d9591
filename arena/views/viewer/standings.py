"""The pages from the standings down to the repetitions of one matchup."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import nan
from typing import NamedTuple

import numpy as np
from rich.text import Text

from arena.arrays import Floats
from arena.ranking.counted import CountedMatches, Matchup
from arena.ranking.figures import DUALITY_GAP, FIGURES, FigureInfo, metric_figure
from arena.ranking.scores import MatchStatus
from arena.ranking.standings import OverallStanding, Standing
from arena.record import OK, UNCERTIFIED
from arena.store.manifest import Manifest, ScheduledMatch
from arena.views import columns, grid, notes, wording
from arena.views.terminal import COLOURS, colour, name, plain
from arena.views.text_chart import TextChart
from arena.views.viewer.matches import ExplanationPage, FaultPage
from arena.views.viewer.page import Listing, Page, TablePage
from arena.views.viewer.reading import GameReading, Reading

_CURVES_DRAWN = len(COLOURS)


def drawable(manifest: Manifest) -> dict[str | None, FigureInfo]:
    """The curves that a chart can show, by name. None stands for the regret."""
    own = ["exploitability", *[DUALITY_GAP] * (manifest.pairing_rule == "self-play")]
    found: dict[str | None, FigureInfo] = {None: FIGURES["worst_regret"]}
    found |= {key: FIGURES[key] for key in own}
    return found | {curve: metric_figure(metric) for metric, curve in manifest.metric_curves.items()}


class GamePage(TablePage):
    """One game's standings."""

    has_chart = True

    def __init__(self, game: int) -> None:
        super().__init__()
        self.game = game

    def _list(self, reading: Reading) -> Listing:
        game = reading.games[self.game]
        return Listing(columns.title(game.standings), game.columns, list(game.by_agent), game.notes)

    def open(self, reading: Reading, key: int) -> Page:
        return AgentPage(reading.manifest, [self.game], key)

    def chart(self, reading: Reading, curve: str | None, key: int | None) -> TextChart:
        game = reading.games[self.game]
        counted = game.standings.counted

        def traced(agent: int) -> tuple[Text, Floats | None]:
            row = game.by_agent[agent]
            return name(row.player, colour(agent)), _agent_trace(counted, row, curve)

        return _chart(counted, curve, _curves(self.listing(reading).keys, key, traced), "worst regret so far")


class OverallPage(TablePage):
    """The standings over all games."""

    has_chart = True

    def _list(self, reading: Reading) -> Listing:
        overall = reading.overall
        assert overall
        shown = columns.keys(overall.rows) + grid.filled(columns.overall(overall, overall.rows))
        agents = [row.agent for row in overall.rows]
        return Listing(columns.overall_title(overall), shown, agents, notes.overall_notes(overall))

    def open(self, reading: Reading, key: int) -> Page:
        return AgentPage(reading.manifest, list(reading.games), key)

    def chart(self, reading: Reading, curve: str | None, key: int | None) -> TextChart:
        overall = reading.overall
        assert overall
        rows = {row.agent: row for row in overall.rows}
        figure = drawable(reading.manifest)[curve]
        is_scaled = figure.unit != "none"

        def mean(row: OverallStanding) -> Floats | None:
            traces = []
            for game, (standing, weight) in zip(overall.games, row.weighted, strict=True):
                if (trace := _agent_trace(game.counted, standing, curve)) is None:
                    return None
                traces.append(trace * (weight if is_scaled else 1 / len(overall.games)))
            return np.sum(traces, axis=0) if traces else None

        def traced(agent: int) -> tuple[Text, Floats | None]:
            return name(rows[agent].player, colour(agent)), mean(rows[agent])

        return TextChart(
            _curves(self.listing(reading).keys, key, traced),
            next(iter(reading.games.values())).standings.counted.scores.kept.steps,
            plain(f"{figure.name} {figure.shown_unit(None)}".strip()).plain + " ÷ reward range" * is_scaled,
            wording.count(reading.manifest.horizon, "step"),
            overall.regret_resolution if curve is None else 0.0,
            from_zero=curve is None,
        )


class GameMatchup(NamedTuple):
    game: int
    matchup: Matchup


class AgentPage(TablePage):
    """An agent's rivals and seats on some games, the worst first."""

    has_chart = True

    def __init__(self, manifest: Manifest, games: list[int], agent: int) -> None:
        super().__init__()
        self.name = manifest.players[agent].label
        self._games = games
        self._agent = agent

    def _list(self, reading: Reading) -> Listing:
        games = [reading.games[index] for index in self._games]
        keys: list[GameMatchup] = []
        tables = []
        for index, game in zip(self._games, games, strict=True):
            matchups, table = self._table(game)
            keys += [GameMatchup(index, matchup) for matchup in matchups]
            tables.append(table)
        shown = grid.filled([_stacked(parts) for parts in zip(*tables, strict=True)])
        title = Text.assemble(name(reading.manifest.players[self._agent], "bold"), ("  by rival and seat", "dim"))
        if len(games) == 1:
            return Listing(title, shown, keys, [self._summary(games[0])])
        labels = [plain(reading.manifest.games[key.game].label) for key in keys]
        return Listing(title, [grid.Column("Game", labels, label=True), *shown], keys)

    def _table(self, game: GameReading) -> tuple[list[Matchup], list[grid.Column]]:
        """Matchups whose matches do not count are listed too, without figures."""
        counted = game.standings.counted
        row = game.by_agent[self._agent]
        scheduled = [
            Matchup(pairing.second if seat == 1 else pairing.first, seat, index)
            for index, pairing in enumerate(counted.scores.pairings)
            if self._agent in pairing[:2]
            for seat in (1, 2)
            if pairing[seat - 1] == self._agent and pairing.scored[seat - 1]
        ]
        counts = set(row.matchups)
        matchups, shown = columns.by_rival(counted, row, [one for one in scheduled if one not in counts])
        status = counted.scores.status[:, [one.pairing for one in matchups]]
        played = np.count_nonzero(status, axis=0).tolist()
        faults = (status == MatchStatus.FAULT).sum(axis=0).tolist()
        return matchups, [
            *shown,
            columns.counts("Matches", played, 4),
            grid.Column("Faults", [Text(f"{n:,}" if n else "", "red") for n in faults], 8, order=[-n for n in faults]),
        ]

    def _summary(self, game: GameReading) -> str:
        """The agent's figures, for which the standings may have had no room."""
        standings = game.standings
        rows = [game.by_agent[self._agent]]
        shown = [
            *(column for column in columns.main(standings, rows) if not column.label and not column.group),
            *columns.details(standings, rows, with_rating=False),
            *columns.metrics(standings, rows),
            columns.cpu(standings, rows),
        ]
        parts = [
            f"{column.header} {column.cells[0].plain} {column.under.cells[0].plain if column.under else ''}".strip()
            for column in shown
            if not column.blank
        ]
        return " · ".join(parts) or "None of its matches counts yet."

    def open(self, reading: Reading, key: GameMatchup) -> Page:
        return RepetitionsPage(reading.manifest, self._agent, key)

    def chart(self, reading: Reading, curve: str | None, key: GameMatchup | None) -> TextChart | None:
        if key is None:
            return None
        game = reading.games[key.game]
        counted = game.standings.counted
        counts = set(game.by_agent[self._agent].matchups)

        def traced(one: GameMatchup) -> tuple[Text, Floats | None]:
            rival, seat, _ = one.matchup
            label = plain(f"{name(counted.players[rival])}, seat {seat}", colour(rival))
            if one.matchup not in counts:
                return label, None
            return label, counted.further_trace([one.matchup], curve) if curve else counted.trace([one.matchup]).mean

        keys = [one for one in self.listing(reading).keys if one.game == key.game]
        return _chart(counted, curve, _curves(keys, key, traced), "regret so far")


class RepetitionsPage(TablePage):
    """Each match of an agent against one rival from one seat."""

    def __init__(self, manifest: Manifest, agent: int, key: GameMatchup) -> None:
        super().__init__()
        self.name = f"{manifest.players[key.matchup.rival].label}, seat {key.matchup.seat}"
        self._agent = agent
        self._game, self._matchup = key

    def _list(self, reading: Reading) -> Listing:
        counted = reading.games[self._game].standings.counted
        scores = counted.scores
        rival, seat, pairing = self._matchup
        status = scores.status[:, pairing]
        played = np.flatnonzero(status)
        words = {MatchStatus.OK.value: Text(OK, "dim"), MatchStatus.UNCERTIFIED.value: Text(UNCERTIFIED, "dim")}
        states = [
            words[code] if code in words else plain(scores.faults[repetition, pairing].status, "red")
            for repetition, code in zip(played.tolist(), status[played].tolist(), strict=True)
        ]

        def column(figure: FigureInfo, curve: str, keep: int) -> grid.Column:
            values = np.where(status == MatchStatus.OK, scores.finals(curve)[:, pairing, seat - 1], nan)[played]
            return columns.single(counted, figure, values.tolist(), keep)

        shown = [
            replace(columns.counts("Repetition", played.tolist(), grid.ESSENTIAL), label=True),  # for the filter
            grid.Column("Status", states, 8, label=True),
            column(FIGURES["denoised_regret"], "denoised_regret", grid.ESSENTIAL),
            column(columns.for_one_rival(FIGURES["regret"]), "regret", 7),
            *(column(FIGURES[key], key, 5) for key in ("average_reward", "exploitability")),
            *(column(metric_figure(metric), curve, 4) for metric, curve in reading.manifest.metric_curves.items()),
            column(FIGURES["cpu_seconds"], "cpu_seconds", 3),
        ]
        players = counted.players
        unit = FIGURES["average_reward"].shown_unit(counted.round_length)
        facts = f"  against {players[rival].label} on {scores.info.label}, in seat {seat} · rewards {unit}"
        title = Text.assemble(name(players[self._agent], "bold"), plain(facts, "dim"))
        return Listing(title, grid.filled(shown), played.tolist(), empty="None of these matches has been played.")

    def open(self, reading: Reading, key: int) -> Page:
        scores = reading.games[self._game].standings.counted.scores
        if fault := scores.faults.get((key, self._matchup.pairing)):
            return FaultPage(fault)
        scheduled = ScheduledMatch("", self._game, key, scores.pairings[self._matchup.pairing])
        return ExplanationPage(scheduled, self._matchup.seat)


def _agent_trace(counted: CountedMatches, row: Standing, curve: str | None) -> Floats | None:
    if curve is None:
        return row.worst.trace
    return counted.further_trace(row.matchups, curve) if row.matchups else None


def _curves[Key](
    keys: Sequence[Key], selected: Key | None, traced: Callable[[Key], tuple[Text, Floats | None]]
) -> list[tuple[Text, Floats]]:
    """Those of the selected row and of the first others."""
    chosen = [key for key in keys if key == selected] + [key for key in keys if key != selected]
    curves = []
    for key in chosen[:_CURVES_DRAWN]:
        label, trace = traced(key)
        if key == selected:
            label.style = f"bold {label.style}"
        if trace is not None:
            curves.append((label, trace))
    return curves


def _chart(counted: CountedMatches, curve: str | None, curves: list[tuple[Text, Floats]], regret: str) -> TextChart:
    """`regret` is what to call that curve."""
    steps = counted.scores.kept.steps
    length = wording.match_length(counted)
    if curve is None:
        return TextChart(curves, steps, regret, length, counted.resolution)
    figure = drawable(counted.manifest)[curve]
    scale = figure.scale(counted.round_length)
    quantity = plain(f"{figure.name} {figure.shown_unit(counted.round_length)}".strip()).plain
    rounding = scale * counted.resolution / counted.manifest.horizon if figure.unit == "per step" else 0.0
    return TextChart([(label, scale * trace) for label, trace in curves], steps, quantity, length, rounding, False)


def _stacked(parts: Sequence[grid.Column]) -> grid.Column:
    """The rows of several games' columns of one kind."""
    first = parts[0]
    return replace(
        first,
        header=first.header if all(part.header == first.header for part in parts) else "Earned per step or round",
        cells=[cell for part in parts for cell in part.cells],
        under=first.under and _stacked([part.under for part in parts if part.under]),
        order=None if first.order is None else [value for part in parts for value in part.order or ()],
    )
