"""The games that come with Arena, one to a file."""

from collections.abc import Callable
from importlib import import_module

import arena

_MODULES = (
    "alesia",
    "big_match",
    "competitive_riverswim",
    "file",
    "garnet",
    "hidden_entry",
    "intrusion",
    "linear",
    "lower_bound",
    "matching_pennies",
    "matrix",
    "openspiel",
    "pursuit",
    "random",
    "riverswim",
    "rock_paper_scissors",
    "soccer",
)


@arena.hookimpl
def arena_games() -> dict[str, Callable[..., arena.Game]]:
    """Each module's function of the same name, which a spec spells with hyphens."""
    return {name.replace("_", "-"): getattr(import_module(f"{__name__}.{name}"), name) for name in _MODULES}
