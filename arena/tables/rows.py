"""The rows of the tables that sum up a tournament, and the names of their columns."""

from collections.abc import Collection, Iterator, Sequence
from math import nan
from typing import Any

import numpy as np

from arena.ranking.counted import CountedMatches, Matchup
from arena.ranking.figures import DUALITY_GAP
from arena.ranking.rating import ratings
from arena.ranking.standings import Overall, Place, Standing, Standings, exponent
from arena.ranking.statistics import Estimate, Sample, independent_sum, with_interval
from arena.ranking.trends import log_ratio, ratio_doubt
from arena.record import CURVES, SHARED_CURVES
from arena.store.manifest import Manifest

Row = dict[str, Any]

KEYS = ("game", "repetition", "seat", "agent", "opponent")
MEASURED = (*CURVES, DUALITY_GAP)
MATCH_COLUMNS = (
    *KEYS,
    "status",
    "at_fault",
    "steps",
    "value",
    "span",
    *MEASURED,
    "episodes",
    "unconverged",
    "seconds",
    "cpu_seconds",
    "round_length",
)
FAULT_COLUMNS = ("fault_step", "detail")
_SUMMARY = (
    *("rank", "worst_regret", "worst_opponent", "worst_seat", "worst_regret_blind", "growth", "rating", "sees"),
    *(
        "reward_range",
        "repetitions",
        "matches",
        "faults",
        "step",
        "position",
        "rank_worst",
        "understated",
        "excess_reward",
    ),
)
ALL_GAMES = "geometric mean"


def metric_columns(manifest: Manifest) -> dict[str, str]:
    """Each plugin metric's column, by its curve: its name, after `metric_` if that is taken."""
    taken = {*MATCH_COLUMNS, *FAULT_COLUMNS, *_SUMMARY, *manifest.swept_columns}
    columns = {}
    for metric, curve in manifest.metric_curves.items():
        columns[curve] = free_name(metric, "metric_", taken)
        taken.add(columns[curve])
    return columns


def free_name(name: str, prefix: str, taken: Collection[str]) -> str:
    """The name, after the prefix if it or the columns of its interval would be among those of the taken names."""
    used = {column for other in taken for column in with_interval(other, Estimate())}
    return name if used.isdisjoint(with_interval(name, Estimate())) else free_name(prefix + name, prefix, taken)


def leaderboard_rows(standings: Standings, metrics: dict[str, str]) -> Iterator[Row]:
    counted = standings.counted
    rating = ratings(standings)
    means = ["denoised_regret", "exploitability"]
    if counted.manifest.pairing_rule == "self-play" or standings.figure.key == DUALITY_GAP:
        means.append(DUALITY_GAP)
    columns = {curve: curve for curve in means} | metrics
    for standing in standings.rows:
        row: Row = {"game": standings.game.label, **_placed(standing.player.label, standing.place)}
        row |= with_interval("average_reward", standing.mean("average_reward"))
        row |= with_interval("excess_reward", standing.mean("excess_reward"))
        row |= with_interval("regret", standing.mean("regret"))
        row |= with_interval("worst_regret", standing.worst.estimate)
        row["understated"] = standing.worst.understated
        row["worst_opponent"] = standing.worst.rival and standing.worst.rival.label
        row["worst_seat"] = standing.worst.matchup and standing.worst.matchup.seat
        row |= with_interval("worst_regret_blind", standing.history_only.estimate)
        row |= with_interval("growth", standing.growth)
        row["rating"] = rating.get(standing.agent, nan)
        for curve, column in columns.items():
            row |= with_interval(column, standing.mean(curve))
        yield row | {
            "sees": ", ".join(["history", *standing.player.sees]),
            "reward_range": counted.width,
            "round_length": counted.round_length,
            "repetitions": len(counted.repetitions),
            "matches": standing.matches,
            "faults": standing.faults,
            "unconverged": counted.unconverged[standing.agent],
            "cpu_seconds": standing.mean("cpu_seconds").value,
        }


def _placed(agent: str, place: Place | None) -> Row:
    position, rank, rank_worst = place or (None, None, None)
    return {"rank": rank, "agent": agent, "position": position, "rank_worst": rank_worst}


