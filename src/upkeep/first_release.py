"""Finds what the first release wrote in a file that has been edited since.

Its header has only a hash of the whole text. But any text with that hash is the original.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain

from ..common import output
from ..testcase.verbatim import first_line
from ..testcase.write.formatting import FormattingError, in_default_layout
from .editing import applied, deleting
from .suite_file import SuiteFile


def with_origin(file: SuiteFile, committed: Iterable[str]) -> SuiteFile:
    """`committed` are its earlier versions, which are read only if nothing simpler helps."""
    if not (header := output.stamp_in(file.text)) or file.entries:
        return file
    guesses = (f"{header}{each}" for each in _undone(file.text.partition(header)[2]))
    for text in chain(guesses, committed):
        if text.startswith(header) and output.is_stamped(text):
            file = SuiteFile(file.text)
            file.entries = SuiteFile(text).entries
            break
    return file


def _undone(body: str) -> Iterator[str]:
    """Without a formatter's work, and without what was appended or one thing that was put in."""
    with suppress(FormattingError, SyntaxError):
        for text in (body, in_default_layout(body)):
            file = SuiteFile(text)
            for statement in file.tree.body:
                last = statement.end_lineno or 0
                yield "\n".join(file.lines[:last]) + "\n"
                yield applied(text, [deleting(file, first_line(statement), last)])
