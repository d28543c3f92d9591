"""Small games and ways to watch a match, for the tests of agents and opponents."""

import numpy as np

import arena

BIASED = [[0.0, -1.0, 2.0], [1.0, 0.0, -1.0], [-2.0, 1.0, 0.0]]  # value 0, at the mix below
BIASED_MIX = [0.25, 0.5, 0.25]


def matrix(payoffs):
    payoffs = np.array(payoffs, float)
    return arena.Game(payoffs[None], np.ones((1, *payoffs.shape, 1)))


def small_game(seed=0, states=4, scale=1.0, offset=0.0, masked=False):
    """A random game with 3x2 actions. Its rewards are sixteenths, so that rescaling them can be exact."""
    rng = np.random.default_rng(seed)
    rewards = rng.integers(0, 17, (states, 3, 2)) / 16
    rewards[0, 0, 0] = 0
    rewards[0, 1, 0] = 1
    transitions = rng.dirichlet(np.full(states, 0.5), (states, 3, 2))
    legal = np.ones((states, 3), bool)
    opponent_legal = np.ones((states, 2), bool)
    if masked:
        legal[1, 0] = legal[2, 1:] = opponent_legal[3, 0] = False
    return arena.Game(scale * rewards + offset, transitions, legal=legal, opponent_legal=opponent_legal)


def play(game, agent, opponent, horizon, **settings):
    return arena.play(game, agent, opponent, horizon=horizon, **{"checkpoints": 1, **settings})


def traced(game, agent, opponent, horizon, **settings):
    """The outcome, and every step."""
    steps = []
    return play(game, agent, opponent, horizon, trace=steps.append, **settings), steps


def regrets(game, agent, opponent, horizon, repetitions):
    return np.array([play(game, agent, opponent, horizon, repetition=k).denoised_regret for k in range(repetitions)])


def noting_plans(base):
    """A subclass that keeps in `planned` the number of steps before each plan."""

    class Noting(base):
        def __init__(self, seat, **parameters):
            super().__init__(seat, **parameters)
            self.planned = []

        def plan(self, history):
            self.planned.append(history.steps)
            return super().plan(history)

    return Noting


def scripted(actions):
    """An opponent that plays these actions in order, over and over."""

    class Scripted(arena.Agent):
        t = -1

        def act(self, state):
            self.t += 1
            return actions[self.t % len(actions)]

    return Scripted


def noting_solves(base):
    """A subclass of an optimist that keeps in `solves` the time t, the model and the settings of each solve."""

    class Noting(base):
        def __init__(self, seat, **parameters):
            super().__init__(seat, **parameters)
            self.solves = []
            solve = self.optimist.solve

            def noted(model, **settings):
                self.solves.append((self.history.steps + 1, model, settings))
                return solve(model, **settings)

            self.optimist.solve = noted

        def plan(self, history):
            self.history = history
            self.counts_at_plan = history.transitions
            return super().plan(history)

    return Noting


class Idle(arena.PolicyAgent):
    """Plays uniformly, and keeps its history."""

    def plan(self, history):
        self.history = history
        return arena.Episode()


def history_after(game, steps, **settings):
    return play(game, Idle, "uniform", steps, **settings).agent.history


def ending_game():
    """A small game in which each step may be an END. It has no clock yet, and 0 is inside its reward range."""
    game = small_game(offset=-0.25)
    end = np.random.default_rng(0).uniform(0, 0.4, game.rewards.shape)
    return arena.Game(game.rewards, game.transitions * (1 - end[..., None]), end=end)
