"""`arena export`, read back by other programs."""

import csv
import json
import shutil
import subprocess
import sys

import pandas as pd
import pytest
from markdown_it import MarkdownIt

import arena
from arena.tables.export import TABLES, export
from arena.text import printable
from commands import arena_here
from stores import HOSTILE, by_weakness, game, manifest, opponent, player, write

LABELS = [*HOSTILE, "@SUM(A1)", " +1", "a\r=2", "[x](y) & #1 ~", "--"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    plan = manifest(LABELS, repetitions=2, metrics=["=metric"], checkpoints=2)
    weakness = {label: 30 * index for index, label in enumerate(LABELS)}
    return write(tmp_path_factory.mktemp("run"), plan, by_weakness(plan, weakness, scale=1e-9))


@pytest.mark.parametrize("table", [table for table in TABLES if table not in ("ratios", "scaling")])
def test_exact_formats_lose_no_digit(folder, tmp_path, table):
    frame = getattr(arena.load(folder), table)
    for suffix in ("csv", "json", "parquet"):
        assert export(arena.load(folder), table, tmp_path / f"t.{suffix}") == len(frame)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "t.parquet"), frame, check_exact=True)
    rows = json.loads((tmp_path / "t.json").read_text(), parse_constant=pytest.fail)
    assert [row["agent"] for row in rows] == frame["agent"].tolist()
    read = pd.read_csv(tmp_path / "t.csv", converters={"regret": float})
    assert [row["regret"] for row in rows] == read["regret"].tolist() == frame["regret"].tolist()


