"""How a fork of a worker talks to the rest of the run."""

from __future__ import annotations

import mmap
from os import _exit
from time import monotonic
from typing import TypeVar

from ..sandbox.channel import Channel
from ..sandbox.wire import decode
from ..search.link import Aim, Discovery, Drift, Finding, Inbox, Obstacle, Progress, SeedOutcome
from ..testcase.codec import encode_node
from ..testcase.nodes import Node
from .messages import Confirm, Confirmed, Delivery, Fetch, Found, Frontier, Plateau

# The slots of the board.
BEATS, BEATS_AT_EXCHANGE, EXECUTIONS, PATHS, PLATEAUS, ESTIMATE, MAIL, STARTING = range(8)
SUBJECT, TRACING, CONFIRMING = range(8, 11)  # microseconds
_SLOTS = 11
_MICROSECOND = 1e-6
_ESTIMATE_SCALE = 10**15  # the slots hold integers
_Answer = TypeVar("_Answer")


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
        slots[SUBJECT] = int(progress.subject_seconds / _MICROSECOND)
        slots[TRACING] = int(progress.tracing_seconds / _MICROSECOND)

    def progress(self, died: bool = False) -> Progress:
        slots = self.slots
        # Counting what a dead fork ran since it last spoke makes --max-executions always end.
        unreported = max(1, slots[BEATS] - slots[BEATS_AT_EXCHANGE]) if died else 0
        estimate = slots[ESTIMATE] / _ESTIMATE_SCALE
        counts = slots[EXECUTIONS] + unreported, slots[PATHS], slots[PLATEAUS]
        return Progress(*counts, estimate, *(each * _MICROSECOND for each in slots[SUBJECT:]))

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
        began = monotonic()
        mask = self._ask(Confirm(encode_node(case)), Confirmed).mask
        self._slots[CONFIRMING] += int((monotonic() - began) / _MICROSECOND)
        return mask

    def found(self, discovery: Discovery) -> None:
        self._channel.send(Found(discovery, self._slots[EXECUTIONS]))

    def crashed(self, finding: Finding) -> None:
        self._channel.send(finding)

    def hindered(self, by: Obstacle | Drift) -> None:
        self._channel.send(by)

    def tried(self, outcome: SeedOutcome) -> None:
        self._channel.send(outcome)

    def frontier(self, aims: list[Aim]) -> None:
        self._channel.send(Frontier(aims))

    def plateau(self, aims: list[Aim]) -> None:
        if self._model == "replay":
            self._ask(Plateau(aims, waits=True), Delivery)
        elif self._model == "live":
            self._channel.send(Plateau(aims, waits=False))

    def exchange(self, progress: Progress) -> Inbox:
        self._board.record(progress)
        if not self._slots[MAIL]:
            return Inbox(model_has_turns=self._model_has_turns)
        letters = [decode(mail.letter, Inbox) for mail in self._ask(Fetch(), Delivery).mail]
        self._model_has_turns = letters[-1].model_has_turns
        return Inbox(
            seeds=tuple(seed for letter in letters for seed in letter.seeds),
            literals=tuple(literal for letter in letters for literal in letter.literals),
            migrants=tuple(migrant for letter in letters for migrant in letter.migrants),
            starts=tuple(case for letter in letters for case in letter.starts),
            samples=tuple(sample for letter in letters for sample in letter.samples),
            objects=tuple(made for letter in letters for made in letter.objects),
            examples=tuple(case for letter in letters for case in letter.examples),
            model_has_turns=self._model_has_turns,
        )

    def _ask(self, question: object, expected: type[_Answer]) -> _Answer:
        self._channel.post(question)
        answer = self._channel.receive(expected)
        if not isinstance(answer, expected):
            _exit(1)
        return answer
