"""The viewer's lines on the tournament as a whole: how far it has come, its notes, and the matches in play."""

import textwrap
from math import isnan

from rich.text import Text

from arena.views import grid, wording
from arena.views.progress import ProgressReport
from arena.views.terminal import plain
from arena.views.viewer.reading import Reading


def heading(trail: list[str], reading: Reading | None, report: ProgressReport | None, width: int) -> Text:
    """The open pages on the left, and the progress on the right."""
    facts = Text(report.summary if report else reading.extent if reading else "", "" if report else "dim")
    if report and report.ended:
        facts = Text("finished · q prints the standings", "green")
    if reading and reading.faults:
        facts = Text.assemble(facts, (f" · {sum(map(len, reading.faults)):,} faulted", "bold red"))
    trails = [plain(" › ".join(["…"] * bool(start) + trail[start:]), "bold") for start in range(len(trail))]
    left = next((one for one in trails if one.cell_len + facts.cell_len + 2 <= width), trails[-1])
    if report and not report.ended and (room := width - left.cell_len - facts.cell_len - 4) >= 10:
        facts = Text.assemble(_bar(report.fraction, min(room, 30)), " ", facts)
    left = grid.shorten(left, max(8, width - facts.cell_len - 2))
    return Text.assemble(left, " " * max(2, width - left.cell_len - facts.cell_len), facts)


def remarks(notes: list[str], width: int, most: int) -> list[Text]:
    """The notes in full if that takes at most so many lines, and else the beginnings of the first."""
    lines = [
        Text.assemble(("  " if index else "• ", "yellow"), plain(line))
        for note in notes
        for index, line in enumerate(textwrap.wrap(note, max(10, width - 2)))
    ]
    if len(lines) <= most:
        return lines
    first = [Text.assemble(("• ", "yellow"), plain(note)) for note in notes[: most - 1]]
    return [*first, Text(f"  ? shows {'all ' + wording.count(len(notes), 'note') if notes[1:] else 'the note'}", "dim")]


def in_play(report: ProgressReport, most: int) -> list[Text]:
    """A line for each of the first matches in play, with the regret of a scored side."""
    if report.compiling:
        return [Text(wording.COMPILING, "yellow")]
    lines = []
    for match in report.in_play[:most]:
        figure = "plays" if isnan(match.regret) or not match.done else f"has regret {wording.number(match.regret)}"
        words = plain(f"{match.agent} {figure} against {match.rival}")
        share = Text(f" {match.done:4.0%}  ", "dim")
        lines.append(Text.assemble(_bar(match.done, 10), share, words, plain(f" on {match.game}", "dim")))
    return lines


def _bar(fraction: float, width: int) -> Text:
    full = int(min(1.0, fraction) * width)
    return Text.assemble(("━" * full, "green"), ("─" * (width - full), "dim"))
