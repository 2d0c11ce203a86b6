"""Strings that a regular expression matches, through each of its groups and alternatives."""

from __future__ import annotations

import importlib
import re
import sys
from collections.abc import Sequence
from functools import lru_cache
from random import Random
from typing import Any

from .words import WORDS

MAX_CACHED_PATTERNS = 256
MAX_REPEAT = 64  # even if the pattern demands more
ATTEMPTS = 4  # look-arounds are not solved, only checked

Items = Sequence[tuple[object, object]]  # of a parsed pattern: each operation, and its argument

_parser = importlib.import_module("re._parser" if sys.version_info >= (3, 11) else "sre_parse")
# Where a class allows much, the first few of these are chosen most, which keeps samples readable.
_ALPHABET = (
    "abcdefghijklmnopqrstuvwxyz1234567890ABCDEFGHIJKLMNOPQRSTUVWXYZ _-./:,=@#'\"\n\t()[]{}<>"
)
_CLASSES = ("ANY", "NOT_LITERAL", "IN")
_NUMBERS = ("1", "2", "03", "10", "12", "100", "2024")
_CATEGORIES = {"DIGIT": r"\d", "SPACE": r"\s", "WORD": r"\w", "LINEBREAK": r"\n"}


@lru_cache(MAX_CACHED_PATTERNS)
def _parsed(source: str | bytes, flags: int) -> Items:
    return list(_parser.parse(source, flags))


def sample(pattern: re.Pattern[Any], rng: Random) -> Any:
    text: Any = ""
    for _ in range(ATTEMPTS):
        text = _Sampler(rng).sequence(_parsed(pattern.pattern, pattern.flags))
        if isinstance(pattern.pattern, bytes):
            text = text.encode("latin-1", "replace")
        if pattern.search(text):
            break
    return text


class _Sampler:
    def __init__(self, rng: Random) -> None:
        self._rng = rng
        self._groups: dict[int, str] = {}
        self._optional = rng.choice((0.1, 0.5, 0.9))
        self._wordy = rng.choice((0.0, 0.9, 0.9))

    def sequence(self, items: Items) -> str:
        return "".join([self._item(str(operation), argument) for operation, argument in items])

    def _item(self, operation: str, argument: Any) -> str:
        rng = self._rng
        if operation == "LITERAL":
            return chr(argument)
        if operation in _CLASSES:
            allowed = _allowed(operation, tuple(argument) if operation == "IN" else argument)
            return rng.choice(allowed[:10] if rng.random() < 0.85 else allowed)
        if operation == "BRANCH":
            return self.sequence(rng.choice(argument[1]))
        if operation == "SUBPATTERN":
            text = self._groups[argument[0]] = self.sequence(argument[3])
            return text
        if operation == "ATOMIC_GROUP":
            return self.sequence(argument)
        if operation.endswith("_REPEAT"):
            least, most, body = argument
            if rng.random() < self._wordy and (whole := _whole_runs(least, most, body)):
                return rng.choice(whole)
            extra = rng.choice((1, 1, 2, 3)) if rng.random() < self._optional else 0
            count = min(least + extra, most, MAX_REPEAT)
            return "".join([self.sequence(body) for _ in range(count)])
        if operation == "GROUPREF":
            return self._groups.get(argument, "")
        if operation == "GROUPREF_EXISTS":
            return self.sequence(
                (argument[1] if argument[0] in self._groups else argument[2]) or ()
            )
        if operation == "ASSERT" and rng.random() < 0.5:
            return self.sequence(argument[1])
        return ""


def _whole_runs(least: int, most: int, body: Any) -> list[str]:
    """Words and everyday numbers that a repeated class of characters allows."""
    if len(body) != 1 or not least or (operation := str(body[0][0])) not in _CLASSES:
        return []
    allowed = set(_allowed(operation, tuple(body[0][1]) if operation == "IN" else body[0][1]))
    for runs in (WORDS[:8], _NUMBERS, [word.upper() for word in WORDS[:8]]):
        if found := [run for run in runs if least <= len(run) <= most and allowed >= set(run)]:
            return found
    return []


@lru_cache(MAX_CACHED_PATTERNS)
def _allowed(operation: str, argument: Any) -> str:
    if operation != "IN":
        return _ALPHABET.replace("\n" if operation == "ANY" else chr(argument), "")
    negated = str(argument[0][0]) == "NEGATE"
    members = [(str(kind), value) for kind, value in argument[negated:]]
    named = "".join(
        chr(value if kind == "LITERAL" else value[0])
        for kind, value in members
        if kind in ("LITERAL", "RANGE")
    )
    candidates = dict.fromkeys(_ALPHABET + named)
    found = [c for c in candidates if any(_holds(*member, c) for member in members) != negated]
    return "".join(found) or "\u00e9"


def _holds(kind: str, value: Any, character: str) -> bool:
    if kind == "LITERAL":
        return bool(ord(character) == value)
    if kind == "RANGE":
        return bool(value[0] <= ord(character) <= value[1])
    name = str(value)
    return bool(re.match(_CATEGORIES[name.rpartition("_")[2]], character)) != ("NOT" in name)
