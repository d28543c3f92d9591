"""The ranking rules: one game's leaderboard, and the leaderboard over all games."""

from collections.abc import Callable, Sequence
from functools import cached_property
from math import fsum, inf, isnan, nan
from typing import NamedTuple

import numpy as np

from arena.arrays import Floats, Mask
from arena.ranking.counted import CountedMatches, Matchup
from arena.ranking.figures import FIGURES
from arena.ranking.scores import REGRET_CURVE, GameScores, Regret
from arena.ranking.statistics import Comparisons, Estimate, Sample, growth, shown_better
from arena.store.manifest import PlayerInfo, RankingFigure


class Place(NamedTuple):
    """Where a ranked agent stands."""

    position: int  # by the ranking figure alone
    rank: int  # 1 + the number of agents shown to be better
    rank_worst: int  # the number of agents, less those shown to be worse


class Score:
    """A figure that can decide a rank: the largest mean of a sample. Blank without one."""

    understated = False  # the true figure may be larger

    def __init__(self, sample: Sample | None, column: int = 0) -> None:
        self.sample = sample
        self.column = column  # that has the largest mean
        self.value = float(sample.mean[column]) if sample else nan

    @cached_property
    def estimate(self) -> Estimate:
        return self.sample.maximum() if self.sample else Estimate()


class WorstCase(Score):
    """The largest mean regret over some of an agent's matchups. Blank if there are none."""

    def __init__(self, counted: CountedMatches, matchups: list[Matchup], curve: str) -> None:
        self._counted = counted
        self.matchups = matchups
        sample = counted.each(matchups, curve) if matchups else None
        tied = np.flatnonzero(sample.mean == sample.mean.max()).tolist() if sample else []
        super().__init__(sample, min(tied, key=lambda at: (counted.players[matchups[at].rival].label, at), default=0))
        self.matchup = matchups[self.column] if matchups else None
        self.rival = counted.players[self.matchup.rival] if self.matchup else None
        self.understated = bool(counted.forecast_notes) and any(map(counted.understates, matchups))

    @property
    def noisier_rival(self) -> PlayerInfo | None:
        """The rival that sets the upper bound, if that is not the worst one."""
        if not self.sample or not self.matchup:
            return None
        highs = self.sample.bounds[1]
        rivals = np.array([matchup.rival for matchup in self.matchups])
        if highs.max() > highs[rivals == self.matchup.rival].max() + self._counted.resolution:
            return self._counted.players[int(rivals[highs.argmax()])]
        return None

    @cached_property
    def trace(self) -> Floats | None:
        """The mean regret of the worst matchup at the kept steps."""
        return self._counted.trace([self.matchup]).mean if self.matchup else None


class Standing:
    """An agent's row on one game. Figures are worked out when first asked for."""

    def __init__(self, counted: CountedMatches, agent: int, regret: Regret, rank_by: RankingFigure) -> None:
        self._counted = counted
        self.agent = agent
        self.player = counted.players[agent]
        self.matchups = counted.matchups[agent]
        self._regret = REGRET_CURVE[regret]
        self.matches = sum(int(counted.matches[matchup.pairing]) for matchup in self.matchups)
        self.faults = counted.culprits.get(agent, 0)
        self.place: Place | None = None
        self._means: dict[tuple[str, int | None], Estimate] = {}
        self.worst = WorstCase(counted, self.matchups, self._regret)
        self.criterion = self._score(rank_by)  # decides the place

    def _score(self, figure: RankingFigure) -> Score:
        if figure == "worst_regret":
            return self.worst
        if figure == "worst_regret_blind":
            return self.history_only
        measured = self._counted.measured(self.matchups, figure)
        return Score(self._counted.pooled_sample(measured, figure) if measured else None)

    def worst_among(self, chosen: Callable[[PlayerInfo], bool]) -> WorstCase:
        """The worst regret against some of the rivals."""
        matchups = [matchup for matchup in self.matchups if chosen(self._counted.players[matchup.rival])]
        return self.worst if matchups == self.matchups else WorstCase(self._counted, matchups, self._regret)

    @cached_property
    def history_only(self) -> WorstCase:
        return self.worst_among(lambda rival: rival.history_only)

    def mean(self, name: str, seat: int | None = None) -> Estimate:
        """A figure's mean at the horizon, over all the agent's matches or those in one seat."""
        if name == "excess_reward":
            regret, low, high = self.mean("regret", seat).times(1 / self._counted.manifest.horizon)
            return Estimate(0.0 - regret, 0.0 - high, 0.0 - low)
        if (name, seat) not in self._means:
            matchups = [matchup for matchup in self.matchups if seat in (None, matchup.seat)]
            self._means[name, seat] = self._counted.pooled(matchups, name)
        return self._means[name, seat]

    @cached_property
    def growth(self) -> Estimate:
        """The exponent of regret in the worst matchup."""
        return exponent(self._counted, [self.worst.matchup]) if self.worst.matchup else Estimate()