@pytest.mark.parametrize("table", ["leaderboard", "curves"])
def test_a_spreadsheet_finds_no_formula_and_negative_numbers_are_unharmed(folder, tmp_path, table):
    export(arena.load(folder), table, tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    guarded = {"=1+1", "-1 | *a*", "@SUM(A1)", " +1", "--"}
    assert {row["agent"] for row in rows} == {f"'{label}" if label in guarded else label for label in LABELS}
    assert "'=metric" in rows[0]
    assert min(float(row["regret"]) for row in rows) < 0


def test_markdown_renders_labels_as_text(folder, tmp_path):
    export(arena.load(folder), "leaderboard", tmp_path / "t.md", columns=["agent", "worst_regret", "average_reward"])
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse((tmp_path / "t.md").read_text())
    cells = [token.children for token in tokens if token.type == "inline"]
    assert {part.type for cell in cells for part in cell} == {"text"}
    texts = ["".join(part.content for part in cell) for cell in cells]
    assert texts[3::3] == [printable(label).strip() for label in LABELS]
    best = arena.load(folder).leaderboard.iloc[0]
    for text, column in zip(texts[4:6], ["worst_regret", "average_reward"], strict=True):
        shown = [float(figure.strip("[],")) for figure in text.split()]
        assert shown == pytest.approx([best[column + end] for end in ("", "_low", "_high")], rel=5e-3, abs=0)


def test_latex_is_escaped(folder, tmp_path):
    export(arena.load(folder), "leaderboard", tmp_path / "t.tex", columns=["agent", "=metric"])
    text = (tmp_path / "t.tex").read_text()
    assert r"a\_b\% & $1.88{\times}10^{-10}$ {\scriptsize$[1.88{\times}10^{-10}, 1.88{\times}10^{-10}]$} \\" in text
    assert r"\$x\textasciicircum{}\$ \textbackslash{}y\{ &" in text


@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs LaTeX and Poppler")
def test_latex_compiles(folder, tmp_path):
    export(arena.load(folder), "leaderboard", tmp_path / "t.tex", columns=["agent", "worst_regret", "rank"])
    paper = r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{t}\end{document}"
    (tmp_path / "paper.tex").write_text(paper)
    subprocess.run(["pdflatex", "-halt-on-error", "-interaction=batchmode", "paper"], cwd=tmp_path, check=True)
    text = subprocess.check_output(["pdftotext", "-layout", "paper.pdf", "-"], cwd=tmp_path, text=True)
    assert all(label in text for label in ("q[/x]", "<b>", "=1+1", "b%", "[x](y) & #1", "--"))


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    games = [game(f"grid_{size}", swept={"size": size}) for size in (2, 10)]
    agents = ["b_1", player("ours", latex=r"Ours ($\beta$)"), player("oracle", sees=["model"]), opponent("x")]
    plan = manifest(agents, games=games, pairing_rule="gauntlet", repetitions=2)
    regrets = {"ours": (10, 200), "b_1": (20, 100), "oracle": (1, 1)}
    return write(tmp_path_factory.mktemp("sweep"), plan, lambda one, two, at, rng: regrets.get(one, (0, 0))[at.game])


def test_a_pivot_has_agents_by_games_with_the_best_ranked_agent_in_bold(sweep, tmp_path):
    export(arena.load(sweep), "leaderboard", tmp_path / "t.tex", across="game", intervals=False)
    assert [line for line in (tmp_path / "t.tex").read_text().splitlines() if "&" in line] == [
        r"Agent & grid\_2 & grid\_10 \\",
        r"Ours ($\beta$) & \textbf{\boldmath$10.0$} & $200$ \\",
        r"b\_1 & $20.0$ & \textbf{\boldmath$100$} \\",
        r"oracle & $1.00$ & $1.00$ \\",
    ]
    export(arena.load(sweep), "leaderboard", tmp_path / "t.md", across="game_size")
    header, _, ours, *_ = (tmp_path / "t.md").read_text().splitlines()
    assert header == "| Agent | Size = 2 | Size = 10 |"
    assert ours == "| ours | **10.0** [10.0, 10.0] | 200 [200, 200] |"
    export(arena.load(sweep), "leaderboard", tmp_path / "t.csv", across="game")
    table = pd.read_csv(tmp_path / "t.csv", index_col="agent")
    assert table.loc["ours"].to_dict() == {
        f"grid_{n}{end}": r for n, r in ((2, 10), (10, 200)) for end in ("", "_low", "_high")
    }


def test_the_command_keeps_one_game_and_has_words_for_headers(sweep):
    options = ["--game", "grid_10", "--format", "latex", "--columns", "game,rank,agent,worst_regret,worst_opponent"]
    text = arena_here("export", sweep, "leaderboard", *options).stdout
    assert r"Game & Rank & Agent & Worst regret & Against \\" in text
    assert (text.count(r"grid\_10"), text.count(r"grid\_2")) == (3, 0)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_gets_a_message_and_spares_the_earlier_file(folder, tmp_path):
    import resource

    command = [sys.executable, "-m", "arena", "export", folder, "matches"]
    with open("/dev/full", "w") as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr.count("\n"), "No space left" in done.stderr) == (2, 1, True)
    (earlier := tmp_path / "t.parquet").write_text("precious")
    done = subprocess.run(
        [*command, "-o", earlier, "--force"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr.count("\n"), "cannot be written" in done.stderr) == (2, 1, True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"]


def test_nothing_is_overwritten_by_surprise(folder, tmp_path):
    mine = tmp_path / "mine.csv"
    mine.write_text("precious")
    with pytest.raises(arena.InputError, match="--force"):
        export(arena.load(folder), "overall", mine)
    assert mine.read_text() == "precious"
    with pytest.raises(arena.InputError, match="store"):
        export(arena.load(folder), "overall", folder / "results.sqlite", form="csv", force=True)
    export(arena.load(folder), "overall", mine, force=True)
    assert mine.read_text().startswith("rank,agent")
    assert list(tmp_path.iterdir()) == [mine]


@pytest.mark.parametrize(
    ("table", "name", "options", "message"),
    [
        ("leaderbord", "t.csv", {}, 'Did you mean "leaderboard"'),
        ("matches", "t.xlsx", {}, "names no format"),
        ("matches", "t", {"form": "latx"}, 'Did you mean "latex"'),
        ("matches", "t.csv", {"columns": ["regrets"]}, 'Did you mean "regret"'),
        ("matches", "t.csv", {"across": "game"}, "needs one of the tables"),
        ("leaderboard", "t.csv", {"across": "game", "columns": ["regret", "growth"]}, "shows one figure"),
        ("leaderboard", "t.csv", {"across": "gme"}, 'Did you mean "game"'),
        ("ratios", "t.csv", {"to": ["nobody"]}, 'no agent "nobody"'),
        ("matches", "file/t.csv", {}, "cannot be written"),
    ],
)
def test_bad_input(folder, tmp_path, table, name, options, message):
    (tmp_path / "file").touch()
    with pytest.raises(arena.InputError, match=message):
        export(arena.load(folder), table, tmp_path / name, **options)


def test_the_command_writes_to_a_pipe_and_exits_2_on_bad_input(folder):
    command = [sys.executable, "-m", "arena", "export", folder, "head-to-head", "--format"]
    assert len(json.loads(subprocess.check_output([*command, "json"]))) == 2 * len(LABELS) * (len(LABELS) - 1)
    refused = arena_here(*command[3:], "parquet", code=2)
    assert refused.stdout == ""
    assert "-o" in refused.stderr
