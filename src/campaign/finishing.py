"""Have a worker turn the archive into drafts, around any test that kills it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from time import monotonic

from ..common.events import Observer
from ..sandbox.process import Process
from ..search.link import Discovery, Finding
from ..subject.locate import LoadError
from ..suite.score import Score
from ..testcase.codec import decode_draft
from ..testcase.draft import Draft
from ..worker import messages
from .pool import POLL_SECONDS, Pool

MAX_ATTEMPTS = 8  # each death costs a fresh start, and the drafts so far are the fallback
RETRY_SECONDS = 0.3  # the least in which drafts can be made at all
OVERRUN_SECONDS = 1.0  # past its deadline, a finisher is stopped and its drafts so far are used


@dataclass(frozen=True)
class Brief:
    discoveries: list[Discovery]
    findings: Sequence[Finding] = ()
    seconds: float = 0.0  # for the drafts
    all_seconds: float = 0.0  # for those, then findings, then mutants
    mutate: bool = False
    lines: list[int] | None = None  # the only ones to plant mutants on
    separately: bool = False  # a test for each discovery, however alike they are

    def within(self, seconds: float) -> Brief:
        return replace(self, seconds=seconds, all_seconds=seconds)


@dataclass
class Finished:
    drafts: list[Draft] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    score: Score | None = None
    is_whole: bool = False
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
        order = {
            "discoveries": list(map(messages.encode_discovery, brief.discoveries)),
            "findings": list(map(messages.encode_finding, brief.findings)),
            "mutate": brief.mutate,
            "lines": brief.lines,
            "separately": brief.separately,
        }
        skip: list[int] = []
        best = Finished()
        for _ in range(MAX_ATTEMPTS):
            process = self._worker(limit)
            if process is None:
                break
            seconds = max(began + brief.seconds - monotonic(), RETRY_SECONDS)
            in_all = max(began + brief.all_seconds - monotonic(), seconds)
            process.channel.post("finish", seconds=seconds, all_seconds=in_all, skip=skip, **order)
            finished, culprit = self._collect(process, monotonic() + in_all)
            best = max(finished, best, key=lambda each: (each.is_whole, len(each.drafts)))
            if finished.is_whole or culprit is None or culprit in skip:
                break
            self._observer.debug(f"finishing died on discovery {culprit}")
            skip.append(culprit)
        return best

    def _worker(self, limit: float) -> Process | None:
        if self._pool.processes and not self._pool.processes[0].channel.ended:
            return self._pool.processes[0]
        self._pool.close()
        process = self._pool.start()
        try:
            ready = self._pool.greeting(process, limit, self._tick)["kind"] == "ready"
        except LoadError:
            return None
        return process if ready else None

    def _collect(self, process: Process, deadline: float) -> tuple[Finished, int | None]:
        """What was made, and the index of the discovery that ended the attempt, if one did."""
        finished = Finished()
        while monotonic() < deadline + OVERRUN_SECONDS:
            if self._tick() and finished.is_whole:
                return finished, None
            message = process.channel.receive(POLL_SECONDS)
            if message is None:
                if process.channel.ended:
                    return finished, -1
            elif message["kind"] == "draft":
                finished.drafts.append(decode_draft(message["draft"]))
                finished.by_discovery[message["discovery"]] = finished.drafts[-1]
            elif message["kind"] == "suite":
                finished.drafts, finished.is_whole = (
                    list(map(decode_draft, message["drafts"])),
                    True,
                )
                finished.score = message["score"] and Score(*message["score"])
            elif message["kind"] == "finding":
                finished.findings.append(messages.decode_finding(message["finding"]))
            elif message["kind"] == "error":
                self.errors.append(str(message["traceback"]))
            elif message["kind"] == "ended":
                self._observer.debug(message["death"] and f"the finisher {message['death']}")
                return finished, int(message["starting"])
        self._observer.debug(f"finishing overran with {len(finished.drafts)} drafts")
        return finished, None
