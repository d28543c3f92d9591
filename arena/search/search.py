"""The search that `attack` and `tune` share: for the candidate that makes a worst regret largest, or smallest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

import numpy as np
import optuna

from arena.arrays import Floats
from arena.match.seat import Feedback
from arena.ranking.statistics import Sample
from arena.record import OK
from arena.registry.entries import Entry
from arena.search.space import Family
from arena.workers.job import Task
from arena.workers.pool import Pool

SEARCH_FROM = 10**9  # the first repetition of the search, beyond those of any tournament
FAMILIES = 3  # that are tuned
FINALISTS = 3  # of the defaults, and again of the tuned
AT_ONCE = 3  # trials; fixed, so that the result does not depend on the number of workers

_task_numbers = count()


class NotMeasured(Exception):
    """A fault, or the lack of a certified game, leaves the search without a result."""


class Encounter(NamedTuple):
    """A match that every candidate plays."""

    player: int  # the spec's player that it meets
    label: str  # of that player
    seat: int  # of the side whose regret is measured


@dataclass
class RegretEvaluator:
    """Plays candidates on one game. They are the agent if `tuning`, and otherwise its opponent."""

    pool: Pool
    game: int
    encounters: list[Encounter]
    tuning: bool
    feedback: Feedback  # of the agent
    admits: Callable[[Entry], bool]  # whether a candidate accepts this game
    report: Callable[[int, bool], None]  # called often, with the matches just finished and whether it is compiling
    dropped: dict[str, str]  # candidates that faulted, with the cause
    understated: dict[str, str] = field(default_factory=dict)  # those in whose matches the agent's forecast fell short

    def regrets(self, candidates: Sequence[Entry], repetitions: range) -> list[Floats | None]:
        """For each candidate, the agent's denoised regret [repetition, encounter], or None if the candidate faulted.

        Repetitions whose game has no certified value are left out, for all alike.
        """
        table = np.full((len(candidates), len(repetitions), len(self.encounters)), np.nan)
        places = {
            next(_task_numbers): (i, r, k) for r in range(len(repetitions)) for i, k in np.ndindex(table[:, 0].shape)
        }
        broken: list[str] = []
        wanted = (
            self._task(number, candidates[i], repetitions[r], self.encounters[k])
            for number, (i, r, k) in places.items()
            if not broken and candidates[i].label not in self.dropped
        )
        for finished, _, compiling in self.pool.play(wanted):
            for task, record in finished:
                i, r, k = places[task.number]
                label = candidates[i].label
                (_, other, seat) = self.encounters[k]
                cause = f"{record.status}: {record.cause}"
                if record.status == OK:
                    side = record.side(seat)
                    table[i, r, k] = side.final("denoised_regret")
                    if side.forecast and task.repetition < SEARCH_FROM:
                        self.understated[label] = min(
                            side.forecast_note, self.understated.get(label, side.forecast_note)
                        )
                elif record.at_fault == (seat if self.tuning else 3 - seat):
                    self.dropped[label] = cause
                elif record.faulted:
                    rival = other if self.tuning else label
                    broken.append(f"in seat {seat} against {rival}, repetition {task.repetition}: {cause}")
            self.pool.activity.clear()  # a search stores nothing
            self.report(len(finished), compiling)
        if broken:
            raise NotMeasured(broken[0])
        sound = [candidate.label not in self.dropped for candidate in candidates]
        certified = ~np.isnan(table[sound]).any(axis=(0, 2))
        if not certified.any():
            raise NotMeasured("no drawn game has a certified value")
        return [rows[certified] if ok else None for rows, ok in zip(table, sound, strict=True)]

    def _task(self, number: int, candidate: Entry, repetition: int, encounter: Encounter) -> Task:
        candidate_first = (encounter.seat == 1) == self.tuning
        first, second = (candidate, encounter.player) if candidate_first else (encounter.player, candidate)
        feedback: tuple[Feedback, Feedback] = (
            (self.feedback, "full") if encounter.seat == 1 else ("full", self.feedback)
        )
        return Task(number, self.game, repetition, first, second, (False, False), feedback)


class Tried(NamedTuple):
    """A candidate, with its regrets [repetition, encounter] on the search's repetitions."""

    candidate: Entry
    regrets: Floats

    @property
    def regret(self) -> float:
        return _worst(self.regrets)


@dataclass
class SearchState:
    """How far a search has come."""

    sign: int  # 1 if it seeks the most regret, and −1 if the least
    stage: str = "screening"
    tried: list[Tried] = field(default_factory=list)
    screened: int = 0  # so many of the first are candidates as they were given

    def leaders(self, most: int, skip: int = 0) -> list[Tried]:
        distinct = {attempt.candidate.label: attempt for attempt in self.tried[skip:]}
        return sorted(distinct.values(), key=lambda attempt: -self.sign * attempt.regret)[:most]


