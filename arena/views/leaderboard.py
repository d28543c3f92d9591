"""Prints a tournament's tables in full, and the list of a folder's runs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from rich.columns import Columns
from rich.console import Console, RenderableType
from rich.segment import Segment, Segments
from rich.table import Table
from rich.text import Text

from arena.ranking.scores import Regret, ScoreTable
from arena.ranking.standings import Overall, Standings
from arena.ranking.stopping import read_scores
from arena.store.database import Snapshot, Store
from arena.store.manifest import Manifest, RankingFigure
from arena.views import columns, grid, notes, wording
from arena.views.terminal import ASCII_MARKS, colour, encodable, name, open_console, plain

_MOST_INCIDENTS = 20
_CHART = (100, 13)  # its greatest width, and its height


@dataclass(frozen=True)
class Options:
    """What the reader asked to see."""

    sort: str = "rank"
    regret: Regret = "denoised"
    games: Sequence[str] = ()  # all, if empty
    run: int | None = None  # the latest, if None
    rank_by: RankingFigure | None = None  # the spec's, if None
    details: bool = False
    head_to_head: bool = False
    curves: bool = False

    def chosen_games(self, manifest: Manifest) -> list[int]:
        """The games to show. Refuses options that do not suit the tournament."""
        columns.check_sort(self.sort, manifest)
        return manifest.find_games(self.games)


def show(folder: Path, options: Options | None = None, scores: ScoreTable | None = None) -> None:
    """Print the key, the faults, and last the standings. The `scores` of a run save reading the store again."""
    options = options or Options()
    console = open_console()
    snapshot = Snapshot(folder, options.run)
    chosen = options.chosen_games(snapshot.manifest)
    if scores is None or scores.manifest != snapshot.manifest:  # the check after play may have marked an entry
        scores = read_scores(snapshot, options.regret, options.rank_by)
    games = [Standings(scores.games[game]) for game in chosen]
    _print(console, [_text(console, f"{scores.manifest.name}: {wording.extent(scores)}", "bold")])
    if options.details and snapshot.latest_run > 1:
        which = f"Run {snapshot.run} of {snapshot.latest_run} here. `arena runs` lists them, and --run N shows one."
        _print(console, [Text(which, "dim")])
    _print(console, [Text(), _two_columns(console, notes.key(games, details=options.details).items(), "dim", "dim")])
    _faults(console, scores, snapshot)
    for standings in games:
        _print(console, _game(console, standings, options))
    if len(games) > 1:
        _print(console, _overall(console, Overall(games), options))


def show_runs(folder: Path) -> None:
    """Print one line for each run of a folder."""
    with Store(folder) as store:
        runs = store.runs()
    cells: Mapping[str, list[str]] = {
        "Run": [str(run.number) for run in runs],
        "Started (UTC)": [run.started[:16] for run in runs],
        "Matches": [
            f"{run.finished:,} of {'≤' * bool(run.manifest.max_repetitions)}{run.manifest.count():,}" for run in runs
        ],
        "Steps": [f"{run.manifest.horizon:,}" for run in runs],
        "Games": [wording.listing(game.label for game in run.manifest.games) for run in runs],
        "Agents": [wording.listing(one.label for one in run.manifest.players if one.scored) for run in runs],
    }
    table = [
        grid.Column(key, list(map(plain, texts)), label=key in ("Games", "Agents")) for key, texts in cells.items()
    ]
    console = open_console()
    hint = "leaderboard, export and report show the last run, or another with --run N."
    _print(console, [grid.whole(table, console.width), Text(), Text(hint, "dim")])


def _game(console: Console, standings: Standings, options: Options) -> Iterator[RenderableType]:
    """The main table comes last, where a terminal leaves it in sight."""
    width = console.width
    rows = columns.sort_game(standings, options.sort)
    keys = columns.keys(rows)
    main = grid.filled(columns.main(standings, rows))
    further = [*(columns.details(standings, rows) if options.details else []), *columns.metrics(standings, rows)]
    cpu = columns.cpu(standings, rows)
    if grid.fits([*keys, *main, cpu], width):
        main.append(cpu)
    elif options.details:
        further.append(cpu)
    yield Text()
    yield columns.title(standings)
    parts = [list(_notes(console, notes.game_notes(standings)))]
    if options.head_to_head:
        matrices = columns.matrices(standings, rows)
        parts += [list(_matrix(matrix, standings.counted.manifest, width)) for matrix in matrices]
    if options.curves:
        parts.append([*columns.regret_chart(standings, standings.rows).lines(min(width, _CHART[0]), _CHART[1])])
    tables = [*_tables(console, keys, main), *_tables(console, keys, further)]
    parts += [[table] for table in reversed(tables)]
    for index, part in enumerate(filter(None, parts)):
        yield from [Text(), *part] if index else part


def _overall(console: Console, overall: Overall, options: Options) -> Iterator[RenderableType]:
    rows = columns.sort_overall(overall, options.sort)
    yield Text()
    yield columns.overall_title(overall)
    yield from _notes(console, notes.overall_notes(overall))
    yield from reversed(list(_tables(console, columns.keys(rows), columns.overall(overall, rows))))


def _tables(console: Console, keys: list[grid.Column], figures: list[grid.Column]) -> Iterator[RenderableType]:
    """As many tables as it takes to show every column: of one line a row where that fits, else of two."""
    width = console.width
    figures = grid.filled(figures)
    if console.options.ascii_only:
        rewrite = partial(encodable, encoding=console.encoding)
        keys, figures = ([column.rewritten(rewrite) for column in some] for some in (keys, figures))
    while figures:
        if grid.fits(keys + grid.flat(figures), width):
            yield grid.whole(keys + grid.flat(figures), width)
            return
        chosen = grid.portion(keys, figures, width)
        yield grid.whole(keys + chosen, width)
        figures = [column for column in figures if column not in chosen]


def _matrix(matrix: columns.Matrix, manifest: Manifest, width: int) -> Iterator[RenderableType]:
    """Agents down the side and rivals across. Where their labels do not fit, rivals are numbered."""
    rivals = [name(rival).plain for rival in matrix.rivals]
    cells = [
        [
            Text(matrix.form(value) or "·", "bold" * (worst == at))
            for value, worst in zip(column, matrix.worst, strict=True)
        ]
        for at, column in enumerate(matrix.values.T)
    ]
    side = grid.Column("", [name(agent, colour(manifest.players.index(agent))) for agent in matrix.agents], label=True)
    figures = list(map(grid.Column, rivals, cells, strict=True))
    yield Text(matrix.title, "dim")
    if grid.fits([side, *figures], width):
        yield grid.whole([side, *figures], width)
        return
    numbers = [f"({place})" for place in range(1, len(rivals) + 1)]
    figures = list(map(grid.Column, numbers, cells, strict=True))
    room = (width - max(0, min(side.width(), width // 3) - side.least(fold=True))) * 9 // 10  # for labels and gaps
    while figures:
        chosen = grid.portion([side], figures, room)
        yield grid.whole([side, *chosen], width)
        yield Text()
        figures = figures[len(chosen) :]
    yield Columns([Text(f"{number:>4} {rival}", "dim") for number, rival in zip(numbers, rivals, strict=True)])


def _notes(console: Console, remarks: list[str]) -> Iterator[RenderableType]:
    if remarks:
        yield _two_columns(console, (("•", remark) for remark in remarks), "yellow", "")


def _text(console: Console, text: str, style: str = "") -> Text:
    return plain(encodable(text, console.encoding) if console.options.ascii_only else text, style)


def _two_columns(console: Console, rows: Iterable[tuple[str, str]], left: str, right: str) -> Table:
    table = Table.grid(padding=(0, 1))
    table.add_column(style=left, no_wrap=True)
    table.add_column(style=right, overflow="fold")
    for row in rows:
        table.add_row(*(_text(console, text) for text in row))
    return table


def _faults(console: Console, scores: ScoreTable, snapshot: Snapshot) -> None:
    if not (found := notes.incidents(scores, snapshot)):
        return
    console.print(Text(f"\n{wording.count(len(scores.faults), 'match')} faulted", "bold red"))
    for incident in found[:_MOST_INCIDENTS]:
        # Left for the terminal to wrap, so that the command can be copied whole.
        for line, style in zip(incident[:3], ("", "red", "dim"), strict=True):
            if line:
                console.print(plain(line if not style else f"  {line}", style), soft_wrap=True)
    if len(found) > _MOST_INCIDENTS:
        console.print(Text(f"and {len(found) - _MOST_INCIDENTS:,} more kinds; the table `matches` has every fault"))


def _print(console: Console, parts: Iterable[RenderableType]) -> None:
    """Print without the spaces that pad a table's lines."""
    for part in parts:
        for line in console.render_lines(part, pad=False) or [[]]:
            while line and not line[-1].text.strip():
                line.pop()
            if line:
                line[-1] = Segment(line[-1].text.rstrip(), line[-1].style)
            if console.options.ascii_only:
                line = [Segment(part.text.translate(ASCII_MARKS), part.style) for part in line]
            console.print(Segments([*line, Segment.line()]), end="", crop=False)
