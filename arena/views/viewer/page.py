"""The two kinds of page: a table whose rows open further pages, and a text."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import replace
from math import inf, isnan
from typing import Any, NamedTuple

from rich.console import RenderableType
from rich.text import Text

from arena.views.grid import Column
from arena.views.text_chart import TextChart
from arena.views.viewer.reading import Reading


class Listing(NamedTuple):
    """What a table page shows."""

    title: Text
    columns: list[Column]
    keys: Sequence[Any]  # one for each row, by which the cursor stays with it
    notes: Sequence[str] = ()
    empty: str = "Nothing yet."  # said in place of no rows


class TablePage(ABC):
    """It remembers how the user left it."""

    name = ""  # in the trail of open pages
    has_chart = False

    def __init__(self) -> None:
        self.selected: Hashable | None = None  # the first row, until the user moves
        self.sort: str | None = None  # a column's header
        self.is_reversed = False
        self.filter = ""
        self._listed: tuple[Reading, Listing] | None = None

    @abstractmethod
    def _list(self, reading: Reading) -> Listing: ...

    @abstractmethod
    def open(self, reading: Reading, key: Any) -> Page:
        """The page of a row."""

    def chart(self, reading: Reading, curve: str | None, key: Any) -> TextChart | None:
        """A curve of the first rows and of this one. None stands for the regret."""
        return None

    def take_view_of(self, other: TablePage) -> None:
        """Have the cursor, the order and the filter of a page with the same rows."""
        self.selected = other.selected
        self.sort = other.sort
        self.is_reversed = other.is_reversed
        self.filter = other.filter

    def listing(self, reading: Reading) -> Listing:
        """Filtered and sorted as the user asked."""
        if self._listed is None or self._listed[0] is not reading:
            self._listed = reading, self._list(reading)
        listing = self._listed[1]
        if not self.filter and self.sort is None and not self.is_reversed:
            return listing
        rows = list(range(len(listing.keys)))
        if self.filter:
            labels = [column for column in listing.columns if column.label]
            searched = [column for column in labels if column.header != "Against"] or listing.columns
            wanted = self.filter.casefold()
            rows = [row for row in rows if any(wanted in column.cells[row].plain.casefold() for column in searched)]
        if column := next((column for column in listing.columns if column.header == self.sort), None):
            rows = _sorted(rows, column, self.is_reversed)
        elif self.is_reversed:
            rows.reverse()
        return listing._replace(
            columns=[_rows_of(column, rows) for column in listing.columns],
            keys=[listing.keys[row] for row in rows],
            empty="Nothing matches the filter." if listing.keys else listing.empty,
        )


class TextPage(ABC):
    """It is worked out in the background, once."""

    name = ""
    waiting = "Reading…"

    @abstractmethod
    async def text(self, reading: Reading) -> RenderableType: ...


Page = TablePage | TextPage


def is_sortable(column: Column) -> bool:
    return column.label or column.order is not None


def _sorted(rows: list[int], column: Column, is_reversed: bool) -> list[int]:
    """Blanks come last either way."""
    if (order := column.order) is None:
        return sorted(rows, key=lambda row: column.cells[row].plain.casefold(), reverse=is_reversed)
    sign = -1 if is_reversed else 1
    return sorted(rows, key=lambda row: inf if isnan(order[row]) else sign * order[row])


def _rows_of(column: Column, rows: list[int]) -> Column:
    return replace(
        column,
        cells=[column.cells[row] for row in rows],
        under=column.under and _rows_of(column.under, rows),
        order=column.order and [column.order[row] for row in rows],
    )
