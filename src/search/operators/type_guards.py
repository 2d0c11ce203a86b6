"""Reaches the code that checks an argument's type, which no input of the right type can."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ...execution import outcome
from ...execution.outcome import Run
from ...instrument.goals import ids_of
from ...testcase import nodes
from ...testcase.nodes import Node, const
from ..running.context import Context
from ..running.trials import Trials
from ..sites import View, conforms

_WRONG_VALUES = (const(1), const("alpha"), nodes.NONE)
TYPE_TEST = re.compile(r"\b(isinstance|type|callable|hasattr|_*is_\w+)\(|\bis (not )?None\b")


class TypeGuards:
    def __init__(self, context: Context, trials: Trials) -> None:
        self._context, self._trials = context, trials
        self._goals, self._population = context.goals.items, context.population
        self._tried: set[tuple[frozenset[str], str]] = set()

    def probe(self) -> None:
        """Such a test never breeds, or inputs of the wrong type would spread through the suite."""
        self._trials.runner.start_afresh()
        scopes = {self._goals[goal].scope for goal in ids_of(self._population.missing)}
        for case in list(self._mistyped(scopes)):
            run = self._trials.runner.execute(case)
            if self._meets_guard(case, run):
                self._trials.selector.archive_as_last_resort(case, run)

    def _mistyped(self, scopes: set[str]) -> Iterator[Node]:
        """Of the tests that enter those functions: each with one argument of another type."""
        archive = self._population.archive
        for individual in dict.fromkeys(
            archive[g] for g in archive if self._goals[g].scope in scopes
        ):
            case = individual.case
            parts = nodes.walk(case)
            called = frozenset(p.value for p in parts if p.kind in (nodes.REF, nodes.ATTR))
            for site in View(case, self._context.catalogue, meant=True).sites:
                is_given = case.parts[site.path[0]].kind in nodes.GIVENS
                if site.hint and not is_given and (called, site.name) not in self._tried:
                    self._tried.add((called, site.name))
                    wrong = (each for each in _WRONG_VALUES if not conforms(each, site.hint))
                    yield from (nodes.replace(case, site.path, each) for each in wrong)

    def _meets_guard(self, case: Node, run: Run) -> bool:
        new = run.mask & ~self._population.covered
        if run.verdict > outcome.RAISED or run.step < len(case.parts) - 1:
            return False
        return bool(new & self._population.wanted) and (
            isinstance(run.error, TypeError)
            or any(TYPE_TEST.search(self._goals[goal].text) for goal in ids_of(new))
        )
