"""The counts of a match so far, from one side."""

from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple

import numpy as np

from arena.arrays import Floats, Indices, Ints, Mask, Rows, signed, unsigned
from arena.compiled.binding import Bound
from arena.compiled.kernel import unchecked
from arena.limits import check_memory


class LiveCounts(NamedTuple):
    """The arrays that the loop keeps current for one side."""

    steps: Ints  # one number
    visits: Ints  # [s, a, b]
    taken: Rows  # how often each outcome was. A row is sorted by next state, which it may list more than once
    done: Mask  # by outcome
    is_mirrored: bool  # the rows of `taken` have the opponent's action first


def _snapshot[Value](read: Callable[[History], Value]) -> Callable[[History], Value]:
    """Read once at each step, and make the result read-only."""
    name = read.__name__

    @wraps(read)
    def cached(history: History) -> Value:
        steps = history._live.steps.item(0)
        snapshots = history._snapshots
        if (kept := snapshots.get(name)) is None or kept[0] != steps:
            fresh: Any = read(history)
            snapshots[name] = kept = steps, fresh
            for array in fresh if isinstance(fresh, Rows) else (fresh,):
                array.setflags(write=False)
        value: Value = kept[1]
        return value

    return cached


class History:
    """Always up to date. Each array that it gives is a read-only snapshot, safe to keep."""

    def __init__(self, live: LiveCounts, *, means: Floats | None = None, paid: Floats | None = None) -> None:
        """The side is paid either the `means`, or amounts whose sum and sum of squares are in `paid[s, a, b]`."""
        self._live = live
        self._means = means
        self._paid = paid
        self._snapshots: dict[str, Any] = {}
        self._collector: tuple[Callable[[bool], int], Rows] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_collector": None}  # a copied view no longer shows its array

    @property
    def steps(self) -> int:
        """The number of steps played."""
        return self._live.steps.item(0)

    @property
    @_snapshot
    def visits(self) -> Ints:
        """How often each [s, a, b] has been played."""
        return self._live.visits.copy()

    @property
    @_snapshot
    def reward_sums(self) -> Floats:
        """The total that each [s, a, b] has paid."""
        return self._total(1)

    @property
    @_snapshot
    def reward_squares(self) -> Floats:
        """The total of the squares of what each [s, a, b] has paid."""
        return self._total(2)

    @property
    @_snapshot
    def counts(self) -> Rows:
        """The transitions seen, with their counts as weights, sorted by next state. Its size follows the data."""
        return self._collect(with_restarts=True)

    @property
    @_snapshot
    def counts_within_rounds(self) -> Rows:
        """Like `counts`, without the steps on which the clock ran out, which say nothing of the game."""
        return self._collect(with_restarts=False)

    @property
    @_snapshot
    def transitions(self) -> Floats:
        """`counts` as a dense table [s, a, b, s'], for small games."""
        visits = self._live.visits
        check_memory(8 * visits.size * len(visits), "dense counts (history.counts has no zeros)")
        return self.counts.dense(visits.shape)

    def _total(self, power: int) -> Floats:
        if self._paid is not None:
            return self._paid[..., power - 1].copy()
        assert self._means is not None
        return self._live.visits * self._means**power

    def _collect(self, *, with_restarts: bool) -> Rows:
        starts, states, weights = self._borrow_counts(with_restarts)
        return Rows(starts.copy(), states.copy(), weights.copy())

    def _borrow_counts(self, with_restarts: bool) -> tuple[Indices, Indices, Floats]:
        """The arrays of the counts without a copy. They are valid until the next call."""
        if self._collector is None:  # memory that is never written costs nothing
            size = len(self._live.taken.weights) + 1
            room = Rows(np.empty(self._live.visits.size + 1, np.uint32), np.empty(size, np.uint32), np.empty(size))
            self._collector = Bound(_collect, (self._live, *room)).call, room.frozen()
        collect, (starts, states, weights) = self._collector
        end = collect(with_restarts)
        return starts, states[:end], weights[:end]


@unchecked
def _collect(memory: tuple[LiveCounts, Indices, Indices, Floats], with_restarts: bool) -> int:
    # The loop counts in the true game's layout, which would reveal what is possible. Only what happened is kept.
    (_, visits, taken, done, is_mirrored), starts, states, counts = memory
    n_states, n_actions, n_opponent_actions = visits.shape
    starts[0] = end = row = 0
    for s in range(n_states):
        for a in range(n_actions):
            for b in range(n_opponent_actions):
                if visits[s, a, b]:
                    i = (s * n_opponent_actions + b) * n_actions + a if is_mirrored else row
                    last_state = -1
                    count = 0.0
                    for k in range(taken.starts[i], taken.starts[i + 1]):
                        if taken.states[k] == last_state:
                            end -= count > 0
                        else:
                            last_state = signed(taken.states[k])
                            count = 0.0
                        count += taken.weights[k] if with_restarts or not done[k] else 0.0
                        states[unsigned(end)] = last_state
                        counts[unsigned(end)] = count
                        end += count > 0
                row += 1
                starts[row] = end
    return end
