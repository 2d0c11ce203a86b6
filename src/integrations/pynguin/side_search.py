"""covsearch's search, run beside Pynguin's. Its archive is what is on offer as seeds."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING

from ...campaign.archive import Archive
from ...campaign.budget import Budget
from ...campaign.options import RunOptions
from ...campaign.pool import Loaded, Pool
from ...campaign.seeding import seeder_for
from ...campaign.supervisor import Supervisor
from ...common.events import Observer
from ...instrument.dependence import controllers
from ...model.summary import ModelSummary
from ...search.link import BUDGET_SPENT, HIGHEST_RUNG, Aim, SearchSettings, Seed, SeedOutcome
from ...subject.locate import LoadError, Target
from ...testcase.nodes import Node
from .dialect import seed_source
from .mailbox import Offer

if TYPE_CHECKING:
    from ...llm_seed.seeder import Seeder


class _Over(Exception):
    """Before the module was imported."""


class SideSearch:
    def __init__(self, target: Target, python: str, options: RunOptions, observer: Observer):
        self.model_summary: ModelSummary = {}
        self._target, self._python = target, python
        self._options, self._observer = options, observer
        self._loaded: Loaded | None = None
        self._archive: Archive | None = None
        self._lines: dict[str, set[int]] = defaultdict(set)  # of each function
        self._sources: dict[int, tuple[Node, str]] = {}  # by id; holding the case keeps it unique

    def run(
        self, deadline: float, is_over: Callable[[], bool], wanted: Callable[[], Collection[int]]
    ) -> None:
        """The model is asked only about functions that hold one of the `wanted` lines."""
        options, schedule = self._options, Budget(deadline)

        def while_loading() -> None:
            if is_over():
                raise _Over

        with ExitStack() as stack:
            pool = Pool(self._python, str(options.project), self._target, self._observer)
            stack.enter_context(closing(pool)).start()
            try:
                loaded = pool.load(schedule.import_limit, while_loading)
            except _Over:
                return
            if isinstance(loaded, list):
                raise LoadError(f"{self._target.module} is a package.\nName one of its modules.")
            self._loaded, self._archive = loaded, Archive(loaded.goals, loaded.covered_at_import)
            for goal in loaded.goals.items:
                self._lines[goal.scope].update(range(goal.line, goal.end_line + 1))
            graph = controllers(loaded.goals)
            seeder = seeder_for(options, self._target.module, loaded, graph, deadline)
            if seeder:
                stack.callback(seeder.close)
            feed = seeder and _Gated(seeder, lambda name: self._holds(name, wanted()))
            settings = SearchSettings(
                options.seed, HIGHEST_RUNG[options.mocks], options.max_executions
            )

            def tick() -> str | None:
                for notice in seeder.notices() if seeder else ():
                    self._observer.notice(notice)
                return BUDGET_SPENT if is_over() or schedule.left <= 0 else None

            supervisor = Supervisor(pool, self._archive, settings, graph, feed, self._observer)
            supervisor.search(options.jobs, tick)
            tick()
            self.model_summary = seeder.summary() if seeder else {}
            for error in supervisor.errors:
                self._observer.debug(error)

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


class _Gated:
    """Spends the model's time only where Pynguin is stuck as well."""

    def __init__(self, seeder: Seeder, is_wanted: Callable[[str], bool]) -> None:
        self.synchronous = seeder.synchronous
        self._seeder, self._is_wanted = seeder, is_wanted

    @property
    def has_turns(self) -> bool:
        return self._seeder.has_turns

    def plateau(self, aims: list[Aim], covered: Collection[int]) -> None:
        if wanted := [aim for aim in aims if self._is_wanted(aim.callable)]:
            self._seeder.plateau(wanted, covered)

    def note_covered(self, covered: Collection[int]) -> None:
        self._seeder.note_covered(covered)

    def collect(self) -> tuple[list[Seed], list[Node]]:
        return self._seeder.collect()

    def tried(self, outcome: SeedOutcome) -> None:
        self._seeder.tried(outcome)
