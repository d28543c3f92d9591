"""The pages on single matches: their explanations, their faults, and what their players printed."""

import asyncio
import json
import sys
from contextlib import suppress

from rich.console import Group, RenderableType
from rich.text import Text

from arena.ranking.scores import Fault
from arena.store.files import output_of
from arena.store.manifest import ScheduledMatch
from arena.text import printable
from arena.views import grid, notes
from arena.views.explanation import explanation_view
from arena.views.terminal import colour, name, plain
from arena.views.viewer.page import Listing, Page, TablePage, TextPage
from arena.views.viewer.reading import Reading

_MOST_STATES = 10
_MOST_LINES = 2000  # of one player's output


class ExplanationPage(TextPage):
    """Where a match's regret came from. Another process plays it again, as no plugin may run in the viewer."""

    waiting = "Playing the match again, to explain it…"

    def __init__(self, scheduled: ScheduledMatch, seat: int) -> None:
        self.name = f"repetition {scheduled.repetition}"
        self._scheduled = scheduled
        self._seat = seat

    async def text(self, reading: Reading) -> RenderableType:
        def arguments(*options: str) -> list[str]:
            return notes.replay_arguments(reading.snapshot, self._scheduled, self._seat, *options)

        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "arena", *arguments("--explain", "--json")),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
        )
        try:
            printed, said = await process.communicate()
        finally:  # the user may have left the page
            with suppress(ProcessLookupError):
                process.kill()
        remarks = _lines(said.decode(errors="replace").strip(), "red")
        commands = Text("\n").join(
            plain(f"{what}: {notes.command(arguments(*options))}", "dim")
            for what, options in (("To watch it", ["--show"]), ("For each step", ["--trace", "steps.csv"]))
        )
        try:
            outcome = json.loads(printed.splitlines()[-1])  # the agents may have printed before it
            explanation = explanation_view(outcome, most=_MOST_STATES)
        except IndexError, ValueError, KeyError, TypeError:
            return Group(Text("This match could not be played again.", "bold"), remarks)
        return Group(*[remarks, Text()] * bool(process.returncode), explanation, Text(), commands)


class FaultsPage(TablePage):
    """The faults, with a row for each player, game and cause."""

    name = "faults"

    def _list(self, reading: Reading) -> Listing:
        manifest = reading.manifest
        faults = [kind[0] for kind in reading.faults]
        blamed = [fault.scheduled.seated(fault.seat) for fault in faults]
        players = [
            Text("neither", "dim") if one is None else name(manifest.players[one], colour(one)) for one in blamed
        ]
        sizes = list(map(len, reading.faults))
        shown = [
            grid.Column("At fault", players, label=True),
            grid.Column("Game", [plain(manifest.games[fault.scheduled.game].label) for fault in faults], 6, label=True),
            grid.Column("Matches", [Text(f"{size:,}") for size in sizes], 4, order=[-size for size in sizes]),
            grid.Column("Fault", [plain(fault.status, "red") for fault in faults], label=True),
            grid.Column("Cause", [plain(fault.cause) for fault in faults], 5, label=True),
        ]
        title = Text.assemble(("Faults", "bold"), ("  each row opens the first of its kind", "dim"))
        return Listing(title, shown, faults, empty="No match has faulted.")

    def open(self, reading: Reading, key: Fault) -> Page:
        return FaultPage(key)


class FaultPage(TextPage):
    """One fault, with its traceback."""

    def __init__(self, fault: Fault) -> None:
        self.name = f"{fault.status} in repetition {fault.scheduled.repetition}"
        self._fault = fault

    async def text(self, reading: Reading) -> RenderableType:
        traceback = await asyncio.to_thread(notes.traceback_of, reading.snapshot, self._fault)
        summary, cause, replay, _ = notes.incident(reading.manifest, [self._fault], reading.snapshot)
        return Group(plain(summary, "bold"), plain(cause, "red"), _lines(traceback), Text(), plain(replay, "dim"))


class PlayersPage(TablePage):
    """The players, to choose whose output to read."""

    name = "output"

    def __init__(self, selected: int | None) -> None:
        super().__init__()
        self.selected = selected

    def _list(self, reading: Reading) -> Listing:
        players = reading.manifest.players
        shown = [
            grid.Column("Player", [name(player, colour(index)) for index, player in enumerate(players)], label=True),
            grid.Column("", [Text("agent" if player.scored else "opponent", "dim") for player in players], left=True),
        ]
        return Listing(Text.assemble(("Output", "bold"), ("  choose a player", "dim")), shown, range(len(players)))

    def open(self, reading: Reading, key: int) -> Page:
        return OutputPage(reading.manifest.players[key].label)


class OutputPage(TextPage):
    """What one player printed, by match."""

    def __init__(self, label: str) -> None:
        self.name = label

    async def text(self, reading: Reading) -> RenderableType:
        output = await asyncio.to_thread(output_of, reading.snapshot.folder, self.name, reading.snapshot.run)
        parts: list[Text] = []
        room = _MOST_LINES
        for title, printed in output:
            if room <= 0:
                parts.append(Text("There is more. `arena report --agent` has all of it.", "yellow"))
                break
            lines = printed.splitlines()
            parts += [plain(title, "bold"), _lines("\n".join(lines[:room])), Text()]
            room -= len(lines) + 2
        return Group(*parts) if parts else plain(f"{self.name} has printed nothing.")


def _lines(text: str, style: str = "") -> Text:
    return Text(printable(text.replace("\r\n", "\n").expandtabs(), lines=True), style)
