"""The page that explains every figure and key."""

from collections.abc import Iterable, Sequence

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from arena.ranking.figures import FIGURES, metric_figure
from arena.views import notes
from arena.views.terminal import plain
from arena.views.viewer.page import TextPage
from arena.views.viewer.reading import Reading


class HelpPage(TextPage):
    """It begins with the notes of the page below, which may have had no room for them."""

    name = "help"

    def __init__(self, remarks: Sequence[str], keys: dict[str, str]) -> None:
        self._remarks = remarks
        self._keys = keys

    async def text(self, reading: Reading) -> RenderableType:
        terms = notes.key([game.standings for game in reading.games.values()], details=True)
        further = [FIGURES["denoised_regret"], *map(metric_figure, reading.manifest.metrics)]
        terms = terms | {figure.header: figure.explanation for figure in further if figure.header not in terms}
        terms["Against"] = "The rival and the seat that gave the figure before it."
        terms["! and –"] = "Not ranked: for a fault, or for a reason that a note gives."
        return Group(
            *_section("Notes", [("•", remark) for remark in self._remarks]),
            *_section("Figures", terms.items()),
            *_section("Keys", self._keys.items()),
        )


def _section(heading: str, rows: Iterable[tuple[str, str]]) -> list[RenderableType]:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", max_width=20, overflow="fold")
    table.add_column(overflow="fold")
    for row in rows:
        table.add_row(*map(plain, row))
    return [Text(heading, "bold underline"), table, Text()] if table.rows else []
