"""What the project's pytest set-up means for a new file: whether it is collected."""

from __future__ import annotations

import os
from fnmatch import fnmatch
from pathlib import Path

from ..subject.layout import pytest_setting

# pytest's own defaults.
_FILES = ["test_*.py", "*_test.py"]
_PASSED_OVER = "*.egg .* _darcs build CVS dist node_modules venv {arch}".split()


def why_uncollected(project: Path, folder: Path) -> str | None:
    """Why a plain `pytest` in the project would not run a generated file in this folder."""

    def setting(name: str, are_paths: bool = False) -> list[str]:
        return pytest_setting(str(project), name, are_paths)

    if not folder.is_relative_to(project):
        return "it is outside the project"
    if not any(fnmatch("test_module.py", each) for each in setting("python_files") or _FILES):
        return "its `python_files` do not include test_*.py"
    places = [folder, *(each for each in folder.parents if each.is_relative_to(project))]
    roots = setting("testpaths", True)
    starts = [place for place in places if any(fnmatch(str(place), root) for root in roots)]
    if roots and not starts and any(map(os.path.exists, roots)):
        return "it is outside its `testpaths`"
    skipped, words = setting("norecursedirs") or _PASSED_OVER, setting("addopts")
    ignored = " ".join(words).replace("--ignore ", "--ignore=").split()
    for place in places[: places.index(starts[0]) if starts else -1]:
        relative = str(place.relative_to(project))
        if any(fnmatch(name, each) for each in skipped for name in (place.name, relative)):
            return f"its `norecursedirs` pass over {relative}"
        if {f"--ignore={relative}", f"--ignore={relative}/"}.intersection(ignored):
            return f"its `addopts` ignore {relative}"
    return None
