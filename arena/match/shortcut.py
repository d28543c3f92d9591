"""Spares a stand-in the tries for the real action, if all that `act` keeps of its choice is the number itself.

Reaching the real action takes about as many tries a step as there are actions. Most agents only set `self.last`, or
nothing at all, and then the real action can be written there instead.
"""

from typing import Any

import numpy as np

from arena.match.snapshot import Snapshot

FEWEST_ACTIONS = 6  # below this the tries are cheap, and they also reach what is kept outside attributes
EVIDENCE = 16  # comparisons that must agree before the shortcut is taken


class Shortcut:
    """Learns which of an agent's attributes hold its choice."""

    def __init__(self, agent: Any, n_actions: int) -> None:
        self.is_possible = n_actions >= FEWEST_ACTIONS
        self.is_open = False
        self._variables: dict[str, Any] = agent.__dict__
        self._holders: list[str] = []
        self._evidence = 0

    def compare(self, earlier: Snapshot, earlier_choice: int, choice: int) -> None:
        """`earlier` was saved after a try from the same start, which chose otherwise than the last one."""
        now = self._variables
        before = earlier.attributes()
        holders = [name for name in now if name in before and not _is_equal(before[name], now[name])]
        self.is_possible = (
            before.keys() == now.keys()
            and not earlier.has_changed(skipping=now)
            and all(_is_action(before[name], earlier_choice) and _is_action(now[name], choice) for name in holders)
            and (holders == self._holders or not self._evidence)
        )
        self._holders = holders
        self._evidence += 1
        self.is_open = self.is_possible and self._evidence >= EVIDENCE

    def take(self, action: int) -> None:
        for name in self._holders:
            self._variables[name] = type(self._variables[name])(action)


def _is_action(value: Any, action: int) -> bool:
    return isinstance(value, int | np.integer) and bool(value == action)


def _is_equal(one: Any, other: Any) -> bool:
    is_plain = type(one) is type(other) and isinstance(one, int | float | str | np.generic | np.ndarray)
    return one is other or (is_plain and np.array_equal(one, other))
