"""What it costs to read results. Run it for the figures of docs/performance.md."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
import stores

# (games, agents, repetitions). The agents meet each other and one opponent.
SWEEPS = {"Usual": (3, 3, 20), "Ten times the repetitions": (3, 3, 200), "Ten times the games": (30, 3, 20)}
LARGE = [(1, 3, 8334), (1, 20, 239), (1, 100, 10)]  # about 100,000 matches each
PLOT = "import matplotlib.pyplot; arena.load(DIR).plot({}).figure.savefig(DIR + '/plot.pdf')"
JOBS = {
    "`arena leaderboard`": ["leaderboard", "DIR"],
    "`arena runs`": ["runs", "DIR"],
    "`arena export` with `--pivot`, as LaTeX": ["export", "DIR", "leaderboard", "--pivot", "--format", "latex"],
    "`arena export` of `by_opponent`": ["export", "DIR", "by_opponent"],
    "`arena report`": ["report", "DIR"],
    "`.curves`": "arena.load(DIR).curves",
    "`.ratios()` and `.scaling`": "results = arena.load(DIR); results.ratios(), results.scaling",
    '`.plot("regret")`, saved': PLOT.format("'regret', game='grid(size=1)'"),
    '`.plot("scaling")`, saved': PLOT.format("'scaling'"),
}


def build(folder, games, agents, repetitions):
    labels = [f"agent {index}" for index in range(agents)]
    sweep = [stores.game(f"grid(size={size})", use="grid", swept={"size": size}) for size in range(1, games + 1)]
    plan = stores.manifest([*labels, stores.opponent("x")], games=sweep, repetitions=repetitions, checkpoints=100)
    stores.write(folder, plan, stores.by_weakness(plan, {label: 5 + index for index, label in enumerate(labels)}))


def cost(*arguments):
    """A new Python's processor seconds, and its peak memory in MB."""
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def job(what, folder):
    if isinstance(what, str):
        return cost("-c", f"import arena; DIR = {folder!r}; {what}")
    return cost("-m", "arena", *(folder if word == "DIR" else word for word in what))


def built(size):
    """In a process of its own, as a child's peak memory starts from its parent's."""
    folder = tempfile.TemporaryDirectory()
    cost(__file__, folder.name, *size)
    return folder


if __name__ == "__main__":
    if len(sys.argv) > 1:
        build(Path(sys.argv[1]), *map(int, sys.argv[2:]))
        sys.exit()
    folders = [built(size) for size in SWEEPS.values()]
    print(f"| | {' | '.join(SWEEPS)} |\n|---|--:|--:|--:|")
    for name, what in JOBS.items():
        print(f"| {name} | {' | '.join(f'{job(what, folder.name)[0]:.1f} s' for folder in folders)} |", flush=True)
    print("\n| Agents | Repetitions | `arena leaderboard` | `.matches` |\n" + "|--:" * 4 + "|")
    for size in LARGE:
        with built(size) as name:
            costs = [
                "{:.1f} s, {:.0f} MB".format(*job(what, name))
                for what in (["leaderboard", "DIR"], "arena.load(DIR).matches")
            ]
            print(f"| {size[1]} | {size[2]:,} | {' | '.join(costs)} |", flush=True)