class Standings:
    """A game's rows, best first; the unranked come last. `regret` and `rank_by` are by default those of the scores."""

    def __init__(self, scores: GameScores, regret: Regret | None = None, rank_by: RankingFigure | None = None) -> None:
        self.game = scores.info
        self.counted = counted = CountedMatches(scores)
        rank_by = rank_by or scores.rank_by
        self.figure = FIGURES[rank_by]
        self.resolution = counted.resolution / (scores.manifest.horizon if self.figure.unit == "per step" else 1)
        self.rows = [Standing(counted, agent, regret or scores.regret, rank_by) for agent in counted.matchups]
        eligible = {row for row in self.rows if not row.player.sees and not row.faults}
        self.rows.sort(key=lambda row: (row not in eligible, *sort_key(row.criterion.value, row.player.label)))
        self.ranked = [row for row in self.rows if row in eligible and row.criterion.sample and not counted.provisional]
        self._apart = shown_better(self.margins, len(self.ranked))
        figures = [row.criterion.value for row in self.ranked]
        understated = [row.criterion.understated for row in self.ranked]
        for row, place in zip(self.ranked, _places(figures, understated, self._apart, self.resolution), strict=True):
            row.place = place
        if counted.no_rival_left and eligible:  # the one innocent agent must not lose its rank to others' faults
            self.rows[0].place = Place(1, 1, 1)

    def told_apart(self, one: Standing, other: Standing) -> bool:
        """Whether the figures of two ranked agents are shown to differ."""
        i = self.ranked.index(one)
        j = self.ranked.index(other)
        return bool(self._apart[i, j] or self._apart[j, i])

    def margins(self, pairs: int) -> Floats:
        """[i, j], among the ranked: positive where i is shown to be better than j, in a test of this many pairs."""
        return self._comparisons.margins(pairs) - self.resolution

    @property
    def settled(self) -> bool:
        """Whether further repetitions are pointless: every two ranked agents are told apart, or play alike."""
        if len(self.ranked) < 2 or len(self.counted.repetitions) == 1:
            return len(self.ranked) < 2
        return bool((self._apart | self._apart.T | self._comparisons.equal(self.resolution)).all())

    @cached_property
    def _comparisons(self) -> Comparisons:
        return Comparisons([row.criterion.sample for row in self.ranked if row.criterion.sample])


def _places(figures: list[float], understated: list[bool], lower: Mask, resolution: float) -> list[Place]:
    """`lower[i, j]` says that i's figure is shown to be below j's. One that is understated proves nothing by that."""
    better = lower & ~np.array(understated, dtype=bool)[:, None]
    values = np.array(figures)
    positions = 1 + (values[:, None] < values - resolution).sum(axis=0)
    ranks = 1 + better.sum(axis=0)
    worst_ranks = len(figures) - better.sum(axis=1)
    return list(map(Place, positions.tolist(), ranks.tolist(), worst_ranks.tolist(), strict=True))


