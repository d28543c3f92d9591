"""Estimates of the mean rewards, for a seat that is not told them."""

import math
from typing import NamedTuple

import numpy as np

from arena.arrays import Floats
from arena.learning.clock import Clock
from arena.match.history import History
from arena.match.seat import Seat

PRIOR_VARIANCE = 1 / 12  # of the uniform distribution on [0, 1]


class Moments(NamedTuple):
    """The posterior of each mean reward."""

    mean: Floats
    deviation: Floats
    visits: Floats  # over all stages; infinite where the reward is known


class RewardEstimate:
    """What has been paid so far says of each mean reward [s, a, b], scaled to [0, 1] by `seat.reward_range`.

    Every method returns None if the seat knows its rewards, which `Planner` and `Optimist` take to mean that.

    The prior is uniform. Under Bernoulli noise the posterior is the exact Beta. Otherwise it is a normal
    approximation, whose variance is that of the payments and of one draw from the prior, or the noise's if larger.
    """

    def __init__(self, seat: Seat) -> None:
        self._known = seat.knows_rewards
        if self._known:
            return
        low, high = seat.reward_range
        self._low = low
        self._width = high - low or 1.0
        self._rng = seat.rng
        self._clock = Clock(seat)
        self._bernoulli = seat.noise == "bernoulli"
        self._noise = 0.0 if isinstance(seat.noise, str | None) else seat.noise / self._width
        playable = seat.playable
        ended = seat.ended[:, None, None]
        self._unknown = playable & ~ended
        self._certain = np.where(playable & ended, -low / self._width, 0.0)

    def average(self, history: History, untried: float) -> Floats | None:
        """The mean of the payments, or `untried` where there have been none."""
        if self._known:
            return None
        n, total = self._totals(history)
        return self._complete(np.where(n > 0, total / np.maximum(n, 1), untried))

    def upper_bound(self, history: History, delta: float, width: float = 1.0) -> Floats | None:
        """Hoeffding's bound, which fails with probability `delta` for one entry. `width` multiplies its margin."""
        if self._known:
            return None
        n, total = self._totals(history)
        margin = width * math.sqrt(2 * (0.25 + self._noise**2) * math.log(1 / delta))
        return self._complete(np.where(n > 0, (total + margin * np.sqrt(n)) / np.maximum(n, 1), 1.0))

    def moments(self, history: History) -> Moments | None:
        """The posterior's mean and standard deviation."""
        if self._known:
            return None
        n, total = self._totals(history)
        if self._bernoulli:
            mean = (total + 1) / (n + 2)
            deviation = np.sqrt(mean * (1 - mean) / (n + 3))
        else:
            low = self._low
            width = self._width
            squares = self._clock.pooled(history.reward_squares)
            squares = (squares - low * (2 * width * total + n * low)) / width**2
            scatter = squares + (0.25 + PRIOR_VARIANCE) - (total + 0.5) ** 2 / (n + 1)
            variance = np.maximum(np.maximum(scatter, PRIOR_VARIANCE) / (n + 1), self._noise**2)
            weight = np.maximum(variance / PRIOR_VARIANCE, 1.0)  # of the prior, in payments
            mean = (total + 0.5 * weight) / (n + weight)
            deviation = np.sqrt(variance / (n + weight))
        return Moments(self._complete(mean), deviation * self._unknown, np.where(self._unknown, n, np.inf))

    def sample(self, history: History) -> Floats | None:
        """A draw from the posterior, which is the same at every stage."""
        if self._known:
            return None
        clock = self._clock
        if self._bernoulli:
            n, total = (clock.of_base(table) for table in self._totals(history))
            return self._complete(self._rng.beta(total + 1, n - total + 1)[clock.layout.base])
        moments = self.moments(history)
        assert moments is not None
        return self._complete(moments.mean + moments.deviation * self._rng.normal(size=clock.shape)[clock.layout.base])

    def _totals(self, history: History) -> tuple[Floats, Floats]:
        """The number of payments, and their scaled sum."""
        n = self._clock.pooled(history.visits)
        return n, (self._clock.pooled(history.reward_sums) - n * self._low) / self._width

    def _complete(self, rewards: Floats) -> Floats:
        """Within [0, 1], and exact where nothing is paid."""
        return np.where(self._unknown, rewards.clip(0.0, 1.0), self._certain)
