"""The goals that the search is stuck on, each with its closest test and what that test saw."""

from __future__ import annotations

import reprlib

from ...execution.outcome import Run
from ...instrument.goals import OPERAND
from ..clues.quantities import is_number
from ..link import Aim
from .context import Context, safely
from .runner import Runner

MAX_AIMS = 60
MAX_SHOWN = 80  # characters of one value


def stuck_goals(context: Context, runner: Runner, explained: bool) -> list[Aim]:
    """Those that have had most effort. Explaining them costs a traced run of each test."""
    goals, population = context.goals.items, context.population
    population.refresh()
    stuck = [number for number in population.current if goals[number].kind != OPERAND]
    stuck.sort(key=lambda number: -population.effort[number])
    aims = []
    for number in stuck[:MAX_AIMS]:
        goal, niche = goals[number], population.niches.get(number)
        scope = goal.scope.partition(".<locals>")[0]
        aim = Aim(number, scope, population.effort[number], niche[0][1].case if niche else None, "")
        if niche and explained:
            run = runner.inspect(niche[0][1]).run
            if objective := context.executor.objectives.get(number):
                line, how = objective.progress(run, run.trail[run.acted_at :])
                values = _operands(run, line, line)
                aim = aim._replace(line=line, operands=f"{how}; there, {values}" if values else how)
            else:
                aim = aim._replace(operands=_operands(run, goal.line, goal.end_line))
        aims.append(aim)
    return aims


def _operands(run: Run, first_line: int, last_line: int) -> str:
    log = reversed(run.trace.log if run.trace else [])
    seen = [entry for entry in log if entry[2] >= 0 and first_line <= entry[1] <= last_line]
    if not seen:
        return ""
    what, _, _, first, second = min((each for each in seen if each[2] == seen[0][2]), key=_gap)
    shown = {"truth": [first], "call": [second]}.get(what, [first, second])
    return safely(_show, f" {what} ", shown) or ""


def _gap(entry: tuple[object, ...]) -> float:
    """Of a condition's evaluations, that with the closest numbers says most."""
    first, second = entry[3:]
    return float(abs(first - second)) if is_number(first) and is_number(second) else 0.0


def _show(separator: str, values: list[object]) -> str:
    shortener = reprlib.Repr()
    shortener.maxstring = shortener.maxother = MAX_SHOWN
    return separator.join(map(shortener.repr, values))
