"""`arena report`: the page, the figures and the folder."""

import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import arena
from arena.ranking.standings import Standings
from arena.ranking.stopping import read_scores
from arena.record import LOST, Record
from arena.store.database import Snapshot, Writer
from arena.text import printable
from arena.views.report import report
from arena.views.report_figures import game_figures
from arena.views.wording import number
from commands import arena_here
from stores import HOSTILE, by_weakness, game, manifest, opponent, record, write


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags = set()
        self.links = []
        self.texts = []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [(name, value) for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data.strip())


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    plan = manifest([*HOSTILE, opponent("<i>spy", "policy")], games=[game("../<u>")], metrics=["$<s>"], repetitions=5)
    usual = by_weakness(plan, {label: 5 * 2**index for index, label in enumerate(HOSTILE)})
    fault = Record("error", 1, "<img src=x>", 3)
    folder = tmp_path_factory.mktemp("run")
    write(folder, plan, lambda one, two, at, rng: fault if one == "-1 | *a*" else usual(one, two, at, rng))
    done = arena_here("report", folder)
    assert (done.returncode, done.stdout.strip(), done.stderr) == (0, str(folder / "report" / "index.html"), "")
    return folder


def test_the_page_is_self_contained_and_links_every_figure(reported):
    out = reported / "report"
    page = Page(out / "index.html")
    assert all(value.startswith("data:image/svg+xml") for name, value in page.links if name == "src")
    linked = {out / value for name, value in page.links if name == "href" and not value.startswith("#")}
    assert linked == set((out / "figures").iterdir())
    kinds = ["ranking", "regret", "regret-log", "exploitability", "metric-1-s"]
    kinds += ["head-to-head-regret", "head-to-head-reward"]
    assert {path.name for path in linked} == {f"1-u-{kind}.{suffix}" for kind in kinds for suffix in ("pdf", "svg")}
    assert all(ElementTree.parse(path).getroot().tag.endswith("svg") for path in linked if path.suffix == ".svg")


def test_the_page_has_the_figures_the_spec_and_the_versions_as_text(reported):
    page = Page(reported / "report" / "index.html")
    loaded = arena.load(reported)
    assert not page.tags & {"b", "i", "u", "s", "script", "link"}
    wanted = [*map(printable, HOSTILE), "<img src=x>", "$<s>", loaded.manifest.spec.strip(), np.__version__]
    assert set(wanted) <= set(page.texts)
    assert {number(value).replace("-", "−") for value in loaded.leaderboard["worst_regret"]} <= set(page.texts)


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs Poppler")
def test_labels_stay_text_in_the_figures(reported):
    text = subprocess.check_output(["pdftotext", reported / "report/figures/1-u-regret.pdf", "-"], text=True)
    assert all(printable(label) in text for label in HOSTILE if label != "-1 | *a*")


def drawn(folder, width=6.75):
    snapshot = Snapshot(folder)
    return {one.name: one.figure for one in game_figures(snapshot, Standings(read_scores(snapshot).games[0]), width)}


def test_the_figures_draw_the_tables_numbers(tmp_path):
    plan = manifest(["a", "b", opponent("x"), opponent("y")])
    loaded = arena.load(write(tmp_path, plan, by_weakness(plan, {"a": 25, "b": 100, "x": 10})))
    figures = drawn(tmp_path)
    curves = loaded.curves
    for line, (_, row) in zip(figures["regret"].axes[0].lines, loaded.leaderboard.iterrows(), strict=False):
        own = curves[
            (curves["agent"] == row["agent"]) & (curves["opponent"] == "y") & (curves["seat"] == row["worst_seat"])
        ]
        assert line.get_ydata() == pytest.approx(own.groupby("step")["denoised_regret"].mean())
    steps, guide = figures["regret-log"].axes[0].lines[-1].get_data()
    assert np.diff(np.log(guide)) / np.diff(np.log(steps)) == pytest.approx(0.5)
    matrix = loaded.head_to_head.pivot_table("denoised_regret", "agent", "opponent", aggfunc="max")
    cells = figures["head-to-head-regret"].axes[0].collections[0].get_array().filled(np.nan)
    assert cells == pytest.approx(matrix.to_numpy(), nan_ok=True)
    assert [axes.get_title() for axes in figures["regret-by-opponent"].axes] == ["against x", "against y"]


