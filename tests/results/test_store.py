"""The store: its runs, its one file, and reading it without touching it."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path, PurePosixPath, PureWindowsPath
from tempfile import TemporaryDirectory

import pandas as pd
import pytest

import arena
from arena.store.database import FILE, FORMAT, Store, Writer, sqlite_uri
from arena.views.leaderboard import Options, show, show_runs
from arena.views.notes import replacement_notice
from stores import manifest, results, write

STORED = Path(__file__).parent.parent / "stored"
FIXTURES = {"format-1": 1, "format-2": 2, "format-3": 1}  # with their numbers of runs
PLAN = manifest(["a", "b"])
MATCHES = [(scheduled.key, record) for scheduled, record in results(PLAN, lambda *_: 1.0)]

# Permissions do not bind root, so the reader gives that up once it has imported what it needs.
READER = """
import os, sys
from pathlib import Path
from arena.store.database import Snapshot
if hasattr(os, "getuid") and os.getuid() == 0:
    os.setuid(65534)
snapshot = Snapshot(Path(sys.argv[1]))
print(len(list(snapshot.records(snapshot.manifest.schedule()))))
"""


def contents(folder):
    return {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.iterdir()}


def test_an_earlier_run_stays_reachable_and_the_same_spec_resumes_its_run(tmp_path, capsys):
    write(tmp_path, PLAN, lambda one, two, at, rng: 1.0 if at.repetition < 4 else None)
    assert replacement_notice(tmp_path, PLAN) is replacement_notice(tmp_path, manifest(["a", "b", "c"])) is None
    finished = arena.load(write(tmp_path, PLAN, lambda *_: 1.0)).leaderboard
    edited = manifest(["a", "c"])
    assert "takes the place of run 1" in replacement_notice(tmp_path, edited)
    assert "20 finished matches" in replacement_notice(tmp_path, edited)
    latest = arena.load(write(tmp_path, edited, lambda *_: None))
    assert (latest.run, len(latest.matches)) == (2, 0)
    assert latest.runs[["run", "finished", "matches"]].to_numpy().tolist() == [[1, 20, 20], [2, 0, 20]]
    pd.testing.assert_frame_equal(arena.load(tmp_path, run=1).leaderboard, finished)
    show(tmp_path, Options(run=1, details=True))
    show_runs(tmp_path)
    text = capsys.readouterr().out
    assert all(words in text for words in ("study: 20 matches", "Run 1 of 2", "20 of 20", "a and c"))
    for run in (0, 3, -1, "1"):
        with pytest.raises(arena.InputError, match="but runs 1 to 2"):
            arena.load(tmp_path, run=run)


def test_when_a_run_ends_one_file_is_the_whole_store_even_while_it_is_read(tmp_path):
    with Writer(tmp_path / "run", PLAN) as writer:
        writer.add(MATCHES[:5])
        writer.commit()
        reader = Store(tmp_path / "run")
        assert reader.latest_row() == 5
        writer.add(MATCHES[5:])
    with reader:
        shutil.copy(tmp_path / "run" / FILE, tmp_path)
    assert len(arena.load(tmp_path).matches) == 40
    assert {path.name for path in write(tmp_path / "alone", PLAN, lambda *_: 1.0).iterdir()} == {FILE, "writer.lock"}


def test_a_commit_that_a_kill_cut_short_is_left_out_by_readers_and_by_the_next_writer(tmp_path):
    folder = write(tmp_path, PLAN, lambda *_: 1.0)
    before = arena.load(folder).matches
    cut_short = """
