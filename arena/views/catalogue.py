"""What `arena list` prints."""

from typing import Any

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from arena.text import inline, printable
from arena.views.terminal import open_console, plain

Page = dict[str, Any]


def show_list(pages: list[Page]) -> None:
    """A line or two for each plugin, grouped by kind and package."""
    console = open_console()
    groups: dict[tuple[str, str], list[Page]] = {}
    for page in sorted(pages, key=lambda page: (page["kind"], page["package"], page["name"])):
        groups.setdefault((page["kind"], _package(page)), []).append(page)
    for (kind, package), members in groups.items():
        console.print(Text.assemble((f"{kind}s", "bold"), plain(f" of {package}", "dim")))
        table = _grid(2)
        for page in members:
            about = plain(page["summary"])
            if page.get("sees"):
                about.append(f" Sees the {' and the '.join(page['sees'])}.", "yellow")
            if settings := ", ".join(map(_setting, page["parameters"])) or page.get("problem"):
                about.append("\n").append(plain(settings, "dim"))
            table.add_row(plain(page["use"], "cyan"), about)
        _indented(console, table)
        console.print()
    console.print(Text("`arena list NAME` shows a manual page.", "dim"))


def show_page(page: Page) -> None:
    """One plugin's manual page."""
    console = open_console()
    facts = [page["kind"], _package(page)]
    if page["kind"] == "agent":
        facts += [
            page["base"],
            f"sees the {' and the '.join(page['sees'])}" if page["sees"] else "sees only the history",
        ]
    console.print(Text.assemble(plain(page["use"], "bold"), plain(f"  {' · '.join(filter(None, facts))}", "dim")))
    console.print(Text("\n" + printable(page["manual"] or "It has no docstring.", lines=True)), soft_wrap=True)
    if page["parameters"]:
        table = _grid(3)
        table.add_row(*(Text(heading, "bold") for heading in ("parameter", "default", "type")))
        for parameter in page["parameters"]:
            table.add_row(plain(parameter["name"], "cyan"), plain(_default(parameter)), plain(parameter["type"]))
        console.print()
        _indented(console, table)
    if "problem" in page:
        console.print(plain(page["problem"], "red"))


def _package(page: Page) -> str:
    return f"{page['package']} {page['version']}".strip()


def _default(parameter: Page) -> str:
    return "required" if parameter["required"] else inline(parameter["default"])


def _setting(parameter: Page) -> str:
    name = parameter["name"]
    return f"{name} (required)" if parameter["required"] else f"{name}={_default(parameter)}"


def _grid(columns: int) -> Table:
    table = Table.grid(padding=(0, 2))
    for _ in range(columns):
        table.add_column(overflow="fold")
    return table


def _indented(console: Console, table: Table) -> None:
    for line in console.render_lines(Padding(table, (0, 0, 0, 2), expand=False), pad=False):
        text = Text.assemble(*((segment.text, segment.style or "") for segment in line))
        text.rstrip()
        console.print(text)
