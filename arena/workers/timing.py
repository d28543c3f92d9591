"""Plays the start of a match, in a worker, and works out from it what the whole match will cost.

Steps and checkpoints cost the same throughout. Plans become rarer, at a rate that each agent's `Episode` shows.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import inf, log
from statistics import fmean, median
from time import perf_counter, process_time
from typing import Any, NamedTuple

import numpy as np

from arena.compiled.kernel import timing_compiler
from arena.match.agents import Episode
from arena.match.match import Match
from arena.record import Record

FEWEST_STEPS = 4
_SAMPLED_CALLS = 200  # of `act` and `observe`, which are too quick to time at every step
_STEPPING = 0.1  # the share of the budget for which steps are timed without plans
_TIMES = 200  # the points at which the rate of planning is added up


@dataclass
class Timing(Record):
    """The processor seconds that a whole match should take. Pairs are (first seat, second seat)."""

    building: float = 0.0
    steps_seconds: float = 0.0  # of the loop, with the agents' kernels and their calls at each step
    calls: tuple[float, float] = (0.0, 0.0)  # the part of that which each side's `act` and `observe` take
    plans: tuple[float, float] = (0.0, 0.0)
    checkpoints: float = 0.0

    @property
    def total(self) -> float:
        return self.building + self.steps_seconds + sum(self.plans) + self.checkpoints

    def scaled_to(self, total: float) -> Timing:
        """The same shares of another total."""
        k = total / self.total
        return Timing(
            building=k * self.building,
            steps_seconds=k * self.steps_seconds,
            calls=(k * self.calls[0], k * self.calls[1]),
            plans=(k * self.plans[0], k * self.plans[1]),
            checkpoints=k * self.checkpoints,
        )


def timing_checkpoints(horizon: int) -> list[int]:
    """Those of a match that is to be timed, which ends at one of them."""
    return [*(2**power for power in range(2, horizon.bit_length()) if 2**power < horizon), horizon]


@dataclass
class _Planner:
    """The plans of one agent, stand-in or member of a team."""

    seat: int
    plan: Callable[[Any], Any]
    history: Any = None
    episode: Episode = field(default_factory=Episode)  # the last
    steps: list[int] = field(default_factory=list)  # at which it planned
    lengths: list[float] = field(default_factory=list)  # that it asked for then
    seconds: list[float] = field(default_factory=list)

    def rates(self, times: Any, now: int, joint_actions: int) -> Any:
        """Plans per step at later times, apart from those that follow the other side's."""
        recent = sum(step >= now // 2 for step in self.steps)
        episode = self.episode
        rates = np.zeros(len(times))
        if episode.visit_limit is not None:  # counts double ever more rarely, once most pairs have been tried
            if episode.pooled and np.ndim(episode.visit_limit):  # the stages share their counts
                joint_actions = min(joint_actions, np.size(episode.visit_limit))
            rates += max(recent, 0.5) / (now - now // 2) * (joint_actions + 0.7 * now) / (joint_actions + times)
        if episode.steps is not None:
            asked = np.unique(np.geomspace(now, times[-1], 4).astype(int))
            lengths = [self._length_at(int(step)) for step in asked]
            # Some agents ask for a very short episode now and then, so the trend so far is a second opinion.
            trend = (now - now // 2) / max(recent, 0.5) * (times / now) ** self._growth(now)
            rates += 1 / np.maximum(np.exp(np.interp(np.log(times), np.log(asked), np.log(lengths))), trend)
            if episode.visit_limit is not None:  # each episode may be limited by the last one's length
                rates = np.maximum(rates, (2 * times) ** -0.5)
        return np.minimum(rates, 1 / np.maximum(max(episode.min_steps, 1), episode.patience * times))

    def _growth(self, now: int) -> float:
        """The power of the time, up to 1/2, that its longest episodes have grown as."""
        early = [length for step, length in zip(self.steps, self.lengths, strict=True) if step <= now / 4]
        return min(log(max(self.lengths) / max(early), 4), 0.5) if early else 0.0

    def _length_at(self, step: int) -> float:
        """The steps of the episode that it would ask for if this many had been played."""
        try:
            return float(min(self.plan(_Later(self.history, step)).steps or inf, 1e18))
        except Exception:
            return float(min(self.episode.steps or inf, 1e18))


class _Later:
    """A history that claims more steps."""

    def __init__(self, history: Any, steps: int) -> None:
        self._history = history
        self.steps = steps

    def __getattr__(self, name: str) -> Any:
        return getattr(self._history, name)


class _Stretch(NamedTuple):
    steps: int
    stepping: float  # seconds
    measuring: float  # seconds, at the checkpoint that ends it


class _Stopwatch:
    def __init__(self, match: Match) -> None:
        self._match = match
        self.planning = 0.0
        self.planners: dict[int, _Planner] = {}
        self.calls: dict[tuple[int, str], list[float]] = {}
        self.skips_plans = False

    def wrap(self, call: Any, seat: int) -> Callable[[Any], Any]:
        name = getattr(call, "__name__", "")
        if name != "plan":
            return self._sampled(call, self.calls.setdefault((seat, name), []))
        planner = self.planners.setdefault(id(getattr(call, "__self__", call)), _Planner(seat, call))

        def plan(history: Any) -> Any:
            if self.skips_plans:
                return Episode(follow=planner.episode.follow)
            seconds, planner.episode = _timed(call, history)
            planner.history = history
            self.planning = self.planning + seconds
            planner.steps.append(self._match.steps)
            planner.lengths.append(getattr(planner.episode, "steps", None) or 1)
            planner.seconds.append(seconds)
            return planner.episode

        return plan

    @staticmethod
    def _sampled(call: Any, seconds: list[float]) -> Callable[[Any], Any]:
        def sampled(argument: Any) -> Any:
            if len(seconds) >= _SAMPLED_CALLS:
                return call(argument)
            began = perf_counter()
            result = call(argument)
            seconds.append(perf_counter() - began)
            return result

        return sampled if len(seconds) < _SAMPLED_CALLS else call

    def play_stretch(self, checkpoint: int) -> _Stretch:
        """Play on to the next checkpoint."""
        steps = checkpoint - 1 - self._match.steps
        idle = self._play_until(self._match.steps)
        stepping = max(self._play_until(checkpoint - 1) - idle, 0.0)
        return _Stretch(steps, stepping, max(self._play_until(checkpoint) - idle - stepping / max(steps, 1), 0.0))

    def _play_until(self, step: int) -> float:
        """The seconds that it takes, without plans."""
        self._match.wrap_calls(self.wrap)
        planning = self.planning
        return max(0.0, _timed(self._match.play_until, step)[0] - (self.planning - planning))


def _timed(call: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    began = process_time()
    compiling = list[float]()
    with timing_compiler(compiling.append):
        result = call(*arguments)
    return 0.0 if compiling else process_time() - began, result


def time_match(match: Match, n_checkpoints: int, budget: float) -> Timing:
    """Play a match, which has the `timing_checkpoints`, for about `budget` seconds."""
    building = _timed(match.start)[0]
    watch = _Stopwatch(match)
    ahead = iter(match.settings.checkpoints)
    stretches: list[_Stretch] = []
    for checkpoint in ahead:
        stretches.append(watch.play_stretch(checkpoint))
        spent = watch.planning + sum(stretch.stepping + stretch.measuring for stretch in stretches)
        if spent > budget / 2 and checkpoint > FEWEST_STEPS:
            break
    plans = _seconds_of_plans(match, list(watch.planners.values()))
    last = stretches[-1]
    # Early episodes are so short that the pauses between them would hide the cost of a step.
    watch.skips_plans = True
    for checkpoint in ahead:
        if (last := watch.play_stretch(checkpoint)).stepping > _STEPPING * budget:
            break
    first, second = (
        sum(median(found) for (side, _), found in watch.calls.items() if side == seat and found) for seat in (1, 2)
    )
    return Timing(
        building=building,
        steps_seconds=last.stepping / max(last.steps, 1) * match.horizon,
        calls=(first * match.horizon, second * match.horizon),
        plans=plans,
        checkpoints=n_checkpoints * fmean(stretch.measuring for stretch in stretches[len(stretches) // 2 :]),
    )


def _seconds_of_plans(match: Match, planners: list[_Planner]) -> tuple[float, float]:
    """Those that each side has made, and those that it has still to make."""
    now = match.steps
    times = np.geomspace(match.steps, match.horizon, _TIMES)
    seconds = [sum(sum(planner.seconds) for planner in planners if planner.seat == seat) for seat in (1, 2)]
    active = [planner for planner in planners if planner.seconds and now < match.horizon]
    rates = [planner.rates(times, now, int(match.solved.game.playable.sum())) for planner in active]
    for planner, rate in zip(active, rates, strict=True):
        if planner.episode.follow:
            others = (theirs for other, theirs in zip(active, rates, strict=True) if other.seat != planner.seat)
            rate = rate + max(others, key=np.sum, default=0)
        each = fmean(planner.seconds[len(planner.seconds) // 2 :])
        seconds[planner.seat - 1] += each * float(np.trapezoid(np.minimum(rate, 1), times))
    return seconds[0], seconds[1]
