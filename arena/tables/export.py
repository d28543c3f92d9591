"""`arena export`: one table in one format. Markdown and LaTeX are rounded to be read; the others are exact."""

import json
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from math import isfinite, nan
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import pandas as pd
from pandas.api.types import is_bool_dtype, is_float_dtype, is_numeric_dtype

from arena.errors import InputError, suggest
from arena.ranking.figures import FIGURES, FigureInfo
from arena.tables.results import Results
from arena.text import printable
from arena.views import wording
from arena.views.output import check_free, inert, replacing

TABLES = ("leaderboard", "overall", "head_to_head", "by_opponent", "ratios", "scaling", "matches", "curves")
SUFFIXES = {"csv": ".csv", "json": ".json", "parquet": ".parquet", "markdown": ".md", "latex": ".tex"}

_CHUNK = 50_000  # rows
_ENDS = ("", "_low", "_high")
_KEYS = ("parameter", "game", "agent", "opponent", "seat")
_LABELS = {"game": "game", **dict.fromkeys(["agent", "opponent", "worst_opponent", "baseline", "at_fault"], "agent")}
_PIVOTED = ("denoised_regret", "ratio", "exponent")  # the main figure of a table that lacks the ranking one
_PLACES = ("position", "rank", "rank_worst")
_HEADERS = {"worst_opponent": "Against", "rank_worst": "Rank at worst"}


def export(
    results: Results,
    table: str,
    target: Path | None,
    *,
    form: str | None = None,
    columns: Sequence[str] = (),
    across: str | None = None,
    to: Sequence[str] = (),
    intervals: bool = True,
    force: bool = False,
) -> int:
    """Write the table and return its number of rows. The format follows the file's suffix unless it is given.

    With `across`, the table is pivoted: it shows one figure, in a column for each value of that column.
    """
    table = table.replace("-", "_")
    if table not in TABLES:
        raise InputError(f'TABLE: there is no table "{table}". {suggest(table, TABLES)}')
    if to and table != "ratios":
        raise InputError(f'--to names the baselines of the table "ratios", and means nothing for "{table}"')
    form = _format(form, target)
    if target is not None:
        check_free(target, force=force)
    frame = results.ratios(to) if table == "ratios" else getattr(results, table)
    for name in columns:
        if name not in frame.columns:
            raise InputError(f'--columns: this table has no column "{name}". {suggest(name, frame.columns)}')
    pivot = _plan_pivot(results, frame, columns, across) if across else None
    shown = [*pivot.down, pivot.across, pivot.figure] if pivot else columns or list(frame.columns)
    bounds = {name + end for name in frame.columns for end in _ENDS[1:] if name + _ENDS[2] in frame.columns}
    wanted = dict.fromkeys(name + end for name in shown for end in _ENDS)
    kept = [name for name in wanted if name in frame.columns and (intervals or name not in bounds)]
    if form in _EXACT:
        frame = _spread(frame[kept], pivot) if pivot else frame[kept]
        write = _EXACT[form]
    else:
        frame, align = _readable(results, frame, kept, pivot, _MARKUP[form])
        write = partial(_write_latex if form == "latex" else _write_markdown, align=align)
    if target is None:
        try:
            write(frame, sys.stdout.buffer)
            sys.stdout.buffer.flush()
        except OSError as error:
            raise InputError(f"the output cannot be written ({error.strerror})") from None
    else:
        with replacing(target) as file:
            write(frame, file)
    return len(frame)


def _format(form: str | None, target: Path | None) -> str:
    by_suffix = {suffix: name for name, suffix in SUFFIXES.items()}
    if not (form := form or ("csv" if target is None else by_suffix.get(target.suffix.lower()))):
        raise InputError(f"{target}: the suffix names no format. Use one of {', '.join(by_suffix)}, or give --format")
    if form not in SUFFIXES:
        raise InputError(f'--format: there is no format "{form}". {suggest(form, SUFFIXES)}')
    if form == "parquet" and target is None:
        raise InputError("--format: Parquet is not text. Name a file with -o")
    if form == "parquet" and not find_spec("pyarrow"):
        raise InputError('Parquet needs the extra "parquet". In a clone of Arena, run: pip install ".[parquet]"')
    return form


class _Pivot(NamedTuple):
    down: list[str]
    across: str
    figure: str
    values: list[Any]  # of `across`, in order


