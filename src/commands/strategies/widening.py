"""Widen one example, part by part, for as long as its draws still behave as it does."""

from __future__ import annotations

import enum
import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import permutations
from typing import Any

from ...subject.references import literal, resolve
from ...testcase import nodes
from ...testcase.nodes import Node
from . import shapes
from .sampling import members
from .texts import Holds, TextWidener

# Bounds that a number is tried at, besides the constants of the code.
ROUND_NUMBERS = (0, 1, 5, 10, 100, 1000, 10**4, 10**6)
MOST_BOUNDS = 30  # on each side
FLOAT_MARGIN = 0.001  # how near a float comes to a constant that it must not reach
STEP_COUNT = 200  # values in a range with a stride
LARGEST_STEP = 1000
MOST_ELEMENTS = 5  # enough for loops to repeat, and few enough to draw quickly
MOST_RELATIONS = 4  # each costs a whole widening
NARROW_BITS = 3  # an argument with so few values is being held back by another


class Widener:
    def __init__(self, constants: Sequence[Any], patterns: Sequence[str], cautious: bool) -> None:
        self._texts = TextWidener(constants, patterns, cautious)
        self._numbers = [c for c in constants if type(c) in (int, float) and abs(c) < 2**64]
        self._cautious = cautious

    def arguments(self, row: Node, holds: Holds) -> Node:
        """Widen a TUPLE of arguments. One may follow another, if that frees either of them."""
        best = self._parts(row, holds)
        for relation, source, follower in list(_relations(row))[:MOST_RELATIONS]:
            tied = nodes.replace(row, (follower,), Node(shapes.DEPENDS, (relation, source)))
            if not holds(tied):
                continue
            tied = self._parts(tied, holds)
            gain = shapes.breadth(tied.children[source]) - shapes.breadth(best.children[source])
            is_held_back = shapes.breadth(best.children[follower]) < NARROW_BITS
            if gain > 1 or (
                gain >= 0 and is_held_back and relation in (shapes.INDEX, shapes.MEMBER)
            ):
                return tied
        return best

    def _widen(self, example: Node, holds: Holds) -> Node:
        kind, value, _ = example
        if kind == nodes.CONST:
            if type(value) in (str, bytes):
                return self._texts.widen(example, holds)
            if type(value) is bool:
                return Node(shapes.BOOLEANS) if holds(Node(shapes.BOOLEANS)) else example
            is_number = type(value) is int or (type(value) is float and math.isfinite(value))
            return self._number(example, holds) if is_number else example
        if kind == nodes.REF:
            return shapes.one_of([example, *filter(holds, _fellow_members(example))])
        if kind == nodes.DICT:
            return self._dictionary(example, holds)
        if kind in (nodes.LIST, nodes.SET):
            return self._collection(example, holds)
        return self._parts(example, holds)

    def _parts(self, shape: Node, holds: Holds) -> Node:
        first = int(shape.kind in (nodes.CALL, nodes.PAIR))  # the callee or key stays
        for index in range(first, len(shape.children)):
            wider = self._widen(shape.children[index], partial(_within, holds, shape, index))
            shape = nodes.replace(shape, (index,), wider)
        return shape

    def _collection(self, example: Node, holds: Holds) -> Node:
        if not example.children:
            return example
        count = len(example.children)
        # One element may stand for all, which is the most readable outcome.
        for element in shapes.unique(example.children)[:MOST_ELEMENTS]:
            for fewest in (1, count) if example.kind == nodes.LIST and count > 1 else (1,):
                many = Node(shapes.MANY, (example.kind, fewest, fewest), (element,))
                if holds(many):
                    return _resized(self._parts(many, holds), holds)
        fixed = self._parts(example, holds)
        if example.kind == nodes.SET:
            return fixed
        many = Node(shapes.MANY, (example.kind, count, count), (shapes.one_of(fixed.children),))
        longer = many._replace(value=(example.kind, count, count + MOST_ELEMENTS))
        return _resized(many, holds) if holds(many) else longer if holds(longer) else fixed

    def _dictionary(self, example: Node, holds: Holds) -> Node:
        for pair in example.children[:MOST_ELEMENTS]:
            many = Node(shapes.MANY, (nodes.DICT, 1, 1), pair.children)
            if holds(many):
                many = self._parts(many, holds)
                if shapes.breadth(many.children[0]) > NARROW_BITS + MOST_ELEMENTS:
                    if many.children[0].kind != shapes.TEXT or _is_free(many.children[0]):
                        return _resized(many, holds)
                break
        fields = self._parts(example, holds)
        for index, pair in enumerate(fields.children):
            looser = nodes.replace(fields, (index,), pair._replace(value=shapes.OPTIONAL))
            fields = looser if holds(looser) else fields
        return fields

    def _number(self, example: Node, holds: Holds) -> Node:
        value = example.value
        cast = type(value)
        kind, margin = (shapes.INTEGERS, 1) if cast is int else (shapes.FLOATS, FLOAT_MARGIN)
        marks = {cast(sign * number) for number in ROUND_NUMBERS for sign in (1, -1)}
        marks |= {cast(round(c + d, 9)) for c in (0, *self._numbers) for d in (-margin, 0, margin)}
        bounds = [value, value]
        for side, sign in ((1, 1), (0, -1)):
            beyond = sorted((m for m in marks if sign * (m - value) > 0), reverse=sign < 0)
            if len(beyond) > MOST_BOUNDS:
                beyond = [*beyond[:MOST_BOUNDS], beyond[-1]]
            for mark in beyond:
                if not holds(nodes.const(mark)):
                    break
                if not holds(Node(kind, (bounds[0], mark) if side else (mark, bounds[1]))):
                    break
                bounds[side] = mark
            else:
                open_ended = (bounds[0], None) if side else (None, bounds[1])
                if cast is int and not self._cautious and holds(Node(kind, open_ended)):
                    bounds[side] = None
        if bounds[0] != bounds[1] or bounds[0] is None:
            return Node(kind, tuple(bounds))
        steps = sorted({2, *(c for c in self._numbers if type(c) is int and 1 < c <= LARGEST_STEP)})
        strides = (Node(shapes.STEPS, (value, value + STEP_COUNT * step, step)) for step in steps)
        return next(filter(holds, strides), example) if cast is int else example


