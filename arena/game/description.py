"""What a game says of its states and actions. It holds no reward and no transition, so any agent may read it."""

import pickle
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from arena.arrays import Floats, Ints, frozen
from arena.errors import InputError
from arena.game.markers import END
from arena.limits import check_memory


class Portable[Value]:
    """Objects of a game's author, which pickle even if they are lambdas or of local classes.

    A copy holds only their bytes. So a worker that does not read them imports nothing, and one that does gets
    the classes of the modules that are in force at that time.
    """

    def __init__(self, value: Value, name: str) -> None:
        self._value = value
        self._name = name
        self._pickled: bytes | None = None
        self._failure: str | None = None

    def get(self) -> Value:
        """The objects, or in a pickled game a new copy of them."""
        if self._failure is not None:
            raise InputError(f"the game's {self._name} cannot be sent to another process: {self._failure}")
        value: Value = self._value if self._pickled is None else pickle.loads(self._pickled)
        return value

    def __getstate__(self) -> dict[str, Any]:
        import cloudpickle

        if self._value is None:
            return vars(self)
        try:
            return vars(self) | {"_value": None, "_pickled": cloudpickle.dumps(self._value)}
        except Exception as error:  # the game can still be played by all who do not read them
            return vars(self) | {"_value": None, "_failure": str(error)}

    def __deepcopy__(self, _: object) -> Self:
        return self


@dataclass(frozen=True, eq=False)
class Description:
    """The fields that begin with `given_` are the author's: without the stages, and without the state after END.

    The properties are those of the game that is played. Each is made on first use.
    """

    n_given_states: int
    given_labels: tuple[str, ...] | None
    given_states: Portable[tuple[Any, ...]] | None
    given_state_features: Floats | None
    given_features: Floats | None
    action_labels: tuple[str, ...] | None
    opponent_action_labels: tuple[str, ...] | None
    ends: bool = False
    stage: Ints | None = None
    base_state: Ints | None = None

    def mirror(self) -> Self:
        """The same from the second seat. The states are not mirrored."""
        return replace(
            self,
            given_features=None if self.given_features is None else self.given_features.swapaxes(1, 2),
            action_labels=self.opponent_action_labels,
            opponent_action_labels=self.action_labels,
        )

    @cached_property
    def without_opponent(self) -> Self:
        """The same, less all that describes the opponent's actions."""
        return replace(self, given_features=None, opponent_action_labels=None)

    def base_label(self, state: int) -> str:
        """The label of a state without its stage, or else its number."""
        if state == self.n_given_states:
            return "END"
        return str(state) if self.given_labels is None else self.given_labels[state]

    def state_label(self, state: int) -> str:
        """The state's label, or else its number."""
        if self.stage is None or self.base_state is None:
            return self.base_label(state)
        return f"{self.base_label(int(self.base_state[state]))} at stage {self.stage[state]}"

    @cached_property
    def state_labels(self) -> tuple[str, ...] | None:
        """Each state's label, or None if the states are only numbered."""
        if self.stage is None and not self.ends:
            return self.given_labels
        n_states = self.n_given_states + 1 if self.stage is None else len(self.stage)
        return tuple(map(self.state_label, range(n_states)))

    def states(self) -> tuple[Any, ...] | None:
        """Each state as the game's rule knows it."""
        if self.given_states is None:
            return None
        states = self.given_states.get() + (END,) * self.ends
        return states if self.base_state is None else tuple(map(states.__getitem__, self.base_state.tolist()))

    @cached_property
    def state_features(self) -> Floats | None:
        """[s, :]."""
        return self._as_played(self.given_state_features, "state_features")

    @cached_property
    def features(self) -> Floats | None:
        """[s, a, b, :]."""
        return self._as_played(self.given_features, "features")

    def _as_played(self, table: Floats | None, name: str) -> Floats | None:
        """With zeros after an END, and a copy for each stage."""
        if table is None:
            return None
        if self.ends:
            table = np.concatenate([table, np.zeros_like(table[:1])])
        if self.base_state is not None:
            check_memory(table[0].nbytes * len(self.base_state), f"{name}, with a copy for each stage,")
            table = table[self.base_state]
        return frozen(np.ascontiguousarray(table))

    def __reduce__(self) -> tuple[Any, ...]:
        return Description, tuple(getattr(self, field.name) for field in fields(self))

    def __deepcopy__(self, _: object) -> Self:
        return self
