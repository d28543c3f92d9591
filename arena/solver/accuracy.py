"""How far each figure of a solution can be from the truth, so that no digit in doubt is shown."""

from typing import NamedTuple

import numpy as np

from arena.arrays import Floats
from arena.game.checks import TransitionList
from arena.game.model import Game
from arena.solver.planner import Planner
from arena.solver.solution import PROMPT, Solution, reward_units, steps_that_count

ROUNDING = 1e-14  # in a step's reward and look-ahead, as a share of the rewards' size
HALF_ULP = 2.0**-54  # the most by which a discount near 1 differs from the decimal that was typed


class Doubts(NamedTuple):
    """Each is in the units of its figure. Those of a round are 0 in a game without a clock."""

    value: float
    bias: float
    round_value: float
    round_length: float


def doubts(game: Game, solution: Solution) -> Doubts:
    """Bounds for the values. For the bias of a game without a clock there is only an estimate."""
    size = reward_units(game, solution.value).size
    largest = max(map(abs, game.reward_range)) if size == np.ptp(game.reward_range) else size
    rounding = ROUNDING * max(size, largest)
    bracket = (solution.upper - solution.lower) / 2
    if (length := game.round_length) is None:
        value = bracket + rounding
        return Doubts(value, value + 4 * _bias_correction(game, solution), 0.0, 0.0)
    steps = steps_that_count(game)
    round_value = length * bracket + steps * rounding
    if game.discount is None:
        return Doubts(round_value / length, 2 * round_value, round_value + game.left_out * largest, 0.0)
    bias = min(2 * round_value, bracket + rounding + 4 * _bias_correction(game, solution))
    length_doubt = HALF_ULP * length**2
    if steps < length:
        round_value += HALF_ULP * steps**2 * largest
        return Doubts((round_value + abs(solution.value) * length_doubt) / length, bias, round_value, length_doubt)
    # The chance of a restart is off by HALF_ULP, and a restart changes the bias by at most its span.
    value = round_value / length + HALF_ULP * solution.span
    return Doubts(value, bias, length * value + abs(solution.value) * length_doubt, length_doubt)


def _bias_correction(game: Game, solution: Solution) -> float:
    """The span of Newton's next step: the bias of the policies' chain, when it pays what the equation misses by."""
    shape = game.rewards.shape
    owners = game.rows.owners()
    sources = owners // game.rewards[0].size
    chances = solution.policy[:, :, None] * solution.opponent_policy[:, None, :]
    weights = chances.ravel()[owners] * game.rows.weights
    change: Floats = solution.bias[game.rows.states] - solution.bias[sources]
    gains = (chances * (game.rewards - solution.value)).sum(axis=(1, 2))
    gains += np.bincount(sources, weights * change, shape[0])
    chain = Game(gains[:, None, None], TransitionList(sources, game.rows.states, weights))
    planner = Planner(chain)
    planner.solve(chain.rows, tolerance=1e-3, sweeps=PROMPT)
    return float(np.nan_to_num(np.ptp(planner.tables.bias)) * np.ptp(gains))
