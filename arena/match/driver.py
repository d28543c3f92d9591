"""Drives one instance of an agent: builds it, calls its plans when they are due, and connects it to the loop."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from operator import index
from pathlib import Path
from typing import Any

import numpy as np

from arena.arrays import Floats, Ints
from arena.compiled.binding import Bound
from arena.compiled.kernel import type_of
from arena.match.agents import Agent, AgentFactory, Episode, Player, PolicyAgent, Team, overrides
from arena.match.faults import BadPolicy, IllegalAction, RuleViolation
from arena.match.forecast import Quality
from arena.match.heartbeat import ARENA, BUILD, PLAN, Heartbeat
from arena.match.history import History
from arena.match.meter import enter_from_python as enter
from arena.match.pooling import empty_pool, pooled_visits
from arena.match.seat import Feedback, Step, seat_at
from arena.match.side import first_invalid_row
from arena.match.solved_game import SolvedGame
from arena.match.state import NEVER, Answer, Callbacks, EpisodeState, SeatState, as_records

Call = Callable[[Any], Any]
Wrapper = Callable[[Call, int], Call]  # from a call into an agent, and its seat, to the call to make instead


@dataclass(slots=True)
class _Turn:
    """The running episode of an agent, or of a team's member."""

    agent: Any
    ends: int
    is_due: bool
    earliest: int = 0
    limits: Floats | None = None
    is_pooled: bool = False  # its limits are on the totals over the stages
    follows: bool = False


