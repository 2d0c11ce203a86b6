"""Counting tokens without a tokenizer, and holding a run to its cap."""

from __future__ import annotations

import re
import threading
from collections.abc import Iterable

Message = dict[str, str]

# Code runs at three to four characters a token.
CHARACTERS_PER_TOKEN = 3
# A chat template adds role markers, and sometimes a system prompt of its own.
TEMPLATE_TOKENS = 50
_SMALLEST_PIECE = re.compile(rb" ?[A-Za-z]{1,2}| {1,4}|.", re.DOTALL)


def user(text: str) -> Message:
    return {"role": "user", "content": text}


def assistant(text: str) -> Message:
    return {"role": "assistant", "content": text}


def estimate(text: str) -> int:
    return len(text) // CHARACTERS_PER_TOKEN + 1


def ceiling(messages: Iterable[Message]) -> int:
    """A deliberately high count: a token for each digit, each mark and every two letters."""
    texts = (message["content"].encode(errors="replace") for message in messages)
    return TEMPLATE_TOKENS + sum(len(_SMALLEST_PIECE.findall(text)) for text in texts)


class Ledger:
    """Tokens spent or set aside by a whole run, whichever module or thread asked."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._spent = 0
        self._reserved = 0

    def reserve(self, cap: int | None, least: int, most: int, wait: float) -> int:
        """Set aside up to `most` tokens, or return 0 if even `least` would pass the cap."""
        with self._changed:
            if cap is not None:
                # Requests in flight usually hand most of their share back.
                self._changed.wait_for(
                    lambda: not self._reserved or cap - self._spent - self._reserved >= most, wait
                )
                most = min(most, cap - self._spent - self._reserved)
            if most < least:
                return 0
            self._reserved += most
            return most

    def settle(self, reserved: int, spent: int) -> None:
        with self._changed:
            self._reserved -= reserved
            self._spent += spent
            self._changed.notify_all()
