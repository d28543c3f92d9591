"""Makes the stored results of the bundled suites again, and prints their tables for docs/sharing.md.

    python tests/benchmarks/suites.py [SUITE...]           plays each spec, and packs its results
    python tests/benchmarks/suites.py --tune [SUITE...]    prints the tuned entries for each spec
    python tests/benchmarks/suites.py --tables [SUITE...]  only prints the tables

Matches are kept in runs/suites, so after a change to one learner only its own are played again.
"""

import argparse
import lzma
import sqlite3
import tomllib
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import optuna

import arena
from arena.registry.entries import resolve
from arena.registry.plugins import installed
from arena.search.space import Family
from arena.sharing.benchmark import PACKED, Suite
from arena.store.database import FILE, Snapshot, Writer
from arena.tables.benchmark import TUNED, gains_and_times
from arena.text import inline

OWN = {"bayes-ucsg", "opportunist", "advantage-exp3", "uniform"}  # not from a paper
TUNING_SEED = 900  # no suite has this seed, or the next
TRIALS_PER_PARAMETER = 8
MOST_TRIALS = 60
FINALISTS = 3
FLOOR = 1e-4  # of what a match can pay; a regret below it counts as this


def score(spec, entry, opponents, seed, repetitions):
    """The mean over the games of the logarithm of the worst regret. `repetitions` of 0 plays one, from one seat."""
    logarithms = []
    for table in spec["games"]:
        game = {key: value for key, value in table.items() if key != "seats"}
        seats = (1, 2) if repetitions and table.get("seats") != "first" else (1,)
        settings = {"horizon": spec["horizon"], "feedback": spec.get("feedback", "full"), "seed": seed}
        worst = max(
            np.mean(
                [
                    arena.play(
                        game, entry, rival, seat=seat, repetition=number, checkpoints=1, **settings
                    ).denoised_regret
                    for number in range(repetitions or 1)
                ]
            )
            for rival in opponents
            for seat in seats
        )
        width = np.ptp(arena.make_game(game, seed).reward_range)
        logarithms.append(np.log(max(worst, FLOOR * width * spec["horizon"])))
    return np.mean(logarithms)


def tune(spec, name):
    """One setting for all the games, as an entrant has: a search against best-response, then a play-off against all."""
    family = Family.of(resolve("agent", name, Path()))
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0, multivariate=True))
    tried = []
    for _ in range(min(TRIALS_PER_PARAMETER * len(family.ranges), MOST_TRIALS)):
        trial = study.ask(family.ranges)
        entry = family.member(trial.params, lambda _: True)
        try:
            tried.append((score(spec, entry, ["best-response"], TUNING_SEED, 0), entry))
            study.tell(trial, tried[-1][0])
        except arena.InputError:  # some game refuses these values
            study.tell(trial, 100.0)
    finalists = [family.default, *(entry for _, entry in sorted(tried, key=lambda found: found[0])[:FINALISTS])]
    strong = [rival for rival in spec["opponents"] if rival != "uniform"]
    return min(finalists, key=lambda entry: score(spec, entry, strong, TUNING_SEED + 1, 1))


def pack(played, target):
    """Times are rounded, as their last digits say nothing and cannot be compressed."""
    snapshot = Snapshot(played)
    records = {}
    for scheduled, record in snapshot.records(
        sorted(snapshot.manifest.schedule(), key=lambda one: (one.game, one.pairing))
    ):
        assert not record.faulted, record.detail
        times = tuple(float(f"{seconds:.2g}") for seconds in record.cpu_seconds)
        records[scheduled.key] = replace(record, seconds=float(f"{record.seconds:.2g}"), cpu_seconds=times)
    with TemporaryDirectory() as scratch:
        with Writer(Path(scratch), replace(snapshot.manifest, name=target.parent.name, folder=".")) as writer:
            writer.add(records.items())
        with closing(sqlite3.connect(Path(scratch, FILE))) as database:
            database.executescript("PRAGMA page_size = 65536; VACUUM")
        target.write_bytes(lzma.compress(Path(scratch, FILE).read_bytes(), preset=9 | lzma.PRESET_EXTREME))


def table(name):
    """The overall standings in Markdown, with each learner's tuned form beside it."""
    with Suite.named(name).stored() as stored:
        results = arena.load(stored.snapshot.folder)
        rows = results.overall.set_index("agent")
        rows = rows.join(gains_and_times(results, list(rows.index)))
    yield f"`{name}` has {len(results.manifest.games)} games, and matches of {results.manifest.horizon:,} steps.\n"
    yield "| Learner | Worst regret | Tuned | History only | Tuned | Gain |"
    yield "|---|--:|--:|--:|--:|--:|"
    for learner in (label for label in rows.index if not label.startswith(TUNED)):
        forms = [rows.loc[label] for label in (learner, TUNED + learner) if label in rows.index]
        worst = [
            f"{row.worst_regret:,.0f} ({row.worst_regret_low:,.0f} to {row.worst_regret_high:,.0f})" for row in forms
        ]
        blind = [f"{row.worst_regret_blind:,.0f}" for row in forms]
        if len(forms) == 1:
            worst.append("")
            blind.append("")
        elif worst[0] == worst[1]:
            worst[1] = blind[1] = "same"
        yield f"| `{learner}` | {' | '.join(worst + blind)} | {forms[0].gain:.0%} |".replace("| -", "| −")
    yield ""


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("suites", nargs="*")
    parser.add_argument("--tune", action="store_true")
    parser.add_argument("--tables", action="store_true")
    arguments = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    for name in arguments.suites or installed().benchmarks:
        folder = installed().benchmarks[name]
        spec = tomllib.loads((folder / "spec.toml").read_text())
        if arguments.tune:
            for learner in (entry for entry in spec["agents"] if isinstance(entry, str) and entry not in OWN):
                print(
                    f"  {inline({'use': learner, 'name': TUNED + learner} | tune(spec, learner).table())},", flush=True
                )
            continue
        if not arguments.tables:
            pack(arena.run(folder / "spec.toml", out=Path("runs/suites", name)).folder, folder / PACKED)
        print(*table(name), sep="\n")
