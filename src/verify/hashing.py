"""Password hashes are slow on purpose, and many an application's every test makes a few."""

from __future__ import annotations

import hashlib
import sys
from collections.abc import Callable
from functools import wraps
from typing import Any

LEAST_BCRYPT_ROUNDS = 4


class Hashing:
    """While it `is_quick`, a key is derived at the least cost, and still checks against itself.

    It differs from the real one, so a test that holds a stored hash needs the real cost.
    """

    def __init__(self) -> None:
        self.is_quick = False
        self.is_used = False  # quickly, since this was last cleared

    def install(self) -> None:
        self._cheapen(hashlib, "pbkdf2_hmac", 3, "iterations", 1)
        self._cheapen(hashlib, "scrypt", sys.maxsize, "n", 256)  # its memory limit follows n
        self._cheapen(sys.modules.get("bcrypt"), "gensalt", 0, "rounds", LEAST_BCRYPT_ROUNDS)

    def _cheapen(self, module: object, name: str, position: int, cost: str, least: int) -> None:
        real: Callable[..., Any] | None = getattr(module, name, None)
        if real is None:
            return

        @wraps(real)
        def derive(*given: Any, **options: Any) -> Any:
            self.is_used |= self.is_quick
            if self.is_quick and position < len(given):
                given = (*given[:position], min(given[position], least), *given[position + 1 :])
            elif self.is_quick:
                options[cost] = min(options.get(cost, least), least)
            return real(*given, **options)

        setattr(module, name, derive)
