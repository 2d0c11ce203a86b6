"""The best test for each goal. It lives in the supervisor, so no worker's death loses it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Set

from ..instrument.goals import Goals, ids_of
from ..search.link import Discovery, Finding
from ..testcase.nodes import walk


class Archive:
    """A goal's test is only ever replaced by one of lower rank, so coverage never falls."""

    def __init__(self, goals: Goals, covered_at_import: int) -> None:
        self.on_add: Callable[[Discovery], None] = lambda discovery: None
        self.origins: dict[int, str] = {}  # of the first test to cover each goal
        self.covered = set(ids_of(covered_at_import))
        self.finished = set(self.covered)  # those that need no other test
        self._goal_count = len(goals.items)
        self._counted = {index for index, goal in enumerate(goals.items) if goal.counted}
        self._best: dict[int, Discovery] = {}
        # Kept up to date, since they are asked for at every find and every tick.
        self.count = self._clean_count = len(self.covered & self._counted)  # lines and branches
        self._holdings: Counter[int] = Counter()  # by the id of each test, its goals
        self.seconds = 0.0  # that its tests take to run
        self._findings: dict[int, Finding] = {}

    def add(self, discovery: Discovery) -> bool:
        """Keep it for each goal where it ranks lowest, and say whether there was one."""
        won = [
            goal
            for goal in discovery.goals
            if 0 <= goal < self._goal_count
            and (goal not in self._best or discovery.rank < self._best[goal].rank)
        ]
        for goal in won:
            self._hand_over(goal, discovery)
        counted = self._counted.intersection(won)
        self.count += len(counted - self.covered)
        self._clean_count += len(counted - self.finished) if discovery.finishes else 0
        self.covered.update(won)
        self.finished.update(won if discovery.finishes else ())
        for goal in won:
            self.origins.setdefault(goal, discovery.origin)
        if won:
            self.on_add(discovery._replace(goals=tuple(won)))
        return bool(won)

    def _hand_over(self, goal: int, discovery: Discovery) -> None:
        if old := self._best.get(goal):
            self._holdings[id(old)] -= 1
            if not self._holdings[id(old)]:
                del self._holdings[id(old)]
                self.seconds -= old.seconds
        self.seconds += 0 if id(discovery) in self._holdings else discovery.seconds
        self._holdings[id(discovery)] += 1
        self._best[goal] = discovery

    def add_finding(self, finding: Finding) -> None:
        key = finding.line
        if key not in self._findings or _size(finding) < _size(self._findings[key]):
            self._findings[key] = finding

    def discoveries(self, aims: Set[int] | None = None) -> list[Discovery]:
        """Each test with those of the aims that it still holds, in the order of those goals."""
        held: dict[int, list[int]] = {}
        for goal in sorted(self._best if aims is None else self._best.keys() & aims):
            held.setdefault(id(self._best[goal]), []).append(goal)
        return [self._best[goals[0]]._replace(goals=tuple(goals)) for goals in held.values()]

    def best(self, goal: int) -> Discovery | None:
        return self._best.get(goal)

    def findings(self) -> list[Finding]:
        return [self._findings[key] for key in sorted(self._findings)]

    @property
    def size(self) -> int:
        return len(self._holdings)

    @property
    def coverage(self) -> float:
        return 100 * self.count / len(self._counted) if self._counted else 100

    @property
    def clean_coverage(self) -> float:
        return 100 * self._clean_count / max(len(self._counted), 1)

    def coverage_with(self, others: Set[int]) -> float:
        more = sum(goal in self._counted and goal not in self.covered for goal in others)
        return 100 * (self.count + more) / len(self._counted) if self._counted else 100


def _size(finding: Finding) -> int:
    return sum(1 for _ in walk(finding.case))
