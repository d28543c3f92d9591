import re

import numpy as np
import pytest

import arena
from arena import RESTART, Transition, game_from_rules
from game_oracles import successors


@pytest.mark.parametrize("seed", range(5))
def test_rules_that_read_a_table_give_back_the_table(seed):
    """Whatever the order in which states and each state's actions are met."""
    rng = np.random.default_rng(seed)
    chances = rng.dirichlet(np.ones(6), size=(6, 4, 3))
    pay = rng.normal(size=(6, 4, 3, 6))
    mine, theirs = ([rng.permutation(n)[: rng.integers(1, n + 1)].tolist() for _ in range(6)] for n in (4, 3))

    def rule(s, a, b):
        for after in rng.permutation(6).tolist():
            yield Transition(after, pay[s, a, b, after], chances[s, a, b, after], {"visits": after == 0})

    game = game_from_rules(3, rule, actions=mine.__getitem__, opponent_actions=theirs.__getitem__)
    states, actions, replies = (
        np.array(labels, int) for labels in (game.state_labels, game.action_labels, game.opponent_action_labels)
    )
    assert states[game.start.argmax()] == 3
    for s, state in enumerate(states):
        assert sorted(actions[game.legal[s]]) == sorted(mine[state])
        assert sorted(replies[game.opponent_legal[s]]) == sorted(theirs[state])
    playable = game.legal[:, :, None] & game.opponent_legal[:, None, :]
    cells = np.ix_(states, actions, replies)
    np.testing.assert_allclose(game.transitions[playable], chances[cells][..., states][playable])
    np.testing.assert_allclose(game.rewards[playable], (chances * pay).sum(axis=3)[cells][playable])
    np.testing.assert_allclose(game.events["visits"][playable], chances[cells][..., 0][playable])


def test_restarts_and_the_discount_go_to_the_start_distribution():
    def rule(state, action, _):
        return [Transition(RESTART, 4.0, 0.5), Transition("c", 0.0, 0.25), Transition("c", 2.0, 0.25)]

    game = game_from_rules({"a": 0.2, "never": 0, "b": 0.8}, rule, actions=["go"], discount=0.5)
    assert successors(game, "c", "go", "go") == pytest.approx({"a": 0.15, "b": 0.6, "c": 0.25})
    np.testing.assert_allclose(game.rewards, 2.5)
    assert game.start.tolist() == [0.2, 0.8, 0]


def test_a_reward_shared_by_all_outcomes_is_kept_exactly():
    game = game_from_rules(0, lambda *_: [Transition(0, 0.7, p) for p in (0.1, 0.6, 0.3)], actions=[0])
    assert game.rewards.item() == 0.7


def test_an_impossible_outcome_adds_no_state():
    game = game_from_rules(0, lambda s, a, b: [Transition(s), Transition(s + 1, probability=0)], actions=[0])
    assert game.n_states == 1


def test_a_set_of_actions_is_numbered_the_same_in_every_process():
    game = game_from_rules(0, lambda *_: Transition(0), actions=set("hgfedcba"), opponent_actions=lambda _: {10, 9})
    assert (game.action_labels, game.opponent_action_labels) == (tuple("abcdefgh"), ("9", "10"))


@pytest.mark.parametrize(
    ("result", "actions", "message"),
    [
        (None, "x", "state here, actions (x, x): the rule must return an arena.Transition"),
        (("here", 1.0), "x", "the rule must return an arena.Transition"),
        ([], "x", "state here, actions (x, x): probabilities sum to 0, not 1"),
        (Transition("here", probability=0.9), "x", "probabilities sum to 0.9"),
        ([Transition("here", 0, 1.5), Transition("here", 0, -0.5)], "x", "is -0.5"),
        (Transition("here", np.nan), "x", "state here, actions (x, x): the reward is nan"),
        (Transition("here", "1"), "x", "state here, actions (x, x): must be real number"),
        (Transition(["here"]), "x", "a state must be hashable"),
        (Transition("here"), lambda _: [], "state here: actions is empty"),
        (Transition("here"), "xx", "lists an action twice"),
        (Transition("here"), 3, "such as range(3)"),
    ],
)
def test_a_faulty_rule_is_refused_with_its_place(result, actions, message):
    with pytest.raises(arena.InputError, match=re.escape(message)):
        game_from_rules("here", lambda *_: result, actions=actions)


def test_endless_rules_are_refused_as_they_grow():
    with pytest.raises(arena.InputError, match=r"have led to 10,001 states so far.* GB"):
        game_from_rules((), lambda state, a, b: Transition((*state, a, b)), actions=range(100))
