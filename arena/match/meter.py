"""Divides a match's processor time between its two sides, and keeps the totals in the heartbeat.

Time is charged to the side whose own code the heartbeat names. The first few thousand calls are each timed, which
makes a short match exact. A thread also charges the time every few milliseconds. That covers the rest of a long match
at no cost to a step, and keeps the totals current inside a long call.
"""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import Structure, addressof, c_double, c_int64
from typing import Any

from arena.compiled.clocks import around_compiler, nanoseconds, processor_seconds, record_reader, sleep, start_thread
from arena.compiled.compact import compact, inlined_subroutine
from arena.match.heartbeat import ARENA, STAND_IN, Heartbeat

TIMED_CHANGES = 8192  # of whose code is running
UNBROKEN = 50e-6  # seconds; a stretch so short is taken to have had the processor throughout
SHORTEST_WAIT = 2000  # microseconds between the thread's readings
LONGEST_WAIT = 10_000


class _Account(Structure):
    _fields_ = (
        ("heartbeat", c_int64),  # its address
        ("charged_until", c_double),  # on the processor's clock
        ("charged_at", c_int64),  # the same moment in nanoseconds of the day
        ("total", c_double),  # charged to anyone
        ("timed_changes", c_int64),
        ("compiling", c_int64),
        ("is_stopped", c_int64),
        ("thread_has_ended", c_int64),
    )


_account_at = record_reader(_Account)
_heartbeat_at = record_reader(Heartbeat)
_in_use: dict[int, tuple[_Account, Heartbeat]] = {}  # by a thread, which ends a moment after its match


@contextmanager
def metering(heartbeat: Heartbeat) -> Iterator[None]:
    """Add the block's processor time to the heartbeat's totals, without that of compiling."""
    account = _Account(heartbeat=addressof(heartbeat))
    address = addressof(account)
    for other, (earlier, _) in list(_in_use.items()):
        if earlier.thread_has_ended:
            _in_use.pop(other, None)
    _in_use[address] = account, heartbeat

    def note_compiler(change: int) -> None:
        if account.compiling in (0, -change):
            charge(address)
        account.compiling += change

    heartbeat.seat = ARENA
    charge(address)
    account.total = 0.0
    heartbeat.meter = address
    before = heartbeat.first_cpu_seconds, heartbeat.second_cpu_seconds
    start_thread(_charge_regularly, address)
    try:
        with around_compiler(note_compiler):
            yield
    finally:
        account.is_stopped = True
        heartbeat.meter = 0
        # What has passed since the thread's last reading is shared out as the rest was.
        charged = account.total
        rest = _seconds_since_charge(address) / charged if charged else 0.0
        heartbeat.first_cpu_seconds += rest * (heartbeat.first_cpu_seconds - before[0])
        heartbeat.second_cpu_seconds += rest * (heartbeat.second_cpu_seconds - before[1])


@inlined_subroutine
def enter(heartbeat: Any, seat: int, call: int) -> None:
    """From now on, the code that runs is this seat's."""
    if heartbeat.meter:
        charge(heartbeat.meter)
    heartbeat.seat = seat
    heartbeat.call = call


enter_from_python = inspect.unwrap(enter)


@compact
def charge(address: int) -> None:
    """Charge the time since the last charge to the code that is running."""
    account = _account_at(address)
    seconds = _seconds_since_charge(address)
    if account.is_stopped:
        return
    heartbeat = _heartbeat_at(account.heartbeat)
    account.timed_changes += 1
    if account.timed_changes == TIMED_CHANGES:
        heartbeat.meter = 0
    if account.compiling:
        return
    account.total += seconds
    if heartbeat.seat == 1 and heartbeat.call < STAND_IN:
        heartbeat.first_cpu_seconds += seconds
    elif heartbeat.seat == 2 and heartbeat.call < STAND_IN:
        heartbeat.second_cpu_seconds += seconds


@compact
def _seconds_since_charge(address: int) -> float:
    account = _account_at(address)
    now = nanoseconds()
    seconds: float = 1e-9 * (now - account.charged_at)
    account.charged_at = now
    if not 0 <= seconds <= UNBROKEN:
        seconds = max(processor_seconds() - account.charged_until, 0.0)
    account.charged_until += seconds
    return seconds


def _charge_regularly(address: int) -> None:
    account = _account_at(address)
    wait = SHORTEST_WAIT
    while not account.is_stopped:
        sleep(wait)
        charge(address)
        wait = min(wait + SHORTEST_WAIT // 25, LONGEST_WAIT)
    account.thread_has_ended = 1
