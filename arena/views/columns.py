"""What the tables of a leaderboard show, in a terminal and in the report: their columns, orders and matrices."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from math import isnan, nan
from typing import NamedTuple

import numpy as np
from rich.text import Text

from arena.arrays import Floats
from arena.errors import InputError, suggest
from arena.ranking.counted import CountedMatches, Matchup
from arena.ranking.figures import DUALITY_GAP, FIGURES, FigureInfo, metric_figure
from arena.ranking.rating import ratings
from arena.ranking.scores import REGRET_CURVE
from arena.ranking.standings import Overall, OverallStanding, Standing, Standings, WorstCase, sort_key
from arena.ranking.statistics import Estimate
from arena.store.manifest import Manifest, PlayerInfo
from arena.views import wording
from arena.views.grid import ESSENTIAL, Column
from arena.views.terminal import colour, name, plain
from arena.views.text_chart import TextChart
from arena.views.wording import AT_LEAST, Format

_MEANS = ("average_reward", "excess_reward", "regret", "denoised_regret", "exploitability", DUALITY_GAP, "cpu_seconds")
_OTHERS: dict[str, Callable[[Standing], float]] = {
    "agent": lambda _: 0.0,
    "worst_regret": lambda row: row.worst.value,
    "worst_regret_blind": lambda row: row.history_only.value,
    "growth": lambda row: row.growth.value,
}
_PLACES = ("rank", "position")


def check_sort(column: str, manifest: Manifest) -> None:
    """Refuse a column that the leaderboard cannot be sorted by."""
    known = [*_PLACES, "rating", *_OTHERS, *_MEANS, *manifest.metrics]
    if column not in known:
        raise InputError(f'--sort: there is no column "{column}". {suggest(column, known)}')


def sort_game(standings: Standings, column: str) -> list[Standing]:
    """Best first; a plugin's metric, least first. Ranks stay as they are."""
    if column in _PLACES:
        return standings.rows
    rating = ratings(standings) if column == "rating" else {}
    values: dict[str, Callable[[Standing], float]] = {**_OTHERS, "rating": lambda row: rating.get(row.agent, nan)}
    curve = column if column in _MEANS else standings.counted.manifest.metric_curves.get(column, "")
    value = values.get(column, lambda row: row.mean(curve).value)
    sign = _sign(FIGURES.get(column, metric_figure(column)))
    return sorted(standings.rows, key=lambda row: sort_key(sign * value(row), row.player.label))


def sort_overall(overall: Overall, column: str) -> list[OverallStanding]:
    """By rank, if the overall table has no such column."""
    figures: dict[str, Callable[[OverallStanding], float]] = {
        "agent": lambda _: 0.0,
        "regret": lambda row: row.regret.value,
        "worst_regret": lambda row: row.worst.value,
        "worst_regret_blind": lambda row: row.history_only.value,
    }
    if column not in figures:
        return overall.rows
    return sorted(overall.rows, key=lambda row: sort_key(figures[column](row), row.player.label))


def title(standings: Standings) -> Text:
    """The game and its facts."""
    facts = "  " + " · ".join(wording.facts(standings.counted))
    return Text.assemble(plain(standings.game.label, "bold"), (facts, "dim"))


def overall_title(table: Overall) -> Text:
    games = wording.count(len(table.games), "game")
    return Text.assemble(("overall", "bold"), (f"  each figure ÷ the reward range, averaged over {games}", "dim"))


def keys(rows: Sequence[Standing | OverallStanding]) -> list[Column]:
    """The position, the range of ranks if that says more, and the agent."""
    positions = [
        Text(str(row.place.position), "bold")
        if row.place
        else Text("!", "bold red")
        if row.faults
        else Text("–", "dim")
        for row in rows
    ]
    order = [row.place.position if row.place else nan for row in rows]
    agents = [name(row.player, f"{'bold ' if row.place else ''}{colour(row.agent)}") for row in rows]
    columns = [Column("#", positions, order=order), Column("Agent", agents, label=True)]
    if any(len(set(row.place)) > 1 for row in rows if row.place):
        columns.insert(1, Column("Rank", [Text(wording.ranks(row.place)) for row in rows], left=True))
    return columns


