"""Takes in tests that came from outside: a model's replies, and the project's own examples."""

from __future__ import annotations

import re

from ..execution import outcome
from ..execution.outcome import Run, frames_of
from ..instrument.goals import ids_of
from ..subject.catalogue import Catalogue
from ..testcase import draft, nodes
from ..testcase.nodes import Node
from .clues.patches import is_permitted
from .fitting import attempts
from .link import SeedOutcome
from .population import Population
from .sites import View
from .trials import Trials

_NAMING = (nodes.REF, nodes.ATTR)
_REBINDS = re.compile(r"\b(?:setattr|vars|exec|__dict__|__globals__|__setattr__)$")


class Seeding:
    def __init__(
        self, catalogue: Catalogue, trials: Trials, population: Population, rung: int
    ) -> None:
        self._catalogue, self._trials, self._population = catalogue, trials, population
        self._highest_rung = rung

    def admit(self, case: Node, ticket: int = 0) -> SeedOutcome:
        trials, covered = self._trials, self._population.covered
        case = self._within_rules(case)
        if replaced := self._hidden_patch(case):
            return SeedOutcome(ticket, False, (), f"{replaced} may not be replaced", 0, ())
        first: Run | None = None
        reached, origin = 0, trials.origin

        def execute(version: Node) -> Run:
            trials.origin = origin  # a repair of the last attempt was a descendant
            return trials.attempt(version, compete=True)

        is_allowed = trials.ranking.rank(case)[2] <= self._highest_rung
        for version, run in attempts(case, trials.values, execute) if is_allowed else ():
            first, reached = first or run, reached | run.mask
            if run.mask or not ticket:
                self._learn(version, run)
        gained = tuple(ids_of(self._population.covered & ~covered))
        return self._outcome(ticket, first, reached, gained)

    def is_unchanged(self, case: Node) -> bool:
        """Whether it may run with every patch that its author gave it."""
        return len(self._within_rules(case).children) == len(case.children)

    def _within_rules(self, case: Node) -> Node:
        kept = (p for p in case.children if p.kind != nodes.PATCH or self._may_patch(p.value))
        return nodes.with_children(case, kept)

    def _may_patch(self, reference: str) -> bool:
        rung = self._trials.ranking.patch_rung(reference)
        return rung <= self._highest_rung and is_permitted(self._catalogue, reference)

    def _hidden_patch(self, case: Node) -> str:
        """Free-form code can replace a function with no patch, which only running it shows."""
        if not any(
            part.kind == nodes.VERBATIM or (part.kind in _NAMING and _REBINDS.search(part.value))
            for part in nodes.walk(case)
        ):
            return ""
        for how, owner, name in self._trials.execute(case).changed:
            if how == draft.REBOUND and owner and owner.kind == nodes.REF:
                reference = f"{owner.value}{'' if owner.value.endswith(':') else '.'}{name}"
                if not is_permitted(self._catalogue, reference):
                    return str(name)
        return ""

    def _learn(self, case: Node, run: Run) -> None:
        """Even a seed that adds nothing may hold the value that mutation needs."""
        completed = run.step if run.error is not None else len(case.children)
        self._trials.values.remember(View(case, self._catalogue), completed)

    def _outcome(
        self, ticket: int, run: Run | None, reached: int, gained: tuple[int, ...]
    ) -> SeedOutcome:
        if run is None:
            return SeedOutcome(ticket, False, gained, "it uses mocks that are not allowed", 0, ())
        subject = self._catalogue.subject
        own = [
            line for frame, line in frames_of(run.error) if frame.f_code.co_filename == subject.path
        ]
        error = f"{type(run.error).__name__}: {outcome.describe(run.error)}" if run.error else ""
        lines = sorted({subject.goals.items[goal].line for goal in ids_of(run.mask)})
        return SeedOutcome(
            ticket, bool(reached), gained, error, own[-1] if own else 0, tuple(lines)
        )
