"""Writes the files that a user asks for: whole or not at all, and never over another by surprise."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from arena.errors import InputError
from arena.store.database import FILE, LOCK, LOGS
from arena.text import drafting

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")


def inert(text: str) -> str:
    """For a CSV file: text that a spreadsheet would take for a formula gets an apostrophe in front."""
    return f"'{text}" if _FORMULA.match(text) else text


def check_free(path: Path, *, force: bool) -> None:
    """Refuse a path that is taken, unless it is an ordinary file and `force` is given."""
    real = os.path.realpath(path)
    if os.path.basename(real) in (FILE, *LOGS, f"{FILE}-shm", LOCK):
        raise InputError(f"{path}: that name belongs to a tournament's store. Choose another")
    if os.path.exists(real) and not os.path.isfile(real):
        raise InputError(f"{path}: is a folder or a device. Name a file")
    if os.path.exists(real) and not force:
        raise InputError(f"{path}: already exists, and is left untouched. Give --force to replace it")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is complete."""
    real = Path(os.path.realpath(path))
    try:
        real.parent.mkdir(parents=True, exist_ok=True)
        with drafting(real) as draft, draft.open("wb") as file:
            yield file
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror or error}). Choose another place") from None
