"""`arena verify`, `arena merge` and `arena benchmark`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from arena.cli.common import AsJson, Commands, Exit, Workers, saying_when_compiling, stopping_with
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
        from arena.tournament.verify import verify as play_again
        from arena.views.verification import lines, records
        from arena.workers.backend import Backend

        backend = Backend(workers, fresh_process=True)
        found = play_again(folder, sample, run, backend, lambda update: update.compiling and say_compiling())
    print(json.dumps(records(found), indent=2) if as_json else "\n".join(map(printable, lines(found))))
    raise typer.Exit(Exit.DONE if all(replayed.is_same for replayed in found.replays) else Exit.FAULTS)


COMMANDS: Commands = {"verify": verify}
