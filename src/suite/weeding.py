"""Takes out the tests that a reviewer would like least, wherever the others do their job."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from operator import or_

from ..instrument.goals import OPERAND, mask_of
from ..search.sites import View, class_of
from ..testcase import nodes
from ..testcase.nodes import UNSPELT
from . import plausible
from .drafting import Drafter, Test
from .observing.scene import MINOR

MOST_PARTS, MOST_NESTED = 45, 2  # of a tree, and calls within calls, that can be read at a glance
Flaws = tuple[bool, bool, int]


def flaws_of(drafter: Drafter, test: Test) -> Flaws:
    """Whether it patches, whether it is unclean, and how much else a reviewer would frown at."""
    view = View(test.source, drafter.catalogue, meant=True)
    others = len(drafter.retyper.misfits(view)) + plausible.oddities(test.source, drafter.examples)
    others += bool(test.rank[0]) + test.rank[1] + plausible.has_blank_object(view)
    return test.rank[2] >= nodes.COLLABORATORS, not test.draft.is_clean, others


def is_odd(drafter: Drafter, test: Test) -> bool:
    """Whether it is one that the author of a good suite would not want beside their own."""
    case, view = test.source, View(test.source, drafter.catalogue, meant=True)
    if drafter.retyper.misfits(view) or plausible.oddities(case, drafter.examples):
        return True
    parts = list(nodes.walk(case))
    if len(parts) > MOST_PARTS or _nesting(case) > MOST_NESTED or UNSPELT in parts:
        return True
    if test.error:
        return issubclass(test.error, AssertionError | AttributeError)
    last = case.children[-1]
    is_read_back = last.kind == nodes.LET and bool(class_of(last.children[0]))
    return is_read_back or all(check.strength > MINOR for check in test.checks)


def _nesting(node: nodes.Node) -> int:
    given = node.children[1:] if node.kind == nodes.CALL else node.children
    return (node.kind == nodes.CALL) + max(map(_nesting, given), default=0)


def weed(drafter: Drafter, tests: list[Test], may_go: Callable[[Test, Flaws], bool]) -> None:
    """A test may go only if others, no less clean, cover its lines and branches."""
    goals = drafter.catalogue.subject.goals.items
    counted = mask_of(number for number, goal in enumerate(goals) if goal.kind != OPERAND)
    flaws = {test: flaws_of(drafter, test) for test in tests}
    for test in sorted(tests, key=lambda test: (flaws[test], test.rank), reverse=True):
        if test.is_normal_use:
            continue
        others = (each for each in tests if each is not test and flaws[each][:2] <= flaws[test][:2])
        is_spare = not test.mask & counted & ~reduce(or_, (each.mask for each in others), 0)
        if is_spare and may_go(test, flaws[test]):
            tests.remove(test)
