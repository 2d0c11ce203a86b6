"""The worker processes of one module: starting them, and saying why one would not start."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from time import monotonic
from typing import NamedTuple

from .events import Observer
from .instrument.goals import Goals
from .options import UsageError
from .sandbox.channel import Message
from .sandbox.forks import describe_exit
from .sandbox.process import SHARED_MEMORY, Process
from .subject.locate import LoadError, Target, decode_target
from .testcase.isolation import Isolation

SEARCH_HASH_SEED = 0  # fixed, so that a run can be repeated
POLL_SECONDS = 0.05  # how soon Ctrl-C, a deadline or a model's reply is noticed
_PYTHON_REMEDY = "Point --python at the project's interpreter, Python 3.10 or later."


class EngineError(Exception):
    """covsearch itself failed. The message is a worker's traceback."""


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


class Pool:
    def __init__(self, python: str, project: str, target: Target, observer: Observer) -> None:
        self.python = python
        self.target = target
        self.processes: list[Process] = []
        self._project = project
        self._observer = observer
        self._in_memory = True

    def start(self) -> Process:
        try:
            process = Process(
                *(self.python, "worker", self._project),
                hash_seed=SEARCH_HASH_SEED,
                in_memory=self._in_memory,
            )
        except OSError as error:
            raise UsageError(f"Cannot start {self.python}: {error}.\n{_PYTHON_REMEDY}") from error
        self.processes.append(process)
        process.channel.post(
            "load", target=self.target, project=self._project, scratch=process.scratch
        )
        return process

    def discard(self, process: Process) -> None:
        self.processes.remove(process)
        process.close()

    def close(self) -> None:
        while self.processes:
            self.discard(self.processes[-1])

    def load(self, limit: float, tick: Callable[[], None]) -> Loaded | list[Target]:
        """Wait for the first worker. A package gives its modules instead."""
        message = self.greeting(self.processes[0], limit, tick)
        if self._in_memory and any(SHARED_MEMORY in text for text in message.get("refusals", ())):
            # A worker gets a private /dev/shm, for its locks, only if its scratch is elsewhere.
            self._in_memory = False
            self.close()
            message = self.greeting(self.start(), limit, tick)
        if message["kind"] == "package":
            return [decode_target(member) for member in message["members"]]
        if message["kind"] == "unloadable":
            self._observer.debug(message["traceback"])
            raise LoadError(message["reason"])
        if message["kind"] != "ready":
            raise EngineError(message.get("traceback", message["kind"]))
        goals, covered = Goals.from_data(message["goals"]), int(message["covered"], 16)
        fields = {**message, "goals": goals, "covered_at_import": covered}
        fields["isolation"] = Isolation.from_data(message["isolation"])
        return Loaded(*(fields[name] for name in Loaded._fields))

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
        if died:
            return LoadError(
                f"Python {how} while importing {name}.\n"
                'Move code that exits or crashes under `if __name__ == "__main__":`.'
            )
        return LoadError(
            f"Importing {name} did not finish in {limit:.0f} s.\n"
            'Move code that waits or loops under `if __name__ == "__main__":`, or raise --budget.'
        )
