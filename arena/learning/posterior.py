"""Samples of the transitions from independent Dirichlet posteriors."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from arena.arrays import Floats, Indices, Mask, Rows, joint_legal
from arena.compiled.binding import Bound
from arena.compiled.kernel import expanded, unchecked
from arena.learning.clock import Clock
from arena.learning.gamma import Stream, exp, fill_large, fill_small, log, new_stream, open_uniform, reserve
from arena.learning.rewards import RewardEstimate
from arena.limits import check_memory
from arena.match.history import History
from arena.match.seat import Seat
from arena.match.streams import draw

FINEST_CUTOFF = 1e-12


class _Sampler(NamedTuple):
    stream: Stream
    n_states: int
    concentration: float
    playable: Mask  # by row
    sample: Rows
    seen: Floats  # room for a draw for each observed transition
    unseen: Floats  # and for each other entry, or if sticks are broken for the prior's share of each row


class Posterior:
    """The Dirichlet posterior of every row, with a prior weight of `concentration` on each next state.

    By default that is `seat.prior` where the game has one, and otherwise 1/S, for a total mass of 1.
    On a game with a clock, it is the posterior of the base game, and the clock is applied to each sample.
    """

    def __init__(self, seat: Seat, concentration: float | None = None) -> None:
        self.concentration = prior_weight(seat, concentration)
        self.clock = Clock(seat)
        self._rewards = RewardEstimate(seat)
        n_states = self.clock.shape[0]
        playable = joint_legal(self.clock.legal, self.clock.opponent_legal).ravel()
        n_rows = len(playable)
        self._n_live = int(playable.sum())
        self._pieces = _pieces(n_states, self.concentration)
        self.dense = self._pieces == n_states  # whether it draws every entry, and breaks no sticks
        empty = Rows(np.zeros(n_rows + 1, np.uint32), np.empty(0, np.uint32), np.empty(0))
        self._sampler = _Sampler(
            new_stream(seat.rng),
            n_states,
            self.concentration,
            playable,
            empty,
            np.empty(0),
            np.empty(self._n_live * (n_states if self.dense else 1) + 1),
        )
        self._sample = empty
        if self.dense:
            starts = np.concatenate([[0], np.cumsum(playable) * n_states]).astype(np.uint32)
            states = np.tile(np.arange(n_states, dtype=np.uint32), self._n_live)
            self._use(Rows(starts, states, np.empty(len(states))), len(states))

    @classmethod
    def check(cls, seat: Seat, parameters: Mapping[str, Any] | None = None, *, kept: int = 1) -> None:
        """Refuse a game whose samples cannot fit in memory, `kept` at a time.

        It can be an agent's own check, as `check = arena.Posterior.check`. It reads the parameter `concentration`.
        """
        weight = prior_weight(seat, (parameters or {}).get("concentration"))
        live = int(seat.playable.sum())
        entries = kept * live * _pieces(count_base_states(seat), weight)
        check_memory(20 * entries, f"its posterior samples, of {entries:,} transitions,")

    def sample(self, history: History, *, cutoff: float | None = None) -> Rows:
        """Transitions drawn from the posterior, valid until the next call. A next state may be listed twice.

        On a large game, about `cutoff` of a row goes to one random state instead of being shared out further. By
        default that is 5/√t, and at most 0.02, which adds some 10·√T times the span to a bound on the regret.
        """
        counts = self.clock.borrow_counts(history)
        if self.dense:
            self._draw.call(counts)
            return self.clock.apply(self._sample)
        cutoff = min(5 / math.sqrt(history.steps + 1), 0.02) if cutoff is None else max(cutoff, FINEST_CUTOFF)
        mass = self.concentration * self._sampler.n_states
        pieces = 1 + math.ceil(-math.log(min(cutoff, 0.5)) / math.log1p(1 / mass))  # each leaves mass/(mass + 1)
        room = max(len(self._sampler.seen), len(counts[2]) + 1)
        if room > len(self._sampler.seen) or self._n_live * pieces + room > len(self._sample.weights):
            size = self._n_live * pieces + 2 * room
            self._use(Rows(self._sampler.sample.starts, np.empty(size, np.uint32), np.empty(size)), 2 * room)
        self._draw.call((*counts, pieces))
        return self.clock.apply(self._sample)

    def sample_rewards(self, history: History) -> Floats | None:
        """Scaled rewards drawn from their posterior, for a `Planner`; or None if the seat knows them."""
        return self._rewards.sample(history)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._sample = self._sampler.sample.frozen()  # a copied view no longer shows its array

    def _use(self, sample: Rows, room: int) -> None:
        self._sampler = self._sampler._replace(sample=sample, seen=np.empty(room))
        self._sample = sample.frozen()
        self._draw = Bound(_sample_dense if self.dense else _sample_sparse, self._sampler)


def prior_weight(seat: Seat, concentration: float | None) -> float:
    """The prior's weight on each next state."""
    return float(concentration or seat.prior or 1 / count_base_states(seat))


def count_base_states(seat: Seat) -> int:
    return seat.n_states if seat.base_state is None else len(np.unique(seat.base_state))


def _pieces(n_states: int, concentration: float) -> int:
    """The entries that the prior may add to a row: the pieces of a stick if those are clearly fewer than S."""
    pieces = int(-math.log(FINEST_CUTOFF) * n_states * concentration) + 2
    return pieces if 2 * pieces < n_states else n_states


