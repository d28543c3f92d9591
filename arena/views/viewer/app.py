"""The Textual app: its keys, its stack of pages, and when it closes."""

import os
import signal
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import ClassVar

import psutil
from rich.console import RenderableType
from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.filter import LineFilter
from textual.message import Message
from textual.widgets import Footer, Input, Static, Tab, Tabs

from arena.errors import InputError
from arena.store.database import is_running
from arena.views import grid
from arena.views.follower import Follower
from arena.views.progress import ProgressReport, read_progress
from arena.views.terminal import plain
from arena.views.viewer import status
from arena.views.viewer.help import HelpPage
from arena.views.viewer.matches import FaultsPage, PlayersPage
from arena.views.viewer.page import Listing, Page, TablePage, TextPage
from arena.views.viewer.reading import Reader, Reading
from arena.views.viewer.standings import GamePage, OverallPage, drawable
from arena.views.viewer.widgets import AsciiFilter, Chart, Lines, Question, Rows

_POLL_SECONDS = 0.1
_LONGEST_TAB = 30


class Ending(Enum):
    CLOSED = auto()
    INTERRUPTED = auto()


class Viewer(App[Ending]):
    """Shows a folder. `runner` is the process whose tournament it is, if that has started the viewer."""

    CSS_PATH = "viewer.tcss"
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = "Rows"
    VERTICAL_BREAKPOINTS = [(0, "-short"), (32, "-tall")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,backspace", "previous", "Back", tooltip="Go back, or clear the filter."),
        Binding("enter", "open", "Open", tooltip="Open the row: its rivals, their repetitions, then an explanation."),
        Binding("right", "game(1)", "Game", key_display="←→", priority=True, tooltip="Show another game."),
        Binding("left", "game(-1)", show=False, priority=True),
        Binding("s", "sort", "Sort", tooltip="Sort by the next column. So does a click on a header."),
        Binding("r", "reverse", show=False, tooltip="Reverse the order."),
        Binding("c", "chart", "Chart", tooltip="Draw the next figure: regret, exploitability, then each metric."),
        Binding("l", "scale", "Log", tooltip="Change between the linear and the logarithmic scale."),
        Binding("slash", "filter", "Filter", tooltip="Keep the rows whose labels have some text."),
        Binding("f", "faults", "Faults", tooltip="List the faults, with their tracebacks."),
        Binding("o", "output", "Output", tooltip="Show what a player printed."),
        Binding("question_mark", "help", "Help", tooltip="Show this page."),
        Binding("ctrl+q", "quit", show=False),
        Binding("q", "quit", "Quit", tooltip="Leave. It asks first if that would stop a run."),
        Binding("ctrl+c", "interrupt", show=False, priority=True, tooltip="Leave, and stop a run that was begun here."),
    ]

    @dataclass
    class Read(Message):
        found: Reading | Exception

    def __init__(self, follower: Follower, *, closes_at_end: bool = False, runner: int | None = None) -> None:
        super().__init__(ansi_color=True)
        self.animation_level = "none"
        self.is_signalled = False
        self.reading: Reading | None = None
        self._folder = follower.folder
        self._tournament = follower.snapshot.manifest.name
        self._reader = Reader(follower, lambda found: self.post_message(self.Read(found)))
        self._closes_at_end = closes_at_end
        self._runner = None if runner is None else psutil.Process(runner)
        self._report: ProgressReport | None = None
        self._problem = ""
        self._has_ended = False
        self._standings: list[TablePage] = []  # one for each tab
        self._pages: list[Page] = []  # those that are open, the standings first
        self._listing: Listing | None = None
        self._curve: str | None = None
        self._log_scale: bool | None = None  # chosen from the curves, until the user chooses
        self._lines_in_play = 0
        self._ascii = [] if (sys.stderr.encoding or "utf").lower().startswith("utf") else [AsciiFilter()]
        self._heading = Lines(id="heading")
        self._tabs = Tabs()
        self._title = Lines(id="title")
        self._rows = Rows()
        self._notes = Lines(id="notes")
        self._chart = Chart()
        self._table_page = Vertical(
            self._title,
            self._rows,
            self._notes,
            self._chart,
            id="table-page",
        )
        self._text = Static()
        self._text_page = VerticalScroll(self._text, id="text-page")
        self._in_play = Lines(id="in-play")
        self._filter = Input(placeholder="Type to filter. Enter keeps it, and Escape clears it.", select_on_focus=False)

    def compose(self) -> ComposeResult:
        self._tabs.can_focus = False
        self._tabs.display = False
        self._text_page.display = False
        yield from (self._heading, self._tabs, self._table_page, self._text_page, self._in_play, self._filter)
        yield Footer(compact=True)

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), *self._ascii]

    def on_mount(self) -> None:
        self.theme = "ansi-dark"
        self._rows.fit()
        self._show_status()
        self._reader.start()
        self.set_interval(_POLL_SECONDS, self._poll)

    def on_unmount(self) -> None:
        self._reader.end()

    def on_resize(self) -> None:
        self.call_later(self._rows.fit)
        self.call_later(self._show_status)
        self.call_later(self._show_notes)

    # Following the tournament

    def _poll(self) -> None:
        has_hung_up = not self.is_headless and not os.isatty(0)
        if self.is_signalled or has_hung_up or (self._runner and not _is_alive(self._runner)):
            self.exit(Ending.CLOSED)
            return
        is_live = self._runner or (self.reading and self.reading.is_running)
        report = read_progress(self._folder) if is_live else None
        if report != self._report:
            self._report = report
            self._show_status()
            self._show_notes()
        if self._closes_at_end and not self._has_ended:
            self._has_ended = bool(report and report.ended) if self._runner else not is_running(self._folder)
            if self._has_ended and len(self._pages) <= 1 and not self._filter.has_focus:
                self.exit(Ending.CLOSED)

    async def on_viewer_read(self, event: Read) -> None:
        if isinstance(event.found, InputError):
            self._problem = str(event.found)
            self._show_notes()
            return
        if isinstance(event.found, Exception):
            raise event.found
        earlier = self.reading
        self.reading = event.found
        self._problem = ""
        if earlier is None or earlier.outline != self.reading.outline:
            await self._begin(self.reading)
        elif isinstance(self._pages[-1], TablePage):
            self._show_table()
        self._show_status()

    async def _begin(self, reading: Reading) -> None:
        self._tournament = reading.manifest.name
        self._standings = [*map(GamePage, reading.games), *([OverallPage()] if reading.overall else [])]
        self._pages = [self._standings[0]]
        self._curve = None if self._curve not in drawable(reading.manifest) else self._curve
        self._show_page()
        labels = [plain(game.standings.game.label) for game in reading.games.values()]
        labels = [*grid.shorten_all(labels, _LONGEST_TAB), Text("overall", "italic")]
        await self._tabs.clear()
        for index, label in enumerate(labels if reading.overall else ()):
            await self._tabs.add_tab(Tab(label, id=f"tab-{index}"))

    # Showing the pages

    @property
    def _table(self) -> TablePage | None:
        return self._pages[-1] if self._pages and isinstance(self._pages[-1], TablePage) else None

    @property
    def _selected(self) -> object:
        return self._listing.keys[self._rows.cursor] if self._listing and self._listing.keys else None

    def _open(self, page: Page) -> None:
        self._pages.append(page)
        self._show_page()

    def _show_page(self) -> None:
        page = self._pages[-1]
        self.workers.cancel_group(self, "text")
        with self.batch_update():
            self._tabs.display = len(self._pages) == 1 and len(self._standings) > 1
            self._table_page.display = isinstance(page, TablePage)
            self._text_page.display = isinstance(page, TextPage)
            if isinstance(page, TablePage):
                self._table_page.set_class(page.has_chart, "has-chart")
                self._show_table()
                self._rows.focus(scroll_visible=False)
            else:
                self._text.update(Text(page.waiting, "dim"))
                self._text_page.scroll_home(animate=False)
                self._text_page.focus(scroll_visible=False)
                self.run_worker(self._show_text(page), group="text")
            self._show_status()
        self.refresh_bindings()

    async def _show_text(self, page: TextPage) -> None:
        assert self.reading
        text: RenderableType
        try:
            text = await page.text(self.reading)
        except (InputError, OSError) as error:
            text = plain(str(error), "red")
        self._text.update(text)

    def _show_table(self) -> None:
        page = self._table
        assert page
        assert self.reading
        self._listing = listing = page.listing(self.reading)
        cursor = listing.keys.index(page.selected) if page.selected in listing.keys else 0
        self._rows.show(listing, cursor, page.sort)
        kept = plain(f"/{page.filter}  " if page.filter else "", "yellow")
        self._title.show([Text.assemble(kept, listing.title)])
        self._show_chart()
        self._show_notes()

    def _show_chart(self) -> None:
        if self._table and self.reading:
            self._chart.show(self._table.chart(self.reading, self._curve, self._selected), log=self._log_scale)

    def _remarks(self) -> list[str]:
        of_the_run = self._report.remarks if self._report and len(self._pages) <= 1 else []
        return [*[self._problem] * bool(self._problem), *(self._listing.notes if self._listing else ()), *of_the_run]

    def _show_notes(self) -> None:
        self._notes.show(status.remarks(self._remarks(), self.size.width - 2, max(2, self.size.height // 7)))

    def _show_status(self) -> None:
        trail = [self._tournament, *(page.name for page in self._pages[1:])]
        self._heading.show([status.heading(trail, self.reading, self._report, self.size.width - 2)])
        lines = []
        if self._report and not self._report.ended:
            most = max(1, min(4, self.size.height // 12))
            lines = status.in_play(self._report, most)
            self._lines_in_play = min(most, max(self._lines_in_play, len(lines)))  # so that the page does not jump
            lines += [Text()] * (self._lines_in_play - len(lines))
        self._in_play.show(lines)

    # Keys and the mouse

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("interrupt", "close", "quit"):
            return True
        if self.reading is None or isinstance(self.screen, Question):
            return False
        if self._filter.has_focus:
            return action == "previous"
        table = self._table
        is_first = len(self._pages) == 1
        return {
            "previous": not is_first or bool(table and table.filter),
            "game": is_first and len(self._standings) > 1,
            **dict.fromkeys(["open", "sort", "reverse", "filter"], table is not None),
            **dict.fromkeys(["chart", "scale"], bool(table and table.has_chart)),
            "faults": not any(isinstance(page, FaultsPage | HelpPage) for page in self._pages),
            "output": not any(isinstance(page, PlayersPage | HelpPage) for page in self._pages),
            "help": not isinstance(self._pages[-1], HelpPage),
        }.get(action, False)

    def action_previous(self) -> None:
        if (table := self._table) and (table.filter or self._filter.has_focus):
            table.filter = ""
            self._end_filtering()
        else:
            self._pages.pop()
            self._show_page()

    def action_open(self) -> None:
        if self._table and self.reading and self._selected is not None:
            self._table.selected = self._selected
            self._open(self._table.open(self.reading, self._selected))

    def on_rows_opened(self) -> None:
        self.action_open()

    def on_rows_moved(self) -> None:
        if self._table:
            self._table.selected = self._selected
            self._show_chart()

    def action_game(self, step: int) -> None:
        assert isinstance(self._pages[0], TablePage)
        index = (self._standings.index(self._pages[0]) + step) % len(self._standings)
        self._show_standings(index)
        with self._tabs.prevent(Tabs.TabActivated):
            self._tabs.active = f"tab-{index}"

    def on_tabs_tab_activated(self, event: Tabs.TabActivated) -> None:
        self._show_standings(int(str(event.tab.id).removeprefix("tab-")))

    def _show_standings(self, index: int) -> None:
        """The cursor's agent, the order and the filter go along to the other game."""
        earlier = self._pages[0]
        page = self._standings[index]
        if page is not earlier and isinstance(earlier, TablePage):
            page.take_view_of(earlier)
            self._pages = [page]
            self._show_table()

    def action_sort(self) -> None:
        if self._table:
            headers = [None, *(header for header in self._rows.sortable if header != "#")]
            place = headers.index(self._table.sort) if self._table.sort in headers else 0
            self._sort(headers[(place + 1) % len(headers)], is_reversed=False)

    def action_reverse(self) -> None:
        if self._table:
            self._sort(self._table.sort, is_reversed=not self._table.is_reversed)

    def on_rows_header_clicked(self, event: Rows.HeaderClicked) -> None:
        if self._table:
            self._sort(event.header, is_reversed=event.header == self._table.sort and not self._table.is_reversed)

    def _sort(self, header: str | None, *, is_reversed: bool) -> None:
        assert self._table
        self._table.sort = header
        self._table.is_reversed = is_reversed
        self._table.selected = None
        self._show_table()

    def action_chart(self) -> None:
        assert self.reading
        curves = list(drawable(self.reading.manifest))
        self._curve = curves[(curves.index(self._curve) + 1) % len(curves)]
        self._show_chart()

    def action_scale(self) -> None:
        self._log_scale = not self._chart.is_log
        self._show_chart()

    def action_filter(self) -> None:
        assert self._table
        with self._filter.prevent(Input.Changed):
            self._filter.value = self._table.filter
        self._filter.display = True
        self.screen.set_focus(self._filter)

    def on_input_changed(self, event: Input.Changed) -> None:
        if self._table and self._filter.display:
            self._table.filter = event.value
            self._show_table()

    def on_input_submitted(self) -> None:
        self._end_filtering()

    def on_input_blurred(self) -> None:
        if self._filter.display and self.app_focus:
            self._end_filtering()

    def _end_filtering(self) -> None:
        self.screen.set_focus(self._rows)
        self._filter.display = False
        self._show_page()

    def action_faults(self) -> None:
        self._open(FaultsPage())

    def action_output(self) -> None:
        selected = self._selected if len(self._pages) == 1 else getattr(self._pages[0], "selected", None)
        self._open(PlayersPage(selected if isinstance(selected, int) else None))

    def action_help(self) -> None:
        bindings = [binding for binding in self.BINDINGS if isinstance(binding, Binding) and binding.tooltip]
        keys = {
            self.get_key_display(one.with_key(one.key.partition(",")[0], one.key_display)): one.tooltip
            for one in bindings
        }
        moving = {"↑↓": "Move. So do Page Up, Page Down, Home, End and the mouse. A second click opens a row."}
        self._open(HelpPage(self._remarks(), moving | keys))

    async def action_quit(self) -> None:
        if self._runner and not self._has_ended:
            if not isinstance(self.screen, Question):
                self.push_screen(Question())
        else:
            self.action_close()

    def action_close(self) -> None:
        self.exit(Ending.CLOSED)

    def action_interrupt(self) -> None:
        self.exit(Ending.INTERRUPTED)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def view(follower: Follower, *, closes_at_end: bool = False, runner: int | None = None) -> None:
    """Show the viewer until it closes. Ctrl-C raises KeyboardInterrupt, once the terminal is as it was."""
    app = Viewer(follower, closes_at_end=closes_at_end, runner=runner)

    def close(*_: object) -> None:
        app.is_signalled = True

    handlers = {number: signal.signal(number, close) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        ending = app.run()
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if app.return_code:  # Textual has printed the traceback
        raise SystemExit(app.return_code)
    if ending is Ending.INTERRUPTED or (app.is_signalled and runner is None):
        raise KeyboardInterrupt
