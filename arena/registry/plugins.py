"""Agents, games and metrics: the checks on their form, and how installed packages offer them."""

import inspect
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from importlib.metadata import EntryPoint, entry_points
from operator import attrgetter
from pathlib import Path
from types import FunctionType
from typing import Any, Literal

import pluggy

from arena.errors import InputError, suggest
from arena.loading.code import DISTRIBUTION, Code
from arena.loading.imports import Import, NotImported, importing
from arena.match.agents import Agent, PolicyAgent
from arena.match.seat import SIGHTS
from arena.registry import hookspecs
from arena.registry.parameters import Signature, fold

Kind = Literal["agent", "game", "metric"]
KINDS: tuple[Kind, ...] = ("agent", "game", "metric")


@dataclass(frozen=True, eq=False)
class Plugin:
    """A class or function under its name. `package` is empty unless an installed package registered it."""

    kind: Kind
    name: str
    target: Any
    package: str = ""
    version: str = ""
    entry_point: EntryPoint | None = None  # of the package, unless it is bundled with Arena
    code: Code | None = None  # None if it is bundled, or was given as an object in Python

    def __post_init__(self) -> None:
        if self.kind == "agent":
            _check_agent(self.name, self.target)
        elif not callable(self.target) or _is_agent(self.target):
            form = "(rng, *, parameters) -> arena.Game" if self.kind == "game" else "(checkpoint) -> float"
            raise InputError(f"{self.name} is not a {self.kind}, which is a function {form}")

    def found_in(self, source: Import) -> Plugin:
        """The same plugin as one import of its code has it."""
        assert self.code
        module = source.load(self.code)
        if not self.entry_point:
            return replace(self, target=getattr(module, self.name))
        with importing(self.entry_point.value, self.code):
            holder = attrgetter(self.entry_point.attr)(module) if self.entry_point.attr else module
            offers = getattr(_manager(holder).hook, f"arena_{self.kind}s")()
        source.note_states()
        return replace(self, target=next(offer[self.name] for offer in offers if self.name in offer))

    @cached_property
    def signature(self) -> Signature:
        return Signature(self.name, self.target, "seat" if self.kind == "agent" else "rng")

    @property
    def sees(self) -> frozenset[str]:
        return frozenset(self.target.sees if self.kind == "agent" else ())

    @property
    def base(self) -> Literal["Agent", "PolicyAgent"]:
        """The class that an agent derives from."""
        return "Agent" if issubclass(self.target, Agent) else "PolicyAgent"

    @property
    def manual(self) -> str:
        """Its own docstring, and not one that it inherits."""
        return inspect.cleandoc(self.target.__doc__ or "")


def _is_agent(target: object) -> bool:
    return isinstance(target, type) and issubclass(target, Agent | PolicyAgent)


def _check_agent(name: str, target: Any) -> None:
    if not _is_agent(target):
        advice = ". Pass the class, not an instance" if isinstance(target, Agent | PolicyAgent) else ""
        raise InputError(f"{name} is not an agent, which is a subclass of arena.Agent or arena.PolicyAgent{advice}")
    if issubclass(target, PolicyAgent) and hasattr(target, "act"):
        raise InputError(f"{name} is a PolicyAgent, so its act would never be called. Derive it from arena.Agent alone")
    if issubclass(target, PolicyAgent) and inspect.getattr_static(target, "policy") is not vars(PolicyAgent)["policy"]:
        raise InputError(f"{name} defines its own `policy`, which the arena would never see. Assign to self.policy")
    if issubclass(target, Agent) and hasattr(target, "plan"):
        methods = (
            member for cls in target.__mro__ for member in vars(cls).values() if isinstance(member, FunctionType)
        )
        if not any("plan" in method.__code__.co_names for method in methods):
            raise InputError(f"{name} is an Agent, so its plan would never be called. Derive it from arena.PolicyAgent")
    if inspect.isabstract(target):
        raise InputError(f"{name} does not define {', '.join(sorted(target.__abstractmethods__))}")
    if not isinstance(target.sees, set | frozenset | tuple | list) or not set(target.sees) <= SIGHTS:
        raise InputError(f"{name}.sees is {target.sees!r}; it must be a set out of {_quoted(SIGHTS)}")


