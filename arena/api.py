"""The Python twins of the commands."""

import os
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from arena.match.outcome import Outcome
from arena.match.seat import Feedback, Step
from arena.parameters import Count
from arena.registry.games import make_game
from arena.registry.parameters import validate
from arena.solver.solution import Solution, solve_game
from arena.tournament.preflight import prepare
from arena.tournament.single import DEFAULT_HORIZON, SingleMatch
from arena.tournament.spec import SpecSource, read_spec
from arena.workers.backend import Backend

if TYPE_CHECKING:
    from arena.tables import Results
    from arena.tables.benchmark import Benchmark


def solve(game: Any, *, seed: int = 0, repetition: int = 0) -> Solution:
    """The certified value, bias and maximin policies of a Game, or of a game's name, file or table."""
    return solve_game(make_game(game, seed, repetition))


def play(
    game: Any,
    agent: Any,
    opponent: Any,
    *,
    horizon: int = DEFAULT_HORIZON,
    seed: int = 0,
    repetition: int = 0,
    seat: int = 1,
    feedback: Feedback = "full",
    opponent_feedback: Feedback = "full",
    checkpoints: int = 100,
    metrics: list[Any] | None = None,
    trace: Callable[[Step], object] | None = None,
    explain: bool = False,
) -> Outcome:
    """Play one match here and now, with the numbers that it would have in a tournament.

    Each of the first three is an entry as in a spec, or the Game or class itself. `agent` takes `seat`, and is
    told only what `feedback` allows.
    `trace` is called with each step, from the agent's side. An agent's exception is raised as it is.
    With `explain`, `outcome.states` is kept from this match, and not found by playing it again.
    """
    settings: dict[str, Any] = {"horizon": horizon, "seed": seed, "checkpoints": checkpoints, "feedback": feedback}
    sides: dict[str, Any] = {"seat": seat, "opponent_feedback": opponent_feedback}
    return SingleMatch(game, agent, opponent, repetition=repetition, metrics=metrics, **sides | settings).play(
        trace, explain=explain
    )


def run(
    spec: SpecSource,
    out: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    *,
    client: Any = None,
    keep_going: bool = False,
) -> "Results":
    """Play a tournament, or go on with it, and return its results.

    spec      A TOML file, or a dict of the same form, whose entries may also be classes, functions and Games.
    out       The folder of its store. By default `runs/<the file's stem>`, or `runs/tournament` for a dict.
    workers   The number of processes. By default, one for each core.
    client    A Dask client, or its scheduler's address, to play on a cluster instead.
    keep_going  List an entry that cannot be loaded as faulted, and play the rest.

    Bad input raises `InputError`. A fault does not: it is warned of, and shows in `Results.matches`.
    """
    from arena.tournament.runner import default_folder
    from arena.views.dry_run import play_into
    from arena.views.solution import showing_exploration

    with showing_exploration():
        backend = Backend(workers, client)
        tournament = prepare(read_spec(spec, keep_going=keep_going))
    folder = default_folder(tournament) if out is None else Path(out)
    screen = play_into(tournament, folder, backend, lambda: None)
    if faults := screen.scores.faults:
        warnings.warn(f"{len(faults):,} of the matches faulted, the first with: {faults[0].cause}", stacklevel=2)
    from arena.tables import load

    return load(folder)


def attack(
    spec: SpecSource,
    *,
    sees: str = "history",
    budget: int = 30,
    agents: Sequence[str] = (),
    only: Sequence[str] = (),
    workers: int | None = None,
    client: Any = None,
) -> list[dict[str, Any]]:
    """Search for the opponent that causes the most regret. Returns what `arena attack --json` prints."""
    from arena.views.search import search_records

    return search_records("attack", spec, Backend(workers, client), sees=sees, budget=budget, agents=agents, only=only)


def tune(
    spec: SpecSource, *, budget: int = 60, agents: Sequence[str] = (), workers: int | None = None, client: Any = None
) -> list[dict[str, Any]]:
    """Search for each agent's best parameters against the spec's opponents. Returns what `arena tune --json` prints."""
    from arena.views.search import search_records

    return search_records("tune", spec, Backend(workers, client), budget=budget, agents=agents)


def verify(
    folder: str | os.PathLike[str], sample: int | None = None, *, run: int | None = None, workers: int | None = None
) -> list[dict[str, Any]]:
    """Play stored matches again: each entry on each game, and at least `sample` in all.

    Returns what `arena verify --json` prints, in which `same` says whether a match is the stored one, bit for bit.
    """
    from arena.sharing.verify import verify as play_again
    from arena.views.verification import records

    return records(
        play_again(Path(folder), validate(Count | None, sample, "sample"), run, Backend(workers), lambda _: None)
    )


def merge(folders: Sequence[str | os.PathLike[str]], out: str | os.PathLike[str]) -> "Results":
    """Make one new folder from several. The same seed gives more agents, and other seeds give more repetitions."""
    from arena.sharing.merge import merge as write
    from arena.tables import load

    write([Path(folder) for folder in ([folders] if isinstance(folders, str) else folders)], Path(out))
    return load(out)


def benchmark(
    agents: Any,
    *,
    suite: str = "poster-1",
    repetitions: int | None = None,
    out: str | os.PathLike[str] | None = None,
    workers: int | None = None,
) -> "Benchmark":
    """Play an entry or a list of entries under a suite's spec, and place them among its stored results.

    `out` is an ordinary folder of results, by default `runs/<the suite>`.
    """
    from arena.sharing.benchmark import benchmark as play_suite
    from arena.tables.benchmark import Benchmark
    from arena.views.dry_run import play_into

    entries = list(agents) if isinstance(agents, list | tuple) else [agents]
    count = validate(Count | None, repetitions, "repetitions")
    play_there = partial(play_into, backend=Backend(workers), on_compiling=lambda: None)
    return Benchmark(*play_suite(suite, entries, count, None if out is None else Path(out), play_there))
