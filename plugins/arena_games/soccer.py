"""Littman's soccer."""

import numpy as np

import arena
from arena_games.grid import MOVES, Side, Square, coordinates, destinations, picture

State = tuple[Square, Square, int]  # where A is, where B is, and who has the ball (0 for A)

_GOALS = (
    arena.Transition(arena.RESTART, reward=1.0, probability=0.5, events={"goals_for": 1}),
    arena.Transition(arena.RESTART, reward=-1.0, probability=0.5, events={"goals_against": 1}),
)


def soccer(
    rng: np.random.Generator,
    *,
    rows: arena.Count = 4,
    columns: Side = 5,
    draw: arena.Probability = 0.1,
) -> arena.Game:
    """Littman's (1994) grid soccer: 760 states on the usual pitch, and a value of 0.

    A, the first player, attacks the left goal and B the right. Each chooses N, S, E, W or stand, and the two
    moves are made in random order. A move onto the other player fails, and leaves the ball with the one who
    stood there. Carrying the ball into the goal pays 1 and restarts play, with the ball given to either at
    random. The goals lie outside the two middle rows, or the middle one if the number of rows is odd.
    The events are `goals_for` and `goals_against`.

    A state is (A's square, B's square, who has the ball), with squares as (row, column) from the top left, and 0
    for A. Its five features are those numbers, with rows and columns scaled to [0, 1].

    rows, columns   The size of the pitch.
    draw            The chance that play restarts after a move without a goal.
    """
    squares = rows * columns
    arena.check_game_size(2 * squares * (squares - 1), len(MOVES), len(MOVES))
    leads = destinations(rows, columns)
    upper = (rows - 1) // 2
    lower = rows // 2
    shots = (
        {((row, 0), "W") for row in (upper, lower)},
        {((row, columns - 1), "E") for row in (upper, lower)},
    )

    def play(state: State, moves: tuple[str, str], order: tuple[int, int]) -> arena.Transition:
        *places, ball = state
        for player in order:
            if ball == player and (places[player], moves[player]) in shots[player]:
                return _GOALS[player]
            target = leads[places[player]][moves[player]]
            if target == places[1 - player]:
                ball = 1 - player
            else:
                places[player] = target
        return arena.Transition((places[0], places[1], ball), 0.0, 0.5)

    def rule(state: State, move: str, opponent_move: str) -> list[arena.Transition]:
        moves = (move, opponent_move)
        return [play(state, moves, (0, 1)), play(state, moves, (1, 0))]

    def render(state: State) -> str:
        a, b, ball = state
        lines = picture(rows, columns, {a: "A" + "o" * (ball == 0), b: "B" + "o" * (ball == 1)})
        ends = [" " if row in (upper, lower) else "|" for row in range(rows)]
        edge = f"+{'-' * 3 * columns}+"
        return "\n".join([edge, *(f"{end}{line}{end}" for line, end in zip(lines, ends, strict=True)), edge])

    def state_features(state: State) -> tuple[float, ...]:
        a, b, ball = state
        return (*coordinates(rows, columns, a), *coordinates(rows, columns, b), ball)

    kick_off = ((upper, columns - 1 - columns // 4), (lower, columns // 4))
    start = {(*kick_off, 0): 0.5, (*kick_off, 1): 0.5}
    return arena.game_from_rules(
        start,
        rule,
        actions=MOVES,
        discount=1 - draw,
        name="soccer",
        label=_label,
        render=render,
        state_features=state_features,
    )


def _label(state: State) -> str:
    a, b, ball = state
    return f"A{a[0]},{a[1]} B{b[0]},{b[1]} ball {'AB'[ball]}"
