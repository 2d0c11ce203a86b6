"""Mutation analysis: which planted faults the tests notice, and which checks would notice more."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from random import Random
from typing import NamedTuple

from ...execution.executor import FUEL, MAX_FUEL, TIMEOUT
from ...execution.mutant_switch import MutantSwitch
from ...execution.outcome import Run
from ...subject.references import SCALARS
from ...testcase import nodes
from ...testcase.nodes import walk
from ..drafting import Drafter, Test
from ..observing.scene import CHANGED, PRINTED, RETURNED, Observation
from ..score import Score
from .quick_looks import Glimpse, Glimpser

MAX_CHECKS = 7  # in one test; with more, nobody sees what it is about
KEPT_CHECKS = 3  # of a test, whether or not they notice a planted fault: there are other faults
MAX_TESTS_PER_MUTANT = 12  # one that so many tests miss is left to the hunt
MAX_HEIRS = 4  # tests that are tried in place of another, the latest first
# A mutant that takes this much longer than the original counts as a hang.
SLOWDOWN, LEAST_TIMEOUT = 10, 0.05
_GLIMPSED = (RETURNED, CHANGED, PRINTED)


class _Baseline(NamedTuple):
    reached: set[int]
    keys: set[str]  # of the observations that hold when no mutant is on
    fuel: int
    glimpse: Glimpse | None  # unless that would miss some of what can be checked


class Analysis:
    """Use it while the switch's planted code is in place."""

    def __init__(self, drafter: Drafter, board: MutantSwitch, mutants: Iterable[int]) -> None:
        self.survivors: list[int] = []
        self._drafter, self._board = drafter, board
        self._mutants = list(mutants)
        self._checked = 0
        self._baselines: dict[Test, _Baseline] = {}
        self._useful: set[tuple[Test, str]] = set()
        self._glimpser = Glimpser(drafter)

    def examine(self, tests: list[Test], rng: Random, in_time: Callable[[], bool]) -> None:
        """In random order, so that a score that is cut short is still a fair estimate."""
        rng.shuffle(self._mutants)
        for mutant in self._mutants:
            reaching = [test for test in tests if in_time() and mutant in self.reached_by(test)]
            if not in_time():
                return
            # Tests that run little besides the mutant are quick, and show its effect directly.
            reaching.sort(key=lambda test: len(self.reached_by(test)))
            if len(reaching) > MAX_TESTS_PER_MUTANT:
                half = MAX_TESTS_PER_MUTANT // 2
                reaching[half:] = rng.sample(reaching[half:], half)
            if not self.kill(mutant, reaching):
                self.survivors.append(mutant)
            self._checked += 1

    def reached_by(self, test: Test) -> set[int]:
        if test not in self._baselines:
            reached = self._board.record()
            run, seen, _ = self._drafter.checker.glance(test.draft.case, test.result, MAX_FUEL)
            burnt = MAX_FUEL - self._drafter.catalogue.subject.recorder.fuel_left
            self._board.record()
            is_same = run.writable and type(run.error) is (test.error or type(None))
            keys = {observation.key for observation in seen}
            fuel = max(FUEL, SLOWDOWN * burnt)
            case, glimpse = test.draft.case, None
            if self._glimpser.is_plain(case) and all(o.about in _GLIMPSED for o in test.spare):
                glimpse = self._glimpser.of(case, test.result, fuel, True)
            self._baselines[test] = _Baseline(reached if is_same else set(), keys, fuel, glimpse)
        return self._baselines[test].reached

    def kill(self, mutant: int, tests: Iterable[Test]) -> bool:
        """By a check that a test has, or else by the best one that some test can be given."""
        offers: list[tuple[Test, Observation]] = []
        for test in tests:
            failing = self._failing(test, mutant)
            if failing is None:
                test.killed[mutant] = None
                return True
            if own := next((each for each in test.checks if each in failing), None):
                self._credit(test, own, mutant)
                return True
            if sum((test, each.key) in self._useful for each in test.checks) < MAX_CHECKS:
                has_read = any(each.about == PRINTED for each in test.checks)  # it can only once
                offers += [(test, o) for o in failing if not (has_read and o.about == PRINTED)]
        if offers:
            test, best = min(offers, key=lambda offer: _awkwardness(offer[1]))
            test.checks.append(best)
            self._credit(test, best, mutant)
        return bool(offers)

    def hand_over(self, test: Test, tests: list[Test]) -> bool:
        """Whether other tests notice all the mutants that this one is credited with."""
        for mutant in list(test.killed):
            others = [
                each for each in tests if each is not test and mutant in self.reached_by(each)
            ]
            if not self.kill(mutant, others[::-1][:MAX_HEIRS]):
                return False
            del test.killed[mutant]
        return True

    def prune(self, test: Test) -> None:
        """Of many checks, keep the first few and those that noticed a fault, in their order."""
        useful = test.checks[:1]  # of the result, if there is one
        useful += [each for each in test.checks[1:] if (test, each.key) in self._useful]
        idle = [each for each in test.checks if each not in useful]
        kept = useful + idle[: max(KEPT_CHECKS - len(useful), 0)]
        test.checks = sorted(kept, key=test.spare.index)

    def score(self, tests: list[Test]) -> Score:
        reached = set().union(*(self.reached_by(test) for test in tests if test in self._baselines))
        source = self._drafter.catalogue.subject.source.split("\n")
        shown = sorted(
            self._board.mutants[m].describe(source) for m in self.survivors if m in reached
        )
        killed = self._checked - len(self.survivors)
        return Score(len(self._mutants), self._checked, killed, shown)

    def _credit(self, test: Test, check: Observation, mutant: int) -> None:
        self._useful.add((test, check.key))
        test.killed[mutant] = check

    def _failing(self, test: Test, mutant: int) -> list[Observation] | None:
        """The observations that the mutant changes, or None if the test ends another way."""
        self.reached_by(test)
        baseline, executor = self._baselines[test], self._drafter.executor
        self._board.switch_on(mutant)
        executor.timeout = min(TIMEOUT, max(LEAST_TIMEOUT, SLOWDOWN * test.seconds))
        try:
            return self._compared(test, baseline)
        finally:
            executor.timeout = TIMEOUT
            self._board.record()

    def _compared(self, test: Test, baseline: _Baseline) -> list[Observation] | None:
        case = test.draft.case
        if baseline.glimpse:  # which settles most at a fraction of the cost
            run, glimpsed = self._glimpser.of(case, test.result, baseline.fuel, True)
            if glimpsed == baseline.glimpse.seen:
                return []
            if (run.error is None) != (test.error is None):
                return None
            if run.error is None and _fails_at_sight(test, run):
                return test.checks[:1]
        run, seen, message = self._drafter.checker.glance(case, test.result, baseline.fuel)
        if run.error is None and test.error is None:
            if not run.writable:  # nothing could be observed
                return []
            lost = baseline.keys - {observation.key for observation in seen}
            return [each for each in test.spare if each.key in lost] if lost else []
        is_same = test.error is not None and isinstance(run.error, test.error)
        is_same = is_same and run.step == test.run.step and (test.draft.message or "") in message
        return [] if is_same else None


def _fails_at_sight(test: Test, run: Run) -> bool:
    """Whether its first check compares the result with a literal that it is not."""
    match test.checks[0].check:
        case (nodes.OPERATOR, "==" | "is", ((nodes.VAR, test.result, _), (nodes.CONST, value, _))):
            result = run.variables.get(test.result or "")
            return type(result) in SCALARS and result != value
    return False


def _awkwardness(observation: Observation) -> tuple[int, bool, int]:
    """Strong before weak, a whole value before its parts, and short before long."""
    size = sum(1 for _ in walk(observation.check))
    return observation.strength, observation.within is not None, size
