"""Games in JSON: nested lists, in which states may differ in their numbers of actions."""

import json
from array import array
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, cast

import numpy as np

from arena.arrays import Floats, Mask
from arena.errors import InputError, at
from arena.game import checks
from arena.game.checks import TransitionList
from arena.game.files.fields import LABELS, known_fields, tidy
from arena.game.files.numbers import infinity, parse_lone_number, parse_noise, unrounded, unrounded_distribution
from arena.game.model import Game
from arena.limits import check_game_size
from arena.text import read_text

_REPLY = "opponent action"


def read(path: Path) -> Game:
    """The game in a .json file."""
    fields = known_fields(_load(path), required=("rewards", "transitions"), optional=("events",))
    sizes = _sizes(fields["rewards"])
    shape = (len(sizes), max(a for a, _ in sizes), max(b for _, b in sizes))
    check_game_size(*shape)
    labels = {key: _list(fields[key], key) for key in LABELS if key in fields}
    states = _States(shape[0], labels.get("state_labels", []))
    events = fields.get("events", {})
    if not isinstance(events, dict):
        raise InputError("events must be an object that holds one table for each name")
    return Game(
        _table(fields["rewards"], "rewards", sizes, shape),
        unrounded(_transitions(fields["transitions"], sizes, shape, states)),
        start=states.start(fields.get("start", 0)),
        legal=_legal(fields, "legal", [a for a, _ in sizes]),
        opponent_legal=_legal(fields, "opponent_legal", [b for _, b in sizes]),
        deadline=cast(int, _number(fields["deadline"], "deadline")) if "deadline" in fields else None,
        noise=parse_noise(fields["noise"]) if isinstance(fields.get("noise"), str) else fields.get("noise"),
        reward_range=_numbers(_list(fields["reward_range"], "reward_range"), "reward_range")
        if "reward_range" in fields
        else None,
        discount=_number(fields["discount"], "discount") if "discount" in fields else None,
        prior=_number(fields["prior"], "prior") if "prior" in fields else None,
        events={event: _table(table, f"events: {event}", sizes, shape) for event, table in events.items()},
        name=fields.get("name", path.stem),
        state_labels=labels.get("state_labels"),
        action_labels=labels.get("action_labels"),
        opponent_action_labels=labels.get("opponent_action_labels"),
    )


class _States:
    """Reads references to states: by label, or else by number."""

    def __init__(self, count: int, labels: list[Any]) -> None:
        checks.labels(labels or None, count, "state_labels")
        self.count = count
        self.numbers = {tidy(str(label)): s for s, label in enumerate(labels or range(count))}
        if len(self.numbers) < count:
            twice = next(label for s, label in enumerate(labels) if self.numbers[tidy(str(label))] != s)
            raise InputError(f'state_labels has "{twice}" twice')

    def number(self, key: str, place: str) -> int:
        if key not in self.numbers and (key := tidy(key)) not in self.numbers:
            examples = ", ".join(f'"{label}"' for label, _ in zip(self.numbers, range(3), strict=False))
            raise InputError(f'{place}: there is no state "{key[:40]}"; they are called {examples} and so on')
        return self.numbers[key]

    def distribution(self, given: Any, place: str) -> tuple[list[int], list[float]]:
        """The states that have a probability, and those probabilities, from a list, an object or one label."""
        if isinstance(given, str):
            given = {given: 1}
        if isinstance(given, dict):
            ends = place != "start" and "END" not in self.numbers
            states = [checks.END_STATE if ends and key == "END" else self.number(key, place) for key in given]
            return states, _numbers(list(given.values()), place)
        chances = _numbers(_list(given, place, self.count, "state"), place)
        states = [state for state, chance in enumerate(chances) if chance]
        return states, [chances[state] for state in states]

    def start(self, given: Any) -> float | Floats:
        if isinstance(given, str) and (given in self.numbers or not given.isdecimal()):
            return self.number(given, "start")
        if not isinstance(given, list | dict):
            state = _number(given, "start")
            if self.numbers.get(f"{state:.0f}", state) != state:
                raise InputError(f'start: {given} could be a number from 0 or a label. For the label, write "{given}"')
            return state
        states, chances = self.distribution(given, "start")
        return unrounded_distribution(np.bincount(np.array(states, np.int64), chances, self.count).astype(np.float64))


