"""Writes a new plugin package from the template beside this file."""

import keyword
import re
import sys
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from string import Template

from arena.errors import InputError
from arena.registry.plugins import installed

_TEMPLATE = Path(__file__).parent / "template"


def write_package(folder: Path) -> list[Path]:
    """Write a package named after a new or empty folder, and return its files."""
    given = folder.resolve().name
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([-_. ][A-Za-z0-9]+)*", given):
        raise InputError(f'"{given}" cannot name a package. Use letters, digits and hyphens, and start with a letter')
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} already exists, and is left untouched. Choose another name")
    words = re.split("[-_. ]", given.lower())
    name = "-".join(words)
    module = "_".join(words)
    if keyword.iskeyword(module) or module in sys.stdlib_module_names or _importable(module) or installed().named(name):
        raise InputError(f'"{name}" is already the name of a module or a plugin. Try "my-{name}"')
    values = {
        "name": name,
        "module": module,
        "Class": "".join(map(str.capitalize, words)),
        "arena": version("markov-arena"),
    }
    values["Class"] += "Agent" * keyword.iskeyword(values["Class"])
    files = []
    for source in sorted(_TEMPLATE.rglob("*.in")):
        relative = source.relative_to(_TEMPLATE).with_suffix("").as_posix()
        files.append(folder / relative.replace("src/package", f"src/{module}").replace("gitignore", ".gitignore"))
        try:
            files[-1].parent.mkdir(parents=True, exist_ok=True)
            files[-1].write_text(Template(source.read_text("utf-8")).substitute(values), "utf-8")
        except OSError as error:
            raise InputError(f"{files[-1]}: cannot be written: {error.strerror}") from None
    return files


def _importable(module: str) -> bool:
    spec = find_spec(module)
    return spec is not None and spec.origin is not None  # an empty folder of that name is not a module
