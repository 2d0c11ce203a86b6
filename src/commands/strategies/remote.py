"""The supervisor's side of the lab."""

from __future__ import annotations

from collections.abc import Callable
from time import monotonic

from ...campaign.pool import SEARCH_HASH_SEED
from ...common.errors import EngineError
from ...sandbox.channel import Error
from ...sandbox.process import Process
from ...subject.locate import Target
from ...verify.borrowed_tools import lendable
from .messages import Examine, Gather, Gathered, Ready, Start, Unable
from .plan import Plan

PATIENCE_SECONDS = 90.0  # it limits its forks itself, so this only catches its own hang


class Lab:
    def __init__(self, python: str, project: str, target: Target) -> None:
        says, entry = Ready | Unable | Gathered | Plan, "commands.strategies.lab"
        self._process = Process(python, entry, project, says, hash_seed=SEARCH_HASH_SEED)
        self._process.post(Start(target, lendable()))

    def close(self) -> None:
        self._process.close()

    def _hear(self, tick: Callable[[], None], seconds: float = 0.0) -> object:
        """The next message, which may take `seconds` of honest work."""
        for message in self._process.listen(monotonic() + seconds + PATIENCE_SECONDS, tick):
            return message
        raise EngineError(self._process.output() or "a confined process stopped answering")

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


def _fault(message: object) -> EngineError:
    return EngineError(message[0] if isinstance(message, Error) else repr(message))
