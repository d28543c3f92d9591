"""Keeps values that are slow to make in the cache folder."""

import hashlib
import os
import pickle
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numba
import numpy as np

from arena.compiled.cache import cache_folder

KEPT = 32  # of each kind; those that were used longest ago make room

_DIGEST_BYTES = 32


def kept[Value](kind: str, key: str, make: Callable[[], Value], *, least_seconds: float = 0.0) -> Value:
    """What `make()` returns, or returned under this key before. It is kept if making it takes `least_seconds`.

    A damaged file, or a folder that cannot be written, only costs time.
    """
    path = cache_folder() / kind / key
    with suppress(OSError):
        content = memoryview(path.read_bytes())
        if hashlib.sha256(content[_DIGEST_BYTES:]).digest() == content[:_DIGEST_BYTES]:
            value: Value = pickle.loads(content[_DIGEST_BYTES:])
            with suppress(OSError):
                path.touch()
            return value
    began = time.process_time()
    value = make()
    if time.process_time() - began >= least_seconds:
        with suppress(OSError):
            _write(pickle.dumps(value, pickle.HIGHEST_PROTOCOL), path)
    return value


def _write(pickled: bytes, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
        file.write(hashlib.sha256(pickled).digest())
        file.write(pickled)
    os.replace(file.name, path)
    for old in sorted(path.parent.iterdir(), key=os.path.getmtime)[:-KEPT]:
        old.unlink()


def key_of(text: str, *packages: str) -> str:
    """A hash of a text, of the libraries' versions, and of the source of some of Arena's packages."""
    hashed = hashlib.sha256(f"{np.__version__} {numba.__version__} {text}".encode())
    for package in packages:
        for source in sorted((Path(__file__).parents[1] / package).glob("*.py")):
            hashed.update(source.read_bytes())
    return hashed.hexdigest()
