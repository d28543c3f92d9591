from functools import partial

import numpy as np
import pytest

import arena

GAME = {"use": "random", "states": 4}


@pytest.mark.parametrize("learner", ["ucsg", "bayes-ucsg", "minimax-q", "q-learning", "wolf-phc"])
def test_it_harms_a_learner_whose_table_follows_from_the_history_as_spy_does(learner):
    for repetition in range(3):
        play = partial(arena.play, GAME, learner, horizon=3000, repetition=repetition)
        shadow = play("shadow")
        spy = play("spy")
        assert shadow.opponent.trusts_stand_in
        assert shadow.denoised_regret == pytest.approx(spy.denoised_regret)


def test_it_finds_out_that_psrl_zsg_has_another_table_than_its_stand_in():
    assert not arena.play(GAME, "psrl-zsg", "shadow", horizon=3000).opponent.trusts_stand_in


def test_it_identifies_a_private_draw_from_the_first_move_of_an_episode():
    class Stubborn(arena.PolicyAgent):
        def plan(self, history):
            self.policy[:] = np.eye(3)[self.seat.rng.integers(3)]
            return arena.Episode(steps=10)

    # It wins nine steps of each ten, and the first is even.
    regret = arena.play("rock-paper-scissors", Stubborn, "shadow", horizon=5000).regret
    assert regret == pytest.approx(4500, abs=80)


def test_it_learns_what_a_learner_does_when_its_stand_in_does_something_else():
    class Shifted(arena.PolicyAgent):
        """Cycles, from a first action that it draws in private."""

        def __init__(self, seat):
            super().__init__(seat)
            self.policy[:] = np.eye(3)[seat.rng.integers(3)]

        def observe(self, step):
            self.policy = np.roll(self.policy, 1)

    for repetition in range(4):
        assert arena.play("rock-paper-scissors", Shifted, "shadow", horizon=3000, repetition=repetition).regret > 2700
