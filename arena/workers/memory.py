"""Which side of a match is to blame when a worker takes too much memory.

The side that is running when the limit is reached may be an innocent one that is merely slow. So once a worker has
grown large, its parent sends it a signal, and from then on it measures its growth during each side's calls.
"""

import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from ctypes import Structure, c_int64
from typing import Any, ClassVar

import psutil

GIGABYTE = 2**30

Call = Callable[[Any], Any]


class MemoryMeter(Structure):
    """Lives in memory that the worker shares with its parent. Both fields are 0 until metering starts."""

    _fields_ = (("size", c_int64), ("growth", c_int64 * 2))  # the process's bytes, and each seat's share of their rise

    def start_on_request(self, wrap_calls: Callable[[Callable[[Call, int], Call]], None]) -> None:
        """In the worker: answer the parent's signal by having the calls of the match in play wrapped."""
        if sys.platform != "win32":
            signal.signal(signal.SIGUSR2, lambda *_: wrap_calls(self._wrap))

    def _wrap(self, call: Call, seat: int) -> Call:
        process = psutil.Process()  # whose present size is used, as a new process inherits the peak of its parent

        def metered(argument: Any) -> Any:
            self.size = process.memory_info().rss
            result = call(argument)
            size = process.memory_info().rss
            self.growth[seat - 1] += size - self.size
            self.size = size
            return result

        return metered


class MemoryWatch:
    """The parent's view of one worker's memory."""

    _open: ClassVar[set[MemoryWatch]] = set()  # of all this process's workers: on a cluster, one for each thread

    def __init__(self, process: psutil.Process, meter: MemoryMeter) -> None:
        self._process = process
        self._meter = meter
        self.size = 0  # resident bytes, when last measured
        self._size_before = 0  # the same, before the task in play
        self._measured_task = self._metered_task = 0
        self._open.add(self)

    def close(self) -> None:
        self._open.discard(self)

    def is_largest_past(self, total: float) -> bool:
        """Whether the workers together are past a total, and this is the largest of them."""
        sizes = [watch.size for watch in self._open.copy()]
        return sum(sizes) > total and self.size == max(sizes)

    def measure(self, task: int) -> int:
        """Its resident bytes, while it plays this task."""
        with suppress(psutil.Error):
            size = self._process.memory_info().rss
            if self._measured_task != task:
                self._measured_task = task
                self._size_before = self.size
            self.size = size
        return self.size

    def start_metering(self, limit: float) -> bool:
        """Ask a large worker to charge its growth to the two sides. True if it was asked just now."""
        if self.size <= min(limit / 3, GIGABYTE) or self._metered_task == self._measured_task:
            return False
        self._metered_task = self._measured_task
        if sys.platform != "win32":
            with suppress(psutil.Error):
                self._process.send_signal(signal.SIGUSR2)
        return True

    @property
    def is_left_over(self) -> bool:
        """Whether most of its memory was taken before the task in play."""
        return self._size_before > self.size / 2

    def culprit(self, running: int) -> int:
        """The seat whose calls took the most, counting the call that the `running` seat is in."""
        metered = self._meter.size
        shares = list(self._meter.growth)
        if metered and running:
            shares[running - 1] += max(self.size - metered, 0)
        return 1 + shares.index(max(shares)) if metered and max(shares) > 0 else running
