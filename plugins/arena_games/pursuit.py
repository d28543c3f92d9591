"""Pursuit and evasion on a grid."""

from collections.abc import Iterator

import numpy as np

import arena
from arena_games.grid import MOVES, Side, Square, coordinates, destinations, picture

State = tuple[Square, Square]  # the pursuer and the evader


def pursuit(
    rng: np.random.Generator, *, rows: arena.Count = 4, columns: Side = 4, slip: arena.Probability = 0.2
) -> arena.Game:
    """A pursuer, the first player, earns 1 for each capture of an evader on a grid.

    A grid form of Isaacs's (1965) pursuit games. They start in opposite corners, and move N, S, E or W or
    stand, both at once. The evader is caught if they end on one square or swap squares; play then restarts.
    An evader that never slips is never caught, except in a corridor. The event is `captures`.

    A state is (the pursuer's square, the evader's), with squares as (row, column) from the top left. Its four
    features are those numbers, scaled to [0, 1].

    rows, columns   The size of the grid.
    slip            The chance that the evader's move fails.
    """
    squares = rows * columns
    arena.check_game_size(squares * (squares - 1), len(MOVES), len(MOVES))
    leads = destinations(rows, columns)

    def rule(state: State, move: str, opponent_move: str) -> Iterator[arena.Transition]:
        pursuer, evader = state
        chased_to = leads[pursuer][move]
        for fled_to, chance in ((leads[evader][opponent_move], 1 - slip), (evader, slip)):
            if chased_to == fled_to or (chased_to, fled_to) == (evader, pursuer):
                yield arena.Transition(arena.RESTART, 1.0, chance, {"captures": 1})
            else:
                yield arena.Transition((chased_to, fled_to), 0.0, chance)

    return arena.game_from_rules(
        ((0, 0), (rows - 1, columns - 1)),
        rule,
        actions=MOVES,
        name="pursuit",
        label=lambda state: "P{},{} E{},{}".format(*state[0], *state[1]),
        render=lambda state: "\n".join(picture(rows, columns, {state[0]: "P", state[1]: "E"})),
        state_features=lambda state: (*coordinates(rows, columns, state[0]), *coordinates(rows, columns, state[1])),
    )
