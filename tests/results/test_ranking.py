"""The ranking rules, on made-up tournaments."""

import dataclasses
import random

import numpy as np
import pandas as pd
import pytest

import arena
from arena.ranking.standings import Standings
from arena.record import Record
from stores import by_weakness, game, manifest, opponent, player, record, results, score_table, write

WEAKNESS = {"a": 10, "b": 30, "c": 60, "spy": -50, "oracle": -20, "blind": -5}


@pytest.fixture
def load(tmp_path_factory):
    def play(plan, outcome=None, **options):
        folder = write(tmp_path_factory.mktemp("run"), plan, outcome or by_weakness(plan, WEAKNESS))
        return arena.load(folder, **options)

    return play


def by_agent(loaded):
    return loaded.leaderboard.set_index("agent")


def ranks(table):
    return {agent: None if pd.isna(rank) else rank for agent, rank in zip(table["agent"], table["rank"], strict=True)}


def notes(loaded):
    return " ".join(loaded.notes["duel"])


def faulting(plan, when, **fault):
    """The usual results, but for a fault where `when(first, second, scheduled)` gives the seat to blame."""
    usual = by_weakness(plan, WEAKNESS)

    def outcome(first, second, scheduled, rng):
        seat = when(first, second, scheduled)
        return (
            usual(first, second, scheduled, rng)
            if seat is None
            else Record(**{"status": "error", "at_fault": seat} | fault)
        )

    return outcome


@pytest.mark.parametrize("repetitions", [7, 203])
@pytest.mark.parametrize(("regret", "column"), [("denoised", "denoised_regret"), ("empirical", "regret")])
def test_figures_agree_with_pandas_on_the_matches(load, repetitions, regret, column):
    players = ["a", "b", opponent("spy", "policy"), opponent("blind")]
    loaded = load(manifest(players, repetitions=repetitions, self_play=True, metrics=["entropy"]), regret=regret)
    matches = loaded.matches
    table = by_agent(loaded)
    cells = matches.groupby(["agent", "opponent", "seat"])[column].mean()
    for agent in "ab":
        own = matches[matches["agent"] == agent]
        row = table.loc[agent]
        for mean in ("average_reward", "regret", "denoised_regret", "exploitability", "entropy"):
            assert row[mean] == pytest.approx(own[mean].mean(), rel=1e-11)
        assert row["worst_regret"] == pytest.approx(cells[agent].max(), rel=1e-11)
        assert (row["worst_opponent"], row["worst_seat"]) == cells[agent].idxmax()
        assert row["worst_regret_blind"] == pytest.approx(cells[agent].drop("spy").max(), rel=1e-11)
        assert row["matches"] == len(own) == 8 * repetitions
    pairs = loaded.head_to_head.set_index(["agent", "opponent", "seat"])[column]
    pd.testing.assert_series_equal(pairs.sort_index(), cells, rtol=1e-10)


def test_the_worst_case_is_the_largest_mean_and_not_the_mean_of_the_largest(load):
    plan = manifest(["a", opponent("x"), opponent("y")], games=[game(seats="first")])
    loaded = load(plan, lambda first, second, scheduled, rng: 10 * ((scheduled.repetition + (second == "x")) % 2))
    assert by_agent(loaded).loc["a", "worst_regret"] == pytest.approx(5)


def test_the_worst_case_decides_the_rank_and_not_the_average(load):
    regrets = {("bully", "weak"): -900, ("bully", "strong"): 50, ("safe", "weak"): 0, ("safe", "strong"): 5}
    plan = manifest(["bully", "safe", opponent("weak"), opponent("strong")], games=[game(seats="first")])
    loaded = load(plan, lambda first, second, scheduled, rng: regrets.get((first, second), 0) + rng.normal())
    assert ranks(loaded.leaderboard) == {"safe": 1, "bully": 2}
    assert by_agent(loaded)["average_reward"].idxmax() == "bully"


