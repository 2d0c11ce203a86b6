"""Before a module's search: what it is to aim at, and which cases it starts from."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from . import gaps
from .existing import Existing
from .gaps import Figures
from .pool import Loaded
from .subject.locate import Target
from .suite.verify import Verified
from .testcase.nodes import Node
from .testcase.parser import parse_tests


@dataclass
class Shared:
    """What the modules of one run have in common."""

    existing: Existing | None = None
    samples: list[Node] = field(default_factory=list)
    files: set[Path] = field(default_factory=set)  # that its suites have taken


@dataclass(frozen=True)
class Preparation:
    aims: frozenset[int] | None  # None means every goal
    starts: list[Node]
    before: Figures | None  # of the existing tests


def prepare(
    target: Target, loaded: Loaded, shared: Shared, previous: Verified | None, old_text: str | None
) -> Preparation:
    """`old_text` is a file to start from, and `previous` its run, if it is to be kept."""
    goals, aims, starts = loaded.goals, None, []
    before = shared.existing.figures_for(loaded) if shared.existing else None
    if shared.existing:
        starts += shared.existing.cases_for(target.module, loaded)
    if old_text:
        starts += parse_tests(old_text, target.module, loaded.names).cases
    if before or (previous and target.only):
        prefix = f"{target.only}." if target.only else ""
        aims = {n for n, goal in enumerate(goals.items) if f"{goal.scope}.".startswith(prefix)}
        if previous:  # a new file must do what the old one did as well
            aims |= gaps.goals_reached(goals, previous.figures)
        if before:
            aims &= gaps.goals_missed(goals, before)
    return Preparation(None if aims is None else frozenset(aims), starts, before)
