"""The SQLite file that holds the runs of a folder: its schema, its reader and its writer."""

import os
import shutil
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory
from typing import Any, Self
from urllib.parse import quote

from arena.errors import InputError
from arena.record import OK, Record
from arena.store.manifest import Manifest, Run, ScheduledMatch
from arena.store.rows import decode, encode, verify
from arena.text import drafting

FILE = "results.sqlite"
LOCK = "writer.lock"
FORMAT = 3
APPLICATION_ID = int.from_bytes(b"ARNA")
LOGS = (f"{FILE}-wal", f"{FILE}-journal")  # hold what is not yet in the file itself
NOT_REPEATABLE = "not repeatable"  # a mark
BATCH_SECONDS = 0.25  # at least, between commits
BRIEF_WAIT = 0.02  # seconds
LONGEST_WAIT = 600.0
_LAST_ROW = 2**62

_SCHEMA = f"""
BEGIN;
CREATE TABLE IF NOT EXISTS runs (
    id INTEGER PRIMARY KEY, started TEXT DEFAULT CURRENT_TIMESTAMP, manifest TEXT NOT NULL
);
CREATE TABLE IF NOT EXISTS matches (
    id INTEGER PRIMARY KEY,
    run INTEGER NOT NULL REFERENCES runs,
    key TEXT NOT NULL,
    status TEXT NOT NULL,
    summary TEXT NOT NULL,
    checksum INTEGER NOT NULL,
    curves BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS matches_by_key ON matches (key, id, status);
CREATE TABLE IF NOT EXISTS files (fingerprint TEXT, name TEXT, hash TEXT, PRIMARY KEY (fingerprint, name));
CREATE TABLE IF NOT EXISTS marks (fingerprint TEXT, mark TEXT, PRIMARY KEY (fingerprint, mark));
CREATE TABLE IF NOT EXISTS output (key TEXT, seat INTEGER, text TEXT, PRIMARY KEY (key, seat));
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT};
"""


class StoreError(InputError):
    """The store cannot be opened, read or written."""


