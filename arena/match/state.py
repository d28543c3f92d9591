"""The memory that the compiled loop shares with Python.

Single numbers are kept in C structures. Python uses their fields as attributes, and a kernel gets each structure
as an array of one record.
"""

from ctypes import Structure, c_double, c_int64
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from arena.arrays import Floats, Ints, Mask
from arena.match.feedback import Payments, Restriction
from arena.match.pooling import Pool
from arena.match.solved_game import Dynamics

Records = NDArray[Any]

NEVER = 2**62  # a step that no match reaches

# What an `Answer` holds in place of an action.
MIXED = -1  # probabilities, which are now in the table
ILLEGAL = -2
BAD_MIX = -3


class Callbacks(Structure):
    """How the loop reaches one instance of an agent. An address of 0 means that it has no such part."""

    _fields_ = (
        ("act", c_int64),  # the ids of Python methods
        ("observe", c_int64),
        ("take_answer", c_int64),  # the id of what takes the last item of `PythonObjects.other_answers`
        ("kernel", c_int64),  # the addresses of a compiled learner's code and memory
        ("memory", c_int64),
        ("stand_in_kernel", c_int64),  # the same for the kernel that feeds its stand-in
        ("stand_in_memory", c_int64),
        ("shows_mix", c_int64),  # the other side sees its policy, and it does not see that side's
    )


class Answer(Structure):
    """What `act` last returned."""

    _fields_ = (
        ("step", c_int64),  # that it is for, counted from 1
        ("action", c_int64),
        ("given", c_int64),  # the number itself, or a negative one for anything but a number from 0
    )


class EpisodeState(Structure):
    _fields_ = (
        ("ends", c_int64),  # the step after which the agent plans, unless a visit limit comes first
        ("is_new", c_int64),  # the table and the visit limits have not been looked at since the last plan
        ("is_limited", c_int64),  # there are visit limits
        ("is_pooled", c_int64),  # there are limits on the totals over the stages
        ("is_exceeded", c_int64),
    )


class Position(Structure):
    """How far a match has come. No agent is handed this, as it holds more than some may know."""

    _fields_ = (
        ("state", c_int64),
        ("checkpoints", c_int64),  # passed
        ("pauses_at_checkpoints", c_int64),
        ("is_interrupted", c_int64),  # a stand-in has to plan
        ("rewards", c_double),  # the first seat's total
        ("rounding", c_double),  # the error in that total
        ("gaps", c_double),  # the total of the expected gaps, less the first state's bias
        ("last_outcome", c_int64),
        ("last_reward", c_double),
        ("fault_state", c_int64),
        ("ledger_kernel", c_int64),  # the addresses of what enters each step in a ledger, if there is one
        ("ledger_memory", c_int64),
    )


class SeatState(NamedTuple):
    """The tables of one instance of an agent, with its own action first."""

    policy: Floats
    legal: Mask
    visits: Ints  # by row
    limits: Floats  # by row
    pool: Pool
    callbacks: Records
    episode: Records
    answer: Records
    key: np.uint64  # of the stream that its actions are drawn from


class PythonObjects(NamedTuple):
    """The ids of what the loop needs to call Python."""

    new_tuple: int
    step_class: int
    other_answers: int  # a list, for what `act` returns if that is not a number from 0, and a stand-in's exceptions


class SharedCurves(NamedTuple):
    """The first seat's figures, by checkpoint. The second seat's are their negatives."""

    average_reward: Floats
    regret: Floats
    denoised_regret: Floats


class MatchState(NamedTuple):
    dynamics: Dynamics
    first: SeatState
    second: SeatState
    key: np.uint64  # of the stream that transitions are drawn from
    taken: Floats  # how often each outcome was
    expected_gaps: Floats  # x'·gap(s)·y by state; NaN where the policies have changed
    payments: Payments | None  # None if both sides have full feedback, and then so are the next two
    first_restriction: Restriction | None
    second_restriction: Restriction | None
    steps: Ints  # one number, which the histories share
    position: Records
    checkpoints: Ints
    curves: SharedCurves
    kept_tables: tuple[Floats, Floats]  # each side's at the checkpoints, or NaN for an Agent; empty if not wanted
    heartbeat: Records
    objects: PythonObjects
    second_observes_first: bool


def as_records(structure: Structure) -> Records:
    """The same memory, for a kernel."""
    return np.ndarray(1, _dtype(type(structure)), memoryview(structure))


@cache
def _dtype(kind: type[Structure]) -> np.dtype[Any]:
    return np.dtype(kind)
