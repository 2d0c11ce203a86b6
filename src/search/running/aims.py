"""Which goals the search works on, when only some are wanted for their own sake."""

from __future__ import annotations

from ...instrument.goals import mask_of
from ...subject.catalogue import Catalogue
from ...subject.references import is_private
from ..link import SearchSettings


def goals_for(catalogue: Catalogue, settings: SearchSettings) -> tuple[int, int]:
    """As masks: the aims, and those with every goal that may be a step on the way to one."""
    goals = catalogue.subject.goals
    aims = settings.wanted(goals)
    if settings.aims is None:
        return (mask := mask_of(aims)), mask
    by_scope: dict[str, list[int]] = {}
    for number, goal in enumerate(goals.items):
        by_scope.setdefault(goal.scope, []).append(number)
    pending, steps = list(aims), set(aims)
    for number in pending:
        before = [*goals.after[number], *goals.deciders[number]]
        scope = goals.items[number].scope
        if not goals.after[number]:  # the way in may lead through another function
            outer, is_nested, _ = scope.rpartition(".<locals>")
            callers = catalogue.callers(scope) if any(map(is_private, scope.split("."))) else []
            for other in [outer] if is_nested else [routine.scope for routine in callers]:
                before += by_scope.get(other, ())
        pending += [each for each in dict.fromkeys(before) if each not in steps]
        steps.update(before)
    return mask_of(aims), mask_of(each for each in steps if goals.items[each].scope)
