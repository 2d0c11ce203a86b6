"""How a module's requests have fared: what they cost, and when to give the model up."""

from __future__ import annotations

from collections import Counter

from ..llm_client import faults
from ..llm_client.asking import Model
from ..llm_client.faults import Fault
from ..llm_client.summary import ModelSummary


class Standing:
    def __init__(self, model: Model) -> None:
        self.notices: list[str] = []
        self.answered = 0
        self.faults_in_a_row = 0
        self.ended = ""  # why no more is asked
        self._model = model
        self._faults: Counter[str] = Counter()
        self._last_fault: Fault | None = None

    def note_reply(self) -> None:
        self.answered, self.faults_in_a_row = self.answered + 1, 0

    def suffer(self, fault: Fault) -> None:
        if fault.kind == faults.OUT_OF_TIME:
            if not self.answered and not self._last_fault:
                self.end("no-reply", str(fault))
            self.ended = self.ended or fault.kind
            return
        self._last_fault = fault
        self._faults[fault.kind] += 1
        self.faults_in_a_row += 1
        if fault.is_hopeless(self.faults_in_a_row) or not self._model.can_ask_in_time:
            self.end(fault.kind, str(fault))
        elif self._faults[fault.kind] == 1:
            self.notices.append(f"A request to the model failed: {fault}.")

    def end(self, status: str, reason: str) -> None:
        if not self.ended:
            self.ended = status
            self.notices.append(f"The search goes on without the model: {reason}.")

    def close(self, is_waiting: bool) -> None:
        self._model.close()
        if self._status(is_waiting) == "no-reply" and not self.ended:
            self.notices.append("The search ended before the model had answered.")

    def summary(self, is_waiting: bool) -> ModelSummary:
        usage, options = self._model.usage, self._model.options
        cost = None
        if options.input_price is not None or options.output_price is not None:
            asked = usage.prompt_tokens * (options.input_price or 0)
            cost = round((asked + usage.completion_tokens * (options.output_price or 0)) / 1e6, 6)
        return {
            "status": self._status(is_waiting),
            "error": str(self._last_fault or ""),
            "model": options.model,
            "endpoint": self._model.endpoint.shown,
            "requests": usage.requests,
            "prompt_tokens": usage.prompt_tokens,
            "completion_tokens": usage.completion_tokens,
            "tokens": usage.prompt_tokens + usage.completion_tokens,
            "cost": cost,
            "faults": dict(self._faults),
        }

    def _status(self, is_waiting: bool) -> str:
        if self.ended and self.ended != faults.OUT_OF_TIME:
            return self.ended
        if self.answered:
            return "ok"
        if self._last_fault:
            return self._last_fault.kind
        return "no-reply" if is_waiting else "not-needed"
