"""Finds one of the project's own tests that resembles the one wanted."""

from __future__ import annotations

import ast
import itertools
import re
import textwrap
from pathlib import Path

from ..sandbox.privacy.project import is_quotable
from ..subject.evidence import Function

FOLDERS = ("tests", "test")
# These bound the time spent reading a large project's tests.
MOST_FILES = 300
LARGEST_FILE = 200_000


def similar_test(project: Path, module: str, name: str) -> str:
    """The shortest test that calls `name`, among the files that mention the module."""
    files = (path for folder in FOLDERS for path in (project / folder).rglob("test*.py"))
    parts = name.split(".")
    wanted = parts[0] if parts[-1].startswith("__") else parts[-1]
    calls = re.compile(rf"\b{re.escape(wanted)}\(")
    found = []
    for path in itertools.islice(files, MOST_FILES):
        try:
            if not (is_quotable(path) and path.is_file()) or path.stat().st_size > LARGEST_FILE:
                continue
            text = path.read_text(encoding="utf-8")
            if module.rpartition(".")[2] in text and calls.search(text):
                found += [test for test in _tests(text) if calls.search(test)]
        except (OSError, SyntaxError, ValueError, RecursionError):
            continue
    return min(found, key=lambda test: (len(test), test), default="")


def _tests(text: str) -> list[str]:
    lines = text.split("\n")
    return [
        textwrap.dedent("\n".join(lines[node.lineno - 1 : node.end_lineno]))
        for node in ast.walk(ast.parse(text))
        if isinstance(node, Function) and node.name.startswith("test")
    ]
