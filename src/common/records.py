"""Reads JSON Lines from elsewhere. A bad record is named by its line, and the rest go on."""

from __future__ import annotations

import codecs
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeAlias, TypeVar

from .errors import UsageError

T = TypeVar("T")
Json: TypeAlias = "bool | int | float | str | list[Json] | dict[str, Json] | None"
Record: TypeAlias = dict[str, Json]
# What reading a record that has the wrong shape may raise.
_UNUSABLE = (KeyError, TypeError, ValueError, SyntaxError, AttributeError, RecursionError)


def read_text(path: Path) -> str:
    try:
        return decoded(path.read_bytes())
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None


def decoded(data: bytes) -> str:
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return data.decode("utf-16" if is_wide else "utf-8-sig", "replace")


def read_records(
    path: Path, convert: Callable[[Record], T], warn: Callable[[str], None]
) -> Iterator[T]:
    """`convert` raises KeyError, TypeError or ValueError at a record that it cannot use."""
    for number, line in enumerate(read_text(path).split("\n"), 1):
        try:
            if line.strip():
                yield convert(json.loads(line))
        except _UNUSABLE as error:
            reason = f"it has no {error}" if isinstance(error, KeyError) else str(error)
            warn(f"{path}, line {number}, is passed over: {reason}.")


def text_field(record: Record, name: str) -> str:
    if not isinstance(value := record[name], str):
        raise TypeError(f"{name} is not text")
    return value
