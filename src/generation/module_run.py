"""One module, from its import to its written file."""

from __future__ import annotations

from contextlib import ExitStack, closing
from pathlib import Path
from threading import Event
from time import monotonic
from typing import TYPE_CHECKING, Any

from ..campaign.archive import Archive
from ..campaign.budget import Budget
from ..campaign.finishing import Brief, Finished, Finisher
from ..campaign.options import RunOptions
from ..campaign.own_seeds import OwnSeeds
from ..campaign.pool import Loaded, Pool
from ..campaign.seeding import seeder_for
from ..campaign.supervisor import FAILED, Supervisor
from ..common import events, output
from ..common.events import Observer, Status
from ..model.summary import ModelSummary
from ..search.link import BUDGET_SPENT, HIGHEST_RUNG, INTERRUPTED, Finding, SearchSettings
from ..testcase.draft import Draft
from ..verify.verification import Verification, Verified
from ..verify.verifiers import Verifiers
from . import gaps
from .details import details_of
from .findings import keep_findings
from .preparing import Preparation, prepare
from .previous import is_improved, previous_text, rerun
from .report import Crash, ModuleResult
from .shared import Shared
from .store import Store

if TYPE_CHECKING:
    from ..campaign.seed_feed import SeedFeed
    from ..llm_seed.seeder import Seeder

MAX_DROPPED_SHARE = 0.1  # by verification; beyond it, the mutation score would be another suite's
FEWEST_TIMED = 1000  # executions; the first are traced, and so are slower than the rest


