"""Learning rules as people outside Arena write them, each with its twin as a table."""

import math
import random
from collections import defaultdict, deque

import numpy as np

import arena


def softmax(scores):
    weights = np.exp(scores - scores.max())
    return weights / weights.sum()


def nearly_greedy(values, epsilon=0.1):
    mix = np.full(len(values), epsilon / len(values))
    mix[values.argmax()] += 1 - epsilon
    return mix


class Rule:
    """A rule's `mix(state)` and `learn(step, action)`, for games in which every action is legal."""

    def __init__(self, seat):
        super().__init__(seat)
        self.q = np.zeros(seat.legal.shape)

    def draw(self, state):
        return self.seat.rng.choice(self.seat.n_actions, p=self.mix(state))


class Table(arena.PolicyAgent):
    def plan(self, history):
        self.policy = [self.mix(state) for state in range(self.seat.n_states)]
        return arena.Episode()

    def observe(self, step):
        self.learn(step, step.action)
        self.policy[step.state] = self.mix(step.state)


class Remembering(arena.Agent):
    def act(self, state):
        self.last = self.draw(state)
        return self.last

    def observe(self, step):
        self.learn(step, self.last)


class Mixing(arena.Agent):
    def act(self, state):
        return self.mix(state)

    def observe(self, step):
        self.learn(step, step.action)


class Greedy(Rule):
    """ε-greedy Q-learning."""

    def mix(self, state):
        return nearly_greedy(self.q[state])

    def learn(self, step, action):
        target = step.reward + 0.9 * self.q[step.next_state].max()
        self.q[step.state, action] += 0.1 * (target - self.q[step.state, action])


class GreedyTable(Greedy, Table):
    pass


class GreedyRemembers(Greedy, Remembering):
    pass


class GreedyMixes(Greedy, Mixing):
    pass


class GreedyAsserts(GreedyRemembers):
    def observe(self, step):
        assert step.action == self.last
        super().observe(step)


class GreedyChoosesEarly(Greedy, arena.Agent):
    planned = 0

    def act(self, state):
        return self.planned

    def observe(self, step):
        self.learn(step, self.planned)
        self.planned = self.draw(step.next_state)


class GreedyWithRandom(GreedyRemembers):
    def draw(self, state):
        return random.randrange(self.seat.n_actions) if random.random() < 0.1 else int(np.argmax(self.q[state]))


class GreedyWithNumpy(GreedyRemembers):
    def draw(self, state):
        if np.random.rand() < 0.1:  # noqa: NPY002
            return np.random.randint(self.seat.n_actions)  # noqa: NPY002
        return np.argmax(self.q[state])


class GreedyWithSeed(GreedyRemembers):
    def __init__(self, seat):
        super().__init__(seat)
        self.rng = np.random.default_rng(42)

    def draw(self, state):
        return self.rng.integers(self.seat.n_actions) if self.rng.random() < 0.1 else self.q[state].argmax()


class Softmax(Greedy):
    """Q-learning with Boltzmann exploration."""

    def mix(self, state):
        return softmax(self.q[state] / 0.3)


class SoftmaxTable(Softmax, Table):
    pass


class SoftmaxRemembers(Softmax, Remembering):
    pass


class SoftmaxMixes(Softmax, Mixing):
    pass


class Exp3(Rule):
    def mix(self, state):
        return 0.9 * softmax(self.q[state]) + 0.1 / self.seat.n_actions

    def reinforce(self, step, action, chance):
        low, high = self.seat.reward_range
        self.q[step.state, action] += 0.1 * (step.reward - low) / (high - low) / chance / self.seat.n_actions


class Exp3Table(Exp3, Table):
    def learn(self, step, action):
        self.reinforce(step, action, self.policy[step.state, action])


class Exp3KeepsMix(Exp3, arena.Agent):
    def act(self, state):
        self.p = self.mix(state)
        self.arm = self.seat.rng.choice(len(self.p), p=self.p)
        return self.arm

    def observe(self, step):
        self.reinforce(step, self.arm, self.p[self.arm])


