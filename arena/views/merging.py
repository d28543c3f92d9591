"""What `arena merge` says."""

import shlex
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from arena.views.wording import count

if TYPE_CHECKING:
    from arena.sharing.merge import Merged

MOST_LINES = 12


def lines(merged: "Merged", spec: Path) -> Iterator[str]:
    """What was merged, and what is missing. `spec` is the joint one, in the merged folder."""
    manifest = merged.manifest
    twice = f" {merged.repeated:,} were in more than one folder, and count once." if merged.repeated else ""
    yield f"Merged {count(merged.matches, 'match')} into {spec.parent}.{twice}"
    if merged.unequal:
        yield f"{merged.unequal:,} of those differ, as where machines round differently. The first is kept."
    if not merged.missing:
        return
    yield f"{count(len(merged.missing), 'match')} missing, so agents are ranked on the rivals that all have met:"
    pairs = Counter((one.game, *sorted(one.pairing.players)) for one in merged.missing)
    for (game, first, second), number in list(pairs.items())[:MOST_LINES]:
        labels = " v ".join(manifest.players[player].label for player in (first, second))
        yield f"  {manifest.games[game].label}: {labels}: {number:,}"
    if len(pairs) > MOST_LINES:
        yield f"  and {len(pairs) - MOST_LINES:,} more pairings"
    yield f"To play them: {shlex.join(['arena', 'tournament', str(spec), '--out', str(spec.parent)])}"
