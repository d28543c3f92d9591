from functools import cache

import numpy as np
import pytest

import arena
from arena.game.walk import exploring
from arena_games.openspiel import openspiel
from game_oracles import look_ahead, matrix_values, stage_values

pyspiel = pytest.importorskip("pyspiel")

BALL_IN_HAND = "...../...b./.A.../....."


@cache
def tabulate(game, **parameters):
    return arena.make_game({"use": "openspiel", "game": game, **parameters})


def soccer_by_backward_induction(moves):
    """The worth of the ball at the starting squares with so many moves left, from the rules as written here."""
    steps = [(-1, 0), (1, 0), (0, -1), (0, 1), (0, 0)]
    states = [((2, 1), (1, 3), 0)]
    numbers = {((2, 1), (1, 3), 0): 0}

    def play(state, chosen, order):
        *places, ball = state
        for player in order:
            row = places[player][0] + chosen[player][0]
            column = places[player][1] + chosen[player][1]
            if ball == player and row in (1, 2) and column == (5, -1)[player]:
                return -1 - player
            if (row, column) == places[1 - player]:
                ball = 1 - player
            elif 0 <= row < 4 and 0 <= column < 5:
                places[player] = (row, column)
        if numbers.setdefault((*places, ball), len(states)) == len(states):
            states.append((*places, ball))
        return numbers[*places, ball]

    after = np.array([[[[play(s, (a, b), o) for o in ((0, 1), (1, 0))] for b in steps] for a in steps] for s in states])
    worth = np.zeros(len(states))
    for _ in range(moves):
        worth = matrix_values(np.r_[worth, -1, 1][after].mean(axis=3))
    return worth[0]


def test_markov_soccer_without_discount_agrees_with_backward_induction():
    game = tabulate("markov_soccer")
    worth = np.zeros(game.n_states)
    for _ in range(20):  # a restart is worth 0 by symmetry, so this is backward induction on one round
        worth = stage_values(game, game.rewards + look_ahead(game, worth))
    assert worth[game.state_labels.index(BALL_IN_HAND)] == pytest.approx(soccer_by_backward_induction(20), abs=1e-8)
    solution = arena.solve(game)
    assert solution.value == pytest.approx(0, abs=1e-12)
    solved = solution.bias[game.state_labels.index(BALL_IN_HAND)] - game.start @ solution.bias
    assert solved == pytest.approx(soccer_by_backward_induction(20), abs=1e-8)


def test_markov_soccer_with_a_horizon_is_solved_exactly():
    """OpenSpiel counts placing the ball as a move, and no goal on the last. Two more fetch it, which leaves six."""
    game = tabulate("markov_soccer(horizon=10)")
    bias = arena.solve(game).bias
    worth = bias[game.state_labels.index(f"{BALL_IN_HAND} move 2")] - game.start @ bias
    assert worth > 0.2
    assert worth == pytest.approx(soccer_by_backward_induction(6), abs=1e-8)


def test_oshi_zumo_is_alesia():
    theirs = arena.solve(tabulate("oshi_zumo(coins=6, size=1, min_bid=1)"))
    ours = arena.solve("alesia,coins=6,size=1,leader_wins=true")
    assert np.sort(theirs.bias) == pytest.approx(np.sort(ours.bias), abs=1e-9)


@pytest.mark.parametrize("name", ["matrix_mp", "matrix_rps", "matrix_brps", "matrix_rpsw"])
def test_matrix_games(name):
    np.testing.assert_array_equal(tabulate(name).rewards, [pyspiel.load_matrix_game(name).row_utilities()])


