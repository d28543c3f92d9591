"""Figures and lists as a reader sees them, whatever the scale of the rewards."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from math import floor, isfinite, isnan, log10
from typing import TYPE_CHECKING

from arena.ranking.figures import FigureInfo
from arena.store.manifest import GameInfo, PlayerInfo
from arena.text import inline, printable

if TYPE_CHECKING:  # other commands use this module, and need none of the statistics
    from arena.ranking.counted import CountedMatches
    from arena.ranking.scores import ScoreTable
    from arena.ranking.standings import Place
    from arena.ranking.statistics import Estimate

Format = Callable[[float], str]

COMPILING = "compiling (first run only)"
AT_LEAST = "≥"
_SYMBOLS = {"policy": ("†", "sees the other's policy"), "model": ("‡", "knows the game")}
_LATEX = {
    **{char: f"\\{char}" for char in "&%$#_{}"},
    **{char: f"{{{char}}}" for char in "[]*'"},  # a row must not start with an argument of \\, nor quotes pair up
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
}


def number(value: float, zero: float = 0.0) -> str:
    """At least three significant digits. Blank for NaN, and 0 for a size of at most `zero`."""
    if not isfinite(value):
        return "" if isnan(value) else str(value)
    if value == 0 or abs(value) <= zero:
        return "0"
    mantissa, _, exponent = f"{value:.2e}".partition("e")
    power = int(exponent)
    return f"{value:,.{max(0, 2 - power)}f}" if -4 <= power < 6 else f"{mantissa}e{power}"


def reward(value: float, width: float) -> str:
    """A reward per step, to a ten-thousandth of the reward range or better, however far that lies from zero."""
    if not isfinite(value) or not width > 0:
        return number(value)
    power = floor(log10(width) + 0.3)  # a range a little under 1 reads as one of 1
    if -2 <= power <= 5:
        return f"{value:z,.{max(0, 4 - power)}f}"
    return f"{value / 10.0**power:z,.4f}e{power}"


def format_of(figure: FigureInfo, width: float, zero: float = 0.0) -> Format:
    """How to write a figure. `width` is the range of the rewards, and `zero` what is only rounding, in its unit."""
    formats: dict[str, Format] = {
        "number": partial(number, zero=zero),
        "reward": partial(reward, width=width),
        "exponent": exponent,
    }
    return formats[figure.format]


def interval(estimate: "Estimate", form: Format = number) -> str:
    """The interval alone, or nothing if there is none."""
    return "" if isnan(estimate.low) else f"({form(estimate.low)} to {form(estimate.high)})"


def count(amount: float, noun: str) -> str:
    """As in "1 match" and "2,000 matches"."""
    return f"{amount:,.15g} {noun}{'' if amount == 1 else 'es' if noun.endswith('ch') else 's'}"


def listing(names: Iterable[str], most: int = 6) -> str:
    """As in "a, b and c". Labels may hold commas, and then semicolons part them."""
    items = list(names)
    if len(items) > most:
        items[most - 1 :] = [f"{len(items) - most + 1:,} more"]
    separator = "; " if any("," in item for item in items) else ", "
    return " and ".join(filter(None, [separator.join(items[:-1]), *items[-1:]]))


def duration(seconds: float) -> str:
    """As in "0:07" and "12:03:59"."""
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"


def exponent(value: float) -> str:
    return "" if isnan(value) else f"{value:z.2f}"


def latex(text: str) -> str:
    """Text that LaTeX sets as it is. pandas' own escaping leaves <, >, | and a leading [ with their meaning."""
    return re.sub(r"([-,])(?=\1)", r"\1{}", "".join(_LATEX.get(char, char) for char in printable(text)))


def as_written(info: GameInfo | PlayerInfo, escape: Callable[[str], str]) -> str:
    """An entry's `latex`. The entries of one sweep share that, so their own values follow it as text."""
    settings = ", ".join(
        f"{name}={value if isinstance(value, str) else inline(value)}" for name, value in info.swept.items()
    )
    return f"{info.latex} {escape(f'({settings})')}" if settings else str(info.latex)


def ranks(place: "Place | None") -> str:
    """The ranks that the data leave open, as in "1–3"."""
    if place is None:
        return ""
    return str(place.rank) if place.rank == place.rank_worst else f"{place.rank}–{place.rank_worst}"


def symbols(player: PlayerInfo) -> str:
    """What follows a player's label in a table if it sees more than a history-dependent opponent."""
    return "".join(symbol for sight, (symbol, _) in _SYMBOLS.items() if sight in player.sees)


def key_to_symbols(players: Iterable[PlayerInfo]) -> dict[str, str]:
    """What the symbols of these players mean."""
    seen = {sight for player in players for sight in player.sees}
    return dict(meaning for sight, meaning in _SYMBOLS.items() if sight in seen)


def unit(counted: "CountedMatches") -> tuple[str, float]:
    """What a game's time is counted in, and how many steps that is."""
    return ("round", counted.round_length) if counted.round_length else ("step", 1.0)


def match_length(counted: "CountedMatches") -> str:
    """As in "100,000 steps" and "10,000 rounds"."""
    noun, steps = unit(counted)
    amount = counted.manifest.horizon / steps
    return count(round(amount), noun) if amount >= 1 else f"{number(amount)} {noun}s"


def extent(scores: "ScoreTable") -> str:
    """As in "40 of 120 matches of 100,000 steps, with bandit feedback"."""
    manifest = scores.manifest
    so_far = "" if scores.finished == scores.planned else f"{scores.finished:,} of "
    feedback = "" if manifest.feedback == "full" else f", with {manifest.feedback} feedback"
    return f"{so_far}{count(scores.planned, 'match')} of {count(manifest.horizon, 'step')}{feedback}"


def facts(counted: "CountedMatches") -> list[str]:
    """How much of a game counts, and then what it is, the most important first."""
    game = counted.scores.info
    complete = len(counted.repetitions)
    planned = counted.scores.repetitions
    found = [("" if complete == planned else f"{complete:,} of ") + count(planned, "repetition")]
    if complete < planned < (most := counted.manifest.most_repetitions):
        found[0] += f" (up to {most:,})"
    if counted.round_length:
        length = f"{match_length(counted)} of {count(round(counted.round_length, 2), 'step')}"
        found.append(length if game.discount is None else f"about {length} (discount {game.discount})")
    if game.noise and counted.manifest.feedback != "full":
        found.append("Bernoulli rewards" if game.noise == "bernoulli" else f"reward noise {game.noise}")
    states, actions, replies = game.shape
    found.append(f"{count(states, 'state')}, {actions}×{replies} actions")
    return [*found, "first seat only"] if game.seats == "first" else found
