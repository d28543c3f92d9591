"""The matches that are faults without being played."""

from collections import Counter

from arena.record import ERROR, OK, OVER_BUDGET, TIMEOUT, Record
from arena.store.manifest import ScheduledMatch

MOST_WAITS = 2  # for a player on one game; and such games, before it is not waited for on any


class Forfeits:
    """Those of a player that cannot be loaded, and of one whose first matches have all taken too long.

    `refusals` has the cause by game and player.
    """

    def __init__(self, refusals: dict[tuple[int, int], str]) -> None:
        self._faults = {side: Record(ERROR, detail=cause) for side, cause in refusals.items()}
        self._everywhere: dict[int, Record] = {}
        self._waits = Counter[tuple[int, int]]()
        self._has_played: set[tuple[int, int]] = set()

    def note(self, scheduled: ScheduledMatch, record: Record) -> None:
        if record.status == OK:
            self._has_played.update((scheduled.game, player) for player in scheduled.pairing.players)
        player = scheduled.seated(record.at_fault)
        if player is None or record.status not in (TIMEOUT, OVER_BUDGET):
            return
        side = scheduled.game, player
        self._waits[side] += 1
        if self._waits[side] == MOST_WAITS and side not in self._has_played:
            self._faults[side] = Record(record.status, detail=f"not played, as in its first matches {record.cause}")
            games = sum(other == player for _, other in self._faults)
            if games >= MOST_WAITS and all(other != player for _, other in self._has_played):
                self._everywhere[player] = self._faults[side]

    def fault(self, scheduled: ScheduledMatch) -> Record | None:
        for seat, player in ((1, scheduled.pairing.first), (2, scheduled.pairing.second)):
            if found := self._faults.get((scheduled.game, player)) or self._everywhere.get(player):
                return Record(found.status, seat, found.detail)
        return None
