"""Plays some agents under a suite's spec, and merges their matches with the suite's stored ones."""

import lzma
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from arena.errors import InputError, suggest
from arena.registry.parameters import spelling
from arena.registry.plugins import installed
from arena.sharing.joint import Source, rebased
from arena.sharing.merge import SPEC, merge_into, open_source
from arena.store.database import FILE
from arena.store.manifest import Manifest
from arena.text import parse_toml, read_text
from arena.tournament.preflight import Tournament, prepare
from arena.tournament.replay import stored_spec
from arena.tournament.spec import Spec, read_spec

PACKED = f"{FILE}.xz"
OWN = "own"  # the folder, inside the results, in which the agents play


@dataclass(frozen=True)
class Suite:
    name: str
    folder: Path

    @classmethod
    def named(cls, name: str) -> Suite:
        """Without its version, a name means the latest."""
        suites = installed().benchmarks
        latest = {known.rpartition("-")[0]: known for known in sorted(suites, key=lambda known: (len(known), known))}
        if found := spelling(name, suites) or latest.get(spelling(name, latest) or ""):
            return cls(found, suites[found])
        raise InputError(f'there is no suite "{name}". {suggest(name, suites)}')

    @contextmanager
    def stored(self) -> Iterator[Source]:
        """Its results, which may be packed."""
        with TemporaryDirectory() as unpacked:
            is_packed = (self.folder / PACKED).exists()
            if is_packed:
                Path(unpacked, FILE).write_bytes(lzma.decompress((self.folder / PACKED).read_bytes()))
            source = open_source(Path(unpacked) if is_packed else self.folder, self.name)
            source.home = self.folder
            yield source


def benchmark(
    name: str,
    agents: Sequence[Any],
    repetitions: int | None,
    out: Path | None,
    play: Callable[[Tournament, Path], object],
) -> tuple[str, Path, list[str]]:
    """Returns the suite's full name, the folder and the agents' labels. `play` plays a tournament into a folder."""
    suite = Suite.named(name)
    out = out or Path("runs", suite.name)
    with suite.stored() as stored:
        most = stored.manifest.repetitions
        if (repetitions or most) > most:
            raise InputError(f"the results of {suite.name} have {most} repetitions, so choose from 1 to {most}")
        stored.repetitions = [repetitions or most] * len(stored.repetitions)
        spec = _spec(suite, stored.manifest, agents, repetitions or most)
        play(prepare(spec), out / OWN)
        merge_into([open_source(out / OWN), stored], out, is_trusted=True)
    return suite.name, out, [listed.entry.label for listed in spec.agents]


def _spec(suite: Suite, stored: Manifest, agents: Sequence[Any], repetitions: int) -> Spec:
    """The suite's, with these agents in place of its own. Its paths are relative to the present folder."""
    written = parse_toml(read_text(suite.folder / SPEC))
    here = replace(
        stored,
        games=[rebased(info, suite.folder, Path.cwd()) for info in stored.games],
        players=[rebased(info, suite.folder, Path.cwd()) for info in stored.players],
        metric_entries=[],
        max_repetitions=None,
    )
    limits = {key: written[key] for key in ("timeout", "memory", "budget") if key in written}
    document = stored_spec(here) | limits | {"repetitions": repetitions, "pairings": "gauntlet"}
    taken = {info.label for info in stored.players}
    tables = []
    for listed in read_spec(document | {"agents": list(agents), "opponents": []}, needs_rivals=False).agents:
        if listed.entry.sees:
            raise InputError(f"{listed.entry.label} declares `sees`, and such an agent has no rank")
        tables.append(
            listed.entry.source() | ({"name": f"{listed.entry.label} (yours)"} if listed.entry.label in taken else {})
        )
    return replace(read_spec(document | {"agents": tables}), name=suite.name, origin=suite.name)
