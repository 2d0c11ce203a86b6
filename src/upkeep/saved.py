"""A test file on disk, in whatever encoding and line ends its owner saved it."""

from __future__ import annotations

import io
import os
import tokenize
from difflib import SequenceMatcher
from pathlib import Path

from .suite_file import SuiteFile


class Unusable(Exception):
    """The file cannot be read or run, so nothing is done to it."""


def parsed(content: bytes) -> SuiteFile:
    try:
        encoding = tokenize.detect_encoding(io.BytesIO(content).readline)[0]
        return SuiteFile(io.TextIOWrapper(io.BytesIO(content), encoding).read())
    except (SyntaxError, ValueError) as error:
        raise Unusable(f"it is not valid Python: {error}") from None


def encoded(text: str, old: bytes) -> bytes:
    """In the old file's encoding, and with the line ends that each of its lines had."""
    encoding = tokenize.detect_encoding(io.BytesIO(old).readline)[0]
    before, lines = (
        old.splitlines(keepends=True),
        text.encode(encoding, "backslashreplace").split(b"\n"),
    )
    usual = b"\r\n" if 2 * old.count(b"\r\n") > len(before) else b"\n"
    ended = [line + usual for line in lines[:-1]] + lines[-1:]
    for was, now, size in SequenceMatcher(
        None, old.splitlines(), lines[:-1], False
    ).get_matching_blocks():
        for step in range(size):
            if before[was + step].endswith((b"\n", b"\r")):
                ended[now + step] = before[was + step]
    return b"".join(ended)


def content_of(path: Path) -> bytes:
    try:
        return path.read_bytes() if os.path.lexists(path) else b""
    except OSError as error:
        raise Unusable(f"it cannot be read: {error.strerror}") from None