@expanded
def _fill_equal(stream: Stream, shape: float, out: Floats) -> None:
    if shape < 1:
        fill_small(stream, shape, out)
    else:
        for k in range(len(out)):
            out[k] = shape
        fill_large(stream, out)


@expanded
def _fill_seen(sampler: _Sampler, counts: Rows, extra: float) -> None:
    for k in range(len(counts.weights)):
        sampler.seen[k] = counts.weights[k] + extra
    fill_large(sampler.stream, sampler.seen[: len(counts.weights)])


@unchecked
def _sample_dense(sampler: _Sampler, arrays: tuple[Indices, Indices, Floats]) -> None:
    """A gamma draw for every entry, normalised by row. The counts come as a plain tuple, which is quicker to pass."""
    counts = Rows(*arrays)
    n_states = sampler.n_states
    stream = sampler.stream
    starts = sampler.sample.starts
    weights = sampler.sample.weights
    n_unseen = len(weights) - len(counts.weights)
    _fill_equal(stream, sampler.concentration, sampler.unseen[:n_unseen])
    _fill_seen(sampler, counts, sampler.concentration)
    used = np.uint64(0)
    for i in range(len(sampler.playable)):
        row = weights[starts[i] : starts[i + 1]]
        for j in range(len(row)):
            row[j] = -1.0
        for k in range(counts.starts[i], counts.starts[i + 1]):
            row[counts.states[k]] = sampler.seen[k]
        for j in range(len(row)):
            is_unseen = row[j] < 0
            row[j] = sampler.unseen[used] if is_unseen else row[j]
            used = used + np.uint64(is_unseen)
        if sampler.concentration * n_states < 0.1 and counts.starts[i] == counts.starts[i + 1]:
            _redraw_in_logs(stream, sampler.concentration, row)
        total = 0.0
        for j in range(len(row)):
            total += row[j]
        scale = 1 / total
        for j in range(len(row)):
            row[j] *= scale


@unchecked
def _redraw_in_logs(stream: Stream, shape: float, row: Floats) -> None:
    """Gamma(a) = Gamma(a + 1)·U^(1/a), relative to the largest, for a row whose draws could all underflow."""
    _fill_equal(stream, shape + 1, row)
    first = reserve(stream, len(row))
    largest = -np.inf
    for j in range(len(row)):
        row[j] = shape * log(row[j]) + log(open_uniform(stream.key, first + j))
        largest = max(largest, row[j])
    for j in range(len(row)):
        row[j] = exp((row[j] - largest) / shape)


@unchecked
def _sample_sparse(sampler: _Sampler, given: tuple[Indices, Indices, Floats, int]) -> None:
    """A gamma draw for each observed entry, and one for the prior's mass, which stick-breaking shares out.

    The last piece takes the rest of the stick. Each observed entry takes the place of a piece, as it leaves the
    prior a smaller share. So nearly all rows have one length, which makes every loop over them quicker.
    """
    counts = Rows(given[0], given[1], given[2])
    pieces = given[3]
    n_states = sampler.n_states
    stream = sampler.stream
    (starts, states, weights) = sampler.sample
    mass = sampler.concentration * n_states
    one = np.uint64(1)
    _fill_seen(sampler, counts, 0.0)
    n_visited = 0
    for i in range(len(sampler.playable)):
        n_visited += counts.starts[i + 1] > counts.starts[i]
    _fill_equal(stream, mass, sampler.unseen[:n_visited])

    size = 0
    for i in range(len(sampler.playable)):
        size += max(pieces, np.int64(counts.starts[i + 1]) - np.int64(counts.starts[i]) + 1) * sampler.playable[i]
        starts[i + 1] = size
    _break_sticks(stream, mass, n_states, states[:size], weights[:size])

    for i in range(len(sampler.playable)):
        k = np.uint64(starts[i])
        last = np.uint64(starts[i + 1]) - one
        stick = 1.0
        if counts.starts[i + 1] > counts.starts[i]:
            n_visited -= 1
            total = prior = sampler.unseen[n_visited]
            for j in range(counts.starts[i], counts.starts[i + 1]):
                total += sampler.seen[j]
            for j in range(counts.starts[i], counts.starts[i + 1]):
                states[k] = counts.states[j]
                weights[k] = sampler.seen[j] / total
                k = k + one
            stick = prior / total
        if sampler.playable[i]:
            for j in range(k, last):
                left = stick * weights[j]
                weights[j] = stick - left
                stick = left
            weights[last] = stick


@unchecked
def _break_sticks(stream: Stream, mass: float, n_states: int, states: Indices, shares: Floats) -> None:
    """The share of its stick that each break leaves, which is Beta(mass, 1), and the state that gets the rest."""
    key = stream.key
    first = reserve(stream, len(shares))
    power = 1 / mass
    for k in range(len(shares)):
        spot = draw(key, first + k) * n_states  # its whole part and its fraction are independent
        state = np.int32(spot)
        states[k] = state
        shares[k] = 1 - (spot - state)
    if abs(mass - 1) > 1e-12:
        for k in range(len(shares)):
            shares[k] = exp(log(shares[k]) * power)
