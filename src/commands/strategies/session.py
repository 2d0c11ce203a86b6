"""One module: search for inputs, generalise them, verify the files and write them."""

from __future__ import annotations

from contextlib import closing
from pathlib import Path
from time import monotonic, sleep

from ...campaign.budget import MIN_SEARCH_SECONDS
from ...campaign.campaign import Campaign
from ...common import events, output
from ...common.output import shown
from ...sandbox.channel import Error
from ...sandbox.process import POLL_SECONDS
from ...search.link import BUDGET_SPENT
from ...testcase.nodes import Node
from ...verify.opening import opening_for
from .authored import authored_cases, tried_laws
from .files import Files, describe_counterexamples, render_counterexamples
from .messages import Examine, Gather, Gathered, Unable
from .placing import Places, choose_places
from .plan import Plan
from .proposals import Proposals, ProposedSeeds
from .remote import Lab
from .results import CallableResult, FalseProperty, StrategiesResult
from .vetting import Vetting

# When each stage must end, as a share of the module's time. Verification gets the rest.
SEARCH_SHARE, STUDY_SHARE = 0.35, 0.7
GATHER_SECONDS = 2.0
STUDY_SECONDS = (0.15, 10.0)  # for one callable: enough for a few draws, and more than any needs
EAGERNESS = 2.5  # most studies end early, so each may take more than an equal share
INTERRUPTED_SECONDS = 5.0  # someone is waiting
GENERALISING = "generalising"


