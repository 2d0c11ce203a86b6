"""A value as text that two versions of a module give alike only if they made the same thing."""

from __future__ import annotations

import enum
import re
from collections import deque
from typing import Any

MAX_DEPTH = 6
MAX_MEMBERS = 500
FLOAT_DIGITS = 12  # reordering a sum changes the last few, which is no change of behaviour
_ADDRESS = re.compile(r" at 0x[0-9a-f]+| name=\d+(?=>)")  # or the number of an open file
_BRACKETS = {list: "[]", tuple: "()", deque: "[]", set: "{}", frozenset: "{}", dict: "{}"}


def fingerprint(value: Any, depth: int = 0) -> str:
    kind = type(value)
    if kind is float:
        return repr(float(f"{value:.{FLOAT_DIGITS}g}"))
    if kind is int and value.bit_length() > MAX_MEMBERS:
        return hex(value)
    if kind is str:
        return repr(_ADDRESS.sub("", value))
    if kind in (type(None), bool, int, bytes):
        return repr(value)
    if depth > MAX_DEPTH:
        return "..."
    if base := next((each for each in _BRACKETS if issubclass(kind, each)), None):
        return _container(value, base, depth + 1)
    if isinstance(value, enum.Enum):
        return f"{kind.__name__}.{value.name}"
    if callable(value) and hasattr(value, "__code__"):
        return "<function>"
    names = [*getattr(value, "__dict__", ()), *getattr(kind, "__slots__", ())]
    if isinstance(value, type) or not names:
        return _ADDRESS.sub("", repr(value))
    # Private names are the module's own business, and a refactoring may change them.
    public = sorted(name for name in names if name[0] != "_" and hasattr(value, name))
    fields = (f"{name}={fingerprint(getattr(value, name), depth + 1)}" for name in public)
    return f"{kind.__name__}({', '.join(fields)})"


def _container(value: Any, base: Any, depth: int) -> str:
    members = list(base.__iter__(value))[:MAX_MEMBERS]
    parts = [fingerprint(member, depth) for member in members]
    if base is dict:
        values = (fingerprint(dict.__getitem__(value, key), depth) for key in members)
        parts = [f"{key}: {each}" for key, each in zip(parts, values, strict=True)]
    opening, closing = tuple(_BRACKETS[base])
    return opening + ", ".join(sorted(parts) if opening == "{" else parts) + closing
