"""Sets the estimate of `--dry-run` beside the processor time that the matches then take.

python tests/benchmarks/estimates.py [SPEC ...]
"""

import sys
import tempfile
from pathlib import Path

import arena
from arena.tournament.preflight import prepare
from arena.tournament.runner import open_run
from arena.tournament.spec import read_spec
from arena.workers.backend import Backend
from timing import duration

LEARNERS = Path(__file__).parents[1] / "learners.py"
SPECS = [
    {"games": ["intrusion"], "agents": [f"{LEARNERS}:GreedyRemembers"], "opponents": ["shadow"], "horizon": 30_000},
    {"games": ["garnet"], "agents": [f"{LEARNERS}:Sarsa"], "opponents": ["best-response"], "horizon": 20_000},
    {"games": ["random"], "agents": [f"{LEARNERS}:SoftmaxMixes"], "opponents": ["spy", "uniform"], "horizon": 30_000},
    {"games": ["linear,deadline=6"], "agents": ["linear-vi", "advantage-exp3"], "horizon": 3 * 10**6},
    {"games": ["random,states=8,deadline=200"], "agents": ["psrl-zsg", "ucsg"], "horizon": 30_000},
    {"games": ["alesia,coins=6"], "agents": ["bayes-ucsg", "r-max"], "opponents": ["bait"], "horizon": 50_000},
    {"games": ["big-match"], "agents": ["wolf-phc", "donq"], "horizon": 2000, "repetitions": 500},
    {"games": ["garnet,states=8000"], "agents": ["advantage-exp3"], "opponents": ["uniform"], "horizon": 10**6},
]


def compare(spec):
    with tempfile.TemporaryDirectory() as folder:
        with open_run(prepare(read_spec(spec)), Path(folder), Backend(1), lambda: None) as run:
            estimate = run.estimate(run.count_matches()[0]).seconds
        matches = arena.run(spec, out=folder).matches
    return estimate, matches.drop_duplicates("seconds").seconds.sum()  # a match between two agents has two rows


if __name__ == "__main__":
    print("| Spec | Estimate | Taken | Ratio |\n|---|--:|--:|--:|")
    for spec in sys.argv[1:] or [{"repetitions": 2} | spec for spec in SPECS]:
        estimate, taken = compare(spec)
        name = (
            spec if isinstance(spec, str) else f"{spec['games'][0]}: {', '.join(Path(a).name for a in spec['agents'])}"
        )
        print(f"| {name} | {duration(estimate)} | {duration(taken)} | {estimate / taken:.2f} |", flush=True)
