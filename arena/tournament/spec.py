"""Reads and checks a spec."""

import itertools
import math
import os
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import MISSING, dataclass, fields, replace
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from annotated_types import Interval

from arena.errors import InputError, at, suggest
from arena.limits import MAX_CHECKPOINTS, MAX_GAMES, MAX_HORIZON, MAX_PLAYERS
from arena.match.seat import Feedback
from arena.parameters import Count, Positive
from arena.registry.entries import Entry, plain, resolve
from arena.registry.notation import as_table, with_settings
from arena.registry.parameters import match_keys, spelling, validate
from arena.registry.plugins import Kind, installed
from arena.store.manifest import PairingRule, RankingFigure
from arena.text import check_extent, parse_toml, read_text, spec_text


@dataclass(frozen=True)
class Settings:
    horizon: Annotated[int, Interval(ge=1, le=MAX_HORIZON)]
    repetitions: Count = 10
    max_repetitions: Count | None = None
    seed: int = 0
    pairings: PairingRule = "round-robin"
    feedback: Feedback = "full"
    self_play: bool = False
    rank_by: RankingFigure | None = None
    checkpoints: Annotated[int, Interval(ge=1, le=MAX_CHECKPOINTS)] = 100
    timeout: Positive = 300.0  # seconds for one call into a plugin
    memory: Positive | None = None  # gigabytes for one worker

    @classmethod
    def check(cls, given: Mapping[str, Any]) -> "Settings":
        """The settings among a spec's keys."""
        values = {}
        for setting in fields(cls):
            if setting.name in given:
                values[setting.name] = validate(setting.type, _ungrouped(given[setting.name]), setting.name)
            elif setting.default is MISSING:
                raise InputError(
                    '"horizon", the number of steps in a match, is missing. Add horizon = 100_000 at the top'
                )
        settings = cls(**values)
        if (settings.max_repetitions or settings.repetitions) < settings.repetitions:
            raise InputError(
                f"max_repetitions is {settings.max_repetitions}, but should be at least repetitions, "
                f"which is {settings.repetitions}"
            )
        return settings


def _ungrouped(value: Any) -> Any:
    """A number written as text, such as "1e6", as a number. Anything else is left to be checked."""
    try:
        return float(value) if isinstance(value, str) and "e" in value.lower() else value
    except ValueError:
        return value


def resolve_metrics(given: list[Any] | None, folder: Path) -> list[Entry]:
    """The metrics asked for; by default all that are installed."""
    if given is None:
        given = sorted({plugin.name for plugin in installed().plugins if plugin.kind == "metric"})
    metrics: dict[str, Entry] = {}
    for i, value in enumerate(given):
        with at(f"metrics[{i}]"):
            entry = resolve("metric", value, folder)
            entry = replace(entry, name=entry.name or entry.plugin.name)
            if entry.label in metrics:
                raise InputError(f'"{entry.label}" is there twice. Give one of them a name')
            metrics[entry.label] = entry
    return list(metrics.values())


Seats = Literal["both", "first"]
SpecSource = str | os.PathLike[str] | Mapping[str, Any]

_LISTS = ("games", "agents", "opponents", "metrics")
_KEYS = (*(setting.name for setting in fields(Settings)), *_LISTS)


class SpecEntry(NamedTuple):
    """An entry, and where the spec has it."""

    entry: Entry
    place: str
    seats: Seats | None
    latex: str | None
    swept: dict[str, Any]  # this entry's value of each parameter that is swept


@dataclass(frozen=True)
class Spec:
    name: str
    origin: str  # begins its error messages
    text: str
    folder: Path
    settings: Settings
    games: list[SpecEntry]
    agents: list[SpecEntry]
    opponents: list[SpecEntry]
    metrics: list[Entry]
    names_metrics: bool  # if not, they are all that are installed, and a stored match may lack some

    @property
    def players(self) -> list[SpecEntry]:
        return self.agents + self.opponents


def read_spec(source: SpecSource, *, needs_rivals: bool = True) -> Spec:
    """The spec in a TOML file, or in a dict of the same form."""
    spec = _read(source)
    if needs_rivals:
        with at(spec.origin):
            _check_rivals(spec)
    return spec


def _check_rivals(spec: Spec) -> None:
    rule = spec.settings.pairings
    if rule == "self-play" and spec.opponents:
        raise InputError(
            'under pairings = "self-play" the opponents would never play. Remove them, or set self_play = true'
        )
    if rule == "gauntlet" and not spec.opponents:
        raise InputError('under pairings = "gauntlet" agents meet only the opponents. Add opponents = ["uniform"]')
    if rule == "round-robin" and len(spec.players) == 1 and not spec.settings.self_play:
        raise InputError('the one agent has no rival. Add opponents = ["uniform"], or self_play = true')


