"""The screen of a match, and its keys."""

import signal
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.content import Content
from textual.message import Message
from textual.timer import Timer
from textual.widgets import Footer, Input, OptionList, Static

from arena.match.ledger import Moment
from arena.match.outcome import Outcome
from arena.text import printable
from arena.views.watching import panels
from arena.views.watching.panels import Setting
from arena.views.watching.thread import MatchThread, Order, Watch

SPEEDS = (0.5, 1, 2, 4, 8, 16, 64, 256, 1024, 16384)  # steps a second
MOST_FRAMES = 16  # a second
ARROWS = {"up": ("n", "up"), "down": ("s", "down"), "left": ("w", "left"), "right": ("e", "right")}
_WATCHING = ("pause", "step", "speed", "ask_step")


class MatchApp(App[None]):
    """Draws a match. With `is_played`, the agent is a person, and each step waits for a key."""

    CSS_PATH = "match.tcss"
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = None
    BINDINGS: ClassVar[list[BindingType]] = [
        # With priority, keys act in the order in which they were typed, so no digit after "j" is lost.
        Binding("space", "pause", "Pause", priority=True),
        Binding("n,right", "step", "Step", priority=True),
        Binding("plus,equals_sign", "speed(1)", "Faster", key_display="+", priority=True),
        Binding("minus", "speed(-1)", "Slower", key_display="-", priority=True),
        Binding("j", "ask_step", "Jump to a step", priority=True),
        Binding("escape", "cancel", "Cancel"),
        Binding("1", "choose(0)", "Play that action", key_display="1-9"),
        *(Binding(str(place + 1), f"choose({place})", show=False) for place in range(1, 9)),
        *(
            Binding(key, f"move('{key}')", "Move", show=key == "up", key_display="arrows", priority=True)
            for key in ARROWS
        ),
        Binding("q", "quit", "Quit"),
        Binding("ctrl+c", "interrupt", show=False, priority=True),
    ]

    @dataclass
    class Report(Message):
        news: Moment | Outcome | BaseException

    def __init__(self, setting: Setting, play: Callable[[Watch], Outcome], *, is_played: bool = False) -> None:
        super().__init__(ansi_color=True)
        self.animation_level = "none"
        self.moment: Moment | None = None
        self.outcome: Outcome | None = None
        self.error: BaseException | None = None
        self.is_interrupted = False
        self.is_paused = False
        self.is_held = False  # the match waits for an order
        self._setting = setting
        self._is_played = is_played
        self._match = MatchThread(play, lambda news: self.post_message(self.Report(news)))
        self._speed = SPEEDS.index(2)
        self._target = 0  # of a jump or a single step
        self._timer: Timer | None = None
        self._offered: list[int] = []  # to a person
        self._compass = _compass(setting) if is_played else {}
        self._jump = Input(placeholder=f"A step up to {setting.horizon:,}, or a share such as 90%", disabled=True)

    def compose(self) -> ComposeResult:
        yield Static(Text(printable(self._setting.title), "bold", no_wrap=True, overflow="ellipsis"))
        yield Static("Starting", id="status")
        with VerticalScroll(can_focus=False):
            yield Horizontal(Static(id="board"), Static(id="score"))
            yield Static(id="last")
            own = OptionList(id="own") if self._is_played else Static(id="own")
            yield Horizontal(own, Static(id="opponent"))
        yield self._jump
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self.theme = "ansi-dark"
        self._match.start()

    def on_unmount(self) -> None:
        self._match.stop()

    def on_resize(self) -> None:
        self.call_after_refresh(self._draw)

    def on_match_app_report(self, report: Report) -> None:
        if isinstance(report.news, BaseException):
            self.error = report.news
            self.exit()
        elif isinstance(report.news, Outcome):
            self.outcome = report.news
            self._draw()
        else:
            self.moment = report.news
            self.is_held = self.moment.steps < self._setting.horizon
            self._offer(self.moment)
            self._go_on()

    def on_option_list_option_selected(self, selected: OptionList.OptionSelected) -> None:
        self.action_choose(selected.option_index)

    def on_input_submitted(self, submitted: Input.Submitted) -> None:
        step = _step_in(submitted.value, self._setting.horizon)
        now = self.moment.steps if self.moment else 0
        if step is None or step <= now:
            self._jump.value = ""
            self._jump.placeholder = f"Give a step after {now:,} and up to {self._setting.horizon:,}, or a share in %"
            return
        self.action_cancel()
        self._target = step
        self._go_on()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in _WATCHING:
            return not self._is_played and self._jump.disabled
        if action == "cancel":
            return not self._jump.disabled
        if action == "move":
            return parameters[0] in self._compass
        return self._is_played if action == "choose" else True

    def action_pause(self) -> None:
        self.is_paused = not self.is_paused
        self._target = 0
        self._go_on()

    def action_step(self) -> None:
        self.is_paused = True
        self._target = max(self._target, self.moment.steps if self.moment else 0) + 1
        self._go_on()

    def action_speed(self, change: int) -> None:
        self._speed = min(max(self._speed + change, 0), len(SPEEDS) - 1)
        self._go_on()

    def action_ask_step(self) -> None:
        self._jump.value = ""
        self._jump.disabled = False
        self.set_focus(self._jump)
        self._go_on()

    def action_cancel(self) -> None:
        self._jump.disabled = True
        self.set_focus(None)
        self._go_on()

    def action_choose(self, place: int) -> None:
        if place < len(self._offered):
            self._play(self._offered[place])

    def action_move(self, key: str) -> None:
        self._play(self._compass[key])

    def action_interrupt(self) -> None:
        self.is_interrupted = True
        self.exit()

    def _play(self, action: int) -> None:
        if self.is_held and self.moment and action in self._offered:
            self._order(Order(self.moment.steps + 1, action))

    def _offer(self, moment: Moment) -> None:
        if not self._is_played:
            return
        game = self._setting.game
        self._offered = np.flatnonzero(game.legal[moment.state]).tolist() if self.is_held else []
        options = self.query_one(OptionList)
        highlighted = options.highlighted or 0
        options.set_options(
            Content.assemble(
                (f"{place:2}  " if place < 10 else "    ", "bold"), printable(game.action_label(a, moment.state))
            )
            for place, a in enumerate(self._offered, 1)
        )
        options.highlighted = min(highlighted, len(self._offered) - 1) if self._offered else None
        options.focus()

    def _go_on(self) -> None:
        """Draw the present, and have the match go on at once, after a frame's time, or not at all."""
        self._draw()
        if self._timer:
            self._timer.stop()
        if not self.is_held or self.moment is None or self._is_played:
            return
        now = self.moment.steps
        speed = SPEEDS[self._speed]
        stride = max(int(speed / MOST_FRAMES), 1)
        if self._target > now:  # in growing strides, so that a slow match shows its progress and can be stopped
            self._order(Order(min(self._target, now + 100 + now // 10)))
        elif not self.is_paused and self._jump.disabled:
            self._timer = self.set_timer(stride / speed if now else 0.01, lambda: self._order(Order(now + stride)))

    def _order(self, order: Order) -> None:
        if self.is_held:
            self.is_held = False
            self._match.order(order)

    def _draw(self) -> None:
        if (moment := self.moment) is None:
            return
        setting = self._setting
        step = moment.step
        drawn = panels.board(setting.game, moment.state if self._is_played or step is None else step.state)
        self.query_one("#status", Static).update(Text(self._status(moment)))
        self.query_one("#board", Static).update(drawn)
        self.query_one("#score", Static).update(panels.score(moment))
        if step is None:
            return
        rows = max(self.size.height - 10 - max(len(drawn.plain.splitlines()), 4 + len(moment.events)), 4)
        self.query_one("#opponent", Static).update(panels.opponent_mix(setting, moment, step, rows))
        if self._is_played:
            self.query_one("#last", Static).update(panels.last_step(setting, step))
        else:
            self.query_one("#own", Static).update(panels.own_mix(setting, moment, step, rows))

    def _status(self, moment: Moment) -> str:
        horizon = self._setting.horizon
        if moment.steps == horizon and not self.outcome:
            return "Measuring the final policy"
        if moment.steps == horizon:
            return f"All {horizon:,} steps are played. Press q to leave."
        if self._is_played:
            return f"Step {moment.steps + 1:,} of {horizon:,}. You have seat {self._setting.seat}. Choose an action."
        if self._target > moment.steps + 1:
            doing = f"jumping to step {self._target:,}"
        else:
            doing = "paused" if self.is_paused else f"{SPEEDS[self._speed]:,} steps a second"
        return f"Step {moment.steps:,} of {horizon:,}, {doing}"


def watch(setting: Setting, play: Callable[[Watch], Outcome], *, is_played: bool) -> MatchApp:
    """Returns the app once it is closed. The match's exception is raised then."""
    app = MatchApp(setting, play, is_played=is_played)

    def interrupt(*_: object) -> None:
        app.call_later(app.action_interrupt)

    previous = {number: signal.signal(number, interrupt) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        app.run()
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
    if app.error:
        raise app.error
    return app


def _compass(setting: Setting) -> dict[str, int]:
    """The action for each arrow key, in a game whose actions are directions."""
    labels = [label.lower() for label in setting.game.action_labels or ()]
    found = {key: labels.index(name) for key, names in ARROWS.items() for name in names if name in labels}
    return found if {"left", "right"} <= found.keys() else {}


def _step_in(text: str, horizon: int) -> int | None:
    try:
        value = float(text.strip().removesuffix("%").replace(",", ""))
        step = round(value * horizon / 100 if "%" in text else value)
    except ValueError, OverflowError:
        return None
    return step if step <= horizon else None
