"""Saves the contents of a stand-in's containers, and puts them back, so that a call can be made again.

The values go back into the same objects, so bound methods, closures and shared arrays stay as they were. Of a long
container, only the part near the present states is saved.
"""

import random
import sys
from collections import deque
from collections.abc import Callable, Hashable
from contextlib import suppress
from operator import is_, ne
from types import FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

import numpy as np

from arena.match.history import History
from arena.match.seat import Seat

SHORT = 128  # items; a longer list or dict is saved only near the present states, and at its end
SMALL = 2**12  # bytes; the same for an array
MOST_BYTES = 2**20  # of an array that is ever saved whole
MOST_ITEMS = 4096  # the same for the containers under one attribute, and for the items of each
FEW = 12  # items; of more, only those near the present states are gone into

PLAIN = frozenset({int, float, bool, str, bytes, type(None), np.float64, np.float32, np.int64, np.bool_})
_NOT_STATE = (Seat, History, type, ModuleType, FunctionType, MethodType, random.Random)
_ABSENT = object()


class Snapshot:
    """The contents of some containers. `near` are the states whose parts of a long one are saved, or None for all."""

    def __init__(self, near: tuple[int, ...] | None, seat: Seat) -> None:
        self.near = near
        self._seat = seat
        self._parts: list[tuple[_Kind, Any, Any]] = []  # each container, and what was saved of it
        self._seen: set[int] = set()

    def __len__(self) -> int:
        return len(self._parts)

    @property
    def work(self) -> int:
        """What saving it took, in units of one small container."""
        return len(self._seen) + sum(saved.nbytes for kind, _, saved in self._parts if kind is _ARRAY) // SMALL

    def restore(self) -> None:
        for (put_back, _), container, saved in self._parts:
            put_back(container, saved)

    def has_changed(self, skipping: object = None) -> bool:
        return any(
            container is not skipping and differs(container, saved) for (_, differs), container, saved in self._parts
        )

    def attributes(self) -> dict[str, Any]:
        """As saved, those of the first object."""
        saved: dict[str, Any] = self._parts[0][2]
        return saved

    def add_attributes(self, owner: Any) -> None:
        """Save which values an object's attributes have, but not what is in those values."""
        variables = owner.__dict__
        self._parts.append((_DICT, variables, variables.copy()))

    def add(self, value: Any) -> None:
        """Save a value and all that is in it."""
        queue = [value]
        for item in queue:  # which grows
            if type(item) not in PLAIN and id(item) not in self._seen and len(self._seen) <= MOST_ITEMS:
                self._seen.add(id(item))
                queue += self._save(item)

    def _save(self, value: Any) -> Any:
        """Save one container, and return the items to go into."""
        longest = SHORT if self.near else MOST_ITEMS
        if isinstance(value, np.ndarray):
            self._save_array(value)
        elif isinstance(value, dict) and len(value) > longest:
            return self._save_keys(value)
        elif isinstance(value, dict):
            self._parts.append((_DICT, value, dict(value)))
            if not self.near:
                return value.values()
            items = [value[key] for key in state_keys(value, self.near, self._seat) if key in value]
            return items if items or len(value) > FEW else value.values()
        elif isinstance(value, list | deque) and len(value) > longest:
            return self._save_end(value)
        elif isinstance(value, list | deque):
            self._parts.append((_SEQUENCE, value, list(value)))
            if self.near and (len(value) > FEW or len(value) == self._seat.n_states):
                return [value[place] for place in self._places(value)]
            return value
        elif isinstance(value, set) and len(value) <= MOST_ITEMS:
            self._parts.append((_SET, value, set(value)))
        elif isinstance(value, tuple):
            return value[: FEW if self.near else MOST_ITEMS]
        elif _is_tensor(value):
            with suppress(TypeError, RuntimeError):  # it is on a GPU, or of a kind that NumPy does not have
                self._save_array(value.detach().numpy())
        elif has_attributes(value):
            self.add_attributes(value)
            return value.__dict__.values()
        elif names := _slots(type(value)):
            saved = {name: getattr(value, name) for name in names if hasattr(value, name)}
            self._parts.append((_SLOTS, value, saved))
            return saved.values()
        return ()

    def _save_array(self, array: Any) -> None:
        if not array.flags.writeable:
            return
        if array.nbytes <= (SMALL if self.near else MOST_BYTES):
            self._parts.append((_ARRAY, array, array.copy()))
            return
        for state in self.near or ():
            if state < len(array):
                row = array[state : state + 1]
                self._parts.append((_ARRAY, row, row.copy()))

    def _save_keys(self, table: dict[Any, Any]) -> Any:
        saved = {key: table.get(key, _ABSENT) for key in state_keys(table, self.near or (), self._seat)}
        if saved:
            self._parts.append((_KEYS, table, saved))
        return saved.values()

    def _save_end(self, sequence: Any) -> Any:
        length = len(sequence)
        if isinstance(sequence, deque) and length == sequence.maxlen:
            self._parts.append((_WINDOW, sequence, (sequence[0], sequence[-2], sequence[-1])))
            return ()
        items = {place: sequence[place] for place in self._places(sequence)}
        self._parts.append((_END, sequence, (length, items)))
        return items.values()

    def _places(self, sequence: Any) -> list[int]:
        """Those of the present states, and the last unless there is one for each state."""
        length = len(sequence)
        places = [state for state in self.near or () if state < length]
        return places if length == self._seat.n_states and places else [*places, length - 1]