class Reinforce(Rule):
    """REINFORCE, in batches of ten steps."""

    def __init__(self, seat):
        super().__init__(seat)
        self.states = []
        self.actions = []
        self.rewards = []

    def mix(self, state):
        return softmax(self.q[state])

    def finish(self, reward):
        """Returns the states whose mix has changed."""
        self.rewards.append(reward)
        if len(self.rewards) < 10:
            return []
        states = self.states
        baseline = np.mean(self.rewards)
        for state, action, paid in zip(states, self.actions, self.rewards, strict=True):
            gradient = -self.mix(state)
            gradient[action] += 1
            self.q[state] += 0.1 * (paid - baseline) * gradient
        self.states = []
        self.actions.clear()
        self.rewards.clear()
        return states


class ReinforceTable(Reinforce, arena.PolicyAgent):
    def observe(self, step):
        self.states.append(step.state)
        self.actions.append(step.action)
        for state in self.finish(step.reward):
            self.policy[state] = self.mix(state)


class ReinforceWithLists(Reinforce, arena.Agent):
    def act(self, state):
        self.states.append(state)
        self.actions.append(self.draw(state))
        return self.actions[-1]

    def observe(self, step):
        self.finish(step.reward)


class SarsaTable(Greedy, Table):
    """Updates for a step once the next action is known, which for a table is one step later."""

    before = None

    def observe(self, step):
        if before := self.before:
            target = before.reward + 0.9 * self.q[step.state, step.action]
            self.q[before.state, before.action] += 0.1 * (target - self.q[before.state, before.action])
            self.policy[before.state] = self.mix(before.state)
        self.before = step


class Sarsa(Greedy, arena.Agent):
    action = None

    def act(self, state):
        if self.action is None:
            self.action = self.draw(state)
        return self.action

    def observe(self, step):
        following = self.draw(step.next_state)
        target = step.reward + 0.9 * self.q[step.next_state, following]
        self.q[step.state, self.action] += 0.1 * (target - self.q[step.state, self.action])
        self.action = following


class Ucb(Rule):
    """UCB1 in each state, with ties broken at random."""

    def __init__(self, seat):
        super().__init__(seat)
        self.counts = np.zeros(seat.legal.shape)

    def mix(self, state):
        counts = self.counts[state]
        bounds = self.q[state] + np.sqrt(2 * math.log(counts.sum() + 1) / (counts + 1e-9))
        best = bounds == bounds.max()
        return best / best.sum()

    def average(self, step, action):
        self.q[step.state, action] += (step.reward - self.q[step.state, action]) / self.counts[step.state, action]


class UcbTable(Ucb, Table):
    def learn(self, step, action):
        self.counts[step.state, action] += 1
        self.average(step, action)


class UcbCountsInAct(Ucb, arena.Agent):
    def act(self, state):
        self.arm = self.draw(state)
        self.counts[state, self.arm] += 1
        return self.arm

    def observe(self, step):
        self.average(step, self.arm)


class Thompson(Rule):
    """Draws each action's mean reward from its posterior, and holds the draw for twenty steps."""

    def __init__(self, seat):
        super().__init__(seat)
        self.counts = np.ones(seat.legal.shape)
        self.steps = 0
        self.resample()

    def resample(self):
        self.drawn = self.seat.rng.normal(self.q / self.counts, self.counts**-0.5)

    def mix(self, state):
        return nearly_greedy(self.drawn[state], 0)

    def learn(self, step, action):
        self.q[step.state, action] += step.reward
        self.counts[step.state, action] += 1
        self.steps += 1
        if self.steps % 20 == 0:
            self.resample()


class ThompsonTable(Thompson, Table):
    def observe(self, step):
        self.learn(step, step.action)
        self.policy = np.eye(self.seat.n_actions)[self.drawn.argmax(axis=1)]


