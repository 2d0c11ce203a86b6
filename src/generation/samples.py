"""`--samples`: real data, cut into small and varied values that the search can pass in."""

from __future__ import annotations

import codecs
import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import dropwhile
from pathlib import Path
from statistics import median_high

from ..campaign.options import sample_files
from ..common.errors import UsageError
from ..common.records import Json
from ..subject.references import literal
from ..testcase import nodes
from ..testcase.nodes import Node

MAX_BYTES = 8 << 20  # read from one file; the rest would only repeat its kinds of row
MAX_PER_FORM = 400  # the search must get round to each
PER_LAYOUT = 2  # of values that look alike
MAX_TEXT = 2000  # the most that a test may hold
_TABLES = (".csv", ".tsv")
_BOMS = {codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}


def read_samples(paths: Iterable[Path]) -> list[Node]:
    """A LIST for each form that a program may take the data in: line, record, document..."""
    forms: dict[str, dict[str, list[Node]]] = {}
    for path in paths:
        for file in sample_files(path):
            for form, value in _values(file):
                layouts = forms.setdefault(form, {})
                layout = _layout(value)
                has_room = len(layouts) < MAX_PER_FORM or layout in layouts
                if (
                    has_room
                    and len(layouts.get(layout, ())) < PER_LAYOUT
                    and (node := _node(value))
                ):
                    layouts.setdefault(layout, []).append(node)
    groups = [[node for alike in layouts.values() for node in alike] for layouts in forms.values()]
    if not any(groups):
        raise UsageError("--samples holds no text.\nName log, CSV or JSON files, or their folder.")
    return [nodes.listing(group[:MAX_PER_FORM]) for group in groups if group]


def _node(value: object) -> Node | None:
    if isinstance(value, str):
        return nodes.const(value) if len(value) <= MAX_TEXT else None
    return literal(value)


def _layout(value: object) -> str:
    """Values that differ only in their numbers look alike."""
    return re.sub(r"\d+", "0", str(value)[:MAX_TEXT])


def _values(path: Path) -> Iterator[tuple[str, object]]:
    text = _text(path)
    with suppress(ValueError, RecursionError):
        yield from _json_values(json.loads(text))
        return
    if path.suffix.lower() in _TABLES:
        with suppress(csv.Error):
            yield from _table_values(text)
    for line in filter(str.strip, text.split("\n")):
        yield "line", line
        yield "lines", [line]
        if path.suffix.lower() not in _TABLES:
            yield "document", f"{line}\n"
        with suppress(ValueError, RecursionError):
            if line[0] == "{":
                yield from _record_values(json.loads(line))
    yield from [("document", text)] * bool(text.strip())


def _json_values(document: Json) -> Iterator[tuple[str, object]]:
    for cut in _cuts(document):
        yield "document", json.dumps(cut)
        yield "parsed", cut
    for records in document.values() if isinstance(document, dict) else [document]:
        for record in records if isinstance(records, list) else ():
            yield from _record_values(record)


def _cuts(document: Json) -> Iterator[Json]:
    """The document with just one row of its longest list."""
    if isinstance(document, list):
        yield from ([row] for row in document)
        return
    members = document if isinstance(document, dict) else {}
    lists = {key: value for key, value in members.items() if isinstance(value, list) and value}
    if not lists:
        yield document
        return
    longest = max(lists, key=lambda key: len(lists[key]))
    short = {**members, **{key: value[:1] for key, value in lists.items()}}
    yield from ({**short, longest: [row]} for row in lists[longest])


def _table_values(text: str) -> Iterator[tuple[str, object]]:
    """A title, or Excel's `sep=` line, may stand above the header, which fills its row."""
    text = re.sub(r'\A"?sep=.?"?[,;]*\n', "", text)
    lines = list(filter(None, text.split("\n")))
    delimiter = max(",;\t|", key=lambda mark: _usual(line.count(mark) for line in lines))
    table = [row for row in csv.reader(io.StringIO(text), delimiter=delimiter) if any(row)]
    filled = _usual(sum(map(bool, row)) for row in table)
    rows = dropwhile(lambda row: sum(map(bool, row)) < min(filled, 2), table)
    header = next(rows, [])
    for row in rows:
        document = io.StringIO()
        csv.writer(document, delimiter=delimiter, lineterminator="\n").writerows([header, row])
        yield "document", document.getvalue()
        yield "row", row
        yield from _record_values(dict(zip(header, row, strict=False)))


def _usual(counts: Iterable[int]) -> int:
    return median_high([*counts] or [0])


def _record_values(record: Json) -> Iterator[tuple[str, object]]:
    yield "record", record
    yield "records", [record]
    for value in record.values() if isinstance(record, dict) else ():
        if isinstance(value, str):
            yield "field", value


def _text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.\nCheck --samples.") from None
    if len(data) == MAX_BYTES and data[:2] not in _BOMS:
        data = data.rpartition(b"\n")[0]
    try:
        text = data.decode(_BOMS.get(data[:2], "utf-8-sig"))
    except UnicodeError:
        text = data.decode("cp1252", "replace")
    return "" if "\0" in text else text.replace("\r\n", "\n").replace("\r", "\n")
