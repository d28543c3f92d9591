"""An entry of a spec, which is a plugin with checked parameters: how it is resolved, labelled and built."""

import copy
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from arena.errors import InputError
from arena.game.files import SUFFIXES
from arena.game.model import Game
from arena.loading.imports import Import
from arena.loading.instances import ObjectGroup, Objects, Origin, current
from arena.loading.shared import SHARED
from arena.match.agents import Player, PolicyAgent
from arena.match.checkpoints import Checkpoint, Metric
from arena.match.seat import Seat
from arena.registry.notation import IN_PYTHON, as_table, with_settings
from arena.registry.parameters import leaves, map_leaves, match_keys, spelling, validate
from arena.registry.plugins import Kind, Plugin, installed
from arena.registry.references import find_plugin

# Keys of any game's entry, unless its plugin has such a parameter.
PROTOCOL = ("deadline", "discount", "noise", "reward_range")


@dataclass(frozen=True, eq=False)
class Entry:
    """An agent, game or metric, ready to be built."""

    plugin: Plugin
    use: Any  # as given: a name, "file.py:Name", or the thing itself
    given: dict[str, Any]  # the parameters that the entry sets
    parameters: dict[str, Any]  # all of the plugin's, checked
    folder: Path  # that its paths are relative to
    name: str | None = None
    protocol: dict[str, Any] = field(default_factory=dict)  # the rest of `given`, for `Game.with_protocol`
    objects: Objects | None = None  # whatever it was given as Python objects
    failure: str = ""  # why it could not be loaded, if it only holds the place of such an entry

    @cached_property
    def label(self) -> str:
        """Its `name`, or else its `use` followed by every parameter that it sets."""
        return self.name or with_settings(self.short_use, plain(self.given))

    @property
    def short_use(self) -> str:
        """`use` as text, with a registered name in its registered spelling."""
        keeps = isinstance(self.use, str) and (not self.plugin.package or "/" in self.use)
        return str(self.use) if keeps else self.plugin.name

    @property
    def in_python(self) -> bool:
        """Whether it was given as an object that no name leads to."""
        return not (self.plugin.package or self.plugin.code or self.failure)

    @cached_property
    def sees(self) -> frozenset[str]:
        """What its class declares, and what any agent among its parameters sees."""
        return frozenset(sight for entry in self.family for sight in entry.plugin.sees)

    @cached_property
    def family(self) -> list[Entry]:
        """This entry, and those nested in its parameters."""
        return [
            self,
            *(member for leaf in leaves(self.parameters) if isinstance(leaf, Entry) for member in leaf.family),
        ]

    @cached_property
    def has_users_code(self) -> bool:
        """Whether it is more than bundled plugins with plain parameters."""
        return any(member.plugin.code or member.objects for member in self.family)

    @property
    def origin(self) -> Origin:
        return Origin(self.plugin.code, self.objects)

    def arguments(self) -> dict[str, Any]:
        """The parameters, copied, so that no match can change those of the next."""
        return {
            name: map_leaves(value, _copy if name in self.given else _copy_default)
            for name, value in self.parameters.items()
        }

    def take(self) -> tuple[Entry, Import]:
        """This entry for one more instance, as the import has it that the instance is to come from."""
        instances = current.get()
        if instances is None or not any(self.origin):
            return self, SHARED
        source = instances.reserved.pop(self, None) or instances.take(self.origin)
        return self._found_in(source), source

    def build(self, seat: Seat) -> Player:
        """A fresh agent."""
        own, source = self.take()
        if any(self.origin):
            vars(seat)["_with_own_classes"] = source.with_own_classes
        agent: Player = own.plugin.target(seat, **own.arguments())
        vars(agent).setdefault("seat", seat)
        if any(self.origin) and (instances := current.get()):
            instances.by_agent[id(agent)] = self.origin, source
        return agent

    def hand_back(self, agent: Player) -> None:
        """Make an agent that played as a copy an instance of the class that the user knows."""
        if any(self.origin):
            with suppress(TypeError):  # as for a class with slots
                agent.__class__ = self.plugin.target

    def metric(self) -> Metric:
        """A metric's function, for one match. If it shares code with the agent that it measures, it has its import."""
        instances = current.get()
        if instances is None or not any(self.origin):
            return self.plugin.target  # type: ignore[no-any-return]
        functions: dict[int, Metric] = {}

        def measure(checkpoint: Checkpoint) -> float:
            if (agent := id(checkpoint.agent)) not in functions:
                functions[agent] = self._found_in(instances.beside(agent, self.origin)).plugin.target
            return functions[agent](checkpoint)

        return measure

    def _found_in(self, source: Import) -> Entry:
        if source is SHARED and not self.plugin.code:
            return self
        if self not in source.derived:
            table = self._settings() | (self.objects.values(source) if self.objects else {})
            plugin = self.plugin.found_in(source) if self.plugin.code else self.plugin
            plugin = replace(plugin, target=table.pop("use")) if "use" in table else plugin
            source.derived[self] = replace(self, plugin=plugin, parameters=_check(plugin, table, self.folder))
        made: Entry = source.derived[self]
        return made

    def _settings(self) -> dict[str, Any]:
        """The parameters that the entry sets, with nested entries as they were resolved."""
        nested = {
            name: value for name, value in self.parameters.items() if _holds_entries(value) and name in self.given
        }
        return {name: value for name, value in self.given.items() if name not in self.protocol} | nested

    def table(self) -> dict[str, Any]:
        """What a spec would hold for this entry, in plain data."""
        named = {} if self.name is None else {"name": self.name}
        return {
            "use": f"{IN_PYTHON}{self.short_use}" if self.in_python else self.short_use,
            **named,
            **plain(self.given),
        }

    def source(self) -> dict[str, Any]:
        """What `resolve` makes this entry from."""
        return {"use": self.use, "name": self.name, **self.given}

    def __reduce__(self) -> tuple[Any, ...]:
        if self.failure:
            return unloadable, (self.source(), self.folder, self.failure)
        table = self.source() | self._settings()
        if self.objects is None:
            return resolve, (self.plugin.kind, table, self.folder)
        rest = {key: value for key, value in table.items() if key not in self.objects.values(SHARED)}
        return _received, (self.plugin.kind, rest, self.folder, self.objects.group, self.objects.index)


