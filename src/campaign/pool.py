"""The worker processes of one module: starting them, and saying why one would not start."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from ..common.errors import EngineError, UsageError
from ..common.events import Observer
from ..sandbox.channel import Error
from ..sandbox.forks import describe_exit
from ..sandbox.hosts import Guest, Hosts
from ..sandbox.process import SHARED_MEMORY, Process
from ..subject.import_errors import last_place, was_instrumenting
from ..subject.locate import LoadError, Target
from ..verify.opening import with_arguments, with_entry
from ..worker.messages import WORKER_SAYS, Imported, Load, Package, Ready, Unloadable
from ..worker.messages import Loaded as Loaded

SEARCH_HASH_SEED = 0  # fixed, so that a run can be repeated
MAX_ENTRIES = 8  # into an import cycle; each that is tried costs a process and an import
_PYTHON_REMEDY = "Point --python at the project's interpreter, Python 3.10 or later."
_Process = TypeVar("_Process", bound=Process)


class _Died(LoadError):
    """The worker's process ended during the import."""


class Pool:
    """Once `load` has returned, `target` says how the module was really imported."""

    def __init__(
        self,
        python: str,
        project: str,
        target: Target,
        observer: Observer,
        hosts: Hosts | None = None,
    ) -> None:
        self.python = python
        self.target = target
        self.processes: list[Process] = []
        self._project = project
        self._observer = observer
        self._in_memory = True
        self._hosts = hosts

    def start(self, with_probes: bool = True) -> Process:
        where = self.python, "worker.main", self._project, WORKER_SAYS
        order = Load(self.target, self._project, with_probes)

        def begin(kind: type[_Process]) -> _Process:
            return kind(*where, hash_seed=SEARCH_HASH_SEED, in_memory=self._in_memory)

        process: Process
        try:
            if self._hosts:
                known = {} if self.target.preamble else self._hosts.libraries
                order = order._replace(libraries=known.get(self._package, ()))
                process = self._hosts.guest((where, order.libraries), lambda: begin(Guest))
            else:
                process = begin(Process)
        except OSError as error:
            raise UsageError(f"Cannot start {self.python}: {error}.\n{_PYTHON_REMEDY}") from error
        self.processes.append(process)
        process.post(order)
        return process

    @property
    def _package(self) -> str:
        return self.target.module.rpartition(".")[0]

    def discard(self, process: Process) -> None:
        self.processes.remove(process)
        process.close()

    def close(self) -> None:
        while self.processes:
            self.discard(self.processes[-1])

    def load(self, limit: float, tick: Callable[[], None]) -> Loaded | list[Target]:
        """Wait for the first worker. A package gives its modules instead."""
        message = self._answer(self.processes[0], limit, tick)
        hosts, self._hosts = self._hosts, None  # whatever follows is rare, and has no host
        if hosts and isinstance(message, Ready):
            hosts.libraries.setdefault(self._package, tuple(message.libraries))
        elif hosts and not isinstance(message, Package):  # the host may be to blame
            self.close()
            message = self._answer(self.start(), limit, tick)
        answer = message.loaded if isinstance(message, Ready) else message
        refusals = answer.refusals if isinstance(answer, Loaded | Unloadable) else ()
        if self._in_memory and any(SHARED_MEMORY in text for text in refusals):
            # A worker gets a private /dev/shm, for its locks, only if its scratch is elsewhere.
            self._in_memory = False
            self.close()
            message = self._answer(self.start(), limit, tick)
        if isinstance(message, Unloadable) and message.arguments:
            self.close()
            self.target = with_arguments(self.target, message.arguments)
            message = self._answer(self.start(), limit, tick)
        if isinstance(message, Unloadable) and message.entries:
            message = self._enter_cycle(message, limit, tick)
        if isinstance(message, Package):
            return message.members
        if isinstance(message, Unloadable):
            self._observer.debug(message.traceback)
            if message.may_be_ours:
                self._rule_out_probes(message, limit, tick)
            raise LoadError(message.reason)
        if not isinstance(message, Ready):
            raise EngineError(message.traceback if isinstance(message, Error) else repr(message))
        loaded, module, roots, needed, has_cycle, _ = message
        self.target = self.target._replace(module=module, roots=roots, needed=needed)
        if loaded.reads_arguments:
            self.target = with_arguments(self.target, [])
        if has_cycle:  # or a test file's sorted imports could enter it from another end
            self.target = with_entry(self.target, module)
        return loaded

    def _answer(self, process: Process, limit: float, tick: Callable[[], None]) -> object:
        try:
            return self.greeting(process, limit, tick)
        except _Died as death:
            return Unloadable(str(death), may_be_ours=True)

    def _enter_cycle(self, failure: Unloadable, limit: float, tick: Callable[[], None]) -> object:
        """Import each other module of the cycle first, in a new process, until that works."""
        target, entries = self.target, list(failure.entries)
        for entry in entries:
            self.close()
            self.target = with_entry(target, entry)
            message = self._answer(self.start(), limit, tick)
            if not isinstance(message, Unloadable):
                return message
            if not message.entries:  # it got past the cycle, to the real obstacle
                failure = message
            more = [name for name in message.entries if name not in entries]
            entries += more[: max(MAX_ENTRIES - len(entries), 0)]
        self.target = target
        return failure

    def _rule_out_probes(self, failure: Unloadable, limit: float, tick: Callable[[], None]) -> None:
        self.close()
        with suppress(LoadError):
            if isinstance(self.greeting(self.start(with_probes=False), limit, tick), Imported):
                cause = failure.cause or "its process ended"
                raise EngineError(
                    f"{failure.traceback}\n{self.target.module} can be imported as it is, "
                    f"but not with covsearch's probes in it ({cause})"
                )

    def greeting(self, process: Process, limit: float, tick: Callable[[], object]) -> object:
        for message in process.listen(process.started + limit, tick):
            return message
        raise self._failure(process, limit)

    def _failure(self, process: Process, limit: float) -> Exception:
        died = process.has_ended
        how = describe_exit(process.kill())
        name, output = self.target.module, process.output()
        self._observer.debug(output)
        if process.version is None:
            said = output.splitlines()[-1][:200] if output else "it is not Python"
            return UsageError(f"{self.python} cannot run a worker: {said}.\n{_PYTHON_REMEDY}")
        place = last_place(output, self.target, self._project)
        if died:
            return _Died(
                f"Python {how} while importing {name}{place}.\n"
                'Move code that exits or crashes under `if __name__ == "__main__":`.'
            )
        if was_instrumenting(output):
            return LoadError(
                f"covsearch needs more than {limit:.0f} s to put its probes in {name}.\n"
                "Raise --budget, or leave it out with --exclude."
            )
        return LoadError(
            f"Importing {name} did not finish in {limit:.0f} s{place}.\n"
            'Move code that waits or loops under `if __name__ == "__main__":`, or raise --budget.'
        )
