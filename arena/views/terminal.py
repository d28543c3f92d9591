"""What the terminal views share: consoles, users' text, colours, and marks in ASCII."""

import io
import sys

from rich.console import Console
from rich.live import Live
from rich.text import Text

from arena.store.manifest import PlayerInfo
from arena.text import printable
from arena.views.wording import symbols

# Bright enough for a dark terminal and dark enough for a light one; no view relies on colour alone.
COLOURS = ("#3a9ad9", "#d98e00", "#00a67d", "#cc79a7", "#e2611d", "#8f86e8", "#8fa01e", "#999999")
ASCII_MARKS = {  # of the same width
    **str.maketrans("†‡≥±…–−·•×÷─━│┤└‹›←→↑↓▲▼⏎", "+*>~~--|*x/-=|++<><>^v^v>"),
    **dict.fromkeys(range(0x2801, 0x2900), ord("*")),  # the dots of a chart
}
_ASCII_WORDS = str.maketrans({"≥": ">=", "±": "+-", "√": "sqrt ", "…": "..."})


def open_console(*, stderr: bool = False) -> Console:
    """A console that reads no markup. Off a terminal it has no right edge, so that a row stays one line."""
    stream = sys.stderr if stderr else sys.stdout
    if isinstance(stream, io.TextIOWrapper) and not stream.encoding.lower().startswith("utf"):
        stream.reconfigure(errors="backslashreplace")
    width = None if stream.isatty() else 10_000
    return Console(file=stream, width=width, markup=False, emoji=False, highlight=False, force_jupyter=False)


def live_region() -> Live | None:
    """An unstarted display on stderr that is redrawn in place, or None where that is not a terminal that can."""
    console = open_console(stderr=True)
    if not sys.stderr.isatty() or not console.is_terminal or console.is_dumb_terminal:
        return None
    return Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False)


def plain(text: str, style: str = "") -> Text:
    """Text that may come from a user."""
    return Text(printable(text), style)


def name(player: PlayerInfo, style: str = "") -> Text:
    """A player's label, and the symbols of what it sees."""
    return plain(player.label + symbols(player), style)


def colour(agent: int) -> str:
    return COLOURS[agent % len(COLOURS)]


def encodable(text: str, encoding: str) -> str:
    """For a stream without UTF-8: Arena's marks in ASCII, and whatever else it lacks spelt out."""
    return text.translate(_ASCII_WORDS).translate(ASCII_MARKS).encode(encoding, "backslashreplace").decode(encoding)