class SeatDriver:
    """The agent in seat 1 or 2. `solved` is the game from that seat."""

    agent: Player
    watched: SeatDriver | None = None  # whose table it is shown
    folder: Path | None = None  # for `Seat.folder`
    _first_call = 0  # what the heartbeat's `call` counts from

    def __init__(
        self,
        number: int,
        factory: AgentFactory,
        solved: SolvedGame,
        history: History,
        feedback: Feedback,
        heartbeat: Heartbeat,
        other_answers: list[Any],
    ) -> None:
        self.number = number
        self.factory = factory
        self.solved = solved
        self.feedback = feedback
        self.history = history
        self.visits = history._live.visits
        self.heartbeat = heartbeat
        self.callbacks = Callbacks()
        self.episode = EpisodeState(ends=NEVER)
        self.table = solved.uniform_policy.copy()
        self.answer = Answer()
        self.other_answers = other_answers  # where the loop puts what `act` returns, if not a number from 0
        self._other_answer: Any = None
        self.follows = False
        self.episodes = self.unconverged = 0
        self._limits = np.empty(self.visits.shape)  # read only while `episode.is_limited`
        self._pool = empty_pool(solved.base, self.visits)  # read only while `episode.is_pooled`
        self._turns: list[_Turn] = []  # the agent; for a team, then the member in play, and so on
        self._connected: tuple[Any, ...] = (None, None)
        self._wrapper: Wrapper | None = None
        self._kept: list[Call] = []  # the loop holds only their addresses

    def state(self, key: int = 0) -> SeatState:
        """What a kernel needs of it. `key` is that of the stream of its actions."""
        tables = self.table, self.solved.game.legal, self.visits.ravel(), self._limits.ravel(), self._pool
        records = as_records(self.callbacks), as_records(self.episode), as_records(self.answer)
        return SeatState(*tables, *records, np.uint64(key))

    @property
    def has_table(self) -> bool:
        """Whether the actions are now drawn from `table`."""
        return not self.callbacks.act

    @property
    def learns(self) -> bool:
        return bool(self.callbacks.observe or self.callbacks.kernel)

    @property
    def is_steady(self) -> bool:
        """Whether the table that the other side is shown will stay as it is until this side's next plan."""
        return self.has_table and not self.learns and self.watched is None

    def build(self, horizon: int, seed: int) -> None:
        """Make the agent. `seed` is that of its own stream."""
        shown = self.watched.table if self.watched else self.table
        sees = self.factory.sees
        self.seat = seat_at(
            self.solved, sees, horizon, seed, self.table, shown, self.feedback, number=self.number, folder=self.folder
        )
        enter(self.heartbeat, self.number, self._first_call + BUILD)
        self.agent = self.factory.build(self.seat)
        self._turns = [_first_turn(self.agent)]
        self._publish()
        enter(self.heartbeat, ARENA, BUILD)

    def is_due(self, now: int) -> bool:
        """Whether some episode has ended. One whose visit limit came too soon is put off instead."""
        exceeded = self.episode.is_exceeded
        due = False
        if not exceeded and self.episode.ends > now:
            return False
        for turn in self._turns:
            turn.is_due = turn.ends <= now
            if exceeded and turn.limits is not None and (len(self._turns) == 1 or self._exceeds(turn)):
                turn.is_due = now >= turn.earliest
                turn.ends = turn.earliest
                turn.limits = None
            due |= turn.is_due
        if not due:
            self._publish()
        return due

    def plan(self, now: int, followed: bool) -> None:
        """Call each `plan` that is due. `followed` says that the watched agent plans at this step too."""
        turns = self._turns
        heartbeat = self.heartbeat
        for depth, turn in enumerate(turns, 1):  # which a team's plan changes from `depth` on
            if turn.is_due or (followed and turn.follows):
                agent = turn.agent
                enter(heartbeat, self.number, self._first_call + PLAN + depth)
                plan = self._wrapper(agent.plan, self.number) if self._wrapper else agent.plan
                self._begin(turn, plan(self.history), now)
                if isinstance(agent, Team):
                    turns[depth:] = [] if agent.acting is None else [_first_turn(agent.acting)]
        self._publish()
        self.episodes += 1
        enter(heartbeat, ARENA, PLAN)

    def refresh(self) -> None:
        """Bring what the other side is shown up to date. Only a stand-in has anything to do."""

    def forecast_quality(self) -> Quality:
        """How well the other side was shown this one. Only a stand-in can fall short."""
        return Quality()

    def verify(self) -> None:
        """Raise this side's fault if its table is not valid, before it can lead the side that sees it astray."""
        legal = self.solved.game.legal
        if (state := first_invalid_row(self.table, legal)) >= 0:
            self.heartbeat.seat = self.number
            raise BadPolicy.at(self.table, state, legal) from None

    def illegal_action(self, state: int) -> IllegalAction:
        """The fault in the last answer of `act`."""
        given = self._other_answer if self.answer.given < 0 else self.answer.given
        return IllegalAction(given, state, self.solved.game.legal)

    def wrap_calls(self, wrapper: Wrapper) -> None:
        """From now on, make each Python call into the agent through a wrapper.

        A signal handler calls this, perhaps inside the compiler or the loop, so it compiles and frees nothing.
        """
        self._wrapper = wrapper
        for name, call in zip(("act", "observe"), self._connected[2:], strict=False):
            setattr(self.callbacks, name, self._address_of(call))

    def _begin(self, turn: _Turn, episode: Episode, now: int) -> None:
        if not isinstance(episode, Episode):
            raise RuleViolation(f"plan must return an arena.Episode, not {episode!r:.80}. Episode() never plans again")
        steps, limits, turn.follows, min_steps, converged, patience, pooled = episode
        least = _whole_steps(min_steps) if min_steps else 1
        turn.is_due = False
        turn.earliest = now + (max(least, int(patience * (now + 1))) if patience else least)
        turn.ends = NEVER if steps is None else max(now + _whole_steps(steps), turn.earliest)
        turn.limits = None if limits is None else np.array(limits)
        turn.is_pooled = pooled and len(self._pool.base) > 0
        shape = (len(self._pool.allowance), *self.visits.shape[1:]) if turn.is_pooled else self.visits.shape
        if turn.limits is not None and turn.limits.shape not in (shape, ()):
            shapes = f"{shape}, not {turn.limits.shape}"
            raise RuleViolation(f"visit_limit must have the shape of visits, {shapes}")
        if turn.follows and not self.watched:
            raise RuleViolation('Episode(follow=True) is only for an agent that sees "policy" or "algorithm"')
        self.unconverged += not converged

    def _pooled_visits(self) -> Ints:
        return pooled_visits(self._pool.base, len(self._pool.allowance), self.visits)

    def _exceeds(self, turn: _Turn) -> bool:
        assert turn.limits is not None
        return bool(((self._pooled_visits() if turn.is_pooled else self.visits) > turn.limits).any())

    def _publish(self) -> None:
        """Tell the loop when to stop for a plan, and whom to call."""
        ends = NEVER
        limited = False
        self.follows = False
        pooled = False
        for turn in self._turns:
            ends = turn.ends if turn.ends < ends else ends
            self.follows = self.follows or turn.follows
            if turn.limits is not None and turn.is_pooled:
                left = (turn.limits - self._pooled_visits()).reshape(self._pool.allowance.shape)
                self._pool.allowance[...] = np.minimum(self._pool.allowance, left) if pooled else left
                pooled = True
            elif turn.limits is not None:
                self._limits[...] = np.minimum(self._limits, turn.limits) if limited else turn.limits
                limited = True
        episode = self.episode
        episode.ends = ends
        episode.is_limited = limited
        episode.is_new = True
        episode.is_pooled = pooled
        learner = getattr(turn.agent, "_learner", None)
        if turn.follows and self.watched and self.watched.is_steady and turn.agent._is_idle():
            learner = None
        if self._connected[0] is not turn.agent or self._connected[1] is not learner:
            self._connect(turn.agent, learner)

    def _connect(self, agent: Player, learner: Bound | None) -> None:
        act = agent.act if isinstance(agent, Agent) else None
        observers = [call for turn in self._turns for call in _observers(turn.agent, turn.agent is agent)]
        observe = partial(_call_each, observers) if len(observers) > 1 else next(iter(observers), None)
        self._set_callbacks(agent, learner, act, observe)

    def _set_callbacks(self, agent: Player, learner: Bound | None, act: Call | None, observe: Call | None) -> None:
        callbacks = self.callbacks
        self._connected = agent, learner, act, observe
        self._kept = []
        if act or observe:
            self._kept.append(self._take_answer)
            callbacks.take_answer = id(self._kept[-1])
        callbacks.kernel, callbacks.memory = (learner.entry(step_type()), learner.address) if learner else (0, 0)
        callbacks.act = self._address_of(act)
        callbacks.observe = self._address_of(observe)

    def _take_answer(self, state: int) -> bool:
        """If `act` has just returned one probability for each action, write them into the table."""
        self._other_answer = self.other_answers.pop()
        return write_mix(self.table[state], self._other_answer)

    def _address_of(self, call: Call | None) -> int:
        if call is None:
            return 0
        self._kept.append(self._wrapper(call, self.number) if self._wrapper else call)
        return id(self._kept[-1])


