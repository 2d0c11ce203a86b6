"""What a run tells whoever is watching it."""

from __future__ import annotations

from typing import NamedTuple

LOADING, SEARCHING, FINISHING, VERIFYING = "loading", "searching", "finishing", "verifying"
RUNNING = "running"


class Status(NamedTuple):
    module: str
    phase: str
    seconds_left: float
    coverage: float = 0.0  # by the search's own count; coverage.py gives the final figure
    executions: int = 0
    search_seconds: float = 0.0
    plateaus: int = 0
    model_requests: int = 0


class Observer:
    """Ignores everything. A display overrides what it shows."""

    def status(self, status: Status) -> None:
        """Called several times a second."""

    def notice(self, text: str) -> None: ...

    def warning(self, text: str) -> None: ...

    def debug(self, text: str) -> None: ...

    def failed(self, module: str, reason: str) -> None:
        """No suite was written for this module."""
