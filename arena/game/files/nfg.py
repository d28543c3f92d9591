"""Gambit's strategic-form files, in their payoff and outcome versions."""

import re
from collections import Counter
from itertools import count
from pathlib import Path
from typing import NoReturn

import numpy as np

from arena.arrays import Floats, Ints
from arena.errors import InputError
from arena.game.files.fields import other_sum
from arena.game.files.numbers import parse_number
from arena.game.model import Game
from arena.limits import check_game_size
from arena.text import read_text

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"|[{}"]|[^\s{},"]+', re.DOTALL)


def read(path: Path) -> Game:
    """The two-player constant-sum game in a .nfg file. The rewards are the first player's payoffs."""
    tokens = _Tokens(read_text(path))
    for allowed in (("NFG",), ("1",), ("R", "D")):
        if tokens.take('the header "NFG 1 R"').upper() not in allowed:
            tokens.refuse('the header "NFG 1 R"')
    title = tokens.text("the title")
    if len(players := tokens.texts("a player's name")) != 2:
        tokens.fail(f"the game has {len(players)} players, but Arena plays games of two")
    actions, opponent_actions = _strategies(tokens)
    if tokens.peek().startswith('"'):
        tokens.text("a comment")
    shape = (len(actions), len(opponent_actions))
    payoffs, places = (_by_outcome if tokens.peek() == "{" else _by_payoff)(tokens, shape[0] * shape[1])
    if tokens.peek():
        tokens.take("")
        tokens.refuse(f"the end of a {shape[0]}x{shape[1]} game")
    if odd := other_sum(payoffs[:, 0], payoffs[:, 1]):
        cells = [f"({actions[cell % shape[0]]}, {opponent_actions[cell // shape[0]]})" for cell in odd]
        sums = payoffs[list(odd)].sum(axis=1)
        tokens.fail(
            f"the game is not constant-sum: the payoffs of {cells[0]} add up to {sums[0]:.15g}, "
            f"but those of {cells[1]} to {sums[1]:.15g}",
            int(places[odd[0]]),
        )
    return Game(
        payoffs[:, 0].reshape((1, *shape), order="F"),  # the first player's strategy varies fastest
        np.ones((1, *shape, 1)),
        name=title or path.stem,
        action_labels=actions,
        opponent_action_labels=opponent_actions,
    )


class _Tokens:
    """Braces, quoted texts and words, one at a time."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._matches = _TOKEN.finditer(source)
        self._next = next(self._matches, None)
        self.place = 0
        self._last = ""

    def peek(self) -> str:
        return self._next[0] if self._next else ""

    def take(self, wanted: str) -> str:
        if self._next is None:
            self.fail(f"the file ends before {wanted}")
        self.place = self._next.start()
        self._last = self._next[0]
        self._next = next(self._matches, None)
        return self._last

    def expect(self, brace: str, purpose: str) -> None:
        if self.take(f'"{brace}" {purpose}') != brace:
            self.refuse(f'"{brace}" {purpose}')

    def text(self, wanted: str) -> str:
        token = self.take(wanted)
        if len(token) < 2 or token[0] != '"':
            self.refuse(f'{wanted} between two " marks')
        return re.sub(r'\\(["\\])', r"\1", token[1:-1])

    def texts(self, wanted: str) -> list[str]:
        self.expect("{", f"and {wanted}")
        texts = []
        while self.peek() != "}":
            texts.append(self.text(wanted))
        self.take("")
        return texts

    def number(self, wanted: str) -> float:
        token = self.take(wanted)
        try:
            return parse_number(token)
        except InputError:
            self.refuse(wanted)

    def whole(self, wanted: str, low: int, high: float) -> int:
        number = self.number(wanted)
        if not (low <= number <= high and number == int(number)):
            self.refuse(wanted)
        return int(number)

    def refuse(self, wanted: str) -> NoReturn:
        self.fail(f"expected {wanted}, but found {self._last[:40]}")

    def fail(self, cause: str, place: int | None = None) -> NoReturn:
        line = self._source.count("\n", 0, self.place if place is None else place) + 1
        raise InputError(f"line {line}: {cause}")


def _strategies(tokens: _Tokens) -> list[list[str]]:
    """Both players' strategies. As in Gambit, those without a name are numbered from 1."""
    tokens.expect("{", "and the strategies")
    if tokens.peek() == "{":
        names = [tokens.texts("a strategy's name") for _ in range(2)]
        if not all(names):
            tokens.fail("a player has no strategies")
        check_game_size(1, len(names[0]), len(names[1]))
    else:
        counts = [tokens.whole("a number of strategies", 1, 1e15) for _ in range(2)]
        check_game_size(1, counts[0], counts[1])
        names = [[""] * size for size in counts]
    tokens.expect("}", "after two players' strategies")
    return [_distinct([name or str(number) for number, name in enumerate(side, 1)]) for side in names]


def _distinct(names: list[str]) -> list[str]:
    """Names that are used more than once become name_1, name_2 and so on."""
    uses = Counter(names)
    fresh = {
        name: filter(lambda label: label not in uses, map(f"{name}_".__add__, map(str, count(1)))) for name in uses
    }
    return [name if uses[name] == 1 else next(fresh[name]) for name in names]


def _by_payoff(tokens: _Tokens, cells: int) -> tuple[Floats, Ints]:
    """Each cell's two payoffs, and where they were written."""
    payoffs = np.empty((cells, 2))
    places = np.empty(cells, np.int64)
    for cell in range(cells):
        payoffs[cell] = [tokens.number(f"payoff {2 * cell + k} of {2 * cells}") for k in (1, 2)]
        places[cell] = tokens.place
    return payoffs, places


def _by_outcome(tokens: _Tokens, cells: int) -> tuple[Floats, Ints]:
    """The same, from a list of outcomes and each cell's number in it. Outcome 0 pays nothing."""
    outcomes = [[0.0, 0.0]]
    written = [0]
    tokens.take("")
    while tokens.peek() != "}":
        tokens.expect("{", "and an outcome")
        tokens.text("the outcome's name")
        outcomes.append([tokens.number("a payoff") for _ in range(2)])
        written.append(tokens.place)
        tokens.expect("}", "after two payoffs (decimals take a point)")
    tokens.take("")
    last = len(outcomes) - 1
    chosen = np.empty(cells, np.int64)
    places = np.empty(cells, np.int64)
    for cell in range(cells):
        chosen[cell] = number = tokens.whole(f"an outcome from 0 to {last} for cell {cell + 1} of {cells}", 0, last)
        places[cell] = written[number] or tokens.place
    return np.array(outcomes)[chosen], places
