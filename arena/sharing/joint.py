"""The manifest of several folders together, or else the difference that keeps them apart."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from arena.errors import InputError
from arena.limits import MAX_GAMES, MAX_MATCHES, MAX_PLAYERS
from arena.loading.code import DISTRIBUTION, bundled_packages
from arena.loading.files import hash_of
from arena.registry.fingerprint import FILE, SOURCE, Parts, differing, fingerprint, platform
from arena.registry.parameters import map_leaves
from arena.store.database import Snapshot
from arena.store.manifest import GameInfo, Manifest, PlayerInfo
from arena.text import spec_text
from arena.tournament.preflight import TABLES, settings_parts
from arena.tournament.replay import spec_folder, stored_spec


@dataclass(eq=False)
class Source:
    """The latest run of a folder, with the number of repetitions of each game that count."""

    name: str
    snapshot: Snapshot
    repetitions: list[int]
    home: Path = field(init=False)  # that its paths are relative to

    def __post_init__(self) -> None:
        self.home = spec_folder(self.snapshot.folder, self.manifest)

    @property
    def manifest(self) -> Manifest:
        return self.snapshot.manifest

    @property
    def release(self) -> tuple[str | None, str | None]:
        return self.manifest.versions.get(DISTRIBUTION), self.manifest.versions.get(SOURCE)


def joint_manifest(sources: Sequence[Source], out: Path, *, is_trusted: bool = False) -> Manifest:
    """Paths stay relative to the first source's spec. In sources that are trusted, one label is one code."""
    first = sources[0]
    _agree(sources, "the horizon", lambda manifest: f"{manifest.horizon:,}")
    _agree(sources, "the feedback", lambda manifest: manifest.feedback)
    _agree(sources, "the number of checkpoints", lambda manifest: len(manifest.steps))
    _agree(
        sources, 'whether pairings is "self-play"', lambda manifest: str(manifest.pairing_rule == "self-play").lower()
    )
    counts: dict[int, int] = {}  # of repetitions, by seed
    for source in sources:
        for seed, number in map(source.manifest.seeds.of, range(max(source.repetitions))):
            counts[seed] = max(counts.get(seed, 0), number + 1)
    players = _union(sources, lambda manifest: manifest.players, is_trusted)
    metrics = _metrics(sources, is_trusted)
    shared = _platform(sources) | settings_parts(first.manifest.seed, first.manifest.steps)
    joint = replace(
        first.manifest,
        name=out.resolve().name,
        fingerprint=fingerprint(shared),
        fingerprint_parts=shared,
        repetitions=sum(counts.values()),
        max_repetitions=None,
        further_seeds=[list(pair) for pair in counts.items()][1:],
        self_play=any(source.manifest.self_play for source in sources),
        pairing_rule=max((source.manifest.pairing_rule for source in sources), key="round-robin".__eq__),
        games=_union(sources, lambda manifest: manifest.games, is_trusted),
        players=[replace(info, is_repeatable=True) for info in sorted(players, key=lambda info: not info.scored)],
        metrics=list(metrics),
        metric_keys=[key for key, _ in metrics.values()],
        metric_entries=[entry for _, entry in metrics.values() if entry],
        versions=_versions(sources),
        folder=Path(os.path.relpath(first.home, out.resolve())).as_posix(),
    )
    sizes = (len(joint.players), MAX_PLAYERS, "players"), (len(joint.games), MAX_GAMES, "games")
    for size, limit, what in (*sizes, (joint.count(), MAX_MATCHES, "matches")):
        if size > limit:
            raise InputError(f"together the folders have {size:,} {what}; the limit is {limit:,}")
    return replace(joint, spec=spec_text({"folder": joint.folder} | stored_spec(joint)))


def _agree(sources: Sequence[Source], what: str, read: Callable[[Manifest], object]) -> None:
    for source in sources[1:]:
        if (theirs := read(source.manifest)) != (ours := read(sources[0].manifest)):
            raise InputError(
                f"the folders differ in {what}: it is {ours} in {sources[0].name}, and {theirs} in {source.name}"
            )


def _platform(sources: Sequence[Source]) -> Parts:
    """The matches of this same Arena are taken for this machine's, whatever its libraries. Others are played again."""
    here = platform()
    if all(source.manifest.versions.get(SOURCE) == here[SOURCE] for source in sources):
        return here
    return here | {SOURCE: hash_of([source.release for source in sources])}


