"""Have a worker turn the archive into drafts, around any test that kills it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from time import monotonic

from ..common.events import Observer
from ..sandbox.channel import Error
from ..sandbox.process import Process
from ..search.link import Departed, Finding
from ..subject.locate import LoadError
from ..suite.score import Score
from ..testcase.draft import Draft
from ..worker.messages import Brief as Brief
from ..worker.messages import Drafted, Ended, Ready, Suite
from .pool import Pool

MAX_ATTEMPTS = 8  # each death costs a fresh start, and the drafts so far are the fallback
RETRY_SECONDS = 0.3  # the least in which drafts can be made at all
OVERRUN_SECONDS = 1.0  # past its deadline, a finisher is stopped and its drafts so far are used


@dataclass
class Finished:
    drafts: list[Draft] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    departed: list[Departed] = field(default_factory=list)
    score: Score | None = None
    is_whole: bool = False
    drafted_at: float | None = None  # when there was first a whole suite, by the monotonic clock
    by_discovery: dict[int, Draft] = field(default_factory=dict)


class Finisher:
    def __init__(self, pool: Pool, observer: Observer, tick: Callable[[], bool]) -> None:
        """`tick` says whether to stop as soon as there is a whole suite."""
        self.errors: list[str] = []
        self._pool = pool
        self._observer = observer
        self._tick = tick

    def finish(self, brief: Brief, limit: float) -> Finished:
        """`limit` is how long a new worker may take to import the target."""
        began = monotonic()
        skip: list[int] = []
        best = Finished()
        for _ in range(MAX_ATTEMPTS):
            process = self._worker(limit)
            if process is None:
                break
            seconds = max(began + brief.seconds - monotonic(), RETRY_SECONDS)
            in_all = max(began + brief.all_seconds - monotonic(), seconds)
            process.post(replace(brief, seconds=seconds, all_seconds=in_all, skip=skip))
            finished, culprit = self._collect(process, monotonic() + in_all)
            best = max(finished, best, key=lambda each: (each.is_whole, len(each.drafts)))
            if finished.is_whole or culprit is None or culprit in skip:
                break
            self._observer.debug(f"finishing died on discovery {culprit}")
            skip.append(culprit)
        return best

    def _worker(self, limit: float) -> Process | None:
        if self._pool.processes and not self._pool.processes[0].has_ended:
            return self._pool.processes[0]
        self._pool.close()
        process = self._pool.start()
        try:
            ready = isinstance(self._pool.greeting(process, limit, self._tick), Ready)
        except LoadError:
            return None
        return process if ready else None

    def _collect(self, process: Process, deadline: float) -> tuple[Finished, int | None]:
        """What was made, and the index of the discovery that ended the attempt, if one did."""
        finished = Finished()

        def is_enough() -> bool:
            return self._tick() and finished.is_whole

        for message in process.listen(deadline + OVERRUN_SECONDS, until=is_enough):
            match message:
                case Drafted(draft, discovery):
                    finished.drafts.append(draft)
                    finished.by_discovery[discovery] = draft
                case Suite(drafts, score):
                    finished.drafted_at = finished.drafted_at or monotonic()
                    finished.drafts, finished.score, finished.is_whole = drafts, score, True
                case Departed():
                    finished.departed.append(message)
                case Finding():
                    finished.findings.append(message)
                case Error(traceback):
                    self.errors.append(traceback)
                case Ended(death=death, starting=starting):
                    self._observer.debug(death and f"the finisher {death}")
                    return finished, starting
        self._observer.debug(f"finishing was cut short with {len(finished.drafts)} drafts")
        return finished, -1 if process.has_ended else None
