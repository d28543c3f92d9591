"""Rules that draw an outcome, as a simulator's `step` does, instead of listing them all."""

import random
import sys
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from numbers import Real
from typing import Any

import numpy as np

from arena.errors import InputError, at
from arena.game.walk import (
    Rule,
    Rules,
    Transition,
    Walk,
    as_list,
    check_hashable,
    checked_outcome,
)
from arena.limits import MAX_SAMPLED_STATES, MAX_SAMPLES

SEED = 0  # of the global generators, while a simulator is sampled
BATCH = 10_000  # samples that are held at once


def list_outcomes(rules: Rules) -> Walk:
    """Visit every state with a rule that lists its outcomes, and refuse one that draws them."""
    walk = Walk(rules)
    positions = _global_positions()
    checked = 0
    for visited in walk.explore():
        if visited >= 4 * checked or visited == len(walk.states):  # a look at the generators takes 50 µs
            if _global_positions() != positions:
                _refuse_drawing(rules, walk.states[checked:visited])
                positions = _global_positions()
            checked = visited
    return walk


def _refuse_drawing(rules: Rules, states: Iterable[Hashable]) -> None:
    """Call the rule again, as the draw may have been another thread's, or made once and then remembered."""
    again = Walk(rules)
    for state in states:
        positions = _global_positions()
        again.visit(state)
        if _global_positions() != positions:
            raise InputError(
                f"{rules.place(state)}: the rule draws a random number, so one outcome would be taken for certain. "
                "Return every outcome with its probability, or pass samples=1000 to use their frequencies"
            )


def sample_outcomes(rules: Rules, samples: int) -> Walk:
    """Visit every state with a rule that draws its outcome."""
    if isinstance(samples, bool) or not (isinstance(samples, Real) and 1 <= samples <= MAX_SAMPLES) or samples % 1:
        raise InputError(f"samples must be a whole number from 1 to {MAX_SAMPLES:,}, not {samples!r:.40}")
    with _fixed_global_seeds():
        for size in (*_trial_sizes(int(samples)), int(samples)):
            walk = Walk(rules._replace(rule=_frequencies(rules, size)))
            for visited in walk.explore():
                _check_sampling(len(walk.states), len(walk.lengths) / visited * samples)
    return walk


def _frequencies(rules: Rules, samples: int) -> Rule:
    """A rule that lists what the given one draws."""
    rule = rules.rule

    def listing(state: Hashable, action: Hashable, opponent_action: Hashable) -> Iterator[Any]:
        tally: Counter[Any] = Counter()
        for done in range(0, samples, BATCH):
            draws: list[Any] = [rule(state, action, opponent_action) for _ in range(min(BATCH, samples - done))]
            if any(type(draw) is not Transition or draw.events is not None for draw in draws):
                draws = [outcome for draw in draws for outcome in as_list(draw)]
                with at(rules.place(state, action, opponent_action)):
                    draws = list(map(_with_hashable_events, draws))
            try:
                tally.update(draws)
            except TypeError:
                with at(rules.place(state, action, opponent_action)):
                    for draw in draws:
                        check_hashable(draw[0], "a state")
                        check_hashable(draw[1], "a reward")
                raise
        for (following, reward, probability, events), count in tally.items():
            yield Transition(following, reward, probability * count / samples, events)

    return listing


def _with_hashable_events(outcome: object) -> tuple[Any, ...]:
    state, reward, probability, events = checked_outcome(outcome)
    return state, reward, probability, tuple(dict(events).items()) if events else None


def _check_sampling(states: int, calls_per_state: float) -> None:
    if states > MAX_SAMPLED_STATES:
        raise InputError(
            f"the samples have led to {states:,} states so far, and the limit is {MAX_SAMPLED_STATES:,}. "
            "Round any continuous part of the state, and leave counters out of it"
        )
    if states * calls_per_state > MAX_SAMPLES:
        raise InputError(
            f"the {states:,} states found so far need about {states * calls_per_state:,.0f} samples, "
            f"and the limit is {MAX_SAMPLES:,}. Lower samples, or make the game smaller"
        )


def _global_positions() -> object:
    """A value that changes whenever a global generator draws: that of `random`, of NumPy, or of PyTorch."""
    numpy_state: Any = np.random.get_state()  # noqa: NPY002
    torch = sys.modules.get("torch")
    return (
        random.getstate(),
        (numpy_state[1].tobytes(), *numpy_state[2:]),
        torch and torch.get_rng_state().numpy().tobytes(),
    )


@contextmanager
def _fixed_global_seeds() -> Iterator[None]:
    """Seed the global generators, and put their states back afterwards. So a simulator always gives one game."""
    python_state = random.getstate()
    numpy_state = np.random.get_state()  # noqa: NPY002
    torch = sys.modules.get("torch")
    torch_state = torch and torch.get_rng_state()
    random.seed(SEED)
    np.random.seed(SEED + 1)  # noqa: NPY002
    if torch:
        torch.default_generator.manual_seed(SEED + 2)
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002
        if torch:
            torch.set_rng_state(torch_state)


def _trial_sizes(samples: int) -> Iterator[int]:
    """The samples for quick trials, which find out at little cost that a simulator has too many states."""
    size = 1
    while 10 * size <= samples:
        yield size
        size *= 16
