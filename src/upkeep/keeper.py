"""Takes a module's test file through a run: rerun it, accept changes, add tests, and save it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence, Set
from pathlib import Path
from typing import NamedTuple

from ..common import output
from ..instrument.goals import Goals, mask_of
from ..testcase.draft import Draft, Restore
from ..testcase.write.testfile import Beside, RenderedFile, heading
from ..verify.measure import Figures, unreached
from ..verify.messages import SKIPPED, Failure, Job, function_of, owner_of
from ..verify.verification import Verification, Verified
from ..verify.verifiers import Run
from . import record
from .changes import SET_UP, Change, changes_in, conflicting, unloaded
from .editing import applied, laid_out, without
from .first_release import with_origin
from .joining import MAX_RENAMINGS, clashes, joined
from .moving import freed, had_guard, moved
from .pruning import cut_of, pruned
from .saved import Unusable, content_of, encoded, parsed
from .suite_file import SuiteFile

MAX_ROUNDS = 8  # of --update. A fixture shows one missing name a round, and a test takes two


class Upkeep(NamedTuple):
    changes: Sequence[Change] = ()  # that the file fails on
    accepted: Sequence[Change] = ()
    added: Sequence[str] = ()
    replaced: Sequence[str] = ()  # unclean tests that gave way


class Keeper:
    def __init__(
        self,
        path: Path,
        verification: Verification,
        source: str,
        tick: Callable[[], None],
        committed: Iterable[str],
    ) -> None:
        self.path = path
        self._verification, self._source, self._tick = verification, source, tick
        self._content = content_of(path)
        self.file = self._as_read = with_origin(parsed(self._content), committed)
        self.first_text = self.file.text
        self.suite: Verified | None = None  # the file's latest run
        self.passing: set[str] = set()
        self.deadly: list[str] = []  # tests that end their process
        self.changes: list[Change] = []
        self.accepted: list[Change] = []
        self.unchecked: list[str] = []  # the owner's tests that the sandbox got in the way of
        self.freed: list[str] = []  # those that a guard which is new to their file would fail
        self.added: list[str] = []
        self.replaced: list[str] = []

    @property
    def is_stale(self) -> bool:
        """Whether someone has changed the file since it was read."""
        return content_of(self.path) != self._content

    def review(self, update: bool) -> None:
        """Run the tests that the file has, and with `update`, accept how they fail."""
        if self.file.text and not self.file.is_guarded:
            self._move_to_shared_guard()
        elif self.file.tests:
            self._rerun()
        mended: set[str] = set()
        for _ in range(MAX_ROUNDS if update else 0):
            if not self._accept(mended):
                break
            self._rerun(everywhere=mended)

    def declined(self, goals: Goals) -> set[int]:
        """The goals of the tests that the owner has deleted or taken over."""
        marks, lines = {entry.mark for entry in self.file.taken_over}, self._source.split("\n")
        marked = enumerate(goals.items) if marks else ()
        return {number for number, goal in marked if record.mark_of(goal, lines) in marks}

    def worth_adding(
        self,
        drafts: Sequence[Draft],
        missed: Set[int],
        unclean: Set[int],
        declined: Set[int],
        killers: Sequence[Draft] | None,
    ) -> list[Draft]:
        """Those that reach a missed goal, and clean ones that reach an unclean one or kill.

        `killers` is None if there are no authored tests, and then a new file gets every draft.
        """
        present = {record.name_key(name) for name in self.file.units}
        deleted = {entry.name for entry in self.file.taken_over} - present
        new, cleaner, refused = map(mask_of, (missed, unclean, declined))
        return [
            draft
            for draft in drafts
            if record.name_key(draft.name) not in deleted and not draft.reached & refused
            if (killers is None and not self.suite)
            or draft.reached & new
            or (not heading(draft) and (draft.reached & cleaner or draft in (killers or ())))
        ]

    def add(self, drafts: list[Draft], goals: Goals, deadline: float) -> Verified:
        """Returns the file's run, with those of the drafts that pass in it."""
        before, is_new = self.suite, not self.file.text
        if before and not drafts:
            return before
        suite = self._verification.verify(drafts, deadline, self._tick, None if is_new else self)
        if not suite.written:
            return before or suite
        marks = record.marks_for(suite.written, goals, self._source.split("\n"))
        self.file = self.file.recorded(suite.text, marks)
        self.added += suite.written
        killed = suite.killed + (before.killed if before else 0)
        self.suite = suite._replace(text=self.file.text, killed=killed)
        self.passing = self.passing.union(suite.written)
        if before:
            self._give_way(_needed(before) - _needed(suite))
        return self.suite

    @property
    def outcome(self) -> Upkeep:
        return Upkeep(self.changes, self.accepted, self.added, self.replaced)

    def protected(
        self, file: SuiteFile, has_untraced: bool, restores: tuple[Restore, ...] = ()
    ) -> SuiteFile:
        """The file with the guard, and with what isolates its tests."""

        def render(beside: Beside) -> RenderedFile:
            wanted = beside._replace(has_untraced=has_untraced, restores=restores)
            return self._verification.render([], beside=wanted)

        return SuiteFile((self.joined(render, file) if file.text else render(Beside())).text)

    def admit(self, text: str, runs: Sequence[Run]) -> None:
        """Go on with this text, whose new tests have an author and have passed in those runs."""
        first, known = runs[0], {*self.passing, *self.unchecked} - {*self.added}
        assert first.figures is not None
        self.file = self.file.recorded(text, dict.fromkeys(SuiteFile(text).units, record.AUTHORED))
        self.passing = {test for test, failures in first.results.items() if not failures}
        self.added = [test for test in first.results if test in self.passing and test not in known]
        self.suite = Verified(self.file.text, len(first.results), first.figures, len(runs), 0, 0)

    def save(self) -> bool:
        """Returns whether there was anything to write."""
        if self.file.is_guarded:
            output.place_guard(self.path.parent, self.file.text)
        if self.file.text == self._as_read.text:
            return False
        content = encoded(self.file.text, self._content or self._verification.formatter.line_end)
        output.write_atomically(self.path, content)
        self._content, self._as_read = content, self.file
        return True

    def joined(
        self, render: Callable[[Beside], RenderedFile], file: SuiteFile | None = None
    ) -> RenderedFile:
        old, formatter = file or self.file, self._verification.formatter
        beside = Beside(frozenset(), frozenset(old.definitions))
        for _ in range(MAX_RENAMINGS):
            new = SuiteFile(render(beside).text)
            if not (clashing := clashes(old, new)):
                break
            beside = beside._replace(reserved=beside.reserved | clashing)
        return render(beside._replace(into=lambda text: joined(old, SuiteFile(text), formatter)))

    def job(self, new: Job) -> Job:
        old = SuiteFile(new.text).job()
        others = [name for name in old.others if name in self.file.definitions]
        unclean = [*(name for name in old.unclean if owner_of(name) in others), *new.unclean]
        rungs = old.rungs | new.rungs
        return new._replace(
            has_authored=bool(self.file.authored),
            rungs=rungs,
            unclean=unclean,
            others=others,
            skipped=self.deadly,
            is_kept=True,
        )

    def _rerun(self, everywhere: Collection[str] = ()) -> None:
        """The tests named have new expectations, which must also hold on another day."""
        file, job = self.file, self.file.job()
        functions = set(map(owner_of, everywhere))
        job = job._replace(others=[name for name in job.others if name not in functions])
        runs = self._verification.rerun(job, self._tick, is_thorough=bool(everywhere))
        first = runs[0]
        if first.broken or first.figures is None:
            raise Unusable(f"pytest cannot run it: {first.broken}")
        ends = (
            test for test, found in first.results.items() if found and found[-1].stage == "process"
        )
        self.deadly = list(ends)
        if self.deadly:
            again = self._verification.trial(job._replace(skipped=self.deadly), self._tick)
            first.figures = again.figures or first.figures
        failures: dict[str, list[Failure]] = {}
        self.passing, self.unchecked = set(), []
        for test, found in first.results.items():
            unit = file.unit_of(test)
            elsewhere = (run.results.get(test, []) for run in runs if unit in everywhere)
            found = found or next(filter(None, elsewhere), [])
            stages = {failure.stage for failure in found}
            if not found:
                self.passing.add(test)
            elif (
                unit not in file.ours
                and function_of(test) not in file.authored
                and stages & {"refusal", "process"}
            ):
                self.unchecked.append(test)
            elif SKIPPED not in stages:
                failures.setdefault(unit if unit in file.ours else test, found)
        for failure in first.unloaded:
            failures |= unloaded(file, failure)
        self.changes = list(changes_in(file, failures, self._source))
        figures: Figures = first.figures if first.results else unreached(first.figures)
        self.suite = Verified(file.text, len(first.results), figures, len(runs), 0, 0)

    def _accept(self, mended: set[str]) -> bool:
        """One round. A test that was mended before, and still fails, goes."""
        file, ours = self.file, [change for change in self.changes if not change.is_owners]
        if fixtures := [change for change in ours if change.cause == SET_UP]:
            self.accepted += fixtures
            self.file = file.recorded(applied(file.text, {c.edits[0] for c in fixtures}))
            return True
        doomed = {c.test for c in ours if not c.edits or c.test in mended}
        while more := set(conflicting(file, [c for c in ours if c.test not in doomed])):
            doomed |= more
        parts = {c.test: c.rows for c in ours if function_of(c.test) in file.authored}
        units = {
            test: file.part_of(test, parts[test]) if test in parts else file.units[test]
            for test in doomed
        }
        kept = {
            test
            for test, unit in units.items()
            if unit and not unit.given and file.is_commented(unit)
        }
        self.changes = [c._replace(is_owners=c.is_owners or c.test in kept) for c in self.changes]
        ours = [c._replace(edits=()) if c.test in doomed else c for c in ours if c.test not in kept]
        if not ours:
            return False
        earlier = [
            c._replace(edits=()) if (c.renamed or c.test) in doomed else c for c in self.accepted
        ]
        self.accepted = earlier + [change for change in ours if change.test not in mended]
        renamed = {c.test: c.renamed for c in ours if c.edits and c.renamed}
        text = applied(file.text, {edit for change in ours for edit in change.edits})
        text = laid_out(file, text, self._verification.formatter)
        file = file.recorded(text, renamed=renamed)
        if cuts := [cut_of(file, test, parts[test]) for test in doomed - kept if test in parts]:
            file = file.recorded(pruned(file, cuts, file.owners_names))
        gone = doomed - kept - parts.keys()
        self.file = file.recorded(without(file, gone)) if gone else file
        mended.update(renamed.get(c.test, c.test) for c in ours if c.edits)
        return True

    def _move_to_shared_guard(self) -> None:
        """If the file had none, our tests that it refuses go, and the owner's are freed of it."""
        old, verification = self.file, self._verification
        if is_unguarded := not had_guard(old):
            self._rerun()
        passed, failed = {*self.passing, *self.unchecked}, {c.test for c in self.changes}
        self.file = old.recorded(moved(old, verification.module))
        has_untraced = is_unguarded and not old.has_owners_tests
        self.file = self.file.recorded(self.protected(self.file, has_untraced).text)
        self._rerun()
        if not is_unguarded:
            return
        upset = {owner_of(test) for test in passed - self.passing}
        self.freed = sorted(name for name in upset if not self.file.is_wholly_ours(name))
        harmful = [
            change._replace(edits=())
            for change in self.changes
            if not (change.is_owners or owner_of(change.test) in self.freed)
            if change.test not in failed or change.is_refusal
        ]
        if self.freed or harmful:
            self.accepted += harmful
            self.file = self.file.recorded(freed(self.file, self.freed))
            self.file = self.file.recorded(without(self.file, {c.test for c in harmful}))
            self._rerun()

    def _give_way(self, spent: set[str]) -> None:
        file, suite = self.file, self.suite
        names = {
            n
            for n in spent & self.passing & file.ours.keys()
            if not file.is_commented(file.units[n])
        }
        if names and suite:
            self.file = file.recorded(without(file, names))
            self.replaced += sorted(names.difference(self.added))
            self.added = [name for name in self.added if name not in names]
            self._rerun()
            assert self.suite is not None
            kept = self.suite
            self.suite = suite._replace(text=kept.text, tests=kept.tests, figures=kept.figures)


def _needed(suite: Verified | None) -> set[str]:
    """The unclean tests that reach something which no clean one does."""
    return set(suite.figures.get("needed", ())) if suite else set()
