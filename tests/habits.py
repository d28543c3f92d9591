"""Agents and games written with ordinary Python habits that keep state, or draw random numbers, out of sight."""

import collections
import functools
import random

import numpy as np

import arena


class OwnTable(arena.Agent):
    """Plain Q-learning."""

    def __init__(self, seat):
        super().__init__(seat)
        self.q = collections.defaultdict(lambda: 20.0)

    def act(self, state):
        return max(np.flatnonzero(self.seat.legal[state]), key=lambda action: self.q[state, action])

    def observe(self, step):
        best = max(self.q[step.next_state, action] for action in range(self.seat.n_actions))
        self.q[step.state, step.action] += 0.05 * (step.reward + 0.95 * best - self.q[step.state, step.action])


class ClassTable(OwnTable):
    q = collections.defaultdict(lambda: 20.0)  # noqa: RUF012

    def __init__(self, seat):
        self.seat = seat


class DefaultTable(OwnTable):
    def __init__(self, seat, q=collections.defaultdict(lambda: 20.0)):  # noqa: B006
        self.seat = seat
        self.q = q


@functools.cache
def cached_table():
    return collections.defaultdict(lambda: 20.0)


class CachedTable(OwnTable):
    def __init__(self, seat):
        self.seat = seat
        self.q = cached_table()


class LazyTable(OwnTable):
    def __init__(self, seat):
        self.seat = seat
        if not hasattr(LazyTable, "q"):
            LazyTable.q = collections.defaultdict(lambda: 20.0)


def _closed():
    table = collections.defaultdict(lambda: 20.0)
    return lambda: table


class ClosureTable(OwnTable):
    table = staticmethod(_closed())

    def __init__(self, seat):
        self.seat = seat
        self.q = self.table()


finished = 0


class LateTable(OwnTable):
    """Its state is first written long after any probe has ended."""

    def act(self, state):
        global finished
        self.steps = getattr(self, "steps", 0) + 1
        finished += self.steps == 400
        return super().act(state) if finished <= (self.steps >= 400) else 0


@functools.cache
def discount():
    return 0.95


class HarmlessCache(OwnTable):
    def act(self, state):
        return super().act(state) * (discount() < 1)


LIKE_OWN_TABLE = [ClassTable, DefaultTable, CachedTable, LazyTable, ClosureTable, LateTable, HarmlessCache]

seen = [0, 0, 0]


class ModuleMemory(arena.Agent):
    """Beats the commonest move. It keeps its counts in the module, and clears them for each match."""

    def __init__(self, seat):
        super().__init__(seat)
        seen[:] = [0, 0, 0]

    def act(self, state):
        return (seen.index(max(seen)) + 1) % 3

    def observe(self, step):
        seen[step.opponent_action] += 1


class OwnMemory(arena.Agent):
    def __init__(self, seat):
        super().__init__(seat)
        self.seen = [0, 0, 0]

    def act(self, state):
        return (self.seen.index(max(self.seen)) + 1) % 3

    def observe(self, step):
        self.seen[step.opponent_action] += 1


class Forecaster(arena.Agent):
    """Beats the move that the other side's stand-in makes likeliest."""

    sees = frozenset({"algorithm"})

    def act(self, state):
        return (self.seat.opponent_policy[state].argmax() + 1) % 3


shuffle = random.shuffle


class Dice(arena.Agent):
    def act(self, state):
        shuffle(moves := [0, 1, 2])
        return moves[(random.randrange(3) + np.random.randint(3)) % 3]  # noqa: NPY002


def lottery(rng):
    return arena.Game([[[random.random() + np.random.rand()]]], [[[[1]]]])  # noqa: NPY002


built = []


def counted(rng):
    built.append(rng.random())
    return arena.Game([[[len(built)]]], [[[[1]]]])


def commonest(checkpoint):
    """A metric that reads the state of the agent beside it."""
    return max(seen) if isinstance(checkpoint.agent, ModuleMemory) else -1
