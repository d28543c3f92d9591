"""The cores and the memory that this process may use. A container or a Slurm job has less than its machine."""

import os
from collections.abc import Iterator
from contextlib import suppress
from math import ceil, inf
from pathlib import Path

import psutil

MEMORY_SHARE = 0.8  # of what the machine or the job has, for all the workers together


def usable_cores(root: Path = Path("/")) -> int:
    """Those that it may run on, or fewer if it has a quota of processor time."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for folder, is_unified in _control_groups(root, "cpu"):
        files = ["cpu.max"] if is_unified else ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        with suppress(OSError, ValueError):  # there is no such file, or it says "max"
            quota, period = (int(word) for file in files for word in (folder / file).read_text().split())
            limits += [ceil(quota / period)] if quota > 0 else []
    return min(limits)


def memory_for_workers(allowance: float | None = None, root: Path = Path("/")) -> float:
    """The bytes that this process's workers may take together."""
    limits = [psutil.virtual_memory().total, allowance or inf]
    for folder, is_unified in _control_groups(root, "memory"):
        with suppress(OSError, ValueError):
            limits.append(int((folder / ("memory.max" if is_unified else "memory.limit_in_bytes")).read_text()))
    return MEMORY_SHARE * min(limits)


def _control_groups(root: Path, controller: str) -> Iterator[tuple[Path, bool]]:
    """The folder of this process's group and of each above it, as a limit holds for all the groups below."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                group = Path(name.lstrip("/"))
                yield from (
                    (root / "sys/fs/cgroup" / controllers / path, not controllers) for path in (group, *group.parents)
                )
