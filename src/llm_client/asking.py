"""The one way to ask a model: one request or many, and when to give up."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from functools import partial
from typing import TypeVar

from . import faults
from .client import Client, without_thinking
from .faults import Fault
from .options import ModelOptions
from .tokens import Message, user

T = TypeVar("T")


class Model(Client):
    """Safe to share between threads. Close it, so that no more requests go out."""

    def __init__(self, options: ModelOptions, deadline: float) -> None:
        super().__init__(options, deadline)
        self.fault: Fault | None = None  # the latest that `answer` met
        self._failures = 0  # in a row
        self._waiting: deque[Callable[[], None]] = deque()
        self._threads = 0

    def answer(self, prompt: str | list[Message], reply_tokens: int) -> str:
        """The reply without its thinking, or "" if this prompt can get none.

        Raises a Fault if the server has failed, and at once if it has been given up.
        """
        if self.fault and self.fault.is_hopeless(self._failures):
            raise self.fault
        messages = [user(prompt)] if isinstance(prompt, str) else prompt
        try:
            text = self.ask(self.options.model or "", messages, reply_tokens).text
        except Fault as fault:
            if not self._closed.is_set():  # what our own closing cuts short is no fault
                self.fault = fault
            if fault.kind in faults.OF_ONE_PROMPT:
                return ""
            self._failures += 1
            raise
        self._failures = 0
        return without_thinking(text)

    def answers(self, prompts: Iterable[str], reply_tokens: int) -> list[str]:
        """Those that could be had, in order. `fault` says why any is missing."""
        asked = [self.start(partial(self.answer, prompt, reply_tokens)) for prompt in prompts]
        return [each.result() for each in asked if not each.exception() and each.result()]

    def start(self, work: Callable[[], T]) -> Future[T]:
        """Do work that asks in the background, --llm-jobs at a time. It fails only by a Fault."""
        future: Future[T] = Future()

        def run() -> None:
            try:
                future.set_result(work())
            except Fault as fault:
                future.set_exception(fault)
            except Exception as error:  # whoever waits for it would otherwise wait in vain
                self.fault = Fault(faults.INTERNAL, self.endpoint.redact_error(repr(error)))
                future.set_exception(self.fault)

        with self._lock:
            self._waiting.append(run)
            if self._threads < self.options.llm_jobs:
                self._threads += 1
                # A daemon, so that a silent server cannot keep the command from ending.
                threading.Thread(target=self._work, daemon=True).start()
        return future

    def _work(self) -> None:
        while True:
            with self._lock:
                if not self._waiting:
                    self._threads -= 1
                    return
                run = self._waiting.popleft()
            run()