def test_an_agent_that_sees_more_is_listed_last_and_unranked_but_is_still_a_rival(load):
    loaded = load(manifest([player("oracle", sees=["model"]), "b", "a"]))
    assert list(ranks(loaded.leaderboard).items()) == [("a", 1), ("b", 2), ("oracle", None)]
    assert ranks(loaded.overall) == ranks(loaded.leaderboard)
    table = by_agent(loaded)
    assert table.loc["a", "worst_opponent"] == "oracle"
    assert table.loc["a", "worst_regret_blind"] == pytest.approx(-20, abs=1.5)
    assert table.loc["oracle", "worst_regret"] == pytest.approx(-30, abs=1.5)
    assert table.loc["oracle", "sees"] == "history, model"


def test_a_rival_that_knows_only_the_algorithm_counts_as_history_only_and_is_not_ranked(load):
    table = by_agent(load(manifest(["a", player("oracle", sees=["algorithm"]), opponent("spy", "algorithm", "model")])))
    assert table.loc["a", ["worst_regret", "worst_regret_blind"]].tolist() == pytest.approx([60, 30], abs=1.5)
    assert ranks(table.reset_index()) == {"a": 1, "oracle": None}


@pytest.mark.parametrize("culprit", ["a", "c", "spy"])
def test_a_faulting_player_leaves_the_standings_as_if_it_had_never_entered(load, culprit):
    players = [player("a"), player("b"), player("c"), opponent("spy", "policy"), opponent("blind")]
    plan = manifest(players)
    loaded = load(
        plan, faulting(plan, lambda one, two, at: 2 if (one, two, at.repetition) == ("b", culprit, 4) else None)
    )
    without = by_agent(load(manifest([entry for entry in players if entry.label != culprit])))
    table = by_agent(loaded)
    pd.testing.assert_frame_equal(table.loc[without.index], without, check_exact=True)
    assert f"left out of everyone's figures: {culprit}" in notes(loaded)
    if culprit != "spy":
        assert table.index[-1] == culprit
        assert table.loc[culprit, "faults"] == 1
        assert table.loc[culprit, ["rank", "worst_regret", "average_reward"]].isna().all()


def test_a_fault_costs_the_rank_on_that_game_and_overall(load):
    plan = manifest(["a", "b", "c"], games=[game(), game("other")])
    loaded = load(plan, faulting(plan, lambda one, two, at: 1 if (one, at.game) == ("a", 1) else None))
    by_game = {label: ranks(table) for label, table in loaded.leaderboard.groupby("game")}
    assert by_game == {"duel": {"a": 1, "b": 2, "c": 3}, "other": {"b": 1, "c": 2, "a": None}}
    assert ranks(loaded.overall) == {"b": 1, "c": 2, "a": None}


def test_an_agent_whose_only_rival_faults_keeps_a_rank(load):
    plan = manifest(["a", "b"])
    loaded = load(plan, faulting(plan, lambda one, two, at: 1 if one == "a" else None))
    assert ranks(loaded.leaderboard) == ranks(loaded.overall) == {"b": 1, "a": None}
    assert "ranks first by default" in notes(loaded)
    assert loaded.head_to_head.empty


def test_a_fault_with_no_side_to_blame_costs_everyone_that_repetition(load):
    plan = manifest(["a", "b", "c"])
    loaded = load(plan, faulting(plan, lambda one, two, at: 0 if (one, two, at.repetition) == ("a", "b", 9) else None))
    pd.testing.assert_frame_equal(
        by_agent(loaded), by_agent(load(manifest(["a", "b", "c"], repetitions=9))), check_exact=True
    )
    assert "no side to blame" in notes(loaded)


def test_uncertified_draws_are_counted_and_left_out_for_all(load):
    plan = manifest(["a", "b"])
    loaded = load(plan, faulting(plan, lambda one, two, at: 0 if at.repetition >= 8 else None, status="uncertified"))
    pd.testing.assert_frame_equal(
        by_agent(loaded), by_agent(load(manifest(["a", "b"], repetitions=8))), check_exact=True
    )
    assert "2 of 10 drawn games had no certified value" in notes(loaded)
    assert "Unfinished" not in notes(loaded)


def test_a_match_that_is_played_again_clears_its_fault(tmp_path):
    plan = manifest(["a", "b"])
    write(tmp_path, plan, faulting(plan, lambda one, two, at: 1))
    assert ranks(arena.load(tmp_path).leaderboard) == {"a": None, "b": None}
    write(tmp_path, plan, by_weakness(plan, WEAKNESS))
    assert ranks(arena.load(tmp_path).leaderboard) == {"a": 1, "b": 2}


