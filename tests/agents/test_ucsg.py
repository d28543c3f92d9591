from collections import Counter

import numpy as np
import pytest
from scipy.optimize import linprog

import arena
from arena_agents import confidence
from arena_agents.ucsg import Ucsg
from matches import Idle, noting_plans, noting_solves, play, regrets, small_game, traced


@pytest.mark.parametrize("seat", [1, 2])
def test_a_phase_ends_when_a_pairs_visits_within_it_reach_those_before(seat):
    outcome, steps = traced(small_game(), noting_plans(Ucsg), "uniform", 5000, seat=seat)
    before = Counter()
    within = Counter()
    starts = [0]
    for t, step in enumerate(steps[:-1], 1):
        within[step[:3]] += 1
        if within[step[:3]] >= max(1, before[step[:3]]):
            before = before + within
            within = Counter()
            starts.append(t)
    assert outcome.agent.planned == starts
    assert len(starts) <= 24 * np.log2(5000)


def plausible_range(share, n, log_term, width):
    """The least and the most p on a fine grid that meet the two conditions on one entry."""
    p = np.append(np.linspace(0, 1, 200_001), share)
    fits = abs(p - share) <= width * np.sqrt(log_term / (2 * n))
    if n > 1:
        fits &= abs(p - share) / width <= np.sqrt(2 * share * (1 - share) * log_term / n) + 7 * log_term / (3 * (n - 1))
        fits &= abs(np.sqrt(p * (1 - p)) - np.sqrt(share * (1 - share))) <= width * np.sqrt(2 * log_term / (n - 1))
    return p[fits].min(), p[fits].max()


def best_by_lp(counts, values, delta_1, width):
    """Maximise p·values over p and d, with d ≥ |p − p̂|."""
    n = counts.sum()
    size = len(counts)
    if n == 0:
        return values.max()
    shares = counts / n
    eye = np.eye(size)
    result = linprog(
        np.append(-values, np.zeros(size)),
        A_ub=np.block([[eye, -eye], [-eye, -eye], [np.zeros(size), np.ones(size)]]),
        b_ub=[*shares, *-shares, width * np.sqrt(2 * size * np.log(1 / delta_1) / n)],
        A_eq=[[1] * size + [0] * size],
        b_eq=[1],
        bounds=[plausible_range(share, n, np.log(6 / delta_1), width) for share in shares] + [(0, None)] * size,
    )
    return -result.fun


@pytest.mark.parametrize(
    ("horizon", "delta_1", "width"),
    [(30, 0.5, 1), (1000, 0.5, 1), (3000, 1e-5, 1), (100_000, 1e-5, 1), (300, 1e-5, 0.2)],
)
def test_the_inner_maximum_agrees_with_a_linear_program(horizon, delta_1, width):
    agent = play("random,states=6,actions=2,concentration=0.3", Idle, "uniform", horizon).agent
    sets = confidence.update(confidence.empty_sets((6, 2, 2)), agent.history.counts, delta_1, width)
    tables = arena.Optimist(agent.seat, confidence.back_up).tables
    for values in (np.random.default_rng(horizon).normal(size=6), np.array([1.0, 0, 1, 0, 2, 2])):
        tables.bias[:] = values
        confidence.back_up(tables, sets)
        found = tables.q - tables.rewards + values[:, None, None]
        expected = [best_by_lp(row, values, delta_1, width) for row in agent.history.transitions.reshape(-1, 6)]
        assert found.ravel() == pytest.approx(expected, abs=5e-5)  # the grid's accuracy


@pytest.mark.parametrize("seed", range(5))
def test_every_plan_is_optimistic_and_the_optimism_fades(seed):
    game = small_game(seed)
    bounds = []

    class Noting(Ucsg):
        def plan(self, history):
            episode = super().plan(history)
            bounds.append(self.optimist.upper)
            return episode

    outcome = play(game, Noting, "uniform", 10**6)  # the rewards span [0, 1], so scaling changes nothing
    assert min(bounds) >= outcome.value
    assert bounds[-1] - outcome.value < 0.1 * (bounds[0] - outcome.value)


def test_regret_against_a_best_response_is_sublinear():
    short, long = (regrets("random", "ucsg", "best-response", horizon, 5).mean() for horizon in (10**5, 10**6))
    assert 0 < long < 4 * short


@pytest.mark.parametrize(("given", "delta", "width"), [({}, 0.05, 1), ({"delta": 0.3, "width": 0.5}, 0.3, 0.5)])
def test_its_sets_and_its_accuracy_have_the_papers_constants(given, delta, width):
    agent = play(small_game(), {"use": noting_solves(Ucsg), **given}, "uniform", 4096).agent
    delta_1 = delta / (2 * 4**2 * 6 * 12)  # 2·S²·A·log₂T
    n = agent.counts_at_plan.sum(axis=3).ravel()
    assert 2 * agent.sets.radius[n > 0] == pytest.approx(width * np.sqrt(2 * 4 * np.log(1 / delta_1) / n[n > 0]))
    assert all(settings["tolerance"] == pytest.approx(t**-0.5) for t, _, settings in agent.solves)


def test_damping_lets_its_plans_converge_in_a_periodic_game():
    swap = arena.Game(np.array([0.0, 1.0]).reshape(2, 1, 1), np.eye(2)[::-1].reshape(2, 1, 1, 2))
    damped, plain = (play(swap, f"ucsg,width=1e-9{more}", "uniform", 100) for more in ("", ",damping=0"))
    assert damped.unconverged == 0 < plain.unconverged
