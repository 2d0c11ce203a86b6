"""The best test for each goal. It lives in the supervisor, so no worker's death loses it."""

from __future__ import annotations

from collections.abc import Callable, Set

from ..instrument.goals import Goals, ids_of
from ..search.link import Discovery, Finding
from ..testcase.nodes import walk


class Archive:
    def __init__(self, goals: Goals, covered_at_import: int) -> None:
        self.on_add: Callable[[Discovery], None] = lambda discovery: None
        self.origins: dict[int, str] = {}  # of the first test to cover each goal
        self.covered = set(ids_of(covered_at_import))
        self.finished = set(self.covered)  # those that need no other test
        self._goal_count = len(goals.items)
        self._counted = {index for index, goal in enumerate(goals.items) if goal.counted}
        self._best: dict[int, Discovery] = {}
        self._findings: dict[int, Finding] = {}

    def add(self, discovery: Discovery) -> bool:
        """Keep it for each goal where it ranks lowest, and say whether there was one."""
        won = [
            goal
            for goal in discovery.goals
            if 0 <= goal < self._goal_count
            and (goal not in self._best or discovery.rank < self._best[goal].rank)
        ]
        self._best.update(dict.fromkeys(won, discovery))
        self.covered.update(won)
        self.finished.update(won if discovery.finishes else ())
        for goal in won:
            self.origins.setdefault(goal, discovery.origin)
        if won:
            self.on_add(discovery._replace(goals=tuple(won)))
        return bool(won)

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
        return len(set(map(id, self._best.values())))

    @property
    def seconds(self) -> float:
        """That its tests take to run."""
        return sum({id(each): each.seconds for each in self._best.values()}.values())

    @property
    def count(self) -> int:
        """Covered lines and branches."""
        return len(self.covered & self._counted)

    @property
    def coverage(self) -> float:
        return self.coverage_with(frozenset())

    @property
    def clean_coverage(self) -> float:
        return 100 * len(self._counted & self.finished) / max(len(self._counted), 1)

    def coverage_with(self, others: Set[int]) -> float:
        covered = self._counted & (self.covered | others)
        return 100 * len(covered) / len(self._counted) if self._counted else 100


def _size(finding: Finding) -> int:
    return sum(1 for _ in walk(finding.case))
