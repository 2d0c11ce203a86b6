"""Run the drafts under real pytest, and take out whatever fails, until the text passes."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import count
from time import monotonic
from typing import NamedTuple, Protocol

from ..sandbox.process import POLL_SECONDS
from ..testcase import nodes
from ..testcase.draft import Draft
from ..testcase.isolation import Isolation
from ..testcase.write.formatting import Formatter
from ..testcase.write.testfile import Beside, RenderedFile, heading, render_file
from .measure import Figures, unreached
from .messages import Failure, Job, last_error
from .verifiers import REQUIRED, VARIANTS, Run, Verifier, Verifiers

# What a run costs a warm verifier.
RUN_SECONDS, RUN_SECONDS_PER_TEST = 0.08, 0.004
PYTEST_START_SECONDS = 0.6
EXPECTED_WAVES = 2  # one finds what varies, and the next passes
CHEAP_SHARE = 0.03  # of the budget: the most that each optional verifier may cost
PATIENT_WAVES = 3  # after these, a test that still fails is flaky and goes whole


class VerificationError(Exception):
    """pytest cannot run any test of this module."""


class Verified(NamedTuple):
    text: str
    tests: int
    figures: Figures
    runs: int  # that the final text passed
    dropped_tests: int
    dropped_checks: int
    killed: int = 0  # mutants
    written: Mapping[str, Draft] = {}  # the new tests, by pytest's names for them


class Older(Protocol):
    """A file that the drafts are to join."""

    @property
    def passing(self) -> Collection[str]:
        """Its tests that must go on passing."""

    def joined(self, render: Callable[[Beside], RenderedFile]) -> RenderedFile: ...

    def job(self, new: Job) -> Job:
        """That for the new tests, with what concerns the old ones."""


class Verification:
    def __init__(
        self,
        module: str,
        verifiers: Verifiers,
        import_seconds: float,
        isolation: Isolation,
        debug: Callable[[str], None],
        warn: Callable[[str], None],
    ) -> None:
        self.module = module
        self._verifiers = verifiers
        self._start_seconds = PYTEST_START_SECONDS + import_seconds
        self._isolation = isolation
        self.debug = debug
        self._warn = warn
        self.formatter = Formatter(*verifiers.place, warn)
        self._older: Older | None = None
        self._tick: Callable[[], None] = lambda: None
        self._dropped_checks = 0
        self.tests_in_file = 0  # authored ones, which run again beside the new
        self.bare_because = ""  # why the project's own pytest could not be used, if it could not

    def render(
        self, drafts: Sequence[Draft], *, parametrize: bool = True, beside: Beside | None = None
    ) -> RenderedFile:
        return render_file(
            self.module,
            drafts,
            parametrize=parametrize,
            preamble=self._verifiers.preamble,
            isolation=self._isolation,
            formatted=self.formatter.format,
            beside=beside,
        )

    def warm_up(self, budget: float) -> None:
        """Call this often. The optional verifiers start too if they are cheap for `budget`."""
        verifiers = self._verifiers
        verifiers.grow(REQUIRED)
        verifiers.poll()
        self._replace_failed()
        cost = verifiers.members[:REQUIRED][-1].cpu_seconds
        if cost is not None:
            self._start_seconds = cost
            if cost <= CHEAP_SHARE * budget:
                verifiers.grow(len(VARIANTS))

    def reserve(self, tests: int) -> float:
        """The seconds that verifying so many tests will take, with no core to spare."""
        members = self._verifiers.members
        starting = REQUIRED - sum(not member.is_starting for member in members[:REQUIRED])
        runs = max(len(members), REQUIRED) + (EXPECTED_WAVES - 1) * REQUIRED
        older = EXPECTED_WAVES * RUN_SECONDS_PER_TEST * self.tests_in_file
        # A long file gets no optional run when time is short, and seldom needs a whole second wave.
        each_test = (REQUIRED + 1) * RUN_SECONDS_PER_TEST * tests
        return starting * self._start_seconds + runs * RUN_SECONDS + each_test + older

    def use_spare_time(self, seconds: float, tests: int) -> None:
        """Start the optional verifiers too, if the search has left enough time for them."""
        missing = len(VARIANTS) - len(self._verifiers.members)
        cost = missing * (self._start_seconds + EXPECTED_WAVES * _run_seconds(tests))
        if seconds > self.reserve(tests) + cost:
            self._verifiers.grow(len(VARIANTS))

    def verify(
        self,
        drafts: list[Draft],
        deadline: float,
        tick: Callable[[], None],
        older: Older | None = None,
    ) -> Verified:
        self._tick, self._older = tick, older
        offered = len(drafts)
        drafts = self._printable(drafts)
        # With no test to run, this shows that pytest works and what there is to cover.
        last_resort = [import_test(self.module)]
        reason = "every test failed"
        for wave in count():
            if not drafts:
                if not last_resort:
                    break
                drafts, self._older = [last_resort.pop()], None
            file = self._whole(drafts)
            members = self._ready(deadline - len(VARIANTS) * _run_seconds(len(drafts)), wave)
            began = monotonic()
            runs = self._run(members, file, drafts)
            self.debug(f"{len(runs)} runs of {len(drafts)} tests took {monotonic() - began:.2f} s")
            if broken := next((run.broken for run in runs if run.broken), None):
                reason = broken
                self.debug(f"the file could not be run: {broken}")
                if not any(member.failure for member in members):
                    drafts = self._collectable(drafts, members[0], deadline, whole_is_broken=True)
            elif not self._isolation.deferred and (names := _in_the_way(runs)):
                self._isolation = self._isolation._replace(deferred=names)
            elif _blames_project(runs) and self._older and self._older.passing:
                drafts = []  # since the older tests start, the fault is in what these bring
            elif _blames_project(runs) and any(draft.restores for draft in drafts):
                drafts = [draft._replace(restores=()) for draft in drafts]  # or our own fixture
            elif (cause := _blames_project(runs)) and not (self._verifiers.bare or self._older):
                self._go_bare(cause)
            elif any(any(run.results.values()) or file.tests.keys() - run.results for run in runs):
                strict = wave >= PATIENT_WAVES or (wave > 0 and monotonic() > deadline)
                drafts = self._repaired(drafts, file, runs, strict)
            else:
                assert runs[0].figures is not None
                if not last_resort:
                    return Verified("", 0, unreached(runs[0].figures), len(runs), offered, 0)
                dropped = max(0, offered - len(drafts))
                figures, checks = runs[0].figures, self._dropped_checks
                killed = sum(len(draft.killed) for draft in drafts)
                written = {test: drafts[index] for test, index in file.tests.items()}
                tests = len(drafts) + (len(self._older.passing) if self._older else 0)
                return Verified(
                    file.text, tests, figures, len(runs), dropped, checks, killed, written
                )
        raise VerificationError(reason)

    def rerun(self, job: Job, tick: Callable[[], None], is_thorough: bool) -> list[Run]:
        """Run a file as it stands: as its owner will, and if `is_thorough`, on another day."""
        self._tick = tick
        runs = self._verifiers.run(self._ready(0, 1)[: REQUIRED if is_thorough else 1], job, tick)
        if cause := self._fault_of_project(runs[0]):
            self._go_bare(cause)
            return self.rerun(job, tick, is_thorough)
        return runs

    def tried_twice(self, job: Job, tick: Callable[[], None]) -> list[Run]:
        """As its owner will run a text, and in reverse on another day, whatever comes of it."""
        self._tick = tick
        return self._verifiers.run(self._ready(0, 1)[:REQUIRED], job, tick)

    def trial(self, job: Job, tick: Callable[[], None], is_measured: bool = True) -> Run:
        """One run of a text, whatever comes of it."""
        self._tick = tick
        (run,) = self._verifiers.run([self._ready(0, 1)[0 if is_measured else -1]], job, tick)
        if (cause := self._fault_of_project(run)) and not job.is_kept:
            self._go_bare(cause)
            return self.trial(job, tick, is_measured)
        failures = [*run.unloaded, *(found[0] for found in run.results.values() if found)]
        reasons = dict.fromkeys(filter(None, [run.broken, *(each.reason for each in failures)]))
        self.debug(f"tried {len(run.results)} tests, and {len(failures)} failed: {list(reasons)}")
        return run

    def _fault_of_project(self, run: Run) -> str | None:
        """Why no test starts, if that is not for any line of their own file."""
        failures = [found[0] for found in run.results.values() if found]
        is_elsewhere = bool(failures) and not any(each.at for each in failures)
        return _blames_project([run]) if is_elsewhere and not self._verifiers.bare else None

    def failing(self, drafts: list[Draft], exception: str = "") -> list[int]:
        """Which of these tests raise an exception, and are refused nothing on the way."""
        if not drafts or len(self._printable(drafts)) < len(drafts):
            return []
        try:
            member = self._ready(0, 1)[-1]
        except VerificationError:
            return []
        file = self.render(drafts, parametrize=False)
        (run,) = self._verifiers.run([member], _job(file, drafts), self._tick)
        reproduced = []
        for test, index in file.tests.items():
            failures = run.results.get(test, [])
            stages = [failure.stage for failure in failures]
            if stages in (["call"], ["check"]) and failures[0].reason.startswith(exception):
                reproduced.append(index)
            else:
                self.debug(f"dropped the finding {test}: {run.broken or stages or 'it passes'}")
        return sorted(reproduced)

    def _whole(self, drafts: Sequence[Draft]) -> RenderedFile:
        if self._older is None:
            return self.render(drafts)
        return self._older.joined(lambda beside: self.render(drafts, beside=beside))

    def _run(
        self, members: list[Verifier], file: RenderedFile, drafts: list[Draft], dry: bool = False
    ) -> list[Run]:
        """The results are those of the drafts alone."""
        job, older = _job(file, drafts, dry), self._older
        runs = self._verifiers.run(members, older.job(job) if older else job, self._tick)
        for run in runs if older else ():
            assert older is not None
            if upset := [test for test in older.passing if run.results.get(test)]:
                run.broken = run.broken or f"{upset[0]} fails beside the new tests"
            run.results = {test: found for test, found in run.results.items() if test in file.tests}
        return runs

    def _ready(self, hurry_after: float, wave: int) -> list[Verifier]:
        """The required verifiers, and the optional ones for as long as time allows."""
        verifiers = self._verifiers
        verifiers.grow(REQUIRED)
        while True:
            self._replace_failed()
            hurried = monotonic() > hurry_after
            awaited = verifiers.members[:REQUIRED] if hurried else verifiers.members
            if failure := next((each.failure for each in awaited[:REQUIRED] if each.failure), None):
                raise VerificationError(failure)
            if not any(member.is_starting for member in awaited):
                break
            verifiers.poll(POLL_SECONDS)
            self._tick()
        usable = awaited if wave else verifiers.members
        return [member for member in usable if not (member.failure or member.is_starting)]

    def _replace_failed(self) -> None:
        failures = [each.failure for each in self._verifiers.members[:REQUIRED] if each.failure]
        if failures and not self._verifiers.bare:
            self._go_bare(failures[0])

    def _go_bare(self, cause: str) -> None:
        self.debug(cause)
        self.bare_because = last_error(cause)
        self._verifiers.restart_bare()

    def _printable(self, drafts: list[Draft]) -> list[Draft]:
        """Halve the list around any draft that the printer cannot make into Python."""
        try:
            if drafts:
                self.render(drafts).text.encode("utf-8")
        except Exception as error:
            if len(drafts) == 1:
                self._warn(f"covsearch could not print {drafts[0].name}: {error!r}")
                return []
            middle = len(drafts) // 2
            return self._printable(drafts[:middle]) + self._printable(drafts[middle:])
        return drafts

    def _collectable(
        self, drafts: list[Draft], member: Verifier, deadline: float, whole_is_broken: bool = False
    ) -> list[Draft]:
        """Likewise around any that keeps the file from being imported, or fails an older test."""
        if self._older and monotonic() > deadline:
            return []
        if not whole_is_broken:
            if not self._run([member], self._whole(drafts), drafts, dry=not self._older)[0].broken:
                return drafts
        if len(drafts) == 1:
            self.debug(f"dropped {drafts[0].name}: the file does not work with it")
            return []
        middle = len(drafts) // 2
        first, second = (
            self._collectable(half, member, deadline) for half in (drafts[:middle], drafts[middle:])
        )
        if len(first) + len(second) == len(drafts):  # the halves work, but not together
            return max(first, second, key=len)
        return first + second

    def _repaired(
        self, drafts: list[Draft], file: RenderedFile, runs: list[Run], strict: bool
    ) -> list[Draft]:
        failures: dict[int, list[Failure]] = {}
        for run in runs:
            for test, index in file.tests.items():
                missing = [Failure("setup", None, "pytest did not run it")]
                failures.setdefault(index, []).extend(run.results.get(test, missing))
        repaired = [
            self._repair(draft, failures[index], file, strict) if failures.get(index) else draft
            for index, draft in enumerate(drafts)
        ]
        if repaired == drafts:
            raise VerificationError("a test fails that covsearch did not write")
        return [draft for draft in repaired if draft is not None]

    def _repair(
        self, draft: Draft, failures: list[Failure], file: RenderedFile, strict: bool
    ) -> Draft | None:
        if corrected := None if strict or self._verifiers.bare else _corrected(draft, failures):
            return corrected
        doomed: set[int] = set()
        message = draft.message
        for failure in failures:
            check = file.lines.get(failure.line or 0, (0, None))[1]
            if check is not None and 0 <= check < len(draft.checks) and not strict:
                doomed.add(check)
            elif check is not None and check >= 0 and draft.fallback:
                return draft._replace(checks=draft.fallback[-1:], fallback=(), is_clean=False)
            elif not strict and failure.stage == "match" and draft.message is not None:
                message = None
            else:
                self.debug(f"dropped {draft.name} ({failure.stage}): {failure.reason}")
                return None
        checks = tuple(check for index, check in enumerate(draft.checks) if index not in doomed)
        lines = file.text.split("\n")
        what = sorted({lines[each.line - 1].strip() if each.line else "match" for each in failures})
        self.debug(f"dropped from {draft.name}: {'; '.join(what)}")
        if not checks and draft.fallback:
            *parts, last = draft.fallback
            checks, is_clean = tuple(parts) or (last,), draft.is_clean and bool(parts)
            draft = draft._replace(fallback=(last,) * bool(parts), is_clean=is_clean)
        if not checks and draft.raises is None:
            self.debug(f"dropped {draft.name}: it has nothing left to check")
            return None
        self._dropped_checks += len(doomed)
        return draft._replace(checks=checks, message=message)


def _corrected(draft: Draft, failures: list[Failure]) -> Draft | None:
    """With the result that every run agrees on: a fixture of the project's may change a setting."""
    first = draft.checks[0] if draft.checks else nodes.NONE
    actuals = {failure.actual for failure in failures}
    if len(failures) < REQUIRED or len(actuals) > 1 or first.value != "==":
        return None
    (actual,), (place, expected) = actuals, first.children
    is_alike = expected.kind == nodes.CONST and type(actual) is type(expected.value)
    is_named = str(expected.value).lower() in draft.name.split("_")
    if not is_alike or is_named or actual == expected.value or os.sep in str(actual):
        return None
    check = nodes.with_children(first, (place, nodes.const(actual)))
    return draft._replace(checks=(check, *draft.checks[1:]))


