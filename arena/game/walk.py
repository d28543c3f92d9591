"""Visits every state that a rule can reach, and lists what can follow each joint action."""

import math
from array import array
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np

from arena.arrays import Floats, Ints, Mask
from arena.errors import InputError
from arena.game.checks import END_STATE
from arena.game.markers import END, RESTART
from arena.limits import MAX_RULE_STATES, check_game_size


class Transition(NamedTuple):
    """One thing that can follow a joint action. `reward` is the first player's; `events` holds counts by name."""

    state: Hashable
    reward: float = 0.0
    probability: float = 1.0
    events: Mapping[str, float] | None = None


Rule = Callable[[Any, Any, Any], Transition | Iterable[Transition]]
Actions = Iterable[Hashable] | Callable[[Any], Iterable[Hashable]]
Choices = tuple[Hashable, ...] | Callable[[Any], Iterable[Hashable]]


_report: ContextVar[Callable[[int, int], object] | None] = ContextVar("report", default=None)


@contextmanager
def exploring(report: Callable[[int, int], object]) -> Iterator[None]:
    """Within this block, `game_from_rules` calls `report(states visited, states found)` after each state."""
    token = _report.set(report)
    try:
        yield
    finally:
        _report.reset(token)


class Rules(NamedTuple):
    """The arguments that say what can happen."""

    start: Mapping[Any, float]
    rule: Rule
    actions: Choices
    opponent_actions: Choices
    label: Callable[[Any], object]

    def place(self, state: Hashable, *actions: Hashable) -> str:
        """For a message."""
        return f"state {self.label(state)}" + (", actions ({}, {})".format(*actions) if actions else "")


class _Side:
    """Numbers one player's actions, and keeps those of each state in the order given."""

    def __init__(self, choices: Choices, name: str) -> None:
        self.choices = choices
        self.name = name
        self.numbers: dict[Hashable, int] = {}
        self.listed = array("q")
        self.lengths = array("q")

    def visit(self, state: Hashable, label: Callable[[Any], object]) -> tuple[Hashable, ...]:
        actions = in_order(self.choices(state)) if callable(self.choices) else self.choices
        if not actions:
            raise InputError(f"state {label(state)}: {self.name} is empty. To end a round, go to arena.END")
        for action in actions:
            check_hashable(action, "an action")
        if len(set(actions)) < len(actions):
            raise InputError(f"state {label(state)}: {self.name} lists an action twice: {actions}")
        self.listed.extend(self.numbers.setdefault(action, len(self.numbers)) for action in actions)
        self.lengths.append(len(actions))
        return actions

    def owners(self) -> Ints:
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    def legal(self) -> Mask:
        table = np.zeros((len(self.lengths), len(self.numbers)), dtype=np.bool_)
        table[self.owners(), np.asarray(self.listed)] = True
        return table


class Walk:
    """Numbers the states, and lists the outcomes of each joint action in flat arrays."""

    def __init__(self, rules: Rules) -> None:
        self.start = {state: chance for state, chance in rules.start.items() if chance != 0}
        if not self.start:
            raise InputError("start: probabilities sum to 0, not 1")
        if END in self.start or RESTART in self.start:
            raise InputError("start must be a state of the game, not arena.END or arena.RESTART")
        self.rules = rules
        self.first = _Side(rules.actions, "actions")
        self.second = _Side(rules.opponent_actions, "opponent_actions")
        self.states: list[Hashable] = list(self.start)
        self.numbers = {state: number for number, state in enumerate(self.states)} | {END: END_STATE}
        self.lengths = array("I")
        self.targets = array("i")
        self.weights = array("d")
        self.rewards = array("d")
        self.events: defaultdict[str, dict[int, float]] = defaultdict(dict)

    def explore(self) -> Iterator[int]:
        """Visit each state that is found, and give the number visited after each."""
        report = _report.get()
        for visited, state in enumerate(self.states, 1):  # which grows as new ones are met
            self.visit(state)
            _check_growth(len(self.states), len(self.first.numbers), len(self.second.numbers), len(self.weights))
            if report:
                report(visited, len(self.states))
            yield visited

    def visit(self, state: Hashable) -> None:
        rule = self.rules.rule
        add = self._add
        weights = self.weights
        actions = self.first.visit(state, self.rules.label)
        opponent_actions = self.second.visit(state, self.rules.label)
        for action in actions:
            for opponent_action in opponent_actions:
                before = len(weights)
                outcomes: Any = rule(state, action, opponent_action)
                if type(outcomes) is not list:
                    outcomes = as_list(outcomes)
                try:
                    for outcome in outcomes:
                        add(outcome)
                except (InputError, TypeError) as error:
                    raise InputError(f"{self.rules.place(state, action, opponent_action)}: {error}") from None
                self.lengths.append(len(weights) - before)

    def _add(self, outcome: object) -> None:
        state, reward, probability, events = outcome if type(outcome) is Transition else checked_outcome(outcome)
        if probability == 0:
            return
        if state is RESTART:
            for first, chance in self.start.items():
                self._add(Transition(first, reward, probability * chance, events))
            return
        try:
            number = self.numbers[state]
        except KeyError, TypeError:
            check_hashable(state, "a state")
            number = 0  # where a forbidden action leads makes no difference, and may be no state at all
            if not math.isinf(reward):
                number = self.numbers[state] = len(self.states)
                self.states.append(state)
        if events:
            for event, count in dict(events).items():
                self.events[event][len(self.weights)] = float(count)
        self.targets.append(number)
        self.weights.append(probability)
        self.rewards.append(reward)

    def counts(self, event: str) -> Floats:
        counts = np.zeros(len(self.weights))
        counts[list(self.events[event])] = list(self.events[event].values())
        return counts


def joint_rows(first: _Side, second: _Side) -> Ints:
    """The row (s * A + a) * B + b of each joint action, in the order in which they were visited."""
    states = first.owners()
    widths = np.asarray(second.lengths)[states]
    ends = np.cumsum(second.lengths)[states]
    replies = np.asarray(second.listed)[np.repeat(ends - np.cumsum(widths), widths) + np.arange(widths.sum())]
    pairs = states * len(first.numbers) + np.asarray(first.listed)
    rows: Ints = np.repeat(pairs, widths) * len(second.numbers) + replies
    return rows


def in_order(items: Iterable[Any]) -> tuple[Any, ...]:
    """A set's order differs between processes, and would number the game differently in each."""
    if isinstance(items, (set, frozenset)):
        return tuple(sorted(items, key=lambda item: (len(repr(item)), repr(item))))
    return tuple(items)


def check_hashable(value: object, what: str) -> None:
    try:
        hash(value)
    except TypeError:
        raise InputError(f"{what} must be hashable, as tuples are, but {value!r} is not") from None


def _check_growth(states: int, actions: int, opponent_actions: int, transitions: int) -> None:
    try:
        check_game_size(states, actions, opponent_actions, transitions)
        if states > MAX_RULE_STATES:
            raise InputError(f"the limit for a game made from rules is {MAX_RULE_STATES:,} states")
    except InputError as error:
        raise InputError(f"the rules have led to {states:,} states so far, and {error}") from None


def checked_outcome(outcome: object) -> Transition:
    if not isinstance(outcome, Transition):
        raise InputError(f"the rule must return an arena.Transition or several, but gave {outcome!r}")
    return outcome


def as_list(outcomes: Any) -> Iterable[Any]:
    """What a rule returned, as several outcomes."""
    if isinstance(outcomes, Transition) or not hasattr(outcomes, "__iter__"):
        return [outcomes]
    return in_order(outcomes)
