"""Matrix games in CSV or TSV, as a grid of payoffs."""

import re
from itertools import islice

import numpy as np

from arena.arrays import Floats
from arena.errors import InputError, at
from arena.game.files.fields import HEADER_WITHIN, LAYOUTS, split_lines, split_rows, tidy
from arena.game.files.numbers import decimal_marks, is_number, number_reader
from arena.game.model import Game
from arena.limits import MAX_ACTIONS

_PAIR = re.compile(r"\(?([+-]?[\d.]*\d) *, *([+-]?[\d.]*\d)\)?", re.ASCII)


def read_grid(text: str, name: str) -> Game:
    """A matrix game. A first row and a first column may name the actions."""
    lines, cells, delimiter = _grid_cells(text)
    _check_not_pairs(cells, delimiter)
    corner = cells[0][0]
    top = cells[0][1:]
    left = [row[0] for row in cells[1:]]
    named_top, named_left = (bool(side) and not any(map(is_number, side)) for side in (top, left))
    if not corner or not (named_top or named_left or is_number(corner)):
        has_header = has_names = True
        if not (named_top or named_left or (_counts(top) and _counts(left)) or (len(top) > 1 and top == left)):
            raise InputError(
                f'line {lines[0]}: the corner, "{corner[:40]}", is not a number. If the first row and column '
                "are the actions, give them names that are not numbers, or number them from 0 or 1"
            )
    else:
        has_header = named_top
        has_names = named_left or not (left or is_number(corner))
    body = [row[has_names:] for row in cells[has_header:]]
    entries = [cell for row in body for cell in row]
    if 2 * sum(map(is_number, entries)) <= len(entries) or (named_top and not named_left and len(body) != len(body[0])):
        raise InputError(f"there is no header that Arena knows. {LAYOUTS}, with the names of its rows on the left")
    number = number_reader(decimal_marks(entries), delimiter)
    payoffs = np.empty((len(body), len(body[0])))
    for i, row in enumerate(body):
        with at(f"line {lines[i + has_header]}"):
            payoffs[i] = [number(cell) for cell in row]
    actions = [tidy(row[0]) for row in cells[has_header:]] if has_names else None
    replies = [tidy(cell) for cell in cells[0][has_names:]] if has_header else None
    n, m = payoffs.shape
    for labels, side, first, others in ((actions, "column", [row[0] for row in body], m), (replies, "row", body[0], n)):
        if labels is not None:
            _check_names(labels, side)
        elif _counts(first) and (
            others == len(first) + 1 > 2 or (len(first) > 2 and (n != m or has_header or has_names))
        ):
            raise InputError(
                f"the first {side} could hold payoffs or the numbers of actions. "
                "Give the rows and the columns names, and leave the corner blank"
            )
    if not has_header and _could_be_transitions(payoffs):
        raise InputError(f"there is no header. {LAYOUTS}, with the names of its rows and columns")
    transitions = np.ones((1, *payoffs.shape, 1))
    return Game(payoffs[None], transitions, name=name, action_labels=actions, opponent_action_labels=replies)


def _grid_cells(text: str) -> tuple[list[int], list[list[str]], str]:
    """The lines and cells of a grid without its titles, comments and margins, and its delimiter."""
    sample = [line for line in islice(split_lines(text), HEADER_WITHIN) if line.strip() and not line.startswith("#")]
    delimiter = next(
        (mark for mark in "\t;|" if sample and mark in sample[-1] and mark in sample[len(sample) // 2]), ","
    )
    lines: list[int] = []
    cells: list[list[str]] = []
    for line, row in split_rows(text, 0, delimiter):
        filled = [cell for cell in row if cell.strip()]
        title = not cells and len(filled) == 1 and row[0].strip() and not is_number(filled[0])
        if filled and not title and not (row[0].startswith("#") and not is_number(filled[-1])):
            lines.append(line)
            cells.append([cell.strip() for cell in row])
        if max(len(cells), len(filled)) > MAX_ACTIONS + 1:
            raise InputError(f"there is no header. {LAYOUTS}, with at most {MAX_ACTIONS:,} actions a side")
    used = [place for row in cells for place, cell in enumerate(row) if cell]
    if not used or not 0 < max(used) - min(used) <= MAX_ACTIONS:
        raise InputError(f"there is no header. {LAYOUTS}")
    first = min(used)
    end = max(used) + 1
    return lines, [(row + [""] * (end - len(row)))[first:end] for row in cells], delimiter


def _check_not_pairs(cells: list[list[str]], delimiter: str) -> None:
    """A textbook's grid has both players' payoffs in each cell, and "1,0" would pass for a decimal."""
    if not all(_PAIR.fullmatch(cell) for row in cells[len(cells) > 1 :] for cell in row[1:]):  # these are no names
        return
    pairs = [found for row in cells for cell in row if (found := _PAIR.fullmatch(cell))]
    decimals = all(is_number(pair[0]) and "." not in pair[0] for pair in pairs)
    if not decimals or delimiter == "," or len({float(pair[1]) + float(pair[2]) for pair in pairs}) == 1:
        raise InputError(
            f'a cell such as "{pairs[0][0][:40]}" could hold both players\' payoffs. '
            "Write only the first player's, with a point in any decimal"
        )


def _counts(cells: list[str]) -> bool:
    """Whether these are 0, 1, 2 and so on, or 1, 2, 3 and so on."""
    return any(cells == [str(first + k) for k in range(len(cells))] for first in (0, 1))


def _check_names(labels: list[str], side: str) -> None:
    if odd := [label for label in labels if labels.count(label) > 1 or label.casefold() in ("", "total", "sum")]:
        raise InputError(
            f'the first {side} must give each action a name of its own, but has "{odd[0][:40]}". {LAYOUTS}'
        )


def _could_be_transitions(table: Floats) -> bool:
    """Whether these numbers would make a table of transitions, under the usual header."""
    if not 5 <= table.shape[1] <= 8 or table.shape[0] == table.shape[1] < 6:
        return False
    rows = np.unique(table[:, :-3] if table.shape[1] < 6 else table[:, :3], axis=0, return_inverse=True)[1].ravel()
    return bool(np.allclose(np.bincount(rows, table[:, min(4, table.shape[1] - 2)]), 1, atol=0.02))
