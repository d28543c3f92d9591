"""The examples of docs/match.md, and what the tutorial says of its explanations."""

import re
import shlex

import pytest

import arena
from commands import ROOT, arena_here, write


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    "line", [line for line in "".join(blocks("match.md", "sh")).splitlines() if "--from" not in line]
)
def test_a_command_of_the_page(line):
    needs_terminal = "--show" in line or "human" in line
    done = arena_here(*shlex.split(line)[1:], "--horizon", 200, code=2 * needs_terminal)
    assert "needs a terminal" in done.stderr if needs_terminal else "denoised regret" in done.stdout


def test_the_python_example(capsys):
    exec(blocks("match.md", "python")[0], {})
    assert "ball" in capsys.readouterr().out


def test_the_tutorial_finds_a_weakness_and_mends_it(here):
    counter, planner = (
        arena.play("riverswim,states=4", f"{write(f'{name.lower()}.py', code)}:{name}", "uniform", horizon=10_000)
        for name, code in zip(("Counter", "Planner"), blocks("tutorial.md", "python"), strict=False)
    )
    worst = counter.states.iloc[0]
    assert (worst.state, worst.maximin_mix) == (0, [0, 1])
    assert min(worst.share, worst.mix[0]) > 0.8
    assert (round(counter.denoised_regret, -1), round(planner.denoised_regret, -1)) == (340, 60)
    assert planner.phases.regret[0] > planner.denoised_regret / 2
