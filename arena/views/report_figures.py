"""The figures of a report: which there are, their style and their captions."""

import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import matplotlib.style
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from arena.ranking.figures import DUALITY_GAP, FIGURES
from arena.ranking.standings import Standing, Standings
from arena.store.database import Snapshot
from arena.views import charts, columns, plots, wording
from arena.views.saving import ChartSaver

_MOST_ROWS = 40
_MOST_PANELS = 24
_MOST_OPPONENTS = 12
_GAMES_FOR_A_PROCESS = 3  # fewer would not repay its start
_INK = "#1f2933"
_GREY = "#7b8794"
_CYCLE = cycler(  # Okabe and Ito's colours, each doubled by a marker and a dash pattern
    color=["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"],
    marker=list("os^Dv*"),
    linestyle=["-", (0, (5, 1.5)), (0, (5, 1.2, 1, 1.2)), (0, (1.2, 1.2)), (0, (8, 1.5)), (0, (3, 1, 1, 1, 1, 1))],
)
_STYLE: dict[Any, Any] = {
    "axes.prop_cycle": _CYCLE,
    **dict.fromkeys(["font.size", "axes.titlesize", "legend.fontsize", "legend.title_fontsize", "figure.labelsize"], 8),
    **dict.fromkeys(["xtick.labelsize", "ytick.labelsize"], 7.5),
    **dict.fromkeys(["axes.spines.top", "axes.spines.right", "legend.frameon", "axes.formatter.useoffset"], False),
    **dict.fromkeys(["axes.grid", "axes.axisbelow"], True),
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"], _INK),
    **dict.fromkeys(["axes.edgecolor", "xtick.color", "ytick.color"], _GREY),
    "axes.formatter.limits": (-4, 6),
    "axes.titlelocation": "left",
    "grid.color": "#e4e7eb",
    "grid.linewidth": 0.6,
    "legend.handlelength": 2.6,
    "legend.labelspacing": 0.3,
    "legend.columnspacing": 1.2,
    "legend.borderpad": 0.1,
    "lines.linewidth": 1.4,
    "lines.markersize": 4,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "svg.hashsalt": "arena",  # the same results give the same file
}
_CAPTIONS = {
    "exploitability": "What an agent's present policy would lose to a best response, averaged over its matches.",
    DUALITY_GAP: "The sum of both sides' exploitabilities. A gap of 0 is drawn at the accuracy of the game's value.",
}


class CaptionedFigure(NamedTuple):
    name: str
    title: str
    caption: str
    figure: Figure


class SavedFigure(NamedTuple):
    name: str
    title: str
    caption: str
    files: dict[str, bytes]  # by suffix
    warnings: list[str]


def save_scaling_figures(games: Sequence[Standings], agents: Sequence[str], width: float) -> list[SavedFigure]:
    return _save([scaling_figures(games, agents, width)])[0]


