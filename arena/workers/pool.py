"""Hands out tasks in order: short ones by the batch, and long ones singly, so that workers end together."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from math import inf
from typing import NamedTuple, Protocol

from arena.record import Record
from arena.workers.activity import Activity
from arena.workers.job import Task

LARGEST_BATCH = 200


class RunningMatch(NamedTuple):
    """A running match, with the first seat's figures so far."""

    task: int  # its number
    step: int
    average_reward: float
    regret: float


class PoolUpdate(NamedTuple):
    finished: list[tuple[Task, Record]]
    running: list[RunningMatch]
    compiling: bool


class Pool(Protocol):
    """Workers, here or on a cluster."""

    activity: dict[int, Activity]  # by task, each added no later than its match is in an update

    def play(self, tasks: Iterable[Task]) -> Iterator[PoolUpdate]:
        """Play the tasks, with an update several times a second."""

    def close(self) -> None: ...


def play_in_order(pool: Pool, tasks: list[Task], follow: Callable[[PoolUpdate], object]) -> list[Record]:
    """The record of each task, whatever its number."""
    records: dict[int, Record] = {}
    for update in pool.play(task._replace(number=number) for number, task in enumerate(tasks)):
        follow(update)
        records |= {task.number: record for task, record in update.finished}
    return [records[number] for number in range(len(tasks))]


class TaskQueue:
    def __init__(self, tasks: Iterable[Task]) -> None:
        self._tasks = iter(tasks)
        self._waiting = deque[Task]()
        self._seconds: dict[object, float] = {}

    def __bool__(self) -> bool:
        """Whether any task is left."""
        return self.has(1)

    def has(self, count: int) -> bool:
        """Whether this many tasks are left."""
        while len(self._waiting) < count and (task := next(self._tasks, None)):
            self._waiting.append(task)
        return len(self._waiting) >= count

    def cost(self, task: Task) -> float:
        """The seconds that its pairing last took."""
        return self._seconds.get((task.game, task.first, task.second), inf)

    def note_cost(self, task: Task, record: Record) -> None:
        if not record.faulted:
            self._seconds[task.game, task.first, task.second] = record.seconds

    def take(self, seconds: float) -> list[Task]:
        """The next tasks, until they should take this long."""
        batch: list[Task] = []
        while seconds > 0 and len(batch) < LARGEST_BATCH and self:
            batch.append(self._waiting.popleft())
            seconds -= self.cost(batch[-1])
        return batch

    def put_back(self, tasks: Iterable[Task]) -> None:
        self._waiting.extendleft(reversed(list(tasks)))
