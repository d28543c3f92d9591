"""Experiments from the field's papers, each written as a user would: a spec, and the algorithm as a plugin."""

import numpy as np
import pytest

import arena


class Exp3(arena.PolicyAgent):
    """Exponential weights on importance-weighted losses, with implicit exploration."""

    def __init__(self, seat):
        super().__init__(seat)
        self.losses = np.zeros(seat.n_actions)
        self.rate = np.sqrt(np.log(seat.n_actions) / (seat.n_actions * seat.horizon))

    def observe(self, step):
        low, high = self.seat.reward_range
        self.losses[step.action] += (high - step.reward) / (high - low) / (self.policy[0, step.action] + self.rate / 2)
        weights = np.exp(-self.rate * (self.losses - self.losses.min()))
        self.policy[0] = weights / weights.sum()


class EpisodicOptimist(arena.PolicyAgent):
    """Backward induction on the empirical game with a bonus, at the start of a round."""

    def plan(self, history):
        seat = self.seat
        visits = np.maximum(history.visits, 1)
        means = history.reward_sums / visits
        moves = history.transitions / visits[..., None]
        values = np.zeros(seat.n_states)
        for s in np.argsort(-seat.stage):
            left = seat.deadline - seat.stage[s]
            q = means[s] + (moves[s] @ values if left > 1 else 0) + 0.5 / np.sqrt(visits[s])
            values[s], self.policy[s], _ = arena.solve_matrix(np.where(history.visits[s], np.minimum(q, left), left))
        return arena.Episode(steps=seat.deadline * (1 + history.steps // (20 * seat.deadline)))


class BlindQ(arena.Agent):
    """Q-learning on its own actions, in which the end of a round does the discounting."""

    def __init__(self, seat):
        super().__init__(seat)
        self.q = np.full(seat.legal.shape, seat.reward_range[1] / (1 - seat.discount))
        self.visits = np.zeros(seat.legal.shape)

    def act(self, state):
        return self.q[state].argmax()

    def observe(self, step):
        pair = step.state, step.action
        self.visits[pair] += 1
        target = step.reward + (0 if step.done else self.q[step.next_state].max())
        self.q[pair] += (target - self.q[pair]) / self.visits[pair] ** 0.6


SMALL = {"use": "random", "states": 3, "actions": 3}


@pytest.mark.parametrize(
    ("agent", "game", "feedback", "opponent"),
    [
        (Exp3, {"use": "rock-paper-scissors", "rock": 3, "noise": 0.5}, "bandit", "best-response"),
        (EpisodicOptimist, SMALL | {"deadline": 3, "noise": "bernoulli"}, "bandit", "best-response"),
        (BlindQ, SMALL | {"discount": 0.8}, "uninformed", "maximin"),
    ],
)
def test_it_has_less_than_half_the_regret_of_uniform_play(here, agent, game, feedback, opponent):
    spec = {"horizon": 6000, "repetitions": 2, "feedback": feedback, "pairings": "gauntlet", "games": [game]}
    results = arena.run(spec | {"agents": [agent, "uniform"], "opponents": [opponent]}, workers=1)
    regrets = results.leaderboard.set_index("agent").worst_regret
    assert 0 < regrets[agent.__name__] < regrets["uniform"] / 2
