"""Sparse random games."""

import numpy as np

import arena


def garnet(
    rng: np.random.Generator,
    *,
    states: arena.Count = 50,
    actions: arena.Count = 3,
    opponent_actions: arena.Count | None = None,
    branching: arena.Count = 3,
    discount: arena.Probability | None = None,
) -> arena.Game:
    """Sparse random games, drawn afresh for each repetition.

    After Archibald, McKinnon and Thomas (1995). Each joint action leads to `branching` different states,
    chosen uniformly, with probabilities that cut [0, 1] at uniform points. Rewards are uniform on [0, 1].

    states             The number of states.
    actions            The first player's number of actions.
    opponent_actions   The second player's; by default the same.
    branching          The number of next states of each joint action.
    discount           Restart with probability 1 − discount. Without it, a very sparse draw may have no one value.
    """
    if branching > states:
        raise arena.InputError(f"branching is {branching}, but cannot be more than states, which is {states}")
    shape = (states, actions, opponent_actions or actions)
    n_rows = shape[0] * shape[1] * shape[2]
    arena.check_game_size(*shape, transitions=n_rows * branching)
    rewards = rng.random(shape)
    transitions = arena.Rows(
        starts=np.arange(n_rows + 1, dtype=np.uint32) * np.uint32(branching),
        states=_subsets(rng, n_rows, states, branching).astype(np.uint32).ravel(),
        weights=rng.dirichlet(np.ones(branching), size=n_rows).ravel(),
    )
    return arena.Game(rewards, transitions, discount=discount, reward_range=(0, 1), name="garnet")


def _subsets(rng: np.random.Generator, count: int, states: int, size: int) -> arena.Ints:
    """`count` uniform subsets of the states, each in increasing order."""
    if size > 50:  # the sampler below costs size² a row
        return np.sort([rng.choice(states, size, replace=False) for _ in range(count)])
    chosen = np.empty((count, size), dtype=np.int64)
    for k, newest in enumerate(range(states - size, states)):  # Floyd's algorithm, on all rows at once
        draws = rng.integers(newest + 1, size=count)
        chosen[:, k] = np.where((chosen[:, :k] == draws[:, None]).any(axis=1), newest, draws)
    return np.sort(chosen)