@pytest.mark.parametrize(
    "name",
    [
        "markov_soccer",
        "oshi_zumo(coins=4,size=1,min_bid=1)",
        "oshi_zumo(coins=4,size=1,horizon=3)",
        "goofspiel(num_cards=3,returns_type=point_difference)",
        "laser_tag(zero_sum=True,grid=S..S)",
    ],
)
def test_the_table_follows_real_play(name):
    game = tabulate(name)
    source = pyspiel.load_game(name)
    rng = np.random.default_rng(0)
    numbers = {label: s for s, label in enumerate(game.state_labels)}
    transitions = game.sparse_transitions

    def settled(state):
        if not state.is_chance_node():
            return [(state, 1.0)]
        return [(end, p * q) for action, p in state.chance_outcomes() for end, q in settled(state.child(action))]

    def number(state):
        clock = f" move {sum(move.player == 0 for move in state.full_history())}" if "horizon" in name else ""
        return numbers["/".join(map(str.strip, str(state).strip().splitlines())) + clock]

    ends = []
    for _ in range(1500):
        ends = ends or settled(source.new_initial_state())
        state = ends[rng.integers(len(ends))][0]
        if state.is_terminal() or state.move_number() > 100:  # well short of OpenSpiel's default limit
            ends = []
            continue
        actions = [rng.choice(state.legal_actions(player)) for player in (0, 1)]
        a, b = (
            labels.index(state.action_to_string(player, actions[player]).removeprefix(f"[P{player}]"))
            for player, labels in enumerate((game.action_labels, game.opponent_action_labels))
        )
        cell = (number(state), a, b)
        before = state.returns()[0]
        state.apply_actions(actions)
        ends = settled(state)
        expected = np.zeros(game.n_states)
        for end, chance in ends:
            expected += chance * (game.start if end.is_terminal() else np.arange(game.n_states) == number(end))
        assert np.allclose(transitions[np.ravel_multi_index(cell, game.rewards.shape)].toarray(), expected)
        assert game.rewards[cell] == pytest.approx(sum(chance * end.returns()[0] for end, chance in ends) - before)


def test_games_of_turns_have_their_published_values():
    nim = tabulate("nim(pile_sizes=1;2;3)")
    assert (nim.deadline, arena.solve(nim).round_value) == (6, pytest.approx(-1, abs=1e-10))
    assert (np.minimum(nim.legal.sum(axis=1), nim.opponent_legal.sum(axis=1)) == 1).all()
    assert arena.solve(tabulate("tic_tac_toe")).round_value == pytest.approx(0, abs=1e-10)


def test_pig_agrees_with_backward_induction_on_its_rules():
    @cache
    def worth(mine, theirs, turn, left):
        if left == 0 or mine + turn >= 10:
            return float(left > 0)
        rolls = sum(worth(mine, theirs, turn + die, left - 1) for die in range(2, 7))
        return max(-worth(theirs, mine + turn, 0, left - 1), (rolls - worth(theirs, mine, 0, left - 1)) / 6)

    value = arena.solve(openspiel(None, game="pig(winscore=10)").with_protocol(deadline=40)).round_value
    assert value == pytest.approx(worth(0, 0, 0, 40), abs=1e-10)
    assert value == pytest.approx(0.4188486452, abs=1e-10)


def test_a_simultaneous_game_ends_its_round_on_request():
    """Its value is 0, so the bias of the game that restarts is what the rest of a round is worth."""
    name = "oshi_zumo(coins=6, size=1, min_bid=1)"
    ending = tabulate(name, rounds=True)
    restarting = tabulate(name)
    assert (ending.deadline, restarting.deadline) == (6, None)
    worth = arena.solve(ending).round_values[~ending.ended]
    assert worth == pytest.approx(arena.solve(restarting).bias[ending.base_state[~ending.ended]], abs=1e-9)


def test_a_negative_horizon_puts_no_clock_in_the_state():
    game = tabulate("laser_tag(zero_sum=True,grid=S..S,horizon=-1)", max_states=500)
    assert not any("move" in label for label in game.state_labels)


def test_a_game_of_many_joint_actions_is_refused_before_it_is_tabulated():
    with pytest.raises(arena.InputError, match=r"has at least 7,\d+ states, and a game of .* 51x51 actions"):
        tabulate("oshi_zumo")


def test_merging_states_changes_no_value():
    merged, apart = (tabulate("oshi_zumo(coins=3,size=1,horizon=3)", merge=merge) for merge in ("auto", "never"))
    assert merged.n_states < apart.n_states
    assert set(arena.solve(merged).bias.round(8)) == set(arena.solve(apart).bias.round(8))


