"""Options, exit codes and handling of the standard streams that the commands share."""

import io
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from arena.text import say as say


class Exit(IntEnum):
    DONE = 0
    FAULTS = 1
    BAD_INPUT = 2
    INTERRUPTED = 130
    PIPE_CLOSED = 141


class _Output(io.FileIO):
    """Standard output or error, when it is a file or a pipe."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if self.fileno() == sys.stderr.fileno():
                return len(data)  # a lost remark must not end a tournament
            if isinstance(error, BrokenPipeError):
                os._exit(Exit.PIPE_CLOSED)  # typer and rich would exit with 1, which means faults
            say(f"standard output: cannot be written ({error.strerror}). Free some space, or send it elsewhere")
            os._exit(Exit.BAD_INPUT)


def guard_output() -> None:
    """End without a traceback when a reader leaves or a disk is full, and escape what the encoding cannot show."""
    for name in ("stdout", "stderr"):
        if isinstance(stream := getattr(sys, name), io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
            if not stream.isatty():
                file = io.BufferedWriter(_Output(stream.fileno(), "w", closefd=False))
                setattr(sys, name, io.TextIOWrapper(file, stream.encoding, stream.errors, line_buffering=True))


Commands = dict[str, Callable[..., None]]  # by name
SpecPath = Annotated[Path, typer.Argument(metavar="SPEC", help="A TOML file.")]
Workers = Annotated[int | None, typer.Option(min=1, metavar="N", help="Worker processes. [default: one for each core]")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Play on this Dask scheduler's cluster.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]


@contextmanager
def saying_when_compiling() -> Iterator[Callable[[], None]]:
    """Explain the wait, once, if numba has to compile. The function given does so for another process's compiling."""
    from arena.compiled.kernel import on_compiling

    unsaid = ["Compiling kernels. This happens on the first run only."]

    def say_once(*_: object) -> None:
        if unsaid:
            say(unsaid.pop())

    with on_compiling(say_once):
        yield say_once


@contextmanager
def stopping_with(farewell: str) -> Iterator[None]:
    """Answer Ctrl-C and SIGTERM at once: an exception could be swallowed by an import or by the compiler.

    Code with something to tidy up defers the signals, and then raises KeyboardInterrupt.
    """

    def stop(*_: object) -> None:
        say(farewell)
        os._exit(Exit.INTERRUPTED)

    previous = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    except KeyboardInterrupt:
        say(farewell)
        raise typer.Exit(Exit.INTERRUPTED) from None
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
