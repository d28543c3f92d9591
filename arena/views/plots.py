"""Draws curves, rankings and heat maps on given axes, in whatever matplotlib style is in force.

Labels stay text, and are wrapped but never cut.
"""

import re
import textwrap
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from matplotlib import colormaps, rcParams
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import CenteredNorm, Normalize, SymLogNorm
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.mathtext import MathTextParser
from matplotlib.patches import Rectangle
from matplotlib.ticker import Formatter, FuncFormatter, MaxNLocator, NullFormatter, NullLocator
from numpy.typing import ArrayLike

from arena.ranking.statistics import Estimate
from arena.ranking.trends import Band
from arena.store.manifest import PlayerInfo
from arena.text import printable
from arena.views import wording
from arena.views.columns import Matrix

Scale = Literal["from zero", "free", "log x", "log"]

_MARKERS = "os^Dv*PX<>hp"
_LETTER = 0.58 / 72  # the width of an average letter, in inches for each point of its size
_MOST_ANNOTATED = 10  # columns of a heat map


class Maths(str):
    """Part of a label that matplotlib is to read as written."""


Label = tuple[str, ...]  # parts that go on one line, or else each on lines of their own


def named(player: PlayerInfo, prefix: str = "") -> str:
    """Its `latex` where matplotlib can set that, and otherwise its label."""
    if player.latex and (rcParams["text.usetex"] or _is_mathtext(player.latex)):
        return Maths(prefix + wording.as_written(player, lambda words: _escaped(printable(words))))
    return prefix + player.label


def _is_mathtext(latex: str) -> bool:
    if not rcParams["text.parse_math"] or re.search(r"[\\{}~]", re.sub(r"\$.*?\$", "", latex)):
        return False
    try:
        MathTextParser("path").parse(latex)
    except ValueError:
        return False
    return True


def text(label: Label, inches: float = 100, size: Any = None) -> str:
    """The label for matplotlib, wrapped to about this width in a font of this size."""
    most = max(8, int(inches / (_LETTER * FontProperties(size=size or rcParams["font.size"]).get_size_in_points())))
    parts = [part for part in label if part]
    lengths = [len(re.sub(r"\\[a-z]+|[${}^_]", "", part) if isinstance(part, Maths) else part) for part in parts]
    lines = [
        [part] if isinstance(part, Maths) else list(map(_escaped, _wrapped(printable(part), most))) for part in parts
    ]
    return (" " if sum(lengths) + len(parts) - 1 <= most else "\n").join(map("\n".join, lines))


def _wrapped(words: str, most: int) -> list[str]:
    """A line may also end at a bracket, as labels have no space there."""
    lines = textwrap.wrap(words.replace("(", "(\0 "), most + 2 * words.count("("), break_on_hyphens=False)
    return [line.replace("\0 ", "").replace("\0", "") for line in lines] if len(words) > most else [words]


def _escaped(words: str) -> str:
    if rcParams["text.usetex"]:
        return wording.latex(words)
    return words.replace("$", r"\$") if rcParams["text.parse_math"] else words


def inches(ax: Axes) -> tuple[float, float]:
    return ax.bbox.width / ax.figure.dpi, ax.bbox.height / ax.figure.dpi


class Series(NamedTuple):
    """A line to draw. One without a band only keeps its place in the cycle of colours."""

    label: Label
    band: Band | None


Key = list[tuple[Line2D, Label]]


