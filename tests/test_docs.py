"""The docs' examples are run as a reader would run them."""

import re
import shlex
import subprocess
import sys

import pytest

import arena
from commands import ROOT, arena_command, write
from installs import install

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    """(the text before it, language, code) for each block."""
    return re.findall(r"(.*?)```(\w*)\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL)


@pytest.mark.slow
def test_the_tutorial(here):
    env = None
    commands = 0
    for text, language, code in blocks("tutorial.md"):
        if language != "sh":
            write(re.findall(r"as\s`([\w/]+\.(?:py|toml))`", text)[-1], code)
            continue
        for program, *arguments in map(shlex.split, code.splitlines()):
            commands += 1
            if program == "pip":
                env = install(here / "site", arguments[-1])
            elif program == "arena":
                arena_command(*arguments, env=env)
            else:
                subprocess.run([program, *arguments], check=True)
    assert commands == 15
    board = arena.load("runs/ideas").leaderboard
    assert list(board[board["rank"] == 1].agent) == ["psrl-zsg"]
    assert (here / "runs/ideas/report/index.html").exists()
    slow, quick = (
        arena.play("random", agent, "uniform").average_reward for agent in ("counter.py:Counter", "quick.py:Quick")
    )
    assert quick == pytest.approx(slow, abs=0.005)


def test_the_api_example(here):
    done = subprocess.run([sys.executable, write("example.py", blocks("api.md")[0][2])], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert str(243 / 1090)[:10] in done.stdout


def test_the_example_spec(here):
    write("my_agent.py", "import arena\nclass MyAgent(arena.PolicyAgent): pass")
    write("duel.json", (ROOT / "tests/known-games/period-three.json").read_text())
    said = arena_command("tournament", write("spec.toml", blocks("spec.md")[0][2]), "--dry-run").stdout
    assert "Would play 1,600 matches" in said


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_public_names_exist(page):
    text = page.read_text("utf-8")
    for file, _, anchor in (link.partition("#") for link in re.findall(r"\]\((?!http)([^)\s]+)\)", text)):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
    assert set(re.findall(r"\barena\.(\w+)", text)) <= set(dir(arena))


@pytest.mark.slow
def test_the_readme_example(here):
    code = {language: text for _, language, text in blocks("../README.md")}
    write("mine.py", code["python"])
    write("spec.toml", code["toml"].replace("100_000", "100"))
    assert blocks("sharing.md")[0][2].strip() in code["sh"]
    for _, command, *arguments in (shlex.split(line, comments=True) for line in code["sh"].splitlines()):
        if command != "view":  # which needs a terminal
            said = arena_command(command, *arguments).stdout
            assert ("index.html" if command == "report" else "mine.py:Copycat") in said
            assert command != "tournament" or said.count("mine.py:Copycat") >= 3
