"""How figures move with the step, with a swept parameter, and from one agent to another."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from arena.arrays import Floats, Ints
from arena.ranking.counted import CountedMatches, Matchup
from arena.ranking.figures import DUALITY_GAP
from arena.ranking.standings import Standing, Standings
from arena.ranking.statistics import BLOCKS, Estimate, Sample, independent_sum, side_by_side, slope_weights
from arena.record import OK
from arena.store.database import Snapshot
from arena.store.manifest import GameInfo, PlayerInfo
from arena.text import inline

_MOST_POINTS = 200
RATIO_BESIDE_RANKS = (
    "the interval excludes 1 although the ranks overlap, because a ratio takes one pair of agents and their worst "
    "rivals as given, and ranks allow for every pair and rival."
)


class Band(NamedTuple):
    """A mean curve and its pointwise 95% interval. NaN is blank."""

    x: Floats | Ints
    mean: Floats
    low: Floats
    high: Floats


class MeanCurve:
    """One curve, averaged over those matches of some matchups that the leaderboard counts. `collect` fills it."""

    def __init__(self, counted: CountedMatches, matchups: list[Matchup], curve: str) -> None:
        self.counted = counted
        self.matchups = matchups
        self._curve = curve
        self._row = counted.manifest.curve_names.index("exploitability" if curve == DUALITY_GAP else curve)
        steps = np.array(counted.manifest.steps, dtype=np.int64)
        self._points = np.linspace(0, len(steps) - 1, min(len(steps), _MOST_POINTS)).round().astype(np.int64)
        self._steps = steps[self._points]
        shape = (min(max(1, len(counted.repetitions)), BLOCKS), len(self._points))
        self._totals = np.zeros(shape)
        self._sizes = np.zeros(shape)

    def add(self, block: int, curves: Floats, seat: int) -> None:
        sides = curves[:, self._row, self._points]
        values = sides.sum(axis=0) if self._curve == DUALITY_GAP else sides[seat - 1]
        known = np.isfinite(values)
        self._totals[block] += np.where(known, values, 0.0)
        self._sizes[block] += known

    def band(self) -> Band:
        figures = np.full((3, len(self._steps)), np.nan)
        possible = self.counted.limits(self.matchups, self._curve, self._steps)
        limits = np.stack([possible[0].min(axis=1), possible[1].max(axis=1)])
        patterns, owners = np.unique(self._sizes, axis=1, return_inverse=True)
        for index, sizes in enumerate(patterns.T):  # one pattern, unless the curve is blank here and there
            if sizes.any() and not self.counted.lost(self.matchups, self._curve):
                points = owners.ravel() == index
                filled = sizes > 0
                sample = Sample.of(self._totals[filled][:, points], sizes[filled], self.counted.tail, limits[:, points])
                figures[:, points] = sample.mean, *sample.bounds
        return Band(self._steps, *figures)


def collect(snapshot: Snapshot, wanted: Sequence[MeanCurve]) -> None:
    """Fill the curves, in one pass over the matches that they need."""
    manifest = snapshot.manifest
    names = snapshot.manifest.curve_names
    games = {game.label: index for index, game in enumerate(manifest.games)}
    takers: dict[tuple[int, object], list[tuple[MeanCurve, Matchup]]] = defaultdict(list)
    for curve in wanted:
        scores = curve.counted.scores
        for matchup in curve.matchups:
            takers[games[scores.info.label], scores.pairings[matchup.pairing]].append((curve, matchup))
    needed = (match for match in manifest.schedule() if (match.game, match.pairing) in takers)
    for match, record in snapshot.records(needed):
        found = takers[match.game, match.pairing]
        counted = found[0][0].counted
        pairing = found[0][1].pairing
        if (
            record.status == OK
            and match.repetition < len(counted.included)
            and counted.included[match.repetition, pairing]
        ):
            block = int(counted.repetitions.searchsorted(match.repetition)) % BLOCKS
            curves = record.curves.select(names)
            for curve, matchup in found:
                curve.add(block, curves, matchup.seat)


class Scaling(NamedTuple):
    """The figure that decides the rank, along a sweep of one parameter of the game or of the agent."""

    game: str  # the one that is swept is named without that parameter
    agent: str
    rows: list[Standing]
    band: Band
    exponent: Estimate  # the p of figure ~ parameter^p; blank unless both are positive throughout


def scalings(games: Sequence[Standings], kind: str, parameter: str) -> list[Scaling]:
    """One for each agent and game that differ in nothing but the parameter. `kind` is "game" or "agent"."""
    players = [player for player in games[0].counted.players if player.scored]
    names = families([game.game for game in games] if kind == "game" else players, parameter)
    groups: dict[tuple[str, str], dict[float, tuple[Standing, float]]] = defaultdict(dict)
    for game in games:
        for row in sorted(game.rows, key=lambda row: row.agent):
            swept = game.game if kind == "game" else row.player
            if swept.label in names and row.criterion.sample:
                name = names[swept.label]
                group = (name, row.player.label) if kind == "game" else (game.game.label, name)
                groups[group][swept.swept[parameter]] = row, game.resolution
    return [_scaling(*group, points) for group, points in groups.items() if len(points) > 1]


def _scaling(game: str, agent: str, points: dict[float, tuple[Standing, float]]) -> Scaling:
    x = np.array(sorted(points), dtype=np.float64)
    rows = [points[value][0] for value in sorted(points)]
    exponent = Estimate()
    if x[0] > 0 and all(row.criterion.value > resolution for row, resolution in points.values()):
        terms = [
            _worst(row).log_combination(weight) for row, weight in zip(rows, slope_weights(x)[:, None], strict=True)
        ]
        exponent = independent_sum(terms)
    return Scaling(game, agent, rows, Band(x, *np.array([row.criterion.estimate for row in rows]).T), exponent)


def families(entries: Sequence[GameInfo | PlayerInfo], parameter: str) -> dict[str, str]:
    """By label, a name for the entries that sweep this number, which leaves it out but keeps all else apart."""
    stems: dict[str, dict[str, dict[str, Any]]] = defaultdict(dict)
    for info in entries:
        if type(info.swept.get(parameter)) in (int, float):
            rest = {
                key: value
                for key, value in (info.entry | info.swept).items()
                if key not in (parameter, "name", "latex")
            }
            stems[info.label.partition("(")[0].strip() or info.label][info.label] = rest
    names = {}
    for stem, members in stems.items():
        for label, rest in members.items():
            apart = [f"{k}={inline(v)}" for k, v in rest.items() if any(one.get(k) != v for one in members.values())]
            names[label] = f"{stem}({', '.join(apart)})" if apart else stem
    return names


def log_ratio(game: Standings, row: Standing, baselines: Collection[str]) -> tuple[Standing | None, Sample | None]:
    """The best other agent among the baselines, and the logarithm of this agent's ranking figure over that one's.

    It takes the worst rivals and the best baseline as given, and is blank unless both figures are positive.
    """
    others = [other for other in game.ranked if other is not row and (not baselines or other.player.label in baselines)]
    if not others or not (row.criterion.value > game.resolution and others[0].criterion.value > game.resolution):
        return next(iter(others), None), None
    return others[0], side_by_side([_worst(row), _worst(others[0])]).log_combination(np.array([1.0, -1.0]))


def ratio_doubt(game: Standings, row: Standing, baseline: Standing, logarithm: Sample) -> str | None:
    """Why a ratio may say more than the ranks do."""
    if understated := [one.player.label for one in (row, baseline) if one.criterion.understated]:
        return f"the regret of {' and '.join(understated)} is understated, so this ratio may be far off."
    if game.told_apart(row, baseline):
        return None
    _, low, high = logarithm.estimates()[0]
    return RATIO_BESIDE_RANKS if low > 0 or high < 0 else None


def _worst(row: Standing) -> Sample:
    assert row.criterion.sample
    return row.criterion.sample.take([row.criterion.column])
