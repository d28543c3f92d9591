"""The parts of the viewer's screen.

The table draws only the lines in sight. Textual's DataTable lays out each cell apart, which is too slow for 100 agents.
"""

from dataclasses import dataclass
from itertools import accumulate
from typing import ClassVar

from rich.cells import cell_len
from rich.segment import Segment
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.color import Color
from textual.filter import LineFilter
from textual.geometry import Region, Size
from textual.message import Message
from textual.screen import ModalScreen
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widget import Widget
from textual.widgets import Static

from arena.views import grid
from arena.views.terminal import ASCII_MARKS
from arena.views.text_chart import TextChart
from arena.views.viewer.page import Listing, is_sortable


class Rows(ScrollView, can_focus=True):
    """A table with a fixed head and a cursor. Columns give way to the width, as in the printed tables."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(-1)", show=False),
        Binding("down,j", "move(1)", show=False),
        Binding("pageup", "turn(-1)", show=False),
        Binding("pagedown", "turn(1)", show=False),
        Binding("home", "move(-1000000000)", show=False),
        Binding("end", "move(1000000000)", show=False),
    ]

    class Moved(Message):
        """The user moved the cursor."""

    class Opened(Message):
        """The user clicked on the row of the cursor."""

    @dataclass
    class HeaderClicked(Message):
        header: str

    def __init__(self) -> None:
        super().__init__()
        self.cursor = 0
        self._listing = Listing(Text(), [], [], empty="Reading…")
        self._sort: str | None = None
        self._columns: list[grid.Column] = []
        self._widths: list[int] = []
        self._gap = 0
        self._row_height = 1
        self._head: list[Text] = []
        self._foot: list[Text] = []

    @property
    def sortable(self) -> list[str]:
        """The headers of the columns in sight that can be sorted by."""
        return [column.header for column in self._columns if is_sortable(column)]

    def show(self, listing: Listing, cursor: int, sort: str | None) -> None:
        has_moved = cursor != self.cursor or listing.title != self._listing.title
        self._listing = listing
        self.cursor = cursor
        self._sort = sort
        self.fit()
        if has_moved:  # else the user may have scrolled away from it
            self.call_after_refresh(self._reveal_cursor)

    def fit(self) -> None:
        """Lay the columns out. A few rows get two lines each, where that shows more."""
        listing = self._listing
        screen = self.app.size
        width = screen.width - self.styles.gutter.width - self.styles.scrollbar_size_vertical
        one_line = grid.flat(listing.columns)
        has_room = len(listing.keys) <= screen.height // 6
        if listing.keys:
            shown = listing.columns if has_room and not grid.fits(one_line, width, 1) else one_line
            self._columns, self._widths, self._gap = grid.squeeze(shown, width)
            self._row_height = 2 if any(column.under and not column.under.blank for column in self._columns) else 1
            heading, footer = grid.group_lines(self._columns, self._widths, self._gap)
            headers = [
                Text(column.header, "bold underline" if column.header == self._sort else "dim")
                for column in self._columns
            ]
            self._head = [*[heading] * bool(heading), self._joined(headers)]
            self._foot = [footer] * bool(footer)
        else:
            self._columns = []
            self._head = [Text(listing.empty, "dim")]
            self._foot = []
        self.virtual_size = Size(0, len(self._head) + self._row_height * len(listing.keys) + len(self._foot))
        self.refresh()

    def render_line(self, y: int) -> Strip:
        width = self.scrollable_content_region.width
        row, line = divmod(y + self.scroll_offset.y - len(self._head), self._row_height)
        rows = len(self._listing.keys)
        if y < len(self._head):
            text = self._head[y]
        elif row >= rows:
            text = self._foot[0] if self._foot and (row, line) == (rows, 0) else Text()
        else:
            parts = [column.under if line else column for column in self._columns]
            text = self._joined([part.cells[row] if part else Text() for part in parts])
            if row == self.cursor and not line:
                text = Text(text.plain, "reverse bold")
        return _strip(self, text, width)

    def _joined(self, cells: list[Text]) -> Text:
        line = Text()
        for cell, column, width in zip(cells, self._columns, self._widths, strict=True):
            padding = " " * (width - cell.cell_len)
            is_left = column.left or column.label
            line.append(" " * self._gap * (column is not self._columns[0]) + padding * (not is_left))
            line.append(cell.plain, cell.style)
            line.append(padding * is_left)
        return line

    def action_move(self, rows: int) -> None:
        self.cursor = max(0, min(self.cursor + rows, len(self._listing.keys) - 1))
        self._reveal_cursor()
        self.refresh()
        self.post_message(self.Moved())

    def action_turn(self, pages: int) -> None:
        self.action_move(pages * max(1, (self.size.height - len(self._head)) // self._row_height))

    def _reveal_cursor(self) -> None:
        is_last = self.cursor == len(self._listing.keys) - 1
        height = len(self._head) + self._row_height + len(self._foot) * is_last
        self.scroll_to_region(Region(0, self.cursor * self._row_height, 1, height), animate=False, immediate=True)

    def on_click(self, event: events.Click) -> None:
        if (place := event.get_content_offset(self)) is None or not self._columns:
            return
        row = (place.y + self.scroll_offset.y - len(self._head)) // self._row_height
        if place.y < len(self._head):
            ends = accumulate(width + self._gap for width in self._widths)
            column = next((one for one, end in zip(self._columns, ends, strict=True) if place.x < end), None)
            if column and is_sortable(column):
                self.post_message(self.HeaderClicked(column.header))
        elif row == self.cursor:
            self.post_message(self.Opened())
        elif row < len(self._listing.keys):
            self.action_move(row - self.cursor)


class Chart(Widget):
    """Curves, drawn to the size that the layout leaves."""

    def __init__(self) -> None:
        super().__init__()
        self._chart: TextChart | None = None
        self._log: bool | None = None
        self._drawn: tuple[Size, list[Text]] | None = None

    @property
    def is_log(self) -> bool:
        return bool(self._chart and self._chart.crowded) if self._log is None else self._log

    def show(self, chart: TextChart | None, *, log: bool | None) -> None:
        self._chart = chart
        self._log = log
        self._drawn = None
        self.refresh()

    def render_line(self, y: int) -> Strip:
        if self._drawn is None or self._drawn[0] != self.size:
            self._drawn = self.size, self._lines()
        lines = self._drawn[1]
        return _strip(self, lines[y] if y < len(lines) else Text(), self.size.width)

    def _lines(self) -> list[Text]:
        if self._chart is None or self.size.height < 3:
            return []
        return self._chart.lines(*self.size, log=self._log) or [Text(f"No {self._chart.quantity} to draw.", "dim")]


class Lines(Widget):
    """Lines that are cut at the edge. New ones need no new layout unless their number changes."""

    def __init__(self, *, id: str) -> None:
        super().__init__(id=id)
        self._texts: list[Text] = []

    def show(self, texts: list[Text]) -> None:
        if texts != self._texts:
            self.styles.height = len(texts)
            self._texts = texts
            self.refresh()

    def render_line(self, y: int) -> Strip:
        text = self._texts[y].copy() if y < len(self._texts) else Text()
        text.truncate(self.size.width, overflow="ellipsis")
        return _strip(self, text, self.size.width)


class Question(ModalScreen[None]):
    """Asked before a run is stopped."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "app.interrupt"),
        Binding("v", "app.close"),
        Binding("n,escape,q", "dismiss"),
    ]

    def compose(self) -> ComposeResult:
        yield Static(
            "Stop the tournament? Finished matches are kept.\n\n"
            "[@click=app.interrupt]y  Stop it[/]\n"
            "[@click=screen.dismiss]n  Go on[/]\n"
            "[@click=app.close]v  Go on without the viewer[/]"
        )


class AsciiFilter(LineFilter):
    """For a terminal without UTF-8."""

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        def ascii_only(text: str) -> str:
            return "".join(char if char.isascii() else "?" * cell_len(char) for char in text.translate(ASCII_MARKS))

        return [Segment(ascii_only(text), style, control) for text, style, control in segments]


def _strip(widget: Widget, text: Text, width: int) -> Strip:
    style = widget.rich_style
    segments = Text.assemble(text).render(widget.app.console)  # which alone would drop the style of the whole
    return Strip(segments).apply_style(style).crop_extend(0, width, style)
