"""`arena match`."""

import json
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from arena.cli.common import (
    AsJson,
    Commands,
    Exit,
    say,
    saying_when_compiling,
)
from arena.errors import InputError

_ENTRY = "A name, file.py:Name, or a name with parameters: name,key=value. With --from, a label."


def match(
    game: Annotated[str, typer.Argument(metavar="GAME", help=_ENTRY)],
    agent: Annotated[str, typer.Argument(metavar="AGENT", help="The same.")],
    opponent: Annotated[str, typer.Argument(metavar="OPPONENT", help="The same.")],
    horizon: Annotated[str | None, typer.Option(metavar="STEPS", help="[default: 100000]")] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="[default: 0]")] = None,
    repetition: Annotated[int, typer.Option(min=0, metavar="N", help="Counted from 0.")] = 0,
    seat: Annotated[int, typer.Option(min=1, max=2, metavar="1|2", help="The seat of AGENT.")] = 1,
    feedback: Annotated[
        str | None, typer.Option(metavar="full|bandit|uninformed", help="What AGENT is told. [default: full]")
    ] = None,
    run: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="With --from, an earlier run of the folder.")
    ] = None,
    store: Annotated[Path | None, typer.Option("--from", metavar="DIR", help="Replay from this tournament.")] = None,
    trace: Annotated[Path | None, typer.Option(metavar="FILE", help="Write each step as CSV; - for stdout.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Let --trace replace a file.")] = False,
    debug: Annotated[bool, typer.Option("--pdb", help="Open the debugger where an agent raises.")] = False,
    as_json: AsJson = False,
) -> None:
    """Play one match in this process, or replay a stored one."""
    from arena.match.faults import describe
    from arena.tournament.replay import find_match
    from arena.tournament.single import SingleMatch
    from arena.views.outcome import comparison, differs, outcome_record, show_outcome
    from arena.views.solution import showing_exploration
    from arena.views.trace import TraceFile

    options = {"horizon": horizon, "seed": seed, "feedback": feedback}
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    if store and given:
        raise InputError("--from takes the horizon, the seed and the feedback from the store")
    if run and not store:
        raise InputError("--run names a run of a tournament's folder. Give the folder with --from")
    arguments: dict[str, Any] = {"game": game, "agent": agent, "opponent": opponent} | given
    stored = None
    if store:
        arguments, stored = find_match(store, run, game, (agent, opponent), seat, repetition)
    try:
        with saying_when_compiling(), TraceFile(trace, force=force) if trace else nullcontext() as write:
            with showing_exploration():
                single = SingleMatch(**arguments, repetition=repetition, seat=seat)
            if write:
                write.with_done = single.game.round_length is not None
            outcome = single.play(write)
    except (Exception, SystemExit, KeyboardInterrupt) as error:  # the last shows where an agent hangs
        if isinstance(error, InputError) and not hasattr(error, "__notes__"):
            raise
        cause, _, traceback = describe(error)[1].partition("\n")
        say(traceback.rstrip() or "\n".join([cause, *getattr(error, "__notes__", ())]))
        if debug:
            import pdb

            pdb.post_mortem(error.__traceback__)
        raise typer.Exit(Exit.INTERRUPTED if isinstance(error, KeyboardInterrupt) else Exit.FAULTS) from None
    if as_json:
        print(json.dumps(outcome_record(outcome)))
    elif str(trace) != "-":
        show_outcome(f"{agent} against {opponent} on {game}", outcome)
    if stored:
        say(comparison(outcome, stored))
        if differs(outcome, stored):
            raise typer.Exit(Exit.FAULTS)


COMMANDS: Commands = {"match": match}
