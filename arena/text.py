"""Users' text: read from files and written to them, shown on terminals, and as TOML."""

import os
import re
import sys
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from arena.errors import InputError

if TYPE_CHECKING:
    from tomlkit.items import Item

_OPTIONAL_KEYS = ("name", "seats", "latex")  # of an entry
_DEEPEST = 40
_NUMBER_LIMIT = 10**300
_TOO_DEEP = f"lists and tables are nested more than {_DEEPEST} deep. Is a closing bracket missing?"
_TOO_LONG = "a whole number has more than 300 digits. Write a smaller one"
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def read_text(path: Path) -> str:
    """A UTF-8 file, with or without a byte-order mark."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line}: the text is not UTF-8. Save the file as UTF-8") from None


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """A draft beside `path`, which takes its place only once it is complete."""
    draft = path.with_name(f".arena-{os.getpid()}.part")
    try:
        yield draft
        draft.replace(path)
    finally:
        with suppress(OSError):
            draft.unlink()


def parse_toml(text: str) -> dict[str, Any]:
    """A TOML document. Bad syntax raises `tomllib.TOMLDecodeError`, for the caller to explain."""
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        raise
    except RecursionError:
        raise InputError(_TOO_DEEP) from None
    except ValueError:  # from Python's own limit on digits
        raise InputError(_TOO_LONG) from None
    check_extent(document)
    return document


def check_extent(value: Any, depth: int = 0) -> None:
    """Refuse data that is nested too deeply to work through, or that holds a number too long to show."""
    if isinstance(value, int) and abs(value) >= _NUMBER_LIMIT:
        raise InputError(_TOO_LONG)
    if isinstance(value, dict | list | tuple):
        if depth > _DEEPEST:
            raise InputError(_TOO_DEEP)
        for item in value.values() if isinstance(value, dict) else value:
            check_extent(item, depth + 1)


def printable(text: str, *, lines: bool = False) -> str:
    """`text` with control characters spelt out, so that a terminal shows them and does not obey them."""
    return _CONTROLS.sub(lambda found: found[0] if lines and found[0] == "\n" else ascii(found[0])[1:-1], text)


def say(text: str) -> None:
    """A remark on stderr, apart from the results on stdout."""
    with suppress(OSError):
        print(printable(text, lines=True), file=sys.stderr, flush=True)


def inline(value: Any) -> str:
    """Plain data as one line of TOML."""
    return _item(value).as_string()


def spec_text(spec: Mapping[str, Any]) -> str:
    """A spec in plain data as a TOML document."""
    return "".join(f"{key} = {inline(value)}\n" for key, value in spec.items() if value is not None)


def _item(value: Any) -> "Item":
    """TOML has no None, so a spec has the word. A table with nothing but `use` is written as that."""
    import tomlkit

    if isinstance(value, Mapping):
        given = {str(key): item for key, item in value.items() if item is not None or key not in _OPTIONAL_KEYS}
        if list(given) == ["use"]:
            return _item(given["use"])
        table = tomlkit.inline_table()
        table.update({key: _item(item) for key, item in given.items()})
        return table
    if isinstance(value, list | tuple):
        array = tomlkit.array()
        array.extend(map(_item, value))
        return array
    item: Item = tomlkit.item("none" if value is None else value)
    return item
