"""The printed tables, and `arena leaderboard`."""

import os
import re
import shlex
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.text import Text
from scipy import stats

import arena
from arena.record import LOST, Record
from arena.text import printable
from arena.views.grid import shorten_all
from arena.views.leaderboard import Options, show
from arena.views.wording import number
from stores import HOSTILE, by_weakness, game, manifest, opponent, record, write
from terminals import terminal

WEAKNESS = {"alpha": 10, "gamma": 200, "beta": 400, "spy": -40}


@pytest.fixture
def printed(tmp_path, capsys):
    def run(plan, outcome=None, **options):
        write(tmp_path, plan, outcome or by_weakness(plan, WEAKNESS))
        show(tmp_path, Options(**options))
        return capsys.readouterr().out

    return run


def rows(text, agent):
    return [line for line in text.splitlines() if re.match(rf"[ =\d–!]+ {re.escape(agent)}( |$)", line)]


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
@pytest.mark.parametrize("regret", ["denoised", "empirical"])
def test_a_row_shows_the_figures_of_the_table(printed, tmp_path, scale, regret):
    plan = manifest(["alpha", "beta", opponent("spy", "policy", "model")])
    text = printed(plan, by_weakness(plan, WEAKNESS, scale=scale), regret=regret)
    loaded = arena.load(tmp_path, regret=regret)
    for _, row in loaded.leaderboard.iterrows():
        (line,) = rows(text, row["agent"])
        shown = [float(figure.replace(",", "")) for figure in re.findall(r"(?<=[ (])-?\d[\d,.]*(?:e-?\d+)?", line)]
        worst = [f"worst_regret{end}" for end in ("", "_low", "_high")]
        columns = [*worst, "worst_seat", *(name.replace("regret", "regret_blind") for name in worst)]
        assert shown[:7] == pytest.approx(row[columns].tolist(), rel=5e-3, abs=0)
        earned = loaded.matches.query(f"agent == '{row['agent']}'").groupby("seat")["average_reward"].mean()
        assert shown[7:] == pytest.approx(earned.tolist(), rel=5e-3, abs=0)
        assert line.startswith(str(row["rank"]))
        assert "spy†‡" in line
    assert "† sees the other's policy" in text
    assert ("denoised: the luck" in text) == (regret == "denoised")
    assert re.search(r"game's value +0?\.5000\S* +-0?\.5000", text)
    assert "\x1b" not in text


@pytest.mark.parametrize(
    ("sort", "order"),
    [("rank", "agb"), ("agent", "abg"), ("average_reward", "agb"), ("rating", "agb"), ("entropy", "bga")],
)
def test_sorting_keeps_the_ranks(printed, sort, order):
    plan = manifest(["beta", "alpha", "gamma"], metrics=["entropy"])
    entropy = {"alpha": 3, "gamma": 2, "beta": 1}
    text = printed(
        plan, lambda a, b, *rest: by_weakness(plan, WEAKNESS, own=(entropy[a], entropy[b]))(a, b, *rest), sort=sort
    )
    listed = re.findall(r"^(\d)  ([abg])", text, re.MULTILINE)[:3]
    assert listed == [(str("agb".index(initial) + 1), initial) for initial in order]


def test_head_to_head_curves_details_and_overall(printed):
    plan = manifest(["alpha", "gamma", opponent("spy")], games=[game(), game("other")], metrics=["entropy"])
    text = printed(plan, by_weakness(plan, WEAKNESS, noise=0), details=True, head_to_head=True, curves=True)
    lines = [line.split() for line in text.splitlines()]
    assert ["alpha", "·", "-190", "50.0"] in lines
    assert ["gamma", "-0.1900", "·", "-0.2400"] in lines
    assert re.search(r"^240 ┤ +[⠁-⣿]+ gamma$", text, re.MULTILINE)
    assert all(word in text for word in ("overall", "entropy", "Growth", "rating"))
    assert "overall" not in printed(plan, games=["other"])


