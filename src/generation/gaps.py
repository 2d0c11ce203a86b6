"""What coverage.py found missing, in terms of the search's goals."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from itertools import groupby

from ..instrument.goals import BRANCH, LINE, OPERAND, Goal, Goals
from ..verify.measure import Figures as Figures
from ..verify.measure import missing as missing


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


def goals_reached(goals: Goals, figures: Figures) -> set[int]:
    counted = {number for number, goal in enumerate(goals.items) if goal.counted}
    return counted - goals_missed(goals, figures)


def goals_on(goals: Goals, lines: Collection[int]) -> set[int]:
    return {
        number
        for number, goal in enumerate(goals.items)
        if any(line in lines for line in range(goal.line, goal.end_line + 1))
    }


def places_of(goals: Goals, numbers: Collection[int]) -> dict[tuple[int, ...], Goal]:
    """Each goal by its place, as coverage.py has it: a line, or the two ends of a branch."""
    chosen = (goals.items[number] for number in numbers)
    return {(g.line, g.destination) if g.kind == BRANCH else (g.line,): g for g in chosen}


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
