"""Worker processes on this machine, as their parent sees them. One that hangs or crashes loses only its own match."""

import time
from collections.abc import Callable, Iterable, Iterator
from itertools import count, islice
from multiprocessing.connection import wait
from typing import NamedTuple

from arena import record as status
from arena.match.heartbeat import METRIC
from arena.record import Record
from arena.workers.activity import Activity
from arena.workers.child import PickledJob, WorkerState
from arena.workers.job import Job, Task
from arena.workers.machine import memory_for_workers
from arena.workers.memory import GIGABYTE
from arena.workers.pool import LARGEST_BATCH, PoolUpdate, RunningMatch, TaskQueue
from arena.workers.worker import Worker

QUEUED_SECONDS = 0.1  # of work that a worker holds, so that it never waits for this process
POLL_SECONDS = 0.1  # between checks on time and memory
START_TIMEOUT = 3  # seconds for one call, after which a task that only starts a match is given up
MOST_HANDLES = 60  # Windows waits on at most 63


class WorkerLimits(NamedTuple):
    timeout: float  # seconds
    memory: float | None  # gigabytes
    budget: float | None = None  # processor seconds for one side in a match
    unbudgeted: frozenset[int] = frozenset()  # the players that have no budget

    def over_budget(self, task: Task, cpu_seconds: Iterable[float]) -> int:
        """The seat that has used too much, or 0."""
        sides = zip((1, 2), (task.first, task.second), cpu_seconds, strict=True)
        limited = ((seat, used) for seat, player, used in sides if player not in self.unbudgeted)
        return next((seat for seat, used in limited if self.budget and used > self.budget), 0)

    @property
    def budget_cause(self) -> str:
        return f"it used over {self.budget:g} s of processor time in one match, the spec's budget"


