"""Print text that may have come from the user's code or a model."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import TextIO


def harmless(text: str, stream: TextIO) -> str:
    """With escapes for whatever would steer the terminal or fail to encode."""
    shown = "".join(
        char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in text
    )
    encoding = stream.encoding or "ascii"
    return shown.encode(encoding, "backslashreplace").decode(encoding)


def say(text: str, stream: TextIO) -> None:
    try:
        print(harmless(text, stream), file=stream, flush=True)
    except BrokenPipeError:  # `covsearch ... | head` should still write its suite
        with suppress(OSError), open(os.devnull, "w") as sink:
            os.dup2(sink.fileno(), stream.fileno())


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
