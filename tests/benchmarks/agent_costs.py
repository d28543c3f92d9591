"""Prints the table of costs in docs/agents.md: python tests/benchmarks/agent_costs.py"""

import os
import time

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import arena

HORIZON = 100_000
PATIENT = ("psrl-zsg", "ucsg", "bayes-ucsg", "optimistic-vi")
NEED_A_CLOCK = ("optimistic-vi", "v-learning", "ogda")
PLAYERS = (
    *(player for name in PATIENT for player in (name, f"{name},patience=0.01")),
    *("opportunist", "r-max", "fictitious-play", "minimax-q", "donq", "q-learning", "wolf-phc", "v-learning", "ogda"),
    *(
        "advantage-exp3",
        "frozen",
        "challenger",
        "shadow",
        "tracker",
        "forecaster",
        "bait",
        "switcher",
        "portfolio",
        "spy",
    ),
    *("best-response", "withholder"),
)


def seconds(game, player):
    game = arena.make_game(game)
    arena.play(game, player, "uniform", horizon=20, checkpoints=1)  # compiles
    began = time.process_time()
    arena.play(game, player, "uniform", horizon=HORIZON, checkpoints=1)
    return time.process_time() - began


if __name__ == "__main__":
    print("| Agent | `random` | `soccer` |\n|---|--:|--:|")
    for player in PLAYERS:
        small = "random,deadline=10" if player.startswith(NEED_A_CLOCK) else "random"
        print(f"| `{player}` | {seconds(small, player):.2f} | {seconds('soccer', player):.2f} |", flush=True)