def _received(kind: Kind, table: dict[str, Any], folder: Path, group: ObjectGroup, index: int) -> Entry:
    """In a worker. Its parameters are checked against the classes that came with them."""
    table = table | group.values[index]
    plugin = find_plugin(kind, table["use"], folder)
    plugin = plugin.found_in(group.spare[0]) if plugin.code else plugin
    return replace(_entry(plugin, table, folder), objects=Objects(group, index))


def unloadable(value: Any, folder: Path, failure: str) -> Entry:
    """What holds the place of an agent that cannot be loaded. It never plays."""
    table = as_table(value)
    use = table.pop("use")
    name = table.pop("name", None)
    plugin = Plugin("agent", use if isinstance(use, str) else plain(use), PolicyAgent)
    return Entry(plugin, plugin.name, plain(table), {}, folder, name, failure=failure)


def resolve(kind: Kind, value: Any, folder: Path) -> Entry:
    """Check an entry: a name, `file.py:Name`, a table with `use`, or the class, function or Game itself."""
    if isinstance(value, Entry):
        return value
    table = as_table(value)
    folder = folder.absolute()
    use = table["use"]
    name = table.get("name")
    if name is not None and not (isinstance(name, str) and name.strip()):
        raise InputError(f"name must be text that is not empty, not {name!r}")
    if kind == "game" and is_game_file(use, folder):
        table = {"path": os.fspath(use), **table, "use": "file", "name": name or os.fspath(use)}
    return _entry(find_plugin(kind, table["use"], folder), table, folder)


