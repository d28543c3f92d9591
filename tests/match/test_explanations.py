"""Where a match's regret came from."""

import pickle
import secrets

import numpy as np
import pytest

import arena
from matches import BIASED, BIASED_MIX, ending_game, matrix, play, small_game, traced


def mistaken_in(state):
    class Mistaken(arena.PolicyAgent):
        """Plays maximin, but for one state, where it plays its worst action."""

        sees = frozenset({"model"})

        def plan(self, history):
            game = self.seat.game
            solution = self.seat.solution
            worth = game.rewards[state] + game.transitions[state] @ solution.bias
            self.policy = solution.policy
            self.policy[state] = np.eye(self.seat.n_actions)[worth.min(axis=1).argmin()]
            return arena.Episode()

    return Mistaken


@pytest.mark.parametrize("seat", [1, 2])
def test_a_planted_mistake_is_named(seat):
    outcome = play("random,states=12", mistaken_in(7), "best-response", 5000, seat=seat)
    worst = outcome.states.iloc[0]
    assert worst.state == 7
    assert worst.share > 0.95
    assert max(worst.mix) == 1
    assert set(outcome.phases.worst_state) == {"7"}


def test_the_figures_of_a_matrix_game_are_its_closed_form():
    outcome = play(matrix(BIASED), "fixed,action=0", "fixed,action=1", 25)
    assert outcome.states.to_dict("records") == [
        {
            "state": 0,
            "label": "0",
            "visits": 25,
            "regret": pytest.approx(25),
            "share": 1,
            "mix": [1, 0, 0],
            "maximin_mix": pytest.approx(BIASED_MIX),
            "opponent_mix": [0, 1, 0],
        }
    ]
    phases = outcome.phases
    assert list(phases.last_step) == [3, 5, 8, 10, 13, 15, 18, 20, 23, 25]
    assert list(phases.regret) == pytest.approx(list(phases.last_step - phases.first_step + 1))


class Dice(arena.Agent):
    def act(self, state):
        return self.seat.rng.choice(np.flatnonzero(self.seat.legal[state]))


@pytest.mark.parametrize("seat", [1, 2])
@pytest.mark.parametrize("horizon", [3, 2000])
@pytest.mark.parametrize(
    ("game", "agent", "opponent"),
    [
        (small_game(masked=True), "psrl-zsg", "shadow"),
        (ending_game().with_protocol(deadline=4), "minimax-q", Dice),
        (ending_game().with_protocol(discount=0.8), Dice, "best-response"),
    ],
)
def test_the_parts_sum_to_the_denoised_regret(game, agent, opponent, horizon, seat):
    outcome, steps = traced(game, agent, opponent, horizon, seat=seat)
    for table in (outcome.states, outcome.pooled_states, outcome.phases):
        assert table.regret.sum() + outcome.boundary == pytest.approx(outcome.denoised_regret, abs=1e-9)
    for row in outcome.states.itertuples():
        actions = [step.action for step in steps if step.state == row.state]
        assert row.visits == len(actions)
        if agent is Dice:
            assert row.mix == pytest.approx(np.bincount(actions, minlength=len(row.mix)) / len(actions))


def test_stages_are_pooled_by_their_visits():
    game = small_game().with_protocol(deadline=3)
    outcome = play(game, "minimax-q", "uniform", 600)
    assert len(outcome.pooled_states) == 4
    for pooled in outcome.pooled_states.itertuples():
        stages = outcome.states[game.base_state[outcome.states.state] == pooled.state]
        assert (pooled.label, pooled.visits) == (str(pooled.state), stages.visits.sum())
        assert pooled.mix == pytest.approx(np.average(list(stages.mix), axis=0, weights=stages.visits))


def test_playing_again_leaves_the_users_class_alone():
    class Counts(arena.Agent):
        calls = 0

        def act(self, state):
            type(self).calls += 1
            return self.calls // 7 % 3

    outcome = play("random", Counts, "uniform", 50)
    assert outcome.states.visits.sum() == Counts.calls == 50


def test_a_match_that_does_not_repeat_is_explained_only_as_it_is_played():
    class Unseeded(arena.Agent):
        def act(self, state):
            return secrets.randbelow(3)

    with pytest.raises(arena.InputError, match="explain=True"):
        _ = play("random", Unseeded, "uniform", 200).states
    outcome = play("random", Unseeded, "uniform", 200, explain=True)
    assert outcome.states.regret.sum() + outcome.boundary == pytest.approx(outcome.denoised_regret)


def test_an_outcome_still_pickles():
    outcome = play("random", "minimax-q", "uniform", 20)
    assert len(outcome.states)
    assert pickle.loads(pickle.dumps(outcome)).phases.equals(outcome.phases)
