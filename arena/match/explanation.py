"""Where a match's regret came from, as tables."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from arena.arrays import Floats, Ints
from arena.game.model import Game
from arena.match.ledger import Ledger
from arena.match.solved_game import SolvedGame


@dataclass(frozen=True, eq=False)
class Explanation:
    """Where one seat's denoised regret came from. Each array has a row for each visited state."""

    game: Game  # from that seat
    states: Ints
    visits: Ints
    regrets: Floats  # [row, phase]
    mix: Floats  # the mean over the visits, as are the next two
    maximin_mix: Floats
    opponent_mix: Floats
    boundary: float  # the bias of the last state less that of the first
    is_pooled: bool = False  # then a row is for all stages, and `states` has the earliest

    @cached_property
    def regret(self) -> Floats:
        return np.asarray(self.regrets.sum(axis=1))

    @cached_property
    def share(self) -> Floats:
        """Of the regret of all the states that have some."""
        losses = np.maximum(self.regret, 0)
        return np.asarray(losses / (losses.sum() or 1.0))

    @property
    def phase_ends(self) -> list[int]:
        n_phases = self.regrets.shape[1]
        return [-(-int(self.visits.sum()) * (k + 1) // n_phases) for k in range(n_phases)]

    def numbers(self) -> Ints:
        """Each row's state, without its stage if the stages are pooled."""
        return self.game.base_state[self.states] if self.is_pooled and self.game.base_state is not None else self.states

    def labels(self) -> list[str]:
        label = self.game.description.base_label if self.is_pooled else self.game.state_label
        return [label(number) for number in self.numbers().tolist()]

    def pooled(self) -> Self:
        """The same with one row for all the stages of a state. Without a deadline nothing changes."""
        if self.game.base_state is None or self.is_pooled:
            return self
        _, firsts, rows = np.unique(self.game.base_state[self.states], return_index=True, return_inverse=True)

        def total(values: Floats | Ints) -> Floats:
            sums = np.zeros((len(firsts), *values.shape[1:]))
            np.add.at(sums, rows, values)
            return sums

        visits = total(self.visits)
        return replace(
            self,
            states=self.states[firsts],
            visits=visits.astype(np.int64),
            regrets=total(self.regrets),
            mix=total(self.mix * self.visits[:, None]) / visits[:, None],
            maximin_mix=total(self.maximin_mix * self.visits[:, None]) / visits[:, None],
            opponent_mix=total(self.opponent_mix * self.visits[:, None]) / visits[:, None],
            is_pooled=True,
        )

    def state_columns(self) -> dict[str, list[object]]:
        """The states, the one with the most regret first."""
        order = self.order()
        labels = self.labels()
        return {
            "state": self.numbers()[order].tolist(),
            "label": [labels[row] for row in order],
            "visits": self.visits[order].tolist(),
            "regret": self.regret[order].tolist(),
            "share": self.share[order].tolist(),
            "mix": self.mix[order].tolist(),
            "maximin_mix": self.maximin_mix[order].tolist(),
            "opponent_mix": self.opponent_mix[order].tolist(),
        }

    def phase_columns(self) -> dict[str, list[object]]:
        """The tenths of the match, each with the label of the state that cost the most in it."""
        ends = self.phase_ends
        labels = self.labels()
        return {
            "first_step": [1 + end for end in (0, *ends[:-1])],
            "last_step": [*ends],
            "regret": self.regrets.sum(axis=0).tolist(),
            "worst_state": [labels[row] for row in self.regrets.argmax(axis=0)],
        }

    def order(self) -> list[int]:
        """The rows by falling regret."""
        rows: list[int] = np.argsort(-self.regret, kind="stable").tolist()
        return rows


def explanation_of(ledger: Ledger, solved: SolvedGame, seat: int, boundary: float) -> Explanation:
    """`solved` is from that seat, and `boundary` is the first seat's."""
    states = np.flatnonzero(ledger.visits)
    visits = ledger.visits[states]
    own, other = (ledger.first, ledger.second) if seat == 1 else (ledger.second, ledger.first)
    regrets = ledger.regrets[:, states].T
    return Explanation(
        game=solved.game,
        states=states,
        visits=visits,
        regrets=regrets if seat == 1 else 0.0 - regrets,
        mix=own.sums[states] / visits[:, None],
        maximin_mix=solved.solution.policy[states],
        opponent_mix=other.sums[states] / visits[:, None],
        boundary=boundary if seat == 1 else 0.0 - boundary,
    )