def main(standings: Standings, rows: Sequence[Standing]) -> list[Column]:
    """What decides the rank, and what was earned in each seat beside the game's value."""
    counted = standings.counted
    key = standings.figure.key
    cases = {"worst_regret": [row.worst for row in rows]}
    if has_history_only(counted.manifest) or key == "worst_regret_blind":
        cases["worst_regret_blind"] = [row.history_only for row in rows]
    deciding = [row.criterion for row in rows]
    estimates = [score.estimate for score in deciding]
    columns = [bounded(counted, standings.figure, estimates, ESSENTIAL, [score.understated for score in deciding])]
    columns[0] = _deciding(columns[0], rows)
    if key in cases:
        columns.append(_against(cases.pop(key)))
    for other, worst in cases.items():
        estimates = [case.estimate for case in worst]
        columns.append(bounded(counted, FIGURES[other], estimates, 5, [case.understated for case in worst]))
    return [*columns, _earned(counted, rows, 1), _earned(counted, rows, 2)]


def _deciding(column: Column, rows: Sequence[Standing | OverallStanding]) -> Column:
    """The column that decides the rank says which way, and counts the faults of an agent that has no figure."""
    cells = [
        Text(wording.count(row.faults, "fault"), "red") if row.faults and not cell else cell
        for row, cell in zip(rows, column.cells, strict=True)
    ]
    return replace(column, cells=cells, remark="lower is better")


def _against(cases: list[WorstCase]) -> Column:
    seats = [Text(f"in seat {case.matchup.seat}" if case.matchup else "", "dim") for case in cases]
    rivals = [name(case.rival) if case.rival else Text() for case in cases]
    return Column("Against", rivals, 8, label=True, under=Column("", seats, 0, left=True))


def _earned(counted: CountedMatches, rows: Sequence[Standing], seat: int) -> Column:
    """Its ± is that of the reward beyond the value, which the spread of the drawn games' values does not widen."""
    figure = FIGURES["average_reward"]
    form = format_of(counted, figure)
    earned = [row.mean(figure.key, seat).value for row in rows]
    column = _with_reach(figure, earned, [row.mean("excess_reward", seat) for row in rows], form, 6)
    heading = f"{figure.header} {figure.shown_unit(counted.round_length)}"
    footer = form(counted.value if seat == 1 else -counted.value)
    group = heading, "round's value" if counted.round_length else "game's value"
    return replace(column, header=f"Seat {seat}", group=group, footer=footer)


def has_history_only(manifest: Manifest) -> bool:
    """Whether that column has figures that can differ from the worst regret."""
    rivals = [player for player in manifest.players if manifest.pairing_rule == "round-robin" or not player.scored]
    return manifest.pairing_rule != "self-play" and len({rival.history_only for rival in rivals}) > 1


def cpu(standings: Standings, rows: Sequence[Standing]) -> Column:
    return single(standings.counted, FIGURES["cpu_seconds"], [row.mean("cpu_seconds").value for row in rows], 3)


def details(standings: Standings, rows: Sequence[Standing], *, with_rating: bool = True) -> list[Column]:
    """The figures for a closer look."""
    counted = standings.counted
    rating = ratings(standings) if with_rating else {}
    regrets = [row.mean("regret") for row in rows]
    regret = FIGURES["regret"]
    columns = [
        _with_reach(regret, [estimate.value for estimate in regrets], regrets, format_of(counted, regret), 8),
        bounded(counted, FIGURES["growth"], [row.growth for row in rows], 8),
        single(counted, FIGURES["rating"], [rating.get(row.agent, nan) for row in rows], 8),
    ]
    if standings.figure.key != "exploitability":
        columns.append(bounded(counted, FIGURES["exploitability"], [row.mean("exploitability") for row in rows], 8))
    return columns


def metrics(standings: Standings, rows: Sequence[Standing]) -> list[Column]:
    """The plugins' metrics."""
    return [
        bounded(standings.counted, metric_figure(metric), [row.mean(curve) for row in rows], 4)
        for metric, curve in standings.counted.manifest.metric_curves.items()
    ]


