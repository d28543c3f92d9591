"""A plugin's keyword-only parameters, and the checks on the keys and values that users write."""

import collections.abc
import inspect
import math
import typing
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import is_dataclass
from enum import Enum
from functools import lru_cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from pydantic import ConfigDict, TypeAdapter, ValidationError

from arena.errors import InputError, at, suggest
from arena.loading.files import locate
from arena.parameters import Nested, signature_of
from arena.text import check_extent

Resolver = Callable[[Any, Any], Any]  # turns a nested entry of a kind into its checked form

_USUAL_NAMES = vars(typing) | vars(collections.abc) | {"Path": Path}
_MOST_ADAPTERS = 2000
_adapters: dict[int, tuple[Any, TypeAdapter[Any]]] = {}


def match_keys(given: Mapping[Any, Any], known: Collection[str], unknown: Callable[[str], str]) -> dict[str, Any]:
    """`given` under the `known` spelling of each key. Letter case, and - for _, make no difference."""
    matched: dict[str, Any] = {}
    for key, value in given.items():
        name = spelling(str(key), known)
        if name is None:
            raise InputError(unknown(str(key)))
        if name in matched:
            raise InputError(f'"{name}" is given twice')
        matched[name] = value
    return matched


def spelling(word: str, known: Collection[str]) -> str | None:
    """The one of the `known` words that `word` is a way to type."""
    alike = [word] if word in known else [name for name in known if fold(name) == fold(word)]
    return alike[0] if len(alike) == 1 else None


@lru_cache(4096)
def fold(name: str) -> str:
    """A name without the differences that typing brings."""
    return name.strip().casefold().replace("_", "-").replace(" ", "-")


def validate(hint: Any, value: Any, place: str, resolve: Resolver | None = None) -> Any:
    """`value` as the type that `hint` names."""
    with at(place):
        check_extent(value)
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) and not _takes_arrays(hint) else value
    try:
        (checked,) = _adapter(hint).validate_python([_as_meant(hint, value)], context=resolve)
    except ValidationError as error:
        raise InputError(_explain(error, place, value, hint)) from None
    if isinstance(value, bool) and not isinstance(checked, bool):
        raise InputError(f"{place} is {str(value).lower()}, but should be a number")
    if any(isinstance(leaf, float) and math.isnan(leaf) for leaf in leaves(checked)):
        raise InputError(f"{place} holds nan, which is not a number")
    return checked


def _explain(error: ValidationError, place: str, value: Any, hint: Any) -> str:
    problems = error.errors()
    problem = max(problems, key=lambda found: (len(found["loc"]), not found["type"].endswith("_type")))
    if problem["type"] in ("unexpected_keyword_argument", "extra_forbidden"):
        return f'{place} has no field "{problem["loc"][-1]}"'
    place += "".join(f"[{step}]" for step in problem["loc"][1:] if isinstance(step, int))
    if problem["type"] == "missing":
        return f'{place} needs the field "{problem["loc"][-1]}"'
    if isinstance(cause := problem.get("ctx", {}).get("error"), InputError):
        return f"{place}: {cause}"
    if problem["type"] == "enum" and (words := [f'"{word}"' for word in choices_of(hint)]):
        problem["msg"] = f"should be {' or '.join(words)}"
    demand = problem["msg"].replace("Input should", "should").partition(", unable to")[0]
    return f"{place} is {problem.get('input', value)!r:.80}, but {demand[0].lower()}{demand[1:]}"


def _adapter(hint: Any) -> TypeAdapter[Any]:
    if len(_adapters) > _MOST_ADAPTERS:  # each copy of a file has hints of its own
        _adapters.clear()
    if id(hint) not in _adapters:  # by identity, as a hint can hold anything
        config = ConfigDict(allow_inf_nan=False, arbitrary_types_allowed=True, extra="forbid")
        _adapters[id(hint)] = hint, TypeAdapter(list[hint], config=config)  # a bare dataclass would take no config
    return _adapters[id(hint)][1]


def hint_parts(hint: Any) -> Iterator[Any]:
    """A hint and everything inside it."""
    yield hint
    for inner in typing.get_args(hint):
        yield from hint_parts(inner)


def _takes_arrays(hint: Any) -> bool:
    return hint is Any or any(part is np.ndarray or typing.get_origin(part) is np.ndarray for part in hint_parts(hint))


def choices_of(hint: Any) -> dict[str, Any]:
    """What each word stands for that a hint offers: its literals, and the names of its enums' members."""
    choices: dict[str, Any] = {}
    for part in hint_parts(hint):
        if isinstance(part, type) and issubclass(part, Enum):
            choices |= part.__members__
            choices |= {member.value: member for member in part if isinstance(member.value, str)}
        elif isinstance(part, str):
            choices[part] = part
    return choices


def _as_meant(hint: Any, value: Any) -> Any:
    """TOML has neither enums nor None, so a spec names them by words."""
    if type(value) is list and typing.get_origin(hint) is not None:
        return [_as_meant(hint, item) for item in value]
    records = (part for part in hint_parts(hint) if isinstance(part, type) and is_dataclass(part))
    if type(value) is dict and (record := next(records, None)):
        hints = typing.get_type_hints(record)
        return {
            spelling(key, hints) or key: _as_meant(hints.get(spelling(key, hints) or ""), value[key]) for key in value
        }
    if type(value) is not str:
        return value
    choices = choices_of(hint)
    if word := spelling(value, choices) or next((name for name in choices if fold(name) == fold(value)), None):
        return choices[word]
    return None if _means_none(value) and type(None) in hint_parts(hint) else value


