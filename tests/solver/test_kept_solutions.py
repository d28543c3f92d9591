"""A large game's slow solution is kept in the cache folder."""

import numpy as np

import arena
from arena.compiled.cache import cache_folder
from arena.solver import solution


def test_a_kept_solution_is_the_same_and_serves_only_its_own_game(tmp_path, monkeypatch):
    game = arena.make_game("garnet,discount=0.9")
    others = [
        game.mirror(),
        game.with_protocol(discount=0.8),
        arena.Game(2 * game.rewards, game.rows),
        arena.Game(game.rewards, game.rows),
    ]
    fresh = [arena.solve(one) for one in (game, *others)]
    monkeypatch.setenv("ARENA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(solution, "LARGE", 0)
    monkeypatch.setattr(solution, "SLOW", 0)
    for _ in range(2):
        for one, expected in zip((game, *others), fresh, strict=True):
            found = arena.solve(one)
            assert (found.value, found.round_value) == (expected.value, expected.round_value)
            assert np.array_equal(found.policy, expected.policy)
        assert len(list((cache_folder() / "solutions").iterdir())) == 5
        monkeypatch.setattr(solution, "_solve", None)  # so the second pass can only read
