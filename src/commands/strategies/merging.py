"""One shape that holds several examples and what lies between them, judged by looks alone."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from itertools import takewhile

from ...testcase import nodes
from ...testcase.nodes import Node
from . import shapes
from .shapes import Piece, Repeat

MOST_LAYOUTS = 4  # strings with more layouts than this are free text
SHORTEST_AFFIX = 3  # fewer shared characters are a coincidence
LEAST_RANGE = 10  # even one example of a number gives a range
LEAST_ROOM = 4  # elements or characters beyond the longest example


def merge(examples: Sequence[Node]) -> Node:
    groups: dict[Hashable, list[Node]] = {}
    for example in examples:
        groups.setdefault(_family(example), []).append(example)
    return shapes.one_of(map(_merge_alike, groups.values()))


def _family(example: Node) -> Hashable:
    kind, value, children = example
    if kind == nodes.CONST:
        is_odd = type(value) is float and not math.isfinite(value)
        return repr(value) if is_odd else type(value).__name__
    if kind == nodes.CALL:
        return children[0], tuple(c.value if c.kind == nodes.KEYWORD else 0 for c in children[1:])
    return (kind, len(children)) if kind == nodes.TUPLE else kind


def _merge_alike(examples: list[Node]) -> Node:
    kind, value, children = first = examples[0]
    if kind == nodes.CONST:
        return _constants(examples)
    if kind in (nodes.LIST, nodes.SET):
        elements = [element for example in examples for element in example.children]
        return _many(examples, merge(elements)) if elements else first
    if kind == nodes.DICT:
        return _dictionaries(examples)
    if kind == nodes.KEYWORD:
        return nodes.keyword(value, merge([example.children[0] for example in examples]))
    if kind not in (nodes.TUPLE, nodes.CALL):
        return shapes.one_of(examples)
    fixed = int(kind == nodes.CALL)
    columns = zip(*(example.children[fixed:] for example in examples), strict=True)
    return Node(kind, value, (*children[:fixed], *map(merge, columns)))


def _many(examples: list[Node], *parts: Node) -> Node:
    lengths = [len(example.children) for example in examples]
    return Node(shapes.MANY, (examples[0].kind, min(1, *lengths), max(lengths) + LEAST_ROOM), parts)


def _dictionaries(examples: list[Node]) -> Node:
    pairs = [pair.children for example in examples for pair in example.children]
    keys = shapes.unique(key for key, _ in pairs)
    has_names = all(key.kind == nodes.CONST and type(key.value) is str for key in keys)
    filled = sum(bool(example.children) for example in examples)
    if pairs and (not has_names or (filled > 1 and len(keys) == len(pairs))):
        return _many(examples, *map(merge, zip(*pairs, strict=True)))
    fields = []
    for key in keys:
        values = [value for each, value in pairs if each == key]
        flag = None if len(values) == len(examples) else shapes.OPTIONAL
        fields.append(Node(nodes.PAIR, flag, (key, merge(values))))
    return nodes.listing(fields, nodes.DICT)


def _constants(examples: list[Node]) -> Node:
    values = [example.value for example in examples]
    kind = type(values[0])
    if kind is bool:
        return Node(shapes.BOOLEANS)
    if kind in (str, bytes):
        return _texts(kind, [shapes.decoded(value) for value in values])
    if kind is not int and (kind is not float or not math.isfinite(values[0])):
        return shapes.one_of(examples)
    low, high = min(values), max(values)
    margin = max(high - low, LEAST_RANGE)
    # The signs that the examples share are kept, as they are so often a rule.
    least = min(low, 1) if low > 0 and kind is int else low if low > 0 else 0
    most = max(high, -1) if kind is int else high
    bounds = [
        max(low - margin, least) if low >= 0 else low - margin,
        min(high + margin, most) if high < 0 else high + margin,
    ]
    if kind is int:
        return Node(shapes.INTEGERS, tuple(bounds))
    finite = bounds if all(map(math.isfinite, bounds)) else [low, high]
    return Node(shapes.FLOATS, tuple(map(float, finite)))


def _texts(kind: type, values: list[str]) -> Node:
    distinct = list(dict.fromkeys(values))
    is_repeated = len(values) >= 2 * len(distinct) and len(distinct) > 1
    if is_repeated and all(value.isidentifier() for value in distinct):
        return shapes.one_of(shapes.text(kind, [value]) for value in distinct)
    layouts: dict[tuple[str, ...], list[list[str]]] = {}
    for value in distinct:
        runs = shapes.runs(value)
        layouts.setdefault(tuple("" if _is_word(run) else run for run in runs), []).append(runs)
    if len(layouts) > MOST_LAYOUTS:
        return shapes.text(kind, _column(distinct))
    return shapes.one_of(
        shapes.text(kind, [piece for runs in zip(*rows, strict=True) for piece in _column(runs)])
        for rows in layouts.values()
    )


def _is_word(run: str) -> bool:
    return run.isascii() and run.isalnum()


def _shared_start(runs: Sequence[str]) -> str:
    shared = takewhile(lambda column: len(set(column)) == 1, zip(*runs, strict=False))
    return "".join(column[0] for column in shared)


def _column(runs: Sequence[str]) -> list[Piece]:
    is_shared = len(set(runs)) == 1
    if is_shared and (not _is_word(runs[0]) or (len(runs) > 1 and not runs[0].isdigit())):
        return [runs[0]]
    prefix = "" if is_shared else _shared_start(runs)
    if len(prefix) < SHORTEST_AFFIX or prefix.isdigit():
        prefix = ""
    rests = [run[len(prefix) :] for run in runs]
    alphabet, lengths = shapes.alphabet_of("".join(rests)), [len(rest) for rest in rests]
    if alphabet == shapes.ANYTHING:  # a pattern's dot would leave out newlines
        return [Repeat(alphabet, min(1, *map(len, runs)), max(map(len, runs)) + LEAST_ROOM)]
    is_code = alphabet in (shapes.DIGITS, shapes.HEX, shapes.UPPER)
    if is_code and len(set(lengths)) == 1:
        return [prefix, Repeat(alphabet, lengths[0], lengths[0])]
    return [prefix, Repeat(alphabet, min(1, *lengths), max(lengths) + LEAST_ROOM)]
