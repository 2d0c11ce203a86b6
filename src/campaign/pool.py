"""The worker processes of one module: starting them, and saying why one would not start."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from time import monotonic
from typing import NamedTuple

from ..common.errors import EngineError, UsageError
from ..common.events import Observer
from ..instrument.goals import Goals
from ..sandbox.channel import Message
from ..sandbox.forks import describe_exit
from ..sandbox.process import SHARED_MEMORY, Process
from ..subject.import_errors import last_place, was_instrumenting
from ..subject.locate import LoadError, Target, decode_target
from ..testcase.isolation import Isolation
from ..verify.opening import with_entry

SEARCH_HASH_SEED = 0  # fixed, so that a run can be repeated
POLL_SECONDS = 0.05  # how soon Ctrl-C, a deadline or a model's reply is noticed
MAX_ENTRIES = 8  # into an import cycle; each that is tried costs a process and an import
_PYTHON_REMEDY = "Point --python at the project's interpreter, Python 3.10 or later."


class Loaded(NamedTuple):
    """What a worker learned by importing the target."""

    path: str
    root: str
    source: str
    goals: Goals
    covered_at_import: int
    names: list[str]
    import_seconds: float
    refusals: list[str]
    layers: list[str]
    kernel_enforced: bool
    changes: list[str]  # the paths that the import writes to outside the sandbox
    isolation: Isolation
    objectives: Sequence[int] = ()  # their goals


class _Died(LoadError):
    """The worker's process ended during the import."""


class Pool:
    """Once `load` has returned, `target` says how the module was really imported."""

    def __init__(self, python: str, project: str, target: Target, observer: Observer) -> None:
        self.python = python
        self.target = target
        self.processes: list[Process] = []
        self._project = project
        self._observer = observer
        self._in_memory = True

    def start(self, with_probes: bool = True) -> Process:
        try:
            process = Process(
                *(self.python, "worker.main", self._project),
                hash_seed=SEARCH_HASH_SEED,
                in_memory=self._in_memory,
            )
        except OSError as error:
            raise UsageError(f"Cannot start {self.python}: {error}.\n{_PYTHON_REMEDY}") from error
        self.processes.append(process)
        where = {"project": self._project, "scratch": process.scratch}
        process.channel.post("load", target=self.target, with_probes=with_probes, **where)
        return process

    def discard(self, process: Process) -> None:
        self.processes.remove(process)
        process.close()

    def close(self) -> None:
        while self.processes:
            self.discard(self.processes[-1])

    def load(self, limit: float, tick: Callable[[], None]) -> Loaded | list[Target]:
        """Wait for the first worker. A package gives its modules instead."""
        message = self._answer(self.processes[0], limit, tick)
        if self._in_memory and any(SHARED_MEMORY in text for text in message.get("refusals", ())):
            # A worker gets a private /dev/shm, for its locks, only if its scratch is elsewhere.
            self._in_memory = False
            self.close()
            message = self._answer(self.start(), limit, tick)
        if message.get("entries"):
            message = self._enter_cycle(message, limit, tick)
        if message["kind"] == "package":
            return [decode_target(member) for member in message["members"]]
        if message["kind"] == "unloadable":
            self._observer.debug(message["traceback"])
            if message.get("may_be_ours"):
                self._rule_out_probes(message, limit, tick)
            raise LoadError(message["reason"])
        if message["kind"] != "ready":
            raise EngineError(message.get("traceback", message["kind"]))
        self._settle(message)
        goals, covered = Goals.from_data(message["goals"]), int(message["covered"], 16)
        fields = {**message, "goals": goals, "covered_at_import": covered}
        fields["isolation"] = Isolation.from_data(message["isolation"])
        return Loaded(*(fields[name] for name in Loaded._fields))

    def _settle(self, ready: Message) -> None:
        module = str(ready["module"])
        roots, needed = (tuple(map(str, ready[name])) for name in ("roots", "needed"))
        self.target = self.target._replace(module=module, roots=roots, needed=needed)
        if ready["has_cycle"]:  # or a test file's sorted imports could enter it from another end
            self.target = with_entry(self.target, module)

    def _answer(self, process: Process, limit: float, tick: Callable[[], None]) -> Message:
        try:
            return self.greeting(process, limit, tick)
        except _Died as death:
            return {
                "kind": "unloadable",
                "reason": str(death),
                "traceback": "",
                "may_be_ours": True,
            }

    def _enter_cycle(self, failure: Message, limit: float, tick: Callable[[], None]) -> Message:
        """Import each other module of the cycle first, in a new process, until that works."""
        target, entries = self.target, list(map(str, failure["entries"]))
        for entry in entries:
            self.close()
            self.target = with_entry(target, entry)
            message = self._answer(self.start(), limit, tick)
            if message["kind"] != "unloadable":
                return message
            if not message.get("entries"):  # it got past the cycle, to the real obstacle
                failure = message
            more = [str(name) for name in message.get("entries", ()) if name not in entries]
            entries += more[: max(MAX_ENTRIES - len(entries), 0)]
        self.target = target
        return failure

    def _rule_out_probes(self, failure: Message, limit: float, tick: Callable[[], None]) -> None:
        self.close()
        with suppress(LoadError):
            if self.greeting(self.start(with_probes=False), limit, tick)["kind"] == "imported":
                cause = failure.get("cause") or "its process ended"
                raise EngineError(
                    f"{failure['traceback']}\n{self.target.module} can be imported as it is, "
                    f"but not with covsearch's probes in it ({cause})"
                )

    def greeting(self, process: Process, limit: float, tick: Callable[[], object]) -> Message:
        is_python = False
        deadline = process.started + limit
        while True:
            message = process.channel.receive(POLL_SECONDS)
            if message and message["kind"] != "hello":
                return message
            is_python |= message is not None
            if message is None and (process.channel.ended or monotonic() > deadline):
                raise self._failure(process, is_python, limit)
            tick()

    def _failure(self, process: Process, is_python: bool, limit: float) -> Exception:
        died = process.channel.ended
        how = describe_exit(process.kill())
        name, output = self.target.module, process.output()
        self._observer.debug(output)
        if not is_python:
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
