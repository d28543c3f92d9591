"""`arena report`: one web page with its figures, put in place of an earlier report and of nothing else."""

import base64
import os
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib import resources
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import jinja2
import matplotlib.style
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from arena.errors import InputError, suggest
from arena.ranking.figures import DUALITY_GAP, FIGURES
from arena.ranking.scores import Regret, ScoreTable
from arena.ranking.standings import Overall, Standing, Standings
from arena.ranking.stopping import read_scores
from arena.store.database import Snapshot
from arena.store.manifest import Manifest, RankingFigure
from arena.text import printable
from arena.views import charts, columns, grid, notes, plots, wording
from arena.views.output import check_free, replacing
from arena.views.saving import ChartSaver

PAGE = "index.html"
WIDTH = 6.75  # inches: the text of a two-column paper

_LISTED = re.compile(rb'<meta name="arena-report" content="([^"]*)">')
_FIGURE = re.compile(r"figures/[a-z0-9-]+\.(?:svg|pdf)")
_MOST_ROWS, _MOST_PANELS, _MOST_OPPONENTS = 40, 24, 12
_INK, _GREY = "#1f2933", "#7b8794"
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


def report(
    folder: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    width: float = WIDTH,
    regret: Regret = "denoised",
    rank_by: RankingFigure | None = None,
    games: str | Sequence[str] = (),
    run: int | None = None,
    agent: str | None = None,
    force: bool = False,
) -> Path:
    """Write a tournament's web page, with its figures as PDF and SVG, and return the page's path.

    out    The folder to write. By default `folder/report`, or `folder/report-<agent>`.
    width  Of the figures, in inches. Their text is 8 points at any width.
    agent  Only this agent's results, faults and output. Nothing of another's code or settings is shown.
    force  Also replace files that no earlier report wrote.

    `regret`, `rank_by`, `games` and `run` are as in `arena.load`.
    """
    snapshot = Snapshot(Path(folder), run)
    only = None if agent is None else _find_agent(snapshot.manifest, agent)
    out = Path(folder, _default_name(snapshot.manifest, only)) if out is None else Path(out)
    if not 2 <= width <= 20:
        raise InputError(f"width: {width} is not between 2 and 20 inches. One column of a paper is about 3.3")
    if out.exists() and not out.is_dir():
        raise InputError(f"{out}: is a file. A report is a folder, with a page and its figures; name one with --out")
    earlier = _earlier_report(out)
    check_free(out / PAGE, force=force or PAGE in earlier)
    chosen = snapshot.manifest.find_games([games] if isinstance(games, str) else games)
    scores = read_scores(snapshot, regret, rank_by)
    with (
        warnings.catch_warnings(record=True) as caught,
        matplotlib.style.context(["default", _STYLE]),
        TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
    ):
        warnings.filterwarnings("always", "Glyph .* missing")
        files = _build(snapshot, scores, chosen, only, width, ChartSaver(Path(scratch)))
    glyphs = "The figures' font lacks some characters of the labels, which show there as boxes."
    for message in dict.fromkeys(glyphs if "Glyph" in str(found.message) else str(found.message) for found in caught):
        print(message, file=sys.stderr)
    for name in files:
        check_free(out / name, force=force or name in earlier)
    # The page lists the figures, so it goes first: a report that is cut short can still be replaced.
    for name in sorted(files, key=lambda name: name != PAGE):
        with replacing(out / name) as file:
            file.write(files[name])
    for name in earlier.difference(files):  # a stale figure could end up in a paper
        with suppress(OSError):
            (out / name).unlink()
    return out / PAGE


def _find_agent(manifest: Manifest, label: str) -> int:
    agents = {player.label: index for index, player in enumerate(manifest.players) if player.scored}
    if label not in agents:
        raise InputError(f'agent: this tournament has no agent "{label}". {suggest(str(label), agents)}')
    return agents[label]


def _default_name(manifest: Manifest, agent: int | None) -> str:
    """No two entrants share one."""
    if agent is None:
        return "report"
    slugs = [_slug(player.label) for player in manifest.players]
    return f"report-{slugs[agent]}" + f"_{agent + 1}" * (slugs.count(slugs[agent]) > 1)


