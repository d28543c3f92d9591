"""Keeps values that are slow to make in the cache folder."""

import hashlib
import pickle
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numba
import numpy as np

from arena.compiled.cache import cache_folder, read_entry, write_entry

KEPT = 32  # of each kind; those that were used longest ago make room


def kept[Value](kind: str, key: str, make: Callable[[], Value], *, least_seconds: float = 0.0) -> Value:
    """What `make()` returns, or returned under this key before. It is kept if making it takes `least_seconds`.

    A damaged file, or a folder that cannot be written, only costs time.
    """
    path = cache_folder() / kind / key
    if (content := read_entry(path)) is not None:
        with suppress(OSError):
            path.touch()
        value: Value = pickle.loads(content)
        return value
    began = time.process_time()
    value = make()
    if time.process_time() - began >= least_seconds:
        write_entry(path, pickle.dumps(value, pickle.HIGHEST_PROTOCOL), KEPT)
    return value


def key_of(text: str, *packages: str) -> str:
    """A hash of a text, of the libraries' versions, and of the source of some of Arena's packages."""
    hashed = hashlib.sha256(f"{np.__version__} {numba.__version__} {text}".encode())
    for package in packages:
        for source in sorted((Path(__file__).parents[1] / package).glob("*.py")):
            hashed.update(source.read_bytes())
    return hashed.hexdigest()
