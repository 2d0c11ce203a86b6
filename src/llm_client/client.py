"""Gets one reply from a model: retries, adapts to the server, and keeps within time and tokens."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ..sandbox.privacy.project import without_private_values
from . import faults, tokens
from .command import Command
from .dialect import Dialect
from .endpoint import Endpoint, is_for_responses
from .faults import Fault
from .options import ModelOptions
from .protocols import Completion as Completion
from .protocols import completion_in, request_for
from .tokens import Message

# Enough to ride out a blip; a server that stays down should be reported soon.
RETRIES = 2
FIRST_PAUSE = 0.5
# More than there is to learn of any server, so that no wording of a refusal can make a loop.
MOST_LESSONS = 10
# Too short for even one call with its arguments.
SHORTEST_REPLY_TOKENS = 24
# Longer than any reply that we ask for; it bounds the parser's work if a server ignores the limit.
LONGEST_REPLY = 200_000
LONGEST_DETAIL = 200
THINKING_RATIO = 3  # of tokens billed to tokens shown; no tokenizer differs from our count by that


@dataclass
class Usage:
    requests: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0


@dataclass
class _Turn:
    """What one request may take, and what it took."""

    seconds: float
    reply_tokens: int
    reserved: int
    spent: int = 0


class Client:
    """What `asking.Model` is built on. `ask` blocks, but never past the deadline."""

    def __init__(self, options: ModelOptions, deadline: float) -> None:
        self.endpoint = (
            Command(options.command) if options.command else Endpoint.choose(options.base_url)
        )
        self.usage = Usage()
        self.options = options
        self._deadline = deadline
        self._not_before = 0.0
        self._lock = threading.Lock()
        self._closed = threading.Event()

    def close(self) -> None:
        self._closed.set()
        if isinstance(self.endpoint, Command):
            self.endpoint.close()

    def dialect(self, model: str) -> Dialect:
        return self.options.dialects.setdefault(model, Dialect())

    def ask(self, model: str, messages: list[Message], reply_tokens: int) -> Completion:
        """A reply with some text in it, or a Fault."""
        messages = [
            {**each, "content": self._clean(without_private_values(each["content"]))}
            for each in messages
        ]
        if isinstance(self.endpoint, Command):
            return self._ask_command(self.endpoint, messages, reply_tokens)
        return self._ask_server(self.endpoint, model, messages, reply_tokens)

    @property
    def can_ask_in_time(self) -> bool:
        return max(time.monotonic(), self._not_before) < self._deadline

    def _time_left(self) -> float:
        return self._deadline - time.monotonic()

    def _ask_command(
        self, command: Command, messages: list[Message], reply_tokens: int
    ) -> Completion:
        failures = 0
        while True:
            with self._turn(messages, self.options.reply_tokens or reply_tokens) as turn:
                try:
                    text = command.reply(messages, turn.seconds)
                except Fault as fault:
                    if fault.kind == faults.TIMEOUT:
                        self._time_out(turn)
                    failures += 1
                    if self._will_retry(fault.kind, failures):
                        continue
                    raise
                reply = self._counted(Completion(text), messages, turn)
            if not without_thinking(reply.text):
                raise Fault(faults.NO_OUTPUT, "only its thinking")
            return reply

    def _ask_server(
        self, server: Endpoint, model: str, messages: list[Message], reply_tokens: int
    ) -> Completion:
        if server.lacks_key:
            raise Fault(faults.NO_KEY, key=server.variable)
        options, dialect, prompt = self.options, self.dialect(model), _estimate(messages)
        is_capped = options.max_llm_tokens is not None  # which needs a limit to be sent
        failures = lessons = 0
        while True:
            room = dialect.reasoning_tokens
            limit = dialect.allowance(options.reply_tokens or reply_tokens + room, prompt)
            with self._turn(messages, limit) as turn:
                effort = options.reasoning_effort
                request = request_for(model, messages, turn.reply_tokens, effort, dialect)
                response = server.post(request, turn.seconds)
                if reply := completion_in(response.body):
                    reply = self._counted(reply, messages, turn)
                elif response.timed_out:
                    self._time_out(turn)
            if reply and _was_thinking(reply) and not (room or options.reply_tokens):
                dialect.leave_room_to_think()
                continue
            if reply and without_thinking(reply.text):
                return reply
            if reply:
                raise Fault(faults.EMPTY)
            kind, said = faults.classify(response), str(response.body)
            if kind == faults.OTHER_ENDPOINT and not is_for_responses(request):
                dialect.move_to_responses()
                continue
            if kind == faults.UNKNOWN_MODEL and is_for_responses(request):
                kind = faults.OTHER_ENDPOINT  # the server knew the model, so it lacks the path
            if kind in (faults.REJECTED, faults.OVERFLOW) and lessons < MOST_LESSONS:
                lessons += 1
                if dialect.adapt(request, prompt, said, is_capped):
                    continue
                if dialect.reasoning_tokens > room:  # another thread has learnt it meanwhile
                    continue
            if kind == faults.RATE_LIMITED:
                dialect.ease_rate(request, said)
            failures += 1
            if not self._will_retry(kind, failures, faults.retry_after(response)):
                detail = server.redact_error(faults.describe(response))[:LONGEST_DETAIL]
                raise Fault(kind, detail, server.variable)

    def _will_retry(self, kind: str, failures: int, asked_to_wait: float = 0) -> bool:
        if kind not in faults.PASSING:
            return False
        pause = max(asked_to_wait, FIRST_PAUSE * 2.0 ** (failures - 1))
        # Shared, so that the other threads also leave a busy server alone.
        self._not_before = max(self._not_before, time.monotonic() + pause)
        return failures <= RETRIES and pause < self._time_left()

    @contextmanager
    def _turn(self, messages: list[Message], reply_tokens: int) -> Iterator[_Turn]:
        """Wait until a request may go out, and hold its share of the run's tokens meanwhile."""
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
        turn = _Turn(min(self.options.llm_timeout, self._time_left()), reserved - prompt, reserved)
        try:
            if turn.seconds <= 0 or self._closed.is_set():
                raise Fault(faults.OUT_OF_TIME)
            with self._lock:
                self.usage.requests += 1
            yield turn
        finally:
            ledger.settle(reserved, turn.spent)

    def _time_out(self, turn: _Turn) -> None:
        turn.spent = turn.reserved  # it may be billed although we never saw it
        if self._time_left() <= 0 or self._closed.is_set():
            raise Fault(faults.OUT_OF_TIME)

    def _counted(self, reply: Completion, messages: list[Message], turn: _Turn) -> Completion:
        """The reply made safe to keep, with estimates for the counts that it lacks."""
        text = self._clean(reply.text)[:LONGEST_REPLY]
        asked = reply.prompt_tokens or _estimate(messages)
        answered = reply.completion_tokens or tokens.estimate(text)
        turn.spent = asked + answered
        with self._lock:
            self.usage.prompt_tokens += asked
            self.usage.completion_tokens += answered
        return Completion(text, asked, answered, reply.cut_off)

    def _clean(self, text: str) -> str:
        # A lone surrogate is valid in JSON and in a test's string, but cannot be encoded.
        return self.endpoint.redact(text.encode(errors="backslashreplace").decode())


def _estimate(messages: list[Message]) -> int:
    return sum(tokens.estimate(message["content"]) for message in messages)


def _was_thinking(reply: Completion) -> bool:
    """Whether it was cut off with most of its tokens spent on something other than its answer."""
    shown = tokens.estimate(without_thinking(reply.text))
    is_unseen = reply.completion_tokens > THINKING_RATIO * shown
    return reply.cut_off and (is_unseen or not without_thinking(reply.text))


def without_thinking(text: str) -> str:
    return text.rpartition("</think>")[2].partition("<think>")[0].strip()
