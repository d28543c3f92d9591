"""What a reader must know before quoting a leaderboard, in plain sentences: its key, its notes and its faults."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from arena.ranking.counted import CountedMatches
from arena.ranking.figures import FIGURES
from arena.ranking.scores import Fault, ScoreTable
from arena.ranking.standings import Overall, Standing, Standings, WorstCase
from arena.ranking.statistics import FEWEST_TO_RESAMPLE
from arena.ranking.trends import RATIO_BESIDE_RANKS, log_ratio, ratio_doubt
from arena.store.database import FILE, Snapshot, Store
from arena.store.manifest import Manifest, ScheduledMatch
from arena.views.columns import has_history_only
from arena.views.wording import AT_LEAST, count, key_to_symbols, listing, number

_FEEDBACK = {
    "bandit": "Agents learn the rewards from what they are paid.",
    "uninformed": "Agents learn the rewards from what they are paid, and never see their rival's action.",
}


def key(games: Sequence[Standings], *, details: bool) -> dict[str, str]:
    """What each heading and symbol of these games' tables means."""
    manifest = games[0].counted.manifest
    per = " or ".join(sorted({"round" if game.counted.round_length else "step" for game in games}))
    deciding = games[0].figure
    shown = [deciding.key, "worst_regret", *["worst_regret_blind"] * has_history_only(manifest), "average_reward"]
    if details or len(games) > 1:
        shown.append("regret")
    if details:
        shown += ["growth", *["rating"] * (manifest.pairing_rule == "round-robin"), "exploitability", "cpu_seconds"]
    terms = {"#": f"The place by {deciding.name}, where lower is better."}
    if details or len(games) > 1 or any(row.place and len(set(row.place)) > 1 for row in games[0].rows):
        terms["Rank"] = (
            "The places that the data leave open. With 2–4, one agent is shown to be better, and three may be."
        )
    terms |= {FIGURES[key].header: FIGURES[key].explanation.format(per=per) for key in shown}
    if games[0].counted.scores.regret == "denoised":
        terms["Worst regret"] += " It is denoised: the luck of the draws is taken out."
    if any(len(game.counted.repetitions) > 1 for game in games):
        terms["( ) and ±"] = "95% intervals. That of Earned is for what was earned beyond each drawn game's value."
    if any(row.worst.understated for game in games for row in game.rows):
        terms[AT_LEAST] = "At least this much: a rival could not forecast the agent as well as a policy table."
    if symbols := key_to_symbols(manifest.players):
        terms[" ".join(symbols)] = f"A player with {'; one with '.join(map(' '.join, symbols.items()))}."
    if manifest.feedback in _FEEDBACK:
        terms[manifest.feedback.capitalize()] = _FEEDBACK[manifest.feedback]
    return terms


def game_notes(standings: Standings) -> list[str]:
    """The game's own notes, then what is left out or doubtful."""
    counted = standings.counted
    return [
        *standings.game.notes,
        *_repetitions(standings),
        *_missing(counted),
        *_players(standings),
        *_forecasts(standings, standings.rows),
        *_metrics(counted),
        *_doubts(standings),
    ]


def agent_notes(standings: Standings, row: Standing) -> list[str]:
    """Those that concern one agent. None quotes another player's code."""
    notes = [
        *standings.game.notes,
        *_repetitions(standings),
        *_missing(standings.counted),
        *_forecasts(standings, [row]),
    ]
    if row.faults:
        notes.append(f"Not ranked here, as it faulted in {count(row.faults, 'match')}.")
    elif standings.counted.culprits:
        notes.append(
            f"Its matches against the {count(len(standings.counted.culprits), 'player')} that faulted do not count."
        )
    if row.player.sees:
        notes.append("Not ranked, for seeing more than the history.")
    if not row.player.is_repeatable:
        notes.append(_not_repeatable([row.player.label]))
    return notes


def overall_notes(overall: Overall) -> list[str]:
    notes = []
    if overall.left_out:
        notes.append(
            f"Left out, for want of figures to rank by: {listing(game.game.label for game in overall.left_out)}."
        )
    if waiting := [game.game.label for game in overall.games if not game.ranked]:
        notes.append(f"No ranks until a repetition of {listing(waiting)} is complete.")
    if faulty := [row.player.label for row in overall.rows if row.faults]:
        notes.append(f"Not ranked, for a fault on some game: {listing(faulty)}.")
    return notes


