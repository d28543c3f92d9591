"""`arena report`: one web page with its figures, put in place of an earlier report and of nothing else."""

import base64
import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2

from arena.errors import InputError, suggest
from arena.ranking.scores import Regret, ScoreTable
from arena.ranking.standings import Overall, Standings
from arena.ranking.stopping import read_scores
from arena.store.database import Snapshot
from arena.store.files import output_of
from arena.store.manifest import Manifest, RankingFigure
from arena.text import printable
from arena.views import columns, grid, notes, wording
from arena.views.output import check_free, replacing
from arena.views.report_figures import SavedFigure, save_game_figures, save_scaling_figures

PAGE = "index.html"
WIDTH = 6.75  # inches: the text of a two-column paper

_LISTED = re.compile(rb'<meta name="arena-report" content="([^"]*)">')
_FIGURE = re.compile(r"figures/[a-z0-9-]+\.(?:svg|pdf)")
_MISSING_GLYPHS = "The figures' font lacks some characters of the labels, which show there as boxes."


def report(
    folder: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    width: float = WIDTH,
    regret: Regret = "denoised",
    rank_by: RankingFigure | None = None,
    games: str | Sequence[str] = (),
    run: int | None = None,
    agent: str | None = None,
    workers: int = 1,
    force: bool = False,
) -> Path:
    """Write a tournament's web page, with its figures as PDF and SVG, and return the page's path.

    out      The folder to write. By default `folder/report`, or `folder/report-<agent>`.
    width    Of the figures, in inches. Their text is 8 points at any width.
    agent    Only this agent's results, faults and output. Nothing of another's code or settings is shown.
    workers  The processes that draw. With more than one, a script needs `if __name__ == "__main__":`.
    force    Also replace files that no earlier report wrote.

    `regret`, `rank_by`, `games` and `run` are as in `arena.load`.
    """
    snapshot = Snapshot(Path(folder), run)
    only = None if agent is None else _find_agent(snapshot.manifest, agent)
    out = Path(folder, _default_name(snapshot.manifest, only)) if out is None else Path(out)
    if not 2 <= width <= 20:
        raise InputError(f"width: {width} is not between 2 and 20 inches. One column of a paper is about 3.3")
    if out.exists() and not out.is_dir():
        raise InputError(f"{out}: is a file. A report is a folder, with a page and its figures; name one with --out")
    earlier = _earlier_report(out)
    check_free(out / PAGE, force=force or PAGE in earlier)
    chosen = snapshot.manifest.find_games([games] if isinstance(games, str) else games)
    scores = read_scores(snapshot, regret, rank_by)
    files = _build(snapshot, scores, chosen, only, width, workers)
    for name in files:
        check_free(out / name, force=force or name in earlier)
    # The page lists the figures, so it goes first: a report that is cut short can still be replaced.
    for name in sorted(files, key=lambda name: name != PAGE):
        with replacing(out / name) as file:
            file.write(files[name])
    for name in earlier.difference(files):  # a stale figure could end up in a paper
        with suppress(OSError):
            (out / name).unlink()
    return out / PAGE


def _find_agent(manifest: Manifest, label: str) -> int:
    agents = {player.label: index for index, player in enumerate(manifest.players) if player.scored}
    if label not in agents:
        raise InputError(f'agent: this tournament has no agent "{label}". {suggest(str(label), agents)}')
    return agents[label]


def _default_name(manifest: Manifest, agent: int | None) -> str:
    """No two entrants share one."""
    if agent is None:
        return "report"
    slugs = [_slug(player.label) for player in manifest.players]
    return f"report-{slugs[agent]}" + f"_{agent + 1}" * (slugs.count(slugs[agent]) > 1)


def _earlier_report(out: Path) -> set[str]:
    """The files of the report that is there."""
    try:
        listed = _LISTED.search((out / PAGE).read_bytes())
    except OSError:
        return set()
    return {PAGE, *filter(_FIGURE.fullmatch, listed[1].decode(errors="replace").split())} if listed else set()


def _build(
    snapshot: Snapshot, scores: ScoreTable, chosen: list[int], only: int | None, width: float, workers: int
) -> dict[str, bytes]:
    """The figures and the page, by their paths within the report. `only` is the one agent to show."""
    files: dict[str, bytes] = {}
    messages: list[str] = []

    def saved(stem: str, drawn: SavedFigure) -> dict[str, str]:
        path = f"figures/{stem}-{_slug(drawn.name)}"
        while f"{path}.svg" in files:
            path += "-2"
        messages.extend(_MISSING_GLYPHS if "Glyph" in message else message for message in drawn.warnings)
        for suffix, content in drawn.files.items():
            files[f"{path}.{suffix}"] = content
        return {
            "title": drawn.title,
            "caption": drawn.caption,
            "path": path,
            "image": base64.b64encode(files[f"{path}.svg"]).decode(),
        }

    def section(index: int, game: Standings, figures: list[SavedFigure]) -> dict[str, Any]:
        rows = [row for row in game.rows if only in (None, row.agent)]
        own = None if only is None else rows[0]
        further = [*columns.details(game, rows), columns.cpu(game, rows), *columns.metrics(game, rows)]
        stem = f"{index + 1}-{_slug(game.game.label)}"
        return {
            "label": game.game.label,
            "facts": [*wording.facts(game.counted), *[wording.count(len(game.ranked), "ranked agent")] * bool(own)],
            "keys": columns.keys(rows),
            "main": grid.filled(columns.main(game, rows)),
            "further": grid.filled(further),
            "rivals": columns.by_rival(game.counted, own)[1] if own and own.matchups else None,
            "notes": notes.agent_notes(game, own) if own else notes.game_notes(game),
            "figures": [saved(stem, one) for one in figures],
        }

    manifest = scores.manifest
    games = [Standings(scores.games[index].frozen()) for index in chosen]
    sections = list(map(section, chosen, games, save_game_figures(snapshot, games, only, width, workers), strict=True))
    overall = Overall(games) if len(games) > 1 else None
    rows = [row for row in overall.rows if only in (None, row.agent)] if overall else []
    agents = [one.label for index, one in enumerate(manifest.players) if one.scored and only in (None, index)]
    incidents = notes.incidents(scores, snapshot, only)
    page = _template().render(
        manifest=manifest,
        agent=None if only is None else agents[0],
        seeds=[manifest.seed, *(seed for seed, _ in manifest.further_seeds)],
        ranked_by=games[0].figure.name,
        extent=wording.extent(scores),
        key=notes.key(games, details=True),
        overall=overall and columns.keys(rows) + grid.filled(columns.overall(overall, rows)),
        overall_notes=overall and only is None and notes.overall_notes(overall),
        scaling=[saved("scaling", one) for one in save_scaling_figures(games, agents, width)],
        sections=sections,
        incidents=[
            (one, "" if only is None else notes.traceback_of(snapshot, one.first).expandtabs()) for one in incidents
        ],
        output=[] if only is None else output_of(snapshot.folder, agents[0], snapshot.run),
        files=list(files),
        width=width,
    )
    for message in dict.fromkeys(messages):
        print(message, file=sys.stderr)
    return files | {PAGE: page.encode(errors="backslashreplace")}


def _slug(text: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", text.lower()))[:40].strip("-") or "game"


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value, lines=True) if type(value) is str else value,
    )
    return environment.from_string((resources.files(__package__) / "report.html").read_text(encoding="utf-8"))
