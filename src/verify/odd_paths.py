"""A pytest plug-in that lets a path on its command line have brackets in it.

pytest reads `[` as the start of a test's parameters, and has no way to quote one.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

from _pytest import main

_resolve = main.resolve_collection_argument


def pytest_configure() -> None:
    vars(main)["resolve_collection_argument"] = _resolve_any


def _resolve_any(folder: Path, argument: str, *more: Any, **options: Any) -> Any:
    path, colons, test = argument.partition("::")
    if "[" in path:  # the folder that an argument starts from is never parsed
        folder, argument = folder / path, f".{colons}{test}"
    return _resolve(folder, argument, *more, **options)
