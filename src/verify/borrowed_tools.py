"""Lend pytest, coverage.py and Hypothesis to an interpreter that lacks them, and nothing else."""

from __future__ import annotations

import os
import re
import sys
import typing
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

_PYTEST = ("pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging", "pygments")
_FOR_PYTHON_3_10 = ("exceptiongroup", "tomli", "typing_extensions")
_TYPING_OF_3_11 = ("Never", "Self")
_HYPOTHESIS = ("hypothesis", "_hypothesis_globals", "sortedcontainers", "attr", "attrs")
_LENDABLE = (*_PYTEST, *_FOR_PYTHON_3_10, *_HYPOTHESIS, "coverage")
# Of a project's own copies. Older ones lack what verification uses, or predate its Python.
OLDEST = {
    "pytest": (7, 3, 2) if sys.version_info >= (3, 12) else (7, 0, 0),
    "coverage": (7, 6, 0),
    "hypothesis": (6, 0, 0),
}


def lendable() -> dict[str, str]:
    """In the supervisor: each package, and the folder that holds it."""
    folders = {}
    for name in _LENDABLE:
        spec = find_spec(name)
        if spec and spec.origin:
            folder = os.path.dirname(spec.origin)
            folders[name] = os.path.dirname(folder) if spec.submodule_search_locations else folder
    return folders


class _Lender:
    def __init__(self, folders: dict[str, str]) -> None:
        self._folders = folders

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [self._folders[name]]) if name in self._folders else None


def borrow(tool: str, folders: dict[str, str]) -> None:
    """In a verifier: import the project's own copy of a tool if it will do, else ours."""
    needs = {"pytest": (*_PYTEST, *_FOR_PYTHON_3_10), "hypothesis": _HYPOTHESIS}
    names = needs.get(tool, (tool,))
    lender = _Lender({name: folders[name] for name in names if name in folders})
    if _imports(tool):
        return
    sys.meta_path.append(lender)
    with _backports(folders):
        if _imports(tool):
            return
        # What the project has is too old, so ours must come first.
        for name in [name for name in sys.modules if name.partition(".")[0] in names]:
            del sys.modules[name]
        sys.meta_path.insert(0, lender)
        try:
            __import__(tool)
        except Exception as error:
            cause = _misfit(tool, folders) or error
            raise ImportError(f"install {tool} for {sys.executable}: {cause}") from error
        if not _imports(tool):  # PYTHONPATH can put an old one before ours, too
            oldest = ".".join(map(str, OLDEST[tool]))
            raise ImportError(f"install {tool} {oldest} or later for {sys.executable}")


def _misfit(tool: str, folders: dict[str, str]) -> str | None:
    """Hypothesis has a compiled part. So has coverage.py, but it manages without."""
    for part in Path(folders[tool], tool).glob("*.so") if tool in folders else ():
        if "." + part.name.partition(".")[2] not in EXTENSION_SUFFIXES:
            return f"{tool}/{part.name} is compiled for another version of Python"
    return None


@contextmanager
def _backports(folders: dict[str, str]) -> Iterator[None]:
    """Our copies may count on Python 3.11. The subject must not see what stands in for it."""
    if find_spec("tomllib") is not None:
        yield
        return
    sys.meta_path.append(_Lender({name: folders[name] for name in _FOR_PYTHON_3_10}))
    extensions = vars(__import__("typing_extensions"))
    added = [name for name in _TYPING_OF_3_11 if not hasattr(typing, name)]
    vars(typing).update({name: extensions[name] for name in added})
    sys.modules["tomllib"] = __import__("tomli")
    try:
        yield
    finally:
        del sys.modules["tomllib"]
        for name in added:
            delattr(typing, name)


def _imports(tool: str) -> bool:
    try:
        numbers = re.findall(r"\d+", __import__(tool).__version__)
        return (*map(int, numbers), 0, 0) >= OLDEST[tool]
    except Exception:
        return False
