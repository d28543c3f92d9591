"""What loading and checking users' code costs, beside another release, by processor time.

python tests/benchmarks/loading.py OTHER_PYTHON
"""

import os
import resource
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from arena.text import spec_text
from timing import Seconds, header, race, row

AGENT = """
import arena
TABLE = list(range(3))
class Calm(arena.Agent):
    last = 0
    def act(self, state):
        return TABLE[self.last]
    def observe(self, step):
        self.last = step.opponent_action
class Busy(Calm):
    def observe(self, step):
        TABLE[0] = step.opponent_action
"""


def tournament(python, spec, *, afresh=True):
    """Workers are waited for by the command, so their time is in its own."""
    if afresh:
        shutil.rmtree("runs", ignore_errors=True)
    Path("spec.toml").write_text(spec_text({"games": ["random"], "pairings": "gauntlet"} | spec))
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(
        [python, "-m", "arena", "tournament", "spec.toml", "--workers", "1"], capture_output=True, check=True
    )
    return Seconds(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)


if __name__ == "__main__":
    other = sys.argv[1]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("mine.py").write_text(AGENT)
        header()
        long = {"horizon": 10**6, "repetitions": 10, "agents": ["mine.py:Calm"], "opponents": ["uniform"]}
        short = long | {"horizon": 1000, "repetitions": 500}
        for work, spec in {
            "20 matches of 10⁶ steps": long,
            "1,000 matches of 1,000 steps": short,
            "400 of them against shadow": short | {"opponents": ["shadow"], "repetitions": 200},
            "1,000 that change a module's variable": short | {"agents": ["mine.py:Busy"]},
            "1,000 of a bundled agent": short | {"agents": ["minimax-q"]},
        }.items():
            times = race(*(partial(tournament, python, spec) for python in (sys.executable, other)), rounds=2)
            row(work, *times, "the other release", 1, faster=False)
