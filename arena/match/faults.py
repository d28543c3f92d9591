"""The ways in which an agent can break the rules."""

import os
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from arena import record
from arena.arrays import Floats, Mask
from arena.errors import InputError

_ARENA = f"{Path(__file__).parent.parent}{os.sep}"
LONGEST_DETAIL = 20_000


class RuleViolation(Exception):
    """An agent broke a rule."""

    status = record.ERROR


class IllegalAction(RuleViolation):
    status = record.ILLEGAL_ACTION

    def __init__(self, action: object, state: int, legal: Mask) -> None:
        choices = ", ".join(map(str, np.flatnonzero(legal[state])))
        cause = f"act returned {action!r:.80} in state {state}, where the legal actions are {choices}"
        if hasattr(action, "__len__") and not isinstance(action, str):
            cause += f". Return one action, or one probability for each of the {legal.shape[1]} actions"
        super().__init__(cause)


class BadPolicy(RuleViolation):
    status = record.BAD_POLICY

    @classmethod
    def at(cls, policy: Floats, state: int, legal: Mask) -> BadPolicy:
        """Says what is wrong with one row."""
        row = policy[state]
        if (bad := ~(row >= 0) | np.isinf(row)).any():
            cause = f"gives action {bad.argmax()} the probability {row[bad.argmax()]}"
        elif (bad := (row > 0) & ~legal[state]).any():
            cause = f"gives the illegal action {bad.argmax()} the probability {row[bad.argmax()]:.9g}"
        else:
            cause = f"sums to {row.sum():.9g}, not 1"
        return cls(f"the policy in state {state} {cause}")


@contextmanager
def refusing(who: str) -> Iterator[None]:
    """Before a match, a plugin's own exception is bad input, shown with its traceback."""
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"{who} raised {describe(error)[1].rstrip()}") from error


def describe(error: BaseException) -> tuple[str, str]:
    """The status for an exception, and its cause on one line followed by the traceback from the plugin's code on."""
    if isinstance(error, RuleViolation):
        status = error.status
        cause = str(error)
    else:
        status = record.OUT_OF_MEMORY if isinstance(error, MemoryError) else record.ERROR
        cause = " ".join(f"{type(error).__name__}: {error}".removesuffix(": ").split())[:500]
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename.startswith(_ARENA):
        frames = frames.tb_next
    if frames is None and isinstance(error, RuleViolation):
        return status, cause
    trace = "".join(traceback.format_exception(type(error), error, frames or error.__traceback__))
    return status, f"{cause}\n{trace[-LONGEST_DETAIL:]}"
