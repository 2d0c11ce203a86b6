"""The awkward but legal neighbours of a value: where a slip in code is likeliest to show."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from ...testcase import nodes
from ...testcase.nodes import Node, const

MAX_REPEATED = 60  # characters of a text that is doubled
LARGE = 2_500_000  # past thousands and millions, and not round
_WORD = re.compile(r"[A-Za-z]+")
# Each takes the place of one word of a text, so that the rest keeps its form.
_WORDS = {
    "accented": "caf\u00e9",
    "non latin": "\u6771\u4eac",
    "right to left": "\u05e9\u05dc\u05d5\u05dd",
    "styled letters in": "\U0001d407\U0001d422",
    "combining accent in": "cafe\u0301",
    "markup in": 'a & <b> "c"',
}
_END_OF_YEAR = (const(12), const(31))


class Awkward(NamedTuple):
    said: str  # what is awkward about it, to go before a noun
    node: Node


def neighbours(node: Node) -> list[Awkward]:
    kind, value, _ = node
    found: Iterator[tuple[str, Node]]
    if kind == nodes.CONST:
        found = ((said, const(other)) for said, other in _of_constant(value))
    else:
        found = _of_container(node)
    firsts: dict[str, Awkward] = {}
    for said, other in found:
        firsts.setdefault(repr(other), Awkward(said, other))
    return [each for key, each in firsts.items() if key != repr(node)]


def _of_constant(value: object) -> Iterator[tuple[str, object]]:
    if isinstance(value, bool):
        yield "false" if value else "true", not value
    elif isinstance(value, (int, float)) and abs(value) < math.inf:
        yield "zero", type(value)(0)
        yield "negative", -abs(value) or type(value)(-1)
        yield "float" if type(value) is int else "whole", float(round(value) % LARGE)
        yield "large", type(value)(LARGE)
        yield "large negative", type(value)(-LARGE)
        if type(value) is float:
            yield "tiny", 0.004
    elif isinstance(value, str):
        yield from _of_text(value)
    elif isinstance(value, bytes):
        yield from ((said, text.encode()) for said, text in _of_text(value.decode("latin-1")))
        yield "undecodable", value + b"\xff"


def _of_text(text: str) -> Iterator[tuple[str, str]]:
    yield "empty", ""
    if not text.strip():
        return
    yield "upper case", text.upper()
    yield "lower case", text.lower()
    yield "space around", f"  {text} "
    yield "line end after", f"{text}\n"
    yield "windows line ends in", text.replace("\n", "\r\n")
    if len(text) <= MAX_REPEATED:
        yield (
            "repeated",
            text + ("" if text[-1].isspace() else "\n" if "\n" in text else " ") + text,
        )
    if number := re.fullmatch(r"\d+(\.\d+)?", text):
        yield "negative", f"-{number[0]}"
    yield "quoted", f'"{text}"'
    words = list(_WORD.finditer(text))
    for word in dict.fromkeys(words[-1:] + words[:1]):
        head, tail = text[: word.start()], text[word.end() :]
        yield from ((said, head + new + tail) for said, new in _WORDS.items())
        yield "wide space in", f"{head}\u3000{word[0]}{tail}"


def _of_container(node: Node) -> Iterator[tuple[str, Node]]:
    kind, _, children = node
    if kind == nodes.CALL and children[0].value in ("datetime:date", "datetime:datetime"):
        if all(part.kind == nodes.CONST for part in children[1:4]) and children[3:]:
            leap_day = const(2024), const(2), const(29)
            for said, day in (("year end", (children[1], *_END_OF_YEAR)), ("leap day", leap_day)):
                yield said, nodes.with_children(node, (children[0], *day, *children[4:]))
    elif kind in (nodes.LIST, nodes.TUPLE, nodes.DICT) and children:
        yield "empty", Node(kind)
        yield "one item in", nodes.with_children(node, children[:1])
        yield "reversed", nodes.with_children(node, children[::-1])
        if kind != nodes.DICT:
            yield "repeats in", nodes.extended(node, children[0])