def test_an_unfinished_tournament_ranks_on_complete_repetitions(load):
    plan = manifest(["a", "b", "c"])
    usual = by_weakness(plan, WEAKNESS)
    loaded = load(plan, lambda one, two, at, rng: usual(one, two, at, rng) if at.repetition < 6 or one == "a" else None)
    pd.testing.assert_frame_equal(
        by_agent(loaded), by_agent(load(manifest(["a", "b", "c"], repetitions=6))), check_exact=True
    )
    assert "6 of 10 so far" in notes(loaded)


def test_before_any_repetition_is_complete_figures_are_provisional(load):
    loaded = load(
        manifest(["a", "b", "c"]), lambda one, two, at, rng: at.repetition if (one, two) == ("a", "b") else None
    )
    table = by_agent(loaded)
    assert table["worst_regret"].to_dict() == pytest.approx({"b": -4.5, "a": 4.5, "c": np.nan}, nan_ok=True)
    assert table[["rank", "worst_regret_low", "regret_high", "rating"]].isna().all(axis=None)
    assert loaded.overall["rank"].isna().all()
    assert "Provisional" in notes(loaded)


def test_one_repetition_gives_ranks_but_no_intervals(load):
    loaded = load(manifest(["c", "b", "a"], repetitions=1))
    assert ranks(loaded.leaderboard) == {"a": 1, "b": 2, "c": 3}
    for table in (loaded.leaderboard, loaded.overall, loaded.head_to_head):
        assert table.filter(regex="_(low|high)$").isna().all(axis=None)
    assert "One repetition" in notes(loaded)


def test_agents_that_the_data_cannot_separate_share_a_rank(load):
    plan = manifest(["a", "b", "c", "d", opponent("spy")])
    loaded = load(plan, by_weakness(plan, {"a": 0, "b": 20, "c": 20.05, "d": 40, "spy": -50}))
    assert ranks(loaded.leaderboard) == {"a": 1, "b": 2, "c": 2, "d": 4}
    assert "No agent is shown" not in notes(loaded)
    assert "No agent is shown to be better" in notes(load(plan, by_weakness(plan, {"spy": -50})))


def test_pairing_separates_agents_whose_own_intervals_overlap(load):
    def outcome(first, second, scheduled, rng):
        hardness = 250 + 50 * np.random.default_rng(scheduled.repetition).normal()
        return hardness + 5 * (first == "b") + rng.normal() if second == "x" else 0

    table = by_agent(load(manifest(["a", "b", opponent("x")], games=[game(seats="first")]), outcome))
    assert table.loc["b", "worst_regret_low"] < table.loc["a", "worst_regret"]
    assert table["rank"].to_dict() == {"a": 1, "b": 2}


def test_rounding_errors_separate_nobody(load):
    loaded = load(manifest(["a", "b"]), lambda first, second, scheduled, rng: 1e-12 if first == "a" else -1e-12)
    assert ranks(loaded.leaderboard) == ranks(loaded.overall) == {"a": 1, "b": 1}
    assert loaded.leaderboard["growth"].isna().all()


def test_a_noisy_agent_widens_only_its_own_place(load):
    def outcome(first, second, scheduled, rng):
        regret = {"a": 10, "b": 30, "c": 60}.get(first, 400 * (scheduled.repetition < 2)) + rng.normal()
        return regret if second == "x" else -1

    loaded = load(manifest(["a", "b", "c", "noisy", opponent("x")], games=[game(seats="first")]), outcome)
    assert list(ranks(loaded.leaderboard).items()) == [("a", 1), ("b", 2), ("c", 3), ("noisy", 1)]
    assert ranks(loaded.overall) == ranks(loaded.leaderboard)
    for table in (loaded.leaderboard, loaded.overall):
        assert table[["position", "rank_worst"]].to_numpy().tolist() == [[1, 2], [2, 3], [3, 4], [4, 4]]


