"""A whole run: its modules share one budget, and those with most to gain get further turns."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import islice
from math import ceil
from pathlib import Path
from threading import Event
from time import monotonic, sleep
from typing import NamedTuple

from ..campaign.budget import LEAST_SHARE
from ..campaign.campaign import Interrupted
from ..campaign.options import RunOptions, find_python, survey_privacy
from ..campaign.preamble import preamble_for
from ..common.errors import MISSED, UsageError
from ..common.events import RUNNING, Observer, Status
from ..common.output import shown, test_file_stem, why_unwritable
from ..sandbox.privacy.project import privacy_of, public_source
from ..sandbox.process import POLL_SECONDS
from ..search.link import BUDGET_SPENT
from ..subject.locate import Target, parse_target
from ..upkeep import change_notices
from ..verify.counting import counting_of, is_omitted
from ..verify.fitting import why_uncollected
from ..verify.verification import unverified_message
from .choosing import changed_lines, chosen
from .orphans import orphans
from .owners_files import USUAL_HOMES, test_files
from .report import Failed, ModuleResult, RunObserver, RunResult
from .runners import LocalRunners, Pending, Runners
from .settled import survey
from .shared import Shared
from .turn import Job
from .untested import untested

USUAL_SECONDS = 2.5  # that the shortest turn takes, with a middling import
LAST_CALL_SECONDS = 1.5  # no module is begun with less left than this
FIRST_TURN_SHARE = 0.7  # of an equal share, where that is more than FIRST_TURN_SECONDS
FIRST_TURN_SECONDS = 20.0
# A shorter one grows only so far as others end early, or the last modules would get all the time.
SHORT_TURN_GROWTH = 1.5
SECOND_TURN_SECONDS = 10.0  # the least that pays for starting a module again
MAX_FURTHER_TURNS = 3  # each shares out all the time that is left, so little remains for more
ROUND_SECONDS = 60  # a budget that is advised is a multiple of this
TOGETHER_SHARE, TOGETHER_SECONDS = 0.06, 90.0  # for the last run, of all the files at once


class _Turn(NamedTuple):
    target: Target
    is_named: bool  # by the user, and not only as a member of a package
    is_second: bool = False


def generate(
    options: RunOptions,
    observer: RunObserver | None = None,
    interrupt: Event | None = None,
    began: float | None = None,
) -> RunResult:
    """Write a suite for each target. Setting `interrupt` ends the run with what it has."""
    return _Run(
        options, observer or RunObserver(), interrupt or Event(), began or monotonic()
    ).run()


class _Relay(Observer):
    """Passes everything on, but each distinct notice and warning only once."""

    def __init__(self, observer: Observer) -> None:
        self.warnings: list[str] = []
        self._notices: set[str] = set()
        self._observer = observer

    def status(self, status: Status) -> None:
        self._observer.status(status)

    def notice(self, text: str) -> None:
        if text not in self._notices:
            self._notices.add(text)
            self._observer.notice(text)

    def debug(self, text: str) -> None:
        self._observer.debug(text)

    def warning(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)
            self._observer.warning(text)


class _Run:
    def __init__(
        self, options: RunOptions, observer: RunObserver, interrupt: Event, began: float
    ) -> None:
        self._options, self._observer, self._interrupt = options, observer, interrupt
        self._relay = _Relay(observer)
        self._began, self._deadline = began, began + options.budget
        self._python = find_python(options.python, options.project)
        self._shared = Shared()
        self._queue: deque[_Turn] = deque()
        self._seen: set[tuple[str, str | None]] = set()
        self._results: dict[tuple[str, str | None], tuple[Target, ModuleResult]] = {}
        self._failures: list[Failed] = []
        self._unreached: list[str] = []
        self._failing: set[str] = set()  # labels
        self._untested: list[Target] = []
        self._members: list[Target] = []  # of the packages and folders that were named
        self._first_turn = float("inf")
        self._has_begun = False
        self._turns: Counter[tuple[str, str | None]] = Counter()  # further ones, so far

    def run(self) -> RunResult:
        options = self._options
        survey_privacy(options)
        if options.is_open_ended:
            self._relay.notice(
                f"The run ends when it is done, or at {options.budget / 60:g} minutes or "
                f"{options.model.max_llm_tokens:,} tokens. --budget and --max-llm-tokens set these."
            )
        if options.diff is not None:
            self._shared.changes = changed_lines(options.project, options.diff)
        for kept in privacy_of(options.project).stranded:
            self._relay.warning(
                f"{shown(Path(kept))} may be your real {Path(kept).stem}: tests from an earlier "
                "covsearch moved it aside, and were killed before they put it back."
            )
        preamble = preamble_for(options, self._relay.warning)
        for text in dict.fromkeys(options.targets):
            targets = [
                t._replace(preamble=preamble) for t in parse_target(text, str(options.project))
            ]
            self._enqueue(targets, is_named=len(targets) == 1)
        if reason := why_unwritable(options.output_folder):
            raise UsageError(
                f"Cannot write to {options.output}: {reason}.\nGive --output a writable folder."
            )
        if reason := why_uncollected(options.project, options.tests_home):
            self._relay.notice(
                f"A plain `pytest` will not run the tests in {options.output}: {reason}."
            )
        with suppress(Interrupted):
            if self._queue:
                self._learn()
                self._survey([turn.target for turn in self._queue])
                with closing(self._runners()) as runners:
                    self._work(runners)
                    while further := self._further_turns(runners.count):
                        self._queue.extend(further)
                        self._work(runners)
        for suites in self._shared.asked_ahead.values():  # of modules that got no turn
            suites.close()
        if len(self._results) > 1 and not self._interrupt.is_set():
            from .together import check_together

            where = options, self._python, self._shared, self._relay
            check_together(list(self._results.values()), *where, self._deadline)
        for failure in orphans(self._members, options, self._relay):
            self._fail(failure)
        return self._result()

    def _enqueue(self, targets: list[Target], is_named: bool) -> None:
        options = self._options

        self._members += targets * (not is_named)
        # What an earlier run did not reach comes first.
        counting = counting_of(options.project)
        targets = [t for t in targets if is_named or not (t.file and is_omitted(t.file, counting))]
        for target in sorted(chosen(targets, options, self._shared.changes), key=self._has_suite):
            key = (target.label, target.only)
            if key not in self._seen:
                self._seen.add(key)
                self._queue.append(_Turn(target, is_named))

    def _tick(self) -> None:
        if self._interrupt.is_set():
            raise Interrupted
        self._observer.status(Status("existing tests", RUNNING, self._deadline - monotonic()))

    def _survey(self, targets: Sequence[Target]) -> None:
        """Pass over those that need no turn, put failing ones first, and say if time is short."""
        if len(targets) < 2:
            return
        settled, failing = survey(targets, self._options, self._python, self._is_tight, self._tick)
        self._failing |= failing
        self._queue = deque(sorted(self._queue, key=lambda turn: turn.target.label not in failing))
        for turn in [turn for turn in self._queue if turn.target.label in settled]:
            self._queue.remove(turn)
            self._note(turn, settled[turn.target.label])
        if self._is_tight:
            needed = self._budget_for(len(self._queue))
            self._relay.notice(
                f"{self._options.budget:g} s may not reach all {len(self._queue)} modules. "
                f"--budget {needed} would; so would further runs, which begin with the rest."
            )

    @property
    def _is_tight(self) -> bool:
        return (
            len(self._queue) > 1
            and len(self._queue) * USUAL_SECONDS > self._options.jobs * self._left
        )

    def _budget_for(self, modules: int) -> int:
        seconds = modules * USUAL_SECONDS / self._options.jobs / (1 - TOGETHER_SHARE)
        return ROUND_SECONDS * ceil(seconds / ROUND_SECONDS)

    def _learn(self) -> None:
        options = self._options
        if options.samples:
            from .samples import read_samples

            self._shared.samples = read_samples(options.project / path for path in options.samples)
            self._relay.warning("Values from --samples will appear in the written tests.")
        if options.existing:
            from .existing import run_existing

            targets = [turn.target for turn in self._queue]
            where = options, self._python, targets, self._relay
            self._shared.existing = run_existing(*where, self._tick)
        elif homes := [n for n in USUAL_HOMES if any(test_files(options, [n]))]:
            self._relay.notice(
                f"The project has tests. With --existing {homes[0]}, covsearch would list the "
                "faults that they miss, and write only what catches those, using their fixtures."
            )

    def _runners(self) -> Runners:
        if self._options.scheduler is None:
            return LocalRunners(self._options.jobs, self._shared, self._relay, self._interrupt)
        from .cluster import ClusterRunners

        return ClusterRunners(self._options, self._shared, self._relay, self._deadline)

    @property
    def _left(self) -> float:
        reserve = min(TOGETHER_SHARE * self._options.budget, TOGETHER_SECONDS)
        return self._deadline - monotonic() - reserve * (len(self._seen) > 1)

    def _work(self, runners: Runners) -> None:
        running: list[tuple[_Turn, Pending]] = []
        while self._queue or running:
            if self._interrupt.is_set():
                self._queue.clear()
                running = running if self._options.scheduler is None else []
            busy = {turn.target.label for turn, _ in running}
            if (
                self._queue
                and len(running) < runners.count
                and self._queue[0].target.label not in busy
            ):
                turn = self._queue.popleft()
                if job := self._job(turn, runners.count, len(running)):
                    self._ask_ahead([turn, *islice(self._queue, self._options.model.llm_jobs)])
                    running.append((turn, runners.start(job, not running and not self._queue)))
            elif not any(pending.done() for _, pending in running):
                sleep(POLL_SECONDS)
            finished = [each for each in running if each[1].done()]
            runners.relay()
            for turn, pending in finished:
                running.remove((turn, pending))
                with suppress(Interrupted):
                    self._note(turn, pending.result())

    def _ask_ahead(self, turns: Sequence[_Turn]) -> None:
        """The model writes the suites of the next modules while the first of these is searched."""
        options, asked = self._options, self._shared.asked_ahead
        is_live = options.model.model and options.model.whole_tokens and not options.scheduler
        if not is_live or options.existing or options.diff is not None:
            return
        from ..llm_seed.briefing import Briefing  # slow, and only a run with a model needs them
        from ..llm_seed.suites import Suites

        for target in (turn.target for turn in turns[1:] if not turn.is_second):
            paths = (
                Path(root, *target.module.split(".")).with_suffix(".py") for root in target.roots
            )
            file = Path(target.file) if target.file else next(filter(Path.is_file, paths), None)
            if file and target.label not in asked and not self._has_suite(target):
                with suppress(OSError, SyntaxError, ValueError, IndexError):  # its turn will say
                    root = file.parents[target.module.count(".") + (file.stem == "__init__")]
                    places = root, options.project, options.tests_home
                    briefing = Briefing(target.module, public_source(file), *places)
                    suites = Suites(options.model, briefing, self._deadline, options.state_folder)
                    asked[target.label] = suites
                    suites.ask_for_suite(target.only)

    def _has_suite(self, target: Target) -> bool:
        return (self._options.output_folder / f"{test_file_stem(target.label)}.py").exists()

    def _job(self, turn: _Turn, runners: int, running: int) -> Job | None:
        options, left, waiting = self._options, self._left, len(self._queue) + 1
        if self._has_begun and left < LAST_CALL_SECONDS:
            if not turn.is_second:
                self._pass_over(turn)
            return None
        seconds = left * min(1.0, runners / (waiting + running))
        if waiting + running > runners and not turn.is_second:
            short = min(FIRST_TURN_SECONDS, SHORT_TURN_GROWTH * seconds)
            fair = max(FIRST_TURN_SHARE * seconds, short)
            self._first_turn = min(self._first_turn, fair)
        seconds = seconds if turn.is_second else min(seconds, self._first_turn)
        options = replace(
            options,
            jobs=max(1, options.jobs // (waiting + running)),
            update=options.update and not turn.is_second,
        )
        began, self._has_begun = None if self._has_begun else self._began, True
        seconds = min(max(seconds, LEAST_SHARE), left)
        return Job(options, turn.target, seconds, began, max(left - seconds, 0))

    def _pass_over(self, turn: _Turn) -> None:
        module = turn.target.module
        self._unreached.append(module)
        self._untested.append(turn.target)
        reason = f"The budget was spent before {module}.\nRaise --budget."
        if turn.target.label in self._failing:
            self._fail(Failed(module, f"Tests of {module} fail. {reason}", MISSED))
        else:
            self._failures.append(Failed(module, reason, MISSED * turn.is_named))

    def _note(self, turn: _Turn, outcome: ModuleResult | Failed | list[Target]) -> None:
        key = (turn.target.label, turn.target.only)
        if isinstance(outcome, list):
            self._seen.discard(key)  # its `__init__` has the same name
            self._has_begun = bool(self._results)
            self._enqueue(outcome, is_named=False)
            self._survey([turn.target for turn in self._queue if turn.target in outcome])
        elif not isinstance(outcome, Failed):
            is_news = outcome.changed or not turn.is_second
            if turn.is_second:
                outcome.follow(self._results[key][1])
            self._results[key] = turn.target, outcome
            if self._options.max_executions is None:  # which finishes first depends on the clock
                self._shared.lessons.learn(outcome.module, outcome.suite.written.values())
                if outcome.llm.get("tests_kept"):
                    self._shared.lessons.learn_set_up(outcome.module, outcome.suite.text)
            if is_news:
                self._observer.finished(outcome, is_alone=len(self._seen) == 1)
            if outcome.file and outcome.upkeep.changes:
                reason = change_notices.failing(outcome.upkeep.changes, shown(outcome.file))
                self._fail(Failed(outcome.module, reason, MISSED))
            elif outcome.unverified and not turn.is_second:
                self._note_unverified(outcome)
        elif not turn.is_second:
            counts = turn.is_named or outcome.is_always_fatal
            self._untested.append(turn.target)
            self._fail(outcome._replace(status=outcome.status * counts))

    def _note_unverified(self, result: ModuleResult) -> None:
        said = unverified_message(result.unverified, self._options.accepts_unverified)
        if self._options.accepts_unverified:
            self._relay.warning(said)
        else:
            self._fail(Failed(result.module, said, MISSED))

    def _fail(self, failure: Failed) -> None:
        self._failures.append(failure)
        self._observer.failed(failure.module, failure.reason)

    def _further_turns(self, runners: int) -> list[_Turn]:
        """As many as there is time for. One that has stalled gets one, if its first was a share."""
        unfinished = {
            key: result
            for key, (_, result) in self._results.items()
            if result.stop_reason == BUDGET_SPENT and not result.upkeep.changes
            if result.is_yielding or (len(self._seen) > 1 and not self._turns[key])
            if self._turns[key] < MAX_FURTHER_TURNS and result.promise
        }
        room = runners * int(max(self._left, 0) / SECOND_TURN_SECONDS)
        keys = sorted(unfinished, key=lambda key: -unfinished[key].promise)[:room]
        self._turns.update(keys)
        return [_Turn(self._results[key][0], False, is_second=True) for key in keys]

    def _result(self) -> RunResult:
        return RunResult(
            self._options.seed,
            sorted((result for _, result in self._results.values()), key=lambda each: each.module),
            self._failures,
            self._relay.warnings,
            self._interrupt.is_set(),
            monotonic() - self._began,
            self._unreached,
            untested(self._untested, self._shared.changes, counting_of(self._options.project)),
            max(
                self._budget_for(len(self._seen)),
                ROUND_SECONDS * ceil(2 * self._options.budget / ROUND_SECONDS),
            ),
            self._options.mocks,
            self._options.model.enabled,
        )
