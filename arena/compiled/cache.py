"""A disk cache for kernels that cannot go stale.

numba's own cache watches only a function's file, so a kernel keeps the old code of one that it calls from
another file. Here an entry's name is a hash of all that the kernel reaches. There is no index, so
processes can fill the cache at once, which is not safe with numba's, and
a folder that cannot be written only costs time.
"""

import hashlib
import os
import pickle
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any
from weakref import WeakKeyDictionary

import numba
import numpy as np
from numba.core import compiler, serialize, sigutils
from numba.core.runtime import rtsys
from platformdirs import user_cache_path

from arena.compiled.fingerprint import CodeFingerprint, describe_type

KEPT_PER_KERNEL = 64


# Each kernel's fingerprint when its code was first loaded or compiled. The code keeps the constants of that moment.
_compiled_as: WeakKeyDictionary[FunctionType, str | None] = WeakKeyDictionary()


@cache
def _machinery() -> bytes:
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py"))))).digest()


def cache_folder() -> Path:
    """Where compiled kernels are kept. It is safe to delete."""
    return Path(os.environ.get("ARENA_CACHE_DIR") or user_cache_path("markov-arena"))


class KernelCache:
    """Takes the place of a numba dispatcher's cache. `compiled` is the dispatcher's own copy of `function`."""

    def __init__(self, function: FunctionType, compiled: FunctionType, options: dict[str, Any]) -> None:
        self._function = function
        self._compiled = compiled
        self._options = options
        self._name = hashlib.sha256(f"{function.__module__}.{function.__qualname__}".encode()).hexdigest()[:12]

    @property
    def cache_path(self) -> str:
        return str(cache_folder())

    def load_overload(self, signature: Any, context: Any) -> Any:
        fingerprint = CodeFingerprint(self._function)
        _compiled_as.setdefault(self._function, fingerprint.digest)
        if fingerprint.digest is None:
            return None
        # numba links each symbol to the first code that it loaded under that name, so the name must tell the code.
        self._compiled.__qualname__ = f"{self._function.__qualname__}_{fingerprint.digest[:10]}"
        result = _read(self._path(fingerprint.digest, signature, context.codegen()), context)
        for helper in _helpers(fingerprint) if result is None else ():
            if not helper.signatures and not isinstance(helper._cache, KernelCache):
                _compiled_as[helper.__wrapped__] = CodeFingerprint(helper.__wrapped__).digest
        return result

    def save_overload(self, signature: Any, result: Any) -> None:
        fingerprint = CodeFingerprint(self._function)
        if fingerprint.digest is None or result.lifted or result.library.has_dynamic_globals:
            return
        if not any(map(_is_outdated, _helpers(fingerprint))):
            path = self._path(fingerprint.digest, signature, result.codegen)
            write_entry(path, serialize.dumps(result._reduce()), KEPT_PER_KERNEL)

    def flush(self) -> None:
        _compiled_as.pop(self._function, None)

    def _path(self, digest: str, signature: Any, codegen: Any) -> Path:
        types = "".join(map(describe_type, sigutils.normalize_signature(signature)[0]))
        settings = sorted(item for item in os.environ.items() if item[0].startswith("NUMBA_"))
        versions = (sys.version, numba.__version__, np.__version__)
        key = (digest, sorted(self._options.items()), _machinery(), types, codegen.magic_tuple(), versions, settings)
        return cache_folder() / self._name / hashlib.sha256(repr(key).encode()).hexdigest()[:32]


def _helpers(fingerprint: CodeFingerprint) -> list[Any]:
    return list({id(found): found for found in fingerprint.wrappers if numba.extending.is_jitted(found)}.values())


def _is_outdated(helper: Any) -> bool:
    """Whether it may hold code that was compiled before some value changed, as happens in a notebook."""
    function = helper.__wrapped__
    if function in _compiled_as:
        return _compiled_as[function] != CodeFingerprint(function).digest
    return bool(helper.signatures) and function.__module__ == "__main__"


def _read(path: Path, context: Any) -> Any:
    if (content := read_entry(path)) is None:
        return None
    try:
        payload = pickle.loads(content)
    except OSError, ImportError, AttributeError:
        return None
    # Loading needs only the runtime. numba would also import its whole compiler here, which is slow.
    rtsys.initialize(context)
    return compiler.CompileResult._rebuild(context, *payload)


def read_entry(path: Path) -> memoryview | None:
    """What `write_entry` put in a file, if that is there and whole."""
    with suppress(OSError):
        content = memoryview(path.read_bytes())
        if hashlib.sha256(content[32:]).digest() == content[:32]:
            return content[32:]
    return None


def write_entry(path: Path, content: bytes, most: int) -> None:
    """Write a file, and leave only the `most` newest in its folder.

    The checksum in front lets a reader ignore an entry that is damaged, or still being written.
    """
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(hashlib.sha256(content).digest() + content)
        for old in sorted(path.parent.iterdir(), key=os.path.getmtime)[:-most]:
            old.unlink()
