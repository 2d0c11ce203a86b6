"""Where the two files go, and how one imports the other."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ...campaign.options import RunOptions
from ...common import output
from ...testcase.literals import as_name

_SETTINGS = ("pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg")
_IMPORTLIB_MODE = re.compile(rb"--import-mode\W+importlib")


class Places(NamedTuple):
    strategies: Path
    tests: Path
    avoided: list[Path]  # someone else's files that have the usual names
    relative: bool


def choose_places(module: str, options: RunOptions, taken: set[Path]) -> Places:
    folder, stem = options.output_folder, as_name(module.replace(".", "_"))
    found = [
        output.choose(folder, name, taken, options.project)
        for name in (f"strategies_{stem}", f"test_{stem}_properties")
    ]
    avoided = [each.avoided for each in found if each.avoided]
    return Places(found[0].path, found[1].path, avoided, _is_package(folder, options.project))


def _is_package(folder: Path, project: Path) -> bool:
    """Whether pytest imports tests there as a package's, with their folder not on the path."""
    for name in _SETTINGS:
        with suppress(OSError):
            if _IMPORTLIB_MODE.search((project / name).read_bytes()):
                return folder != project
    return (folder / "__init__.py").exists()
