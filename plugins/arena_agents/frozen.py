"""Littman's (1994) test of a learner: train it, freeze its policy, and train a challenger against that."""

from typing import Any, Literal

import numpy as np

import arena


class Trained(arena.PolicyAgent):
    """Plays the final policy of a learner that has played a match of its own."""

    def __init__(self, seat: arena.Seat, learner: Any, steps: int, game: Any) -> None:
        super().__init__(seat)
        self.learner = learner
        self.steps = steps
        self.game = game

    @classmethod
    def check(cls, seat: arena.Seat, parameters: dict[str, Any]) -> None:
        training_game(seat, parameters["game"])
        if not issubclass((learner := parameters["learner"]).plugin.target, arena.PolicyAgent):
            raise arena.InputError(f"{learner.label} has no policy table to freeze. The learner must be a PolicyAgent")

    def train(self, partner: Any) -> bool:
        """Set the policy. Returns whether all the learner's plans converged."""
        game, number = training_game(self.seat, self.game)
        seed = int(self.seat.rng.integers(2**63))
        outcome = arena.play(game, self.learner, partner, horizon=self.steps, seed=seed, seat=number, checkpoints=1)
        assert isinstance(outcome.agent, arena.PolicyAgent)  # `check` refuses any other
        self.policy = outcome.agent.final_policy()
        return outcome.unconverged == 0


class Frozen(Trained):
    """Trains a learner against a partner before the match, then plays its final policy, without exploration.

    The training is not scored. It needs the game, so this agent counts as seeing the model.

    learner   The agent to train, as an entry of a spec. It must be a `PolicyAgent`.
    partner   Its opponent in training.
    steps     The length of the training.
    game      The game to train on, if not the one played. Only its transitions may differ.
    """

    sees = frozenset({"model"})

    def __init__(
        self,
        seat: arena.Seat,
        *,
        learner: arena.AgentSpec = "minimax-q",
        partner: arena.AgentSpec = "uniform",
        steps: arena.Count = 1_000_000,
        game: arena.GameSpec | None = None,
    ) -> None:
        super().__init__(seat, learner, steps, game)
        self.converged = self.train(partner)

    def plan(self, history: arena.History) -> arena.Episode:
        return arena.Episode(converged=self.converged)


class Challenger(Trained):
    """Trains a learner against a copy of its opponent's first policy, then plays its final policy.

    Littman's (1994) test of a `frozen` agent. The training is not scored, and needs the policy and the game.

    learner   The agent to train, as an entry of a spec. It must be a `PolicyAgent`.
    steps     The length of the training.
    game      The game to train on, if not the one played. Only its transitions may differ.
    """

    sees = frozenset({"policy", "model"})

    def __init__(
        self,
        seat: arena.Seat,
        *,
        learner: arena.AgentSpec = "q-learning",
        steps: arena.Count = 1_000_000,
        game: arena.GameSpec | None = None,
    ) -> None:
        super().__init__(seat, learner, steps, game)

    def plan(self, history: arena.History) -> arena.Episode:
        table = self.seat.opponent_policy

        class Champion(arena.PolicyAgent):
            def __init__(self, seat: arena.Seat) -> None:
                super().__init__(seat)
                self.policy = table

        return arena.Episode(converged=self.train(Champion))


def training_game(seat: arena.Seat, entry: Any) -> tuple[arena.Game, Literal[1, 2]]:
    """The game to train on, and the seat in it that corresponds to this one."""
    if entry is None:
        return seat.game, 1
    game = arena.make_game(entry)
    sides: dict[Literal[1, 2], arena.Game] = {1: game, 2: game.mirror()}
    distances = {
        number: abs(side.sparse_transitions - seat.game.sparse_transitions).sum()
        for number, side in sides.items()
        if all(np.array_equal(getattr(side, a), getattr(seat, a)) for a in ("rewards", "legal", "opponent_legal"))
    }
    if not distances:
        raise arena.InputError(
            "the game to train on may differ from the game played only in its transitions, but its states, "
            "actions or rewards differ. Leave out `game` to train on the game played"
        )
    return game, min(distances, key=distances.__getitem__)
