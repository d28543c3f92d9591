"""The list of subcommands."""

from typing import Annotated

import typer

from arena.cli import authoring, match, results, search, sharing, solve, tournament

app = typer.Typer(
    help="Tournaments for agents that learn to play unknown two-player zero-sum stochastic games.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"arena {version('markov-arena')}")
        raise typer.Exit


@app.callback()
def _root(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


for module in (tournament, match, results, sharing, solve, search, authoring):
    for name, command in module.COMMANDS.items():
        app.command(name)(command)