def _run_seconds(tests: int) -> float:
    return RUN_SECONDS + RUN_SECONDS_PER_TEST * tests


def _job(file: RenderedFile, drafts: Sequence[Draft], dry: bool = False) -> Job:
    checks = [line for line, (_, check) in file.lines.items() if check is not None and check >= 0]
    rungs = {test: drafts[index].rung for test, index in file.tests.items()}
    unclean = [test for test, index in file.tests.items() if heading(drafts[index])]
    return Job(file.text, rungs, checks, dry, unclean=unclean)


def _blames_project(runs: list[Run]) -> str | None:
    """The reason, if no test even starts: then a fixture of the project's is at fault."""
    for run in runs:
        firsts = [failures[0] if failures else None for failures in run.results.values()]
        if all(first and first.stage in ("setup", "teardown") for first in firsts):
            return next((first.reason for first in firsts if first), "no test was collected")
    return None


def _in_the_way(runs: list[Run]) -> tuple[str, ...]:
    failures = (each for run in runs for found in run.results.values() for each in found)
    return next((tuple(each.in_the_way) for each in failures if each.in_the_way), ())


def unverified_message(cause: str, is_accepted: bool) -> str:
    said = (
        f"The project's own pytest cannot run in the sandbox ({cause}), so the tests were tried "
        "only without its conftest.py, settings and plugins, and may fail under them."
    )
    advice = "\nRun them yourself. If it needs a server or a program, add --accept-unverified."
    return said + advice * (not is_accepted)


def import_test(module: str) -> Draft:
    """It checks nothing, so is written only for a user who asks to reach a line of the import."""
    # Its package may hide it behind another thing of that name.
    loaded = nodes.call(nodes.ref("importlib", "import_module"), nodes.const(module))
    name = nodes.attr(loaded, "__name__")
    check = nodes.Node(nodes.OPERATOR, "==", (name, nodes.const(module)))
    return Draft("test_module_imports", nodes.case(()), (check,), mentions=())
