import subprocess
import sys
import zipfile

import pytest

from commands import ROOT, arena_command, write
from installs import install

pytestmark = pytest.mark.slow


def test_the_wheel_is_whole_and_works_outside_the_checkout(here):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", here], cwd=ROOT, check=True)
    (wheel,) = here.glob("*.whl")
    names = zipfile.ZipFile(wheel).namelist()
    packages = {name.partition("/")[0] for name in names if ".dist-info" not in name}
    assert packages == {"arena", "arena_agents", "arena_opponents", "arena_games", "arena_benchmarks"}
    assert {"arena/py.typed", "arena_benchmarks/poster-1/results.sqlite.xz"} <= set(names)

    env = install(here / "site", wheel)
    env["PYTHONPATH"] = str(here / "site")
    found = subprocess.check_output([sys.executable, "-c", "import arena; print(arena.__file__)"], env=env, text=True)
    assert found.startswith(str(here / "site"))
    spec = (ROOT / "tournaments/quickstart.toml").read_text().replace("1_000_000", "100")
    assert "360 matches" in arena_command("tournament", write("small.toml", spec), env=env).stdout
    arena_command("report", "runs/small", env=env)
    assert "pyproject.toml" in arena_command("new", "my-idea", env=env).stdout