class Finalist(NamedTuple):
    """A candidate, with its regrets [repetition, encounter] in the play-off and on the spec's own repetitions."""

    entry: Entry
    play_off: Floats
    held_out: Floats


def planned_matches(families: list[Family], budget: int, repetitions: int, encounters: int) -> int:
    """At most this many are played."""
    trials = budget * any(family.ranges for family in families)
    finalists = min(FINALISTS, len(families)) + min(FINALISTS, trials)
    return encounters * repetitions * (len(families) + trials + 2 * finalists + 1 + (trials > 0))


def search(
    evaluator: RegretEvaluator, families: list[Family], budget: int, repetitions: int, seed: int, state: SearchState
) -> tuple[Finalist, Finalist]:
    """The best candidate, and the best of those that were not tuned. They are the same unless tuning clearly paid."""
    training = range(SEARCH_FROM, SEARCH_FROM + repetitions)
    sign = state.sign
    scores = {}
    for family in families:
        (regrets,) = evaluator.regrets([family.default], training)
        if regrets is not None:
            scores[family] = _worst(regrets)
            state.tried.append(Tried(family.default, regrets))
    state.screened = len(scores)
    defaults = [entry for entry, _ in state.leaders(FINALISTS)]

    state.stage = "tuning"
    tunable = sorted((family for family in scores if family.ranges), key=lambda f: -sign * scores[f])[:FAMILIES]
    shares = [budget * (len(tunable) - i) // sum(range(len(tunable) + 1)) for i in range(len(tunable))]
    for i, family in enumerate(tunable):
        trials = shares[i] + (budget - sum(shares) if i == 0 else 0)
        _try_settings(evaluator, family, scores[family], trials, training, seed, state)

    state.stage = "play-off"
    finalists = defaults + [entry for entry, _ in state.leaders(FINALISTS, skip=state.screened)]
    played = _sound(evaluator, finalists, range(training.stop, training.stop + 2 * repetitions))
    if not (untuned := [entry for entry in defaults if entry in played]):
        raise NotMeasured("it faulted as the spec gives it" if evaluator.tuning else "no adversary could play it")
    default, winner = (max(among, key=lambda e: sign * _worst(played[e])) for among in (untuned, list(played)))
    lead = Sample.of_rows(sign * (worst_column(played[winner]) - worst_column(played[default])))
    # To keep a worse default would flatter whatever a tuned baseline is compared with, so tuning asks for less.
    if not lead.mean[0] > (1 if evaluator.tuning else 2) * np.nan_to_num(lead.error[0]):
        winner = default

    state.stage = "held-out"
    held_out = _sound(evaluator, list(dict.fromkeys([winner, default])), range(repetitions))
    if winner not in held_out or default not in held_out:
        raise NotMeasured("the chosen entry faulted on the spec's own repetitions")
    return Finalist(winner, played[winner], held_out[winner]), Finalist(default, played[default], held_out[default])


def _try_settings(
    evaluator: RegretEvaluator,
    family: Family,
    score: float,
    trials: int,
    training: range,
    seed: int,
    state: SearchState,
) -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    ranges = family.ranges_within(evaluator.admits)
    sampler = optuna.samplers.TPESampler(seed=seed % 2**32, n_startup_trials=AT_ONCE * max(2, len(ranges)))
    study = optuna.create_study(direction="maximize" if state.sign > 0 else "minimize", sampler=sampler)
    if (start := family.starting_point(ranges)) is not None:
        study.add_trial(optuna.trial.create_trial(params=start, distributions=ranges, value=score))
    known: dict[str, Floats] = {}  # by label, as a few switches give the same setting again and again
    for done in range(0, trials, AT_ONCE):
        asked = [study.ask(ranges) for _ in range(min(AT_ONCE, trials - done))]
        members = {trial: family.member(trial.params, evaluator.admits) for trial in asked}
        new = {member.label: member for member in members.values() if member and member.label not in known}
        for member, regrets in _sound(evaluator, list(new.values()), training).items():
            known[member.label] = regrets
            state.tried.append(Tried(member, regrets))
        for trial, found in members.items():
            if found and found.label in known:
                study.tell(trial, _worst(known[found.label]))
            else:
                study.tell(trial, state=optuna.trial.TrialState.FAIL)


def _sound(evaluator: RegretEvaluator, candidates: list[Entry], repetitions: range) -> dict[Entry, Floats]:
    """The regrets of those candidates that did not fault."""
    if not candidates:
        return {}
    results = zip(candidates, evaluator.regrets(candidates, repetitions), strict=True)
    return {candidate: regrets for candidate, regrets in results if regrets is not None}


def worst_encounter(regrets: Floats) -> int:
    return int(regrets.mean(axis=0).argmax())


def worst_column(regrets: Floats) -> Floats:
    """[repetition, 1]: the regrets in the worst encounter."""
    return regrets[:, [worst_encounter(regrets)]]


def _worst(regrets: Floats) -> float:
    return float(regrets.mean(axis=0).max())
