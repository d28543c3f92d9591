"""A stand-in: a second instance of an agent, which is fed the real history and never plays.

It gives the other side what anyone could work out from the history and the agent's algorithm. If the stand-in has
a table, that is shown. If it is an `Agent`, it is asked to act in the coming state, and the table shown is a
forecast: how the real agent has acted in that state when its stand-in chose so.
"""

import warnings
from ctypes import Structure, c_int64
from typing import Any, NamedTuple

import numpy as np

from arena.arrays import Floats, Ints, unsigned
from arena.compiled.binding import Bound, try_entry
from arena.compiled.callbacks import call_act, call_observe
from arena.compiled.compact import inlined_subroutine, subroutine
from arena.compiled.kernel import unchecked
from arena.limits import check_memory
from arena.match.agents import plays_from_table
from arena.match.driver import Call, SeatDriver, step_type
from arena.match.faults import describe
from arena.match.heartbeat import ACT, ARENA
from arena.match.loop import begin_episode, is_valid_row, learns
from arena.match.pooling import count_visit
from arena.match.seat import Step
from arena.match.state import NEVER, PythonObjects, Records, SeatState, as_records

WORKING, FAILED, RETIRED = 0, 1, 2
NO_CHOICE = -1


class _Progress(Structure):
    _fields_ = (
        ("status", c_int64),
        ("choice", c_int64),  # the stand-in's action in the coming state, or NO_CHOICE
        ("chosen_at", c_int64),  # the number of steps before that state
    )


class _Memory(NamedTuple):
    own: SeatState
    shown: SeatState  # the stand-in's, or the real agent's if the other side sees its policy
    is_own_shown: bool
    actions: Floats  # [s, a]: how often the real agent has played each action
    by_choice: Floats  # [s, choice, a]: the same, by what the stand-in chose; empty if it has only tables
    progress: Records
    steps: Ints
    position: Records
    heartbeat: Records
    objects: PythonObjects
    horizon: int


class StandIn(SeatDriver):
    """Drives the stand-in of `real`.

    An agent that draws at random may not expect a history in which it did something else. So a stand-in that
    raises or breaks a rule is retired, at no cost to the real agent, whose action frequencies are shown from then on.
    """

    def __init__(self, real: SeatDriver, position: Records, objects: PythonObjects, *, is_shown: bool) -> None:
        super().__init__(real.number, real.factory, real.solved, real.history, real.feedback, real.heartbeat)
        self._real, self._is_shown, self._position, self._objects = real, is_shown, position, objects
        self._progress = _Progress(WORKING, NO_CHOICE, -1)

    @property
    def is_steady(self) -> bool:
        return False  # it may be retired

    def build(self, horizon: int, seed: int) -> None:
        self.watched = self._real.watched
        n_states, n_actions = self.table.shape
        n_choices = 0 if plays_from_table(self._real.agent) else n_actions
        check_memory(8 * n_states * n_choices * n_actions, "the forecast of an Agent")
        own = self.state()
        memory = _Memory(
            own=own,
            shown=own if self._is_shown else self._real.state(),
            is_own_shown=self._is_shown,
            actions=np.zeros((n_states, n_actions)),
            by_choice=np.zeros((n_states, n_choices, n_actions)),
            progress=as_records(self._progress),
            steps=self.history._live.steps,
            position=self._position,
            heartbeat=as_records(self.heartbeat),
            objects=self._objects,
            horizon=horizon,
        )
        self._feed, callbacks = Bound(_feed, memory), self._real.callbacks
        callbacks.stand_in_kernel, callbacks.stand_in_memory = self._feed.entry(step_type()), self._feed.address
        self._guarded(lambda _: SeatDriver.build(self, horizon, seed))(None)

    def is_due(self, now: int) -> bool:
        return self._progress.status == WORKING and super().is_due(now)

    def plan(self, now: int, followed: bool) -> None:
        if self._progress.status == WORKING:
            self._guarded(lambda _: SeatDriver.plan(self, now, followed))(None)

    def refresh(self) -> None:
        """After any plan, check the stand-in's table and forecast the coming step."""
        if self._progress.status == WORKING and self.episode.ends <= self.history.steps:
            return  # it is newly built, and plans first
        self.heartbeat.seat = self.number
        self._feed.call(_NO_STEP)
        self.heartbeat.seat = ARENA

    def _address_of(self, call: Call | None) -> int:
        return super()._address_of(call and self._guarded(call))

    def _guarded(self, call: Call) -> Call:
        def guarded(argument: Any) -> Any:
            try:
                return call(argument)
            except (Exception, SystemExit) as error:
                self._progress.status = FAILED
                warnings.warn(f"a stand-in is retired, as it raised {describe(error)[1]}", stacklevel=1)
                return 0

        return guarded


