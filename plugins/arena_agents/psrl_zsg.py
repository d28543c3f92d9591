"""Posterior sampling for zero-sum stochastic games."""

from typing import Annotated

import arena


class PsrlZsg(arena.PolicyAgent):
    """Posterior sampling: plays the maximin policy of a game drawn from its posterior.

    PSRL-ZSG, by Jafarnia-Jahromi, Jain and Nayyar (arXiv 2109.03396). An episode ends when it is one step
    longer than the last, or when the visits to some state and joint action have more than doubled. Its
    Bayesian regret grows as √T, but against an opponent that knows the true game its regret is linear.
    The paper's rewards are known. Where they are not, it draws them from a posterior too.
    With a deadline, the visits are totals over the stages, as the posterior's counts are.

    concentration   The Dirichlet prior's weight on each next state. By default the game's own, else 1/S.
    patience        Each episode lasts at least this share of the steps so far. The paper's rule, 0, replans
                    at every first visit; on large games 0.01 replans far less.
    tolerance       The accuracy of each plan, as a share of the reward range, and of each sample of a large
                    game, as a share of a row. By default both shrink as 1/√t, which keeps the order of the bound.
    """

    check = arena.Posterior.check

    def __init__(
        self,
        seat: arena.Seat,
        *,
        concentration: Annotated[arena.Positive, arena.Search(1e-3, 3, log=True)] | None = None,
        patience: arena.Probability = 0.0,
        tolerance: arena.Rate | None = None,
    ) -> None:
        super().__init__(seat)
        self.posterior = arena.Posterior(seat, concentration)
        self.planner = arena.Planner(seat)
        self.patience = patience
        self.tolerance = tolerance
        self.began = 0  # t_k

    def plan(self, history: arena.History) -> arena.Episode:
        t = history.steps + 1
        last_length = t - self.began
        self.began = t
        transitions = self.posterior.sample(history, cutoff=self.tolerance)
        rewards = self.posterior.sample_rewards(history)
        tolerance = self.tolerance or 0.01 * t**-0.5
        converged = self.planner.solve(transitions, rewards=rewards, tolerance=tolerance, staged=True)
        self.policy = self.planner.policy
        return arena.Episode(
            steps=last_length + 1,
            visit_limit=2 * self.posterior.clock.visits(history),
            pooled=True,
            patience=self.patience,
            converged=converged,
        )
