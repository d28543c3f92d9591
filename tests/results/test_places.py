"""Positions and ranges of ranks, `rank_by`, understated regrets, and folders that lack some pairings."""

import dataclasses

import numpy as np
import pandas as pd
import pytest

import arena
from arena.record import LOST, RETIRED, SAMPLED
from arena.tables.export import export
from commands import arena_here
from stores import by_weakness, game, manifest, opponent, player, record, write

PLACE = ["position", "rank", "rank_worst"]
GAUNTLET = {"pairing_rule": "gauntlet", "games": [game(seats="first")]}


def places(table):
    return {agent: tuple(place) for agent, *place in table[["agent", *PLACE]].dropna().to_numpy().tolist()}


def notes(loaded):
    return " ".join(loaded.notes["duel"])


def test_a_range_of_ranks_spans_the_agents_that_are_not_told_apart(tmp_path):
    plan = manifest(["a", "b", "c", "d", player("twin", play="d"), opponent("x")], **GAUNTLET)
    regrets = {"a": 0, "b": 20, "c": 20.1, "d": 40}
    loaded = arena.load(
        write(tmp_path, plan, lambda one, _, at, rng: regrets[one] + (-1) ** (at.repetition + (one == "b")))
    )
    expected = {"a": (1, 1, 1), "b": (2, 2, 3), "c": (3, 2, 3), "d": (4, 4, 5), "twin": (4, 4, 5)}
    assert places(loaded.leaderboard) == places(loaded.overall) == expected


def three_ways(plan):
    """Each of three figures orders the agents differently."""
    spy = {"a": 100, "b": 200, "c": 300}
    blind = {"a": 30, "b": 10, "c": 20}
    exploitability = {"a": 0.2, "b": 0.3, "c": 0.1}

    def outcome(first, second, scheduled, rng):
        regret = (spy if second == "spy" else blind)[first] + rng.normal()
        return record(plan, regret, own=(exploitability[first] + rng.normal() / 1000, np.nan))

    return outcome


RIVALS = [opponent("spy", "policy"), opponent("blind")]


@pytest.mark.parametrize(
    ("figure", "order"), [("worst_regret", "abc"), ("worst_regret_blind", "bca"), ("exploitability", "cab")]
)
def test_the_spec_or_the_reader_chooses_the_figure_that_decides(tmp_path, figure, order):
    plan = manifest([*"abc", *RIVALS], **GAUNTLET)
    read = arena.load(write(tmp_path / "plain", plan, three_ways(plan)), rank_by=figure)
    played = arena.load(write(tmp_path / "spec", dataclasses.replace(plan, rank_by=figure), three_ways(plan)))
    pd.testing.assert_frame_equal(read.leaderboard, played.leaderboard, check_exact=True)
    expected = {agent: (place,) * 3 for place, agent in enumerate(order, 1)}
    assert places(read.leaderboard) == places(read.overall) == expected

    values = read.leaderboard.set_index("agent")[figure]
    assert read.overall[figure].tolist() == pytest.approx(values.tolist())
    ratios = read.ratios(to=order[0]).set_index("agent")["ratio"]
    assert ratios.to_dict() == pytest.approx((values[1:] / values.iloc[0]).to_dict())
    pivot = arena_here("export", read.folder, "leaderboard", "--rank-by", figure, "--pivot", "--no-intervals").stdout
    assert [float(line.split(",")[1]) for line in pivot.split()[1:]] == values.tolist()
    printed = arena_here("leaderboard", read.folder, "--rank-by", figure).stdout
    assert [line.split()[1] for line in printed.splitlines()[-4:-1]] == list(order)


def test_a_figure_that_nobody_has_ranks_nobody(tmp_path):
    plan = manifest([*"abc", RIVALS[0]], **GAUNTLET)
    write(tmp_path, plan, three_ways(plan))
    for figure, reason in {"worst_regret_blind": "sees only the history", "duality_gap": "both sides"}.items():
        loaded = arena.load(tmp_path, rank_by=figure)
        assert places(loaded.leaderboard) == places(loaded.overall) == {}
        assert reason in notes(loaded)
    with pytest.raises(arena.InputError, match='Did you mean "exploitability"'):
        arena.load(tmp_path, rank_by="exploitabilty")


