"""Makes docs/viewer.png, from the real viewer in a real terminal. It needs tmux."""

import subprocess
import sys
import time
from pathlib import Path

import matplotlib
from PIL import Image, ImageDraw, ImageFont
from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

sys.path.insert(0, str(Path(__file__).parents[1]))
from commands import ARENA, ROOT
from terminals import terminal

FONTS = Path(matplotlib.get_data_path(), "fonts", "ttf")
SIZE = 20
CELL = (12, 24)
MARGIN = 18
DARK = ((222, 226, 230), (24, 27, 32))  # ink and paper
LIGHT = ((30, 34, 40), (255, 255, 255))
BRAILLE_DOTS = [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3)]  # by bit: its column and row


def picture(window, colours=DARK):
    """The terminal's screen as an image."""
    lines = Text.from_ansi(window.tmux("capture-pane", "-p", "-e", "-N").rstrip()).split("\n")
    columns = int(window.tmux("display-message", "-p", "#{pane_width}"))
    image = Image.new("RGB", (columns * CELL[0] + 2 * MARGIN, len(lines) * CELL[1] + 2 * MARGIN), colours[1])
    draw = ImageDraw.Draw(image)
    fonts = [ImageFont.truetype(FONTS / f"DejaVuSansMono{weight}.ttf", SIZE) for weight in ("", "-Bold")]
    console = Console()
    for row, line in enumerate(lines):
        for column, char in enumerate(line.plain):
            style = line.get_style_at_offset(console, column)
            ink, paper = _colours(style, colours)
            x = MARGIN + column * CELL[0]
            y = MARGIN + row * CELL[1]
            if paper != colours[1]:
                draw.rectangle((x, y, x + CELL[0], y + CELL[1] - 1), paper)
            if style.underline:
                draw.line((x, y + CELL[1] - 2, x + CELL[0], y + CELL[1] - 2), ink)
            if "⠀" <= char <= "⣿":  # which the font lacks
                for bit, (across, down) in enumerate(BRAILLE_DOTS):
                    if ord(char) >> bit & 1:
                        draw.circle((x + 3 + 6 * across, y + 3 + 6 * down), 2, ink)
            else:
                draw.text((x, y), char, ink, fonts[bool(style.bold)])
    return image


def _colours(style, defaults):
    ink, paper = (
        default if colour is None or colour.is_default else tuple(colour.get_truecolor(MONOKAI))
        for colour, default in zip((style.color, style.bgcolor), defaults, strict=True)
    )
    if style.dim:
        ink = tuple((3 * one + 2 * other) // 5 for one, other in zip(ink, paper, strict=True))
    return (paper, ink) if style.reverse else (ink, paper)


if __name__ == "__main__":
    folder = sys.argv[1] if sys.argv[1:] else ROOT / "runs" / "quickstart"  # matches that are there are reused
    subprocess.run([*ARENA, "tournament", ROOT / "tournaments/quickstart.toml", "--out", folder], check=True)
    with terminal("view", folder, width=104, height=32) as window:
        window.wait_for("worst regret so far")
        time.sleep(1)
        picture(window).quantize(128).save(ROOT / "docs" / "viewer.png", optimize=True)
