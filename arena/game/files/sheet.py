"""A table of transitions as columns of text: its header, its rows, and the notes that stand beside them."""

import re
from array import array
from collections.abc import Callable
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import islice
from typing import NamedTuple

import numpy as np

from arena.arrays import Ints
from arena.errors import InputError
from arena.game.files.fields import HEADER_WITHIN, LAYOUTS, likely_name, plain, split_lines, split_rows, tidy
from arena.game.files.numbers import (
    is_number,
)

# Each column, with its other spellings.
_REQUIRED = {
    "state": ("s",),
    "action": ("a",),
    "opponent_action": ("b", "opponent's action", "opp_action"),
    "next_state": ("next",),
    "probability": ("p", "prob"),
    "reward": ("r", "payoff"),
}
_OPTIONAL = {
    "done": ("terminated",),
    "opponent_reward": ("opponent_payoff", "opponent's reward", "opp_reward", "reward_2", "payoff_2", "r2"),
    "start": ("start_state", "initial_state"),
    "deadline": (),
    "discount": ("discount_factor", "gamma", "γ"),
    "noise": (),
    "reward_range": (),
}
_NAMES = {plain(spelling): name for name, others in (_REQUIRED | _OPTIONAL).items() for spelling in (name, *others)}
_NOTE_NAME = re.compile(
    r"^\W*#|note|comment|remark|descri|source|label|name$|^(row|line)?.?(id|index|no\.?|number|)$|^unnamed"
)
_GAME_NAME = re.compile(
    r"reward|payoff|utilit|cost|prob|disc|start|init|termin|done|trunc|absorb|horizon|player|legal|noise"
)
_TRUTH = dict.fromkeys(("true", "t", "yes", "y", "1"), True) | dict.fromkeys(("false", "f", "no", "n", "0", ""), False)
_DELIMITERS = ",;\t|"
_MOST_COLUMNS = 200


def loose_spelling(label: str) -> str:
    """Without letter case, and with 1, 01 and 1.0 alike."""
    whole = re.fullmatch(r"0*(\d{1,18}?)(?:[.,]0{1,2})?", label, re.ASCII)
    return whole[1] if whole else tidy(label).casefold()


def find_header(text: str) -> tuple[int, str] | None:
    """The number of lines above a table's header, and its delimiter. None if no line is meant as one."""
    nearest: tuple[int, list[str]] | None = None
    for above, line in enumerate(islice(split_lines(text), HEADER_WITHIN)):
        for delimiter in _DELIMITERS:
            cells = [plain(cell) for cell in line.split(delimiter)[:_MOST_COLUMNS]]
            found = {_NAMES.get(cell) for cell in cells}
            missing = [name for name in _REQUIRED if name not in found]
            if not missing:
                return above, delimiter
            # A grid's actions may be called R, P and S, and its corner "action" or "payoff".
            telling = {"state", "nextstate", "probability", "reward", "payoff"}
            meant = len(missing) < 3 or (sum(map(bool, cells)) > 2 and (cells[0] == "state" or telling & {*cells[1:]}))
            if meant and (nearest is None or len(missing) < len(nearest[1])):
                nearest = (above, missing)
    if nearest:
        raise InputError(f"line {nearest[0] + 1}: the header has no column {' or '.join(nearest[1])}. {LAYOUTS}")
    return None


@dataclass(frozen=True)
class Column:
    """A column as its distinct texts, in order of appearance, and each row's place among them."""

    name: str
    texts: list[str]
    codes: Ints
    lines: Ints

    def convert[Value](self, parse: Callable[[str], Value]) -> list[Value]:
        """`parse` of each distinct text. An error gains the first line that has the text."""
        values: list[Value] = []
        try:
            for text in self.texts:
                values.append(parse(text))
        except InputError as error:
            raise InputError(f"line {self.lines[np.argmax(self.codes == len(values))]}: {self.name}: {error}") from None
        return values


class Sheet(NamedTuple):
    columns: dict[str, Column]
    others: list[Column]  # those that Arena has no name for
    lines: Ints  # of each row
    delimiter: str


