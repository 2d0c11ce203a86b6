"""Gets one reply from a model: retries, adapts to the server, and keeps within time and tokens."""

from __future__ import annotations

import threading
import time
from dataclasses import dataclass
from typing import NamedTuple

from ..common.records import Json
from ..sandbox.privacy.project import without_private_values
from . import faults, tokens
from .dialect import Dialect
from .endpoint import Endpoint, Request, Response
from .faults import Fault
from .options import ModelOptions
from .tokens import Message

# Varied enough that asking again gives something new.
TEMPERATURE = 0.8
# Enough to ride out a blip; a server that stays down should be reported soon.
RETRIES = 2
FIRST_PAUSE = 0.5
# Too short for even one call with its arguments.
SHORTEST_REPLY_TOKENS = 24
# Longer than any reply that we ask for; it bounds the parser's work if a server ignores the limit.
LONGEST_REPLY = 200_000
LONGEST_DETAIL = 200
THINKING_RATIO = 3  # of tokens billed to tokens shown; no tokenizer differs from our count by that


class Completion(NamedTuple):
    text: str
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cut_off: bool = False


@dataclass
class Usage:
    requests: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0


class Client:
    """What `asking.Model` is built on. `ask` blocks, but never past the deadline."""

    def __init__(self, options: ModelOptions, deadline: float) -> None:
        self.endpoint = Endpoint.choose(options.base_url)
        self.usage = Usage()
        self.options = options
        self._deadline = deadline
        self._not_before = 0.0
        self._lock = threading.Lock()
        self._closed = threading.Event()

    def close(self) -> None:
        self._closed.set()

    def dialect(self, model: str) -> Dialect:
        return self.options.dialects.setdefault(model, Dialect())

    def ask(self, model: str, messages: list[Message], reply_tokens: int) -> Completion:
        """A reply with some text in it, or a Fault."""
        if self.endpoint.lacks_key:
            raise Fault(faults.NO_KEY, key=self.endpoint.variable)
        dialect = self.dialect(model)
        messages = [
            {**each, "content": self._clean(without_private_values(each["content"]))}
            for each in messages
        ]
        failures = 0
        while True:
            room = dialect.reasoning_tokens
            limit = dialect.allowance(self.options.reply_tokens or reply_tokens + room)
            request, response, reply = self._send(model, messages, limit, dialect)
            if reply and _was_thinking(reply) and not (room or self.options.reply_tokens):
                dialect.leave_room_to_think()
                continue
            if reply and without_thinking(reply.text):
                return reply
            if reply:
                raise Fault(faults.EMPTY)
            if response.timed_out and self._time_left() <= 0:
                raise Fault(faults.OUT_OF_TIME)
            kind = faults.classify(response)
            is_capped = self.options.max_llm_tokens is not None  # which needs a limit to be sent
            if kind in (faults.REJECTED, faults.OVERFLOW):
                if dialect.adapt(request, str(response.body), is_capped):
                    continue
                if dialect.reasoning_tokens > room:  # another thread has learnt it meanwhile
                    continue
            detail = self.endpoint.redact_error(faults.describe(response))[:LONGEST_DETAIL]
            pause = max(faults.retry_after(response), FIRST_PAUSE * 2**failures)
            failures += 1
            if kind in faults.PASSING:
                # Shared, so that the other threads also leave a busy server alone.
                self._not_before = max(self._not_before, time.monotonic() + pause)
            if kind not in faults.PASSING or failures > RETRIES or pause >= self._time_left():
                raise Fault(kind, detail, self.endpoint.variable)

    @property
    def can_ask_in_time(self) -> bool:
        return max(time.monotonic(), self._not_before) < self._deadline

    def _time_left(self) -> float:
        return self._deadline - time.monotonic()

    def _send(
        self, model: str, messages: list[Message], reply_tokens: int, dialect: Dialect
    ) -> tuple[Request, Response, Completion | None]:
        if not self.can_ask_in_time or self._closed.wait(self._not_before - time.monotonic()):
            raise Fault(faults.OUT_OF_TIME)
        ledger, prompt = self.options.ledger, tokens.ceiling(messages)
        reserved = ledger.reserve(
            self.options.max_llm_tokens,
            least=prompt + min(reply_tokens, SHORTEST_REPLY_TOKENS),
            most=prompt + reply_tokens,
            wait=min(self.options.llm_timeout, self._time_left()),
        )
        if not reserved:
            raise Fault(faults.TOKEN_CAP)
        spent = 0
        try:
            seconds = min(self.options.llm_timeout, self._time_left())
            if seconds <= 0 or self._closed.is_set():
                raise Fault(faults.OUT_OF_TIME)
            with self._lock:
                request: Request = {"model": model, "messages": messages}
                if dialect.takes_temperature:
                    request["temperature"] = TEMPERATURE
                if dialect.limit:
                    request[dialect.limit] = reserved - prompt
                if self.options.reasoning_effort:
                    request["reasoning_effort"] = self.options.reasoning_effort
                self.usage.requests += 1
            response = self.endpoint.post(request, seconds)
            reply = self._read(response, messages)
            if reply:
                spent = reply.prompt_tokens + reply.completion_tokens
                with self._lock:
                    self.usage.prompt_tokens += reply.prompt_tokens
                    self.usage.completion_tokens += reply.completion_tokens
            elif response.timed_out:
                spent = reserved  # it may be billed although we never saw it
            return request, response, reply
        finally:
            ledger.settle(reserved, spent)

    def _read(self, response: Response, messages: list[Message]) -> Completion | None:
        try:
            choice = response.body["choices"][0]
            content = choice["message"].get("content") or ""
            if isinstance(content, list):
                content = "".join(part.get("text", "") for part in content)
            text = self._clean(content)[:LONGEST_REPLY]
        except (TypeError, LookupError, AttributeError):
            return None
        usage = response.body.get("usage")
        asked = sum(tokens.estimate(message["content"]) for message in messages)
        asked = _count(usage, "prompt_tokens", asked)
        # Some servers count thinking only in the total.
        answered = max(
            _count(usage, "completion_tokens", tokens.estimate(text)),
            _count(usage, "total_tokens", 0) - asked,
        )
        return Completion(text, asked, answered, choice.get("finish_reason") == "length")

    def _clean(self, text: str) -> str:
        # A lone surrogate is valid in JSON and in a test's string, but cannot be encoded.
        return self.endpoint.redact(text.encode(errors="backslashreplace").decode())


def _was_thinking(reply: Completion) -> bool:
    """Whether it was cut off with most of its tokens spent on something other than its answer."""
    shown = tokens.estimate(without_thinking(reply.text))
    is_unseen = reply.completion_tokens > THINKING_RATIO * shown
    return reply.cut_off and (is_unseen or not without_thinking(reply.text))


def _count(usage: Json, name: str, otherwise: int) -> int:
    count = usage.get(name) if isinstance(usage, dict) else None
    return count if isinstance(count, int) and count > 0 else otherwise


def without_thinking(text: str) -> str:
    return text.rpartition("</think>")[2].partition("<think>")[0].strip()
