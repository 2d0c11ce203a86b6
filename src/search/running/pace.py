"""What executions cost, in units of one quick test, and how long one may take.

A run that is to be repeated exactly (`--max-executions`) counts calls, fuel and timeouts. Any
other run reads the clock, which also sees the time spent in C code and libraries.
"""

from __future__ import annotations

from time import monotonic

from ...execution.executor import TIMEOUT
from ...execution.outcome import Run

UNIT_SECONDS = 0.0002
CALLS_PER_UNIT = 150
TIMEOUT_UNITS = 500
# Slow tests may take this share of the time. Beyond it they are cut short, so that the search
# replaces whatever is slow or turns to something else.
SLOW_SECONDS = 0.012
SLOW_SHARE = 0.2
SLOW_ALLOWANCE = 0.6  # seconds to begin with: first calls fill caches and import things
TRACING_SLOWDOWN = 3


class Pace:
    def __init__(self, repeatable: bool, slowness: int = 1) -> None:
        """`slowness` is how much longer than plain code an ordinary test takes here."""
        self._limit = SLOW_SECONDS * slowness
        self.spent = 0.0
        self._repeatable = repeatable
        self._began = self._last = monotonic()
        self._slow = 0.0

    def resume(self) -> None:
        """The time since the last execution was another population's."""
        self._last = monotonic()

    def timeout(self, traced: bool) -> float:
        if self._slow < SLOW_ALLOWANCE + SLOW_SHARE * (self._last - self._began):
            return TIMEOUT
        return self._limit * (TRACING_SLOWDOWN if traced else 1)

    def charge(self, run: Run, cost: int, fuel: int) -> None:
        """`cost` is that of the parent, from its traced run."""
        if self._repeatable:
            self.spent += (
                cost + run.timed_out * TIMEOUT_UNITS + run.starved * fuel // CALLS_PER_UNIT
            )
            return
        now = monotonic()
        self.spent += (now - self._last) / UNIT_SECONDS
        self._last = now
        if run.seconds > self._limit:
            self._slow += run.seconds
