"""Plays one match: the plans that are due, then the compiled loop up to the next plan or checkpoint."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from arena.arrays import Floats, Rows
from arena.compiled.binding import Bound
from arena.compiled.kernel import timing_compiler
from arena.match import loop
from arena.match.agents import AgentFactory, plays_from_table
from arena.match.checkpoints import Metric, Scorer
from arena.match.driver import SeatDriver, Wrapper, step_type
from arena.match.explanation import Explanation, explanation_of
from arena.match.faults import BadPolicy, describe
from arena.match.feedback import UNRESTRICTED, Restriction, payments_in, restricted_history
from arena.match.heartbeat import ARENA, Heartbeat
from arena.match.history import History, LiveCounts
from arena.match.ledger import Moment, enter_step, new_ledger
from arena.match.meter import metering
from arena.match.seat import POLICY_SIGHTS, Feedback, Step, feedback_for
from arena.match.solved_game import SolvedGame
from arena.match.stand_in import StandIn
from arena.match.state import MatchState, Position, PythonObjects, SharedCurves, as_records
from arena.match.streams import SEED_BYTES, Streams
from arena.record import CURVES, SHARED_CURVES, Curves, Record, metric_curve

LONGEST_RUN = 2**22  # steps between returns to Python, which lets other threads run
_NEW_TUPLE = tuple.__new__

Trace = Callable[[Step], object]


@dataclass(frozen=True)
class MatchSettings:
    """How long a match is, and what is measured."""

    checkpoints: Sequence[int]  # rising; the last is the horizon
    scored: tuple[bool, bool] = (True, True)  # whose exploitability and metrics are measured
    metrics: Mapping[str, Metric] = field(default_factory=dict)  # by key
    feedback: tuple[Feedback, Feedback] = ("full", "full")
    folders: tuple[Path | None, Path | None] = (None, None)  # for each side's own files; None if they are not kept
    keeps_ledger: bool = False  # for `moment` and `explanation`


class Match:
    """Two agents on a solved game. `play` is `start`, `play_until` the horizon, and `record`."""

    def __init__(
        self,
        solved: SolvedGame,
        players: Sequence[AgentFactory],
        streams: Streams,
        settings: MatchSettings,
        heartbeat: Heartbeat | None = None,
    ) -> None:
        self.solved = solved
        self.settings = settings
        self.horizon = settings.checkpoints[-1]
        self.heartbeat = Heartbeat() if heartbeat is None else heartbeat
        self.heartbeat.first_cpu_seconds = self.heartbeat.second_cpu_seconds = 0.0
        self._streams = streams
        self._seconds = 0.0
        self._global_seeds = streams.global_seeds("agents")
        self._position = Position(state=solved.first_state(streams.key("start", 6) / 2**48))
        self._other_answers: list[Any] = []
        self._failed_metrics: dict[str, str] = {}
        self._objects = PythonObjects(id(_NEW_TUPLE), id(Step), id(self._other_answers))
        feedback = [feedback_for(player.sees, given) for player, given in zip(players, settings.feedback, strict=True)]
        self._steps = np.zeros(1, np.int64)
        self._outcomes = solved.outcomes(feedback != ["full", "full"])
        self._taken = Rows(self._outcomes.starts, self._outcomes.states, np.zeros(len(self._outcomes.states)))
        self.first, first_restriction = self._seat(1, players[0], feedback[0])
        self.second, second_restriction = self._seat(2, players[1], feedback[1])
        self._restrictions = first_restriction, second_restriction
        # Each side's drivers: the agent, then any stand-in. A side that is shown the other's table goes last.
        first_watches, second_watches = (not POLICY_SIGHTS.isdisjoint(player.sees) for player in players)
        self._sides: list[list[SeatDriver]] = [[self.first], [self.second]]
        if first_watches and not second_watches:
            self._sides.reverse()
        self._drivers: list[SeatDriver] = []

        names = (*CURVES, *map(metric_curve, settings.metrics))
        self._curves = Curves(names, np.full((2, len(names), len(settings.checkpoints)), np.nan))
        self._metric_seeds = streams.global_seeds("metrics") if settings.metrics else None
        self._scorers = {
            own.number: Scorer(own, other, self._curves.side(own.number), settings.metrics, self._failed_metrics)
            for own, other in ((self.first, self.second), (self.second, self.first))
            if settings.scored[own.number - 1]
        }
        self._position.pauses_at_checkpoints = self._must_pause = any(one.must_pause for one in self._scorers.values())

    @property
    def steps(self) -> int:
        """How many have been completed."""
        return self._steps.item(0)

    @property
    def culprit(self) -> int:
        """After an exception, the seat whose code was running, or 0 for neither."""
        return self.heartbeat.culprit

    def start(self) -> None:
        """Build the agents."""
        with self._global_seeds, self._running():
            self._start()

    def play_until(self, step: int, trace: Trace | None = None) -> None:
        """Go on up to a step, passing each step to `trace`. An agent's exception is raised as it is."""
        with self._global_seeds, self._running():
            self._play_until(min(step, self.horizon), trace)

    def play(self, trace: Trace | None = None, pause: Callable[[], int] | None = None) -> Record:
        """Play the whole match. `pause` is called before the first step, and then at each step that it returns."""
        with self._global_seeds, self._running():
            self._start()
            while True:
                paused = time.perf_counter()
                until = pause() if pause else self.horizon
                self._seconds -= time.perf_counter() - paused
                if self.steps == self.horizon:
                    break
                self._play_until(min(until, self.horizon), trace)
        return self.record()

    def play_safely(self) -> Record:
        """Play the whole match, and return a fault as the record's status.

        This is for a worker process, as it does not put back the state of the global generators.
        """
        try:
            with self._running():
                self._global_seeds.seed()
                self._start()
                self._play_until(self.horizon, None)
            return self.record()
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            record = self._summary()
            record.at_fault = self.culprit
            (record.status, record.detail) = describe(error)
            self.heartbeat.seat = ARENA
            return record

    def record(self) -> Record:
        """The match so far. Its curves end at the last checkpoint that was passed."""
        for scorer in self._scorers.values():
            if not scorer.must_pause:
                scorer.measure_exploitability(self._position.checkpoints)
        self._mirror_curves()
        record = self._summary()
        record.curves = Curves(self._curves.names, self._curves.values[..., : self._position.checkpoints].copy())
        record.failed_metrics = dict(self._failed_metrics)
        for key in record.failed_metrics:
            record.curves.values[:, record.curves.names.index(metric_curve(key))] = np.nan
        record.events = self.events()
        return record

    def events(self) -> dict[str, float]:
        """The first seat's totals so far."""
        game = self.solved.game
        if not game.events:
            return {}
        visits = self._taken.totals().reshape(game.rewards.shape)
        return {name: float((visits * counts).sum()) for name, counts in game.events.items()}

    def moment(self, seat: int, *, with_events: bool = False) -> Moment:
        """The present, from one seat. Adding up the events takes a pass over the game."""
        position = self._position
        moment = Moment(
            steps=self.steps,
            state=position.state,
            step=self._last_step() if self.steps else None,
            mix=self._ledger.first.last.copy(),
            opponent_mix=self._ledger.second.last.copy(),
            step_regret=self._ledger.last_regret.item(),
            earned=position.rewards,
            regret=self.steps * self.solved.solution.value - position.rewards,
            denoised_regret=position.gaps + self._bias.item(position.state),
            events=self.events() if with_events else {},
        )
        return moment if seat == 1 else moment.mirror()

    def explanation(self, seat: int) -> Explanation:
        """Where one seat's denoised regret has come from."""
        boundary = self._bias.item(self._position.state) - self._bias.item(self._first_state)
        return explanation_of(self._ledger, self.solved if seat == 1 else self.solved.mirror, seat, boundary)

    def wrap_calls(self, wrapper: Wrapper) -> None:
        """From now on, make each Python call into an agent through `wrapper(call, seat)`. Safe in a signal handler."""
        for side in self._sides:
            for driver in side:
                driver.wrap_calls(wrapper)

    def _seat(self, number: int, factory: AgentFactory, feedback: Feedback) -> tuple[SeatDriver, Restriction]:
        solved = self.solved if number == 1 else self.solved.mirror
        means = solved.game.rewards
        if feedback == "full":
            visits = np.zeros(means.shape, np.int64)
            done = self._outcomes.done
            history = History(LiveCounts(self._steps, visits, self._taken, done, number == 2), means=means)
            restriction = UNRESTRICTED
        else:
            layout = self.solved.layout(number, feedback)
            history, restriction = restricted_history(layout, self._steps, means.shape, feedback)
        driver = SeatDriver(number, factory, solved, history, feedback, self.heartbeat, self._other_answers)
        driver.folder = self.settings.folders[number - 1]
        return driver, restriction

    @contextmanager
    def _running(self) -> Iterator[None]:
        """Count the time less that of compiling, and blame the side at the root."""
        began = time.perf_counter()
        compiling = list[float]()
        try:
            with timing_compiler(compiling.append), metering(self.heartbeat):
                yield
        except Exception:
            for driver, other in ((self.first, self.second), (self.second, self.first)):
                if self.culprit == driver.number and driver.watched is other:
                    other.verify()
                    break
            raise
        finally:
            self._seconds += time.perf_counter() - began - sum(compiling)

    def _start(self) -> None:
        restricted = self._outcomes.rewards is not None
        dynamics = self.solved.dynamics(self.horizon, restricted)
        self._bias = dynamics.bias
        self._first_state = self._position.state
        self._position.gaps = -dynamics.bias[self._position.state]
        state = MatchState(
            dynamics=dynamics,
            first=self.first.state(self._streams.key("actions 1")),
            second=self.second.state(self._streams.key("actions 2")),
            key=np.uint64(self._streams.key("environment")),
            taken=self._taken.weights,
            expected_gaps=np.empty(self.solved.game.n_states),
            payments=payments_in(self.solved.game, self._outcomes, self._streams.generator("noise"))
            if restricted
            else None,
            first_restriction=self._restrictions[0] if restricted else None,
            second_restriction=self._restrictions[1] if restricted else None,
            steps=self._steps,
            position=as_records(self._position),
            checkpoints=np.array(self.settings.checkpoints, np.int64),
            curves=SharedCurves(**{name: self._curves.values[0, i] for i, name in enumerate(SHARED_CURVES)}),
            kept_tables=(self._kept_tables(1), self._kept_tables(2)),
            heartbeat=as_records(self.heartbeat),
            objects=self._objects,
            second_observes_first=self._sides[0][0] is self.second,
        )
        self._advance = Bound(loop.advance, state).call
        if self.settings.keeps_ledger:
            self._ledger = new_ledger(state)
            self._enter_step = Bound(enter_step, self._ledger)
            self._position.ledger_kernel = self._enter_step.entry(step_type())
            self._position.ledger_memory = self._enter_step.address
        for side, (watcher, *_) in zip(self._sides, reversed(self._sides), strict=True):
            if "policy" in watcher.factory.sees:
                watcher.watched = side[0]
                side[0].callbacks.shows_mix = POLICY_SIGHTS.isdisjoint(side[0].factory.sees)
            elif "algorithm" in watcher.factory.sees:
                watcher.watched = self._add_stand_in(side, is_shown=True)
        self._in_order(self._build, True)
        self._drivers = [*self._sides[0], *self._sides[1]]

    def _kept_tables(self, seat: int) -> Floats:
        return self._scorers[seat].kept_tables if seat in self._scorers else np.empty((0, 0, 0))

    def _add_stand_in(self, side: list[SeatDriver], *, is_shown: bool) -> SeatDriver:
        side.append(StandIn(side[0], as_records(self._position), self._objects, is_shown=is_shown))
        return side[-1]

    def _build(self, side: list[SeatDriver]) -> None:
        real = side[0]
        real.build(self.horizon, self._streams.key(f"agent {real.number}", SEED_BYTES))
        if (self.second if real is self.first else self.first).watched is real and not plays_from_table(real.agent):
            self._add_stand_in(side, is_shown=False)
        for stand_in in side[1:]:
            stand_in.build(self.horizon, self._streams.key(f"stand-in {real.number}", SEED_BYTES))

    def _play_until(self, until: int, trace: Trace | None) -> None:
        position = self._position
        drivers = self._drivers
        stride = 1 if trace else LONGEST_RUN
        has_stand_in = len(drivers) > 2  # whose forecast waits for a plan, even one that is put off
        while (now := self._steps.item(0)) < until:
            due = []
            stop = min(now + stride, until)
            for driver in drivers:
                if driver.is_due(now):
                    due.append(driver)
            if due or has_stand_in:
                self._plan(now, due)
            for driver in drivers:
                if driver.episode.ends < stop:
                    stop = driver.episode.ends
            result = self._advance(stop)
            if result > loop.AT_CHECKPOINT:
                raise self._violation(result)
            if trace:
                trace(self._last_step())
            if result == loop.AT_CHECKPOINT:
                self._measure(position.checkpoints - 1)

    def _plan(self, now: int, due: list[SeatDriver]) -> None:
        if self._must_pause and due:
            self._position.pauses_at_checkpoints = True
        if self._sides[1][0].watched:
            self._in_order(partial(_plan_side, now, due), bool(due))
        else:
            _plan_side(now, due, due[::-1])

    def _in_order(self, call: Callable[[list[SeatDriver]], None], changes: bool) -> None:
        """Build or plan for each side, so that neither is shown a table before it has been checked."""
        early, late = self._sides
        # If each side is shown the other's table, each is shown the previous one.
        shown = late[0].watched if changes and early[0].watched else None
        previous = shown.table.copy() if shown else None
        call(early)
        early[-1].refresh()
        if shown:
            planned = shown.table.copy()
            shown.table[:] = previous
        elif changes and late[0].watched is early[0]:
            early[0].verify()
        call(late)
        if shown:
            shown.table[:] = planned
        late[-1].refresh()

    def _measure(self, k: int) -> None:
        for scorer in self._scorers.values():
            scorer.measure_exploitability(k + 1)
        if self._metric_seeds:  # so that a metric which draws at random changes no agent's draws
            self._mirror_curves()
            with self._metric_seeds:
                for scorer in self._scorers.values():
                    scorer.apply_metrics(k)
        self._position.pauses_at_checkpoints = any(scorer.needs_every_checkpoint for scorer in self._scorers.values())

    def _mirror_curves(self) -> None:
        first, second = self._curves.values[:, : len(SHARED_CURVES)]
        np.subtract(0.0, first, out=second)

    def _violation(self, result: int) -> Exception:
        driver: SeatDriver = self.first if self.culprit == 1 else self.second
        state = self._position.fault_state
        if result == loop.BAD_POLICY:
            return BadPolicy.at(driver.table, state, driver.solved.game.legal)
        return driver.illegal_action(state)

    def _last_step(self) -> Step:
        position = self._position
        outcomes = self._outcomes
        row = int(outcomes.starts.searchsorted(np.uint32(position.last_outcome), side="right")) - 1
        pair, opponent_action = divmod(row, self.solved.game.n_opponent_actions)
        state, action = divmod(pair, self.solved.game.n_actions)
        done = outcomes.done.item(position.last_outcome)
        return Step(state, action, opponent_action, position.last_reward, position.state, done)

    def _summary(self) -> Record:
        low, high = self.solved.game.reward_range
        stand_ins = {side[0].number: side[-1] for side in self._sides}
        first = stand_ins[1].forecast_quality()
        second = stand_ins[2].forecast_quality()
        return Record(
            steps=self.steps,
            value=self.solved.solution.value,
            span=self.solved.solution.span,
            reward_width=high - low,
            lowest_reward=low,
            round_length=self.solved.game.round_length or np.nan,
            seconds=self._seconds,
            cpu_seconds=(self.heartbeat.first_cpu_seconds, self.heartbeat.second_cpu_seconds),
            forecasts=(first.mark, second.mark),
            forecast_notes=(first.note, second.note),
            episodes=(self.first.episodes, self.second.episodes),
            unconverged=(self.first.unconverged, self.second.unconverged),
        )


def _plan_side(now: int, due: list[SeatDriver], side: list[SeatDriver]) -> None:
    for driver in reversed(side):  # a stand-in first, so that the real agent is the last to write any file
        followed = driver.follows and driver.watched in due
        if followed or driver in due:
            driver.plan(now, followed)
