"""From the archive to drafts: select, draft, and strengthen against mutants. Runs in a worker."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator, Sequence
from functools import reduce
from itertools import chain, filterfalse, takewhile
from operator import or_
from random import Random
from time import monotonic
from typing import Protocol

from ..execution.executor import Executor
from ..execution.mutant_switch import MutantSwitch
from ..instrument import goals as kinds
from ..instrument.goals import mask_of
from ..search.link import Discovery, Finding, Seed
from ..search.observed.seen_types import MAX_WATCHED
from ..search.sites import classes_built
from ..subject.catalogue import Catalogue
from ..testcase.draft import Draft
from ..testcase.nodes import Node
from .choosing.constants import constant_tests
from .choosing.following import checks_a_value, clean_instead
from .choosing.normal_use import NormalUses
from .choosing.routes import Routes
from .choosing.selection import Candidate, Choice, select
from .choosing.sense import Sense
from .choosing.splitting import split
from .choosing.weeding import Flaws, is_odd, weed
from .drafting import Drafter, Test
from .findings.claims import upheld_claims
from .findings.faults import findings_for
from .findings.laws import broken_laws
from .mutants.analysis import Analysis
from .mutants.hunting import Hunt
from .ordering import in_source_order
from .score import Score

# Checking a test takes several traced runs: about this many plain ones, and this long besides.
RUNS_TO_CHECK = 14
SECONDS_TO_CHECK = 0.004
ROUTES_FACTOR = 2.2  # of the time for normal use, since requests are most of such a suite
LEARNING_SHARE = 0.25  # of that time too, for seeing which types the project's examples pass
FEWEST_SAMPLED = 20  # mutants; a score from fewer says nothing
EXAMINING_SHARE = 0.65  # of the time for mutants
WEEDING_SECONDS = 0.3  # past the deadline, since the hunt takes all that there is
CHECKPOINT_SECONDS = 2.0  # of the hunt's work that a mutant which kills the process can undo


class Progress(Protocol):
    def beat(self) -> None: ...

    def starting(self, index: int) -> None: ...


class Finish:
    """Turns an archive into a suite: `choose`, `draft`, `findings`, then `strengthen`.

    `suite` may be taken after any of those, so whatever is done by a deadline is written.
    """

    def __init__(
        self,
        catalogue: Catalogue,
        executor: Executor,
        link: Progress,
        authored: Sequence[Node] = (),
        may_stub: bool = False,
        claims: Sequence[Seed] = (),
    ) -> None:
        catalogue.subject.recorder.revive_all()
        self.drafter = Drafter(catalogue, executor, link.beat, authored, may_stub)
        self._catalogue, self._link = catalogue, link
        self._claims = claims
        self._tests: list[Test] = []
        self._candidates: list[Candidate] = []
        self._seconds: dict[int, float] = {}
        self._checking_seconds = 0.0
        self._is_for_owners = False  # and not for another command, which wants what they reach
        self._routes: Routes | None = None

    def draft(
        self, choices: list[Choice], deadline: float, separately: bool
    ) -> Iterator[tuple[int, Draft]]:
        """Yields each as it is made, with its discovery, in case a later test ends the process."""
        drafter, waiting = self.drafter, list(choices)
        expected = SECONDS_TO_CHECK
        yield from ((-1, draft) for draft in drafter.drafts(self._tests))
        still_to_check = sum(map(self._time_to_check, waiting))
        is_sorted = False
        while waiting and monotonic() < deadline:
            # Shrinking gets only what checking will leave, going by how long it has taken so far.
            slowness = max(1, self._checking_seconds / expected)
            reserve = slowness * still_to_check
            share = (deadline - monotonic() - reserve) / len(waiting)
            if share < 0 and not is_sorted:  # some may not get their turn
                is_sorted = True
                waiting.sort(key=lambda c: self._time_to_check(c) / c.required.bit_count())
            # Most tests need less than their share, so a slow one may borrow.
            until = monotonic() + share * min(2, len(waiting))
            choice = waiting.pop(0)
            expected += self._time_to_check(choice)
            still_to_check -= self._time_to_check(choice)
            self._link.starting(choice.candidate.number)
            case, rung = choice.candidate.discovery.case, choice.candidate.discovery.rung
            for test in self._tests_from(case, choice.required, rung, until, separately):
                if twin := test.twin_in(self._tests):
                    twin.required |= test.required
                if separately or not twin:
                    self._tests.append(test)
                    yield choice.candidate.number, drafter.drafts([test])[0]
        self._link.starting(-1)
        if not separately:
            for refusal in self._routes.refusals(deadline) if self._routes else ():
                self._tests[:] = [each for each in self._tests if not refusal.twin_in([each])]
                self._tests.append(refusal)
            self._with_better_checks(deadline)
            if self._is_for_owners:
                self._tests[:] = filterfalse(Sense(drafter, self._tests).is_lacking_in, self._tests)
            weed(drafter, self._tests, lambda test, flaws: any(flaws))

    def _tests_from(
        self, case: Node, required: int, rung: int, until: float, whole: bool
    ) -> list[Test]:
        drafter = self.drafter

        def shrink(part: Node, goals: int) -> Node:
            return drafter.shrink(part, drafter.keeping_goals(part, goals), until)

        def describe(part: Node, goals: int) -> Test | None:
            began = monotonic()
            test = drafter.describe(part, goals, rung)
            self._checking_seconds += monotonic() - began
            return test

        shrunk = shrink(case, required)
        parts = [] if whole or monotonic() > until else split(drafter, shrunk, required)
        if parts and parts != [(shrunk, required)]:
            tests = [describe(shrink(*part), part[1]) for part in parts]
            if all(tests):
                return list(filter(None, tests))
        # What shrinking took away may have been all that there was to check.
        test = describe(shrunk, required) or (shrunk != case and describe(case, required))
        return [test] if test else []

    def _with_better_checks(self, deadline: float) -> None:
        """Replaces each test that checks no value, or drops it if the clean ones do its job."""
        for test in [test for test in self._tests if not checks_a_value(test)]:
            clean = filter(checks_a_value, self._tests)
            covering = [
                t for t in clean if t.rank.grade <= test.rank.grade and t.mask & test.required
            ]
            if test.required and not test.required & ~reduce(or_, (t.mask for t in covering), 0):
                for other in covering:
                    other.required |= other.mask & test.required
                self._tests.remove(test)
            elif monotonic() < deadline:
                rivals = [c.discovery.case for c in self._candidates if not test.required & ~c.mask]
                if better := clean_instead(self.drafter, test, rivals, deadline):
                    self._tests[self._tests.index(test)] = better
                    if twin := better.twin_in(self._tests):
                        twin.required |= better.required
                        self._tests.remove(better)

    def findings(self, found: list[Finding], deadline: float) -> Iterator[Finding]:
        """A result that looks like a bug is a finding, and no test goes on expecting it."""
        lines: set[tuple[int, str]] = set()
        laws = takewhile(
            lambda _: monotonic() < deadline, broken_laws(self.drafter, self._tests[:])
        )
        crashes, claims = (
            findings_for(self.drafter, found, deadline),
            upheld_claims(self.drafter, self._claims, deadline),
        )
        for finding in chain(crashes, claims, filter(None, laws)):
            if (finding.line, finding.exception) not in lines:
                lines.add((finding.line, finding.exception))
                steps = _steps(finding.case)
                self._tests[:] = [test for test in self._tests if _steps(test.source) != steps]
                yield finding

    def suite(self) -> list[Draft]:
        pairs = zip(self.drafter.drafts(self._tests), self._tests, strict=True)
        drafts = [draft._replace(is_odd=is_odd(self.drafter, test)) for draft, test in pairs]
        return in_source_order(self._catalogue, drafts) or self._constant_tests()

    def _constant_tests(self) -> list[Draft]:
        executor = self.drafter.executor
        kept = (each.name for each in executor.kept_readings)
        unsteady = {*executor.world.isolation.unsteady, *kept}
        return constant_tests(self._catalogue.subject, unsteady)

    def strengthen(
        self,
        lines: Collection[int] | None,
        killed: Collection[int],
        deadline: float,
        most_turns: int | None,
    ) -> Iterator[Score]:
        """Yields whenever `suite` is worth taking again. Only `lines` get mutants, if given.

        Those that other tests have `killed` are left out.
        """
        if not self._tests or monotonic() > deadline:
            return
        board = MutantSwitch(self._catalogue.subject)
        mutants = [n for n, each in enumerate(board.mutants) if lines is None or each.line in lines]
        analysis = Analysis(self.drafter, board, (n for n in mutants if n not in killed))
        with board.code(planted=True):
            # Where there are too many to examine, a fair sample leaves time to act on it.
            until = monotonic() + EXAMINING_SHARE * (deadline - monotonic())
            analysis.examine(self._tests, Random(0), lambda: monotonic() < until)
            first = analysis.score(self._tests)
            if first.checked < min(first.mutants, FEWEST_SAMPLED):
                return
            yield first

            def score() -> Score:
                """A sample that the hunt has worked on says nothing of the rest."""
                now = analysis.score(self._tests)
                return now if now.checked == now.mutants else now._replace(killed=first.killed)

            saved = monotonic()
            hunt = Hunt(self.drafter, board, analysis, self._tests)
            for _ in hunt.run(deadline, most_turns):
                if monotonic() > saved + CHECKPOINT_SECONDS:
                    yield score()
                    saved = monotonic()

            def is_replaced(test: Test, flaws: Flaws) -> bool:
                if monotonic() > deadline + WEEDING_SECONDS:
                    return False
                may_matter = first.checked < first.mutants or test.edge
                return (any(flaws) or not may_matter) and analysis.hand_over(test, self._tests)

            weed(self.drafter, self._tests, is_replaced)
            for test in self._tests:
                analysis.prune(test)
            yield score()

    def choose(
        self,
        discoveries: list[Discovery],
        skip: Collection[int],
        separately: bool,
        for_normal_use: float = 0.0,
    ) -> list[Choice]:
        """Few tests for all the goals, or `separately`, each discovery for its own.

        Tests of normal use come first, for that many seconds, and the rest fill in around them.
        """
        subject, candidates = self._catalogue.subject, []
        self._is_for_owners = bool(for_normal_use)
        self.drafter.confirmed.update(*(classes_built(each.case) for each in discoveries))
        is_learning = self._is_for_owners and bool(self._catalogue.annotations.records)
        if is_learning and len(discoveries) not in skip:
            self._link.starting(len(discoveries))
            until = monotonic() + LEARNING_SHARE * for_normal_use
            for case in self.drafter.examples.cases[:MAX_WATCHED]:
                if monotonic() < until:
                    self.drafter.watch(case, is_authored=True)
        for number, discovery in enumerate(discoveries):
            if number not in skip:
                self._link.starting(number)
                run = self.drafter.run(discovery.case)
                self._seconds[number] = run.seconds
                if is_learning and discovery.finishes and run.seconds < SECONDS_TO_CHECK:
                    self.drafter.watch(discovery.case)
                if run.writable:
                    candidates.append(Candidate(number, discovery, run.mask))
        self._candidates = candidates
        if separately:
            return [Choice(each, mask_of(each.discovery.goals)) for each in candidates]
        wanted = mask_of(goal for discovery in discoveries for goal in discovery.goals)
        operands = mask_of(i for i, g in enumerate(subject.goals.items) if g.kind == kinds.OPERAND)
        wanted &= ~subject.covered_at_import
        # The two arms of `a if test else b` are as different as those of a statement.
        choices = {
            (p.test.lineno, ast.unparse(p.test))
            for p in ast.walk(subject.tree)
            if isinstance(p, ast.IfExp)
        }
        operands &= ~mask_of(
            i for i, g in enumerate(subject.goals.items) if (g.line, g.text) in choices
        )
        if for_normal_use and len(discoveries) not in skip:
            self._link.starting(len(discoveries))
            until = monotonic() + for_normal_use
            clean = [each.discovery.case for each in candidates if not each.discovery.rank.smell]
            self._routes = Routes(self.drafter, clean)
            self._tests += self._routes.successes(monotonic() + ROUTES_FACTOR * for_normal_use)
            uses = NormalUses(self.drafter, candidates, self._tests)
            self._tests += uses.tests(wanted, max(until, monotonic() + for_normal_use / 4))
        for test in self._tests:
            wanted &= ~test.mask
        return select(candidates, wanted & ~operands, wanted & operands)

    def _time_to_check(self, choice: Choice) -> float:
        return SECONDS_TO_CHECK + RUNS_TO_CHECK * self._seconds[choice.candidate.number]


def _steps(case: Node) -> list[tuple[Node, ...]]:
    """Without the names that they bind."""
    return [part.children for part in case.parts]
