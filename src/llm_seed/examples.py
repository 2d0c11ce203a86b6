"""The project's own tests and fixtures, as examples for a prompt."""

from __future__ import annotations

import ast
import re
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ..sandbox.privacy.project import is_quotable, public_source
from ..subject.evidence import Function

FOLDERS = ("tests", "test")
# These bound the time spent reading a large project's tests.
MOST_FILES = 300
LARGEST_FILE = 200_000


def similar_test(project: Path, module: str, name: str) -> str:
    """The shortest test that calls `name`, among the files that mention the module."""
    parts = name.split(".")
    wanted = parts[0] if parts[-1].startswith("__") else parts[-1]
    calls = re.compile(rf"\b{re.escape(wanted)}\(")
    texts = (text for text in _test_files(project, project) if module.rpartition(".")[2] in text)
    found = (test for text in texts if calls.search(text) for test in _tests(text))
    return min(filter(calls.search, found), key=lambda test: (len(test), test), default="")


def style_sample(project: Path, home: Path, module: str) -> list[str]:
    """A test of middling length, from a file that mentions the module if any does."""
    texts = sorted(
        _test_files(project, home), key=lambda text: module.rpartition(".")[2] not in text
    )
    tests = next(filter(None, map(_tests, texts)), [])
    return sorted(tests, key=len)[len(tests) // 2 :][:1]


def fixtures_for(project: Path, home: Path) -> tuple[list[str], list[str]]:
    """The source of those that a test in `home` can ask for, and of the project's other set-up."""
    above = [each / "conftest.py" for each in (home, *home.parents) if each.is_relative_to(project)]
    files = {path: _text(path) for path in _files(project, home, "*.py") if path not in above}
    others = [
        f"# in {path.relative_to(project)}\n{text}"
        for path, text in files.items()
        if re.search(r"def setUp\(", text) and not _tests(text)
    ]
    others += (f for path in files if path.name == "conftest.py" for f in _fixtures(files[path]))
    return [fixture for path in above for fixture in _fixtures(_text(path))], others


def _test_files(project: Path, home: Path) -> Iterator[str]:
    """Those that the owner wrote."""
    texts = map(_text, _files(project, home, "test*.py"))
    return (text for text in texts if not text.startswith("# Written by covsearch"))


def _files(project: Path, home: Path, pattern: str) -> Iterator[Path]:
    inner = [each for each in home.parents if each.name in FOLDERS and project in each.parents]
    folders = dict.fromkeys([*inner, *(project / name for name in FOLDERS)])
    return islice((path for each in folders for path in sorted(each.rglob(pattern))), MOST_FILES)


def _text(path: Path) -> str:
    with suppress(OSError, SyntaxError, ValueError):
        if is_quotable(path) and path.stat().st_size <= LARGEST_FILE:
            return public_source(path)
    return ""


def _tests(text: str) -> list[str]:
    return [source for name, source in _functions(text) if name.startswith("test")]


def _fixtures(text: str) -> list[str]:
    return [source for _, source in _functions(text) if re.match(r"@[\w.]*fixture\b", source)]


def _functions(text: str) -> Iterator[tuple[str, str]]:
    lines = text.split("\n")
    with suppress(SyntaxError, ValueError, RecursionError):
        for node in (each for each in ast.walk(ast.parse(text)) if isinstance(each, Function)):
            first = min(each.lineno for each in (node, *node.decorator_list))
            yield node.name, textwrap.dedent("\n".join(lines[first - 1 : node.end_lineno]))
