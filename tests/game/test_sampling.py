"""Rules that draw their outcome, as a simulator does."""

import random

import numpy as np
import pytest

import arena
from arena.game import sampling
from arena.game.walk import exploring

DRAWS = {"numpy": lambda: np.random.rand(), "random": random.random}  # noqa: NPY002


def penalty(draw, **options):
    def rule(state, kick, dive):
        scores = draw() < (0.4 if kick == dive else 0.9)
        return arena.Transition(state, float(scores), events={"goals_for": 1} if scores else None)

    return arena.game_from_rules("spot", rule, actions=["left", "right"], **options)


@pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS)
def test_a_rule_that_draws_is_refused_with_both_remedies(draw):
    with pytest.raises(arena.InputError, match=r"state spot: the rule draws.*its probability, or pass samples="):
        penalty(draw)


def test_a_draw_in_a_late_state_is_found():
    def rule(state, *_):
        return arena.Transition(min(state + 1, 99), random.random() if state == 70 else 0)

    with pytest.raises(arena.InputError, match="state 70: the rule draws"):
        arena.game_from_rules(0, rule, actions=[0])


def test_a_rule_may_draw_its_payoffs_once_and_remember_them():
    payoffs = {}

    def rule(state, *actions):
        if actions not in payoffs:
            payoffs[actions] = random.random()
        return arena.Transition(state, payoffs[actions])

    assert arena.game_from_rules(0, rule, actions=[0, 1]).rewards[0, 1, 0] == payoffs[1, 0]


@pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS)
def test_the_frequencies_are_the_game(draw):
    before = random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002
    game = penalty(draw, samples=12_000)
    assert before == (random.getstate(), np.random.get_state()[1].tolist())  # noqa: NPY002
    assert game.rewards[0] == pytest.approx(np.array([[0.4, 0.9], [0.9, 0.4]]), abs=0.015)
    assert game.events["goals_for"] == pytest.approx(game.rewards)
    assert game.paid_range == (0, 1)
    assert arena.solve(game).value == pytest.approx(0.65, abs=0.01)


def test_a_simulator_gives_one_game_whatever_was_drawn_before():
    first = penalty(random.random, samples=50)
    random.random()
    assert penalty(random.random, samples=50).fingerprint == first.fingerprint


def test_a_sampled_rule_may_also_list_outcomes():
    def rule(state, *_):
        yield arena.Transition(0, 1, 0.25)
        yield arena.Transition(random.choice([0, 1]), 0, 0.75)

    game = arena.game_from_rules(0, rule, actions=[0], samples=2000)
    assert game.transitions[0, 0, 0] == pytest.approx([0.625, 0.375], abs=0.03)


@pytest.mark.parametrize("step", [random.random, lambda: 1], ids=["continuous", "counter"])
def test_a_simulator_without_end_is_refused_after_few_calls_and_with_progress(step, monkeypatch):
    monkeypatch.setattr(sampling, "MAX_SAMPLED_STATES", 2000)
    calls = []
    reports = []

    def rule(state, *_):
        calls.append(state)
        return arena.Transition(state + step())

    with exploring(lambda *counts: reports.append(counts)), pytest.raises(arena.InputError, match="limit is 2,000"):
        arena.game_from_rules(0, rule, actions=[0, 1], samples=1000)
    assert len(calls) <= 4 * 2000
    assert reports[-1][1] > 2000


def test_too_many_samples_in_all_are_refused_at_once():
    with pytest.raises(arena.InputError, match=r"need about 4,000,000,000 samples.*Lower samples"):
        penalty(random.random, samples=10**9)


@pytest.mark.parametrize("samples", [0, 2.5, True, "many"])
def test_samples_must_be_a_count(samples):
    with pytest.raises(arena.InputError, match="samples must be a whole number"):
        penalty(random.random, samples=samples)


@pytest.mark.parametrize(
    ("outcome", "message"),
    [((0, 1.0), "must return an arena.Transition"), (arena.Transition([0]), "a state must be hashable")],
)
def test_a_wrong_sample_is_refused_with_its_place(outcome, message):
    with pytest.raises(arena.InputError, match=rf"state s, actions \(a, a\): .*{message}"):
        arena.game_from_rules("s", lambda *_: outcome, actions=["a"], samples=3)
