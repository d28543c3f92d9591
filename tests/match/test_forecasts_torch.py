"""Forecasts of agents that are written with PyTorch."""

import pytest

import arena
from matches import play

torch = pytest.importorskip("torch")

import torch_learners  # noqa: E402

RPS = "rock-paper-scissors"


def test_a_learner_that_draws_from_torch_is_forecast():
    assert play(RPS, torch_learners.GreedyWithTorch, "best-response", 1000).regret == pytest.approx(900, rel=0.05)


@pytest.mark.filterwarnings("error")
def test_a_kept_log_probability_is_that_of_the_real_action():
    assert play(RPS, torch_learners.PolicyKeepsLogProbability, "best-response", 100).forecast == "sampled"


@pytest.mark.filterwarnings("error")
def test_an_observe_that_cannot_be_repeated_does_not_retire_the_stand_in():
    class Sharp(torch_learners.PolicyKeepsLogProbability):
        def __init__(self, seat):
            super().__init__(seat)
            torch.nn.init.normal_(self.logits.weight, std=4)

    assert "lost" in {play(RPS, Sharp, "best-response", 30, repetition=k).forecast for k in range(3)}


def test_a_tensor_of_probabilities_is_as_good_as_a_table():
    mixing, table = (
        play(RPS, agent, "best-response", 100) for agent in (torch_learners.PolicyMixes, torch_learners.PolicyTable)
    )
    assert mixing.denoised_regret == pytest.approx(table.denoised_regret)


def test_random_weights_stay_private_and_are_reported():
    assert play("random", torch_learners.DqnRemembers, "best-response", 300).forecast == "lost"


def test_a_seeded_generator_is_private():
    class Seeded(arena.Agent):
        def __init__(self, seat):
            super().__init__(seat)
            self.generator = torch.Generator().manual_seed(0)

        def act(self, state):
            return torch.randint(3, (), generator=self.generator)

    assert abs(play(RPS, Seeded, "best-response", 600).regret) < 80
