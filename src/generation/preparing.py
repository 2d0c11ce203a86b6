"""Before a module's search: what it is to aim at, and which cases it starts from."""

from __future__ import annotations

import os
from typing import NamedTuple

from ..campaign.options import RunOptions
from ..campaign.pool import Loaded
from ..instrument.goals import LINE, Goals
from ..subject.locate import Target
from ..testcase.nodes import Node
from ..testcase.read.parser import parse_tests
from ..upkeep.keeper import Keeper
from . import gaps
from .gaps import Figures
from .shared import Shared


class Preparation(NamedTuple):
    aims: frozenset[int] | None  # None means every goal
    starts: list[Node]
    before: Figures | None  # of the existing tests
    changed_lines: frozenset[int] | None
    # What a new test must do to join a file that has tests already.
    missed: frozenset[int]  # reach one of these
    unclean: frozenset[int]  # or be clean, and reach one of these
    declined: frozenset[int]  # and reach none of these
    lines: list[int] | None = None  # the only ones whose mutants count
    unjudged: frozenset[int] = frozenset()  # what tests that cannot run confined may well reach


def prepare(
    target: Target,
    loaded: Loaded,
    shared: Shared,
    keeper: Keeper,
    options: RunOptions,
    seconds: float,
) -> Preparation:
    goals, starts = loaded.goals, shared.unfinished.pop(target.module, [])
    before = shared.existing.figures_for(loaded) if shared.existing else None
    changed = None if shared.changes is None else shared.changes[os.path.realpath(loaded.path)]
    prefix = f"{target.only}." if target.only else ""
    scope = {n for n, goal in enumerate(goals.items) if f"{goal.scope}.".startswith(prefix)}
    if changed is not None:
        scope &= gaps.goals_on(goals, changed)
    entered = shared.existing.unconfined(loaded).values() if shared.existing else ()
    functions = {goals.items[n].scope for lines in entered for n in gaps.goals_on(goals, lines)}
    unjudged = frozenset(n for n in scope if goals.items[n].scope in functions - {""})
    scope -= unjudged
    counted = gaps.lines_of(goals, scope) if prefix or changed is not None or unjudged else None
    if before:
        scope &= gaps.goals_missed(goals, before)
    aims = scope if before or changed is not None else None
    missed, unclean, declined = scope, set(), keeper.declined(goals)
    if keeper.suite:
        missed = scope & gaps.goals_missed(goals, keeper.suite.figures)
        declined &= gaps.goals_missed(goals, keeper.suite.figures)
        missed -= declined
        unclean = scope & gaps.goals_unclean(goals, keeper.suite.figures)
        # A model or a seed may have a test to offer for what is covered already.
        if not (options.model.enabled or options.model.prompts or options.seeds):
            lines = {goals.items[goal].line for goal in missed if goals.items[goal].kind == LINE}
            aims = missed | unclean | (scope & gaps.goals_on(goals, lines)) - declined
    if aims != set() and keeper.first_text and not options.fresh:
        starts += parse_tests(keeper.first_text, target.module, loaded.names).cases
    if aims != set() and shared.existing:
        starts += shared.existing.cases_for(target.module, loaded, seconds)
    wanted = frozenset(missed), frozenset(unclean), frozenset(declined)
    chosen = None if aims is None else frozenset(aims)
    return Preparation(chosen, starts, before, changed, *wanted, counted, unjudged)


def narrowed(plan: Preparation, goals: Goals, keeper: Keeper) -> Preparation:
    """Less what the file has come to reach."""
    if keeper.suite is None:
        return plan
    wanted, figures = plan.missed | plan.unclean, keeper.suite.figures
    missed, unclean = gaps.goals_missed(goals, figures), gaps.goals_unclean(goals, figures)
    return plan._replace(missed=wanted & missed, unclean=wanted & unclean)
