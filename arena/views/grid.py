"""Lays columns out in the width of a terminal. Labels give way, then whole columns; a figure is never cut."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, chain, takewhile

from rich.cells import cell_len, set_cell_size
from rich.console import Group, JustifyMethod
from rich.table import Table
from rich.text import Text

_SHORTEST_LABEL = 10
_LONGEST_WORD = 20
ESSENTIAL = 9
_MINOR = 3


@dataclass(frozen=True, eq=False)
class Column:
    header: str
    cells: list[Text]
    keep: int = ESSENTIAL  # the lowest is the first to go
    left: bool = False
    label: bool = False  # may be shortened or folded
    under: Column | None = None  # goes below the cell where rows have two lines, else beside it
    group: tuple[str, str] | None = None  # of this column and its neighbours: their heading, and their footers' name
    footer: str = ""
    remark: str = ""  # goes above the header
    order: Sequence[float] | None = None  # to sort by, the least first

    @property
    def blank(self) -> bool:
        return not self._widest

    def width(self) -> int:
        return max(self.least(), self._widest)

    @cached_property
    def _widest(self) -> int:
        texts = {cell.plain for cell in self.cells}
        return max((len(text) if text.isascii() else cell_len(text) for text in texts), default=0)

    def rewritten(self, rewrite: Callable[[str], str]) -> Column:
        """With this applied to all its text."""
        return replace(
            self,
            header=rewrite(self.header),
            cells=[Text(rewrite(cell.plain), cell.style) for cell in self.cells],
            under=self.under and self.under.rewritten(rewrite),
        )

    def least(self, *, fold: bool = False) -> int:
        """A label that folds keeps its words whole, within reason."""
        need = self._widest
        if self.label:
            words = [cell_len(word) for cell in self.cells for word in cell.plain.split()] if fold else []
            need = min(need, _LONGEST_WORD, max([_SHORTEST_LABEL, *words]))
        return max(need, cell_len(self.header), cell_len(self.footer), self.under.least() if self.under else 0)


def flat(columns: Sequence[Column]) -> list[Column]:
    """The columns for rows of one line."""
    spread = ((replace(column, under=None), column.under) if column.under else (column,) for column in columns)
    return filled(list(chain.from_iterable(spread)))


def filled(columns: Sequence[Column]) -> list[Column]:
    """Those with something to show."""
    return [column for column in columns if column.keep == ESSENTIAL or not column.blank]


def fits(columns: Sequence[Column], width: int, gap: int = 2) -> bool:
    """Whether there is room for everything in full."""
    return sum(column.width() + gap for column in columns) - gap <= width


def squeeze(columns: Sequence[Column], width: int) -> tuple[list[Column], list[int], int]:
    """Without folding any label: the columns that there is room for, their widths, and the gap between them."""
    if not fits(columns, width, 1):  # figures and whole labels matter more than the lesser intervals
        columns = [replace(one, under=None) if one.under and one.under.keep <= 1 else one for one in columns]
    chosen = _choose(columns, width, fold=False)
    for column in sorted(chosen, key=lambda column: column.keep):  # and more than the lesser columns
        if column.keep <= _MINOR and not fits(chosen, width, 1):
            chosen.remove(column)
    widths, gap = _widths(chosen, width, fold=False)
    shortened = [
        replace(column, cells=shorten_all(column.cells, size)) if size < column.width() else column
        for column, size in zip(chosen, widths, strict=True)
    ]
    return shortened, widths, gap


def portion(keys: Sequence[Column], columns: Sequence[Column], width: int) -> list[Column]:
    """As many of the columns as go beside the keys: at least one."""
    return [column for column in _choose([*keys, *columns], width, fold=True) if column not in keys] or [columns[0]]


def _choose(columns: Sequence[Column], width: int, *, fold: bool) -> list[Column]:
    chosen = list(columns)
    need = {column: column.least(fold=fold) + 1 for column in columns}
    excess = sum(need.values()) - 1 - width
    for column in sorted(columns, key=lambda column: column.keep, reverse=True)[::-1]:
        if excess <= 0 or len(chosen) <= 2:
            break
        chosen.remove(column)
        excess -= need[column]
    return chosen


def _widths(columns: Sequence[Column], width: int, *, fold: bool) -> tuple[list[int], int]:
    widths = [column.width() for column in columns]
    least = [column.least(fold=fold) for column in columns]
    # Columns close up where that keeps the labels whole, or where the labels would get next to nothing.
    gaps = len(columns) - 1
    gap = 2 if fits(columns, width) or sum(least) + 2 * gaps + 6 <= width < sum(widths) + gaps else 1
    for _ in range(sum(widths) + gap * gaps - width):
        if not (loose := [index for index, size in enumerate(widths) if size > least[index]]):
            break
        widths[max(loose, key=widths.__getitem__)] -= 1
    return widths, gap


def whole(columns: Sequence[Column], width: int) -> Group:
    """One table of all these columns, whose labels fold where they must."""
    widths, gap = _widths(columns, width, fold=True)
    table = Table(box=None, padding=(0, gap, 0, 0), pad_edge=False, header_style="dim")
    table.show_header = any(column.header for column in columns)
    stacks = []
    for column, size in zip(columns, widths, strict=True):
        justify: JustifyMethod = "left" if column.left or column.label else "right"
        table.add_column(Text(column.header), width=size, justify=justify, overflow="fold")
        cells = column.cells
        if column.under and not column.under.blank:
            cells = [Text("\n").join(pair) for pair in zip(cells, column.under.cells, strict=True)]
        stacks.append(cells)
    for row in zip(*stacks, strict=True):
        table.add_row(*row)
    heading, footer = group_lines(columns, widths, gap)
    return Group(*[heading] * bool(heading), table, *[footer] * bool(footer))


def group_lines(columns: Sequence[Column], widths: Sequence[int], gap: int) -> tuple[Text, Text]:
    """The lines above and below a table, for its remarks and its group of columns. Either may be empty."""
    ends = [end - gap for end in accumulate(width + gap for width in widths)]
    above = ""
    for column, end in zip(columns, ends, strict=True):
        above += column.remark.rjust(end - len(above)) if column.remark else ""
    if not (groups := {index: column.group for index, column in enumerate(columns) if column.group}):
        return Text(above, "dim"), Text()
    first = min(groups)
    last = max(groups)
    heading, name = groups[last]
    above += f" {heading}".rjust(ends[last] - len(above))
    footers = [name, *(columns[index].footer.rjust(widths[index]) for index in range(first, last + 1))]
    return Text(above, "dim"), Text((" " * gap).join(footers).rjust(ends[last]), "dim")


def shorten_all(labels: Sequence[Text], width: int) -> list[Text]:
    """Shortened so that those that differ still do."""
    short = {label.plain: shorten(label, width).plain for label in labels}
    for alike in _clashes(short):  # show where they differ
        start = len(list(takewhile(lambda letters: len(set(letters)) == 1, zip(*alike, strict=False))))
        head = set_cell_size(alike[0], width // 3)
        room = width - cell_len(head) - 1
        start = max(0, start - room // 2)
        for label in alike:
            if cell_len(label) > width:
                short[label] = f"{head}…{shorten(Text(label[start:]), room, at_end=True).plain}"
    for alike in _clashes(short):  # a number is the last resort
        for label in alike:
            mark = f"#{sorted(short).index(label) + 1}"
            short[label] = shorten(Text(short[label]), width - len(mark), at_end=True).plain + mark
    return [Text(short[label.plain], label.style) for label in labels]


def _clashes(short: dict[str, str]) -> list[list[str]]:
    groups = defaultdict(list)
    for label, shortened in short.items():
        groups[shortened].append(label)
    return [labels for labels in groups.values() if len(labels) > 1]


def shorten(text: Text, width: int, *, at_end: bool = False) -> Text:
    """Cut by default from the middle, as the labels of a sweep differ at the end."""
    if text.cell_len <= width:
        return text
    if at_end:
        return Text(set_cell_size(text.plain, max(0, width - 1)) + "…", text.style)
    head = tail = min(len(text), width) // 2
    while head + tail and cell_len(text.plain[:head]) + 1 + cell_len(text.plain[len(text) - tail :]) > width:
        head, tail = (head - 1, tail) if head >= tail else (head, tail - 1)
    return Text(f"{text.plain[:head]}…{text.plain[len(text) - tail :]}", text.style)
