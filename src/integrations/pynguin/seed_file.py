"""A file of seeds for stock Pynguin's --initial-population-data."""

from __future__ import annotations

import sys
from pathlib import Path
from threading import Event
from time import monotonic
from typing import NamedTuple

from ...campaign.options import RunOptions
from ...common import output
from ...common.errors import UsageError
from ...common.events import Observer
from ...subject.locate import parse_target
from .dialect import seed_source
from .side_search import SideSearch

_EVERY_LINE = range(sys.maxsize)


class SeedFile(NamedTuple):
    path: Path
    seeds: int


def export(options: RunOptions, observer: Observer, interrupt: Event, began: float) -> SeedFile:
    """Nothing is written if no seed was found."""
    target, *others = parse_target(options.targets[0], str(options.project))
    if others or target.only:
        raise UsageError(f"{options.targets[0]} is not one module.\nPynguin takes one at a time.")
    # Pynguin reads the first file whose name holds this, so no other name would do.
    path = options.output_folder / f"test_{target.module.rpartition('.')[2]}.py"
    _check(path)
    search = SideSearch(target, options, observer)
    search.run(max(began + options.budget, monotonic()), interrupt.is_set, lambda: _EVERY_LINE)
    # pytest does not collect these names, which is as well: a seed may raise.
    tests = [seed_source(case, f"seed_test_{n}") for n, case in enumerate(search.cases())]
    if tests:
        _check(path)
        header = f'"""Seeds for Pynguin\'s search of {target.module}."""\n'
        output.write_test_file(path, "\n\n".join([header, *tests]))
    return SeedFile(path, len(tests))


def _check(path: Path) -> None:
    reason = output.why_unwritable(path.parent)
    if not reason and (path.exists() or path.is_symlink()) and not output.is_ours(path):
        reason = "it is someone else's or has been edited"
    if reason:
        raise UsageError(f"Cannot write {path}: {reason}.\nGive --output another folder.")
