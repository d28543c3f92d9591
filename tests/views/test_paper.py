"""docs/paper.md and docs/results.md, followed as a reader would follow them, with fewer and shorter matches."""

import re
import shlex
import shutil
import subprocess
import sys

import pytest

import arena
import stores
from arena.views.wording import number
from commands import arena_here, write
from terminals import terminal
from test_docs import blocks

pytestmark = pytest.mark.slow


def test_the_page_goes_from_a_spec_to_a_paper(here):
    for text, language, code in blocks("paper.md"):
        if language != "sh":
            quick = code.replace("100_000", "500\ncheckpoints = 5").replace("repetitions = 20", "repetitions = 2")
            write(re.findall(r"as\s`([\w.]+)`", text)[-1], quick)
            continue
        for program, *arguments in map(shlex.split, code.splitlines()):
            if program == "arena":
                arena_here(*arguments)
            elif program == "python" or shutil.which(program):
                command = [sys.executable if program == "python" else program, *arguments]
                subprocess.run(command, check=True, stdin=subprocess.DEVNULL)

    board = arena.load("runs/study").leaderboard.query("agent == 'ucsg'")
    (row,) = re.findall(r"^UCSG .*", (here / "regret.tex").read_text(), re.MULTILINE)
    assert re.findall(r"\$(-?[\d.]+)\$", row) == list(map(number, board["worst_regret"]))
    figures = re.findall(r"includegraphics\{(.*)\}", (here / "paper.tex").read_text())
    assert [(here / f"runs/study/report/figures/{name}.pdf").exists() for name in figures] == [True, True]
    assert (here / "both.pdf").exists()
    if shutil.which("pdflatex"):
        log = (here / "paper.log").read_text("latin-1")
        assert ("(1 page," in log, "Overfull" in log) == (True, False)


def test_the_examples_of_the_page_on_results(here):
    plan = stores.manifest(["alpha", stores.opponent("x")], repetitions=2, checkpoints=1)
    stores.write(here / "runs/quickstart", plan, lambda *_: stores.record(plan, 7, own=(float("nan"),) * 2))
    (_, _, commands), (_, _, program) = blocks("results.md")
    view, *others = (shlex.split(line)[1:] for line in commands.splitlines())
    for arguments in others:
        arena_here(*arguments)
    assert "7.00" in (here / "table.tex").read_text()
    names = {"arena": arena}
    exec(program, names)
    assert names["results"].notes.keys() == {"duel"}
    with terminal(*view) as window:
        window.wait_for("alpha")
