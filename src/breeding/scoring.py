"""Which of the planted faults the authored tests notice."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import pairwise
from mmap import mmap
from time import monotonic

from ..execution.outcome import describe
from ..verify.messages import MAX_REASON_CHARACTERS
from .messages import KILLED, SURVIVED, UNTRIED, Baseline
from .stage import UNLIMITED, Stage

# A run that takes this much longer than its test did, or loops this much more, has hung.
SLOWDOWN, LEAST_SECONDS, LEAST_FUEL = 10, 0.5, 3000
MOST_UNCONFIRMED = 8  # kills in a row by one test, before it is run with no mutant on
CONFINED = "it cannot run confined"


class Spoilt(Exception):
    """A test fails with no mutant on, so an earlier run has left something behind."""

    def __init__(self, item: int) -> None:
        self.item = item


def baseline_of(stage: Stage, number: int, seconds: float, plants: bool) -> Baseline:
    """It runs twice, and so must pass again after itself."""
    item = stage.items[number]
    known = Baseline(number, item.nodeid, item.module is stage.ours)
    outcome = stage.original(item, seconds, UNLIMITED)
    goals, turns, fuel = sorted(outcome.goals), turns_of(outcome.trail), stage.fuel_burnt
    began, reached = monotonic(), set[int]()
    if goals and not outcome.error:
        with stage.with_mutants() as reached:
            outcome = stage.original(item, seconds, UNLIMITED)
    if outcome.error:
        said = f"{type(outcome.error).__name__}: {describe(outcome.error)}"
        return known._replace(
            problem=CONFINED if outcome.is_spoilt else said[:MAX_REASON_CHARACTERS]
        )
    mutants = sorted(reached) if plants else []
    return Baseline(*known[:4], monotonic() - began, fuel, goals, mutants, sorted(turns))


def turns_of(trail: Sequence[int]) -> set[int]:
    return {first << 20 | second for first, second in pairwise(trail)}


def limits_of(test: Baseline) -> tuple[float, int]:
    return max(LEAST_SECONDS, SLOWDOWN * test.seconds), max(LEAST_FUEL, SLOWDOWN * test.fuel)


class Scorer:
    def __init__(self, stage: Stage, tests: Iterable[Baseline], last: Collection[str]) -> None:
        """The functions that are `last` are tried only on what all the others miss."""
        self._stage, self._last = stage, last
        self._reaching: Mapping[int, list[Baseline]] = defaultdict(list)
        for test in tests:
            for mutant in test.mutants:
                self._reaching[mutant].append(test)
        self._kills: Counter[tuple[int, int]] = Counter()  # by test and line
        self._unconfirmed: dict[int, tuple[Baseline, list[int]]] = {}  # each test's latest kills

    def judge(self, mutant: int, verdicts: mmap, in_time: Callable[[], bool]) -> Baseline | None:
        """Returns the test that kills it. A mutant that ends the process stays killed."""
        stage, line = self._stage, self._stage.switch.mutants[mutant].line

        def promise(test: Baseline) -> tuple[bool, int, float]:
            # One that runs little besides the mutant is quick, and shows its effect directly.
            return test.function in self._last, -self._kills[test.item, line], test.seconds

        verdicts[mutant] = KILLED
        for test in sorted(self._reaching[mutant], key=promise):
            if not in_time():
                verdicts[mutant] = UNTRIED
                return None
            item = stage.items[test.item]
            with stage.with_mutants(mutant):
                outcome = stage.original(item, *limits_of(test))
            if outcome.error:
                self._kills[test.item, line] += 1
                self._unconfirmed.setdefault(test.item, (test, []))[1].append(mutant)
                if len(self._unconfirmed[test.item][1]) >= MOST_UNCONFIRMED or outcome.is_spoilt:
                    self._confirm(test.item, verdicts)
                return test
            self._unconfirmed.pop(test.item, None)  # it can still pass
        verdicts[mutant] = SURVIVED
        return None

    def confirm_all(self, verdicts: mmap) -> None:
        for item in list(self._unconfirmed):
            self._confirm(item, verdicts)

    def _confirm(self, item: int, verdicts: mmap) -> None:
        """Its kills count only if it still passes with no mutant on. Raises Spoilt."""
        test = self._unconfirmed[item][0]
        if self._stage.original(self._stage.items[item], *limits_of(test)).error:
            for mutant in (
                each for _, mutants in self._unconfirmed.values() for each in mutants[1:]
            ):
                verdicts[mutant] = UNTRIED
            raise Spoilt(item)
        del self._unconfirmed[item]
