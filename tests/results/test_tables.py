"""`arena.load`, and the rows and columns of its tables."""

import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import arena
from arena.ranking.standings import Standings
from arena.ranking.stopping import read_scores
from arena.ranking.trends import MeanCurve, collect
from arena.record import Record
from arena.store.database import Snapshot
from arena.tables.export import TABLES
from stores import by_weakness, game, manifest, opponent, player, record, write

KEYS = ["game", "repetition", "seat", "agent", "opponent"]


def test_each_seat_sees_a_match_from_its_own_side(tmp_path):
    plan = manifest(["a"], repetitions=1, self_play=True, metrics=["entropy"])
    events = {"goals_for": 7.0, "goals_against": 2.0, "draws": 4.0}
    match = record(plan, 30, empirical=50, episodes=(5, 6), unconverged=(0, 1), events=events, seconds=2.0)
    matches = arena.load(write(tmp_path, plan, lambda *_: match)).matches
    expected = {
        "repetition": [0, 0],
        "seat": [1, 2],
        "status": ["ok", "ok"],
        "steps": [1000, 1000],
        "value": [0.5, -0.5],
        "span": [0.1, 0.1],
        "average_reward": [0.45, -0.45],
        "regret": [50, -50],
        "denoised_regret": [30, -30],
        "exploitability": [0.25, 0.125],
        "entropy": [0.25, 0.125],
        "episodes": [5, 6],
        "unconverged": [0, 1],
        "goals_for": [7, 2],
        "goals_against": [2, 7],
        "draws": [4, 4],
        "seconds": [2, 2],
    }
    assert matches[list(expected)].to_dict("list") == expected
    assert matches[["at_fault", "fault_step", "detail"]].isna().all(axis=None)


def test_only_ranked_sides_have_rows(tmp_path):
    plan = manifest(["a", "b", opponent("x")], games=[game(), game("solo", "first")], repetitions=1)
    matches = arena.load(write(tmp_path, plan, lambda *_: 1.0)).matches
    pairs = [("a", "b"), ("b", "a"), ("a", "x"), ("b", "x")]
    seats = [("duel", 1), ("duel", 2), ("solo", 1)]
    assert sorted(map(tuple, matches[["game", "seat", "agent", "opponent"]].to_numpy())) == sorted(
        (*seat, *pair) for seat in seats for pair in pairs
    )


def test_a_fault_is_on_both_sides_rows_and_has_no_curves(tmp_path):
    plan = manifest(["a", "b"], repetitions=1)
    fault = Record("timeout", 2, "slept\nTraceback", 12)
    loaded = arena.load(write(tmp_path, plan, lambda first, *_: fault if first == "a" else 1.0))
    rows = loaded.matches[loaded.matches["status"] != "ok"]
    assert rows[["agent", "status", "at_fault", "fault_step", "detail"]].to_numpy().tolist() == [
        [agent, "timeout", "b", 12, "slept\nTraceback"] for agent in "ab"
    ]
    assert rows["regret"].isna().all()
    assert len(loaded.curves) == 2 * len(plan.steps)


def test_curves_end_in_the_figures_of_their_matches(tmp_path):
    plan = manifest(["a", "b", opponent("x")], games=[game(), game("solo", "first")], metrics=["entropy"])
    loaded = arena.load(write(tmp_path, plan, by_weakness(plan, {"a": 5})))
    curves = loaded.curves
    assert all(isinstance(curves[key].dtype, pd.CategoricalDtype) for key in ("game", "agent", "opponent"))
    shared = [*KEYS, "average_reward", "regret", "denoised_regret", "exploitability", "entropy"]
    assert curves[curves["step"] == 1000][shared].to_numpy().tolist() == loaded.matches[shared].to_numpy().tolist()
    assert curves[curves["step"] == 250]["regret"].to_numpy() == pytest.approx(loaded.matches["regret"] / 2)


