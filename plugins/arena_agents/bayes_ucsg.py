"""Optimism from the posterior."""

import math
from typing import Annotated, NamedTuple

import numpy as np

import arena


class Belief(NamedTuple):
    counts: arena.Rows
    concentration: float
    beta: float
    kappa: float
    span: float  # the most by which a next state can be better than the worst
    capped: arena.Floats  # room for the bias, cut down to that span


@arena.unchecked
def back_up(tables: arena.Tables, belief: Belief) -> None:
    h = belief.capped
    q = tables.q
    counts = belief.counts
    lowest = math.inf
    top = -math.inf
    centre = 0.0
    spread = 0.0
    for s in range(len(h)):
        lowest = min(lowest, tables.bias[s])
    for s in range(len(h)):
        h[s] = min(tables.bias[s] - lowest, belief.span)
        top = max(top, h[s])
        centre = centre + h[s] / len(h)
    for s in range(len(h)):
        spread += (h[s] - centre) ** 2
    i = 0
    for s in range(q.shape[0]):
        for a in range(q.shape[1]):
            for b in range(q.shape[2]):
                # Moments about the prior's mean, to which the prior adds only its spread.
                weight = belief.concentration * len(h)
                first = 0.0
                second = belief.concentration * spread
                for k in range(counts.starts[i], counts.starts[i + 1]):
                    n = counts.weights[k]
                    x = h[counts.states[k]] - centre
                    weight = weight + n
                    first = first + n * x
                    second = second + n * x * x
                mean = first / weight
                deviation = math.sqrt(max(second / weight - mean * mean, 0.0) / (weight + 1))
                hope = centre + mean + belief.beta * deviation + belief.kappa * (top - centre - mean) / (weight + 1)
                q[s, a, b] = tables.rewards[s, a, b] + min(top, hope) - (tables.bias[s] - lowest)
                i += 1


class BayesUcsg(arena.PolicyAgent):
    """Optimism with the posterior's error bars in place of confidence sets. It has no proof.

    This project's own. With p the posterior mean of a row, w its total weight and v the bias, each entry is

        r + min(max v,  p·v + β·√(Var_p(v)/(w + 1)) + κ·(max v − p·v)/(w + 1))

    and the game of these entries is solved as in `ucsg`. The term in β is the posterior deviation of p·v, and
    that in κ stands for a good next state that has not been seen yet. States that it never reaches would
    otherwise become a paradise worth any detour, so v is cut off at a span: twice that of the posterior mean
    game, plus a margin. It plans again when the visits to some state and joint action have more than doubled,
    over all stages, and at intervals. A reward that it is not told gets the same two terms, with 1 for max v.

    optimism        β is optimism·√(ln t). Much less than the default risks linear regret.
    tail            κ is tail·ln t.
    margin          That margin is margin·(1 + ln t) reward ranges.
    concentration   The Dirichlet prior's weight on each next state. By default the game's own, else 1/S.
    refresh         An episode lasts at most this share of the steps so far, or one step more than the last.
    patience        An episode lasts at least this share of the steps so far. On large games 0.01 replans far less.
    """

    def __init__(
        self,
        seat: arena.Seat,
        *,
        optimism: Annotated[arena.NonNegative, arena.Search(0.1, 2, log=True)] = 0.8,
        tail: Annotated[arena.NonNegative, arena.Search(0.01, 1, log=True)] = 0.1,
        margin: arena.Positive = 0.3,
        concentration: arena.Positive | None = None,
        refresh: arena.Rate = 0.005,
        patience: arena.Probability = 0.0,
    ) -> None:
        super().__init__(seat)
        self.clock = arena.Clock(seat)
        self.rewards = arena.RewardEstimate(seat)
        self.optimist = arena.Optimist(seat, back_up, self.clock)
        self.realist = arena.Optimist(seat, back_up, self.clock)  # solves the posterior mean game
        self.concentration = arena.prior_weight(seat, concentration)
        self.optimism = optimism
        self.tail = tail
        self.margin = margin
        self.refresh = refresh
        self.patience = patience
        self.began = 0

    def plan(self, history: arena.History) -> arena.Episode:
        t = history.steps + 1
        last_length = t - self.began
        self.began = t
        converged = self.solve(history)
        self.policy = self.optimist.policy
        return arena.Episode(
            steps=max(last_length + 1, int(self.refresh * t)),
            visit_limit=2 * self.clock.visits(history),
            pooled=True,
            patience=self.patience,
            converged=converged,
        )

    def solve(self, history: arena.History) -> bool:
        """Solve the game of the entries above, in `optimist`. Returns whether that converged."""
        t = history.steps + 1
        log_t = math.log(t)
        paid = self.rewards.moments(history)
        belief = Belief(
            self.clock.counts(history), self.concentration, 0.0, 0.0, math.inf, np.empty(self.clock.shape[0])
        )
        rewards = paid.mean if paid else None
        self.realist.solve(belief, rewards=rewards, tolerance=1 / math.sqrt(t), damping=0.1, sweeps=200)  # roughly
        span = 2 * float(np.ptp(self.realist.tables.bias)) + self.margin * (1 + log_t)
        belief = belief._replace(beta=self.optimism * math.sqrt(log_t), kappa=self.tail * log_t, span=span)
        if paid:
            hope = belief.beta * paid.deviation + belief.kappa * (1 - paid.mean) / (paid.visits + 2)
            rewards = np.minimum(paid.mean + hope, 1.0)
        return self.optimist.solve(belief, rewards=rewards, tolerance=0.3 / math.sqrt(t), damping=0.1, sweeps=2000)
