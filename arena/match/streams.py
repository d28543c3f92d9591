"""Random streams. Each depends only on the seed, the game, the repetition and its role."""

import hashlib
import random
import sys
from typing import Any, NamedTuple

import numpy as np

from arena.compiled.kernel import inlined, kernel

SEED_BYTES = 16  # of the key that seeds a generator


class Streams(NamedTuple):
    """The streams of one repetition of one game. Their seeds are hashes, so none reveals another."""

    seed: int
    game: str
    repetition: int

    def key(self, role: str, n_bytes: int = 8) -> int:
        """The key of a role's stream, for `draw`."""
        text = f"{self.seed}\0{self.game}\0{self.repetition}\0{role}"
        return int.from_bytes(hashlib.sha256(text.encode()).digest()[:n_bytes])

    def generator(self, role: str) -> np.random.Generator:
        """A role's stream as a NumPy generator."""
        return generator(self.key(role, SEED_BYTES))

    def global_seeds(self, role: str) -> GlobalSeeds:
        """A context in which the global generators give a role's stream."""
        return GlobalSeeds(self.key(role, 12))


def generator(seed: int) -> np.random.Generator:
    return np.random.Generator(np.random.SFC64(seed))


class GlobalSeeds:
    """Seeds the global generators inside a `with` block, and puts back their state after it.

    They are those of `random`, NumPy and, if it has been imported, PyTorch. Entering the block again goes on from
    where it stopped. numba has generators of its own behind the first two names. Their state cannot be read, so they
    are seeded with a draw of their own instead.
    """

    def __init__(self, seed: int, *, with_numba: bool = True) -> None:
        self._seeds = [(seed >> shift) % 2**32 for shift in (0, 32, 64)]
        self._with_numba = with_numba
        self._other: tuple[Any, Any, Any] | None = None  # the states that are not in force

    def seed(self) -> None:
        """Only seed them, where their state is of no further use. Reading it takes as long as 1,000 steps."""
        random.seed(self._seeds[0])
        np.random.seed(self._seeds[1])  # noqa: NPY002
        if torch := _torch():
            torch.manual_seed(self._seeds[0] << 32 | self._seeds[2])
        self._seed_numba()

    def __enter__(self) -> None:
        self._swap()

    def __exit__(self, *_: object) -> None:
        self._swap()

    def _swap(self) -> None:
        entering = self._other
        torch = _torch()
        self._other = random.getstate(), np.random.get_state(legacy=False), torch and torch.get_rng_state()  # noqa: NPY002
        if entering is None:
            self.seed()
            return
        random.setstate(entering[0])
        np.random.set_state(entering[1])  # noqa: NPY002
        if entering[2] is not None:
            torch.set_rng_state(entering[2])
        self._seed_numba()

    def _seed_numba(self) -> None:
        if self._with_numba:
            self._seeds[2] = _reseed_compiled(self._seeds[2])


def _torch() -> Any:
    return sys.modules.get("torch")


@kernel
def _reseed_compiled(seed: int) -> int:
    following = random.getrandbits(31)
    random.seed(seed)
    np.random.seed(seed ^ 1)  # noqa: NPY002
    return following


@inlined
def draw_bits(key: np.uint64, index: int) -> np.uint64:
    """The 64 bits at an index of a stream. It is SplitMix64, which needs no state."""
    z = key + np.uint64(index) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@inlined
def draw(key: np.uint64, index: int) -> float:
    """The same as a number, uniform on [0, 1)."""
    return float(np.int64(draw_bits(key, index) >> np.uint64(11))) * 2.0**-53
