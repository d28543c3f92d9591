"""Times this Arena and release 0.2.0 in turns, on one core.

    python tests/benchmarks/release.py PYTHON [WORD ...]

PYTHON is an interpreter that has the release, with its extra `openspiel`. WORDs choose among the groups below.
"""

import argparse
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from functools import partial
from itertools import count
from pathlib import Path

from timing import Seconds, header, race, row

os.environ["OPENBLAS_NUM_THREADS"] = "1"
NAMES = (str(number) for number in count())

QUICKSTART = """
horizon = 1_000_000
repetitions = 20
games = [{ use = "random", states = 10, actions = 3 }]
agents = ["psrl-zsg", "ucsg", "minimax-q"]
opponents = ["best-response"]
"""
AGAINST_UNIFORM = 'horizon = {}\nrepetitions = {}\ngames = ["{}"]\nagents = ["minimax-q"]\nopponents = ["uniform"]'

PLAY = """
import sys, time, arena
game, agent, horizon, rounds = arena.make_game(sys.argv[1]), sys.argv[2], int(sys.argv[3]), int(sys.argv[4])
if agent == "Copycat":
    class agent(arena.Agent):
        last = 0
        def act(self, state): return self.last
        def observe(self, step): self.last = step.opponent_action
arena.play(game, agent, "uniform", horizon=5)
times = []
for _ in range(rounds):
    started = time.process_time()
    arena.play(game, agent, "uniform", horizon=horizon)
    times.append(time.process_time() - started)
print(min(times))
"""


def play(game, agent, horizon, python, *, rounds=1):
    return Seconds(subprocess.check_output([python, "-c", PLAY, game, agent, str(horizon), str(rounds)]))


def tournament_command(spec, python):
    Path(name := f"{next(NAMES)}.toml").write_text(spec)
    return [python, "-m", "arena", "tournament", name, "--out", name.removesuffix(".toml")]


def tournament(spec, python):
    subprocess.run([*tournament_command(spec, python), "--workers", "1"], check=True, capture_output=True)


def solve(game, python):
    done = subprocess.run([python, "-m", "arena", "solve", game], capture_output=True)
    assert done.returncode in (0, 2), done.stderr


def first_match(python):
    """From an empty cache of kernels to the first stored match, on every core."""
    command = tournament_command(QUICKSTART, python)
    started = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=os.environ | {"ARENA_CACHE_DIR": next(NAMES)}, **quiet) as process:
        stored = 0
        while not stored:
            assert process.poll() is None
            time.sleep(0.05)
            uri = f"file:{command[-1]}/results.sqlite?mode=ro"
            with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as store:
                (stored,) = store.execute("SELECT count(*) FROM matches").fetchone()
        seconds = Seconds(time.perf_counter() - started)
        process.terminate()
    return seconds


def planning(compare):
    for agent in ("psrl-zsg", "ucsg", "bayes-ucsg"):
        long = partial(play, "random,states=6,deadline=1000", agent, 3000)
        compare(f"`{agent}` on 6 states with a deadline of 1,000, 3,000 steps", long, 10)


def large_planning(compare):
    for agent in ("psrl-zsg", "ucsg", "bayes-ucsg"):
        staged = partial(play, "pursuit,deadline=20", agent, 10**5)
        compare(f"`{agent}` on `pursuit` with a deadline of 20, 10⁵ steps", staged, 4)
    compare("`psrl-zsg` on `soccer`, 10⁵ steps", partial(play, "soccer", "psrl-zsg", 10**5), 2)


def steps(compare):
    for agent in ("uniform", "ucsg", "minimax-q", "Copycat"):
        name = "a Python `Agent`" if agent == "Copycat" else f"`{agent}`"
        compare(f"3·10⁶ steps of {name} on `random`", partial(play, "random", agent, 3 * 10**6, rounds=3), 1, rounds=3)


def tournaments(compare):
    compare("The quickstart without `shadow`", partial(tournament, QUICKSTART), 1)
    spec = AGAINST_UNIFORM.format(1000, 5000, "random")
    compare("10,000 matches of 1,000 steps, minimax-Q against `uniform`", partial(tournament, spec), 1)
    spec = AGAINST_UNIFORM.format(10**6, 1, "garnet,states=100000,actions=5")
    compare("Minimax-Q from both seats of 100,000 states, 10⁶ steps", partial(tournament, spec), 1)


def first_run(compare):
    compare("From a fresh install to the quickstart's first match, on two cores", first_match, 1)


def large_games(compare):
    solve(laser_tag := 'openspiel,game="laser_tag(zero_sum=True)"', sys.executable)
    compare("`arena solve` on `laser_tag(zero_sum=True)`, the second time", partial(solve, laser_tag), 25)
    compare("Refusing the default `oshi_zumo`", partial(solve, "openspiel,game=oshi_zumo"), 1)
    compare("`arena solve` on RiverSwim of 100,000 states", partial(solve, "riverswim,states=100000"), 1)


if __name__ == "__main__":
    groups = [planning, large_planning, steps, tournaments, first_run, large_games]
    parser = argparse.ArgumentParser(description=__doc__, epilog=", ".join(group.__name__ for group in groups))
    parser.add_argument("release", type=os.path.abspath)
    parser.add_argument("words", nargs="*")
    options = parser.parse_args()
    pythons = (sys.executable, options.release)

    def compare(work, job, target, rounds=1):
        row(work, *race(*(partial(job, python) for python in pythons), rounds=rounds, warm_up=False), "0.2.0", target)

    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for python in pythons:  # compiles
            tournament(QUICKSTART.replace("1_000_000", "10"), python)
            tournament(AGAINST_UNIFORM.format(10, 1, "garnet,states=2000"), python)
            solve("soccer", python)
        header()
        for group in groups:
            if not options.words or group.__name__ in options.words:
                group(compare)