def test_twenty_agents_get_a_panel_each(tmp_path):
    labels = [f"agent {index}" for index in range(20)]
    plan = manifest(labels, repetitions=1, checkpoints=1)
    figures = drawn(write(tmp_path, plan, lambda *_: record(plan, 5, own=(np.nan, np.nan))))
    assert {axes.get_title().partition("against")[0].strip() for axes in figures["regret"].axes} == set(labels)
    assert "exploitability" not in figures


def test_a_report_replaces_an_earlier_one_and_nothing_else(reported, tmp_path):
    empty = write(tmp_path / "run", manifest(["a", "b"], games=[game(), game("other")]), lambda *_: None)
    out = shutil.copytree(reported / "report", tmp_path / "out")
    (out / "figures" / "mine.pdf").write_text("precious")
    report(empty, out)
    assert [path.name for path in (out / "figures").iterdir()] == ["mine.pdf"]
    assert "Overall" in Page(out / "index.html").texts

    (out / "index.html").write_text("my own page")
    with pytest.raises(arena.InputError, match="--force"):
        report(empty, out)
    assert (out / "index.html").read_text() == "my own page"
    with pytest.raises(arena.InputError, match="is a file"):
        report(empty, out / "index.html", force=True)


def test_an_entrants_report_has_its_own_results_and_faults_and_nothing_of_the_others(tmp_path):
    plan = manifest(["ann", "Ann!", "bob", opponent("x")], games=[game(), game("other")], repetitions=2, checkpoints=1)
    faults = {
        "ann": Record("error", 1, "KeyError: <mine>\n  File ann.py, line 3", 3),
        "bob": Record("error", 1, "KeyError: secret\n  File secret.py, line 3", 3),
    }
    lost = {"forecasts": (LOST, ""), "forecast_notes": ("Its stand-in raised secret.", "")}

    def outcome(first, second, scheduled, rng):
        if scheduled.game == 1:
            return faults.get(first, 1.0)
        return record(
            plan, {"ann": 123, "bob": 456}.get(first, 0), own=(np.nan, np.nan), **lost if first == "bob" else {}
        )

    write(tmp_path, plan, outcome)
    with Writer(tmp_path, plan) as writer:
        key = next(scheduled.key for scheduled in plan.schedule() if scheduled.pairing[:2] == (0, 2))
        writer.add_output(key, 1, "<b>ann speaks")
        writer.add_output(key, 2, "bob's secret")
    path = Path(arena_here("report", tmp_path, "--agent", "ann").stdout.strip())
    assert path == tmp_path / "report-ann_1" / "index.html"
    text = " ".join(Page(path).texts)
    assert all(
        words in text for words in ("ann in study", "123", "KeyError: <mine>", "File ann.py, line 3", "<b>ann speaks")
    )
    assert "secret" not in text
    assert "≥456" not in text
    assert plan.spec.strip() not in text
    with pytest.raises(arena.InputError, match='Did you mean "bob"'):
        report(tmp_path, agent="bop")


def test_several_processes_write_the_same_report_as_one(tmp_path):
    games = [game(f"game {index}", "first") for index in range(7)]
    plan = manifest(["a", opponent("x")], games=games, repetitions=1, checkpoints=1)
    write(tmp_path, plan, lambda a, b, at, rng: record(plan, at.game, own=(np.nan,) * 2) if at.game in (1, 4) else None)
    one, two = (report(tmp_path, tmp_path / str(workers), workers=workers).parent for workers in (1, 2))
    names = [path.relative_to(one) for path in one.rglob("*.*")]
    assert {name.name[:8] for name in names} == {"index.ht", "2-game-1", "5-game-4"}
    assert all((one / name).read_bytes() == (two / name).read_bytes() for name in names)