def test_ranks_after_one_repetition_come_with_a_warning(printed):
    text = printed(manifest(["alpha", "beta"], repetitions=1))
    assert re.findall(r"^(\S+) +(?:alpha|beta) ", text, re.M) == ["1", "2"]
    assert "may be luck" in text


def test_many_close_agents_get_positions_and_ranges_and_come_last(printed, tmp_path):
    labels = [f"agent-{index}" for index in range(20)]
    plan = manifest([*labels, opponent("spy")], pairing_rule="gauntlet", repetitions=5)
    text = printed(plan, by_weakness(plan, {label: 10 + index for index, label in enumerate(labels)}))
    *lines, footer = text.splitlines()[-21:]
    assert "game's value" in footer
    for position, (line, (_, row)) in enumerate(
        zip(lines, arena.load(tmp_path).leaderboard.iterrows(), strict=True), 1
    ):
        assert line.split()[:3] == [str(position), f"{row['rank']}–{row['rank_worst']}", row["agent"]]
    assert not re.search(r"=\d|\d\?", text)
    assert "lower is better" in text


def test_the_interval_of_earnings_leaves_out_the_spread_of_the_drawn_games(printed, tmp_path):
    plan = manifest(["alpha", opponent("spy")], games=[game(seats="first")])
    text = printed(plan, lambda a, b, at, rng: record(plan, 10 + at.repetition, value=at.repetition / 10))
    low, high = stats.ttest_1samp(-(10 + np.arange(10)) / 1000, 0).confidence_interval()
    assert float(re.search(r"±(0\.\d+)", text)[1]) == pytest.approx((high - low) / 2, rel=0.1)
    row = arena.load(tmp_path).leaderboard.iloc[0]
    assert row[["excess_reward_low", "excess_reward_high"]].tolist() == pytest.approx([low, high], rel=0.02)
    assert row["average_reward_high"] - row["average_reward_low"] > 0.4


def test_an_understated_regret_and_the_processor_time_are_on_screen(printed):
    plan = manifest(["alpha", "beta", opponent("spy", "policy")], pairing_rule="gauntlet", games=[game(seats="first")])
    lost = {"forecasts": (LOST, ""), "forecast_notes": ("Return probabilities from act.", "")}
    text = printed(
        plan, lambda a, *_: record(plan, WEAKNESS[a], cpu_seconds=(1.25, 9), **(lost if a == "alpha" else {}))
    )
    assert re.search(r"^1 +1–2 +alpha +≥10\.0 .* 1\.25$", text, re.M)
    assert re.search(r"^2 +1–2 +beta +400 ", text, re.M)
    assert "alpha. Return probabilities from act." in text


@given(st.sets(st.text("ab(=0.名", min_size=1, max_size=40), min_size=1, max_size=12), st.integers(10, 24))
def test_shortened_labels_stay_distinct(labels, width):
    labels = [*labels, *(f"minimax-q(explore=0.{digit}, discount=0.99)" for digit in "123")]
    short = shorten_all(list(map(Text, labels)), width)
    assert len({label.plain for label in short}) == len(labels)
    assert max(label.cell_len for label in short) <= width


def test_a_game_with_a_clock_is_shown_in_rounds_with_its_feedback(printed):
    plan = manifest(["alpha", "beta"], games=[game(deadline=20, round_length=20, noise=0.5)], feedback="bandit")
    text = printed(plan, lambda *_: record(plan, 100, round_length=20), curves=True, details=True)
    assert all(words in text for words in ("with bandit feedback", "50 rounds of 20 steps", "reward noise 0.5"))
    assert re.search(r"Earned per round\n.*\n.* 8\.000 .* -8\.000 .*\n.*\n +round's value +10\.000 +-10\.000", text)
    assert "─ 50 rounds" in text
    assert "per step" not in text


