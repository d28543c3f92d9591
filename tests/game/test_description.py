"""Labels, states, features and boards: on a game, on a seat, and in another process."""

import pickle
import threading

import numpy as np
import pytest

import arena
from arena import limits


def corridor(**options):
    """The first player walks toward square 2, and the second may hold it up."""

    def rule(square, step, reply):
        after = square + (step == "go" and reply != "block")
        return arena.Transition(arena.END, 1) if after == 2 else arena.Transition(after)

    given = {
        "render": lambda square: "." * square + "@",
        "state_features": lambda square: [1, square],
        "features": lambda square, step, reply: [square + 1, step == "go", len(reply)],
        "deadline": 3,
    }
    return arena.game_from_rules(
        0, rule, actions=["go", "stay"], opponent_actions=["block", "nap", "eat"], **given | options
    )


@pytest.mark.parametrize(
    "copy", [lambda game: game, lambda game: pickle.loads(pickle.dumps(game))], ids=["", "pickled"]
)
def test_all_follow_the_clock(copy):
    game = copy(corridor())
    seat = arena.testing.seat(game)
    assert seat.states == game.states == (0, 0, 1, 0, 1, arena.END)
    assert seat.state_labels[2] == "1 at stage 1"
    assert seat.state_features.tolist() == [[1, 0], [1, 0], [1, 1], [1, 0], [1, 1], [0, 0]]
    assert seat.features[4, 0, 1].tolist() == [2, 1, 3]
    assert not any(table.flags.writeable for table in (seat.features, seat.state_features))
    assert [game.board(s) for s in (0, 4, 5)] == ["@", ".@", "END"]
    assert game.with_protocol(deadline=2).states == (0, 0, 1)


def test_the_second_seat_has_the_actions_swapped_and_the_states_as_they_are():
    first, second = (arena.testing.seat(corridor(), seat=number) for number in (1, 2))
    assert (second.number, second.states) == (2, first.states)
    assert (second.action_labels, second.opponent_action_labels) == (("block", "nap", "eat"), ("go", "stay"))
    np.testing.assert_array_equal(second.features, first.features.swapaxes(1, 2))
    np.testing.assert_array_equal(second.state_features, first.state_features)


def test_a_game_from_arrays_has_none_but_what_it_is_given():
    seat = arena.testing.seat("random")
    assert seat.states is seat.features is seat.state_features is seat.state_labels is seat.action_labels is None
    assert arena.make_game("random").board(0) is None
    game = arena.Game(np.zeros((2, 1, 1)), np.full((2, 1, 1, 2), 0.5), render=lambda s: f"room {s}", deadline=2)
    assert game.board(2) == "room 1"


def test_an_uninformed_seat_is_told_nothing_of_the_opponents_actions():
    seat = arena.testing.seat(corridor(), feedback="uninformed")
    assert seat.features is seat.opponent_action_labels is None
    assert (seat.action_labels, seat.state_features.shape) == (("go", "stay"), (6, 2))
    assert b"block" not in pickle.dumps(seat)


def test_states_of_a_local_class_survive_pickling_and_others_only_fail_when_read():
    class Room:
        def __init__(self, door):
            self.door = door

    def pickled(state):
        game = arena.game_from_rules(state, lambda *_: arena.Transition(state, 2), actions=[0])
        return pickle.loads(pickle.dumps(game))

    assert pickled(Room("red")).states[0].door == "red"
    locked = pickled(Room(threading.Lock()))
    assert arena.solve(locked).value == 2
    with pytest.raises(arena.InputError, match="states cannot be sent to another process"):
        _ = locked.states


def test_features_are_part_of_the_fingerprint():
    assert corridor().fingerprint == corridor(render=None).fingerprint
    assert corridor().fingerprint != corridor(state_features=lambda square: [2, square]).fingerprint


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"state_features": lambda s: [0] * (s + 1)}, r"state 1: state_features has shape \(2,\) here, but had 1"),
        ({"state_features": lambda s: s}, "state 0: state_features must return a flat list"),
        ({"state_features": lambda s: ["a"]}, "state 0: state_features must be a rectangular array of numbers"),
        ({"state_features": lambda s: [0, np.inf if s else 0]}, r"state 1: state_features\[1\] is inf"),
        ({"features": lambda s, a, b: [np.nan if b == "eat" else 0]}, r"state 0, actions \(go, eat\): features\[0\]"),
        ({"features": np.ones(3)}, "features must be a function"),
        ({"render": "text"}, "render must be a function"),
    ],
)
def test_wrong_features_are_refused_with_the_place(options, message):
    with pytest.raises(arena.InputError, match=message):
        corridor(**options)


def test_features_past_the_memory_limit_are_refused(monkeypatch):
    tables = np.zeros((2, 1, 1)), np.full((2, 1, 1, 2), 0.5)
    with pytest.raises(arena.InputError, match=r"features would take 14\.9 GB"):
        arena.Game(*tables, features=np.broadcast_to(0.0, (2, 1, 1, 10**9)))
    with pytest.raises(arena.InputError, match=r"features must have shape \(2, 1, 1, the number of features\), not"):
        arena.Game(*tables, features=np.zeros((2, 3)))
    monkeypatch.setattr(limits, "MAX_TABLE_BYTES", 1000)
    with pytest.raises(arena.InputError, match="12 vectors of features would take"):
        corridor(features=lambda *_: np.zeros(20))
    with pytest.raises(arena.InputError, match="features, with a copy for each stage, would take"):
        _ = corridor(deadline=50).features


def test_an_npz_file_holds_features(here):
    game = arena.make_game("linear,states=3")
    tables = {"rewards": game.rewards, "transitions": game.transitions}
    np.savez("game.npz", **tables, features=game.features, state_features=np.eye(3, dtype=bool))
    read = arena.read_game("game.npz")
    np.testing.assert_array_equal(read.features, game.features)
    np.testing.assert_array_equal(read.state_features, np.eye(3))
    np.savez("bad.npz", **tables, state_features=np.array([["a"]] * 3))
    with pytest.raises(arena.InputError, match=r"bad\.npz: state_features: must hold real numbers"):
        arena.read_game("bad.npz")