class Session:
    def __init__(self, campaign: Campaign) -> None:
        options, budget = campaign.options, campaign.budget
        self._campaign = campaign
        # Its two files must share their modules, so they cannot each be kept apart.
        target = campaign.target._replace(has_namesakes=False)
        opening = opening_for(target, options.tests_home, str(options.project))
        self._target, self._module = target._replace(preamble=opening), target.module
        self._options, self._budget, self._observer = options, budget, campaign.observer
        self._began = budget.deadline - budget.share
        self._phase = events.LOADING
        self._is_hurried = False
        self._notes: dict[str, str] = {}
        self._calls: dict[str, list[dict[str, Node]]] = {}
        deadline = self._end_of(STUDY_SHARE)
        self._proposals = Proposals(options.model, self._module, campaign.loaded, deadline)

    def run(self, taken: set[Path]) -> StrategiesResult:
        campaign = self._campaign
        where = campaign.python, str(self._options.project), campaign.target
        places = choose_places(self._module, self._options, taken)
        self._verification = campaign.verification(places.tests)
        campaign.verifiers.use_for_draws()
        lab = campaign.enter_context(closing(Lab(*where)))
        names = lab.callables(self._tick)
        with closing(self._proposals):
            self._proposals.start(names)
            self._proposals.ask_for_laws(campaign.briefing())
            self._authored = list(authored_cases(campaign))
            kept = self._search() if names else []
            campaign.dismiss_workers()
            self._phase = GENERALISING
            while self._proposals.is_busy and monotonic() < self._end_of(SEARCH_SHARE):
                self._tick()
                sleep(POLL_SECONDS)
            self._gather(lab, kept)
            made = self._study_all(lab, names)
        if self._proposals.fault:
            self._observer.notice(f"Some callables got no proposals: {self._proposals.fault}.")

        def narrow(name: str) -> Plan | None:
            seconds = self._budget.left / EAGERNESS
            return self._study(lab, name, seconds, cautious=True) if seconds > 0 else None

        self._phase = events.VERIFYING
        reply = self._proposals.laws
        self._laws = tried_laws(campaign, self._verification, reply, places.laws, self._tick)
        vetting = Vetting(
            self._target,
            self._campaign.loaded.isolation,
            made,
            places,
            self._verification.formatter,
            self._verification,
            narrow,
            self._observer.debug,
        )
        files = vetting.run(self._options.seed, lambda: self._budget.left, self._tick)
        self._notes.update(vetting.notes)
        return self._write(names, vetting, files, places, taken)

    def _end_of(self, share: float) -> float:
        return self._budget.deadline - (1 - share) * self._budget.share

    def _tick(self) -> None:
        budget = self._budget
        if self._campaign.is_interrupted() and not self._is_hurried:
            self._is_hurried = True
            budget.share = min(INTERRUPTED_SECONDS, budget.left) / (1 - SEARCH_SHARE)
            budget.deadline = monotonic() + min(INTERRUPTED_SECONDS, budget.left)
        self._campaign.show(self._phase)

    def _search(self) -> list[Node]:
        campaign, deadline = self._campaign, self._end_of(SEARCH_SHARE)

        def stop_reason(searched: float) -> str | None:
            is_over = monotonic() > deadline and searched > MIN_SEARCH_SECONDS
            return BUDGET_SPENT if is_over else None

        feeds = [ProposedSeeds(self._proposals)] * self._options.model.enabled
        campaign.search(stop_reason, feeds=feeds, model_deadline=deadline, starts=self._authored)
        if campaign.feed:
            campaign.feed.collect()  # a search that ends at once has not taken its seeds
        return [discovery.case for discovery in campaign.archive.discoveries()]

    def _requests(self) -> int:
        return self._proposals.requests + (
            self._campaign.seeder.summary()["requests"] if self._campaign.seeder else 0
        )

    def _gather(self, lab: Lab, kept: list[Node]) -> None:
        seeds = [seed.case for seed in self._campaign.feed.seeds] if self._campaign.feed else []
        proposed = [*self._proposals.cases, *(c for c in seeds if c not in self._proposals.cases)]
        # Watching runs the cases, and if that fails, reading them is enough.
        for watched in (kept, []):
            answer = lab.ask(
                Gather(GATHER_SECONDS, [*self._authored, *proposed, *kept], watched), self._tick
            )
            if isinstance(answer, Gathered):
                self._calls = answer.calls
                return
        self._campaign.report_errors([str(answer[0])])

    def _study_all(self, lab: Lab, names: list[str]) -> dict[str, Plan]:
        made: dict[str, Plan] = {}
        for index, name in enumerate(names):
            left = self._end_of(STUDY_SHARE) - monotonic()
            sharers = max(1, sum(other in self._calls for other in names[index:]))
            if made and self._budget.left < (1 - STUDY_SHARE) * self._budget.share / 2:
                self._notes[name] = "the budget ended before its turn"
            elif plan := self._study(lab, name, left * EAGERNESS / (sharers + EAGERNESS - 1)):
                made[name] = plan
        return made

    def _study(self, lab: Lab, name: str, seconds: float, cautious: bool = False) -> Plan | None:
        order = Examine(
            seconds=max(STUDY_SECONDS[0], min(seconds, STUDY_SECONDS[1])),
            name=name,
            calls=self._calls.get(name, []),
            proposed=self._proposals.properties.get(name, []),
            seed=self._options.seed,
            cautious=cautious,
        )
        answer = lab.ask(order, self._tick)
        if isinstance(answer, Plan):
            return answer
        if isinstance(answer, Error):
            self._campaign.report_errors([answer.traceback])
        self._notes[name] = (
            answer.reason if isinstance(answer, Unable) else "covsearch failed on it"
        )
        return None

    def _write(
        self, names: list[str], vetting: Vetting, files: Files, places: Places, taken: set[Path]
    ) -> StrategiesResult:
        made = vetting.plans
        # Chosen again, since someone may have edited a file during the verification.
        if choose_places(self._module, self._options, taken) != places:
            raise OSError(f"{shown(places.tests)} or its strategies were edited during the run")
        for avoided in places.avoided if made else ():
            self._observer.notice(
                f"{shown(avoided)} is someone else's or has been edited, so it stays as it is."
            )
        if made:
            output.write_test_file(places.strategies, files.strategies)
            taken.update((places.strategies, places.tests))
        if files.tests:
            output.write_test_file(places.tests, files.tests)
        elif made and output.is_ours(places.tests):  # it imports names that are gone
            places.tests.unlink()
        if self._laws.text:
            output.write_test_file(places.laws, self._laws.text)
        callables = [CallableResult(name, note=self._notes.get(name, "")) for name in names]
        for result in callables:
            if plan := made.get(result.name):
                result.strategies, result.accepted = files.names[plan.name], plan.accepted
                result.tests = [t for t, (owner, _) in files.owners.items() if owner == plan.name]
                result.note = plan.untestable or ("" if result.tests else result.note)
        findings = [
            FalseProperty(plan.name, *described)
            for plan in made.values()
            for described in describe_counterexamples(self._target, plan)
        ]
        kept = self._keep_findings(list(made.values())) if findings else None
        if self._laws.counterexamples:
            kept = self._keep("broken_laws", self._laws.counterexamples)
        return StrategiesResult(
            module=self._module,
            callables=callables,
            strategies_file=places.strategies if made else None,
            tests_file=places.tests if files.tests else None,
            seeds=vetting.seeds,
            laws_file=places.laws if self._laws.text else None,
            findings=[*findings, *self._laws.broken],
            findings_file=kept,
            model_requests=self._requests(),
            seconds=monotonic() - self._began,
            unverified=(files.tests and self._verification.bare_because) or None,
        )

    def _keep_findings(self, made: list[Plan]) -> Path:
        text = render_counterexamples(self._target, self._campaign.loaded.isolation, made)
        return self._keep("counterexamples", self._verification.formatter.format(text))

    def _keep(self, kind: str, text: str) -> Path:
        options, stem = self._options, f"{output.test_file_stem(self._module)}_{kind}"
        output.make_state_folder(options.state_folder)
        path = output.choose(options.state_folder / "findings", stem, set(), options.project).path
        output.write_test_file(path, text)
        return path
