"""Which of the planted faults the authored tests notice."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from itertools import pairwise, takewhile
from mmap import mmap
from time import monotonic

from ..execution.outcome import describe
from ..verify.messages import MAX_REASON_CHARACTERS
from .messages import KILLED, SURVIVED, UNTRIED, Baseline
from .stage import UNLIMITED, Stage, take_long_way

# A run that takes this much longer than its test did, or loops this much more, has hung.
SLOWDOWN, LEAST_SECONDS, LEAST_FUEL = 10, 0.5, 3000
MOST_UNCONFIRMED = 8  # kills in a row by one test, before it is run with no mutant on
LIKELIEST, MOST_TOGETHER = 3, 16  # tests that get a mutant alone; mutants in one run after that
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
    if outcome.error and (stage.use_real_hashes(item) | take_long_way(item)):
        outcome = stage.original(item, seconds, UNLIMITED)
    goals, turns, fuel = sorted(outcome.goals), turns_of(outcome.trail), stage.fuel_burnt
    began, reached = monotonic(), set[int]()
    has_passed = not outcome.error
    if goals and has_passed:
        with stage.with_mutants() as reached:
            outcome = stage.original(item, seconds, UNLIMITED)
    if outcome.error and item.get_closest_marker("xfail"):
        return known  # it fails as its author expects, so it can notice nothing
    if outcome.error:
        said = f"{type(outcome.error).__name__}: {describe(outcome.error)}"
        problem = CONFINED if outcome.is_spoilt else said[:MAX_REASON_CHARACTERS]
        return known._replace(problem=problem, goals=goals * has_passed)
    mutants = sorted(reached) if plants else []
    return Baseline(*known[:4], monotonic() - began, fuel, goals, mutants, sorted(turns))


def turns_of(trail: Sequence[int]) -> set[int]:
    return {first << 20 | second for first, second in pairwise(trail)}


def limits_of(test: Baseline) -> tuple[float, int]:
    return max(LEAST_SECONDS, SLOWDOWN * test.seconds), max(LEAST_FUEL, SLOWDOWN * test.fuel)


class Scorer:
    """A mutant is KILLED only if it alone makes a test fail, which passes again without it."""

    def __init__(
        self, stage: Stage, tests: Iterable[Baseline], last: Collection[str], verdicts: mmap
    ) -> None:
        """The functions that are `last` are tried only on what all the others miss."""
        self.credited: set[str] = set()  # those of them that have killed
        self._stage, self._last, self._verdicts = stage, last, verdicts
        self._reaching: Mapping[int, list[Baseline]] = defaultdict(list)
        for test in tests:
            for mutant in test.mutants:
                self._reaching[mutant].append(test)
        self._kills: Counter[tuple[int, int]] = Counter()  # by test and line
        self._unconfirmed: dict[int, tuple[Baseline, list[int]]] = {}  # each test's latest kills

    def judge(self, mutants: Sequence[int], in_time: Callable[[], bool], may_group: bool) -> None:
        """All of them or, if time runs out, none. A mutant that ends the process stays killed.

        Most fall to one of their likeliest tests. The rest would each need a run of every test, so
        they are switched on together, and a group that a test notices is taken apart.
        """
        waiting: dict[int, tuple[Baseline, list[int]]] = {}  # by test
        for mutant in takewhile(lambda _: in_time(), mutants):
            tests = sorted(self._reaching[mutant], key=partial(self._promise, self._line(mutant)))
            first = [test for test in tests[:LIKELIEST] if test.function not in self._last]
            if not any(self._notices(test, [mutant]) for test in first):
                for test in tests[len(first) :]:
                    waiting.setdefault(test.item, (test, []))[1].append(mutant)
        for test, left in sorted(waiting.values(), key=lambda each: self._promise(0, each[0])):
            while (left := [m for m in left if self._verdicts[m] != KILLED]) and in_time():
                # Of two mutants on one line, one would hide the other.
                group = list({self._line(mutant): mutant for mutant in left}.values())
                group = group[: MOST_TOGETHER if may_group else 1]
                self._notices(test, group)
                left = [mutant for mutant in left if mutant not in group]
        is_whole = in_time()
        for item in list(self._unconfirmed):
            self._confirm(item)
        for mutant in mutants:
            is_killed = self._verdicts[mutant] == KILLED
            self._verdicts[mutant] = (KILLED if is_killed else SURVIVED) if is_whole else UNTRIED

    def _promise(self, line: int, test: Baseline) -> tuple[bool, int, float]:
        """One that runs little besides the mutant is quick, and shows its effect directly."""
        return test.function in self._last, -self._kills[test.item, line], test.seconds

    def _line(self, mutant: int) -> int:
        return self._stage.switch.mutants[mutant].line

    def _notices(self, test: Baseline, group: Sequence[int]) -> bool:
        stage, is_alone = self._stage, len(group) == 1
        self._verdicts[group[0]] = KILLED if is_alone else UNTRIED
        with stage.with_mutants(*group):
            outcome = stage.original(stage.items[test.item], *limits_of(test))
        if not outcome.error:
            self._verdicts[group[0]] = UNTRIED
            self._unconfirmed.pop(test.item, None)  # it can still pass
        elif is_alone:
            self._kills[test.item, self._line(group[0])] += 1
            self.credited |= {test.function} & {*self._last}
            kills = self._unconfirmed.setdefault(test.item, (test, []))[1]
            kills += group
            if len(kills) >= MOST_UNCONFIRMED or outcome.is_spoilt:
                self._confirm(test.item)
        else:
            for half in (group[: len(group) // 2], group[len(group) // 2 :]):
                self._notices(test, half)
        return bool(outcome.error)

    def _confirm(self, item: int) -> None:
        """Raises Spoilt unless it still passes with no mutant on."""
        test = self._unconfirmed[item][0]
        if self._stage.original(self._stage.items[item], *limits_of(test)).error:
            for _, kills in self._unconfirmed.values():
                for mutant in kills:
                    self._verdicts[mutant] = UNTRIED
            raise Spoilt(item)
        del self._unconfirmed[item]