def _versions(sources: Sequence[Source]) -> dict[str, str]:
    found: dict[str, dict[str, None]] = {}
    for source in sources:
        for name, versions in source.manifest.versions.items():
            found.setdefault(name, {}).update(dict.fromkeys(versions.split(", ")))
    return {name: ", ".join(versions) for name, versions in found.items()}


def _union[Info: (GameInfo, PlayerInfo)](
    sources: Sequence[Source], read: Callable[[Manifest], list[Info]], is_trusted: bool
) -> list[Info]:
    known: dict[str, tuple[Source, Info]] = {}
    for source in sources:
        for info in read(source.manifest):
            earlier, other = known.setdefault(info.label, (source, info))
            if earlier is not source and not is_trusted and (unlike := _differences(earlier, other, source, info)):
                raise InputError(
                    f'"{info.label}" is not the same in {earlier.name} as in {source.name}: they differ in '
                    f"{', '.join(unlike)}. If they are two things, give one of them another name"
                )
    return [rebased(info, source.home, sources[0].home) for source, info in known.values()]


def _differences[Info: (GameInfo, PlayerInfo)](one: Source, ours: Info, other: Source, theirs: Info) -> list[str]:
    for name, what in (("scored", "whether it is ranked"), ("seats", "its seats"), ("shape", "its size")):
        if getattr(ours, name, None) != getattr(theirs, name, None):
            return [what]
    if not (ours.fingerprint_parts and theirs.fingerprint_parts):  # format 1 has only one hash of them all
        is_comparable = (
            not (ours.fingerprint_parts or theirs.fingerprint_parts) and one.manifest.seed == other.manifest.seed
        )
        if is_comparable or ":" in str(ours.entry["use"]):
            return ["its code or its parameters"] * (ours.fingerprint != theirs.fingerprint)
        return [f"the parameter {name}" for name in differing(ours.entry, theirs.entry)]
    unlike = differing(ours.fingerprint_parts, theirs.fingerprint_parts)
    if one.manifest.seed != other.manifest.seed and getattr(ours, "drawn", False):
        unlike = [name for name in unlike if name != TABLES]
    if one.release != other.release:  # each has its own bundled files, and may have further parameters
        bundled = (TABLES, *(f"{FILE}{package}/" for package in bundled_packages()))
        common = ours.fingerprint_parts.keys() & theirs.fingerprint_parts.keys()
        unlike = [name for name in unlike if name in common and not name.startswith(bundled)]
    return unlike


def rebased[Info: (GameInfo, PlayerInfo)](info: Info, home: Path, joint_home: Path) -> Info:
    """With the fingerprint that a new run would give it, and its files' paths from another folder."""
    own = fingerprint(info.fingerprint_parts) if info.fingerprint_parts else info.fingerprint
    return replace(info, fingerprint=own, entry=_moved(info.entry, info.label, home, joint_home))


def _moved(entry: dict[str, Any], label: str, home: Path, joint_home: Path) -> dict[str, Any]:
    def moved(value: Any) -> Any:
        file, colon, name = value.partition(":") if isinstance(value, str) else ("", "", "")
        is_file = Path(file).suffix and os.path.exists(home / file)
        return Path(os.path.relpath(home / file, joint_home)).as_posix() + colon + name if is_file else value

    table = entry if home == joint_home else map_leaves(entry, moved)
    return entry if table == entry else table | {"name": label}


def _metrics(sources: Iterable[Source], is_trusted: bool) -> dict[str, tuple[str, dict[str, Any]]]:
    """The key and the entry of each, by its label."""
    found: dict[str, tuple[Source, str, dict[str, Any]]] = {}
    for source in sources:
        entries = {entry.get("name"): entry for entry in source.manifest.metric_entries}
        for key, label in source.manifest.metric_names.items():
            home = next(iter(sources)).home
            own = key if source.manifest.metric_keys else hash_of(label)
            earlier, other, _ = found.setdefault(
                label, (source, own, _moved(entries.get(label, {}), label, source.home, home))
            )
            if other != own and earlier.release == source.release and not is_trusted:
                raise InputError(f'the metric "{label}" is not the same in {earlier.name} as in {source.name}')
    return {label: (key, entry) for label, (_, key, entry) in found.items()}
