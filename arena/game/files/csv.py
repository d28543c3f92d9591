"""Games in CSV or TSV: a table with one row for each transition. A file without such a header is a grid."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from arena.arrays import Floats, Ints, Mask, joint_legal
from arena.errors import InputError, suggest
from arena.game.checks import END_STATE, SUM_TOLERANCE, TransitionList
from arena.game.files.fields import other_sum, tidy
from arena.game.files.grid import read_grid
from arena.game.files.numbers import (
    decimal_marks,
    infinity,
    number_reader,
    parse_lone_number,
    parse_noise,
    parse_number,
    unrounded,
)
from arena.game.files.sheet import Column, Sheet, check_notes, find_header, loose_spelling, parse_truth, read_sheet
from arena.game.model import FileDetails, Game
from arena.limits import check_game_size
from arena.text import read_text

_LABELLED = (("state", "next_state"), ("action",), ("opponent_action",))
_Spelling = Callable[[str], str]  # labels with one spelling name one thing


def read(path: Path) -> Game:
    """The game in a .csv or .tsv file."""
    text = read_text(path)
    if (header := find_header(text)) is None:
        return read_grid(text, path.stem)
    sheet = read_sheet(text, *header)

    def build(spelling: _Spelling) -> Game:
        return _Table(sheet, spelling).game(path.stem)

    # "Left" and "left" may be a slip, or two things. Take the reading that makes a whole game.
    clashes = [_clash([text for name in names for text in sheet.columns[name].texts]) for names in _LABELLED]
    if not any(clashes):
        return build(tidy)
    try:
        loose = build(loose_spelling)
    except InputError:
        return build(tidy)
    if clashes[0]:
        try:
            build(tidy)
        except InputError:
            return loose
        raise InputError(f"{clashes[0]} could be one state or two. Spell them alike, or rename one")
    return loose


def _clash(labels: list[str]) -> str | None:
    """Two labels that differ only in how they are typed."""
    seen: dict[str, str] = {}
    for label in map(tidy, labels):
        if (other := seen.setdefault(loose_spelling(label), label)) != label:
            return f'"{other}" and "{label}"'
    return None


class _Labels:
    """Numbers a column's labels: in numerical order if all are whole numbers, else in order of appearance."""

    def __init__(self, column: Column, spelling: _Spelling) -> None:
        shown: dict[str, str] = {}
        for text in column.texts:
            shown.setdefault(spelling(text), tidy(text))
        keys = list(shown)
        if all(re.fullmatch(r"-?\d{1,18}", loose_spelling(key)) for key in keys):
            keys.sort(key=lambda key: int(loose_spelling(key)))
            if len({loose_spelling(key) for key in keys}) == len(keys):
                shown = {key: label.removesuffix(".0") for key, label in shown.items()}
        self.spelling = spelling
        self.labels = [shown[key] for key in keys]
        self.numbers = {key: number for number, key in enumerate(keys)}
        self.codes: Ints = np.array(column.convert(self.number))[column.codes]

    def number(self, text: str) -> int:
        if (number := self.numbers.get(self.spelling(text))) is None:
            known = [label[:40] for label in self.labels[:1000]]
            raise InputError(f'the state "{text[:40]}" has no rows of its own. {suggest(text[:40], known)}')
        return number


