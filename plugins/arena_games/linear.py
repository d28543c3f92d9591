"""Random games whose rewards and transitions are linear in known features."""

import numpy as np

import arena


def linear(
    rng: np.random.Generator,
    *,
    states: arena.Count = 20,
    dimension: arena.Count = 6,
    actions: arena.Count = 3,
    opponent_actions: arena.Count | None = None,
    concentration: arena.Positive = 0.1,
    mixing: arena.Positive = 0.3,
) -> arena.Game:
    """A linear game, drawn afresh for each repetition; agents are given its features.

    After Xie, Chen, Wang and Yang (2020). The features φ(s, a, b) lie on the simplex. The next state is drawn from
    φ·μ, where each of the rows of μ is a distribution over the states, and the reward is φ·ω, with ω uniform on [0, 1].
    So what there is to learn does not grow with the number of states.

    states             The number of states.
    dimension          The number of features.
    actions            The first player's number of actions.
    opponent_actions   The second player's; by default the same.
    concentration      The Dirichlet weight of each next state in a row of μ.
    mixing             The Dirichlet weight of each feature in φ. The smaller, the more nearly φ is one-hot.
    """
    shape = (states, actions, opponent_actions or actions)
    n_rows = shape[0] * shape[1] * shape[2]
    arena.check_game_size(*shape, transitions=n_rows * states)
    arena.check_memory(8 * (n_rows + states) * dimension, "its features")
    weights = rng.random(dimension)
    features = rng.dirichlet(np.full(dimension, mixing), size=shape)
    measures = rng.dirichlet(np.full(states, concentration), size=dimension)
    # einsum adds in one order on every machine, which a matrix product does not.
    rewards = np.einsum("sabk,k->sab", features, weights)
    transitions = np.einsum("sabk,kt->sabt", features, measures)
    return arena.Game(rewards, transitions, features=features, reward_range=(0, 1), name="linear")
