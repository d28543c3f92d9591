"""Finds a match of a stored tournament, so that it can be played again."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from arena.errors import InputError, at, suggest
from arena.record import Record
from arena.registry.entries import resolve
from arena.registry.parameters import leaves, spelling
from arena.store.database import Store
from arena.store.manifest import GameInfo, Manifest, PlayerInfo


class Replay(NamedTuple):
    arguments: dict[str, Any]  # for `arena.play`
    stored: Record | None


def find_match(folder: Path, run: int | None, game: str, labels: tuple[str, str], seat: int, repetition: int) -> Replay:
    """The match between two labels, of which the first takes `seat`."""
    with Store(folder) as store, at(folder):
        manifest = store.manifest(run)
        g = _index("game", game, [info.label for info in manifest.games])
        players = [_index("player", label, [info.label for info in manifest.players]) for label in labels]
        if repetition >= manifest.most_repetitions:
            raise InputError(f"there is no repetition {repetition}; they are 0 to {manifest.most_repetitions - 1}")
        wanted = (g, repetition, *(players if seat == 1 else reversed(players)))
        keys = (
            match.key
            for match in manifest.schedule()
            if (match.game, match.repetition, *match.pairing.players) == wanted
        )
        stored = next(map(store.record, keys), None)
        home = spec_folder(folder, manifest)
        agent, opponent = (manifest.players[player] for player in players)
        with at("the match cannot be rebuilt"):
            arguments = {
                "game": resolve("game", manifest.games[g].entry, home),
                "agent": resolve("agent", agent.entry, home),
                "opponent": resolve("agent", opponent.entry, home),
                "metrics": [resolve("metric", entry, home) for entry in manifest.metric_entries],
            }
    arguments |= {"feedback": manifest.feedback if agent.scored else "full"}
    arguments |= {"opponent_feedback": manifest.feedback if opponent.scored else "full"}
    seed, number = manifest.seeds.of(repetition)
    settings = {"horizon": manifest.horizon, "seed": seed, "checkpoints": len(manifest.steps), "stored_as": number}
    return Replay(arguments | settings, stored)


def stored_spec(manifest: Manifest) -> dict[str, Any]:
    """A spec, in plain data, that plays what a manifest describes."""
    counts = [manifest.repetitions - sum(count for _, count in manifest.further_seeds)]
    counts += [count for _, count in manifest.further_seeds]
    seeds = [manifest.seed, *(seed for seed, _ in manifest.further_seeds)]
    spec = {
        "horizon": manifest.horizon,
        "seed": seeds if manifest.further_seeds else manifest.seed,
        "repetitions": counts if manifest.further_seeds else manifest.repetitions,
        "max_repetitions": manifest.max_repetitions,
        "checkpoints": len(manifest.steps),
        "feedback": manifest.feedback,
        "pairings": manifest.pairing_rule,
        "self_play": manifest.self_play,
        "rank_by": manifest.rank_by,
        "games": [_table(info) | {"seats": info.seats} for info in manifest.games],
        "agents": [_table(info) for info in manifest.players if info.scored],
        "opponents": [_table(info) for info in manifest.players if not info.scored],
        "metrics": manifest.metric_entries,
    }
    return {key: value for key, value in spec.items() if value is not None}


def _table(info: GameInfo | PlayerInfo) -> dict[str, Any]:
    """A sweep over one value keeps its column in the tables. It would add to a name a second time."""
    sweep = {} if "name" in info.entry else {key: [value] for key, value in info.swept.items()}
    table = {key: value for key, value in info.entry.items() if key not in sweep}
    return table | {key: value for key, value in {"sweep": sweep, "latex": info.latex}.items() if value}


def spec_folder(folder: Path, manifest: Manifest) -> Path:
    """The folder that a stored run's paths are relative to, as it now lies beside the results.

    Before format 3 it was stored from the root, which would lead a copy of a study to the original's code. So it is
    looked for, as it is for results that were moved alone.
    """
    here = folder.resolve()
    stored = Path(manifest.folder)
    above = [here, *here.parents[:2], Path.cwd()]
    if stored.is_absolute():
        places = [top.joinpath(*stored.parts[len(stored.parts) - depth :]) for depth in range(4) for top in above]
    else:
        places = [Path(os.path.normpath(here / stored)), *above]
    entries = (*(info.entry for info in manifest.games_and_players), *manifest.metric_entries)
    files = [text.partition(":")[0] for text in leaves(list(entries)) if isinstance(text, str)]
    return max(places, key=lambda place: sum(os.path.exists(place / file) for file in files if Path(file).suffix))


def _index(what: str, label: str, labels: list[str]) -> int:
    stems = [known.partition("(")[0] for known in labels]  # as in `random` for `random(states=3)`
    if found := spelling(label, labels):
        return labels.index(found)
    if (found := spelling(label, stems)) and stems.count(found) == 1:
        return stems.index(found)
    raise InputError(f'there is no {what} labelled "{label}". {suggest(label, labels)}')
