"""Where the files go."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from ...campaign.options import RunOptions
from ...common import output
from ...testcase.literals import as_name


class Places(NamedTuple):
    strategies: Path
    tests: Path
    laws: Path
    avoided: list[Path]  # someone else's files that have the usual names


def choose_places(module: str, options: RunOptions, taken: set[Path]) -> Places:
    folder, stem = options.output_folder, as_name(module.replace(".", "_"))
    found = [
        output.choose(folder, name, taken, options.project)
        for name in (f"strategies_{stem}", f"test_{stem}_properties", f"test_{stem}_laws")
    ]
    avoided = [each.avoided for each in found if each.avoided]
    return Places(found[0].path, found[1].path, found[2].path, avoided)