def test_one_bad_agent_does_not_flatten_the_chart(printed):
    plan = manifest(["alpha", "beta", "gamma", opponent("spy")], pairing_rule="gauntlet", games=[game(seats="first")])
    text = printed(plan, by_weakness(plan, {"alpha": 1, "beta": 3, "gamma": 450}, noise=0), curves=True)
    ends = [row for row, line in enumerate(text.splitlines()) if re.search(r"[⠁-⣿] (alpha|beta)$", line)]
    assert ends[1] - ends[0] >= 2
    assert "log scale" in text


def test_a_fault_is_told_with_a_command_that_replays_it(printed, tmp_path):
    plan = manifest(["-it's", "=1+1", "beta"], games=[game("my game")])
    fault = Record("illegal action", 2, "played [/9]\x1b[2J\nTraceback", 41)
    text = printed(plan, lambda a, b, at, rng: fault if (a, b) == ("-it's", "=1+1") and at.repetition > 6 else 1.0)
    summary, cause, command = text.partition("3 matches faulted\n")[2].splitlines()[:3]
    assert summary == "=1+1, in seat 2 against -it's: illegal action after 41 steps of my game (and in 2 other matches)"
    assert cause.strip() == r"played [/9]\x1b[2J"
    assert shlex.split(command) == [
        *f"arena match --from {tmp_path} --repetition 7 --".split(),
        "my game",
        "-it's",
        "=1+1",
    ]


def test_labels_stay_text(printed):
    text = printed(manifest(HOSTILE, games=[game("[bold]:smile:")], metrics=["[/m]"]), head_to_head=True, curves=True)
    assert all(rows(text, printable(label)) for label in HOSTILE)
    assert "[bold]:smile:" in text
    assert "[/m]" in text
    assert "\x1b" not in text


def test_a_tournament_without_results_prints(printed):
    text = printed(
        manifest(["alpha", "beta"], games=[game(), game("other")]),
        lambda *_: None,
        details=True,
        curves=True,
        head_to_head=True,
    )
    assert "0 of 40 matches" in text
    assert len(rows(text, "alpha")) == 3


@pytest.mark.parametrize(("options", "message"), [({"sort": "regert"}, '"regret"'), ({"games": ["dual"]}, '"duel"')])
def test_bad_options_get_a_suggestion(printed, options, message):
    with pytest.raises(arena.InputError, match=f"Did you mean {message}"):
        printed(manifest(["alpha", "beta"]), **options)


def test_without_utf_8_the_marks_are_ascii_and_the_columns_stay_straight(tmp_path):
    plan = manifest(["α", "β", opponent("spy", "policy", "model")])
    write(tmp_path, plan, by_weakness(plan, {"spy": -40}))
    command = [sys.executable, "-m", "arena", "leaderboard", tmp_path, "--curves", "--head-to-head"]
    text = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"}, text=True)
    assert set(re.findall(r"\\[ux]\w+|\?", text)) == {r"\u03b1", r"\u03b2"}
    header, first = text.splitlines()[-4:-2]
    assert re.search(r"^1 +1-2 .* spy\+\* .* \+-0\.\d+", first)
    assert header.index("Against") == first.index("spy")


def test_a_narrow_terminal_loses_no_figure(tmp_path):
    labels = [f"minimax-q explore=0.{index} discount=0.99" for index in range(5)]
    plan = manifest([*labels, opponent("best-response", "model")], metrics=["entropy"])
    write(tmp_path, plan, by_weakness(plan, {label: 4**index for index, label in enumerate(labels)}, scale=1e9))
    with terminal("leaderboard", tmp_path, "--head-to-head", "--curves", width=60) as window:
        window.wait_for("exit code 0")
        text = window.everything()
    loaded = arena.load(tmp_path)
    figures = loaded.leaderboard[["regret", "worst_regret", "worst_regret_low", "worst_regret_blind", "entropy"]]
    matrix = loaded.head_to_head.groupby(["agent", "opponent"])["denoised_regret"].max()
    assert all(number(value) in text for value in [*figures.to_numpy().flat, *matrix])