def test_a_rival_that_now_and_then_collapses_hides_no_difference(load):
    def outcome(first, second, scheduled, rng):
        collapse = second == "erratic" and scheduled.repetition == (3 if first == "a" else 5)
        return -450 if collapse else rng.normal() + (second == "x") * {"a": 10, "b": 30}[first]

    players = ["a", "b", opponent("x"), opponent("erratic")]
    loaded = load(manifest(players, games=[game(seats="first")], pairing_rule="gauntlet"), outcome)
    assert ranks(loaded.leaderboard) == {"a": 1, "b": 2}


def test_a_note_names_the_noisy_rival_that_sets_the_upper_bound(load):
    def outcome(first, second, scheduled, rng):
        return 50 + rng.normal() if second == "steady" else 300 * (scheduled.repetition == 0)

    loaded = load(manifest(["a", opponent("steady"), opponent("wild")], games=[game(seats="first")]), outcome)
    assert by_agent(loaded).loc["a", "worst_opponent"] == "steady"
    assert "comes from a noisier rival: wild for a." in notes(loaded)


@pytest.mark.parametrize(("lowest", "least", "most"), [(0.3, -800, 200), (np.nan, -1000, 1000)])
def test_no_figure_or_bound_is_impossible(load, lowest, least, most):
    """The value is 0.5 and rewards span 1. Format 1 does not say where they lie."""
    plan = manifest(["a", "b"], repetitions=3, games=[game(seats="first")])

    def outcome(first, second, scheduled, rng):
        regret = 5000 if first == "b" else (-790, 190, 0)[scheduled.repetition]
        return record(plan, regret, lowest_reward=lowest, own=(0.19 * (scheduled.repetition == 1), 0))

    loaded = load(plan, outcome)
    table = by_agent(loaded)
    assert table.loc["a", ["worst_regret_low", "worst_regret_high"]].tolist() == pytest.approx([least, most])
    assert table.loc["b", "worst_regret"] == pytest.approx(most)
    assert table.loc["a", "exploitability_low"] == 0
    for frame in (table, loaded.head_to_head, loaded.by_opponent, loaded.overall):
        regrets = frame.filter(regex="regret").to_numpy()
        rewards = frame.filter(regex="average_reward").to_numpy()
        assert least - 1e-9 <= regrets.min() <= regrets.max() <= most + 1e-9
        assert (np.abs(0.5 - rewards - (most + least) / 2000) <= (most - least) / 2000 + 1e-9).all()


def test_a_metric_that_fails_is_blank_and_named_and_costs_no_rank(load):
    plan = manifest(["a", "b", opponent("spy")], metrics=["entropy", "fine"], metric_keys=["e", "f"])

    def outcome(first, second, scheduled, rng):
        found = by_weakness(plan, WEAKNESS)(first, second, scheduled, rng)
        if (first, second, scheduled.repetition) == ("a", "spy", 3):
            found.curves.values[:, -2] = np.nan
            found.failed_metrics = {"e": "ZeroDivisionError: oh\nTraceback"}
        return found

    loaded = load(plan, outcome)
    assert ranks(loaded.leaderboard) == {"a": 1, "b": 2}
    assert by_agent(loaded)[["entropy", "fine"]].isna().to_numpy().tolist() == [[True, False], [False, False]]
    assert "The metric entropy failed in 1 match and is left blank: ZeroDivisionError: oh" in notes(loaded)
    assert loaded.matches["detail"].dropna().tolist() == ["metric entropy: ZeroDivisionError: oh\nTraceback"]


def test_in_self_play_the_duality_gap_decides_the_rank(load):
    plan = manifest(["a", "b", "no table"], pairing_rule="self-play", games=[game(), game("solo", "first")])
    sides = {"a": (0.25, 0.125), "b": (0.01, 0.3), "no table": (np.nan, np.nan)}
    loaded = load(plan, lambda one, two, at, rng: record(plan, 50 * (one == "b"), own=sides[one]))
    for table in (loaded.leaderboard[:3], loaded.leaderboard[3:], loaded.overall):
        assert list(ranks(table).items()) == [("b", 1), ("a", 2), ("no table", None)]
        assert table["duality_gap"].tolist() == pytest.approx([0.31, 0.375, np.nan], nan_ok=True)
    assert set(loaded.matches.query("agent == 'a'")["duality_gap"]) == {0.375}
    assert set(loaded.curves.query("agent == 'a' and step == 250")["duality_gap"]) == {0.75}
    assert "needs a measured policy table, on both sides of a match: no table." in notes(loaded)


