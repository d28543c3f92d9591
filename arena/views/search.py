"""What `arena attack` and `arena tune` show."""

import sys
import time
from collections.abc import Callable, Iterator
from math import isnan
from typing import Any

from rich.console import Group
from rich.live import Live
from rich.progress_bar import ProgressBar

from arena.ranking.statistics import Estimate, with_interval
from arena.registry.entries import Entry
from arena.search.commands import Attack, Target, Tuning, attack, tune
from arena.text import inline, printable
from arena.tournament.spec import SpecSource, read_spec
from arena.views.terminal import live_region, plain
from arena.views.wording import AT_LEAST, COMPILING, count, duration, interval, number
from arena.workers.backend import Backend

_FRAME_SECONDS = 0.2
_LINE_SECONDS = 15
_SECONDS_BEFORE_ESTIMATE = 1.0


def search_records(
    command: str, source: SpecSource, backend: Backend, show: Callable[[Target], None] | None = None, **options: Any
) -> list[dict[str, Any]]:
    """Run "attack" or "tune" with its progress on stderr. Each target is passed to `show` as its search ends."""
    search: Callable[..., Iterator[Target]] = attack if command == "attack" else tune
    progress = _Progress()
    records = []
    try:
        for target in search(read_spec(source, needs_rivals=False), backend, progress.show, **options):
            progress.clear()
            records.append(_record(target))
            if show:
                show(target)
    finally:
        progress.clear()
    return records


class _Progress:
    """A few live lines on a terminal, and now and then a plain one elsewhere."""

    def __init__(self) -> None:
        self._live: Live | None = None
        self._due = self._seconds = 0.0  # the second counts play, without compiling
        self._played = 0  # in those seconds
        self._last: tuple[float, Target, int] | None = None

    def show(self, target: Target, left: int, compiling: bool) -> None:
        now = time.monotonic()
        if self._last and self._last[1] is target and not compiling:
            self._seconds = self._seconds + now - self._last[0]
            self._played = self._played + self._last[2] - left
        self._last = (now, target, left) if target.played else None
        if now < self._due:
            return
        stage = COMPILING if compiling else target.state.stage
        title = f"{target.agent} on {target.game}: {stage}"
        extent = f"{target.played:,} of at most {target.planned:,} matches"
        if self._played and self._seconds >= _SECONDS_BEFORE_ESTIMATE:
            extent += f"; about {duration(left * self._seconds / self._played)} left in all"
        if self._live is None and (live := live_region()):
            self._live = live
            live.start()
        self._due = now + (_FRAME_SECONDS if self._live else _LINE_SECONDS)
        if self._live is None:
            print(printable(f"{title}, {extent}"), file=sys.stderr, flush=True)
            return
        heading = f"    regret  {'best' if target.tuning else 'most damaging'} so far, on the search's repetitions"
        leaders = [plain(f"{number(one.regret):>10}  {one.candidate.label}") for one in target.state.leaders(8)]
        lines = [plain(title, "bold"), plain(heading, "dim"), *leaders, plain(extent)]
        for text in lines:
            text.truncate(self._live.console.width, overflow="ellipsis")
        self._live.update(Group(*lines, ProgressBar(total=target.planned, completed=target.played)), refresh=True)

    def clear(self) -> None:
        if self._live:
            self._live.stop()
        self._live = None


def show_target(target: Target) -> None:
    """The winner, the default, the difference, and the entry to put in a spec."""
    if isinstance(result := target.result, Attack):
        lines = _attack_lines(result)
    elif isinstance(result, Tuning):
        lines = _tuning_lines(result, bool(target.families[0].ranges))
    else:
        lines = [f"not measured  {target.fault}"]
    lines += [f"not tried     {label}: {reason}" for label, reason in target.untried.items()]
    lines += [f"left out      {label}: {cause}" for label, cause in target.dropped.items()]
    print(printable(f"{target.agent} on {target.game}"), *(f"  {printable(line)}" for line in lines), sep="\n")
    print(flush=True)


def _attack_lines(found: Attack) -> list[str]:
    lines = [f"winner        {found.winner.label}", f"  regret      {_figure(found.regret)} in seat {found.seat}"]
    if found.winner is found.default:
        lines.append("best default  the same: no tuned adversary was clearly more damaging")
    else:
        lines += [
            f"best default  {found.default.label}",
            f"  regret      {_figure(found.default_regret)} in seat {found.default_seat}",
            f"margin        {_figure(found.margin)}",
        ]
    lines += [
        _method(found.repetitions),
        "lower bound   an opponent that was not tried may cause more regret",
        f"to replay     opponents = [{inline(found.winner.table())}]",
        "candidates    with the regret that each caused on the search's repetitions",
    ]
    for one in found.candidates:
        remarks = {"winner": one.entry is found.winner, "tied with the winner": one.tied, "in the spec": one.in_spec}
        said = ", ".join(remark for remark, applies in remarks.items() if applies)
        lines.append(f"{number(one.regret):>12}  {one.entry.label}{f'  ({said})' if said else ''}")
    return lines


def _tuning_lines(tuning: Tuning, tunable: bool) -> list[str]:
    worst = f"{AT_LEAST * tuning.understated}{_figure(tuning.worst_regret)} against {tuning.worst_opponent}"
    if tuning.entry is not tuning.default:
        lines = [
            f"worst regret  {worst}",
            f"before        {_figure(tuning.default_worst_regret)}",
            f"gain          {_figure(tuning.gain)}",
        ]
    else:
        reason = (
            "no other setting was clearly better" if tunable else "it has no arena.Search, bool or Literal parameter"
        )
        lines = [f"worst regret  {worst}", f"unchanged     {reason}"]
    if tuning.understated:
        lines.append(f"understated   {tuning.forecast_note}")
    return [*lines, _method(tuning.repetitions), f"to use it     agents = [{inline(tuning.entry.table())}]"]


def _method(repetitions: int) -> str:
    return f"measured on   {count(repetitions, 'repetition')} that the search never saw; mean denoised regret"


def _figure(estimate: Estimate) -> str:
    return f"{number(estimate.value)} {interval(estimate)}".strip()


def _record(target: Target) -> dict[str, Any]:
    """The same as a dict, for JSON and for Python."""
    record: dict[str, Any] = {"agent": target.agent, "game": target.game, "matches": target.played}
    record |= {"fault": target.fault or None, "left_out": target.dropped}
    if target.tuning:
        record |= dict.fromkeys(("entry", "worst_regret", "default_worst_regret"))
    else:
        record["not_tried"] = target.untried
    for name, value in target.result._asdict().items() if target.result else ():
        if isinstance(value, Estimate):
            record |= {key: None if isnan(figure) else figure for key, figure in with_interval(name, value).items()}
        elif isinstance(value, Entry):
            record[name] = _table(value)
        elif name == "candidates":
            record[name] = [one._asdict() | {"entry": _table(one.entry)} for one in value]
        else:
            record[name] = value
    return record


def _table(entry: Entry) -> dict[str, Any]:
    return entry.table() | ({"use": entry.use} if entry.in_python else {})
