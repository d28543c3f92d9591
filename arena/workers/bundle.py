"""Packs a job, and the files behind it, for another machine."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from arena.errors import InputError
from arena.loading.code import holds_libraries
from arena.loading.files import files_in, located
from arena.registry.parameters import leaves
from arena.workers.activity import Input
from arena.workers.child import PickledJob
from arena.workers.job import Job
from arena.workers.local import WorkerLimits

LARGEST = 2**30  # bytes of files


@dataclass(frozen=True)
class JobBundle:
    pickled: PickledJob
    limits: WorkerLimits
    files: dict[Path, bytes]  # by their path below the root

    def unpack(self, root: Path) -> PickledJob:
        """Write the files under `root`, and return a job that finds them there."""
        for path, content in self.files.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_bytes(content)
        places = {written: root / path for written, path in self.pickled.located.items()}
        import_path = [str(root / path) for path in self.pickled.import_path]
        return replace(self.pickled, bundle_root=root, located=places, import_path=import_path)


def pack(job: Job, pickled: PickledJob, limits: WorkerLimits, inputs: Iterable[Input]) -> JobBundle:
    """The job with the files that `Path` parameters name, the code that is not installed, and the `inputs`.

    Of those, only the ones below the spec's folder are sent. Other data may be on a shared disk.
    """
    entries = job.entries()
    members = [member for entry in entries for member in entry.family]
    wanted = {leaf.resolve() for member in members for leaf in leaves(member.parameters) if isinstance(leaf, Path)}
    for position, name, _ in inputs:
        if not name.startswith("../") or name.endswith(".py"):
            wanted.add((entries[position].folder / name).resolve())
    data = {file for path in wanted for file in files_in(path)}
    if (size := sum(file.stat().st_size for file in data)) > LARGEST:
        raise InputError(f"the files that the plugins use take {size / 2**30:.1f} GB; a cluster is sent at most 1 GB")
    files = {file: file.read_bytes() for file in data}
    codes = [code for member in members if (code := member.plugin.code) and not member.plugin.entry_point]
    files |= {file: source for code in codes for file, source in code.sources.items() if not holds_libraries(file)}
    paths = {key: path.resolve() for key, path in located.items()}
    sent = {key: _rootless(path) for key, path in paths.items() if path in wanted or path in files or key[1] == "."}
    roots = [
        root
        for root in (Path(entry).resolve() for entry in sys.path)
        if any(root in code.folders for code in codes if code.packages)
    ]
    pickled = replace(pickled, sources={}, located=sent, import_path=[str(_rootless(root)) for root in roots])
    return JobBundle(pickled, limits, {_rootless(file): content for file, content in files.items()})


def _rootless(path: Path) -> Path:
    return path.relative_to(path.anchor)