def overall_rows(table: Overall) -> Iterator[Row]:
    for row in table.rows:
        yield {
            **_placed(row.player.label, row.place),
            **with_interval("regret", row.regret),
            **with_interval("worst_regret", row.worst),
            "understated": row.understated,
            **with_interval("worst_regret_blind", row.history_only),
            **with_interval(table.figure.key, row.criterion),
            "sees": ", ".join(["history", *row.player.sees]),
            "games": len(table.games),
            "matches": row.matches,
            "faults": row.faults,
        }


def by_rival(counted: CountedMatches, standing: Standing) -> dict[str, list[Matchup]]:
    groups: dict[str, list[Matchup]] = {}
    for matchup in sorted(standing.matchups, key=lambda one: (counted.players[one.rival].label, one.seat)):
        groups.setdefault(counted.players[matchup.rival].label, []).append(matchup)
    return groups


def head_to_head_rows(standings: Standings, standing: Standing) -> Iterator[Row]:
    counted = standings.counted
    matchups = standing.matchups
    figures = {
        c: dict(zip(matchups, counted.each(matchups, c).estimates(), strict=True)) for c in SHARED_CURVES if matchups
    }
    for rival, group in by_rival(counted, standing).items():
        for matchup in group:
            row: Row = {"game": standings.game.label, "agent": standing.player.label, "opponent": rival}
            row["seat"] = matchup.seat
            for curve, estimates in figures.items():
                row |= with_interval(curve, estimates[matchup])
            row |= with_interval("growth", exponent(counted, [matchup]))
            row["understated"] = counted.understates(matchup)
            yield row | {"matches": counted.matches[matchup.pairing], "round_length": counted.round_length}


def means_row(counted: CountedMatches, matchups: list[Matchup], metrics: dict[str, str]) -> Row:
    kept = counted.scores.kept
    row: Row = {}
    regrets = counted.trace(matchups).take(kept.listed).estimates() if matchups else [Estimate()] * len(kept.listed)
    for step, regret in zip(kept.steps[kept.listed].tolist(), regrets, strict=True):
        row |= with_interval(f"regret_at_{step}", regret)
    row |= with_interval("growth", exponent(counted, matchups) if matchups else Estimate())
    columns = {name: name for name in (*MEASURED, "episodes")} | metrics
    taken = [*MATCH_COLUMNS, *_SUMMARY, *columns.values(), *counted.manifest.swept_columns]
    columns |= {f"event:{event}": free_name(event, "event_", taken) for event in counted.scores.events}
    for name, column in columns.items():
        row |= with_interval(column, counted.pooled(matchups, name))
    matches = sum(counted.matches[matchup.pairing] for matchup in matchups)
    row["understated"] = any(map(counted.understates, matchups))
    return row | {"span": counted.span, "matches": matches, "round_length": counted.round_length}


def ratio_rows(games: Sequence[Standings], to: Sequence[str]) -> Iterator[Row]:
    def ratio(logarithm: Estimate) -> dict[str, float]:
        return with_interval("ratio", Estimate(*np.exp(logarithm).tolist()))

    logarithms: dict[str, list[Sample]] = {}
    doubted: set[str] = set()
    for game in games:
        for row in game.ranked:
            baseline, logarithm = log_ratio(game, row, to)
            if baseline and row.player.label not in to:
                logarithms.setdefault(row.player.label, []).extend([logarithm] if logarithm else [])
                keys = {"game": game.game.label, "agent": row.player.label, "baseline": baseline.player.label}
                note = ratio_doubt(game, row, baseline, logarithm) if logarithm else None
                yield keys | ratio(logarithm.estimates()[0] if logarithm else Estimate()) | {"note": note}
                if logarithm and (row.criterion.understated or baseline.criterion.understated):
                    doubted.add(row.player.label)
    for agent, terms in logarithms.items() if len(games) > 1 else ():
        mean = independent_sum(terms).times(1 / len(games)) if len(terms) == len(games) else Estimate()
        note = "a regret is understated on some game, so this ratio may be far off." if agent in doubted else None
        yield {"game": ALL_GAMES, "agent": agent, "baseline": None} | ratio(mean) | {"note": note}
