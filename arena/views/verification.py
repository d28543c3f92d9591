"""What `arena verify` says."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from arena.views.wording import count

if TYPE_CHECKING:
    from arena.sharing.verify import Replayed, Verification

MOST_LINES = 20
ROUNDING = (
    "Matches among Arena's own agents differ. So this machine or its libraries round differently, and a match then "
    "takes another course. The stored matches are as valid as these, and can still be compared with yours."
)


def records(found: "Verification") -> list[dict[str, Any]]:
    """Each match that was played again, in plain data. Its figures are the first seat's."""
    return [_record(found, replayed) for replayed in found.replays]


def _record(found: "Verification", replayed: "Replayed") -> dict[str, Any]:
    scheduled, stored, record, is_same = replayed
    return {
        "game": found.manifest.games[scheduled.game].label,
        "first": found.manifest.players[scheduled.pairing.first].label,
        "second": found.manifest.players[scheduled.pairing.second].label,
        "repetition": scheduled.repetition,
        "same": is_same,
        "stored_regret": stored.side(1).final("regret"),
        "regret": None if record.faulted else record.side(1).final("regret"),
        "fault": record.cause if record.faulted else None,
    }


def lines(found: "Verification") -> Iterator[str]:
    """The matches that differ, what may be the cause, and last the verdict."""
    differing = [match for match in records(found) if not match["same"]]
    for match in differing[:MOST_LINES]:
        now = match["fault"] or f"regret {match['regret']:,.10g}, where {match['stored_regret']:,.10g} is stored"
        yield f"{match['game']}: {match['first']} v {match['second']}, repetition {match['repetition']}: {now}"
    if len(differing) > MOST_LINES:
        yield f"and {len(differing) - MOST_LINES:,} more"
    if found.skipped:
        yield f"Not checked, as they were given as objects in Python: {', '.join(found.skipped)}."
    if not differing:
        yield f"{count(len(found.replays), 'match')} played again: each is the stored one, bit for bit."
        return
    yield from _causes(found, [{match["game"], match["first"], match["second"]} for match in differing])
    verb = "differs" if len(differing) == 1 else "differ"
    yield f"{len(differing):,} of {count(len(found.replays), 'match')} {verb}."


def _causes(found: "Verification", parties: list[set[str]]) -> Iterator[str]:
    involved = set().union(*parties)
    erratic = {info.label for info in found.manifest.players if not info.is_repeatable}
    changed = found.users & found.changes.keys()
    yield from (f"{label} has changed: {', '.join(found.changes[label])}." for label in sorted(involved & changed))
    yield from (f"{label} was already known not to repeat itself." for label in sorted(involved & erratic))
    unexplained = [labels for labels in parties if labels.isdisjoint(changed | erratic)]
    if any(labels.isdisjoint(found.users) for labels in unexplained):
        yield ROUNDING if found.is_same_release else "They were played by another release of Arena."
    elif unexplained:
        yield "Their code is as it was. Something that it reads has changed, or this machine rounds differently."
    if unexplained and "" in found.changes:
        yield f"Since they were played: {'; '.join(found.changes[''])}."
