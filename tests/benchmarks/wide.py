"""Times every command at a usual size and at ten times that, and the largest runs, for docs/performance.md.

python tests/benchmarks/wide.py [commands] [users_code] [matches] [sizes] [kills]
"""

import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np

import arena
from arena.text import spec_text
from copycat import Copycat
from timing import duration, race

sys.path.insert(0, str(Path(__file__).parents[1]))
from commands import ARENA, ROOT, alive, assert_same_matches, running, stored_keys, wait_until, write

# Through a small process, as a child's peak memory starts from its parent's.
METER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def cost(*arguments, **options):
    """Seconds, and the megabytes of the largest process."""
    started = time.perf_counter()
    kilobytes = subprocess.check_output([sys.executable, "-c", METER, *ARENA, *map(str, arguments)], **options)
    return f"{time.perf_counter() - started:.1f} s, {int(kilobytes) / 1024:,.0f} MB"


def spec(name, horizon, repetitions, agents=("psrl-zsg", "ucsg", "minimax-q"), game="random", **keys):
    lists = {"games": [game], "agents": agents, "opponents": ["uniform"]}
    return write(f"{name}.toml", spec_text({"horizon": horizon, "repetitions": repetitions, **lists, **keys}))


def table_file(states):
    game = arena.make_game({"use": "garnet", "states": states, "discount": 0.9})
    owners = game.rows.owners()
    columns = [
        *np.unravel_index(owners, game.rewards.shape),
        game.rows.states,
        game.rows.weights,
        game.rewards.flat[owners],
    ]
    lines = (",".join(map(str, row)) for row in zip(*(column.tolist() for column in columns), strict=True))
    return write(f"{states}.csv", "state,action,opponent_action,next_state,probability,reward\n" + "\n".join(lines))


def commands():
    print("| Command | Usual size | | Ten times that |\n|---|---|--:|--:|")
    jobs = {
        "`tournament` | 240 matches of 10⁴ steps": lambda k: ["tournament", spec(f"s{k}", 10**4, 20 * k)],
        "the same again, all reused | ": lambda k: ["tournament", f"s{k}.toml"],
        "`leaderboard` | those matches": lambda k: ["leaderboard", f"runs/s{k}", "--curves", "--head-to-head"],
        "`export` curves as CSV | those matches": lambda k: [
            "export",
            f"runs/s{k}",
            "curves",
            "-o",
            f"{k}.csv",
            "--force",
        ],
        "`report` | those matches": lambda k: ["report", f"runs/s{k}"],
        "`solve` | Garnet, 5,000 states": lambda k: ["solve", f"garnet,states={5000 * k}"],
        "`solve` a CSV file | 1,000 states": lambda k: ["solve", table_file(1000 * k)],
        "`match` with `--trace` | 10⁵ steps": lambda k: [
            "match",
            "random",
            "minimax-q",
            "ucsg",
            "--horizon",
            k * 10**5,
            "--trace",
            f"trace{k}.csv",
        ],
        "`attack` | 10⁴ steps, 5 repetitions": lambda k: ["attack", spec("a", k * 10**4, 5, ["ucsg"])],
        "`check` | Garnet, 5,000 states": lambda k: ["check", f"garnet,states={5000 * k}"],
        "`tune` | 10⁴ steps, 5 repetitions": lambda k: ["tune", spec("t", k * 10**4, 5, ["q-learning"])],
        "`tournament --dry-run` | 10 states": lambda k: [
            "tournament",
            spec("d", 10**6, 10, game=f"random,states={10 * k}"),
            "--dry-run",
        ],
        "`tournament` with `max_repetitions` | two close agents, up to 320": lambda k: [
            "tournament",
            spec(f"m{k}", 1000, 10, ["q-learning", "q-learning,rate=0.99"], max_repetitions=320 * k),
        ],
        "`tournament` in self-play | `ogda`, 10 states, 10⁴ steps": lambda k: [
            "tournament",
            spec(
                f"p{k}", 10**4, 4, ["ogda"], f"random,states={10 * k},discount=0.9", pairings="self-play", opponents=[]
            ),
        ],
        "`solve` with a deadline | `pursuit`, 100 stages": lambda k: ["solve", f"pursuit,deadline={100 * k}"],
    }
    cost("attack", spec("warm", 10, 1), "--budget", 0)  # compiles
    for name, job in jobs.items():
        print(f"| {name} | {cost(*job(1))} | {cost(*job(10))} |", flush=True)
    print(f"| `check` | `psrl-zsg` | {cost('check', 'psrl-zsg')} | |")
    cold = cost("tournament", spec("cold", 10, 1), env=os.environ | {"ARENA_CACHE_DIR": "cold"})
    print(f"| a first run, compiling | the three learners | {cold} | |")


SIMULATOR = """
import random, arena
def ring(rng, *, size: int):
    def rule(place, move, reply):
        return arena.Transition((place + random.choice([0, move - reply, 1])) % size, reward=(place == 0) * move)
    return arena.game_from_rules(0, rule, actions=[0, 1], samples=1000, discount=0.9)
"""


