import subprocess
import sys

import pytest

import arena
from commands import arena_command, write
from installs import install

pytestmark = pytest.mark.slow


def test_a_new_package_installs_passes_its_tests_and_plays(here):
    arena_command("new", "Lazy_Sampler")
    env = install(here / "site", here / "Lazy_Sampler")
    assert (here / "site/lazy_sampler/py.typed").exists()
    tests = subprocess.run(
        [sys.executable, "-m", "pytest", "-q"], cwd="Lazy_Sampler", env=env, capture_output=True, text=True
    )
    assert "3 passed" in tests.stdout, tests.stdout
    spec = here / "Lazy_Sampler/tournament.toml"
    spec.write_text(spec.read_text().replace("100_000", "1_000"))
    arena_command("tournament", spec, env=env)
    board = arena.load("runs/tournament").leaderboard.set_index(["game", "agent"])
    assert board.matches["lazy-sampler-game", "lazy-sampler"] == 60

    source = here / "site/lazy_sampler/agent.py"  # an installed plugin, changed with no new version
    source.write_text(source.read_text().replace("steps=1 +", "steps=10 +"))
    assert "Would play 120 matches and reuse 120" in arena_command("tournament", spec, "--dry-run", env=env).stdout


@pytest.mark.parametrize(
    ("name", "message"),
    [("mine", "already exists"), ("9lives", "cannot name"), ("json", "already the name"), ("ucsg", "already the name")],
)
def test_a_bad_name_is_refused_and_nothing_is_written(here, name, message):
    write("mine/notes.txt", "precious")
    assert message in arena_command("new", name, code=2).stderr
    assert [path.name for path in here.rglob("*")] == ["mine", "notes.txt"]
