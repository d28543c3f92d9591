"""From a game's entry to its random streams and the game itself."""

import pickle
import random
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from arena.errors import InputError, at
from arena.game.model import Game
from arena.loading.instances import Use, instances
from arena.match.faults import refusing
from arena.match.seat import Feedback
from arena.match.streams import Streams
from arena.registry.entries import Entry, resolve
from arena.registry.parameters import leaves, map_leaves


def streams_of(entry: Entry, seed: int, repetition: int) -> Streams:
    """The streams of a repetition. Labels, paths, and parameters at their defaults make no difference."""
    return Streams(seed, _identity(entry, without=("deadline",)), repetition)


def _identity(entry: Entry, without: tuple[str, ...] = ()) -> str:
    if isinstance(entry.use, Game):
        return "game"
    defaults = entry.plugin.signature.parameters
    settings = [
        (name, map_leaves(value, lambda leaf: _identity(leaf, without) if isinstance(leaf, Entry) else leaf))
        for name, value in sorted(entry.parameters.items())
        if all(isinstance(leaf, str | int | float | Entry) for leaf in leaves(value))
        and value != defaults[name].default
        and name not in without
    ]
    return f"{entry.plugin.name} {settings}"


def draw_game(entry: Entry, streams: Streams, use: Use = "own") -> tuple[Game, bool]:
    """The game, and whether it drew random numbers: from its stream, or from `random` or `numpy.random`."""
    # A generator may take its clock as a parameter. A sweep over it must still play the same drawn games.
    streams = streams._replace(game=_identity(entry, without=("deadline", "discount")))
    rng = streams.generator("game")

    def positions() -> object:
        own = (
            rng.bit_generator.state["state"]["state"].tobytes(),
            getattr(rng.bit_generator.seed_seq, "n_children_spawned", 0),
        )
        return own, entry.has_users_code and (random.getstate(), pickle.dumps(np.random.get_state(legacy=False)))  # noqa: NPY002

    with instances(use), streams.global_seeds("game") if entry.has_users_code else nullcontext():
        own = entry.take()[0]
        before = positions()
        with refusing(entry.label):
            game = own.plugin.target(rng, **own.arguments())
        drawn = positions() != before
    if not isinstance(game, Game):
        raise InputError(f"{entry.plugin.name} returned {type(game).__name__}, not an arena.Game")
    with at(entry.label):
        return game.with_protocol(**entry.protocol), drawn


def draw_repeatably(entry: Entry, streams: Streams, use: Use = "own") -> tuple[Game, bool]:
    """Like `draw_game`, but a user's game is also built from untouched code, and refused if two such builds differ."""
    untouched = draw_game(entry, streams, "check")[0].fingerprint if entry.has_users_code else None
    game, drawn = draw_game(entry, streams, use)
    if untouched not in (None, game.fingerprint) and untouched != draw_game(entry, streams, "check")[0].fingerprint:
        raise InputError(
            f"{entry.label} gives a different game each time. Take all its randomness from `rng`, and if its rule "
            "draws an outcome, as a simulator does, also pass samples=1000 to game_from_rules"
        )
    return game, drawn


def check_noise(entry: Entry, *feedback: Feedback) -> None:
    """Refuse noise that nobody would be paid. `feedback` is that of each side."""
    if entry.protocol.get("noise") and set(feedback) == {"full"}:
        raise InputError(
            f'{entry.label} sets noise, but under feedback = "full" agents know the mean rewards and are paid them. '
            'Set feedback = "bandit", or take the noise out'
        )


def make_game(entry: Any, seed: int = 0, repetition: int = 0) -> Game:
    """The game that a tournament with this seed would play: from a name, a file, a table, or a Game."""
    entry = resolve("game", entry, Path())
    return draw_game(entry, streams_of(entry, seed, repetition))[0]
