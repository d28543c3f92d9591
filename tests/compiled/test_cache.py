import os
import subprocess
import sys

import pytest

from commands import write

pytestmark = pytest.mark.slow

SCRIPT = """
import outer
print(outer.total(1.0), len(outer.total.stats.cache_hits))
"""


@pytest.fixture
def run(here):
    write("inner.py", "import arena\nRATE = 2\n@arena.kernel\ndef scale(x):\n    return 10 * x\n")
    write(
        "outer.py",
        "import arena, inner\nfrom inner import RATE\n@arena.kernel\ndef total(x):\n    return inner.scale(x) + RATE\n",
    )

    def run(cache="cache", script=SCRIPT):
        environment = os.environ | {"ARENA_CACHE_DIR": cache}
        return subprocess.check_output([sys.executable, "-B", "-c", script], env=environment, text=True).split()

    return run


def test_a_kernel_is_cached_until_anything_that_it_uses_changes(run, here):
    assert [run(), run()] == [["12.0", "0"], ["12.0", "1"]]
    inner = here / "inner.py"
    inner.write_text(inner.read_text().replace("10 * x", "30 * x"))
    assert run() == ["32.0", "0"]
    inner.write_text(inner.read_text().replace("RATE = 2", "RATE = 3"))
    assert run() == ["33.0", "0"]


def test_a_damaged_or_unwritable_cache_only_costs_time(run, here):
    run()
    for entry in (here / "cache").glob("*/*"):
        entry.write_bytes(entry.read_bytes()[:-50])
    assert run() == run(cache="inner.py/below-a-file") == ["12.0", "0"]


def test_two_versions_of_a_kernel_from_different_processes_do_not_share_code(run, here):
    run()
    inner = here / "inner.py"
    old = inner.read_text()
    inner.write_text(old.replace("10 * x", "30 * x"))
    run()
    script = (
        "import importlib, pathlib, inner, outer; print(outer.total(1.0))\n"
        f"pathlib.Path('inner.py').write_text({old!r}); importlib.reload(inner); importlib.reload(outer)\n"
        "print(outer.total(1.0), len(outer.total.stats.cache_hits))"
    )
    assert run(script=script) == ["32.0", "12.0", "1"]


def test_a_notebook_caches_its_kernels_but_none_that_holds_an_outdated_helper(run):
    cells = (
        "import arena, numba\nRATE = {}\nhelper = numba.njit(lambda: RATE)\n{}\nRATE = 3\n"
        "total = arena.kernel(lambda: helper())\nprint(total(), len(total.stats.cache_hits))"
    )
    assert run(script=cells.format(2, "helper()")) == ["2", "0"]  # as numba has it
    assert [run(script=cells.format(3, "")) for _ in range(2)] == [["3", "0"], ["3", "1"]]
