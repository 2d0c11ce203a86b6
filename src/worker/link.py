"""How a fork of a worker talks to the rest of the run."""

from __future__ import annotations

import mmap
from os import _exit
from time import monotonic
from typing import Any

from ..sandbox.channel import Channel, Message
from ..search.link import Aim, Discovery, Finding, Inbox, Progress, SeedOutcome
from ..testcase.codec import decode_node, encode_node
from ..testcase.nodes import Node
from . import messages

# The slots of the board.
BEATS, BEATS_AT_EXCHANGE, EXECUTIONS, PATHS, PLATEAUS, ESTIMATE, MAIL, STARTING = range(8)
_SLOTS = 8
_ESTIMATE_SCALE = 10**15  # the slots hold integers


class Board:
    """Memory shared with a fork: writing costs no system call, and outlives the writer."""

    def __init__(self) -> None:
        self.slots = memoryview(mmap.mmap(-1, 8 * _SLOTS)).cast("q")
        self.slots[STARTING] = -1
        self.slots[ESTIMATE] = _ESTIMATE_SCALE
        self._beats = 0
        self._heard = monotonic()

    def record(self, progress: Progress) -> None:
        slots = self.slots
        slots[BEATS_AT_EXCHANGE] = slots[BEATS]
        slots[EXECUTIONS], slots[PATHS], slots[PLATEAUS] = progress[:3]
        slots[ESTIMATE] = int(progress.discovery_estimate * _ESTIMATE_SCALE)

    def progress(self, died: bool = False) -> Progress:
        slots = self.slots
        # Counting what a dead fork ran since it last spoke makes --max-executions always end.
        unreported = max(1, slots[BEATS] - slots[BEATS_AT_EXCHANGE]) if died else 0
        estimate = slots[ESTIMATE] / _ESTIMATE_SCALE
        return Progress(slots[EXECUTIONS] + unreported, slots[PATHS], slots[PLATEAUS], estimate)

    def heard(self) -> None:
        self._heard = monotonic()

    def silence(self) -> float:
        """Seconds since the last sign of life."""
        if self.slots[BEATS] != self._beats:
            self._beats = self.slots[BEATS]
            self.heard()
        return monotonic() - self._heard


class ForkLink:
    """The island's and the finisher's link. The worker speaks only when it is asked."""

    def __init__(self, channel: Channel, board: Board, model: str = "none") -> None:
        self._channel = channel
        self._board = board
        self._slots = board.slots
        self._model = model  # "none", "live" or "replay"
        self._model_has_turns = False

    def beat(self) -> None:
        self._slots[BEATS] += 1

    def starting(self, index: int) -> None:
        self._slots[STARTING] = index
        self.beat()

    def confirm(self, case: Node) -> int:
        return int(self._ask("confirm", case=encode_node(case))["mask"], 16)

    def found(self, discovery: Discovery) -> None:
        self._channel.send("found", discovery=messages.encode_discovery(discovery))

    def crashed(self, finding: Finding) -> None:
        self._channel.send("crashed", finding=messages.encode_finding(finding))

    def tried(self, outcome: SeedOutcome) -> None:
        self._channel.send("tried", outcome=messages.encode_outcome(outcome))

    def frontier(self, aims: list[Aim]) -> None:
        self._channel.send("frontier", aims=[messages.encode_aim(aim) for aim in aims])

    def plateau(self, aims: list[Aim]) -> None:
        if self._model != "none":
            speak = self._ask if self._model == "replay" else self._channel.send
            speak("plateau", aims=[messages.encode_aim(aim) for aim in aims])

    def exchange(self, progress: Progress) -> Inbox:
        self._board.record(progress)
        if not self._slots[MAIL]:
            return Inbox(model_has_turns=self._model_has_turns)
        letters = self._ask("fetch")["letters"]
        self._model_has_turns = letters[-1]["model_has_turns"]

        def gathered(field: str) -> list[Any]:
            return [item for letter in letters for item in letter.get(field, ())]

        return Inbox(
            seeds=tuple(map(messages.decode_seed, gathered("seeds"))),
            literals=tuple(map(decode_node, gathered("literals"))),
            migrants=tuple(map(messages.decode_discovery, gathered("migrants"))),
            starts=tuple(map(decode_node, gathered("starts"))),
            samples=tuple(map(decode_node, gathered("samples"))),
            model_has_turns=self._model_has_turns,
        )

    def _ask(self, kind: str, **fields: Any) -> Message:
        self._channel.post(kind, **fields)
        answer = self._channel.receive()
        if answer is None:
            _exit(1)
        return answer
