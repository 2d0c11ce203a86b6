"""One module, from its import to its written file."""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path
from threading import Event
from time import monotonic
from typing import TYPE_CHECKING

from . import events
from .archive import Archive
from .events import Observer, Status
from .findings import keep_findings
from .finishing import Finisher
from .options import RunOptions
from .own_seeds import OwnSeeds
from .pool import Loaded, Pool
from .report import Crash, ModuleResult
from .schedule import Schedule
from .search.link import BUDGET_SPENT, HIGHEST_RUNG, INTERRUPTED, SearchSettings
from .suite import output
from .suite.verifiers import Verifiers
from .suite.verify import Verification
from .supervisor import FAILED, Supervisor

if TYPE_CHECKING:
    from .llm_seed.seeder import Seeder
    from .seed_feed import SeedFeed


class Generation:
    """Begins once the first worker has imported the module."""

    def __init__(
        self,
        pool: Pool,
        loaded: Loaded,
        options: RunOptions,
        schedule: Schedule,
        observer: Observer,
        interrupt: Event,
    ) -> None:
        self._pool = pool
        self._module = pool.target.module
        self._loaded = loaded
        self._options = options
        self._schedule = schedule
        self._observer = observer
        self._interrupt = interrupt
        self._archive = Archive(loaded.goals, loaded.covered_at_import)
        self._seeder: Seeder | None = None
        self._status = Status(self._module, events.SEARCHING, schedule.left)

    def run(self, began: float, taken: set[Path]) -> ModuleResult:
        options, loaded, observer = self._options, self._loaded, self._observer
        file = self._destination(taken).path
        with ExitStack() as stack:
            verifiers = Verifiers(
                *(self._pool.python, str(options.project), self._pool.target, loaded.path),
                *(file, self._schedule.import_limit),
            )
            stack.callback(verifiers.close)
            verification = Verification(
                self._module, verifiers, loaded.import_seconds, observer.debug, observer.warning
            )
            supervisor = self._supervisor(stack)
            reason = supervisor.search(options.jobs, lambda: self._tick(supervisor, verification))
            searched = monotonic()
            self._report_trouble(supervisor, reason)

            tests = self._archive.size
            interrupted = self._interrupt.is_set()
            if not interrupted:
                spare = self._schedule.left - self._schedule.finish_reserve(tests)
                verification.use_spare_time(spare, tests)
            seconds = self._schedule.finish_seconds(tests, verification.reserve(tests), interrupted)
            finisher = Finisher(self._pool, observer, lambda: self._show(events.FINISHING))
            discoveries = self._archive.discoveries()
            drafts = finisher.finish(discoveries, seconds, self._schedule.import_limit)
            self._report_errors(finisher.errors)
            self._pool.close()
            finished = monotonic()

            deadline = finished + (0 if interrupted else self._schedule.left)
            suite = verification.verify(drafts, deadline, lambda: self._show(events.VERIFYING))
            # Chosen again, since someone may have edited the file during the search.
            file, avoided = self._destination(taken)
            changed = output.write_test_file(file, suite.text)
            taken.add(file)
            if avoided:
                observer.notice(
                    f"{shown(avoided)} is someone else's or has been edited, so it stays as it is "
                    f"and the tests go to {shown(file)}."
                )
            findings, findings_file = self._findings(verification)
        observer.debug(
            f"startup {supervisor.began - began:.2f} s (import {loaded.import_seconds:.2f} s), "
            f"search {searched - supervisor.began:.2f} s, "
            f"finish {finished - searched:.2f} s of {seconds:.2f} s, "
            f"verify {monotonic() - finished:.2f} s, left {self._schedule.left:.2f} s; "
            f"{tests} discoveries cover {self._archive.coverage:.1f}%, {len(drafts)} drafts, "
            f"{len(suite.drafts)} tests cover {suite.figures['percent']:.1f}%"
        )
        return ModuleResult(
            module=self._module,
            source=Path(loaded.path),
            import_root=Path(loaded.root),
            file=file,
            changed=changed,
            suite=suite,
            stop_reason=reason,
            progress=supervisor.progress,
            timeline=supervisor.timeline,
            startup_seconds=supervisor.began - began,
            search_seconds=searched - supervisor.began,
            seconds=monotonic() - began,
            restarts=supervisor.deaths.total(),
            layers=loaded.layers,
            llm=self._seeder.summary() if self._seeder else {"requests": 0, "accepted": 0},
            findings=findings,
            findings_file=findings_file,
        )

    def _destination(self, taken: set[Path]) -> output.Destination:
        stem = output.test_file_stem(self._module)
        return output.choose(self._options.output_folder, stem, taken, self._options.project)

    def _supervisor(self, stack: ExitStack) -> Supervisor:
        from .instrument.dependence import controllers

        options, loaded = self._options, self._loaded
        graph = controllers(loaded.goals)
        if options.model.enabled:
            from .llm_seed.seeder import Seeder

            self._seeder = Seeder(
                options.model,
                module=self._module,
                source=loaded.source,
                goals=loaded.goals,
                controllers=graph,
                names=loaded.names,
                deadline=self._schedule.deadline - self._schedule.finish_reserve(0),
                state_dir=options.state_folder,
                seed=options.seed,
                project=options.project,
            )
            stack.callback(self._seeder.close)
        settings = SearchSettings(
            seed=options.seed,
            highest_rung=HIGHEST_RUNG[options.mocks],
            max_executions=options.max_executions,
            early_stop=options.early_stop,
            only=self._pool.target.only,
            without=options.without,
        )
        feed: SeedFeed | None = self._seeder
        if options.seeds or options.seed_source:
            own = (options.seeds, options.seed_source)
            feed = OwnSeeds(self._module, loaded, *own, feed, self._observer.warning)
        return Supervisor(self._pool, self._archive, settings, graph, feed, self._observer)

    def _tick(self, supervisor: Supervisor, verification: Verification) -> str | None:
        verification.warm_up(self._schedule.share)
        progress, searched = supervisor.progress, monotonic() - supervisor.began
        self._status = self._status._replace(
            coverage=self._archive.coverage,
            executions=progress.executions,
            search_seconds=searched,
            plateaus=progress.plateaus,
            model_requests=self._seeder.summary()["requests"] if self._seeder else 0,
        )
        self._show(events.SEARCHING)
        if self._interrupt.is_set():
            return INTERRUPTED
        tests = self._archive.size
        self._schedule.note_pace(searched * self._options.jobs, progress.executions)
        is_over = self._schedule.search_is_over(searched, tests, verification.reserve(tests))
        return BUDGET_SPENT if is_over else None

    def _show(self, phase: str) -> None:
        for notice in self._seeder.notices() if self._seeder else ():
            self._observer.notice(notice)
        self._observer.status(self._status._replace(phase=phase, seconds_left=self._schedule.left))

    def _report_trouble(self, supervisor: Supervisor, reason: str) -> None:
        self._report_errors(supervisor.errors)
        if reason == FAILED:
            how = supervisor.deaths.most_common(1)[0][0] if supervisor.deaths else "did not load"
            self._observer.warning(f"The search ended early: each new worker {how}.")

    def _report_errors(self, tracebacks: list[str]) -> None:
        for text in dict.fromkeys(tracebacks):
            self._observer.debug(text)
            self._observer.warning(
                f"covsearch hit an error of its own and went on: {text.strip().splitlines()[-1]}. "
                "COVSEARCH_DEBUG=1 shows the traceback."
            )

    def _findings(self, verification: Verification) -> tuple[list[Crash], Path | None]:
        try:
            return keep_findings(
                self._module, self._archive.findings(), verification, self._options
            )
        except OSError as error:
            self._observer.warning(f"The crashes that were found cannot be saved: {error}.")
            return [], None


def shown(path: Path) -> str:
    """A path as the user would type it."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
