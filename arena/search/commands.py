"""`attack` and `tune`: one search for each agent of a spec on each of its games."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from math import isnan
from typing import NamedTuple

import numpy as np

from arena.errors import InputError, suggest
from arena.parameters import Index
from arena.ranking.statistics import Estimate, Sample
from arena.registry.entries import Entry
from arena.registry.parameters import validate
from arena.search.search import (
    Encounter,
    Finalist,
    NotMeasured,
    RegretEvaluator,
    SearchState,
    planned_matches,
    search,
    worst_column,
    worst_encounter,
)
from arena.search.space import SIGHTS, Family, adversaries, sight_needed
from arena.tournament.preflight import Tournament, check_seats, prepare
from arena.tournament.spec import Spec
from arena.tournament.starts import play_starts
from arena.workers.activity import Input
from arena.workers.backend import Backend, deferred_interrupts, open_pool


class Candidate(NamedTuple):
    """An adversary that an attack tried, with the regret that it caused on the search's repetitions."""

    entry: Entry
    regret: float
    seat: int
    tied: bool  # not shown to be less damaging than the winner
    in_spec: bool


class Attack(NamedTuple):
    """Figures from the spec's own repetitions: mean denoised regret, in the seat where the play-off found it worse."""

    winner: Entry
    seat: int
    regret: Estimate
    default: Entry  # the most damaging adversary that was not tuned
    default_seat: int
    default_regret: Estimate
    margin: Estimate  # paired
    repetitions: int
    candidates: list[Candidate]  # the most damaging first


class Tuning(NamedTuple):
    """Figures from the spec's own repetitions: the worst regret over its opponents and seats."""

    entry: Entry
    worst_regret: Estimate
    worst_opponent: str
    default: Entry  # the agent as the spec gives it
    default_worst_regret: Estimate
    gain: Estimate  # paired
    repetitions: int
    understated: bool  # an opponent's forecast of the entry fell short, so its worst regret is a lower bound
    forecast_note: str


@dataclass
class Target:
    """One agent on one game, and what came of its search."""

    agent: str
    game: str
    game_index: int
    families: list[Family]
    encounters: list[Encounter]
    admits: Callable[[Entry], bool]
    planned: int  # matches, at most
    state: SearchState
    played: int = 0
    result: Attack | Tuning | None = None
    fault: str = ""
    dropped: dict[str, str] = field(default_factory=dict)
    untried: dict[str, str] = field(default_factory=dict)  # opponents of the spec, with the reason
    listed: Sequence[str] = ()  # the labels of the spec's opponents

    @property
    def tuning(self) -> bool:
        return self.state.sign < 0


# Called several times a second with the target at hand, the most matches left in all, and whether it is compiling.
Report = Callable[[Target, int, bool], None]


def attack(
    spec: Spec, backend: Backend, report: Report, *, sees: str, budget: int, agents: Sequence[str], only: Sequence[str]
) -> Iterator[Target]:
    """Search for each agent's worst opponent. Each target is given as its search ends."""
    chosen = _chosen(spec, agents)
    budget = validate(Index, budget, "budget")
    families = adversaries(
        [opponent.entry for opponent in spec.opponents], validate(list[str], only, "only"), sees, spec.folder
    )
    # The adversaries join the tournament so that workers are checked for them, and are sent their files.
    tournament = prepare(replace(_unscored(spec), opponents=[]), extras=[family.default for family in families])
    targets = []
    for g, game in enumerate(tournament.manifest.games):
        seats = (1, 2) if game.seats == "both" else (1,)
        admits = partial(_admits, tournament, g, [3 - seat for seat in seats], False)
        able = [family for family in families if admits(family.default)]
        planned = planned_matches(able, budget, spec.settings.repetitions, len(seats))
        for a, agent in chosen.items():
            encounters = [Encounter(a, agent.label, seat) for seat in seats]
            target = Target(agent.label, game.label, g, able, encounters, admits, planned, SearchState(1))
            target.listed = [opponent.entry.label for opponent in spec.opponents]
            target.untried = _untried(spec, families, able, sees)
            targets.append(target)
    return _search_each(tournament, targets, backend, budget, report)


def tune(spec: Spec, backend: Backend, report: Report, *, budget: int, agents: Sequence[str]) -> Iterator[Target]:
    """Search for each agent's best parameters. Each target is given as its search ends."""
    chosen = _chosen(spec, agents)
    budget = validate(Index, budget, "budget")
    if not spec.opponents:
        raise InputError(f'{spec.origin} has no opponents to tune against. Add opponents = ["shadow", "best-response"]')
    tournament = prepare(_unscored(spec))
    targets = []
    for g, game in enumerate(tournament.manifest.games):
        seats = (1, 2) if game.seats == "both" else (1,)
        admits = partial(_admits, tournament, g, seats, True)
        opponents = enumerate(spec.opponents, len(spec.agents))
        encounters = [Encounter(i, opponent.entry.label, seat) for i, opponent in opponents for seat in seats]
        for agent in chosen.values():
            families = [Family.of(agent)]
            planned = planned_matches(families, budget, spec.settings.repetitions, len(encounters))
            targets.append(Target(agent.label, game.label, g, families, encounters, admits, planned, SearchState(-1)))
    return _search_each(tournament, targets, backend, budget, report)


