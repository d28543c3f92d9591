"""`arena tournament`."""

from pathlib import Path
from typing import Annotated

import typer

from arena.cli.common import (
    Commands,
    Exit,
    Scheduler,
    SpecPath,
    Workers,
    say,
    saying_when_compiling,
    stopping_with,
)


def tournament(
    spec: SpecPath,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder for results. [default: runs/<the spec's stem>]")
    ] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would be played and reused.")] = False,
    keep_going: Annotated[
        bool, typer.Option("--keep-going", help="List an entry that cannot be loaded as faulted, and play the rest.")
    ] = False,
) -> None:
    """Play a tournament, or resume or extend it."""
    with stopping_with("Interrupted. Finished matches are kept: run the same command again to resume."):
        from arena.store.files import LOG
        from arena.tournament.preflight import prepare
        from arena.tournament.runner import default_folder, open_run
        from arena.tournament.spec import read_spec
        from arena.views.dry_run import play_with_screen, show_dry_run
        from arena.views.leaderboard import show
        from arena.views.solution import showing_exploration
        from arena.workers.backend import Backend

        backend = Backend(workers, scheduler, fresh_process=True)
        with saying_when_compiling() as say_compiling, showing_exploration():
            prepared = prepare(read_spec(spec, keep_going=keep_going))
        folder = out or default_folder(prepared)
        printed = _size(folder / LOG)
        with open_run(prepared, folder, backend, say_compiling) as run:
            if dry_run:
                show_dry_run(run)
                return
            screen = play_with_screen(run)
        output = f" What the plugins printed is in {folder / LOG}." if _size(folder / LOG) > printed else ""
        say(f"Results are in {folder}, and `arena view` explores them.{output}")
        show(folder, scores=screen.scores)
    raise typer.Exit(Exit.FAULTS if screen.scores.faults else Exit.DONE)


def _size(path: Path) -> int:
    return path.stat().st_size if path.is_file() else 0


COMMANDS: Commands = {"tournament": tournament}
