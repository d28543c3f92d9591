"""Times Arena beside its peers, and prints each ratio beside its target.

    python tests/benchmarks/run.py [--old-python PYTHON] [WORD ...]

It needs the extra `bench`. WORDs choose among the groups below. Each time is the least of a few, taken in turns.
statisticalRL and sgamesolver need NumPy 1, so they get an environment of their own, whose Python is `--old-python`:

    python3.11 -m venv old
    old/bin/pip install statisticalRL-learners statisticalRL-environments cython wheel pandas
    old/bin/pip install --no-build-isolation sgamesolver
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from itertools import count
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np

import arena
import learner_scripts
import scripts
from copycat import Copycat
from timing import header, race, row

SCRATCH = tempfile.TemporaryDirectory()
FOLDERS = (Path(SCRATCH.name, str(number)) for number in count())
SMALL = "random,states=10,actions=3"


def command(*arguments):
    return lambda: subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


def tournament(text, *options):
    spec = next(FOLDERS).with_suffix(".toml")
    spec.write_text(text)
    return lambda: command("-m", "arena", "tournament", spec, "--out", next(FOLDERS), *options)()


def steps(_):
    games = [arena.make_game(SMALL, seed) for seed in range(3)]
    mix = np.full((10, 3), 1 / 3).cumsum(axis=1)
    tables = [(game.rewards, game.transitions.cumsum(axis=3), mix, mix) for game in games]
    targets = {"uniform": 2, "ucsg": 2.5, "minimax-q": 5, "psrl-zsg": 10, Copycat: 30}
    for horizon, limits in (
        (3_000_000, targets),
        (1_000_000, {"uniform": 3, "psrl-zsg": 15, "minimax-q": 35, Copycat: 50}),
    ):
        for agent, target in limits.items():
            ours, bare = race(
                lambda agent=agent, horizon=horizon: [
                    arena.play(game, agent, "uniform", horizon=horizon) for game in games
                ],
                lambda horizon=horizon: [scripts.bare_loop(*table, horizon) for table in tables],
            )
            name = f"`{agent}`" if isinstance(agent, str) else "a Python `Agent`"
            work = f"A step of {name}, 10 states, 3×3, over {horizon:,}"
            row(work, ours / horizon / 3, bare / horizon / 3, "bare loop", target, faster=False)


def noise(_):
    for agent in ("uniform", "q-learning"):
        for kind in (0.5, "bernoulli"):
            game = arena.make_game(SMALL).with_protocol(noise=kind)
            play = partial(arena.play, game, agent, "uniform", horizon=3_000_000)
            ours, full = race(partial(play, feedback="bandit"), play)
            row(f"A step of `{agent}` with noise = {kind}", ours / 3e6, full / 3e6, "full feedback", 1.5, faster=False)


def soccer(_):
    game = arena.make_game("soccer")
    successors, chances = scripts.padded(game)
    cumulative = chances.cumsum(axis=3)
    times = race(
        lambda: arena.play(game, "minimax-q", "uniform", horizon=10**6),
        lambda: scripts.minimax_q(game.rewards, successors, cumulative, 10**6),
    )
    row("Minimax-Q on soccer, 10⁶ steps", *times, "numba script", 3)
    solution = arena.solve(game)
    accuracy = max(solution.upper - solution.lower, 2e-13)
    times = race(
        lambda: arena.solve(game),
        lambda: scripts.value_iteration(game.rewards, successors, chances, accuracy),
        rounds=30,
    )
    row("Solving soccer", *times, "numba script", 2)


def learners(_):
    for work, ours, theirs, target in learner_scripts.races():
        row(f"{work}, 10⁶ steps", *race(ours, theirs, rounds=3), "numba script", target)


def gammas(_):
    game = arena.make_game("random,states=50,actions=5")
    rng = np.random.default_rng(0)
    block = np.empty((50, 5, 5, 50))
    episodes = arena.play(game, "psrl-zsg", "uniform", horizon=10**6).episodes
    times = race(
        lambda: arena.play(game, "psrl-zsg", "uniform", horizon=10**6),
        lambda: [rng.standard_gamma(0.1, out=block) for _ in range(episodes)],
        rounds=1,
    )
    row("PSRL-ZSG, 50 states, 5×5, 10⁶ steps", *times, "NumPy's gamma draws alone", 2 / 3, faster=False)


def old_peers(options):
    if not options.old_python:
        print("| statisticalRL-learners and sgamesolver | | need `--old-python` | | | |")
        return

    def peer(name, game):
        np.savez(file := next(FOLDERS).with_suffix(".npz"), rewards=game.rewards, transitions=game.transitions)
        return json.loads(
            subprocess.check_output([options.old_python, Path(__file__).with_name("old_peers.py"), name, file])
        )

    river = arena.make_game("riverswim")
    for agent, name in (("psrl-zsg", "PSRL"), ("ucsg", "UCRL2")):
        (ours,) = race(lambda agent=agent: arena.play(river, agent, "uniform", horizon=10**5))
        theirs = min(peer(name, river)["seconds"] for _ in range(3))
        row(f"`{agent}` on RiverSwim, 10⁵ steps", ours, theirs, f"statisticalRL's {name}", 15)
    drawn = arena.make_game("random,states=50,actions=5")
    game = arena.Game(drawn.rewards, drawn.rows, discount=0.95)
    theirs = peer("sgamesolver", drawn)
    assert abs(arena.solve(game).value - theirs["value"]) < 1e-4
    row(
        "Solving 50 states, 5×5, discount 0.95",
        *race(lambda: arena.solve(game)),
        theirs["seconds"],
        "sgamesolver",
        1000,
    )


SIMPLE = """
import arena

