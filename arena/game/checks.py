"""Turns what a game's author passes into clean arrays, or says where it is wrong."""

import math
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from arena.arrays import Floats, Mask, Rows, frozen, joint_legal, rows_from_entries
from arena.errors import InputError
from arena.game.rounds import BaseGame, merge_outcomes, paid_range
from arena.limits import MAX_HORIZON, check_game_size, check_memory

SUM_TOLERANCE = 1e-6  # admits single precision; rows are then rescaled to sum to 1
LARGEST_REWARD = 1e100  # squares of regret totals must stay finite
END_STATE = -1  # the next state of a transition that ends the round
REWARD = "the reward"

_ON_INFINITY = (
    ". To forbid an action, it must pay -inf against every reply if it is the first player's, or inf if the second's"
)

Noise = float | Literal["bernoulli"]
Place = Callable[[int], str]  # names a row (s, a, b) in a message


class TransitionList(NamedTuple):
    """Transitions in any order, which is how rules and files give them. Repeats add up.

    The row of (s, a, b) is (s * A + a) * B + b. A next state may be `END_STATE`.
    """

    rows: NDArray[Any]
    states: NDArray[Any]
    weights: Floats
    rewards: Floats | None = None  # if they may depend on the outcome

    def mean(self, values: Floats, shape: tuple[int, int, int]) -> Floats:
        """The table [s, a, b] of the expectation of `values`, which has one number for each entry."""
        size = int(np.prod(shape))
        with np.errstate(invalid="ignore"):  # the Game names whatever is not finite
            totals = np.bincount(self.rows, self.weights, size)
            means = np.bincount(self.rows, self.weights * values, size) / np.where(totals > 0, totals, 1)
        # A value that all of a row's entries share is kept to the last bit.
        shared = np.zeros(size)
        shared[self.rows] = values
        varies = np.bincount(self.rows[values != shared[self.rows]], minlength=size) > 0
        return np.where(varies, means, shared).reshape(shape)


def numbers(values: ArrayLike, name: str, *, copy: bool | None = True) -> Floats:
    """`values` as an array of floats."""
    if isinstance(values, np.ndarray) and np.iscomplexobj(values):
        raise InputError(f"{name} must hold real numbers, not complex ones")
    try:
        return np.array(values, dtype=np.float64, order="C", copy=copy)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be a rectangular array of numbers ({error})") from None


def reward_shape(shape: tuple[int, ...]) -> tuple[int, int, int]:
    """The numbers of states, actions and opponent actions."""
    if len(shape) != 3 or 0 in shape:
        raise InputError(f"rewards must have shape (states, actions, opponent actions), not {shape}")
    states, actions, opponent_actions = shape
    check_game_size(states, actions, opponent_actions)
    return states, actions, opponent_actions


def mask(values: ArrayLike | None, shape: tuple[int, int], name: str) -> Mask:
    """A table of legal actions, with at least one in each state."""
    if values is None:
        return np.ones(shape, dtype=np.bool_)
    table = numbers(values, name)
    if table.shape != shape or not np.isin(table, (0, 1)).all():
        raise InputError(f"{name} must be a table of true and false with shape {shape}; its shape is {table.shape}")
    if not (playable := table.any(axis=1)).all():
        raise InputError(f"{name}: state {np.argmin(playable)} has no legal action")
    return table.astype(np.bool_)


def labels(values: Sequence[object] | None, count: int, name: str) -> tuple[str, ...] | None:
    """One label for each of `count` things."""
    if values is None:
        return None
    if len(values) != count:
        raise InputError(f"{name} has {len(values)} labels, not {count}")
    return tuple(map(str, values))


def payoff_table(table: Floats, playable: Mask, name: str, place: Place) -> Floats:
    """A table [s, a, b] that is finite where play is legal, and zero elsewhere."""
    if table.shape != playable.shape:
        raise InputError(f"{name} must have shape {playable.shape}, not {table.shape}")
    table[~playable] = 0.0
    if (bad := ~(np.abs(table) <= LARGEST_REWARD)).any():
        row = int(np.argmax(bad))
        hint = _ON_INFINITY if name == REWARD and np.isinf(table.flat[row]) else ""
        raise InputError(
            f"{place(row)}: {name} is {table.flat[row]}; it must be a number within ±{LARGEST_REWARD}{hint}"
        )
    return table


