"""Games in NumPy's .npz archives. Nothing is ever unpickled, and sizes are checked before anything is unpacked."""

import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from arena.errors import InputError, at
from arena.game import checks
from arena.game.checks import TransitionList
from arena.game.files.fields import LABELS, known_fields
from arena.game.files.numbers import unrounded, unrounded_distribution
from arena.game.model import Game
from arena.limits import MAX_TRANSITIONS, check_game_size, check_memory

_SPARSE = ("data", "indices", "indptr")
_FEATURES = ("state_features", "features")
_EVENT = "event_"
_CHUNK = 2**20  # numbers of a dense table that are unpacked at a time


def read(path: Path) -> Game:
    """The game in a .npz file."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = {name.removesuffix(".npy"): _Member(archive, name) for name in archive.namelist()}
            return _game(members, path.stem)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror or error}") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise InputError(f"not a whole .npz archive ({error}). Write it with numpy.savez") from None


class _Member:
    """An array of which only the header has been read."""

    def __init__(self, archive: zipfile.ZipFile, name: str) -> None:
        self._archive = archive
        self._name = name
        with self._open() as stream:
            first = np.lib.format.read_magic(stream) == (1, 0)
            header = np.lib.format.read_array_header_1_0 if first else np.lib.format.read_array_header_2_0
            self.shape, self._fortran, self.dtype = header(stream)
            self._offset = stream.tell()
            self.size = math.prod(self.shape)
            if self.dtype.hasobject:
                raise InputError("holds pickled objects, which Arena does not load. Save plain arrays")
            if min(self.shape, default=0) < 0 or self.size > 10**18:
                raise ValueError("its shape is impossible")

    @contextmanager
    def _open(self) -> Iterator[IO[bytes]]:
        with at(self._name.removesuffix(".npy")):
            try:
                with self._archive.open(self._name) as stream:
                    yield stream
            except InputError:
                raise
            except (ValueError, RuntimeError, TokenError) as error:
                raise InputError(f"not a NumPy array ({error})") from None

    def load(self, most: int) -> NDArray[Any]:
        """The array, unless it holds more than `most` values."""
        with self._open() as stream:
            if self.size > most:
                raise InputError(f"has shape {self.shape}, but this game has room for {most:,} of its values")
            if self.size * self.dtype.itemsize * (4 if self.dtype.kind == "S" else 1) > 8 * MAX_TRANSITIONS:  # decoded
                raise InputError(f"its values, of {self.dtype.itemsize:,} bytes each, are too long")
            array = np.lib.format.read_array(stream, allow_pickle=False)
            return np.char.decode(array, "utf-8") if array.dtype.kind == "S" else array

    def features(self) -> NDArray[Any]:
        """The array, if it holds real numbers that fit in memory."""
        with self._open() as stream:
            if self.dtype.kind not in "biuf":
                raise InputError(f"must hold real numbers, not {self.dtype}")
            check_memory(max(8, self.dtype.itemsize) * self.size, f"a table of shape {self.shape}")
            return np.lib.format.read_array(stream, allow_pickle=False)

    def transitions(self, shape: tuple[int, int, int]) -> TransitionList:
        """The entries of a dense table that are not zero."""
        checks.transition_shape(self.shape, shape)
        check_memory(self.size * self.dtype.itemsize, "dense transitions (a sparse matrix has no zeros)")
        cells = []
        weights = []
        count = 0
        with self._open() as stream:
            if self.dtype.kind not in "biuf":
                raise InputError(f"must hold real numbers, not {self.dtype}")
            stream.seek(self._offset)
            for first in range(0, self.size, _CHUNK):
                n = min(_CHUNK, self.size - first)
                chunk = np.frombuffer(stream.read(n * self.dtype.itemsize), self.dtype, n)
                found = np.flatnonzero(chunk != 0)
                check_game_size(*shape, count := count + len(found))
                cells.append((found + first).astype(np.uint32))
                weights.append(chunk[found])
        places = np.concatenate(cells).astype(np.int64)
        if self._fortran:
            places = np.ravel_multi_index(np.unravel_index(places, self.shape, order="F"), self.shape)
        return TransitionList(places // shape[0], places % shape[0], np.concatenate(weights, dtype=np.float64))


def _game(members: dict[str, _Member], stem: str) -> Game:
    events = {key.removeprefix(_EVENT): members.pop(key) for key in list(members) if key.startswith(_EVENT)}
    fields = known_fields(members, required=("rewards",), optional=("transitions", "end", *_SPARSE, *_FEATURES))
    shape = checks.reward_shape(fields["rewards"].shape)
    size = math.prod(shape)
    check_memory(8 * size * len(events), "its events")

    def table(name: str) -> Any:
        return fields[name].load(max(size, 2)) if name in fields else None

    def vectors(name: str) -> Any:
        return fields[name].features() if name in fields else None

    def single(name: str) -> Any:
        if name in fields and fields[name].size != 1:
            raise InputError(f"{name} must be one value, but has shape {fields[name].shape}")
        return table(name).item() if name in fields else None

    start = checks.numbers(table("start") if "start" in fields else 0, "start")
    labels = {key: table(key).astype(str).ravel().tolist() for key in LABELS if key in fields}
    transitions = unrounded(checks.with_endings(_transitions(fields, shape), table("end"), shape))
    return Game(
        table("rewards"),
        transitions,
        start=unrounded_distribution(start) if start.ndim == 1 else start.tolist(),
        legal=table("legal"),
        opponent_legal=table("opponent_legal"),
        deadline=single("deadline"),
        discount=single("discount"),
        noise=single("noise"),
        reward_range=table("reward_range"),
        prior=single("prior"),
        events={event: member.load(size) for event, member in events.items()},
        name=single("name") or stem,
        state_labels=labels.get("state_labels"),
        action_labels=labels.get("action_labels"),
        opponent_action_labels=labels.get("opponent_action_labels"),
        state_features=vectors("state_features"),
        features=vectors("features"),
    )


def _transitions(fields: dict[str, _Member], shape: tuple[int, int, int]) -> TransitionList:
    given = [name for name in ("transitions", *_SPARSE) if name in fields]
    if given == ["transitions"]:
        return fields["transitions"].transitions(shape)
    if given != list(_SPARSE):
        raise InputError('needs either "transitions", or "data", "indices" and "indptr" of a sparse CSR matrix')
    from scipy.sparse import csr_array

    flat = (math.prod(shape), shape[0])
    count = fields["data"].size
    check_game_size(*shape, count)
    data = checks.numbers(fields["data"].load(count), "data", copy=None)
    indices = fields["indices"].load(count)
    starts = fields["indptr"].load(flat[0] + 1)
    try:
        matrix = csr_array((data, indices, starts), shape=flat)
        matrix.check_format()
    except (ValueError, TypeError) as error:
        raise InputError(f"data, indices and indptr are not a CSR matrix of shape {flat}: {error}") from None
    return checks.list_transitions(matrix, shape)
