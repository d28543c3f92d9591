"""Keeps games that are slow to make in the cache folder."""

import hashlib
import os
import pickle
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

import arena.game
from arena.compiled.cache import cache_folder
from arena.game.model import Game

KEPT = 32  # games; those that were used longest ago make room

_DIGEST_BYTES = 32


def cached_game(key: str, make: Callable[[], Game]) -> Game:
    """The game that `make()` returns, from the cache folder if it has been made under this `key` before.

    The key must change with everything that the game depends on. A damaged file, or a folder that cannot be
    written, only costs time.
    """
    hashed = hashlib.sha256(f"{np.__version__} {key}".encode())
    for source in sorted(Path(arena.game.__file__).parent.glob("*.py")):
        hashed.update(source.read_bytes())
    path = cache_folder() / "games" / f"{hashed.hexdigest()}.game"
    with suppress(OSError):
        content = memoryview(path.read_bytes())
        if hashlib.sha256(content[_DIGEST_BYTES:]).digest() == content[:_DIGEST_BYTES]:
            kept: Game = pickle.loads(content[_DIGEST_BYTES:])
            with suppress(OSError):
                path.touch()
            return kept
    game = make()
    with suppress(OSError):
        _keep(pickle.dumps(game, pickle.HIGHEST_PROTOCOL), path)
    return game


def _keep(pickled: bytes, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
        file.write(hashlib.sha256(pickled).digest())
        file.write(pickled)
    os.replace(file.name, path)
    for old in sorted(path.parent.iterdir(), key=os.path.getmtime)[:-KEPT]:
        old.unlink()
