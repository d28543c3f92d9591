import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

import arena
from arena.registry.entries import resolve

pytestmark = pytest.mark.slow


def test_a_spare_core_compiles_the_loop_and_an_agent_s_kernels_but_leaves_the_solver(here):
    given = pickle.dumps((arena.make_game("random"), resolve("agent", "psrl-zsg", Path()), "full", True))
    command = [sys.executable, "-m", "arena.tournament.precompile"]
    subprocess.run(command, input=given, env=os.environ | {"ARENA_CACHE_DIR": "kernels"}, check=True)
    compiled = b"".join(path.read_bytes() for path in here.glob("kernels/*/*"))
    assert b"loop_advance" in compiled
    assert b"sample_dense" in compiled
    assert b"bellman_iterate" not in compiled