def save_game_figures(
    snapshot: Snapshot, games: Sequence[Standings], agent: int | None, width: float, workers: int
) -> list[list[SavedFigure]]:
    """By game. This process and up to `workers` − 1 others each take a share of the games."""
    processes = min(workers, len(games) // _GAMES_FOR_A_PROCESS)
    if processes < 2:
        rows = [next((row for row in game.rows if row.agent == agent), None) for game in games]
        return _save([game_figures(snapshot, game, width, row) for game, row in zip(games, rows, strict=True)])
    own, *others = (games[start::processes] for start in range(processes))
    with ProcessPoolExecutor(len(others), get_context("spawn")) as pool:
        futures = [pool.submit(save_game_figures, snapshot, share, agent, width, 1) for share in others]
        shares = [save_game_figures(snapshot, own, agent, width, 1), *(future.result() for future in futures)]
    return [shares[index % processes][index // processes] for index in range(len(games))]


def _save(groups: Sequence[Iterator[CaptionedFigure]]) -> list[list[SavedFigure]]:
    """The figures are drawn as they are taken, and so in the report's style."""
    with (
        warnings.catch_warnings(record=True) as caught,
        matplotlib.style.context(["default", _STYLE]),
        TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
    ):
        warnings.filterwarnings("always", "Glyph .* missing")
        saver = ChartSaver(Path(scratch))

        def saved(drawn: CaptionedFigure) -> SavedFigure:
            files = saver.save(drawn.figure)
            messages = [str(warning.message) for warning in caught]
            caught.clear()
            return SavedFigure(drawn.name, drawn.title, drawn.caption, files, messages)

        return [list(map(saved, group)) for group in groups]


def scaling_figures(games: Sequence[Standings], agents: Sequence[str], width: float) -> Iterator[CaptionedFigure]:
    """One for each swept number of a game or an agent."""
    manifest = games[0].counted.manifest
    for column, (kind, parameter) in manifest.swept_columns.items():
        if kind != "opponent" and (series := charts.scaling_series(games, agents, column)):
            figure, (ax,) = _panels(width)
            if len(series) > len(_CYCLE):  # the same colours again, with other markers
                ax.set_prop_cycle(cycler(marker=list("os^Dv*")) * cycler(color=_CYCLE.by_key()["color"]))
            plots.legend_above(figure, charts.draw_scaling(ax, games, series[:_MOST_PANELS], column), ())
            caption = f"The figure that decides the rank, against the {kind}'s {parameter}. Bars are 95% intervals. "
            caption += "An exponent is the slope on logarithmic axes, with its 95% interval." + _cut(
                _MOST_PANELS, len(series), "lines"
            )
            yield CaptionedFigure(parameter if kind == "game" else column, f"Scaling with {parameter}", caption, figure)


def game_figures(
    snapshot: Snapshot, standings: Standings, width: float, only: Standing | None = None
) -> Iterator[CaptionedFigure]:
    """Every figure of one game that has something to show, for all agents or only one."""
    counted = standings.counted
    manifest = snapshot.manifest
    everyone = [only] if only else standings.rows
    playing = [row for row in everyone if row.matchups]
    regret = f"Mean {counted.scores.regret} regret"
    repeated = len(counted.repetitions) > 1
    bands = " Bands are pointwise 95% intervals." * repeated + _cut(_MOST_PANELS, len(playing))
    # An agent keeps its colour from game to game, where there are enough of them.
    few = len(everyone) <= len(_CYCLE)
    rows = sorted(everyone, key=lambda row: row.agent) if few else playing[:_MOST_PANELS]

    if any(row.criterion.sample for row in playing):
        figure, (ax,) = _panels(width)
        key = charts.draw_ranking(ax, standings, playing[:_MOST_ROWS])
        plots.fit_rows(ax, 0.26)
        plots.legend_above(figure, key, ())
        worst_of = {"worst_regret": "rival", "worst_regret_blind": "history-only rival"}.get(standings.figure.key)
        what = f"{regret} against the worst {worst_of} and seat" if worst_of else f"The mean {standings.figure.name}"
        caption = (
            f"{what} at the horizon, with each agent's rank. Lower is better.{' Lines are 95% intervals.' * repeated}"
        )
        yield CaptionedFigure("ranking", "Ranking", caption + _cut(_MOST_ROWS, len(playing)), figure)

    worst = charts.AgentCurves(snapshot, standings, rows, "regret")
    if worst.bands:
        caption = f"{regret} against the rival and seat that are worst for each agent at the horizon."
        yield CaptionedFigure("regret", "Regret", caption + bands, _compared(worst, width))
    if (positive := worst.positive()) and len(manifest.steps) > 1:
        caption = "The same curves where they are positive. One that runs parallel to the dotted guide grows as √T."
        if never := [row.player.label for row in worst.bands if row not in positive]:
            caption += f" Never positive: {wording.listing(never)}."
        yield CaptionedFigure(
            "regret-log", "Regret, on logarithmic axes", caption + bands, _compared(worst, width, log=True)
        )

    opponents = [player.label for player in manifest.players if not player.scored][:_MOST_OPPONENTS]
    groups = [
        charts.AgentCurves(snapshot, standings, rows, "regret", label) for label in opponents if few and opponents[1:]
    ]
    if len(groups := [group for group in groups if group.bands]) > 1:
        figure, panels = _panels(width, len(groups), 2.2, share=False)
        lines: dict[plots.Label, Line2D] = {}
        for ax, group in zip(panels, groups, strict=True):
            lines |= {label: line for line, label in group.draw(ax)}
            _name_panel(ax, group.title, group.names)
        plots.legend_above(figure, [(line, label) for label, line in lines.items()], ())
        caption = f"{regret} against each opponent, in the worse seat. Each panel has its own scale."
        yield CaptionedFigure("regret-by-opponent", "Regret by opponent", caption + bands, figure)

    own = [
        "exploitability",
        *[DUALITY_GAP] * (manifest.pairing_rule == "self-play" or standings.figure.key == DUALITY_GAP),
    ]
    names = {kind: kind for kind in own} | {
        f"metric-{n}-{metric}": metric for n, metric in enumerate(manifest.metrics, 1)
    }
    for name, kind in names.items():
        if (curves := charts.AgentCurves(snapshot, standings, rows, kind)).bands:
            caption = _CAPTIONS.get(name, "A plugin's metric, averaged over each agent's matches.") + bands
            title = FIGURES[kind].title if name in own else kind
            yield CaptionedFigure(name, title, caption, _compared(curves, width))

    for matrix in columns.matrices(standings, playing[:_MOST_ROWS]):
        figure, (ax,) = _panels(width)
        plots.draw_heat_map(ax, matrix)
        plots.fit_rows(ax, 0.3 if len(matrix.agents) <= 10 else 0.16)
        caption = f"Each row is an agent's {matrix.title}; hatched where they did not meet."
        caption += " The framed cell is its worst regret." * (matrix.name == "regret") + _cut(_MOST_ROWS, len(playing))
        yield CaptionedFigure(f"head-to-head-{matrix.name}", f"Head to head: {matrix.name}", caption, figure)


def _compared(curves: charts.AgentCurves, width: float, *, log: bool = False) -> Figure:
    """All agents on one pair of axes, or else a panel for each."""
    if len(curves.rows) <= len(_CYCLE):
        figure, (ax,) = _panels(width)
        plots.legend_above(figure, curves.draw(ax, log=log), curves.title)
        return figure
    shown: list[Standing] = list(curves.positive() if log else curves.bands)
    figure, panels = _panels(width, len(shown), 1.6)
    for ax, row in zip(panels, shown, strict=True):
        curves.draw(ax, log=log, only=row)
        _name_panel(ax, curves.label(row), curves.names)
    if curves.title:
        figure.suptitle(plots.text(curves.title, width), fontsize=8)
    lines = max(ax.get_title("left").count("\n") + 1 for ax in panels)
    figure.set_figheight(figure.get_figheight() * (1 + 0.09 * lines))
    return figure


def _panels(width: float, count: int = 1, side: float = 0.0, *, share: bool = True) -> tuple[Figure, list[Axes]]:
    """Axes that fill the width, or several of at least this side."""
    across = max(1, min(count, int(width / side))) if side else 1
    down = -(-count // across)
    across = -(-count // down)
    height = 0.4 + 0.75 * side * down if count > 1 else 1.1 + 0.3 * width
    figure = Figure((width, height), layout="constrained")
    panels = list(figure.subplots(down, across, squeeze=False, sharey=share).flat)
    for ax in panels[count:]:
        ax.remove()
    return figure, panels[:count]


def _name_panel(ax: Axes, title: plots.Label, names: tuple[str, str]) -> None:
    ax.set(xlabel="", ylabel="")
    ax.set_title(plots.text(title, plots.inches(ax)[0], 7), fontsize=7)
    ax.figure.supxlabel(names[0])
    ax.figure.supylabel(plots.text(names[1:]))


def _cut(most: int, count: int, what: str = "agents") -> str:
    return f" The first {most} of {count:,} {what} are shown." if count > most else ""