def _repetitions(standings: Standings) -> Iterator[str]:
    counted = standings.counted
    complete = len(counted.repetitions)
    planned = counted.scores.repetitions
    most = counted.manifest.most_repetitions
    if counted.provisional and counted.matches.any():
        yield "Provisional: no repetition is complete, so agents have met different rivals and nobody is ranked."
    elif counted.unfinished:
        yield f"Unfinished: only complete repetitions count, {complete:,} of {planned:,} so far."
    elif most > counted.manifest.repetitions:
        why = "as the ranks were settled" if standings.settled else "with some ranks still not settled"
        yield f"Stopped after {planned:,} of at most {most:,} repetitions, {why}. Ranks and intervals allow for that."
    if complete == 1:
        yield "One repetition gives no intervals: ranks follow the figures as they fell, and may be luck."
    elif 1 < complete < FEWEST_TO_RESAMPLE:
        yield f"With only {complete} repetitions the intervals are Student's, and too narrow if results are skewed."
    if counted.uncertified:
        yield (
            f"Uncertified: {counted.uncertified:,} of {count(planned, 'drawn game')} had no certified value; "
            "their matches are left out for all agents alike."
        )
    if lost := counted.unattributed_faults:
        yield f"{count(lost, 'repetition')} left out for all agents, for a fault with no side to blame."


def _players(standings: Standings) -> Iterator[str]:
    counted = standings.counted
    rows = standings.rows
    if counted.culprits:
        faulty = listing(sorted(counted.players[player].label for player in counted.culprits))
        yield f"Faulted, so not ranked here, and left out of everyone's figures: {faulty}."
    if counted.no_rival_left and rows[0].place:
        yield f"No rival is left for {rows[0].player.label}, which ranks first by default."
    if seers := [row.player.label for row in rows if row.player.sees and not row.faults]:
        yield f"Not ranked, for seeing more than the history: {listing(seers)}."
    if blank := [row.player.label for row in rows if row.matchups and not row.criterion.sample]:
        if standings.figure.key == "worst_regret_blind":
            yield f"Not ranked, for want of a rival that sees only the history: {listing(blank)}."
        else:
            both = ", on both sides of a match" * (standings.figure.key == "duality_gap")
            yield f"Not ranked, as the {standings.figure.name} needs a measured policy table{both}: {listing(blank)}."
    if unrepeatable := [player.label for player in counted.players if not player.is_repeatable]:
        yield _not_repeatable(unrepeatable)


def _not_repeatable(labels: list[str]) -> str:
    return (
        f"Not repeatable, as a match played twice from the same seed differed: {listing(labels)}. "
        "Take random numbers from seat.rng, and do not let the clock decide."
    )


def _missing(counted: CountedMatches) -> Iterator[str]:
    if not counted.rivals_left_out:
        return
    labels = [player.label for player in counted.players]
    pairs = sorted({tuple(sorted(counted.scores.pairings[index][:2])) for index in counted.missing.tolist()})
    common = sorted({labels[matchup.rival] for matchups in counted.matchups.values() for matchup in matchups})
    matches = count(len(counted.missing) * counted.scores.repetitions, "match")
    yield (
        f"Ranked only on the rivals that all agents have met: {listing(common)}. "
        f"Missing, {matches} in all: {listing((f'{labels[one]} v {labels[other]}' for one, other in pairs), 12)}."
    )


def _forecasts(standings: Standings, rows: Sequence[Standing]) -> Iterator[str]:
    """Agents whose forecasts fell short for one cause share a note."""
    known = standings.counted.forecast_notes
    causes: dict[str, list[str]] = {}
    for row in rows:
        if row.worst.understated:
            worst_first = sorted(row.matchups, key=lambda one: one != row.worst.matchup)
            note = next(known[one.pairing, one.seat] for one in worst_first if (one.pairing, one.seat) in known)
            causes.setdefault(note, []).append(row.player.label)
    for note, labels in causes.items():
        yield f"Understated ({AT_LEAST}), so not shown to be better than any: {listing(labels, 20)}. {note}".strip()


def _metrics(counted: CountedMatches) -> Iterator[str]:
    absent = [curves for slot, curves in counted.scores.absent_metrics.items() if counted.included[slot]]
    for metric, curve in counted.manifest.metric_curves.items():
        if failures := counted.failed_metrics.get(curve):
            cause = next(iter(failures.values())).strip().partition("\n")[0][:500]
            yield f"The metric {metric} failed in {count(len(failures), 'match')} and is left blank: {cause}"
        if without := sum(curve in curves for curves in absent):
            yield f"The metric {metric} is blank in {count(without, 'match')} stored before it was added."


def _doubts(standings: Standings) -> Iterator[str]:
    counted = standings.counted
    ranked = standings.ranked
    differ = ranked and ranked[-1].criterion.value - ranked[0].criterion.value > standings.resolution
    if differ and not any(row.place and row.place.rank > 1 for row in ranked):
        yield "No agent is shown to be better than another. More repetitions may help."
    yield from _ratios(standings)
    cases = [(row.player.label, row.criterion) for row in standings.rows if isinstance(row.criterion, WorstCase)]
    if wide := [f"{rival.label} for {label}" for label, case in cases if (rival := case.noisier_rival)]:
        yield f"The upper bound of {standings.figure.name} comes from a noisier rival: {listing(wide)}."
    plans = sorted(zip((player.label for player in counted.players), counted.unconverged.tolist(), strict=True))
    if unconverged := [f"{label} ({amount:,})" for label, amount in plans if amount]:
        yield f"Plans whose solve did not converge: {listing(unconverged, len(unconverged))}."
    small = [row.player.label for row in standings.rows if abs(row.worst.value) <= counted.span]
    if small and counted.span > counted.resolution and standings.figure.unit == "per match":
        yield (
            f"The span of the bias, {number(counted.span)}, is as large as the worst regret of {listing(small)}: "
            "where a match starts and ends can account for that much."
        )


