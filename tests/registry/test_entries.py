import re
from pathlib import Path

import numpy as np
import pytest

import arena
from arena.registry.entries import resolve
from commands import write

HEAD = "from __future__ import annotations\nimport arena, dataclasses\n"
ACT = "    def act(self, state): return 0\n"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("class Mine(arena.Agent): pass", "Mine does not define act"),
        ("class Mine: pass", "Mine is not an agent"),
        ("class Mien(arena.PolicyAgent): pass", 'does not define "Mine". Did you mean "Mien"?'),
        ("class Mine(arena.PolicyAgent):\n" + ACT, "its act would never be called"),
        ("class Mine(arena.PolicyAgent): sees = 'policy'", "sees is 'policy'; it must be a set out of"),
        ("class Mine(arena.PolicyAgent):\n    def __init__(self, seat, x=1): pass", 'Put `*,` before "x"'),
        ("class Mine(arena.PolicyAgent):\n    def __init__(self): pass", "must take `seat` as its first argument"),
        (
            "class Mine(arena.PolicyAgent):\n    def __init__(self, seat, *, horizon=1): pass",
            "specs keep for themselves",
        ),
        ("class Mine(arena.PolicyAgent):\n    def __init__(self, seat, *, x: Nope = 1): pass", "'Nope' is not defined"),
        (
            "class Mine(arena.PolicyAgent):\n    def __init__(self, seat, *, x: list[int]): pass",
            "x is 2, but should be a valid list",
        ),
        ("class Mine(arena.PolicyAgent): policy = [[1, 0]]", "defines its own `policy`"),
        ("class Mine(arena.Agent):\n    def plan(self, history): pass\n" + ACT, "its plan would never be called"),
        ("@dataclasses.dataclass\nclass Mine(arena.Agent):\n    x: int = 1\n" + ACT, "A dataclass begins with"),
        ("class Mine(", "SyntaxError"),
        ("\n\n1 / 0", 'mine.py", line 5'),
    ],
)
def test_a_malformed_plugin_is_explained(here, source, message):
    write("mine.py", HEAD + source)
    with pytest.raises(arena.InputError, match=re.escape(message)):
        resolve("agent", "mine.py:Mine,x=2", Path())


class Base(arena.PolicyAgent):
    def __init__(self, seat, *, rate: float = 1.0, items: list[int] = ()):
        super().__init__(seat)
        self.rate = rate
        self.items = items


class Derived(Base):
    def __init__(self, seat, *, extra: np.ndarray | None = None, **options):
        super().__init__(seat, **options)
        self.items.append(len(extra))


def test_parameters_pass_through_kwargs_and_each_match_gets_its_own_copy():
    entry = resolve("agent", {"use": Derived, "rate": np.int64(2), "items": [1], "extra": np.zeros(3)}, Path())
    for _ in range(2):
        agent = arena.play("random", entry, "uniform", horizon=1).agent
        assert (agent.items, repr(agent.rate)) == ([1, 3], "2.0")


@pytest.mark.parametrize(
    "text",
    [
        "minimax-q,criterion=average,explore=0.1",
        'minimax-q, criterion="Average", explore=1e-1',
        '{use = "minimax-q", criterion = "average", explore = 0.1}',
    ],
)
def test_an_entry_can_be_typed_on_one_line(text):
    parameters = resolve("agent", text, Path()).parameters
    assert (parameters["criterion"], parameters["explore"]) == ("average", 0.1)


def test_two_folders_can_each_have_a_helper_of_the_same_name(here):
    for action in (0, 1):
        write(f"lab{action}/helper.py", f"ACTION = {action}")
        write(
            f"lab{action}/mine.py",
            HEAD + "import helper\nclass Mine(arena.Agent):\n" + ACT.replace("0", "helper.ACTION"),
        )
    outcome = arena.play("matrix,payoffs=[[1,2],[3,4]]", "lab0/mine.py:Mine", "lab1/mine.py:Mine", horizon=3)
    assert outcome.average_reward == 2


def test_a_game_can_come_from_a_file(here):
    write("mine.py", HEAD + "def coin(rng, *, stake: float = 1):\n    return arena.Game([[[stake]]], [[[[1]]]])")
    assert arena.solve({"use": "mine.py:coin", "stake": 4}).value == 4


def test_sentinels_dataclasses_and_hints_for_type_checkers_work(here):
    source = """
from typing import TYPE_CHECKING
if TYPE_CHECKING:
    from arena import Seat
UNSET = object()

@dataclasses.dataclass
class Mine(arena.Agent):
    seat: Seat
    _: dataclasses.KW_ONLY
    rate: float = 0.5
    mark: object = UNSET
    log: list = dataclasses.field(default_factory=list)

    def act(self, state):
        self.log.append(self.mark is UNSET)
        return 0
"""
    write("mine.py", HEAD + source)
    agent = arena.play("random", "mine.py:Mine,rate=1", "uniform", horizon=2).agent
    assert (agent.log, repr(agent.rate)) == ([True, True], "1.0")


def test_a_plugin_that_raises_before_play_is_bad_input(here):
    source = (
        "class Mine(arena.PolicyAgent):\n    @classmethod\n    def check(cls, *_): assert False\ndef game(rng): {}[1]"
    )
    write("mine.py", HEAD + source)
    with pytest.raises(arena.InputError, match="its check raised AssertionError"):
        arena.play("random", "mine.py:Mine", "uniform")
    with pytest.raises(arena.InputError, match=r"(?s)game raised KeyError.*line 6"):
        arena.solve("mine.py:game")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("random,deadline=8,noise=bernoulli", (8, None, "bernoulli")),
        ("random,noise=Bernoulli,discount=0.9", (None, 0.9, "bernoulli")),
        ("random,noise=0.5,deadline=1e1,name=mine", (10, None, 0.5)),
    ],
)
def test_a_clock_and_noise_are_read_beside_a_word_without_quotes(text, expected):
    game = arena.make_game(text)
    assert (game.deadline, game.discount, game.noise) == expected
