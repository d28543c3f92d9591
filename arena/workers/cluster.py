"""Plays on a Dask cluster. Each of its threads supervises a worker process, just as a local run does."""

import asyncio
import logging
import pickle
import queue
import threading
import time
import uuid
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from distributed import Client, KilledWorker, Reschedule, get_worker

from arena.errors import InputError
from arena.record import Record
from arena.workers.activity import Activity
from arena.workers.bundle import JobBundle
from arena.workers.job import Task
from arena.workers.local import POLL_SECONDS, LocalPool
from arena.workers.pool import PoolUpdate, RunningMatch, TaskQueue
from arena.workers.worker import Refused

REPORT_SECONDS = 0.5


class _RemoteWorker:
    """One thread's worker process for one run. It closes itself once the run's bundle has left the cluster."""

    def __init__(self, run: str, bundle: JobBundle, worker: Any) -> None:
        self._folder = TemporaryDirectory(prefix="arena-", dir=worker.local_directory)
        job = bundle.unpack(Path(self._folder.name).resolve())
        self.pool = LocalPool(None, lambda: job, 1, bundle.limits, worker.memory_manager.memory_limit)
        self.lock = threading.Lock()
        self.over = threading.Event()
        threading.Thread(target=self._close_when_unwanted, args=(run, worker), daemon=True).start()

    def _close_when_unwanted(self, run: str, worker: Any) -> None:
        while worker.status.name in ("running", "paused") and _wanted(run, worker):
            time.sleep(0.2)
        self.over.set()
        with self.lock:
            self.pool.close()
            self._folder.cleanup()


def _wanted(run: str, worker: Any) -> bool:
    task = worker.state.tasks.get(f"{run}-bundle")
    return task is not None and task.state == "memory"


_remote_workers = threading.local()


def hold(bundle: JobBundle) -> JobBundle:
    """Keeps a bundle on the cluster, as a task's result."""
    return bundle


def seal(tasks: list[Task]) -> bytes:
    """Tasks as bytes, so that Dask does not look inside them."""
    return pickle.dumps(tasks)


def play_batch(run: str, bundle: JobBundle, sealed: bytes) -> tuple[list[Record], dict[int, Activity]]:
    """Play tasks in this thread's worker process, reporting on them as they run."""
    worker = get_worker()
    tasks = pickle.loads(sealed)
    remotes = vars(_remote_workers)
    for ended in [name for name, remote in remotes.items() if remote.over.is_set()]:
        del remotes[ended]
    remote = remotes[run] = remotes.get(run) or _RemoteWorker(run, bundle, worker)
    records: dict[int, Record] = {}
    reported = time.monotonic()
    key = worker.get_current_task()
    with remote.lock:
        try:
            remote.pool.warm_up()
            for finished, running, compiling in remote.pool.play(tasks):
                records |= {task.number: record for task, record in finished}
                if remote.over.is_set() or worker.state.tasks[key].state == "cancelled":
                    raise Reschedule
                if running and time.monotonic() > reported + REPORT_SECONDS:
                    reported = time.monotonic()
                    worker.log_event(run, [list(running[0]), bool(compiling)])
        except BaseException as error:
            remote.pool.close()
            if isinstance(error, Refused):
                raise InputError(f"the Dask worker {worker.address} is refused: {error}") from None
            raise
    activity = dict(remote.pool.activity)
    remote.pool.activity.clear()
    return [records[task.number] for task in tasks], activity


BATCH_SECONDS = 0.5
CONNECT_SECONDS = 10
MOST_KILLS = 2  # times that Dask may give up on a match, each after losing several workers to it
SILENT_SECONDS = 2  # after which a match is no longer shown as running


