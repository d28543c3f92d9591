"""Turns the states of an OpenSpiel game into positions, and its moves into a rule."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

import arena

FEW = 4  # actions a side, which are tried first to find out quickly whether a game of many is too large

_CHANCE = -1  # what OpenSpiel gives as the current player
_SIMULTANEOUS = -2
_EVENTS = {1: {"wins_for": 1}, 0: {"draws": 1}, -1: {"wins_against": 1}}  # by the sign of the first player's return


class Position(NamedTuple):
    """A state as agents see it, in `seat.states`."""

    text: str
    player: int  # who is to move: 0, 1, or −2 for both
    moves: int | None  # made so far, if there is a limit on them
    history: tuple[int, ...] | None  # if histories are not merged


class _Move(NamedTuple):
    number: int
    text: str

    def __str__(self) -> str:
        return self.text


_WAIT = _Move(-1, "wait")  # OpenSpiel's invalid action, which stands in for a player with no move


class _Node:
    """A position, with the first and the latest OpenSpiel state that were merged into it."""

    __slots__ = ("first", "latest", "moves_made", "position")

    def __init__(self, position: Position, first: Any, moves_made: int) -> None:
        self.position = position
        self.first = first
        self.latest = first
        self.moves_made = moves_made


_Outcomes = dict[tuple[Hashable, float, int | None], float]  # the chance of each next position, reward and result
_Rule = Callable[[Position, _Move, _Move], list[arena.Transition]]


def replay(source: Any, history: Sequence[int]) -> Any:
    """The state of a game after these actions, or after as many of them as it allows."""
    state = source.new_initial_state()
    while (made := len(state.history())) < len(history) and not state.is_terminal():
        if state.is_simultaneous_node():
            state.apply_actions(history[made : made + 2])
        else:
            state.apply_action(history[made])
    return state


class Table:
    """The positions of a game. `over` is what follows its end."""

    def __init__(self, source: Any, over: Hashable, *, by_text: bool, timed: bool, max_states: int) -> None:
        self.source = source
        self.over = over
        self.by_text = by_text
        self.timed = timed
        self.max_states = max_states
        self.nodes: dict[Any, _Node] = {}  # by position
        self.known_moves: tuple[dict[int, _Move], ...] = ({}, {})
        # Where rewards come during play, the histories of one position may differ in who is ahead.
        self.has_results = not by_text or source.get_type().reward_model.name == "TERMINAL"

    def game(self, rule: _Rule, *, name: str, features: bool) -> arena.Game:
        """The game of `rule`, or of the rule that `counting` makes of it."""
        return arena.game_from_rules(
            self.start(),
            rule,
            actions=lambda position: self.moves(self._state(position), 0),
            opponent_actions=lambda position: self.moves(self._state(position), 1),
            name=name,
            label=self.label,
            render=attrgetter("text"),
            state_features=(lambda position: self._state(position).observation_tensor(0)) if features else None,
        )

    def can_last(self, rule: _Rule, limit: int) -> bool:
        """Whether play can still be going on after this many moves."""
        following = {
            position: {
                outcome.state
                for move in self.moves(node.first, 0)
                for reply in self.moves(node.first, 1)
                for outcome in rule(position, move, reply)
            }
            - {self.over}
            for position, node in self.nodes.items()
        }
        layer = set(self.start())
        for _ in range(limit):
            previous = layer
            layer = set().union(*(following[position] for position in layer))
            if layer == previous:
                break
        return bool(layer)

    def counting(self, rule: _Rule, limit: int, endings: Mapping[Any, arena.Transition]) -> _Rule:
        """The rule with the moves made in each position. It ends at the limit, with that position's ending."""
        if len(self.nodes) * limit > self.max_states:
            raise arena.InputError(
                f"{self.source} pays at its limit of {limit:,} moves, so its {len(self.nodes):,} positions make up to "
                f"{len(self.nodes) * limit:,} states. Give it a deadline, set its horizon, or raise max_states"
            )

        def counted(position: Position, move: _Move, reply: _Move) -> list[arena.Transition]:
            made = (position.moves or 0) + 1
            outcomes = []
            for outcome in rule(Position(position.text, position.player, None, None), move, reply):
                after, reward, chance, _ = outcome
                if not isinstance(after, Position):
                    outcomes.append(outcome)
                elif made < limit:
                    outcomes.append(arena.Transition(Position(after.text, after.player, made, None), reward, chance))
                else:
                    outcomes.append(endings[after]._replace(reward=reward + endings[after].reward, probability=chance))
            return outcomes

        return counted

    def events(self, terminal: Any) -> dict[str, int] | None:
        """Who has won."""
        result = self._result(terminal)
        return None if result is None else _EVENTS[result]

    def start(self) -> dict[Hashable, float]:
        outcomes: _Outcomes = {}
        self._settle(self.source.new_initial_state(), 1.0, 0.0, 0, outcomes)
        start: dict[Hashable, float] = {}
        for (position, _, _), chance in outcomes.items():
            if position is self.over:
                raise arena.InputError(f"{self.source} can end before its first move")
            start[position] = start.get(position, 0.0) + chance
        return start

    def moves(self, state: Any, player: int) -> list[_Move]:
        known = self.known_moves[player]
        numbers = state.legal_actions(player)
        for number in numbers:
            if number not in known:
                known[number] = _Move(number, state.action_to_string(player, number).removeprefix(f"[P{player}]"))
        return [known[number] for number in numbers] or [_WAIT]

    def rule(self, position: Position, move: _Move, reply: _Move) -> list[arena.Transition]:
        node = self.nodes[position]
        return [
            arena.Transition(after, reward, chance, None if result is None else _EVENTS[result])
            for (after, reward, result), chance in self._step(node.first, node.moves_made, move, reply).items()
        ]

    def label(self, position: Position) -> str:
        if position.history is not None:
            return f"after {self._state(position).history_str()}" if position.history else "start"
        text = "/".join(line.strip() for line in position.text.strip().splitlines())
        return text if position.moves is None else f"{text} move {position.moves}"

    def check_size(self) -> None:
        """Refuse the game if the first few actions of each state already lead to too many states."""

        def few(player: int, position: Position) -> list[_Move]:
            try:
                arena.check_game_size(len(self.nodes), len(self.known_moves[0]), len(self.known_moves[1]))
            except arena.InputError as error:
                raise arena.InputError(f"{self.source} has at least {len(self.nodes):,} states, and {error}") from None
            return self.moves(self._state(position), player)[:FEW]

        arena.game_from_rules(
            self.start(), self.rule, actions=partial(few, 0), opponent_actions=partial(few, 1), label=id
        )

    def check_merges(self, most: float) -> None:
        """Refuse the game if two histories in one position differ in what can follow. Tries `most` joint actions."""
        for node in list(self.nodes.values()):
            if most > 0 and node.latest is not node.first:
                latest, first = (self._futures(state, node) for state in (node.latest, node.first))
                most -= len(first)
                if latest != first:
                    raise arena.InputError(
                        f'{self.source}: two states that both read "{self.label(node.position)}" have different '
                        'futures. Set merge = "never"'
                    )

    def _futures(self, state: Any, node: _Node) -> list[object]:
        steps = {
            (move, reply): self._step(state, node.moves_made, move, reply)
            for move in self.moves(state, 0)
            for reply in self.moves(state, 1)
        }
        return [
            (moves, [(after, round(reward, 9), chance) for (after, reward, _), chance in outcomes.items()])
            for moves, outcomes in steps.items()
        ]

    def _state(self, position: Position) -> Any:
        return (self.nodes.get(position) or self.nodes[position._replace(moves=None)]).first

    def _result(self, terminal: Any) -> int | None:
        total = terminal.player_return(0)
        return int(total > 0) - int(total < 0) if self.has_results else None

    def _step(self, state: Any, moves_made: int, move: _Move, reply: _Move) -> _Outcomes:
        if (player := state.current_player()) == _SIMULTANEOUS:
            after = state.clone()
            after.apply_actions((move.number, reply.number))
        else:
            after = state.child((reply if player else move).number)
        outcomes: _Outcomes = {}
        self._settle(after, 1.0, state.player_return(0), moves_made + 1, outcomes)
        return outcomes

    def _settle(self, state: Any, chance: float, so_far: float, moves_made: int, outcomes: _Outcomes) -> None:
        """Add what chance can make of a state before anyone moves again."""
        player = state.current_player()
        if player == _CHANCE:
            for action, probability in state.chance_outcomes():
                if probability > 0:
                    self._settle(state.child(action), chance * probability, so_far, moves_made, outcomes)
            return
        reward = state.player_return(0) - so_far
        if state.is_terminal():
            outcome = self.over, reward, self._result(state)
        else:
            history = None if self.by_text else tuple(state.history())
            key = (state.to_string(), player, moves_made if self.timed else None, history)  # quicker than a Position
            node = self.nodes.get(key) or self._add(Position(*key), state, moves_made)
            node.latest = state
            outcome = node.position, reward, None
        outcomes[outcome] = outcomes.get(outcome, 0.0) + chance

    def _add(self, position: Position, state: Any, moves_made: int) -> _Node:
        if len(self.nodes) == self.max_states:
            raise arena.InputError(
                f"{self.source} has more than {self.max_states:,} states. Make it smaller, or raise max_states"
            )
        return self.nodes.setdefault(position, _Node(position, state, moves_made))
