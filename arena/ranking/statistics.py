"""95% intervals from resampling whole repetitions, and the tests that show one agent to be better than another.

Repetitions are summed in at most `BLOCKS` blocks, which bounds the cost. An interval is the studentised
bootstrap's, widened on either side to Student's t wherever that is wider.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from math import inf, nan
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from arena.arrays import Floats, Ints, Mask

BLOCKS = 200
TAIL = 0.025
DRAWS = 1999
FEWEST_TO_RESAMPLE = 5  # with fewer, too many resamples repeat a single repetition
_LEAST_ERROR = 0.2  # of the sample's: keeps t finite where a resample happens to be constant


class Estimate(NamedTuple):
    """A figure and its interval. NaN is blank."""

    value: float = nan
    low: float = nan
    high: float = nan

    def times(self, factor: float) -> Estimate:
        """For a factor that is not negative."""
        return Estimate(*(part * factor for part in self))


def with_interval(column: str, estimate: Estimate) -> dict[str, float]:
    """A figure's three columns."""
    return {column: estimate.value, f"{column}_low": estimate.low, f"{column}_high": estimate.high}


def block_sums(table: NDArray[Any], repetitions: Ints) -> Floats:
    """[block, ...]: the sums of the given repetitions of `table[repetition, ...]`, which go to the blocks in turn."""
    totals = table[repetitions[:BLOCKS]].astype(np.float64, copy=False)
    for start in range(BLOCKS, len(repetitions), BLOCKS):
        chosen = repetitions[start : start + BLOCKS]
        totals[: len(chosen)] += table[chosen]
    return totals


@dataclass(frozen=True)
class Sample:
    """Several means that were measured on the same repetitions."""

    mean: Floats  # [column]
    influence: Floats  # [block, column]: what each block adds to the mean's error; sums to zero
    shares: Floats  # [block]: of the observations
    tail: float = TAIL  # the chance that the truth lies beyond one bound
    limits: Floats | None = None  # [lowest or highest, column]: what is possible

    @classmethod
    def of(cls, totals: Floats, sizes: Floats, tail: float = TAIL, limits: Floats | None = None) -> Self:
        """From `totals[block, column]`, each the sum of `sizes[block]` observations."""
        pivot = totals[0] / sizes[0]  # so that a constant column has no error at all
        deviations = (totals - sizes[:, None] * pivot) / sizes.sum()
        shift = deviations.sum(axis=0)
        shares = sizes / sizes.sum()
        return cls(_within(pivot + shift, limits), deviations - shares[:, None] * shift, shares, tail, limits)

    @classmethod
    def of_rows(cls, table: Floats) -> Self:
        """From `table[repetition, column]`."""
        every = np.arange(len(table))
        return cls.of(block_sums(table, every), block_sums(np.ones(len(table)), every))

    def take(self, columns: Ints | Mask | list[int]) -> Sample:
        limits = None if self.limits is None else self.limits[:, columns]
        return replace(self, mean=self.mean[columns], influence=self.influence[:, columns], limits=limits)

    def log_combination(self, weights: Floats) -> Sample:
        """Σ weight · log mean, with the error of its linear approximation. The means must be positive."""
        value = (np.log(self.mean) * weights).sum(keepdims=True)
        influence = (self.influence * (weights / self.mean)).sum(axis=1, keepdims=True)
        return Sample(value, influence, self.shares, self.tail)

    @property
    def blocks(self) -> int:
        return len(self.shares)

    @cached_property
    def error(self) -> Floats:
        """The standard error of each mean; NaN from one repetition."""
        return _error(self.influence)

    def student(self, comparisons: int = 1) -> float:
        """How many standard errors a one-sided bound needs, to hold for this many columns at once."""
        return -float(stdtrit(self.blocks - 1, self.tail / comparisons)) if self.blocks > 1 else nan

    @cached_property
    def bounds(self) -> tuple[Floats, Floats]:
        """Each column's own interval."""
        below = above = np.full(len(self.mean), self.student())
        if self.blocks >= FEWEST_TO_RESAMPLE:
            ordered = np.sort(self._resampled(), axis=1)
            below = np.maximum(below, ordered[:, -self._edge])
            above = np.maximum(above, -ordered[:, self._edge - 1])
        return _within(self.mean - below * self.error, self.limits), _within(
            self.mean + above * self.error, self.limits
        )

    def estimates(self) -> list[Estimate]:
        return [Estimate(*figures) for figures in np.stack([self.mean, *self.bounds], axis=1).tolist()]

    @cached_property
    def candidates(self) -> Mask:
        """The columns whose true mean may be the largest."""
        if self.blocks == 1:
            return np.asarray(self.mean == self.mean.max())
        reach = self.student() * self.error
        return np.asarray(self.mean + reach >= (self.mean - reach).max())

    def maximum(self) -> Estimate:
        """The largest mean.

        The largest of several noisy means is biased upward, so the lower bound holds for all candidates at once.
        The upper bound needs only to hold for the column that is truly largest.
        """
        top = self.take(self.candidates)
        below = self.student(len(top.mean))
        if self.blocks >= FEWEST_TO_RESAMPLE:
            below = max(below, np.sort(top._resampled().max(axis=0))[-self._edge])
        low = _within(top.mean - below * top.error, top.limits).max()
        high = self.bounds[1].max()
        return Estimate(float(self.mean.max()), float(low), float(high))

    @property
    def _edge(self) -> int:
        """The place of the tail's quantile among the sorted draws, from 1."""
        return max(1, int(self.tail * (DRAWS + 1) + 1e-6))

    def _resampled(self) -> Floats:
        """[column, draw]: each resample's error in the mean, over its own standard error."""
        counts = _resamples(self.blocks)
        shares = self.shares
        unit = (self.influence / np.where(self.error > 0, self.error, 1.0)).T
        size = shares @ counts
        shift = unit @ counts / size
        squares = unit**2 @ counts - 2 * shift * (unit * shares @ counts) + shift**2 * (shares**2 @ counts)
        variance = squares * (self.blocks / (self.blocks - 1) / size**2)
        return np.asarray(shift / np.sqrt(np.maximum(variance, _LEAST_ERROR**2)))


