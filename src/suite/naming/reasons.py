"""Finds the conditions that explain why a test ends as it does."""

from __future__ import annotations

import ast
import builtins
from collections import Counter
from collections.abc import Sequence
from itertools import islice

from ...execution.outcome import Run
from ...instrument.goals import BRANCH, LINE, OPERAND, Goal, ids_of
from ...search.judging.crashes import last_line
from ...search.words import names_in
from ...subject.catalogue import Catalogue, Routine
from ...testcase.verbatim import names_read

MAX_REASONS = 24  # the rarest; a name has room for one


class Reasons:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue, self._goals = catalogue, catalogue.subject.goals
        self._deciding = {operand for each in self._goals.deciders for operand in each}

    def for_error(self, run: Run) -> list[Goal]:
        """What led straight to the `raise`. Whatever else held on the way is not why."""
        catalogue, items = self._catalogue, self._goals.items
        line = last_line(run.error, catalogue)
        statement, scope = catalogue.source_line(line).lstrip(), catalogue.scope_at(line)
        met = [n for n in ids_of(run.mask) if items[n].scope == scope and items[n].line <= line]
        if statement.startswith("assert"):
            operands = [n for n in met if items[n].kind == OPERAND and items[n].line == line]
            found = (items[n] for n in operands[-1:] if self._goals.rivals[n] not in met)
            return [
                goal for goal in found if not self._names_a_local(goal, self._parameters_of(goal))
            ]
        if not statement.startswith("raise"):
            return []
        branch = next((n for n in reversed(run.trail[run.acted_at :]) if n in met), None)
        after = 0 if branch is None else items[branch].line
        if handlers := [n for n in met if self._is_handler(items[n]) and items[n].line > after]:
            return [items[handlers[-1]]]
        if branch is None:
            return []
        causes = [items[n] for n in reversed(self._goals.deciders[branch] or [branch]) if n in met]
        return [goal for goal in causes if not self._names_a_local(goal, self._parameters_of(goal))]

    def for_result(
        self, run: Run, set_up: int, routine: Routine | None, shared: Counter[int], siblings: int
    ) -> list[Goal]:
        """The conditions that the last step meets, and some of its `siblings` do not.

        Those are the tests of the same call that return, this one included. `shared` counts how
        many of them meet each goal.
        """
        if siblings < 2:
            return []
        goals, met = self._goals, {number: shared[number] for number in ids_of(run.mask)}
        taken = set(run.trail[run.acted_at :])
        pushed = {operand for branch in taken for operand in goals.deciders[branch]}
        inputs = _parameters([routine] if routine else [])

        def is_own(goal: Goal) -> bool:
            return bool(routine and f"{goal.scope}.".startswith(f"{routine.scope}."))

        def tells(number: int, goal: Goal) -> bool:
            if goal.kind == BRANCH:
                return number in taken and not goals.deciders[number]
            if number in self._deciding:
                return number in pushed
            is_said = goal.kind == OPERAND or self._is_handler(goal)
            return is_said and not set_up >> 8 * number & 1

        def misleads(goal: Goal) -> bool:
            """To the caller, a helper's parameters are as hidden as any variable."""
            return self._names_a_local(goal, inputs if is_own(goal) else {"self"})

        def order(number: int) -> tuple[int, ...]:
            goal = goals.items[number]
            went_both_ways = goals.rivals[number] in met and goal.outcome is False
            # A caller knows the arguments, and not the local variables.
            is_inward = not is_own(goal) or inputs.isdisjoint(names_in(goal.text))
            return (
                went_both_ways,
                met[number],
                is_inward,
                not is_own(goal),
                not goal.outcome,
                -number,
            )

        rarest = sorted((n for n in met if met[n] < siblings), key=met.__getitem__)
        found = islice((n for n in rarest if tells(n, goals.items[n])), MAX_REASONS)
        ordered = (goals.items[number] for number in sorted(found, key=order))
        return [goal for goal in ordered if goal.text and not misleads(goal)]

    def _parameters_of(self, goal: Goal) -> set[str]:
        return _parameters(self._catalogue.by_scope.get(goal.scope, ()))

    def _names_a_local(self, goal: Goal, known: set[str]) -> bool:
        """That `rest` is not empty says nothing to someone who has not read the function."""
        try:
            read = names_read(ast.parse(f"({goal.text})"))
        except SyntaxError:
            return True
        is_nested = goal.scope not in self._catalogue.by_scope  # its parameters are its caller's
        outer = vars(self._catalogue.subject.module).keys() | vars(builtins).keys()
        return goal.kind != LINE and not is_nested and bool(read - known - outer)

    def _is_handler(self, goal: Goal) -> bool:
        is_clause = self._catalogue.source_line(goal.line).lstrip().startswith("except")
        return goal.kind == LINE and is_clause and bool(goal.text)


def _parameters(routines: Sequence[Routine]) -> set[str]:
    found = {"self"}
    for signature in (routine.signature for routine in routines):
        given = (*signature.positional, *signature.keyword_only, signature.rest, signature.options)
        found |= {parameter.name for parameter in given if parameter}
    return found
