"""A finished match, as `arena.play` returns it."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from arena.errors import InputError
from arena.match.agents import Player
from arena.match.explanation import Explanation
from arena.match.match import Match
from arena.record import CURVES, Record, metric_curve

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Outcome:
    """One match from the side of `agent`. The figures are those of a row of `Results.matches`."""

    agent: Player = field(repr=False)  # as it stands after the match
    opponent: Player = field(repr=False)
    seat: int
    steps: int
    value: float
    span: float
    round_length: float  # NaN for a game without a clock
    average_reward: float
    regret: float
    denoised_regret: float
    exploitability: float
    episodes: int
    unconverged: int
    seconds: float
    cpu_seconds: float  # in the agent's own code
    forecast: str  # how well the opponent was shown the agent: "sampled", "lost" or "retired", and else empty
    forecast_note: str  # the cause and the remedy
    events: dict[str, float]
    metrics: dict[str, float]
    _columns: dict[str, Any] = field(repr=False)
    _explain: Callable[[], Explanation] | None = field(repr=False, compare=False)

    @cached_property
    def curves(self) -> "pd.DataFrame":
        """One row for each checkpoint."""
        import pandas as pd

        return pd.DataFrame(self._columns)

    @cached_property
    def states(self) -> "pd.DataFrame":
        """One row for each visited state, by falling regret. The match is played again to find them."""
        import pandas as pd

        return pd.DataFrame(self._explanation.state_columns())

    @cached_property
    def pooled_states(self) -> "pd.DataFrame":
        """The same with one row for all the stages of a state, in a game with a deadline."""
        import pandas as pd

        return pd.DataFrame(self._explanation.pooled().state_columns())

    @cached_property
    def phases(self) -> "pd.DataFrame":
        """One row for each tenth of the match."""
        import pandas as pd

        return pd.DataFrame(self._explanation.phase_columns())

    @property
    def boundary(self) -> float:
        """What `denoised_regret` has beyond the regrets of the states: the last state's bias less the first's."""
        return self._explanation.boundary

    @cached_property
    def _explanation(self) -> Explanation:
        if self._explain is None:
            raise InputError("a copy of an Outcome cannot play its match again. Read `states` before copying it")
        return self._explain()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_explain": None}


def outcome_of(match: Match, record: Record, seat: int, explain: Callable[[], Explanation]) -> Outcome:
    """A match and its record from one seat. Each metric is shown under its key."""
    own, other = (match.first, match.second) if seat == 1 else (match.second, match.first)
    for key, cause in record.failed_metrics.items():
        warnings.warn(f"the metric {key} is blank, as it raised {cause}", stacklevel=3)
    side = record.side(seat)
    curves = {name: side.curves[name] for name in CURVES}
    metrics = {key: side.curves[metric_curve(key)] for key in match.settings.metrics}
    return Outcome(
        agent=own.agent,
        opponent=other.agent,
        seat=seat,
        steps=record.steps,
        value=side.value,
        span=record.span,
        round_length=record.round_length,
        **{name: float(curve[-1]) for name, curve in curves.items()},
        episodes=side.episodes,
        unconverged=side.unconverged,
        seconds=record.seconds,
        cpu_seconds=side.cpu_seconds,
        forecast=side.forecast,
        forecast_note=side.forecast_note,
        events=side.events,
        metrics={name: float(curve[-1]) for name, curve in metrics.items()},
        _columns={"step": list(match.settings.checkpoints), **metrics, **curves},
        _explain=explain,
    )
