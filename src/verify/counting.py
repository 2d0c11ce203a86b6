"""Reads the project's settings for coverage.py, so that our figures count what its own do."""

from __future__ import annotations

import os
from pathlib import Path

from ..common.errors import UsageError
from .measure import Counting

# In the order in which coverage.py tries them, with whether the file is its own.
_FILES = {
    **dict.fromkeys((".coveragerc", ".coveragerc.toml"), True),
    **dict.fromkeys(("setup.cfg", "tox.ini", "pyproject.toml"), False),
}


def counting_of(project: Path) -> Counting:
    files = {os.environ["COVERAGE_RCFILE"]: True} if os.environ.get("COVERAGE_RCFILE") else _FILES
    for name, is_own in files.items():
        path = project / name
        if path.is_file() and (is_own or b"coverage" in path.read_bytes()):
            from coverage.config import CoverageConfig  # slow, and most projects set nothing
            from coverage.exceptions import CoverageException

            config = CoverageConfig()
            try:
                if not config.from_file(str(path), lambda warning: None, our_file=is_own):
                    continue
            except (CoverageException, UnicodeError) as error:
                raise UsageError(f"coverage.py cannot read {name}: {error}\nMend it.") from None
            partial = [*config.partial_list, *getattr(config, "partial_also", ())]
            omitted = [*config.run_omit, *(config.report_omit or ())]
            whole = [each if each[0] in "*?" else os.path.join(project, each) for each in omitted]
            excluded = [*config.exclude_list, *config.exclude_also]
            return Counting(excluded, partial, list(map(os.path.normpath, whole)))
    return Counting()


def is_omitted(path: Path | str, counting: Counting) -> bool:
    if not counting.omitted:
        return False
    from coverage.files import GlobMatcher

    return GlobMatcher(counting.omitted, "omit").match(os.path.abspath(path))
