"""Runs modules side by side on this machine, and brings what they say back to one thread."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from queue import SimpleQueue
from threading import Event
from typing import TYPE_CHECKING, Any, Protocol

from ..common.events import Observer, Status
from ..sandbox.hosts import Hosts
from .shared import Shared
from .turn import Job, take_turn

if TYPE_CHECKING:
    from ..subject.locate import Target
    from .report import Failed, ModuleResult


class Pending(Protocol):
    def done(self) -> bool: ...

    def result(self) -> ModuleResult | Failed | list[Target]: ...


class Runners(Protocol):
    @property
    def count(self) -> int: ...

    def start(self, job: Job, is_alone: bool) -> Pending: ...

    def relay(self) -> None:
        """Tell the observer what has been said since the last call."""

    def close(self) -> None: ...


class _Mailbox(Observer):
    def __init__(self, observer: Observer) -> None:
        self.calls: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self.latest: Status | None = None
        self._observer = observer

    def status(self, status: Status) -> None:
        self.latest = status

    def notice(self, text: str) -> None:
        self.calls.put(partial(self._observer.notice, text))

    def warning(self, text: str) -> None:
        self.calls.put(partial(self._observer.warning, text))

    def debug(self, text: str) -> None:
        self.calls.put(partial(self._observer.debug, text))


class LocalRunners:
    """The threads only supervise, so one interpreter is enough for them all."""

    def __init__(self, count: int, shared: Shared, observer: Observer, interrupt: Event) -> None:
        self.count = count
        self._shared, self._observer, self._interrupt = shared, observer, interrupt
        self._mailbox = _Mailbox(observer)
        self._threads = ThreadPoolExecutor(count)
        self._hosts = Hosts(count)
        self._futures: list[Future[Any]] = []

    def start(self, job: Job, is_alone: bool) -> Pending:
        hosts = None if is_alone else self._hosts
        if is_alone or self.count == 1:
            done: Future[Any] = Future()
            done.set_result(take_turn(job, self._shared, self._observer, self._interrupt, hosts))
            return done
        arguments = job, self._shared, self._mailbox, self._interrupt, hosts
        future = self._threads.submit(take_turn, *arguments)
        self._futures = [each for each in (*self._futures, future) if not each.done()]
        return future

    def relay(self) -> None:
        while not self._mailbox.calls.empty():
            self._mailbox.calls.get()()
        if status := self._mailbox.latest:
            self._mailbox.latest = None
            self._observer.status(status)

    def close(self) -> None:
        if not all(future.done() for future in self._futures):  # an error is on its way up
            self._interrupt.set()
        self._hosts.close()
        self._threads.shutdown()
