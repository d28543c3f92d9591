"""The finite-diameter assumption of the regret theorems, for each seat.

D is the most expected steps that a seat needs to get from one state to another, against the stationary
policy of the opponent that delays it most. It is finite exactly when there is no trap: no proper set of states
in each of which the opponent has an action that keeps play inside the set, whatever the seat does.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from arena.arrays import Indices, Ints, Mask, Rows
from arena.compiled.kernel import unchecked
from arena.game.model import Game
from arena.solver.planner import Planner

ACCURACY = 1e-6  # relative

_BUDGET = 50_000_000  # states to solve for x the size of the game
_SAMPLE = 16  # states to solve for when not all can be
_FAILURES = 3  # at which to stop trying


class Denial(NamedTuple):
    """From `source`, the opponent can see to it that `target` is never reached."""

    source: int
    target: int


@dataclass(frozen=True)
class Diameter:
    """One seat's diameter. It is finite unless there is a `denial`.

    `steps` is D if `exact`, and otherwise a lower bound on it, or None if not even that could be had.
    """

    denial: Denial | None = None
    steps: float | None = None
    exact: bool = False


def theorem_notes(game: Game, both_seats: bool) -> list[str]:
    """What a tournament's header says of a game whose diameter is infinite for a seat that is scored."""
    if game.round_length is not None:  # regret over rounds has theorems of its own, which need no diameter
        return []
    seats = (1, 2) if both_seats else (1,)
    denied = [seat for seat in seats if find_denial(game, seat)]
    if not denied:
        return []
    whose = "" if len(denied) == len(seats) else f" for seat {denied[0]}"
    return [
        f"The diameter is infinite{whose}: play can be kept away from some state. "
        "So the theorems that bound regret do not apply."
    ]


def diameter(game: Game, seat: int) -> Diameter:
    """Whether the diameter is finite for seat 1 or 2, which is always settled, and its size where affordable."""
    if denial := find_denial(game, seat):
        return Diameter(denial)
    if game.n_states == 1:
        return Diameter(steps=0.0, exact=True)
    affordable = _BUDGET // (len(game.rows.weights) + 10 * game.rewards.size)
    if not affordable:
        return Diameter()
    view = game if seat == 1 else game.mirror()
    planner = Planner(view)
    rarest_first = np.argsort(np.bincount(view.rows.states, view.rows.weights, view.n_states), kind="stable")
    targets = rarest_first if affordable >= game.n_states else rarest_first[: min(affordable, _SAMPLE)]
    times: list[float] = []
    for tried, ranks in enumerate(_approaches(view, targets)):
        if tried - len(times) == _FAILURES:
            break
        if (time := _longest_journey(planner, view.rows, ranks)) is not None:
            times.append(time)
    return Diameter(steps=max(times, default=None), exact=len(times) == game.n_states)


def _longest_journey(planner: Planner, rows: Rows, ranks: Ints) -> float | None:
    """The most expected steps from any state to the target, which has rank 0; None if not proved to ACCURACY.

    Make the target absorbing, and pay 1 there and nothing elsewhere. Then J = 1, and the bias of a state falls
    short of the target's by the steps between them. If no step can be made to raise a bias h by more than
    `upper` in expectation, the journey takes at least sp(h) / upper steps; likewise at most sp(h) / lower.
    """
    tables = planner.tables
    per_state = planner.tables.q[0].size
    target = int(ranks.argmin())
    states = rows.states.copy()
    states[rows.starts[target * per_state] : rows.starts[(target + 1) * per_state]] = target
    tables.bias[:] = -ranks  # the first greedy policy then heads for the target
    tables.rewards[:] = 0.0
    tables.rewards[target] = 1.0
    if not planner.solve(rows._replace(states=states).frozen(), tolerance=ACCURACY, aim=1e-12):
        return None
    return float(tables.bias[target] - tables.bias.min()) / planner.upper


