"""Takes in what comes from outside: seeds, the project's examples, and other islands' tests."""

from __future__ import annotations

import re
import sys

from ...execution import outcome
from ...execution.outcome import Run
from ...instrument.goals import ids_of, mask_of
from ...testcase import draft, nodes
from ...testcase.nodes import Node
from ..clues.patches import is_permitted
from ..judging.crashes import last_line
from ..link import FROM_SEED, Discovery, Inbox, SeedOutcome
from ..running.context import Context
from ..running.trials import Trials
from ..sites import View, class_of
from .fitting import attempts
from .review import reviewed

_NAMING = (nodes.REF, nodes.ATTR)
_REBINDS = re.compile(r"\b(?:setattr|vars|exec|__dict__|__globals__|__setattr__)$")


class Intake:
    def __init__(self, context: Context, trials: Trials) -> None:
        self._context, self._trials = context, trials
        self._catalogue, self._population = context.catalogue, context.population
        self._highest_rung = context.settings.highest_rung

    def read(self, inbox: Inbox) -> None:
        context, runner = self._context, self._trials.runner
        for literal in inbox.literals:
            for part in nodes.walk(literal):
                if part.kind == nodes.CONST:
                    context.values.add_constant(part.value, fresh=True)
        for migrant in inbox.migrants:
            self._adopt(migrant)
        context.values.samples += [group.children for group in inbox.samples]
        for made in filter(_is_loaded, inbox.objects):
            if cls := class_of(made):
                context.values.suggest_object(cls, made)
        context.examples += inbox.examples
        for case in inbox.starts:
            runner.start_afresh()
            self.admit(case)
        for seed in inbox.seeds:
            runner.start_afresh(FROM_SEED)
            result = self.admit(seed.case, seed.ticket)
            # What its author expects holds only if it ran with every patch that they gave it.
            if result.accepted and self._within_rules(seed.case) == seed.case:
                result = reviewed(context.executor, seed, result)
            context.link.tried(result)

    def _adopt(self, migrant: Discovery) -> None:
        runner, selector = self._trials.runner, self._trials.selector
        new = mask_of(migrant.goals) & ~self._population.covered
        runner.start_afresh(migrant.origin)
        selector.cover(mask_of(migrant.goals))
        if new:
            self._context.discoveries.note_goal()
            run = runner.execute(migrant.case)
            selector.consider(migrant.case, run, compete=True)
            selector.news += [runner.individual(migrant.case, run, migrant.rank)] * run.writable

    def admit(self, case: Node, ticket: int = 0) -> SeedOutcome:
        trials, covered = self._trials, self._population.covered
        case = self._within_rules(case)
        if replaced := self._hidden_patch(case):
            return SeedOutcome(ticket, False, (), f"{replaced} may not be replaced", 0, ())
        first: Run | None = None
        reached, origin = 0, trials.runner.origin

        def execute(version: Node) -> Run:
            trials.runner.credit(origin)  # a repair of the last attempt was a descendant
            return trials.attempt(version, compete=True)

        if ticket:
            self._context.executor.wait_for_next()
        is_allowed = self._context.ranking.rank(case).rung <= self._highest_rung
        for version, run in attempts(case, self._context.values, execute) if is_allowed else ():
            first, reached = first or run, reached | run.mask
            if run.mask or not ticket:
                self._learn(version, run)
        gained = tuple(ids_of(self._population.covered & ~covered))
        return self._outcome(ticket, first, reached, gained)

    def _within_rules(self, case: Node) -> Node:
        kept = (p for p in case.parts if p.kind != nodes.PATCH or self._may_patch(p.value))
        return nodes.with_children(case, kept)

    def _may_patch(self, reference: str) -> bool:
        rung = self._context.ranking.patch_rung(reference)
        return rung <= self._highest_rung and is_permitted(self._catalogue, reference)

    def _hidden_patch(self, case: Node) -> str:
        """Free-form code can replace a function with no patch, which only running it shows."""
        if not any(
            part.kind == nodes.VERBATIM or (part.kind in _NAMING and _REBINDS.search(part.value))
            for part in nodes.walk(case)
        ):
            return ""
        for how, owner, name in self._trials.runner.execute(case).changed:
            if how == draft.REBOUND and owner and owner.kind == nodes.REF:
                reference = f"{owner.value}{'' if owner.value.endswith(':') else '.'}{name}"
                if not is_permitted(self._catalogue, reference):
                    return str(name)
        return ""

    def _learn(self, case: Node, run: Run) -> None:
        """Even a seed that adds nothing may hold the value that mutation needs."""
        completed = run.step if run.error is not None else len(case.parts)
        self._context.values.remember(View(case, self._catalogue), completed)

    def _outcome(
        self, ticket: int, run: Run | None, reached: int, gained: tuple[int, ...]
    ) -> SeedOutcome:
        if run is None:
            return SeedOutcome(ticket, False, gained, "it uses mocks that are not allowed", 0, ())
        subject = self._catalogue.subject
        line = last_line(run.error, self._catalogue)
        error = f"{type(run.error).__name__}: {outcome.describe(run.error)}" if run.error else ""
        lines = sorted({subject.goals.items[goal].line for goal in ids_of(run.mask)})
        return SeedOutcome(ticket, bool(reached), gained, error, line, tuple(lines))


def _is_loaded(node: Node) -> bool:
    """Whether it needs no module that the target has not imported."""
    references = (part.value for part in nodes.walk(node) if part.kind == nodes.REF)
    return all(reference.partition(":")[0] in sys.modules for reference in references)