def _read(source: SpecSource) -> Spec:
    if isinstance(source, Mapping):
        with at("spec"):
            check_extent(dict(source))
            return _check(source, "tournament", "spec", None, Path.cwd())
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"a spec is the path of a TOML file or a dict, not {source!r:.60}")
    path = Path(source)
    with at(path):
        if not path.exists() and (siblings := [sibling.name for sibling in path.parent.glob("*.toml")]):
            raise InputError(f"there is no such file. {suggest(path.name, siblings)}")
        text = read_text(path)
        return _check(_parse(text), path.stem, str(path), text, path.parent.absolute())


def _parse(text: str) -> dict[str, Any]:
    try:
        return parse_toml(text)
    except tomllib.TOMLDecodeError as error:
        number = str(error).partition("(at line ")[2].partition(",")[0]
        line = "\n    " + text.split("\n")[int(number) - 1].strip()[:100] if number else ""
        raise InputError(f"this is not valid TOML: {error}. {_TOML_RULES}{line}") from None


_TOML_RULES = 'Write key = value, with text in straight "quotes", numbers as 100_000 or 0.5, and true or false'


def _check(document: Mapping[str, Any], name: str, origin: str, text: str | None, folder: Path) -> Spec:
    given = match_keys(document, _KEYS, lambda key: f'a spec has no key "{key}". {suggest(key, _KEYS)}')
    games = _entries(given, "games", "game", folder, MAX_GAMES)
    agents = _entries(given, "agents", "agent", folder, MAX_PLAYERS)
    opponents = _entries(given, "opponents", "agent", folder, MAX_PLAYERS - len(agents))
    settings = Settings.check(given)
    for key, found, example in (("games", games, "random"), ("agents", agents, "psrl-zsg")):
        if not found:
            raise InputError(f'there are no {key}. Add a line such as {key} = ["{example}"]')
    _check_labels(games)
    _check_labels(agents + opponents)
    metrics = resolve_metrics(_as_list(given["metrics"]) if "metrics" in given else None, folder)
    if text is None:
        lists = {"games": games, "agents": agents, "opponents": opponents}
        tables = {key: [_table(listed) for listed in found] for key, found in lists.items()}
        text = spec_text({key: getattr(settings, key) for key in given if key not in _LISTS} | tables)
    return Spec(name, origin, text, folder, settings, games, agents, opponents, metrics, "metrics" in given)


def _table(listed: SpecEntry) -> dict[str, Any]:
    return listed.entry.table() | {"seats": listed.seats, "latex": listed.latex}


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _entries(given: Mapping[str, Any], key: str, kind: Kind, folder: Path, limit: int) -> list[SpecEntry]:
    listed: list[SpecEntry] = []
    for i, value in enumerate(_as_list(given.get(key, []))):
        with at(place := f"{key}[{i}]"):
            table = as_table(value)
            seats = validate(Seats, table.pop("seats"), "seats") if kind == "game" and "seats" in table else None
            latex = validate(str, table.pop("latex"), "latex") if "latex" in table else None
            try:
                for variant, keys in _sweep(table, limit - len(listed)):
                    entry = resolve(kind, variant, folder)
                    swept = {name: plain(value) for name, value in entry.given.items() if spelling(name, keys)}
                    listed.append(SpecEntry(entry, place, seats, latex, swept))
            except InputError as error:
                for stray in (name for name in table if f'no parameter "{name}"' in str(error)):
                    if spelling(stray, _KEYS):
                        raise InputError(f'"{stray}" belongs at the top of the spec, above every [[table]]') from None
                raise
    return listed


def _sweep(table: dict[str, Any], room: int) -> Iterator[tuple[dict[str, Any], list[str]]]:
    """Each table that a sweep stands for, with the keys that are swept."""
    sweep = table.pop("sweep", {})
    if not isinstance(sweep, Mapping):
        raise InputError("sweep must be a table of lists, as in sweep = { explore = [0.05, 0.2] }")
    for name, values in sweep.items():
        if not isinstance(values, list | tuple | range | np.ndarray) or not len(values):
            raise InputError(f"sweep: {name} must be a list with at least one value")
        if name in table:
            raise InputError(f'"{name}" is both set and swept')
    if (count := math.prod(map(len, sweep.values()))) > room:
        raise InputError(
            f"this makes {count:,} more entries, and there is room for {room:,}: "
            f"the limits are {MAX_PLAYERS} agents and opponents, and {MAX_GAMES:,} games"
        )
    for values in itertools.product(*sweep.values()):
        chosen = dict(zip(sweep, values, strict=True))
        named = {"name": with_settings(table["name"], plain(chosen))} if isinstance(table.get("name"), str) else {}
        yield table | chosen | named, list(chosen)


def _check_labels(entries: list[SpecEntry]) -> None:
    places: dict[str, str] = {}
    for entry, place, *_ in entries:
        if entry.label in places:
            raise InputError(
                f'{place}: the label "{entry.label}" is already used by {places[entry.label]}. '
                f'Give one of them a name, as in {{ use = "{entry.short_use}", name = "another" }}'
            )
        places[entry.label] = place