def state_keys(table: dict[Any, Any], states: tuple[int, ...], seat: Seat) -> list[Any]:
    """The keys that a dict may have for these states: their numbers, labels or objects, alone or with an action."""
    example = next(iter(table), 0)
    keys: list[Any] = list(states)
    if not isinstance(example, int | np.integer):
        keys += map(str, states)
        for names in (seat.state_labels, seat.states):
            keys += (names[state] for state in states if names and isinstance(names[state], Hashable))
    if type(example) is tuple and len(example) == 2:
        keys += [(key, action) for key in keys for action in range(seat.n_actions)]
    return keys


def has_attributes(value: Any) -> bool:
    """Whether a value is an object whose state is in its attributes."""
    if isinstance(value, (dict, list, deque, set, tuple, np.ndarray, *_NOT_STATE)) or _is_tensor(value):
        return False
    return type(getattr(value, "__dict__", None)) is dict and not type(value).__module__.startswith("numba.")


def _slots(cls: type) -> list[str]:
    members = (vars(base).items() for base in cls.__mro__ if "__slots__" in vars(base))
    return [name for items in members for name, member in items if type(member) is MemberDescriptorType]


def _is_tensor(value: Any) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def _put_back_all(container: Any, saved: Any) -> None:
    container.clear()
    container.update(saved)


def _put_back_sequence(sequence: Any, saved: list[Any]) -> None:
    sequence.clear()
    sequence.extend(saved)


def _put_back_array(array: Any, saved: Any) -> None:
    array[...] = saved


def _put_back_keys(table: dict[Any, Any], saved: dict[Any, Any]) -> None:
    for key, item in saved.items():
        if item is _ABSENT:
            table.pop(key, None)
        else:
            table[key] = item


def _put_back_slots(owner: Any, saved: dict[str, Any]) -> None:
    for name, value in saved.items():
        object.__setattr__(owner, name, value)


def _put_back_end(sequence: Any, saved: tuple[int, dict[int, Any]]) -> None:
    length, items = saved
    while len(sequence) > length:
        sequence.pop()
    if len(sequence) == length:
        for place, item in items.items():
            sequence[place] = item


def _put_back_window(window: Any, saved: tuple[Any, Any, Any]) -> None:
    """Undo one append to a full deque."""
    first, _, last = saved
    if len(window) == window.maxlen and _window_differs(window, saved) and window[-2] is last:
        window.appendleft(first)


def _dict_differs(table: dict[Any, Any], saved: dict[Any, Any]) -> bool:
    return len(table) != len(saved) or _keys_differ(table, saved)


def _keys_differ(table: dict[Any, Any], saved: dict[Any, Any]) -> bool:
    return any(table.get(key, _ABSENT) is not item for key, item in saved.items())


def _slots_differ(owner: Any, saved: dict[str, Any]) -> bool:
    return any(getattr(owner, name, _ABSENT) is not value for name, value in saved.items())


def _sequence_differs(sequence: Any, saved: list[Any]) -> bool:
    return len(sequence) != len(saved) or not all(map(is_, sequence, saved, strict=True))


def _end_differs(sequence: Any, saved: tuple[int, dict[int, Any]]) -> bool:
    length, items = saved
    return len(sequence) != length or any(sequence[place] is not item for place, item in items.items())


def _window_differs(window: Any, saved: tuple[Any, Any, Any]) -> bool:
    return len(window) < 2 or window[-2] is not saved[1] or window[-1] is not saved[2]


def _array_differs(array: Any, saved: Any) -> bool:
    return bool(array.tobytes() != saved.tobytes())


# For each way of saving a container: how to put it back, and how to tell whether it has changed.
_Kind = tuple[Callable[[Any, Any], None], Callable[[Any, Any], bool]]
_DICT: _Kind = _put_back_all, _dict_differs
_SET: _Kind = _put_back_all, ne
_KEYS: _Kind = _put_back_keys, _keys_differ
_SLOTS: _Kind = _put_back_slots, _slots_differ
_SEQUENCE: _Kind = _put_back_sequence, _sequence_differs
_END: _Kind = _put_back_end, _end_differs
_WINDOW: _Kind = _put_back_window, _window_differs
_ARRAY: _Kind = _put_back_array, _array_differs
