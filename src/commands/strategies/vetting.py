"""Run the tests on seed after seed, and take out whatever fails on any."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from time import monotonic

from ...subject.locate import Target
from ...testcase.isolation import Isolation
from ...testcase.write.formatting import Formatter
from ...verify.messages import Failure, Job, function_of
from ...verify.verification import Verification, VerificationError
from .files import Files, render
from .placing import Places
from .plan import Plan

MOST_SEEDS = 10
GRACE_SECONDS = 2.0  # a spent budget still gets the first few tests verified


class Vetting:
    def __init__(
        self,
        target: Target,
        isolation: Isolation,
        plans: dict[str, Plan],
        places: Places,
        formatter: Formatter,
        verification: Verification,
        narrow: Callable[[str], Plan | None],
        debug: Callable[[str], None],
    ) -> None:
        """`narrow` makes a more cautious plan for a callable."""
        self.plans = plans
        self.notes: dict[str, str] = {}
        self._target, self._isolation = target, isolation
        self._places = places
        self._formatter = formatter
        self._verification = verification
        self._narrow = narrow
        self._debug = debug
        self._dropped: set[str] = set()
        self._narrowed: set[str] = set()
        self._passes: Counter[str] = Counter()

    @property
    def seeds(self) -> int:
        return min((self._passes[test] for test in self._render().owners), default=0)

    def run(self, seed: int, left: Callable[[], float], tick: Callable[[], None]) -> Files:
        """The files, with only those tests that have passed and never failed."""
        grace = monotonic() + GRACE_SECONDS
        for number in range(2 * MOST_SEEDS):  # room for the tests of narrowed plans
            seconds = max(left(), grace - monotonic())
            if seconds <= 0 or not self._round(seed + number, seconds, tick):
                break
        while untried := {t: o for t, o in self._render().owners.items() if not self._passes[t]}:
            self._dropped.update(untried)
            for name, _ in untried.values():
                self.notes.setdefault(name, "the budget ended before a test of it was verified")
        # A bare call has shown that its strategy is sound, but checks nothing.
        self._dropped.update(t for t, (_, is_bare) in self._render().owners.items() if is_bare)
        return self._render()

    def _render(self) -> Files:
        places, plans = self._places, list(self.plans.values())
        return render(
            self._target,
            self._isolation,
            plans,
            places.strategies.stem,
            self._formatter.format,
            self._dropped,
        )

    def _round(self, seed: int, seconds: float, tick: Callable[[], None]) -> bool:
        files, places = self._render(), self._places
        tests = [test for test in files.owners if self._passes[test] < MOST_SEEDS]
        if not tests:
            return False
        # When time is short, each callable should have one test before any has two.
        owners = [files.owners[test][0] for test in tests]
        rank = {test: owners[:index].count(owners[index]) for index, test in enumerate(tests)}
        tests.sort(key=lambda test: (self._passes[test], rank[test]))
        modules = [(places.strategies.stem, files.strategies)]
        job = Job(
            files.tests, {}, ends_at=monotonic() + seconds, modules=modules, only=tests, seed=seed
        )
        run = self._verification.trial(job, tick)
        if run.broken:
            raise VerificationError(run.broken)
        results: dict[str, list[Failure]] = {}
        for row, failures in run.results.items():
            results.setdefault(function_of(row), []).extend(failures)
        self._passes.update(test for test, failures in results.items() if not failures)
        for test, failures in results.items():
            raised = [each.reason for each in failures if each.stage != "refusal"]
            for failure in [*raised, *(f"it was refused {each.reason}" for each in failures)][:1]:
                self._debug(f"{test} failed on seed {seed}: {failure}")
                self._take_out(test, failure, files)
        return True

    def _take_out(self, test: str, failure: str, files: Files) -> None:
        name, is_bare_call = files.owners[test]
        if name not in self.plans:
            return
        is_false = failure.startswith(("AssertionError", "assert"))
        has_sound_inputs = is_false or not is_bare_call
        if has_sound_inputs:
            self._dropped.add(test)
            return
        plan = None if name in self._narrowed else self._narrow(name)
        self._narrowed.add(name)
        for other, (owner, _) in files.owners.items():
            if owner == name:
                del self._passes[other]
        if plan:
            self.plans[name] = plan
        else:
            del self.plans[name]
            self.notes[name] = f"its draws failed under Hypothesis ({failure.splitlines()[0]})"
