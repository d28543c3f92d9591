"""R-max."""

from typing import Annotated, Any, NamedTuple

import numpy as np

import arena


class Payoffs(NamedTuple):
    rewards: arena.Floats
    reward_range: tuple[float, float]
    legal: arena.Mask
    opponent_legal: arena.Mask


@arena.unchecked
def imagine(rows: arena.Rows, known: arena.Mask, discount: float, model: arena.Rows) -> None:
    """Fill `model`, whose last state is paradise. Discounting is a chance of going there from anywhere."""
    paradise = model.states[-1]
    end = 0
    for i in range(len(model.starts) - 1):
        total = 0.0
        if i < len(known) and known[i]:
            for k in range(rows.starts[i], rows.starts[i + 1]):
                total += rows.weights[k]
            for k in range(rows.starts[i], rows.starts[i + 1]):
                model.states[end] = rows.states[k]
                model.weights[end] = discount * rows.weights[k] / total
                end += 1
        model.states[end] = paradise
        model.weights[end] = 1 - discount if total else 1.0
        end += 1
        model.starts[i + 1] = end


class RMax(arena.PolicyAgent):
    """Assumes that whatever it has tried too seldom leads to the largest reward for ever.

    R-max, by Brafman and Tennenholtz (2002). It plans whenever a state and joint action becomes known, and so
    at some point stops learning: its regret is linear, with a slope that falls as `known` rises. Unlike theirs,
    its plans are discounted instead of T steps long, and use all the counts of each known entry. A reward that
    it is not told is the largest until its entry is known, and then the mean of what was paid.

    known      The visits that make a state and joint action known.
    discount   For its plans; 1/(1 − discount) stands for the mixing time T.
    patience   Each plan lasts at least this share of the steps so far. The paper's rule is 0; on large
               games 0.01 replans far less.
    """

    def __init__(
        self,
        seat: arena.Seat,
        *,
        known: Annotated[arena.Count, arena.Search(3, 3000, log=True)] = 100,
        discount: arena.Discount = 0.99,
        patience: arena.Probability = 0.0,
    ) -> None:
        super().__init__(seat)
        self.clock = arena.Clock(seat)
        self.rewards = arena.RewardEstimate(seat)
        rewards = _with_paradise(seat.scaled_rewards if seat.knows_rewards else np.ones(seat.shape))
        self.planner = arena.Planner(
            Payoffs(rewards, (0.0, 1.0), _with_paradise(seat.legal), _with_paradise(seat.opponent_legal))
        )
        self.known = known
        self.discount = discount
        self.patience = patience
        last_stage = np.zeros(seat.n_states, np.bool_) if seat.stage is None else seat.stage == seat.stage[-1]
        self.timed = (seat.ended | last_stage | (seat.discount == 0))[:, None, None]  # the clock says what follows

    def plan(self, history: arena.History) -> arena.Episode:
        counts = self.clock.counts(history)
        moves = counts.totals()
        lacking = self.known - np.where(self.timed, np.inf, moves.reshape(self.clock.shape)[self.clock.layout.base])
        if (rewards := self.rewards.average(history, 1.0)) is not None:
            unpaid = np.where(self.seat.ended[:, None, None], 0, self.known - self.clock.pooled(history.visits))
            lacking = np.maximum(lacking, unpaid)
            rewards = _with_paradise(np.where(unpaid > 0, 1.0, rewards))
        if self.clock.timed:
            counts = self.clock.apply(counts._replace(weights=counts.weights / moves[counts.owners()]).frozen())
        n_rows = self.planner.tables.q.size
        size = int(counts.starts[-1]) + n_rows
        model = arena.Rows(
            np.zeros(n_rows + 1, np.uint32), np.full(size, self.seat.n_states, np.uint32), np.zeros(size)
        )
        imagine(counts, (lacking <= 0).ravel(), self.discount, model)
        converged = self.planner.solve(model.frozen(), rewards=rewards, tolerance=1e-8)
        self.policy = self.planner.policy[:-1]
        lacking = self.clock.of_base(lacking)  # from the first stage, as at the last one the clock says what follows
        limit = np.where(lacking > 0, self.clock.visits(history) + np.ceil(lacking) - 1, np.inf)
        return arena.Episode(visit_limit=limit, pooled=True, patience=self.patience, converged=converged)


def _with_paradise(table: Any) -> Any:
    """One more state, in which every action is legal and pays 1."""
    return np.concatenate([table, np.ones_like(table[:1])])
