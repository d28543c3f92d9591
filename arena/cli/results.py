"""`arena view`, `arena leaderboard`, `arena runs`, `arena export` and `arena report`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from arena.cli.common import Commands, Workers, say
from arena.errors import InputError

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The folder of a finished or running tournament.")]
Games = Annotated[list[str] | None, typer.Option(metavar="LABEL", help="Only this game. May be repeated.")]
Run = Annotated[int | None, typer.Option(metavar="N", help="An earlier run in DIR, from 1. [default: the last]")]
RegretKind = Annotated[
    Literal["denoised", "empirical"], typer.Option(help="The regret that worst cases, ranks and curves go by.")
]
RankBy = Annotated[
    Literal["worst_regret", "worst_regret_blind", "exploitability", "duality_gap"] | None,
    typer.Option(help="The figure that decides the ranks. [default: the spec's]"),
]


def leaderboard(
    folder: Folder,
    watch: Annotated[bool, typer.Option("--watch", help="First follow the tournament in the viewer.")] = False,
    sort: Annotated[
        str,
        typer.Option(
            metavar="COLUMN",
            help="rank, agent, average_reward, regret, worst_regret, worst_regret_blind, growth, rating, "
            "exploitability, duality_gap, cpu_seconds or a plugin's metric.",
        ),
    ] = "rank",
    regret: RegretKind = "denoised",
    rank_by: RankBy = None,
    game: Games = None,
    run: Run = None,
    head_to_head: Annotated[bool, typer.Option("--head-to-head", help="Add the agent-by-rival matrices.")] = False,
    curves: Annotated[bool, typer.Option("--curves", help="Add the regret curves.")] = False,
) -> None:
    """Show a tournament's standings."""
    from arena.views.leaderboard import Options, show
    from arena.views.live import follow

    if watch and run is not None:
        raise InputError("--watch follows the last run, so it cannot go with --run")
    options = Options(sort, regret, game or (), run, rank_by, details=True, head_to_head=head_to_head, curves=curves)
    if watch:
        follow(folder, options)
    show(folder, options)


def view(
    folder: Folder, regret: RegretKind = "denoised", rank_by: RankBy = None, game: Games = None, run: Run = None
) -> None:
    """Explore a tournament, from its standings down to one match."""
    from arena.views.follower import Follower
    from arena.views.leaderboard import Options
    from arena.views.viewer.app import view as show
    from arena.views.viewer.process import has_terminal

    follower = Follower(folder, Options(regret=regret, games=game or (), run=run, rank_by=rank_by))
    if not has_terminal():
        raise InputError("the viewer needs a terminal. For a pipe or a log, use `arena leaderboard`")
    show(follower)


def runs(folder: Folder) -> None:
    """List the runs that a folder holds."""
    from arena.views.leaderboard import show_runs

    show_runs(folder)


def export(
    folder: Folder,
    table: Annotated[
        str,
        typer.Argument(
            metavar="TABLE", help="leaderboard, overall, head_to_head, by_opponent, ratios, scaling, matches or curves."
        ),
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="A .csv, .json, .parquet, .md or .tex file; else stdout."),
    ] = None,
    form: Annotated[
        str | None,
        typer.Option("--format", metavar="FORMAT", help="csv, json, parquet, markdown or latex, whatever the suffix."),
    ] = None,
    columns: Annotated[str, typer.Option(metavar="A,B,...", help="Only these columns, with their intervals.")] = "",
    game: Games = None,
    pivot: Annotated[
        bool, typer.Option("--pivot", help="One figure, for agents by games, with the best in bold.")
    ] = False,
    across: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Pivot by this instead: opponent, agent or a swept column.")
    ] = None,
    to: Annotated[
        list[str] | None, typer.Option(metavar="AGENT", help="A baseline of the table ratios. May be repeated.")
    ] = None,
    intervals: Annotated[bool, typer.Option(help="Whether figures come with their intervals.")] = True,
    run: Run = None,
    regret: RegretKind = "denoised",
    rank_by: RankBy = None,
    force: Annotated[bool, typer.Option("--force", help="Replace FILE if it exists.")] = False,
) -> None:
    """Write one of a tournament's tables."""
    from arena.tables import load
    from arena.tables.export import export as write
    from arena.views.wording import count

    names = [name.strip() for name in columns.split(",") if name.strip()]
    results = load(folder, regret=regret, rank_by=rank_by, run=run, games=game or ())
    across = across or ("game" if pivot else None)
    rows = write(
        results, table, output, form=form, columns=names, across=across, to=to or (), intervals=intervals, force=force
    )
    if output is not None:
        say(f"Wrote {count(rows, 'row')} to {output}")


def report(
    folder: Folder,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", metavar="FOLDER", help="Where to write it; else DIR/report.")
    ] = None,
    width: Annotated[
        float, typer.Option(metavar="INCHES", help="Of the figures. One column of a paper is about 3.3.")
    ] = 6.75,
    regret: RegretKind = "denoised",
    rank_by: RankBy = None,
    game: Games = None,
    run: Run = None,
    agent: Annotated[
        str | None, typer.Option(metavar="LABEL", help="Only this agent's results, faults and output.")
    ] = None,
    workers: Workers = None,
    force: Annotated[bool, typer.Option("--force", help="Replace files that no earlier report wrote.")] = False,
) -> None:
    """Write a web page, with its figures as PDF and SVG."""
    from arena.text import printable
    from arena.views.report import report as write
    from arena.workers.machine import usable_cores

    page = write(
        folder,
        out,
        width=width,
        regret=regret,
        rank_by=rank_by,
        games=game or (),
        run=run,
        agent=agent,
        workers=workers or usable_cores(),
        force=force,
    )
    typer.echo(printable(str(page)))


COMMANDS: Commands = {"view": view, "leaderboard": leaderboard, "runs": runs, "export": export, "report": report}
