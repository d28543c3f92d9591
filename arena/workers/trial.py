"""Tries importing users' files in processes of their own, where a crash or a hang harms nothing."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from arena.errors import InputError
from arena.loading.imports import import_timeout
from arena.registry.references import find_reference, target_in
from arena.workers.machine import usable_cores
from arena.workers.worker import python_command

STARTING_SECONDS = 60  # for Python and the libraries, beyond the import's own limit


def import_failures(uses: list[Any], folder: Path, timeout: float) -> dict[str, str]:
    """Why each `file.py:Name` or `module:Name` among these cannot be imported, if it cannot."""
    references = list(dict.fromkeys(use for use in uses if isinstance(use, str) and ":" in use))
    with ThreadPoolExecutor(usable_cores()) as pool:
        failures = pool.map(partial(_failure, folder=folder, timeout=timeout), references)
    return {use: failure for use, failure in zip(references, failures, strict=True) if failure}


def _failure(use: str, folder: Path, timeout: float) -> str:
    quiet: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    with TemporaryDirectory() as scratch:
        answer = Path(scratch, "answer")
        command = [*python_command(__name__), use, str(folder), str(timeout), str(answer)]
        try:
            code = subprocess.run(command, timeout=min(timeout, 1e6) + STARTING_SECONDS, **quiet).returncode
        except subprocess.TimeoutExpired:
            return f"importing {use} took over {timeout:g} s, the spec's timeout"
        return answer.read_text("utf-8") if answer.exists() else f"importing {use} ended the process, with code {code}"


def main() -> None:
    use, folder, timeout, answer = sys.argv[1:]
    del sys.argv[1:]
    import_timeout.set(float(timeout))
    failure = ""
    try:
        if reference := find_reference(use, Path(folder)):
            target_in(*reference)
    except InputError as error:
        failure = str(error)
    Path(answer).write_text(failure, "utf-8", "backslashreplace")
    os._exit(0)  # without waiting for any thread that it has started
