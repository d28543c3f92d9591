from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import arena
from game_oracles import matrix_values

SIZES = st.integers(1, 8)
SEEDS = st.integers(0, 2**32)


def assert_optimal(matrix, x, y, slack):
    for mix in (x, y):
        assert mix.min() >= 0
        assert mix.sum() == pytest.approx(1, abs=1e-14)
    assert (matrix @ y).max() - (x @ matrix).min() <= slack


@settings(max_examples=150)
@given(SIZES, SIZES, SEEDS, st.sampled_from([1, 2, 4, 10**6]), st.sampled_from([(1, 0), (1e9, 0), (1e-9, 0), (1, 1e9)]))
def test_agrees_with_linear_programming_with_ties_and_at_any_scale(n, m, seed, levels, units):
    scale, offset = units
    payoffs = np.random.default_rng(seed).integers(0, levels, (n, m)) / levels * scale + offset
    plain = (payoffs - offset) / scale
    value, x, y = arena.solve_matrix(payoffs)
    assert value == pytest.approx(matrix_values([plain])[0] * scale + offset, abs=1e-9 * scale + 2e-16 * offset, rel=0)
    assert_optimal(plain, x, y, 1e-13)


@pytest.mark.parametrize("noise", [1e-16, 1e-14, 1e-12, 1e-10, 1e-8, 1e-6])
def test_near_ties_cost_no_accuracy(noise):
    rng = np.random.default_rng(1)
    for n in (3, 5, 8, 20) * 100:
        matrix = rng.integers(0, 3, (n, n)) + noise * rng.normal(size=(n, n))
        assert_optimal(matrix, *arena.solve_matrix(matrix)[1:], 1e-12)


def test_a_large_matrix():
    matrix = np.random.default_rng(2).normal(size=(150, 120))
    value, x, y = arena.solve_matrix(matrix)
    assert value == pytest.approx(matrix_values([matrix])[0], abs=1e-9)
    assert_optimal(matrix, x, y, 1e-11)


@pytest.mark.parametrize("payoffs", [[], [1, 2], [[1, np.nan]], [[1], [1, 2]], "text"])
def test_what_is_not_a_matrix_is_refused(payoffs):
    with pytest.raises(arena.InputError, match="payoffs must be"):
        arena.solve_matrix(payoffs)


class Stage(NamedTuple):
    q: np.ndarray
    legal: np.ndarray
    opponent_legal: np.ndarray
    x: np.ndarray
    y: np.ndarray
    scratch: arena.Scratch


@arena.kernel
def change_and_solve(stage, a, b, entry, value):
    stage.q[0, a, b] = entry
    if value is not None and arena.still_solves(stage.q, 0, a, b, stage.x, stage.y, value):
        return value
    return arena.solve_stage(stage.q, 0, stage.legal, stage.opponent_legal, stage.x, stage.y, stage.scratch)


@pytest.mark.parametrize("legal", [[1, 1, 1, 1], [0, 1, 1, 1], [1, 0, 0, 1]])
def test_a_kernel_follows_a_changing_matrix_from_its_last_equilibrium(legal):
    rng = np.random.default_rng(3)
    legal = np.array([legal], bool)
    opponent_legal = np.array([[1, 1, 0, 1, 1]], bool)
    stage = Stage(np.zeros((1, 4, 5)), legal, opponent_legal, np.zeros((1, 4)), np.zeros((1, 5)), arena.scratch(4, 5))
    values = []
    matrices = []
    for step in range(600):
        a = rng.integers(4)
        b = rng.integers(5)
        entry = float(rng.integers(3)) if step < 300 else stage.q[0, a, b] + rng.normal(0, 0.1)
        values.append(change_and_solve(stage, a, b, entry, values[-1] if values else None))
        matrices.append(stage.q[0][np.ix_(legal[0], opponent_legal[0])])
        assert_optimal(matrices[-1], stage.x[legal], stage.y[opponent_legal], 1e-13)
    np.testing.assert_allclose(values, matrix_values(matrices), atol=1e-9)


@pytest.mark.parametrize("penalty", [1e3, 1e6, 1e9, 1e15, 1e30, 1e99])
def test_forbidden_moves_cost_no_accuracy(penalty):
    payoffs = [[3, -1], [-2, 1], [-penalty, -penalty]]
    assert arena.solve_matrix(payoffs).value == pytest.approx(1 / 7, abs=1e-13)
    assert arena.solve({"use": "matrix", "payoffs": payoffs}).value == pytest.approx(1 / 7, abs=1e-12)


def exact_value(matrix):
    """In fractions, by the simplex method with Bland's rule."""
    shift = 1 - Fraction(matrix.min())
    (n, m) = matrix.shape
    t = np.array(
        [[Fraction(entry) + shift for entry in row] + [*map(Fraction, np.eye(n)[i]), 1] for i, row in enumerate(matrix)]
    )
    t = np.vstack([t, [Fraction(-1)] * m + [Fraction(0)] * (n + 1)])
    basis = list(range(m, m + n))
    while (t[n, :-1] < 0).any():
        j = np.argmax(t[n, :-1] < 0)
        i = min((i for i in range(n) if t[i, j] > 0), key=lambda i: (t[i, -1] / t[i, j], basis[i]))
        pivot = t[i] / t[i, j]
        basis[i] = j
        t -= np.outer(t[:, j], pivot)
        t[i] = pivot
    return float(1 / t[n, -1] - shift)


@settings(max_examples=60)
@given(SIZES, SIZES, SEEDS, st.sampled_from([1e5, 1e9, 1e15]))
def test_scattered_penalties_agree_with_exact_arithmetic(n, m, seed, penalty):
    rng = np.random.default_rng(seed)
    matrix = rng.integers(-9, 10, (n + 1, m + 1)).astype(float)
    matrix[1:] -= penalty * (rng.random((n, m + 1)) < 0.3)  # pairs of moves that the row player must avoid
    matrix[:, 1:][:, rng.random(m) < 0.3] = penalty  # and moves that are forbidden to the other
    value = exact_value(matrix := rng.permutation(rng.permutation(matrix), axis=1))
    assert [arena.solve_matrix(matrix).value, -arena.solve_matrix(-matrix.T).value] == pytest.approx(
        [value] * 2, abs=1e-9
    )


def test_huge_entries_that_must_cancel_are_refused():
    h = 1e15
    with pytest.raises(arena.Uncertified, match="differ too much in size"):
        arena.solve_matrix([[0, h, 8, -2, 3], [-h, h, h, h, -h], [-h, h, h, -3, h], [3, -1, -7, -h, -h]])
