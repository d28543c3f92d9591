"""The SQLite file that holds the runs of a folder: its schema, its reader and its writer."""

import json
import os
import shutil
import sqlite3
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory
from typing import Any, Self
from urllib.parse import quote

import numpy as np

from arena.errors import InputError
from arena.record import CURVES, OK, SHARED_CURVES, UNCERTIFIED, Curves, Record, metric_curve
from arena.store.manifest import Manifest, Run, ScheduledMatch
from arena.text import drafting

FILE = "results.sqlite"
LOCK = "writer.lock"
FORMAT = 2
APPLICATION_ID = int.from_bytes(b"ARNA")
LOGS = (f"{FILE}-wal", f"{FILE}-journal")  # hold what is not yet in the file itself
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
CREATE TABLE IF NOT EXISTS inputs (fingerprint TEXT, name TEXT, hash TEXT, PRIMARY KEY (fingerprint, name, hash));
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT};
"""


class StoreError(InputError):
    """The store cannot be opened, read or written."""


class Store:
    """Reads the store in a folder, and changes nothing there. Any number of readers can follow one writer."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.path = folder, folder / FILE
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
                    f"this one reads formats 1 to {FORMAT}. Upgrade markov-arena"
                )
            self._open = stack.pop_all()

    def _source(self, stack: ExitStack) -> str:
        """The URI to read. SQLite writes beside a file that has a write-ahead log, even to read it."""
        path = self.path.resolve()
        if is_running(self.folder):
            return f"{sqlite_uri(path)}?mode=ro"
        if logs := [log for log in map(path.with_name, LOGS) if log.exists() and log.stat().st_size]:
            copy = Path(stack.enter_context(TemporaryDirectory()))  # a killed run left these, so recover a copy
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
            return Manifest.from_json(self._one("SELECT manifest FROM runs WHERE id = ?", int(run or latest)))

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
            rows = self._db.execute("SELECT key FROM matches WHERE id <= ?", (self.latest_row(run),))
            stored = {key for (key,) in rows}
        return [scheduled.key for scheduled in self.manifest(run).schedule() if scheduled.key in stored]

    def record(self, key: str, upto: int = _LAST_ROW) -> Record | None:
        """The latest attempt at one match, as it stood at row `upto`."""
        query = "SELECT status, summary, checksum, curves FROM matches WHERE key = ? AND id <= ? ORDER BY id DESC"
        with self._reading():
            row = self._db.execute(f"{query} LIMIT 1", (key, upto)).fetchone()
            return _decode(key, *row) if row else None

    def after(self, row: int) -> Iterator[tuple[int, str, Record]]:
        """(row, key, record) for each match stored after a row, for following a running tournament."""
        with self._reading():
            query = "SELECT id, key, status, summary, checksum, curves FROM matches WHERE id > ? ORDER BY id"
            for number, key, *fields in self._db.execute(query, (row,)):
                yield number, key, _decode(key, *fields)

    def settled(self) -> set[str]:
        """The keys of matches that need no replay: all but the faulted."""
        with self._reading():
            rows = self._db.execute("SELECT key FROM matches WHERE status IN (?, ?)", (OK, UNCERTIFIED))
            return {key for (key,) in rows}

    def inputs(self, fingerprint: str) -> list[tuple[str, str]]:
        """(name, hash) of what an entry was seen to read while it played."""
        if not self._one("SELECT count(*) FROM sqlite_master WHERE name = 'inputs'"):  # as in format 1
            return []
        with self._reading():
            return self._db.execute("SELECT name, hash FROM inputs WHERE fingerprint = ?", (fingerprint,)).fetchall()

    def verify(self) -> None:
        """Refuse a store whose structure, or any of whose matches, is damaged."""
        with self._reading():
            if (verdict := self._one("PRAGMA quick_check(1)")) != "ok":
                raise ValueError(" ".join(verdict.split()))
            for row in self._db.execute("SELECT key, status, summary, checksum, curves FROM matches"):
                _verify(*row)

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
        self.folder, self._absolute = folder, folder.absolute()
        with Store(folder) as store:
            self.latest_run = store.latest_run()
            self.run = self.latest_run if run is None else run
            self.manifest, self.row = store.manifest(self.run), store.latest_row(self.run)

    @contextmanager
    def open(self) -> Iterator[Store]:
        with Store(self._absolute) as store:
            shrunk = store.latest_row() < self.row or store.latest_run() < self.run
            if shrunk or store.manifest(self.run).to_json() != self.manifest.to_json():
                raise StoreError(f"{self.folder}: the store was replaced after it was opened. Load it again")
            yield store

    def records(self, matches: Iterable[ScheduledMatch]) -> Iterator[tuple[ScheduledMatch, Record]]:
        """Those of these matches that had finished."""
        with self.open() as store:
            for scheduled in matches:
                if record := store.record(scheduled.key, self.row):
                    yield scheduled, record


