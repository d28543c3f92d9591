"""How often the 95% intervals hold the truth, by simulation. Run it to print the table of docs/statistics.md."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import arena
from arena.ranking.statistics import Comparisons, Sample, growth, shown_better

# Each has mean 0 and variance 1.
NOISES = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "skewed": lambda rng, shape: rng.exponential(size=shape) - 1,
    "very skewed": lambda rng, shape: (rng.lognormal(size=shape) - np.exp(0.5)) / np.sqrt(np.e * (np.e - 1)),
}
STEPS = np.array([100, 178, 316, 562, 1000])


sample = Sample.of_rows


def holds(estimate, truth):
    return estimate.low <= truth <= estimate.high


def mean(noise, n):
    return holds(sample(noise((n, 1))).estimates()[0], 0)


def worst_of_one_clear(noise, n):
    return holds(sample(noise((n, 10)) - 5 * np.arange(10)).maximum(), 0)


def worst_of_ten_equal(noise, n):
    return holds(sample(noise((n, 10))).maximum(), 0)


def worst_of_ten_close(noise, n):
    """Each rival is a standard error milder than the last."""
    return holds(sample(noise((n, 10)) - np.arange(10) / np.sqrt(n)).maximum(), 0)


def exponent(noise, n):
    """Regret is a sum of increments, each with a spread of half its mean. A blank claims nothing."""
    increments = np.diff(np.sqrt(STEPS), prepend=0) * (1 + noise((n, len(STEPS))) / 2)
    fitted = growth(sample(increments.cumsum(axis=1)), STEPS, 0)
    return np.isnan(fitted.value) or holds(fitted, 0.5)


def equal_agents_share_a_rank(noise, n):
    """Both have the same worst regret: one against a single rival, one against ten. They share each drawn game."""
    game = noise((n, 1))
    one = sample(game + noise((n, 10)) - 5 * np.arange(10))
    ten = sample(game + noise((n, 10)))
    return not shown_better(Comparisons([one, ten]).margins, 2).any()


def ten_equal_agents_share_rank_1(noise, n):
    """Each has one clearly worst rival, which is the case with the most false separations."""
    game = noise((n, 1))
    agents = [sample(game + noise((n, 2)) - [0, 50]) for _ in range(10)]
    return not shown_better(Comparisons(agents).margins, 10).any()


TRIALS = [
    mean,
    worst_of_one_clear,
    worst_of_ten_close,
    worst_of_ten_equal,
    exponent,
    equal_agents_share_a_rank,
    ten_equal_agents_share_rank_1,
]


def coverage(trial, noise, repetitions, runs):
    rng = np.random.default_rng(repetitions)
    return np.mean([trial(lambda shape: NOISES[noise](rng, shape), repetitions) for _ in range(runs)])


SPEC = """
horizon = 10_000
repetitions = 500
games = [{ use = "random", states = 10, actions = 3 }]
agents = ["psrl-zsg", "ucsg"]
opponents = ["maximin", "best-response"]
"""


def played():
    """By agent, denoised regrets [repetition, rival and seat] from a real tournament."""
    with tempfile.TemporaryDirectory() as name:
        spec = Path(name, "coverage.toml")
        spec.write_text(SPEC)
        matches = arena.run(spec, out=Path(name, "run")).matches
    return {
        agent: own.pivot(index="repetition", columns=["opponent", "seat"], values="denoised_regret").to_numpy()
        for agent, own in matches.groupby("agent")
    }


def real_coverage(regrets, repetitions, runs):
    """The played repetitions stand for the population, so the true worst case is known."""
    rng = np.random.default_rng(repetitions)
    truth = regrets.mean(axis=0).max()
    return np.mean([holds(sample(rng.choice(regrets, repetitions)).maximum(), truth) for _ in range(runs)])


if __name__ == "__main__":
    sizes = (2, 3, 5, 10, 30, 300)
    rows = {
        f"{trial.__name__.replace('_', ' ')} | {noise}": partial(coverage, trial, noise)
        for trial in TRIALS
        for noise in NOISES
    }
    rows |= {f"worst regret of `{agent}` | real": partial(real_coverage, table) for agent, table in played().items()}
    print(f"| Trial | Noise | {' | '.join(map(str, sizes))} |\n|---|---|{'--:|' * len(sizes)}")
    for name, measure in rows.items():
        print(f"| {name} | {' | '.join(f'{100 * measure(size, 2000):.1f}' for size in sizes)} |", flush=True)
