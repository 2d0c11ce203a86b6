"""A live run: Pynguin in a confined process, fed from this one, where the model's key stays."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from importlib.util import find_spec
from threading import Event
from typing import NamedTuple

from ...campaign.options import RunOptions, find_python
from ...campaign.pool import SEARCH_HASH_SEED
from ...common.errors import UsageError
from ...common.events import Observer
from ...common.output import Destination
from ...llm_client.summary import ModelSummary
from ...sandbox.channel import wait
from ...sandbox.forks import describe_exit
from ...sandbox.process import POLL_SECONDS, Process
from .confined import Configured, Exited, Order
from .delivery import Delivery
from .mailbox import Mailbox, Tail

_ENTRY = "integrations.pynguin.confined"

Echo = Callable[[str], None]


class Outcome(NamedTuple):
    status: int | None  # Pynguin's own, or None if it died
    has_run: bool = False  # it got past its arguments
    files: Sequence[Destination] = ()
    injected: int = 0
    gained: int = 0
    model_summary: ModelSummary | None = None


class LiveRun:
    """`echoes` receive Pynguin's standard output and standard error."""

    def __init__(
        self, options: RunOptions, observer: Observer, interrupt: Event, echoes: tuple[Echo, Echo]
    ) -> None:
        self._options, self._observer = options, observer
        self._interrupt, self._echoes = interrupt, echoes
        self._python = find_python(options.python, options.project)
        self._setup: Configured | None = None
        self._exited: Exited | None = None
        self._delivery: Delivery | None = None

    def run(self, arguments: list[str], budget: float | None) -> Outcome:
        with ExitStack() as stack:
            self._process = process = stack.enter_context(closing(self._start()))
            self._mailbox = Mailbox(process.scratch)
            streams = [os.path.join(process.scratch, name) for name in ("stdout", "stderr")]
            self._tails = [stack.enter_context(closing(Tail(path))) for path in streams]
            process.post(Order(arguments, budget, streams, _lent(), sys.implementation.cache_tag))
            from .feeder import Feeder  # slow to import, and Pynguin is busy with its own imports

            feeder = stack.enter_context(closing(Feeder(self._mailbox, self._observer)))
            while not self._has_ended(POLL_SECONDS) and self._setup is None:
                pass
            if setup := self._setup:
                self._delivery = Delivery(process.scratch, setup.places, self._options.project)
                self._introduce(setup)
                feeder.run(setup.module, setup.root, self._python, self._options, self._has_ended)
            while not self._has_ended(POLL_SECONDS):
                pass
            status = self._status()
            if self._delivery is None:
                return Outcome(status)
            feeder.listen()
            counts = (feeder.injected, feeder.gained, feeder.model_summary)
            return Outcome(status, True, self._delivery.deliver(), *counts)

    def _start(self) -> Process:
        size = {"COLUMNS": str(shutil.get_terminal_size().columns), "PYTHONUNBUFFERED": "1"}
        project, says = os.path.realpath(self._options.project), Configured | Exited
        try:
            return Process(
                self._python, _ENTRY, project, says, hash_seed=SEARCH_HASH_SEED, environment=size
            )
        except OSError as error:
            raise UsageError(f"Cannot start {self._python}: {error}.\nCheck --python.") from error

    def _has_ended(self, patience: float = 0.0) -> bool:
        wait([self._process.channel], patience)
        for message in self._process.arrived():
            if isinstance(message, Configured):
                self._setup = self._setup or message
            elif isinstance(message, Exited):
                self._exited = self._exited or message
        if self._interrupt.is_set():
            self._mailbox.ask_to_stop()
        for tail, echo in zip(self._tails, self._echoes, strict=True):
            if text := tail.read():
                echo(self._delivery.translated(text) if self._delivery else text)
        return self._process.has_ended or self._exited is not None

    def _introduce(self, setup: Configured) -> None:
        self._observer.notice(f"Sandbox: {', '.join(setup.layers)}.")
        if not setup.kernel_enforced:
            self._observer.warning("The kernel offers no sandbox here, so C code is not confined.")

    def _status(self) -> int | None:
        how = describe_exit(self._process.kill())
        if self._exited and self._exited.problem:
            raise UsageError(self._exited.problem)
        if self._exited:
            return self._exited.status
        said = self._process.output()
        if self._process.version is None:
            reason = said.splitlines()[-1] if said else "it is not Python"
            raise UsageError(f"{self._python} cannot run Pynguin: {reason}.\nCheck --python.")
        self._observer.debug(said)
        self._observer.warning(f"Pynguin {how}.")
        return None


def _lent() -> list[str]:
    spec = find_spec("pynguin")
    return [os.path.dirname(os.path.dirname(spec.origin))] if spec and spec.origin else []
