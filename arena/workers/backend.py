"""Chooses where a tournament's matches are played."""

import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import psutil

from arena.errors import InputError
from arena.loading.code import bundled_packages, top_level
from arena.parameters import Count
from arena.registry.entries import Entry
from arena.registry.fingerprint import Parts
from arena.registry.parameters import validate
from arena.workers.activity import Input
from arena.workers.bundle import pack
from arena.workers.child import PickledJob
from arena.workers.job import Job
from arena.workers.local import LocalPool, WorkerLimits
from arena.workers.machine import usable_cores
from arena.workers.pool import Pool
from arena.workers.worker import Refused

STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


@dataclass(frozen=True)
class Backend:
    workers: int | None = None  # by default, one for each core
    cluster: Any = None  # a Dask client, or its scheduler's address
    fresh_process: bool = False  # nothing but Arena has run here, so that a fork is as good as a new process

    def __post_init__(self) -> None:
        if self.workers is not None:
            object.__setattr__(self, "workers", validate(Count, self.workers, "workers"))
        if self.workers and self.cluster is not None:
            raise InputError("give either a number of workers or a cluster, which has its own")


@dataclass(frozen=True)
class Workload:
    """A job, with what its workers must keep to and have in common with this process."""

    job: Job
    limits: WorkerLimits
    platform: Parts
    parts: dict[Entry, Parts]  # of each of the job's entries

    @cached_property
    def pickled(self) -> PickledJob:
        entries = self.job.entries()
        by_name = {
            position: self.parts[entry]
            for position, entry in enumerate(entries)
            if not any(member.objects for member in entry.family)
        }
        codes = (member.plugin.code for entry in entries for member in entry.family if member.plugin.code)
        sources = {file: source for code in codes for file, source in code.sources.items()}
        has_users_code = any(entry.has_users_code for entry in entries)
        return PickledJob(pickle.dumps(self.job), self.platform, by_name, has_users_code, sources)


@contextmanager
def open_pool(work: Workload, backend: Backend, most: int, inputs: Iterable[Input] = ()) -> Iterator[Pool]:
    """New workers for up to `most` matches at once, started when needed and all ended on leaving.

    `inputs` are what the plugins are known to read, which a cluster is sent.
    """
    if backend.cluster is not None:
        try:
            from arena.workers.cluster import ClusterPool
        except ModuleNotFoundError:
            raise InputError("a cluster needs Dask. Install Arena with its extra `dask`") from None
        with closing(ClusterPool(backend.cluster, pack(work.job, work.pickled, work.limits, inputs))) as pool:
            yield pool
        return
    job = work.job if backend.fresh_process and _can_fork() else None
    size = min(backend.workers or usable_cores(), most)
    with closing(LocalPool(job, lambda: work.pickled, size, work.limits)) as local:
        try:
            yield local
        except Refused as error:
            raise InputError(
                f"a worker cannot play this tournament: {error}. "
                "If that was edited after this process loaded it, run again; finished matches are kept"
            ) from None


def _can_fork() -> bool:
    """Arena's own code is hashed as it is on disk, so it must not have been edited since this process imported it."""
    process = psutil.Process()
    if sys.platform != "linux" or process.num_threads() > 1:
        return False
    files = [module.__file__ for name, module in sys.modules.items() if top_level(name) in bundled_packages()]
    return max(os.path.getmtime(file) for file in files if file) < process.create_time() - 1


@contextmanager
def deferred_interrupts() -> Iterator[Callable[[], None]]:
    """Hold Ctrl-C and SIGTERM until the function given is called, which then raises KeyboardInterrupt."""
    received: list[int] = []

    def check() -> None:
        if received:
            raise KeyboardInterrupt

    main = threading.current_thread() is threading.main_thread()
    heeded = [number for number in STOP_SIGNALS if main and signal.getsignal(number) not in (signal.SIG_IGN, None)]
    previous = {number: signal.signal(number, lambda number, _: received.append(number)) for number in heeded}
    try:
        yield check
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
