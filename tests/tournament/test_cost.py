"""In each case the costliest part is far ahead of the next, so no load on the machine changes the answer."""

import pytest

from commands import arena_command, write

pytestmark = pytest.mark.slow

SLOW = """
import arena

class Ponderer(arena.Agent):
    def act(self, state):
        return sum(range(20_000)) % 2
"""


def dry_run(game, agents, horizon):
    spec = write("spec.toml", f'horizon = {horizon}\ngames = ["{game}"]\nagents = {agents}\nopponents = ["uniform"]')
    return arena_command("tournament", spec, "--dry-run", "--workers", 1).stdout


@pytest.mark.parametrize(
    ("game", "agents", "horizon", "part", "remedy"),
    [
        ("soccer", ["psrl-zsg", "minimax-q"], 10**5, "the plans of psrl-zsg", "as in patience = 0.01"),
        ("random", ["slow.py:Ponderer", "ucsg"], 10**6, "the Python calls of slow.py:Ponderer", "give it a kernel"),
        ("random", ["minimax-q"], 10**9, "the steps themselves", "Lower `horizon`"),
    ],
)
def test_a_dry_run_names_what_costs_most_and_what_would_cut_it(here, game, agents, horizon, part, remedy):
    write("slow.py", SLOW)
    said = dry_run(game, agents, horizon)
    assert f"%, is {part}" in said
    assert remedy in said
    assert not (here / "runs").exists()
