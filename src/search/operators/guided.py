"""The operators that look beyond the parent's case: at its traced run, or at the population."""

from __future__ import annotations

from ...testcase.nodes import STAND_INS, Node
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


def patch(pursuit: Pursuit) -> Node | None:
    context, scope = pursuit.context, pursuit.goal.scope
    if context.values.rung >= STAND_INS and scope and context.catalogue.facts(scope).handlers:
        pursuit.trials.runner.inspect(pursuit.parent)  # which gives the editor its trace
    return safely(patches.aim_at, pursuit.editor, context.ranking, pursuit.goal)


def using_result(context: Context, runner: Runner, parent: Individual) -> Node | None:
    """The parent with one more step, which uses what its last one returned."""
    result = runner.inspect(parent).run.results.get(len(parent.case.parts) - 1)
    if result is None or len(parent.case.parts) >= mutations.MAX_STEPS:
        return None
    return safely(steps.follow_up, context.values, parent.case, result)
