"""Takes out the tests that a reviewer would like least, wherever the others do their job."""

from __future__ import annotations

from collections.abc import Callable

from ...instrument.goals import OPERAND, covered_twice, mask_of
from ...search.sites import class_of
from ...testcase import nodes
from ...testcase.nodes import UNSPELT
from ..drafting import Drafter, Test
from ..observing.scene import MINOR
from .sense import MOST_PARTS

Flaws = tuple[bool, bool, int]


def flaws_of(drafter: Drafter, test: Test) -> Flaws:
    """Whether it patches, whether it is unclean, and how much else a reviewer would frown at."""
    others = drafter.ordinariness.of(test.source).total + (not test.rank.is_plain)
    return test.rank.rung >= nodes.COLLABORATORS, not test.draft.is_clean, others


def is_odd(drafter: Drafter, test: Test) -> bool:
    """Whether it is one that the author of a good suite would not want beside their own."""
    case, parts = test.source, list(nodes.walk(test.source))
    if drafter.ordinariness.of(case).total or len(parts) > MOST_PARTS or UNSPELT in parts:
        return True
    if test.error:
        return issubclass(test.error, AssertionError | AttributeError)
    last = case.last_step
    is_read_back = last.kind == nodes.LET and bool(class_of(last.expression))
    return is_read_back or all(check.strength > MINOR for check in test.checks)


def weed(drafter: Drafter, tests: list[Test], may_go: Callable[[Test, Flaws], bool]) -> None:
    """A test may go only if others, no less clean, cover its lines and branches."""
    goals = drafter.catalogue.subject.goals.items
    counted = mask_of(number for number, goal in enumerate(goals) if goal.kind != OPERAND)
    flaws = {test: flaws_of(drafter, test) for test in tests}
    spare: dict[tuple[bool, bool], int] = {}  # by how clean the others must be
    for test in sorted(tests, key=lambda test: (flaws[test], test.rank), reverse=True):
        if (grade := flaws[test][:2]) not in spare:
            spare[grade] = covered_twice(each.mask for each in tests if flaws[each][:2] <= grade)
        is_spare = not (test.is_normal_use or test.mask & counted & ~spare[grade])
        if is_spare and may_go(test, flaws[test]):
            tests.remove(test)
            spare.clear()
