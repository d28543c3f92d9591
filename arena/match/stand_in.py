"""A stand-in: a second instance of an agent, which is fed the real history and never plays.

It gives the other side what anyone could work out from the history and the agent's algorithm. If the stand-in has
a table, that is shown. If it is an `Agent`, it is asked to act in the coming state, and its answer is shown. Once it
has chosen another action than the real agent, a `Sampler` takes over, and a `Forecast` is shown.
"""

import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import Structure, c_int64
from typing import NamedTuple

import numpy as np

from arena.arrays import Floats, Ints, signed, unsigned
from arena.compiled.binding import Bound, call_entry
from arena.compiled.callbacks import call_act
from arena.compiled.compact import inlined_subroutine, subroutine
from arena.compiled.kernel import type_of, unchecked
from arena.match.agents import Agent, Player, plays_from_table
from arena.match.driver import Call, SeatDriver, Wrapper, step_type
from arena.match.faults import describe
from arena.match.forecast import REMEDY, Quality, check_room, learn, new_forecast, predict, quality
from arena.match.generators import Reseeder
from arena.match.heartbeat import ACT, ARENA, OBSERVE, STAND_IN
from arena.match.meter import enter_from_python as enter
from arena.match.sampler import Sampler
from arena.match.seat import Step
from arena.match.side import ask, begin_episode, ends_episode, is_limited, is_valid_row, learns, tell
from arena.match.state import MIXED, NEVER, PythonObjects, Records, SeatState, as_records
from arena.record import RETIRED

WORKING = 0
FAILED = 1
IS_RETIRED = 2
LOGGED_STEPS = 2**14  # within which a new stand-in can be led through the match so far
MOST_BUILDS = 16


class _Progress(Structure):
    _fields_ = (
        ("status", c_int64),
        ("shown_steps", c_int64),  # in which the other side depended on the stand-in
        ("start_sampling", c_int64),  # the id of what observes the first step that it chose otherwise; then 0
        ("reseed", c_int64),  # the id of what looks for new generators
        ("next_reseed", c_int64),  # the step at which it is called
        ("learn", c_int64),  # the addresses of the forecast's kernels and of their memory, once it samples
        ("predict", c_int64),
        ("forecast", c_int64),
    )


class _Memory(NamedTuple):
    own: SeatState
    real: SeatState
    shown: Floats  # its own table, or the real agent's if the other side sees that one's policy
    is_own_shown: bool
    actions: Floats  # [s, a]: how often the real agent has played each action
    log: Floats  # [step, field]: the first steps
    progress: Records
    steps: Ints
    position: Records
    heartbeat: Records
    objects: PythonObjects
    horizon: int