class Store:
    """Reads the store in a folder, and changes nothing there. Any number of readers can follow one writer."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / FILE
        with self._reading(), ExitStack() as stack:
            if not self.path.is_file():
                raise StoreError(f"{folder}: no tournament here (no {FILE}). Play one with `arena tournament SPEC`")
            self._db = stack.enter_context(closing(sqlite3.connect(self._source(stack), uri=True, timeout=30)))
            application, self._format = (self._one(f"PRAGMA {name}") for name in ("application_id", "user_version"))
            if application != APPLICATION_ID:
                raise StoreError(f"{self.path}: not an Arena store, and left untouched. Choose another folder")
            if self._format > FORMAT:
                raise StoreError(
                    f"{self.path}: written in format {self._format} by a newer Arena, and left untouched; "
                    f"this one reads formats 1 to {FORMAT}. Open it with that newer Arena"
                )
            self._open = stack.pop_all()

    def _source(self, stack: ExitStack) -> str:
        """The URI to read. SQLite writes beside a file that has a write-ahead log, even to read it."""
        path = self.path.resolve()
        if is_running(self.folder):
            return f"{sqlite_uri(path)}?mode=ro"
        if logs := [log for log in map(path.with_name, LOGS) if log.exists() and log.stat().st_size]:
            copy = Path(stack.enter_context(TemporaryDirectory()))  # a killed run left these, so recover a copy
            with suppress(FileNotFoundError):  # unless a new run has just done that
                for file in logs:
                    shutil.copyfile(file, copy / file.name)
                return sqlite_uri(shutil.copyfile(path, copy / FILE))
        with path.open("rb") as header:
            write_ahead = header.read(19)[18:] == b"\x02"
        return f"{sqlite_uri(path)}?{'immutable=1' if write_ahead else 'mode=ro'}"

    def latest_run(self) -> int:
        """The number of runs, which are counted from 1."""
        return int(self._one("SELECT coalesce(max(id), 0) FROM runs"))

    def latest_row(self, run: int = _LAST_ROW) -> int:
        """A number that rises with every stored match; with `run`, as it was when that run ended."""
        query = "SELECT coalesce((SELECT id FROM matches WHERE run <= ? ORDER BY id DESC LIMIT 1), 0)"
        return int(self._one(query, run))

    def manifest(self, run: int | None = None) -> Manifest:
        """What a run, by default the latest, consists of."""
        latest = self.latest_run()
        if run is not None and run not in range(1, latest + 1):
            there = "only run 1" if latest == 1 else f"runs 1 to {latest}"
            raise StoreError(f"{self.folder}: there is no run {run!r}, but {there}. `arena runs` lists them")
        with self._reading():
            manifest = Manifest.from_json(self.manifest_text(int(run or latest)))
        erratic = {
            fingerprint for (fingerprint,) in self._all("SELECT fingerprint FROM marks WHERE mark = ?", NOT_REPEATABLE)
        }
        players = [
            replace(info, is_repeatable=False) if info.fingerprint in erratic else info for info in manifest.players
        ]
        return replace(manifest, players=players)

    def manifest_text(self, run: int) -> str:
        """The same as it was written, before anything was known of how its players play."""
        return str(self._one("SELECT manifest FROM runs WHERE id = ?", run))

    def runs(self) -> list[Run]:
        """Every run, the earliest first."""
        with self._reading():
            begun = self._db.execute("SELECT id, started FROM runs ORDER BY id").fetchall()
        return [Run(run, started, self.manifest(run), len(self._finished(run))) for run, started in begun]

    def hidden_by(self, manifest: Manifest) -> int:
        """How many finished matches of the latest run a new run of this manifest would leave out of the tables."""
        kept = {scheduled.key for scheduled in manifest.schedule()}
        return sum(key not in kept for key in self._finished(self.latest_run()))

    def _finished(self, run: int) -> list[str]:
        with self._reading():
            stored = {key for (key,) in self._all("SELECT key FROM matches WHERE id <= ?", self.latest_row(run))}
        return [scheduled.key for scheduled in self.manifest(run).schedule() if scheduled.key in stored]

    def record(self, key: str, upto: int = _LAST_ROW) -> Record | None:
        """The latest attempt at one match, as it stood at row `upto`."""
        query = "SELECT status, summary, checksum, curves FROM matches WHERE key = ? AND id <= ? ORDER BY id DESC"
        with self._reading():
            row = self._db.execute(f"{query} LIMIT 1", (key, upto)).fetchone()
            return decode(key, *row) if row else None

    def after(self, row: int) -> Iterator[tuple[int, str, Record]]:
        """(row, key, record) for each match stored after a row, for following a running tournament."""
        for number, key, *fields in self._rows_after(row):
            with self._reading():
                record = decode(key, *fields)
            yield number, key, record

    def _rows_after(self, row: int) -> Iterator[Any]:
        """A few at a time, as the writer cannot commit during a query."""
        query = "SELECT id, key, status, summary, checksum, curves FROM matches WHERE id > ? ORDER BY id LIMIT 500"
        while rows := self._all(query, row):
            yield from rows
            row = rows[-1][0]

    def played(self, fingerprint: str) -> list[str]:
        """The keys of the matches, under a manifest's fingerprint, whose latest attempt went well."""
        query = "SELECT key, status, max(id) FROM matches WHERE key > ? AND key < ? GROUP BY key"
        return [key for key, status, _ in self._all(query, f"{fingerprint}/", f"{fingerprint}0") if status == OK]

    def files(self, fingerprint: str) -> dict[str, str]:
        """A hash of each file that an entry was seen to read, by its path from the spec's folder."""
        return dict(self._all("SELECT name, hash FROM files WHERE fingerprint = ?", fingerprint))

    def marks(self, fingerprint: str) -> set[str]:
        """What is known of an entry."""
        return {mark for (mark,) in self._all("SELECT mark FROM marks WHERE fingerprint = ?", fingerprint)}

    def output(self) -> dict[tuple[str, int], str]:
        """What was printed, by a match's key and a seat."""
        return {(key, seat): text for key, seat, text in self._all("SELECT key, seat, text FROM output") if text}

    def verify(self) -> None:
        """Refuse a store whose structure, or any of whose matches, is damaged."""
        with self._reading():
            if (verdict := self._one("PRAGMA quick_check(1)")) != "ok":
                raise ValueError(" ".join(verdict.split()))
            for _, *row in self._rows_after(0):
                verify(*row)

    def _all(self, query: str, *arguments: object) -> list[Any]:
        if self._format < 3 and "FROM matches" not in query:  # the other tables came with format 3
            return []
        with self._reading():
            return self._db.execute(query, arguments).fetchall()

    def _one(self, query: str, *arguments: object) -> Any:
        with self._reading():
            return self._db.execute(query, arguments).fetchone()[0]

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except StoreError:
            raise
        except OSError as error:
            raise StoreError(f"{self.path}: cannot be read ({error}), and is left untouched") from None
        except (sqlite3.Error, ValueError, TypeError, KeyError) as error:
            raise StoreError(
                f"{self.path}: damaged or unreadable ({error}), and left untouched. "
                "Restore it, or choose another folder"
            ) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()


class Snapshot:
    """One run as it stood at one moment, which can be read again while a tournament adds to the store."""

    def __init__(self, folder: Path, run: int | None = None) -> None:
        self.folder = folder
        self._absolute = folder.absolute()
        with Store(folder) as store:
            self.latest_run = store.latest_run()
            self.run = self.latest_run if run is None else run
            self.manifest = store.manifest(self.run)
            self.row = store.latest_row(self.run)
            self._text = store.manifest_text(self.run)

    @contextmanager
    def open(self) -> Iterator[Store]:
        with Store(self._absolute) as store:
            shrunk = store.latest_row() < self.row or store.latest_run() < self.run
            if shrunk or store.manifest_text(self.run) != self._text:
                raise StoreError(f"{self.folder}: the store was replaced after it was opened. Load it again")
            yield store

    def records(self, matches: Iterable[ScheduledMatch]) -> Iterator[tuple[ScheduledMatch, Record]]:
        """Those of these matches that had finished."""
        with self.open() as store:
            for scheduled in matches:
                if record := store.record(scheduled.key, self.row):
                    yield scheduled, record


