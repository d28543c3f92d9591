"""Reads a spec's lists of entries, with their sweeps and patterns, and names all that cannot be loaded."""

import glob
import itertools
import math
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from arena.errors import InputError, at
from arena.limits import MAX_GAMES, MAX_PLAYERS
from arena.loading.imports import import_timeout
from arena.registry.entries import Entry, plain, resolve, unloadable
from arena.registry.notation import as_table, with_settings
from arena.registry.parameters import spelling, validate
from arena.registry.plugins import Kind, installed
from arena.workers.trial import import_failures

Seats = Literal["both", "first"]


class SpecEntry(NamedTuple):
    """An entry, and where the spec has it."""

    entry: Entry
    place: str
    seats: Seats | None
    latex: str | None
    swept: dict[str, Any]  # this entry's value of each parameter that is swept


class EntryReader:
    """`keys` are those that belong at the top of a spec."""

    def __init__(self, folder: Path, timeout: float, keep_going: bool, keys: Collection[str]) -> None:
        self._folder = folder
        self._timeout = timeout
        self._keep_going = keep_going
        self._keys = keys
        self._problems: dict[str, list[str]] = {}  # the places of each

    @contextmanager
    def loading(self) -> Iterator[None]:
        """Limit the time of each import. On leaving, raise one error for all the entries that were refused."""
        token = import_timeout.set(self._timeout)
        try:
            yield
        finally:
            import_timeout.reset(token)
        lines = [f"{', '.join(places)}: {problem}" for problem, places in self._problems.items()]
        if len(lines) > 1:
            raise InputError(
                "\n\n".join([f"{sum(map(len, self._problems.values()))} entries cannot be loaded.", *lines])
            )
        if lines:
            raise InputError(lines[0])

    def read(self, key: str, kind: Kind, values: list[Any], limit: int) -> list[SpecEntry]:
        wanted: list[tuple[str, dict[str, Any], list[str]]] = []
        for i, value in enumerate(values):
            with self._noting(place := f"{key}[{i}]"):
                for table in _by_pattern(as_table(value), self._folder):
                    wanted += [(place, *variant) for variant in _sweep(table, limit - len(wanted))]
        may_fail = self._keep_going and kind == "agent"
        # An import can also crash, or hang in C. If the others are to go on, it is first tried in another process.
        failures = (
            import_failures([table["use"] for _, table, _ in wanted], self._folder, self._timeout) if may_fail else {}
        )
        listed = []
        for place, table, swept in wanted:
            with self._noting(place):
                seats = validate(Seats, table.pop("seats"), "seats") if kind == "game" and "seats" in table else None
                latex = validate(str, table.pop("latex"), "latex") if "latex" in table else None
                entry = self._resolve(kind, table, failures if may_fail else None)
                own = {name: plain(value) for name, value in entry.given.items() if spelling(name, swept)}
                listed.append(SpecEntry(entry, place, seats, latex, own))
        return listed

    def read_metrics(self, values: list[Any] | None) -> list[Entry]:
        with self._noting(""):
            return resolve_metrics(values, self._folder)
        return []

    def _resolve(self, kind: Kind, table: dict[str, Any], failures: dict[str, str] | None) -> Entry:
        """Without `failures`, an entry that cannot be loaded is refused."""
        try:
            if failures and isinstance(table["use"], str) and table["use"] in failures:
                raise InputError(failures[table["use"]])
            return resolve(kind, table, self._folder)
        except InputError as error:
            for stray in (name for name in table if f'no parameter "{name}"' in str(error)):
                if spelling(stray, self._keys):
                    raise InputError(f'"{stray}" belongs at the top of the spec, above every [[table]]') from None
            if failures is None:
                raise
            return unloadable(table, self._folder, str(error))

    @contextmanager
    def _noting(self, place: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            own, _, problem = (place, "", str(error)) if place else str(error).partition(": ")
            places = self._problems.setdefault(problem, [])
            places += [own] * (own not in places)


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


def _by_pattern(table: dict[str, Any], folder: Path) -> Iterator[dict[str, Any]]:
    """An entry such as "subs/*/bot.py:Bot" is one for each file, labelled by what the stars matched."""
    pattern, _, name = table["use"].rpartition(":") if isinstance(table["use"], str) else ("", "", "")
    if "*" not in pattern or not pattern.lower().endswith(".py"):
        yield table
        return
    pieces = re.split(r"\*+", Path(pattern.strip()).expanduser().as_posix())
    files = sorted(Path(file).as_posix() for file in glob.glob("*".join(map(glob.escape, pieces)), root_dir=folder))
    files = [file for file in files if not (file.endswith("__init__.py") and "/" not in pieces[-1])]
    if not files:
        raise InputError(f'no file matches "{pattern}" in {folder}')
    for file in files:
        matched = re.fullmatch("([^/]*)".join(map(re.escape, pieces)), file, re.IGNORECASE)
        label = "/".join(matched.groups()) if matched else file
        yield table | {"use": f"{file}:{name}", "name": f"{table['name']} {label}" if "name" in table else label}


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
