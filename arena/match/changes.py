"""Finds which attributes of a stand-in its calls change, so that a network or a replay buffer need not be saved."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from arena.match.seat import Seat
from arena.match.snapshot import FEW, PLAIN, Snapshot, has_attributes, state_keys

DEEPEST = 4  # attributes of attributes that are told apart

Path = tuple[str, ...]  # of attributes, from the agent


class Changes:
    """Which attributes of an agent have been seen to change in the calls that are made again.

    What the agent shares with the `real` one, such as a library's logger, is left alone.
    """

    def __init__(self, agent: Any, real: Any, seat: Seat) -> None:
        self._real = real
        self._agent = agent
        self._seat = seat
        self._owners: list[Path] = []  # objects whose attributes are assigned to, apart from the agent
        self._contents: dict[Path, bool] = {}  # containers, and whether each has to be saved whole

    def save(self, near: tuple[int, ...]) -> Snapshot:
        """What is known to change."""
        snapshot = Snapshot(near, self._seat)
        snapshot.add_attributes(self._agent)
        for path in self._owners:
            if has_attributes(owner := self._at(path)):
                snapshot.add_attributes(owner)
        for path, is_whole in self._contents.items():
            snapshot.near = None if is_whole else near
            snapshot.add(self._at(path))
        return snapshot

    def audit(self, near: tuple[int, ...]) -> tuple[Callable[[], None], int]:
        """Save everything. Returns a call that restores it and notes what had changed, and the size of the work."""
        owners: dict[Path, Snapshot] = {}
        contents: dict[Path, tuple[Snapshot, Snapshot]] = {}
        shared = {id(value) for _, value in _attributes(self._real, (), set())}
        for path, value in _attributes(self._agent, (), {id(self._agent), *shared}):
            whole = Snapshot(None, self._seat)
            if has_attributes(value) and len(path) < DEEPEST:
                whole.add_attributes(value)
                owners[path] = whole
            else:
                part = Snapshot(near, self._seat)
                part.add(value)
                whole.add(value)
                contents[path] = part, whole
        if len(owners) + sum(len(part) for part, _ in contents.values()) <= FEW:  # one may change only now and then
            self._owners = [path for path in owners if path]
            self._contents = {path: False for path, (part, _) in contents.items() if part} | self._contents
        size = len(owners) + sum(whole.work for _, whole in contents.values())
        return partial(self._note_and_restore, near, owners, contents), size

    def _note_and_restore(
        self, near: tuple[int, ...], owners: dict[Path, Snapshot], contents: dict[Path, tuple[Snapshot, Snapshot]]
    ) -> None:
        for path, whole in owners.items():
            if whole.has_changed():
                whole.restore()
                if path and path not in self._owners:
                    self._owners.append(path)
        for path, (part, whole) in contents.items():
            if whole.has_changed() or (not whole and part.has_changed()):
                value = self._at(path)
                has_other_keys = isinstance(value, dict) and value.keys().isdisjoint(
                    state_keys(value, near, self._seat)
                )
                part.restore()
                self._contents[path] = self._contents.get(path, False) or has_other_keys or whole.has_changed()
                whole.restore()

    def _at(self, path: Path) -> Any:
        value = self._agent
        for name in path:
            value = getattr(value, "__dict__", {}).get(name)
        return value


def _attributes(value: Any, path: Path, seen: set[int]) -> Iterator[tuple[Path, Any]]:
    yield path, value
    if has_attributes(value) and len(path) < DEEPEST:
        for name, part in value.__dict__.items():
            if type(part) not in PLAIN and id(part) not in seen:
                seen.add(id(part))
                yield from _attributes(part, (*path, name), seen)
