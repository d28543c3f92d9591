"""How often `max_repetitions` parts equal agents, and what it saves. It prints the figures of docs/statistics.md."""

import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np

from arena.ranking.scores import MatchStatus, ScoreTable
from arena.ranking.standings import Standings
from arena.ranking.stopping import wanted_repetitions

sys.path.insert(0, str(Path(__file__).parents[1]))
import stores


class Outcome(NamedTuple):
    parted: float  # the share of tournaments in which not all agents have rank 1
    right: float  # in which every agent has its true rank
    repetitions: float  # on average


def simulate(regrets, first, most=None, *, runs, noise=lambda rng, shape: rng.normal(size=shape)):
    """Agents with these true regrets meet one opponent. Each match adds noise of variance 1."""
    players = [*(f"agent {index}" for index in range(len(regrets))), stores.opponent("x")]
    settings = {"repetitions": first, "max_repetitions": most, "pairing_rule": "gauntlet", "checkpoints": 1}
    plan = stores.manifest(players, games=[stores.game(seats="first")], **settings)
    game = ScoreTable(plan).games[0]
    rng = np.random.default_rng(first)
    found = []
    for scheduled, record in stores.results(plan, lambda *_: 0.0):
        game.add(scheduled, record)
    assert (game.status == MatchStatus.OK).all()
    truth = [1 + sum(other < own for other in regrets) for own in regrets]
    for _ in range(runs):
        game.finals("denoised_regret")[..., 0] = regrets + noise(rng, game.status.shape)
        game.repetitions = first
        while (wanted := wanted_repetitions(game)) > game.repetitions:
            game.repetitions = wanted
        ranks = [row.place.rank for row in sorted(Standings(game).rows, key=lambda row: row.agent)]
        found.append((max(ranks) > 1, ranks == truth, game.repetitions))
    return Outcome(*np.mean(found, axis=0))


def fixed_number(regrets, power, runs):
    """The fewest fixed repetitions that give every agent its true rank this often."""
    low = 2
    high = 640
    while high - low > max(1, low // 30):
        middle = round((low * high) ** 0.5)
        low, high = (low, middle) if simulate(regrets, middle, runs=runs).right >= power else (middle, high)
    return high


if __name__ == "__main__":
    for agents in (2, 3, 10):
        for name, noise in {"normal": "normal", "skewed": "exponential"}.items():
            parted = simulate(
                [0] * agents, 10, 320, runs=2000, noise=lambda rng, shape, n=noise: getattr(rng, n)(size=shape)
            )
            print(f"{agents} equal agents, {name} noise: parted in {parted.parted:.1%}", flush=True)
    print("| Gap | All ranks right | Mean repetitions | Fixed number that is right as often |\n" + "|--:" * 4 + "|")
    for gap in (0.3, 0.5, 1, 2):
        outcome = simulate([0, gap, 2 * gap], 10, 320, runs=1000)
        fixed = fixed_number([0, gap, 2 * gap], min(outcome.right, 0.999), 1000)
        print(f"| {gap} | {outcome.right:.1%} | {outcome.repetitions:.0f} | {fixed} |", flush=True)
