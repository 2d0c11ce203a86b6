"""One module, from its import to its written file."""

from __future__ import annotations

from contextlib import closing
from pathlib import Path
from time import monotonic

from ..campaign.campaign import Campaign
from ..campaign.finishing import Brief, Finished
from ..campaign.restarts import has_run_dry
from ..common import events
from ..common.output import shown
from ..instrument.goals import ids_of, mask_of
from ..llm_client.summary import ModelSummary
from ..search.link import BUDGET_SPENT, SATURATED, Finding, Progress
from ..testcase.draft import Draft
from ..verify.counting import counting_of, is_omitted
from ..verify.verification import Verification, Verified
from . import gaps
from .audit import Audit
from .authoring import Authoring
from .details import details_of
from .filing import Filing
from .findings import Findings
from .preparing import Preparation
from .report import Crash, ModuleResult
from .settled import note_settled
from .shared import Shared
from .store import Store

RUNS_A_TURN = 5  # of the hunt for mutants, which --max-executions bounds as well
FEWEST_TIMED = 1000  # executions; the first are traced, and so are slower than the rest


class ModuleRun:
    def __init__(self, campaign: Campaign, shared: Shared) -> None:
        self._campaign, self._shared = campaign, shared
        self._module, self._label = campaign.target.module, campaign.target.label
        self._options, self._observer = campaign.options, campaign.observer
        self._budget, self._archive = campaign.budget, campaign.archive
        self._filing = Filing(campaign, shared)
        if suites := shared.asked_ahead.pop(self._label, None):
            campaign.callback(suites.close)
            campaign.suites = suites if suites.briefing.source == campaign.loaded.source else None
        owners = shared.existing.tests_of(campaign.loaded) if shared.existing else {}
        self._findings = Findings(campaign, self._filing)
        self._audit = Audit(campaign, self._filing, self._findings, owners)
        self._authoring = Authoring(campaign, self._filing, self._audit, self._findings)
        self._budget.expect(
            mutation=self._options.mutation,
            explaining=self._options.explain,
            requests=campaign.loaded.requests * (not owners),
        )

    def run(self, began: float) -> ModuleResult:
        campaign, options, observer = self._campaign, self._options, self._observer
        loaded, filing = campaign.loaded, self._filing
        verification, authoring, audit = filing.verification, self._authoring, self._audit
        had_tests = filing.keeper.suite is not None
        started = monotonic()
        self._findings.revisit()
        audit.begin()
        authoring.begin()
        reason = self._search(filing.plan._replace(aims=audit.aims))
        supervisor, searched = campaign.supervisor, monotonic()
        authoring.converse()
        audit.write_variants(authoring.lines_given)

        plan, bred = filing.plan._replace(aims=audit.aims), monotonic()
        finished = self._finish(verification, plan, had_tests)
        hunted = monotonic()
        drafted = finished.drafted_at or hunted
        is_needed = filing.keeper.suite or plan.aims is None or self._archive.discoveries(plan.aims)
        drafts = audit.welcome(finished.drafts) if is_needed else []
        disputed = mask_of(self._findings.disputed(finished.findings))
        withheld = {goal for d in drafts if d.reached & disputed for goal in ids_of(d.reached)}
        withheld.update(ids_of(disputed))
        drafts = [draft for draft in drafts if not draft.reached & disputed]
        if options.explain and not campaign.is_interrupted():
            drafts = self._explained(drafts, self._budget.left - verification.reserve(len(drafts)))
        suite, keeper = filing.add(drafts, audit.killers(drafts)), filing.keeper
        audit.note_in_file()
        if finished.score:  # less what the tests and checks that are not in the file had caught
            lost = sum(len(draft.killed) for draft in finished.drafts) - suite.killed
            finished.score = finished.score._replace(killed=max(0, finished.score.killed - lost))
        is_first = not (had_tests or audit.has_authored)
        score = finished.score if is_first else audit.score(suite.written.values())
        if (
            audit.has_authored
            and options.mutation
            and not (score or audit.is_void or campaign.is_interrupted())
        ):
            observer.warning(
                f"There was no time to score the tests of {self._module}. Raise --budget."
            )
        unkilled = score._replace(killed=0, survivors=[]) if score and options.existing else None
        if options.model.prompts:
            self._export_prompts(options.model.prompts)
        changed = filing.save()
        written = keeper.path if suite.tests or changed else None
        suite = _beside(suite, plan.before) if plan.before else suite
        findings, findings_file = self._kept(finished.findings)
        observer.debug(
            f"startup {started - began:.2f} s (import {loaded.import_seconds:.2f} s), "
            f"search {searched - supervisor.began:.2f} s, left {self._budget.left:.2f} s; "
            f"{self._archive.size} discoveries cover {self._archive.coverage:.1f}%, "
            f"{len(finished.drafts)} drafts, {suite.tests} tests {suite.figures['percent']:.1f}%"
        )
        seen = self._archive, supervisor.frontier, supervisor.plateaus, plan.before
        before = plan.before["percent"] if plan.before else 0.0
        stages = {
            "startup": started - began,
            **_search_stages(supervisor.progress, searched - supervisor.began, options.jobs),
            "replies": supervisor.began - started + bred - searched,
            "shrinking": drafted - bred,
            "mutants": hunted - drafted,
            "verification": monotonic() - hunted,
        }
        result = ModuleResult(
            module=self._module,
            source=Path(loaded.path),
            import_root=Path(loaded.root),
            file=written,
            changed=changed,
            suite=suite if written else suite._replace(tests=0),
            coverage_before=before if options.existing else None,
            score=score,
            score_before=unkilled if is_first else audit.score_before(),
            stop_reason=reason,
            progress=supervisor.progress,
            timeline=supervisor.timeline,
            startup_seconds=started - began,
            search_seconds=searched - supervisor.began,
            seconds=monotonic() - began,
            restarts=supervisor.deaths.total(),
            layers=loaded.layers,
            llm=self._llm,
            findings=findings,
            findings_file=findings_file,
            changed_lines=plan.changed_lines,
            upkeep=keeper.outcome,
            blocked=gaps.blocked(
                loaded.goals, suite.figures, plan.declined | plan.unjudged | withheld
            ),
            obstacles=gaps.hindrances(loaded.goals, supervisor.obstacles, self._archive.covered),
            unwritten=gaps.scopes_of(
                loaded.goals, self._archive.covered & gaps.goals_missed(loaded.goals, suite.figures)
            ),
            withheld=gaps.lines_of(
                loaded.goals, withheld & gaps.goals_missed(loaded.goals, suite.figures)
            ),
            missed=gaps.listed(
                loaded, plan.missed & gaps.goals_missed(loaded.goals, suite.figures)
            ),
            unjudged=gaps.lines_of(loaded.goals, plan.unjudged),
            unconfined=self._shared.existing.refusals_for(loaded) if self._shared.existing else {},
            bred=len(filing.admission.bred),
            details=details_of(loaded, *seen) if options.detailed else None,
            clean_timeline=supervisor.clean_timeline,
            stages=stages,
            unverified=verification.bare_because if written else "",
            is_omitted=is_omitted(loaded.path, counting_of(options.project)),
        )
        if result.is_yielding and options.fresh:  # otherwise the store has them
            self._shared.unfinished[self._module] = [d.case for d in self._archive.discoveries()]
        is_complete = not (result.blocked or gaps.goals_unclean(loaded.goals, suite.figures))
        note_settled(options, campaign.target, result, is_complete)
        return result

    @property
    def _llm(self) -> ModelSummary:
        seeder = self._campaign.seeder
        if seeder is None:
            return {"requests": 0, "accepted": 0}
        seeder.close()
        self._campaign.show(events.VERIFYING)
        return self._authoring.summary(seeder.summary())

    @property
    def _has_news(self) -> bool:
        """Whether there is anything to add to the file, and so any need to draft and strengthen."""
        archive, plan = self._archive, self._filing.plan
        is_better = archive.covered & plan.missed or archive.finished & plan.unclean
        return bool(self._filing.keeper.suite is None or is_better or self._audit.has_authored)

    def _finish(self, verification: Verification, plan: Preparation, had_tests: bool) -> Finished:
        budget, began, archive = self._budget, monotonic(), self._archive
        goals = self._campaign.loaded.goals
        drafting = self._has_news
        discoveries = archive.discoveries(plan.aims) if drafting else []
        mutated = plan.missed if had_tests and not self._audit.has_authored else plan.aims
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
            killed=self._audit.killed,
            authored=[*self._shared.samples, *plan.starts],
            normal_use=not interrupted and {"search", "harvest"}.isdisjoint(self._options.without),
        )
        finished = self._campaign.finish(brief)
        self._observer.debug(
            f"finishing took {monotonic() - began:.2f} of {brief.all_seconds:.2f} s"
        )
        return finished

    def _export_prompts(self, path: Path) -> None:
        from ..llm_seed.exporting import export  # slow, and seldom needed

        if self._module in self._shared.exported:
            return
        self._shared.exported.add(self._module)
        campaign, options = self._campaign, self._options.model
        tokens, account = (
            options.whole_tokens or options.context_tokens,
            self._authoring.rest_or_none(),
        )
        count = export(path, campaign.briefing(), account, tokens, campaign.target.only)
        self._observer.notice(f"Prompts about {self._module} in {shown(path)}: {count}.")

    def _explained(self, drafts: list[Draft], seconds: float) -> list[Draft]:
        from ..llm_client.asking import Model
        from ..llm_seed.explaining import explain

        with closing(Model(self._options.model, monotonic() + seconds)) as model:
            drafts = explain(self._module, drafts, model)
        assert self._campaign.seeder is not None
        self._campaign.seeder.note_usage(model.usage)
        if model.fault:
            self._observer.notice(f"Some tests were not explained: {model.fault}.")
        return drafts

    def _search(self, plan: Preparation) -> str:
        campaign, options = self._campaign, self._options
        suite = self._filing.keeper.suite
        for figures in filter(None, (plan.before, suite and suite.figures)):
            campaign.covered_before |= gaps.goals_reached(campaign.loaded.goals, figures)
        source = campaign.loaded.source
        store = Store(options.state_folder, self._label, source, self._observer.warning)
        stored, self._archive.on_add = store.open(), store.add
        return campaign.search(
            self._stop_reason,
            aims=plan.aims,
            frontier=options.detailed,
            wants_clean=True,
            may_restart=True,
            starts=plan.starts if options.fresh else [*stored, *plan.starts],
            samples=self._shared.samples,
            objects=self._shared.lessons.objects_for(self._module),
            examples=self._shared.lessons.examples_for(self._module),
        )

    def _stop_reason(self, searched: float) -> str | None:
        campaign, tests = self._campaign, self._archive.size
        executions = campaign.supervisor.progress.executions
        # A test's own time leaves out the putting back of shared state, which can take far longer.
        mean = searched * self._options.jobs / max(executions, FEWEST_TIMED)
        self._budget.note_pace(max(self._archive.seconds, tests * mean))
        if self._authoring.is_search_over(searched - campaign.supervisor.last_gain):
            return SATURATED
        is_waiting = campaign.seeder is not None and campaign.seeder.has_turns
        gained_at = max((at for at, _ in campaign.supervisor.clean_timeline[-1:]), default=0.0)
        is_timed = self._options.early_stop and self._options.max_executions is None
        if is_timed and not is_waiting and has_run_dry(searched, gained_at):
            return SATURATED
        idle = searched - campaign.supervisor.last_gain, self._archive.clean_coverage
        self._budget.note_idle(*(idle if self._has_news and not is_waiting else (0.0, 0.0)))
        verification = campaign.verification_seconds(tests)
        is_over = self._budget.search_is_over(searched, executions, tests, verification)
        return BUDGET_SPENT if is_over else None

    def _kept(self, findings: list[Finding]) -> tuple[list[Crash], Path | None]:
        try:
            return self._findings.keep(findings)
        except OSError as error:
            self._observer.warning(f"The faults that were found cannot be saved: {error}.")
            return [], None


def _search_stages(progress: Progress, seconds: float, jobs: int) -> dict[str, float]:
    known = {
        "subject": progress.subject_seconds / jobs,
        "tracing": progress.tracing_seconds / jobs,
        "confirming": progress.confirming_seconds / jobs,
    }
    return {**known, "engine": max(seconds - sum(known.values()), 0.0)}


def _beside(suite: Verified, existing: gaps.Figures) -> Verified:
    return suite._replace(figures=gaps.combined(suite.figures, existing))
