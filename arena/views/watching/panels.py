"""What the screen of a match shows at one moment."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from arena.arrays import Floats, Mask
from arena.game.model import Game
from arena.match.ledger import Moment
from arena.match.seat import Step
from arena.text import printable
from arena.views.wording import number

_BAR = 10


class Setting(NamedTuple):
    """What stays the same throughout a match. All is from the side of `agent`."""

    title: str
    agent: str
    opponent: str
    seat: int
    horizon: int
    game: Game
    maximin: Floats


def board(game: Game, state: int) -> Text:
    """A state's label, under its board if the game has one."""
    drawn = game.board(state)
    label = Text(f"State {printable(game.state_label(state))}", "dim" if drawn else "bold")
    return Text.assemble(printable(drawn, lines=True), "\n", label) if drawn else label


def score(moment: Moment) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    table.add_column(justify="right", no_wrap=True, min_width=7)
    table.add_row("reward", number(moment.step.reward) if moment.step else "")
    table.add_row("earned", number(moment.earned, 1e-12))
    table.add_row("regret", number(moment.regret, 1e-9))
    table.add_row("denoised regret", number(moment.denoised_regret, 1e-9))
    for name, total in sorted(moment.events.items(), key=lambda event: event[0].endswith("_against")):
        table.add_row(Text(printable(name.replace("_", " "))), f"{total:,.0f}" if total >= 100 else f"{total:.3g}")
    return table


def own_mix(setting: Setting, moment: Moment, step: Step, rows: int) -> RenderableType:
    game = setting.game
    labels = [game.action_label(action, step.state) for action in range(game.n_actions)]
    table = _mix(labels, game.legal[step.state], moment.mix, step.action, "blue", rows, setting.maximin[step.state])
    return Group(_name(setting.agent, setting.seat, "blue"), table)


def opponent_mix(setting: Setting, moment: Moment, step: Step, rows: int) -> RenderableType:
    game = setting.game
    labels = [game.opponent_action_label(action, step.state) for action in range(game.n_opponent_actions)]
    table = _mix(labels, game.opponent_legal[step.state], moment.opponent_mix, step.opponent_action, "red", rows)
    return Group(_name(setting.opponent, 3 - setting.seat, "red"), table)


def last_step(setting: Setting, step: Step) -> Text:
    """For a person, who is shown the coming state."""
    own = setting.game.action_label(step.action, step.state)
    other = setting.game.opponent_action_label(step.opponent_action, step.state)
    ending = " That ended the round." if step.done else ""
    return Text(printable(f"You played {own}, and {setting.opponent} played {other}.{ending}"))


def _name(label: str, seat: int, colour: str) -> Text:
    return Text.assemble(
        (printable(label), f"bold {colour}"), (f", seat {seat}", "dim"), no_wrap=True, overflow="ellipsis"
    )


def _mix(
    labels: Sequence[str], legal: Mask, mix: Floats, played: int, colour: str, rows: int, maximin: Floats | None = None
) -> Table:
    """If the actions do not all fit, the one played and the likeliest are shown."""
    weights = mix + (0 if maximin is None else maximin)
    actions = sorted(np.flatnonzero(legal).tolist(), key=lambda action: (action != played, -weights[action]))
    table = Table(box=None, pad_edge=False, padding=(0, 1, 0, 0), header_style="dim")
    table.add_column("", no_wrap=True, max_width=14)
    table.add_column("mix", justify="right", no_wrap=True, min_width=4)
    table.add_column("", no_wrap=True, min_width=_BAR)
    table.add_column("" if maximin is None else "maximin", justify="right", no_wrap=True)
    rows += len(actions) == rows + 1  # the last takes no more room than saying that it is left out
    for action in sorted(actions[:rows]):
        label = Text(f"{'>' if action == played else ' '} {printable(labels[action])}", "bold" * (action == played))
        bar = Text("#" * round(_BAR * mix[action]), colour)
        table.add_row(label, f"{mix[action]:.0%}", bar, "" if maximin is None else f"{maximin[action]:.0%}")
    if len(actions) > rows:
        table.add_row(Text(f"  {len(actions) - rows} more", "dim"))
    return table
