"""Makes cases from nothing, to get into the function that holds a goal."""

from __future__ import annotations

from ...instrument.goals import Goal, ids_of
from ...subject.catalogue import Target
from ...testcase import nodes
from ...testcase.nodes import Node
from ..adapters.frameworks import frameworks
from ..context import Context, safely
from ..inputs import steps
from ..trials import Trials
from . import fronts, structures
from .pursuit import Pursuit

ROUTE_TRIES = 3
FRONT_SHARE = 0.35  # of new cases, where the project has entrances


def start_anew(pursuit: Pursuit) -> None:
    enter(pursuit.context, pursuit.trials, pursuit.goal)


def enter(context: Context, trials: Trials, goal: Goal) -> None:
    trials.runner.start_afresh()
    by_front = fronts.are_open(context) and context.rng.random() < FRONT_SHARE
    if by_front and fronts.enter(context, trials, goal.scope):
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
    target = _way_into(context, goal.scope.partition(".<locals>")[0])
    if target is None:
        return None
    if target.owner and context.population.novel and context.rng.random() < 0.25:
        # The set-up that served one method probably serves its neighbours.
        other = context.editor(context.rng.choice(context.population.novel))
        receiver = steps.receiver_for(other.view, target)
        if receiver and not other.case.children[-1].value:
            step = safely(steps.action, context.values, target, receiver)
            return step and nodes.replace(other.case, (len(other.case.children) - 1,), step)
    return safely(steps.new_case, context.values, target)


def _way_into(context: Context, scope: str) -> Target | None:
    rng, catalogue = context.rng, context.catalogue
    if context.doors:
        return rng.choice(context.doors)
    for _ in range(4):
        own = catalogue.by_scope.get(scope)
        if own and not context.values.may_call_private:
            own = [each for each in own if not each.private]
        target = rng.choice(own) if own else None
        direct = target is not None and (not target.private or context.values.may_call_private)
        callers = catalogue.callers(scope)
        if direct and (not callers or rng.random() < 0.85):
            return target
        if not callers:
            break
        scope = rng.choice(callers).scope
    return None
