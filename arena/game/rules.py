"""Makes a Game from a start state and a rule, by visiting every state that play can reach."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from arena.arrays import Floats, Mask
from arena.errors import InputError
from arena.game import checks
from arena.game.checks import Noise, TransitionList
from arena.game.model import Game, Render
from arena.game.sampling import list_outcomes, sample_outcomes
from arena.game.walk import Actions, Choices, Rule, Rules, Walk, check_hashable, in_order, joint_rows
from arena.limits import check_memory


def game_from_rules(
    start: Hashable | Mapping[Any, float],
    rule: Rule,
    *,
    actions: Actions,
    opponent_actions: Actions | None = None,
    deadline: int | None = None,
    discount: float | None = None,
    noise: Noise | None = None,
    reward_range: tuple[float, float] | None = None,
    name: str = "",
    label: Callable[[Any], object] = str,
    render: Render | None = None,
    state_features: Callable[[Any], ArrayLike] | None = None,
    features: Callable[[Any, Any, Any], ArrayLike] | None = None,
    samples: int | None = None,
) -> Game:
    """The game that `rule(state, action, opponent_action)` describes, by returning one Transition or several.

    start              Any hashable value, or a dict from such values to probabilities.
    actions            A list of any hashable values, or a function from a state to those legal in it.
    opponent_actions   Likewise; by default the same as `actions`.
    label              Names a state.
    render             Turns a state into a few lines of text.
    state_features     Turns a state into a vector.
    features           Turns a state and the two actions into a vector.
    samples            For a rule that draws its outcome: how often to call it for each joint action. The
                       frequencies are the game.

    The other arguments are those of `Game`. States and actions are numbered in the order in which they are first met,
    breadth first.
    """
    for argument, function in (("state_features", state_features), ("features", features)):
        if function is not None and not callable(function):
            raise InputError(f"{argument} must be a function that returns a vector, not {function!r:.40}")
    if not isinstance(start, Mapping):
        check_hashable(start, "start")
        start = {start: 1.0}
    own = _choices(actions, "actions")
    rules = Rules(start, rule, own, own if opponent_actions is None else _choices(opponent_actions), label)
    walk = list_outcomes(rules) if samples is None else sample_outcomes(rules, samples)
    first = walk.first
    second = walk.second
    shape = (len(walk.states), len(first.numbers), len(second.numbers))
    rewards = np.asarray(walk.rewards)
    rows = np.repeat(joint_rows(first, second), walk.lengths)
    listed = TransitionList(rows, np.asarray(walk.targets), np.asarray(walk.weights), rewards)
    means = listed.mean(rewards, shape)
    return Game(
        means,
        listed,
        start=np.pad(list(walk.start.values()), (0, shape[0] - len(walk.start))),
        legal=first.legal(),
        opponent_legal=second.legal(),
        deadline=deadline,
        discount=discount,
        noise=noise,
        reward_range=reward_range,
        events={event: listed.mean(walk.counts(event), shape) for event in walk.events},
        name=name,
        state_labels=[label(state) for state in walk.states],
        action_labels=list(first.numbers),
        opponent_action_labels=list(second.numbers),
        state_features=None if state_features is None else _state_features(walk, state_features),
        features=None if features is None else _features(walk, features, np.isfinite(means)),
        states=walk.states,
        render=render,
    )


def _choices(actions: Actions, name: str = "opponent_actions") -> Choices:
    if not callable(actions) and not isinstance(actions, Iterable):
        raise InputError(f"{name} must be a list, such as range(3), or a function of the state; not {actions!r}")
    return actions if callable(actions) else in_order(actions)


def _state_features(walk: Walk, function: Callable[[Any], ArrayLike]) -> Floats:
    table = _FeatureTable("state_features", function, len(walk.states), walk.rules)
    for s, state in enumerate(walk.states):
        table.fill(s, state)
    return table.vectors


def _features(walk: Walk, function: Callable[[Any, Any, Any], ArrayLike], allowed: Mask) -> Floats:
    """`allowed` is false for the joint actions that an infinite reward forbids."""
    table = _FeatureTable("features", function, allowed.size, walk.rules)
    actions = list(walk.first.numbers)
    opponent_actions = list(walk.second.numbers)
    rows = joint_rows(walk.first, walk.second)
    rows = rows[allowed.ravel()[rows]]
    for row, s, a, b in np.column_stack([rows, *np.unravel_index(rows, allowed.shape)]).tolist():
        table.fill(row, walk.states[s], actions[a], opponent_actions[b])
    return table.vectors.reshape(*allowed.shape, table.vectors.shape[1])


class _FeatureTable:
    """The vectors that a function returns, which must be as long as its first."""

    def __init__(self, name: str, function: Callable[..., ArrayLike], n_rows: int, rules: Rules) -> None:
        self.name = name
        self.function = function
        self.rules = rules
        self.vectors = np.zeros((n_rows, 0))

    def fill(self, row: int, *arguments: Hashable) -> None:
        given = self.function(*arguments)
        try:
            vector = checks.numbers(given, self.name, copy=None)
            if vector.shape != self.vectors.shape[1:] or not vector.size:
                self._make_room(vector.shape)
        except InputError as error:
            raise InputError(f"{self.rules.place(*arguments)}: {error}") from None
        self.vectors[row] = vector

    def _make_room(self, shape: tuple[int, ...]) -> None:
        if length := self.vectors.shape[1]:
            raise InputError(f"{self.name} has shape {shape} here, but had {length} numbers before")
        if len(shape) != 1 or not shape[0]:
            raise InputError(f"{self.name} must return a flat list of numbers, but its shape is {shape}")
        check_memory(8 * len(self.vectors) * shape[0], f"{len(self.vectors):,} vectors of {self.name}")
        self.vectors = np.zeros((len(self.vectors), shape[0]))
