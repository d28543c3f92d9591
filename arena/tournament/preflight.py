"""Turns a spec into work, and refuses what cannot be played before any match is."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version

import numpy as np

from arena.errors import InputError, at
from arena.game.model import Game
from arena.limits import MAX_MATCHES
from arena.loading.code import DISTRIBUTION
from arena.loading.files import hash_of
from arena.loading.imports import time_limit
from arena.loading.instances import instances
from arena.match.agents import Player
from arena.match.checkpoints import checkpoint_steps
from arena.match.faults import refusing
from arena.match.seat import Feedback, Seat, feedback_for, seat_at, uniform
from arena.match.solved_game import SolvedGame
from arena.match.streams import Streams
from arena.registry.entries import Entry, copy_together
from arena.registry.fingerprint import Parts, fingerprint, parts_of, platform
from arena.registry.games import draw_game, draw_repeatably, streams_of
from arena.solver.diameter import theorem_notes
from arena.solver.solution import Uncertified, solve_game
from arena.store.manifest import GameInfo, Manifest, PlayerInfo
from arena.tournament.entries import SpecEntry
from arena.tournament.precompile import compiling_meanwhile
from arena.tournament.spec import Spec
from arena.workers.backend import Workload
from arena.workers.job import GameSource, Job
from arena.workers.local import WorkerLimits


def unplayed_seat(
    solved: SolvedGame, number: int, sees: frozenset[str], horizon: int, rng: np.random.Generator, feedback: Feedback
) -> Seat:
    """Seat 1 or 2 outside any match, with uniform policies on both sides."""
    side = solved if number == 1 else solved.mirror
    table = uniform(side.game.legal)
    other_table = uniform(side.game.opponent_legal)
    return seat_at(side, sees, horizon, rng, table, other_table, feedback, number=number)


def check_seats(
    entry: Entry,
    solved: SolvedGame,
    horizon: int,
    *,
    first: bool = True,
    second: bool = True,
    feedback: Feedback = "full",
) -> None:
    """Let an agent, and those nested in it, refuse the seats that it will take."""
    for member in entry.family:
        if (
            member.plugin.kind != "agent"
            or inspect.getattr_static(member.plugin.target, "check") is vars(Player)["check"]
        ):
            continue
        with instances("check"):
            own = member.take()[0]
            for number in [1] * first + [2] * second:
                seat = unplayed_seat(
                    solved, number, member.sees, horizon, np.random.default_rng(0), feedback_for(entry.sees, feedback)
                )
                with (
                    at(member.label if number == 1 else f"{member.label}, in the second seat"),
                    refusing("its check"),
                ):
                    own.plugin.target.check(seat, own.arguments())


TABLES = "its tables"  # the part of a game's fingerprint that is its first draw
DRAWS_TRIED = 20  # for a certified game to show to the agents' checks


@dataclass(frozen=True)
class Tournament(Workload):
    """A checked spec."""

    spec: Spec
    manifest: Manifest
    samples: list[SolvedGame | None]  # one of each game, unless no draw was certified
    refusals: dict[tuple[int, int], str]  # by game and player: why it cannot play, where the others are to go on


def prepare(spec: Spec, extras: Sequence[Entry] = ()) -> Tournament:
    """Build and solve the games, let the agents check them, and fingerprint everything.

    `extras` are further agents that the workers must be able to play.
    """
    settings = spec.settings
    shared = platform()
    players = [*(listed.entry for listed in spec.players), *extras]
    parts = {entry: parts_of(entry) for entry in (*players, *spec.metrics)}
    copy_together([*players, *spec.metrics, *(listed.entry for listed in spec.games)])
    sources = []
    games = []
    samples = []
    for listed in spec.games:
        with at(f"{spec.origin}: {listed.place}"):
            source, game, sample = _prepare_game(listed, spec, parts)
        sources.append(source)
        games.append(game)
        samples.append(sample)
    steps = list(checkpoint_steps(settings.horizon, settings.checkpoints))
    job = Job(spec.seeds, steps, sources, players, spec.metrics, len(spec.agents), settings.feedback)
    for index, (listed, game, sample) in enumerate(zip(spec.games, games, samples, strict=True)):
        if sample and sample.game.fingerprint == game.fingerprint_parts[TABLES] and not listed.entry.has_users_code:
            job.keep_solved(index, sample)
    plugins = (member.plugin for entry in (*job.entries(), *(g.entry for g in spec.games)) for member in entry.family)
    packages = {DISTRIBUTION: version(DISTRIBUTION)} | {
        plugin.package: plugin.version for plugin in plugins if plugin.package
    }
    common = shared | settings_parts(settings.seed, steps)
    manifest = Manifest(
        name=spec.name,
        fingerprint=fingerprint(common),
        fingerprint_parts=common,
        horizon=settings.horizon,
        repetitions=settings.repetitions,
        max_repetitions=settings.max_repetitions,
        rank_by=settings.rank_by,
        seed=settings.seed,
        further_seeds=[list(pair) for pair in spec.seeds.further],
        pairing_rule=settings.pairings,
        feedback=settings.feedback,
        self_play=settings.self_play,
        steps=steps,
        games=games,
        players=[
            _player_info(listed, i < len(spec.agents), settings.feedback, parts)
            for i, listed in enumerate(spec.players)
        ],
        metrics=[metric.label for metric in spec.metrics],
        metric_keys=[hash_of(fingerprint(parts[metric]), metric.label) for metric in spec.metrics],
        metric_entries=[metric.table() for metric in spec.metrics],
        versions=shared | packages,
        spec=spec.text,
        folder=str(spec.folder),
    )
    with at(spec.origin):
        _check_count(manifest)
        refusals = _consult_players(spec, manifest, samples)
    unbudgeted = frozenset(i for i in range(len(spec.agents), len(players)) if not players[i].has_users_code)
    limits = WorkerLimits(settings.timeout, settings.memory, settings.budget, unbudgeted)
    return Tournament(job, limits, shared, parts, spec, manifest, samples, refusals)


def settings_parts(seed: int, steps: list[int]) -> Parts:
    """What all the matches' fingerprint has beside the platform."""
    return {"the seed": hash_of(seed), "the horizon or the checkpoints": hash_of(steps)}


