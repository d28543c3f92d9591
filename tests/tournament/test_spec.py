import re
import tomllib

import numpy as np
import pytest

import arena
from arena.tournament.preflight import prepare
from arena.tournament.spec import read_spec
from commands import ROOT, arena_command, write
from game_oracles import KNOWN

CLEAN = 'horizon = 1_000\ngames = ["random"]\nagents = ["psrl-zsg", { use = "minimax-q", explore = 0.05 }]\n'


def manifest(text):
    write("spec.toml", "").write_bytes(text.encode())
    return prepare(read_spec("spec.toml")).manifest


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        "# A title\n\n" + CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("1_000", "1e3"),
        CLEAN.replace("1_000", '"1000"'),
        CLEAN.replace("1_000", '"1e3"'),
        CLEAN.replace("psrl-zsg", "PSRL-ZSG").replace("minimax-q", "Minimax_Q"),
        CLEAN.replace("horizon", "Horizon").replace("use", "USE").replace("explore", "Explore"),
        CLEAN.replace('["random"]', '"random"'),
        CLEAN.partition("agents")[0] + '[[agents]]\nuse = "psrl-zsg"\n[[agents]]\nuse = "minimax-q"\nexplore = 5e-2',
    ],
)
def test_a_spec_as_people_type_it_is_the_same_tournament(here, text):
    typed = manifest(text)
    clean = manifest(CLEAN)
    assert list(typed.schedule()) == list(clean.schedule())
    assert [player.label for player in typed.players] == ["psrl-zsg", "minimax-q(explore=0.05)"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("explore", "explor", 'spec.toml: agents[1]: minimax-q has no parameter "explor". Did you mean "explore"?'),
        ("0.05", "5", "agents[1]: minimax-q: explore is 5, but should be less than or equal to 1"),
        ("0.05", "true", "explore is true, but should be a number"),
        ("0.05", "nan", "explore is nan"),
        ("0.05", ".05", "Invalid value (at line 3, column 54)"),
        ("psrl-zsg", "psrl-zgs", 'agents[0]: there is no agent "psrl-zgs". Did you mean "psrl-zsg"?'),
        ("psrl-zsg", "soccer", '"soccer" is one of the games, not of the agents'),
        ('"psrl-zsg"', "“psrl-zsg”", "    agents = [“psrl-zsg”"),
        ('"psrl-zsg"', "psrl-zsg", 'with text in straight "quotes"'),
        ('"psrl-zsg"', '"ucsg", "UCSG"', 'agents[1]: the label "ucsg" is already used by agents[0]'),
        ('"psrl-zsg"', '"mine.py:Mine"', "there is no file"),
        ('"psrl-zsg"', '"mine.py"', 'as in "mine.py:MyAgent"'),
        ('"psrl-zsg"', '{ name = "ucsg" }', 'lacks "use", which names the plugin, as in use = "ucsg"'),
        ('"psrl-zsg"', '{ use = "fixed", action = 3 }', "agents[0], on random: fixed(action=3): there is no action 3"),
        ('"psrl-zsg", ', "", "the one agent has no rival"),
        ("horizon = 1_000", "", '"horizon", the number of steps in a match, is missing'),
        ("horizon", "horizont", 'no key "horizont". Did you mean "horizon"?'),
        ("1_000", "1,000", "numbers as 100_000"),
        ("1_000", "10.5", "horizon is 10.5, but should be a valid integer"),
        ("1_000", "0", "horizon is 0, but should be greater than or equal to 1"),
        ("1_000", "1e15", "should be less than or equal to 1000000000000"),
        ("1_000", "1\nself_play = True", "true or false\n    self_play = True"),
        ("1_000", "1\nrepetitions = 1e9", "2 pairings with 1,000,000,000 repetitions make 2,000,000,000 matches"),
        pytest.param("0.05", "[" * 5000 + "]" * 5000, "nested more than 40 deep", id="deep lists"),
        pytest.param("0.05", "[" * 200 + "]" * 200, "nested more than 40 deep", id="lists that tomllib reads"),
        pytest.param("explore", "a." * 1200 + "a", "nested more than 40 deep", id="deep keys"),
        pytest.param("1_000", "9" * 6000, "more than 300 digits", id="long number"),
        pytest.param("1_000", "0x" + "f" * 6000, "more than 300 digits", id="long hexadecimal number"),
        pytest.param('"random"', f'"random,states={"9" * 6000}"', "games[0]: a whole number", id="long in text"),
        pytest.param('"random"', f'"random,states={"[" * 5000}"', "games[0]: lists and tables", id="deep in text"),
        ("explore = 0.05", "seed = 1", '"seed" belongs at the top of the spec'),
        ("explore = 0.05", "sweep = { explore = 0.1 }", "sweep: explore must be a list"),
        (
            "explore = 0.05",
            "sweep = {" + ",".join(f"p{i} = [1, 2, 3, 4]" for i in range(15)) + "}",
            "1,073,741,824 more",
        ),
        ('"random"', '{ use = "random", states = 1e6 }', "games[0]: a game of 1,000,000 states"),
        ('"random"', '{ use = "random", seats = "second" }', "seats is 'second', but should be 'both' or 'first'"),
        ('"random"', '{ use = "matrix" }', 'matrix needs the parameter "payoffs"'),
        ('"random"', f"'{KNOWN / 'big-match.json'}'", "is 1 from state 1 but 0 from state 2"),
    ],
)
def test_a_bad_spec_is_refused_with_the_place_and_the_cause(here, old, new, message):
    with pytest.raises(arena.InputError, match=re.escape(message)):
        manifest(CLEAN.replace(old, new))


def test_the_command_refuses_before_it_writes_anything(here):
    done = arena_command("tournament", write("spec.toml", CLEAN.replace("explore", "explor")), code=2)
    assert done.stderr == 'spec.toml: agents[1]: minimax-q has no parameter "explor". Did you mean "explore"?\n'
    assert [path.name for path in here.iterdir()] == ["spec.toml"]


def test_a_sweep_gives_one_labelled_entry_for_each_combination():
    agents = [
        {"use": "minimax-q", "sweep": {"explore": [0.05, 0.2], "criterion": ["average", "discounted"]}},
        {"use": "ucsg", "name": "u", "sweep": {"delta": np.array([0.1, 0.2])}},
    ]
    spec = read_spec({"horizon": 10, "games": [{"use": "random", "sweep": {"states": [2, 3]}}], "agents": agents})
    assert [listed.entry.label for listed in spec.games + spec.agents] == [
        *("random(states=2)", "random(states=3)"),
        *(f"minimax-q(explore={e}, criterion={c})" for e in (0.05, 0.2) for c in ("average", "discounted")),
        *("u(delta=0.1)", "u(delta=0.2)"),
    ]
    assert tomllib.loads(spec.text)["agents"][4] == {"use": "ucsg", "name": "u(delta=0.1)", "delta": 0.1}


def test_a_game_that_ignores_its_seed_is_refused():
    def loose(rng):
        return arena.Game(np.random.default_rng().random((1, 2, 2)), np.ones((1, 2, 2, 1)))

    with pytest.raises(arena.InputError, match="different game each time"):
        prepare(read_spec({"horizon": 10, "games": [loose], "agents": ["uniform", "ucsg"]}))


@pytest.mark.parametrize("path", sorted((ROOT / "tournaments").glob("*.toml")), ids=lambda path: path.stem)
def test_the_shipped_specs_are_valid(path):
    assert prepare(read_spec(path)).manifest.count() > 0
