"""`Results.plot`, and what every figure owes to its labels."""

from itertools import pairwise

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure

import arena
from arena.ranking.standings import Standings
from arena.ranking.stopping import read_scores
from arena.store.database import Snapshot
from arena.views.report_figures import game_figures
from stores import game, manifest, opponent, player, record, write

LONG = "shadow(copies=32, learner=psrl-zsg(concentration=0.25, patience=$3$))"
POWERS = {"ours": 0.5, LONG: 1.0}
SIZES = (2, 4, 8)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    games = [game(f"grid(size={n})", "first", use="grid", swept={"size": n}, round_length=10) for n in SIZES]
    players = [player("ours", latex=r"Ours ($\beta$)"), LONG, opponent("spy", "policy"), opponent(f"other {LONG}")]
    plan = manifest(players, games=games, pairing_rule="gauntlet", metrics=["entropy"], repetitions=3, checkpoints=5)

    def outcome(first, second, scheduled, rng):
        regret = SIZES[scheduled.game] ** POWERS[first] * (10 if second == "spy" else 5)
        return record(plan, regret, round_length=10, own=(0.1, np.nan))

    return arena.load(write(tmp_path_factory.mktemp("run"), plan, outcome))


def axes(width=3.3):
    return Figure((width, 2.4)).subplots()


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_it_draws_on_the_users_axes_in_the_users_style_and_in_rounds(results):
    with matplotlib.rc_context({"axes.prop_cycle": matplotlib.cycler(color=["red", "lime"]), "lines.linewidth": 5}):
        before = dict(matplotlib.rcParams)
        ax = axes()
        assert results.plot("regret", ax=ax, game="grid(size=4)") is ax
        assert dict(matplotlib.rcParams) == before
    ours, other = ax.lines[:2]
    assert [(line.get_color(), line.get_linewidth()) for line in (ours, other)] == [("red", 5), ("lime", 5)]
    assert ours.get_xdata().tolist() == [20, 40, 60, 80, 100]
    assert ours.get_ydata() == pytest.approx(20 * np.sqrt(ours.get_xdata() / 100))
    assert (ax.get_xlabel(), ax.get_legend().get_title().get_text()) == ("round", "against spy")
    assert tuple(ax.figure.get_size_inches()) == (3.3, 2.4)

    ax = results.plot("exploitability", ax=axes(), game="grid(size=4)", agents="ours")
    assert (ax.get_ylabel().split(), legend(ax)) == (["exploitability", "per", "round"], [r"Ours ($\beta$)"])
    assert ax.lines[0].get_ydata()[-1] == pytest.approx(1)
    ax = results.plot("regret", ax=axes(), game="grid(size=4)", opponent=f"other {LONG}")
    assert ax.lines[0].get_ydata()[-1] == pytest.approx(10)


def test_scaling_shows_the_worst_regrets_and_their_exponent(results):
    ax = results.plot("scaling", ax=axes(6), x="size")
    for line, power in zip(ax.lines, POWERS.values(), strict=True):
        assert line.get_xydata() == pytest.approx(np.array([[size, 10 * size**power] for size in SIZES]))
    assert [text.rpartition("exponent")[2] for text in legend(ax)] == [" 0.50 ± 0.00)", " 1.00 ± 0.00)"]
    assert (ax.get_xscale(), ax.get_yscale(), ax.get_xlabel()) == ("log", "log", "size")


def test_a_legend_in_the_users_axes_hides_no_point_and_no_bar_is_cut(tmp_path):
    games = [game(f"grid(size={n})", "first", use="grid", swept={"size": n}) for n in SIZES]
    plan = manifest(["a", "b", "c", opponent("x")], games=games, pairing_rule="gauntlet", repetitions=5)
    loaded = arena.load(write(tmp_path, plan, lambda one, _, __, rng: 3 ** "abc".index(one) * rng.uniform(1, 3)))
    ax = loaded.plot("scaling", ax=Figure((3.3, 2.4), layout="constrained").subplots())
    ax.figure.draw_without_rendering()
    box = ax.get_legend().get_window_extent()
    assert not any(box.count_contains(ax.transData.transform(line.get_xydata())) for line in ax.lines)
    bounds = loaded.leaderboard[["worst_regret_low", "worst_regret_high"]].to_numpy()
    assert ax.get_ylim()[0] < bounds.min() < bounds.max() < ax.get_ylim()[1]


def test_the_ticks_of_a_ranking_with_figures_of_both_signs_and_all_sizes_do_not_overlap(tmp_path):
    plan = manifest(["a", "b", opponent("x"), opponent("spy", "policy")], pairing_rule="gauntlet", repetitions=3)
    regrets = {("a", "spy"): 0.01, ("b", "spy"): 400}
    write(tmp_path, plan, lambda one, two, *_: regrets.get((one, two), 300 if two in "ab" else -300))
    snapshot = Snapshot(tmp_path)
    figure = next(game_figures(snapshot, Standings(read_scores(snapshot).games[0]), 3.3)).figure
    figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in figure.axes[0].get_xticklabels()]
    assert (figure.axes[0].get_xscale(), len(boxes) >= 3) == ("symlog", True)
    assert all(left.x1 < right.x0 for left, right in pairwise(boxes))


def test_the_duality_gap_is_on_logarithmic_axes_even_where_it_is_zero(tmp_path):
    plan = manifest(["a", "b"], pairing_rule="self-play", repetitions=2)
    loaded = arena.load(write(tmp_path, plan, lambda one, *_: record(plan, 1, own=(0.01 * (one == "a"),) * 2)))
    ax = loaded.plot("duality_gap", ax=axes())
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "log")
    assert [line.get_ydata()[-1] for line in ax.lines] == pytest.approx([0.02, 1e-9], rel=1e-3)


def test_no_legend_or_label_is_clipped_or_cut_in_one_column(results):
    snapshot = Snapshot(results.folder)
    figures = [one.figure for one in game_figures(snapshot, Standings(read_scores(snapshot).games[0]), 3.3)]
    for kind in ("regret", "scaling"):
        figures.append(results.plot(kind, ax=axes(), game="grid(size=2)").figure)
        figures[-1].set_layout_engine("constrained")
    for figure in figures:
        figure.draw_without_rendering()
        box = figure.get_tightbbox()
        (width, height) = figure.get_size_inches()
        assert width == 3.3
        assert -0.01 < box.x0 < box.x1 < width + 0.01
        assert -0.01 < box.y0 < box.y1 < height + 0.01
        texts = ["".join(text.get_text().split()) for text in figure.findobj(matplotlib.text.Text)]
        assert any("".join(LONG.replace("$", r"\$").split()) in text for text in texts)
        assert not set("…†‡") & set("".join(texts))


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("regert", {}, 'Did you mean "regret"'),
        ("regret", {}, "has several. Choose from: grid"),
        ("regret", {"game": "grid(size=2)", "agents": ["our"]}, 'Did you mean "ours"'),
        ("duality_gap", {"game": "grid(size=2)"}, "is blank for these agents"),
        ("scaling", {"x": "sise"}, "game_size"),
        ("ranking", {"x": "size"}, 'x is for "scaling"'),
    ],
)
def test_bad_input(results, kind, options, message):
    with pytest.raises(arena.InputError, match=message):
        results.plot(kind, **options)
