"""What every operator is, and what it is given."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ...instrument.goals import Goal
from ...testcase.nodes import Node
from ..editor import Editor
from ..running.context import Context
from ..running.population import Individual
from ..running.trials import Trials


class Pursuit(NamedTuple):
    """One goal, and the parent whose offspring are to reach it."""

    context: Context
    trials: Trials
    number: int  # of the goal
    goal: Goal
    parent: Individual
    editor: Editor  # of the parent


class Operator(NamedTuple):
    # Gives an offspring to try; or None if it has none, or has tried its own.
    apply: Callable[[Pursuit], Node | None]
    weight: float  # its share of the choices, before any has found anything
    persistence: float = 0.02  # the chance that an offspring which crashes is mended
    suits: Callable[[Context], float] = lambda context: 1  # multiplies the weight; 0 rules it out
