"""A solved game, for people and as JSON."""

import math
import sys
import textwrap
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from typing import Any

import numpy as np
from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.status import Status

from arena.arrays import Floats, Mask
from arena.game.model import Game
from arena.game.walk import exploring
from arena.solver.accuracy import Doubts, doubts
from arena.solver.diameter import Diameter
from arena.solver.solution import Solution, reward_units
from arena.text import printable
from arena.views.terminal import open_console, plain

_LINES = 10  # of policy, so that the whole fits a small terminal
_ACTIONS = 6  # in one mixed strategy
_NEGLIGIBLE = 1e-9  # a probability that is rounding error
_MARGIN = 13
_DIGITS = 12  # the most that are shown

_Label = Callable[[int, int], str]  # of an action in a state


@contextmanager
def showing_exploration() -> Iterator[None]:
    """On a terminal, show the progress of any game that takes over a second to make from its rules."""
    status = Status("", console=Console(stderr=True))
    due: float | None = None

    def report(visited: int, found: int) -> None:
        nonlocal due
        now = time.monotonic()
        if due is None:
            due = now + 1
        if visited == found:
            due = None
            status.stop()
        elif now > due:
            due = now + 0.1
            status.update(f"Making the game: {visited:,} of the {found:,} states found so far")
            status.start()

    try:
        with exploring(report) if sys.stderr.isatty() else nullcontext():
            yield
    finally:
        status.stop()


def solution_record(game: Game, solution: Solution, diameters: Sequence[Diameter]) -> dict[str, Any]:
    """Everything, at full precision."""
    return {
        "name": game.name,
        "value": solution.value,
        "lower": solution.lower,
        "upper": solution.upper,
        "round_value": solution.round_value,
        "round_length": solution.round_length,
        "deadline": game.deadline,
        "discount": game.discount,
        "span": solution.span,
        "diameter": [
            {
                "seat": seat,
                "finite": found.denial is None,
                "steps": found.steps,
                "exact": found.exact,
                "denial": found.denial._asdict() if found.denial else None,
            }
            for seat, found in enumerate(diameters, 1)
        ],
        "states": [game.state_label(state) for state in range(game.n_states)],
        "actions": [game.action_label(action) for action in range(game.n_actions)],
        "opponent_actions": [game.opponent_action_label(action) for action in range(game.n_opponent_actions)],
        "own_actions": _own_labels(game.file_details.own_actions, game.action_label, game.legal),
        "own_opponent_actions": _own_labels(
            game.file_details.own_opponent_actions, game.opponent_action_label, game.opponent_legal
        ),
        "skipped_columns": game.file_details.skipped_columns,
        "start": game.start.tolist(),
        "round_values": None if solution.round_values is None else solution.round_values.tolist(),
        "bias": solution.bias.tolist(),
        "policy": solution.policy.tolist(),
        "opponent_policy": solution.opponent_policy.tolist(),
    }


def _own_labels(own: object, label: _Label, legal: Mask) -> list[list[str]] | None:
    return [[label(a, s) for a in range(legal[s].sum())] for s in range(len(legal))] if own else None


def show_solution(game: Game, solution: Solution, diameters: Sequence[Diameter], *, title: str, full: bool) -> None:
    """Print the value, its certificate, the diagnosis and the policies, which are cut short unless `full`."""
    console = open_console()
    varying = "" if game.legal.all() and game.opponent_legal.all() else ", not all legal in every state"
    size = f"{game.n_states:,} state{'s' * (game.n_states > 1)}, {game.n_actions}x{game.n_opponent_actions} actions"
    console.print(plain(title, "bold") + plain(f": {size}{varying}"), end="\n\n")
    doubt = doubts(game, solution)
    for name, fact in _facts(game, solution, doubt, diameters):
        wrapped = textwrap.wrap(printable(fact), max(console.width - _MARGIN, 20))
        console.out(name.ljust(_MARGIN), style="dim", end="")
        console.out(f"\n{' ' * _MARGIN}".join(wrapped))
    console.print()
    header, *lines = _policies(game, solution, doubt, console.width, full=full)
    console.out(header, style="dim")
    console.out("\n".join(lines))


def _facts(game: Game, solution: Solution, doubt: Doubts, diameters: Sequence[Diameter]) -> Iterator[tuple[str, str]]:
    size = reward_units(game, solution.value).size
    if (length := solution.round_length) is not None:
        clock = f"deadline {game.deadline:,}" if game.deadline else f"discount {game.discount:.15g}"
        if game.left_out:
            clock = "a deadline by which play has all but surely ended"
        steps = _certain(length, doubt.round_length, digits=6, grouping=",")
        worth = _certain_or_range(length * solution.value, doubt.round_value, size)
        yield "Round value", f"{worth} a round to seat 1"
        yield "Round", f"{steps} step{'s' * (length != 1)}{' on average' * (not game.deadline)} ({clock})"
    yield "Value J", f"{_certain(solution.value, doubt.value)} a step to seat 1"
    lower = _outward(solution.lower, 10 * doubt.value, ROUND_FLOOR)
    upper = _outward(solution.upper, 10 * doubt.value, ROUND_CEILING)
    yield "Certificate", f"{lower} ≤ J ≤ {upper}, from every state"
    if game.n_states > 1:
        firsts = np.flatnonzero(game.start)
        one_of = f'one of {len(firsts):,} states, such as "{game.state_label(int(game.start.argmax()))}"'
        yield "Start", one_of if len(firsts) > 1 else f'state "{game.state_label(int(firsts[0]))}"'
    if skipped := game.file_details.skipped_columns:
        names = ", ".join(f'"{name}"' if name else "one without a name" for name in skipped)
        yield "Skipped", f"as notes, the column{'s' * (len(skipped) > 1)} {names}"
    yield "Span H", _certain_or_range(solution.span, doubt.bias, size, digits=6)
    if not diameters:
        return
    first, second = (_diagnosis(game, found) for found in diameters)
    yield "Diameter", f"both seats: {first}" if first == second else f"seat 1: {first}"
    if first != second:
        yield "", f"seat 2: {second}"