def without_forbidden(rewards: Floats, legal: Mask, opponent_legal: Mask, place: Place) -> tuple[Mask, Mask]:
    """The legal actions, less the first player's that always pay −inf, and the second's that always pay +inf."""
    if np.isfinite(rewards).all():
        return legal, opponent_legal
    playable = joint_legal(legal, opponent_legal)
    finite = playable & np.isfinite(rewards)
    lowest = playable & (rewards == -np.inf)
    highest = playable & (rewards == np.inf)
    rows = lowest.any(axis=2) & ~finite.any(axis=2)
    columns = highest.any(axis=1) & ~finite.any(axis=1)
    # Where a forbidden row meets a forbidden column, the entry may be either infinity, or their sum.
    ignored = ~playable | joint_legal(rows, columns)
    legal = legal & ~(rows & (lowest | ignored).all(axis=2))
    opponent_legal = opponent_legal & ~(columns & (highest | ignored).all(axis=1))
    if not (alive := legal.any(axis=1) & opponent_legal.any(axis=1)).all():
        state = int(alive.argmin())
        row = state * playable[0].size + int(playable[state].argmax())
        raise InputError(f"{place(row)}: the reward is infinite, which leaves a player no legal action in this state")
    return legal, opponent_legal


def feature_table(values: ArrayLike | None, playable: Mask, name: str, place: Place) -> Floats | None:
    """A vector for each entry of `playable`, which is finite where that is true, and zero elsewhere."""
    if values is None:
        return None
    if isinstance(values, np.ndarray):
        check_memory(8 * values.size, name)
    table = numbers(values, name)
    if table.shape[:-1] != playable.shape or not table.size:
        wanted = ", ".join(map(str, playable.shape))
        raise InputError(f"{name} must have shape ({wanted}, the number of features), not {table.shape}")
    table[~playable] = 0.0
    if not (finite := np.isfinite(table)).all():
        row, k = divmod(int(finite.argmin()), table.shape[-1])
        raise InputError(f"{place(row)}: {name}[{k}] is {table.flat[row * table.shape[-1] + k]}, but must be finite")
    return frozen(table)


def start_distribution(start: ArrayLike, n_states: int) -> Floats:
    """The distribution of the first state, from a state or a distribution."""
    given = numbers(start, "start")
    if given.ndim == 0:
        if not (0 <= given < n_states and given == int(given)):
            raise InputError(f"start is {start!r:.40}, but the states are 0 to {n_states - 1}")
        return np.bincount([int(given)], [1.0], n_states).astype(np.float64)
    if given.shape != (n_states,):
        raise InputError(f"start must be a state or {n_states} probabilities; its shape is {given.shape}")
    if not (given >= 0).all():
        raise InputError(f"start: state {np.argmin(given >= 0)} has probability {given[np.argmin(given >= 0)]}")
    if abs(given.sum() - 1) > SUM_TOLERANCE:
        raise InputError(f"start: probabilities sum to {given.sum():.9g}, not 1")
    return given / float(given.sum())


def clock(deadline: Any, discount: Any) -> tuple[int | None, float | None]:
    """A deadline, a discount, or neither. A discount of 1 is none."""
    if discount is not None and not (_is_number(discount) and 0 <= discount <= 1):
        raise InputError(f"discount must be a number from 0 to 1, not {discount!r:.40}")
    if deadline is not None and not (_is_number(deadline) and 1 <= deadline <= MAX_HORIZON and deadline % 1 == 0):
        raise InputError(f"deadline must be a whole number of steps from 1 to {MAX_HORIZON:,}, not {deadline!r:.40}")
    if deadline is not None and discount not in (None, 1):
        raise InputError(
            f"the game has two clocks, a deadline of {int(deadline)} and a discount of {discount:g}. Keep one of them; "
            "discount=1 turns off a discount that the game comes with"
        )
    return None if deadline is None else int(deadline), None if discount in (None, 1) else float(discount)


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def noise(given: Any) -> Noise | None:
    """A standard deviation, "bernoulli", or None. A deviation of 0 is none."""
    if given is None:
        return None
    if isinstance(given, str) and given.casefold() == "bernoulli":
        return "bernoulli"
    if not (_is_number(given) and 0 <= given <= LARGEST_REWARD):
        raise InputError(f'noise must be a standard deviation, such as 0.5, or "bernoulli"; not {given!r:.40}')
    return float(given) or None


def declared_range(given: ArrayLike | None, base: BaseGame) -> tuple[float, float] | None:
    """A declared range of rewards that holds all that are paid. If the game ends, it is widened to hold 0."""
    if given is None:
        return None
    bounds = numbers(given, "reward_range")
    if bounds.shape != (2,) or not -LARGEST_REWARD <= bounds[0] <= bounds[1] <= LARGEST_REWARD:
        raise InputError(
            f"reward_range must be the least and the most that can be paid, as in [0, 1]; not {given!r:.40}"
        )
    low, high = bounds.tolist()
    if base.ends:
        low = min(low, 0.0)
        high = max(high, 0.0)
    least, most = paid_range(base)
    if least < low or most > high:
        raise InputError(f"reward_range is {low:g} to {high:g}, but the rewards run from {least!r} to {most!r}")
    return low, high


