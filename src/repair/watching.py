"""In the lab: the lines of one file that a test runs, and the values where it failed."""

from __future__ import annotations

import reprlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

PASSED, WRONG, RUNTIME_ERROR = "passed", "wrong answer", "runtime error"
COMPILATION_ERROR, TIME_LIMIT, MEMORY_LIMIT = "compilation error", "time limit", "memory limit"
MAX_VARIABLES = 10


class Watch:
    def __init__(self, path: str) -> None:
        self.lines: set[int] = set()
        self.variables: dict[str, Any] = {}  # of the file's frame that ran last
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

    def _trace(self, frame: FrameType, event: str, _: Any) -> Any:
        if event == "line":
            self.lines.add(frame.f_lineno)
            self._has_raised = False
        elif not self._has_raised:  # the innermost frame of an error says most
            self._has_raised = event == "exception"
            self.variables = {"line": frame.f_lineno, **frame.f_locals}
        return self._trace

    def values(self) -> str:
        line, *shown = [
            f"{name} = {reprlib.repr(value)}"
            for name, value in self.variables.items()
            if name[0] != "_" and not callable(value) and type(value) is not type(sys)
        ] or [""]
        return f"At {line.replace(' = ', ' ')}: {', '.join(shown[:MAX_VARIABLES])}" if shown else ""
