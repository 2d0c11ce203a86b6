"""Print text that may have come from the user's code or a model."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from typing import TextIO

from ..common.events import Observer


def harmless(text: str, stream: TextIO) -> str:
    """With escapes for whatever would steer the terminal or fail to encode."""
    shown = "".join(
        char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in text
    )
    encoding = stream.encoding or "ascii"
    return shown.encode(encoding, "backslashreplace").decode(encoding)


def say(text: str, stream: TextIO | None = None) -> None:
    stream = stream or sys.stdout
    try:
        print(harmless(text, stream), file=stream, flush=True)
    except BrokenPipeError:  # `covsearch ... | head` should still write its suite
        with suppress(OSError), open(os.devnull, "w") as sink:
            os.dup2(sink.fileno(), stream.fileno())


class Remarks(Observer):
    """For a command whose standard output is its result alone."""

    def notice(self, text: str) -> None:
        say(text, sys.stderr)

    def warning(self, text: str) -> None:
        say(f"warning: {text}", sys.stderr)


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
