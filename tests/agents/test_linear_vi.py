import numpy as np
import pytest

import arena
from game_oracles import matrix_values
from matches import play, traced

GAME = "linear,states=5,dimension=3,actions=2"


@pytest.mark.parametrize("feedback", ["full", "bandit"])
def test_it_follows_its_stated_rule(feedback):
    game = arena.make_game(f"{GAME},deadline=3")
    outcome, steps = traced(game, "linear-vi,bonus=0.2", "uniform", 300, feedback=feedback)
    low, high = outcome.agent.seat.reward_range
    phi = game.features / np.linalg.norm(game.features, axis=3).max()
    known = feedback == "full"

    def doubts(seen):
        grams = [np.eye(3) + sum(np.outer(phi[x[:3]], phi[x[:3]]) for x in seen[h::3]) for h in range(3)]
        return np.einsum("sabi,sij,sabj->sab", phi, np.linalg.inv(grams)[game.stage], phi), grams

    doubt, grams = doubts([])
    growth = np.zeros(3)
    for t, step in enumerate(steps):
        growth[t % 3] += doubt[step[:3]]
        if growth[t % 3] >= 1:
            before = np.linalg.det(grams[t % 3])
            seen = steps[: t + 1]
            doubt, grams = doubts(seen)
            growth[:] = 0
            assert np.linalg.det(grams[t % 3]) / before + 1e-9 >= 2
    values = np.zeros(game.n_states)
    for h in (2, 1, 0):
        here = game.stage == h
        most = (values[game.stage == h + 1].max() if h < 2 else 0) + (not known) * high / (high - low)
        targets = [(not known) * x.reward / (high - low) + (h < 2) * values[x.next_state] - most for x in seen[h::3]]
        weights = np.linalg.solve(grams[h], np.transpose([phi[x[:3]] for x in seen[h::3]]) @ targets)
        bonus = 0 if known and h == 2 else 0.2 * np.sqrt(3 * np.log(301) * doubt[here])
        q = known * game.rewards[here] / (high - low) + most + phi[here] @ weights + bonus
        values[here] = matrix_values(q.clip((3 - h) * low / (high - low), (3 - h) * high / (high - low)))
    assert outcome.agent.memory.values == pytest.approx(values)


@pytest.mark.parametrize("clock", ["deadline=3", "discount=0.7"])
@pytest.mark.parametrize("seat", [1, 2])
def test_it_becomes_safe(clock, seat):
    game = arena.make_game(f"{GAME},{clock},noise=0.1")
    learnt, at_first = (
        play(game, agent, "best-response", 30_000, seat=seat, feedback="bandit") for agent in ("linear-vi", "uniform")
    )
    assert learnt.denoised_regret < 0.15 * at_first.denoised_regret


def test_one_hot_features_teach_it_a_game_with_an_end_and_illegal_actions():
    def rule(state, action, _):
        if action == "wait":
            return arena.Transition("ripe")
        return arena.Transition(arena.END, 1 if state == "ripe" else 0.3)

    game = arena.game_from_rules(
        "green",
        rule,
        actions=lambda state: ["pick"] if state == "ripe" else ["pick", "wait"],
        opponent_actions=["-"],
        features=lambda state, action, _: np.eye(3)[2 if state == "ripe" else int(action == "wait")],
    )
    assert play(game, "linear-vi", "uniform", 2000, feedback="bandit").agent.policy[0].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("game", "feedback", "message"),
    [
        ("random,deadline=3", "full", "needs features.*this game has none"),
        ("linear,deadline=3", "uninformed", '"uninformed" hides them'),
        ("linear", "full", "has no clock"),
    ],
)
def test_it_is_refused_without_features_or_a_clock(game, feedback, message):
    with pytest.raises(arena.InputError, match=message):
        play(game, "linear-vi", "uniform", 10, feedback=feedback)