class ThompsonHolds(Thompson, Remembering):
    def draw(self, state):
        return self.drawn[state].argmax()


class ThompsonMixes(Thompson, Mixing):
    pass


# The rules below were kept back while the forecast was designed.


class Traces(Rule):
    """Q(λ), whose exploration decays with the steps."""

    epsilon = 0.3

    def __init__(self, seat):
        super().__init__(seat)
        self.traces = np.zeros(seat.legal.shape)

    def mix(self, state):
        return nearly_greedy(self.q[state], self.epsilon)

    def learn(self, step, action):
        error = step.reward + 0.9 * self.q[step.next_state].max() - self.q[step.state, action]
        self.traces *= 0.5
        self.traces[step.state, action] = 1
        self.q += 0.1 * error * self.traces

    def decay(self):
        self.epsilon = max(0.02, 0.998 * self.epsilon)


class TracesTable(Traces, arena.PolicyAgent):
    def observe(self, step):
        self.decay()
        self.learn(step, step.action)
        self.policy = self.epsilon / self.seat.n_actions + (1 - self.epsilon) * np.eye(len(self.q.T))[self.q.argmax(1)]


class TracesDecayInAct(Traces, Remembering):
    def act(self, state):
        action = super().act(state)
        self.decay()
        return action


class Bandit:
    def __init__(self, n_arms):
        self.values = [0.0] * n_arms
        self.pulls = [0] * n_arms
        self.history = deque(maxlen=50)

    def best(self):
        return max(range(len(self.values)), key=self.values.__getitem__)

    def pull(self, arm):
        self.pulls[arm] += 1
        self.history.append(arm)
        return arm

    def pay(self, reward):
        arm = self.history[-1]
        self.values[arm] += max(1 / self.pulls[arm], 0.05) * (reward - self.values[arm])


class BanditsInDict(arena.Agent):
    """An object for each state, in plain Python."""

    def __init__(self, seat):
        super().__init__(seat)
        self.bandits = defaultdict(lambda: Bandit(seat.n_actions))
        self.random = random.Random(7)

    def act(self, state):
        bandit = self.bandits[state]
        explores = self.random.random() < 0.05
        return bandit.pull(self.random.randrange(self.seat.n_actions) if explores else bandit.best())

    def observe(self, step):
        self.bandits[step.state].pay(step.reward)


class BanditsTable(Table):
    def __init__(self, seat):
        super().__init__(seat)
        self.bandits = defaultdict(lambda: Bandit(seat.n_actions))

    def mix(self, state):
        return nearly_greedy(np.array(self.bandits[state].values), 0.05)

    def learn(self, step, action):
        self.bandits[step.state].pull(action)
        self.bandits[step.state].pay(step.reward)


class RegretMatching(Rule):
    def mix(self, state):
        positive = np.maximum(self.q[state], 0) + 1e-9
        return positive / positive.sum()

    def learn(self, step, action):
        rewards = self.seat.rewards[step.state, :, step.opponent_action]
        self.q[step.state] += rewards - rewards[action]


class RegretMatchingTable(RegretMatching, Table):
    pass


class RegretMatchingRemembers(RegretMatching, Remembering):
    pass


class ActorCritic(Rule):
    def __init__(self, seat):
        super().__init__(seat)
        self.values = np.zeros(seat.n_states)

    def mix(self, state):
        return softmax(self.q[state])

    def learn(self, step, action):
        error = step.reward + 0.9 * self.values[step.next_state] - self.values[step.state]
        self.values[step.state] += 0.1 * error
        self.q[step.state] += 0.2 * error * (np.eye(self.seat.n_actions)[action] - self.mix(step.state))


class ActorCriticTable(ActorCritic, Table):
    pass


class ActorCriticWithGumbel(ActorCritic, Remembering):
    def draw(self, state):
        return np.argmax(self.q[state] + self.seat.rng.gumbel(size=self.seat.n_actions))