def _quoted(words: Iterable[str]) -> str:
    return ", ".join(f'"{word}"' for word in sorted(words))


@dataclass
class Registry:
    """Everything that loaded, and a line for each thing that did not."""

    plugins: list[Plugin] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    benchmarks: dict[str, Path] = field(default_factory=dict)  # the folder of each suite

    def named(self, name: str, kind: Kind | None = None) -> list[Plugin]:
        """The plugins that `name`, or `package/name`, could mean."""
        return [
            plugin
            for plugin in self.plugins
            if kind in (None, plugin.kind) and fold(name) in (fold(plugin.name), fold(qualified(plugin)))
        ]

    def find(self, name: str, kind: Kind) -> Plugin:
        """The one plugin of this name."""
        found = self.named(name, kind)
        if len(found) > 1:
            claimants = " and ".join(f"{plugin.package} {plugin.version}" for plugin in found)
            choices = " or ".join(f'"{qualified(plugin)}"' for plugin in found)
            raise InputError(f'the {kind} "{name}" is claimed by {claimants}. Choose one by writing {choices}')
        if not found:
            raise InputError(self.unknown(name, kind))
        return found[0]

    def unknown(self, name: str, kind: Kind | None = None) -> str:
        """What to say of a name that nothing has."""
        if others := self.named(name):
            return f'"{name}" is one of the {others[0].kind}s, not of the {kind}s'
        advice = suggest(name, {plugin.name for plugin in self.plugins if kind in (None, plugin.kind)})
        broken = "".join(f"\nIt may be in a plugin that did not load: {problem}" for problem in self.problems)
        return f'there is no {kind or "plugin"} "{name}". {advice}{broken}'


def qualified(plugin: Plugin) -> str:
    """The name that no other package can claim."""
    return f"{plugin.package}/{plugin.name}"


_HOOKS: dict[str, Kind | None] = {f"arena_{kind}s": kind for kind in KINDS} | {"arena_benchmarks": None}


@cache
def installed() -> Registry:
    """Load every entry point. One that fails does not stop the rest."""
    registry = Registry()
    for point in {
        point.value: point for point in sorted(entry_points(group="arena"), key=attrgetter("value"))
    }.values():
        package, version = (point.dist.name, point.dist.version) if point.dist else (point.name, "")
        try:
            with nullcontext() if package == DISTRIBUTION else importing(point.module):
                problems = _register(point, package, version, registry)
        except NotImported as error:
            problems = [str(error).partition("\n")[0].removeprefix(f"{point.module} cannot be imported: ")]
        registry.problems += [f"{package} {version} ({point.value}): {problem}" for problem in problems]
    return registry


def _manager(holder: object) -> pluggy.PluginManager:
    """One that has only this module's hooks, so that what they return is known to be its own."""
    manager = pluggy.PluginManager("arena")
    manager.add_hookspecs(hookspecs)
    manager.register(holder)
    return manager


def _register(point: EntryPoint, package: str, version: str, registry: Registry) -> list[str]:
    holder = point.load()
    callers = {caller.name: caller for caller in _manager(holder).get_hookcallers(holder) or ()}
    undecorated = (name for name in _HOOKS if name not in callers and callable(getattr(holder, name, None)))
    problems = [f"{name} lacks the decorator @arena.hookimpl" for name in undecorated]
    problems += [f'there is no hook "{name}". {suggest(name, _HOOKS)}' for name in callers if name not in _HOOKS]
    for hook, kind in _HOOKS.items():
        for offered in callers[hook]() if hook in callers else ():
            if not isinstance(offered, Mapping):
                problems.append(f"{hook} must return a dict from names to {kind or 'folder'}s, not {offered!r:.60}")
            elif kind is None:
                registry.benchmarks |= {str(name): Path(folder) for name, folder in offered.items()}
            else:
                for name, target in offered.items():
                    try:
                        own_point = None if package == DISTRIBUTION else point
                        registry.plugins.append(Plugin(kind, str(name), target, package, version, own_point))
                    except InputError as error:
                        problems.append(str(error))
    return problems
