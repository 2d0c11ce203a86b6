"""A campaign for a few chosen goals, each of which gets a test of its own."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from threading import Event
from typing import NamedTuple

from ...campaign.budget import Budget
from ...campaign.campaign import Campaign
from ...campaign.finishing import Brief, Finished
from ...campaign.options import RunOptions
from ...campaign.preamble import preamble_for
from ...common.events import Observer
from ...search.link import ALL_COVERED, BUDGET_SPENT
from ...subject.locate import Target
from ...testcase.draft import Draft
from ...testcase.nodes import Node


class Miss(NamedTuple):
    """How close the search came."""

    closest: Node | None
    line: int
    condition: str
    values: str


class AimedCampaign(Campaign):
    def __init__(
        self,
        options: RunOptions,
        target: Target,
        observer: Observer,
        interrupt: Event,
        deadline: float,
    ) -> None:
        target = target._replace(preamble=preamble_for(options, observer.warning))
        super().__init__(
            options, target, Budget(deadline, options.budget), observer, interrupt.is_set
        )

    @property
    def executions(self) -> int:
        return self.supervisor.progress.executions if self.has_searched else 0

    def pursue(
        self,
        aims: Collection[int],
        is_done: Callable[[], bool],
        *,
        via: str | None = None,
        starts: Sequence[Node] = (),
        literals: Sequence[Node] = (),
        wants_clean: bool = False,
    ) -> None:
        def stop_reason(searched: float) -> str | None:
            executions, reserve = self.supervisor.progress.executions, self.verification_seconds(1)
            is_over = self.budget.search_is_over(searched, executions, 1, reserve)
            return ALL_COVERED if is_done() else BUDGET_SPENT if is_over else None

        self.search(
            stop_reason,
            aims=aims,
            via=via,
            frontier=True,
            starts=starts,
            literals=literals,
            wants_clean=wants_clean,
        )

    def draft(self, aims: Collection[int]) -> dict[int, Draft]:
        """For each aim that was met, a test that is shrunk with only that aim in mind."""
        discoveries = [each for aim in aims for each in self.archive.discoveries({aim})]
        finished = self.finish(Brief(discoveries, separately=True))
        return {discoveries[n].goals[0]: draft for n, draft in finished.by_discovery.items()}

    def finish(self, brief: Brief) -> Finished:
        tests = len(brief.discoveries)
        reserve = self.verification_seconds(tests)
        return super().finish(
            brief.within(self.budget.finish_seconds(tests, reserve, self.is_interrupted()))
        )

    def miss(self, aims: Collection[int]) -> Miss | None:
        """At the stuck goal that is fewest steps before an aim."""
        goals = self.loaded.goals
        pending = list(aims) if self.has_searched else []
        for number in pending:
            aim = self.supervisor.frontier.get(number)
            if aim and aim.closest is not None and number not in self.archive.covered:
                goal = goals.items[number]
                wanted = "" if goal.outcome is None else f" must be {str(goal.outcome).lower()}"
                is_objective = number in self.loaded.objectives
                condition = "" if is_objective else goal.text and f"`{goal.text}`{wanted}"
                return Miss(aim.closest, aim.line or goal.line, condition, aim.operands)
            before = (*goals.after[number], *self.controllers[number])
            pending += [each for each in before if each not in pending]
        return None
