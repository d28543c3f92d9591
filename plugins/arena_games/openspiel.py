"""OpenSpiel's games of perfect information, as tables."""

import hashlib
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

import numpy as np

import arena
from arena_games import openspiel_table
from arena_games.openspiel_table import FEW, Position, Table, replay

# Games whose text shows all that decides the future, apart from whose turn it is and the number of moves made.
_SHOWN_IN_FULL = frozenset(
    {"markov_soccer", "oshi_zumo", "goofspiel", "laser_tag"}
    | {"breakthrough", "clobber", "connect_four", "hex", "mnk", "nim", "othello", "pig", "tic_tac_toe"}
)
_SAMPLE = 50_000  # joint actions on which the merging of such a game is checked
_NO_LIMIT = 10**8
_TRIALS = 20  # of random play, for each of a few limits on moves
_NEGLIGIBLE = 1e-12  # the chance that a round under a discount reaches the limit on moves


def openspiel(
    rng: np.random.Generator,
    *,
    game: str = "markov_soccer",
    rounds: bool = False,
    deadline: arena.Count | None = None,
    discount: arena.Probability | None = None,
    features: bool = False,
    merge: Literal["auto", "text", "never"] = "auto",
    max_states: arena.Count = 200_000,
) -> arena.Game:
    """A two-player zero-sum game from OpenSpiel, played in turns or with simultaneous moves.

    Needs Arena's extra `openspiel`. In a game of turns, the side that waits has one action, and the
    game's end is the END of a round. A game of simultaneous moves restarts when it ends, unless `rounds` is set.
    If `game` sets a `horizon`, the number of moves made is part of the state. If it does not, a game whose
    states are merged is played without OpenSpiel's default limit on moves, unless it pays at that limit, as
    oshi_zumo does. A shorter `deadline` then takes the limit's place, and a discount that all but surely ends a round
    first removes it. The events are `wins_for`, `wins_against` and `draws`, unless states are merged in a game that
    pays before its end. The last 32 tables are kept in the cache folder.

    game         An OpenSpiel game string, such as "oshi_zumo(coins=6,size=1)".
    rounds       Make the end of a game of simultaneous moves an END, so that a round has OpenSpiel's value.
    deadline     Restart after this many steps. A game that pays at its default limit on moves then pays here.
    discount     Restart with probability 1 − discount after each step.
    features     Give agents the first player's observation tensor, as the state's features.
    merge        Which histories are one state: those with the same "text", or "never" any. "auto" merges only
                 in games whose text is known to hide nothing, such as markov_soccer, nim and tic_tac_toe.
    max_states   Give up on a game with more states than this.
    """
    source, parameters = _load(game)
    if features and not source.get_type().provides_observation_tensor:
        raise arena.InputError(f"{game} has no observation tensor. Leave out features")
    trusted = merge == "auto" and parameters["name"] in _SHOWN_IN_FULL
    by_text = trusted or merge == "text"
    timed = parameters.get("horizon", -1) >= 0
    limit = None  # on moves, if it must be kept
    if by_text and "horizon" not in parameters and (default := source.get_parameters().get("horizon")):
        source, _ = _load(game, horizon=_NO_LIMIT)
        is_reached = default > 0 and (discount is None or discount**default > _NEGLIGIBLE)
        if is_reached and _pays_at_limit(game, source):
            limit = min(default, deadline or default)
    in_turns = source.get_type().dynamics.name == "SEQUENTIAL"
    over = arena.END if rounds or in_turns else arena.RESTART
    new_table = partial(Table, source, over, by_text=by_text, timed=timed, max_states=max_states)

    def tabulate() -> arena.Game:
        if not in_turns and source.num_distinct_actions() >= 4 * FEW:
            new_table().check_size()
        table = new_table()
        rule = table.rule if limit is None else cache(table.rule)
        result = table.game(rule, name=game, features=features)
        table.check_merges(_SAMPLE if trusted and not timed else np.inf)
        if limit is not None and table.can_last(rule, limit):
            result = table.game(table.counting(rule, limit, _paid_at_limit(game, table)), name=game, features=features)
        return result

    key = repr((_versions(), game, over, limit, features, merge, max_states))
    tabulated = arena.cached_game(key, tabulate)
    if deadline is None and discount in (None, 1):  # the caller may still give it a clock
        return tabulated
    return tabulated.with_protocol(deadline=deadline, discount=discount)


