"""An entry's fingerprint: a hash of its parameters and its code. Its named parts explain a change."""

import re
import sys
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np

from arena.game.model import Game
from arena.loading.code import DISTRIBUTION, Code, folder_of, plain_name, top_level
from arena.loading.files import hash_of, hash_of_contents, hash_of_source
from arena.loading.objects import Copier
from arena.loading.shared import SHARED
from arena.loading.state import HIDDEN
from arena.registry.entries import Entry, plain
from arena.registry.parameters import leaves, map_leaves
from arena.registry.plugins import Plugin

Parts = dict[str, str]  # hashes, by the name of what each is a hash of

SOURCE = "Arena's source"
FILE = "the file "  # begins the name of such a part

_ARENA = Path(__file__).parent.parent
_NOT_IN_MATCHES = {"authoring", "cli", "ranking", "search", "sharing", "store", "tables", "testing.py", "views"}
_HASHED = (str, int, float, type(None), Path, Entry, Game, np.ndarray)


def fingerprint(parts: Parts) -> str:
    """One hash of all the parts."""
    return hash_of(sorted(parts.items()))


def differing(parts: Parts, others: Parts) -> list[str]:
    """The names of the parts that are not the same in both."""
    return [name for name in parts | others if parts.get(name) != others.get(name)]


def platform() -> Parts:
    """The versions that every match depends on, and a hash of the code of Arena's that plays it."""
    files = [path for path in sorted(_ARENA.rglob("*.py")) if path.relative_to(_ARENA).parts[0] not in _NOT_IN_MATCHES]
    without_comments = [re.sub(rb"(?m)^ *(#.*)?\r?\n|\r", b"", path.read_bytes()) for path in files]
    versions = {package: version(package) for package in ("numpy", "scipy", "numba")}
    return {"python": "{}.{}".format(*sys.version_info), **versions, SOURCE: hash_of(without_comments)}


def parts_of(entry: Entry) -> Parts:
    """The parts of an entry's fingerprint. Labels, and the folder that it is in, are left out."""
    parts = {"the plugin": hash_of(entry.use.fingerprint if isinstance(entry.use, Game) else entry.plugin.name)}
    objects = entry.objects.values(SHARED) if entry.objects else {}
    for name, value in (entry.parameters | entry.protocol).items():
        if all(isinstance(leaf, _HASHED) for leaf in leaves(value)):
            parts[f"the parameter {name}"] = hash_of(map_leaves(value, _leaf))
        elif name not in objects:  # an object that was made from plain data
            parts[f"the parameter {name}"] = hash_of(map_leaves(entry.given.get(name), _leaf))
    return parts | _code_parts(entry.plugin) | (_object_parts(objects) if objects else {})


def _leaf(leaf: object) -> object:
    if isinstance(leaf, Entry):
        return fingerprint(parts_of(leaf))
    if isinstance(leaf, Path):
        return leaf.suffix.lower(), leaf.exists() and hash_of_contents(leaf)
    if isinstance(leaf, np.ndarray):
        return leaf.shape, leaf.dtype.str, leaf.dtype == object or hash_of(leaf.tobytes())
    return leaf.fingerprint if isinstance(leaf, Game) else plain(leaf)


def _code_parts(plugin: Plugin) -> Parts:
    """A package's leave out the modules that only its other plugins import."""
    module = plain_name(getattr(plugin.target, "__module__", None) or "")
    code = _bundled_code(module) if plugin.package == DISTRIBUTION else plugin.code
    if code is None:
        return {}
    names = set(code.files)
    if plugin.package and module in names and "<" not in getattr(plugin.target, "__qualname__", "<"):
        names = code.reached_from(module) | {code.name}
    files = {name: file for name in sorted(names) if code.sources.get(file := code.files[name])}
    return {
        FILE + "/".join(file.parts[-1 - name.count(".") - (file.stem == "__init__") :]): hash_of_source(
            code.sources[file]
        )
        for name, file in files.items()
    }


@cache
def _bundled_code(module: str) -> Code:
    code = Code(module, Path(str(sys.modules[module].__file__)).resolve(), [])
    root = code.packages[top_level(module)] = folder_of(top_level(module)) or Path()
    code.sources[root / top_level(module) / "__init__.py"] = b""  # which only lists the plugins
    code.follow_imports()
    return code


def _object_parts(objects: dict[str, object]) -> Parts:
    """Objects given in Python count as they are in memory, with every variable that their code can reach."""
    copy = Copier([objects], (), is_local=False).checked().copy()
    states = {plain_name(module): state for module, state in copy.states.items()}
    copy.close()
    return {
        f"{module}.{name}".removeprefix("__main__."): held
        for module, state in states.items()
        for name, held in state.items()
        if name != HIDDEN
    }