def _plan_pivot(results: Results, frame: pd.DataFrame, columns: Sequence[str], across: str) -> _Pivot:
    swept = {name: kind for name, (kind, _) in results.manifest.swept_columns.items() if name in frame}
    keys = [key for key in _KEYS if key in frame]
    if "repetition" in frame or len(keys) < 2:
        raise InputError("--pivot needs one of the tables leaderboard, head_to_head, by_opponent, ratios and scaling")
    if across not in (*keys, *swept):
        raise InputError(f'--across: this table cannot be spread by "{across}". {suggest(across, [*keys, *swept])}')
    main = [results.rank_by, *_PIVOTED]
    figures = [name for name in columns if name not in (*keys, *swept)] or [name for name in main if name in frame][:1]
    if len(figures) > 1:
        raise InputError(f"--pivot shows one figure, but --columns names {wording.listing(figures)}. Choose one")
    down = [key for key in keys if key != swept.get(across, across)]
    down = [key for key in down if key == "agent" or frame[key].nunique() > 1] or down[:1]
    down += [name for name, kind in swept.items() if kind == swept.get(across) and name != across]
    if frame[across].isna().any() or frame.duplicated([*down, across]).any():
        remedy = "Choose the games with --game" if swept[across] == "game" else f"Use --across {swept[across]}"
        raise InputError(f"--across: {across} does not tell all of the {swept[across]}s apart. {remedy}")
    return _Pivot(down, across, figures[0], frame[across].drop_duplicates().tolist())


def _spread(frame: pd.DataFrame, pivot: _Pivot) -> pd.DataFrame:
    """A row for each value of `down`, and the figure's columns for each value of `across`, in their first order."""
    rows = frame.groupby(pivot.down, sort=False, dropna=False).ngroup()
    parts = [frame[pivot.down].set_axis(rows)[~rows.duplicated().to_numpy()]]
    for value, part in frame.set_axis(rows).groupby(pivot.across, sort=False):
        stem = f"{pivot.across}_" * (value in pivot.down) + str(value)
        names = {pivot.figure + end: stem + end for end in _ENDS if pivot.figure + end in frame}
        parts.append(part[list(names)].rename(columns=names))
    return pd.concat(parts, axis=1).sort_index().reset_index(drop=True)


def _write_csv(frame: pd.DataFrame, file: BinaryIO) -> None:
    for start in range(0, max(1, len(frame)), _CHUNK):
        chunk = frame.iloc[start : start + _CHUNK].copy()
        for name in chunk.columns:
            if not is_numeric_dtype(chunk[name]):
                chunk[name] = chunk[name].map({text: inert(text) for text in chunk[name].dropna().unique()})
        # With this line ending, a lone carriage return in a label is quoted too.
        file.write(chunk.rename(columns=inert).to_csv(index=False, header=not start, lineterminator="\r\n").encode())


def _write_json(frame: pd.DataFrame, file: BinaryIO) -> None:
    """A list of objects, one a line. What is blank or infinite is null. pandas' own writer keeps only 15 digits."""
    file.write(b"[")
    for index, row in enumerate(_rows(frame)):
        finite = {name: None if isinstance(cell, float) and not isfinite(cell) else cell for name, cell in row.items()}
        file.write(f"{',' if index else ''}\n{json.dumps(finite)}".encode())
    file.write(b"\n]\n")


def _write_markdown(frame: pd.DataFrame, file: BinaryIO, align: str) -> None:
    rule = [":--" if side == "l" else "--:" for side in align]
    for cells in [list(frame.columns), rule, *frame.to_numpy().tolist()]:
        file.write(f"| {' | '.join(cells)} |\n".encode())


def _write_latex(frame: pd.DataFrame, file: BinaryIO, align: str) -> None:
    file.write(f"% needs \\usepackage{{booktabs}}\n{frame.to_latex(index=False, column_format=align)}".encode())


def _rows(frame: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """Plain Python values, and None for a blank."""
    for start in range(0, len(frame), _CHUNK):
        chunk = frame.iloc[start : start + _CHUNK]
        for cells in chunk.astype(object).where(chunk.notna(), None).to_numpy().tolist():
            yield dict(zip(frame.columns, cells, strict=True))


class _Markup(NamedTuple):
    text: Callable[[str], str]
    figure: Callable[[str], str]
    bold: str
    interval: str
    at_least: str


def _markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&$~@:]|(?<=www)\.", r"\\\g<0>", printable(text))


def _latex_figure(figure: str) -> str:
    figure = re.sub(r"e(-?\d+)", r"{\\times}10^{\1}", re.sub(r",(?=\d)", "{,}", figure))
    return "$" + figure.replace("inf", r"\infty") + "$"


_EXACT: dict[str, Callable[[pd.DataFrame, BinaryIO], None]] = {
    "csv": _write_csv,
    "json": _write_json,
    "parquet": lambda frame, file: frame.to_parquet(file, index=False),
}
_MARKUP = {
    "markdown": _Markup(_markdown_text, str, "**%s**", " %s", "≥"),
    "latex": _Markup(wording.latex, _latex_figure, r"\textbf{\boldmath%s}", r" {\scriptsize%s}", r"${\geq}$"),
}


