"""Each side's own processor time."""

import time
from pathlib import Path

import pytest

import arena
from arena.match.heartbeat import Heartbeat
from arena.match.match import Match, MatchSettings
from arena.match.solved_game import SolvedGame
from arena.match.streams import Streams
from arena.registry.entries import resolve

RPS = "rock-paper-scissors"


def burn(seconds):
    """Returns the processor time that it has taken."""
    began = time.process_time()
    while (spent := time.process_time() - began) < seconds:
        pass
    return spent


class Busy(arena.Agent):
    def __init__(self, seat, *, building: float = 0.0, each: float = 0.0, sleeps: bool = False):
        super().__init__(seat)
        self.spent = burn(building)
        self.each = each
        if sleeps:
            time.sleep(0.1)

    def act(self, state):
        self.spent += burn(self.each)
        return 0


@pytest.mark.parametrize("seat", [1, 2])
@pytest.mark.parametrize(
    ("horizon", "parameters"),
    [(20, {"each": 1e-4}), (3, {"building": 0.01, "sleeps": True}), (6000, {"each": 3e-5})],
    ids=["short", "asleep", "long"],
)
def test_an_agent_is_charged_its_own_time_and_not_its_stand_ins(horizon, parameters, seat):
    agent = {"use": Busy, **parameters}
    outcome = arena.play(RPS, agent, "best-response", horizon=horizon, seat=seat, checkpoints=1)
    assert outcome.cpu_seconds == pytest.approx(outcome.agent.spent, rel=0.4, abs=1e-3)
    assert arena.play(RPS, "uniform", agent, horizon=horizon, seat=seat, checkpoints=1).cpu_seconds < 0.005


def test_compiling_is_not_charged():
    class Compiles(arena.PolicyAgent):
        def plan(self, history):
            offset = time.time()  # so that no cache has it
            arena.kernel(lambda x: x + offset)(1.0)
            return arena.Episode()

    began = time.process_time()
    seconds = arena.play(RPS, Compiles, "uniform", horizon=5).cpu_seconds
    assert seconds < 0.3 * (time.process_time() - began)


def test_the_heartbeat_is_current_inside_a_long_call():
    heartbeat = Heartbeat()

    def slow(step):
        if heartbeat.step == 20_000:
            burn(0.1)
            seen.append(heartbeat.second_cpu_seconds)

    class Listens(arena.PolicyAgent):
        observe = staticmethod(slow)

    class Factory:
        sees = frozenset()
        build = Listens

    seen = []
    game = arena.make_game(RPS)
    players = [resolve("agent", "uniform", Path()), Factory()]
    match = Match(SolvedGame(game, arena.solve(game)), players, Streams(0, "", 0), MatchSettings([30_000]), heartbeat)
    first, second = match.play().cpu_seconds
    assert 0.07 < seen[0] <= second < 0.2
    assert first < 0.02
