"""An infinite penalty forbids an action."""

import json

import numpy as np
import pytest

import arena
from commands import write

INF = np.inf
MOVES = np.array([[[1, 0], [0, 1]], [[1, 0], [1, 0]]], float)[:, :, None, :]


def repeated(payoffs):
    return arena.Game([payoffs], np.ones((1, *np.shape(payoffs), 1)))


def test_a_shop_that_cannot_sell_what_it_lacks():
    game = arena.Game(np.array([[1, 4], [0, -INF]])[:, :, None], MOVES, discount=0.5)
    assert game.legal.tolist() == [[True, True], [True, False]]
    assert arena.solve(game).round_value == pytest.approx(16 / 3, abs=1e-12)


@pytest.mark.parametrize("corner", [INF, -INF, np.nan])
def test_both_players_may_have_forbidden_actions(corner):
    game = repeated([[3, -1, INF], [-2, 1, INF], [-INF, -INF, corner]])
    assert game.legal.tolist() == game.opponent_legal.tolist() == [[True, True, False]]
    assert game.reward_range == (-2, 3)
    assert arena.solve(game).value == pytest.approx(1 / 7)


@pytest.mark.parametrize(
    ("payoffs", "message"),
    [
        ([[1, 2], [-INF, 0]], r"actions \(1, 0\): the reward is -inf.*against every reply"),
        ([[1, 2], [INF, INF]], r"actions \(1, 0\): the reward is inf"),
        ([[1, 2], [-INF, INF]], r"actions \(1, 0\): the reward is -inf"),
        ([[-INF], [-INF]], "state 0.*no legal action"),
    ],
)
def test_any_other_infinity_is_refused(payoffs, message):
    with pytest.raises(arena.InputError, match=message):
        repeated(payoffs)


def test_rules_do_not_follow_a_forbidden_action():
    def rule(stock, sold, _):
        return arena.Transition(min(stock + 1 - sold, 2), sold if sold <= stock else -INF)

    game = arena.game_from_rules(
        0, rule, actions=range(4), opponent_actions=[0], features=lambda s, a, _: [1 / (s + 1 - a)]
    )
    assert game.states == (0, 1, 2)
    assert game.legal.sum(axis=1).tolist() == [1, 2, 3]


def test_files_can_forbid_an_action(here):
    rows = ["s,go,-,s,1,1,-1", "s,fly,-,s,1,-Inf,Inf"]
    header = "state,action,opponent_action,next_state,probability,reward,opponent_reward"
    document = {"rewards": [[[1], ["-inf"]]], "transitions": [[[[1]], [[1]]]]}
    np.savez("game.npz", rewards=[[[1], [-INF]]], transitions=np.ones((1, 2, 1, 1)))
    for path in (write("game.csv", "\n".join([header, *rows])), write("game.json", json.dumps(document)), "game.npz"):
        assert arena.read_game(path).legal.tolist() == [[True, False]]
