"""A shape is an expression tree in which some parts stand for many values."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from ...testcase import nodes
from ...testcase.nodes import Node

# The comment gives the value, then the children.
BOOLEANS = "booleans"
INTEGERS = "integers"  # (lowest, highest), where None is no bound
FLOATS = "floats"  # (lowest, highest)
STEPS = "steps"  # (start, stop, step), as for range
TEXT = "text"  # (str or bytes, pieces); a piece is a literal, a tuple of words, or a Repeat
PATTERN = "pattern"  # a regular expression that the module itself uses
ONE_OF = "one of"  # -; shapes
MANY = "many"  # (LIST, TUPLE, SET or DICT, fewest, most); the element, or the key and value
DEPENDS = "depends"  # (a relation, the index of the argument that it depends on)
OPTIONAL = "optional"  # the value of a PAIR that its DICT may leave out

SAME, LENGTH, INDEX, MEMBER, AT_LEAST = "same", "length", "index", "member", "at least"
SPAN = 1000  # how far AT_LEAST goes beyond the other argument

ANYTHING = "."  # alone it is any text at all; within a pattern, any without a newline
PRINTABLE, ALPHANUMERIC, LETTERS = "[ -~]", "[A-Za-z0-9]", "[A-Za-z]"
LOWER, UPPER, DIGITS, HEX = "[a-z]", "[A-Z]", "[0-9]", "[0-9a-f]"

_UNBOUNDED_BITS = 64
_UNICODE_BITS = 20
_KINDS = frozenset({BOOLEANS, INTEGERS, FLOATS, STEPS, TEXT, PATTERN, ONE_OF, MANY, DEPENDS})
# Hex needs a digit, a letter and some length, or words such as "face" would pass for it.
_RUNS = re.compile(
    r"(?<![0-9A-Za-z])(?=[a-f]*[0-9])(?=[0-9]*[a-f])[0-9a-f]{6,}(?![0-9A-Za-z])"
    r"|[0-9]+|[A-Za-z]+|[^0-9A-Za-z]+"
)


class Repeat(NamedTuple):
    alphabet: str  # a character class
    fewest: int
    most: int


Piece = str | Repeat | tuple[str, ...]


def text(kind: type, pieces: Iterable[Piece]) -> Node:
    kept = tuple(piece for piece in pieces if piece)
    literals = [piece for piece in kept if isinstance(piece, str)]
    if len(literals) == len(kept):
        return nodes.const(encoded(kind, "".join(literals)))
    return Node(TEXT, (kind, kept))


def encoded(kind: type, value: str) -> str | bytes:
    return value if kind is str else value.encode("latin-1")


def decoded(value: str | bytes) -> str:
    return value if isinstance(value, str) else value.decode("latin-1")


def runs(value: str) -> list[str]:
    """Its words, numbers and the punctuation between them."""
    return _RUNS.findall(value)


def alphabet_of(value: str) -> str:
    """The narrowest of the usual classes that holds every character."""
    for alphabet in (DIGITS, LOWER, UPPER, LETTERS, HEX, ALPHANUMERIC, PRINTABLE):
        if set(value) <= set(characters(alphabet)):
            return alphabet
    return ANYTHING


@cache
def characters(alphabet: str) -> str:
    """The ASCII members of a class."""
    return "".join(re.findall(alphabet, "".join(map(chr, range(128)))))


def one_of(shapes: Iterable[Node]) -> Node:
    flat = [part for s in shapes for part in (s.children if s.kind == ONE_OF else (s,))]
    distinct = unique(flat)
    return distinct[0] if len(distinct) == 1 else Node(ONE_OF, None, tuple(distinct))


def unique(shapes: Iterable[Node]) -> list[Node]:
    return list({repr(shape): shape for shape in shapes}.values())  # by repr, as 1 == True


def is_exact(shape: Node) -> bool:
    return not any(
        part.kind in _KINDS or (part.kind == nodes.PAIR and part.value)
        for part in nodes.walk(shape)
    )


def size(shape: Node) -> int:
    return sum(
        1
        + (len(part.value) if part.kind == nodes.CONST and type(part.value) in (str, bytes) else 0)
        for part in nodes.walk(shape)
    )


def breadth(shape: Node) -> float:
    """Roughly, the number of values that it stands for, in bits."""
    kind, value, children = shape
    inner = [breadth(child) for child in children]
    if kind in (INTEGERS, FLOATS):
        if None in value:
            return float(_UNBOUNDED_BITS * value.count(None))
        return math.log2(value[1] - value[0] + 1) + (_UNBOUNDED_BITS if kind == FLOATS else 0)
    if kind == TEXT:
        return sum(map(_piece_breadth, value[1]))
    if kind == ONE_OF:
        return max(inner) + math.log2(len(inner))
    if kind == MANY:
        return float(sum(inner) * value[2] + math.log2(value[2] - value[1] + 1))
    if kind == STEPS:
        return math.log2(len(range(*value)))
    return {BOOLEANS: 1, PATTERN: _UNICODE_BITS}.get(kind, 0) + sum(inner)


def _piece_breadth(piece: Piece) -> float:
    if isinstance(piece, Repeat):
        is_any = piece.alphabet == ANYTHING
        return piece.most * (_UNICODE_BITS if is_any else math.log2(len(characters(piece[0]))))
    return 0 if isinstance(piece, str) else math.log2(len(piece))