def draw_curves(
    ax: Axes,
    series: Sequence[Series],
    names: tuple[str, str],
    scale: Scale,
    bands: Sequence[Band],
    *,
    points: bool = False,
) -> Key:
    """Lines with their bands, or with `points` a marker and a bar at each value.

    `names` are those of the axes, whose limits follow `bands`.
    """
    key: Key = []
    for index, (label, band) in enumerate(series):
        (line,) = ax.plot(band.x, band.mean, label=text(label)) if band else ax.plot([], [])
        if band is None:
            line.remove()
            continue
        known = np.flatnonzero(np.isfinite(band.mean))
        if line.get_marker() in ("None", "") and (
            points or len(known) == 1 or len(series) > len(rcParams["axes.prop_cycle"])
        ):
            line.set_marker(_MARKERS[index % len(_MARKERS)])
        if points:
            ink: dict[str, Any] = {"color": line.get_color(), "linewidth": 0.7 * line.get_linewidth()}
            ax.vlines(band.x, band.low, band.high, **ink)
            ax.scatter(np.tile(band.x, 2), np.append(band.low, band.high), marker="_", **ink)
        else:
            line.set_markevery(known[-1:].tolist())
            ax.fill_between(band.x, band.low, band.high, color=line.get_color(), alpha=0.16, linewidth=0)
        key.append((line, label))
    x, means = (np.concatenate([band[part] for band in bands]) for part in (0, 1))
    x = x[np.isfinite(means)]
    means = means[np.isfinite(means)]
    if scale == "log" or (scale == "log x" and x.min() > 0 and (points or x.max() >= 100 * x.min())):
        ax.set_xscale("log")
        ax.set_xlim(x.min() / 1.2, x.max() * 1.2)
    elif not points:
        ax.set_xlim(0, x.max() * 1.03)
        ax.xaxis.set_major_locator(MaxNLocator(min(7, 1 + round(1.4 * inches(ax)[0])), steps=[1, 2, 2.5, 5, 10]))
    if scale == "log":  # the limits follow the means, as a band may reach below zero
        ax.set_yscale("log")
        ends = np.concatenate([means, *(bound for band in bands if points for bound in (band.low, band.high))])
        ends = ends[ends > means.min() / 10]
        margin = 1.3 if points else 2
        ax.set_ylim(ends.min() / margin, ends.max() * margin)
    elif scale != "free":
        ax.axhline(0, color=rcParams["axes.edgecolor"], linewidth=0.6, zorder=1)
    if points and len(values := np.unique(x)) <= 8:
        ax.set_xticks(values, [_tick(value) for value in values])
        ax.xaxis.set_minor_locator(NullLocator())
    ax.set(xlabel=text((names[0],)), ylabel=text((names[1],), inches(ax)[1], rcParams["axes.labelsize"]))
    return key


def draw_root_guide(ax: Axes, bands: Sequence[Band]) -> Key:
    """A line that grows as √T on logarithmic axes, and ends among the curves."""
    ends = [band.mean[np.isfinite(band.mean)][-1] for band in bands]
    span = np.array([ax.get_xlim()[0] * 1.2, bands[0].x[-1]])
    guide = 1.8 * np.median(ends) * np.sqrt(span / span[-1])
    label = (Maths(r"$\sqrt{T}$") if rcParams["text.usetex"] else "√T",)
    (line,) = ax.plot(
        span, guide, color=rcParams["text.color"], linewidth=0.8, linestyle=":", marker="", label=text(label)
    )
    low, high = ax.get_ylim()
    ax.set_ylim(max(low, min(min(ends) / 2, guide[0] / 100)), high)
    return [(line, label)]


def draw_ranking(ax: Axes, labels: Sequence[Label], layers: dict[str, list[Estimate]], quantity: str) -> Key:
    """A row for each label, with each layer's figure and interval. A layer may be blank in some rows."""
    figures = np.array(list(layers.values()))  # [layer, row, value or bound]
    shown = np.isfinite(figures[..., 0])
    key: Key = []
    for index, name in enumerate(layers):
        heights = np.arange(len(labels)) + 0.17 * (2 * index - 1) * (shown.sum(axis=0) > 1)
        (line,) = ax.plot(figures[index, :, 0], heights, label=name, marker=_MARKERS[index], linestyle="")
        ax.hlines(heights, figures[index, :, 1], figures[index, :, 2], color=line.get_color())
        key.append((line, (name,)))
    values = figures[..., 0][shown]
    first = figures[0, :, 0]
    if first.min() > 0 and first.max() > 30 * first.min():
        if values.min() > 0:
            ax.set_xscale("log")
            ax.set_xlim(values.min() / 3, 1.5 * np.nanmax(figures))
        else:
            _set_signed_log_scale(ax, max(first.min(), first.max() / 100), np.nanmin(figures), np.nanmax(figures))
        ax.xaxis.set_minor_formatter(NullFormatter())
    else:
        ax.xaxis.set_major_locator(MaxNLocator(max(3, int(inches(ax)[0])), steps=[1, 2, 2.5, 5, 10]))
    if ax.get_xscale() != "log":
        ax.axvline(0, color=rcParams["axes.edgecolor"], linewidth=0.6)
    _name_rows(ax, np.arange(len(labels)), labels)
    ax.set(ylim=(len(labels) - 0.5, -0.5), xlabel=quantity)
    return key if len(layers) > 1 else []


