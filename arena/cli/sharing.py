"""`arena verify`, `arena merge` and `arena benchmark`."""

import json
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from arena.cli.common import AsJson, Commands, Exit, Workers, say, saying_when_compiling, stopping_with
from arena.text import printable


def verify(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder of a tournament.")],
    sample: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="At least this many. [default: each entry on each game]")
    ] = None,
    run: Annotated[int | None, typer.Option(metavar="N", help="An earlier run in DIR. [default: the last]")] = None,
    workers: Workers = None,
    as_json: AsJson = False,
) -> None:
    """Play a sample of the stored matches again, and compare."""
    with stopping_with("Interrupted."), saying_when_compiling() as say_compiling:
        from arena.sharing.verify import verify as play_again
        from arena.views.verification import lines, records
        from arena.workers.backend import Backend

        backend = Backend(workers, fresh_process=True)
        found = play_again(folder, sample, run, backend, lambda update: update.compiling and say_compiling())
    print(json.dumps(records(found), indent=2) if as_json else "\n".join(map(printable, lines(found))))
    raise typer.Exit(Exit.DONE if all(replayed.is_same for replayed in found.replays) else Exit.FAULTS)


def merge(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Folders of results, which are only read.")],
    out: Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="The new folder.")],
) -> None:
    """Make one folder of results from several."""
    from arena.sharing.merge import SPEC
    from arena.sharing.merge import merge as write
    from arena.views.merging import lines

    print("\n".join(map(printable, lines(write(folders, out), out / SPEC))))


def benchmark(
    agents: Annotated[list[str], typer.Argument(metavar="AGENT...", help="A name, file.py:Name, or name,key=value.")],
    suite: Annotated[
        str, typer.Option(metavar="NAME", help="poster-1, rounds-1, unseen-1, or one that a plugin offers.")
    ] = "poster-1",
    repetitions: Annotated[int | None, typer.Option(min=1, metavar="N", help="Fewer, for a first look.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder for results. [default: runs/<the suite>]")
    ] = None,
    workers: Workers = None,
) -> None:
    """Play only these agents, and place them among a suite's stored results."""
    farewell = "Interrupted. Finished matches are kept: run the same command again to resume."
    with stopping_with(farewell), saying_when_compiling() as say_compiling:
        from arena.sharing.benchmark import benchmark as play_suite
        from arena.views.dry_run import play_into
        from arena.workers.backend import Backend

        play = partial(play_into, backend=Backend(workers, fresh_process=True), on_compiling=say_compiling)
        name, folder, labels = play_suite(suite, agents, repetitions, out, play)
    from arena.tables.benchmark import Benchmark

    say(f"Results are in {folder}, and `arena view` explores them.")
    found = Benchmark(name, folder, labels)
    print("\n".join(map(printable, found.lines())))
    raise typer.Exit(Exit.FAULTS if found.places.faults.any() else Exit.DONE)


COMMANDS: Commands = {"benchmark": benchmark, "merge": merge, "verify": verify}
