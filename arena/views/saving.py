"""Turns a report's charts into SVG and PDF, without the work that matplotlib would repeat for each."""

import io
import re
import string
from pathlib import Path

from fontTools import subset  # type: ignore[import-untyped]
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont
from matplotlib.text import Text
from matplotlib.ticker import LogFormatterSciNotation, NullLocator

_UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_USUAL = frozenset(string.printable + "\N{NO-BREAK SPACE}−±×√⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


class ChartSaver:
    """Saves charts in the style that is in force. `scratch` is a folder that outlasts it."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._fonts: dict[frozenset[str], Path] = {}

    def save(self, figure: Figure) -> dict[str, bytes]:
        """The files' contents, by suffix."""
        for ax in figure.axes:
            _simplify(ax.xaxis)
            _simplify(ax.yaxis)
        if engine := figure.get_layout_engine():
            engine.execute(figure)
        figure.set_layout_engine(None)  # with one, a figure is laid out and drawn again each time that it is saved
        svg = _saved(figure, "svg")
        texts = figure.findobj(Text)
        font = self._font(_USUAL.union(*(text.get_text() for text in texts)))
        for text in texts:
            text.get_fontproperties().set_file(font)
        return {"svg": svg, "pdf": _saved(figure, "pdf")}

    def _font(self, characters: frozenset[str]) -> Path:
        """A copy of the font with only these. Cutting the whole font down for each PDF took half of a report's time."""
        if characters not in self._fonts:
            options = subset.Options(glyph_names=True, legacy_kern=True, notdef_outline=True)
            options.drop_tables += ["FFTM", "MATH"]
            if characters <= _USUAL:  # these need no shaping, and the table "kern" has their kerning
                options.drop_tables += ["GDEF", "GPOS", "GSUB"]
            cutter = subset.Subsetter(options)
            cutter.populate(text="".join(characters))
            self._fonts[characters] = self._scratch / f"font-{len(self._fonts)}.ttf"
            with subset.load_font(str(findfont(FontProperties())), options) as font:
                cutter.subset(font)
                font.save(self._fonts[characters])
        return self._fonts[characters]


def _saved(figure: Figure, suffix: str) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=suffix, metadata=_UNDATED[suffix])
    return buffer.getvalue()


class _PlainPowers(LogFormatterSciNotation):
    """Writes 10³ in plain characters, as mathematics is slow to set."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        written = re.sub(r"^\$\\mathdefault\{(.*)\}\$$", r"\1", super().__call__(x, pos))
        raised = re.sub(r"\^\{(-?\d+)\}", lambda power: power[1].translate(_RAISED), written)
        return raised.replace(r"\times", "×").replace("-", "−")


def _simplify(axis: Axis) -> None:
    if not axis.get_label_text():
        axis.set_label_coords(0, 0)  # or it would be placed anew, from every tick's size, at each pass
    if axis.get_scale() != "log":
        return
    if type(axis.get_major_formatter()) is LogFormatterSciNotation:
        axis.set_major_formatter(_PlainPowers())
    if type(axis.get_minor_formatter()) is LogFormatterSciNotation:
        axis.set_minor_formatter(_PlainPowers(labelOnlyBase=False))
    low, high = sorted(axis.get_view_interval())
    if high >= 100 * low:  # two labels are enough to read it by, and each tick is slow to draw
        axis.set_minor_locator(NullLocator())