import os, sqlite3, sys
db = sqlite3.connect(sys.argv[1])
db.execute("PRAGMA cache_size = 1")  # so that the change reaches the file before its commit
db.execute("UPDATE matches SET curves = zeroblob(100000)")
os._exit(0)
"""
    subprocess.run([sys.executable, "-c", cut_short, folder / FILE], check=True)
    assert (folder / f"{FILE}-journal").stat().st_size
    assert arena.load(folder).matches.equals(before)
    with Writer(folder, PLAN):
        assert arena.load(folder).matches.equals(before)


def test_a_reader_that_holds_on_delays_a_batch_and_loses_nothing(tmp_path):
    with Writer(tmp_path, PLAN) as writer, closing(sqlite3.connect(tmp_path / FILE)) as reader:
        assert reader.execute("PRAGMA journal_mode").fetchone() == ("delete",)  # which is safe between machines
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM runs").fetchall()
        writer.add(MATCHES)
        writer.commit_if_due()
        reader.rollback()
        assert reader.execute("SELECT count(*) FROM matches").fetchone() == (0,)
    assert len(arena.load(tmp_path).matches) == 40


@pytest.mark.parametrize("state", ["finished", "killed", *FIXTURES])
def test_a_store_opens_whole_and_untouched_also_in_a_read_only_folder(tmp_path, state):
    folder = tmp_path / "100% #1?"
    if state == "killed":
        with Writer(tmp_path / "run", PLAN) as writer:
            writer.add(MATCHES)
            writer.commit()
            shutil.copytree(tmp_path / "run", folder, ignore=shutil.ignore_patterns("*-shm", "*.lock"))
    elif state == "finished":
        write(folder, PLAN, lambda *_: 1.0)
    else:
        shutil.copytree(STORED / state, folder)
    before = contents(folder)
    with Store(folder) as store:
        expected = store.manifest().count()
    assert len(arena.load(folder).matches) >= expected
    assert contents(folder) == before

    with TemporaryDirectory() as name:  # which, unlike pytest's folders, another user may enter
        locked = shutil.copytree(folder, Path(name, "run"))
        for path in (*locked.iterdir(), locked, locked.parent):
            path.chmod(0o555)
        assert int(subprocess.check_output([sys.executable, "-c", READER, locked])) == expected


def assert_holds_its_exports(folder, latest):
    """A fixture's CSV files were exported by the release that wrote its store. `latest` is its last run."""
    for run in range(1, latest + 1):
        for table in ("matches", "curves"):
            expected = pd.read_csv(folder / f"{table}{f'-run-{run}' * (run < latest)}.csv", engine="pyarrow")
            found = getattr(arena.load(folder, run=run), table)[expected.columns]
            assert cells(found) == cells(expected)


def cells(frame):
    return frame.astype(object).where(frame.notna() & (frame != ""), None).to_dict("list")


@pytest.mark.parametrize(("fixture", "runs"), FIXTURES.items())
def test_a_store_of_each_format_has_every_number_and_keeps_it_when_played_on(tmp_path, capsys, fixture, runs):
    folder = shutil.copytree(STORED / fixture, tmp_path / "old")
    assert_holds_its_exports(folder, runs)
    show(folder, Options(details=True, head_to_head=True, curves=True))
    assert "minimax-q" in capsys.readouterr().out
    before = arena.load(folder).leaderboard

    spec = {"games": ["random"], "agents": ["minimax-q", "uniform"], "horizon": 100, "repetitions": 2}
    assert arena.run(spec, out=folder, workers=1).runs["finished"].tolist()[runs:] == [4]
    assert_holds_its_exports(folder, runs)
    pd.testing.assert_frame_equal(arena.load(folder, run=runs).leaderboard, before, check_exact=True)
    with closing(sqlite3.connect(folder / FILE)) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (FORMAT,)


def test_each_format_has_a_fixture():
    for number in range(1, FORMAT + 1):
        with closing(sqlite3.connect(f"{sqlite_uri(STORED / f'format-{number}' / FILE)}?immutable=1", uri=True)) as db:
            assert db.execute("PRAGMA user_version").fetchone() == (number,)


@pytest.mark.parametrize(
    ("path", "uri"),
    [
        (PureWindowsPath(r"\\server\share\my runs\results.sqlite"), "file:////server/share/my%20runs/results.sqlite"),
        (PureWindowsPath(r"C:\runs\results.sqlite"), "file:///C:/runs/results.sqlite"),
        (PurePosixPath("/runs/a?b#c/results.sqlite"), "file:///runs/a%3Fb%23c/results.sqlite"),
    ],
)
def test_a_uri_never_names_a_host(path, uri):
    assert sqlite_uri(path) == uri
