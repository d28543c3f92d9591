"""Rounds: a game with a discount or a deadline, as the average-reward game that is played.

A round runs from the start until its clock runs out. A discount stops it with a fixed chance after each step.
A deadline stops it after a fixed number of steps, so the states become pairs of a stage and a state.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from arena.arrays import Floats, Indices, Ints, Mask, Rows, frozen, joint_legal, rows_from_entries
from arena.errors import InputError
from arena.limits import check_game_size

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Outcomes(NamedTuple):
    """What can follow each joint action: `Rows` in which a next state is listed once for each (reward, done).

    `rewards` is None where the mean is paid. `done` marks the outcomes in which the clock runs out.
    """

    starts: Indices
    states: Indices
    weights: Floats
    rewards: Floats | None
    done: Mask

    @property
    def rows(self) -> Rows:
        """The first three arrays."""
        return Rows(self.starts, self.states, self.weights)

    def frozen(self) -> "Outcomes":
        """The same, read-only."""
        return Outcomes(*self.rows.frozen(), None if self.rewards is None else frozen(self.rewards), frozen(self.done))

    def take(self, rows: Ints) -> "Outcomes":
        """The given rows, in the given order."""
        taken = self.rows.take(rows)
        rewards = None if self.rewards is None else Rows(self.starts, self.states, self.rewards).take(rows).weights
        return Outcomes(*taken, rewards, np.zeros(len(taken.states), np.bool_))


def merge_outcomes(
    n_rows: int, rows: NDArray[Any], states: NDArray[Any], weights: Floats, rewards: Floats | None, done: Mask
) -> Outcomes:
    """Outcomes from a list in any order. Those that are alike add up."""
    keys: list[NDArray[Any]] = [rows.astype(np.int64) << 33 | states.astype(np.int64) << 1 | done]
    if rewards is not None:
        keys.insert(0, rewards)
    order = np.lexsort(keys)
    differs = np.logical_or.reduce([np.diff(key[order]) != 0 for key in keys])
    firsts = np.flatnonzero(np.concatenate([[True], differs]))
    kept = order[firsts]
    return Outcomes(
        np.concatenate([[0], np.cumsum(np.bincount(rows[kept], minlength=n_rows))]).astype(np.uint32),
        states[kept].astype(np.uint32),
        np.add.reduceat(weights[order], firsts),
        None if rewards is None else rewards[kept],
        done[kept],
    )


@dataclass(frozen=True)
class BaseGame:
    """A game without its clock. If it `ends`, its last state is the one after END, which play never leaves."""

    rewards: Floats
    rows: Rows
    start: Floats
    legal: Mask
    opponent_legal: Mask
    events: dict[str, Floats]
    ends: bool
    varying: Outcomes | None  # kept only if some reward depends on the outcome

    def outcomes(self, as_they_fall: bool) -> Outcomes:
        """Its outcomes, with their rewards if `as_they_fall`."""
        if as_they_fall and self.varying is not None:
            return self.varying
        rewards = np.repeat(self.rewards.ravel(), np.diff(self.rows.starts)) if as_they_fall else None
        return Outcomes(*self.rows, rewards, np.zeros(len(self.rows.states), np.bool_))

    def mirror(self, rename: Callable[[str], str]) -> "BaseGame":
        """The same game from the second seat, which has its own names for the events."""
        order = np.arange(self.rewards.size).reshape(self.rewards.shape).swapaxes(1, 2).ravel()
        varying = None if self.varying is None else self.varying.take(order)
        if varying is not None and varying.rewards is not None:
            rows = varying.rows.owners()
            rewards = 0.0 - varying.rewards
            varying = merge_outcomes(len(order), rows, varying.states, varying.weights, rewards, varying.done)
        return BaseGame(
            rewards=_swap_seats(0.0 - self.rewards),
            rows=self.rows.take(order),
            start=self.start,
            legal=self.opponent_legal,
            opponent_legal=self.legal,
            events={rename(event): _swap_seats(counts) for event, counts in self.events.items()},
            ends=self.ends,
            varying=varying,
        )


def _swap_seats(table: Floats) -> Floats:
    return np.ascontiguousarray(table.swapaxes(1, 2))


def discounted_rows(base: BaseGame, discount: float) -> Rows:
    """The transitions when play restarts with probability 1 − discount."""
    rows, states, weights, _, _ = _list_discounted(base, discount, as_they_fall=False)
    return rows_from_entries(rows, states, weights, base.rewards.shape)


def discounted_outcomes(base: BaseGame, discount: float, as_they_fall: bool) -> Outcomes:
    """The same, with the restarts kept apart."""
    return merge_outcomes(base.rewards.size, *_list_discounted(base, discount, as_they_fall))


def _list_discounted(
    base: BaseGame, discount: float, as_they_fall: bool
) -> tuple[Ints, Indices, Floats, Floats | None, Mask]:
    going = base.outcomes(as_they_fall)
    stopping = _restarts(going, base, np.flatnonzero(base.start), len(going.states))
    weights = np.concatenate([discount * going.weights, (1 - discount) * stopping.weights])
    keep = slice(None) if weights.all() else weights > 0
    both = _stack(going, stopping)
    return (
        (both.rows.owners() % base.rewards.size)[keep],
        both.states[keep],
        weights[keep],
        None if both.rewards is None else both.rewards[keep],
        both.done[keep],
    )


def _restarts(outcomes: Outcomes, base: BaseGame, targets: Ints, others: int) -> Outcomes:
    """The same rows when the clock runs out: their rewards, and then the start, whose states are `targets`."""
    lengths = np.minimum(np.diff(outcomes.starts), 1)
    weights = None
    rewards = outcomes.rewards
    if rewards is not None:
        nowhere = np.zeros(len(rewards), np.uint32)
        paid = merge_outcomes(len(lengths), outcomes.rows.owners(), nowhere, outcomes.weights, rewards, outcomes.done)
        lengths = np.diff(paid.starts)
        weights = paid.weights
        rewards = paid.rewards
    rows = np.repeat(np.arange(len(lengths)), lengths)
    n = len(targets)
    n_states, n_actions, n_opponent_actions = base.rewards.shape
    check_game_size(n_states, n_actions, n_opponent_actions, others + len(rows) * n)
    states = np.tile(targets.astype(np.uint32), len(rows))
    chances = np.tile(base.start[base.start > 0], len(rows))
    done = np.ones(len(states), np.bool_)
    if weights is None or rewards is None:
        return Outcomes(np.append(0, np.cumsum(lengths) * n).astype(np.uint32), states, chances, None, done)
    return merge_outcomes(len(lengths), rows.repeat(n), states, chances * weights.repeat(n), rewards.repeat(n), done)


def _stack(upper: Outcomes, lower: Outcomes) -> Outcomes:
    """The rows of one, and then those of the other."""
    return Outcomes(
        np.concatenate([upper.starts[:-1], lower.starts + upper.starts[-1]]),
        np.concatenate([upper.states, lower.states]),
        np.concatenate([upper.weights, lower.weights]),
        None if upper.rewards is None or lower.rewards is None else np.concatenate([upper.rewards, lower.rewards]),
        np.concatenate([upper.done, lower.done]),
    )


def reachable_pairs(base: BaseGame, deadline: int) -> tuple[Ints, Ints]:
    """The stage and the base state of each pair that play can reach, in order of stage and then of state."""
    _, n_actions, n_opponent_actions = base.rewards.shape
    sizes = np.diff(base.rows.starts[:: n_actions * n_opponent_actions]).astype(np.int64)
    found: list[Ints] = []
    stages: dict[bytes, int] = {}  # once a stage's states repeat, so do all that follow
    n_pairs = n_transitions = 0

    def check(more_pairs: int = 0, more_transitions: int = 0) -> None:
        try:
            check_game_size(n_pairs + more_pairs, n_actions, n_opponent_actions, n_transitions + more_transitions)
        except InputError as error:
            raise InputError(
                f"a deadline of {deadline:,} makes the game too large, as each stage has states of its own. "
                f"Shorten it, or use a discount instead. At the least, {error}"
            ) from None

    check(deadline)
    for layer in layers(base):
        if len(found) == deadline or stages.setdefault(layer.tobytes(), len(found)) < len(found):
            break
        n_pairs = n_pairs + len(layer)
        n_transitions = n_transitions + int(sizes[found[-1]].sum() if found else 0)
        found.append(layer)
        check()
    lengths = np.array([len(layer) for layer in found])
    states = np.concatenate(found)
    if (left := deadline - len(found)) > 0:
        first = stages[layer.tobytes()]
        cycle = np.concatenate(found[first:])
        later = np.resize(lengths[first:], left)
        check(int(later.sum()), int(later.sum()) // len(cycle) * int(sizes[cycle].sum()))
        lengths = np.append(lengths, later)
        states = np.append(states, np.resize(cycle, later.sum()))
    return np.repeat(np.arange(deadline), lengths), states


def layers(base: BaseGame) -> Iterator[Ints]:
    """The states that play can be in at each stage, without end."""
    by_state = base.rows._replace(starts=base.rows.starts[:: base.rewards[0].size])
    layer = np.flatnonzero(base.start)
    while True:
        yield layer
        layer = np.unique(by_state.take(layer).states).astype(np.int64)


def staged_outcomes(base: BaseGame, stage: Ints, base_state: Ints, as_they_fall: bool) -> Outcomes:
    """The outcomes of the pairs from `reachable_pairs`. The last stage leads to the first."""
    n_states = len(base.start)
    per_state = base.rewards[0].size
    last = int(np.searchsorted(stage, stage[-1]))
    outcomes = base.outcomes(as_they_fall)
    rows = base_state[:, None] * per_state + np.arange(per_state)
    going = outcomes.take(rows[:last].ravel())
    pairs = stage * n_states + base_state
    following = np.repeat((stage[:last] + 1) * n_states, np.diff(going.starts[::per_state])) + going.states
    going = going._replace(states=np.searchsorted(pairs, following).astype(np.uint32))
    firsts = np.arange(np.count_nonzero(base.start))
    return _stack(going, _restarts(outcomes.take(rows[last:].ravel()), base, firsts, len(going.states)))


def state_graph(rows: Rows, n_states: int) -> "csr_array[np.float64]":
    """A matrix [s, s'] that is positive where some joint action leads from s to s'."""
    from scipy.sparse import csr_array

    sources = rows.owners() // ((len(rows.starts) - 1) // n_states)
    return csr_array((rows.weights, (sources.astype(np.int32), rows.states.astype(np.int32))), shape=(n_states,) * 2)


def paid_range(base: BaseGame) -> tuple[float, float]:
    """The least and the most that an outcome pays."""
    paid = None if base.varying is None else base.varying.rewards
    if paid is None:
        paid = base.rewards[joint_legal(base.legal, base.opponent_legal)]
    return float(paid.min()), float(paid.max())