def _means_none(value: Any) -> bool:
    return isinstance(value, str) and fold(value) == "none"


def map_leaves(value: Any, change: Callable[[Any], Any]) -> Any:
    """`value` with `change` applied to everything inside its lists, tuples and dicts."""
    if type(value) in (list, tuple):
        return type(value)(map_leaves(item, change) for item in value)
    if type(value) is dict:
        return {key: map_leaves(item, change) for key, item in value.items()}
    return change(value)


def leaves(value: Any) -> list[Any]:
    """Everything inside lists, tuples and dicts."""
    found: list[Any] = []
    map_leaves(value, found.append)
    return found


RESERVED = ("use", "name", "sweep", "seats", "latex", "horizon")
REQUIRED: Any = inspect.Parameter.empty


class Parameter(NamedTuple):
    name: str
    hint: Any
    default: Any


class Signature:
    """The parameters of a class or function whose one positional argument is called `first`."""

    def __init__(self, owner: str, target: Any, first: str) -> None:
        self._owner = owner
        self.parameters: dict[str, Parameter] = {}
        try:
            signature_of(target).bind_partial(None)
            for function, parameter in _keywords(target):
                hint = _hint(function, parameter)
                self.parameters.setdefault(parameter.name, Parameter(parameter.name, hint, parameter.default))
        except TypeError:
            raise InputError(f"{owner} must take `{first}` as its first argument") from None
        own, *others = signature_of(target).parameters.values()
        if own.default is not REQUIRED and own.name != first:
            raise InputError(
                f'{owner} must take `{first}` as its first argument, not "{own.name}". '
                "A dataclass begins with the fields `seat: arena.Seat` and `_: dataclasses.KW_ONLY`"
            )
        self._positional = [other for other in others if other.kind is other.POSITIONAL_OR_KEYWORD]
        for other in self._positional:
            if other.default is REQUIRED:
                raise InputError(self._not_keyword(other.name))
        for name in self.parameters:
            if name in RESERVED or name.startswith("arena_"):
                raise InputError(f'{owner} has a parameter "{name}", a name that specs keep for themselves. Rename it')

    def check(
        self, given: Mapping[str, Any], folder: Path, resolve: Resolver, also: Collection[str] = ()
    ) -> dict[str, Any]:
        """Every parameter's value, from `given` or by default. Paths become absolute.

        `also` are further keys that a misspelt one may have been meant for.
        """
        given = match_keys(given, self.parameters, lambda name: self._unknown(name, also))
        values = {}
        for name, hint, default in self.parameters.values():
            if name in given or (default is not REQUIRED and _nests(hint)):
                value = given.get(name, default)
                if isinstance(hint, NameError):
                    raise InputError(
                        f'the type hint of "{name}" in {self._owner} cannot be read: {hint}. '
                        "Import that outside `if TYPE_CHECKING`"
                    )
                if default is None and _means_none(value) and not spelling(value, choices_of(hint)):
                    value = None
                if value is not default or _nests(hint):  # such as None, which a hint may not mention
                    value = validate(hint, value, f"{self._owner}: {name}", resolve)
                values[name] = map_leaves(value, lambda leaf: _locate(leaf, folder))
            elif default is REQUIRED:
                raise InputError(f'{self._owner} needs the parameter "{name}"')
            else:
                values[name] = map_leaves(default, lambda leaf: _locate(leaf, folder))
        return values

    def _unknown(self, name: str, also: Collection[str]) -> str:
        if any(other.name == name for other in self._positional):
            return self._not_keyword(name)
        return f'{self._owner} has no parameter "{name}". {suggest(name, {*self.parameters, *also})}'

    def _not_keyword(self, name: str) -> str:
        return f'a spec sets only keyword-only parameters. Put `*,` before "{name}" in {self._owner}'


def _keywords(target: Any) -> Iterator[tuple[Any, inspect.Parameter]]:
    """Keyword-only parameters, and through `**kwargs` those of the base classes."""
    functions = [target]
    if isinstance(target, type):
        functions = [vars(base)["__init__"] for base in target.__mro__[:-1] if "__init__" in vars(base)]
    for function in functions:
        parameters = signature_of(function).parameters.values()
        yield from ((getattr(function, "func", function), p) for p in parameters if p.kind is p.KEYWORD_ONLY)
        if all(parameter.kind is not parameter.VAR_KEYWORD for parameter in parameters):
            return


def _hint(function: Any, parameter: inspect.Parameter) -> Any:
    """One hint, or the error if it names what is imported only for type checkers. That matters only once it is set."""
    if parameter.annotation is parameter.empty:
        return Any
    holder = SimpleNamespace(__annotations__={"hint": parameter.annotation})
    names = _USUAL_NAMES | getattr(inspect.unwrap(function), "__globals__", {})
    try:
        return typing.get_type_hints(holder, names, include_extras=True)["hint"]
    except NameError as error:
        return error.with_traceback(None)


def _nests(hint: Any) -> bool:
    return any(isinstance(part, Nested) for part in hint_parts(hint))


def _locate(leaf: Any, folder: Path) -> Any:
    return locate(folder, leaf) if isinstance(leaf, Path) else leaf