class StandIn(SeatDriver):
    """Drives the stand-in of `real`.

    A stand-in that raises or breaks a rule is retired, at no cost to the real agent, whose action frequencies are shown
    from then on.
    """

    _first_call = STAND_IN

    def __init__(self, real: SeatDriver, position: Records, objects: PythonObjects, *, is_shown: bool) -> None:
        super().__init__(
            real.number, real.factory, real.solved, real.history, real.feedback, real.heartbeat, real.other_answers
        )
        self._real = real
        self._is_shown = is_shown
        self._position = position
        self._objects = objects
        self._progress = _Progress(WORKING, next_reseed=NEVER)
        self._sampler: Sampler | None = None
        self._builds = 0
        self._cause = "it broke a rule or its kernel raised an error"

    @property
    def is_steady(self) -> bool:
        return False  # it may be retired

    def build(self, horizon: int, seed: int) -> None:
        real = self._real
        self.watched = real.watched
        self._horizon = horizon
        self._seed = seed
        self._reseeder = Reseeder(real.agent, seed)
        legal = self.solved.game.legal
        acts = not plays_from_table(real.agent)
        if acts:
            check_room(legal)
        # What a team plans from and what a watcher is shown are not logged.
        can_replay = isinstance(real.agent, Agent) and not self.watched
        self._log = np.empty((min(horizon, LOGGED_STEPS) if can_replay else 0, len(Step._fields)))
        self._shown = self.table if self._is_shown else real.table
        memory = _Memory(
            own=self.state(),
            real=real.state(),
            shown=self._shown,
            is_own_shown=self._is_shown,
            actions=np.zeros(legal.shape),
            log=self._log,
            progress=as_records(self._progress),
            steps=self.history._live.steps,
            position=self._position,
            heartbeat=as_records(self.heartbeat),
            objects=self._objects,
            horizon=horizon,
        )
        self._feed = Bound(_feed, memory)
        real.callbacks.stand_in_kernel = self._feed.entry(step_type())
        real.callbacks.stand_in_memory = self._feed.address
        self._hooks = self._start_sampling, self._reseed
        self._progress.start_sampling = id(self._hooks[0])
        self._progress.reseed = id(self._hooks[1])
        self._progress.next_reseed = 1 if acts else NEVER
        with self._guarded():
            self._build_instance(samples=acts and not can_replay, repeats_observe=False)
        enter(self.heartbeat, ARENA, 0)

    def is_due(self, now: int) -> bool:
        return self._progress.status == WORKING and super().is_due(now)

    def plan(self, now: int, followed: bool) -> None:
        if self._progress.status == WORKING:
            if self._sampler:
                self._sampler.keep_plan()
            with self._guarded():
                super().plan(now, followed)

    def refresh(self) -> None:
        """After any plan, check the stand-in's table and forecast the coming step."""
        if self._progress.status == WORKING and self.episode.ends <= self.history.steps:
            return  # it is newly built, and plans first
        enter(self.heartbeat, self.number, STAND_IN + OBSERVE)
        self._feed.call(_NO_STEP)
        enter(self.heartbeat, ARENA, 0)

    def wrap_calls(self, wrapper: Wrapper) -> None:
        if self._progress.status == WORKING:  # a retired one stays disconnected
            super().wrap_calls(wrapper)

    def forecast_quality(self) -> Quality:
        if not self._progress.shown_steps:
            return Quality()
        if self._progress.status != WORKING:
            remedy = REMEDY if self._sampler and not self._is_shown else "Let a second instance observe any history."
            return Quality(RETIRED, f"Its stand-in was retired, as {self._cause}. {remedy}")
        return quality(self._forecast, self.history.steps, self._sampler.misses) if self._sampler else Quality()

    def _build_instance(self, *, samples: bool, repeats_observe: bool) -> None:
        self._sampler = None
        super().build(self._horizon, self._seed + self._builds)
        enter(self.heartbeat, self.number, STAND_IN + OBSERVE)
        self._builds += 1
        self._reseeder.separate(self.agent, with_code=True)
        if samples:
            self._add_sampler(repeats_observe)

    def _add_sampler(self, repeats_observe: bool) -> Sampler:
        if not self._progress.forecast:
            self._forecast = new_forecast(self.solved.game.legal, self._shown)
            self._kernels = Bound(learn, self._forecast), Bound(predict, self._forecast)
            self._progress.learn = self._kernels[0].entry(step_type())
            self._progress.predict = self._kernels[1].entry(type_of(0))
            self._progress.forecast = self._kernels[0].address
        sampler = Sampler(
            self.agent, self._real.agent, self.seat, self._forecast, self.heartbeat, repeats_observe=repeats_observe
        )
        sampler.on_constant = self._look_further_back
        self._sampler = sampler
        self._progress.start_sampling = 0
        self._set_callbacks(*self._connected)
        return sampler

    def _start_sampling(self, step: Step) -> None:
        """Observe the first step in which it chose another action than the real agent."""
        if self._is_logged:
            self._replay(repeats_observe=False)
        else:
            sampler = self._add_sampler(repeats_observe=False)
            sampler.resume(step.state, self.answer.action)
            sampler.observe(step)

    def _look_further_back(self) -> bool:
        """If acting again changes nothing, the action was drawn before: in `observe`, in `__init__`, or long ago."""
        sampler = self._sampler
        assert sampler is not None
        if not sampler.may_repeat_observe:
            return False
        if sampler.repeats_observe and sampler.steps:
            sampler.stop_repeating_observe()
            return False
        if not self._is_logged or self._builds >= MOST_BUILDS:
            sampler.repeats_observe = True
            return False
        self._replay(repeats_observe=True)
        return True

    @property
    def _is_logged(self) -> bool:
        return self.history.steps <= len(self._log)

    def _replay(self, *, repeats_observe: bool) -> None:
        """Lead a new instance through the steps so far, as nothing of the old one was saved in time."""
        self._build_instance(samples=True, repeats_observe=repeats_observe)
        sampler = self._sampler
        assert sampler is not None
        for s, a, b, reward, following, done in self._log[: self.history.steps].tolist():
            self.heartbeat.call += 1
            sampler.act(int(s))
            sampler.observe(Step(int(s), int(a), int(b), reward, int(following), bool(done)))
            if self._sampler is not sampler:
                return
        sampler.takes_samples = True
        self._forecast.samples[:] = 0

    def _reseed(self, _: int) -> int:
        """Look for generators that it has made since, ever more rarely."""
        self._progress.next_reseed *= 8
        with self._guarded():
            self._reseeder.separate(self.agent, with_code=False)
        return 0

    def _set_callbacks(self, agent: Player, learner: Bound | None, act: Call | None, observe: Call | None) -> None:
        if self._sampler and act:
            self._sampler.act_once = act
            self._sampler.observe_once = observe
            act = self._sampler.act
            observe = self._sampler.observe
        super()._set_callbacks(agent, learner, act, observe)

    def _take_answer(self, state: int) -> bool:
        if isinstance(self.other_answers[-1], BaseException):
            self._fail(self.other_answers.pop())
            return False
        return super()._take_answer(state)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self._fail(error)

    def _fail(self, error: BaseException) -> None:
        if not isinstance(error, Exception | SystemExit):
            raise error
        detail = describe(error)[1]
        cause = textwrap.shorten(detail.partition("\n")[0], 120, placeholder=" ...")
        self._progress.status = FAILED
        self._cause = f"it raised {cause.removesuffix('.')}"
        warnings.warn(f"a stand-in is retired, as it raised {detail}", stacklevel=1)


