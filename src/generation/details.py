"""What the HTML report shows of a module beyond its figures."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from ..campaign.archive import Archive
from ..campaign.pool import Loaded
from ..instrument.goals import LINE
from ..search.link import FROM_SEARCH, Aim
from . import gaps


class Details(NamedTuple):
    source: str
    existing_lines: frozenset[int]
    seeded_lines: frozenset[int]
    blocked: list[tuple[int, str, str]]  # a line, its condition, and the closest values there
    plateaus: list[float]  # seconds into the search


def details_of(
    loaded: Loaded,
    archive: Archive,
    frontier: Mapping[int, Aim],
    plateaus: list[float],
    before: gaps.Figures | None,
) -> Details:
    goals = loaded.goals.items
    seeded = (n for n, origin in archive.origins.items() if origin != FROM_SEARCH)
    blocked = [
        (goal.line, f"{goal.text} must be {str(goal.outcome).lower()}", aim.operands)
        for number, aim in sorted(frontier.items())
        if number not in archive.covered and (goal := goals[number]).outcome is not None
    ]
    return Details(
        loaded.source,
        frozenset(set(before["statements"]) - set(before["missing_lines"]) if before else ()),
        frozenset(goals[number].line for number in seeded if goals[number].kind == LINE),
        blocked,
        plateaus,
    )
