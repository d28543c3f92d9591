"""What `arena list` says of plugins, as plain data."""

import json
import re
import types
import typing
from dataclasses import fields, is_dataclass
from enum import Enum
from pathlib import Path
from typing import Any

import annotated_types

from arena.errors import InputError
from arena.parameters import Nested
from arena.registry.entries import plain
from arena.registry.parameters import REQUIRED, Parameter, map_leaves
from arena.registry.plugins import Kind, Plugin, installed, qualified
from arena.registry.references import find_plugin, find_reference, target_in

_BOUNDS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}


def look_up(name: str) -> list[Plugin]:
    """The plugins of any kind that a name or `file.py:Name` refers to."""
    if reference := find_reference(name, Path.cwd()):
        target = target_in(*reference)
        kind: Kind = "agent" if isinstance(target, type) else "game"
        return [find_plugin(kind, name, Path.cwd())]
    if found := installed().named(name):
        return found
    raise InputError(installed().unknown(name))


def describe_plugin(plugin: Plugin) -> dict[str, Any]:
    """One plugin. `use` is what a spec has to write."""
    clashes = plugin.package and len(installed().named(plugin.name, plugin.kind)) > 1
    page: dict[str, Any] = {
        "name": plugin.name,
        "use": qualified(plugin) if clashes else plugin.name,
        "kind": plugin.kind,
        "package": plugin.package,
        "version": plugin.version,
        "summary": " ".join(re.split(r"\n\s*\n", plugin.manual)[0].split()),
        "manual": plugin.manual,
    }
    if plugin.kind == "agent":
        page |= {"base": plugin.base, "sees": sorted(plugin.sees)}
    try:
        parameters = [] if plugin.kind == "metric" else plugin.signature.parameters.values()
    except InputError as error:
        return page | {"parameters": [], "problem": str(error)}
    return page | {"parameters": [_parameter(parameter) for parameter in parameters]}


def _parameter(parameter: Parameter) -> dict[str, Any]:
    required = parameter.default is REQUIRED
    default = None if required else map_leaves(parameter.default, _as_in_spec)
    return {"name": parameter.name, "type": _type(parameter.hint), "required": required, "default": default}


def _as_in_spec(value: Any) -> Any:
    if isinstance(value, Enum):
        return value.value if isinstance(value.value, str) else value.name
    if is_dataclass(value) and not isinstance(value, type):
        return {field.name: map_leaves(getattr(value, field.name), _as_in_spec) for field in fields(value)}
    return plain(value)


def _type(hint: Any) -> str:
    if isinstance(hint, NameError):
        return str(hint.name)
    if isinstance(hint, type) and issubclass(hint, Enum):
        return " or ".join(json.dumps(_as_in_spec(member)) for member in hint)
    if is_dataclass(hint):
        return f"a table of {', '.join(field.name for field in fields(hint))}"
    if hint is type(None):
        return '"none"'
    origin = typing.get_origin(hint)
    arguments = typing.get_args(hint)
    if origin is typing.Annotated:
        if nested := [mark for mark in arguments if isinstance(mark, Nested)]:
            return nested[0].kind
        marks = [mark for mark in arguments[1:] if type(mark).__module__ == annotated_types.__name__]
        bounds = [(sign, getattr(mark, name, None)) for mark in marks for name, sign in _BOUNDS.items()]
        limits = " and ".join(f"{sign} {bound:g}" for sign, bound in bounds if isinstance(bound, int | float))
        return f"{_type(arguments[0])} {limits}".strip()
    if origin is typing.Literal:
        return " or ".join(json.dumps("none" if choice is None else _as_in_spec(choice)) for choice in arguments)
    if origin in (typing.Union, types.UnionType):
        return " or ".join(_type(choice) for choice in arguments)
    if arguments:
        return f"{_type(origin)}[{', '.join(_type(inner) for inner in arguments if inner is not ...)}]"
    return str(getattr(hint, "__name__", hint)).replace("tuple", "list")
