"""Array types, and the one sparse representation of transitions and of their counts."""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]
Indices = NDArray[np.uint32]  # unsigned, so that kernels index without a test for negatives

# Casts for kernels, where an index that is known not to be negative is quicker unsigned.
signed = cast(Callable[[Any], int], np.int64)
unsigned = cast(Callable[[Any], int], np.uint64)


def frozen[Array: NDArray[Any]](array: Array) -> Array:
    """A read-only view, which still shows what is written to the original."""
    view = array.view()
    view.setflags(write=False)
    return view


def joint_legal(legal: Mask, opponent_legal: Mask) -> Mask:
    """[s, a, b]: whether both actions are legal."""
    return legal[:, :, None] & opponent_legal[:, None, :]


def uniform(legal: Mask) -> Floats:
    """A policy that is uniform over the legal actions."""
    return np.asarray(legal / legal.sum(axis=1, keepdims=True))


class Rows(NamedTuple):
    """A table [s, a, b, s'] in compressed sparse rows, which kernels can take.

    Row i = (s * A + a) * B + b has the weights `weights[starts[i]:starts[i + 1]]`
    on the next states `states[starts[i]:starts[i + 1]]`.
    """

    starts: Indices
    states: Indices
    weights: Floats

    def frozen(self) -> Rows:
        """The same rows, read-only."""
        return Rows(frozen(self.starts), frozen(self.states), frozen(self.weights))

    def owners(self) -> Ints:
        """The row of each entry."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def totals(self) -> Floats:
        """The sum of each row."""
        return np.bincount(self.owners(), self.weights, len(self.starts) - 1).astype(np.float64)

    def dense(self, shape: tuple[int, ...]) -> Floats:
        """The table with its zeros, for a game whose rewards have this shape."""
        n_states = shape[0]
        cells = self.owners() * n_states + self.states
        table = np.bincount(cells, self.weights, (len(self.starts) - 1) * n_states)
        return table.astype(np.float64, copy=False).reshape(*shape, n_states)

    def take(self, rows: Ints) -> Rows:
        """The given rows, in the given order."""
        lengths = np.diff(self.starts).astype(np.int64)[rows]
        starts = np.concatenate([[0], np.cumsum(lengths)])
        entries = np.repeat(self.starts[rows] - starts[:-1], lengths) + np.arange(starts[-1])
        return Rows(starts.astype(np.uint32), self.states[entries], self.weights[entries]).frozen()


def rows_from_entries(rows: NDArray[Any], states: NDArray[Any], weights: Floats, shape: tuple[int, ...]) -> Rows:
    """Rows from (row, next state, weight) triples in any order. Repeated entries add up."""
    n_rows = int(np.prod(shape))
    n_states = shape[0]
    cells = rows.astype(np.int64) * n_states + states.astype(np.int64)
    if not (cells[1:] > cells[:-1]).all():
        order = np.argsort(cells, kind="stable")
        cells = cells[order]
        firsts = np.flatnonzero(np.concatenate([[True], cells[1:] != cells[:-1]]))
        cells = cells[firsts]
        weights = np.add.reduceat(weights[order], firsts)
    starts = np.concatenate([[0], np.cumsum(np.bincount(cells // n_states, minlength=n_rows))])
    return Rows(starts.astype(np.uint32), (cells % n_states).astype(np.uint32), np.array(weights, np.float64)).frozen()
