"""Groups the functions that need tests into requests."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from .outline import Definition

# Every prompt repeats the module, so small units share one; a reply has room for only so many.
FEWEST_GOALS, MOST_GOALS = 25, 90


class Unit(NamedTuple):
    """What one request is about."""

    functions: tuple[Definition, ...]
    goals: tuple[int, ...]

    @property
    def target(self) -> str:
        first = self.functions[0]
        return first.owner if self.functions[1:] and first.owner else first.name


def packed(singles: Iterable[Unit]) -> list[Unit]:
    """A class stays together if it can. The unit with most to gain comes first."""
    units: list[Unit] = []
    for unit in singles:
        last = units[-1] if units else None
        if last and len(last.goals + unit.goals) <= MOST_GOALS:
            owner = unit.functions[0].owner
            if len(last.goals) < FEWEST_GOALS or (owner and owner == last.functions[-1].owner):
                units[-1] = Unit(last.functions + unit.functions, last.goals + unit.goals)
                continue
        units.append(unit)
    return sorted(units, key=lambda unit: -len(unit.goals))