def _player_info(listed: SpecEntry, ranked: bool, feedback: Feedback, parts: dict[Entry, Parts]) -> PlayerInfo:
    entry = listed.entry
    own = parts[listed.entry]
    if ranked and feedback_for(entry.sees, feedback) != "full":
        own = own | {"its feedback": hash_of(feedback)}
    return PlayerInfo(
        label=entry.label,
        fingerprint=fingerprint(own),
        fingerprint_parts=own,
        scored=ranked,
        sees=sorted(entry.sees),
        kind=entry.plugin.base,
        entry=entry.table(),
        swept=listed.swept,
        latex=listed.latex,
    )


def seats_taken(manifest: Manifest, game: int) -> list[tuple[bool, bool]]:
    """For each player, whether it takes the first seat of a game, and the second."""
    both = manifest.games[game].seats == "both"
    pairings = manifest.pairings(game)
    firsts = {pairing.first for pairing in pairings}
    seconds = {pairing.second for pairing in pairings}
    return [(player.scored or i in firsts, both or i in seconds) for i, player in enumerate(manifest.players)]


def _check_count(manifest: Manifest) -> None:
    kinds = [game.seats for game in manifest.games]  # nothing else about a game changes its pairings
    pairings = sum(kinds.count(kind) * len(manifest.pairings(kinds.index(kind))) for kind in set(kinds))
    if (count := pairings * manifest.most_repetitions) > MAX_MATCHES:
        raise InputError(
            f"{pairings:,} pairings with {manifest.most_repetitions:,} repetitions make {count:,} matches; "
            f"the limit is {MAX_MATCHES:,}. Split the spec, or lower its repetitions"
        )


def _consult_players(spec: Spec, manifest: Manifest, samples: list[SolvedGame | None]) -> dict[tuple[int, int], str]:
    """Raise the first refusal, or where the others are to go on, return them all."""
    kinds = [game.seats for game in manifest.games]
    seats = {kind: seats_taken(manifest, kinds.index(kind)) for kind in set(kinds)}
    refusals = {}
    for g, (game, sample) in enumerate(zip(manifest.games, samples, strict=True)):
        for i, (listed, (first, second)) in enumerate(zip(spec.players, seats[game.seats], strict=True)):
            feedback = spec.settings.feedback if i < len(spec.agents) else "full"
            may_fail = spec.keep_going and listed.entry.has_users_code
            try:
                if listed.entry.failure:
                    refusals[g, i] = listed.entry.failure
                elif sample:
                    with (
                        at(f"{listed.place}, on {game.label}"),
                        time_limit(spec.settings.timeout * may_fail, "its check"),
                    ):
                        check_seats(
                            listed.entry, sample, manifest.horizon, first=first, second=second, feedback=feedback
                        )
            except InputError as error:
                if not may_fail:
                    raise
                refusals[g, i] = str(error)
    return refusals


def _prepare_game(
    listed: SpecEntry, spec: Spec, parts: dict[Entry, Parts]
) -> tuple[GameSource, GameInfo, SolvedGame | None]:
    entry = listed.entry
    streams = streams_of(entry, spec.settings.seed, 0)
    game, drawn = draw_repeatably(entry, streams, "check")
    own = {"its random streams": hash_of(streams.game), TABLES: game.fingerprint}
    with compiling_meanwhile(game, [player.entry for player in spec.players], spec.settings.feedback):
        parts[entry] = parts_of(entry) if drawn or entry.has_users_code else {}
        if drawn:
            own |= parts[entry]
            solved = _certified_draw(entry, streams, game, spec)
            source = GameSource(streams.game, entry, None)
        else:  # its tables are known in full, so its code makes no difference, unless agents can read its states
            with at(entry.label):
                solved = SolvedGame(game, solve_game(game))
            has_states = entry.has_users_code and game.description.given_states is not None
            own |= parts[entry] if has_states else {}
            source = GameSource(streams.game, entry if has_states else None, (game, solved.solution))
    seats = listed.seats or ("both" if game.opponent_legal.sum(axis=1).max() > 1 else "first")
    info = GameInfo(
        label=entry.label,
        fingerprint=fingerprint(own),
        fingerprint_parts=own,
        seats=seats,
        drawn=drawn,
        shape=list(game.rewards.shape),
        entry=entry.table(),
        notes=[
            f"{note} That is its first draw; others may differ." if drawn else note
            for note in theorem_notes(game, seats == "both")
        ],
        swept=listed.swept,
        latex=listed.latex,
        deadline=game.deadline,
        discount=game.discount,
        round_length=game.round_length,
        noise=game.noise,
    )
    return source, info, solved


def _certified_draw(entry: Entry, streams: Streams, game: Game, spec: Spec) -> SolvedGame | None:
    for repetition in range(min(spec.settings.repetitions, DRAWS_TRIED)):
        game = draw_game(entry, streams._replace(repetition=repetition), "check")[0] if repetition else game
        try:
            return SolvedGame(game, solve_game(game))
        except Uncertified:
            continue
    return None