def _set_signed_log_scale(ax: Axes, least: float, low: float, high: float) -> None:
    """Linear up to about `least`, and logarithmic beyond on both sides, with only the ticks that there is room for."""
    first = int(np.floor(np.log10(least)))
    powers = 10.0 ** np.arange(first, np.log10(max(high, -low)))
    ax.set_xscale("symlog", linthresh=powers[0])
    room = 0.7 * inches(ax)[0] / (_LETTER * rcParams["font.size"] * (1 + len(_tick(-powers[-1]))))
    stride = int(np.ceil((sum(powers <= high) + sum(powers <= -low)) / max(2, room)))
    shown = powers[stride - 1 :][::-stride]
    ticks = sorted([*-shown[shown <= -low], 0, *shown[shown <= high]])
    ax.set_xticks(ticks, map(_tick, ticks))


def draw_heat_map(ax: Axes, matrix: Matrix) -> None:
    """Blue is good for the agent of the row, and red is bad. A frame marks its worst regret."""
    values = matrix.values
    norm = _norm(matrix)
    width = inches(ax)[0]
    colours = colormaps["RdBu_r" if matrix.name == "regret" else "RdBu"]
    ax.patch.set(hatch="//////", edgecolor="#e4e7eb", linewidth=0)  # shows where there is no cell
    mesh = ax.pcolormesh(np.ma.masked_invalid(values), cmap=colours, norm=norm, edgecolors="white", linewidth=0.8)
    cells = {
        (row, at): Formatter.fix_minus(matrix.form(values[row, at])) for row, at in np.argwhere(np.isfinite(values))
    }
    size = min(rcParams["font.size"], 0.6 * width / (len(matrix.rivals) * _LETTER * max(map(len, cells.values()))))
    for (row, at), figure in cells.items() if size >= 6 and len(matrix.rivals) <= _MOST_ANNOTATED else ():
        ink = "white" if abs(float(norm(values[row, at])) - 0.5) > 0.3 else "black"
        ax.text(at + 0.5, row + 0.5, figure, ha="center", va="center", color=ink, fontsize=size)
    for row, worst in enumerate(matrix.worst):
        if worst is not None:
            ax.add_patch(Rectangle((worst, row), 1, 1, fill=False, edgecolor="black", linewidth=1.4, clip_on=False))
    agents: list[Label] = [(named(agent),) for agent in matrix.agents]
    places = np.arange(len(matrix.rivals)) + 0.5
    if max(len(rival.label) for rival in matrix.rivals) <= 16 and len(places) <= 4 * width:
        rivals = [text((named(rival),)) for rival in matrix.rivals]
        ax.set_xticks(places, rivals, rotation=45, ha="right", rotation_mode="anchor")
    else:  # rivals get numbers, which the rows and the axis explain
        numbers = {rival.label: f"{place}: " for place, rival in enumerate(matrix.rivals, 1)}
        agents = [(named(agent, numbers.pop(agent.label, "")),) for agent in matrix.agents]
        ax.set_xticks(
            places, [str(place + 1) for place in range(len(places))], fontsize=min(7, 30 * width / len(places))
        )
        others = [named(rival, numbers[rival.label]) for rival in matrix.rivals if rival.label in numbers]
        ax.set_xlabel("\n".join(text((other,), 0.6 * width) for other in others))
    _name_rows(ax, np.arange(len(agents)) + 0.5, agents)
    ax.tick_params(length=0)
    ax.invert_yaxis()
    ax.grid(visible=False)
    ax.spines[:].set_visible(False)
    ticks = FuncFormatter(lambda value, _: _tick(value))
    bar = ax.figure.colorbar(mesh, ax=ax, format=ticks, label=matrix.quantity, aspect=max(10, 1.5 * len(agents)))
    if isinstance(norm, SymLogNorm):
        bar.set_ticks([norm.linthresh * tick for tick in (-10, -1, 0, 1, 10)])
    bar.minorticks_off()
    bar.ax.spines[:].set_visible(False)


