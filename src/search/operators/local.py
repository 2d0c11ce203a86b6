"""Local search: follows one branch distance downhill through a single number or string."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TypeVar

from ...testcase.nodes import Node, const
from ..editor import Editor
from .pursuit import Pursuit

MAX_STEPS = 60  # executions for one value: doubling steps cross any likely range within this

Number = TypeVar("Number", int, float)


def climb(pursuit: Pursuit) -> None:
    number = pursuit.number
    wanted = (number, *pursuit.context.goals.deciders[number])

    def distance(case: Node) -> float:
        run = pursuit.trials.attempt(case)
        if run.mask >> 8 * number & 1:
            return 0.0
        return min(run.distances.get(goal, math.inf) for goal in wanted)

    if (start := distance(pursuit.parent.case)) < math.inf:
        _vary_one_value(pursuit.editor, distance, start)


def _vary_one_value(editor: Editor, distance: Callable[[Node], float], start: float) -> None:
    """`distance` runs a case. The alternating variable method, on one value chosen at random."""
    sites = editor.constants(lambda value: type(value) in (int, float, str))
    if not sites:
        return
    site = editor.rng.choice(sites)
    remaining = MAX_STEPS

    def measure(value: float | str) -> float:
        nonlocal remaining
        remaining -= 1
        case = editor.put(site, const(value)) if remaining >= 0 else None
        return distance(case) if case else math.inf

    value = site.node.value
    if type(value) is not str:
        for unit in (1, 0.1, 0.01) if type(value) is float else (1,):
            value, start = _descend(value, unit, start, measure)
        return
    for changed in (value + "a", value[:-1]):
        if (found := measure(changed)) < start:
            value, start = changed, found
    for _ in range(min(len(value), 3)):
        at = editor.rng.randrange(len(value))

        def with_code(code: int, text: str = value, at: int = at) -> float:
            return measure(text[:at] + chr(code) + text[at + 1 :]) if 32 <= code < 127 else math.inf

        code, start = _descend(ord(value[at]), 1, start, with_code)
        value = value[:at] + chr(code) + value[at + 1 :]


def _descend(
    value: Number, unit: Number, best: float, measure: Callable[[Number], float]
) -> tuple[Number, float]:
    improved = True
    while improved and best > 0:
        improved = False
        for step in (unit, -unit):
            while best > 0 and (found := measure(round(value + step, 6))) < best:
                value, best, improved = round(value + step, 6), found, True
                step *= 2
    return value, best
