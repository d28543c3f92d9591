"""A given action or mix."""

from typing import Any

import numpy as np

import arena

ROUNDING = 0.005  # for each probability, so that 0.33, 0.33, 0.33 is a mix


class Fixed(arena.PolicyAgent):
    """Plays one action, or one mix, for ever.

    In a state where part of it is illegal, the rest is scaled up; where all of it is, play is uniform.

    action   The action, counted from 0. With neither parameter, action 0.
    mix      A probability for each action, or one such list for each state.
    """

    def __init__(
        self,
        seat: arena.Seat,
        *,
        action: arena.Index | None = None,
        mix: list[arena.Probability] | list[list[arena.Probability]] | None = None,
    ) -> None:
        super().__init__(seat)
        if seat.n_actions == 1:  # a seat with no choice
            return
        weights = (np.arange(seat.n_actions) == (action or 0) if mix is None else np.array(mix)) * seat.legal
        weights = np.where(weights.any(axis=1, keepdims=True), weights, seat.legal)
        self.policy = weights / weights.sum(axis=1, keepdims=True)

    @classmethod
    def check(cls, seat: arena.Seat, parameters: dict[str, Any]) -> None:
        action = parameters["action"]
        mix = parameters["mix"]
        n = seat.n_actions
        if action is not None and mix is not None:
            raise arena.InputError("give an action or a mix, not both")
        if n == 1:  # a seat with no choice
            return
        if action is not None and action >= n:
            raise arena.InputError(f"there is no action {action}; this seat's actions are 0 to {n - 1}")
        if mix is None:
            return
        by_state = bool(mix) and isinstance(mix[0], list)
        if by_state and len(mix) != seat.n_states:
            raise arena.InputError(f"mix has {len(mix)} lists, but the game has {seat.n_states} states")
        for s, row in enumerate(mix if by_state else [mix]):
            place = f"mix[{s}]" if by_state else "mix"
            if len(row) != n:
                raise arena.InputError(f"{place} has {len(row)} probabilities, but this seat has {n} actions")
            if abs(sum(row) - 1) > min(ROUNDING * n, 0.03):
                raise arena.InputError(f"{place} sums to {sum(row):.9g}, not 1")
