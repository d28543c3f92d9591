"""Alesia, also known as Oshi-Zumo."""

import numpy as np

import arena

State = tuple[int, int, int]  # each player's coins, and the wrestler's distance from the centre

_ENDS = {
    1: arena.Transition(arena.RESTART, reward=1.0, events={"wins_for": 1}),
    0: arena.Transition(arena.RESTART),
    -1: arena.Transition(arena.RESTART, reward=-1.0, events={"wins_against": 1}),
}


def alesia(
    rng: np.random.Generator,
    *,
    coins: arena.Count = 10,
    opponent_coins: arena.Count | None = None,
    size: arena.Index = 2,
    leader_wins: bool = False,
) -> arena.Game:
    """A bidding war (Oshi-Zumo) whose legal bids shrink as the coins are spent.

    After Buro (2004) and Perolat et al. (2015). A wrestler starts on the middle square. Both players bid at
    least one of their coins, or 0 if they have none, and both bids are spent. The higher bid pushes the
    wrestler one square away from the bidder. Pushing him off the board pays 1 and restarts play. If all the
    coins are spent first, the round is drawn. The events are `wins_for` and `wins_against`.

    A state is (the first player's coins, the second's, the wrestler's lead for the first). Its three features are
    those numbers, as shares of the coins at the start and of `size`.

    coins            The first player's coins.
    opponent_coins   The second player's; by default the same, so that the value is 0.
    size             The squares on each side of the middle one.
    leader_wins      Oshi-Zumo's ending: when the coins are spent, whoever has pushed further wins.
    """
    purses = (coins, opponent_coins or coins)
    arena.check_game_size(purses[0] * purses[1], purses[0] + 1, purses[1] + 1)

    def rule(state: State, bid: int, opponent_bid: int) -> arena.Transition:
        mine = state[0] - bid
        theirs = state[1] - opponent_bid
        place = state[2] + _sign(bid - opponent_bid)
        if abs(place) > size:
            return _ENDS[_sign(place)]
        if mine == theirs == 0:
            return _ENDS[_sign(place) if leader_wins else 0]
        return arena.Transition((mine, theirs, place))

    def render(state: State) -> str:
        squares = " ".join("W" if place == state[2] else "." for place in range(-size, size + 1))
        return f"seat 1 > [ {squares} ] < seat 2\ncoins: {state[0]} v {state[1]}"

    return arena.game_from_rules(
        (*purses, 0),
        rule,
        actions=lambda state: range(1, state[0] + 1) or [0],
        opponent_actions=lambda state: range(1, state[1] + 1) or [0],
        name="alesia",
        label=lambda state: f"{state[0]} v {state[1]} at {state[2]:+}",
        render=render,
        state_features=lambda state: (state[0] / purses[0], state[1] / purses[1], state[2] / max(size, 1)),
    )


def _sign(number: int) -> int:
    return (number > 0) - (number < 0)
