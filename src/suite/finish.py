"""From the archive to drafts: select, draft, and strengthen against mutants. Runs in a worker."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from random import Random
from time import monotonic
from typing import Protocol

from ..execution.executor import Executor
from ..execution.mutant_switch import MutantSwitch
from ..instrument import goals as kinds
from ..instrument.goals import mask_of
from ..search.link import Discovery
from ..subject.catalogue import Catalogue
from ..subject.references import is_name, literal
from ..testcase import nodes
from ..testcase.draft import Draft
from ..testcase.nodes import Node
from .drafting import Drafter, Test
from .hunting import Hunt
from .mutation import Analysis
from .ordering import in_source_order
from .score import Score
from .selection import Candidate, Choice, select
from .splitting import split

# Checking a test takes several traced runs: about this many plain ones, and this long besides.
RUNS_TO_CHECK = 14
SECONDS_TO_CHECK = 0.004
MAX_CONSTANTS = 8  # checked in a module that has nothing to call
FEWEST_SAMPLED = 20  # mutants; a score from fewer says nothing
CHECKPOINT_SECONDS = 2.0  # of the hunt's work that a mutant which kills the process can undo


class Progress(Protocol):
    def beat(self) -> None: ...

    def starting(self, index: int) -> None: ...


class Finish:
    def __init__(
        self,
        catalogue: Catalogue,
        executor: Executor,
        link: Progress,
        authored: Sequence[Node] = (),
        may_stub: bool = False,
    ) -> None:
        catalogue.subject.recorder.revive_all()
        self.drafter = Drafter(catalogue, executor, link.beat, authored, may_stub)
        self._catalogue, self._link = catalogue, link
        self._tests: list[Test] = []
        self._seconds: dict[int, float] = {}
        self._checking_seconds = 0.0

    def draft(
        self, choices: list[Choice], deadline: float, separately: bool
    ) -> Iterator[tuple[int, Draft]]:
        """Yields each as it is made, with its discovery, in case a later test ends the process."""
        drafter, waiting = self.drafter, list(choices)
        expected = SECONDS_TO_CHECK
        while waiting and monotonic() < deadline:
            # Shrinking gets only what checking will leave, going by how long it has taken so far.
            slowness = max(1, self._checking_seconds / expected)
            reserve = slowness * sum(map(self._time_to_check, waiting))
            share = (deadline - monotonic() - reserve) / len(waiting)
            if share < 0:  # some may not get their turn
                waiting.sort(key=lambda c: self._time_to_check(c) / c.required.bit_count())
            # Most tests need less than their share, so a slow one may borrow.
            until = monotonic() + share * min(2, len(waiting))
            choice = waiting.pop(0)
            expected += self._time_to_check(choice)
            self._link.starting(choice.candidate.number)
            case, rung = choice.candidate.discovery.case, choice.candidate.discovery.rung
            for test in self._tests_from(case, choice.required, rung, until, separately):
                if twin := next((t for t in self._tests if _is_same(t, test)), None):
                    twin.required |= test.required
                if separately or not twin:
                    self._tests.append(test)
                    yield choice.candidate.number, drafter.drafts([test])[0]
        self._link.starting(-1)

    def _tests_from(
        self, case: Node, required: int, rung: int, until: float, whole: bool
    ) -> list[Test]:
        drafter = self.drafter

        def shrink(part: Node, goals: int) -> Node:
            if monotonic() > until:
                return part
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

    def suite(self) -> list[Draft]:
        drafts = self.drafter.drafts(self._tests)
        return in_source_order(self._catalogue, drafts) or [self._import_test()]

    def _import_test(self) -> Draft:
        executor = self.drafter.executor
        kept = (each.name for each in executor.kept_readings)
        return _import_test(self._catalogue, {*executor.world.isolation.unsteady, *kept})

    def strengthen(self, lines: Collection[int] | None, deadline: float) -> Iterator[Score]:
        """Yields whenever `suite` is worth taking again. Only `lines` get mutants, if given."""
        if not self._tests or monotonic() > deadline:
            return
        board = MutantSwitch(self._catalogue.subject)
        mutants = [n for n, each in enumerate(board.mutants) if lines is None or each.line in lines]
        analysis = Analysis(self.drafter, board, mutants)
        with board.code(planted=True):
            analysis.examine(self._tests, Random(0), lambda: monotonic() < deadline)
            score = analysis.score(self._tests)
            if score.checked >= min(score.mutants, FEWEST_SAMPLED):
                yield score
            if score.checked < score.mutants:
                return
            saved = monotonic()
            for _ in Hunt(self.drafter, board, analysis, self._tests).run(deadline):
                if monotonic() > saved + CHECKPOINT_SECONDS:
                    yield analysis.score(self._tests)
                    saved = monotonic()
            for test in self._tests:
                analysis.prune(test)
            yield analysis.score(self._tests)

    def choose(
        self, discoveries: list[Discovery], skip: Collection[int], separately: bool
    ) -> list[Choice]:
        """Few tests for all the goals, or `separately`, each discovery for its own."""
        subject, candidates = self._catalogue.subject, []
        for number, discovery in enumerate(discoveries):
            if number not in skip:
                self._link.starting(number)
                run = self.drafter.run(discovery.case)
                self._seconds[number] = run.seconds
                if run.writable:
                    candidates.append(Candidate(number, discovery, run.mask))
        if separately:
            return [Choice(each, mask_of(each.discovery.goals)) for each in candidates]
        wanted = mask_of(goal for discovery in discoveries for goal in discovery.goals)
        operands = mask_of(i for i, g in enumerate(subject.goals.items) if g.kind == kinds.OPERAND)
        wanted &= ~subject.covered_at_import
        return select(candidates, wanted & ~operands, wanted & operands)

    def _time_to_check(self, choice: Choice) -> float:
        return SECONDS_TO_CHECK + RUNS_TO_CHECK * self._seconds[choice.candidate.number]


def _is_same(one: Test, other: Test) -> bool:
    # Nodes compare 1, 1.0 and True as equal; their text does not.
    return one.source == other.source and repr(one.source) == repr(other.source)


def _import_test(catalogue: Catalogue, unsteady: Collection[str]) -> Draft:
    """With nothing to call, what the module defines is what there is to check."""
    subject = catalogue.subject
    module = nodes.let("module", nodes.ref(subject.name))
    checks: list[Node] = []
    for name, value in vars(subject.module).items():
        if is_name(name) and name[0] != "_" and len(checks) < MAX_CONSTANTS and not callable(value):
            spelled = literal(value)
            if (
                spelled
                and name not in unsteady
                and spelled.kind != nodes.REF
                and "/" not in repr(spelled)
                and len(repr(spelled)) < 900
            ):
                operator = "is" if value is None or type(value) is bool else "=="
                checks.append(
                    Node(nodes.OPERATOR, operator, (nodes.attr(nodes.var("module"), name), spelled))
                )
    named = Node(
        nodes.OPERATOR,
        "==",
        (nodes.attr(nodes.var("module"), "__name__"), nodes.const(subject.name)),
    )
    return Draft("test_module_defines", nodes.case([module]), (*checks, named), mentions=())
