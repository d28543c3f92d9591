"""Help for a plugin author's own tests: the checks of `arena check`, and a `Seat` to build an agent with."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from arena.authoring.conformance import Finding, examine_agent, examine_game
from arena.match.seat import Feedback, Seat
from arena.match.solved_game import SolvedGame
from arena.registry.entries import resolve
from arena.registry.games import draw_game, streams_of
from arena.registry.notation import as_table
from arena.registry.parameters import validate
from arena.solver.solution import solve_game
from arena.tournament.preflight import unplayed_seat
from arena.tournament.single import DEFAULT_HORIZON, SeatNumber

__all__ = ["Finding", "check_agent", "check_agent_on", "check_game", "seat"]


def seat(
    game: Any,
    *,
    seat: int = 1,
    horizon: int = DEFAULT_HORIZON,
    seed: int = 0,
    repetition: int = 0,
    sees: Iterable[str] = (),
    feedback: Feedback = "full",
) -> Seat:
    """The `Seat` that `arena.play` would build an agent with, for a unit test such as `MyAgent(seat("soccer"))`.

    `sees` is what the agent's class declares. An opponent's policy, if it is seen, is uniform.
    """
    entry = resolve("game", game, Path())
    number = validate(SeatNumber, seat, "seat")
    streams = streams_of(entry, seed, repetition)
    drawn = draw_game(entry, streams)[0]
    solved = SolvedGame(drawn, solve_game(drawn))
    return unplayed_seat(
        solved,
        number,
        frozenset(sees),
        horizon,
        streams.generator(f"agent {number}"),
        validate(Feedback, feedback, "feedback"),
    )


def check_agent(agent: Any, /, **parameters: Any) -> list[Finding]:
    """Raise AssertionError unless the agent plays legally and reproducibly. It is a class, a name or a table."""
    __tracebackhide__ = True
    return _assert_passed(examine_agent(as_table(agent) | parameters))


def check_agent_on(games: Any, agent: Any, /, **parameters: Any) -> list[Finding]:
    """Like `check_agent`, on a game or a list of games of your choice."""
    __tracebackhide__ = True
    return _assert_passed(examine_agent(as_table(agent) | parameters, games if isinstance(games, list) else [games]))


def check_game(game: Any, /, **parameters: Any) -> list[Finding]:
    """Raise AssertionError unless the game is valid, reproducible and has a certified value."""
    __tracebackhide__ = True
    return _assert_passed(examine_game(as_table(game) | parameters))


def _assert_passed(findings: Iterable[Finding]) -> list[Finding]:
    __tracebackhide__ = True
    found = list(findings)
    if failures := [finding for finding in found if finding.verdict == "FAIL"]:
        raise AssertionError("\n".join(map(str, failures)))
    return found