def write_mix(row: Floats, answer: Any) -> bool:
    """Fill a row from an array, a tensor or a list of probabilities, or a dict of them by action, if it is one."""
    try:
        if type(answer) is not np.ndarray:
            if isinstance(answer, Mapping) and answer.keys() <= set(range(len(row))):
                answer = [answer.get(action, 0.0) for action in range(len(row))]
            answer = np.array(answer.tolist() if hasattr(answer, "tolist") else answer)
    except TypeError, ValueError:
        return False
    if answer.shape != row.shape or answer.dtype.kind not in "fiub":
        return False
    row[:] = answer
    return True


@cache
def step_type() -> Any:
    """The numba type of a `Step`."""
    return type_of(Step(0, 0, 0, 0.0, 0, False))


def _first_turn(agent: Player) -> _Turn:
    plans = isinstance(agent, PolicyAgent) and overrides(agent, PolicyAgent, "plan")
    return _Turn(agent, 0 if plans else NEVER, plans)


def _observers(agent: Any, in_play: bool) -> list[Call]:
    """Its calls after a step, apart from the kernel of the agent in play, which the loop runs itself."""
    calls = [agent._learner.call] if not in_play and agent._learner else []
    observes = overrides(agent, Player, "observe") and not getattr(agent, "_replaces_observe", False)
    return [*calls, agent.observe] if observes else calls


def _call_each(calls: list[Call], step: Step) -> None:
    for call in calls:
        call(step)


def _whole_steps(steps: Any) -> int:
    if type(steps) is int and 0 < steps < NEVER:
        return steps
    if isinstance(steps, float | np.floating) and (steps == np.inf or steps.is_integer()):
        steps = int(min(steps, NEVER))
    if not hasattr(steps, "__index__") or steps < 1:
        raise RuleViolation(f"an Episode's steps must be a whole number from 1, not {steps!r:.80}")
    return min(index(steps), NEVER)
