"""Makes soccer.svg: the screen of `arena match soccer minimax-q minimax-q --horizon 1e6 --show`, late in the match."""

import asyncio
import re
from pathlib import Path

from arena.tournament.single import SingleMatch
from arena.views.watching.app import MatchApp
from arena.views.watching.panels import Setting

HORIZON = 1_000_000
LATE = 900_000


async def screen() -> str:
    single = SingleMatch("soccer", "minimax-q", "minimax-q", horizon=HORIZON)
    side = single.side
    names = "minimax-q against minimax-q on soccer", "minimax-q", "minimax-q"
    app = MatchApp(Setting(*names, 1, HORIZON, side.game, side.solution.policy), lambda hold: single.play(hold=hold))
    async with app.run_test(size=(80, 21)) as pilot:
        await pilot.press("space", "j", *str(LATE), "enter")
        while not (app.is_held and app.moment and app.moment.steps >= LATE):
            await pilot.pause(0.05)
        while app.moment.mix.max() > 0.6:  # until it has learnt to mix
            await pilot.press("n")
            await pilot.pause(0.05)
        return app.export_screenshot(title="arena match --show")


if __name__ == "__main__":
    picture = re.sub(r"@font-face \{.*?\}\s*", "", asyncio.run(screen()), flags=re.DOTALL)  # which would be downloaded
    Path(__file__).with_name("soccer.svg").write_text(picture, "utf-8")
