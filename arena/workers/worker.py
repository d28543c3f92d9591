"""One worker process, as its parent sees it."""

import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import deque
from contextlib import suppress
from typing import Any

import psutil

from arena import record as status
from arena.errors import InputError
from arena.loading.shared import SHARED
from arena.match.heartbeat import ARENA
from arena.record import Record
from arena.workers.activity import Activity
from arena.workers.child import READY, SPENT, STARTED, PickledJob, SharedFiles, serve
from arena.workers.job import Job, Task
from arena.workers.memory import MemoryWatch
from arena.workers.output import FILE_LIMIT, take_printed


class Refused(InputError):
    """A worker cannot play, or would not give the same numbers."""


class Worker:
    """Starts a process: a fork of this one if given the job itself, and a fresh one if given it pickled.

    What its matches do apart from playing is added to `activity`, under their tasks' numbers.
    """

    def __init__(self, job: Job | PickledJob, activity: dict[int, Activity]) -> None:
        self.tasks: deque[Task] = deque()
        self.ready = False
        self.ended = False
        self.has_played = False
        self.is_spent = False  # it has ended before its next task, which needs a new process
        self._job = job
        self._activity = activity
        self._folder = tempfile.mkdtemp(prefix="arena-")
        self._files = SharedFiles(self._folder)
        self.state = self._files.state
        self.pipe, child_end = multiprocessing.Pipe()
        with child_end:
            self._process = (
                _fork(child_end, self._folder, job) if isinstance(job, Job) else _spawn(child_end, self._folder)
            )
        self._last_call: object = None
        self._since = time.monotonic()
        self.memory = MemoryWatch(self._process, self.state.meter)

    def give(self, tasks: list[Task]) -> None:
        self.tasks += tasks
        with suppress(OSError):  # `receive` will find that it has died
            self.pipe.send(tasks)

    def receive(self) -> list[tuple[Task, Record]]:
        """The matches that it has finished. Sets `ended` if the process is gone."""
        finished = []
        self.ended = self._exit_code(0) is not None
        try:
            while self.pipe.poll():
                message = self.pipe.recv()
                if isinstance(message, Record):
                    finished.append((self.tasks.popleft(), message))
                    self.has_played = True
                elif isinstance(message, Activity):
                    self._activity[self.tasks[0].number] = message
                elif isinstance(message, InputError):
                    raise Refused(str(message))
                elif message == STARTED:
                    self.pipe.send(self._job)
                elif message == READY:
                    self.ready = True
                    shutil.rmtree(self._folder, ignore_errors=True)  # both have opened its files
                elif message == SPENT:
                    self.is_spent = True
        except EOFError, OSError:
            self.ended = True
        return finished

    @property
    def playing(self) -> Task | None:
        """The task that the heartbeat is about."""
        number = self.state.task - 1
        return next((task for task in self.tasks if task.number == number), None)

    def seconds_in_call(self) -> float:
        """How long it has been in its present call into a plugin. Compiling does not count."""
        heartbeat = self.state.heartbeat
        call = (self.state.task, heartbeat.step, heartbeat.seat, heartbeat.call)
        now = time.monotonic()
        if call != self._last_call or heartbeat.seat == ARENA or self.state.compiling:
            self._last_call = call
            self._since = now
        return now - self._since

    def reset_timer(self) -> None:
        """Start that clock again, as after the whole tournament was suspended."""
        self._since = time.monotonic()

    def limit_output(self) -> None:
        """Drop the excess of what C code or a subprocess has printed."""
        if os.fstat(self._files.output).st_size > 2 * FILE_LIMIT:
            os.ftruncate(self._files.output, FILE_LIMIT)

    def abort(self, fault: str, cause: str, seat: int = 0) -> Record:
        """End the process. Without a `seat`, blame the side whose code was running, or that took the memory."""
        steps = self.state.heartbeat.step
        seat = seat or self.state.heartbeat.culprit
        seat = self.memory.culprit(seat) if fault == status.OUT_OF_MEMORY else seat
        if sys.platform != "win32" and self._exit_code(0) is None and seat == self.state.heartbeat.culprit:
            self._process.send_signal(signal.SIGUSR1)  # asks for its traceback
            deadline = time.monotonic() + 0.5
            while not os.fstat(self._files.traces).st_size and time.monotonic() < deadline:
                time.sleep(0.01)
            time.sleep(0.02)
        self._end_processes()
        os.lseek(self._files.traces, 0, os.SEEK_SET)
        trace = os.read(self._files.traces, 20_000).decode(errors="replace")
        if printed := take_printed(self._files.output):
            self._activity[self.state.task - 1] = Activity(printed=printed)
        self.close()
        return Record(fault, seat, f"{cause}\n{trace}".strip(), steps)

    def exit_fault(self) -> Record:
        """The fault of a process that ended by itself."""
        code = self._exit_code(1) or 0
        if not self.ready:
            raise Refused(f"it ended with code {code} as it started")
        if code == -9:
            return self.abort(status.OUT_OF_MEMORY, "the process was killed, most likely for lack of memory")
        how = f"died: {signal.strsignal(-code)}" if code < 0 else f"exited with code {code}"
        return self.abort(status.CRASH, f"the process {how}")

    def close(self) -> None:
        if not self.pipe.closed:
            self._end_processes()
            self.pipe.close()
            self.memory.close()
            self._files.close()
            shutil.rmtree(self._folder, ignore_errors=True)

    def _end_processes(self) -> None:
        """The worker, and any that its plugins started."""
        with suppress(psutil.Error):
            for process in (*self._process.children(recursive=True), self._process):
                with suppress(psutil.Error):
                    process.kill()
        if sys.platform != "win32":
            with suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._exit_code(None)
        self.ended = True

    def _exit_code(self, seconds: float | None) -> int | None:
        with suppress(psutil.TimeoutExpired):
            return int(self._process.wait(seconds) or 0)
        return None


def _fork(pipe: Any, folder: str, job: Job) -> psutil.Process:
    parent = os.getpid()
    sys.stdout.flush()
    if child := os.fork():
        return psutil.Process(child)
    try:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        serve(pipe, folder, job, parent)
    finally:
        os._exit(1)


def python_command(module: str) -> list[str]:
    """One that calls a module's `main` in a new process with this one's path.

    `multiprocessing` would run the user's script again there. What the script defines travels by value instead.
    """
    path = [os.path.abspath(entry) for entry in sys.path if entry not in SHARED.added_path]
    flags = ["-O"] * sys.flags.optimize + ["-B"] * sys.dont_write_bytecode
    return [sys.executable, *flags, "-c", f"import sys; sys.path[:] = {path!r}; from {module} import main; main()"]


def _spawn(pipe: Any, folder: str) -> psutil.Process:
    command = [*python_command(serve.__module__), folder, str(pipe.fileno()), str(os.getpid())]
    options: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
    if sys.platform == "win32":
        os.set_handle_inheritable(pipe.fileno(), True)
        options["startupinfo"] = subprocess.STARTUPINFO(lpAttributeList={"handle_list": [pipe.fileno()]})
    else:
        options |= {"pass_fds": [pipe.fileno()], "process_group": 0}
    return psutil.Popen(command, **options)
