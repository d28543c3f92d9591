from pathlib import Path

import numpy as np
import pytest

import arena
import arena.testing
import learners
from arena.authoring.conformance import examine_agent
from commands import arena_command, arena_here, write
from game_oracles import KNOWN

pytestmark = pytest.mark.slow

BAD = Path(__file__).parent.parent / "bad_agents.py"


def test_a_sound_agent_passes_and_is_timed():
    findings = arena.testing.check_agent("minimax-q", explore=0.1)
    assert {finding.verdict for finding in findings} == {"ok"}
    assert "steps per second" in findings[-1].check


@pytest.mark.parametrize(
    ("entry", "failed", "cause"),
    [
        ("Careless,habit=masks", ["illegal actions"], "act returned 0 in state"),
        ("Careless,habit=copies", ["uneven action counts", "a side with one action"], "illegal action in seat"),
        ("Careless,habit=two states", ["one state"], "IndexError"),
        ("Careless,habit=unseeded", ["the same result from the same seed"], "Draw random numbers from seat.rng"),
        ("Careless,habit=leaks", ["the same result from the same seed"], "depends on those played before it"),
    ],
)
def test_each_check_fails_on_an_agent_that_deserves_it(entry, failed, cause):
    said = arena_command("check", f"{BAD}:{entry}", code=1).stdout
    assert [line[6:].rpartition(": ")[2] for line in said.splitlines() if line.startswith("FAIL")] == failed
    assert cause in " ".join(said.split())


@pytest.mark.parametrize(
    ("use", "parameters", "message"),
    [
        ("Publisher", {"how": "short"}, r"FAIL  valid policies\n.*sums to 0.9"),
        ("Careless", {"habit": "first seat"}, "error in seat 2"),
        ("Mover", {"how": "segfaults"}, "crash in seat 1 after 5 steps"),
    ],
)
def test_the_same_checks_fail_an_author_s_test(use, parameters, message):
    with pytest.raises(AssertionError, match=message):
        arena.testing.check_agent_on("random,states=3", f"{BAD}:{use}", **parameters)


@pytest.mark.parametrize(
    ("agent", "verdict", "quality"),
    [(learners.GreedyRemembers, "ok", "nearly exact"), (learners.ThompsonHolds, "note", "lost")],
)
def test_it_says_how_well_an_agent_is_forecast_and_what_would_make_that_exact(agent, verdict, quality):
    (finding,) = (one for one in examine_agent(agent, ["random,states=4"]) if one.check.startswith("forecast"))
    assert (finding.verdict, finding.check.rpartition(": ")[2]) == (verdict, quality)
    assert "Return the probabilities of the actions" in " ".join(finding.detail.split())


def test_an_agent_for_one_kind_of_game_is_checked_on_the_games_given(here):
    source = """
        import arena
        class Kicker(arena.Agent):
            @classmethod
            def check(cls, seat, parameters):
                if seat.deadline != 3:
                    raise arena.InputError("it needs three stages")
            def act(self, state):
                return self.seat.rewards[state].sum(axis=1).argmax()
    """
    write("mine.py", source)
    assert "Name one that it accepts with --game" in arena_here("check", "mine.py:Kicker", code=1).stdout
    lines = arena_command("check", "mine.py:Kicker", "--game", "random,deadline=3").stdout.splitlines()
    assert "ok    the same result from the same seed" in lines
    assert (
        "it reads seat.rewards" in lines[lines.index("skip  legal play with bandit feedback: random(deadline=3)") + 1]
    )


@pytest.mark.parametrize(("command", "code"), [("solve", 2), ("check", 1)])
def test_a_file_with_another_suffix_is_told_the_suffixes_that_are_read(here, command, code):
    done = arena_here(command, write("game.txt", "3,-1\n-2,1"), code=code)
    assert "must end in one of .json, .npz, .csv" in done.stdout + done.stderr


def test_games_are_checked_too():
    def loose(rng):
        return arena.Game(np.random.default_rng().random((1, 1, 1)), [[[[1]]]])

    assert len(arena.testing.check_game("random", states=3)) == 3
    with pytest.raises(AssertionError, match="two builds differ"):
        arena.testing.check_game(loose)
    assert "FAIL  a certified value" in arena_here("check", KNOWN / "big-match.json", code=1).stdout


def test_a_seat_for_a_unit_test_is_the_one_that_a_match_gives():
    class Keeper(arena.PolicyAgent):
        sees = frozenset({"model"})

    played = arena.play("random,states=3", Keeper, "uniform", horizon=7, seed=4, seat=2).agent.seat
    made = arena.testing.seat("random,states=3", seat=2, horizon=7, seed=4, sees=Keeper.sees)
    assert (made.horizon, made.rng.random(), made.solution.value) == (7, played.rng.random(), played.solution.value)
    assert np.array_equal(made.rewards, played.rewards)
    assert np.array_equal(Keeper(made).policy, np.full((3, 3), 1 / 3))
