"""RiverSwim, the standard test of deep exploration."""

from typing import Annotated

import numpy as np
from annotated_types import Ge

import arena

Length = Annotated[int, Ge(2)]

_BANK = 0.2
_LOSS = 0.1
_SHOWN = 15  # states of a long river, around the swimmer


def riverswim(rng: np.random.Generator, *, states: Length = 6) -> arena.Game:
    """A chain with a small reward at hand and a large one far upstream; the opponent has no choice.

    After Strehl and Littman (2008). The swimmer starts in state 0. Swimming left always works, and pays 0.2
    in state 0. Swimming right gains a state with probability 0.3 and loses one with probability 0.1; in
    the last state it pays 1 and loses one with probability 0.7. With 6 states the value is 243/1090.

    states   The length of the river.
    """
    arena.check_game_size(states, 2, 1, transitions=4 * states)
    return arena.game_from_rules(
        0,
        lambda state, stroke, _: swim(state, stroke, states - 1, gain=0.3),
        actions=("left", "right"),
        opponent_actions=("wait",),
        name="riverswim",
        render=lambda state: river(state, states),
    )


def swim(state: int, stroke: str, last: int, gain: float) -> list[arena.Transition]:
    """One stroke, where swimming upstream gains a state with probability `gain`."""
    if stroke == "left":
        return [arena.Transition(max(state - 1, 0), reward=_BANK if state == 0 else 0.0)]
    if state == last:
        return [arena.Transition(last, 1.0, gain), arena.Transition(last - 1, 1.0, 1 - gain)]
    return [
        arena.Transition(max(state - 1, 0), probability=_LOSS),
        arena.Transition(state, probability=1 - gain - _LOSS),
        arena.Transition(state + 1, probability=gain),
    ]


def river(state: int, states: int) -> str:
    """The swimmer, between the bank and the source."""
    first = max(min(state - _SHOWN // 2, states - _SHOWN), 0)
    last = min(first + _SHOWN, states)
    water = " ".join("S" if place == state else "~" for place in range(first, last))
    return f"{'...' if first else 'bank |'} {water} {'...' if last < states else '| source'}\nstate {state}"
