"""Every operator. Their order is part of what a seed repeats."""

from __future__ import annotations

from collections.abc import Callable

from ...execution.comparing import ComparingExecutor
from ...instrument.goals import Goal
from ...testcase.nodes import Node
from ..editor import Editor
from ..running.context import Context, safely
from . import (
    cleaning,
    crash_inputs,
    entering,
    entrances,
    feeding,
    guided,
    local,
    mutations,
    structures,
)
from .pursuit import Operator, Pursuit

COMPARING_BOOST = 6  # of awkward values, on which two versions most often differ
ALGORITHM_BOOST = 4  # of the structural operators, where the module's functions take lists
FAVOUR = 6  # makes a few operators about half of all the choices


def _blind(edit: Callable[[Editor, Goal], Node | None]) -> Callable[[Pursuit], Node | None]:
    """An operator that needs nothing but the parent's case."""
    return lambda pursuit: safely(edit, pursuit.editor, pursuit.goal)


def _needs(ability: str) -> Callable[[Context], float]:
    return lambda context: context.can(ability)


def _sequences(context: Context) -> float:
    return not context.settings.via


def _algorithms(context: Context) -> float:
    if not context.can("structures"):
        return 0
    return ALGORITHM_BOOST if structures.suits(context.catalogue) else 0.5


def _compares(context: Context) -> float:
    return isinstance(context.executor, ComparingExecutor)


def _differences(context: Context) -> float:
    return COMPARING_BOOST if _compares(context) else 1


def _crashes(context: Context) -> float:
    return any(objective.is_crash for objective in context.executor.objectives.values())


OPERATORS = {
    "nudge": Operator(_blind(mutations.nudge), 20),
    "replace": Operator(_blind(mutations.replace_value), 20),
    "argument": Operator(_blind(mutations.add_argument), 7, persistence=0.15),
    "attribute": Operator(_blind(mutations.set_attribute), 5, persistence=0.15, suits=_sequences),
    "remove": Operator(_blind(mutations.remove_part), 5),
    "step": Operator(_blind(mutations.add_step), 7, suits=_sequences),
    "cross": Operator(guided.cross, 7),
    "clue": Operator(guided.use_clue, 14, persistence=0.2),
    "chain": Operator(guided.chain_clues, 2, persistence=0.3),
    "patch": Operator(guided.patch, 5, persistence=0.3, suits=_needs("world")),
    "fresh": Operator(entering.start_anew, 5),
    "local": Operator(local.climb, 0.3, suits=_needs("local")),
    "regenerate": Operator(_blind(structures.regenerate), 6, suits=_algorithms),
    "perturb": Operator(_blind(structures.perturb), 8, suits=_algorithms),
    "clean": Operator(cleaning.from_scaffold, 5, persistence=0.3, suits=lambda c: c.is_clean),
    "feed": Operator(_blind(feeding.feed), 3, persistence=0.3, suits=_sequences),
    "awkward": Operator(_blind(mutations.make_awkward), 5, suits=_differences),
    "entrance": Operator(entrances.pursue, 20, suits=entrances.are_open),
    "spoil": Operator(_blind(crash_inputs.spoil), 25, suits=_crashes),
    "stretch": Operator(_blind(mutations.stretch), 12, suits=_compares),
}


def weights(context: Context) -> dict[str, float]:
    """Of the operators that this search may use."""
    found = {name: each.weight * each.suits(context) for name, each in OPERATORS.items()}
    for name in context.settings.favoured:
        found[name] *= FAVOUR
    return {name: weight for name, weight in found.items() if weight}
