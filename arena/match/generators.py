"""Keeps an agent's own generators private, however they were seeded.

A stand-in runs the same code as the real agent. With a fixed seed it would make the same draws, and so give them away.
"""

import gc
import os
import pickle
import random
import sys
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from arena.match.agents import Player

MOST_OBJECTS = 2000  # that one search looks at, the nearest first
MOST_ITEMS = 64  # of any one container
_PLAIN = frozenset({int, float, bool, str, bytes, type(None), np.ndarray, set, frozenset})  # a set has no fixed order
_NOT_SEARCHED = ("arena.", "numba.")


class Reseeder:
    """Gives new seeds to a stand-in's generators that are in a state which one of the real agent's has been in."""

    def __init__(self, real: Player, seed: int) -> None:
        self._real = real
        self._seed = seed
        self._states: set[bytes] = set()
        self._reseeded = 0

    def separate(self, stand_in: Player, *, with_code: bool) -> None:
        """Search the stand-in's attributes, and `with_code` also its classes and the variables that they name."""
        if not (found := list(_generators(stand_in, with_code))):
            return
        real = list(_generators(self._real, with_code))
        self._states.update(map(_state, real))
        for generator in found:
            if all(generator is not shared for shared in real) and _state(generator) in self._states:
                self._reseeded += 1
                _reseed(generator, np.random.SeedSequence([self._seed, self._reseeded]))


def _generators(agent: Player, with_code: bool) -> Iterator[Any]:
    torch = sys.modules.get("torch")
    kinds = (np.random.BitGenerator, random.Random, *([torch.Generator] if torch else []))
    queue: list[Any] = [agent]
    seen = {id(agent)}
    for value in queue:  # which grows
        if isinstance(value, kinds):
            if not isinstance(value, random.SystemRandom):
                yield value
        elif len(queue) < MOST_OBJECTS:
            for part in _parts(value, type(agent) if with_code else None):
                if type(part) not in _PLAIN and id(part) not in seen:
                    seen.add(id(part))
                    queue.append(part)


def _parts(value: Any, home: type | None) -> list[Any]:
    if isinstance(value, np.random.Generator):
        return [value.bit_generator]
    if isinstance(value, np.random.RandomState):
        return [value._bit_generator]
    if isinstance(value, type):
        return [*vars(value).values(), *value.__bases__] if _is_beside(value.__module__, home) else []
    if isinstance(value, FunctionType):
        held = [value.__closure__, value.__defaults__, value.__kwdefaults__]
        return held + _named_by(value) if _is_beside(value.__module__, home) else held
    if isinstance(value, ModuleType) or str(type(value).__module__).startswith(_NOT_SEARCHED):
        return []
    if isinstance(value, list | tuple):
        return list(value[:MOST_ITEMS])
    return gc.get_referents(value)[:MOST_OBJECTS]


def _named_by(function: FunctionType) -> list[Any]:
    """The global variables that a function names, also as in `helpers.RNG`."""
    codes = [function.__code__]
    for code in codes:  # which grows
        codes += [constant for constant in code.co_consts if isinstance(constant, type(code))]
    names = [name for code in codes for name in code.co_names]
    found = [function.__globals__[name] for name in names if name in function.__globals__]
    modules = [vars(value) for value in found if isinstance(value, ModuleType)]
    return found + [variables[name] for variables in modules for name in names if name in variables]


def _is_beside(module: str | None, home: type | None) -> bool:
    """Whether a module is in the same package or folder as an agent's class."""
    if home is None or not isinstance(module, str):
        return False
    if module.partition(".")[0] == home.__module__.partition(".")[0]:
        return True
    files = [getattr(sys.modules.get(name), "__file__", None) for name in (module, home.__module__)]
    return all(files) and os.path.dirname(str(files[0])) == os.path.dirname(str(files[1]))


def _state(generator: Any) -> bytes:
    if isinstance(generator, np.random.BitGenerator):
        return pickle.dumps(generator.state)
    if isinstance(generator, random.Random):
        return pickle.dumps(generator.getstate())
    return bytes(generator.get_state().numpy())


def _reseed(generator: Any, seed: np.random.SeedSequence) -> None:
    number = int(seed.generate_state(1, np.uint64)[0])
    if isinstance(generator, np.random.BitGenerator):
        generator.state = type(generator)(seed).state
    elif isinstance(generator, random.Random):
        generator.seed(number)
    else:
        generator.manual_seed(number)
