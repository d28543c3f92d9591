"""Lets a plugin keep a game that is slow to make."""

from collections.abc import Callable

from arena.compiled.keeping import kept, key_of
from arena.game.model import Game


def cached_game(key: str, make: Callable[[], Game]) -> Game:
    """The game that `make()` returns, from the cache folder if it has been made under this `key` before.

    The key must change with everything that the game depends on. A damaged file, or a folder that cannot be
    written, only costs time.
    """
    return kept("games", key_of(key, "game"), make)
