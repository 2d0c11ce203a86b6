"""Which formatter, linter and type checker a project has set up. Workers cannot import this."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import tomli

BLACK_WIDTH = 88  # its default


class Conventions(NamedTuple):
    has_ruff: bool
    has_mypy: bool
    black_width: int | None  # if black is its formatter


def conventions_of(project: Path, file: Path) -> Conventions:
    inside = [each for each in file.absolute().parents if each.is_relative_to(project)]
    folders = [*reversed(project.absolute().parents), project, *reversed(inside)]  # as ruff looks
    tools: dict[str, dict[str, object]] = {}
    for folder in folders:
        with suppress(ValueError, TypeError):  # ruff will say what is wrong with it
            tools |= tomli.loads(_text(folder / "pyproject.toml")).get("tool", {})

    def has(*names: str) -> bool:
        return any((folder / name).is_file() for folder in folders for name in names)

    black = tools.get("black") if "format" not in tools.get("ruff", {}) else None
    width = (
        None if black is None else black.get("line-length", black.get("line_length", BLACK_WIDTH))
    )
    in_setup = re.search(r"^\[mypy\]", _text(project / "setup.cfg"), re.MULTILINE)
    return Conventions(
        "ruff" in tools or has("ruff.toml", ".ruff.toml"),
        "mypy" in tools or has("mypy.ini", ".mypy.ini") or bool(in_setup),
        width if isinstance(width, int) else None,
    )


def _text(path: Path) -> str:
    return path.read_text("utf-8-sig", "replace") if path.is_file() else ""
