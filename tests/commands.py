"""Runs the real command, and writes the files that it reads."""

import subprocess
import sys
import textwrap
import time
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import psutil
from typer.testing import CliRunner

from arena.cli.app import app
from arena.errors import InputError
from arena.store.database import FILE, Store
from arena.text import printable

ROOT = Path(__file__).parent.parent
ARENA = [sys.executable, "-m", "arena"]
KEYS = ["game", "repetition", "seat", "agent", "opponent"]


def arena_command(*arguments, code=0, **options):
    done = subprocess.run([*ARENA, *map(str, arguments)], capture_output=True, text=True, timeout=400, **options)
    assert done.returncode == code, done.stdout + done.stderr
    return done


def arena_here(*arguments, code=0):
    """The same command in this process, which is far quicker where only its words matter."""
    done = CliRunner().invoke(app, list(map(str, arguments)), prog_name="arena")
    found = subprocess.CompletedProcess(arguments, done.exit_code, done.stdout, done.stderr)
    if isinstance(done.exception, InputError):
        found.returncode = 2
        found.stderr += printable(f"{done.exception}\n", lines=True)
    elif done.exception and not isinstance(done.exception, SystemExit):
        raise done.exception
    assert found.returncode == code, found.stdout + found.stderr
    return found


@contextmanager
def running(*command, **options):
    """A process that is ended, with its children, on leaving."""
    process = psutil.Popen(list(map(str, command)), text=True, start_new_session=True, **options)
    try:
        yield process
    finally:
        if process.poll() is None:
            for member in [*process.children(recursive=True), process]:
                if alive(member):
                    member.kill()
        process.wait()


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def write(path, text):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text), encoding="utf-8")
    return path


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return found


def stored_keys(folder):
    """The key of every row of a store, current or replaced."""
    if not Path(folder, FILE).exists():
        return []
    with Store(Path(folder)) as store:  # which recovers a commit that a kill cut short
        return [key for _, key, _ in store.after(0)]


def assert_same_matches(results, others):
    """Bit for bit, times aside."""

    def clean(frame):
        frame = frame.drop(columns=["seconds", "cpu_seconds"], errors="ignore").astype(
            dict.fromkeys(["game", "agent", "opponent"], str)
        )
        return frame.sort_values([*KEYS, *(["step"] if "step" in frame else [])]).reset_index(drop=True)

    for table in ("matches", "curves"):
        pd.testing.assert_frame_equal(clean(getattr(results, table)), clean(getattr(others, table)), check_exact=True)