class ClusterPool:
    """`cluster` is a client, which is left open, or a scheduler's address."""

    def __init__(self, cluster: Any, bundle: JobBundle) -> None:
        self._owned = isinstance(cluster, str)
        if not self._owned and not isinstance(cluster, Client):
            raise InputError(f"a cluster is a distributed.Client or a scheduler's address, not {cluster!r:.60}")
        self._client: Any = _connect(cluster) if self._owned else cluster
        self._run = f"arena-{uuid.uuid4().hex}"
        self._batches: dict[Any, list[Task]] = {}
        self._done: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._reports: dict[int, tuple[float, RunningMatch, bool]] = {}
        self.activity: dict[int, Activity] = {}
        self._slots = 1
        self._counted = 0.0
        self._kills = Counter[int]()  # by task
        self._client.subscribe_topic(self._run, self._hear)
        with warnings.catch_warnings(action="ignore"):  # of a large graph: unlike scattered data, it outlives workers
            self._bundle = self._client.submit(hold, bundle, key=f"{self._run}-bundle")

    def play(self, tasks: Iterable[Task]) -> Iterator[PoolUpdate]:
        # An empty batch for each worker, so that one which differs is refused before anything is played.
        for address in self._client.nthreads():
            self._submit([], workers=[address], allow_other_workers=True)
        pending = TaskQueue(tasks)
        while pending or self._batches:
            while pending and all(self._batches.values()) and len(self._batches) < 2 * self._count_slots():
                self._submit(pending.take(BATCH_SECONDS), priority=-time.time())
            finished = []
            with suppress(queue.Empty):
                future = self._done.get(timeout=POLL_SECONDS)
                finished = self._collect(future, pending)
            for task, record in finished:
                pending.note_cost(task, record)
                self._reports.pop(task.number, None)
            recent = [
                report for report in list(self._reports.values()) if report[0] > time.monotonic() - SILENT_SECONDS
            ]
            yield PoolUpdate(
                finished, [playing for _, playing, _ in recent], any(compiling for *_, compiling in recent)
            )

    def close(self) -> None:
        with suppress(Exception):  # the cluster may be gone, and its workers tidy up after a while in any case
            if self._client.status == "running":
                self._client.cancel([*self._batches, self._bundle])
                self._client.unsubscribe_topic(self._run)
        if self._owned:
            self._client.close(timeout=1)

    def _submit(self, tasks: list[Task], **options: Any) -> None:
        future = self._client.submit(play_batch, self._run, self._bundle, seal(tasks), pure=False, **options)
        self._batches[future] = tasks
        future.add_done_callback(self._done.put)

    def _collect(self, future: Any, pending: TaskQueue) -> list[Any]:
        tasks = self._batches.pop(future)
        try:
            records, activity = future.result()
            self.activity |= activity
            return list(zip(tasks, records, strict=True))
        except KilledWorker as error:
            self._kills.update([task.number for task in tasks] or [-1])
            if max(self._kills.values()) >= MOST_KILLS:
                raise InputError(
                    f"Dask workers keep dying on the same matches, the last at {error.last_worker.address}. "
                    "See its log: a job's limit on time or memory may be too low. Finished matches are kept"
                ) from None
            pending.put_back(tasks)
            return []
        except InputError:
            raise
        except (Exception, asyncio.CancelledError) as error:
            raise InputError(
                f"the cluster failed: {type(error).__name__}: {error}. Its scheduler and workers need this "
                "version of Arena. Finished matches are kept; run the same command again"
            ) from None

    def _count_slots(self) -> int:
        if time.monotonic() > self._counted + 1:
            self._slots = max(1, sum(self._client.nthreads().values()))
            self._counted = time.monotonic()
        return self._slots

    def _hear(self, event: Any) -> None:
        _, (playing, compiling) = event
        self._reports[playing[0]] = (time.monotonic(), RunningMatch(*playing), compiling)


def _connect(address: str) -> Any:
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # it would tear the live screen
    try:
        with warnings.catch_warnings(action="ignore"):
            return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address} ({error}). Start one with `dask scheduler`") from None
