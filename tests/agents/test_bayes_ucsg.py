from collections import Counter

import numpy as np
import pytest
from scipy.sparse import csr_array

import arena
from arena_agents import bayes_ucsg
from matches import matrix, noting_plans, noting_solves, play, regrets, small_game, traced


def test_entries_are_the_posterior_mean_plus_its_deviation_as_sampled():
    rng = np.random.default_rng(0)
    seat = play(small_game(), "uniform", "uniform", 1).agent.seat
    counts = rng.poisson(rng.choice([0, 1, 30], (24, 4))) * (np.arange(24) > 0)[:, None]
    sparse = csr_array(counts.astype(float))
    rows = arena.Rows(sparse.indptr.astype(np.uint32), sparse.indices.astype(np.uint32), sparse.data).frozen()
    tables = arena.Optimist(seat, bayes_ucsg.back_up).tables
    tables.bias[:] = h = np.array([0.0, 1.0, -1.0, 0.5])
    bayes_ucsg.back_up(tables, bayes_ucsg.Belief(rows, 0.25, 2.0, 0.5, np.inf, np.empty(4)))

    draws = np.array([rng.dirichlet(row + 0.25, 100_000) @ h for row in counts])
    mean = draws.mean(axis=1)
    weight = counts.sum(axis=1) + 1
    hope = mean + 2 * draws.std(axis=1) + 0.5 * (1 - mean) / (weight + 1)
    assert (tables.q - tables.rewards + h[:, None, None]).ravel() == pytest.approx(np.minimum(hope, 1), abs=0.01)
    assert 0 < (hope > 1).sum() < 24


def test_it_has_far_less_regret_than_ucsg_against_a_best_response():
    ours, theirs = (regrets("random", agent, "best-response", 10**5, 10).mean() for agent in ("bayes-ucsg", "ucsg"))
    assert 0 < ours < theirs / 3


@pytest.mark.parametrize(("game", "opponent"), [("hidden-entry", "fixed,action=1"), ("riverswim", "uniform")])
def test_its_regret_levels_off(game, opponent):
    short, long = (regrets(game, "bayes-ucsg", opponent, horizon, 5).mean() for horizon in (10**4, 10**6))
    assert 0 < long < 4 * short


def test_without_optimism_it_never_crosses_the_river():
    greedy = regrets("riverswim", "bayes-ucsg,optimism=0,tail=0", "uniform", 10**5, 5)
    assert greedy.mean() > 0.5 * 10**5 * (243 / 1090 - 0.2)


def test_states_that_it_never_reaches_do_not_lure_it():
    capped, uncapped = (
        play("alesia,coins=5", f"bayes-ucsg,margin={margin}", "best-response", 50_000) for margin in (0.3, 1e9)
    )
    assert capped.unconverged == 0
    assert capped.denoised_regret < uncapped.denoised_regret / 3


def test_its_bounds_have_the_stated_constants():
    agent = play(small_game(), noting_solves(bayes_ucsg.BayesUcsg), "uniform", 3000).agent
    t, belief, settings = agent.solves[-1]
    counts = agent.counts_at_plan + 1 / 4
    span = arena.solve(arena.Game(small_game().rewards, counts / counts.sum(axis=3, keepdims=True))).span
    assert (belief.concentration, belief.beta, belief.kappa) == pytest.approx(
        (1 / 4, 0.8 * np.log(t) ** 0.5, 0.1 * np.log(t))
    )
    assert belief.span == pytest.approx(2 * span + 0.3 * (1 + np.log(t)), abs=0.05)
    assert settings["tolerance"] == pytest.approx(0.3 / t**0.5)


def test_it_plans_on_doubling_and_at_growing_intervals():
    outcome, steps = traced(matrix([[1, -1], [-1, 1]]), noting_plans(bayes_ucsg.BayesUcsg), "uniform", 300)
    visits = Counter()
    before = Counter()
    starts = [0]
    length = 2
    for now, step in enumerate(steps[:-1], 1):
        visits[step[:3]] += 1
        if now - starts[-1] == length or visits[step[:3]] > 2 * before[step[:3]]:
            before = visits.copy()
            length = now - starts[-1] + 1
            starts = [*starts, now]
    assert outcome.agent.planned == starts
    late = play(matrix([[1]]), noting_plans(bayes_ucsg.BayesUcsg), "uniform", 10**6).agent.planned
    assert late[-1] - late[-2] == int(0.005 * (late[-2] + 1))
