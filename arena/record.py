"""What one match leaves behind."""

from dataclasses import dataclass, field
from math import isnan, nan
from typing import NamedTuple

import numpy as np

from arena.arrays import Floats

OK = "ok"
UNCERTIFIED = "uncertified"  # the drawn game has no certified value; nobody's fault

# Any other status is a fault.
ERROR = "error"
ILLEGAL_ACTION = "illegal action"
BAD_POLICY = "bad policy"
TIMEOUT = "timeout"
CRASH = "crash"
OUT_OF_MEMORY = "out of memory"
OVER_BUDGET = "over budget"
CARRIES_STATE = "carries state"  # a file or a library passed learning between matches

# How well a side was forecast for the other. It is empty if the forecast was exact, or if none was needed.
SAMPLED = "sampled"  # from samples, which is weaker than a table where the mix is near even
LOST = "lost"  # its stand-in lost track of it
RETIRED = "retired"  # its stand-in raised or broke a rule

SHARED_CURVES = ("average_reward", "regret", "denoised_regret")  # the second seat's are the first's, negated
CURVES = (*SHARED_CURVES, "exploitability")


def metric_curve(key: str) -> str:
    """The name of a plugin metric's curve, which none of Arena's own can have."""
    return f"metric:{key}"


def mirror_event(event: str) -> str:
    """What the second seat calls an event."""
    stem, _, side = event.rpartition("_")
    return f"{stem}_{'against' if side == 'for' else 'for'}" if stem and side in ("for", "against") else event


class Curves(NamedTuple):
    """A match's figures at its checkpoints, by name. NaN is blank."""

    names: tuple[str, ...] = ()
    values: Floats = np.empty((2, 0, 0))  # [seat − 1, name, checkpoint]

    def side(self, seat: int) -> dict[str, Floats]:
        """The curves of seat 1 or 2."""
        return dict(zip(self.names, self.values[seat - 1], strict=True))

    def select(self, names: tuple[str, ...]) -> Floats:
        """[seat − 1, name, checkpoint] for these names. A curve that was not measured is blank."""
        if names == self.names:
            return self.values
        padded = np.concatenate([self.values, np.full_like(self.values[:, :1], nan)], axis=1)
        return padded[:, [self.names.index(name) if name in self.names else -1 for name in names]]


class Side(NamedTuple):
    """One match as one of its seats saw it."""

    value: float
    episodes: int
    unconverged: int
    cpu_seconds: float
    forecast: str
    forecast_note: str
    events: dict[str, float]
    curves: dict[str, Floats]  # empty unless the status is OK

    def final(self, curve: str) -> float:
        """A curve at the horizon. Blank if it was not measured."""
        return float(self.curves[curve][-1]) if curve in self.curves else nan


@dataclass
class Record:
    """One match. Single figures are the first seat's; pairs are (first seat, second seat)."""

    status: str = OK
    at_fault: int = 0  # the seat to blame, 1 or 2, or 0 for neither
    detail: str = ""  # a fault's cause, then its traceback
    steps: int = 0  # completed; a fault came in step `steps + 1`, or in observing step `steps`
    value: float = nan
    span: float = nan
    reward_width: float = nan  # the largest legal reward minus the smallest
    lowest_reward: float = nan  # no reward lies outside these two
    highest_reward: float = nan  # by default, the lowest plus the width
    round_length: float = nan  # in steps, on average; NaN for a game without a clock
    seconds: float = 0.0
    cpu_seconds: tuple[float, float] = (nan, nan)  # in each side's own code, without its stand-in
    forecasts: tuple[str, str] = ("", "")
    forecast_notes: tuple[str, str] = ("", "")  # the cause and the remedy, in sentences, where one was not exact
    episodes: tuple[int, int] = (0, 0)
    unconverged: tuple[int, int] = (0, 0)  # plans whose solve did not converge
    events: dict[str, float] = field(default_factory=dict)
    failed_metrics: dict[str, str] = field(default_factory=dict)  # the cause, by key; the curve is blank
    curves: Curves = field(default_factory=Curves)  # empty unless the status is OK

    def __post_init__(self) -> None:
        if isnan(self.highest_reward):
            self.highest_reward = self.lowest_reward + self.reward_width

    def side(self, seat: int) -> Side:
        """The match from seat 1 or 2."""
        index = seat - 1
        return Side(
            value=self.value if seat == 1 else 0.0 - self.value,
            episodes=self.episodes[index],
            unconverged=self.unconverged[index],
            cpu_seconds=self.cpu_seconds[index],
            forecast=self.forecasts[index],
            forecast_note=self.forecast_notes[index],
            events={name if seat == 1 else mirror_event(name): total for name, total in self.events.items()},
            curves=self.curves.side(seat),
        )

    @property
    def faulted(self) -> bool:
        return self.status not in (OK, UNCERTIFIED)

    @property
    def cause(self) -> str:
        """A fault's cause, without its traceback."""
        return self.detail.strip().partition("\n")[0]
