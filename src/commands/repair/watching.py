"""In the lab: the lines of one file that a test runs, and the values where it failed."""

from __future__ import annotations

import reprlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from _typeshed import TraceFunction

PASSED, WRONG, RUNTIME_ERROR = "passed", "wrong answer", "runtime error"
COMPILATION_ERROR, TIME_LIMIT, MEMORY_LIMIT = "compilation error", "time limit", "memory limit"
MAX_VARIABLES = 10
# An edit that makes a test this much slower has made it endless.
SLOWDOWN, LEAST_TEST_SECONDS = 5, 0.15


class Patience:
    """Halves the time limit at each hang, since one endless loop often hangs most of a suite."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._slowest = 0.0

    def note(self, outcome: str, seconds: float) -> None:
        if outcome == TIME_LIMIT:
            self.seconds = min(self.seconds, max(self.seconds / 2, limit_after(self._slowest)))
        else:
            self._slowest = max(self._slowest, seconds)


def limit_after(seconds: float) -> float:
    return LEAST_TEST_SECONDS + SLOWDOWN * seconds


class Watch:
    def __init__(self, path: str) -> None:
        self.lines: set[int] = set()
        self.raised_at = 0  # the innermost line of the error that the run ended in
        self.variables: dict[str, object] = {}  # of the file's frame that ran last
        self._path = path
        self._has_raised = False

    @contextmanager
    def tracing(self) -> Iterator[None]:
        sys.settrace(
            lambda frame, *_: self._trace if frame.f_code.co_filename == self._path else None
        )
        try:
            yield
        finally:
            sys.settrace(None)

    def _trace(self, frame: FrameType, event: str, _: object) -> TraceFunction:
        if event == "line":
            self.lines.add(frame.f_lineno)
            self._has_raised, self.raised_at = False, 0
        elif not self._has_raised:  # the innermost frame of an error says most
            self._has_raised = event == "exception"
            self.raised_at = frame.f_lineno * self._has_raised
            self.variables = {"line": frame.f_lineno, **frame.f_locals}
        return self._trace

    def values(self) -> str:
        line, *shown = [
            f"{name} = {reprlib.repr(value)}"
            for name, value in self.variables.items()
            if name[0] != "_" and not callable(value) and type(value) is not type(sys)
        ] or [""]
        return f"At {line.replace(' = ', ' ')}: {', '.join(shown[:MAX_VARIABLES])}" if shown else ""