def read_sheet(text: str, above: int, delimiter: str) -> Sheet:
    """The columns of the table whose header is below this many lines."""
    rows = split_rows(text, above, delimiter)
    line, header = next(rows)
    places: dict[str, int] = {}
    for place, cell in enumerate(header):
        if (name := _NAMES.get(plain(cell))) and places.setdefault(name, place) != place:
            raise InputError(f'line {line}: "{header[places[name]]}" and "{cell}" both name the column {name}')
    if missing := [name for name in _REQUIRED if name not in places]:
        raise InputError(f"line {line}: the header has no column {missing[0]}. Is a quote left open?")
    width = max(place for place, cell in enumerate(header) if cell.strip()) + 1
    if width > _MOST_COLUMNS:
        raise InputError(f"line {line}: the header has {width:,} columns; the limit is {_MOST_COLUMNS}")
    needed = [places[name] for name in _REQUIRED]
    columns: list[tuple[dict[str, int], array[int]]] = [({}, array("I")) for _ in range(width)]
    lines = array("q")
    for line, cells in rows:
        if cells == header:
            continue
        cells += [""] * (width - len(cells))
        if (
            "done" in places
            and not cells[places["next_state"]].strip()
            and _TRUTH.get(loose_spelling(cells[places["done"]]))
        ):
            cells[places["next_state"]] = "END"
        if not all(cells[place].strip() for place in needed):
            if _is_remark(cells, needed, places):
                continue
            name = next(name for name in _REQUIRED if not cells[places[name]].strip())
            raise InputError(f"line {line}: {name} is blank; fill it in, or start the row with # if it is a note")
        if len(cells) > width and "".join(cells[width:]).strip():
            raise InputError(
                f"line {line}: the row has more cells than the header's {width}. "
                f'Put quotes around any cell that holds "{delimiter}"'
            )
        for cell, (known, codes) in zip(cells, columns, strict=False):
            codes.append(known.setdefault(cell.strip(), len(known)))
        lines.append(line)
    if not lines:
        raise InputError(f"there are no rows below the header on line {above + 1}")
    found = [
        Column(_NAMES.get(plain(cell), cell.strip()), list(known), np.asarray(codes), np.asarray(lines))
        for cell, (known, codes) in zip(header, columns, strict=False)
    ]
    others = [column for place, column in enumerate(found) if place not in places.values() and any(column.texts)]
    return Sheet({name: found[place] for name, place in places.items()}, others, np.asarray(lines), delimiter)


def _is_remark(cells: list[str], needed: list[int], places: dict[str, int]) -> bool:
    """A blank row, a note beside the table, or a comment that starts with #. A setting is none of these."""
    if cells[0].lstrip().startswith("#"):
        return sum(bool(cells[place].strip()) for place in needed) < len(needed) - 1
    return not any(cells[place].strip() for place in places.values())


def check_notes(column: Column, states: set[str]) -> None:
    """Refuse a column that Arena has no name for, unless it can only hold notes."""
    name = column.name.casefold()
    texts = [text for text in column.texts if text]
    if name and _NOTE_NAME.search(name):
        return
    if not name and len(texts) == len(column.codes) and all(text.isdecimal() for text in texts):
        return  # the index of a data frame
    near = get_close_matches(plain(likely_name(name)), [known for known in _NAMES if len(known) > 3], 1, 0.75)
    data = all(is_number(text) or text.casefold() in _TRUTH or loose_spelling(text) in states for text in texts)
    if near or data or _GAME_NAME.search(name):
        hint = f'Did you mean "{_NAMES[near[0]]}"?' if near else f"The optional columns are {', '.join(_OPTIONAL)}."
        which = (
            f'the column "{column.name[:40]}"' if name else f'the column without a name that holds "{texts[0][:40]}"'
        )
        raise InputError(
            f"{which} may be part of the game, but Arena does not know it. {hint} "
            "If it holds only notes, start its name with #"
        )


def parse_truth(text: str) -> bool:
    if (truth := _TRUTH.get(loose_spelling(text))) is None:
        raise InputError(f'"{text[:40]}" is neither true nor false')
    return truth
