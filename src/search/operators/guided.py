"""The operators that look beyond the parent's case: at its traced run, or at the population."""

from __future__ import annotations

from ...subject.catalogue import FUNCTION
from ...testcase.nodes import REF, STAND_INS, Node, walk
from ..clues import patches
from ..editor import Clue
from ..inputs import steps
from ..running.context import Context, safely
from ..running.population import Individual
from ..running.runner import Runner
from . import mutations
from .pursuit import Pursuit

MAX_CHAIN = 8


def cross(pursuit: Pursuit) -> Node | None:
    population, rng = pursuit.context.population, pursuit.context.rng
    mate = population.select(population.neglected_goal()) if rng.random() < 0.6 else None
    mate = mate or rng.choice(population.novel or [pursuit.parent])
    return safely(mutations.cross, pursuit.editor, pursuit.context.editor(mate).view)


def use_clue(pursuit: Pursuit) -> Node | None:
    return _from_clue(pursuit, pursuit.trials.runner.inspect(pursuit.parent).clues)


def _from_clue(pursuit: Pursuit, clues: list[Clue]) -> Node | None:
    if not clues:
        return None
    goal, rng = pursuit.goal, pursuit.context.rng
    roll = rng.random()
    if roll < 0.45:
        clues = [c for c in clues if goal.line <= c.line <= goal.end_line] or clues
    elif roll < 0.75:
        clues = [c for c in clues if goal.line - 12 <= c.line <= goal.end_line] or clues
    return safely(rng.choice(clues).edit)


def chain_clues(pursuit: Pursuit) -> Node | None:
    """Several clues in a row, for a goal that no single edit brings any closer."""
    context, runner, case = pursuit.context, pursuit.trials.runner, pursuit.parent.case
    run, clues = runner.inspect(pursuit.parent)
    mask = run.mask
    for _ in range(context.rng.randint(2, MAX_CHAIN)):
        edited = _from_clue(pursuit, clues)
        if edited is None:
            continue
        run = runner.trace(edited, mask, 0.3)
        found = runner.clues(context.new_editor(edited, run.trace), run)
        if run.mask >> 8 * pursuit.number & 1 or run.mask & ~context.population.reached:
            pursuit.trials.attempt(edited, 1.0)
            return None
        if (mask & ~run.mask).bit_count() <= (run.mask & ~mask).bit_count() + 1:
            case, clues, mask = edited, found, run.mask
    return None if case is pursuit.parent.case else case


def call_directly(pursuit: Pursuit) -> Node | None:
    """The goal's function with what a caller gave it, and an argument that it left out."""
    context, goal = pursuit.context, pursuit.goal
    routines = context.catalogue.by_scope.get(goal.scope, ())
    named = {part.value for part in walk(pursuit.parent.case) if part.kind == REF}
    if not any(t.form == FUNCTION and not t.private and t.reference not in named for t in routines):
        return None
    _, observed_calls = pursuit.trials.runner.watch(pursuit.parent.case)
    calls = [
        call for each in observed_calls if each.routine in routines and (call := each.as_call())
    ]
    if not calls:
        return None
    editor = context.new_editor(context.rng.choice(calls))
    return safely(mutations.add_argument, editor, goal) or editor.case


def mend(pursuit: Pursuit) -> None:
    parent, trials = pursuit.parent, pursuit.trials
    if parent.stopped:
        trials.mend(parent.case, trials.runner.inspect(parent).run)


def patch(pursuit: Pursuit) -> Node | None:
    context, scope = pursuit.context, pursuit.goal.scope
    if context.values.rung >= STAND_INS and scope and context.catalogue.facts(scope).handlers:
        pursuit.trials.runner.inspect(pursuit.parent)  # which gives the editor its trace
    return safely(patches.aim_at, pursuit.editor, context.ranking, pursuit.goal)


def follow_up(pursuit: Pursuit) -> Node | None:
    return using_result(pursuit.context, pursuit.trials.runner, pursuit.parent)


def using_result(context: Context, runner: Runner, parent: Individual) -> Node | None:
    """The parent with one more step, which uses what its last one returned."""
    result = runner.inspect(parent).run.results.get(len(parent.case.parts) - 1)
    if result is None or len(parent.case.parts) >= mutations.MAX_STEPS:
        return None
    return safely(steps.follow_up, context.values, parent.case, result)
