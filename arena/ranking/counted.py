"""Which of a game's matches count, and the means over them."""

from collections import Counter, defaultdict
from functools import cached_property
from math import inf, nan
from typing import NamedTuple

import numpy as np

from arena.arrays import Floats, Ints, Mask
from arena.limits import CERTIFIED
from arena.ranking.figures import DUALITY_GAP
from arena.ranking.scores import OF_THE_GAME, REGRET_CURVE, GameScores, MatchStatus, Slot
from arena.ranking.statistics import TAIL, Estimate, Sample, block_sums
from arena.store.manifest import Pairing


class Matchup(NamedTuple):
    """An agent's matches against one rival from one seat."""

    rival: int
    seat: int
    pairing: int


class CountedMatches:
    """The matches of complete repetitions, without any pairing of a player that faulted on this game.

    Where some pairings have no matches at all, as in a merged folder, only the rivals that all have met count.
    Until one repetition is complete it is `provisional`: whatever has finished, with no intervals.
    """

    def __init__(self, scores: GameScores) -> None:
        self.scores = scores
        self.manifest = scores.manifest
        self.players = scores.manifest.players
        blamed = Counter(fault.scheduled.seated(fault.seat) for fault in scores.faults.values())
        self.culprits = {player: count for player, count in blamed.items() if player is not None}
        clean = np.array([self.culprits.keys().isdisjoint(pairing[:2]) for pairing in scores.pairings], dtype=bool)
        status = scores.status[: scores.repetitions]
        self.no_rival_left = bool(self.culprits) and not clean.any()  # every pairing has a player that faulted
        self.missing: Ints = np.flatnonzero(clean & ~status.any(axis=0))  # pairings without any match
        self.rivals_left_out: set[int] = set()
        if len(self.missing):
            clean = self._against_common_rivals(clean, status)
        complete = (status[:, clean] == MatchStatus.OK).all(axis=1) & clean.any()
        uncertified = (status == MatchStatus.UNCERTIFIED).any(axis=1)
        faulted = (status[:, clean] == MatchStatus.FAULT).any(axis=1) & ~uncertified
        self.repetitions: Ints = np.flatnonzero(complete)
        self.uncertified = int(uncertified.sum())
        self.unattributed_faults = int(faulted.sum())
        self.unfinished = int(((status[:, clean] == MatchStatus.WAITING).any(axis=1) & ~uncertified & ~faulted).sum())
        self.provisional = not complete.any()
        self.included = (status == MatchStatus.OK) & clean  # [repetition, pairing]
        if not self.provisional:
            self.included &= complete[:, None]
        self._sizes = self._totals(self.included)
        self.matches: Ints = self._sizes.sum(axis=0).astype(np.int64)  # [pairing]
        self._finals: dict[str, tuple[Floats, Floats]] = {}
        # Play may stop at any of the stopping points, so they share the chance of an error.
        self.tail = TAIL / len(self.manifest.stopping_points)

        draws = scores.draws[: scores.repetitions][self.included.any(axis=1)]
        value, span, width, lowest, highest, length = draws.T if len(draws) else np.full((len(OF_THE_GAME), 1), nan)
        self.value = float(value.mean())
        self.span = float(span.mean())
        self.width = float(width.mean())
        self.round_length = float(length.mean()) if length.mean() > 0 else scores.info.round_length
        # Regrets closer than this differ only by the value's error, or by rounding.
        self.resolution = self.manifest.horizon * (CERTIFIED * self.width + 4 * float(np.spacing(abs(value).mean())))
        self._values = value
        self._lowest = lowest
        self._highest = highest

    def _against_common_rivals(self, clean: Mask, status: np.ndarray) -> Mask:
        """Those of the clean pairings in which an agent meets a rival that all have met, if they give ranks.

        A tournament's first repetition also has pairings without matches, so one repetition is not enough.
        """
        pairings = self.scores.pairings
        unmet = {rival for index in self.missing.tolist() for rival in _rivals(pairings[index])}
        agents = {index for index, player in enumerate(self.players) if player.scored}
        among_agents = any(agents.issuperset(pairings[index][:2]) for index in self.missing.tolist())
        if among_agents and (self.manifest.pairing_rule == "self-play" or not self.manifest.self_play):
            unmet |= agents  # an agent that all others have met would be the only one to be spared that rival
        common = clean & np.array([not unmet.issuperset(_rivals(pairing)) for pairing in pairings])
        common[self.missing] = False
        if not common.any() or status[:, common].all(axis=1).sum() < min(2, len(status)):
            return clean
        self.rivals_left_out = unmet
        return np.asarray(common)

    @cached_property
    def matchups(self) -> dict[int, list[Matchup]]:
        """By agent, in an order that follows neither the spec's nor the labels, so that sums round alike."""
        matchups: dict[int, list[Matchup]] = {agent: [] for agent, info in enumerate(self.players) if info.scored}
        for index in np.flatnonzero(self.matches).tolist():
            first, second, scored = self.scores.pairings[index]
            if scored[0] and second not in self.rivals_left_out:
                matchups[first].append(Matchup(second, 1, index))
            if scored[1] and first not in self.rivals_left_out:
                matchups[second].append(Matchup(first, 2, index))
        for met in matchups.values():
            met.sort(key=lambda one: (self.players[one.rival].fingerprint, one.seat, self.players[one.rival].label))
        return matchups

    def limits(self, matchups: list[Matchup], name: str, steps: Ints | None = None) -> Floats:
        """[lowest or highest, step, matchup]: what the rewards make possible for a mean, by default at the horizon."""
        loss = (self._values - self._lowest).max()
        gain = (self._highest - self._values).max()
        ends = {
            **dict.fromkeys(REGRET_CURVE.values(), ((-gain, -loss), (loss, gain))),
            "average_reward": ((self._lowest.min(), -self._highest.max()), (self._highest.max(), -self._lowest.min())),
            "exploitability": ((0, 0), (loss, gain)),
            DUALITY_GAP: ((0, 0), 2 * ((self._highest - self._lowest).max(),)),
        }.get(name, ((-inf, -inf), (inf, inf)))
        steps = self.scores.kept.steps[-1:] if steps is None else steps
        factor = steps if name in REGRET_CURVE.values() else np.ones(len(steps))
        return np.asarray(np.array(ends)[:, None, [matchup.seat - 1 for matchup in matchups]] * factor[:, None])

    def each(self, matchups: list[Matchup], name: str) -> Sample:
        """A column for each matchup, of a figure at the horizon that is never blank."""
        totals, sizes = self._final(matchups, name)
        if self.provisional:
            totals = totals / sizes
            sizes = np.ones((1, 1))
        return Sample.of(totals, sizes[:, 0], self.tail, self.limits(matchups, name)[:, 0])

    def pooled(self, matchups: list[Matchup], name: str) -> Estimate:
        """The mean at the horizon over those matches of the matchups where the figure is not blank."""
        totals, sizes = self._final(matchups, name)
        if not sizes.any() or self.lost(matchups, name):
            return Estimate()
        if not np.isfinite(totals).all():
            return Estimate(sum(totals.ravel().tolist()))
        return self.pooled_sample(matchups, name).estimates()[0]

    def pooled_sample(self, matchups: list[Matchup], name: str) -> Sample:
        """The same as one column, for a figure that is finite and is known in some match."""
        totals, sizes = self._final(matchups, name)
        weights = sizes.sum(axis=0)
        limits = np.average(self.limits(matchups, name)[..., weights > 0], axis=2, weights=weights[weights > 0])
        totals = totals.sum(axis=1)
        sizes = sizes.sum(axis=1)
        return Sample.of(totals[sizes > 0, None], sizes[sizes > 0], self.tail, limits)

    def measured(self, matchups: list[Matchup], name: str) -> list[Matchup]:
        """Those matchups that have the figure. There are none if one has it in only some of its matches."""
        sizes = self._final(matchups, name)[1].sum(axis=0)
        known = sizes > 0
        if (sizes < self.matches[[matchup.pairing for matchup in matchups]])[known].any():
            return []
        return [matchup for matchup, is_known in zip(matchups, known.tolist(), strict=True) if is_known]

    def lost(self, matchups: list[Matchup], name: str) -> bool:
        """Whether a metric failed in any of these matches. It then has no mean, as the rest are a biased choice."""
        failed = {pairing for _, pairing in self.failed_metrics.get(name, ())}
        sizes = self._final(matchups, name)[1].sum(axis=0).tolist() if failed else []
        return any(
            one.pairing in failed and n < self.matches[one.pairing] for one, n in zip(matchups, sizes, strict=False)
        )

    def trace(self, matchups: list[Matchup]) -> Sample:
        """A column for each of the kept steps: the mean regret so far."""
        pairings = [one.pairing for one in matchups]
        signs = np.array([3 - 2 * one.seat for one in matchups])
        regrets = self.scores.traces[: len(self.included), pairings] * signs[:, None]
        resolved = np.abs(regrets) > self.resolution * self.scores.kept.steps / self.manifest.horizon
        totals = self._totals(np.where(self.included[:, pairings, None] & resolved, regrets, 0.0)).sum(axis=1) + 0.0
        limits = np.average(
            self.limits(matchups, "regret", self.scores.kept.steps), axis=2, weights=self.matches[pairings]
        )
        return Sample.of(totals, self._sizes[:, pairings].sum(axis=1), self.tail, limits)

    def further_trace(self, matchups: list[Matchup], name: str) -> Floats:
        """At the kept steps, the mean of a curve other than the regret. Blank where no match has it."""
        _, seats, pairings = np.array(matchups, dtype=np.int64).reshape(-1, 3).T
        values = self.scores.further_traces(name, pairings, seats)
        known = self.included[:, pairings, None] & np.isfinite(values)
        sizes = known.sum(axis=(0, 1)) * (not self.lost(matchups, name))
        return np.asarray(values.sum(axis=(0, 1), where=known) / np.where(sizes > 0, sizes, nan))

    @cached_property
    def forecast_notes(self) -> dict[tuple[int, int], str]:
        """By pairing and seat, why that side was first forecast less well than a table would have been."""
        notes: dict[tuple[int, int], str] = {}
        for slot in sorted(slot for slot in self.scores.forecast_notes if self.included[slot]):
            for seat, note in self.scores.forecast_notes[slot].items():
                notes.setdefault((slot[1], seat), note)
        return notes

    def understates(self, matchup: Matchup) -> bool:
        """Whether the rival's forecast of the agent fell short in some match, and so caused too little regret."""
        return (matchup.pairing, matchup.seat) in self.forecast_notes

    @cached_property
    def unconverged(self) -> Ints:
        """By player, how many of its plans did not converge."""
        seated = np.array([pairing[:2] for pairing in self.scores.pairings], dtype=np.int64)
        plans = self.scores.finals("unconverged")[: len(self.included)].sum(axis=0, where=self.included[..., None])
        return np.bincount(seated.ravel(), plans.ravel(), len(self.players)).astype(np.int64)

    @cached_property
    def failed_metrics(self) -> dict[str, dict[Slot, str]]:
        """By curve, the cause in each match where it failed."""
        failures: dict[str, dict[Slot, str]] = defaultdict(dict)
        for slot in sorted(slot for slot in self.scores.failed_metrics if self.included[slot]):
            for curve, cause in self.scores.failed_metrics[slot].items():
                failures[curve][slot] = cause
        return failures

    def _final(self, matchups: list[Matchup], name: str) -> tuple[Floats, Floats]:
        """Totals, and the numbers of matches in them: [block, matchup]."""
        if name not in self._finals:
            table = self.scores.finals(name)[: len(self.included)]
            if name in REGRET_CURVE.values():
                table = np.where(np.abs(table) <= self.resolution, 0.0, table)
            known = self.included[..., None] & ~np.isnan(table)
            self._finals[name] = self._totals(np.where(known, table, 0.0)), self._totals(known)
        _, seats, pairings = np.array(matchups, dtype=np.int64).reshape(-1, 3).T
        totals, sizes = self._finals[name]
        return totals[:, pairings, seats - 1] + 0.0, sizes[:, pairings, seats - 1]

    def _totals(self, table: np.ndarray) -> Floats:
        with np.errstate(invalid="ignore"):  # a plugin's metric may be infinite
            if self.provisional:
                return np.asarray(table.sum(axis=0, keepdims=True, dtype=np.float64))
            return block_sums(table, self.repetitions)


def _rivals(pairing: Pairing) -> list[int]:
    """The players that a scored side of the pairing meets."""
    return [pairing.second] * pairing.scored[0] + [pairing.first] * pairing.scored[1]