class LocalPool:
    """Up to `size` workers, started as they are needed. They are forks for as long as there is a `job` to fork with.

    `allowance` is the memory, in bytes, of this process with all its workers, if it has less than its machine or job.
    """

    def __init__(
        self,
        job: Job | None,
        pickled: Callable[[], PickledJob],
        size: int,
        limits: WorkerLimits,
        allowance: float | None = None,
    ) -> None:
        self.activity: dict[int, Activity] = {}
        self._job = job
        self._pickled = pickled
        self._size = size
        self._limits = limits
        self._workers: list[Worker] = []
        self._checked = time.monotonic()
        self._memory = memory_for_workers(allowance)

    def play(self, tasks: Iterable[Task]) -> Iterator[PoolUpdate]:
        pending = TaskQueue(tasks)
        while pending or any(worker.tasks for worker in self._workers):
            self._feed(pending)
            busy = all(len(worker.tasks) > 20 for worker in self._workers)
            time.sleep(0.004 * busy)  # lets the records of short matches gather, to be stored together
            self._wait()
            finished = [self._within_budget(*done) for worker in self._workers for done in worker.receive()]
            for task, record in finished:
                pending.note_cost(task, record)
            finished += self._check(pending)
            self._feed(pending)
            compiling = any(worker.state.compiling for worker in self._workers)
            yield PoolUpdate(
                finished, [playing for worker in self._workers if (playing := _in_play(worker))], compiling
            )

    def warm_up(self) -> None:
        """Start a worker and wait for it, to learn now if it would be refused."""
        if not self._workers:
            self._add_worker()
        while not (worker := self._workers[0]).ready:
            wait([worker.pipe], POLL_SECONDS)
            worker.receive()
            if worker.ended:
                worker.exit_fault()

    def close(self) -> None:
        while self._workers:
            self._workers.pop().close()

    def _add_worker(self) -> None:
        self._workers.append(Worker(self._job or self._pickled(), self.activity))

    def _within_budget(self, task: Task, record: Record) -> tuple[Task, Record]:
        if not record.faulted and (seat := self._limits.over_budget(task, record.cpu_seconds)):
            record = Record(status.OVER_BUDGET, seat, self._limits.budget_cause, record.steps)
        return task, record

    def _wait(self) -> None:
        """Wait a while for a message. With more workers than can be waited on at once, the others are soon polled."""
        pipes = [worker.pipe for worker in self._workers]
        wait(pipes[:MOST_HANDLES], POLL_SECONDS if len(pipes) <= MOST_HANDLES else POLL_SECONDS / 10)

    def _feed(self, pending: TaskQueue) -> None:
        while len(self._workers) < self._size and pending.has(1 + sum(not worker.tasks for worker in self._workers)):
            self._add_worker()
        for worker in self._workers:
            if worker.ready and len(worker.tasks) < LARGEST_BATCH / 2:
                queued = sum(map(pending.cost, worker.tasks))
                if queued < QUEUED_SECONDS / 2 and (batch := pending.take(QUEUED_SECONDS - queued)):
                    worker.give(batch)

    def _check(self, pending: TaskQueue) -> list[tuple[Task, Record]]:
        """Replace the workers that have died or overstepped, and return their faults."""
        faults: dict[Worker, Record | None] = {}
        for worker in self._workers:
            if worker.is_spent:
                self._job = None  # a fork would inherit the first import
                worker.tasks[0] = worker.tasks[0]._replace(is_apart=True)
                worker.close()
                faults[worker] = None
            elif worker.ended:
                faults[worker] = worker.exit_fault()
        if (waited := time.monotonic() - self._checked) >= POLL_SECONDS:
            for worker in self._workers if waited > 20 * POLL_SECONDS else ():
                worker.reset_timer()
            faults |= self._enforce_limits([worker for worker in self._workers if worker.tasks and not worker.ended])
            self._checked = time.monotonic()
        faulted = []
        for worker, fault in faults.items():
            self._workers.remove(worker)
            if fault and (task := worker.playing):
                worker.tasks.remove(task)
                if worker.state.heartbeat.seat == METRIC:
                    worker.tasks.appendleft(_without_metric(task, worker.state.heartbeat.call, fault))
                else:
                    faulted.append((task, fault))
            pending.put_back(worker.tasks)
        return faulted

    def _enforce_limits(self, workers: list[Worker]) -> dict[Worker, Record | None]:
        timeout = self._limits.timeout
        gigabytes = self._limits.memory
        limit = gigabytes * GIGABYTE if gigabytes else self._memory
        faults: dict[Worker, Record | None] = {}
        sizes = {worker: worker.memory.measure(worker.state.task) for worker in workers}
        for worker, size in sizes.items():
            if worker.memory.start_metering(limit):
                continue  # by the next check it will know which side is growing
            worker.limit_output()
            task = worker.playing
            used = worker.state.heartbeat.first_cpu_seconds, worker.state.heartbeat.second_cpu_seconds
            if task and (seat := self._limits.over_budget(task, used)):
                faults[worker] = worker.abort(status.OVER_BUDGET, self._limits.budget_cause, seat)
            elif worker.seconds_in_call() > (
                min(timeout, START_TIMEOUT) if task and task.purpose == "start" else timeout
            ):
                faults[worker] = worker.abort(status.TIMEOUT, f"one call took over {timeout:g} s, the spec's timeout")
            elif size > limit or worker.memory.is_largest_past(self._memory):
                cause = f"the process grew to {size / GIGABYTE:.1f} GB, and the machine has too little left"
                if gigabytes and size > limit:
                    cause = f"the process grew past {gigabytes:g} GB, the spec's memory"
                fault = worker.abort(status.OUT_OF_MEMORY, cause)
                innocent = worker.has_played and worker.memory.is_left_over  # then a new worker plays the match
                faults[worker] = None if innocent else fault
        return faults


def _without_metric(task: Task, call: int, fault: Record) -> Task:
    """The task to play again, after one of the metrics that it still had ended its worker."""
    position = next(islice((i for i in count() if i not in dict(task.failed_metrics)), call, None))
    return task._replace(failed_metrics=(*task.failed_metrics, (position, f"{fault.status}: {fault.cause}")))


def _in_play(worker: Worker) -> RunningMatch | None:
    now = WorkerState.from_buffer_copy(worker.state)
    if not now.task:
        return None
    return RunningMatch(now.task - 1, now.heartbeat.step, now.heartbeat.average_reward, now.heartbeat.regret)