def with_endings(listed: TransitionList, end: ArrayLike | None, shape: tuple[int, ...]) -> TransitionList:
    """The list with a transition to END wherever the table `end` gives it a chance."""
    if end is None:
        return listed
    if (chances := numbers(end, "end")).shape != shape:
        raise InputError(f"end must have shape {shape}, like the rewards, not {chances.shape}")
    rows = np.flatnonzero(chances)
    return TransitionList(
        np.append(listed.rows, rows),
        np.append(listed.states, np.full(len(rows), END_STATE)),
        np.append(listed.weights, chances.flat[rows]),
    )


def distributions(listed: TransitionList, playable: Mask, place: Place) -> TransitionList:
    """The transitions of legal play, with each row's probabilities rescaled to sum to 1."""
    rows, states, weights, rewards = listed
    keep = playable.ravel()[rows] & (weights != 0)
    if not keep.all():
        rows = rows[keep]
        states = states[keep]
        weights = weights[keep]
        rewards = None if rewards is None else rewards[keep]
    if (bad := ~(np.isfinite(weights) & (weights > 0))).any():
        k = np.argmax(bad)
        target = "END" if states[k] == END_STATE else f"next state {states[k]}"
        raise InputError(f"{place(int(rows[k]))}: the probability of {target} is {weights[k]}")
    totals = np.bincount(rows, weights, playable.size)
    if (bad := playable.ravel() & (np.abs(totals - 1) > SUM_TOLERANCE)).any():
        row = int(np.argmax(bad))
        raise InputError(f"{place(row)}: probabilities sum to {totals[row]:.9g}, not 1")
    if rewards is not None and (bad := ~(np.abs(rewards) <= LARGEST_REWARD)).any():
        raise InputError(f"{place(int(rows[bad][0]))}: a reward of {rewards[bad][0]} is not within ±{LARGEST_REWARD}")
    return TransitionList(rows, states, weights / totals[rows], rewards)


def base_game(
    rewards: Floats, listed: TransitionList, start: Floats, legal: Mask, opponent_legal: Mask, events: dict[str, Floats]
) -> BaseGame:
    """The game of these checked tables, with one more state if some transition is to END."""
    rows, states, weights, paid = listed
    if ends := bool(states.min() == END_STATE):
        ended = len(start)
        row = rewards.size
        rows = np.append(rows, row)
        states = np.append(np.where(states == END_STATE, ended, states), ended)
        weights = np.append(weights, 1.0)
        paid = None if paid is None else np.append(paid, 0.0)
        rewards, start, legal, opponent_legal = map(_with_one_more, (rewards, start, legal, opponent_legal))
        legal[ended, 0] = opponent_legal[ended, 0] = True
        events = {event: _with_one_more(counts) for event, counts in events.items()}
    varying = None
    if paid is not None and (paid != rewards.ravel()[rows]).any():
        varying = merge_outcomes(rewards.size, rows, states, weights, paid + 0.0, np.zeros(len(rows), np.bool_))
    merged = rows_from_entries(rows, states, weights, rewards.shape)
    return BaseGame(rewards, merged, start, legal, opponent_legal, events, ends, varying)


def _with_one_more(table: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate([table, np.zeros_like(table[:1])])


def transition_shape(given: tuple[int, ...], shape: tuple[int, ...]) -> None:
    """Refuse a table of transitions that does not go with rewards of this shape."""
    full = (*shape, shape[0])
    flat = (math.prod(shape), shape[0])
    if given not in (full, flat):
        raise InputError(f"transitions must have shape {full} or {flat} to match the rewards, not {given}")


def list_transitions(transitions: Any, shape: tuple[int, ...]) -> TransitionList:
    """Transitions in any of their forms as a list, for a game whose rewards have this shape."""
    n_states, n_actions, n_opponent_actions = shape
    flat = (n_states * n_actions * n_opponent_actions, n_states)
    if isinstance(transitions, TransitionList):
        check_game_size(n_states, n_actions, n_opponent_actions, len(transitions.weights))
        return transitions
    if isinstance(transitions, Rows):
        if len(transitions.starts) != flat[0] + 1 or transitions.states.max(initial=0) >= n_states:
            raise InputError(f"transitions must have {flat[0]} rows over {n_states} states")
        check_game_size(n_states, n_actions, n_opponent_actions, len(transitions.weights))
        return TransitionList(transitions.owners(), transitions.states, transitions.weights)
    sparse = hasattr(transitions, "tocoo")
    table: Any = transitions if sparse else numbers(transitions, "transitions", copy=None)
    transition_shape(table.shape, shape)
    check_game_size(n_states, n_actions, n_opponent_actions, table.nnz if sparse else int(np.count_nonzero(table)))
    if sparse:
        entries = table.tocoo().reshape(flat)
        return TransitionList(entries.row, entries.col, numbers(entries.data, "transitions"))
    rows, states = np.nonzero(table.reshape(flat))
    return TransitionList(rows, states, table.reshape(flat)[rows, states])