def _norm(matrix: Matrix) -> Normalize:
    """White is zero. Regrets lie orders of magnitude apart, so theirs is a logarithmic scale."""
    values = matrix.values
    reach = float(np.nanmax(np.abs(values)))
    if matrix.form(reach) == matrix.form(0.0):  # nothing but rounding
        return CenteredNorm(0, 1000 * reach or 1)
    if matrix.name == "regret":
        return SymLogNorm(10 ** (np.floor(np.log10(reach)) - 1), vmin=-reach, vmax=reach)
    if not matrix.centred and np.nanmin(values) < np.nanmax(values):
        return Normalize(np.nanmin(values), np.nanmax(values))
    return CenteredNorm(0, reach)


def _name_rows(ax: Axes, places: ArrayLike, labels: Sequence[Label]) -> None:
    ax.set_yticks(places, [text(label, 0.5 * inches(ax)[0], rcParams["ytick.labelsize"]) for label in labels])
    ax.tick_params(axis="y", length=0)


def _tick(value: float) -> str:
    return Formatter.fix_minus(f"{value:z,.10g}" if value == 0 or 1e-4 <= abs(value) < 1e7 else wording.number(value))


def legend_inside(ax: Axes, key: Key, title: Label) -> None:
    """A legend within axes that are the user's, in smaller type or with wrapped labels if it must be."""
    if not key:
        return
    if isinstance(ax.figure, Figure) and (layout := ax.figure.get_layout_engine()):
        layout.execute(ax.figure)  # so that the axes have the size at which they will be drawn
    full = FontProperties(size=rcParams["legend.fontsize"]).get_size_in_points()
    lines = [line for line, _ in key]
    unwrapped = [(full * factor, 100.0) for factor in (1, 0.9, 0.8)]
    for size, width in [*unwrapped, *((full * 0.9**power, inches(ax)[0]) for power in range(9))]:
        labels = [text(label, width - 6 * size / 72, size) for _, label in key]
        heading = text(title, width - size / 36, size) or None
        legend = ax.legend(lines, labels, title=heading, fontsize=size, title_fontsize=size)
        if ((box := legend.get_window_extent()).size <= 0.96 * np.array(ax.bbox.size)).all():
            break
    paths = [line.get_path() for line in lines]
    paths += [path for bars in ax.collections if isinstance(bars, LineCollection) for path in bars.get_paths()]
    share = box.height / ax.bbox.height + 0.04
    if share < 0.6 and any(ax.transData.transform_path(path).intersects_bbox(box, filled=False) for path in paths):
        legend.set_loc("upper left")  # in room that is added above the curves
        ax.set_ylim(top=(ax.transAxes + ax.transData.inverted()).transform((0, 1 / (1 - share)))[1])


def legend_above(figure: Figure, key: Key, title: Label) -> None:
    """A legend over a figure of Arena's own, in as many columns as fit. The figure grows by its height."""
    if not key:
        return
    (width, height) = figure.get_size_inches()
    size = rcParams["legend.fontsize"]
    room = width - 0.3
    layouts = [(columns, 100.0) for columns in range(min(len(key), 4), 0, -1)]
    for columns, wrap in [*layouts, *((1, (room - 0.5) * 0.85**power) for power in range(6))]:
        parts = [line for line, _ in key], [text(label, wrap, size) for _, label in key]
        options: dict[str, Any] = {
            "ncols": columns,
            "title": text(title, min(wrap, room), size) or None,
            "alignment": "left",
        }
        if len(figure.axes) == 1:
            legend = figure.axes[0].legend(
                *parts, loc="lower right", bbox_to_anchor=(1, 1.01), borderaxespad=0, **options
            )
        else:
            figure.legends.clear()
            legend = figure.legend(*parts, loc="outside upper center", **options)
        needed = np.array(legend.get_window_extent().size) / figure.dpi
        if needed[0] <= room:
            break
    figure.set_size_inches(width, height + needed[1])


def fit_rows(ax: Axes, least: float) -> None:
    """Give a figure of Arena's own the height that its rows' labels need, and at least this many inches a row."""
    labels = ax.get_yticklabels()
    figure = ax.figure
    assert isinstance(figure, Figure)
    row = max(least, *(1.15 * label.get_window_extent().height / figure.dpi for label in labels))
    below = ax.xaxis.get_tightbbox()
    figure.set_figheight(max(1.1, row * len(labels)) + 0.25 + (below.height / figure.dpi if below else 0))
