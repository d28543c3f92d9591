"""The candidates that a search may try: agents, and the ranges of their parameters."""

import typing
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import floor, log10
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, Self, Union

from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

from arena.errors import InputError, suggest
from arena.parameters import Search
from arena.registry.catalogue import describe_plugin
from arena.registry.entries import Entry, resolve
from arena.registry.parameters import hint_parts
from arena.registry.plugins import installed

# What each choice of `sees` allows. To know the agent's algorithm counts as seeing only the history.
SIGHTS = {
    "history": {"algorithm"},
    "algorithm": {"algorithm"},
    "policy": {"algorithm", "policy"},
    "model": {"algorithm", "model"},
    "both": {"algorithm", "policy", "model"},
}

Ranges = dict[str, Any]  # Optuna's distributions, by parameter


@dataclass(frozen=True, eq=False)
class Family:
    """An agent as a spec or its package gives it, and the ranges of its parameters."""

    default: Entry
    ranges: Ranges

    @classmethod
    def of(cls, entry: Entry) -> Self:
        """With its parameters that are marked `Search`, and its choices and switches."""
        marked: Ranges = {}
        choices: Ranges = {}
        for name, hint, _ in entry.plugin.signature.parameters.values():
            parts = list(hint_parts(hint))
            own = parts[1] if typing.get_origin(hint) in (Annotated, Union, UnionType) else hint  # not a list's items
            if search := next((part for part in parts if isinstance(part, Search)), None):
                low = search.low
                high = search.high
                log = search.log
                whole = any(part is int for part in parts)
                marked[name] = IntDistribution(int(low), int(high), log) if whole else FloatDistribution(low, high, log)
            elif own is bool:
                choices[name] = CategoricalDistribution((False, True))
            elif typing.get_origin(own) is Literal:
                choices[name] = CategoricalDistribution(typing.get_args(own))
        return cls(entry, marked | choices)

    def member(self, values: dict[str, Any], admits: Callable[[Entry], bool]) -> Entry | None:
        """The agent with these values, rounded so that they are easy to type, unless they are refused."""
        rounded = {name: _rounded(value, self.ranges[name]) for name, value in values.items()}
        try:
            entry = resolve("agent", self.default.source() | {"name": None} | rounded, self.default.folder)
        except InputError:
            return None
        return entry if admits(entry) else None

    def ranges_within(self, admits: Callable[[Entry], bool]) -> Ranges:
        """The ranges, without the choices that a game rules out."""
        ranges = dict(self.ranges)
        for name, span in self.ranges.items():
            if isinstance(span, CategoricalDistribution):
                allowed = [choice for choice in span.choices if self.member({name: choice}, admits)]
                ranges[name] = CategoricalDistribution(allowed or span.choices)
        return ranges

    def starting_point(self, ranges: Ranges) -> dict[str, Any] | None:
        """The default's own values, if they lie within the ranges."""
        values = {name: self.default.parameters[name] for name in ranges}
        return values if all(_holds(ranges[name], value) for name, value in values.items()) else None


def _rounded(value: Any, span: Any) -> Any:
    """To three digits of the value or of its range, whichever is finer, so that a narrow range keeps its detail."""
    if not isinstance(span, FloatDistribution) or span.low == span.high:
        return value
    size = min(abs(value) or span.high - span.low, span.high - span.low)
    return min(max(round(value, 2 - floor(log10(size))), span.low), span.high)


def _holds(span: Any, value: Any) -> bool:
    if isinstance(span, CategoricalDistribution):
        return value in span.choices
    return value is not None and bool(span.low <= value <= span.high)


def sight_needed(entry: Entry) -> str:
    """The least choice of `sees` that allows this adversary."""
    return next(level for level, seen in SIGHTS.items() if entry.sees <= seen)


def adversaries(listed: list[Entry], only: Sequence[str], sight: str, folder: Path) -> list[Family]:
    """Those named in `only`; or else the spec's opponents and every installed agent that needs no setting."""
    if sight not in SIGHTS:
        raise InputError(f'sees is "{sight}", but should be one of {", ".join(SIGHTS)}. {suggest(sight, SIGHTS)}')
    if only:
        entries = [resolve("agent", name, Path()) for name in only]
        for entry in entries:
            if not entry.sees <= SIGHTS[sight]:
                raise InputError(f"{entry.label} sees more than this attack allows. Add --sees {sight_needed(entry)}")
    else:
        pages = [describe_plugin(plugin) for plugin in installed().plugins if plugin.kind == "agent"]
        ready = [p["use"] for p in pages if "problem" not in p and not any(q["required"] for q in p["parameters"])]
        entries = [*listed, *(resolve("agent", name, folder) for name in sorted(ready))]
    distinct = {entry.label: entry for entry in reversed(entries) if entry.sees <= SIGHTS[sight]}
    return [Family.of(entry) for _, entry in sorted(distinct.items())]
