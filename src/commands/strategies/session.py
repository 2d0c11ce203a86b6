"""One module: search for inputs, generalise them, verify the files and write them."""

from __future__ import annotations

from contextlib import ExitStack, closing
from pathlib import Path
from threading import Event
from time import monotonic, sleep
from typing import Any

from ...campaign.archive import Archive
from ...campaign.budget import MIN_SEARCH_SECONDS, Budget
from ...campaign.options import RunOptions
from ...campaign.own_seeds import OwnSeeds
from ...campaign.pool import POLL_SECONDS, Loaded, Pool
from ...campaign.seed_feed import SeedFeed
from ...campaign.seeding import seeder_for
from ...campaign.supervisor import Supervisor
from ...common import events, output
from ...common.events import Observer, Status
from ...generation.module_run import shown
from ...instrument.dependence import controllers
from ...llm_seed.seeder import Seeder
from ...search.link import BUDGET_SPENT, HIGHEST_RUNG, INTERRUPTED, SearchSettings
from ...testcase.codec import encode_node
from ...testcase.nodes import Node
from ...verify.opening import opening_for
from . import plan as plans
from .files import Files, describe_counterexamples, render_counterexamples
from .placing import Places, choose_places
from .plan import Plan
from .proposals import Keeper, Proposals
from .remote import Lab, Verifier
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
    def __init__(
        self,
        pool: Pool,
        loaded: Loaded,
        options: RunOptions,
        schedule: Budget,
        observer: Observer,
        interrupt: Event,
    ) -> None:
        self._pool = pool
        # Its two files must share their modules, so they cannot each be kept apart.
        target = pool.target._replace(has_namesakes=False)
        opening = opening_for(target, options.tests_home, str(options.project))
        self._target, self._module = target._replace(preamble=opening), target.module
        self._loaded = loaded
        self._options = options
        self._schedule = schedule
        self._observer = observer
        self._interrupt = interrupt
        self._began = schedule.deadline - schedule.share
        self._status = Status(self._module, events.LOADING, schedule.left)
        self._is_hurried = False
        self._notes: dict[str, str] = {}
        self._calls: dict[str, Any] = {}
        self._seeder: Seeder | None = None
        self._keeper: Keeper | None = None
        self._proposals = Proposals(options.model, self._module, loaded, self._end_of(STUDY_SHARE))

    def run(self, lab: Lab, verifier: Verifier, taken: set[Path]) -> StrategiesResult:
        verifier.require_tools(self._tick)
        names = lab.callables(self._tick)
        with closing(self._proposals):
            self._proposals.start(names)
            kept = self._search() if names else []
            self._pool.close()
            self._enter(GENERALISING)
            while self._proposals.is_busy and monotonic() < self._end_of(SEARCH_SHARE):
                self._tick()
                sleep(POLL_SECONDS)
            self._gather(lab, kept)
            made = self._study_all(lab, names)
        if self._proposals.fault:
            self._observer.notice(f"Some callables got no proposals: {self._proposals.fault}.")

        def narrow(name: str) -> Plan | None:
            seconds = self._schedule.left / EAGERNESS
            return self._study(lab, name, seconds, cautious=True) if seconds > 0 else None

        self._enter(events.VERIFYING)
        places = choose_places(self._module, self._options, taken)
        vetting = Vetting(
            self._target,
            self._loaded.isolation,
            made,
            places,
            verifier,
            narrow,
            self._observer.debug,
        )
        files = vetting.run(self._options.seed, lambda: self._schedule.left, self._tick)
        self._notes.update(vetting.notes)
        return self._write(names, vetting, files, places, taken)

    def _end_of(self, share: float) -> float:
        return self._schedule.deadline - (1 - share) * self._schedule.share

    def _enter(self, phase: str) -> None:
        self._status = self._status._replace(phase=phase)

    def _tick(self) -> None:
        schedule = self._schedule
        if self._interrupt.is_set() and not self._is_hurried:
            self._is_hurried = True
            schedule.share = min(INTERRUPTED_SECONDS, schedule.left) / (1 - SEARCH_SHARE)
            schedule.deadline = monotonic() + min(INTERRUPTED_SECONDS, schedule.left)
        for notice in self._seeder.notices() if self._seeder else ():
            self._observer.notice(notice)
        self._observer.status(self._status._replace(seconds_left=schedule.left))

    def _search(self) -> list[Node]:
        options, loaded = self._options, self._loaded
        graph, archive = controllers(loaded.goals), Archive(loaded.goals, loaded.covered_at_import)
        settings = SearchSettings(
            seed=options.seed,
            highest_rung=HIGHEST_RUNG[options.mocks],
            max_executions=options.max_executions,
            early_stop=options.early_stop,
            only=self._pool.target.only,
        )

        def tick() -> str | None:
            searched = monotonic() - supervisor.began
            self._status = self._status._replace(
                coverage=archive.coverage,
                executions=supervisor.progress.executions,
                search_seconds=searched,
                plateaus=supervisor.progress.plateaus,
                model_requests=self._requests(),
            )
            self._tick()
            is_over = monotonic() > self._end_of(SEARCH_SHARE) and searched > MIN_SEARCH_SECONDS
            return INTERRUPTED if self._is_hurried else BUDGET_SPENT if is_over else None

        with ExitStack() as stack:
            deadline = self._end_of(SEARCH_SHARE)
            self._seeder = seeder_for(options, self._module, loaded, graph, deadline)
            if self._seeder:
                stack.callback(self._seeder.close)
            feed: SeedFeed | None = self._seeder
            if options.seeds:
                feed = OwnSeeds(
                    self._module, loaded, options.seeds, None, feed, self._observer.warning
                )
            self._keeper = Keeper(feed, self._proposals) if feed else None
            self._enter(events.SEARCHING)
            supervisor = Supervisor(
                self._pool, archive, settings, graph, self._keeper, self._observer
            )
            supervisor.search(options.jobs, tick)
        for text in dict.fromkeys(supervisor.errors):
            self._report_error(text)
        if self._keeper:
            self._keeper.collect()  # a search that ends at once has not taken its seeds
        return [discovery.case for discovery in archive.discoveries()]

    def _requests(self) -> int:
        return self._proposals.requests + (
            self._seeder.summary()["requests"] if self._seeder else 0
        )

    def _gather(self, lab: Lab, kept: list[Node]) -> None:
        proposed = [*self._proposals.cases, *(self._keeper.cases if self._keeper else ())]
        cases = [encode_node(case) for case in (*kept, *proposed)]
        # Watching runs the cases, and if that fails, reading them is enough.
        for watched in (cases[: len(kept)], []):
            answer = lab.ask("gather", self._tick, GATHER_SECONDS, cases=cases, watched=watched)
            if answer["kind"] == "calls":
                self._calls = answer["calls"]
                return
        self._report_error(str(answer.get("traceback") or answer["reason"]))

    def _study_all(self, lab: Lab, names: list[str]) -> dict[str, Plan]:
        made: dict[str, Plan] = {}
        for index, name in enumerate(names):
            left = self._end_of(STUDY_SHARE) - monotonic()
            sharers = max(1, sum(other in self._calls for other in names[index:]))
            if made and self._schedule.left < (1 - STUDY_SHARE) * self._schedule.share / 2:
                self._notes[name] = "the budget ended before its turn"
            elif plan := self._study(lab, name, left * EAGERNESS / (sharers + EAGERNESS - 1)):
                made[name] = plan
        return made

    def _study(self, lab: Lab, name: str, seconds: float, cautious: bool = False) -> Plan | None:
        answer = lab.ask(
            *("study", self._tick, max(STUDY_SECONDS[0], min(seconds, STUDY_SECONDS[1]))),
            name=name,
            calls=self._calls.get(name, []),
            proposed=self._proposals.properties.get(name, []),
            seed=self._options.seed,
            cautious=cautious,
        )
        if answer["kind"] == "plan":
            plan: Plan = plans.decode(answer["plan"])
            return plan
        if answer["kind"] == "error":
            self._report_error(str(answer["traceback"]))
        self._notes[name] = str(answer.get("reason", "covsearch failed on it"))
        return None

    def _report_error(self, traceback: str) -> None:
        self._observer.debug(traceback)
        self._observer.warning(
            f"covsearch hit an error of its own and went on: {traceback.strip().splitlines()[-1]}. "
            "COVSEARCH_DEBUG=1 shows the traceback."
        )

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
        return StrategiesResult(
            module=self._module,
            callables=callables,
            strategies_file=places.strategies if made else None,
            tests_file=places.tests if files.tests else None,
            seeds=vetting.seeds,
            findings=findings,
            findings_file=self._keep_findings(list(made.values())) if findings else None,
            model_requests=self._requests(),
            seconds=monotonic() - self._began,
        )

    def _keep_findings(self, made: list[Plan]) -> Path:
        options = self._options
        output.make_state_folder(options.state_folder)
        stem = f"{output.test_file_stem(self._module)}_counterexamples"
        path = output.choose(options.state_folder / "findings", stem, set(), options.project).path
        output.write_test_file(
            path, render_counterexamples(self._target, self._loaded.isolation, made)
        )
        return path
