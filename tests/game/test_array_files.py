"""JSON and NPZ."""

import json
import re
import zipfile

import numpy as np
import pytest

import arena
from game_oracles import KNOWN, assert_same_game

DUEL = {"rewards": [[[3, 0], [0, 1]], [[2]]], "transitions": [[[[1, 0], [0, 1]], [[0, 1], [1, 0]]], [[[0.5, 0.5]]]]}


@pytest.fixture
def read_json(tmp_path):
    def read(document):
        text = document if isinstance(document, str) else json.dumps(DUEL | document, indent=1)
        (tmp_path / "duel.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
        return arena.read_game(tmp_path / "duel.json")

    return read


@pytest.fixture
def read_npz(tmp_path):
    def read(**arrays):
        np.savez_compressed(tmp_path / "duel.npz", **arrays)
        return arena.read_game(tmp_path / "duel.npz")

    return read


def test_states_may_differ_in_their_actions():
    game = arena.read_game(KNOWN / "period-three.json")
    assert game.legal.sum(axis=1).tolist() == game.opponent_legal.sum(axis=1).tolist() == [2, 3, 2]
    assert game.rewards[0].tolist() == [[3, -1, 0], [-2, 1, 0], [0, 0, 0]]


def test_json_takes_labels_sparse_rows_and_fractions(read_json):
    rows = [[[{"a": 1}, {"b": "100%"}], [{"b": 1}, [1, 0]]], [[{"a": "1/2", "b": "0,5"}]]]
    game = read_json(
        {"transitions": rows, "State Labels": ["a", "b"], "START": "b", "events": {"hits": DUEL["rewards"]}}
    )
    assert_same_game(game, read_json({"start": [0, 1]}))
    np.testing.assert_array_equal(game.events["hits"], game.rewards)
    assert game.name == "duel"


def test_json_probabilities_may_be_rounded(read_json):
    game = read_json({"rewards": [[[0]]] * 3, "transitions": [[[[0.333] * 3]]] * 3, "start": [0.167, 0.167, 0.667]})
    np.testing.assert_allclose(game.transitions, 1 / 3, rtol=1e-15)
    np.testing.assert_allclose(game.start, [1 / 6, 1 / 6, 2 / 3], rtol=1e-15)


def test_a_json_label_is_one_label_however_its_accent_is_encoded(read_json):
    document = {"rewards": [[[0]], [[1]]], "transitions": [[["cafe\u0301"]], [["caf\u00e9"]]]}
    for label in ("cafe\u0301", "caf\u00e9"):
        assert read_json(document | {"state_labels": ["home", label]}).transitions[:, 0, 0, 1].tolist() == [1, 1]


def test_json_and_npz_have_rounds_and_noise(read_json, read_npz):
    protocol = {"deadline": 3, "noise": "bernoulli", "reward_range": [0, 4]}
    game = read_json({"rewards": [[[1, 2]]], "transitions": [[["END", {"0": 0.5, "END": 0.5}]]], **protocol})
    assert (game.deadline, game.noise, game.paid_range, arena.solve(game).round_value) == (
        3,
        "bernoulli",
        (0, 4),
        pytest.approx(1),
    )
    same = read_npz(rewards=[[[1, 2]]], transitions=[[[[0], [0.5]]]], end=[[[1, 0.5]]], **protocol)
    assert same.fingerprint == game.fingerprint


def last_row(row):
    return {"transitions": [DUEL["transitions"][0], [[row]]]}


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (last_row([0.5, 0.4]), "state 1, actions (0, 0): probabilities sum to 0.9, not 1"),
        (last_row([1]), "transitions[1][0][0] has 1 items, but needs 2: one for each state"),
        (last_row([None, 1]), 'transitions[1][0][0][0]: "null" is not a finite number'),
        (last_row({"2": 1}), 'transitions[1][0][0]: there is no state "2"'),
        ({"transitions": DUEL["transitions"][:1]}, "transitions has 1 items, but needs 2"),
        ({"rewards": [[[3, 0], [0]], [[2]]]}, "rewards[0][1] has 1 items, but needs 2"),
        ({"rewards": [[[3, 0], [0, 1]], [[float("nan")]]]}, "state 1, actions (0, 0): the reward is nan"),
        ({"rewards": [[[3, 0], [0, 1]], [[10**400]]]}, "the reward is inf"),
        ({"rewards": [[3, 0], [0, 1]]}, "rewards[0][0] must be a list"),
        ({"discont": 0.9}, 'no field "discont". Did you mean "discount"?'),
        ({"state_labels": ["a", "a"]}, 'state_labels has "a" twice'),
        ({"state_labels": [1, 2], "start": 1}, "could be a number from 0 or a label"),
        ('{"rewards": [[[1]]]}', 'the field "transitions" is missing'),
        ('{"start": 0, "start": 1}', 'the key "start" appears twice'),
        ('{\n"rewards": [1,,]}', "line 2, column 15: not valid JSON"),
        ({"horizon": 5}, 'Did you mean "deadline"?'),
        ('{"rewards": ' + "[" * 500_000 + "]" * 500_000 + "}", "nested too deeply"),
        (json.dumps(DUEL)[:-1] + ', "deadline": ' + "9" * 6000 + "}", "deadline must be a whole number"),
        ("[]", "must hold one object"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_json_faults_are_refused_with_their_index(read_json, document, message):
    with pytest.raises(arena.InputError, match=rf"duel\.json: .*{re.escape(message)}"):
        read_json(document)


@pytest.mark.parametrize("dense", [True, False])
def test_npz_gives_back_the_game(read_npz, dense):
    game = arena.make_game("alesia,coins=3,opponent_coins=2,size=0")
    matrix = game.sparse_transitions
    sparse = {"data": matrix.data, "indices": matrix.indices, "indptr": matrix.indptr}
    read = read_npz(
        **{name: getattr(game, name) for name in ("rewards", "start", "legal", "opponent_legal", "state_labels")},
        **({"transitions": np.asfortranarray(game.transitions)} if dense else sparse),
        **{f"event_{name}": counts for name, counts in game.events.items()},
        state_features=game.state_features,
        name=b"siege",
    )
    assert (read.fingerprint, read.state_labels, read.name) == (game.fingerprint, game.state_labels, "siege")


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"transitions": np.array([{}], object)}, "transitions: holds pickled objects"),
        ({"transitions": [[[[0.9]]]]}, "state 0, actions (0, 0): probabilities sum to 0.9"),
        ({"transitions": [[[[1]]]], "discount": [0.9, 0.8]}, "discount must be one value"),
        ({"data": [1.0], "indices": [5], "indptr": [0, 1]}, "not a CSR matrix of shape (1, 1)"),
        ({"arr_0": [1]}, 'no field "arr_0"'),
        ({}, 'needs either "transitions"'),
    ],
)
def test_npz_faults_are_refused(read_npz, arrays, message):
    with pytest.raises(arena.InputError, match=re.escape(message)):
        read_npz(rewards=[[[1]]], **arrays)