def side_by_side(samples: Sequence[Sample]) -> Sample:
    """One sample with the columns of all of these, which were measured on the same repetitions."""
    mean, influence = (
        np.concatenate(parts, axis=-1) for parts in zip(*((s.mean, s.influence) for s in samples), strict=True)
    )
    return Sample(mean, influence, samples[0].shares, samples[0].tail)


class Comparisons:
    """Paired t tests between the largest means of samples that were measured on the same repetitions.

    Sample j's largest mean exceeds sample i's if one column of j exceeds every column of i. That column is chosen
    from the data, so its tests are corrected for the number of candidates.

    It is enough to exceed the positive part of a column, whose mean is no smaller. That matters against an erratic
    rival, whose rare collapses give hugely negative regrets, and so a variance that would hide every difference.
    """

    def __init__(self, samples: Sequence[Sample]) -> None:
        self._samples = samples
        everyone = side_by_side(samples)
        self._starts = np.cumsum([0, *(len(sample.mean) for sample in samples[:-1])])
        shares = everyone.shares[:, None]
        positive = Sample.of(np.maximum(everyone.mean * shares + everyone.influence, 0), everyone.shares)
        gaps = []
        errors = []
        for sample in samples:
            reach = np.nan_to_num(sample.student(int(sample.candidates.sum())) * sample.error)
            column = np.where(sample.candidates, sample.mean - reach, -inf).argmax()
            gaps.append([sample.mean[column] - other.mean for other in (everyone, positive)])
            errors.append([_error(sample.influence[:, [column]] - other.influence) for other in (everyone, positive)])
        # Both are [any sample's column, whole or positive, sample].
        self._gaps = np.array(gaps).T
        self._errors = np.array(errors).T

    def margins(self, pairs: int = 1) -> Floats:
        """[i, j]: lower bounds on j's largest mean less i's, which hold for this many pairs at once.

        One repetition gives the plain differences.
        """
        reach = [sample.student(pairs * int(sample.candidates.sum())) for sample in self._samples]
        bounds = (self._gaps - np.nan_to_num(reach * self._errors)).max(axis=1)
        return np.where(np.eye(len(reach)), 0.0, np.minimum.reduceat(bounds, self._starts))

    def equal(self, resolution: float) -> Mask:
        """[i, j]: whether the two largest means agree, and did so in every repetition."""
        largest = np.array([sample.mean.max() for sample in self._samples])
        alike = np.logical_or.reduceat(np.abs(self._gaps[:, 0]) + self._errors[:, 0] <= resolution, self._starts)
        return np.asarray((alike | alike.T) & (np.abs(largest[:, None] - largest) <= resolution))


def shown_better(margins: Callable[[int], Floats], agents: int) -> Mask:
    """[i, j]: whether i is shown to be better than j, where `margins(pairs)[i, j]` is positive if so.

    This is Holm's method: the tests are corrected for the pairs that are still undecided, until no more are decided.
    """
    better = np.zeros((agents, agents), dtype=bool)
    everyone = agents * (agents - 1) // 2
    while undecided := everyone - int(better.sum()):
        if np.array_equal(found := margins(undecided) > 0, better):
            break
        better = found
    return better


def slope_weights(x: Floats | Ints) -> Floats:
    """The weights of log y whose sum is the least-squares slope against log x."""
    centred = np.log(x) - np.log(x).mean()
    return np.asarray(centred / (centred**2).sum())


def growth(regrets: Sample, steps: Ints, floor: float) -> Estimate:
    """The slope of log mean regret against log step, from a column for each step. Blank unless all exceed `floor`."""
    if len(steps) < 2 or not (regrets.mean > floor).all():
        return Estimate()
    return regrets.log_combination(slope_weights(steps)).estimates()[0]


def independent_sum(terms: Sequence[Sample]) -> Estimate:
    """The sum of means from different games, with Student's interval for the fewest repetitions among them."""
    value = sum(float(term.mean[0]) for term in terms)
    reach = float(np.max([term.student() for term in terms]) * np.linalg.norm([term.error[0] for term in terms]))
    return Estimate(value, value - reach, value + reach)


def _within(values: Floats, limits: Floats | None) -> Floats:
    return values if limits is None else np.clip(values, limits[0], limits[1]) + 0.0


def _error(influence: Floats) -> Floats:
    blocks = len(influence)
    return np.asarray(np.sqrt((influence**2).sum(axis=0) * (blocks / (blocks - 1) if blocks > 1 else nan)))


@lru_cache(maxsize=8)
def _resamples(blocks: int) -> Floats:
    """[block, draw]: how often each resample takes each block. The same every time, so intervals are reproducible."""
    picks = np.random.PCG64(blocks).random_raw((blocks, DRAWS)) % np.uint64(blocks)
    cells = picks.astype(np.int64) * DRAWS + np.arange(DRAWS)
    return np.bincount(cells.ravel(), minlength=blocks * DRAWS).reshape(blocks, DRAWS).astype(np.float64)
