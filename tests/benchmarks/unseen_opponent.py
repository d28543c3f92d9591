"""Sets advantage-exp3 beside the published learners, each tuned for each game.

The feedback is "uninformed". None of these games played a part in choosing advantage-exp3's rule or defaults. The
other published learners play a pure policy under this feedback, which a best response exploits.
"""

import os
from functools import partial

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import optuna

import arena

HORIZON = 1_000_000
TRIALS = {"wolf-phc": 24, "v-learning": 10}
GAMES = (
    "hidden-entry",
    "matching-pennies,heads=3,noise=0.5",
    "linear,states=15,discount=0.8,noise=bernoulli",
    "garnet,states=12,branching=2,deadline=6",
    "pursuit,rows=3,columns=3",
    "random,states=8,actions=5,concentration=1",
)
# Where the search for wolf-phc starts: the best settings on other games.
STARTS = (
    {"climb": 0.015, "haste": 3, "explore": 0.15, "explore_power": 0.45, "rate_power": 0.9, "rate_delay": 10},
    {"climb": 0.004, "haste": 2, "explore": 0.02, "explore_power": 0.5, "rate_power": 0.9, "rate_delay": 5},
    {"climb": 0.1, "haste": 4, "explore": 0.05, "explore_power": 0.6, "rate_power": 0.7, "rate_delay": 10},
)


def worst_regret(game, agent, rivals, repetitions, seed):
    """The largest mean over the repetitions, of any rival and seat."""
    play = partial(arena.play, game, agent, horizon=HORIZON, feedback="uninformed", checkpoints=1, seed=seed)
    return max(
        np.mean([play(rival, seat=seat, repetition=k).denoised_regret for k in range(repetitions)])
        for rival in rivals
        for seat in (1, 2)
    )


def suggest(trial, learner, has_clock):
    number = trial.suggest_float
    if learner == "v-learning":
        entry = {"bonus": number("bonus", 1e-4, 0.1, log=True), "rate": number("rate", 0.3, 30, log=True)}
        if trial.suggest_categorical("as V-OL", [False, True]):
            entry["recency"] = number("recency", 1, 100, log=True)
        return entry
    entry = {
        "climb": number("climb", 1e-3, 0.5, log=True),
        "haste": number("haste", 1, 10, log=True),
        "explore": number("explore", 0.01, 1, log=True),
        "explore_power": number("explore_power", 0, 0.7),
        "rate_power": number("rate_power", 0.3, 1),
        "rate_delay": number("rate_delay", 1, 300, log=True),
    }
    if has_clock:
        return entry
    if trial.suggest_categorical("average", [False, True]):
        return entry | {"criterion": "average"}
    return entry | {"discount": number("discount", 0.3, 0.97)}


def tuned(game, learner, has_clock):
    """The best entry on a seed of its own."""
    entries = []

    def objective(trial):
        entries.append({"use": learner} | suggest(trial, learner, has_clock))
        return worst_regret(game, entries[-1], ("best-response", "bait"), 1, seed=100)

    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0, n_startup_trials=6))
    for start in STARTS if learner == "wolf-phc" else ():
        study.enqueue_trial(start)
    study.optimize(objective, TRIALS[learner])
    return entries[study.best_trial.number]


if __name__ == "__main__":
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    score = partial(worst_regret, rivals=("shadow", "bait", "maximin", "best-response"), repetitions=4, seed=101)
    ratios = []
    print("| Game | `advantage-exp3` | `wolf-phc`, one setting | `wolf-phc`, tuned | `v-learning`, tuned |")
    print("|---|--:|--:|--:|--:|")
    for game in GAMES:
        has_clock = arena.make_game(game).round_length is not None
        theirs = [score(game, tuned(game, learner, has_clock)) for learner in list(TRIALS)[: 1 + has_clock]]
        ours = score(game, "advantage-exp3")
        common = score(game, {"use": "wolf-phc"} | STARTS[0])
        ratios.append((ours / common, ours / min(common, *theirs)))
        cells = [f"{regret:,.0f}" for regret in (ours, common, *theirs)] + [""] * (not has_clock)
        print(f"| `{game}` | {' | '.join(cells)} |", flush=True)
    to_common, to_best = np.exp(np.log(ratios).mean(axis=0))
    print(
        f"\nIn the geometric mean, it has {to_common:.2f} of the one setting's regret, and {to_best:.2f} of the best."
    )
