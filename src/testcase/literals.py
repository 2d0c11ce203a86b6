"""Constants and names as source."""

from __future__ import annotations

import keyword
import re
import unicodedata
from collections.abc import Container

# Python can be set to refuse decimal literals of more than 640 digits.
_DECIMAL_BITS = 2000


def spell(value: object) -> str:
    """A literal. Numbers that have none, such as NaN, are the caller's business."""
    if isinstance(value, str | bytes):
        # Prompts and messages never pass through ruff, and should read like the written file.
        text = repr(value)
        return text if '"' in text else text.replace("'", '"')
    if isinstance(value, float | complex):
        return repr(value).replace("e+", "e").replace("inf", "1e999")
    if isinstance(value, int) and value.bit_length() > _DECIMAL_BITS:
        return f"{'-' * (value < 0)}0x{abs(value):X}"
    return "..." if value is ... else repr(value)


def quoted(text: str, *, raw: bool = False) -> str:
    if raw and text.isprintable() and not text.endswith("\\"):
        for quote in "\"'":
            if quote not in text:
                return f"r{quote}{text}{quote}"
    return spell(text)


def is_name(text: str) -> bool:
    """Whether source can spell it: the compiler normalises identifiers."""
    return (
        text.isidentifier()
        and not keyword.iskeyword(text)
        and text != "__debug__"
        and unicodedata.is_normalized("NFKC", text)
    )


def as_name(text: str, fallback: str = "value") -> str:
    if is_name(text):
        return text
    letters = (c if f"a{c}".isidentifier() else "_" for c in unicodedata.normalize("NFKC", text))
    name = re.sub("_+", "_", "".join(letters)).strip("_")
    return next(filter(is_name, (name, f"{fallback}_{name}".rstrip("_"), fallback)))


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()


def unused(name: str, *taken: Container[str]) -> str:
    candidate, number = name, 1
    while any(candidate in names for names in taken):
        number += 1
        candidate = f"{name}_{number}"
    return candidate
