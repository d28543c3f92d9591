"""Certified solutions of a known game, and best responses in it."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from arena.arrays import Floats, frozen
from arena.compiled.keeping import kept, key_of
from arena.errors import InputError
from arena.game.checks import SUM_TOLERANCE, numbers
from arena.game.model import Game
from arena.game.rounds import state_graph
from arena.limits import CERTIFIED
from arena.solver.bellman import play_greedily
from arena.solver.matrix import Uncertified as Uncertified
from arena.solver.matrix import check_doubt
from arena.solver.planner import Planner

AIM = 1e-13  # an error in the value is multiplied by the horizon, so go further where it is cheap
RESPONSE_AIM = 1e-11
DWARFS = 1e3  # the ratio of rewards past which the largest no longer set the precision
PROMPT = 30  # sweeps, in which most games are solved
LONG_ROUND = 1e4  # steps, past which the rounding in J shows in what a round is worth
BUDGET = 5e9  # transitions looked at before giving up
LARGE = 500_000  # transitions, from which on a solution is kept in the cache folder if it is slow to find
SLOW = 3.0  # seconds


@dataclass(frozen=True, eq=False)
class Solution:
    """J and the bias v, with J + v(s) = val{r(s,·,·) + Σ θ(s'|s,·,·) v(s')}, and v = 0 at state 0.

    From every state, `policy` earns at least `lower` a step, and `opponent_policy` concedes at most `upper`.
    In a game with a clock, `round_values[s]` is what the rest of a round is worth from state s.
    """

    value: float
    lower: float
    upper: float
    bias: Floats
    policy: Floats
    opponent_policy: Floats
    round_length: float | None = None
    round_values: Floats | None = None

    def __post_init__(self) -> None:
        for name, table in vars(self).items():
            if isinstance(table, np.ndarray):
                object.__setattr__(self, name, frozen(table))

    @property
    def round_value(self) -> float | None:
        """What a whole round is worth, which papers call V*. None if the game has no clock."""
        return None if self.round_length is None else self.round_length * self.value

    @cached_property
    def span(self) -> float:
        """H, the largest bias minus the smallest."""
        return float(np.ptp(self.bias))

    def mirror(self) -> Solution:
        """The solution of `Game.mirror`."""
        value = 0.0 - self.value
        lower = 0.0 - self.upper
        upper = 0.0 - self.lower
        worth = None if self.round_values is None else 0.0 - self.round_values
        return Solution(
            value, lower, upper, 0.0 - self.bias, self.opponent_policy, self.policy, self.round_length, worth
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Solution, tuple(getattr(self, field.name) for field in fields(self))


class BestResponse(NamedTuple):
    """A pure policy, its long-run reward from the game's start, and the same from each state."""

    value: float
    policy: Floats
    gains: Floats


class Units(NamedTuple):
    """The solver works on (reward − zero) / size."""

    zero: float
    size: float


