"""Inputs on which two versions of a module behave differently."""

from __future__ import annotations

from threading import Event
from time import monotonic
from typing import NamedTuple

from ...campaign.finishing import Brief
from ...campaign.options import RunOptions, find_python
from ...common.errors import UsageError
from ...common.events import Observer
from ...search.link import DIFFERENCE, Discovery, Finding
from ...subject.evidence import constants_in
from ...subject.locate import Target
from ...subject.syntax import parse
from ...testcase.nodes import const
from .aiming import AimedCampaign

# After one difference, others get this long, or as long again as the first took.
FURTHER_SECONDS = 1.5
UNDESCRIBED = "This could not be shrunk or described in time. A larger --budget may help."


class Comparison(NamedTuple):
    differences: list[Finding]  # whose `exception` is the function's name
    removed: list[str]  # public functions that only the old version has
    executions: int
    coverage: float  # of the new version, by the search's own count


def compare(
    old_source: str,
    target: Target,
    options: RunOptions,
    observer: Observer,
    interrupt: Event,
    deadline: float,
) -> Comparison:
    python = find_python(options.python, options.project)
    try:
        old = constants_in(parse(old_source, python))
    except (SyntaxError, ValueError) as error:
        raise UsageError(f"The old version has a syntax error: {error}.") from None
    began = monotonic()
    with AimedCampaign(
        options, target._replace(rival=old_source), observer, interrupt, deadline
    ) as campaign:
        covered = campaign.archive.covered
        aims = set(campaign.loaded.objectives)
        ends: list[float] = []

        def is_done() -> bool:
            if not ends and not aims.isdisjoint(covered):
                ends.append(monotonic() + max(FURTHER_SECONDS, monotonic() - began))
            return aims <= covered or any(monotonic() > end for end in ends)

        if aims:
            new = constants_in(parse(campaign.loaded.source, python))
            literals = [const(each) for each in (*old, *new) if (each in old) != (each in new)]
            campaign.pursue(aims, is_done, literals=literals, wants_clean=True)
        found = [each for aim in sorted(aims) for each in campaign.archive.discoveries({aim})]
        differences = _described(campaign, found) if found else []
    removed = list(campaign.loaded.removed)
    return Comparison(differences, removed, campaign.executions, campaign.archive.coverage)


def _described(campaign: AimedCampaign, found: list[Discovery]) -> list[Finding]:
    """A difference is dropped only if it did not repeat, never for lack of time."""
    finished = campaign.finish(Brief(found))
    by_function = {each.exception: each for each in finished.findings}
    for discovery in () if finished.is_whole else found:
        goal = campaign.loaded.goals.items[discovery.goals[0]]
        raw = Finding(discovery.case, goal.scope, UNDESCRIBED, goal.line, DIFFERENCE)
        by_function.setdefault(goal.scope, raw)
    return list(by_function.values())
