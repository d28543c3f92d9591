"""The Big Match, discounted."""

import numpy as np

import arena


def big_match(rng: np.random.Generator, *, discount: arena.Probability = 0.9) -> arena.Game:
    """Gillette's (1957) Big Match with restarts, which give it the value 1/2 from every state.

    The second player picks left or right. Waiting pays the first player 1 against right, and play goes on.
    Committing pays 1 against left and 0 against right, and that same reward is then paid at every step until
    play restarts. The first player does best to commit with probability (1 − discount) / (2 − discount).

    discount   Play restarts with probability 1 − discount after each step. At 1 the game needs a deadline.
    """

    def rule(state: str, action: str, side: str) -> arena.Transition:
        if state == "open" and action == "wait":
            return arena.Transition("open", reward=side == "right")
        won = side == "left" if state == "open" else state == "won"
        return arena.Transition("won" if won else "lost", reward=won)

    return arena.game_from_rules(
        "open",
        rule,
        actions=lambda state: ("commit", "wait") if state == "open" else ("commit",),
        opponent_actions=lambda state: ("left", "right") if state == "open" else ("left",),
        discount=discount,
        name="big-match",
    )
