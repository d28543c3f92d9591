"""Type hints for plugins' parameters. A spec that breaks one is refused before any match."""

import inspect
from annotationlib import Format
from dataclasses import dataclass
from typing import Annotated, Any

from annotated_types import Ge, Gt, Interval

Count = Annotated[int, Ge(1)]
Index = Annotated[int, Ge(0)]
Positive = Annotated[float, Gt(0)]
NonNegative = Annotated[float, Ge(0)]
Probability = Annotated[float, Interval(ge=0, le=1)]
Discount = Annotated[float, Interval(ge=0, lt=1)]
Rate = Annotated[float, Interval(gt=0, le=1)]


@dataclass(frozen=True)
class Nested:
    """Marks a parameter that is itself an entry of a spec."""

    kind: str

    def __get_pydantic_core_schema__(self, *_: Any) -> Any:
        from pydantic_core import core_schema

        return core_schema.with_info_plain_validator_function(lambda value, info: info.context(self.kind, value))


AgentSpec = Annotated[Any, Nested("agent")]  # arrives ready for `Team.recruit` and `arena.play`
GameSpec = Annotated[Any, Nested("game")]  # arrives ready for `arena.play`


@dataclass(frozen=True)
class Search:
    """Marks a parameter for `arena attack` and `arena tune`, as in `Annotated[Count, Search(10, 10_000, log=True)]`."""

    low: float
    high: float
    log: bool = False


def signature_of(target: Any, *, follow_wrapped: bool = True) -> inspect.Signature:
    """A signature in which a hint stays text if it cannot be evaluated."""
    try:
        return inspect.signature(target, follow_wrapped=follow_wrapped)
    except NameError:
        return inspect.signature(target, follow_wrapped=follow_wrapped, annotation_format=Format.STRING)
