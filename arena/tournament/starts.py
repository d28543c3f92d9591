"""Has users' agents play their first steps before a tournament, where something must be known of them by then."""

from collections.abc import Callable, Iterator

from arena.errors import InputError
from arena.match.seat import HiddenRewards
from arena.record import Record
from arena.tournament.preflight import Tournament, seats_taken
from arena.workers.activity import Input
from arena.workers.job import Task
from arena.workers.pool import Pool, PoolUpdate


def play_starts(tournament: Tournament, pool: Pool, follow: Callable[[PoolUpdate], None]) -> list[Input]:
    """Refuse an agent that reads rewards which its feedback hides. Returns the files that were read.

    Any other fault is left for the tournament to find again and report.
    """
    inputs = []
    for update in pool.play(_tasks(tournament)):
        follow(update)
        for task, record in update.finished:
            if activity := pool.activity.pop(task.number, None):
                inputs += activity.inputs
            if (cause := hidden_rewards_in(record)) and not tournament.spec.keep_going:
                listed = tournament.spec.players[task.number % len(tournament.spec.players)]
                raise InputError(f"{tournament.spec.origin}: {listed.place}: {listed.entry.label}: {cause}")
    return inputs


def hidden_rewards_in(record: Record) -> str:
    """The cause of a fault, if it is that an agent read rewards which its feedback hides."""
    kind, _, cause = record.cause.partition(": ")
    return cause if kind == HiddenRewards.__name__ else ""


def _tasks(tournament: Tournament) -> Iterator[Task]:
    """Each on the first game and on each of users' code, against uniform play."""
    players = tournament.spec.players
    for game, listed in enumerate(tournament.spec.games):
        if game == 0 or listed.entry.has_users_code:
            for player, (is_first, _) in enumerate(seats_taken(tournament.manifest, game)):
                if players[player].entry.has_users_code or (player == 0 and not players[0].entry.failure):
                    first, second = (player, None) if is_first else (None, player)
                    yield Task(game * len(players) + player, game, 0, first, second, (False, False), purpose="start")