def _within(holds: Holds, shape: Node, index: int, part: Node) -> bool:
    return holds(nodes.replace(shape, (index,), part))


def _is_free(key: Node) -> bool:
    return all(isinstance(piece, shapes.Repeat) for piece in key.value[1])


def _resized(many: Node, holds: Holds) -> Node:
    kind, fewest, most = many.value
    longest = max(most + 2, MOST_ELEMENTS)
    for bounds in ((0, longest), (1, longest), (fewest, longest), (fewest, most + 1)):
        if holds(resized := many._replace(value=(kind, *bounds))):
            return resized
    return many


def _fellow_members(example: Node) -> list[Node]:
    try:
        value = resolve(example.value)
    except Exception:
        return []
    fellows = type(value) if isinstance(value, enum.Enum) else ()
    return [node for node in map(literal, fellows) if node][:MOST_BOUNDS]


def _relations(row: Node) -> Iterator[tuple[str, int, int]]:
    """Each relation that the example has: which, from what argument, and to what argument."""
    for (source, first), (follower, second) in permutations(enumerate(row.children), 2):
        inside, is_integer = members(first), type(second.value) is int
        if inside and is_integer and second.value == len(inside):
            yield shapes.LENGTH, source, follower
        if inside and second in inside and second.kind == nodes.CONST:
            yield shapes.MEMBER, source, follower
        if inside and is_integer and 0 <= second.value < len(inside):
            yield shapes.INDEX, source, follower
        if type(first.value) is int and is_integer and first.value <= second.value:
            yield shapes.AT_LEAST, source, follower
        if source < follower and first == second and first.kind == nodes.CONST and first.value:
            yield shapes.SAME, source, follower
