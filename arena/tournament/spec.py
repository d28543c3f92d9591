"""Reads and checks a spec."""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import MISSING, dataclass, fields
from pathlib import Path
from typing import Annotated, Any

from annotated_types import Interval

from arena.errors import InputError, at, suggest
from arena.limits import MAX_CHECKPOINTS, MAX_GAMES, MAX_HORIZON, MAX_PLAYERS
from arena.match.seat import Feedback
from arena.parameters import Count, Positive
from arena.registry.entries import Entry, plain
from arena.registry.games import check_noise
from arena.registry.parameters import match_keys, validate
from arena.store.manifest import PairingRule, RankingFigure, Seeds
from arena.text import check_extent, parse_toml, read_text, spec_text
from arena.tournament.entries import EntryReader, SpecEntry


@dataclass(frozen=True)
class Settings:
    horizon: Annotated[int, Interval(ge=1, le=MAX_HORIZON)]
    repetitions: Count = 10  # of all the seeds
    max_repetitions: Count | None = None
    seed: int = 0
    pairings: PairingRule = "round-robin"
    feedback: Feedback = "full"
    self_play: bool = False
    rank_by: RankingFigure | None = None
    checkpoints: Annotated[int, Interval(ge=1, le=MAX_CHECKPOINTS)] = 100
    timeout: Positive = 300.0  # seconds for one call into a plugin
    memory: Positive | None = None  # gigabytes for one worker
    budget: Positive | None = None  # processor seconds for one side in a match

    @classmethod
    def check(cls, given: Mapping[str, Any]) -> Settings:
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


SpecSource = str | os.PathLike[str] | Mapping[str, Any]

_LISTS = ("games", "agents", "opponents", "metrics")
_KEYS = (*(setting.name for setting in fields(Settings)), *_LISTS, "folder")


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
    seeds: Seeds
    keep_going: bool
    names_metrics: bool  # if not, they are all that are installed, and a stored match may lack some

    @property
    def players(self) -> list[SpecEntry]:
        return self.agents + self.opponents


def read_spec(source: SpecSource, *, needs_rivals: bool = True, keep_going: bool = False) -> Spec:
    """The spec in a TOML file, or in a dict of the same form.

    With `keep_going`, a player that cannot be loaded is not refused, and its entry has a `failure`.
    """
    spec = _read(source, keep_going)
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


def _read(source: SpecSource, keep_going: bool) -> Spec:
    if isinstance(source, Mapping):
        with at("spec"):
            check_extent(dict(source))
            return _check(source, "tournament", "spec", None, Path.cwd(), keep_going)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"a spec is the path of a TOML file or a dict, not {source!r:.60}")
    path = Path(source)
    with at(path):
        if not path.exists() and (siblings := [sibling.name for sibling in path.parent.glob("*.toml")]):
            raise InputError(f"there is no such file. {suggest(path.name, siblings)}")
        text = read_text(path)
        return _check(_parse(text), path.stem, str(path), text, path.parent.absolute(), keep_going)


def _parse(text: str) -> dict[str, Any]:
    try:
        return parse_toml(text)
    except tomllib.TOMLDecodeError as error:
        number = str(error).partition("(at line ")[2].partition(",")[0]
        line = "\n    " + text.split("\n")[int(number) - 1].strip()[:100] if number else ""
        raise InputError(f"this is not valid TOML: {error}. {_TOML_RULES}{line}") from None


_TOML_RULES = 'Write key = value, with text in straight "quotes", numbers as 100_000 or 0.5, and true or false'


def _check(
    document: Mapping[str, Any], name: str, origin: str, text: str | None, folder: Path, keep_going: bool
) -> Spec:
    given = match_keys(document, _KEYS, lambda key: f'a spec has no key "{key}". {suggest(key, _KEYS)}')
    folder /= validate(Path, given.pop("folder", "."), "folder")
    timeout = validate(Positive, _ungrouped(given.get("timeout", Settings.timeout)), "timeout")
    reader = EntryReader(folder, timeout, keep_going, _KEYS)
    with reader.loading():
        games = reader.read("games", "game", _as_list(given.get("games", [])), MAX_GAMES)
        agents = reader.read("agents", "agent", _as_list(given.get("agents", [])), MAX_PLAYERS)
        opponents = reader.read("opponents", "agent", _as_list(given.get("opponents", [])), MAX_PLAYERS - len(agents))
        metrics = reader.read_metrics(_as_list(given["metrics"]) if "metrics" in given else None)
    settings, seeds = _settings(given)
    for key, found, example in (("games", games, "random"), ("agents", agents, "psrl-zsg")):
        if not found:
            raise InputError(f'there are no {key}. Add a line such as {key} = ["{example}"]')
    for listed in games:
        with at(listed.place):
            check_noise(listed.entry, settings.feedback)
    _check_labels(games)
    _check_labels(agents + opponents)
    if text is None:
        lists = {"games": games, "agents": agents, "opponents": opponents}
        tables = {key: [_table(listed) for listed in found] for key, found in lists.items()}
        values = {
            key: plain(given[key]) if seeds.further else getattr(settings, key) for key in given if key not in _LISTS
        }
        text = spec_text(values | tables)
    return Spec(
        name, origin, text, folder, settings, games, agents, opponents, metrics, seeds, keep_going, "metrics" in given
    )


def _settings(given: dict[str, Any]) -> tuple[Settings, Seeds]:
    """Several seeds each have `repetitions`, or each its own number of them, as in a merged folder."""
    if not isinstance(given.get("seed"), list | tuple):
        settings = Settings.check(given)
        return settings, Seeds(settings.seed, settings.repetitions)
    seeds = validate(list[int], given["seed"], "seed")
    counts = validate(list[Count], _as_list(given.get("repetitions", Settings.repetitions)), "repetitions")
    counts *= len(seeds) if len(counts) == 1 else 1
    if len(set(seeds)) != len(counts) or len(seeds) != len(counts) or not seeds or "max_repetitions" in given:
        raise InputError(
            "a list of seeds needs different seeds, `repetitions` for all or for each, and no max_repetitions"
        )
    settings = Settings.check(given | {"seed": seeds[0], "repetitions": sum(counts)})
    return settings, Seeds(seeds[0], sum(counts), [list(pair) for pair in zip(seeds[1:], counts[1:], strict=True)])


def _table(listed: SpecEntry) -> dict[str, Any]:
    return listed.entry.table() | {"seats": listed.seats, "latex": listed.latex}


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _check_labels(entries: list[SpecEntry]) -> None:
    places: dict[str, str] = {}
    for entry, place, *_ in entries:
        if entry.label in places:
            raise InputError(
                f'{place}: the label "{entry.label}" is already used by {places[entry.label]}. '
                f'Give one of them a name, as in {{ use = "{entry.short_use}", name = "another" }}'
            )
        places[entry.label] = place
