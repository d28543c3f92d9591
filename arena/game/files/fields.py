"""What the formats share: names in any letter case, rows of cells, and the check that a game is constant-sum."""

import csv
import re
import unicodedata
from collections.abc import Iterator, Mapping
from itertools import islice

import numpy as np

from arena.arrays import Floats
from arena.errors import InputError, suggest

LABELS = ("state_labels", "action_labels", "opponent_action_labels")
PROTOCOL = ("deadline", "discount", "noise", "reward_range")
REMARKS = ("description", "comment", "comments", "note", "notes", "remarks", "source")
_SHARED = ("name", "start", "prior", "legal", "opponent_legal", *PROTOCOL, *LABELS)
_MEANT = {"horizon": "deadline", "gamma": "discount", "terminal": "done", "isterminal": "done", "end": "done"}

HEADER_WITHIN = 200  # lines of a CSV file
LAYOUTS = (
    "The first row should be: state,action,opponent_action,next_state,probability,reward. "
    "A matrix game may instead be a grid of payoffs"
)


def plain(name: str) -> str:
    """`Next State`, `next-state` and `nextState` all as `nextstate`."""
    return re.sub(r"[\W_]+", "", name.casefold())


def likely_name(name: str) -> str:
    """The name that Arena has for a field that others call so."""
    return _MEANT.get(plain(name), name[:40])


def known_fields[Value](
    given: Mapping[str, Value], *, required: tuple[str, ...], optional: tuple[str, ...]
) -> dict[str, Value]:
    """The fields by their proper names. An unknown one is refused, since a misspelt discount would change the game."""
    known = {plain(name): name for name in (*required, *optional, *_SHARED, *REMARKS)}
    fields: dict[str, Value] = {}
    for key, value in given.items():
        if (name := known.get(plain(key))) is None:
            raise InputError(f'a game has no field "{key[:40]}". {suggest(likely_name(key), known.values())}')
        if name in fields:
            raise InputError(f'the field "{name}" appears twice')
        fields[name] = value
    if missing := [name for name in required if name not in fields]:
        raise InputError(f'the field "{missing[0]}" is missing')
    return fields


def tidy(label: str) -> str:
    """A label without stray spaces, and with each accent in one form."""
    return " ".join(unicodedata.normalize("NFC", label).split())


def split_lines(text: str) -> Iterator[str]:
    """Each line with its ending, one at a time."""
    return (found[0] for found in re.finditer(r".*\n|.+", text))


def split_rows(text: str, above: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each row from the header on, with the line on which it starts."""
    reader = csv.reader(islice(split_lines(text), above, None), delimiter=delimiter, skipinitialspace=True)
    line = above + 1
    try:
        for cells in reader:
            yield line, cells
            line = above + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {line}: {error}. Is a quote left open?") from None


def other_sum(first: Floats, second: Floats, total: float | None = None) -> tuple[int, int] | None:
    """A pair of payoffs whose sum is not the `total`, and the pair that set that total if none is given."""
    sizes = np.abs(first) + np.abs(second)
    model = int(np.argmin(sizes > 1e3 * sizes.min() + 1e3))  # the first whose sum is not lost in rounding
    off = np.abs(first + second - (first[model] + second[model] if total is None else total))
    wrong = np.flatnonzero(off > 1e-12 * (sizes + sizes[model]))
    return (int(wrong[0]), model) if len(wrong) else None