def test_in_a_gauntlet_agents_meet_only_the_opponents(load):
    loaded = load(manifest(["a", "b", opponent("spy")], pairing_rule="gauntlet"))
    assert set(loaded.matches["opponent"]) == {"spy"}
    assert ranks(loaded.leaderboard) == {"a": 1, "b": 2}
    assert loaded.leaderboard["rating"].isna().all()


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_the_overall_table_is_indifferent_to_a_games_scale(load, scale):
    plan = manifest(["a", "b", "c"], games=[game(), game("other")])
    usual = by_weakness(plan, WEAKNESS)
    scaled = by_weakness(plan, WEAKNESS, scale=scale)
    plain = load(plan)
    loaded = load(plan, lambda one, two, at, rng: (usual, scaled)[at.game](one, two, at, rng))
    pd.testing.assert_frame_equal(loaded.overall, plain.overall, rtol=1e-9)
    means = plain.leaderboard.groupby("agent")["worst_regret"].mean()
    assert plain.overall.set_index("agent")["worst_regret"].to_dict() == pytest.approx(means.to_dict())
    assert ranks(loaded.overall) == {"a": 1, "b": 2, "c": 3}


def test_numbers_do_not_depend_on_the_order_of_entries_or_on_their_labels(load):
    players = [*map(player, "abcde"), opponent("spy", "policy"), opponent("blind")]
    games = [game(), game("other"), game("third", "first")]
    names = dict(zip("abcde", "zyxwv", strict=True))
    renamed = [dataclasses.replace(entry, label=names.get(entry.label, entry.label)) for entry in players]
    one = load(manifest(players, games=games))
    two = load(manifest(renamed[::-1], games=games[::-1]))
    for table, keys in {
        "leaderboard": ["game", "agent"],
        "overall": ["agent"],
        "head_to_head": ["game", "agent", "opponent", "seat"],
    }.items():
        frames = getattr(one, table).replace(names), getattr(two, table)
        pd.testing.assert_frame_equal(*(frame.set_index(keys).sort_index() for frame in frames), check_exact=True)


def test_numbers_do_not_depend_on_the_order_of_arrival():
    plan = manifest(["a", "b", "c"], repetitions=450)
    matches = list(results(plan, by_weakness(plan, WEAKNESS)))
    shuffled = random.Random(0).sample(matches, len(matches))
    tables = [Standings(score_table(plan, order).games[0]).rows for order in (matches, shuffled)]
    one, two = ([(row.place, row.worst.estimate, row.mean("regret"), row.growth) for row in rows] for rows in tables)
    assert repr(one) == repr(two)


def test_notes_tell_of_the_span_unconverged_plans_and_the_game(load):
    plan = manifest(["a", "b", opponent("x")], games=[game(seats="first", notes=["Outside the theorem."])])
    loaded = load(
        plan, lambda one, two, at, rng: record(plan, WEAKNESS[one], span=20, unconverged=(0, 3 * (two == "x")))
    )
    assert notes(loaded).startswith("Outside the theorem.")
    assert "20.0, is as large as the worst regret of a:" in notes(loaded)
    assert "did not converge: x (60)." in notes(loaded)
    assert load(manifest(["a", "b"])).notes == {"duel": []}


def test_the_growth_exponent_is_that_of_the_worst_meeting_and_blank_without_regret(load):
    plan = manifest(["a", "b", "c", opponent("x")], games=[game(seats="first")])
    curves = {"a": (100, 0.5), "b": (200, 1.0), "c": (-5, 1.0)}

    def outcome(first, second, scheduled, rng):
        regret, power = curves[first] if second == "x" else (-50, 0.2)
        return record(plan, regret * rng.uniform(0.9, 1.1), power=power)

    assert by_agent(load(plan, outcome))["growth"].to_dict() == pytest.approx(
        {"a": 0.5, "b": 1, "c": np.nan}, nan_ok=True
    )