@pytest.mark.parametrize(
    ("name", "shape", "message"),
    [
        ("rewards", (500_000_000, 1, 1), "the limits are 20,000,000 joint actions"),
        ("transitions", (20_000, 1, 1, 20_000), "transitions must have shape (1, 1, 1, 1)"),
        ("legal", (500_000_000, 1), "legal: has shape (500000000, 1), but this game has room for"),
        ("event_goals", (10**12,), "event_goals: has shape"),
    ],
)
def test_an_array_is_refused_by_its_header_alone(tmp_path, name, shape, message):
    arrays = {"rewards": np.ones((1, 1, 1)), "transitions": np.ones((1, 1, 1, 1))}
    np.savez(tmp_path / "huge.npz", **{key: array for key, array in arrays.items() if key != name})
    with zipfile.ZipFile(tmp_path / "huge.npz", "a") as archive, archive.open(f"{name}.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, {"descr": "|i1", "fortran_order": False, "shape": shape})
    with pytest.raises(arena.InputError, match=re.escape(message)):
        arena.read_game(tmp_path / "huge.npz")


def test_files_that_are_not_games(tmp_path):
    (tmp_path / "text.npz").write_text("hello")
    for name, message in {"text.npz": "numpy.savez", "gone.npz": "No such file", "game.xlsx": "must end in"}.items():
        with pytest.raises(arena.InputError, match=message):
            arena.read_game(tmp_path / name)