def _load(path: Path) -> dict[str, Any]:
    try:
        document = json.loads(read_text(path), object_pairs_hook=_object, parse_int=_integer)
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno}, column {error.colno}: not valid JSON: {error.msg}") from None
    if not isinstance(document, dict):
        raise InputError('must hold one object, as in {"rewards": ..., "transitions": ...}')
    return {key: value for key, value in document.items() if value is not None}


def _integer(text: str) -> float:
    return int(text) if len(text) < 19 else float(text)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        keys = sorted(key for key, _ in pairs)
        twice = next(key for key, following in pairwise(keys) if key == following)
        raise InputError(f'the key "{twice}" appears twice in one object')
    return found


def _list(value: Any, place: str, length: int | None = None, each: str = "") -> list[Any]:
    if not isinstance(value, list) or not value:
        wanted = f"a list with one item for each {each}" if each else "a list that is not empty"
        raise InputError(f"{place} must be {wanted}, not {json.dumps(value)[:40]}")
    if length is not None and len(value) != length:
        raise InputError(f"{place} has {len(value)} items, but needs {length}: one for each {each}")
    return value


def _number(value: Any, place: str) -> float:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return value
    with at(place):
        return parse_lone_number(value if isinstance(value, str) else json.dumps(value)[:40])


def _numbers(values: list[Any], place: str) -> list[float]:
    if set(map(type, values)) <= {int, float}:
        return values
    return [_number(value, f"{place}[{i}]") for i, value in enumerate(values)]


def _sizes(rewards: Any) -> list[tuple[int, int]]:
    """Each state's numbers of actions and opponent actions."""
    return [
        (len(_list(matrix, f"rewards[{s}]", each="action")), len(_list(matrix[0], f"rewards[{s}][0]", each=_REPLY)))
        for s, matrix in enumerate(_list(rewards, "rewards", each="state"))
    ]


def _lines(table: Any, name: str, sizes: list[tuple[int, int]]) -> Iterator[tuple[int, int, list[Any], str]]:
    """Each s, a, table[s][a] and its place, checked against the shape of the rewards."""
    for s, matrix in enumerate(_list(table, name, len(sizes), "state")):
        for a, line in enumerate(_list(matrix, f"{name}[{s}]", sizes[s][0], "action")):
            place = f"{name}[{s}][{a}]"
            yield s, a, _list(line, place, sizes[s][1], _REPLY), place


def _table(table: Any, name: str, sizes: list[tuple[int, int]], shape: tuple[int, int, int]) -> Floats:
    padded = np.zeros(shape)
    for s, a, line, place in _lines(table, name, sizes):
        values = [infinity(value) or value if isinstance(value, str) else value for value in line]
        padded[s, a, : len(line)] = _numbers(values, place)
    return padded


def _transitions(
    table: Any, sizes: list[tuple[int, int]], shape: tuple[int, int, int], states: _States
) -> TransitionList:
    rows = array("q")
    targets = array("q")
    weights = array("d")
    for s, a, line, place in _lines(table, "transitions", sizes):
        for b, given in enumerate(line):
            successors, chances = states.distribution(given, f"{place}[{b}]")
            rows.extend([(s * shape[1] + a) * shape[2] + b] * len(successors))
            targets.extend(successors)
            weights.extend(chances)
    return TransitionList(np.asarray(rows), np.asarray(targets), np.asarray(weights))


def _legal(fields: dict[str, Any], name: str, counts: list[int]) -> Mask:
    listed = np.arange(max(counts)) < np.array(counts)[:, None]
    return listed & checks.mask(fields.get(name), (len(counts), max(counts)), name)
