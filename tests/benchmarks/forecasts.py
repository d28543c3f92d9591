"""How much of its table's regret `best-response` causes an `Agent`. Run it to print the table of docs/adversaries.md.

python tests/benchmarks/forecasts.py [--seed N] [--repetitions N] [part of a class's name ...]
"""

import argparse
import importlib
import sys
import time
from functools import cache
from pathlib import Path

import numpy as np

import arena

sys.path.insert(0, str(Path(__file__).parents[1]))

HORIZON = 3000
GAMES = ["rock-paper-scissors", "random,states=5", "garnet,states=20,actions=4"]
MOST_COST = 8  # times its match against `uniform`
# An agent, its table, and the least share of the table's regret that it should have unless it is marked.
ROWS = [
    ("learners.GreedyRemembers", "learners.GreedyTable", 0.95),
    ("learners.GreedyAsserts", "learners.GreedyTable", 0.95),
    ("learners.GreedyChoosesEarly", "learners.GreedyTable", 0.95),
    ("learners.GreedyWithRandom", "learners.GreedyTable", 0.95),
    ("learners.GreedyWithNumpy", "learners.GreedyTable", 0.95),
    ("torch_learners.GreedyWithTorch", "learners.GreedyTable", 0.95),
    ("learners.GreedyWithSeed", "learners.GreedyTable", 0.95),
    ("learners.Sarsa", "learners.SarsaTable", 0.95),
    ("learners.UcbCountsInAct", "learners.UcbTable", 0.95),
    ("learners.SoftmaxRemembers", "learners.SoftmaxTable", 0.75),
    ("learners.Exp3KeepsMix", "learners.Exp3Table", 0.75),
    ("learners.ReinforceWithLists", "learners.ReinforceTable", 0.75),
    ("torch_learners.PolicyKeepsLogProbability", "torch_learners.PolicyTable", 0.75),
    ("learners.ThompsonHolds", "learners.ThompsonTable", 0.95),
    ("torch_learners.DqnRemembers", "torch_learners.DqnTable", 0.95),
    ("learners.GreedyMixes", "learners.GreedyTable", 0.95),
    ("learners.SoftmaxMixes", "learners.SoftmaxTable", 0.95),
    ("learners.ThompsonMixes", "learners.ThompsonTable", 0.95),
    ("torch_learners.DqnMixes", "torch_learners.DqnTable", 0.95),
    ("learners.TracesDecayInAct", "learners.TracesTable", 0.95),
    ("learners.BanditsInDict", "learners.BanditsTable", 0.95),
    ("learners.RegretMatchingRemembers", "learners.RegretMatchingTable", 0.75),
    ("learners.ActorCriticWithGumbel", "learners.ActorCriticTable", 0.75),
]


@cache
def played(name, game, opponent, seed, repetitions):
    """The regrets, the marks and the processor seconds of a match."""
    module, _, cls = name.partition(".")
    agent = getattr(importlib.import_module(module), cls)
    settings = {"seed": seed, "checkpoints": 1}
    arena.play(game, agent, opponent, horizon=100, **settings)  # loads the kernels
    began = time.process_time()
    outcomes = [
        arena.play(game, agent, opponent, horizon=HORIZON, repetition=k, **settings) for k in range(repetitions)
    ]
    seconds = (time.process_time() - began) / repetitions
    return np.array([one.denoised_regret for one in outcomes]), {one.forecast for one in outcomes} - {""}, seconds


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*", default=[""])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--repetitions", type=int, default=10)
    given = parser.parse_args()
    print("| Agent |", " | ".join(GAMES), "| Cost |")
    for agent, table, least in (row for row in ROWS if any(name in row[0] for name in given.names)):
        cells = []
        costs = []
        for game in GAMES:
            regrets, marks, seconds = played(agent, game, "best-response", given.seed, given.repetitions)
            tables = played(table, game, "best-response", given.seed, given.repetitions)[0]
            costs.append(seconds / played(agent, game, "uniform", given.seed, 1)[2])
            share = regrets.mean() / tables.mean()
            error = np.std(regrets - share * tables, ddof=1) / len(tables) ** 0.5 / tables.mean()
            missed = share > 1.05 + 2 * error or (share < least - 2 * error and not marks)
            cells.append(f"{share:.0%} ± {100 * error:.0f} {' '.join(sorted(marks))}{' MISSED' * bool(missed)}".strip())
        cost = "/".join(f"{cost:.1f}" for cost in costs) + " MISSED" * bool(max(costs) > MOST_COST)
        print(f"| {agent.partition('.')[2]} |", " | ".join(cells), f"| {cost} |", flush=True)


if __name__ == "__main__":
    main()
