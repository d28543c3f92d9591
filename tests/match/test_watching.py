"""`arena match --show` and `human`, driven by keys."""

import asyncio
import time

import pytest

import arena
from arena.match.human import Human
from arena.tournament.single import SingleMatch
from arena.views.watching.app import MatchApp
from arena.views.watching.panels import Setting
from commands import arena_here
from matches import play, scripted
from terminals import terminal


def drive(script, game, agent, opponent, horizon, size=(80, 24)):
    """Runs `await script(keys)` on the app, where `await keys(*pressed, until=text)` returns the screen."""
    single = SingleMatch(game, agent, opponent, horizon=horizon, checkpoints=1)
    setting = Setting("title", "agent", "rival", 1, horizon, single.side.game, single.side.solution.policy)
    app = MatchApp(setting, lambda hold: single.play(hold=hold), is_played=agent is Human)

    async def run():
        async with app.run_test(size=size) as pilot:

            async def keys(*pressed, until):
                await pilot.press(*pressed)
                deadline = time.monotonic() + 120
                while True:
                    screen = "\n".join(strip.text for strip in app.screen._compositor.render_strips())
                    if until in screen or app.error:
                        return screen
                    assert time.monotonic() < deadline, screen
                    await asyncio.sleep(0.01)

            await script(keys)

    asyncio.run(run())
    return app


def test_watching_pausing_and_jumping_change_nothing_in_the_match():
    async def script(keys):
        await keys("space", until="paused")
        await keys("j", "1", "0", "enter", until="Step 10 of 5,000, paused")
        screen = await keys("n", "right", until="Step 12 of")
        assert all(part in screen for part in ("+---------------+", "ball", "maximin", "goals for", "> "))
        await keys("j", "5", "enter", until="Give a step after 12")
        await keys("9", "0", "%", "enter", until="Step 4,500 of")
        await keys(*"+++++++", "space", until="All 5,000 steps are played")

    app = drive(script, "soccer", "q-learning", "uniform", 5000)
    unwatched = play("soccer", "q-learning", "uniform", 5000)
    assert (app.moment.regret, app.moment.denoised_regret) == (unwatched.regret, unwatched.denoised_regret)
    assert app.moment.events == unwatched.events


def test_a_person_plays_by_digit_and_from_the_list():
    async def script(keys):
        await keys(until="3  scissors")
        assert "You played paper, and rival played rock" in await keys("9", "2", until="Step 2 of 3")
        await keys("down", "down", "enter", until="Step 3 of 3")
        await keys("2", until="All 3 steps")

    app = drive(script, "rock-paper-scissors", Human, scripted([0]), 3)
    assert app.moment.regret == pytest.approx(-1)  # won, lost, won


def test_a_forecast_of_a_person_asks_for_no_keys():
    async def script(keys):
        await keys(until="Step 1 of")
        for step in range(2, 7):
            await keys("1", until=f"Step {step} of")

    assert drive(script, "rock-paper-scissors", Human, "best-response", 100).moment.steps == 5


def test_labels_and_boards_stay_text():
    game = arena.Game(
        [[[0.0]]], [[[[1.0]]]], state_labels=["[red]s\x1b[2J"], action_labels=["[/]a"], render=lambda _: "[b]\x07\nx"
    )

    async def script(keys):
        screen = await keys(until="[/]a")
        assert r"[red]s\x1b[2J" in screen
        assert r"[b]\x07" in screen

    for agent in ("uniform", Human):
        drive(script, game, agent, "uniform", 5, size=(160, 50))


def test_an_agents_exception_closes_the_screen():
    async def script(keys):
        await keys(until="never")

    app = drive(script, "rock-paper-scissors", scripted([7]), "uniform", 5)
    assert "act returned 7" in str(app.error)


def test_without_a_terminal_it_is_refused():
    assert "--show needs a terminal" in arena_here("match", "soccer", "uniform", "uniform", "--show", code=2).stderr
    assert "only one side" in arena_here("match", "soccer", "human", "human", code=2).stderr


def test_a_person_plays_in_a_real_terminal_and_is_told_their_regret():
    with terminal("match", "riverswim", "uniform", "human", "--seat", 2, "--horizon", 2) as window:
        window.wait_for("You have seat 1")
        window.tmux("send-keys", "Left")
        window.wait_for("You played left")
        window.tmux("send-keys", "Right")
        window.wait_for("All 2 steps")
        window.tmux("send-keys", "q")
        screen = window.wait_for("exit code 0")
        assert "human against uniform on riverswim: 2 steps in seat 1" in screen
        assert "empirical regret" in screen
        assert window.tmux("display", "-p", "#{alternate_on} #{cursor_flag} #{mouse_any_flag}") == "0 1 0\n"