class Cooperator(arena.Agent):
    def act(self, state): return 0
class Defector(arena.Agent):
    def act(self, state): return 1
class TitForTat(arena.Agent):
    last = 0
    def act(self, state): return self.last
    def observe(self, step): self.last = step.opponent_action
class Grudger(TitForTat):
    def observe(self, step): self.last |= step.opponent_action
class Alternator(TitForTat):
    def observe(self, step): self.last = 1 - step.action
"""


def round_robin(_):
    import axelrod

    names = ["Cooperator", "Defector", "TitForTat", "Grudger", "Alternator"]
    turns = 20_000
    repetitions = 10
    (plugins := next(FOLDERS).with_suffix(".py")).write_text(SIMPLE)
    spec = f'horizon = {turns}\nrepetitions = {repetitions}\ngames = ["matching-pennies"]\n'
    spec += f"agents = {[f'{plugins}:{name}' for name in names]}"
    players = [getattr(axelrod, name)() for name in names]
    for player in players:
        player.classifier["stochastic"] = True  # or it plays each pairing once, and copies the result
    edges = [(i, j) for i in range(5) for j in range(5) if i != j]
    contest = axelrod.Tournament(players, turns=turns, repetitions=repetitions, edges=edges)
    times = race(tournament(spec, "--workers", 1), lambda: contest.play(progress_bar=False), rounds=1)
    row("A round robin of 5 Python agents, 4·10⁶ turns, by the command", *times, "Axelrod", 10)


def workers(_):
    spec = (Path(__file__).parents[2] / "tournaments/quickstart.toml").read_text()
    tournament(spec.replace("1_000_000", "10"))()  # compiles
    times = race(tournament(spec, "--workers", 2), tournament(spec, "--workers", 1), rounds=1, warm_up=False)
    row("The quickstart on two workers", *times, "on one", 1.8)


def short_matches(_):
    spec = 'horizon = 1000\nrepetitions = 5000\ngames = ["random"]\nagents = ["minimax-q"]\nopponents = ["uniform"]'
    (path := next(FOLDERS).with_suffix(".toml")).write_text(spec)

    def loop():
        from arena.match.heartbeat import Heartbeat
        from arena.tournament.preflight import prepare
        from arena.tournament.spec import read_spec
        from arena.workers.job import Task

        plan = prepare(read_spec(path))
        for scheduled in plan.manifest.schedule():
            plan.job.play(Task(0, scheduled.game, scheduled.repetition, *scheduled.pairing), Heartbeat())

    times = race(tournament(spec, "--workers", 1), loop, rounds=1)
    row("10,000 matches of 1,000 steps, by the command", *times, "a loop in one process", 1.25, faster=False)


def start_up(_):
    times = race(command("-m", "arena", "--help"), command("-c", "import numpy"), rounds=10)
    row("`arena --help`", *times, "importing NumPy", 2, faster=False)
    tiny = tournament('horizon = 100\nrepetitions = 2\ngames = ["random"]\nagents = ["psrl-zsg", "ucsg", "minimax-q"]')
    row(
        "A tiny tournament",
        *race(tiny, command("-c", "import numba, pandas")),
        "importing numba and pandas",
        2.5,
        faster=False,
    )


if __name__ == "__main__":
    groups = [soccer, learners, old_peers, round_robin, steps, noise, gammas, workers, short_matches, start_up]
    parser = argparse.ArgumentParser(description=__doc__, epilog=", ".join(group.__name__ for group in groups))
    parser.add_argument("words", nargs="*")
    parser.add_argument("--old-python", help="an interpreter that has statisticalRL-learners and sgamesolver")
    options = parser.parse_args()
    header()
    for group in groups:
        if not options.words or group.__name__ in options.words:
            group(options)