def test_states_that_read_alike_but_differ_are_never_merged():
    name = "laser_tag(grid=S.S,zero_sum=True,horizon=2)"
    wrapped = f"misere(game={name})"  # so that its horizon is a counter that the bridge knows nothing of
    assert tabulate(wrapped).n_states > tabulate(name).n_states
    with pytest.raises(arena.InputError, match="have different futures"):
        tabulate(wrapped, merge="text")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("kuhn_poker", "has hidden information"),
        ("goofspiel(imp_info=True,num_cards=3)", "has hidden information"),
        ("laser_tag", r"is not zero-sum, but laser_tag\(zero_sum=True\) is"),
        ("chess", "actions are too many|more than 500 states"),
        ("pig(winscore=5)", "Give it a deadline or a discount"),
        ("matrix_pd", "is not zero-sum"),
        ("matching_pennies_3p", "has 3 players"),
        ("markov_socer", 'Did you mean "markov_soccer"'),
        ("oshi_zumo(coin=3)", "Unknown parameter 'coin'"),
        ("oshi_zumo(coins=3", "Missing closing bracket"),
        ("goofspiel", "more than 500 states"),
    ],
)
def test_other_games_are_refused(name, message):
    with pytest.raises(arena.InputError, match=message):
        tabulate(name, max_states=500).with_protocol()


def test_the_leader_is_paid_at_the_limit_on_moves():
    game = tabulate("oshi_zumo(coins=5,size=2)", rounds=True, deadline=12)
    stalled = [s for s, state in enumerate(game.states) if "Coins: 0 1, Field: #....W#" in str(state)]
    assert len(stalled) > 5
    assert arena.solve(game).round_values[stalled] == pytest.approx(1)


@pytest.mark.parametrize("settings", [{"rounds": True}, {}])
def test_a_deadline_is_openspiel_s_own_horizon(settings):
    ours = tabulate("oshi_zumo(coins=3,size=1)", deadline=4, **settings)
    theirs = tabulate("oshi_zumo(coins=3,size=1,horizon=4)", deadline=4, **settings)
    assert ours.fingerprint == theirs.fingerprint


def test_the_default_limit_is_kept_or_the_game_is_refused():
    assert tabulate("oshi_zumo(coins=1,size=1)", rounds=True).deadline == 1000
    with pytest.raises(arena.InputError, match=r"pays at its limit of 1,000 moves.*Give it a deadline"):
        tabulate("oshi_zumo(coins=3,size=1)", max_states=5000)


def test_wins_and_draws_are_events():
    events = tabulate("matrix_rps").events
    assert (events["wins_for"] - events["wins_against"]).tolist() == tabulate("matrix_rps").rewards.tolist()
    assert events["draws"][0].tolist() == np.eye(3).tolist()
    assert not tabulate("laser_tag(zero_sum=True,grid=S..S)").events  # the score is no part of its state


def test_boards_and_observation_tensors():
    name = "nim(pile_sizes=1;2;3)"
    first = pyspiel.load_game(name).new_initial_state()
    assert (tabulate(name).board(0), tabulate(name).state_features) == (str(first), None)
    assert tabulate(name, features=True).state_features[0].tolist() == first.observation_tensor(0)


def test_a_table_is_made_once_for_each_string(tmp_path, monkeypatch):
    monkeypatch.setenv("ARENA_CACHE_DIR", str(tmp_path))
    explored = []

    def made(game, **clock):
        explored.clear()
        with exploring(lambda *counts: explored.append(counts)):
            return arena.make_game({"use": "openspiel", "game": game, **clock}), bool(explored)

    first, is_new = made("nim(pile_sizes=1;2)")
    second, is_new_again = made("nim(pile_sizes=1;2)")
    assert (is_new, is_new_again) == (True, False)
    assert (second.fingerprint, second.states, second.board(0)) == (first.fingerprint, first.states, first.board(0))
    assert not made("nim(pile_sizes=1;2)", discount=0.5)[1]
    (file,) = (tmp_path / "games").iterdir()
    file.write_bytes(file.read_bytes()[:-9])
    assert made("nim(pile_sizes=1;2)")[1]
    assert made("nim(pile_sizes=2;2)")[1]
