"""What each kind of chart shows. `Results.plot` and the report both draw through these."""

from collections.abc import Sequence
from math import isnan

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from arena.errors import InputError, suggest
from arena.ranking.figures import DUALITY_GAP, FIGURES, FigureInfo, metric_figure
from arena.ranking.scores import REGRET_CURVE
from arena.ranking.standings import Standing, Standings
from arena.ranking.statistics import Estimate
from arena.ranking.trends import Band, MeanCurve, collect, families, scalings
from arena.store.database import Snapshot
from arena.store.manifest import PlayerInfo
from arena.views import plots, wording
from arena.views.plots import Key, Label, Scale, Series

_REGRETS = ("regret", "regret-log")
KINDS = (*_REGRETS, "ranking", "exploitability", DUALITY_GAP, "scaling")


class AgentCurves:
    """Each agent's mean curve of one figure on one game, in the game's own unit of time.

    Regret is against `opponent` in the worse seat, or else against each agent's worst rival.
    """

    def __init__(
        self, snapshot: Snapshot, standings: Standings, rows: Sequence[Standing], kind: str, opponent: str | None = None
    ) -> None:
        counted = standings.counted
        (unit, length) = wording.unit(standings.counted)
        self.rows = rows
        self.rivals = {}
        self._understated: set[Standing] = set()
        if kind in _REGRETS:
            curve = REGRET_CURVE[counted.scores.regret]
            quantity = "regret"
            factor = 1.0
            self._floor = counted.resolution
            cases = {row: row.worst_among(lambda rival: opponent in (None, rival.label)) for row in rows}
            self._understated = {row for row, case in cases.items() if case.understated}
            matchups = {row: [case.matchup] for row, case in cases.items() if case.matchup}
            self.rivals = {row: case.rival for row, case in cases.items() if case.rival and case.rival != row.player}
        else:
            figure = FIGURES[kind] if kind in KINDS else metric_figure(kind)
            curve = kind if kind in KINDS else counted.manifest.metric_curves[kind]
            quantity = _quantity(figure, standings)
            factor = figure.scale(counted.round_length)
            self._floor = counted.resolution / counted.manifest.horizon * length
            matchups = {row: row.matchups for row in rows if row.matchups}
        means = {row: MeanCurve(counted, chosen, curve) for row, chosen in matchups.items()}
        collect(snapshot, list(means.values()))
        bands = {row: mean.band() for row, mean in means.items()}
        self.bands = {
            row: Band(band.x / length, *(factor * part for part in band[1:]))
            for row, band in bands.items()
            if np.isfinite(band.mean).any()
        }
        self.names = (unit, quantity)
        self._kind = kind

    @property
    def common_rival(self) -> PlayerInfo | None:
        rivals = list(self.rivals.values())
        return rivals[0] if rivals and rivals.count(rivals[0]) == len(rivals) else None

    @property
    def title(self) -> Label:
        return _against(self.common_rival)

    def label(self, row: Standing) -> Label:
        rival = () if self.common_rival else _against(self.rivals.get(row))
        return (*_agent(row.player), *rival, "(understated)" * (row in self._understated))

    def positive(self) -> dict[Standing, Band]:
        """What logarithmic axes can show. A duality gap of 0 lies at the floor, to which values are certified."""
        if self._kind == DUALITY_GAP and self._floor > 0:
            return {row: Band(band.x, *np.maximum(band[1:], self._floor)) for row, band in self.bands.items()}
        shown = {row: band.mean > self._floor for row, band in self.bands.items()}
        return {
            row: Band(band.x, *np.where(shown[row], band[1:], np.nan))
            for row, band in self.bands.items()
            if shown[row].any()
        }

    def draw(self, ax: Axes, *, log: bool = False, only: Standing | None = None) -> Key:
        """All the curves, or only one, with the others in grey."""
        log = log or (self._kind == DUALITY_GAP and self._floor > 0)
        bands = self.positive() if log else self.bands
        scale: Scale = "log x" if self._kind == "exploitability" else "from zero" if self._kind in KINDS else "free"
        for band in bands.values() if only else ():
            ax.plot(band.x, band.mean, color="#cbd2d9", linewidth=0.5, linestyle="-", marker="")
        series = [Series(self.label(row), bands.get(row)) for row in ([only] if only else self.rows)]
        key = plots.draw_curves(ax, series, self.names, "log" if log else scale, list(bands.values()))
        return key + (plots.draw_root_guide(ax, list(bands.values())) if log and self._kind != DUALITY_GAP else [])


def draw_ranking(ax: Axes, standings: Standings, rows: Sequence[Standing]) -> Key:
    """The figure that decides each agent's rank, and the history-only regret where that differs."""
    rows = [row for row in standings.rows if row in rows and row.criterion.sample]
    labels = [(*_agent(row.player), _standing(row)) for row in rows]
    figure = standings.figure
    scale = figure.scale(standings.counted.round_length)
    estimates = [row.criterion.estimate.times(scale) for row in rows]
    if figure.key == DUALITY_GAP:
        estimates = [Estimate(*np.maximum(gap, standings.resolution * scale)) for gap in estimates]
    if figure.key != "worst_regret":
        return plots.draw_ranking(ax, labels, {figure.name: estimates}, _quantity(figure, standings))
    layers = {"all rivals": estimates}
    fewer = [Estimate() if row.history_only.value == row.worst.value else row.history_only.estimate for row in rows]
    if not all(isnan(estimate.value) for estimate in fewer):
        layers["history-only rivals"] = fewer
    return plots.draw_ranking(ax, labels, layers, figure.name)


