"""Learners on PyTorch as people outside Arena write them, each with its twin as a table."""

import random
from collections import deque

import torch
from torch import nn

import arena

torch.set_num_threads(1)


class Policy:
    """A policy gradient after every step, from logits that start at zero."""

    def __init__(self, seat):
        super().__init__(seat)
        self.logits = nn.Embedding(seat.n_states, seat.n_actions)
        nn.init.zeros_(self.logits.weight)
        self.optimizer = torch.optim.SGD(self.logits.parameters(), lr=0.1)

    def distribution(self, state):
        return torch.distributions.Categorical(logits=self.logits(torch.tensor(state)))

    def climb(self, log_probability, reward):
        self.optimizer.zero_grad()
        (-reward * log_probability).backward()
        self.optimizer.step()


class PolicyTable(Policy, arena.PolicyAgent):
    def observe(self, step):
        self.climb(self.distribution(step.state).log_prob(torch.tensor(step.action)), step.reward)
        self.policy[step.state] = self.distribution(step.state).probs.tolist()


class PolicyKeepsLogProbability(Policy, arena.Agent):
    def act(self, state):
        distribution = self.distribution(state)
        action = distribution.sample()
        self.log_probability = distribution.log_prob(action)
        return action.item()

    def observe(self, step):
        self.climb(self.log_probability, step.reward)


class PolicyMixes(Policy, arena.Agent):
    def act(self, state):
        return self.distribution(state).probs

    def observe(self, step):
        self.climb(self.distribution(step.state).log_prob(torch.tensor(step.action)), step.reward)


class GreedyWithTorch(arena.Agent):
    def __init__(self, seat):
        super().__init__(seat)
        self.q = torch.zeros(seat.legal.shape, dtype=torch.float64)

    def act(self, state):
        explores = torch.rand(1).item() < 0.1
        self.last = torch.randint(self.seat.n_actions, ()) if explores else self.q[state].argmax()
        return self.last

    def observe(self, step):
        target = step.reward + 0.9 * self.q[step.next_state].max()
        self.q[step.state, self.last] += 0.1 * (target - self.q[step.state, self.last])


class Dqn:
    """A network with random weights, trained on random batches from a buffer that starts nearly full."""

    def __init__(self, seat, *, buffer: int = 100_000):
        super().__init__(seat)
        self.network = nn.Sequential(nn.Embedding(seat.n_states, 16), nn.ReLU(), nn.Linear(16, seat.n_actions))
        self.optimizer = torch.optim.SGD(self.network.parameters(), lr=0.05)
        self.buffer = deque([(0, 0, 0.0, 0)] * (buffer - 100), maxlen=buffer)
        self.steps = 0

    @torch.no_grad()
    def mixes(self, states):
        greedy = self.network(torch.as_tensor(states)).argmax(-1)
        return 0.1 / self.seat.n_actions + 0.9 * nn.functional.one_hot(greedy, self.seat.n_actions).double()

    def learn(self, step, action):
        self.buffer.append((step.state, action, step.reward, step.next_state))
        self.steps += 1
        if self.steps % 4:
            return
        batch = [self.buffer[-random.randint(1, min(self.steps, 200))] for _ in range(16)]
        states, actions, rewards, following = map(torch.tensor, zip(*batch, strict=True))
        targets = rewards + 0.9 * self.network(following).detach().max(1).values
        self.optimizer.zero_grad()
        nn.functional.mse_loss(self.network(states)[range(16), actions], targets).backward()
        self.optimizer.step()


class DqnTable(Dqn, arena.PolicyAgent):
    def observe(self, step):
        self.learn(step, step.action)
        self.policy = self.mixes(range(self.seat.n_states)).numpy()


class DqnRemembers(Dqn, arena.Agent):
    def act(self, state):
        if random.random() < 0.1:
            self.last = random.randrange(self.seat.n_actions)
        else:
            with torch.no_grad():
                self.last = int(self.network(torch.tensor(state)).argmax())
        return self.last

    def observe(self, step):
        self.learn(step, self.last)


class DqnMixes(Dqn, arena.Agent):
    def act(self, state):
        return self.mixes(state)

    def observe(self, step):
        self.learn(step, step.action)
