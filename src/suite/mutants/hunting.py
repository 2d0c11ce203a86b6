"""Tries inputs near the suite's tests, and keeps those on which a surviving mutant differs."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice, zip_longest
from random import Random
from time import monotonic
from typing import NamedTuple

from ...execution import outcome
from ...execution.executor import FUEL, TIMEOUT
from ...execution.mutant_switch import MutantSwitch
from ...search.sites import View
from ...testcase.nodes import PATCH, Node, replace, walk
from ..choosing.sense import Sense
from ..choosing.weeding import flaws_of
from ..drafting import Drafter, Test
from ..simplifying import settling
from .analysis import LEAST_TIMEOUT, Analysis
from .nearby_inputs import Lure, Lures
from .quick_looks import Glimpser

TRIES_PER_MUTANT = 160  # many survivors are equivalent, and nothing will ever kill them
LEAST_TRIES = 12_000  # in all; where few survive, each can have more
MAX_LETDOWNS = 4  # inputs on which a mutant differed, but that made no acceptable test
# Survivors are switched on in groups, since most change nothing; a group that does is taken apart.
GROUP_SIZE, MAX_GROUPS = 10, 3
MAX_PARENTS = 12  # for one mutant
SHRINKING_ATTEMPTS = 40  # it is a few edits away from a test that is shrunk already
# New tests add no coverage, so a reader will put up with only so many.
NEW_TEST_SHARE, LEAST_NEW_TESTS = 0.8, 12
MAX_TESTS_PER_LINE = 3  # or one table or pattern would take all the room. Comparisons go on


class _Trial(NamedTuple):
    """An input in the form that is observed, and what the original does with it."""

    case: Node
    result: str | None
    is_plain: bool
    seen: object
    reached: set[int]


class Hunt:
    """Changes `tests` in place. Use it while the switch's planted code is in place."""

    def __init__(
        self, drafter: Drafter, board: MutantSwitch, analysis: Analysis, tests: list[Test]
    ) -> None:
        self._is_nonsense = Sense(drafter, tests).is_lacking_in
        self._drafter, self._board, self._analysis, self._tests = drafter, board, analysis, tests
        self._rng, self._glimpser = Random(0), Glimpser(drafter)
        self._lures = Lures(drafter, board, tests)
        self._room = max(LEAST_NEW_TESTS, int(NEW_TEST_SHARE * len(tests)))
        self._letdowns: Counter[int] = Counter()
        self._chances: Counter[int] = Counter()
        self._tests_by_line: Counter[int] = Counter()
        self._parents: dict[int, list[Lure]] = {mutant: [] for mutant in analysis.survivors}
        self._routes: set[int] = set()  # by hash, as the sets themselves take a megabyte a second
        # A test passes its flaws on to those that come from it, so it serves for want of others.
        flaws = {test: flaws_of(drafter, test) for test in tests}
        self._homes = [t for t in tests if t.is_normal_use or not any(flaws[t])] or tests[:]
        self._homes.sort(key=lambda test: (not test.is_normal_use, test.error is not None))
        for test in self._homes:
            self._keep_as_parent(Lure(test.source, test), analysis.reached_by(test))
        orphans = {mutant for mutant, parents in self._parents.items() if not parents}
        for test in (each for each in tests if each.draft.is_clean and each not in self._homes):
            self._keep_as_parent(Lure(test.source, test), analysis.reached_by(test) & orphans)
        self._wanted = {mutant for mutant, parents in self._parents.items() if parents}

    def run(self, deadline: float, most_turns: int | None = None) -> Iterator[None]:
        """Yields after each change to the tests."""
        for turn in islice(zip_longest(self._swept(), self._aimed()), most_turns):
            for lure in filter(None, turn):
                if monotonic() > deadline or not (self._wanted and self._room):
                    return
                if self._try(lure, deadline):
                    yield

    def _swept(self) -> Iterator[Lure]:
        for test in self._homes:
            for lure in self._lures.sweep(test):
                if self._wanted.isdisjoint(self._analysis.reached_by(test)):
                    break
                yield lure

    def _aimed(self) -> Iterator[Lure | None]:
        """It begins once the likelier values of the sweep have had a start."""
        yield from [None] * sum(test.is_normal_use for test in self._homes) * GROUP_SIZE
        for _ in range(max(TRIES_PER_MUTANT, LEAST_TRIES // (len(self._wanted) + 1))):
            for mutant in sorted(self._wanted):
                if mutant in self._wanted:
                    parent = self._rng.choice(self._parents[mutant])
                    yield self._lures.towards(mutant, parent)

    def _keep_as_parent(self, lure: Lure, reached: set[int]) -> None:
        if (route := hash(frozenset(reached))) not in self._routes:
            self._routes.add(route)
            for parents in (self._parents[each] for each in reached if each in self._parents):
                parents.append(lure)
                if len(parents) > MAX_PARENTS:
                    del parents[self._rng.randrange(1, MAX_PARENTS)]

    def _try(self, lure: Lure, deadline: float) -> bool:
        home = lure.home
        trial = self._trial(lure.case)
        if trial is None or self._drafter.ranking.rank(lure.case).grade > home.rank.grade:
            return False
        victim = self._victim(trial, lure.aim)
        is_new = hash(frozenset(trial.reached)) not in self._routes
        if (victim is None and not is_new) or self._misfits(lure.case) > self._misfits(home.source):
            return False
        self._keep_as_parent(lure, trial.reached)
        if victim is None:
            return False
        test = self._test_for(lure, victim, deadline)
        if test is None or not self._keep(test):
            self._letdowns[victim] += 1
            if self._letdowns[victim] >= MAX_LETDOWNS:
                self._wanted.discard(victim)
            return False
        line = self._board.mutants[victim].line
        self._tests_by_line[line] += 1
        if self._tests_by_line[line] >= MAX_TESTS_PER_LINE:
            for number in list(self._wanted):
                mutant = self._board.mutants[number]
                if mutant.line == line and not isinstance(mutant.original, ast.Compare):
                    self._wanted.discard(number)
        return True

    def _test_for(self, lure: Lure, victim: int, deadline: float) -> Test | None:
        """A mutant is not worth a test that its owner would frown at."""
        drafter, case, home = self._drafter, lure.case, lure.home

        def holds(smaller: Node) -> bool:
            with self._board.code(planted=True):
                trial = self._trial(smaller)
                return trial is not None and self._differs(trial, victim)

        odd = drafter.ordinariness.garbled
        with self._board.code(planted=False):
            if lure.edge:
                case = _without_idle_patches(case, holds)
            else:
                settled = set(walk(home.source))
                case = drafter.shrink(case, holds, deadline, SHRINKING_ATTEMPTS, settled)
                if odd(case) > odd(home.source):
                    return None
            test = drafter.describe(case, 0, home.draft.rung)
        if test is None or self._is_nonsense(test):
            return None
        test.edge = lure.edge
        return test

    def _misfits(self, case: Node) -> int:
        return len(
            self._drafter.ordinariness.misfits(View(case, self._drafter.catalogue, meant=True))
        )

    def _keep(self, new: Test) -> bool:
        """If it kills a survivor. Shrinking may have led back to a test that the suite has."""
        analysis, test = self._analysis, new.twin_in(self._tests) or new
        reached = [each for each in analysis.survivors if each in analysis.reached_by(test)]
        killed = {mutant for mutant in reached if analysis.kill(mutant, [test])}
        analysis.survivors[:] = [each for each in analysis.survivors if each not in killed]
        self._wanted -= killed
        if killed and test is new:
            self._tests.append(test)
            self._room -= 1
        return bool(killed)

    def _trial(self, source: Node) -> _Trial | None:
        """None unless the input could be a test."""
        case, _ = settling.with_named_arguments(source, self._drafter.catalogue)
        is_plain = self._glimpser.is_plain(case)
        if not is_plain:
            case = settling.with_drives(case, self._drafter.run(case, fuel=FUEL))
        result, reached = settling.result_name(case), self._board.record()
        run, seen = self._glimpser.of(case, result, FUEL, is_plain)
        self._board.record()
        if run.verdict > outcome.RAISED or run.step < len(case.parts) - 1:
            return None
        return _Trial(case, result, is_plain, seen, reached)

    def _victim(self, trial: _Trial, aim: int | None = None) -> int | None:
        """A survivor that the input tells from the original."""
        # One that most inputs pass has had many chances, and will have more.
        left = sorted(self._wanted & trial.reached, key=lambda m: (m != aim, self._chances[m], m))
        for _ in range(MAX_GROUPS if aim is None else 1):
            by_line: dict[int, int] = {}  # of two on one line, the outer would hide the other
            for mutant in left:
                by_line.setdefault(self._board.mutants[mutant].line, mutant)
            group = list(by_line.values())[:GROUP_SIZE]
            self._chances.update(group)
            left = [mutant for mutant in left if mutant not in group]
            if group and self._differs(trial, *group):
                found = (each for each in group if not group[1:] or self._differs(trial, each))
                if (victim := next(found, None)) is not None:
                    return victim
        return None

    def _differs(self, trial: _Trial, *mutants: int) -> bool:
        executor = self._drafter.executor
        self._board.switch_on(*mutants)
        executor.timeout = LEAST_TIMEOUT
        seen = self._glimpser.of(trial.case, trial.result, FUEL, trial.is_plain).seen
        executor.timeout = TIMEOUT
        self._board.record()
        return seen != trial.seen


def _without_idle_patches(case: Node, holds: Callable[[Node], bool]) -> Node:
    """With another input, what the parent had to patch may no longer matter."""
    for index, part in reversed(list(enumerate(case.parts))):
        if part.kind == PATCH and holds(shorter := replace(case, (index,), None)):
            case = shorter
    return case
