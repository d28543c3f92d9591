import json
import re
import tomllib
from typing import Annotated

import pytest

import arena
from commands import arena_command, arena_here, write
from terminals import terminal

pytestmark = pytest.mark.slow

PLUGINS = '''
from typing import Annotated
import arena

class Leaner(arena.PolicyAgent):
    """Against an agent that plays 0 in matching pennies, regret is T(1 − 2·(lean − 0.3)²)."""

    def __init__(self, seat, *, lean: Annotated[float, arena.Search(0, 1)] = 0.9):
        super().__init__(seat)
        miss = (lean - 0.3) ** 2
        self.policy = [[miss, 1 - miss]]

class Mixer(arena.PolicyAgent):
    """In matching pennies against both pure actions, its worst regret is T·|2·heads − 1|."""

    def __init__(self, seat, *, heads: Annotated[float, arena.Search(0, 1)] = 0.9):
        super().__init__(seat)
        self.policy = [[heads, 1 - heads] if heads > 0.2 else [2, 2]]

class Narrow(arena.PolicyAgent):
    """The same as Mixer, where heads is 1/2 at 0.99945."""

    def __init__(self, seat, *, discount: Annotated[float, arena.Search(0.999, 0.9999)] = 0.999):
        super().__init__(seat)
        heads = (discount - 0.999) / 0.0009
        self.policy = [[heads, max(0, 1 - heads)]]

class Switched(arena.PolicyAgent):
    def __init__(self, seat, *, mixes: bool = False):
        super().__init__(seat)
        self.policy = [[0.5, 0.5] if mixes else [1, 0]]

class Secretive(arena.PolicyAgent):
    """Its table is a private draw at each step."""

    def plan(self, history):
        self.policy = [[0, 1]] if self.seat.rng.random() < 0.5 else [[1, 0]]
        return arena.Episode(steps=1)

class Peeker(Mixer):
    def plan(self, history):
        self.seat.rewards
        return arena.Episode()

class Broken(arena.Agent):
    def act(self, state):
        return 7
'''
SPEC = 'horizon = 1000\nrepetitions = 4\ngames = [{ use = "matching-pennies", seats = "first" }]\nagents = ["fixed"]\n'


@pytest.fixture
def spec(here):
    write("mine.py", PLUGINS)
    return write("spec.toml", SPEC)


def test_tuning_finds_the_known_optimum_whatever_the_number_of_workers(spec):
    options = ["--only", "mine.py:Leaner", "--only", "uniform", "--only", "mine.py:Broken", "--json"]
    (found,), (again,) = (json.loads(arena_command("attack", spec, *options, "--workers", n).stdout) for n in (1, 2))
    assert found["winner"] == again["winner"]
    assert found["winner"]["lean"] == pytest.approx(0.3, abs=0.05)
    assert found["regret"] == pytest.approx(1000 * (1 - 2 * (found["winner"]["lean"] - 0.3) ** 2))
    assert (found["default"], found["default_regret"]) == ({"use": "mine.py:Leaner"}, pytest.approx(280))
    assert found["margin"] == pytest.approx(found["regret"] - 280)
    assert "illegal action" in found["left_out"]["mine.py:Broken"]


def test_the_printed_entry_replays_the_reported_regret(here):
    text = 'horizon = 2000\nrepetitions = 3\ngames = [{ use = "random", states = 3 }]\nagents = ["minimax-q"]\n'
    said = arena_here("attack", write("spec.toml", text), "--only", "tracker", "--budget", 6).stdout
    line = next(line for line in said.splitlines() if "to replay" in line).partition("to replay")[2].strip()
    assert "opponents" in tomllib.loads(line)
    means = arena.run(write("replay.toml", text + line), workers=1).matches.groupby("seat").denoised_regret.mean()
    figure, *_, seat = said.splitlines()[2].split()[1:]
    assert float(figure) == pytest.approx(means[int(seat)], rel=0.005)


def test_an_adversary_sees_no_more_than_was_asked(spec):
    write(spec, SPEC.replace('"fixed"', '"mine.py:Secretive"').replace("1000", "200").replace("= 4", "= 1"))
    (blind,), (informed,) = (
        json.loads(arena_here("attack", spec, "--budget", 0, "--json", *more).stdout)
        for more in ([], ["--sees", "policy"])
    )
    assert blind["regret"] < 100
    assert informed["regret"] == pytest.approx(200)
    write(spec, SPEC)
    (known,) = json.loads(
        arena_here("attack", spec, "--only", "shadow", "--sees", "algorithm", "--json", "--budget", 0).stdout
    )
    assert known["regret"] == pytest.approx(1000)
    assert "Add --sees both" in arena_here("attack", spec, "--only", "best-response", code=2).stderr


def test_an_agent_that_faults_is_reported(spec):
    write(spec, SPEC.replace('"fixed"', '"mine.py:Broken"'))
    assert "not measured  in seat 1 against uniform" in arena_here("attack", spec, "--only", "uniform", code=1).stdout


def test_progress_is_live_on_a_terminal_and_ctrl_c_ends_it(here):
    spec = write(here / "spec.toml", 'horizon = 1e5\ngames = ["random"]\nagents = ["ucsg"]')
    with terminal("attack", spec, "--only", "uniform", "--only", "tracker", "--budget", 5000) as window:
        assert "tracker" in window.wait_for(lambda screen: "tuning" in screen)
        window.wait_for("left in all")
        window.tmux("send-keys", "C-c")
        window.wait_for("exit code 130")


