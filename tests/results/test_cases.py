"""Real tournaments whose right ranks are known, and that tempt a ranking into error."""

import numpy as np
import pytest

import arena
from arena_agents.psrl_zsg import PsrlZsg

STICKY = """state,action,opponent_action,next_state,probability,reward
up,safe,x,up,1,0.5
up,fast,x,up,0.999999,1
up,fast,x,down,0.000001,1
down,safe,x,down,0.9999999,0
down,safe,x,up,0.0000001,0
"""


class TableCycle(arena.PolicyAgent):
    """Rock, paper, scissors, in turn, as a table."""

    t = 0

    def observe(self, step):
        self.t += 1
        self.policy[0] = np.eye(3)[self.t % 3]


class ActCycle(arena.Agent):
    t = -1

    def act(self, state):
        self.t += 1
        return self.t % 3


class Rock(arena.Agent):
    def act(self, state):
        return 0


class Flaky(PsrlZsg):
    """One run in five locks onto its first action."""

    def __init__(self, seat):
        super().__init__(seat)
        self.stuck = seat.rng.random() < 0.2

    def plan(self, history):
        if not self.stuck:
            return super().plan(history)
        self.policy = np.eye(self.seat.n_actions)[[0] * self.seat.n_states]
        return arena.Episode()


def leaderboard(folder, game, agents, opponent, **settings):
    spec = {"games": [game], "agents": agents, "opponents": [opponent], "checkpoints": 5, **settings}
    return arena.run(spec, out=folder, workers=1).leaderboard.set_index("agent")


def test_a_cycle_is_last_however_it_is_written_and_whoever_else_enters(tmp_path):
    wrapped = {"use": "switcher", "members": [ActCycle], "name": "wrapped"}
    tables = [
        leaderboard(tmp_path, "rock-paper-scissors", agents, "best-response", horizon=500, repetitions=3)
        for agents in (["minimax-q", TableCycle], ["minimax-q", TableCycle, Rock, wrapped])
    ]
    for table in tables:
        assert (table.index[0], table["rank"].iloc[0]) == ("minimax-q", 1)
        assert table["worst_regret"].iloc[1:].between(475, 500).all()
        assert (table["rank"].iloc[1:] > 1).all()
    assert tables[1].loc["TableCycle", "worst_regret"] >= tables[0].loc["TableCycle", "worst_regret"]


def test_a_bias_far_past_the_horizon_gives_the_true_regret(tmp_path):
    (tmp_path / "sticky.csv").write_text(STICKY)
    agents = [{"use": "fixed", "action": action, "name": name} for action, name in enumerate(["safe", "fast"])]
    table = leaderboard(tmp_path / "run", str(tmp_path / "sticky.csv"), agents, "uniform", horizon=10_000)
    assert table["rank"].to_dict() == {"fast": 1, "safe": 2}
    assert table.loc["fast", "worst_regret"] == pytest.approx(-4950, abs=51)


def test_figures_and_bounds_on_a_slow_big_match_are_possible(tmp_path):
    game = {"use": "big-match", "discount": 0.999999}
    agents = ["psrl-zsg", "minimax-q", "uniform"]
    table = leaderboard(tmp_path, game, agents, "tracker", horizon=2000, repetitions=3)
    assert np.abs(table.filter(regex="regret").to_numpy()).max() <= 1000.001  # the value is 1/2, and rewards 0 or 1


def test_a_flaky_agent_does_not_tie_the_others(tmp_path):
    agents = ["psrl-zsg", "minimax-q", "uniform", Flaky]
    table = leaderboard(tmp_path, "random", agents, "best-response", horizon=20_000)
    assert table.loc["Flaky", "worst_regret_high"] > table.loc["minimax-q", "worst_regret"]
    assert table.loc["psrl-zsg", "rank"] == 1 < table.loc["minimax-q", "rank"]
