"""covsearch's search, run beside Pynguin's. Its archive is what is on offer as seeds."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import suppress

from ...campaign.archive import Archive
from ...campaign.budget import Budget
from ...campaign.campaign import Campaign, Interrupted
from ...campaign.options import RunOptions
from ...campaign.pool import Loaded
from ...common.events import Observer
from ...llm_client.summary import ModelSummary
from ...search.link import BUDGET_SPENT
from ...subject.locate import Target
from ...testcase.nodes import Node
from .dialect import seed_source
from .mailbox import Offer


class SideSearch:
    def __init__(self, target: Target, options: RunOptions, observer: Observer):
        self.model_summary: ModelSummary = {}
        self._target = target
        self._options, self._observer = options, observer
        self._loaded: Loaded | None = None
        self._archive: Archive | None = None
        self._lines: dict[str, set[int]] = defaultdict(set)  # of each function
        self._sources: dict[int, tuple[Node, str]] = {}  # by id; holding the case keeps it unique

    def run(
        self, deadline: float, is_over: Callable[[], bool], wanted: Callable[[], Collection[int]]
    ) -> None:
        """The model is asked only about functions that hold one of the `wanted` lines."""
        budget = Budget(deadline)
        with (
            suppress(Interrupted),
            Campaign(self._options, self._target, budget, self._observer, is_over) as campaign,
        ):
            self._loaded, self._archive = campaign.loaded, campaign.archive
            for goal in campaign.loaded.goals.items:
                self._lines[goal.scope].update(range(goal.line, goal.end_line + 1))
            campaign.search(
                lambda searched: BUDGET_SPENT if budget.left <= 0 else None,
                is_wanted=lambda aim: self._holds(aim.callable, wanted()),
                model_deadline=deadline,
            )
            self.model_summary = campaign.seeder.summary() if campaign.seeder else {}

    def cases(self) -> list[Node]:
        return [each.case for each in self._archive.discoveries()] if self._archive else []

    def offers(self) -> list[Offer]:
        if not (self._archive and self._loaded):
            return []
        offers, known, self._sources = [], self._sources, {}
        for each in self._archive.discoveries():
            key = id(each.case)
            self._sources[key] = known.get(key) or (each.case, seed_source(each.case))
            scopes = {self._loaded.goals.items[goal].scope for goal in each.goals}
            lines = sorted(line for scope in scopes for line in self._lines[scope])
            offers.append(Offer(self._sources[key][1], lines))
        return offers

    def _holds(self, function: str, lines: Collection[int]) -> bool:
        inside = [own for name, own in self._lines.items() if f"{name}.".startswith(f"{function}.")]
        return any(line in lines for own in inside for line in own)
