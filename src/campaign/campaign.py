"""One module's search, as every command runs it: load, search, finish."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from importlib import import_module
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, TypeVar

from ..common import events
from ..common.events import Observer, Status
from ..sandbox.hosts import Hosts
from ..sandbox.privacy.project import privacy_of
from ..search.link import HIGHEST_RUNG, INTERRUPTED, Aim, Inbox, SearchSettings
from ..subject.locate import LoadError, Target
from ..testcase.nodes import STAND_INS, Node
from ..verify.verification import Verification
from ..verify.verifiers import REQUIRED, Verifiers
from .archive import Archive
from .budget import Budget
from .feeds import Feeds, SeedFeed
from .finishing import Brief, Finished, Finisher
from .options import RunOptions, find_python
from .own_seeds import OwnSeeds
from .pool import Pool
from .restarts import Restarts
from .supervisor import FAILED, Supervisor

if TYPE_CHECKING:
    from ..llm_seed.briefing import Briefing
    from ..llm_seed.seeder import Seeder
    from ..llm_seed.suites import Suites

MAX_AUTHORED = 400  # cases of each origin that the finisher reads, in its own time
# A search finds most at its start. So pytest does not take the core from it until it has found
# nothing for a while, or has had this share of the budget.
PAUSE_SECONDS, HEAD_START_SHARE = 1.0, 0.2
_Self = TypeVar("_Self", bound="Campaign")


class Interrupted(KeyboardInterrupt):
    """Before the module was imported, so there is nothing to keep."""


class IsPackage(LoadError):
    def __init__(self, name: str, members: list[Target]) -> None:
        super().__init__(f"{name} is a package.\nName one of its files.")
        self.members = members


class Campaign(ExitStack):
    """Entering it imports the target, and leaving it ends every process."""

    supervisor: Supervisor  # once the search has begun

    def __init__(
        self,
        options: RunOptions,
        target: Target,
        budget: Budget,
        observer: Observer,
        is_interrupted: Callable[[], bool],
        hosts: Hosts | None = None,
    ) -> None:
        super().__init__()
        self.options, self.budget, self.observer = options, budget, observer
        self.is_interrupted = is_interrupted
        self.python = find_python(options.python, options.project)
        self.seeder: Seeder | None = None
        self.suites: Suites | None = None  # if the model is asked for those
        self.feed: Feeds | None = None
        self.has_searched = False
        self.covered_before: set[int] = set()  # by other tests, and shown as covered
        self._pool = Pool(self.python, str(options.project), target, observer, hosts)
        self._hosts = hosts
        self._verification: Verification | None = None
        self._status = Status(target.module, events.LOADING, budget.left)

    def __enter__(self: _Self) -> _Self:
        self.callback(self._pool.close)
        try:
            self._load()
        except BaseException:
            self.close()
            raise
        return self

    @property
    def target(self) -> Target:
        """Once entered, it says how the module was really imported."""
        return self._pool.target

    @cached_property
    def controllers(self) -> list[list[int]]:
        from ..instrument.dependence import controllers

        return controllers(self.loaded.goals)

    def verification(self, file: Path, by_test: bool = False) -> Verification:
        """Ask for it before the search, so that pytest can start meanwhile."""
        loaded, project = self.loaded, str(self.options.project)
        verifiers = Verifiers(
            self.python, project, self.target, loaded.path, file, self.budget.import_limit
        )
        verifiers.by_test, verifiers.hosts = by_test, self._hosts
        if "reruns" in self.options.without:
            verifiers.most = REQUIRED
        self.callback(verifiers.close)
        said = self.observer.debug, self.observer.warning
        self.verifiers = verifiers
        self._verification = Verification(
            self.target.module, verifiers, loaded.import_seconds, loaded.isolation, *said
        )
        return self._verification

    @property
    def is_bare(self) -> bool:
        """Whether tests must run without the project's conftest.py, settings and plug-ins."""
        return self._verification is not None and self.verifiers.bare

    def verification_seconds(self, tests: int) -> float:
        return self._verification.reserve(tests) if self._verification else 0.0

    def search(
        self,
        stop_reason: Callable[[float], str | None],
        *,
        aims: Collection[int] | None = None,
        via: str | None = None,
        frontier: bool = False,
        wants_clean: bool = False,
        may_restart: bool = False,
        starts: Sequence[Node] = (),
        samples: Sequence[Node] = (),
        literals: Sequence[Node] = (),
        objects: Sequence[Node] = (),
        examples: Sequence[Node] = (),
        feeds: Sequence[SeedFeed] = (),
        is_wanted: Callable[[Aim], bool] = lambda aim: True,
        model_deadline: float | None = None,
    ) -> str:
        """`stop_reason` is asked often, with the seconds searched. Returns why the search ended.

        `feeds` join the model and the user's seeds, and all are asked only about wanted aims.
        """
        options = self.options
        settings = SearchSettings(
            seed=options.seed,
            highest_rung=HIGHEST_RUNG[options.mocks],
            max_executions=options.max_executions,
            early_stop=options.early_stop,
            only=None if via else self.target.only,
            without=options.without,
            aims=None if aims is None else tuple(sorted(aims)),
            via=via,
            frontier=frontier,
            wants_clean=wants_clean,
        )
        self.meet_model(model_deadline, wants_suites=aims is None)
        members = [*self._own_feeds(), *feeds]
        self.feed = Feeds(members, is_wanted) if members else None
        self.has_searched = True
        restarts = None
        # These go by the clock, so a run that must be repeatable has neither.
        if may_restart and options.max_executions is None:
            settings = settings._replace(patience=self.budget.patience)
            if {"restarts", "search"}.isdisjoint(options.without):
                restarts = Restarts(self.loaded.goals, settings, self.archive, self.budget.share)
        supervisor = self.supervisor = Supervisor(
            self._pool, self.archive, settings, self.controllers, self.feed, self.observer, restarts
        )
        # An earlier release may have stored or written such values.
        starts = [case for case in starts if not privacy_of(options.project).sources_of(repr(case))]
        given = Inbox(literals=(*literals,), starts=(*starts,), samples=(*samples,))
        supervisor.start_from(given._replace(objects=(*objects,), examples=(*examples,)))

        def tick() -> str | None:
            searched = monotonic() - supervisor.began
            self._note_progress(searched)
            return INTERRUPTED if self.is_interrupted() else stop_reason(searched)

        reason = supervisor.search(options.jobs, tick)
        self.show(events.SEARCHING)
        self.report_errors(supervisor.errors)
        if reason == FAILED:
            how = supervisor.deaths.most_common(1)[0][0] if supervisor.deaths else "did not load"
            self.observer.warning(f"The search ended early: each new worker {how}.")
        return reason

    def finish(self, brief: Brief) -> Finished:
        """Draft tests. That is the workers' last job."""

        def tick() -> bool:
            if self._verification:
                self._verification.warm_up(self.budget.share)
            self.show(events.FINISHING)
            return self.is_interrupted()

        seeds = self.feed.seeds[-MAX_AUTHORED:] if self.feed else []
        may_stub = HIGHEST_RUNG[self.options.mocks] >= STAND_INS
        authored = [*brief.authored[:MAX_AUTHORED], *(seed.case for seed in seeds)]
        claims = [seed for seed in seeds if seed.expected and brief.normal_use]
        brief = replace(brief, authored=authored, claims=claims, may_stub=may_stub)
        finisher = Finisher(self._pool, self.observer, tick)
        finished = finisher.finish(brief, self.budget.import_limit)
        self.report_errors(finisher.errors)
        self.dismiss_workers()
        return finished

    def briefing(self) -> Briefing:
        from ..llm_seed.briefing import Briefing

        places = Path(self.loaded.root), self.options.project, self.options.tests_home
        return Briefing(self.target.module, self.loaded.source, *places)

    def meet_model(self, deadline: float | None, wants_suites: bool) -> None:
        """Makes `seeder`, once, if there is a model. `suites` may have been asked beforehand."""
        options, loaded = self.options, self.loaded
        if self.seeder or not options.model.enabled:
            return
        from ..llm_seed.seeder import Seeder  # slow, and only a run with a model needs them
        from ..llm_seed.suites import Suites

        deadline = deadline or self.budget.deadline - self.budget.finish_reserve(0)
        if wants_suites and options.model.model and options.model.whole_tokens and not self.suites:
            self.suites = Suites(options.model, self.briefing(), deadline, options.state_folder)
        self.seeder = Seeder(
            options.model,
            module=self.target.module,
            source=loaded.source,
            goals=loaded.goals,
            controllers=self.controllers,
            names=loaded.names,
            deadline=deadline,
            state_dir=options.state_folder,
            seed=options.seed,
            project=options.project,
            suites=self.suites,
        )
        self.callback(self.seeder.close)

    def dismiss_workers(self) -> None:
        self._pool.close()

    def show(self, phase: str) -> None:
        for notice in self.seeder.notices() if self.seeder else ():
            self.observer.notice(notice)
        self.observer.status(self._status._replace(phase=phase, seconds_left=self.budget.left))

    def report_errors(self, tracebacks: Iterable[str]) -> None:
        for text in dict.fromkeys(tracebacks):
            self.observer.debug(text)
            self.observer.warning(
                f"covsearch hit an error of its own and went on: {text.strip().splitlines()[-1]}. "
                "COVSEARCH_DEBUG=1 shows the traceback."
            )

    def _load(self) -> None:
        def tick() -> None:
            if self.is_interrupted():
                raise Interrupted
            self.show(events.LOADING)

        self._pool.start()
        tick()
        import_module("..instrument.dependence", __package__)  # slow, so while the worker loads
        loaded = self._pool.load(self.budget.import_limit, tick)
        if isinstance(loaded, list):
            raise IsPackage(self.target.module, loaded)
        self.loaded = loaded
        self.archive = Archive(loaded.goals, loaded.covered_at_import)
        if not loaded.kernel_enforced:
            self.observer.warning("The kernel offers no sandbox here, so C code is not confined.")

    def _own_feeds(self) -> list[SeedFeed]:
        options, loaded, module = self.options, self.loaded, self.target.module
        feeds: list[SeedFeed] = [self.seeder] if self.seeder else []
        if options.seeds or options.seed_source:
            own = options.seeds, options.seed_source
            feeds.append(OwnSeeds(module, loaded, *own, self.observer.warning))
        return feeds

    def _note_progress(self, searched: float) -> None:
        has_paused = searched - self.supervisor.last_gain > PAUSE_SECONDS
        if self._verification and (has_paused or searched > HEAD_START_SHARE * self.budget.share):
            self._verification.warm_up(self.budget.share)
        progress = self.supervisor.progress
        self._status = self._status._replace(
            coverage=self.archive.coverage_with(self.covered_before),
            executions=progress.executions,
            search_seconds=searched,
            plateaus=progress.plateaus,
            model_requests=self.seeder.summary()["requests"] if self.seeder else 0,
        )
        self.show(events.SEARCHING)
