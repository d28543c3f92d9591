"""Samples the choices of a stand-in that draws at random, and brings it to have chosen the real action.

An ordinary agent learns from the action that it remembers returning. So its stand-in acts several times from the same
saved state, and those choices are the samples. Once the real action is known, it acts again until it chooses that.
All of this uses nothing but the history.
"""

from collections.abc import Callable
from operator import index
from random import Random
from typing import Any

import numpy as np

from arena.match.changes import Changes
from arena.match.driver import write_mix
from arena.match.forecast import Forecast
from arena.match.heartbeat import Heartbeat
from arena.match.seat import Seat, Step
from arena.match.shortcut import Shortcut

MOST_SAMPLES = 4  # for a step, unless the first two agree and the agent seldom varies
MOST_TRIES = 6  # for a step, with those for the real action; it takes fewer samples to keep to this
SELDOM = 0.7  # it seldom varies if those two have agreed in this share of the steps
FIRST_AUDITS = 8  # steps in which everything is saved, to find what changes
AUDIT_GAP = 200  # steps between later audits, at least
ALWAYS_MIXES = 12  # answers in a row that are probabilities, from which on they are shown as they are
NOT_AN_ACTION = -1


class Sampler:
    """Takes the place of a stand-in's `act` and `observe`, and enters its choices in a forecast.

    With `repeats_observe`, each try starts from before the last `observe`, for an agent that draws its action there.
    """

    act_once: Callable[[int], Any]
    observe_once: Callable[[Step], Any] | None
    on_constant: Callable[[], bool]  # after a miss in which all tries agreed; returns whether it has been replaced

    def __init__(
        self, agent: Any, real: Any, seat: Seat, forecast: Forecast, heartbeat: Heartbeat, *, repeats_observe: bool
    ):
        self.repeats_observe = repeats_observe
        self.may_repeat_observe = True
        self.takes_samples = False
        self._varies = False  # whether the tries for the last real action differed
        self.misses = 0  # real actions that it could not be brought to choose
        self.steps = 0
        self._n_actions = len(forecast.samples)
        self._n_samples = min(MOST_SAMPLES, MOST_TRIES - (self._n_actions - 1))
        self._credit = 2000 + seat.horizon  # tries that may be spent on reaching real actions
        self._changes = Changes(agent, real, seat)
        self._shortcut = Shortcut(agent, self._n_actions)
        self._samples: Any = forecast.samples.data
        self._retries: Any = forecast.retries.data
        self._pair: Any = forecast.pair.data
        self._heartbeat = heartbeat
        self._sampled_steps = 0
        self._agreements = 0
        self._mixes_in_a_row = 0
        self._random = Random(0)
        self._next_audit = 0
        self._is_audit = False  # which finds what changes only if there is a second try
        self._restore: Callable[[], None] = lambda: None
        self._repeated: Step | None = None  # the step that each try observes again
        self._near: tuple[int, ...] = ()
        self._state = 0
        self._answer: Any = None
        self._choice = NOT_AN_ACTION

    def act(self, state: int) -> Any:
        """Take this step's samples, and return the last answer."""
        if self._repeated is None:
            self._save((state,))
        self._state = state
        first = self._try(again=False)
        if first == NOT_AN_ACTION or not (self.takes_samples or self._is_audit):
            return self._answer
        second = self._try()
        if second == NOT_AN_ACTION or not self.takes_samples:
            return self._answer
        self._pair[0] = first
        self._pair[1] = second
        samples = self._samples
        samples[first] += 1
        samples[second] += 1
        self._sampled_steps += 1
        if first == second:
            self._agreements += 1
            if self._agreements > SELDOM * self._sampled_steps:
                return second
        for _ in range((MOST_SAMPLES if self._shortcut.is_open else self._n_samples) - 2):
            if (choice := self._try()) == NOT_AN_ACTION:
                break
            samples[choice] += 1
        return self._answer

    def observe(self, step: Step) -> None:
        """Choose the step's action, and then observe the step."""
        # However rare an action is, reaching it takes one try a step on average, if the stand-in is true to the agent.
        is_true = self.misses <= 10 + self.steps // 100
        self._credit = self._credit + self._n_actions if is_true else min(self._credit + 1, 100)
        if self._choice not in (step.action, NOT_AN_ACTION) and not self._reach(step.action):
            self.misses += 1
            if not self._varies and self._credit > 0 and self.on_constant():
                return
        self.steps += 1
        self._repeated = None
        if self.observe_once:
            if self.repeats_observe:
                self._save((step.state, step.next_state))
                self._repeated = step
            self.observe_once(step)

    def stop_repeating_observe(self) -> None:
        """For good."""
        self.repeats_observe = False
        self.may_repeat_observe = False
        self._repeated = None

    def keep_plan(self) -> None:
        """A team has planned, which no later try may undo."""
        self._repeated = None

    def resume(self, state: int, choice: int) -> None:
        """Take over from a call of `act` before which nothing was saved."""
        self._state = state
        self._choice = choice

    def _reach(self, action: int) -> bool:
        """Act again until it chooses this action. Returns whether it did."""
        self.takes_samples = True
        shortcut = self._shortcut
        if self.repeats_observe:  # what it has learnt may depend on its choice only now and then
            shortcut.is_possible = shortcut.is_open = False
        if shortcut.is_open and not self._is_audit:
            shortcut.take(action)
            return True
        before = self._choice
        earlier = self._changes.save(self._near) if shortcut.is_possible else None
        heartbeat = self._heartbeat
        # An action that first comes after t steps should not be much rarer than 1/t.
        enough = 10 if self.repeats_observe and not self.steps else 300 + 20 * heartbeat.step
        tries = 0
        self._varies = False
        while tries < self._credit and tries < (10 * enough if self._varies else enough):
            tries += 1
            heartbeat.call += 1  # so that many tries are not taken for one call that hangs
            if (choice := self._try()) != before:
                self._varies = True
            if choice == NOT_AN_ACTION:
                break
            self._retries[choice] += 1
            if choice == action:
                break
        self._credit -= tries
        if earlier and self._choice == action:
            shortcut.compare(earlier, before, action)
        return self._choice in (action, NOT_AN_ACTION)

    def _save(self, near: tuple[int, ...]) -> None:
        self._near = near
        self._is_audit = self.steps >= self._next_audit
        if not self._is_audit:
            self._restore = self._changes.save(near).restore
            return
        self._restore, size = self._changes.audit(near)
        if self.steps >= FIRST_AUDITS:
            self._next_audit = self.steps + min(self.steps // 2, AUDIT_GAP + 10 * size)

    def _try(self, again: bool = True) -> int:
        """Act once. An answer that is not an action's number, such as a steady mix, is left to the kernel."""
        if again:
            self._restore()
            if self._repeated is not None:
                self._observe_again(self._repeated)
        self._answer = answer = self.act_once(self._state)
        try:
            choice = index(answer)
            self._mixes_in_a_row = 0
        except TypeError:
            choice = self._draw_from(answer)
        self._choice = choice = choice if 0 <= choice < self._n_actions else NOT_AN_ACTION
        return choice

    def _observe_again(self, step: Step) -> None:
        assert self.observe_once is not None
        try:
            self.observe_once(step)
        except Exception:  # the first call used something up, such as the graph behind a gradient
            self.stop_repeating_observe()
            self.misses += 1
            self._save((self._state,))

    def _draw_from(self, answer: Any) -> int:
        """For an agent that returns probabilities only now and then, they are one more way to draw."""
        self._mixes_in_a_row += 1
        mix = np.empty(self._n_actions)
        if self._mixes_in_a_row >= ALWAYS_MIXES or not write_mix(mix, answer) or not 0 < mix.sum() < np.inf:
            return NOT_AN_ACTION
        self._answer = choice = self._random.choices(range(self._n_actions), mix.tolist())[0]
        return choice
