"""Separates what a learner must estimate, the base game, from the clock, which it knows."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from arena.arrays import Floats, Indices, Ints, Mask, Rows, frozen, signed
from arena.compiled.binding import Bound
from arena.compiled.kernel import inlined, unchecked
from arena.match.history import History
from arena.match.pooling import pooled_visits
from arena.match.seat import Seat


class Layout(NamedTuple):
    """The clock, for kernels. Without a deadline there is one stage, and each state is its own base state."""

    staged: bool
    discount: float  # 1 without one
    stage_starts: Ints  # the first state of each stage, and then the number of states
    base: Ints  # by state: its base state, numbered from 0 without gaps
    ended: Mask
    start_states: Ints
    start_weights: Floats


class Clock:
    """A seat's deadline or discount, if it has one.

    The base game is the game without its clock. It is the same at every stage, so the steps of all stages teach it.
    `shape`, `legal` and `opponent_legal` are the base game's. Without a clock, the methods change nothing.
    """

    def __init__(self, seat: Seat) -> None:
        self.timed = seat.deadline is not None or seat.discount is not None
        states = np.arange(seat.n_states)
        firsts = states
        base = states
        stage_starts = np.array([0, seat.n_states])
        if seat.stage is not None and seat.base_state is not None:
            _, firsts, base = np.unique(seat.base_state, return_index=True, return_inverse=True)
            stage_starts = np.searchsorted(seat.stage, np.arange(seat.stage[-1] + 2))
        self._firsts = firsts
        self.shape = (len(firsts), seat.n_actions, seat.n_opponent_actions)
        self.legal = seat.legal[firsts]
        self.opponent_legal = seat.opponent_legal[firsts]
        start = np.flatnonzero(seat.start) if self.timed else states[:0]
        discount = 1.0 if seat.discount is None else seat.discount
        weights = seat.start[start] if self.timed else np.zeros(0)
        self.layout = Layout(seat.deadline is not None, discount, stage_starts, base, seat.ended.copy(), start, weights)
        self._per_state = seat.n_actions * seat.n_opponent_actions
        self._room = 0
        self._apply: Bound | None = None
        if self.layout.staged:
            self._base_rows = (base[:, None] * self._per_state + np.arange(self._per_state)).ravel()
            by_base = np.argsort(base, kind="stable"), np.append(0, np.cumsum(np.bincount(base)))
            self._pool = Bound(_pool, (base, *by_base, np.zeros(len(firsts))))

    def counts(self, history: History) -> Rows:
        """The base game's transitions that have been seen. A step on which the clock ran out shows none."""
        if not self.layout.staged:
            return history.counts_within_rounds if self.timed else history.counts
        return Rows(*self.borrow_counts(history))

    def borrow_counts(self, history: History) -> tuple[Indices, Indices, Floats]:
        """The arrays of `counts`, without a copy. They are valid until the history's counts are next read."""
        counts = history._borrow_counts(not self.timed)
        if not self.layout.staged:
            return counts
        starts = np.empty(self.shape[0] * self._per_state + 1, np.uint32)
        states = np.empty(len(counts[1]), np.uint32)
        weights = np.empty(len(counts[1]))
        end = self._pool.call((*counts, starts, states, weights))
        return frozen(starts), frozen(states[:end]), frozen(weights[:end])

    def visits(self, history: History) -> Ints:
        """The base game's visits, over all stages. `Episode(visit_limit=..., pooled=True)` puts a limit on them."""
        if not self.layout.staged:
            return history._live.visits.copy()
        return pooled_visits(self.layout.base, self.shape[0], history._live.visits)

    def pooled(self, table: NDArray[Any]) -> Floats:
        """A table [s, a, b] such as `history.visits`, with each entry replaced by its total over all stages."""
        if not self.layout.staged:
            return table
        return np.asarray(np.bincount(self._base_rows, table.ravel())[self._base_rows].reshape(table.shape))

    def of_base(self, table: Floats) -> Floats:
        """A table by state that is the same at every stage, as a table by base state."""
        return table[self._firsts]

    def apply(self, rows: Rows) -> Rows:
        """The transitions that are played if these are the base game's. They are valid until the next call.

        Under a deadline, a row is scaled up to leave out the states that the next stage does not have.
        """
        if not self.timed:
            return rows
        while self._apply is None or not self._apply.call(tuple(rows)):
            n_rows = len(self.layout.base) * self._per_state
            self._room = max(2 * self._room, 4 * n_rows)
            self._played = Rows(np.zeros(n_rows + 1, np.uint32), np.empty(self._room, np.uint32), np.empty(self._room))
            self._apply = Bound(_apply, (self.layout, self._played, np.empty(self.shape[0], np.int64)))
        return self._played.frozen()


