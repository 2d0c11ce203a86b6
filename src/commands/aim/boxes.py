"""Rewrites the boxed tracebacks of Rich, which Typer and structlog print too, as plain ones."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

_TOP = re.compile(r"[╭┌]─+ Traceback \(most recent call last\) ─+[╮┐]")
_ROW = re.compile(r"│ (?P<text>.*?) *│\s*$")
# A long place is folded over rows, and loses the spaces at the folds.
_PLACE = re.compile(r"(?P<path>.+?):(?P<line>\d+) ?in ?(?P<name>\S+)")
_CODE = re.compile(r"(?P<mark>[❱> ]) +\d+(?: (?P<code>.*))?")
_NESTED_BOX = tuple("╭┌│╰└")  # of local variables


def unboxed(lines: Iterable[str]) -> Iterator[str]:
    rows = iter(lines)
    for line in rows:
        if not _TOP.search(line):
            yield line
            continue
        place = ""
        for inner in rows:  # up to the box's lower edge
            if not (row := _ROW.search(inner)):
                break
            text, code = row["text"], _CODE.fullmatch(row["text"])
            if text and not code and not text.startswith((" ", *_NESTED_BOX)):
                place += text
                continue
            yield from _frame(place)
            place = ""
            if code and code["mark"] != " ":
                yield "    " + (code["code"] or "").lstrip("│ ")
        yield from _frame(place)  # the source was not at hand


def _frame(place: str) -> Iterator[str]:
    if found := _PLACE.fullmatch(place):
        yield f'  File "{found["path"]}", line {found["line"]}, in {found["name"]}'
