"""What `arena match --trace` writes."""

import csv
import io
import sys
from contextlib import ExitStack
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from arena.errors import InputError
from arena.text import printable
from arena.views.output import check_free, inert, replacing

if TYPE_CHECKING:
    from arena.game.model import Game
    from arena.match.ledger import Moment
    from arena.match.seat import Step


class TraceError(InputError):
    """The trace cannot be written."""


class TraceFile:
    """Writes each step as a row of CSV. The path `-` is standard output.

    The steps are kept if an agent raises. A match that is refused has no steps, and touches no file.
    """

    def __init__(self, path: Path, *, force: bool) -> None:
        self._path = path
        self._is_stream = str(path) == "-" or path.is_fifo() or path.is_char_device()
        if not self._is_stream:
            check_free(path, force=force)
        self._files = ExitStack()
        self._steps = 0

    def write_step(self, game: "Game", step: "Step") -> None:
        """The numbers of a step. `game` is from the agent's side."""
        self._write(_numbers(game, step))

    def write_moment(self, game: "Game", moment: "Moment") -> None:
        """The same with labels, the step's part of the denoised regret, and both mixes."""
        step = moment.step
        assert step is not None
        row = _numbers(game, step)
        row["state_label"] = _cell(game.state_label(step.state))
        row["action_label"] = _cell(game.action_label(step.action, step.state))
        row["opponent_action_label"] = _cell(game.opponent_action_label(step.opponent_action, step.state))
        row["regret"] = moment.step_regret
        row.update(zip(_names("mix", game.n_actions), moment.mix.tolist(), strict=True))
        row.update(zip(_names("opponent_mix", game.n_opponent_actions), moment.opponent_mix.tolist(), strict=True))
        self._write(row)

    def _write(self, row: dict[str, object]) -> None:
        try:
            if not self._steps:
                self._rows = csv.writer(self._open(), lineterminator="\n")
                self._rows.writerow(("step", *row))
            self._steps += 1
            self._rows.writerow((self._steps, *row.values()))
        except OSError as error:
            raise self._unwritable(error) from None

    def _open(self) -> Any:
        if str(self._path) == "-":
            return sys.stdout
        binary = self._files.enter_context(self._path.open("wb") if self._is_stream else replacing(self._path))
        return self._files.enter_context(io.TextIOWrapper(binary, "utf-8", newline=""))

    def _unwritable(self, error: OSError) -> TraceError:
        return TraceError(f"{self._path}: cannot be written ({error.strerror}). Choose another place")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        try:
            self._files.__exit__(*((kind, error, traceback) if isinstance(error, TraceError) else (None, None, None)))
        except OSError as failure:
            raise self._unwritable(failure) from None


def _numbers(game: "Game", step: "Step") -> dict[str, object]:
    row: dict[str, object] = step._asdict()
    if game.round_length is None:
        del row["done"]
    else:
        row["done"] = int(step.done)
    return row


@lru_cache(2**16)
def _cell(label: str) -> str:
    return inert(printable(label))


@cache
def _names(stem: str, n_actions: int) -> list[str]:
    return [f"{stem}_{action}" for action in range(n_actions)]
