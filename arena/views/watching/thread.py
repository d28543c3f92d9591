"""Plays a match in a thread of its own, and holds it at the steps that the screen asks for."""

import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import NamedTuple

from arena.match.human import Human
from arena.match.ledger import Moment
from arena.match.match import Match
from arena.match.outcome import Outcome

Watch = Callable[[Match, int], int]  # from a held match and the watched seat, to the step at which to hold it next


class Order(NamedTuple):
    until: int
    choice: int | None = None  # a person's next action


class _Left(BaseException):
    """The screen was closed before the last step. No agent's `except Exception` can catch this."""


class MatchThread:
    """Calls `report` with each moment at which the match is held, and at last with its outcome or exception."""

    def __init__(self, play: Callable[[Watch], Outcome], report: Callable[[Moment | Outcome | BaseException], object]):
        self._play = play
        self._report = report
        self._orders: SimpleQueue[Order | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._run, daemon=True)  # an agent may hang

    def start(self) -> None:
        self._thread.start()

    def order(self, order: Order) -> None:
        """Let the held match go on."""
        self._orders.put(order)

    def stop(self) -> None:
        self._orders.put(None)
        if self._thread.is_alive():
            self._thread.join(2)

    def _run(self) -> None:
        try:
            self._report(self._play(self._hold))
        except _Left:
            pass
        except BaseException as error:
            self._report(error)

    def _hold(self, match: Match, seat: int) -> int:
        self._report(match.moment(seat, with_events=True))
        if match.steps == match.horizon:
            return match.horizon
        if (order := self._orders.get()) is None:
            raise _Left
        agent = (match.first if seat == 1 else match.second).agent
        if isinstance(agent, Human):
            agent.choice = order.choice
        return order.until