def _standing(row: Standing) -> str:
    remarks = [f"rank {wording.ranks(row.place)}"] * bool(row.place) + ["understated"] * row.criterion.understated
    return f"({', '.join(remarks)})" if remarks else ""


def _quantity(figure: FigureInfo, standings: Standings) -> str:
    return f"{figure.name} {figure.shown_unit(standings.counted.round_length)}".strip()


def scaling_series(games: Sequence[Standings], agents: Sequence[str], column: str) -> list[Series]:
    """Each agent's ranking figure against a swept parameter, with the fitted exponent in its label."""
    kind, parameter = games[0].counted.manifest.swept_columns[column]
    lines = [line for line in scalings(games, kind, parameter) if all(row.player.label in agents for row in line.rows)]
    lines.sort(key=lambda line: agents.index(line.rows[0].player.label))
    several = len({line.game for line in lines}) > 1
    series = []
    for line in lines:
        value, _, high = line.exponent  # its interval is symmetric
        fit = " ± ".join(filter(None, map(wording.exponent, (value, high - value))))
        who = _agent(line.rows[0].player) if kind == "game" else (line.agent,)
        label = (*who, f"on {line.game}" * several, f"(exponent {fit.replace('-', '−')})" * bool(fit))
        series.append(Series(label, line.band))
    return series


def draw_scaling(ax: Axes, games: Sequence[Standings], series: list[Series], column: str) -> Key:
    manifest = games[0].counted.manifest
    bands = [one.band for one in series if one.band]
    figure = games[0].figure  # per step, as the games' rounds may differ in length
    names = manifest.swept_columns[column][1], f"{figure.name} {figure.shown_unit(None)}".strip()
    positive = all(band.x[0] > 0 and band.mean.min() > 0 for band in bands)
    return plots.draw_curves(ax, series, names, "log" if positive else "log x", bands, points=True)


def plot(
    snapshot: Snapshot,
    games: Sequence[Standings],
    kind: str,
    ax: Axes | None,
    *,
    game: str | None,
    agents: str | Sequence[str] | None,
    x: str | None,
    opponent: str | None,
) -> Axes:
    """See `Results.plot`. Everything is checked before anything is drawn."""
    manifest = snapshot.manifest
    labels = [player.label for player in manifest.players if player.scored]
    _check("kind", [kind], [*KINDS, *manifest.metrics])
    _check("agents", agents := [agents] if isinstance(agents, str) else list(agents or labels), labels)
    _check("game", [] if game is None else [game], [one.game.label for one in games])
    _check("opponent", [] if opponent is None else [opponent], [player.label for player in manifest.players])
    if (x is not None and kind != "scaling") or (opponent is not None and kind not in _REGRETS):
        raise InputError(f'x is for "scaling" and opponent for "regret", but this figure is "{kind}"')
    title: Label = ()
    if kind == "scaling":
        column = _swept_column(manifest.swept_columns, x)
        games = _along(games, game, column)
        if not (series := scaling_series(games, agents, column)):
            raise InputError(f"x: {column} has no two numbers with results among the games and agents chosen")
        key = draw_scaling(axes := ax or _new_axes(), games, series, column)
    else:
        if game is None and len(games) > 1:
            raise InputError(f"game: this tournament has several. {suggest('', [one.game.label for one in games])}")
        standings = next(one for one in games if game in (None, one.game.label))
        rows = sorted(
            (row for row in standings.rows if row.player.label in agents),
            key=lambda row: agents.index(row.player.label),
        )
        curves = None if kind == "ranking" else AgentCurves(snapshot, standings, rows, kind, opponent)
        log = kind == "regret-log"
        if not ((curves.positive() if log else curves.bands) if curves else any(row.criterion.sample for row in rows)):
            why = "never positive" if log else "blank"
            raise InputError(f'kind: "{kind}" is {why} for these agents on {standings.game.label}')
        axes = ax or _new_axes()
        key, title = (curves.draw(axes, log=log), curves.title) if curves else (draw_ranking(axes, standings, rows), ())
    if ax is None and isinstance(axes.figure, Figure):
        if kind == "ranking":
            plots.fit_rows(axes, 0.3)
        plots.legend_above(axes.figure, key, title)
    else:
        plots.legend_inside(axes, key, title)
    return axes


def _new_axes() -> Axes:
    import matplotlib.pyplot as plt  # so that the figure shows in a notebook, and with plt.show()

    return plt.subplots(layout="constrained")[1]


def _check(what: str, given: Sequence[str], known: Sequence[str]) -> None:
    for label in given:
        if label not in known:
            raise InputError(f'{what}: there is no "{label}" here. {suggest(str(label), known)}')


def _swept_column(columns: dict[str, tuple[str, str]], x: str | None) -> str:
    known = [column for column, (kind, _) in columns.items() if kind != "opponent"]
    found = [column for column in known if x in (None, column, columns[column][1])]
    if len(found) != 1:
        remedy = suggest(x or "", known) if known else "This tournament sweeps nothing"
        raise InputError(f'x: "scaling" needs the name of one swept parameter. {remedy}')
    return found[0]


def _along(games: Sequence[Standings], label: str | None, column: str) -> list[Standings]:
    """The games that differ from the one with this label in nothing but the swept column."""
    kind, parameter = games[0].counted.manifest.swept_columns[column]
    if label is None or kind != "game":
        return [game for game in games if label in (None, game.game.label)]
    names = families([game.game for game in games], parameter)
    return [game for game in games if names.get(game.game.label) == names.get(label)]


def _agent(player: PlayerInfo) -> Label:
    return plots.named(player), f"(sees the {wording.listing(player.sees)})" * bool(player.sees)


def _against(rival: PlayerInfo | None) -> Label:
    return (plots.named(rival, "against "),) if rival else ()