def _diagnosis(game: Game, found: Diameter) -> str:
    if found.denial:
        source, target = map(game.state_label, found.denial)
        return f'infinite, so outside the regret theorem. From state "{source}" the opponent can deny state "{target}"'
    if found.steps is None:
        return "finite; D is too costly to compute"
    if found.exact:
        return f"finite, D = {_certain(found.steps, 1e-6 * found.steps, digits=6, grouping=',')}"
    return f"finite, D ≥ {_outward(found.steps, 1e-5 * found.steps, ROUND_FLOOR)} (D itself is too costly to compute)"


def _outward(bound: float, doubt: float, rounding: str) -> str:
    """A bound, rounded in the direction that keeps it true to the first decimal place that exceeds the doubt."""
    if doubt > 0:
        bound = float(Decimal(repr(bound)).quantize(Decimal(1).scaleb(math.ceil(math.log10(doubt))), rounding))
    return f"{bound + 0.0:.15g}"


def _certain(number: float, doubt: float, *, digits: int = _DIGITS, grouping: str = "") -> str:
    """The number to the last decimal place at which everything within the doubt rounds alike."""
    if not doubt < abs(number):
        return "0"
    places = digits - 1 - math.floor(math.log10(abs(number)))
    while round(float(number - doubt), places) != round(float(number + doubt), places):
        places -= 1
    number = round(float(number), places)
    if places < 0 and number:  # zeros that only fill places would pass for digits
        digits = max(math.floor(math.log10(abs(number))) + 1 + places, 1)
    return f"{number + 0.0:{grouping}.{digits}g}"


def _certain_or_range(number: float, doubt: float, size: float, *, digits: int = _DIGITS) -> str:
    """Like `_certain`, but with no certain digit it is 0 only if the doubt is slight beside the rewards."""
    shown = _certain(number, doubt, digits=digits)
    if shown == "0" and doubt > 1e-6 * size:
        low = _outward(float(number - doubt), doubt / 10, ROUND_FLOOR)
        high = _outward(float(number + doubt), doubt / 10, ROUND_CEILING)
        return f"{low} to {high}"
    return shown


def _policies(game: Game, solution: Solution, doubt: Doubts, width: int, *, full: bool) -> list[str]:
    """A header, and a line for each state if they fit the width, else three. The start comes first."""
    states = range(game.n_states) if full else np.argsort(-game.start, kind="stable")[:_LINES].tolist()
    most = None if full else _ACTIONS
    size = reward_units(game, solution.value).size
    measure = "bias" if solution.round_values is None else "round value"
    worth = solution.bias if solution.round_values is None else solution.round_values
    worth_doubt = doubt.bias if solution.round_values is None else doubt.round_value
    header = ("state", measure, "seat 1 plays", "seat 2 plays")
    rows = [
        (
            printable(game.state_label(state)),
            _certain_or_range(worth[state], worth_doubt, size, digits=6),
            _mix(solution.policy[state], game.action_label, state, most),
            _mix(solution.opponent_policy[state], game.opponent_action_label, state, most),
        )
        for state in states
    ]
    sizes = [max(map(cell_len, column)) for column in zip(header, *rows, strict=True)]
    if sum(sizes) + 6 <= width:
        lines = [
            f"{set_cell_size(state, sizes[0])}  {bias:>{sizes[1]}}  {set_cell_size(first, sizes[2])}  {second}"
            for state, bias, first, second in (header, *rows)
        ]
    else:
        rows = rows if full else rows[: _LINES // 3]
        lines = [
            f"{state} ({measure} {bias})\n  seat 1  {first}\n  seat 2  {second}" for state, bias, first, second in rows
        ]
        lines.insert(0, "state, and what each seat plays in it")
    if len(rows) < game.n_states:
        lines.append(f"... and {game.n_states - len(rows):,} more. See them with --all or --json.")
    return lines


def _mix(chances: Floats, label: _Label, state: int, most: int | None) -> str:
    """A pure strategy's action, or a mixed one's actions with their chances."""
    played = np.flatnonzero(chances > _NEGLIGIBLE).tolist()
    if len(played) == 1:
        return printable(label(played[0], state))
    shown = sorted(sorted(played, key=lambda action: -chances[action])[:most])
    more = f" and {len(played) - len(shown)} more (see --all)" if len(shown) < len(played) else ""
    return printable(", ".join(f"{label(action, state)}: {100 * chances[action]:.3g}%" for action in shown)) + more
