"""The suites that come with Arena. A suite never changes its games or opponents: a new version has a new name."""

from pathlib import Path

import arena


@arena.hookimpl
def arena_benchmarks() -> dict[str, Path]:
    """Each folder here."""
    return {spec.parent.name: spec.parent for spec in sorted(Path(__file__).parent.glob("*/spec.toml"))}
