"""Draws from a shape, many times faster than Hypothesis, and as fond of edge cases."""

from __future__ import annotations

import re
from collections.abc import Iterable
from random import Random
from typing import Any

from ...search import regexes
from ...testcase import nodes
from ...testcase.nodes import Node
from . import shapes
from .shapes import Piece, Repeat

EDGE_CHANCE = 0.3  # of a bound, an awkward value or one of the module's constants
MAGNITUDES = (4, 8, 16, 32, 64, 128)  # bits; Hypothesis draws unbounded integers of these sizes
# Each upsets a common assumption about case, digits, white space or encodings.
_AWKWARD_CHARACTERS = "\0\t\n\r\x1c\x7f\x85\xa0\xb2\xb5\xdf\xe9\xff\u0130\u0131\u0149\u01c5\u0301\u0663\u2028\u4e2d\ufb01\U0001f600"  # fmt: skip  # noqa: E501
_AWKWARD_TEXT = (
    *("0", "00", "-1", "1e5", "0.0", "nan", "inf", "None", "null", "true", "False"),
    *(" ", ".", "..", "/", "\\", "%", "%s", "{", "{}", "'", '"', "\r\n", "_", "-", "(", "["),
)
_AWKWARD_FLOATS = (0.0, 5e-324, -5e-324, 1e-300, 1e-7, 0.5, 1.0, -1.0, 1 / 3)
_SURROGATES = range(0xD800, 0xE000)


class Undrawable(Exception):
    """An argument depends on another in a way that this draw cannot satisfy."""


class Sampler:
    def __init__(self, rng: Random, constants: Iterable[Any]) -> None:
        """Hypothesis also mixes the constants of the code under test into its draws."""
        self._rng = rng
        known = list(constants)
        self._numbers = [0, 1, -1, *(each for each in known if type(each) in (int, float))]
        self._texts = [*_AWKWARD_TEXT, *(each for each in known if type(each) is str)]

    def arguments(self, row: Node) -> Node:
        """Draw a TUPLE of arguments, some of which may depend on others."""
        if row.kind == shapes.ONE_OF:
            row = self._rng.choice(row.children)
        drawn = [part if part.kind == shapes.DEPENDS else self.draw(part) for part in row.children]
        for index, part in enumerate(drawn):
            if part.kind == shapes.DEPENDS:
                drawn[index] = self._related(part.value[0], drawn[part.value[1]])
        return nodes.with_children(row, drawn)

    def draw(self, shape: Node) -> Node:
        kind, value, children = shape
        rng = self._rng
        if kind == shapes.TEXT:
            return nodes.const(self._text(*value))
        if kind == shapes.INTEGERS:
            return nodes.const(self._integer(*value))
        if kind == shapes.FLOATS:
            return nodes.const(self._float(*value))
        if kind == shapes.BOOLEANS:
            return nodes.const(rng.random() < 0.5)
        if kind == shapes.STEPS:
            steps = range(*value)
            return nodes.const(steps[self._count(0, len(steps) - 1)])
        if kind == shapes.PATTERN:
            return nodes.const(regexes.sample(re.compile(value), rng))
        if kind == shapes.ONE_OF:
            return self.draw(rng.choice(children))
        if kind == shapes.MANY:
            return self._many(shape)
        if kind == nodes.DICT:
            children = tuple(pair for pair in children if not pair.value or rng.random() < 0.5)
        elif kind == nodes.PAIR:
            value = None
        return (
            Node(kind, value, tuple(map(self.draw, children))) if children or not value else shape
        )

    def _many(self, shape: Node) -> Node:
        kind, fewest, most = shape.value
        element = nodes.pair(*shape.children) if kind == nodes.DICT else shape.children[0]
        count = self._count(fewest, most)
        if kind in (nodes.LIST, nodes.TUPLE) and self._is_edge():
            return nodes.listing([self.draw(element)] * count, kind)
        return nodes.listing([self.draw(element) for _ in range(count)], kind)

    def _is_edge(self) -> bool:
        return self._rng.random() < EDGE_CHANCE

    def _count(self, fewest: int, most: int) -> int:
        rng = self._rng
        if self._is_edge():
            return rng.choice((fewest, fewest, min(fewest + 1, most), most))
        return rng.randint(fewest, most)

    def _integer(self, lowest: int | None, highest: int | None) -> int:
        rng = self._rng
        reach = 2 ** rng.choice(MAGNITUDES)
        low = min(highest or 0, 0) - reach if lowest is None else lowest
        high = max(lowest or 0, 0) + reach if highest is None else highest
        if self._is_edge():
            number = rng.choice((low, high, rng.choice(self._numbers)))
            if type(number) is int and low <= number <= high:
                return number
        return rng.randint(low, high)

    def _float(self, low: float, high: float) -> float:
        rng = self._rng
        number = rng.uniform(low, high)
        if self._is_edge():
            special = rng.choice(_AWKWARD_FLOATS), rng.choice(self._numbers), round(number)
            edge = rng.choice((low, high, *special))
            if low <= edge <= high:
                return float(edge)
        return number

    def _text(self, kind: type, pieces: tuple[Piece, ...]) -> str | bytes:
        is_alone = len(pieces) == 1
        drawn = "".join(self._piece(piece, is_alone) for piece in pieces)
        return drawn if kind is str else bytes(ord(character) % 256 for character in drawn)

    def _piece(self, piece: Piece, is_alone: bool) -> str:
        rng = self._rng
        if not isinstance(piece, Repeat):
            return piece if isinstance(piece, str) else rng.choice(piece)
        alphabet, fewest, most = piece
        pool = shapes.characters(alphabet)
        if self._is_edge():
            whole = rng.choice(self._texts)
            if fewest <= len(whole) <= most and all(character in pool for character in whole):
                return whole
        if alphabet == shapes.ANYTHING:
            point = rng.randrange(2 ** rng.choice((8, 10, 16, 20)))
            exotic = "" if point in _SURROGATES else chr(point) * 10
            pool = rng.choice((pool, pool + _AWKWARD_CHARACTERS, _AWKWARD_CHARACTERS + exotic))
            pool = pool if is_alone else pool.replace("\n", "")
        if self._is_edge():
            simplest = "0" if "0" in pool else pool[0]
            pool = rng.choice((simplest, pool[-1], "".join(rng.choices(pool, k=2))))
        return "".join(rng.choices(pool, k=self._count(fewest, most)))

    def _related(self, relation: str, other: Node) -> Node:
        if relation == shapes.SAME:
            return other
        if relation == shapes.AT_LEAST and type(other.value) is int:
            return nodes.const(other.value + self._count(0, shapes.SPAN))
        found = members(other)
        if found is not None and relation == shapes.LENGTH:
            return nodes.const(len(found))
        if not found:
            raise Undrawable
        index = self._count(0, len(found) - 1)
        return nodes.const(index) if relation == shapes.INDEX else found[index]


def members(value: Node) -> list[Node] | None:
    """What iterating over it gives, for a string, list, tuple or dict."""
    if value.kind == nodes.DICT:
        return shapes.unique(pair.children[0] for pair in value.children)
    if value.kind == nodes.CONST and isinstance(value.value, str | bytes):
        return [nodes.const(each) for each in value.value]
    return list(value.children) if value.kind in (nodes.LIST, nodes.TUPLE) else None