def users_code():
    """What runs a user's Python or plays a match again, by the command and from Python."""
    print("| Work | Usual size | By command | Ten times that | From Python | Ten times that |")
    print("|---|---|--:|--:|--:|--:|")
    write("ring.py", SIMULATOR)
    greedy = f"{ROOT / 'tests/learners.py'}:GreedyRemembers"

    def match(game, agent, opponent, horizon, *, explain=False):
        command = ["match", game, agent, opponent, "--horizon", horizon, *["--explain"] * explain]
        return command, lambda: arena.play(game, agent, opponent, horizon=horizon, explain=explain)

    def tournament(k):
        path = spec(f"own{k}", 1000 * k, 20, [greedy], "garnet")
        return ["tournament", path], lambda: arena.run(path, out=f"python{k}")

    def solve(game):
        return ["solve", game], lambda: arena.solve(game)

    jobs = {
        "A tournament of an `Agent` | 40 matches of 1,000 steps": tournament,
        "The same again, checked and reused | ": tournament,
        "`verify` | those matches": lambda k: (["verify", f"runs/own{k}"], lambda: arena.verify(f"runs/own{k}")),
        "Forecasting ε-greedy | 10⁴ steps": lambda k: match("intrusion", greedy, "best-response", k * 10**4),
        "`--explain` | 10⁶ steps": lambda k: match("alesia", "q-learning", "uniform", k * 10**6, explain=True),
        "`samples=1000` | 100 states": lambda k: solve(f"ring.py:ring,size={100 * k}"),
        "`linear-vi`, 10⁵ steps | 30 states": lambda k: match(
            f"linear,states={30 * k},deadline=4", "linear-vi", "uniform", 10**5
        ),
    }
    for name, job in jobs.items():
        by_command = []
        from_python = []
        for k in (1, 10):
            command, call = job(k)
            if k == 1 and command[0] == "match":
                call()  # compiles
            by_command.append(cost(*command))
            from_python.append(duration(*race(call, rounds=1, warm_up=False)))
        print(f"| {name} | {' | '.join(by_command + from_python)} |", flush=True)


def matches():
    """From Python, on a small game and on one with ten times the states."""
    print("| `arena.play`, 10⁵ steps | Garnet, 12 states | 120 states |\n|---|--:|--:|")

    noisy = ",deadline=8,noise=bernoulli"
    for name, clock, agent, opponent, feedback in (
        ("`ucsg` against `shadow`", "", "ucsg", "shadow", "full"),
        ("`minimax-q` against `shadow`", "", "minimax-q", "shadow", "full"),
        ("A Python `Agent` against `shadow`", "", Copycat, "shadow", "full"),
        ("`opportunist` against `uniform`", "", "opportunist", "uniform", "full"),
        ("`psrl-zsg`, bandit feedback, 8 stages", noisy, "psrl-zsg", "uniform", "bandit"),
        ("`bayes-ucsg`, the same", noisy, "bayes-ucsg", "uniform", "bandit"),
        ("`optimistic-vi`, the same", noisy, "optimistic-vi", "uniform", "bandit"),
        ("`v-learning`, uninformed, 8 stages", noisy, "v-learning", "uniform", "uninformed"),
    ):
        cells = []
        for states in (12, 120):
            play = partial(arena.play, f"garnet,states={states}{clock}", agent, opponent, feedback=feedback)
            play(horizon=20)  # compiles
            cells.append(duration(*race(play, rounds=1, warm_up=False)))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def sizes():
    print("| Run | Time, and the largest process |\n|---|--:|")
    print(
        f"| The quickstart: 360 matches of 10⁶ steps | {cost('tournament', ROOT / 'tournaments/quickstart.toml')} |",
        flush=True,
    )
    print(
        f"| 100,000 matches of 1,000 steps | {cost('tournament', spec('many', 1000, 50_000, ['minimax-q']))} |",
        flush=True,
    )
    print(f"| Their leaderboard | {cost('leaderboard', 'runs/many')} |", flush=True)
    print(
        f"| One match of 10⁹ steps, PSRL-ZSG | {cost('match', 'random', 'psrl-zsg', 'uniform', '--horizon', '1e9')} |",
        flush=True,
    )
    large = spec("large", 10**6, 1, ["minimax-q"], "garnet,states=100000,actions=5")
    print(f"| Minimax-Q from both seats of 100,000 states, 5×5, 10⁶ steps | {cost('tournament', large)} |", flush=True)


def kills(times=50):
    """Stop a tournament at random moments, in every way, and compare its end with an unbroken run."""
    path = spec("k", 20_000, 300)
    rng = random.Random(0)
    seen = Counter()
    for _ in range(times):
        with running(*ARENA, "tournament", path, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            time.sleep(rng.uniform(0.1, 1.3))
            assert process.poll() is None, "the tournament ended too soon"
            stop = rng.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
            family = process.children(True)
            sent = time.perf_counter()
            rng.choice([os.kill, os.killpg])(process.pid, stop)
            process.wait()
            wait_until(lambda family=family: not any(map(alive, family)), 5)
            seen["slowest answer, ms"] = max(seen["slowest answer, ms"], round(1000 * (time.perf_counter() - sent)))
        stored = len(stored_keys("runs/k"))
        assert stored >= seen["stored"]
        seen.update({stop.name: 1, "in mid-play": stored > seen["stored"], "stored": stored - seen["stored"]})
    cost("tournament", path)
    keys = stored_keys("runs/k")
    assert len(keys) == len(set(keys)) == 3600
    assert_same_matches(arena.load("runs/k"), arena.run(path, out="unbroken"))
    print(f"{times} kills lost and duplicated nothing: {dict(seen)}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for part in (commands, users_code, matches, sizes, kills):
            if part.__name__ in sys.argv or len(sys.argv) == 1:
                part()
