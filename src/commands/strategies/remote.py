"""The supervisor's side of the lab and of the verifier."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from time import monotonic
from typing import Any

from ...campaign.pool import POLL_SECONDS, SEARCH_HASH_SEED
from ...common.errors import EngineError, UsageError
from ...sandbox.channel import Message
from ...sandbox.process import Process
from ...subject.locate import Target
from ...verify.borrowed_tools import lendable

PATIENCE_SECONDS = 90.0  # both limit their forks themselves, so this only catches their own hang
VERIFIER_HASH_SEED = 1  # not the lab's, so a property that depends on it is seen to fail


class Remote:
    def __init__(self, entry: str, python: str, project: str, target: Target, seed: int) -> None:
        self._process = Process(python, f"commands.strategies.{entry}", project, hash_seed=seed)
        order = {"scratch": self._process.scratch, "project": project, "target": target}
        self._process.channel.post("start", lendable=lendable(), **order)

    def close(self) -> None:
        self._process.close()

    def post(self, kind: str, **fields: Any) -> None:
        self._process.channel.post(kind, **fields)

    def hear(self, tick: Callable[[], None], seconds: float = 0.0) -> Message:
        """The next message, which may take `seconds` of honest work."""
        channel, deadline = self._process.channel, monotonic() + seconds + PATIENCE_SECONDS
        while monotonic() < deadline:
            message = channel.receive(POLL_SECONDS)
            if message and message["kind"] != "hello":
                return message
            if message is None and channel.ended:
                break
            tick()
        raise EngineError(self._process.output() or "a confined process stopped answering")


class Lab(Remote):
    def __init__(self, python: str, project: str, target: Target) -> None:
        super().__init__("lab", python, project, target, SEARCH_HASH_SEED)

    def callables(self, tick: Callable[[], None]) -> list[str]:
        message = self.hear(tick)
        if message["kind"] != "ready":
            raise EngineError(message["traceback"])
        return [str(name) for name in message["names"]]

    def ask(self, kind: str, tick: Callable[[], None], seconds: float, **fields: Any) -> Message:
        self.post(kind, seconds=seconds, **fields)
        return self.hear(tick, seconds)


class Verifier(Remote):
    def __init__(self, python: str, project: str, target: Target) -> None:
        super().__init__("verifier", python, project, target, VERIFIER_HASH_SEED)
        self._python = python

    def require_tools(self, tick: Callable[[], None]) -> None:
        message = self.hear(tick)
        if message["kind"] == "lacking":
            raise UsageError(
                f"{self._python} has no Hypothesis and pytest that work, and cannot use "
                f"covsearch's own ({message['reason'].rpartition(': ')[2]}).\n"
                f"Install them: {self._python} -m pip install hypothesis pytest"
            )
        if message["kind"] != "equipped":
            raise EngineError(message["traceback"])

    def results(self, tick: Callable[[], None], **job: Any) -> Iterator[tuple[str, str]]:
        """Each test that ran, and why it failed or ""."""
        self.post("job", **job)
        while (message := self.hear(tick))["kind"] != "finished":
            if message["kind"] != "result":
                raise EngineError(message.get("reason") or message["traceback"])
            yield str(message["test"]), str(message["failure"])