@pytest.mark.parametrize("repetitions", [10, 203])
def test_bands_are_the_mean_curves_and_end_in_the_tables_intervals(tmp_path, repetitions):
    plan = manifest(["a", "b"], repetitions=repetitions + 1)
    usual = by_weakness(plan, {"a": 5})
    write(
        tmp_path, plan, lambda one, two, at, rng: None if (one, at.repetition) == ("a", 3) else usual(one, two, at, rng)
    )
    snapshot = Snapshot(tmp_path)
    loaded = arena.load(tmp_path)
    standings = Standings(read_scores(snapshot).games[0])
    series = MeanCurve(standings.counted, standings.rows[0].matchups, "regret")
    collect(snapshot, [series])
    band = series.band()
    row = loaded.leaderboard.iloc[0]
    assert band.mean == pytest.approx(
        loaded.curves.query("agent == 'b' and repetition != 3").groupby("step")["regret"].mean()
    )
    assert (band.low[-1], band.high[-1]) == pytest.approx((row["regret_low"], row["regret_high"]))


def test_metrics_and_events_never_take_another_columns_place(tmp_path):
    plan = manifest(["a", "b"], metrics=["rank", "value"])
    loaded = arena.load(write(tmp_path, plan, lambda *_: record(plan, 3, events={"regret": 9.0})))
    assert loaded.matches.loc[0, ["regret", "event_regret", "value", "metric_value"]].tolist() == [3, 9, 0.5, 0.25]
    assert loaded.leaderboard.loc[0, ["rank", "metric_rank"]].tolist() == [1, 0.1875]


def test_a_metric_is_averaged_over_the_matches_that_have_it(tmp_path):
    plan = manifest(["a", "b"])
    write(tmp_path, plan, lambda one, two, at, rng: record(plan, 3, own=(at.repetition / 100 or np.nan, np.nan)))
    assert arena.load(tmp_path).leaderboard["exploitability"].tolist() == pytest.approx([0.05, 0.05])


def test_a_tournament_without_results_has_the_same_columns(tmp_path):
    plan = manifest(["a", "b"])
    empty, full = (arena.load(write(tmp_path / str(result), plan, lambda *_, r=result: r)) for result in (None, 1.0))
    for table in set(TABLES) - {"ratios"}:
        assert list(getattr(empty, table).dtypes.items()) == list(getattr(full, table).dtypes.items())
    assert (len(empty.matches), len(empty.curves), len(empty.leaderboard)) == (0, 0, 2)


def test_results_stay_as_they_were_when_loaded(tmp_path):
    plan = manifest(["a", "b"])
    early = arena.load(write(tmp_path, plan, lambda one, two, at, rng: 1.0 if at.repetition < 2 else None))
    write(tmp_path, plan, lambda *_: 2.0)
    assert early.folder == tmp_path
    assert early.matches["regret"].abs().tolist() == [1.0] * 8
    shutil.rmtree(tmp_path)
    write(tmp_path, manifest(["a", "c"]), lambda *_: 2.0)
    with pytest.raises(arena.InputError, match="replaced after it was opened"):
        _ = early.curves


def test_a_metric_that_a_stored_match_lacks_is_blank(tmp_path):
    earlier = manifest(["a", "b"], metrics=["old"], metric_keys=["o"], repetitions=2)
    write(tmp_path, earlier, lambda *_: 1.0)
    plan = manifest(["a", "b"], metrics=["new", "old"], metric_keys=["n", "o"], repetitions=3)
    loaded = arena.load(write(tmp_path, plan, lambda one, two, at, rng: 1.0 if at.repetition == 2 else None))
    assert loaded.matches["old"].notna().all()
    assert loaded.matches["new"].notna().tolist() == (loaded.matches["repetition"] == 2).tolist()
    assert "The metric new is blank in 4 matches stored before it was added." in loaded.notes["duel"]


def test_swept_parameters_and_the_length_of_a_round_are_columns(tmp_path):
    games = [game("small", swept={"deadline": 5}, round_length=5.0), game("large", swept={"deadline": 8}), game()]
    agents = [player("q1", swept={"rate": 0.1, "mix": [1, 0]}), player("q2", swept={"rate": 1, "mix": "even"}), "b"]
    plan = manifest(agents, games=games, repetitions=2, checkpoints=2)
    loaded = arena.load(
        write(tmp_path, plan, lambda one, two, at, rng: record(plan, 1, round_length=[5, 8, np.nan][at.game]))
    )
    for frame in (loaded.leaderboard, loaded.head_to_head, loaded.by_opponent, loaded.matches, loaded.curves):
        found = frame[["game", "game_deadline", "round_length"]].drop_duplicates().astype(object).fillna(0)
        assert found.to_numpy().tolist() == [["small", 5, 5], ["large", 8, 8], ["duel", 0, 0]]
        found = frame[["agent", "agent_rate", "agent_mix"]].drop_duplicates().astype(object).fillna(0)
        assert sorted(found.to_numpy().tolist()) == [["b", 0, 0], ["q1", 0.1, "[1, 0]"], ["q2", 1, "even"]]
    assert "agent_rate" in loaded.overall


