"""How one module's time is divided: the search gets whatever the later steps can spare."""

from __future__ import annotations

from time import monotonic

FINISH_SHARE = 0.06  # shrinking and choosing assertions, as a share of the budget
FINISH_SECONDS = (0.5, 10.0)
FINISH_SECONDS_PER_TEST = 0.05  # a small archive cannot use the whole share
# Where tests are slow, that share would leave most of the archive unwritten.
FINISH_EXECUTIONS_PER_TEST = 15
SETUP_EXECUTIONS = 200  # what preparing a search costs, which must not pass for slow tests
MAX_FINISH_SHARE = 0.25
INTERRUPTED_FINISH_SECONDS = 5.0  # someone is waiting
SPARE_SECONDS = 20.0  # the most that finishing takes of the time that a search leaves
WRITING_SECONDS = 0.25  # the files, the summary and the exit
IMPORT_SHARE = 0.6  # a slower import leaves no time to search and verify
IMPORT_SECONDS = (4.0, 60.0)  # under the first, a busy machine would look like a hang
MIN_SEARCH_SECONDS = 0.3  # even a spent budget gets a suite worth having


class Schedule:
    def __init__(self, deadline: float) -> None:
        self.deadline = deadline
        self.share = max(0.0, deadline - monotonic())
        self._execution_seconds = 0.0

    @property
    def left(self) -> float:
        return self.deadline - WRITING_SECONDS - monotonic()

    @property
    def import_limit(self) -> float:
        return _clamp(IMPORT_SHARE * self.share, *IMPORT_SECONDS)

    def note_pace(self, seconds: float, executions: int) -> None:
        self._execution_seconds = seconds / (executions + SETUP_EXECUTIONS)

    def finish_reserve(self, tests: int) -> float:
        wanted = min(FINISH_SHARE * self.share, FINISH_SECONDS_PER_TEST * tests)
        needed = FINISH_EXECUTIONS_PER_TEST * tests * self._execution_seconds
        return max(_clamp(wanted, *FINISH_SECONDS), min(needed, MAX_FINISH_SHARE * self.share))

    def search_is_over(self, searched: float, tests: int, verification: float) -> bool:
        reserve = self.finish_reserve(tests) + verification
        return self.left <= reserve and searched >= MIN_SEARCH_SECONDS

    def finish_seconds(self, tests: int, verification: float, interrupted: bool) -> float:
        """A search that stopped early leaves more than the reserve, and finishing may use it."""
        reserve = self.finish_reserve(tests)
        most = INTERRUPTED_FINISH_SECONDS if interrupted else reserve + SPARE_SECONDS
        return _clamp(self.left - verification, FINISH_SECONDS[0], most)


def _clamp(value: float, lowest: float, highest: float) -> float:
    return max(lowest, min(value, highest))
