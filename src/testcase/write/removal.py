"""Takes parts out of a finished file, with the imports that only they needed."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable

from ..verbatim import first_line
from .formatting import without_unused_imports
from .guard import is_guard_call, is_protection

_OWN_FOLDER = """\
@__import__("pytest").fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
"""


def without_protection(text: str) -> str:
    """A file for someone who only wants to see what it tests."""
    rest = without_unused_imports(_without(text, is_protection))
    return re.sub(r"\n{4,}", "\n\n\n", rest).strip() + "\n"


def standing_alone(text: str) -> str:
    """A file that needs no other, for a field of a report or a task. It keeps only its folder."""
    rest = without_unused_imports(f"{_without(text, is_guard_call)}\n\n{_OWN_FOLDER}")
    return re.sub(r"\n{4,}", "\n\n\n", rest)


def _without(text: str, is_unwanted: Callable[[ast.stmt], bool]) -> str:
    lines = text.split("\n")
    for statement in filter(is_unwanted, reversed(ast.parse(text).body)):
        del lines[first_line(statement) - 1 : statement.end_lineno]
    return "\n".join(lines)
