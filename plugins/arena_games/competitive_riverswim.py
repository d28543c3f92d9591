"""RiverSwim against an opponent that works the current."""

import numpy as np

import arena
from arena_games.riverswim import Length, river, swim

_CALM_GAIN = {"near": 0.4, "far": 0.6}


def competitive_riverswim(
    rng: np.random.Generator, *, states: Length = 6, current: arena.Probability = 0.5
) -> arena.Game:
    """RiverSwim in which the opponent sends the current down one of two lanes; exploration must be deep.

    This project's variant of `riverswim`, with the same rewards. The swimmer drifts left, which always works
    and pays 0.2 in state 0, or swims upstream in the near or the far lane, which pays 1 in the last state.
    In calm water these gain a state with probability 0.4 and 0.6. Either loses a state with probability 0.1,
    or in the last state whenever it does not gain. The opponent picks the lane that has the current.

    states    The length of the river.
    current   The share of a lane's chance of gaining that the current takes away.
    """
    arena.check_game_size(states, 3, 2, transitions=14 * states)

    def rule(state: int, stroke: str, lane: str) -> list[arena.Transition]:
        gain = _CALM_GAIN.get(stroke, 0.0) * (1 - current if stroke == lane else 1)
        return swim(state, stroke, states - 1, gain)

    return arena.game_from_rules(
        0,
        rule,
        actions=("left", *_CALM_GAIN),
        opponent_actions=_CALM_GAIN,
        name="competitive-riverswim",
        render=lambda state: river(state, states),
    )