def by_rival(
    counted: CountedMatches, row: Standing, uncounted: Sequence[Matchup] = ()
) -> tuple[list[Matchup], list[Column]]:
    """An agent's matchups, the worst first, and their columns. The uncounted follow, without figures."""
    regrets = dict(zip(row.matchups, row.worst.sample.estimates() if row.worst.sample else (), strict=True))
    rewards = counted.each(row.matchups, "average_reward").mean.tolist() if row.matchups else []
    earned = dict(zip(row.matchups, rewards, strict=True))
    matchups = [*sorted(row.matchups, key=lambda one: -regrets[one].value), *uncounted]
    estimates = [regrets.get(one, Estimate()) for one in matchups]
    understated = [one in regrets and counted.understates(one) for one in matchups]
    regret = for_one_rival(FIGURES[REGRET_CURVE[counted.scores.regret]])
    reward = FIGURES["average_reward"]
    reward = reward._replace(header=f"{reward.header} {reward.shown_unit(counted.round_length)}")
    return matchups, [
        Column("Rival", [name(counted.players[one.rival], colour(one.rival)) for one in matchups], label=True),
        counts("Seat", [one.seat for one in matchups], ESSENTIAL),
        bounded(counted, regret, estimates, ESSENTIAL, understated),
        single(counted, reward, [earned.get(one, nan) for one in matchups], 5),
    ]


def for_one_rival(figure: FigureInfo) -> FigureInfo:
    """Under its full name, as "Mean regret" is over all rivals."""
    return figure._replace(header=figure.title)


def counts(header: str, numbers: list[int], keep: int) -> Column:
    return Column(header, [Text(str(number)) for number in numbers], keep, order=numbers)


def overall(table: Overall, rows: Sequence[OverallStanding]) -> list[Column]:
    deciding = partial(wording.number, zero=table.resolution)
    form = partial(wording.number, zero=table.regret_resolution)
    marks = [row.criterion_understated for row in rows]
    columns = [_deciding(_bounded(table.figure, [row.criterion for row in rows], deciding, ESSENTIAL, marks), rows)]
    if table.manifest.pairing_rule == "self-play":
        return columns
    if table.figure.key != "worst_regret":
        marks = [row.understated for row in rows]
        columns.append(_bounded(FIGURES["worst_regret"], [row.worst for row in rows], form, 5, marks))
    if table.figure.key != "worst_regret_blind" and has_history_only(table.manifest):
        marks = [row.history_only_understated for row in rows]
        columns.append(_bounded(FIGURES["worst_regret_blind"], [row.history_only for row in rows], form, 5, marks))
    regrets = [row.regret for row in rows]
    return [*columns, _with_reach(FIGURES["regret"], [estimate.value for estimate in regrets], regrets, form, 4)]


def regret_chart(standings: Standings, rows: Sequence[Standing]) -> TextChart:
    """Each agent's mean regret against its worst rival."""
    counted = standings.counted
    curves = [(name(row.player, colour(row.agent)), trace) for row in rows if (trace := row.worst.trace) is not None]
    length = wording.match_length(counted)
    return TextChart(curves, counted.scores.kept.steps, "worst regret so far", length, counted.resolution)


def format_of(counted: CountedMatches, figure: FigureInfo) -> Format:
    """Writes a figure as it is stored in the unit in which this game shows it."""
    scale = figure.scale(counted.round_length)
    rounding = {"per match": counted.resolution, "per step": counted.resolution / counted.manifest.horizon}
    form = wording.format_of(figure, scale * counted.width, scale * rounding.get(figure.unit, 0.0))
    return lambda value: form(scale * value)


def single(counted: CountedMatches, figure: FigureInfo, values: Sequence[float], keep: int) -> Column:
    """A figure without an interval."""
    return _column(figure, values, format_of(counted, figure), keep)


def bounded(
    counted: CountedMatches, figure: FigureInfo, estimates: list[Estimate], keep: int, understated: Sequence[bool] = ()
) -> Column:
    """A figure with its interval."""
    return _bounded(figure, estimates, format_of(counted, figure), keep, understated)