class Generation:
    """Begins once the first worker has imported the module."""

    def __init__(
        self,
        pool: Pool,
        loaded: Loaded,
        options: RunOptions,
        schedule: Budget,
        observer: Observer,
        interrupt: Event,
        shared: Shared,
    ) -> None:
        self._pool = pool
        self._module, self._label = pool.target.module, pool.target.label
        self._loaded = loaded
        self._options = options
        self._schedule = schedule
        self._observer = observer
        self._interrupt = interrupt
        self._shared = shared
        self._archive = Archive(loaded.goals, loaded.covered_at_import)
        self._seeder: Seeder | None = None
        self._covered_before: set[int] = set()  # by the project's own tests
        self._status = Status(self._module, events.SEARCHING, schedule.left)
        schedule.expect(mutation=options.mutation, explaining=options.explain)

    def run(self, began: float) -> ModuleResult:
        options, loaded, observer = self._options, self._loaded, self._observer
        file = self._destination().path
        with ExitStack() as stack:
            where = (self._pool.python, str(options.project), self._pool.target, loaded.path)
            verifiers = Verifiers(
                *where, options.tests_home / file.name, self._schedule.import_limit
            )
            verifiers.by_test = options.detailed
            stack.callback(verifiers.close)
            verification = Verification(
                self._module,
                verifiers,
                loaded.import_seconds,
                loaded.isolation,
                observer.debug,
                observer.warning,
            )
            old_text, previous = previous_text(file), None
            self._warn_if_unguarded()
            if old_text and not options.update:
                previous = rerun(old_text, shown(file), verification, self._show_verifying)
            start_from = None if options.fresh else old_text
            plan = prepare(
                self._pool.target, loaded, self._shared, previous, start_from, self._schedule.share
            )
            if plan.before:
                self._covered_before = gaps.goals_reached(loaded.goals, plan.before)

            store = Store(options.state_folder, self._label, loaded.source, observer.warning)
            stored, self._archive.on_add = store.open(), store.add
            plan.starts[:0] = [] if options.fresh else stored
            supervisor = self._supervisor(stack, plan)
            reason = supervisor.search(options.jobs, lambda: self._tick(supervisor, verification))
            searched = monotonic()
            self._report_trouble(supervisor, reason)

            found = (
                self._archive.covered if plan.aims is None else self._archive.covered & plan.aims
            )
            if previous and not found & gaps.goals_missed(loaded.goals, previous.figures):
                finished, suite = self._finish(verification, plan, drafting=False), previous
            else:
                finished = self._finish(verification, plan, drafting=True)
                suite = self._verify(verification, finished.drafts)
            if suite.dropped_tests > MAX_DROPPED_SHARE * suite.tests:
                finished.score = None
            if plan.before:
                suite, previous = (_beside(each, plan.before) for each in (suite, previous))
            if previous and not is_improved(previous, suite):
                suite, finished.score = previous, None
            is_needed = previous or plan.aims is None or self._archive.discoveries(plan.aims)
            written, changed = self._write(suite) if is_needed else (None, False)
            verifiers.print_for(options.project / options.state_folder.name / "findings")
            findings, findings_file = self._findings(finished.findings, verification)
        observer.debug(
            f"startup {supervisor.began - began:.2f} s (import {loaded.import_seconds:.2f} s), "
            f"search {searched - supervisor.began:.2f} s, left {self._schedule.left:.2f} s; "
            f"{self._archive.size} discoveries cover {self._archive.coverage:.1f}%, "
            f"{len(finished.drafts)} drafts, {suite.tests} tests {suite.figures['percent']:.1f}%"
        )
        seen = self._archive, supervisor.frontier, supervisor.plateaus, plan.before
        result = ModuleResult(
            module=self._module,
            source=Path(loaded.path),
            import_root=Path(loaded.root),
            file=written,
            changed=changed,
            suite=suite if written else suite._replace(tests=0),
            coverage_before=(plan.before or {}).get("percent", 0.0) if options.existing else None,
            score=finished.score,
            stop_reason=reason,
            progress=supervisor.progress,
            timeline=supervisor.timeline,
            startup_seconds=supervisor.began - began,
            search_seconds=searched - supervisor.began,
            seconds=monotonic() - began,
            restarts=supervisor.deaths.total(),
            layers=loaded.layers,
            llm=self._llm,
            findings=findings,
            findings_file=findings_file,
            changed_lines=plan.changed_lines,
            details=details_of(loaded, *seen) if options.detailed else None,
        )
        if result.is_yielding and options.fresh:  # otherwise the store has them
            self._shared.unfinished[self._module] = [d.case for d in self._archive.discoveries()]
        return result

    @property
    def _llm(self) -> ModelSummary:
        return self._seeder.summary() if self._seeder else {"requests": 0, "accepted": 0}

    def _finish(self, verification: Verification, plan: Preparation, drafting: bool) -> Finished:
        schedule, began = self._schedule, monotonic()
        discoveries = self._archive.discoveries(plan.aims) if drafting else []
        tests, interrupted = len(discoveries), self._interrupt.is_set()
        if drafting and not interrupted:
            verification.use_spare_time(schedule.spare(tests), tests)
        reserve = verification.reserve(tests)
        brief = Brief(
            discoveries,
            self._archive.findings(),
            schedule.finish_seconds(tests, reserve, interrupted),
            0 if interrupted else schedule.strengthening_seconds(reserve),
            self._options.mutation and "search" not in self._options.without,
            None if plan.aims is None else gaps.lines_of(self._loaded.goals, plan.aims),
        )

        def tick() -> bool:
            self._show(events.FINISHING)
            return self._interrupt.is_set()

        finisher = Finisher(self._pool, self._observer, tick)
        finished = finisher.finish(brief, schedule.import_limit)
        self._report_errors(finisher.errors)
        self._pool.close()
        self._observer.debug(
            f"finishing took {monotonic() - began:.2f} of {brief.all_seconds:.2f} s"
        )
        return finished

    def _verify(self, verification: Verification, drafts: list[Draft]) -> Verified:
        if self._options.explain and not self._interrupt.is_set():
            drafts = self._explained(
                drafts, self._schedule.left - verification.reserve(len(drafts))
            )
        deadline = monotonic() + (0 if self._interrupt.is_set() else self._schedule.left)
        return verification.verify(drafts, deadline, self._show_verifying)

    def _explained(self, drafts: list[Draft], seconds: float) -> list[Draft]:
        from ..llm_seed.explaining import explain
        from ..model.asking import Model

        with closing(Model(self._options.model, monotonic() + seconds)) as model:
            drafts = explain(self._module, drafts, model)
        assert self._seeder is not None
        self._seeder.note_usage(model.usage)
        if model.fault:
            self._observer.notice(f"Some tests were not explained: {model.fault}.")
        return drafts

    def _write(self, suite: Verified) -> tuple[Path, bool]:
        # Chosen again, since someone may have edited the file during the search.
        file, avoided = self._destination()
        if avoided:
            self._observer.notice(
                f"{shown(avoided)} is someone else's or has been edited, so it stays as it is "
                f"and the tests go to {shown(file)}."
            )
        return file, output.write_test_file(file, suite.text)

    def _warn_if_unguarded(self) -> None:
        file, avoided = self._destination()
        for path in filter(output.is_unguarded, filter(None, (avoided, file))):
            if path == avoided or not self._options.update:
                remedy = (
                    "Move your edits elsewhere and delete it"
                    if path == avoided
                    else "Run again with --update"
                )
                self._observer.warning(
                    f"{shown(path)} comes from an older covsearch and has no guard, so its tests "
                    f"can change real files and reach real servers. {remedy} to get one."
                )

    def _destination(self) -> output.Destination:
        folder, project = self._options.output_folder, self._options.project
        return output.choose_for(self._module, folder, self._shared.files, project, self._label)

    def _supervisor(self, stack: ExitStack, plan: Preparation) -> Supervisor:
        from ..instrument.dependence import controllers

        options, loaded = self._options, self._loaded
        graph = controllers(loaded.goals)
        deadline = self._schedule.deadline - self._schedule.finish_reserve(0)
        self._seeder = seeder_for(options, self._module, loaded, graph, deadline)
        if self._seeder:
            stack.callback(self._seeder.close)
        settings = SearchSettings(
            seed=options.seed,
            highest_rung=HIGHEST_RUNG[options.mocks],
            max_executions=options.max_executions,
            early_stop=options.early_stop,
            only=self._pool.target.only,
            without=options.without,
            frontier=options.detailed,
            aims=None if plan.aims is None else tuple(sorted(plan.aims)),
        )
        feed: SeedFeed | None = self._seeder
        if options.seeds or options.seed_source:
            own = (options.seeds, options.seed_source)
            feed = OwnSeeds(self._module, loaded, *own, feed, self._observer.warning)
        supervisor = Supervisor(self._pool, self._archive, settings, graph, feed, self._observer)
        supervisor.start_from(plan.starts, self._shared.samples)
        return supervisor

    def _tick(self, supervisor: Supervisor, verification: Verification) -> str | None:
        verification.warm_up(self._schedule.share)
        progress, searched = supervisor.progress, monotonic() - supervisor.began
        self._status = self._status._replace(
            coverage=self._archive.coverage_with(self._covered_before),
            executions=progress.executions,
            search_seconds=searched,
            plateaus=progress.plateaus,
            model_requests=self._llm["requests"],
        )
        self._show(events.SEARCHING)
        if self._interrupt.is_set():
            return INTERRUPTED
        tests = self._archive.size
        # A test's own time leaves out the putting back of shared state, which can take far longer.
        mean = searched * self._options.jobs / max(progress.executions, FEWEST_TIMED)
        self._schedule.note_pace(max(self._archive.seconds, tests * mean))
        self._schedule.note_idle(searched - supervisor.last_gain)
        is_over = self._schedule.search_is_over(searched, tests, verification.reserve(tests))
        return BUDGET_SPENT if is_over else None

    def _show(self, phase: str) -> None:
        for notice in self._seeder.notices() if self._seeder else ():
            self._observer.notice(notice)
        self._observer.status(self._status._replace(phase=phase, seconds_left=self._schedule.left))

    def _show_verifying(self) -> None:
        self._show(events.VERIFYING)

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

    def _findings(
        self, findings: list[Finding], verification: Verification
    ) -> tuple[list[Crash], Path | None]:
        try:
            return keep_findings(self._label, findings, verification, self._options)
        except OSError as error:
            self._observer.warning(f"The faults that were found cannot be saved: {error}.")
            return [], None


def _beside(suite: Verified | None, existing: gaps.Figures) -> Any:
    return suite and suite._replace(figures=gaps.combined(suite.figures, existing))


def shown(path: Path) -> str:
    """A path as the user would type it."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