class _Search(NamedTuple):
    """A choice is a state and one of the opponent's actions in it, numbered s * width + action."""

    width: int
    options: Ints  # each state's number of legal choices
    starts: Ints  # `choices[starts[s]:starts[s + 1]]` can lead to s
    choices: Indices
    leaked: Ints  # for each choice, the last target that it was found to risk
    counted: Ints  # for each state, the last target that `safe` was counted for
    safe: Ints  # how many of its choices do not risk that target
    queue: Ints
    undeniable: Mask


def find_denial(game: Game, seat: int) -> Denial | None:
    """A state that seat 1 or 2 can be denied, or None if its diameter is finite."""
    if len(game.rows.states) == game.n_states * int(game.playable.sum()):
        return None  # every joint action can lead anywhere
    search = _new_search(game, seat)
    # Each search stops at the first state that an earlier one has cleared. In a random order weighted by
    # inflow, all of them together cost about log S passes over the transitions, however states are numbered.
    inflow = np.maximum(np.diff(search.starts), 1e-9)
    target = _first_denied(search, np.argsort(np.random.default_rng(0).exponential(size=game.n_states) / inflow))
    if target < 0:
        return None
    trapped = np.flatnonzero((search.counted != target) | (search.safe > 0))
    return Denial(int(trapped[game.start[trapped].argmax()]), int(target))


def _approaches(game: Game, targets: Ints) -> Iterator[Ints]:
    """For each of these different targets, which the first seat cannot be denied, a rank for every state.

    The target's is 0, and from any other state the seat has a chance of a lower rank whatever the opponent does.
    """
    search = _new_search(game, 1)
    for target in targets:
        _spreads_everywhere(search, target)
        yield np.argsort(search.queue)


def _new_search(game: Game, seat: int) -> _Search:
    n_states = game.n_states
    rows = game.rows
    legal = game.opponent_legal if seat == 1 else game.legal
    search = _Search(
        width=legal.shape[1],
        options=legal.sum(axis=1, dtype=np.int64),
        starts=np.cumsum(np.bincount(rows.states, minlength=n_states + 1)),
        choices=np.empty(len(rows.states), np.uint32),
        leaked=np.full(legal.size, -1),
        counted=np.full(n_states, -1),
        safe=np.zeros(n_states, np.int64),
        queue=np.zeros(n_states, np.int64),
        undeniable=np.zeros(n_states, np.bool_),
    )
    _reverse(search, rows, game.n_actions, game.n_opponent_actions, seat)
    return search


@unchecked
def _reverse(search: _Search, rows: Rows, n_actions: int, n_opponent_actions: int, seat: int) -> None:
    """List the choices that lead to each state. `starts` comes in holding where each list ends."""
    i = 0
    for s in range(len(search.options)):
        for a in range(n_actions):
            for b in range(n_opponent_actions):
                for k in range(rows.starts[i], rows.starts[i + 1]):
                    search.starts[rows.states[k]] -= 1
                    search.choices[search.starts[rows.states[k]]] = s * search.width + (b if seat == 1 else a)
                i += 1


@unchecked
def _first_denied(search: _Search, targets: Ints) -> int:
    for target in targets:
        if not _spreads_everywhere(search, target):
            return int(target)
        search.undeniable[target] = True
    return -1


@unchecked
def _spreads_everywhere(search: _Search, target: int) -> bool:
    """Grow the set of states in which every choice risks the target. What it never takes in is a trap."""
    search.queue[0] = target
    search.counted[target] = target
    search.safe[target] = 0
    done = 0
    found = 1
    while done < found:
        state = search.queue[done]
        done += 1
        for k in range(search.starts[state], search.starts[state + 1]):
            choice = np.int64(search.choices[k])
            if search.leaked[choice] == target:
                continue
            search.leaked[choice] = target
            s = choice // search.width
            if search.counted[s] != target:
                search.counted[s] = target
                search.safe[s] = search.options[s]
            search.safe[s] -= 1
            if search.safe[s] == 0:
                if search.undeniable[s]:
                    return True
                search.queue[found] = s
                found += 1
    return found == len(search.options)
