import pytest

from matches import play
from test_bring_page import command, save

pytest.importorskip("torch")


def test_a_neural_agent_learns(here):
    save("neural.py")
    _, game, agent, opponent, _, horizon = command("neural.py")
    learnt, at_random = (play(game, player, opponent, int(horizon)) for player in (agent, "uniform"))
    assert learnt.average_reward > 1.2 * at_random.average_reward
