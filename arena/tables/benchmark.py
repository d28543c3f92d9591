"""Where some agents stand among a suite's stored results."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import isnan, nan
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from arena.tables.results import Results, load
from arena.text import printable
from arena.views.wording import count, number

TUNED = "tuned "  # begins the label of a published learner whose parameters were tuned
WEAK = "uniform"  # the label of the weak opponent
ENDS = ["", "_low", "_high"]  # of the columns of a figure and its interval
BASELINES = {"tuned": "the best tuned published learner", "best": "the best of all"}


@dataclass(frozen=True)
class Benchmark:
    """`places` has a row for each of `agents`, and `markdown` a line."""

    suite: str
    folder: Path
    agents: Sequence[str]

    @cached_property
    def results(self) -> Results:
        """Theirs and the stored ones together."""
        return load(self.folder, rank_by="worst_regret")

    @cached_property
    def places(self) -> pd.DataFrame:
        """Each ratio has its interval in the columns `_low` and `_high`."""
        overall = self.results.overall.set_index("agent")
        places = overall.loc[list(self.agents), ["position", "rank", "rank_worst", "understated", "faults"]]
        places["entrants"] = len(overall)
        stored = [label for label in overall.index if label not in self.agents]
        baselines = {"tuned": [label for label in stored if label.startswith(TUNED)], "best": stored}
        geometric = {
            kind: self.results.ratios(to=labels).drop_duplicates("agent", keep="last").set_index("agent")
            for kind, labels in baselines.items()
            if labels
        }
        is_blank = [ratios.ratio.reindex(places.index).isna() for ratios in geometric.values()]
        places["of_averages"] = np.any(is_blank, axis=0)  # as some regret is 0 or less
        for kind, labels in baselines.items():
            worst = _ratios_of_averages(overall, "worst_regret", labels)
            blind = _ratios_of_averages(overall, "worst_regret_blind", labels)
            for end in ENDS:
                column = f"worst_to_{kind}{end}"
                places[column] = geometric[kind][f"ratio{end}"] if labels else nan
                places[column] = places[column].mask(places.of_averages, worst[end])
                places[f"blind_to_{kind}{end}"] = blind[end]
        return places.join(gains_and_times(self.results, stored)).reset_index()

    @property
    def markdown(self) -> str:
        """For an author's README."""
        return "\n".join(self._line(row) for row in self.places.to_dict("records") if not row["faults"])

    def _line(self, row: dict[Any, Any]) -> str:
        label = printable(row["agent"]).replace("`", "'")
        repetitions = count(self.results.manifest.repetitions, "repetition")
        place = f"`{label}` is **#{row['position']} of {row['entrants']}** on Arena's benchmark `{self.suite}`"
        known = {kind: words for kind, words in BASELINES.items() if not isnan(row[f"worst_to_{kind}"])}
        ratios = [f"{_ratio(row, f'worst_to_{kind}')} times that of {words}" for kind, words in known.items()]
        subject = "Averaged over the games, its" if row["of_averages"] else "Its"
        return f"{place} ({repetitions})." + (f" {subject} worst regret is {', and '.join(ratios)}." if ratios else "")

    def lines(self) -> Iterator[str]:
        """What `arena benchmark` prints."""
        for row in self.places.to_dict("records"):
            if row["faults"]:
                yield f"{row['agent']} has no place on {self.suite}, as {row['faults']:,} of its matches faulted."
                yield "  `arena leaderboard` shows why."
                continue
            ranks = (
                ""
                if row["rank"] == row["rank_worst"]
                else f", and its rank lies from {row['rank']} to {row['rank_worst']}"
            )
            yield f"{row['agent']} is #{row['position']} of {row['entrants']} on {self.suite}{ranks}."
            yield f"  {'Lower is better; 95% intervals':38}{'Worst regret':28}History-only regret"
            for kind, words in BASELINES.items():
                yield f"  {'over ' + words:38}{_ratio(row, f'worst_to_{kind}'):26}  {_ratio(row, f'blind_to_{kind}')}"
            if row["of_averages"]:
                yield "  A worst regret is 0 or less on some game, so these are ratios of averages over the games."
            if not isnan(row["gain"]):
                yield f"  From the weak opponent it gains {row['gain']:.0%} of the most that a baseline does."
            yield f"  It takes {number(1e6 * row['seconds_per_step'])} microseconds a step."
            if row["understated"]:
                yield "  Its regret is understated, as it could not be forecast. `arena check` says how to mend that."
            yield ""
        if self.markdown:
            yield "For a README:"
            yield self.markdown

    def __repr__(self) -> str:
        return "\n".join(self.lines())


def _ratios_of_averages(overall: pd.DataFrame, figure: str, baselines: list[str]) -> pd.DataFrame:
    """By agent, an overall figure over the best baseline's. The interval covers both figures' own.

    Where a regret is 0 or less on some game, as history-only regret often is, the games' ratios have no geometric mean.
    """
    figures = overall[[figure + end for end in ENDS]].set_axis(ENDS, axis=1)
    ratios = pd.DataFrame(nan, figures.index, ENDS)
    for best, low, high in figures.loc[baselines].nsmallest(1, "").to_numpy():
        if best > 0:
            ratios[""] = figures[""] / best
        if low > 0:
            ratios["_low"] = np.minimum(figures["_low"] / low, figures["_low"] / high)
            ratios["_high"] = np.maximum(figures["_high"] / low, figures["_high"] / high)
    return ratios


def gains_and_times(results: Results, baselines: list[str]) -> pd.DataFrame:
    """By agent. A gain is what is earned beyond the value against the weak opponent, over the best baseline's."""
    rows = results.by_opponent
    gains = -rows[rows.opponent == WEAK].pivot(index="agent", columns="game", values="denoised_regret")
    most = gains.reindex(baselines).max()
    seconds = results.matches.groupby("agent", observed=True).cpu_seconds.mean()
    shares = (gains / most).loc[:, most > 0].mean(axis=1, skipna=False)
    return pd.DataFrame({"gain": shares, "seconds_per_step": seconds / results.manifest.horizon})


def _ratio(row: dict[Any, Any], column: str) -> str:
    if isnan(row[column]):
        return "none"
    interval = "" if isnan(row[f"{column}_low"]) else f" ({row[f'{column}_low']:.2f} to {row[f'{column}_high']:.2f})"
    return f"{'at least ' * bool(row['understated'])}{row[column]:.2f}{interval}"