class _Actions:
    """One player's actions. Where states mostly name their own, each state's are numbered from 0."""

    def __init__(self, named: _Labels, states: Ints) -> None:
        self.labels: list[str] | None = named.labels
        self.own: tuple[tuple[str, ...], ...] | None = None
        self.codes = named.codes
        self.count = len(named.labels)
        pairs, places = np.unique(states * self.count + self.codes, return_inverse=True)
        counts = np.bincount(pairs // self.count)
        if self.count > 2 * counts.max():
            ends = np.cumsum(counts)
            parts = np.split(pairs % self.count, ends[:-1])
            self.labels = None
            self.own = tuple(tuple(named.labels[code] for code in part) for part in parts)
            self.codes = places - (ends - counts)[states]
            self.count = int(counts.max())

    def label(self, state: int, action: int) -> str:
        return (self.own[state] if self.own else self.labels or ())[action]


class _Table:
    """The rows with their labels numbered, and the checks that can name a line."""

    def __init__(self, sheet: Sheet, spelling: _Spelling) -> None:
        self.sheet = sheet
        self.lines = sheet.lines
        self.states, actions, replies = (_Labels(sheet.columns[names[0]], spelling) for names in _LABELLED)
        known = {loose_spelling(label) for label in self.states.labels} if sheet.others else set()
        for column in sheet.others:
            check_notes(column, known)
        self.actions = _Actions(actions, self.states.codes)
        self.replies = _Actions(replies, self.states.codes)
        self.shape = (len(self.states.labels), self.actions.count, self.replies.count)
        check_game_size(*self.shape, len(self.lines))
        self.rows = np.ravel_multi_index((self.states.codes, self.actions.codes, self.replies.codes), self.shape)
        self.targets = self._targets()

    def game(self, name: str) -> Game:
        probabilities, rewards = self._numbers()
        present = np.zeros(self.shape, dtype=np.bool_)
        present.flat[self.rows] = True
        legal = np.any(present, axis=2)
        opponent_legal = np.any(present, axis=1)
        self._check_comments()
        self._check_missing(joint_legal(legal, opponent_legal) & ~present)
        listed = unrounded(TransitionList(self.rows, self.targets, probabilities, rewards))
        self._check_sums(listed)
        start = self._setting("start", self.states.number)
        doubt = None
        if start is None and (first := self.states.codes[0]):
            doubt = (
                f"play could start in state {self.states.labels[0]}, which has the lowest number, or in state "
                f"{self.states.labels[first]}, which is in the first row. Add a column start that names the state"
            )
        skipped = tuple(column.name for column in self.sheet.others)
        return Game(
            listed.mean(rewards, self.shape),
            listed,
            start=start or 0,
            legal=legal,
            opponent_legal=opponent_legal,
            deadline=self._setting("deadline", parse_lone_number),
            discount=self._setting("discount", lambda text: parse_number(text, "," if "," in text else ".")),
            noise=self._setting("noise", parse_noise),
            reward_range=self._setting("reward_range", _parse_range),
            name=name,
            state_labels=self.states.labels,
            action_labels=self.actions.labels,
            opponent_action_labels=self.replies.labels,
            file_details=FileDetails(skipped, doubt, self.actions.own, self.replies.own),
        )

    def _targets(self) -> Ints:
        """Each row's next state. That of a row that is `done` is END, whatever it says."""
        column = self.sheet.columns["next_state"]
        going = np.ones(len(self.lines), np.bool_)
        if done := self.sheet.columns.get("done"):
            going = ~np.array(done.convert(parse_truth))[done.codes]
        used = {column.texts[code] for code in np.unique(column.codes[going])}

        def target(text: str) -> int:
            ends = text not in used or (text == "END" and self.states.spelling(text) not in self.states.numbers)
            return END_STATE if ends else self.states.number(text)

        return np.where(going, np.array(column.convert(target))[column.codes], END_STATE)

    def _numbers(self) -> tuple[Floats, Floats]:
        """Each row's probability and reward."""
        columns = self.sheet.columns
        probability = columns["probability"]
        paid = [columns[name] for name in ("reward", "opponent_reward") if name in columns]
        marks = decimal_marks(probability.texts, largest=1).union(*(decimal_marks(column.texts) for column in paid))
        number = number_reader(marks, self.sheet.delimiter)

        def chance(text: str) -> float:
            if not 0 <= (value := number(text)) <= 1 + SUM_TOLERANCE:
                raise InputError(f"{text} is not between 0 and 1")
            return value

        chances = np.array(probability.convert(chance))[probability.codes]
        rewards, *theirs = (
            np.array(column.convert(lambda text: infinity(text) or number(text)))[column.codes] for column in paid
        )
        ends = (self.targets == END_STATE).any()
        allowed = np.isfinite(rewards)
        if theirs and allowed.any() and (odd := other_sum(rewards[allowed], theirs[0][allowed], 0.0 if ends else None)):
            sums = (rewards[allowed] + theirs[0][allowed])[list(odd)]
            lines = self.lines[allowed]
            other = "after a round's end" if ends else f"on line {lines[odd[1]]}"
            raise InputError(
                f"line {lines[odd[0]]}: the game is not constant-sum: reward and opponent_reward add up to "
                f"{sums[0]:.15g}, but to {0 if ends else sums[1]:.15g} {other}"
            )
        return chances, rewards

    def _setting(self, name: str, parse: Callable[[str], Any]) -> Any:
        """The one value of an optional column, which may be written once or on every row."""
        if (column := self.sheet.columns.get(name)) is None:
            return None
        values = set(column.convert(lambda text: parse(text) if text else None)) - {None}
        if len(values) > 1:
            texts = " and ".join(f'"{text[:40]}"' for text in [text for text in column.texts if text][:2])
            raise InputError(f"the column {name} must hold one value for the whole game, but has {texts}")
        return values.pop() if values else None

    def _check_comments(self) -> None:
        """A whole row that was commented out would otherwise pass for a state that nothing leads to."""
        marked = np.array([label.startswith("#") for label in self.states.labels])
        marked[self.targets[self.targets != END_STATE]] = False
        if (rows := marked[self.states.codes]).any():
            raise InputError(f"line {self.lines[rows][0]}: the row could be a comment or a state. Delete it, or its #")

    def _check_missing(self, missing: Mask) -> None:
        if missing.any():
            row = int(np.argmax(missing))
            beside = self.lines[self.rows // self.shape[2] == row // self.shape[2]][0]
            raise InputError(
                f"line {beside}: {self._place(row)}: the row is missing; "
                "each of a state's actions must meet each of its opponent actions"
            )

    def _check_sums(self, listed: TransitionList) -> None:
        totals = np.bincount(self.rows, listed.weights)[self.rows]
        if (off := np.abs(totals - 1) > SUM_TOLERANCE).any():
            first = int(np.argmax(off))
            group = np.flatnonzero(self.rows == self.rows[first])
            lines = self.lines[group]
            seen = dict[tuple[int, float], int]()
            for k, line in zip(group, lines, strict=True) if totals[first] > 1 else ():
                if (earlier := seen.setdefault((self.targets[k], listed.weights[k]), line)) != line:
                    raise InputError(
                        f"line {line}: {self._place(self.rows[k])}: duplicates line {earlier}, "
                        f"so that the probabilities sum to {totals[first]:.9g}"
                    )
            named = ", ".join(map(str, lines[:6])) + (", ..." if len(lines) > 6 else "")
            raise InputError(
                f"line{'s' if len(lines) > 1 else ''} {named}: {self._place(self.rows[first])}: "
                f"probabilities sum to {totals[first]:.9g}, not 1"
            )

    def _place(self, row: int) -> str:
        s, a, b = map(int, np.unravel_index(row, self.shape))
        return f"state {self.states.labels[s]}, actions ({self.actions.label(s, a)}, {self.replies.label(s, b)})"


def _parse_range(text: str) -> tuple[float, ...]:
    if len(ends := text.casefold().split(" to ")) != 2:
        raise InputError(f'"{text[:40]}" is not a range. Write it as "0 to 1"')
    return tuple(parse_lone_number(end.strip()) for end in ends)
