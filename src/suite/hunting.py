"""Searches near the suite's tests for inputs on which a surviving mutant behaves differently."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from random import Random
from time import monotonic

from ..execution import outcome
from ..execution.executor import FUEL, PLAIN, TRACED
from ..execution.mutant_switch import MutantSwitch
from ..instrument.goals import LINE, Goal
from ..search.clues import comparisons
from ..search.context import safely
from ..search.editor import Clue, Editor
from ..search.inputs.values import Values
from ..search.operators import mutations
from ..search.sites import View
from ..testcase.nodes import Node, walk
from . import plausible, settling
from .drafting import Drafter, Test
from .mutation import Analysis
from .observing.scene import PRIVATE

TRIES_PER_MUTANT = 60  # many survivors are equivalent, and nothing will ever kill them
MUTANTS_PER_INPUT = 4  # a new input is also tried on a few others that it passes
SHRINKING_ATTEMPTS = 40  # it is one edit away from a test that is shrunk already
TIDYING_ATTEMPTS = 20  # of one that may replace its parent, and so needs nearly all of its parts
# New tests add no coverage, so a reader will put up with only so many.
NEW_TEST_SHARE, LEAST_NEW_TESTS = 0.6, 8
NEARBY_LINES = 3
_EDITS = (
    *(mutations.nudge,) * 4,
    *(mutations.replace_value,) * 3,
    mutations.add_argument,
)

_Behaviour = tuple[object, ...]


class Hunt:
    """Changes `tests` in place. Use it while the switchboard's planted code is in place."""

    def __init__(
        self, drafter: Drafter, board: MutantSwitch, analysis: Analysis, tests: list[Test]
    ) -> None:
        self._drafter, self._board, self._analysis, self._tests = drafter, board, analysis, tests
        self._rng = Random(0)
        self._values = Values(drafter.catalogue, self._rng)
        self._room = max(LEAST_NEW_TESTS, int(NEW_TEST_SHARE * len(tests)))
        self._tries: Counter[int] = Counter()
        self._editors: dict[Test, tuple[Editor, list[Clue]]] = {}
        for test in tests:
            self._values.remember(View(test.source, drafter.catalogue), len(test.source.children))

    def run(self, deadline: float) -> Iterator[None]:
        """Yields after each change to the tests."""
        analysis = self._analysis
        while wanted := [m for m in analysis.survivors if self._tries[m] < TRIES_PER_MUTANT]:
            for mutant in wanted:
                if monotonic() > deadline:
                    return
                parents = [test for test in self._tests if mutant in analysis.reached_by(test)]
                self._tries[mutant] += 1 if parents else TRIES_PER_MUTANT
                if parents and mutant in analysis.survivors:
                    if self._try(mutant, self._rng.choice(parents), deadline):
                        yield

    def _try(self, mutant: int, parent: Test, deadline: float) -> bool:
        drafter = self._drafter
        case = safely(self._variant, parent, self._board.mutants[mutant].line)
        if case is None or drafter.ranking.rank(case)[:3] > parent.rank[:3]:
            return False
        if self._misfits(case) > self._misfits(parent.source):
            return False
        victim = self._victim(case, mutant)
        if victim is None:
            return False

        def holds(smaller: Node) -> bool:
            with self._board.code(planted=True):
                return self._victim(smaller, victim, alone=True) is not None

        def does_both(smaller: Node) -> bool:
            return not parent.required & ~drafter.run(smaller).mask and holds(smaller)

        settled = set(walk(parent.source))
        with self._board.code(planted=False):
            if not parent.required & ~drafter.run(case).mask:
                plain = drafter.shrink(case, does_both, deadline, TIDYING_ATTEMPTS, settled)
                test = self._described(plain, parent, parent.required)
                with self._board.code(planted=True):
                    if test is not None and self._replaces(parent, test):
                        return True
            if self._room <= 0:
                return False
            case = drafter.shrink(case, holds, deadline, SHRINKING_ATTEMPTS, settled)
            test = self._described(case, parent, 0)
        if test is None or not self._claim_survivors(test):
            self._tries[victim] += TRIES_PER_MUTANT // 4  # no acceptable test shows its effect
            return False
        self._room -= 1
        self._tests.append(test)
        return True

    def _misfits(self, case: Node) -> int:
        return len(self._drafter.retyper.misfits(View(case, self._drafter.catalogue, meant=True)))

    def _described(self, case: Node, parent: Test, required: int) -> Test | None:
        """A mutant is not worth a test that its owner would frown at."""
        odd = partial(plausible.oddities, examples=self._drafter.examples)
        if odd(case) > odd(parent.source):
            return None
        return self._drafter.describe(case, required, parent.draft.rung)

    def _replaces(self, parent: Test, test: Test) -> bool:
        """A stronger test in place of its parent leaves the suite as short as it was."""
        analysis = self._analysis
        if parent.is_normal_use:
            return False
        if test.error is not parent.error or not parent.killed <= analysis.reached_by(test):
            return False
        if not all(analysis.kill(mutant, [test]) for mutant in sorted(parent.killed)):
            return False
        if not self._claim_survivors(test):
            return False
        self._tests[self._tests.index(parent)] = test
        return True

    def _claim_survivors(self, test: Test) -> bool:
        analysis = self._analysis
        reached, before = analysis.reached_by(test), len(analysis.survivors)
        analysis.survivors[:] = [
            m for m in analysis.survivors if not (m in reached and analysis.kill(m, [test]))
        ]
        return len(analysis.survivors) < before

    def _variant(self, parent: Test, line: int) -> Node | None:
        catalogue, rng = self._drafter.catalogue, self._rng
        scope = catalogue.scope_at(line)
        self._values.rung, self._values.near = parent.rank[2], catalogue.facts(scope).constants
        editor, clues = self._editor(parent)
        goal = Goal(LINE, line, line, scope, text=catalogue.source_line(line))
        near = [clue for clue in clues if 0 <= line - clue.line <= NEARBY_LINES]
        # Another call belongs in a test only if it works on the same object.
        edits = (*_EDITS, mutations.add_step) if editor.view.classes else _EDITS
        edit: Callable[[], Node | None] = partial(rng.choice(edits), editor, goal)
        case = rng.choice(near).edit() if near and rng.random() < 0.4 else edit()
        if case is not None and rng.random() < 0.25:
            again = Editor(self._values, View(case, catalogue, meant=True))
            case = rng.choice(_EDITS)(again, goal) or case
        return case

    def _editor(self, test: Test) -> tuple[Editor, list[Clue]]:
        if test not in self._editors:
            case = settling.unshared(test.source)
            with self._board.code(planted=False):
                trace = self._drafter.run(case, TRACED).trace
            editor = Editor(self._values, View(case, self._drafter.catalogue, meant=True), trace)
            self._editors[test] = editor, list(comparisons.clues(editor))
        return self._editors[test]

    def _victim(self, case: Node, mutant: int, alone: bool = False) -> int | None:
        """A survivor that the case tells from the original: `mutant`, if possible."""
        reached = self._board.record()
        run = self._drafter.run(case, PLAIN, FUEL)
        self._board.record()
        if run.verdict > outcome.RAISED or mutant not in reached:
            return None
        if run.step < len(case.children) - 1:
            return None
        case = settling.with_drives(case, run)
        result = settling.result_name(case)
        case, _ = settling.with_named_arguments(case, self._drafter.catalogue)
        others = [m for m in self._analysis.survivors if m in reached and m != mutant and not alone]
        others = self._rng.sample(others, min(len(others), MUTANTS_PER_INPUT - 1))
        ending, keys = self._behaviour(case, result)
        for candidate in (mutant, *others):
            self._board.switch_on(candidate)
            other_ending, other_keys = self._behaviour(case, result)
            self._board.record()
            if other_ending != ending or keys - other_keys:
                return candidate
        return None

    def _behaviour(self, case: Node, result: str | None) -> tuple[_Behaviour, set[str]]:
        run, seen, message = self._drafter.checker.glance(case, result, FUEL)
        return (type(run.error), message), {o.key for o in seen if o.strength < PRIVATE}
