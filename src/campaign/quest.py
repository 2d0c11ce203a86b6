"""A search of one module for a few chosen goals, each of which gets a test of its own."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from threading import Event
from time import monotonic
from typing import NamedTuple

from ..common import events
from ..common.events import Observer, Status
from ..instrument.dependence import controllers
from ..search.link import ALL_COVERED, BUDGET_SPENT, HIGHEST_RUNG, INTERRUPTED, Aim, SearchSettings
from ..subject.locate import LoadError, Target
from ..testcase.draft import Draft
from ..testcase.nodes import Node
from ..verify.verification import Verification
from ..verify.verifiers import Verifiers
from .archive import Archive
from .budget import Budget
from .finishing import Brief, Finished, Finisher
from .options import RunOptions, find_python
from .pool import Pool
from .preamble import preamble_for
from .seeding import seeder_for
from .supervisor import Supervisor


class Miss(NamedTuple):
    """How close the search came."""

    closest: Node | None
    line: int
    condition: str
    values: str


class Quest(ExitStack):
    """Entering it imports the target, and leaving it ends every process."""

    def __init__(
        self,
        options: RunOptions,
        target: Target,
        observer: Observer,
        interrupt: Event,
        deadline: float,
    ) -> None:
        super().__init__()
        target = target._replace(preamble=preamble_for(options, observer.warning))
        self.target, self.schedule = target, Budget(deadline)
        self.frontier: dict[int, Aim] = {}
        self.executions = 0
        self._options, self._observer, self._interrupt = options, observer, interrupt
        self._python = find_python(options.python, options.project)
        self._pool = Pool(self._python, str(options.project), target, observer)
        self._verification: Verification | None = None

    def __enter__(self) -> Quest:
        self.callback(self._pool.close)
        try:
            self._pool.start()
            loaded = self._pool.load(self.schedule.import_limit, self._tick_or_leave)
            if isinstance(loaded, list):
                raise LoadError(f"{self.target.module} is a package.\nName one of its files.")
        except BaseException:
            self.close()
            raise
        self.loaded, self.target = loaded, self._pool.target
        self.archive = Archive(loaded.goals, loaded.covered_at_import)
        return self

    @property
    def objectives(self) -> list[int]:
        """The goals of the target's objectives, in their order."""
        return list(self.loaded.objectives)

    def verification(self, file: Path) -> Verification:
        """Ask for it before the search, so that pytest starts meanwhile."""
        if self._verification is None:
            where = (self._python, str(self._options.project), self.target, self.loaded.path)
            verifiers = Verifiers(*where, file, self.schedule.import_limit)
            self.callback(verifiers.close)
            said = (self._observer.debug, self._observer.warning)
            self._verification = Verification(
                self.target.module,
                verifiers,
                self.loaded.import_seconds,
                self.loaded.isolation,
                *said,
            )
            self._verification.warm_up(0)
        return self._verification

    def search(
        self,
        aims: Collection[int],
        is_done: Callable[[], bool],
        *,
        via: str | None = None,
        starts: Sequence[Node] = (),
        literals: Sequence[Node] = (),
    ) -> str:
        options, schedule = self._options, self.schedule
        deadline = schedule.deadline - schedule.finish_reserve(0)
        seeder = seeder_for(options, self.target.module, self.loaded, self._controllers, deadline)
        settings = SearchSettings(
            seed=options.seed,
            highest_rung=HIGHEST_RUNG[options.mocks],
            max_executions=options.max_executions,
            early_stop=options.early_stop,
            without=options.without,
            aims=tuple(sorted(aims)),
            via=via,
            frontier=True,
        )

        def tick() -> str | None:
            searched = monotonic() - supervisor.began
            for notice in seeder.notices() if seeder else ():
                self._observer.notice(notice)
            self._show(events.SEARCHING, supervisor.progress.executions, searched)
            if self._interrupt.is_set():
                return INTERRUPTED
            if self._verification:
                self._verification.warm_up(0)
            reserve = self._verification.reserve(1) if self._verification else 0.0
            is_over = schedule.search_is_over(searched, 1, reserve)
            return ALL_COVERED if is_done() else BUDGET_SPENT if is_over else None

        supervisor = Supervisor(
            self._pool, self.archive, settings, self._controllers, seeder, self._observer
        )
        supervisor.start_from(starts, literals=literals)
        try:
            reason = supervisor.search(options.jobs, tick)
        finally:
            if seeder:
                seeder.close()
        self.frontier, self.executions = supervisor.frontier, supervisor.progress.executions
        for error in supervisor.errors:
            self._observer.debug(error)
        return reason

    def draft(self, aims: Collection[int]) -> dict[int, Draft]:
        """For each aim that was met, a test that is shrunk with only that aim in mind."""
        discoveries = [each for aim in aims for each in self.archive.discoveries({aim})]
        finished = self.finish(Brief(discoveries, separately=True))
        return {discoveries[n].goals[0]: draft for n, draft in finished.by_discovery.items()}

    def finish(self, brief: Brief) -> Finished:
        tests = len(brief.discoveries)
        reserve = self._verification.reserve(tests) if self._verification else 0.0
        seconds = self.schedule.finish_seconds(tests, reserve, self._interrupt.is_set())
        finisher = Finisher(self._pool, self._observer, lambda: self._show(events.FINISHING))
        finished = finisher.finish(brief.within(seconds), self.schedule.import_limit)
        for error in finisher.errors:
            self._observer.debug(error)
        return finished

    def miss(self, aims: Collection[int]) -> Miss | None:
        """At the stuck goal that is fewest steps before an aim."""
        goals = self.loaded.goals
        pending = list(aims)
        for number in pending:
            aim = self.frontier.get(number)
            if aim and aim.closest is not None and number not in self.archive.covered:
                goal = goals.items[number]
                wanted = "" if goal.outcome is None else f" must be {str(goal.outcome).lower()}"
                condition = (
                    "" if number in self.objectives else goal.text and f"`{goal.text}`{wanted}"
                )
                return Miss(aim.closest, aim.line or goal.line, condition, aim.operands)
            before = (*goals.after[number], *self._controllers[number])
            pending += [each for each in before if each not in pending]
        return None

    @cached_property
    def _controllers(self) -> list[list[int]]:
        return controllers(self.loaded.goals)

    def _show(self, phase: str, executions: int = 0, seconds: float = 0.0) -> bool:
        status = Status(self.target.module, phase, self.schedule.left)
        coverage = self.archive.coverage if phase != events.LOADING else 0.0
        self._observer.status(
            status._replace(coverage=coverage, executions=executions, search_seconds=seconds)
        )
        return False

    def _tick_or_leave(self) -> None:
        if self._interrupt.is_set():
            raise KeyboardInterrupt
        self._show(events.LOADING)
