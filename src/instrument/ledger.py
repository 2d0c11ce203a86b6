"""Collects goals and control flow during the rewrite, and settles what coverage.py counts."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from .goals import BRANCH, EXIT, Flow, Goal, Goals
from .source import Source


@dataclass
class Body:
    """The function, class body or module that is being rewritten."""

    scope: str
    prefix: str  # of the __qualname__ of whatever is defined in it
    first_line: int
    opener: tuple[int, ...] = ()  # what comes before its first statement
    lines: list[int] = field(default_factory=list)  # the LINE goals of its own statements
    edges: list[tuple[int, int]] = field(default_factory=list)
    handlers: list[int] = field(default_factory=list)
    loops: list[tuple[int, list[int]]] = field(default_factory=list)  # header, breaks
    catchers: list[int] = field(default_factory=list)  # line of each open try's first clause
    globals: set[str] = field(default_factory=set)


class Ledger:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.items: list[Goal] = []
        self.after: list[tuple[int, ...]] = []
        self.deciders: dict[int, tuple[int, ...]] = {}
        self.caught_at: dict[int, int] = {}  # a `raise` -> the line of the clause it meets first
        self.bodies: list[Body] = []
        self._rivals: dict[int, int] = {}

    def add(self, goal: Goal, after: Iterable[int]) -> int:
        self.items.append(goal)
        self.after.append(tuple(dict.fromkeys(after)))
        return len(self.items) - 1

    def add_outcomes(self, goal: Goal, after: Iterable[int]) -> tuple[int, int]:
        """Add the true and then the false outcome; probes rely on their being adjacent."""
        true = self.add(goal._replace(outcome=True), after)
        false = self.add(goal._replace(outcome=False), self.after[true])
        self._rivals[true], self._rivals[false] = false, true
        return true, false

    def finish(self) -> Goals:
        for body in self.bodies:
            self._find_destinations(body)
        self._count()
        ids = range(len(self.items))
        return Goals(
            items=tuple(self.items),
            after=tuple(self.after),
            rivals=tuple(self._rivals.get(goal, -1) for goal in ids),
            deciders=tuple(self.deciders.get(goal, ()) for goal in ids),
            flow=tuple(Flow(tuple(body.edges), tuple(body.handlers)) for body in self.bodies),
        )

    def _find_destinations(self, body: Body) -> None:
        following = dict(body.edges)
        for start in following:
            if start >= 0 and self.items[start].kind == BRANCH:
                line = self._destination(start, following) or -body.first_line
                self.items[start] = self.items[start]._replace(destination=line)

    def _destination(self, branch: int, following: dict[int, int]) -> int:
        """The next line to run, or 0. Arcs join lines, so `if x: return` leads past itself."""
        own = self.items[branch].line
        header = self.after[branch][0]
        node = following[branch]
        while node != EXIT:
            line = self.source.first(self.items[node].line)
            if line != own or node == header:
                return line
            if node in self.caught_at:
                return self.caught_at[node]
            node = following.get(node, EXIT)
        return 0

    def _count(self) -> None:
        source = self.source
        statements = {goal for body in self.bodies for goal in body.lines}
        unclaimed = set(source.counted)
        for index, goal in enumerate(self.items):
            line = source.first(goal.line)
            if index in statements and line in unclaimed:
                unclaimed.remove(line)
                self.items[index] = goal._replace(counted=True)
            elif goal.kind == BRANCH and line in source.counted:
                exits = {goal.destination, self.items[self._rivals[index]].destination}
                if len(exits - {line} - source.excluded) == 2:
                    self.items[index] = goal._replace(counted=True)
