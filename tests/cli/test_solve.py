import json
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

import arena
from commands import arena_here, write
from game_oracles import KNOWN


def solve(*arguments, code=0):
    done = arena_here("solve", *arguments, code=code)
    return done.stderr if code else done.stdout


def test_json():
    found = json.loads(solve(KNOWN / "riverswim.json", "--json"))
    assert [found["lower"], found["value"], found["upper"]] == pytest.approx([243 / 1090] * 3, abs=1e-10)
    assert (found["policy"], found["opponent_policy"]) == ([[0, 1]] * 6, [[1]] * 6)
    assert found["span"] == max(found["bias"]) - min(found["bias"])
    first, second = found["diameter"]
    assert (first["finite"], first["exact"], second["finite"]) == (True, True, False)
    assert second["denial"]["source"] < second["denial"]["target"]


def test_the_seed_picks_a_tournaments_draw():
    shown = solve("random,states=4", "--seed", 3, "--repetition", 1)
    assert "seed 3, repetition 1: 4 states, 3x3 actions" in shown
    lower, upper = map(float, shown.split("Certificate")[1].split(",")[0].split("≤ J ≤"))
    assert lower <= arena.solve("random,states=4", seed=3, repetition=1).value <= upper < lower + 1e-9


def test_long_policies_are_cut_unless_all_are_asked_for():
    short = solve("soccer")
    full = solve("soccer", "--all")
    assert len(short.splitlines()) < 24
    assert "750 more. See them with --all" in short
    assert "Value J      0 a step" in short
    assert "Round        10 steps on average (discount 0.9)" in short
    assert "theorem" not in short
    assert sum(line.startswith("A") for line in full.splitlines()) == 760


def test_a_table_with_rounds_shows_its_start_and_what_was_skipped(tmp_path):
    rows = ["road,go,-,goal,1,0,False,0.9,fine", "goal,collect,-,goal,1,1,True,,"]
    header = "state,action,opponent_action,next_state,probability,reward,done,discount,Notes"
    (tmp_path / "game.csv").write_text("\n".join([header, *rows]))
    shown = solve(tmp_path / "game.csv")
    found = json.loads(solve(tmp_path / "game.csv", "--json"))
    for line in ("Round value  0.9 a round", 'Start        state "road"', 'as notes, the column "Notes"'):
        assert line in shown
    assert [found["round_value"], found["round_length"], *found["round_values"]] == pytest.approx([0.9, 10, 0.9, 1, 0])


def test_labels_stay_text(tmp_path):
    rows = [f"[red]\x1b[2J,{a},{b},[red]\x1b[2J,1,{3 * (a == b) - 1}" for a in ("[b]", ":x:") for b in ("[b]", ":x:")]
    (tmp_path / "game.csv").write_text("\n".join(["state,action,opponent_action,next_state,probability,reward", *rows]))
    shown = solve(tmp_path / "game.csv")
    assert "[red]\\x1b[2J" in shown
    assert "[b]: 50%, :x:: 50%" in shown
    assert "both seats: finite, D = 0" in shown


def test_a_game_without_a_value_is_refused():
    message = solve(KNOWN / "big-match.json", code=2)
    assert "big-match.json: the game has no single value" in message
    assert "Traceback" not in message


STOPPING = """
state,action,opponent_action,next_state,probability,reward
on,a,a,on,0.5,2
on,a,a,END,0.5,2
on,a,b,END,1,0
on,b,a,END,1,0
on,b,b,on,0.5,2
on,b,b,END,0.5,2
"""


def figure(shown, name):
    return shown.split(name)[1].split()[0]


def assert_digits_are_right(text, truth, least):
    """Rounded to as many digits as are shown, the truth is what is shown."""
    digits = len(Decimal(text).normalize().as_tuple().digits)
    assert float(f"{float(truth):.{digits}g}") == float(text)
    assert digits >= least


@pytest.mark.parametrize("discount", ["1", "0.999999", "0.999999999", "0.999999999999"])
def test_every_digit_of_a_stopping_game_is_certain(here, discount):
    shown = solve(f"{write('stopping.csv', STOPPING)},discount={discount}")
    truth = 1 / (1 - Fraction(discount) / 4)
    assert_digits_are_right(figure(shown, "Round value"), truth, 6)
    assert "  1.33333  " in shown
    if discount != "1":
        assert_digits_are_right(figure(shown, "Value J"), truth * (1 - Fraction(discount)), 3)


def test_a_discount_is_no_more_exact_than_a_float_can_hold():
    shown = solve("matrix,payoffs=[[0.123456789]],discount=0.999999999999")
    assert_digits_are_right(figure(shown, "Round value"), 0.123456789e12, 3)


def test_a_bias_loses_the_digits_that_slow_mixing_leaves_in_doubt(here):
    leak = 1e-11
    rewards = [0.5, 0.5 + 2 * leak / 3, 0, 1]
    moves = [[1 - leak, leak, 0, 0], [leak, 1 - leak, 0, 0], [1, 0, 0, 0], [1, 0, 0, 0]]
    np.savez("slow.npz", rewards=np.reshape(rewards, (4, 1, 1)), transitions=moves)
    truth = (Fraction(rewards[1]) - Fraction(rewards[0])) / (2 * Fraction(leak))
    assert_digits_are_right(figure(solve("slow.npz"), "\n1 "), truth, 1)
