"""A deep copy or a pickle of an agent, or of what it plans with, is independent and goes on as the original does."""

import copy
import pickle

import numpy as np
import pytest

import arena
from arena.registry.plugins import installed
from arena_agents import bayes_ucsg
from matches import history_after, play, small_game, traced

COPIERS = {"deepcopy": copy.deepcopy, "pickle": lambda value: pickle.loads(pickle.dumps(value))}
AGENTS = sorted(plugin.name for plugin in installed().plugins if plugin.kind == "agent")
QUICKER = {"frozen": {"steps": 200}, "challenger": {"steps": 200}, "withholder": {"samples": 2}, "r-max": {"known": 3}}
GAME = small_game(masked=True)
IN_ROUNDS = arena.Game(
    GAME.rewards,
    GAME.transitions,
    legal=GAME.legal,
    opponent_legal=GAME.opponent_legal,
    features=np.random.default_rng(0).random((*GAME.rewards.shape, 3)),
    deadline=3,
    noise=0.1,
)

pytestmark = pytest.mark.parametrize("copier", COPIERS.values(), ids=COPIERS)


def go_on(agent, history, steps):
    """The tables of an agent that plans and is shown steps, outside any match."""
    tables = []
    for _ in range(2):
        player = agent
        while player is not None:
            player.plan(history)
            learner = player._learner
            player = getattr(player, "acting", None)
        for step in steps:
            if learner:
                learner.call(step)
            tables.append(agent.policy.copy())
    return np.array(tables)


@pytest.mark.parametrize("name", AGENTS)
def test_every_installed_agent(copier, name):
    agent = play(IN_ROUNDS, {"use": name, **QUICKER.get(name, {})}, "uniform", 40, feedback="bandit").agent
    history = history_after(IN_ROUNDS, 3000, feedback=agent.seat.feedback)
    steps = traced(IN_ROUNDS, "uniform", "uniform", 200)[1]
    twin = copier(agent)
    before = agent.policy.copy()
    copied = go_on(twin, history, steps)
    assert np.array_equal(agent.policy, before)
    assert np.array_equal(copied, go_on(agent, history, steps))


@pytest.mark.parametrize("game", [GAME, "garnet,states=70,actions=2"], ids=["dense", "sparse"])
def test_a_posterior(copier, game):
    history = history_after(game, 500)
    posterior = arena.Posterior(arena.testing.seat(game))
    first = posterior.sample(history)
    kept = first.weights[: first.starts[-1]].copy()
    copied = copier(posterior).sample(history)
    assert np.array_equal(first.weights[: len(kept)], kept)
    second = posterior.sample(history)
    assert np.array_equal(copied.weights[: copied.starts[-1]], second.weights[: second.starts[-1]])
    assert not np.array_equal(second.weights[: len(kept)], kept)


def test_an_optimist(copier):
    optimist = arena.Optimist(arena.testing.seat(GAME), bayes_ucsg.back_up)
    belief = bayes_ucsg.Belief(history_after(GAME, 500).counts, 0.25, 1.0, 0.1, np.inf, np.empty(4))
    twin = copier(optimist)
    assert twin.solve(belief, tolerance=1e-6, damping=0.1)
    assert not optimist.policy.any()
    optimist.solve(belief, tolerance=1e-6, damping=0.1)
    assert np.array_equal(twin.policy, optimist.policy)


def test_a_responder_can_still_be_restricted(copier):
    agent = play(GAME, "best-response", "uniform", 10).agent
    twin = copier(agent)
    last = np.eye(3, dtype=bool)[[2, 2, 0, 2]]
    assert not np.array_equal(agent.policy, last)
    twin.restrict(last)
    for responder in (twin, agent):
        responder.respond(GAME.rows, history_after(GAME, 1))
    assert np.array_equal(twin.policy, last)
    assert not np.array_equal(agent.policy, last)