def _bounded(
    figure: FigureInfo, estimates: list[Estimate], form: Format, keep: int, understated: Sequence[bool]
) -> Column:
    column = _column(figure, [estimate.value for estimate in estimates], form, keep)
    for cell, is_understated in zip(column.cells, understated, strict=False):
        if is_understated:
            cell.plain = AT_LEAST + cell.plain
    intervals = [Text(wording.interval(estimate, form), "dim") for estimate in estimates]
    return replace(column, under=Column("", intervals, 7 if keep == ESSENTIAL else 1, left=True))


def _with_reach(figure: FigureInfo, values: list[float], errors: list[Estimate], form: Format, keep: int) -> Column:
    """Each value, ± the longer arm of an interval."""
    reaches = [max(value - low, high - value) for value, low, high in errors]
    under = Column("", [Text("" if isnan(reach) else f"±{form(reach)}", "dim") for reach in reaches], 2, left=True)
    return replace(_column(figure, values, form, keep), under=under)


def _column(figure: FigureInfo, values: Sequence[float], form: Format, keep: int) -> Column:
    cells = [Text(form(value), "bold" if keep == ESSENTIAL else "") for value in values]
    return Column(plain(figure.header).plain, cells, keep, order=[_sign(figure) * value for value in values])


def _sign(figure: FigureInfo) -> int:
    """What makes the best value the least."""
    return -1 if figure.better == "higher" else 1


class Matrix(NamedTuple):
    """A figure for each agent against each rival."""

    name: str
    title: str
    quantity: str
    centred: bool  # zero is an even result
    agents: list[PlayerInfo]
    rivals: list[PlayerInfo]
    values: Floats  # NaN where the two did not meet
    worst: list[int | None]  # the column of each row's worst regret
    form: Format


def matrices(standings: Standings, rows: Sequence[Standing]) -> list[Matrix]:
    """The regret in the worse seat, and the reward over the seats. There are none before any match counts."""
    counted = standings.counted
    rows = [row for row in rows if row.matchups]
    if not rows or counted.manifest.pairing_rule == "self-play":
        return []
    agents = [row.agent for row in rows]
    met = {matchup.rival for row in rows for matchup in row.matchups}
    rivals = [*(agent for agent in agents if agent in met), *sorted(met.difference(agents))]
    place = {rival: column for column, rival in enumerate(rivals)}
    shape = (len(agents), len(rivals))
    kind = counted.scores.regret
    regrets = np.full(shape, np.nan)
    rewards = np.zeros(shape)
    sizes = np.zeros(shape)
    for index, row in enumerate(rows):
        columns = [place[matchup.rival] for matchup in row.matchups]
        matches = counted.matches[[matchup.pairing for matchup in row.matchups]]
        np.fmax.at(regrets[index], columns, counted.each(row.matchups, REGRET_CURVE[kind]).mean)
        np.add.at(rewards[index], columns, counted.each(row.matchups, "average_reward").mean * matches)
        np.add.at(sizes[index], columns, matches)
    both = standings.game.seats == "both"
    reward = FIGURES["average_reward"]
    unit = reward.shown_unit(counted.round_length)
    length = reward.scale(counted.round_length)
    matrix = partial(Matrix, agents=[row.player for row in rows], rivals=[counted.players[rival] for rival in rivals])
    return [
        matrix(
            name="regret",
            title=f"mean {kind} regret against each rival{', in the worse seat' * both}",
            quantity="regret",
            centred=True,
            values=regrets,
            worst=[place[row.worst.matchup.rival] if row.worst.matchup else None for row in rows],
            form=format_of(counted, FIGURES["regret"]),
        ),
        matrix(
            name="reward",
            title=f"reward {unit} against each rival{', over both seats' * both}",
            quantity=f"reward {unit}",
            centred=both,
            values=length * rewards / np.where(sizes > 0, sizes, np.nan),
            worst=[None] * len(rows),
            form=wording.format_of(reward, counted.width * length),
        ),
    ]
