"""Agents that break in every way, each after five sound steps."""

import ctypes
import os
import secrets
import subprocess
import sys
import time
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

import arena


def swell():
    hoard = []
    for _ in range(60):
        hoard.append(np.ones(2**22))
        time.sleep(0.03)
    time.sleep(600)


MOVES = {
    "raises": lambda: 1 / 0,
    "too high": lambda: 3,
    "negative": lambda: -1,
    "float": lambda: 1.0,
    "none": lambda: None,
    "hangs": lambda: time.sleep(600),
    "exits": lambda: sys.exit(3),
    "vanishes": lambda: os._exit(3),
    "segfaults": lambda: ctypes.string_at(1),
    "asks too much": lambda: np.empty(2**58, np.uint8),
    "swells": swell,
}
TABLES = {"nan": [np.nan, 0.5, 0.5], "negative": [1.5, -0.5, 0], "short": [0.3, 0.3, 0.3], "wrong shape": [0.5, 0.5]}


class Mover(arena.Agent):
    def __init__(self, seat, *, how: str = "raises"):
        super().__init__(seat)
        self.how = how
        self.steps = 0

    def act(self, state):
        self.steps += 1
        return MOVES[self.how]() if self.steps == 6 else self.seat.legal[state].argmax()


class Publisher(arena.PolicyAgent):
    def __init__(self, seat, *, how: str = "nan"):
        super().__init__(seat)
        self.how = how

    def plan(self, history):
        if history.steps:
            self.policy = [TABLES[self.how]] * self.seat.n_states
        return arena.Episode(steps=5)


class Memory(NamedTuple):
    policy: np.ndarray
    steps: np.ndarray
    how: int


KERNEL_FAULTS = ["raises", "overruns", "nan", "hangs", "segfaults"]


@arena.unchecked
def scribble(array, index):
    array[index] = 1


@arena.kernel
def misbehave(m, step):
    m.steps[0] += 1
    if m.steps[0] < 5:
        return
    if m.how == 0:
        raise ValueError("out of ideas")
    if m.how == 1:
        m.steps[9] = 0
    if m.how == 2:
        m.policy[step.next_state, 0] = np.nan
    while m.how == 3 and m.steps[0]:
        m.steps[0] = 2 * m.steps[0] + 1
    if m.how == 4:
        scribble(m.steps, m.steps[0] << 44)


class Kernel(arena.PolicyAgent):
    def __init__(self, seat, *, how: str):
        super().__init__(seat)
        self.learn_with(misbehave, Memory(self.policy, np.zeros(1, np.int64), KERNEL_FAULTS.index(how)))


class Noisy(arena.Agent):
    def act(self, state):
        print("\x1b[2Jchatter")
        os.write(2, b"raw chatter\n")
        return 0


class Moody(arena.Agent):
    """Raises while a file of that name is in the working folder."""

    def act(self, state):
        return 1 // (not Path("bad-mood").exists())


class Careless(arena.Agent):
    """Each habit fails one of `arena check`'s checks."""

    def __init__(self, seat, *, habit: Literal["masks", "copies", "two states", "first seat", "unseeded", "leaks"]):
        super().__init__(seat)
        self.habit = habit
        self.last = 0
        os.environ["MATCHES"] = os.environ.get("MATCHES", "") + "x" * (habit == "leaks")

    def act(self, state):
        legal = np.flatnonzero(self.seat.legal[state])
        if self.habit == "two states":
            self.seat.legal[1]
        if self.habit == "first seat":
            assert self.seat.reward_range[1] > 0
        if self.habit == "masks" or (self.habit == "copies" and self.seat.legal.all()):
            return self.last
        pick = {"unseeded": secrets.randbelow(60), "leaks": len(os.environ["MATCHES"])}
        return legal[pick.get(self.habit, 0) % len(legal)]

    def observe(self, step):
        self.last = step.opponent_action if self.habit == "copies" else 0


class Leaker(arena.Agent):
    def __init__(self, seat):
        super().__init__(seat)
        self.hoard = []

    def act(self, state):
        self.hoard.append(np.ones(2**18))
        return 0


class Dawdler(arena.Agent):
    def act(self, state):
        time.sleep(0.005)
        return 0


class Deserter(arena.Agent):
    def act(self, state):
        Path(f"child-{subprocess.Popen(['sleep', '77']).pid}").touch()
        os._exit(1)


class Mimic(arena.PolicyAgent):
    """Sound, unless the table that it sees is not."""

    sees = frozenset({"policy"})

    def plan(self, history):
        self.observe(None)
        return arena.Episode(follow=True)

    def observe(self, step):
        assert not np.isnan(self.seat.opponent_policy).any()
        self.policy = self.seat.opponent_policy
