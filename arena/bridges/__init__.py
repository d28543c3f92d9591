"""Arena's games in other libraries' interfaces. Each library is an extra, imported on use."""

from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from arena.errors import InputError

if TYPE_CHECKING:
    from arena.bridges.pettingzoo import GameEnv


def to_pettingzoo(game: Any, *, max_cycles: int = 1000) -> "GameEnv":
    """A Game, or a game's name, file or table, as a PettingZoo `ParallelEnv`.

    An episode is a round, and is truncated after `max_cycles` steps.
    """
    if find_spec("pettingzoo") is None:
        raise InputError('PettingZoo is not installed. In a clone of Arena, run: pip install ".[pettingzoo]"')
    from arena.bridges.pettingzoo import GameEnv
    from arena.registry.games import make_game

    return GameEnv(make_game(game), max_cycles)