def test_play_stops_by_the_specs_figure_whatever_the_reader_chooses(tmp_path):
    def outcome(first, second, scheduled, rng):
        return rng.normal() + (100 if second == "spy" else 50 * (first == "b"))

    for figure, repetitions in {"worst_regret": 16, "worst_regret_blind": 4}.items():
        plan = manifest(["a", "b", *RIVALS], repetitions=4, max_repetitions=16, rank_by=figure, **GAUNTLET)
        write(tmp_path / figure, plan, outcome)
        for chosen in ("worst_regret", "worst_regret_blind"):
            assert set(arena.load(tmp_path / figure, rank_by=chosen).leaderboard["repetitions"]) == {repetitions}


def forecast_badly(plan, agent, kind):
    """The agent's forecast falls short in one match, in the second seat against the spy."""
    weakness = {"a": 10, "b": 30, "c": 60, "spy": -50}

    def outcome(first, second, scheduled, rng):
        is_short = (first, second, scheduled.repetition) == ("spy", agent, 3)
        fields = {"forecasts": ("", kind), "forecast_notes": ("", "Here is the remedy.")} if is_short else {}
        return by_weakness(plan, weakness, **fields)(first, second, scheduled, rng)

    return outcome


@pytest.mark.parametrize("kind", [SAMPLED, LOST, RETIRED])
def test_an_understated_regret_can_show_an_agent_to_be_worse_but_not_better(tmp_path, kind):
    plan = manifest([*"abc", *RIVALS], pairing_rule="gauntlet", max_repetitions=40)
    loaded = arena.load(write(tmp_path, plan, forecast_badly(plan, "b", kind)))
    for table in (loaded.leaderboard, loaded.overall):
        assert places(table) == {"a": (1, 1, 1), "b": (2, 2, 3), "c": (3, 2, 3)}
        assert table["understated"].tolist() == [False, True, False]
    assert set(loaded.leaderboard["repetitions"]) == {10}  # more would not help
    assert "Understated (≥), so not shown to be better than any: b. Here is the remedy." in notes(loaded)
    assert loaded.ratios(to="a")["note"].notna().tolist() == [True, False]
    assert places(arena.load(tmp_path, rank_by="worst_regret_blind").leaderboard)["c"] == (3, 3, 3)


def test_an_understated_figure_is_marked_in_a_paper_and_is_never_the_best(tmp_path):
    plan = manifest([*"abc", *RIVALS], pairing_rule="gauntlet")
    loaded = arena.load(write(tmp_path, plan, forecast_badly(plan, "a", LOST)))
    export(loaded, "leaderboard", tmp_path / "t.md", across="game")
    cells = [line.split("|")[2].strip() for line in (tmp_path / "t.md").read_text().splitlines()[2:]]
    assert [cell[0] for cell in cells] == ["≥", "*", "1"]
    export(loaded, "by_opponent", tmp_path / "u.md", across="opponent")
    rows = [line.split("|")[2:-1] for line in (tmp_path / "u.md").read_text().splitlines()[2:]]
    assert [[cell.strip()[0].strip("0123456789") for cell in row] for row in rows] == [["*", "≥"], ["", "*"], ["", ""]]
    assert loaded.head_to_head.query("understated")[["agent", "opponent", "seat"]].to_numpy().tolist() == [
        ["a", "spy", 2]
    ]


def test_a_player_that_is_not_repeatable_gets_only_a_note(tmp_path):
    plan = manifest(["a", "b", player("c", is_repeatable=False), *RIVALS], pairing_rule="gauntlet")
    loaded = arena.load(write(tmp_path, plan, forecast_badly(plan, "b", "")))
    assert loaded.leaderboard["rank"].tolist() == [1, 2, 3]
    assert not loaded.leaderboard["understated"].any()
    assert "from the same seed differed: c." in notes(loaded)


def test_a_ratio_that_says_more_than_the_ranks_says_why(tmp_path):
    """A paired t of 2.7 is significant for one pair, but not among three."""
    plan = manifest([*"abc", opponent("x")], **GAUNTLET)

    def outcome(first, second, scheduled, rng):
        sign = (-1) ** scheduled.repetition
        return {"a": 100, "b": 100.9 + sign, "c": 101 + 30 * sign}[first]

    loaded = arena.load(write(tmp_path, plan, outcome))
    ratios = loaded.ratios(to="a").set_index("agent")
    assert ratios.loc["b", "ratio_low"] > 1 == places(loaded.leaderboard)["b"][1]
    assert "ranks allow for every pair" in ratios.loc["b", "note"]
    assert pd.isna(ratios.loc["c", "note"])
    assert "Ratio of b to a: the interval excludes 1" in notes(loaded)