def reward_units(game: Game, value: float) -> Units:
    """The range of the rewards, unless some, such as those of forbidden moves, dwarf the rest and the value."""
    low, high = game.reward_range
    if high - low > DWARFS * abs(value):
        playable = game.playable
        secured = np.where(game.legal, np.where(playable, game.rewards, np.inf).min(axis=2), -np.inf).max(axis=1)
        conceded = np.where(game.opponent_legal, np.where(playable, game.rewards, -np.inf).max(axis=1), np.inf)
        sizes = np.maximum(np.abs(secured), np.abs(conceded.min(axis=1)))
        sizes = np.sort(sizes[sizes > 0]) if sizes.any() else np.abs(game.rewards[game.rewards != 0]).min(keepdims=True)
        if high - low > DWARFS * (usual := max(float(sizes[(len(sizes) - 1) // 2]), abs(value))):
            return Units(0.0, max(usual, 1e-100 * (high - low)))
    return Units(low, high - low)


def _planner(game: Game, units: Units) -> Planner:
    planner = Planner(game)
    if units != (game.reward_range[0], game.reward_range[1] - game.reward_range[0]):
        planner.tables.rewards[:] = game.rewards / units.size
    return planner


def solve_game(game: Game) -> Solution:
    """Solve a game to within 1e-9 of its reward range, or raise `Uncertified` with the cause."""
    if len(game.rows.weights) < LARGE:
        return _solve(game)
    return kept("solutions", key_of(game.fingerprint, "game", "solver"), lambda: _solve(game), least_seconds=SLOW)


def _solve(game: Game) -> Solution:
    low, high = game.reward_range
    units = Units(low, high - low)
    planner = _narrowest(game, units)
    if not planner.width <= CERTIFIED:
        raise Uncertified(_cause(game, planner))
    doubt = max(planner.width, 1e-15) * units.size
    finer = reward_units(game, max(abs(low + units.size * planner.lower) - doubt, 0.0))
    if finer != units:
        second = _narrowest(game, finer)
        if second.width * finer.size <= doubt:
            planner = second
            units = finer
            doubt = second.width * finer.size
        check_doubt(doubt, finer.size, low, high)
    lower, upper = sorted((planner.lower, planner.upper))  # rounding can cross them
    value, lower, upper = (units.zero + units.size * bound for bound in (0.5 * (lower + upper), lower, upper))
    bias = units.size * planner.tables.bias
    worth = None
    if game.round_length is not None:
        steps_left = game.round_length - (0 if game.stage is None else game.stage)
        worth = np.where(game.ended, 0.0, bias - game.start @ bias + steps_left * value)
        if (steps := steps_that_count(game)) < game.round_length:
            # The rest of a round is also worth the bias less that of END, and then only the steps before END add error.
            worth = bias - bias[-1]
            value = float(game.start @ worth) / game.round_length
            margin = max(doubt, 1e-15 * float(np.ptp(bias))) * steps / game.round_length
            lower = value - margin
            upper = value + margin
    return Solution(value, lower, upper, bias, planner.policy, planner.opponent_policy, game.round_length, worth)


def steps_that_count(game: Game) -> float:
    """The length of a round, or under a discount near 1 a bound on the steps before END, if that is less."""
    assert game.round_length is not None
    if game.discount is None or game.round_length <= LONG_ROUND:
        return game.round_length
    return min(game.longest_mean_play() or np.inf, game.round_length)


def _narrowest(game: Game, units: Units) -> Planner:
    """The planner that came closest, from up to three first guesses."""
    sweeps = int(np.clip(BUDGET / (len(game.rows.weights) + 50 * game.n_states), 300, 50_000))
    planner = _planner(game, units)
    if not planner.solve(game.rows, tolerance=CERTIFIED, sweeps=PROMPT, aim=AIM) and not planner.stalled:
        # News of a distant reward travels only a few states in a sweep, unless the first guess heads for it.
        heading = _planner(game, units)
        heading.start_from(-_steps_to_best(heading, game))
        if heading.solve(game.rows, tolerance=CERTIFIED, sweeps=PROMPT, aim=AIM):
            return heading
        planner.start_from(planner.tables.bias)
        planner.solve(game.rows, tolerance=CERTIFIED, sweeps=sweeps - 2 * PROMPT, aim=AIM)
    if planner.width > 10 * AIM and (planner.width < 1e-3 or not planner.stalled) and game.deadline is None:
        # Where best play can stall, the bias is not unique, and Newton's method creeps to the edge of the
        # solutions. Backward induction leads to the natural one, the limit of the finite games.
        second = _planner(game, units)
        second.start_from(_induct(second, game, min(sweeps // 3, 300)))
        second.solve(game.rows, tolerance=CERTIFIED, sweeps=min(sweeps // 3, 2000), aim=AIM)
        planner = min(planner, second, key=lambda tried: tried.width)
    return planner


def _steps_to_best(planner: Planner, game: Game) -> Floats:
    """The fewest steps from each state to one whose own matrix game is worth the most."""
    from scipy.sparse.csgraph import dijkstra

    _induct(planner, game, 1)
    best = np.flatnonzero(planner.tables.gains == planner.tables.gains.max())
    steps = dijkstra(state_graph(game.rows, game.n_states).T, indices=best, unweighted=True, min_only=True)
    return np.minimum(steps, game.n_states)


def _induct(planner: Planner, game: Game, steps: int) -> Floats:
    """The relative values of the game that ends after this many steps."""
    tables = planner.tables
    for _ in range(steps):
        planner.look_ahead(game.rows)
        lower, upper = play_greedily(tables)
        if upper - lower <= AIM:
            break
        tables.bias[:] += tables.gains - tables.gains[0]
    return tables.bias


def _cause(game: Game, planner: Planner) -> str:
    low, high = game.reward_range
    gains = planner.tables.gains
    remedy = "Give it a discount, which restarts it, so that every state is left in the end"
    if game.round_length is not None:
        remedy = "Shorten its deadline" if game.deadline else f"Lower its discount, which is {game.discount:.15g}"
    # A game with rounds always has one value, and a very small gap may be the limit of precision.
    if not planner.stalled or np.ptp(gains) < 1e-6 or game.round_length is not None:
        worst, best = (game.state_label(int(state)) for state in (gains.argmin(), gains.argmax()))
        cause = "It mixes too slowly for its size"
        if game.round_length is not None:
            cause = f"Its rounds, of {game.round_length:.3g} steps, are too long"
        elif np.ptp(planner.tables.bias) > 1e6:
            cause = "Its bias is unbounded or nearly so: play can linger in parts of the game that pay differently"
        return (
            f"the game's value cannot be certified: its bounds, {low + (high - low) * planner.lower:.12g} at state "
            f"{worst} and {low + (high - low) * planner.upper:.12g} at state {best}, do not meet. {cause}. {remedy}"
        )

    def near(gain: float) -> str:
        states = np.flatnonzero(np.abs(gains - gain) <= 1e-3 * np.ptp(gains))
        names = ", ".join(game.state_label(int(state)) for state in states[:4])
        more = f" and {len(states) - 4:,} more" if len(states) > 4 else ""
        places = 3 - int(np.floor(np.log10((high - low) * np.ptp(gains))))
        return (
            f"{round(low + (high - low) * gain, places) + 0.0:.15g} from state{'s' * (len(states) > 1)} {names}{more}"
        )

    return (
        f"the game has no single value, so regret is undefined: the long-run reward is {near(float(gains.max()))} "
        f"but {near(float(gains.min()))}. {remedy}"
    )


def best_response(game: Game, opponent_policy: ArrayLike) -> BestResponse:
    """The first player's best reply to a stationary policy [s, b]. For the second player's, pass `game.mirror()`."""
    table = numbers(opponent_policy, "opponent_policy")
    if table.shape != game.opponent_legal.shape:
        raise InputError(f"opponent_policy must have shape {game.opponent_legal.shape}, not {table.shape}")
    good = ((table == 0) | (game.opponent_legal & (table > 0))).all(axis=1)
    if not (good := good & (np.abs(table.sum(axis=1) - 1) <= SUM_TOLERANCE)).all():
        raise InputError(f"opponent_policy: state {good.argmin()} is not a distribution over the legal actions")
    low, high = game.reward_range
    gains, policy = _reply(game, table, Units(low, high - low))
    if (finer := reward_units(game, max(np.abs(gains).max() - CERTIFIED * (high - low), 0.0))).size < high - low:
        gains, policy = _reply(game, table, finer)
    return BestResponse(float(game.start @ gains), policy, gains)


def _reply(game: Game, opponent_policy: Floats, units: Units) -> tuple[Floats, Floats]:
    planner = _planner(game, units)
    if not planner.respond(game.rows, opponent_policy, tolerance=RESPONSE_AIM):
        raise Uncertified("the best response cannot be certified: its chain mixes too slowly for a game of this size")
    return units.zero + units.size * planner.tables.gains, planner.policy


class Exploitability:
    """Measures how far the first player's best reply to a policy beats the value, from the game's start."""

    def __init__(self, game: Game, solution: Solution) -> None:
        self._game = game
        self._solution = solution
        self._units = reward_units(game, solution.value)
        self._planner = _planner(game, self._units)
        self._resumable: Floats | None = None  # the guess at which the planner stands

    def first_guess(self) -> Floats:
        """A new guess of the reply's bias. It is all that `measure` carries from one policy to the next."""
        return self._solution.bias / (self._units.size or 1.0)

    def measure(self, policies: Floats, guess: Floats) -> Floats:
        """The exploitability of each policy [k, s, b], or NaN where it is not proved. `guess` is updated."""
        planner = self._planner
        rows = self._game.rows
        gains = np.empty(len(policies))
        done = 0
        while done < len(policies):
            if guess is not self._resumable:
                planner.start_from(guess)
            if len(found := planner.respond_to_each(rows, policies[done:], tolerance=CERTIFIED)):
                gains[done : done + len(found)] = found
                done = done + len(found)
                self._resumable = guess if planner.width <= CERTIFIED else None
            else:
                self._resumable = None
                planner.start_from(guess)
                proved = planner.respond(rows, policies[done], tolerance=CERTIFIED, enough=CERTIFIED)
                gains[done] = self._game.start @ planner.tables.gains if proved else np.nan
                done = done + 1
            guess[:] = planner.tables.bias if planner.width <= CERTIFIED else self.first_guess()
        return np.maximum(self._units.size * gains - (self._solution.value - self._units.zero), 0.0)
