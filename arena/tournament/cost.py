"""Estimates what a run will cost, and which entry costs the most, from timings of a sample of its pairings."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import count, product
from statistics import fmean
from typing import NamedTuple

from arena.store.manifest import Pairing
from arena.tournament.preflight import Tournament
from arena.workers.job import Task
from arena.workers.pool import Pool, PoolUpdate
from arena.workers.timing import Timing

MOST_TIMED = 40  # pairings; past this, only enough for each player to be timed on each of a few games
MOST_GAMES = 6
GLANCE_SECONDS = 0.04  # for each pairing that is timed
CLOSER_LOOK = 1 / 200, 2.0, 4  # the share of the estimate, the most seconds each, and the most pairings to time again
SLOWING = ("patience", "refresh")  # parameters that, when raised, make an agent plan less often

GamePairing = tuple[int, Pairing]  # a game, and who plays it


class Cost(NamedTuple):
    seconds: float  # of processor time
    longest: float  # the same for one match
    what: str  # takes the most of it
    share: float
    remedy: str
    untimed: int  # pairings that faulted or hung when they were timed


def estimate_cost(
    tournament: Tournament, to_play: Mapping[GamePairing, int], pool: Pool
) -> Iterator[PoolUpdate | Cost]:
    """The pool's updates, and last the cost, if any pairing could be timed. `to_play` counts each pairing's matches."""
    timings: dict[GamePairing, Timing] = {}
    numbers = count()
    untimed = set[GamePairing]()

    def time(chosen_pairings: list[GamePairing], budget: float) -> Iterator[PoolUpdate]:
        tasks = {
            Task(next(numbers), game, 0, *pairing, purpose="cost", budget=budget): (game, pairing)
            for game, pairing in chosen_pairings
        }
        for update in pool.play(tasks):
            for task, record in update.finished:
                if isinstance(record, Timing):
                    timings[tasks[task._replace(failed_metrics=(), is_apart=False)]] = record
                else:
                    untimed.add(tasks[task._replace(failed_metrics=(), is_apart=False)])
            yield update

    refused = tournament.refusals.keys()
    to_play = {
        key: number for key, number in to_play.items() if refused.isdisjoint((key[0], side) for side in key[1][:2])
    }
    yield from time(_sample(tournament, to_play), GLANCE_SECONDS)
    if not timings:
        return
    share, most_seconds, most_pairings = CLOSER_LOOK
    totals = {key: timing.total * to_play[key] for key, timing in timings.items()}
    slowest = sorted(totals, key=totals.__getitem__, reverse=True)[:most_pairings]
    slowest = [key for key in slowest if totals[key] > sum(totals.values()) / 20]
    if (budget := min(share * sum(totals.values()) / max(len(slowest), 1), most_seconds)) > 2 * GLANCE_SECONDS:
        yield from time(slowest, budget)
    yield _add_up(tournament, to_play, timings, len(untimed - timings.keys()))


def _sample(tournament: Tournament, to_play: Mapping[GamePairing, int]) -> list[GamePairing]:
    """One seating of each pair of players, as the other costs much the same."""
    pairs = {(game, frozenset(pairing.players)): (game, pairing) for game, pairing in reversed(list(to_play))}
    if len(pairs) <= MOST_TIMED:
        return list(pairs.values())
    by_size = sorted({game for game, _ in to_play}, key=lambda game: -tournament.manifest.games[game].shape[0])
    games = by_size[:: -(-len(by_size) // MOST_GAMES)]
    seen = set[tuple[int, int]]()
    chosen = []
    for wanted in (2, 1):  # first those in which both players are new
        for (game, players), key in pairs.items():
            if game in games and sum((game, player) not in seen for player in players) >= wanted:
                seen |= {(game, player) for player in players}
                chosen.append(key)
    return chosen


def _add_up(
    tournament: Tournament, to_play: Mapping[GamePairing, int], timings: dict[GamePairing, Timing], untimed: int
) -> Cost:
    """A pairing that was not timed costs what its players cost elsewhere, on the timed game that is nearest in size."""
    by_pair = {
        (game, frozenset(pairing.players)): _shares(pairing, timing) for (game, pairing), timing in timings.items()
    }
    samples: dict[tuple[int, int | None], list[Counter[_Cause]]] = {}
    for (game, players), shares in by_pair.items():
        for player in (*players, None):
            samples.setdefault((game, player), []).append(Counter({c: s for c, s in shares.items() if c[0] == player}))
    means = {
        key: {cause: fmean(one[cause] for one in found) for cause in set().union(*found)}
        for key, found in samples.items()
    }
    sizes = [game.shape[0] for game in tournament.manifest.games]
    timed = {game for game, _ in timings}
    nearest = [
        min(timed, key=lambda other: (other != game, abs(sizes[other] - size))) for game, size in enumerate(sizes)
    ]
    total = dict[_Cause, float]()
    longest = 0.0
    for (game, pairing), matches in to_play.items():
        parts = [means.get((nearest[game], player), {}) for player in {*pairing.players, None}]
        shares = by_pair.get((game, frozenset(pairing.players))) or {c: s for part in parts for c, s in part.items()}
        longest = max(longest, sum(shares.values()))
        for cause, seconds in shares.items():
            total[cause] = total.get(cause, 0.0) + matches * seconds
    cause = max(total, key=total.__getitem__)
    seconds = sum(total.values())
    return Cost(seconds, longest, *_explain(tournament, cause, total[cause] / (seconds or 1)), untimed)


_Cause = tuple[int | None, str]  # a player, or None for a match as a whole, and what the time goes on


def _shares(pairing: Pairing, timing: Timing) -> dict[_Cause, float]:
    shares: dict[_Cause, float] = {(None, "building"): timing.building, (None, "checkpoints"): timing.checkpoints}
    scale = min(1.0, timing.steps_seconds / (sum(timing.calls) or 1))
    shares[None, "steps"] = timing.steps_seconds - scale * sum(timing.calls)
    for player, plans, calls in zip(pairing.players, timing.plans, timing.calls, strict=True):
        for kind, seconds in (("plans", plans), ("calls", scale * calls)):
            shares[player, kind] = shares.get((player, kind), 0.0) + seconds
    return shares


def _explain(tournament: Tournament, cause: _Cause, share: float) -> tuple[str, float, str]:
    player, kind = cause
    if player is None:
        return {
            "building": ("building the agents", share, "Lower `repetitions`, or the `steps` of any agent that trains"),
            "checkpoints": ("exploitability and metrics", share, "Lower `checkpoints`"),
            "steps": ("the steps themselves", share, "Lower `horizon` or `repetitions`"),
        }[kind]
    entry = tournament.spec.players[player].entry
    if kind == "calls":
        return f"the Python calls of {entry.label} at each step", share, "Lower `horizon`, or give it a kernel"
    remedy = "Lower `horizon`, or have it plan less often"
    for name, member in product(SLOWING, entry.family):
        if isinstance(value := member.parameters.get(name), int | float) and value < 1:
            whose = f"its `{name}`" if member is entry else f"the `{name}` of its {member.label}"
            remedy = f"Raise {whose}, as in {name} = {min(1, max(0.01, 5 * value)):g}, so that it plans less often"
            break
    return f"the plans of {entry.label}", share, remedy