def _entry(plugin: Plugin, table: dict[str, Any], folder: Path) -> Entry:
    use = table.pop("use")
    name = table.pop("name", None)
    protocol = _protocol_of(plugin, table) if plugin.kind == "game" else {}
    parameters = _check(plugin, {key: table[key] for key in table if not spelling(str(key), protocol)}, folder)
    given = match_keys(table, parameters | protocol, str)
    values = {
        key: given[key]
        for key, checked in parameters.items()
        if key in given and not _holds_entries(checked) and not all(map(_is_data, leaves(given[key])))
    }
    if not isinstance(use, str | Game) and (plugin.entry_point or not plugin.package):
        values["use"] = use
    objects = Objects(ObjectGroup([values], plugin.code.files if plugin.code else ())) if values else None
    return Entry(plugin, use, given, parameters, folder, name, protocol, objects)


def is_game_file(use: Any, folder: Path) -> bool:
    """Whether `use` is meant as a game's file, even if its suffix is not one that can be read."""
    if not isinstance(use, str):
        return isinstance(use, os.PathLike)
    if use.lower().endswith(SUFFIXES):
        return True
    return not (use.lower().endswith(".py") or installed().named(use)) and os.path.isfile(folder / use)


def _protocol_of(plugin: Plugin, table: dict[str, Any]) -> dict[str, Any]:
    if any(spelling(str(key), ["horizon"]) for key in table):
        raise InputError(
            '"horizon" is the number of steps in a match, and belongs at the top of the spec. '
            "To end each round of the game after H steps, write deadline = H"
        )
    free = [name for name in PROTOCOL if name not in plugin.signature.parameters]
    given = {name: _number(plain(value)) for key, value in table.items() if (name := spelling(str(key), PROTOCOL))}
    if given.get("discount") == 1 and "discount" not in free:
        try:
            validate(plugin.signature.parameters["discount"].hint, 1, "discount")
        except InputError:  # discount = 1 turns off any game's discount, even where the plugin's own must be less
            free.append("discount")
    return {name: value for name, value in given.items() if name in free}


def _number(value: Any) -> Any:
    """Text that spells a number is that number, as it is for a plugin's parameter."""
    with suppress(ValueError):
        return float(value) if isinstance(value, str) else value
    return value


def _check(plugin: Plugin, table: dict[str, Any], folder: Path) -> dict[str, Any]:
    if plugin.kind == "metric":
        return match_keys(table, (), lambda key: f'a metric takes no "{key}"')
    also = PROTOCOL if plugin.kind == "game" else ()
    return plugin.signature.check(table, folder, lambda inner, nested: resolve(inner, nested, folder), also)


def copy_together(entries: Iterable[Entry]) -> None:
    """Have these entries' objects copied together, so that what they share in Python they share in each copy."""
    members = [member for entry in entries for member in entry.family]
    parts = [objects for objects in dict.fromkeys(member.objects for member in members) if objects]
    parts = [objects for objects in parts if not objects.group.is_copied]
    whole = (name for member in members if member.plugin.code for name in member.plugin.code.files)
    group = ObjectGroup([objects.values(SHARED) for objects in parts], whole)
    for index, objects in enumerate(parts):
        objects.group = group
        objects.index = index


def _holds_entries(value: Any) -> bool:
    return any(isinstance(leaf, Entry) for leaf in leaves(value))


def _is_data(leaf: Any) -> bool:
    if isinstance(leaf, np.ndarray):
        return bool(leaf.dtype != object)
    return type(leaf) in (str, int, float, bool) or isinstance(leaf, Path | Game | np.generic | None)


def _copy(leaf: Any) -> Any:
    return leaf if isinstance(leaf, Entry | Game | str | int | float | Path | None) else copy.deepcopy(leaf)


def _copy_default(leaf: Any) -> Any:
    return leaf.copy() if isinstance(leaf, np.ndarray | set) else leaf  # anything else may be a sentinel


def plain(value: Any) -> Any:
    """A parameter's value in the plain data that a spec can hold."""
    return map_leaves(value, _plain)


def _plain(leaf: Any) -> Any:
    if isinstance(leaf, Entry):
        return leaf.table()
    if isinstance(leaf, Enum):
        return leaf.value if isinstance(leaf, int | str) else leaf.name
    if isinstance(leaf, np.ndarray | np.generic):
        return leaf.tolist()
    if isinstance(leaf, os.PathLike):
        return os.fspath(leaf)
    return leaf if isinstance(leaf, str | int | float | None) else getattr(leaf, "__name__", repr(leaf))
