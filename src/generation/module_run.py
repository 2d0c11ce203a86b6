"""One module, from its import to its written file."""

from __future__ import annotations

from contextlib import closing
from pathlib import Path
from time import monotonic

from ..campaign.budget import NEARLY_DONE
from ..campaign.campaign import Campaign
from ..campaign.finishing import Brief, Finished
from ..common import events, output
from ..model.summary import ModelSummary
from ..search.link import BUDGET_SPENT, Finding
from ..testcase.draft import Draft
from ..upkeep import telling
from ..upkeep.adopting import Adoption, replies_in
from ..upkeep.keeper import Keeper, Unusable
from ..upkeep.reply_file import ReplyFile
from ..verify.verification import Verification, Verified
from . import gaps
from .details import details_of
from .findings import keep_findings
from .preparing import Preparation, prepare
from .report import Crash, ModuleResult
from .settled import note_settled
from .shared import Shared
from .store import Store

RUNS_A_TURN = 5  # of the hunt for mutants, which --max-executions bounds as well
MAX_REREADS = 3  # of a file that someone saves while its new tests are being verified
FEWEST_TIMED = 1000  # executions; the first are traced, and so are slower than the rest


class ModuleRun:
    def __init__(self, campaign: Campaign, shared: Shared) -> None:
        self._campaign, self._shared = campaign, shared
        self._module, self._label = campaign.target.module, campaign.target.label
        self._options, self._observer = campaign.options, campaign.observer
        self._budget, self._archive = campaign.budget, campaign.archive
        self._replies: list[ReplyFile] = []
        self._texts_read = 0
        self._budget.expect(mutation=self._options.mutation, explaining=self._options.explain)

    def run(self, began: float) -> ModuleResult:
        campaign, options, observer = self._campaign, self._options, self._observer
        loaded, file = campaign.loaded, self._destination().path
        verification = campaign.verification(options.tests_home / file.name, options.detailed)
        keeper = self._reviewed(verification)
        had_tests = keeper.suite is not None
        plan = prepare(campaign.target, loaded, self._shared, keeper, options, self._budget.share)
        reason = self._search(plan)
        supervisor, searched = campaign.supervisor, monotonic()

        finished = self._finish(verification, plan, had_tests)
        keeper, suite = self._keep(keeper, verification, plan, finished.drafts)
        if finished.score:  # less what the tests and checks that are not in the file had caught
            lost = sum(draft.killed for draft in finished.drafts) - suite.killed
            finished.score = finished.score._replace(killed=max(0, finished.score.killed - lost))
        if options.model.prompts:
            self._export_prompts(options.model.prompts, plan, finished)
        changed = keeper.save()
        written = keeper.path if suite.tests or changed else None
        self._tell_of(keeper)
        suite = _beside(suite, plan.before) if plan.before else suite
        campaign.verifiers.print_for(options.project / options.state_folder.name / "findings")
        findings, findings_file = self._findings(finished.findings, verification)
        observer.debug(
            f"startup {supervisor.began - began:.2f} s (import {loaded.import_seconds:.2f} s), "
            f"search {searched - supervisor.began:.2f} s, left {self._budget.left:.2f} s; "
            f"{self._archive.size} discoveries cover {self._archive.coverage:.1f}%, "
            f"{len(finished.drafts)} drafts, {suite.tests} tests {suite.figures['percent']:.1f}%"
        )
        seen = self._archive, supervisor.frontier, supervisor.plateaus, plan.before
        before = plan.before["percent"] if plan.before else 0.0
        result = ModuleResult(
            module=self._module,
            source=Path(loaded.path),
            import_root=Path(loaded.root),
            file=written,
            changed=changed,
            suite=suite if written else suite._replace(tests=0),
            coverage_before=before if options.existing else None,
            score=None if had_tests else finished.score,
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
            upkeep=keeper.outcome,
            gain=finished.score if had_tests and not keeper.replaced else None,
            blocked=gaps.blocked(loaded.goals, suite.figures, plan.declined),
            details=details_of(loaded, *seen) if options.detailed else None,
        )
        if result.is_yielding and options.fresh:  # otherwise the store has them
            self._shared.unfinished[self._module] = [d.case for d in self._archive.discoveries()]
        is_complete = not (result.blocked or gaps.goals_unclean(loaded.goals, suite.figures))
        note_settled(options, campaign.target, result, is_complete)
        return result

    @property
    def _llm(self) -> ModelSummary:
        seeder = self._campaign.seeder
        return seeder.summary() if seeder else {"requests": 0, "accepted": 0}

    def _finish(self, verification: Verification, plan: Preparation, had_tests: bool) -> Finished:
        budget, began, archive = self._budget, monotonic(), self._archive
        goals, feed = self._campaign.loaded.goals, self._campaign.feed
        is_better = archive.covered & plan.missed or archive.finished & plan.unclean
        drafting = bool(not had_tests or is_better or (feed and feed.seeds))
        discoveries = archive.discoveries(plan.aims) if drafting else []
        mutated = plan.missed if had_tests else plan.aims
        tests, interrupted = len(discoveries), self._campaign.is_interrupted()
        if drafting and not interrupted:
            verification.use_spare_time(budget.spare(tests), tests)
        reserve = verification.reserve(tests)
        brief = Brief(
            discoveries,
            self._archive.findings(),
            budget.finish_seconds(tests, reserve, interrupted),
            0 if interrupted else budget.strengthening_seconds(reserve),
            self._options.mutation and "search" not in self._options.without,
            None if mutated is None else gaps.lines_of(goals, mutated),
            most_turns=self._options.max_executions and self._options.max_executions // RUNS_A_TURN,
            authored=[*self._shared.samples, *plan.starts],
            normal_use=not interrupted and {"search", "harvest"}.isdisjoint(self._options.without),
        )
        finished = self._campaign.finish(brief)
        self._observer.debug(
            f"finishing took {monotonic() - began:.2f} of {brief.all_seconds:.2f} s"
        )
        return finished

    def _export_prompts(self, path: Path, plan: Preparation, finished: Finished) -> None:
        from ..llm_seed.exporting import export  # slow, and seldom needed

        if self._module in self._shared.exported:
            return
        self._shared.exported.add(self._module)
        campaign, options = self._campaign, self._options.model
        unwanted = set(range(len(campaign.loaded.goals.items))) - plan.aims if plan.aims else ()
        briefing = campaign.briefing()
        briefing.unused = finished.unused
        briefing.survivors = finished.score.survivors if finished.score else []
        briefing.earlier = campaign.seeder.earlier() if campaign.seeder else []
        done = self._archive.finished.union(unwanted)
        count = export(path, briefing, done, options.whole_tokens or options.context_tokens)
        self._observer.notice(f"Prompts about {self._module} in {shown(path)}: {count}.")

    def _reviewed(self, verification: Verification) -> Keeper:
        file, source = self._destination().path, self._campaign.loaded.source
        try:
            keeper = Keeper(file, verification, source, self._show_verifying)
            keeper.review(self._options.update)
        except Unusable as error:
            raise Unusable(
                f"{shown(file)} stays as it is: {error}.\nMend it, or delete it to start over."
            ) from None
        return keeper

    def _keep(
        self, keeper: Keeper, verification: Verification, plan: Preparation, drafts: list[Draft]
    ) -> tuple[Keeper, Verified]:
        """Add the drafts to the file as it is by now: its owner may have edited it meanwhile."""
        campaign = self._campaign
        if plan.aims is not None and not (keeper.suite or self._archive.discoveries(plan.aims)):
            drafts = []
        if self._options.explain and not campaign.is_interrupted():
            drafts = self._explained(drafts, self._budget.left - verification.reserve(len(drafts)))
        for _ in range(MAX_REREADS):
            if keeper.is_stale or keeper.path != self._destination().path:
                keeper = self._reviewed(verification)
                where = campaign.target, campaign.loaded, self._shared
                plan = prepare(*where, keeper, self._options, 0)
            deadline = monotonic() + (0 if campaign.is_interrupted() else self._budget.left)
            wanted = keeper.worth_adding(drafts, plan.missed, plan.unclean, plan.declined)
            suite = keeper.add(wanted, campaign.loaded.goals, deadline)
            suite = self._adopt(keeper, verification, plan, suite)
            if not keeper.is_stale:
                return keeper, suite
        raise Unusable(f"{shown(keeper.path)} keeps changing, so it stays as it is.\nRun again.")

    def _adopt(
        self, keeper: Keeper, verification: Verification, plan: Preparation, suite: Verified
    ) -> Verified:
        self._budget.hold_for_replies(False)
        goals = self._campaign.loaded.goals
        unfinished = gaps.goals_missed(goals, suite.figures) | gaps.goals_unclean(
            goals, suite.figures
        )
        wanted = gaps.places_of(goals, unfinished & (plan.missed | plan.unclean))
        if self._read_replies() and wanted and not self._campaign.is_interrupted():
            adoption = Adoption(
                keeper, verification, self._show_verifying, self._options.mocks != "never"
            )
            replies = sorted(self._replies, key=lambda reply: not reply.has_support)
            adoption.run(replies, wanted, gaps.places_of(goals, plan.declined), self._budget.left)
        return keeper.suite or suite

    def _read_replies(self) -> list[ReplyFile]:
        texts = self._campaign.seeder.texts[self._texts_read :] if self._campaign.seeder else []
        self._texts_read += len(texts)
        self._replies += replies_in(texts, self._module)
        return self._replies

    def _explained(self, drafts: list[Draft], seconds: float) -> list[Draft]:
        from ..llm_seed.explaining import explain
        from ..model.asking import Model

        with closing(Model(self._options.model, monotonic() + seconds)) as model:
            drafts = explain(self._module, drafts, model)
        assert self._campaign.seeder is not None
        self._campaign.seeder.note_usage(model.usage)
        if model.fault:
            self._observer.notice(f"Some tests were not explained: {model.fault}.")
        return drafts

    def _tell_of(self, keeper: Keeper) -> None:
        file, observer = shown(keeper.path), self._observer
        if keeper.added and (avoided := self._destination().avoided):
            observer.notice(f"{shown(avoided)} is someone else's, so the tests go to {file}.")
        if keeper.accepted:
            observer.notice(telling.accepted(keeper.accepted, file))
        if keeper.unchecked:
            names = ", ".join(keeper.unchecked)
            observer.warning(f"In {file}, these tests of yours cannot run in the sandbox: {names}.")
        if keeper.file.tests and not keeper.file.is_guarded:
            is_edited = keeper.file.has_owners_tests
            remedy = (
                "Move your edits elsewhere and delete it"
                if is_edited
                else "Run again with --update"
            )
            observer.warning(
                f"{file} comes from an older covsearch and has no guard, so its tests "
                f"can change real files and reach real servers. {remedy} to get one."
            )

    def _destination(self) -> output.Destination:
        folder, project = self._options.output_folder, self._options.project
        return output.choose_for(self._module, folder, self._shared.files, project, self._label)

    def _search(self, plan: Preparation) -> str:
        campaign, options = self._campaign, self._options
        if plan.before:
            campaign.covered_before = gaps.goals_reached(campaign.loaded.goals, plan.before)
        source = campaign.loaded.source
        store = Store(options.state_folder, self._label, source, self._observer.warning)
        stored, self._archive.on_add = store.open(), store.add
        return campaign.search(
            self._stop_reason,
            aims=plan.aims,
            frontier=options.detailed,
            wants_clean=True,
            starts=plan.starts if options.fresh else [*stored, *plan.starts],
            samples=self._shared.samples,
        )

    def _stop_reason(self, searched: float) -> str | None:
        campaign, tests = self._campaign, self._archive.size
        executions = campaign.supervisor.progress.executions
        # A test's own time leaves out the putting back of shared state, which can take far longer.
        mean = searched * self._options.jobs / max(executions, FEWEST_TIMED)
        self._budget.note_pace(max(self._archive.seconds, tests * mean))
        is_short = self._archive.clean_coverage < NEARLY_DONE
        self._budget.hold_for_replies(
            is_short and any(each.has_support for each in self._read_replies())
        )
        is_waiting = campaign.seeder is not None and campaign.seeder.has_turns
        idle = searched - campaign.supervisor.last_gain, self._archive.clean_coverage
        self._budget.note_idle(*((0.0, 0.0) if is_waiting else idle))
        is_over = self._budget.search_is_over(searched, tests, campaign.verification_seconds(tests))
        return BUDGET_SPENT if is_over else None

    def _show_verifying(self) -> None:
        self._campaign.show(events.VERIFYING)

    def _findings(
        self, findings: list[Finding], verification: Verification
    ) -> tuple[list[Crash], Path | None]:
        try:
            return keep_findings(self._label, findings, verification, self._options)
        except OSError as error:
            self._observer.warning(f"The faults that were found cannot be saved: {error}.")
            return [], None


def _beside(suite: Verified, existing: gaps.Figures) -> Verified:
    return suite._replace(figures=gaps.combined(suite.figures, existing))


def shown(path: Path) -> str:
    """A path as the user would type it."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