def test_each_side_has_its_own_processor_time(tmp_path):
    plan = manifest(["a", "b"], repetitions=2)
    seconds = {"a": 1.0, "b": 10.0}
    write(tmp_path, plan, lambda a, b, at, rng: record(plan, 1, cpu_seconds=(seconds[a], seconds[b] + at.repetition)))
    loaded = arena.load(tmp_path)
    assert loaded.leaderboard.set_index("agent")["cpu_seconds"].to_dict() == {"a": 1.25, "b": 10.25}
    assert sorted(loaded.matches.query("agent == 'b'")["cpu_seconds"]) == [10, 10, 10, 11]


def test_a_paper_has_the_units_of_the_screen_and_the_exact_formats_stay_per_step(tmp_path):
    plan = manifest(["a", opponent("x")], games=[game(seats="first", round_length=10)], repetitions=1)
    loaded = arena.load(write(tmp_path, plan, lambda *_: record(plan, 5, round_length=10)))
    for name in ("t.md", "t.csv"):
        export(loaded, "leaderboard", tmp_path / name, columns=["exploitability", "worst_regret"], intervals=False)
    header, _, row = (tmp_path / "t.md").read_text().splitlines()
    assert (header, row) == ("| Exploitability per round | Worst regret |", "| 2.50 | 5.00 |")
    assert (tmp_path / "t.csv").read_text().split()[1] == "0.25,5.0"


WEAKNESS = {"a": 10, "b": 30, "c": 60, "d": 5, "x": -5, "y": -50}


def in_halves(plan, *halves):
    """The results of a folder that was merged from tournaments of these players."""
    usual = by_weakness(plan, WEAKNESS)
    return lambda one, two, *rest: usual(one, two, *rest) if any({one, two} <= set(half) for half in halves) else None


@pytest.mark.parametrize("repetitions", [1, 10])
@pytest.mark.parametrize(
    ("halves", "missing"),
    [
        (["abx", "cdx"], "a v c, a v d, a v y"),
        (["abxy", "cdx"], "c v y and d v y"),
        (["abcx", "adx"], "b v d"),  # all others have met a, which has not met itself
    ],
)
def test_agents_are_ranked_on_the_rivals_that_all_have_met(tmp_path, halves, missing, repetitions):
    plan = manifest([*"abcd", opponent("x"), opponent("y")], repetitions=repetitions)
    merged = arena.load(write(tmp_path / "merged", plan, in_halves(plan, *halves)))
    common = manifest([*"abcd", opponent("x")], pairing_rule="gauntlet", repetitions=repetitions)
    alone = arena.load(write(tmp_path / "alone", common, by_weakness(common, WEAKNESS)))
    for table in ("leaderboard", "overall", "head_to_head", "by_opponent"):
        pd.testing.assert_frame_equal(getattr(merged, table), getattr(alone, table), check_exact=True)
    assert list(places(merged.leaderboard)) == list("dabc")
    assert "Ranked only on the rivals that all agents have met: x. Missing" in notes(merged)
    assert missing in notes(merged)


def test_an_opponent_that_only_some_have_met_leaves_the_agents_as_each_others_rivals(tmp_path):
    plan = manifest([*"abc", opponent("y")])
    merged = arena.load(write(tmp_path / "merged", plan, in_halves(plan, "abc", "ay")))
    without = manifest([*"abc"])
    alone = arena.load(write(tmp_path / "alone", without, by_weakness(without, WEAKNESS)))
    pd.testing.assert_frame_equal(merged.leaderboard, alone.leaderboard, check_exact=True)
    assert "Missing, 40 matches in all: b v y and c v y." in notes(merged)


def test_there_are_no_ranks_without_a_common_rival_or_during_the_first_repetition(tmp_path):
    plan = manifest([*"ab", opponent("x"), opponent("y")], pairing_rule="gauntlet")
    begun = in_halves(plan, "abx")
    outcomes = [in_halves(plan, "ax", "by"), lambda a, b, at, rng: None if at.repetition else begun(a, b, at, rng)]
    for index, outcome in enumerate(outcomes):
        loaded = arena.load(write(tmp_path / str(index), plan, outcome))
        assert places(loaded.leaderboard) == {}
        assert "Provisional" in notes(loaded)
