"""The stopping rule of `max_repetitions`."""

import dataclasses

import pandas as pd
import pytest
from scipy import stats

import arena
from arena.ranking.scores import ScoreTable
from arena.ranking.stopping import batches
from benchmarks import stopping_rule
from stores import by_weakness, game, manifest, opponent, player, results, write

GAMES = [game("clear", "first"), game("close", "first"), game("even", "first")]
PLAN = manifest(["a", "b", opponent("x")], games=GAMES, pairing_rule="gauntlet", repetitions=4, max_repetitions=100)


def outcome(first, second, scheduled, rng):
    return (first == "b") * (50, 1.5, 0)[scheduled.game] + rng.normal()


def played(plan, outcome):
    scores = ScoreTable(plan)
    records = dict(results(plan, outcome))
    for batch in batches(scores):
        for scheduled in batch:
            scores.add(scheduled, records.pop(scheduled))
    return scores


def test_each_game_plays_on_until_its_ranks_are_settled_or_the_limit():
    assert PLAN.stopping_points == [4, 8, 16, 32, 64, 100]
    clear, close, even = played(PLAN, outcome).repetitions
    assert (clear, close in (8, 16, 32), even) == (4, True, 100)


def test_agents_that_play_alike_stop_at_once_but_never_after_one_repetition():
    twins = manifest(["a", player("twin", play="a"), opponent("x")], pairing_rule="gauntlet", max_repetitions=99)
    assert played(twins, by_weakness(twins, {})).repetitions == [10]
    assert played(dataclasses.replace(twins, repetitions=1), by_weakness(twins, {})).repetitions == [2]


def test_the_tables_do_not_depend_on_what_else_is_stored(tmp_path):
    wanted = played(PLAN, outcome).repetitions
    write(
        tmp_path / "least",
        PLAN,
        lambda *match: outcome(*match) if match[2].repetition < wanted[match[2].game] else None,
    )
    least = arena.load(tmp_path / "least")
    everything = arena.load(write(tmp_path / "all", PLAN, outcome))
    for table in ("leaderboard", "matches", "curves"):
        pd.testing.assert_frame_equal(getattr(least, table), getattr(everything, table), check_exact=True)
    assert least.leaderboard["repetitions"][::2].tolist() == wanted
    assert arena.load(tmp_path / "all", regret="empirical").leaderboard["repetitions"][::2].tolist() == wanted
    assert "as the ranks were settled" in least.notes["clear"][0]
    assert "still not settled" in least.notes["even"][0]

    regrets = least.matches.query("game == 'clear' and agent == 'a'")["denoised_regret"]
    interval = stats.ttest_1samp(regrets, 0).confidence_interval(1 - 0.05 / 6)
    assert least.leaderboard.loc[0, ["worst_regret_low", "worst_regret_high"]].tolist() == pytest.approx(list(interval))


def test_stopping_does_not_make_equal_agents_differ():
    """Without its correction the rule parts them in about 19% of tournaments."""
    assert stopping_rule.simulate([0, 0], 4, 128, runs=150).parted <= 0.08
