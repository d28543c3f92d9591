"""`arena list`, `arena check` and `arena new`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from arena.cli.common import AsJson, Commands, Exit, say, saying_when_compiling
from arena.errors import InputError
from arena.text import printable


def list_plugins(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="A name or file.py:Name, for its manual.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show the installed agents, games and metrics."""
    from arena.registry.catalogue import describe_plugin, look_up
    from arena.registry.plugins import installed
    from arena.views.catalogue import show_list, show_page

    pages = [describe_plugin(plugin) for plugin in (look_up(name) if name else installed().plugins)]
    if as_json and name:
        print(json.dumps(pages[0] if len(pages) == 1 else pages, indent=2))
    elif as_json:
        kinds = {f"{kind}s": [page for page in pages if page["kind"] == kind] for kind in ("agent", "game", "metric")}
        print(json.dumps(kinds | {"problems": installed().problems}, indent=2))
    elif name:
        for page in pages:
            show_page(page)
    else:
        show_list(pages)
    for problem in [] if name else installed().problems:
        say(f"Not loaded: {problem}")


def check(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A name, file.py:Name, or name,key=value.")],
    game: Annotated[
        list[str] | None,
        typer.Option(metavar="GAME", help="Try an agent on this game, not the trial games. Repeatable."),
    ] = None,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", help="For one call into the plugin.")] = 30,
) -> None:
    """Test that an agent or a game keeps the rules."""
    from arena.authoring.conformance import examine_agent, examine_game
    from arena.registry.catalogue import look_up
    from arena.registry.entries import is_game_file
    from arena.registry.notation import as_table

    use = as_table(name)["use"]
    is_game = is_game_file(use, Path()) or look_up(use)[0].kind == "game"
    if is_game and game:
        raise InputError(f"--game is for checking an agent, and {use} is a game")
    passed = True
    with saying_when_compiling():
        for finding in (
            examine_game(name) if is_game else examine_agent(name, game or (), timeout=timeout, fresh_process=True)
        ):
            print(printable(str(finding), lines=True), flush=True)
            passed &= finding.verdict != "FAIL"
    raise typer.Exit(Exit.DONE if passed else Exit.FAULTS)


def new(name: Annotated[Path, typer.Argument(metavar="NAME", help="The package's name, and its new folder.")]) -> None:
    """Start a plugin package: an agent, a game, a metric, a spec and tests."""
    import shlex

    from arena.authoring.scaffold import write_package

    files = write_package(name)
    print("\n".join(printable(f"wrote {file}") for file in files))
    steps = [f"cd {shlex.quote(str(name))}", 'pip install -e ".[test]"', "pytest", "arena tournament tournament.toml"]
    print("\nNext, in this environment:", *map(printable, steps), sep="\n  ")


COMMANDS: Commands = {"check": check, "new": new, "list": list_plugins}
