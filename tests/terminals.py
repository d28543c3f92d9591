"""A real terminal, in a tmux server of its own."""

import os
import shlex
import shutil
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager

import psutil
import pytest


class Terminal:
    def __init__(self):
        self._socket = f"arena-test-{uuid.uuid4().hex}"

    def tmux(self, *arguments):
        return subprocess.check_output(["tmux", "-u", "-f", "/dev/null", "-L", self._socket, *arguments], text=True)

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def everything(self):
        """The screen and what has scrolled off it."""
        return self.tmux("capture-pane", "-p", "-S", "-")

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def click(self, column, row):
        """Both count from 1."""
        self.tmux("send-keys", "-l", f"\x1b[<0;{column};{row}M\x1b[<0;{column};{row}m")

    def processes(self):
        return psutil.Process(int(self._ask("#{pane_pid}"))).children(recursive=True)

    @property
    def is_restored(self):
        """Whether it has its own screen and cursor, sends no mouse reports, and echoes whole lines."""
        import termios

        device = os.open(self._ask("#{pane_tty}"), os.O_RDONLY | os.O_NOCTTY)
        modes = termios.tcgetattr(device)[3]
        os.close(device)
        wanted = termios.ECHO | termios.ICANON | termios.ISIG
        return self._ask("#{alternate_on}#{cursor_flag}#{mouse_any_flag}") == "010" and modes & wanted == wanted

    def _ask(self, question):
        return self.tmux("display-message", "-p", question).strip()

    def wait_for(self, wanted, seconds=90):
        """The first screen that has this text, or that this function accepts."""
        deadline = time.monotonic() + seconds
        while not (wanted(screen := self.screen()) if callable(wanted) else wanted in (screen := self.screen())):
            assert "exit code" not in screen, screen
            assert time.monotonic() < deadline, screen
            time.sleep(0.05)
        return screen


@contextmanager
def terminal(*arguments, width=80, height=24):
    """Runs `arena` with these arguments, and then prints "exit code N"."""
    if not shutil.which("tmux"):
        pytest.skip("needs tmux")
    command = shlex.join([sys.executable, "-m", "arena", *map(str, arguments)])
    script = f'unset LINES COLUMNS; trap : INT; {command}; echo "exit code $?"; sleep 600'
    window = Terminal()
    window.tmux("new-session", "-d", "-x", str(width), "-y", str(height), "sh", "-c", script)
    try:
        yield window
    finally:
        window.tmux("kill-server")