@unchecked
def _pool(memory: tuple[Ints, Ints, Ints, Floats], arrays: tuple[Ints, Ints, Floats, Ints, Ints, Floats]) -> int:
    """Add up the rows of each base state's copies. `totals` is 0 between rows."""
    (base, copies, copy_starts, totals) = memory
    (starts, states, weights, new_starts, new_states, new_weights) = arrays
    per_state = (len(starts) - 1) // len(base)
    new_starts[0] = end = 0
    for s in range(len(totals)):
        for j in range(per_state):
            first = end
            for copy in copies[copy_starts[s] : copy_starts[s + 1]]:
                for k in range(starts[copy * per_state + j], starts[copy * per_state + j + 1]):
                    following = base[states[k]]
                    if totals[following] == 0:
                        new_states[end] = following
                        end = end + 1
                    totals[following] += weights[k]
            for k in range(first, end):
                new_weights[k] = totals[new_states[k]]
                totals[new_states[k]] = 0.0
            new_starts[s * per_state + j + 1] = end
    return end


@unchecked
def _apply(memory: tuple[Layout, Rows, Ints], arrays: tuple[Ints, Ints, Floats]) -> bool:
    """Fill `played`. Returns False if it has too little room."""
    (clock, played, successor) = memory
    (starts, states, weights) = arrays
    per_state = (len(played.starts) - 1) // len(clock.base)
    n_stages = len(clock.stage_starts) - 1
    end = 0
    for stage in range(n_stages):
        last_stage = clock.staged and stage == n_stages - 1
        going = 0.0 if last_stage else clock.discount
        following = stage + 1 if clock.staged and not last_stage else stage
        low = clock.stage_starts[following]
        high = clock.stage_starts[following + 1]
        if clock.staged and 0 < stage < n_stages - 1 and _repeats(clock, stage):
            end = _copy_stage(played, clock.stage_starts[stage - 1], clock.stage_starts[stage], per_state)
            if end < 0:
                return False
            continue
        for s in range(len(successor)):
            successor[s] = -1
        for s in range(low, high):
            successor[clock.base[s]] = s
        for s in range(clock.stage_starts[stage], clock.stage_starts[stage + 1]):
            for j in range(per_state):
                first = starts[clock.base[s] * per_state + j]
                last = starts[clock.base[s] * per_state + j + 1]
                if end + np.int64(last) - np.int64(first) + len(clock.start_states) + 1 > len(played.states):
                    return False
                if going > 0 and clock.ended[s]:
                    end = _append(played, end, successor[clock.base[s]], going)
                elif going > 0 and not clock.staged:
                    for k in range(first, last):
                        end = _append(played, end, states[k], going * weights[k])
                elif going > 0 and first < last:
                    total = 0.0
                    for k in range(first, last):
                        total += weights[k] if successor[states[k]] >= 0 else 0.0
                    if total < 1e-200:  # only a prior gives such a row, and then any one state is as likely as another
                        end = _append(played, end, low + np.int64(states[first]) % (high - low), 1.0)
                    for k in range(first, last):
                        if total >= 1e-200 and successor[states[k]] >= 0:
                            end = _append(played, end, successor[states[k]], weights[k] / total)
                for k in range(len(clock.start_states) if going < 1 else 0):
                    end = _append(played, end, clock.start_states[k], (1 - going) * clock.start_weights[k])
                played.starts[s * per_state + j + 1] = end
    return True


@inlined
def _repeats(clock: Layout, stage: int) -> bool:
    """Whether the stages before and after this one have the same base states as it."""
    before, here, after, end = clock.stage_starts[stage - 1 : stage + 3]
    size = here - before
    same = bool(after - here == size and end - after == size)
    for s in range(before, after if same else before):
        same &= clock.base[s] == clock.base[s + size]
    return same


@inlined
def _copy_stage(played: Rows, before: int, here: int, per_state: int) -> int:
    """Give a stage the rows of the one before, each leading a stage further. Returns their end, or −1 if no room."""
    first = np.int64(played.starts[before * per_state])
    end = np.int64(played.starts[here * per_state])
    if 2 * end - first > len(played.states):
        return -1
    _shift(played.weights[first:end], played.weights[end:], 0)
    _shift(played.states[first:end], played.states[end:], here - before)
    rows = played.starts[before * per_state + 1 : here * per_state + 1]
    _shift(rows, played.starts[here * per_state + 1 :], signed(end - first))
    return int(2 * end - first)


@inlined
def _shift(old: NDArray[Any], new: NDArray[Any], by: int) -> None:
    for k in range(len(old)):
        new[k] = old[k] + by


@inlined
def _append(rows: Rows, end: int, state: int, weight: float) -> int:
    rows.states[np.uint64(end)] = state
    rows.weights[np.uint64(end)] = weight
    return end + 1