TUNING = SPEC.replace('["fixed"]', '["mine.py:Mixer", "uniform"]') + 'opponents = ["fixed", "fixed,action=1"]\n'


def test_tune_finds_the_least_worst_regret_whatever_the_number_of_workers(spec):
    write(spec, TUNING)
    (found, plain), again = (json.loads(arena_command("tune", spec, "--json", "--workers", n).stdout) for n in (1, 2))
    assert found["entry"] == again[0]["entry"] == {"use": "mine.py:Mixer", "heads": pytest.approx(0.5, abs=0.02)}
    assert found["worst_regret"] == pytest.approx(1000 * abs(2 * found["entry"]["heads"] - 1), abs=1e-6)
    assert (found["agent"], found["default_worst_regret"]) == ("mine.py:Mixer", pytest.approx(800))
    assert found["left_out"]
    assert all("bad policy" in cause for cause in found["left_out"].values())
    assert (plain["entry"], plain["worst_regret"]) == ({"use": "uniform"}, pytest.approx(0, abs=1e-9))


def test_tune_resolves_a_narrow_range_and_tries_a_lone_switch_once(spec):
    write(spec, TUNING.replace('"mine.py:Mixer", "uniform"', '"mine.py:Narrow", "mine.py:Switched"'))
    narrow, switched = arena.tune(spec, budget=30, workers=1)
    assert narrow["default_worst_regret"] == switched["default_worst_regret"] == pytest.approx(1000)
    assert narrow["entry"]["discount"] == pytest.approx(0.99945, abs=2e-5)
    assert (switched["entry"]["mixes"], switched["worst_regret"]) == (True, pytest.approx(0, abs=1e-9))
    assert switched["matches"] < narrow["matches"] / 3


def test_an_attack_lists_every_candidate_and_the_ties(spec):
    opponents = '[{ use = "fixed", action = 1, name = "tails" }, "uniform", "best-response"]'
    write(spec, f"{SPEC}opponents = {opponents}")
    said = arena_here("attack", spec, "--budget", 0, "--workers", 1).stdout
    listed = {label: rest for _, label, rest in re.findall(r"^ +(-?[\d,.e-]+)  (\S+) *(.*)", said, re.MULTILINE)}
    assert {"tails", "uniform", "fixed", "shadow", "psrl-zsg"} <= set(listed)
    assert {listed["shadow"], listed["tails"].replace(", in the spec", "")} <= {"(winner)", "(tied with the winner)"}
    assert (listed["uniform"], listed["fixed"]) == ("(in the spec)", "")
    assert "best-response: it needs --sees both" in said
    assert "lower bound" in said


def test_the_tuned_entry_gets_the_reported_regret_in_a_tournament(here):
    text = 'horizon = 20000\nrepetitions = 4\ngames = ["random,states=3"]\nopponents = ["best-response", "uniform"]\n'
    said = arena_here("tune", write("spec.toml", text + 'agents = ["minimax-q"]'), "--budget", 15).stdout
    line = next(line for line in said.splitlines() if "to use it" in line).partition("to use it")[2].strip()
    assert "explore" in tomllib.loads(line)["agents"][0]
    worst = arena.run(write("replay.toml", text + line), workers=1).leaderboard.worst_regret[0]
    assert float(said.splitlines()[1].split()[2]) == pytest.approx(worst, rel=0.005)


def test_tune_needs_opponents_and_blames_one_that_faults(spec):
    assert "Add opponents" in arena_here("tune", spec, code=2).stderr
    write(spec, TUNING.replace('"fixed", ', '"mine.py:Broken", '))
    assert "not measured  in seat 1 against mine.py:Broken" in arena_here("tune", spec, code=1).stdout


def test_the_feedback_restricts_the_agent_in_both_searches_and_never_its_opponent(spec):
    write(spec, 'feedback = "bandit"\n' + SPEC + 'opponents = ["mine.py:Peeker"]')
    assert (
        json.loads(arena_here("attack", spec, "--only", "mine.py:Peeker", "--budget", 0, "--json").stdout)[0]["regret"]
        < 0
    )
    write(spec, 'feedback = "bandit"\n' + SPEC.replace('"fixed"', '"mine.py:Peeker"') + 'opponents = ["uniform"]')
    for command in (["tune"], ["attack", "--only", "uniform"]):
        assert "reads seat.rewards" in arena_here(*command, spec, code=2).stderr


def test_both_searches_take_classes_in_python():
    class Mixer(arena.PolicyAgent):
        def __init__(self, seat, *, heads: Annotated[float, arena.Search(0, 1)] = 0.9):
            super().__init__(seat)
            self.policy = [[heads, 1 - heads]]

    spec = {"horizon": 1000, "repetitions": 2, "games": ["matching-pennies"], "agents": [Mixer]}
    (tuned,) = arena.tune(spec | {"opponents": ["best-response"]}, budget=12, workers=1)
    assert tuned["entry"]["use"] is Mixer
    assert tuned["worst_regret"] < 0.5 * tuned["default_worst_regret"] == pytest.approx(400)
    (attacked,) = arena.attack(
        spec | {"agents": [tuned["entry"]]}, sees="both", only=["best-response"], budget=0, workers=1
    )
    assert attacked["regret"] == pytest.approx(tuned["worst_regret"])
    with pytest.raises(arena.InputError, match="should be one of history, algorithm"):
        arena.attack(spec, sees="everything")
