"""How one module's time is divided: the search gets whatever the later steps can spare."""

from __future__ import annotations

from time import monotonic

FINISH_SHARE = 0.17  # shrinking and choosing assertions, as a share of the budget
FINISH_SECONDS = (0.5, 20.0)
FINISH_SECONDS_PER_TEST = 0.05  # a small archive cannot use the whole share
# Where tests are slow, that share would leave most of the archive unwritten.
FINISH_RUNS_PER_TEST = 12
MAX_FINISH_SHARE = 0.35
# Each route gets a test of its own as the suite is drafted. Measured on Django, the slowest.
SECONDS_PER_REQUEST, MAX_REQUESTS_SHARE = 0.45, 0.7
STOPPING_SECONDS = 0.7  # for the hunt for mutants to end, and hand its suite over
INTERRUPTED_FINISH_SECONDS = 5.0  # someone is waiting
SPARE_SECONDS = 20.0  # the most that finishing takes of the time that a search leaves
# Mutation analysis is cut first: it gets its share only from a search that has stalled that long.
MUTATION_SHARE = 0.4
# With this much covered, the last few branches are worth less than checks of all the others.
NEARLY_DONE, NEARLY_DONE_SHARE = 95, 0.6
MAX_MUTATION_SECONDS = 90.0
EXPLAINING_SHARE = 0.2
VERIFICATION_GROWTH = 1.3  # the hunt for mutants adds tests, and checks that may fail
WRITING_SECONDS = 0.25  # the files, the summary and the exit
IMPORT_SHARE = 0.6  # a slower import leaves no time to search and verify
IMPORT_SECONDS = (4.0, 60.0)  # under the first, a busy machine would look like a hang
APPLICATION_IMPORT_SECONDS = 15.0  # a web application may take this long, however small its share
# With less, starting processes would take most of a module's time. So some modules go unreached.
LEAST_SHARE = 2.0
IMPORTS_PER_MODULE = 3  # a worker's and two verifiers'
# The search's stages are tuned for the usual share. They shrink so that a short turn gets to the
# last, and grow so that a long one finds more without mocks.
USUAL_SHARE, PATIENCE = 20.0, (0.25, 4.0)
MIN_SEARCH_SECONDS = 0.3  # even a spent budget gets a suite worth having
SLOW_START_SECONDS, SLOW_START_EXECUTIONS = 1.2, 300  # and longer, until it has run so many tests


class Budget:
    """One module's clock. The search ends while there is still time to write what it found."""

    def __init__(self, deadline: float, slack: float = 0.0) -> None:
        """`slack` is how much longer the module could take without delaying the end of the run."""
        self.deadline, self._slack = deadline, slack
        self.share = max(0.0, deadline - monotonic())
        self._archive_seconds = 0.0
        self._for_mutants = self._for_explaining = self._for_requests = 0.0
        self._held = self._idle = 0.0

    def allow_for_import(self, seconds: float) -> None:
        """A module that is slow to import would spend all of a small share on starting."""
        extra = _clamp(LEAST_SHARE + IMPORTS_PER_MODULE * seconds - self.share, 0, self._slack)
        self.deadline, self.share = self.deadline + extra, self.share + extra

    def expect(self, *, mutation: bool, explaining: bool, requests: int = 0) -> None:
        self._for_requests = min(SECONDS_PER_REQUEST * requests, MAX_REQUESTS_SHARE * self.share)
        self._for_mutants = mutation * min(MUTATION_SHARE * self.share, MAX_MUTATION_SECONDS)
        self._for_explaining = explaining * EXPLAINING_SHARE * self.share

    def note_idle(self, seconds: float, coverage: float = 0.0) -> None:
        """How long the search has gone without covering more."""
        self._idle = max(seconds, self._for_mutants * NEARLY_DONE_SHARE * (coverage >= NEARLY_DONE))

    def hold(self, seconds: float) -> None:
        """For authored tests that are still to be run or bred from. `left` leaves that time out."""
        self._held = seconds

    def spare(self, tests: int) -> float:
        return self.left - self.finish_reserve(tests) - self._for_mutants - self._for_explaining

    def strengthening_seconds(self, verification: float) -> float:
        """For drafts, findings and mutants together."""
        left = self.left - VERIFICATION_GROWTH * verification - self._for_explaining
        return min(left - STOPPING_SECONDS, SPARE_SECONDS + MAX_MUTATION_SECONDS)

    @property
    def left(self) -> float:
        return self.deadline - WRITING_SECONDS - self._held - monotonic()

    @property
    def import_limit(self) -> float:
        borrowed = min(self._slack, APPLICATION_IMPORT_SECONDS)
        return _clamp(max(IMPORT_SHARE * self.share, borrowed), *IMPORT_SECONDS)

    @property
    def patience(self) -> float:
        return _clamp(self.share / USUAL_SHARE, *PATIENCE)

    def note_pace(self, seconds: float) -> None:
        """How long one run of every archived test takes."""
        self._archive_seconds = seconds

    def finish_reserve(self, tests: int) -> float:
        wanted = min(FINISH_SHARE * self.share, FINISH_SECONDS_PER_TEST * tests)
        needed = FINISH_RUNS_PER_TEST * self._archive_seconds
        usual = max(_clamp(wanted, *FINISH_SECONDS), min(needed, MAX_FINISH_SHARE * self.share))
        return max(usual, self._for_requests + usual / 2)

    def search_is_over(
        self, searched: float, executions: int, tests: int, verification: float
    ) -> bool:
        reserve = self.finish_reserve(tests) + verification + self._for_explaining
        reserve += min(self._for_mutants, self._idle) if tests else 0
        least = SLOW_START_SECONDS if executions < SLOW_START_EXECUTIONS else MIN_SEARCH_SECONDS
        return self.left <= reserve and searched >= least

    def finish_seconds(self, tests: int, verification: float, interrupted: bool) -> float:
        """A search that stopped early leaves more than the reserve, and finishing may use it."""
        reserve = self.finish_reserve(tests)
        most = INTERRUPTED_FINISH_SECONDS if interrupted else reserve + SPARE_SECONDS
        overshoot = STOPPING_SECONDS if self._for_requests else 0  # by one slow test
        return _clamp(self.left - verification - overshoot, FINISH_SECONDS[0], most)


def _clamp(value: float, lowest: float, highest: float) -> float:
    return max(lowest, min(value, highest))
