"""Notes the files that users' code reads in a worker. This is Arena's one audit hook."""

import os
import sys
import threading
import time
from contextlib import suppress
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any, NamedTuple

from arena.compiled.cache import cache_folder
from arena.loading.code import Code, holds_libraries, known_codes, top_level
from arena.loading.files import hash_of_contents
from arena.loading.imports import being_imported
from arena.loading.shared import renew_bytecode
from arena.match.heartbeat import Heartbeat

SETTLED = 10**8  # nanoseconds after a file's last change, from which its times can be trusted to show the next


class Read(NamedTuple):
    path: Path
    held: str  # a hash of its contents
    seat: int  # as in the heartbeat


class Reads:
    """A file that a match writes before it reads it is the match's own, and is not noted."""

    def __init__(self, heartbeat: Heartbeat) -> None:
        self._heartbeat = heartbeat
        self._lasting: dict[Code, dict[Path, str]] = {}  # read by an import, and so for all later matches
        self._hashes: dict[Path, tuple[object, str]] = {}
        self._in_hook = threading.local()
        self._passing = ("/proc/", "/sys/", "/dev/", f"{cache_folder()}{os.sep}")
        self.begin()
        sys.addaudithook(self._on_event)

    def begin(self) -> None:
        """Start on a new match."""
        self._began = time.time_ns()
        self._seen: set[Path] = set()
        self.in_match: list[Read] = []

    def of_import(self, code: Code) -> dict[Path, str]:
        """What was read as some code was imported, or any other that has a module in common with it."""
        related = (reads for other, reads in self._lasting.items() if not other.sources.keys().isdisjoint(code.sources))
        return {path: held for reads in related for path, held in reads.items() if path not in code.sources}

    def hash_now(self, path: Path) -> str:
        """What a file holds. That is empty if it is gone."""
        was_in_hook = getattr(self._in_hook, "value", False)
        self._in_hook.value = True
        try:
            status = path.stat()
            stamp = status.st_mtime_ns, status.st_ctime_ns, status.st_size
            if self._hashes.get(path, [None])[0] != stamp:
                is_settled = time.time_ns() - status.st_ctime_ns > SETTLED
                self._hashes[path] = stamp if is_settled else None, hash_of_contents(path)
            return self._hashes[path][1]
        except OSError:
            return ""
        finally:
            self._in_hook.value = was_in_hook

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or isinstance(arguments[0], int) or getattr(self._in_hook, "value", False):
            return
        self._in_hook.value = True
        try:
            with suppress(OSError, ValueError, TypeError):
                self._note(os.path.abspath(os.fsdecode(arguments[0])), arguments[2])
        finally:
            self._in_hook.value = False

    def _note(self, name: str, flags: int) -> None:
        path = Path(source_from_cache(name) if name.endswith(".pyc") else name)
        importer = being_imported.get()
        if (path in self._seen and not importer) or name.startswith(self._passing) or _is_librarys(path):
            return
        if name.endswith(".pyc"):
            renew_bytecode(path)
        is_own = path in self._seen and all(read.path != path for read in self.in_match)
        self._seen.add(path)
        if flags & (os.O_WRONLY | os.O_TRUNC | os.O_APPEND | os.O_EXCL) or not path.is_file():
            return
        if importer:
            self._lasting.setdefault(importer, {})[path] = self.hash_now(path)
        elif not is_own and path.stat().st_ctime_ns < self._began:
            self.in_match.append(Read(path, self.hash_now(path), self._heartbeat.seat))

    def keep_modules(self, code: Code, reads: list[Read]) -> None:
        """A module that a match has imported serves the later ones too."""
        self._lasting.setdefault(code, {}).update((path, held) for path, held, _ in reads if path.suffix == ".py")


def _is_librarys(path: Path) -> bool:
    """Source files count only if they are users' code, and then only if no fingerprint has them yet."""
    if any(part == "__pycache__" or part.endswith((".dist-info", ".egg-info")) for part in path.parts):
        return True
    if path.suffix != ".py" and not holds_libraries(path.parent):
        return False
    for code in known_codes():
        for root in (*code.folders, *code.packages.values()):
            if path.is_relative_to(root) and code.root(top_level(path.relative_to(root).parts[0])) == root:
                return False
    return True