def _earlier_report(out: Path) -> set[str]:
    """The files of the report that is there."""
    try:
        listed = _LISTED.search((out / PAGE).read_bytes())
    except OSError:
        return set()
    return {PAGE, *filter(_FIGURE.fullmatch, listed[1].decode(errors="replace").split())} if listed else set()


class CaptionedFigure(NamedTuple):
    name: str
    title: str
    caption: str
    figure: Figure


def _build(
    snapshot: Snapshot, scores: ScoreTable, chosen: list[int], only: int | None, width: float, saver: ChartSaver
) -> dict[str, bytes]:
    """The figures and the page, by their paths within the report. `only` is the one agent to show."""
    files: dict[str, bytes] = {}

    def saved(stem: str, drawn: CaptionedFigure) -> dict[str, str]:
        path = f"figures/{stem}-{_slug(drawn.name)}"
        while f"{path}.svg" in files:
            path += "-2"
        for suffix, content in saver.save(drawn.figure).items():
            files[f"{path}.{suffix}"] = content
        return {
            "title": drawn.title,
            "caption": drawn.caption,
            "path": path,
            "image": base64.b64encode(files[f"{path}.svg"]).decode(),
        }

    def section(index: int, game: Standings) -> dict[str, Any]:
        rows = [row for row in game.rows if only in (None, row.agent)]
        own = None if only is None else rows[0]
        further = [*columns.details(game, rows), columns.cpu(game, rows), *columns.metrics(game, rows)]
        stem = f"{index + 1}-{_slug(game.game.label)}"
        return {
            "label": game.game.label,
            "facts": [*wording.facts(game.counted), *[wording.count(len(game.ranked), "ranked agent")] * bool(own)],
            "keys": columns.keys(rows),
            "main": grid.filled(columns.main(game, rows)),
            "further": grid.filled(further),
            "rivals": columns.by_rival(game.counted, own)[1] if own and own.matchups else None,
            "notes": notes.agent_notes(game, own) if own else notes.game_notes(game),
            "figures": [saved(stem, one) for one in game_figures(snapshot, game, width, own)],
        }

    manifest = scores.manifest
    games = [Standings(scores.games[index]) for index in chosen]
    sections = list(map(section, chosen, games))
    overall = Overall(games) if len(games) > 1 else None
    rows = [row for row in overall.rows if only in (None, row.agent)] if overall else []
    agents = [one.label for index, one in enumerate(manifest.players) if one.scored and only in (None, index)]
    incidents = notes.incidents(scores, snapshot, only)
    page = _template().render(
        manifest=manifest,
        agent=None if only is None else agents[0],
        ranked_by=games[0].figure.name,
        extent=wording.extent(scores),
        key=notes.key(games, details=True),
        overall=overall and columns.keys(rows) + grid.filled(columns.overall(overall, rows)),
        overall_notes=overall and only is None and notes.overall_notes(overall),
        scaling=[saved("scaling", one) for one in scaling_figures(games, agents, width)],
        sections=sections,
        incidents=[
            (one, "" if only is None else notes.traceback_of(snapshot, one.first).expandtabs()) for one in incidents
        ],
        output=[] if only is None else _output_of(snapshot.folder, agents[0]),
        files=list(files),
        width=width,
    )
    return files | {PAGE: page.encode(errors="backslashreplace")}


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
    counted, manifest = standings.counted, snapshot.manifest
    everyone = [only] if only else standings.rows
    playing = [row for row in everyone if row.matchups]
    regret, repeated = f"Mean {counted.scores.regret} regret", len(counted.repetitions) > 1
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


def _output_of(folder: object, label: str) -> list[tuple[str, str]]:
    return []


def _slug(text: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", text.lower()))[:40].strip("-") or "game"


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value, lines=True) if type(value) is str else value,
    )
    return environment.from_string((resources.files(__package__) / "report.html").read_text(encoding="utf-8"))
