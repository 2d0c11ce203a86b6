"""One test that reaches a line, takes a branch or follows a path."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from threading import Event
from time import monotonic
from typing import NamedTuple

from ...campaign.options import RunOptions
from ...common import output
from ...common.errors import UsageError
from ...common.events import Observer
from ...execution.objectives import NEAREST_SHOWN, PATH
from ...instrument.goals import BRANCH, LINE, Goals
from ...subject.locate import Target
from ...testcase.draft import Draft
from ...verify.verification import Verification, VerificationError, import_test
from .aiming import AimedCampaign, Miss

EXIT = -1  # the destination of a branch that leaves its function


class Place(NamedTuple):
    """A line, a line and where it must lead, or a path."""

    line: int = 0
    destination: int | None = None
    path: tuple[int, ...] = ()

    def __str__(self) -> str:
        if self.path:
            return f"path {', '.join(map(str, self.path))}"
        if self.destination is None:
            return f"line {self.line}"
        return f"branch {self.line} to {'exit' if self.destination < 0 else self.destination}"


class Outcome(NamedTuple):
    file: Path | None
    text: str
    miss: Miss | None
    executions: int
    unverified: str = ""


def reach(
    options: RunOptions,
    target: Target,
    place: Place,
    via: str | None,
    observer: Observer,
    interrupt: Event,
    began: float,
) -> Outcome:
    target = target._replace(objectives=((PATH, place.path),) if place.path else (), only=via)
    with AimedCampaign(options, target, observer, interrupt, began + options.budget) as campaign:
        target = campaign.target
        aims = list(campaign.loaded.objectives) or goals_at(campaign.loaded.goals, place)
        name = "_".join(str(place).replace(",", "").split()[:8])
        stem = f"{output.test_file_stem(target.label)}_{name}"
        file = output.choose(options.output_folder, stem, set(), options.project).path
        verification = campaign.verification(file)
        covered = campaign.archive.covered
        if not covered.isdisjoint(aims):
            drafts = [import_test(target.module)]
        elif any(campaign.loaded.goals.items[aim].scope for aim in aims):
            campaign.pursue(aims, lambda: not covered.isdisjoint(aims), via=via)
            drafts = list(campaign.draft([aim for aim in aims if aim in covered][:1]).values())
        else:
            drafts = []
        text = drafts and _verified(verification, drafts[0], place, campaign.budget.left)
        if not text:
            if drafts or not covered.isdisjoint(aims):
                observer.warning(
                    f"An input reached {place}, but made no test that passes steadily."
                )
            return Outcome(None, "", campaign.miss(aims), campaign.executions)
        output.write_test_file(file, text)
        return Outcome(file, text, None, campaign.executions, verification.bare_because)


def goals_at(goals: Goals, place: Place) -> list[int]:
    """Any one of them will do."""
    items = goals.items
    lines = [
        n for n, g in enumerate(items) if g.kind == LINE and g.line <= place.line <= g.end_line
    ]
    if not lines:
        raise UsageError(
            f"Line {place.line} holds no code that runs.\n"
            f"The nearest lines that do: {_nearest((g.line for g in items), place.line)}."
        )
    if place.destination is None:
        return lines[:1]
    start = items[lines[0]].line
    branches = {
        n: g.destination for n, g in enumerate(items) if g.kind == BRANCH and g.line == start
    }
    if not branches:
        nearest = _nearest((g.line for g in items if g.kind == BRANCH), place.line)
        raise UsageError(
            f"Line {place.line} does not branch.\nThe nearest lines that do: {nearest}."
        )
    found = [n for n, to in branches.items() if max(to, EXIT) == max(place.destination, EXIT)]
    if not found:
        leads = " and ".join(
            "exit" if to < 0 else str(to) for to in dict.fromkeys(branches.values())
        )
        raise UsageError(
            f"Line {place.line} never leads to {place.destination}.\nIt leads to {leads}."
        )
    return found


def _nearest(lines: Iterable[int], line: int) -> str:
    nearest = sorted(sorted(set(lines), key=lambda other: abs(other - line))[:NEAREST_SHOWN])
    return ", ".join(map(str, nearest)) or "none"


def _verified(verification: Verification, draft: Draft, place: Place, seconds: float) -> str:
    try:
        suite = verification.verify([draft], monotonic() + seconds, lambda: None)
    except VerificationError:
        return ""
    is_missed = not place.path and place.line in suite.figures["missing_lines"]
    return "" if suite.dropped_tests or is_missed or draft.name not in suite.text else suite.text
