"""Numbers as people and spreadsheets write them, and probabilities that were rounded when they were written."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable

import numpy as np

from arena.arrays import Floats
from arena.errors import InputError
from arena.game.checks import SUM_TOLERANCE, Noise, TransitionList

_PLAIN = re.compile(r"-?(?:0\.\d+|\d+(?:\.(?:\d\d?|\d{4,}))?)(?:e[+-]?\d\d?)?", re.ASCII)  # reads only one way
_WHOLE = re.compile(r"([+-]?) ?([\d.,][\d.,' e+-]*?)(?: ?/ ?([\d.,]+))? ?(%?)", re.ASCII)
_SIGNS = str.maketrans({"−": "-", "–": "-", "⁄": "/", "’": "'", "E": "e"})
_DIGITS = {
    mark: re.compile(rf"(?:\d*|[1-9]\d?\d?([{other}' ])\d{{3}}(?:\1\d{{3}})*)(?:[{mark}]\d*)?(?:e[+-]?\d+)?")
    for mark, other in (".,", ",.")
}
_LONGEST = 700  # characters; a fraction of the largest numbers that there are
_MOST_DECIMALS = 6  # any finer rounding is within the Game's own tolerance
_LARGEST_DENOMINATOR = 100
_LARGEST_RESCALING = 0.01


def parse_number(text: str, mark: str | None = ".") -> float:
    """A finite decimal, fraction or percentage. `mark` is the decimal mark that settles 1,234 and 1.234, if known."""
    if len(text) < 100 and _PLAIN.fullmatch(text):
        return float(text)
    readings = _readings(text)
    if not readings:
        raise InputError(f'"{text[:40]}" is not a finite number. Write it as 0.25, 1/4 or 25%')
    if mark in readings:
        return readings[mark]
    if len(values := sorted(set(readings.values()), key=abs)) > 1:
        raise InputError(
            f'"{text}" could be {values[0]:g} or {values[1]:g}. Write a fourth decimal, or no thousands separator'
        )
    return values[0]


def infinity(text: str) -> float | None:
    """The penalty that "-inf" or "inf" stands for, which forbids an action. None for any other text."""
    found = re.fullmatch(r"([-−]?)\+?(?:inf|infinity|∞)", text.strip().casefold())
    return None if found is None else -math.inf if found[1] else math.inf


def parse_lone_number(text: str) -> float:
    """A number with no others to go by: a comma may be a decimal mark, and a point always is."""
    return parse_number(text, None if "," in text else ".")


def is_number(text: str) -> bool:
    """Whether some decimal mark makes a number of it."""
    return bool((len(text) < 100 and _PLAIN.fullmatch(text)) or _readings(text))


def parse_noise(text: str) -> Noise:
    """A standard deviation, or "bernoulli"."""
    if text.strip().casefold() == "bernoulli":
        return "bernoulli"
    try:
        return parse_lone_number(text)
    except InputError:
        raise InputError(
            f'noise must be a standard deviation, such as 0.5, or "bernoulli"; not "{text[:40]}"'
        ) from None


def number_reader(marks: set[str], delimiter: str) -> Callable[[str], float]:
    """Reads numbers with the decimal mark that a file has shown itself to use."""
    mark = next(iter(marks)) if len(marks) == 1 else None
    return (lambda text: parse_number(text, mark)) if marks or delimiter == ";" else parse_lone_number


def decimal_marks(texts: Iterable[str], *, largest: float = math.inf) -> set[str]:
    """The decimal marks that these numbers, none of which is above `largest`, show to be in use."""
    marks: set[str] = set()
    for text in texts:
        if any(mark in text for mark in {".", ","} - marks):
            possible = [mark for mark, value in _readings(text).items() if value <= largest]
            marks.update(possible if len(possible) == 1 else ())
    return marks


def _readings(text: str) -> dict[str, float]:
    """The number under each decimal mark that can make sense of it."""
    if len(text) > _LONGEST:
        return {}
    if re.search(r"\d\s*[¼-¾⅐-⅞]|[⁰¹²³⁴-⁹]", text):  # 1½ and 10² would lose their meaning below
        return {}
    text = unicodedata.normalize("NFKC", text).translate(_SIGNS).strip()
    if not (found := _WHOLE.fullmatch(text)):
        return {}
    sign = -1 if found[1] == "-" else 1
    scale = 100 if found[4] else 1
    readings = {}
    for mark in _DIGITS:
        numerator = _decimal(found[2], mark)
        denominator = _decimal(found[3] or "1", mark)
        if denominator and math.isfinite(value := sign * numerator / (denominator * scale)):
            readings[mark] = value
    return readings


def _decimal(text: str, mark: str) -> float:
    found = _DIGITS[mark].fullmatch(text)
    try:
        return float(text.replace(found[1] or " ", "").replace(mark, ".")) if found else math.nan
    except ValueError:
        return math.nan


def unrounded(listed: TransitionList) -> TransitionList:
    """Mend each row whose distance from 1 is explained by its last decimal place, and leave the others as they are.

    Such a row becomes the simple fractions that it rounds (0.167, 0.167, 0.667), if it has two decimals
    or more. Failing that it is rescaled, if it has three or more.
    """
    totals = np.bincount(listed.rows, listed.weights)
    off = (np.abs(totals - 1) > SUM_TOLERANCE / 2)[listed.rows] & (listed.weights > 0) & (listed.weights <= 1)
    if not off.any():
        return listed
    which, rows = np.unique(listed.rows[off], return_inverse=True)
    written = listed.weights[off]
    totals = totals[which]
    decimals = np.zeros(len(which))
    np.maximum.at(decimals, rows, _decimals(written))
    unit = 0.999 * 10.0**-decimals  # a whole unit of the last place is a mistake, not rounding
    slack = np.minimum(np.bincount(rows) * unit / 2, _LARGEST_RESCALING)
    mended = written / np.where((decimals >= 3) & (np.abs(totals - 1) < slack), totals, 1)[rows]
    for denominator in range(min(_LARGEST_DENOMINATOR, int(10 ** (decimals.max() / 2))), 1, -1):
        numerators = np.round(written * denominator)
        misses = np.bincount(rows, np.abs(numerators / denominator - written) > unit[rows])
        simple = (decimals >= 2) & (denominator**2 <= 10**decimals)
        fits = (simple & (misses == 0) & (np.bincount(rows, numerators) == denominator))[rows]
        mended[fits] = numerators[fits] / denominator
    weights = listed.weights.copy()
    weights[off] = mended
    return listed._replace(weights=weights)


def unrounded_distribution(weights: Floats) -> Floats:
    """The same for one distribution."""
    return unrounded(TransitionList(np.zeros(len(weights), np.int64), np.arange(len(weights)), weights)).weights


def _decimals(numbers: Floats) -> Floats:
    """The decimal places of each number. An exact fraction such as 1/3 has no say, and counts as none."""
    places = np.zeros(len(numbers))
    for count in range(_MOST_DECIMALS, -1, -1):
        places[np.abs(np.round(numbers, count) - numbers) <= 1e-15 * numbers] = count
    return places
