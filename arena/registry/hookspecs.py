"""Every hook that a plugin can implement."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from pathlib import Path

    from arena.game.model import Game
    from arena.match.agents import Player
    from arena.match.checkpoints import Checkpoint

hookspec = pluggy.HookspecMarker("arena")
hookimpl = pluggy.HookimplMarker("arena")


@hookspec
def arena_agents() -> "Mapping[str, type[Player]]":
    """Subclasses of `Agent` or `PolicyAgent`, by the name that a spec uses."""
    raise NotImplementedError


@hookspec
def arena_games() -> "Mapping[str, Callable[..., Game]]":
    """Functions `(rng, *, parameters) -> Game`, by the name that a spec uses."""
    raise NotImplementedError


@hookspec
def arena_metrics() -> "Mapping[str, Callable[[Checkpoint], float]]":
    """Functions that measure one side at each checkpoint, by the name of their column."""
    raise NotImplementedError


@hookspec
def arena_benchmarks() -> "Mapping[str, Path]":
    """Suites for `arena benchmark`, by name. Each is a folder with a `spec.toml` and the results of playing it."""
    raise NotImplementedError
