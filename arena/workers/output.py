"""Keeps what plugins print in a worker, by side and within a limit.

All of it goes to one file, so that it outlasts a crash. What Python code prints is marked with its side.
"""

import io
import os
import re
import sys
from collections import Counter
from typing import Any

from arena.match.heartbeat import Heartbeat

LIMIT = 20_000  # bytes, for one side in one match
FILE_LIMIT = 50 * LIMIT  # which leaves room for the marks
CUT = "\n[Later output was dropped.]\n"

Printed = dict[int, str]  # by seat, and under 0 if it is not known to be either side's

_MARKED = re.compile(rb"\0\x01(\d)(.*?)\0\x02", re.DOTALL)


class Output(io.RawIOBase):
    """Takes over this process's standard output and error, and sends them to a file that is open for appending."""

    def __init__(self, file: int, heartbeat: Heartbeat) -> None:
        self._file = file
        self._heartbeat = heartbeat
        self._written = Counter[int]()
        os.dup2(file, 1)
        os.dup2(file, 2)
        sys.stdout = sys.stderr = io.TextIOWrapper(self, "utf-8", "backslashreplace", write_through=True)

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return 1

    def write(self, data: Any) -> int:
        seat = self._heartbeat.culprit
        if (room := LIMIT + 1 - self._written[seat]) > 0:
            os.write(self._file, b"\0\x01%d%b\0\x02" % (seat, bytes(data[:room])))
            self._written[seat] += len(data)
        return len(data)

    def take(self) -> Printed:
        """All since the last call."""
        self._written.clear()
        return take_printed(self._file)


def take_printed(file: int) -> Printed:
    """Empty such a file."""
    if not os.fstat(file).st_size:
        return {}
    os.lseek(file, 0, os.SEEK_SET)
    content = os.read(file, FILE_LIMIT)
    os.ftruncate(file, 0)
    parts = _MARKED.split(content)
    by_seat = {0: parts[::3], 1: [], 2: []}
    for seat, text in zip(parts[1::3], parts[2::3], strict=True):
        by_seat[int(seat)].append(text)
    joined = {seat: b"".join(texts) for seat, texts in by_seat.items()}
    return {
        seat: text[:LIMIT].decode(errors="replace") + CUT * (len(text) > LIMIT) for seat, text in joined.items() if text
    }