def _ratios(standings: Standings) -> Iterator[str]:
    overlapping = []
    for row in standings.ranked[1:]:
        best, logarithm = log_ratio(standings, row, ())
        if best and logarithm and ratio_doubt(standings, row, best, logarithm) == RATIO_BESIDE_RANKS:
            overlapping.append(row.player.label)
    if overlapping:
        yield f"Ratio of {listing(overlapping)} to {standings.ranked[0].player.label}: {RATIO_BESIDE_RANKS}"


def replacement_notice(folder: Path, manifest: Manifest) -> str | None:
    """What to say before a run that leaves finished matches of the folder's latest run out of its tables."""
    if not (folder / FILE).exists():
        return None
    with Store(folder) as store:
        run = store.latest_run()
        hidden = store.hidden_by(manifest)
    if not hidden:
        return None
    return (
        f"Run {run + 1} takes the place of run {run} in {folder}, and leaves out {count(hidden, 'finished match')}. "
        f"Nothing is deleted: `arena leaderboard {_quoted(str(folder))} --run {run}` still shows that run."
    )


class Incident(NamedTuple):
    """The faults of one kind by one player on one game, told through the first of them."""

    summary: str
    cause: str
    replay: str
    first: Fault


def incidents(scores: ScoreTable, snapshot: Snapshot, player: int | None = None) -> list[Incident]:
    """All of them; or those of one player, which are then also told apart by their causes."""
    chosen = [fault for fault in scores.faults if player is None or player == fault.scheduled.seated(fault.seat)]
    return [incident(scores.manifest, faults, snapshot) for faults in by_kind(chosen, by_cause=player is not None)]


def by_kind(faults: Iterable[Fault], *, by_cause: bool) -> list[list[Fault]]:
    """Grouped by game, player to blame and status."""
    groups: dict[tuple[int, int | None, str, str], list[Fault]] = {}
    for fault in faults:
        kind = fault.scheduled.game, fault.scheduled.seated(fault.seat), fault.status, fault.cause * by_cause
        groups.setdefault(kind, []).append(fault)
    return list(groups.values())


def traceback_of(snapshot: Snapshot, fault: Fault) -> str:
    """What the store holds of a fault, after its cause."""
    records = list(snapshot.records([fault.scheduled]))
    return records[0][1].detail.strip().partition("\n")[2] if records else ""


def incident(manifest: Manifest, faults: list[Fault], snapshot: Snapshot) -> Incident:
    fault = faults[0]
    game = manifest.games[fault.scheduled.game].label
    seated = [manifest.players[player].label for player in fault.scheduled.pairing[:2]]
    if fault.seat:
        who = f"{seated[fault.seat - 1]}, in seat {fault.seat} against {seated[2 - fault.seat]}"
    else:
        who = f"{seated[0]} against {seated[1]}, with no side to blame"
    summary = f"{who}: {fault.status} after {count(fault.steps, 'step')} of {game}"
    if len(faults) > 1:
        summary += f" (and in {count(len(faults) - 1, 'other match')})"
    return Incident(summary, fault.cause, command(replay_arguments(snapshot, fault.scheduled, 1)), fault)


def replay_arguments(snapshot: Snapshot, scheduled: ScheduledMatch, seat: int, *options: str) -> list[str]:
    """The arguments of `arena` that play a stored match again, and show it from this seat."""
    manifest = snapshot.manifest
    seated = [manifest.players[player].label for player in scheduled.pairing[:2]]
    labels = [manifest.games[scheduled.game].label, *(seated if seat == 1 else reversed(seated))]
    arguments = ["match", "--from", str(snapshot.folder), "--repetition", str(scheduled.repetition), *options]
    if seat != 1:
        arguments += ["--seat", str(seat)]
    if snapshot.run < snapshot.latest_run:
        arguments += ["--run", str(snapshot.run)]
    if any(label.startswith("-") for label in labels):
        arguments.append("--")
    return [*arguments, *labels]


def command(arguments: Sequence[str]) -> str:
    """As it is typed in a shell."""
    return " ".join(map(_quoted, ["arena", *arguments]))


def _quoted(word: str) -> str:
    # zsh expands a bare word that starts with "=", which shlex takes for safe.
    quoted = shlex.quote(word)
    return f"'{quoted}'" if quoted.startswith("=") else quoted
