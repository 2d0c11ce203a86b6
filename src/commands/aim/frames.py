"""Finds the frames of someone else's traceback in this copy of the project."""

from __future__ import annotations

import ast
import os
import tokenize
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

from ...subject.evidence import definitions
from ...subject.locate import source_files
from ...subject.syntax import parse
from .tracebacks import Frame

# A frame from there is a library's, unless the project's own package is installed there too.
_INSTALLED = ("site-packages", "dist-packages")


class Located(NamedTuple):
    path: str  # real
    first: int  # the lines of the statement
    last: int


class Sources:
    """The project's modules, by file name."""

    def __init__(self, folders: Sequence[str], python: str | None = None) -> None:
        self._python = python
        self.files = [os.path.realpath(file) for each in folders for file, _ in source_files(each)]
        self._parsed: dict[str, tuple[list[str], ast.Module]] = {}

    def read(self, path: str) -> tuple[list[str], ast.Module]:
        if path not in self._parsed:
            self._parsed[path] = [], ast.Module([], [])
            with suppress(OSError, SyntaxError, ValueError), tokenize.open(path) as file:
                text = file.read()
                self._parsed[path] = text.split("\n"), parse(text, self._python)
        return self._parsed[path]

    def locate(self, frame: Frame) -> Located | None:
        """None unless it is inside a function of the project's."""
        parts = frame.path.split("/")
        shared = {file: _shared_ending(parts, file.split(os.sep)) for file in self.files}
        needed = 1
        for marker in set(_INSTALLED).intersection(parts):
            needed = len(parts) - parts.index(marker) - 1
        for file in sorted(shared, key=shared.__getitem__, reverse=True):
            if shared[file] >= needed and (line := self._line(file, frame, shared[file] > 1)):
                return Located(file, *_statement(self.read(file)[1], line))
        return None

    def _line(self, path: str, frame: Frame, is_sure: bool) -> int:
        """Lines shift between versions, so the code that is quoted counts before the number."""
        lines, tree = self.read(path)
        is_named = frame.function.isidentifier()
        inside = [
            number
            for _, function in definitions(tree)
            if not is_named or function.name == frame.function
            for number in range(function.body[0].lineno, (function.end_lineno or 0) + 1)
        ]
        if frame.function == "<module>" or not inside:
            return 0
        quoted = [n for n in inside if frame.code and lines[n - 1].strip() == frame.code]
        if not (quoted or is_sure or is_named):
            return 0
        return min(quoted or inside, key=lambda number: abs(number - frame.line))


def _shared_ending(first: list[str], second: list[str]) -> int:
    pairs = zip(reversed(first), reversed(second), strict=False)
    return sum(takewhile(bool, (ours == theirs for ours, theirs in pairs)))


def _statement(tree: ast.Module, line: int) -> tuple[int, int]:
    """The statement at or after a line. Of a compound one, only the header."""
    spans = sorted(_spans(tree))
    return next((span for span in spans if line <= span[1]), (line, line))


def _spans(tree: ast.AST) -> Iterator[tuple[int, int]]:
    for node in ast.walk(tree):
        if isinstance(node, ast.stmt):
            inner = getattr(node, "body", None) or [c.pattern for c in getattr(node, "cases", ())]
            last = max(inner[0].lineno - 1, node.lineno) if inner else node.end_lineno
            yield node.lineno, last or node.lineno
