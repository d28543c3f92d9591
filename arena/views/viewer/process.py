"""The viewer as a child of a tournament. No worker is started from inside it, and its failure cannot harm the run."""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

STOP_THE_RUN = 130  # the viewer's exit code

_SECONDS_TO_CLOSE = 3
# Turns off mouse and focus reports, bracketed paste and extended keys; and brings back wrapping, screen and cursor.
_RESET = "\x1b[?1000l\x1b[?1003l\x1b[?1015l\x1b[?1006l\x1b[?1004l\x1b[?2004l\x1b[<u\x1b[?7h\x1b[?1049l\x1b[?25h"

if sys.platform == "win32":

    def _is_foreground() -> bool:
        return True

    def _terminal_mode() -> list[Any] | None:
        return None

    def _restore(mode: list[Any]) -> None:
        pass

else:
    import termios

    def _is_foreground() -> bool:
        """A background job that read the keys would be stopped, and its tournament with it."""
        try:
            return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
        except OSError:
            return False

    def _terminal_mode() -> list[Any] | None:
        try:
            return termios.tcgetattr(sys.stdin)
        except termios.error:  # the terminal is gone
            return None

    def _restore(mode: list[Any]) -> None:
        with suppress(termios.error, OSError):
            termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, mode)
            print(_RESET, end="", file=sys.stderr, flush=True)


def has_terminal() -> bool:
    """Whether a person is at a terminal that the viewer can take over."""
    streams = (sys.stdin, sys.stdout, sys.stderr)
    is_terminal = all(stream and not stream.closed and stream.isatty() for stream in streams)
    return is_terminal and os.environ.get("TERM") not in ("dumb", "unknown") and _is_foreground()


class ViewerProcess:
    """Shows the tournament that this process plays in a folder."""

    def __init__(self, folder: Path) -> None:
        self._mode = _terminal_mode()
        command = [sys.executable, "-P", "-m", str(__package__), str(folder), str(os.getpid())]
        # Importing readline sets these two, and the viewer would then not follow a change of size.
        variables = {name: value for name, value in os.environ.items() if name not in ("LINES", "COLUMNS")}
        self._process = subprocess.Popen(command, env=variables)
        self._was_told_to_end = False

    @property
    def has_ended(self) -> bool:
        return self._process.poll() is not None

    @property
    def stopped_the_run(self) -> bool:
        return self._process.returncode == STOP_THE_RUN

    @property
    def failed(self) -> bool:
        return self._process.returncode not in (0, STOP_THE_RUN) and not self._was_told_to_end

    def wait(self) -> None:
        """Wait until it closes, or until a signal asks for that. One that is still starting is not waited for."""
        if self._mode is not None and _terminal_mode() == self._mode:
            return
        numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
        handlers = {number: signal.signal(number, lambda *_: self._end()) for number in numbers}
        try:
            self._process.wait()
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)

    def close(self) -> None:
        """End it, and leave the terminal as it was found."""
        if not self.has_ended:
            self._end()
        try:
            self._process.wait(_SECONDS_TO_CLOSE)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        if self._mode is not None and _terminal_mode() != self._mode:
            _restore(self._mode)

    def _end(self) -> None:
        self._was_told_to_end = True
        self._process.terminate()
