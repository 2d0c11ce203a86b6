"""Takes parts out of a finished file, with the imports that only they needed."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable

from ..verbatim import first_line
from .formatting import without_unused_imports
from .guard import is_protection


def without_protection(text: str) -> str:
    """A file for someone who only wants to see what it tests."""
    rest = without_unused_imports(_without(text, is_protection))
    return re.sub(r"\n{4,}", "\n\n\n", rest).strip() + "\n"


def _without(text: str, is_unwanted: Callable[[ast.stmt], bool]) -> str:
    lines = text.split("\n")
    for statement in filter(is_unwanted, reversed(ast.parse(text).body)):
        del lines[first_line(statement) - 1 : statement.end_lineno]
    return "\n".join(lines)