def _versions() -> str:
    """Of OpenSpiel, and of the code that reads it."""
    code = b"".join(Path(file).read_bytes() for file in (__file__, openspiel_table.__file__))
    return f"{version('open_spiel')} {hashlib.sha256(code).hexdigest()}"


def _load(game: str, **overrides: int) -> tuple[Any, dict[str, Any]]:
    """The OpenSpiel game, if it is of a kind that Arena plays, and the parameters that the string sets."""
    try:
        import pyspiel
    except ImportError:
        raise arena.InputError(
            'OpenSpiel is not installed. In a clone of Arena, run: pip install ".[openspiel]"'
        ) from None
    kind = pyspiel.GameType
    known = [
        t.short_name for t in pyspiel.registered_games() if t.information != kind.Information.IMPERFECT_INFORMATION
    ]
    try:
        parameters = pyspiel.game_parameters_from_string("".join(game.split(" ")))
        if (name := parameters.get("name", "")) not in pyspiel.registered_names():
            raise arena.InputError(f'OpenSpiel has no game "{name}". {arena.suggest(name, known)}')
        source = pyspiel.load_game(name, {k: v for k, v in parameters.items() if k != "name"} | overrides)
    except (pyspiel.SpielError, ValueError, IndexError) as error:
        raise arena.InputError(str(error) if isinstance(error, arena.InputError) else f"{game}: {error}") from None
    facts = source.get_type()
    hint = f", but {name}(zero_sum=True) is" if "zero_sum" in source.get_parameters() else ""
    for broken, fault in (
        (facts.information == kind.Information.IMPERFECT_INFORMATION, "has hidden information"),
        (source.num_players() != 2, f"has {source.num_players()} players"),
        (facts.dynamics == kind.Dynamics.MEAN_FIELD, "is a mean-field game"),
        (facts.utility != kind.Utility.ZERO_SUM, f"is not zero-sum{hint}"),
        (facts.chance_mode == kind.ChanceMode.SAMPLED_STOCHASTIC, "does not list its chance outcomes"),
    ):
        if broken:
            raise arena.InputError(
                f"{game} {fault}. Arena plays two-player zero-sum games in which both sides see the state"
            )
    return source, parameters


def _pays_at_limit(game: str, unlimited: Any) -> bool:
    """Whether OpenSpiel pays for a game that its `horizon` cuts short, by a trial of random play."""
    rng = np.random.default_rng(0)
    for horizon in range(2, 8):
        limited, _ = _load(game, horizon=horizon)
        for _trial in range(_TRIALS):
            state = limited.new_initial_state()
            while not state.is_terminal():
                if state.is_simultaneous_node():
                    state.apply_actions([rng.choice(state.legal_actions(player) or [-1]) for player in (0, 1)])
                else:
                    state.apply_action(rng.choice(state.legal_actions()))
            going_on = replay(unlimited, state.history())
            if not going_on.is_terminal() and going_on.player_return(0) != state.player_return(0):
                return True
    return False


def _paid_at_limit(game: str, table: Table) -> dict[Position, arena.Transition]:
    """For each position, the ending that follows if the last move allowed has led to it."""
    limited = cache(lambda horizon: _load(game, horizon=horizon)[0])
    endings = {}
    for position, node in table.nodes.items():
        state = replay(limited(node.moves_made), node.first.history())
        if not state.is_terminal():
            raise arena.InputError(f"{game} pays at its limit on moves. Set that limit, as in {game}(horizon=20)")
        reward = state.player_return(0) - node.first.player_return(0)
        endings[position] = arena.Transition(table.over, reward, 1.0, table.events(state))
    return endings