_NO_STEP = Step(-1, 0, 0, 0.0, 0)


@unchecked
def _feed(m: _Memory, step: Step) -> None:
    """Show the stand-in a step, or with `_NO_STEP` take in its plans. Then forecast the coming step."""
    own = m.own
    progress = m.progress[0]
    callbacks = own.callbacks[0]
    episode = own.episode[0]
    coming = m.position[0].state
    if step.state < 0:
        if progress.status == WORKING and begin_episode(own) >= 0:
            progress.status = FAILED
    else:
        coming = step.next_state
        m.actions[step.state, step.action] += 1
        real_acted = m.real.callbacks[0].act != 0 and m.real.answer[0].action != MIXED
        progress.shown_steps += m.is_own_shown or real_acted
        if progress.status == WORKING and m.steps[0] < m.horizon:  # the last step is left to the real agent
            _observe(m, step)
        m.position[0].is_interrupted |= episode.is_exceeded
        if episode.is_exceeded or m.steps[0] >= min(episode.ends, m.horizon):  # it plans before it acts
            coming = -1

    if coming >= 0 and callbacks.act and progress.status == WORKING and own.answer[0].step != m.steps[0] + 1:
        m.heartbeat[0].call = STAND_IN + ACT
        if ask(own, m.objects, coming, m.steps[0] + 1, False) < MIXED:
            progress.status = FAILED
    if progress.status == FAILED:
        callbacks.act = callbacks.observe = callbacks.kernel = episode.is_exceeded = 0
        progress.status = IS_RETIRED
        episode.ends = NEVER
        for s in range(len(own.policy)):
            _show_frequencies(m, own.policy, s)
    if coming >= 0:
        _show(m, coming)


@inlined_subroutine
def _observe(m: _Memory, step: Step) -> None:
    own = m.own
    progress = m.progress[0]
    callbacks = own.callbacks[0]
    t = m.steps[0]
    if t <= len(m.log):
        fields = (1.0 * step.state, 1.0 * step.action, 1.0 * step.opponent_action, step.reward, 1.0 * step.next_state)
        for i in range(len(fields)):
            m.log[t - 1, i] = fields[i]
        m.log[t - 1, len(fields)] = step.done
    if t >= progress.next_reseed:
        call_act(progress.reseed, t, m.objects.other_answers, 0)
    if is_limited(own):
        n_opponent_actions = len(own.visits) // own.policy.size
        row = (step.state * own.policy.shape[1] + step.action) * n_opponent_actions + step.opponent_action
        ends_episode(own, step.state, row)
    choice = own.answer[0].action
    if progress.start_sampling and callbacks.act and choice != MIXED and choice != step.action:
        callbacks.observe = progress.start_sampling
    if not tell(own, m.objects, step, False):
        progress.status = FAILED
    if progress.learn:
        call_entry(progress.learn, progress.forecast, step)
    if learns(own) and not callbacks.act and not is_valid_row(own.policy, own.legal, unsigned(step.next_state)):
        progress.status = FAILED


@inlined_subroutine
def _show(m: _Memory, s: int) -> None:
    """Write the forecast for the coming state, unless a table is shown as it is."""
    own = m.own
    progress = m.progress[0]
    if not m.is_own_shown and not m.real.callbacks[0].act:
        return
    if not m.is_own_shown and m.real.answer[0].step > m.steps[0] and m.real.answer[0].action < 0:
        return  # the real agent's own mix is there
    if not own.callbacks[0].act:
        if not m.is_own_shown or progress.status == IS_RETIRED:
            _show_frequencies(m, m.shown, signed(s))
        return
    choice = own.answer[0].action
    for a in range(m.shown.shape[1]):
        m.shown[s, a] = own.policy[s, a] if choice == MIXED else 1.0 * (a == choice)
    if progress.predict and choice != MIXED:
        call_entry(progress.predict, progress.forecast, signed(s))


@subroutine
def _show_frequencies(m: _Memory, table: Floats, s: int) -> None:
    """In a state that has not been visited, expect uniform play."""
    seen = 0.0
    total = 0.0
    for a in range(table.shape[1]):
        seen += m.actions[s, a]
    for a in range(table.shape[1]):
        table[s, a] = m.actions[s, a] if seen else m.own.legal[s, a]
        total += table[s, a]
    for a in range(table.shape[1]):
        table[s, a] /= total
