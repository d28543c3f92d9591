"""What is said before a tournament is played, and what `arena tournament --dry-run` prints."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from arena.text import printable, say
from arena.tournament.cost import Cost
from arena.tournament.preflight import Tournament
from arena.tournament.runner import Run, open_run
from arena.views.live import Screen, watch
from arena.views.notes import replacement_notice
from arena.views.wording import count
from arena.workers.backend import Backend

MOST_LINES = 40
MOST_CHANGES = 8
WORTH_CUTTING = 10  # seconds


def remarks(run: Run) -> Iterator[str]:
    """What has changed since the folder's last run, and what else is worth knowing before this one."""
    changes = list(run.reuse.changes())
    for label, names in changes[:MOST_CHANGES]:
        more = f", and {len(names) - MOST_CHANGES:,} more" if len(names) > MOST_CHANGES else ""
        yield f"Changed since the last run{f', for {label}' if label else ''}: {', '.join(names[:MOST_CHANGES])}{more}."
    if len(changes) > MOST_CHANGES:
        yield f"{len(changes) - MOST_CHANGES:,} more entries have changed."
    if notice := replacement_notice(run.folder, run.manifest):
        yield notice


def cost_in_words(run: Run, cost: Cost) -> str:
    """The time, what takes most of it, and what would cut it."""
    text = f"Estimate: about {_roughly(cost.seconds)} of processor time"
    if (workers := run.workers or 1) > 1:
        text += f", or {_roughly(max(cost.seconds / workers, cost.longest))} on {workers} workers"
    text += f", without the {count(cost.untimed, 'pairing')} that could not be timed." if cost.untimed else "."
    if cost.seconds > WORTH_CUTTING:
        text += f" The largest part, {cost.share:.0%}, is {cost.what}. {cost.remedy}."
    return text


def _roughly(seconds: float) -> str:
    units = (("day", 86_400), ("hour", 3600), ("minute", 60))
    unit, length = next((unit for unit in units if seconds >= 2 * unit[1]), ("second", 1))
    return count(max(1, round(float(f"{seconds / length:.2g}"))), unit)


def play_with_screen(run: Run) -> Screen:
    """Check the stored matches, make the remarks, and play under the live screen."""
    if planned := run.checks.planned():
        say(f"Playing {count(len(planned), 'stored match')} again, to check that nothing has changed.")
        run.checks.before_reuse()
    for remark in remarks(run):
        say(remark)
    return run.play(watch, partial(cost_in_words, run))


def play_into(tournament: Tournament, folder: Path, backend: Backend, on_compiling: Callable[[], None]) -> Screen:
    """The same for a tournament that has no run yet."""
    with open_run(tournament, folder, backend, on_compiling) as run:
        return play_with_screen(run)


def show_dry_run(run: Run) -> None:
    """Print the remarks, the pairings that have matches to play, the totals and the cost."""
    (to_play, reused) = run.count_matches()
    manifest = run.manifest
    for remark in remarks(run):
        print(printable(remark))
    for key in list(to_play)[:MOST_LINES]:
        game, first, second = manifest.games[key[0]], *(manifest.players[player] for player in key[1][:2])
        kept = f", reuse {reused[key]:,}" if reused[key] else ""
        print(printable(f"{game.label}: {first.label} v {second.label}: play {to_play[key]:,}{kept}"))
    if len(to_play) > MOST_LINES:
        print(f"and {len(to_play) - MOST_LINES:,} more pairings")
    print(f"Would play {count(to_play.total(), 'match')} and reuse {reused.total():,}.")
    if planned := run.checks.planned():
        print(
            f"Would first play {count(len(planned), 'stored match')} again, as a check. "
            "If one comes out otherwise, all the matches of its entry are played again."
        )
    if to_play and run.reuse.versions:
        print("Would then play a new match of each of your entries on each game twice, to check that it repeats.")
    if further := manifest.count() - to_play.total() - reused.total():
        print(f"Up to {further:,} more would follow, until the ranks are settled.")
    if to_play and (cost := run.estimate(to_play)):
        print(printable(cost_in_words(run, cost)))
