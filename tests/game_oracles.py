"""Reference solutions of games by SciPy's linear programming, which share no code with Arena's solver."""

from pathlib import Path

import numpy as np
from scipy.optimize import linprog
from scipy.sparse import block_array, block_diag, coo_array

KNOWN = Path(__file__).parent / "known-games"


def matrix_values(matrices):
    """The value of each matrix game, from one linear program with a block for each."""
    matrices = [np.asarray(matrix, float) for matrix in matrices]
    values = np.array([matrix.min(axis=1).max() for matrix in matrices])
    mixed = [i for i, matrix in enumerate(matrices) if matrix.max(axis=0).min() > values[i] + 1e-13]
    if not mixed:
        return values
    blocks = [matrices[i] for i in mixed]
    is_value = np.concatenate([[False] * len(block) + [True] for block in blocks])
    found = linprog(
        -1.0 * is_value,
        A_ub=block_diag([coo_array(np.c_[-block.T, np.ones(block.shape[1])]) for block in blocks]),
        b_ub=np.zeros(sum(block.shape[1] for block in blocks)),
        A_eq=block_diag([coo_array([[1.0] * len(block) + [0.0]]) for block in blocks]),
        b_eq=np.ones(len(blocks)),
        bounds=np.c_[np.where(is_value, -np.inf, 0), np.full(len(is_value), np.inf)],
        options={"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10},
    )
    assert found.status == 0, found.message
    values[mixed] = found.x[is_value]
    return values


def stage_values(game, table):
    """The value of each state's legal part of a table [s, a, b]."""
    return matrix_values(table[s][np.ix_(game.legal[s], game.opponent_legal[s])] for s in range(game.n_states))


def look_ahead(game, bias):
    """The expectation of `bias` after each joint action."""
    return (game.sparse_transitions @ bias).reshape(game.rewards.shape)


def best_reply(game, opponent_policy):
    """The long-run reward of a best reply from the start, by the linear program of a multichain decision process."""
    n, actions, replies = game.rewards.shape
    chances = np.broadcast_to(opponent_policy[:, None, :], game.rewards.shape).ravel()
    mix = coo_array((chances, (np.arange(len(chances)) // replies, np.arange(len(chances))))).tocsr()[
        game.legal.ravel()
    ]
    own = coo_array(np.repeat(np.eye(n), actions, axis=0)[game.legal.ravel()])
    drift = mix @ game.sparse_transitions - own
    found = linprog(
        np.r_[game.start, np.zeros(n)],
        A_ub=block_array([[drift, None], [-own, drift]]),
        b_ub=np.r_[np.zeros(own.shape[0]), -(mix @ game.rewards.ravel())],
        bounds=(None, None),
    )
    assert found.status == 0, found.message
    return found.fun


def successors(game, state, action, opponent_action):
    """The distribution that follows a joint action, all by label."""
    s = game.state_labels.index(state)
    a = game.action_labels.index(action)
    row = game.transitions[s, a, game.opponent_action_labels.index(opponent_action)]
    return {game.state_labels[after]: row[after] for after in np.flatnonzero(row)}


def assert_same_game(game, other):
    for table in ("rewards", "transitions", "start", "legal", "opponent_legal"):
        np.testing.assert_allclose(getattr(game, table), getattr(other, table), rtol=1e-14, atol=1e-15, err_msg=table)
