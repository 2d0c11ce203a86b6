"""A model with a large window as a source: it is asked for a suite, and then for what is left."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from concurrent.futures import Future
from functools import partial
from pathlib import Path

from ..llm_client import faults
from ..llm_client.asking import Model
from ..llm_client.faults import Fault
from ..llm_client.options import MIN_CONTEXT_TOKENS, ModelOptions
from ..llm_client.styles import WHOLE, WHOLE_REPLY_TOKENS
from ..llm_client.summary import ModelSummary
from ..llm_client.tokens import estimate, user
from ..search.link import Aim
from .account import Account
from .briefing import Briefing
from .cache import ReplyCache
from .reply import Reply
from .standing import Standing

_REST = "rest"  # in the cache's key, for a request that is not for a suite

_Request = Callable[[], Reply]


class Suites:
    """It needs only the module's text, so it can ask before that module's turn has come.

    A reply is stored as it arrives, and whatever is stored about this text is handed over first.
    """

    def __init__(
        self, options: ModelOptions, briefing: Briefing, deadline: float, state_dir: Path | None
    ) -> None:
        self.model, self.briefing = Model(options, deadline), briefing
        self._standing = Standing(self.model)
        self.notices = self._standing.notices
        folder = state_dir / "replies" if state_dir and options.llm_cache else None
        identity = briefing.module, briefing.source, self.model.endpoint.shown, options.model
        self.cache = ReplyCache(folder, *identity, WHOLE)
        self._stored = self.cache.everything()
        self._ready = list(self._stored.values())
        self._in_flight: dict[Future[Reply], _Request] = {}
        self._round = max((turn for _, turn in self._stored), default=0)
        self._gained = 0
        self._has_begun = False

    @property
    def has_turns(self) -> bool:
        return bool(self._ready or self._in_flight) or not self._has_begun

    @property
    def is_waiting(self) -> bool:
        return bool(self._in_flight)

    @property
    def has_stored_suite(self) -> bool:
        return any(key != _REST for key, _ in self._stored)

    @property
    def has_followed_up(self) -> bool:
        return self._round > 0 or (_REST, 0) in self._stored

    def hand_over(self, replies: Iterable[Reply]) -> None:
        """Those that were stored about single branches of this text."""
        self._ready += replies

    def ask_for_suite(self, only: str | None = None) -> None:
        """`only` names the one function or class that it is to test."""
        parts = [] if self._has_begun else self.briefing.parts(self._tokens, only)
        self._has_begun = True
        for part in parts:
            self._start(part.target or "all", 0, part.target, partial(self.briefing.opening, part))

    def ask_for_rest(self, account: Account) -> None:
        self._round += self._has_begun
        self._has_begun = True
        if self._round <= self.model.options.max_rounds and not account.is_empty:
            self._start(_REST, self._round, "", partial(self.briefing.follow_up, account))

    def plateau(self, aims: list[Aim], covered: Collection[int]) -> None:
        self.ask_for_suite()

    def poll(self) -> list[Reply]:
        arrived, self._ready = self._ready, []
        for future in [each for each in self._in_flight if each.done()]:
            request = self._in_flight.pop(future)
            if not isinstance(fault := future.exception(), Fault):
                arrived.append(future.result())
                continue
            self._standing.suffer(fault)
            if not self._standing.ended:
                self._in_flight[self.model.start(request)] = request
        for _ in arrived:
            self._standing.note_reply()
        return arrived

    def settled(self, reply: Reply) -> None:
        self._gained += bool(reply.kept or reply.gained)

    def summary(self) -> ModelSummary:
        counts = {"replies": self._standing.answered, "gained": self._gained}
        styles = {WHOLE: counts} if self._standing.answered else {}
        return {**self._standing.summary(bool(self._in_flight)), "styles": styles}

    def close(self) -> None:
        self._standing.close(bool(self._in_flight))

    @property
    def _tokens(self) -> int:
        options = self.model.options
        learnt = self.model.dialect(options.model or "").prompt_tokens
        return min(options.whole_tokens, learnt or options.whole_tokens)

    def _start(self, key: str, turn: int, target: str, prompt: Callable[[int], str]) -> None:
        def request() -> Reply:
            reply = self._answer(prompt)
            reply.target, reply.round = target, turn
            self.cache.put(key, turn, reply)
            return reply

        is_answered = (key, turn) in self._stored or (key == _REST and not turn and self._stored)
        if not (is_answered or self._standing.ended):
            self._in_flight[self.model.start(request)] = request

    def _answer(self, prompt: Callable[[int], str]) -> Reply:
        """A prompt that is too long is halved, for the rest of the run."""
        name = self.model.options.model or ""
        while True:
            tokens = self._tokens
            messages = [user(text := prompt(tokens))]
            try:
                said = self.model.ask(name, messages, min(WHOLE_REPLY_TOKENS, tokens))
            except Fault as fault:
                is_too_big = fault.kind in (faults.OVERFLOW, faults.TOKEN_CAP)
                if not is_too_big or tokens <= MIN_CONTEXT_TOKENS:
                    raise
                half = min(tokens, estimate(text)) // 2
                self.model.dialect(name).prompt_tokens = max(MIN_CONTEXT_TOKENS, half)
                continue
            reply = Reply("", said.text, name, WHOLE, messages=messages)
            reply.prompt_tokens, reply.completion_tokens = (
                said.prompt_tokens,
                said.completion_tokens,
            )
            return reply
