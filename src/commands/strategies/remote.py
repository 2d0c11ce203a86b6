"""The supervisor's side of the lab and of the verifier."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from time import monotonic

from ...campaign.pool import SEARCH_HASH_SEED
from ...common.errors import EngineError, UsageError
from ...sandbox.channel import Error
from ...sandbox.process import Process
from ...subject.locate import Target
from ...verify.borrowed_tools import lendable
from ...verify.messages import RESULTS, Broken, Finished, Tested
from .messages import Examine, Gather, Gathered, Job, Ready, Start, Unable
from .plan import Plan

PATIENCE_SECONDS = 90.0  # both limit their forks themselves, so this only catches their own hang
VERIFIER_HASH_SEED = 1  # not the lab's, so a property that depends on it is seen to fail


class Remote:
    def __init__(self, entry: str, python: str, project: str, target: Target, seed: int) -> None:
        says = Ready | Unable | Gathered | Plan | RESULTS
        self._process = Process(
            python, f"commands.strategies.{entry}", project, says, hash_seed=seed
        )
        self._process.post(Start(target, lendable()))

    def close(self) -> None:
        self._process.close()

    def _hear(self, tick: Callable[[], None], seconds: float = 0.0) -> object:
        """The next message, which may take `seconds` of honest work."""
        for message in self._process.listen(monotonic() + seconds + PATIENCE_SECONDS, tick):
            return message
        raise EngineError(self._process.output() or "a confined process stopped answering")


class Lab(Remote):
    def __init__(self, python: str, project: str, target: Target) -> None:
        super().__init__("lab", python, project, target, SEARCH_HASH_SEED)

    def callables(self, tick: Callable[[], None]) -> list[str]:
        message = self._hear(tick)
        if not isinstance(message, Ready):
            raise _fault(message)
        return list(message.callables)

    def ask(
        self, order: Gather | Examine, tick: Callable[[], None]
    ) -> Gathered | Plan | Unable | Error:
        self._process.post(order)
        answer = self._hear(tick, order.seconds)
        if not isinstance(answer, Gathered | Plan | Unable | Error):
            raise _fault(answer)
        return answer


class Verifier(Remote):
    def __init__(self, python: str, project: str, target: Target) -> None:
        super().__init__("verifier", python, project, target, VERIFIER_HASH_SEED)
        self._python = python

    def require_tools(self, tick: Callable[[], None]) -> None:
        message = self._hear(tick)
        if isinstance(message, Unable):
            raise UsageError(
                f"{self._python} has no Hypothesis and pytest that work, and cannot use "
                f"covsearch's own ({message.reason.rpartition(': ')[2]}).\n"
                f"Install them: {self._python} -m pip install hypothesis pytest"
            )
        if not isinstance(message, Ready):
            raise _fault(message)

    def results(self, job: Job, tick: Callable[[], None]) -> Iterator[tuple[str, str]]:
        """Each test that ran, and why it failed or ""."""
        self._process.post(job)
        while not isinstance(message := self._hear(tick), Finished):
            if not isinstance(message, Tested):
                raise _fault(message)
            raised = [each.reason for each in message.failures if each.stage != "refusal"]
            refused = [f"it was refused {each.reason}" for each in message.failures]
            yield message.test, (raised or refused or [""])[0]


def _fault(message: object) -> EngineError:
    return EngineError(message[0] if isinstance(message, Broken | Error) else repr(message))
