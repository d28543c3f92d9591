"""`arena match`."""

import json
import sys
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from arena.cli.common import (
    AsJson,
    Commands,
    Exit,
    say,
    saying_when_compiling,
)
from arena.errors import InputError

if TYPE_CHECKING:
    from arena.match.outcome import Outcome
    from arena.tournament.single import SingleMatch
    from arena.views.trace import TraceFile

_ENTRY = "A name, file.py:Name, or a name with parameters: name,key=value. With --from, a label."


def match(
    game: Annotated[str, typer.Argument(metavar="GAME", help=_ENTRY)],
    agent: Annotated[str, typer.Argument(metavar="AGENT", help="The same, or human, to play with the keys.")],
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
    explain: Annotated[bool, typer.Option("--explain", help="Split the regret by state and phase.")] = False,
    pooled: Annotated[bool, typer.Option("--pooled", help="Explain with a deadline's stages pooled.")] = False,
    show: Annotated[bool, typer.Option("--show", help="Watch the match.")] = False,
    trace: Annotated[Path | None, typer.Option(metavar="FILE", help="Write each step as CSV; - for stdout.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Let --trace replace a file.")] = False,
    debug: Annotated[bool, typer.Option("--pdb", help="Open the debugger where an agent raises.")] = False,
    as_json: AsJson = False,
) -> None:
    """Play one match in this process, or replay a stored one."""
    from arena.loading.imports import NotImported
    from arena.match import human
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
        try:
            arguments, stored = find_match(store, run, game, (agent, opponent), seat, repetition)
        except NotImported as error:  # the code no longer gives the stored match
            say(str(error))
            raise typer.Exit(Exit.FAULTS) from None
    is_played = not store and human.NAME in (agent, opponent)
    if is_played:
        if agent == opponent:
            raise InputError("only one side can be human. Name an agent for the other")
        if opponent == human.NAME:  # a person is shown their own side
            agent, opponent = opponent, agent
            seat = 3 - seat
            arguments["opponent_feedback"] = arguments.pop("feedback", "full")
        arguments = {"horizon": human.HORIZON} | arguments | {"agent": human.Human, "opponent": opponent}
    if (show or is_played) and (str(trace) == "-" or not (sys.stdin.isatty() and sys.stderr.isatty())):
        needs = "human" if is_played else "--show"
        raise InputError(f"{needs} needs a terminal to itself. To keep the steps, give --trace a file")
    explain |= pooled
    title = f"{agent} against {opponent} on {game}"
    try:
        with saying_when_compiling(), TraceFile(trace, force=force) if trace else nullcontext() as write:
            with showing_exploration():
                single = SingleMatch(**arguments, repetition=repetition, seat=seat)
            play = _player(single, write, explain)
            outcome = _watch(single, play, (title, agent, opponent), is_played) if show or is_played else play()
    except (Exception, SystemExit, KeyboardInterrupt) as error:  # the last shows where an agent hangs
        if isinstance(error, typer.Exit | InputError) and not hasattr(error, "__notes__"):
            raise
        cause, _, traceback = describe(error)[1].partition("\n")
        say(traceback.rstrip() or "\n".join([cause, *getattr(error, "__notes__", ())]))
        if debug:
            import pdb

            pdb.post_mortem(error.__traceback__)
        raise typer.Exit(Exit.INTERRUPTED if isinstance(error, KeyboardInterrupt) else Exit.FAULTS) from None
    if outcome is None:
        return
    record = outcome_record(outcome, explain=explain and (as_json or str(trace) != "-"), pooled=pooled)
    if as_json:
        print(json.dumps(record))
    elif str(trace) != "-":
        show_outcome(title, outcome, record, is_played=is_played)
    if stored:
        say(comparison(outcome, stored))
        if differs(outcome, stored):
            raise typer.Exit(Exit.FAULTS)


def _player(single: "SingleMatch", trace: "TraceFile | None", explain: bool) -> "partial[Outcome]":
    game = single.side.game
    if trace and explain:
        return partial(single.play, explain=True, trace_moments=partial(trace.write_moment, game))
    return partial(single.play, partial(trace.write_step, game) if trace else None, explain=explain)


def _watch(
    single: "SingleMatch", play: "partial[Outcome]", names: tuple[str, str, str], is_played: bool
) -> "Outcome | None":
    """The outcome, unless the screen is closed before the last step."""
    from arena.views.outcome import stopped
    from arena.views.watching.app import watch
    from arena.views.watching.panels import Setting

    setting = Setting(*names, single.seat, single.horizon, single.side.game, single.side.solution.policy)
    app = watch(setting, lambda hold: play(hold=hold), is_played=is_played)
    if app.moment and (app.is_interrupted or not app.outcome):
        say(stopped(setting.agent, app.moment))
    if app.is_interrupted:
        raise typer.Exit(Exit.INTERRUPTED)
    return app.outcome


COMMANDS: Commands = {"match": match}