def _untried(spec: Spec, families: list[Family], able: list[Family], sees: str) -> dict[str, str]:
    reasons = {}
    for entry in (opponent.entry for opponent in spec.opponents):
        if not entry.sees <= SIGHTS[sees]:
            reasons[entry.label] = f"it needs --sees {sight_needed(entry)}"
        elif all(family.default.label != entry.label for family in families):
            reasons[entry.label] = "--only does not name it"
        elif all(family.default.label != entry.label for family in able):
            reasons[entry.label] = "it does not accept this game"
    return reasons


def _chosen(spec: Spec, wanted: Sequence[str]) -> dict[int, Entry]:
    wanted = validate(list[str], wanted, "agents")
    labels = [agent.entry.label for agent in spec.agents]
    for label in set(wanted) - set(labels):
        raise InputError(f'{spec.origin} has no agent labelled "{label}". {suggest(label, labels)}')
    return {a: agent.entry for a, agent in enumerate(spec.agents) if not wanted or labels[a] in wanted}


def _unscored(spec: Spec) -> Spec:
    return replace(spec, settings=replace(spec.settings, checkpoints=1), metrics=[])


def _admits(tournament: Tournament, game: int, seats: Sequence[int], ranked: bool, candidate: Entry) -> bool:
    sample = tournament.samples[game]
    settings = tournament.spec.settings
    feedback = settings.feedback if ranked else "full"
    try:
        if sample:
            check_seats(candidate, sample, settings.horizon, first=1 in seats, second=2 in seats, feedback=feedback)
    except InputError:
        return False
    return True


def _search_each(
    tournament: Tournament, targets: list[Target], backend: Backend, budget: int, report: Report
) -> Iterator[Target]:
    settings = tournament.spec.settings
    with deferred_interrupts() as check, ExitStack() as pools:

        def count(i: int, finished: int, compiling: bool) -> None:
            check()
            targets[i].played += finished
            report(targets[i], sum(target.planned - target.played for target in targets[i:]), compiling)

        most = 2 * settings.repetitions
        inputs: list[Input] = []
        has_users_code = any(entry.has_users_code for entry in tournament.job.entries())
        if has_users_code and (backend.cluster or settings.feedback != "full"):
            with open_pool(tournament, replace(backend, cluster=None), most) as local:
                inputs = play_starts(tournament, local, lambda update: count(0, 0, update.compiling))
        pool = pools.enter_context(open_pool(tournament, backend, most, inputs=inputs))
        for i, t in enumerate(targets):
            evaluator = RegretEvaluator(
                pool, t.game_index, t.encounters, t.tuning, settings.feedback, t.admits, partial(count, i), t.dropped
            )
            try:
                winner, default = search(evaluator, t.families, budget, settings.repetitions, settings.seed, t.state)
                t.result = _tuning(winner, default, evaluator) if t.tuning else _attack(winner, default, t)
            except NotMeasured as fault:
                t.fault = str(fault)
            yield t


def _attack(winner: Finalist, default: Finalist, target: Target) -> Attack:
    column = worst_encounter(winner.play_off)
    default_column = worst_encounter(default.play_off)
    ours = winner.held_out[:, column]
    theirs = default.held_out[:, default_column]
    regret, default_regret, margin = Sample.of_rows(np.column_stack([ours, theirs, ours - theirs])).estimates()
    return Attack(
        winner=winner.entry,
        seat=target.encounters[column].seat,
        regret=regret,
        default=default.entry,
        default_seat=target.encounters[default_column].seat,
        default_regret=default_regret,
        margin=margin,
        repetitions=len(ours),
        candidates=_candidates(winner.entry, target),
    )


def _candidates(winner: Entry, target: Target) -> list[Candidate]:
    """Every adversary as it was given, and the winner if that was tuned. A tie is by a paired test."""
    state = target.state
    best = next(tried for tried in state.tried if tried.candidate is winner)
    rounding = 1e-9 * max(abs(tried.regret) for tried in state.tried)
    listed = {tried.candidate.label: tried for tried in (best, *state.tried[: state.screened])}
    candidates = []
    for label, tried in sorted(listed.items(), key=lambda item: (-item[1].regret, item[1] is not best)):
        lead, low, _ = Sample.of_rows(worst_column(best.regrets) - worst_column(tried.regrets)).estimates()[0]
        is_tied = tried.candidate is not winner and (lead if isnan(low) else low) <= rounding
        seat = target.encounters[worst_encounter(tried.regrets)].seat
        if label not in target.dropped:
            candidates.append(Candidate(tried.candidate, tried.regret, seat, is_tied, label in target.listed))
    return candidates


def _tuning(winner: Finalist, default: Finalist, evaluator: RegretEvaluator) -> Tuning:
    return Tuning(
        entry=winner.entry,
        worst_regret=Sample.of_rows(winner.held_out).maximum(),
        worst_opponent=evaluator.encounters[worst_encounter(winner.held_out)].label,
        default=default.entry,
        default_worst_regret=Sample.of_rows(default.held_out).maximum(),
        gain=Sample.of_rows(worst_column(default.held_out) - worst_column(winner.held_out)).estimates()[0],
        repetitions=len(winner.held_out),
        understated=winner.entry.label in evaluator.understated,
        forecast_note=evaluator.understated.get(winner.entry.label, ""),
    )
