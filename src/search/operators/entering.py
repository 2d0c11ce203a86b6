"""Makes cases from nothing, to get into the function that holds a goal."""

from __future__ import annotations

from ...instrument.goals import Goal, ids_of
from ...subject.catalogue import Routine
from ...testcase import nodes
from ...testcase.nodes import Node
from ..adapters.frameworks import frameworks
from ..inputs import steps
from ..running.context import Context, safely
from ..running.trials import Trials
from . import entrances, structures
from .pursuit import Pursuit

ROUTE_TRIES = 3
ENTRANCE_SHARE = 0.35  # of new cases, where the project has entrances


def start_anew(pursuit: Pursuit) -> None:
    enter(pursuit.context, pursuit.trials, pursuit.goal)


def enter(context: Context, trials: Trials, goal: Goal) -> None:
    trials.runner.start_afresh()
    by_entrance = entrances.are_open(context) and context.rng.random() < ENTRANCE_SHARE
    if by_entrance and entrances.enter(context, trials, goal.scope):
        return
    if case := fresh_case(context, goal):
        if context.can("structures") and context.rng.random() < 0.3:
            editor = context.new_editor(case)
            has_lists = any(site.node.kind == nodes.LIST for site in editor.view.sites)
            case = (has_lists and structures.regenerate(editor, goal)) or case
        trials.offer(case, 0.5)


def try_each_route(context: Context, trials: Trials) -> None:
    """Requests are slow, so one route must not get a search before the others have had a try."""
    for scope in frameworks(context.catalogue).routes * ROUTE_TRIES:
        left = ids_of(context.aimed & context.population.missing)
        goals = (g for g in map(context.goals.items.__getitem__, left) if g.scope == scope)
        if goal := next(goals, None):
            trials.runner.start_afresh()
            if case := fresh_case(context, goal):
                trials.attempt(case)


def fresh_case(context: Context, goal: Goal) -> Node | None:
    routine = _way_into(context, goal.scope.partition(".<locals>")[0])
    if routine is None:
        return None
    if routine.owner and context.population.novel and context.rng.random() < 0.25:
        # The set-up that served one method probably serves its neighbours.
        other = context.editor(context.rng.choice(context.population.novel))
        receiver = steps.receiver_for(other.view, routine)
        if receiver and not other.case.last_step.value:
            step = safely(steps.action, context.values, routine, receiver)
            return step and nodes.replace(other.case, (len(other.case.parts) - 1,), step)
    return safely(steps.new_case, context.values, routine)


def _way_into(context: Context, scope: str) -> Routine | None:
    rng, catalogue = context.rng, context.catalogue
    if context.via:
        return rng.choice(context.via)
    for _ in range(4):
        own = catalogue.by_scope.get(scope)
        if own and not context.values.may_call_private:
            own = [each for each in own if not each.private]
        routine = rng.choice(own) if own else None
        direct = routine is not None and (not routine.private or context.values.may_call_private)
        callers = catalogue.callers(scope)
        if direct and (not callers or rng.random() < 0.85):
            return routine
        if not callers:
            break
        scope = rng.choice(callers).scope
    return None