class Writer:
    """Holds a folder's lock, and adds one run's matches to its store. The same manifest resumes the latest run.

    The store has a rollback journal, as a write-ahead log is not safe on a network file system. That makes a commit
    slow, and makes it wait for readers, so what is added is committed in batches.
    """

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self._path = folder / FILE
        self._waiting: dict[str, list[tuple[Any, ...]]] = {}  # rows, by table
        self._due = 0.0
        with self._writing(), ExitStack() as stack:
            if self._path.exists():
                with Store(folder) as store:
                    store.verify()
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(closing(_lock(folder)))
            if not self._path.exists():
                _create(self._path, manifest)
            self._db = stack.enter_context(closing(sqlite3.connect(self._path, timeout=LONGEST_WAIT)))
            self._db.execute("PRAGMA journal_mode = DELETE")  # a killed run of format 1 or 2 leaves a log
            self.run = _begin(self._db, manifest)
            self._open = stack.pop_all()

    def add(self, matches: Iterable[tuple[str, Record]]) -> None:
        """Finished matches, by key."""
        self._waiting.setdefault("matches", []).extend((None, self.run, *encode(*match)) for match in matches)

    def add_output(self, key: str, seat: int, text: str) -> None:
        """What one side printed in a match."""
        self._waiting.setdefault("output", []).append((key, seat, text))

    def add_file(self, fingerprint: str, name: str, held: str) -> None:
        """A file that an entry read, with a hash of what it held."""
        self._waiting.setdefault("files", []).append((fingerprint, name, held))

    def add_mark(self, fingerprint: str, mark: str) -> None:
        """Something that is known of an entry."""
        self._waiting.setdefault("marks", []).append((fingerprint, mark))

    def commit_if_due(self) -> None:
        """Unless a reader is in the way, in which case a later call will do it."""
        if time.monotonic() >= self._due and any(self._waiting.values()):
            began = time.monotonic()
            self.commit(BRIEF_WAIT)
            self._due = time.monotonic() + max(BATCH_SECONDS, 20 * (time.monotonic() - began))

    def commit(self, wait: float = LONGEST_WAIT) -> None:
        with self._writing():
            self._db.execute(f"PRAGMA busy_timeout = {round(1000 * wait)}")
            try:
                with self._db:
                    for table, rows in self._waiting.items():
                        if rows:
                            places = ", ".join("?" * len(rows[0]))
                            self._db.executemany(f"INSERT OR REPLACE INTO {table} VALUES ({places})", rows)
                self._waiting.clear()
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or wait == LONGEST_WAIT:
                    raise

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise StoreError(
                f"{self._path}: cannot write ({error}). Finished matches are kept: "
                "free some space or mend the folder, and run the same command again"
            ) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        with self._open, suppress(StoreError) if failure else nullcontext():
            self.commit()


def is_running(folder: Path) -> bool:
    """Whether a tournament is writing to this folder now."""
    try:
        with closing(sqlite3.connect(f"{sqlite_uri((folder / LOCK).resolve())}?mode=ro", uri=True, timeout=0)) as probe:
            probe.execute("PRAGMA user_version")
    except sqlite3.Error as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_BUSY
    return False


def sqlite_uri(path: PurePath) -> str:
    """SQLite refuses a URI that names a host, so the server of a UNC path stays in the path."""
    text = quote(os.fsencode(path.as_posix()), safe="/:")
    return f"file://{text}" if text.startswith("/") else f"file:///{text}"


def _lock(folder: Path) -> sqlite3.Connection:
    # SQLite's lock is portable, ends with its process, and is not inherited by forked workers.
    lock = sqlite3.connect(folder / LOCK, timeout=0.2, isolation_level=None)
    try:
        lock.execute("PRAGMA journal_mode = OFF")
        lock.execute("BEGIN EXCLUSIVE")
    except sqlite3.OperationalError as error:
        lock.close()
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
        raise StoreError(
            f"{folder}: another tournament is writing here. "
            "Follow it with `arena leaderboard --watch`, or choose another folder with --out"
        ) from None
    return lock


def _create(path: Path, manifest: Manifest) -> None:
    for leftover in (*LOGS, f"{FILE}-shm"):
        path.with_name(leftover).unlink(missing_ok=True)
    with drafting(path) as draft:
        draft.unlink(missing_ok=True)
        with closing(sqlite3.connect(draft)) as db:
            db.execute("PRAGMA journal_mode = MEMORY")
            _begin(db, manifest)


def _begin(db: sqlite3.Connection, manifest: Manifest) -> int:
    """Bring the schema up to date, and return the number of the manifest's run."""
    with db:
        db.executescript(_SCHEMA)
        run, latest = db.execute("SELECT coalesce(max(id), 0), manifest FROM runs").fetchone()
        if latest != (text := manifest.to_json()):
            run += 1
            db.execute("INSERT INTO runs (id, manifest) VALUES (?, ?)", (run, text))
    return int(run)
