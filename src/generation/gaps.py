"""What coverage.py found missing, in terms of the search's goals."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable
from itertools import groupby
from typing import NamedTuple

from ..instrument.goals import BRANCH, LINE, OPERAND, Goals
from ..search.link import Obstacle
from ..verify.measure import Figures as Figures
from ..verify.measure import missing as missing
from ..worker.messages import Loaded


class Gap(NamedTuple):
    line: int
    function: str
    text: str
    missed: str


def goals_missed(goals: Goals, figures: Figures) -> set[int]:
    """Lines and branches. An operand is never worth a test of its own beside an existing suite."""
    lines = set(figures["missing_lines"])
    branches = set(map(tuple, figures["missing_branches"]))
    return {
        number
        for number, goal in enumerate(goals.items)
        if (goal.kind == LINE and goal.line in lines)
        or (goal.kind == BRANCH and (goal.line, goal.destination) in branches)
    }


def goals_unclean(goals: Goals, figures: Figures) -> set[int]:
    """Those that only unclean tests reach."""
    lines, branches = figures.get("not_clean", ([], []))
    by_clean: Figures = {**figures, "missing_lines": lines, "missing_branches": branches}
    return goals_missed(goals, by_clean) - goals_missed(goals, figures)


def blocked(goals: Goals, figures: Figures, declined: Collection[int]) -> dict[str, int]:
    """The uncovered lines and branches of each function. Those of the import have no name."""
    missed = goals_missed(goals, figures).difference(declined)
    return dict(
        Counter(goals.items[goal].scope.partition(".<locals>")[0] for goal in sorted(missed))
    )


def scopes_of(goals: Goals, numbers: Iterable[int]) -> set[str]:
    return {goals.items[number].scope.partition(".<locals>")[0] for number in numbers}


def hindrances(
    goals: Goals, met: Iterable[Obstacle], covered: Collection[int]
) -> dict[str, Obstacle]:
    """For each function, what most attempts at its uncovered goals ended in."""
    left = sorted((each for each in met if each.goal not in covered), key=lambda o: o.attempts)
    return {goals.items[each.goal].scope.partition(".<locals>")[0]: each for each in left}


def goals_reached(goals: Goals, figures: Figures) -> set[int]:
    counted = {number for number, goal in enumerate(goals.items) if goal.counted}
    return counted - goals_missed(goals, figures)


def goals_on(goals: Goals, lines: Collection[int]) -> set[int]:
    return {
        number
        for number, goal in enumerate(goals.items)
        if any(line in lines for line in range(goal.line, goal.end_line + 1))
    }


def lines_of(goals: Goals, numbers: Collection[int]) -> list[int]:
    chosen = (goals.items[number] for number in numbers if goals.items[number].kind != OPERAND)
    return sorted({line for goal in chosen for line in range(goal.line, goal.end_line + 1)})


def combined(ours: Figures, theirs: Figures) -> Figures:
    """The figures of two suites that run together. `by_rung` stays that of ours."""
    left = missing(theirs)
    lines = [line for line in ours["missing_lines"] if line in left]
    branches = [branch for branch in ours["missing_branches"] if tuple(branch) in left]
    total = ours["lines"] + ours["branches"]
    return {
        **ours,
        "percent": 100 * (total - len(lines) - len(branches)) / total if total else 100.0,
        "covered_lines": ours["lines"] - len(lines),
        "covered_branches": ours["branches"] - len(branches),
        "missing_lines": lines,
        "missing_branches": branches,
        "arcs": sorted({*ours["arcs"], *theirs["arcs"]}),
    }


def uncovered(figures: Figures, among: Collection[int] | None = None) -> list[str]:
    """Runs of lines, and branches between covered lines, as coverage.py writes them."""
    missed = set(figures["missing_lines"])
    shown = missed if among is None else missed.intersection(among)
    places = []
    for is_missing, group in groupby(figures["statements"], shown.__contains__):
        first, *rest = group
        if is_missing:
            places.append((first, f"{first}-{rest[-1]}" if rest else str(first)))
    for start, end in figures["missing_branches"]:
        if start not in missed and end not in missed and (among is None or start in among):
            places.append((start, f"{start}->{end if end > 0 else 'exit'}"))
    return [text for _, text in sorted(places)]


def in_words(loaded: Loaded, numbers: Collection[int]) -> dict[int, str]:
    """For the line of each goal that is in a function, what it has not been made to do."""
    source, said = loaded.source.split("\n"), dict[int, str]()
    for goal in sorted((loaded.goals.items[n] for n in numbers), key=lambda g: g.kind != LINE):
        is_loop = source[goal.line - 1].strip().startswith(("for ", "async for "))
        ending = "has an item" if goal.outcome else "runs to its end"
        way = ending if is_loop else str(goal.outcome).lower()
        if goal.scope and goal.kind in (LINE, BRANCH):
            said.setdefault(goal.line, f"never {way}" if goal.kind == BRANCH else "never runs")
    return dict(sorted(said.items()))


def listed(loaded: Loaded, numbers: Collection[int]) -> list[Gap]:
    source = loaded.source.split("\n")
    functions = {loaded.goals.items[n].line: loaded.goals.items[n].scope for n in numbers}
    found = in_words(loaded, numbers).items()
    return [Gap(line, functions[line], source[line - 1].strip(), said) for line, said in found]