_NO_STEP = Step(-1, 0, 0, 0.0, 0)


@unchecked
def _feed(m: _Memory, step: Step) -> None:
    """Show the stand-in a step, or with `_NO_STEP` take in its plans. Then forecast the coming step."""
    own, progress, position = m.own, m.progress[0], m.position[0]
    callbacks, episode, coming = own.callbacks[0], own.episode[0], position.state
    if step.state < 0:
        if progress.status == WORKING and begin_episode(own) >= 0:
            progress.status = FAILED
    else:
        coming = step.next_state
        m.actions[step.state, step.action] += 1
        if progress.choice != NO_CHOICE:
            m.by_choice[step.state, progress.choice, step.action] += 1
        _observe(m, step)
        position.is_interrupted |= episode.is_exceeded
        if episode.is_exceeded or m.steps[0] >= min(episode.ends, m.horizon):  # it plans before it acts
            coming = -1

    if coming >= 0 and progress.chosen_at != m.steps[0]:
        progress.choice, progress.chosen_at = NO_CHOICE, m.steps[0]
        if callbacks.act and progress.status == WORKING:
            m.heartbeat[0].call = ACT
            action = call_act(callbacks.act, coming, m.objects.bad_answers)
            if not (0 <= action < own.legal.shape[1] and own.legal[coming, action]):
                progress.status = FAILED
            elif m.by_choice.size and progress.status == WORKING:
                progress.choice = action
    if progress.status == FAILED:
        callbacks.act = callbacks.observe = callbacks.kernel = episode.is_exceeded = 0
        progress.status, episode.ends = RETIRED, NEVER
        for s in range(len(own.policy)):
            _show_forecast(m, own.policy, s, NO_CHOICE)
    if coming >= 0 and (m.shown.callbacks[0].act or (m.is_own_shown and progress.status == RETIRED)):
        _show_forecast(m, m.shown.policy, coming, progress.choice)


@inlined_subroutine
def _observe(m: _Memory, step: Step) -> None:
    own, progress = m.own, m.progress[0]
    if progress.status != WORKING:
        return
    n_actions, callbacks = own.policy.shape[1], own.callbacks[0]
    row = (step.state * n_actions + step.action) * (len(own.visits) // own.policy.size) + step.opponent_action
    if own.episode[0].is_limited:
        own.episode[0].is_exceeded |= own.visits[row] > own.limits[row]
    if own.episode[0].is_pooled:
        own.episode[0].is_exceeded |= count_visit(own.pool, step.state, row)
    if callbacks.kernel and not try_entry(callbacks.kernel, callbacks.memory, step):
        progress.status = FAILED
    elif callbacks.observe:
        call_observe(callbacks.observe, m.objects.new_tuple, m.objects.step_class, step)
    if learns(own) and not is_valid_row(own.policy, own.legal, unsigned(step.next_state)):
        progress.status = FAILED


@subroutine
def _show_forecast(m: _Memory, table: Floats, s: int, choice: int) -> None:
    """Where there is nothing to go by, trust the stand-in's choice, or without one expect uniform play."""
    counts = m.actions[s] if choice == NO_CHOICE else m.by_choice[s, choice]
    seen = total = 0.0
    for a in range(len(counts)):
        seen += counts[a]
    for a in range(len(counts)):
        table[s, a] = counts[a] if seen else m.own.legal[s, a] and (choice == NO_CHOICE or a == choice)
        total += table[s, a]
    for a in range(len(counts)):
        table[s, a] /= total
