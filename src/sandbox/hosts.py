"""The supervisor's side of hosts: confined processes that serve one module after another."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from threading import Lock
from time import monotonic

from . import seccomp
from .hosting import Exited, Leave, Left
from .process import Process

# Elsewhere a guest's own forks would outlive it.
CAN_HOST = seccomp.SUPPORTED
IDLE_PER_JOB = 6  # a worker, four verifiers, and one for a module that needs another kind


class Guest(Process):
    """A process that is a fork of a host. Closing it leaves the host for the next module."""

    _also_says = Left | Exited
    on_leaving: Callable[[Guest], None]
    is_reused = False
    _leaving = False  # while it is, messages are those of the guest before
    _status: int | None = None

    def arrived(self) -> Iterator[object]:
        for message in super().arrived():
            if isinstance(message, Exited):
                self._status = message.status
            elif isinstance(message, Left):
                self._leaving = False
            elif not self._leaving:
                yield message

    def kill(self) -> int:
        status = super().kill()
        return status if self._status is None else self._status

    def close(self) -> None:
        if self.has_ended or self._leaving or self._popen.returncode is not None:
            return self.end_host()
        self.post(Leave())
        self._leaving = True
        return self.on_leaving(self)

    def end_host(self) -> None:
        super().close()

    def reuse(self) -> None:
        self.started, self.is_reused = monotonic(), True
        self._log.seek(0)
        self._log.truncate()


class Hosts:
    """The idle hosts of one run. Its modules' threads share it."""

    def __init__(self, jobs: int) -> None:
        self.libraries: dict[str, tuple[str, ...]] = {}  # that importing each package loads
        self._idle: list[tuple[Hashable, Guest]] = []  # the latest last
        self._room = IDLE_PER_JOB * jobs
        self._lock = Lock()

    def guest(self, kind: Hashable, start: Callable[[], Guest]) -> Guest:
        """Hosts of one `kind` must have been started in the same way."""
        with self._lock:
            found = next((each for each in reversed(self._idle) if each[0] == kind), None)
            if found:
                self._idle.remove(found)
        if found:
            found[1].reuse()
            return found[1]
        guest = start()
        guest.on_leaving = lambda idle: self._keep([(kind, idle)])
        return guest

    def close(self) -> None:
        self._room = 0
        self._keep([])

    def _keep(self, hosts: list[tuple[Hashable, Guest]]) -> None:
        with self._lock:
            self._idle += hosts
            surplus = [self._idle.pop(0) for _ in range(len(self._idle) - self._room)]
        for _, each in surplus:
            each.end_host()
