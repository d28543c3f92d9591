"""Finds users' files, and hashes what they hold."""

import ast
import hashlib
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

# A new worker is given these two. The first leads from a path as written, under its spec's folder, to its file.
located: dict[tuple[str, str], Path] = {}
kept_sources: dict[Path, bytes] = {}  # as they were when the tournament began


def locate(folder: Path, path: str | Path) -> Path:
    """The file that `path` names, for a spec in `folder`."""
    return located.setdefault((str(folder), str(path)), folder / Path(path).expanduser())


def read_source(file: Path) -> bytes:
    return kept_sources[file] if file in kept_sources else file.read_bytes()


def hash_of(*parts: object) -> str:
    """A short hash of plain data."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


@lru_cache(256)
def hash_of_source(source: bytes) -> str:
    """A hash of a syntax tree, to which comments, docstrings and layout make no difference."""
    try:
        tree = ast.parse(source)
    except SyntaxError, ValueError, RecursionError:
        return hash_of(source)
    blocks: list[Any] = [tree]
    for block in blocks:  # the list grows
        if ast.get_docstring(block, clean=False) is not None:
            del block.body[0]
        blocks += [node for node in block.body if isinstance(node, ast.ClassDef | ast.FunctionDef)]
    return hash_of(ast.dump(tree))


def hash_of_contents(path: Path) -> str:
    """A hash of a file, or of everything in a folder. It is empty if there is nothing to read."""
    try:
        if path.is_dir():
            return hash_of([(file.relative_to(path).as_posix(), hash_of_contents(file)) for file in files_in(path)])
        if path.suffix == ".py":
            return hash_of_source(path.read_bytes())
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:20]
    except OSError:
        return ""


def files_in(path: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """A file, or all the files below a folder, through links too."""
    if path.is_file():
        yield path
    elif path.is_dir() and path.name != "__pycache__" and (real := path.resolve()) not in above:
        for inner in sorted(path.iterdir()):
            yield from files_in(inner, above | {real})
