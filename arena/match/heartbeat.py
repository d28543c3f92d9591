"""A few numbers that a match keeps current, in memory that a supervisor can read even after a crash."""

from ctypes import Structure, c_double, c_int64

ARENA = 0
OTHER_PLUGIN = 3  # a game
METRIC = 4  # `call` is then the metric's position

ACT = 0
OBSERVE = 1
BUILD = 2
PLAN = 3  # nested planners count on from PLAN
STAND_IN = 2**32  # is added to `call` while the code that runs is a stand-in's


class Heartbeat(Structure):
    _fields_ = (
        ("step", c_int64),  # steps completed
        ("seat", c_int64),  # whose code is running: 1, 2, or one of the three above
        ("call", c_int64),  # tells apart the calls within one step
        ("average_reward", c_double),  # the first seat's
        ("regret", c_double),
        ("first_cpu_seconds", c_double),  # so far, in the first seat's own code
        ("second_cpu_seconds", c_double),
        ("meter", c_int64),  # the address of the match's meter for as long as each call is timed, and then 0
    )

    @property
    def culprit(self) -> int:
        """The seat whose code is running, or 0 for neither."""
        return int(self.seat) if self.seat in (1, 2) else 0
