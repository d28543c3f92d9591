"""A match as a row of the store, in every format."""

import json
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from arena.record import CURVES, SHARED_CURVES, Curves, Record, metric_curve


def encode(key: str, record: Record) -> tuple[str, str, str, int, bytes]:
    """A match as a row. Its blob has the shared curves, then each further curve for the first seat and the second."""
    shared = len(SHARED_CURVES)
    values = record.curves.values
    rows = np.concatenate([values[0, :shared], *values[:, shared:].swapaxes(0, 1)])
    fields = vars(record) | {"curves": record.curves.names, "shape": rows.shape}
    summary = json.dumps({name: value for name, value in fields.items() if name != "status" and value == value})
    blob = rows.astype("<f8", copy=False).tobytes()
    return key, record.status, summary, _checksum(key, record.status, summary, blob), blob


def decode(key: str, status: str, summary: str, checksum: int, blob: bytes) -> Record:
    verify(key, status, summary, checksum, blob)
    fields: dict[str, Any] = {
        name: tuple(value) if type(value) is list else value for name, value in json.loads(summary).items()
    }
    rows = np.frombuffer(blob, "<f8").reshape(fields.pop("shape"))
    names = fields.pop("curves", None)
    if "lowest_reward" not in fields and "value" in fields:  # format 1 has only the width of the rewards' range
        fields["lowest_reward"] = fields["value"] - fields["reward_width"]
        fields["highest_reward"] = fields["value"] + fields["reward_width"]
    if not rows.size:
        return Record(status=status, **fields)
    shared = rows[: len(SHARED_CURVES)]
    own = rows[len(SHARED_CURVES) :]
    values = np.concatenate([shared, own[::2], 0.0 - shared, own[1::2]]).reshape(2, -1, rows.shape[1])
    if names is None:  # format 1 knows a metric by its position
        names = [*CURVES, *(metric_curve(str(position)) for position in range(len(own) // 2 - 1))]
    return Record(status=status, curves=Curves(tuple(names), values), **fields)


def with_metric_keys(record: Record, keys: Mapping[str, str]) -> Record:
    """Give a record's metrics other keys."""
    if keys:
        names = {metric_curve(old): metric_curve(new) for old, new in keys.items()}
        record.curves = Curves(tuple(names.get(name, name) for name in record.curves.names), record.curves.values)
        record.failed_metrics = {keys.get(key, key): cause for key, cause in record.failed_metrics.items()}
    return record


def verify(key: str, status: str, summary: str, checksum: int, blob: bytes) -> None:
    if checksum != _checksum(key, status, summary, blob):
        raise ValueError("a match fails its checksum")


def _checksum(key: str, status: str, summary: str, blob: bytes) -> int:
    return zlib.crc32(blob, zlib.crc32(f"{key}{status}{summary}".encode()))
