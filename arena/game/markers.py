"""The two special next states."""

from enum import Enum


class _Marker(Enum):
    RESTART = "restart"
    END = "end"


RESTART = _Marker.RESTART
"""A next state that stands for the start. Play goes on from there, in the same round."""

END = _Marker.END
"""A next state that ends the round: nothing more is earned until the clock runs out."""
