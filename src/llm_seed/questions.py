"""Which stuck branch deserves a request, and how to say what it is."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Sequence

import networkx as nx

from ..instrument.goals import BRANCH, Goal
from ..search.link import Aim
from .outline import Definition, Outline

# The nearest conditions say the most, and the code that is shown holds the rest.
MOST_CONDITIONS = 6
LONGEST_CONDITION = 160


class GoalMap:
    def __init__(
        self, goals: Sequence[Goal], controllers: Sequence[Iterable[int]], outline: Outline
    ) -> None:
        self._outline = outline
        self.goals = goals
        self._leads_to: dict[int, list[int]] = {}
        self._controls = nx.DiGraph()
        self._controls.add_nodes_from(range(len(goals)))
        for goal in range(len(goals)):
            self._controls.add_edges_from(
                (each, goal) for each in controllers[goal] if each != goal
            )

    def function_of(self, goal: int) -> Definition | None:
        return self._outline.holding(self.goals[goal].line)

    def behind(self, goal: int, covered: Collection[int]) -> int:
        """Uncovered lines and branches that this goal leads to, itself included."""
        if goal not in self._leads_to:  # plateaus can come ten times a second
            reachable = {goal, *nx.descendants(self._controls, goal)}
            self._leads_to[goal] = [each for each in reachable if self.goals[each].counted]
        return sum(each not in covered for each in self._leads_to[goal])

    def ranked(self, aims: Iterable[Aim], covered: Collection[int]) -> list[Aim]:
        def worth(aim: Aim) -> float:
            # The logarithm lets failed attempts break ties without outweighing the prize.
            return (0.5 + self.behind(aim.goal, covered)) * math.log2(2 + aim.attempts)

        # With no callable, the goal is decided at import, where no test can change it.
        open_aims = (aim for aim in aims if aim.callable and aim.goal not in covered)
        return sorted(open_aims, key=worth, reverse=True)

    def on_the_way(self, goal: int) -> list[int]:
        """One chain of branches that leads to the goal, outermost first."""
        chain = [goal]
        while len(chain) <= MOST_CONDITIONS:
            line = self.goals[chain[-1]].line
            # Only earlier lines: a loop also makes a branch depend on those after it.
            earlier = [
                each
                for each in self._controls.predecessors(chain[-1])
                if self.goals[each].line <= line and each not in chain
            ]
            if not earlier:
                break
            chain.append(max(earlier, key=lambda each: (self.goals[each].line, -each)))
        return chain[:0:-1]

    def wish(self, goal: int) -> str:
        """The goal as a clause, such as "`n > 3` is true"."""
        wanted = self.goals[goal]
        header = self._outline.text(wanted.line).strip()
        if wanted.outcome is None:
            return f"`{header[:LONGEST_CONDITION]}` runs"
        text = " ".join(wanted.text.split())[:LONGEST_CONDITION]
        if wanted.kind == BRANCH and header.startswith(("for ", "async for ")):
            return (
                f"the loop over `{text}` {'has an item' if wanted.outcome else 'runs to its end'}"
            )
        if wanted.kind == BRANCH and header.startswith("case "):
            return f"`case {text}` {'matches' if wanted.outcome else 'does not match'}"
        return f"`{text}` is {'true' if wanted.outcome else 'false'}"

    def mark(self, goal: int) -> str:
        """The comment that points at the goal's line."""
        return "WANTED: " + self.wish(goal).rpartition("` ")[2].removeprefix("is ")
