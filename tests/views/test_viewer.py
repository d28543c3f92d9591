"""The viewer, driven by its keys and the mouse."""

import asyncio
import dataclasses
import re
from functools import wraps

import numpy as np
import pytest

import arena
from arena.ranking.standings import Standings
from arena.record import Record
from arena.store.database import Writer
from arena.text import printable
from arena.views.follower import Follower
from arena.views.leaderboard import Options
from arena.views.viewer.app import Viewer
from arena.views.wording import number
from commands import arena_command, arena_here
from commands import write as write_file
from stores import HOSTILE, by_weakness, game, manifest, opponent, results, write

WEAKNESS = {"alpha": 10, "gamma": 200, "beta": 400, "spy": -40}


def in_a_loop(test):
    @wraps(test)
    def run(*arguments, **fixtures):
        asyncio.run(test(*arguments, **fixtures))

    return run


def opened(folder, size=(80, 24)):
    return Viewer(Follower(folder, Options())).run_test(size=size)


def screen(pilot):
    return "\n".join(strip.text.rstrip() for strip in pilot.app.screen._compositor.render_strips())


async def after(pilot, *keys, wanted):
    """The first screen after these keys in which a pattern is found."""
    await pilot.press(*keys)
    for _ in range(3000):
        if re.search(wanted, text := screen(pilot), re.MULTILINE):
            return text
        await asyncio.sleep(0.02)
    pytest.fail(f"no {wanted} in:\n{text}")


def order(text):
    return "".join(re.findall(r"^ \d +([abg])", text, re.MULTILINE))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    games = [game(), game("rounds", round_length=10)]
    plan = manifest(["beta", "alpha", "gamma", opponent("spy", "policy")], games=games, metrics=["entropy"])

    def outcome(first, second, scheduled, rng):
        own = [WEAKNESS[label] / 1000 for label in (first, second)]
        usual = by_weakness(plan, WEAKNESS, own=np.abs(own), round_length=[np.nan, 10][scheduled.game])
        return usual(first, second, scheduled, rng)

    return write(tmp_path_factory.mktemp("study"), plan, outcome)


@in_a_loop
async def test_each_page_down_to_the_repetitions_has_the_figures_of_the_tables(study):
    loaded = arena.load(study, games="duel")
    async with opened(study, (120, 40)) as pilot:
        text = await after(pilot, wanted="worst regret so far")
        for _, row in loaded.leaderboard.iterrows():
            assert re.search(rf"^ {row['position']} +{row['agent']} +{number(row['worst_regret'])} +spy†", text, re.M)

        text = await after(pilot, "down", "enter", wanted="study › gamma")
        rivals = loaded.head_to_head.query("agent == 'gamma'").sort_values("denoised_regret", ascending=False)
        expected = [(one.opponent, str(one.seat), number(one.denoised_regret)) for one in rivals.itertuples()]
        assert re.findall(r"^ (\w+)†? +([12]) +(\S+)", text, re.M) == expected

        rival, seat, _ = expected[-1]
        text = await after(pilot, "end", "enter", wanted=f"study › gamma › {rival}, seat {seat}")
        matches = loaded.matches.query(f"agent == 'gamma' and opponent == '{rival}' and seat == {seat}")
        expected = [
            (str(one.repetition), number(one.denoised_regret), number(one.regret)) for one in matches.itertuples()
        ]
        assert re.findall(r"(\d+) +ok +(\S+) +(\S+)", text) == expected

        await after(pilot, "escape", "escape", wanted="Against")
        await after(pilot, "enter", wanted="study › gamma")  # the cursor has stayed


@in_a_loop
async def test_games_order_filter_chart_and_help(study):
    async with opened(study, (100, 30)) as pilot:
        assert order(await after(pilot, wanted="Earned per step")) == "agb"
        assert order(await after(pilot, "s", wanted="1 +alpha")) == "abg"
        assert order(await after(pilot, "r", wanted="1 +alpha")) == "gba"
        await after(pilot, "c", wanted="└ exploitability per step")
        text = await after(pilot, "right", wanted="└ exploitability per round")
        assert order(text) == "gba"
        assert re.search(r"^ +17\.9 ┤", text, re.M)  # 0.4 a step at the horizon, and √20 times that at the start
        await after(pilot, "c", "l", wanted="└ entropy(?!, log)" if ", log" in text else "└ entropy, log")
        await after(pilot, "right", "c", wanted="worst regret ÷ reward range")
        assert order(await after(pilot, "slash", "M", "enter", wanted="/M  overall")) == "g"
        await after(pilot, "enter", wanted=r"rounds +spy† +[12] +2[34]\d")
        assert order(await after(pilot, "escape", "escape", wanted="^ overall")) == "gba"
        await after(pilot, "slash", "q", "s", wanted="Nothing matches")
        text = await after(pilot, "escape", "question_mark", wanted="Figures")
        assert all(term in text for term in ("Worst regret", "History only", "Rank", "Growth", "lower is better"))
        await after(pilot, "end", wanted=r"/ +Keep the rows")


@in_a_loop
async def test_the_mouse_chooses_a_game_sorts_and_opens(study):
    async def click(words):
        y, line = next((y, line) for y, line in enumerate(screen(pilot).splitlines()) if words in line)
        await pilot.click(offset=(line.index(words), y))

    async with opened(study, (120, 40)) as pilot:
        await after(pilot, wanted="overall")
        await click("rounds")
        await after(pilot, wanted="Earned per round")
        await click("Agent")
        assert order(await after(pilot, wanted="Agent")) == "abg"
        await click("beta")
        await click("beta")
        await after(pilot, wanted="study › beta")


