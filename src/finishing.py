"""Have a worker turn the archive into drafts, around any test that kills it."""

from __future__ import annotations

from collections.abc import Callable
from time import monotonic

from . import messages
from .events import Observer
from .pool import POLL_SECONDS, Pool
from .sandbox.process import Process
from .search.link import Discovery
from .subject.locate import LoadError
from .testcase.codec import decode_draft
from .testcase.draft import Draft

MAX_ATTEMPTS = 8  # each death costs a fresh start, and the drafts so far are the fallback
RETRY_SECONDS = 0.3  # the least in which drafts can be made at all
OVERRUN_SECONDS = 1.0  # past its deadline, a finisher is stopped and its drafts so far are used


class Finisher:
    def __init__(self, pool: Pool, observer: Observer, tick: Callable[[], None]) -> None:
        self.errors: list[str] = []
        self._pool = pool
        self._observer = observer
        self._tick = tick

    def finish(self, discoveries: list[Discovery], seconds: float, limit: float) -> list[Draft]:
        """`limit` is how long a new worker may take to import the target."""
        deadline = monotonic() + seconds
        encoded = [messages.encode_discovery(discovery) for discovery in discoveries]
        skip: list[int] = []
        best: list[Draft] = []
        for _ in range(MAX_ATTEMPTS):
            process = self._worker(limit)
            if process is None:
                break
            seconds = max(deadline - monotonic(), RETRY_SECONDS)
            process.channel.post("finish", discoveries=encoded, seconds=seconds, skip=skip)
            drafts, culprit = self._collect(process, monotonic() + seconds + OVERRUN_SECONDS)
            best = max(drafts, best, key=len)
            if culprit is None or culprit in skip:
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

    def _collect(self, process: Process, deadline: float) -> tuple[list[Draft], int | None]:
        """The drafts, and the index of the discovery that ended the attempt, if one did."""
        drafts: list[Draft] = []
        while monotonic() < deadline:
            self._tick()
            message = process.channel.receive(POLL_SECONDS)
            if message is None:
                if process.channel.ended:
                    return drafts, -1
            elif message["kind"] == "draft":
                drafts.append(decode_draft(message["draft"]))
            elif message["kind"] == "suite":
                return [decode_draft(data) for data in message["drafts"]], None
            elif message["kind"] == "error":
                self.errors.append(str(message["traceback"]))
            elif message["kind"] == "ended":
                return drafts, int(message["starting"])
        self._observer.debug(f"finishing overran with {len(drafts)} drafts")
        return drafts, None
