"""Nash averaging: each ranked agent's reward per step against the least exploitable mix of the ranked agents."""

import numpy as np

from arena.arrays import Floats
from arena.ranking.standings import Standings


def ratings(standings: Standings) -> dict[int, float]:
    """By agent. Zero is the best possible; empty unless there are two ranked agents, and all have met."""
    counted = standings.counted
    agents = sorted((row.agent for row in standings.ranked), key=lambda agent: counted.players[agent].fingerprint)
    if len(agents) < 2 or counted.manifest.pairing_rule != "round-robin":
        return {}
    if not counted.rivals_left_out.isdisjoint(agents):
        return {}
    rewards = np.zeros((len(counted.players),) * 2)  # of the row in the first seat
    for agent in agents:
        matchups = [matchup for matchup in counted.matchups[agent] if matchup.seat == 1]
        rewards[agent, [matchup.rival for matchup in matchups]] = counted.each(matchups, "average_reward").mean
    advantage = ((rewards - rewards.T) / 2)[np.ix_(agents, agents)]
    return dict(zip(agents, nash_average(advantage).tolist(), strict=True))


def nash_average(advantage: Floats) -> Floats:
    """`advantage @ p`, for the equilibrium p of greatest entropy in the game of an antisymmetric matrix.

    Copies are merged first: where there are several equilibria, a copy would otherwise shift the entropy.
    """
    if not advantage.any():
        return np.zeros(len(advantage))
    _, distinct, copies = np.unique(advantage + 0.0, axis=0, return_index=True, return_inverse=True)
    order = np.argsort(distinct)
    game = advantage[np.ix_(distinct[order], distinct[order])]
    mix = _equilibrium(game / np.abs(game).max())
    rating = np.where(mix > 0, 0.0, np.minimum(game @ mix, 0.0))
    return np.asarray(rating[np.argsort(order)][copies.ravel()])


def _equilibrium(game: Floats) -> Floats:
    # Imported here, as the final tables of a tournament do without ratings.
    from scipy.linalg import null_space
    from scipy.optimize import LinearConstraint, linprog, minimize

    # Some equilibrium has p − Ap > 0 throughout (strict complementarity), and its support is the widest.
    size = len(game)
    limits = np.block([[game, np.zeros((size, 1))], [game - np.eye(size), np.ones((size, 1))]])
    found = linprog(np.append(np.zeros(size), -1), limits, np.zeros(2 * size), [[1] * size + [0]], [1])
    if found.x is None:
        raise ArithmeticError(f"no equilibrium among the agents was found: {found.message}")
    mix = found.x[:size]
    support = mix > np.maximum(-game @ mix, 0.0)
    inside = mix[support]
    free = null_space(np.vstack([game[np.ix_(support, support)], np.ones(support.sum())]), rcond=1e-10)
    if free.size:

        def negative_entropy(move: Floats) -> tuple[float, Floats]:
            p = np.maximum(inside + free @ move, 1e-300)
            return float(p @ np.log(p)), free.T @ np.log(p)

        walls = np.vstack([game[np.ix_(~support, support)], -np.eye(len(inside))])
        best = minimize(
            negative_entropy,
            np.zeros(free.shape[1]),
            jac=True,
            method="SLSQP",
            constraints=LinearConstraint(walls @ free, ub=-walls @ inside),
            options={"ftol": 1e-14, "maxiter": 1000},
        )
        inside = np.maximum(inside + free @ best.x, 1e-300)
    mix = np.zeros(size)
    mix[support] = inside / inside.sum()
    return mix