class Writer:
    """Holds a folder's lock, and adds one run's matches to its store. The same manifest resumes the latest run."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self._path = folder / FILE
        with self._writing(), ExitStack() as stack:
            if self._path.exists():
                with Store(folder) as store:
                    store.verify()
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(closing(_lock(folder)))
            if not self._path.exists():
                _create(self._path, manifest)
            self._db = stack.enter_context(closing(sqlite3.connect(self._path, timeout=30)))
            self.run = _begin(self._db, manifest)
            # With a write-ahead log, readers never block the writer, and a commit costs no disk flush.
            self._db.execute("PRAGMA journal_mode = WAL")
            self._db.execute("PRAGMA synchronous = NORMAL")
            self._open = stack.pop_all()

    def add(self, matches: Iterable[tuple[str, Record]]) -> None:
        """Commit finished matches, by key."""
        with self._writing(), self._db:
            self._db.executemany(
                "INSERT INTO matches (run, key, status, summary, checksum, curves) VALUES (?, ?, ?, ?, ?, ?)",
                [(self.run, *_encode(key, record)) for key, record in matches],
            )

    def add_inputs(self, rows: Iterable[tuple[str, str, str]]) -> None:
        """Commit (an entry's fingerprint, the name of something that it read, that thing's hash)."""
        with self._writing(), self._db:
            self._db.executemany("INSERT OR IGNORE INTO inputs VALUES (?, ?, ?)", rows)

    def _empty_log(self) -> None:
        """Make the one file the whole store. Removing the empty log has to wait for a moment without readers."""
        self._db.execute("PRAGMA busy_timeout = 5000")
        self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        self._db.execute("PRAGMA busy_timeout = 0")
        for _ in range(25):
            with suppress(sqlite3.OperationalError):
                self._db.execute("PRAGMA journal_mode = DELETE")
                return
            time.sleep(0.02)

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
        with self._open, suppress(sqlite3.Error) if failure else self._writing():
            self._empty_log()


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


def _encode(key: str, record: Record) -> tuple[str, str, str, int, bytes]:
    """A match as a row. Its blob has the shared curves, then each further curve for the first seat and the second."""
    shared, values = len(SHARED_CURVES), record.curves.values
    rows = np.concatenate([values[0, :shared], *values[:, shared:].swapaxes(0, 1)])
    fields = vars(record) | {"curves": record.curves.names, "shape": rows.shape}
    summary = json.dumps({name: value for name, value in fields.items() if name != "status" and value == value})
    blob = rows.astype("<f8", copy=False).tobytes()
    return key, record.status, summary, _checksum(key, record.status, summary, blob), blob


def _decode(key: str, status: str, summary: str, checksum: int, blob: bytes) -> Record:
    _verify(key, status, summary, checksum, blob)
    fields = {name: tuple(value) if type(value) is list else value for name, value in json.loads(summary).items()}
    rows, names = np.frombuffer(blob, "<f8").reshape(fields.pop("shape")), fields.pop("curves", None)
    if not rows.size:
        return Record(status=status, **fields)
    shared, own = rows[: len(SHARED_CURVES)], rows[len(SHARED_CURVES) :]
    values = np.concatenate([shared, own[::2], 0.0 - shared, own[1::2]]).reshape(2, -1, rows.shape[1])
    if names is None:  # format 1 knows a metric by its position
        names = [*CURVES, *(metric_curve(str(position)) for position in range(len(own) // 2 - 1))]
    return Record(status=status, curves=Curves(tuple(names), values), **fields)


def _verify(key: str, status: str, summary: str, checksum: int, blob: bytes) -> None:
    if checksum != _checksum(key, status, summary, blob):
        raise ValueError("a match fails its checksum")


def _checksum(key: str, status: str, summary: str, blob: bytes) -> int:
    return zlib.crc32(blob, zlib.crc32(f"{key}{status}{summary}".encode()))
