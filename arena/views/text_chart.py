"""Curves drawn in characters."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
from rich.text import Text

from arena.arrays import Floats, Ints
from arena.views.grid import shorten_all
from arena.views.terminal import COLOURS
from arena.views.wording import number

_BRAILLE = 0x2800
_DOTS = np.array([[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]])  # [row, column] of a character


class TextChart(NamedTuple):
    """Curves, each in its label's style and named where it ends. The first are on top; the last may be left out."""

    curves: Sequence[tuple[Text, Floats]]  # at the steps; NaN is blank
    steps: Ints
    quantity: str
    length: str  # of a match, in words
    resolution: float = 0.0  # what is only rounding
    from_zero: bool = True  # the curves are totals, which are 0 at the start

    @property
    def crowded(self) -> bool:
        """Whether on a linear scale the first two curves would run together, below a far higher one."""
        if not (curves := self._known[: len(COLOURS)]):
            return False
        best = max(abs(_last(trace)) for _, trace in curves[:2])
        return self.resolution < best < max(float(np.nanmax(np.abs(trace))) for _, trace in curves) / 5

    @property
    def _known(self) -> list[tuple[Text, Floats]]:
        return [(label, trace) for label, trace in self.curves if np.isfinite(trace).any()]

    def lines(self, width: int, height: int, *, log: bool | None = None) -> list[Text]:
        """There are none if there is nothing to draw, or no room. The scale is by default logarithmic if `crowded`."""
        rows = height - 1
        shown = self._known[: min(rows, len(COLOURS))]
        if not shown or rows < 2:
            return []
        values = np.concatenate([[0.0] * self.from_zero, *(trace for _, trace in shown)])
        low = float(np.nanmin(values))
        high = float(np.nanmax(values))
        if high - low <= self.resolution:  # flat curves are drawn beside zero
            low = min(low, 0.0)
            high = max(high, 0.0)
        ticks = {0: number(high, self.resolution), rows - 1: number(low, self.resolution)}
        margin = max(map(len, ticks.values()))
        labels = shorten_all([label for label, _ in shown], width // 3)
        columns = width - margin - 3 - max(label.cell_len for label in labels)
        if high - low <= self.resolution or columns < 16:
            return []
        log = self.crowded if log is None else log
        knee = self._knee(shown) if log else 1e6 * max(high, -low)  # below it the scale is linear
        top, bottom = np.arcsinh(np.array([high, low]) / knee)
        depths = [(top - np.arcsinh(self._resampled(trace, 2 * columns) / knee)) / (top - bottom) for _, trace in shown]
        if low < 0 < high:
            ticks.setdefault(round(top / (top - bottom) * (4 * rows - 1)) // 4, "0")
        dots, owners = _dots(depths, rows)
        tags = dict(
            zip(_label_rows([round(depth[-1] * (4 * rows - 1)) // 4 for depth in depths], rows), labels, strict=True)
        )
        lines = []
        for row in range(rows):
            line = Text.assemble((f"{ticks.get(row, ''):>{margin}} {'┤' if row in ticks else '│'}", "dim"))
            for owner, run in groupby(zip(owners[row], dots[row], strict=True), lambda cell: cell[0]):
                marks = "".join(chr(_BRAILLE + bits) if bits else " " for _, bits in run)
                line.append(marks, labels[owner].style if owner >= 0 else None)
            lines.append(Text.assemble(line, " ", tags.get(row, "")))
        what = self.quantity + ", log scale" * log
        if len(shown) < len(self._known):
            what += f", {len(shown)} of {len(self._known):,}"
        axis = f"{f' {what} ':─<{max(0, columns - len(self.length) - 1)}} {self.length}"
        return [*lines, Text(f"{'':>{margin}} └{axis}", "dim")]

    def _knee(self, shown: list[tuple[Text, Floats]]) -> float:
        sizes = [size for _, trace in shown if (size := abs(_last(trace))) > self.resolution]
        largest = max(np.nanmax(np.abs(trace)) for _, trace in shown)
        return float(max(min(sizes, default=largest), largest / 1e6) / 8)

    def _resampled(self, trace: Floats, points: int) -> Floats:
        """NaN before the first value that is known."""
        known = np.isfinite(trace)
        start = [0.0] * self.from_zero
        steps = np.append(start, self.steps[known])
        values = np.append(start, trace[known])
        return np.asarray(np.interp(np.linspace(0, self.steps[-1], points), steps, values, left=np.nan))


def _last(trace: Floats) -> float:
    return float(trace[np.isfinite(trace)][-1])


def _dots(depths: list[Floats], rows: int) -> tuple[list[list[int]], list[list[int]]]:
    """[row][column]: each character's dots, and the curve that gives it its style, or −1. Depths run from 0 to 1."""
    levels = np.arange(4 * rows)[:, None]
    dots = np.zeros((rows, len(depths[0]) // 2), np.int64)
    owners = np.full(dots.shape, -1)
    for index, depth in reversed(list(enumerate(depths))):
        level = np.rint(depth * (4 * rows - 1))
        before = np.append(level[0], level[:-1])
        inked = (np.fmin(before + 1, level) <= levels) & (levels <= np.fmax(before - 1, level))
        own = (inked.reshape(rows, 4, -1, 2) * _DOTS[:, None]).sum(axis=(1, 3))
        dots |= own
        owners[own > 0] = index
    return dots.tolist(), owners.tolist()


def _label_rows(wanted: list[int], rows: int) -> list[int]:
    """A row of its own for each label, in order, as near as may be to the one that it wants."""
    placed = [0] * len(wanted)
    row = -1
    for done, index in enumerate(sorted(range(len(wanted)), key=wanted.__getitem__)):
        row = min(max(row + 1, wanted[index]), rows - len(wanted) + done)
        placed[index] = row
    return placed