def test_by_opponent_averages_the_matches_over_both_seats(tmp_path):
    plan = manifest(["a", "b", opponent("x")], checkpoints=100)

    def outcome(first, second, scheduled, rng):
        counts = {
            "episodes": tuple(rng.integers(9, size=2).tolist()),
            "events": {"goals_for": rng.random(), "goals_against": 2},
        }
        return record(plan, (40 if second == "x" else -30) + rng.normal(), **counts)

    loaded = arena.load(write(tmp_path, plan, outcome))
    table = loaded.by_opponent.set_index(["agent", "opponent"]).sort_index()
    columns = ["regret", "episodes", "goals_for"]
    pd.testing.assert_frame_equal(table[columns], loaded.matches.groupby(["agent", "opponent"])[columns].mean())
    for step in (10, 100, 1000):
        means = loaded.curves.query(f"step == {step}").groupby(["agent", "opponent"], observed=True)["denoised_regret"]
        assert table[f"regret_at_{step}"].tolist() == pytest.approx(means.mean().tolist())
    assert table.loc[("a", "x"), "growth"] == pytest.approx(0.5)


def test_ratios_and_exponents_are_those_of_the_worst_regrets(tmp_path):
    sizes = [2, 4, 8]
    powers = {"a": 0.5, "b": 1.0, "c": 1.5}
    games = [game(f"grid(size={size})", "first", swept={"size": size}, use="grid") for size in sizes]
    plan = manifest([*powers, opponent("x")], games=games, pairing_rule="gauntlet")
    loaded = arena.load(
        write(tmp_path, plan, lambda one, two, at, rng: sizes[at.game] ** powers[one] * rng.uniform(9, 11))
    )
    worst = loaded.leaderboard.pivot(index="game_size", columns="agent", values="worst_regret")
    scaling = loaded.scaling.set_index("agent")
    assert scaling["exponent"].tolist() == pytest.approx(np.polyfit(np.log(sizes), np.log(worst), 1)[0])
    assert ((scaling["exponent_low"] < pd.Series(powers)) & (pd.Series(powers) < scaling["exponent_high"])).all()
    assert set(scaling["game"]) == {"grid"}
    ratios = loaded.ratios(to=["b", "c"])
    expected = worst["a"] / worst["b"]
    assert ratios["ratio"].tolist() == pytest.approx([*expected, expected.prod() ** (1 / 3)])
    assert ratios.iloc[-1]["ratio_low"] < 0.5 < ratios.iloc[-1]["ratio_high"] < 0.55
    assert arena.load(tmp_path, games="grid(size=4)").ratios()["baseline"].tolist() == ["b", "a", "a"]


def test_bad_input_is_refused(tmp_path):
    with pytest.raises(arena.InputError, match="no tournament here"):
        arena.load(tmp_path)
    with pytest.raises(arena.InputError, match='Did you mean "empirical"'):
        arena.load(write(tmp_path, manifest(["a", "b"]), lambda *_: 1.0), regret="empiric")


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import arena; r = arena.load(folder); r.matches, r.curves, r.leaderboard", "numba arena_agents matplotlib"),
        (
            "from arena.views import live, leaderboard as b; b.show(folder)",
            "numba pandas scipy.optimize matplotlib",
        ),
    ],
)
def test_reading_imports_no_more_than_it_needs(tmp_path, code, unwanted):
    write(tmp_path, manifest(["a", "b"]), lambda *_: 1.0)
    script = f"import sys, pathlib; folder = pathlib.Path(sys.argv[1]); {code}; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True, check=True)
    assert not set(unwanted.split()) & set(done.stdout.splitlines()[-1].split())
