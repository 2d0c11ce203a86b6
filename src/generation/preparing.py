"""Before a module's search: what it is to aim at, and which cases it starts from."""

from __future__ import annotations

import os
from dataclasses import dataclass

from ..campaign.pool import Loaded
from ..subject.locate import Target
from ..testcase.nodes import Node
from ..testcase.read.parser import parse_tests
from ..verify.verification import Verified
from . import gaps
from .gaps import Figures
from .shared import Shared


@dataclass(frozen=True)
class Preparation:
    aims: frozenset[int] | None  # None means every goal
    starts: list[Node]
    before: Figures | None  # of the existing tests
    changed_lines: frozenset[int] | None


def prepare(
    target: Target,
    loaded: Loaded,
    shared: Shared,
    previous: Verified | None,
    old_text: str | None,
    seconds: float,
) -> Preparation:
    """`old_text` is a file to start from, and `previous` its run, if it is to be kept."""
    goals, aims, starts = loaded.goals, None, shared.unfinished.pop(target.module, [])
    before = shared.existing.figures_for(loaded) if shared.existing else None
    if old_text:
        starts += parse_tests(old_text, target.module, loaded.names).cases
    changed = None
    if shared.changes is not None:
        everything = frozenset(range(1, loaded.source.count("\n") + 2))
        changed = shared.changes.get(os.path.realpath(loaded.path))
        changed = everything if changed is None else changed
    if before or changed is not None or (previous and target.only):
        prefix = f"{target.only}." if target.only else ""
        aims = {n for n, goal in enumerate(goals.items) if f"{goal.scope}.".startswith(prefix)}
        if changed is not None:
            aims &= gaps.goals_on(goals, changed)
        if previous:  # a new file must do what the old one did as well
            aims |= gaps.goals_reached(goals, previous.figures)
        if before:
            aims &= gaps.goals_missed(goals, before)
    if shared.existing and aims != set():
        starts += shared.existing.cases_for(target.module, loaded, seconds)
    return Preparation(None if aims is None else frozenset(aims), starts, before, changed)