@pytest.mark.parametrize("size", [(80, 24), (160, 50), (30, 8)])
@in_a_loop
async def test_labels_stay_text_and_the_last_of_many_agents_can_be_reached(tmp_path, size):
    labels = [*HOSTILE, *(f"名前 minimax-q(explore=0.{index:02}, discount=0.99)" for index in range(40))]
    games = [game("[b]x[/]\x1b[2J", "first"), game("[/y]", "first")]
    plan = manifest([*labels, opponent("x")], games=games, pairing_rule="gauntlet", repetitions=2, checkpoints=2)
    plan = dataclasses.replace(plan, name="[/n]\x07")
    write(tmp_path, plan, by_weakness(plan, {label: 10 * index for index, label in enumerate(labels)}, noise=0))
    async with opened(tmp_path, size) as pilot:
        first = await after(pilot, wanted=r"overall(.*\n)+ +1 +q\[/x\]")
        last = await after(pilot, "end", wanted=r"^ 47 +名")
        deep = await after(pilot, "home", "enter", "enter", wanted=r"^ +0 ")
    for text in (first, last, deep):
        assert text.replace("\n", "").isprintable()
    if size[0] >= 80:
        assert all(printable(label) in first for label in (*HOSTILE, plan.name, games[0].label, "[/y]"))
        shown = re.findall(r"^ +\d+ +(名.*?) +\d+ +\(", last, re.M)
        assert len(set(shown)) == len(shown) > 5


@in_a_loop
async def test_a_fault_is_reached_from_the_list_and_from_its_agent(tmp_path):
    plan = manifest(["alpha", "beta", "gamma"], repetitions=2)
    fault = Record("error", 2, "KeyError: [/oh]\nTraceback\n  File beta.py, line 7\x1b[2J", 41)
    write(tmp_path, plan, lambda a, b, at, rng: fault if (a, b, at.repetition) == ("gamma", "beta", 1) else 1.0)
    async with opened(tmp_path) as pilot:
        await after(pilot, wanted="1 faulted")
        await after(pilot, "f", wanted=r"beta +duel +1 +error +KeyError: \[/oh\]")
        text = await after(pilot, "enter", wanted=r"File beta.py, line 7\\x1b")
        assert "beta, in seat 2 against gamma: error after 41 steps" in text
        await after(pilot, "escape", "escape", "end", "enter", wanted=r"gamma +2 +2 +1$")
        await after(pilot, "end", "enter", "end", "enter", wanted="File beta.py, line 7")


PLANTED = """
import arena

ROOMS = ["hall", "attic", "cellar"]


def corridor(rng):
    def rule(room, action, reply):
        yield arena.Transition(ROOMS[(ROOMS.index(room) + 1) % 3], reward=float(action == reply))

    return arena.game_from_rules("hall", rule, actions=["heads", "tails"])


class Slips(arena.PolicyAgent):
    def __init__(self, seat):
        super().__init__(seat)
        print("ready [/now]")
        self.policy = [[1, 0] if label == "attic" else [0.5, 0.5] for label in seat.state_labels]
"""
SPEC = """
horizon = 300
repetitions = 1
games = ["planted.py:corridor"]
agents = [{ use = "planted.py:Slips", name = "-slips" }]
opponents = ["fixed"]
"""


@in_a_loop
async def test_the_explanation_names_a_planted_mistake_and_the_output_has_a_page(here):
    """The opponent plays heads, which costs the agent 1/2 in the attic, and only in the second seat."""
    write_file("planted.py", PLANTED)
    arena_command("tournament", write_file("spec.toml", SPEC), "--workers", 1)
    async with opened(here / "runs/spec") as pilot:
        await after(pilot, wanted=r"-slips +50\.0")
        text = await after(pilot, "enter", "enter", "enter", wanted="attic|could not")
        assert "fixed, seat 2 › repetition 0" in text
        assert re.search(r"attic.* 50\.0 .*100%", text), text
        await after(pilot, "o", "enter", wanted=r"against fixed, seat 1, repetition 0\n ready \[/now\]")
        await after(pilot, "escape", "down", "enter", wanted="fixed has printed nothing")


def test_a_follower_ends_with_the_scores_of_a_fresh_reading(tmp_path):
    """Also where the stopping rule asks for more, a fault is played again, and another run begins."""
    plan = manifest(["a", "b", opponent("x")], pairing_rule="gauntlet", repetitions=2, max_repetitions=8)
    matches = [(scheduled.key, found) for scheduled, found in results(plan, by_weakness(plan, {}))]
    write(tmp_path, plan, lambda *match: Record("error", 1) if match[2].key == matches[0][0] else None)
    follower = Follower(tmp_path, Options())
    for start in range(0, len(matches), 5):
        follower.catch_up()
        with Writer(tmp_path, plan) as writer:
            writer.add(matches[start : start + 5])
    for repetitions in (8, 3):
        follower.catch_up()
        board = arena.load(tmp_path).leaderboard
        rows = Standings(follower.scores.games[0]).rows
        assert follower.scores.repetitions == [repetitions]
        assert [row.worst.value for row in rows] == board["worst_regret"].tolist()
        write(tmp_path, dataclasses.replace(plan, repetitions=3, max_repetitions=None), lambda *_: None)


def test_the_viewer_is_refused_without_a_tournament_or_a_terminal(study, tmp_path):
    assert "no tournament here" in arena_here("view", tmp_path, code=2).stderr
    assert 'Did you mean "duel"' in arena_here("view", study, "--game", "dual", code=2).stderr
    assert "use `arena leaderboard`" in arena_here("view", study, code=2).stderr