def _readable(
    results: Results, frame: pd.DataFrame, kept: list[str], pivot: _Pivot | None, markup: _Markup
) -> tuple[pd.DataFrame, str]:
    """The cells as text under headers in words, and each column's alignment. An interval joins its figure."""
    manifest = results.manifest
    swept = results.manifest.swept_columns
    bounded = {name for name in kept if all(name + end in kept for end in _ENDS)}
    names = [name for name in kept if name not in {stem + end for stem in bounded for end in _ENDS[1:]}]
    names = names if pivot else [name for name in names if frame[name].notna().any()] or names
    names = [name for name in names if name != "understated"] or names  # it is shown as ≥
    numeric = {name for name in names if is_numeric_dtype(frame[name]) and not is_bool_dtype(frame[name])}
    rounded = {name for name in numeric if is_float_dtype(frame[name]) and name not in (*swept, "round_length")}
    as_written = {
        (kind, info.label): wording.as_written(info, wording.latex)
        for kind in ("game", "agent")
        for info in manifest.entries(kind)
        if info.latex and markup is _MARKUP["latex"]
    }
    widths = dict(zip(results.leaderboard["game"], results.leaderboard["reward_range"], strict=True))
    lengths = dict(zip(results.leaderboard["game"], results.leaderboard["round_length"], strict=True))
    narrowest = min((width for width in widths.values() if width > 0), default=nan)

    def cell(name: str, row: dict[str, Any], *, best: bool = False) -> str:
        if (value := row[name]) is None:
            return ""
        if name not in numeric:
            return as_written.get((_LABELS.get(name, ""), value)) or markup.text(str(value))
        if name not in rounded:
            shown = markup.figure(f"{value:,.15g}")
            return markup.bold % shown if best else shown
        figure = _figure(name)
        scale = figure.scale(lengths.get(row.get("game")))
        form = wording.format_of(figure, scale * widths.get(row.get("game"), narrowest))
        shown = markup.figure(form(scale * value))
        if _is_lower_bound(results, row, name):
            shown = markup.at_least + shown
        ends = [row[name + end] for end in _ENDS[1:]] if name in bounded else []
        if not ends or None in ends:
            return markup.bold % shown if best else shown
        low, high = (form(scale * end).replace(",", "") for end in ends)  # so that the only comma parts the two
        return (markup.bold % shown if best else shown) + markup.interval % markup.figure(f"[{low}, {high}]")

    def header(name: str) -> str:
        games = frame["game"].unique() if "game" in frame else []
        unit = " or ".join(sorted({_figure(name).shown_unit(lengths.get(game)) for game in games}))
        return markup.text(f"{_header(plain.get(name, name))} {unit}".strip())

    best = _best(results, frame, pivot) if pivot else [False] * len(frame)
    cells = [
        [cell(name, row, best=bool(top and pivot and name == pivot.figure)) for name in names]
        for row, top in zip(_rows(frame), best, strict=True)
    ]
    table = pd.DataFrame(cells, columns=names)
    repeats = Counter(parameter for _, parameter in swept.values())
    plain = {name: parameter for name, (kind, parameter) in swept.items() if repeats[parameter] == 1 or kind == "game"}
    headers = {name: header(name) for name in names}
    if pivot:
        labels = table[pivot.across].drop_duplicates().tolist()
        prefix = "" if pivot.across in _LABELS else f"{headers[pivot.across]} = "
        table = _spread(table.assign(**{pivot.across: frame[pivot.across].map(pivot.values.index).to_numpy()}), pivot)
        align = "l" * len(pivot.down) + "r" * len(labels)
        return table.fillna("").set_axis(
            [*map(headers.get, pivot.down), *(prefix + one for one in labels)], axis=1
        ), align
    return table.set_axis(list(headers.values()), axis=1), "".join("lr"[name in numeric] for name in names)


def _is_lower_bound(results: Results, row: dict[str, Any], column: str) -> bool:
    if "opponent" in row:
        return bool(row.get("understated")) and _figure(column).unit == "per match"
    return (row.get("game"), row.get("agent"), column) in results.lower_bounds


def _figure(column: str) -> FigureInfo:
    if re.fullmatch(r"regret_at_\d+", column):
        return FIGURES["denoised_regret"]
    return FIGURES.get(column) or FigureInfo(column, column, better="lower" if column in _PLACES else None)


def _header(column: str) -> str:
    if step := re.fullmatch(r"regret_at_(\d+)", column):
        return f"T = {int(step[1]):,}"
    if column in FIGURES:
        return FIGURES[column].title
    return _HEADERS.get(column, column[:1].upper() + column[1:].replace("_", " "))


def _best(results: Results, frame: pd.DataFrame, pivot: _Pivot) -> list[bool]:
    """Whether each row has the best figure among the agents on its game and opponent. Only ranked agents compete,
    and none whose figure is understated.
    """
    better = _figure(pivot.figure).better
    if better is None or frame["agent"].nunique() < 2:
        return [False] * len(frame)
    unranked = [player.label for player in results.manifest.players if player.sees]
    excluded = [row["agent"] in unranked or _is_lower_bound(results, row, pivot.figure) for row in _rows(frame)]
    figures = (1 if better == "lower" else -1) * frame[pivot.figure].astype("float64").mask(
        pd.Series(excluded, frame.index)
    )
    contests = [frame[key] for key in _KEYS if key in frame and key != "agent"]
    return (figures == figures.groupby(contests).transform("min")).tolist()
