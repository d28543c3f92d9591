"""Agents that use the real PyTorch."""

import os
from pathlib import Path

import pytest

import arena
from arena.text import spec_text
from commands import arena_command, assert_same_matches, write

torch = pytest.importorskip("torch")

NETS = """
import torch, arena
START = torch.nn.Linear(1, 1).bias.item()
class Gradient(arena.Agent):
    def __init__(self, seat):
        self.logits = torch.nn.Embedding(seat.n_states, seat.n_actions)
        self.descent = torch.optim.SGD(self.logits.parameters(), lr=0.1 + abs(START))
    def act(self, state):
        mix = torch.distributions.Categorical(logits=self.logits(torch.tensor(state)))
        action = mix.sample()
        self.log_chance = mix.log_prob(action)
        return action.item()
    def observe(self, step):
        self.descent.zero_grad()
        (-step.reward * self.log_chance).backward()
        self.descent.step()
class SeedsItself(arena.Agent):
    def __init__(self, seat):
        torch.manual_seed(int(seat.rng.integers(2**31)))
    def act(self, state):
        return torch.randint(2, ()).item()
"""
SPEC = {
    "horizon": 40,
    "repetitions": 2,
    "games": ["matching-pennies"],
    "agents": ["nets.py:Gradient", "nets.py:SeedsItself"],
    "opponents": ["uniform", "best-response"],
    "pairings": "gauntlet",
}


def test_the_same_numbers_come_from_the_command_from_python_and_from_a_target_folder(here):
    write("nets.py", NETS)
    spec = write("spec.toml", spec_text(SPEC))
    (here / "target").mkdir()
    for installed in Path(torch.__file__).parent.parent.glob("torch*"):
        (here / "target" / installed.name).symlink_to(installed)
    arena_command("tournament", spec, "--out", "one", env=os.environ | {"PYTHONPATH": str(here / "target")})
    results = arena.run(spec, out="two", workers=1)
    assert_same_matches(arena.load("one"), results)
    assert all(player.is_repeatable for player in results.manifest.players)
    assert results.matches.query("agent == 'nets.py:Gradient'").regret.nunique() > 2

    state = torch.get_rng_state()
    alone = arena.play("matching-pennies", "nets.py:Gradient", "uniform", horizon=40)
    assert (alone.regret, torch.equal(state, torch.get_rng_state())) == (results.matches.regret[0], True)


def test_a_class_from_python_can_hold_a_network(here):
    network = torch.nn.Linear(1, 2)

    class Net(arena.Agent):
        def act(self, state):
            return torch.multinomial(network(torch.ones(1)).softmax(0), 1).item()

    results = arena.run(SPEC | {"agents": [Net]}, workers=1)
    assert results.matches.regret[0] == arena.play("matching-pennies", Net, "uniform", horizon=40).regret