def sort_key(figure: float, label: str) -> tuple[float, str]:
    """Sorts the least figure first, and blanks last."""
    return inf if isnan(figure) else figure, label


def exponent(counted: CountedMatches, matchups: list[Matchup]) -> Estimate:
    """The p of regret ~ t^p over the last nine tenths of the horizon."""
    kept = counted.scores.kept
    return growth(counted.trace(matchups).take(kept.fitted), kept.steps[kept.fitted], counted.resolution)


class OverallStanding:
    """An agent's row over all games. A figure that is blank on any game is blank here."""

    def __init__(self, rows: Sequence[Standing], weighted: list[tuple[Standing, float]]) -> None:
        self.agent = rows[0].agent
        self.player = rows[0].player
        self.weighted = weighted
        self.matches = sum(row.matches for row, _ in weighted)
        self.faults = sum(row.faults for row in rows)
        self.criterion = self._average(lambda row: row.criterion.estimate)
        self.worst = self._average(lambda row: row.worst.estimate)
        self.history_only = self._average(lambda row: row.history_only.estimate)
        self.regret = self._average(lambda row: row.mean("regret"))
        self.understated = any(row.worst.understated for row, _ in weighted)
        self.history_only_understated = any(row.history_only.understated for row, _ in weighted)
        self.criterion_understated = any(row.criterion.understated for row, _ in weighted)
        self.place: Place | None = None

    def _average(self, figure: Callable[[Standing], Estimate]) -> Estimate:
        # Averaging the bounds assumes nothing about how the games' errors are related, so it errs on the wide side.
        scaled = [figure(row).times(weight) for row, weight in self.weighted]
        return Estimate(*map(fsum, zip(*scaled, strict=True)))


class Overall:
    """Rows, best first. An agent is ranked if it is ranked on every game that counts, and has no fault at all."""

    def __init__(self, standings: Sequence[Standings]) -> None:
        self.manifest = standings[0].counted.manifest
        # A game that can never rank anyone must not hold up the others.
        self.games = [game for game in standings if game.ranked or game.counted.unfinished]
        self.games.sort(key=lambda game: game.game.fingerprint)
        self.left_out = [game for game in standings if game not in self.games]
        self.figure = standings[0].figure
        weights = {game: _weight(game.counted.width) / len(self.games) for game in self.games}
        self.resolution = fsum(game.resolution * weight for game, weight in weights.items())
        self.regret_resolution = fsum(game.counted.resolution * weight for game, weight in weights.items())
        rows = {game: {row.agent: row for row in game.rows} for game in standings}
        self.rows = [
            OverallStanding(
                [rows[game][agent] for game in standings], [(rows[g][agent], w) for g, w in weights.items()]
            )
            for agent in rows[standings[0]]
        ]
        self.rows.sort(key=lambda row: sort_key(row.criterion.value, row.player.label))
        ranked = [
            row
            for row in self.rows
            if not row.faults and all(rows[game][row.agent].place for game in self.games or standings)
        ]

        def margins(pairs: int) -> Floats:
            total = np.zeros((len(ranked), len(ranked)))
            for game, weight in weights.items():
                order = [game.ranked.index(rows[game][row.agent]) for row in ranked]
                total += game.margins(pairs)[np.ix_(order, order)] * weight
            return total

        figures = [row.criterion.value for row in ranked]
        understated = [row.criterion_understated for row in ranked]
        lower = shown_better(margins, len(ranked))
        for row, place in zip(ranked, _places(figures, understated, lower, self.resolution), strict=True):
            row.place = place
        self.rows.sort(key=lambda row: (row.place is None, bool(row.player.sees or row.faults)))


def _weight(width: float) -> float:
    """Where all rewards are equal there is no regret to scale."""
    return 1 / width if width > 0 else 0.0 if width == 0 else nan
