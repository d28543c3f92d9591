"""From the `use` of an entry to its plugin: a registered name, `file.py:Name`, `module:Name`, or the thing itself."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from arena.errors import InputError, suggest
from arena.game.model import Game
from arena.loading.code import (
    Code,
    Places,
    bundled_packages,
    code_in_file,
    code_in_package,
    find_module,
    packages_of,
    top_level,
)
from arena.loading.files import locate
from arena.loading.instances import home_of
from arena.registry.notation import IN_PYTHON
from arena.registry.plugins import Kind, Plugin, installed

_IN_MODULE = re.compile(r"\s*([\w.]+)\s*:\s*(\w+)\s*")


def find_plugin(kind: Kind, use: Any, folder: Path) -> Plugin:
    """The plugin that `use` refers to, for a spec in `folder`."""
    if isinstance(use, Game) and kind == "game":
        return Plugin(kind, use.name or "game", lambda rng: use)
    if not isinstance(use, str):
        known = (plugin for plugin in installed().plugins if plugin.target is use and plugin.kind == kind)
        return next(known, None) or Plugin(kind, getattr(use, "__name__", type(use).__name__), use)
    if use.startswith(IN_PYTHON):
        raise InputError(f"{use.removeprefix(IN_PYTHON)} was given as an object, in Python. Play it with arena.play")
    if reference := find_reference(use, folder):
        code, name = reference
        return Plugin(kind, name, target_in(code, name), code=code)
    plugin = installed().find(use, kind)
    if (point := plugin.entry_point) is None:
        return plugin
    own = code_in_package(point.module, packages_of(point.dist) if point.dist else ())
    return replace(plugin, code=own).found_in(home_of(own)) if own else plugin


def find_reference(use: str, folder: Path) -> tuple[Code, str] | None:
    """The code and the name, if `use` refers to a Python file or a module."""
    if use.lower().endswith(".py"):
        raise InputError(f'say what to use from {use}, as in "{use}:MyAgent"')
    file, _, name = (part.strip() for part in use.rpartition(":"))
    if file.lower().endswith(".py"):
        path = locate(folder, file)
        if not path.is_file():
            siblings = [sibling.name for sibling in path.parent.glob("*.py")]
            raise InputError(f"there is no file {path}. {suggest(path.name, siblings) if siblings else ''}".strip())
        return code_in_file(path), name
    if not _IN_MODULE.fullmatch(use) or installed().named(use):
        return None
    if top_level(file) in bundled_packages():
        raise InputError(f"{name} comes with Arena. Use the name that `arena list` shows")
    beside = locate(folder, ".").resolve()
    if Places([beside]).root(top_level(file)) and find_module(file, beside):
        code = code_in_package(file, root=beside)
    else:
        code = code_in_package(file)
    if code is None:
        raise InputError(
            f'there is no module "{file}", beside the spec or installed. A file is named as "{file}.py:{name}"'
        )
    return code, name


def target_in(code: Code, name: str) -> Any:
    module = home_of(code).load(code)
    if not hasattr(module, name):
        own = (key for key, value in vars(module).items() if getattr(value, "__module__", None) == module.__name__)
        raise InputError(f'{code.file.name} does not define "{name}". {suggest(name, own)}')
    return getattr(module, name)
