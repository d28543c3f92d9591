"""The process that plays matches. Plugins run here, so that nothing they do can harm the tournament."""

import ctypes
import faulthandler
import mmap
import os
import pickle
import signal
import sys
import threading
import time
from dataclasses import dataclass, field
from functools import partial
from multiprocessing import connection
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from arena.compiled.kernel import on_compiling
from arena.errors import InputError
from arena.loading import files
from arena.loading.instances import forget_everything
from arena.match.heartbeat import Heartbeat
from arena.registry.fingerprint import Parts, differing, parts_of, platform
from arena.workers.activity import Recorder
from arena.workers.job import Job, NeedsNewProcess
from arena.workers.memory import MemoryMeter
from arena.workers.output import Output

STARTED = "started"
READY = "ready"
SPENT = "spent"
_PR_SET_PDEATHSIG = 1


class WorkerState(ctypes.Structure):
    """What a worker keeps current in memory that it shares with its parent."""

    _fields_ = (
        ("task", ctypes.c_int64),  # the number of the task in play plus one, or 0 between tasks
        ("compiling", ctypes.c_int64),
        ("heartbeat", Heartbeat),
        ("meter", MemoryMeter),
    )

    def clear(self) -> None:
        ctypes.memset(ctypes.byref(self), 0, ctypes.sizeof(self))


class SharedFiles:
    """The files through which a parent learns of its worker, even after a crash. Each of the two opens them."""

    def __init__(self, folder: str) -> None:
        flags = os.O_RDWR | os.O_CREAT | os.O_APPEND | getattr(os, "O_BINARY", 0)
        self.output = os.open(Path(folder, "output"), flags)
        self.traces = os.open(Path(folder, "traces"), flags)
        with Path(folder, "state").open("a+b") as file:
            file.truncate(ctypes.sizeof(WorkerState))
            self.state = WorkerState.from_buffer(mmap.mmap(file.fileno(), 0))

    def close(self) -> None:
        os.close(self.output)
        os.close(self.traces)


@dataclass(frozen=True)
class PickledJob:
    """A job for a process that starts afresh, with what that process must have in common with this one."""

    job: bytes
    platform: Parts
    parts: dict[int, Parts]  # of the entries that a worker loads for itself, by position in `Job.entries`
    has_users_code: bool
    sources: dict[Path, bytes]
    bundle_root: Path | None = None  # on a cluster, where the files are
    import_path: list[str] = field(default_factory=list)
    located: dict[tuple[str, str], Path] = field(default_factory=dict)

    def open(self) -> Job:
        """The job, or an InputError that says how this process differs."""
        files.located.update(self.located)
        files.kept_sources.update(self.sources)
        sys.path += self.import_path
        found = platform()
        if unlike := differing(self.platform, found):
            raise InputError(
                "; ".join(f"{name} is {found.get(name)} there, and {self.platform.get(name)} here" for name in unlike)
            )
        try:
            job: Job = pickle.loads(self.job)
        except Exception as error:
            raise InputError(f"it cannot load the tournament's plugins: {error}") from None
        entries = job.entries()
        for position, expected in self.parts.items():
            entry = entries[position]
            if unlike := differing(expected, parts_of(entry)):
                raise InputError(
                    f"the {entry.plugin.kind} {entry.label} is not the same there as here, in {', '.join(unlike)}"
                )
        return job


def main() -> None:
    """Begin a worker that starts afresh."""
    folder, handle, parent = sys.argv[1:]
    del sys.argv[1:]
    serve(getattr(connection, "PipeConnection", Connection)(int(handle)), folder, None, int(parent))


def serve(pipe: Any, folder: str, job: Job | None, parent: int) -> None:
    """Answer each task that arrives on `pipe` with its record. A forked worker has the job; others ask for it."""
    shared = SharedFiles(folder)
    state = shared.state
    _detach(shared.traces, parent)
    recorder = Recorder(Output(shared.output, state.heartbeat), state.heartbeat)
    try:
        job = _inherit(job, recorder) if job else _ask_for_job(pipe, recorder)
    except InputError as error:
        pipe.send(error)
        return
    state.meter.start_on_request(partial(job.wrap_calls, "memory"))
    pipe.send(READY)
    with on_compiling(lambda busy: setattr(state, "compiling", busy)):
        while True:
            for task in pipe.recv():
                state.clear()
                state.task = task.number + 1
                try:
                    record, activity = recorder.play(job, task)
                except NeedsNewProcess:
                    pipe.send(SPENT)
                    return
                job.wrap_calls("memory", None)
                state.clear()
                if activity:
                    pipe.send(activity)
                pipe.send(record)


def _inherit(job: Job, recorder: Recorder) -> Job:
    if any(entry.has_users_code for entry in job.entries()):
        forget_everything()  # so that what the imports read is noted
        job.has_imported = True
        recorder.note_reads(None)
    return job


def _ask_for_job(pipe: Connection, recorder: Recorder) -> Job:
    from threadpoolctl import threadpool_limits

    pipe.send(STARTED)
    pickled: PickledJob = pipe.recv()
    if pickled.has_users_code:
        recorder.note_reads(pickled.bundle_root)
    job = pickled.open()
    threadpool_limits(1)
    return job


def _detach(traces: int, parent: int) -> None:
    """Leave signals to the parent, and end when it does."""
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda *_: None)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        if os.getppid() != parent:
            os._exit(1)
    else:
        threading.Thread(target=_exit_with_parent, args=(parent,), daemon=True).start()
    faulthandler.enable(traces, all_threads=False)
    if sys.platform != "win32":
        os.setpgid(0, 0)  # so that whatever a plugin starts can be found and ended, even after a crash
        faulthandler.register(signal.SIGUSR1, traces, all_threads=True)


def _exit_with_parent(parent: int) -> None:
    import psutil

    while psutil.pid_exists(parent):
        time.sleep(0.5)
    os._exit(1)
