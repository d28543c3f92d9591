"""The examples of "Bring what you have" do what the page says."""

import re
import shlex

import pytest

import arena
from commands import ROOT, arena_here, write
from matches import play

PAGE = (ROOT / "docs/bring.md").read_text("utf-8")


def save(name):
    """Write the example that the page says to save under this name."""
    return write(name, re.search(rf"`{re.escape(name)}`.*?```python\n(.*?)```", PAGE, re.DOTALL)[1])


def command(name):
    """The arguments of the page's command for that file."""
    return shlex.split(re.search(rf"`arena ([^`]*{re.escape(name)}[^`]*)`", PAGE)[1])


def test_a_simulator(here):
    save("duel.py")
    assert "Round value" in arena_here(*command("duel.py")).stdout
    game = arena.make_game("duel.py:duel")
    assert game.rewards[0, 0, 1] == pytest.approx(1 / 4, abs=0.03)
    assert arena.solve(game).round_value == pytest.approx(0, abs=0.05)  # by symmetry


def test_a_pettingzoo_environment(here):
    pytest.importorskip("pettingzoo")
    save("zoo.py")
    passes = 1 - 1 / (1 / 0.9 + 1 / 0.6 + 1 / 0.3)
    assert arena.solve("zoo.py:zoo").value == pytest.approx(-(passes**2) / (1 + passes), abs=0.015)


def test_a_hand_built_player_wins_from_either_seat(here):
    save("striker.py")
    arena_here(*command("striker.py"), "--horizon", 100)
    for seat in (1, 2):
        goals = play("soccer", "striker.py:Striker", "uniform", 3000, seat=seat).events
        assert goals["goals_for"] > 20 * goals["goals_against"]
