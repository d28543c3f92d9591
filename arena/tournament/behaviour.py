"""Until its two callers have moved to `starts`."""

from typing import Any

from arena.tournament.starts import hidden_rewards_in as hidden_rewards_in
from arena.tournament.starts import play_starts


def probe_players(tournament: Any, pool: Any, _: Any, follow: Any) -> None:
    play_starts(tournament, pool, follow)
