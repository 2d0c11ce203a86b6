"""Nodes to JSON-able data and back, exactly. Archives are stored in this form.

Decoding validates, since a worker's message is untrusted: anything malformed is a `ValueError`.
"""

from __future__ import annotations

import math
import re
import struct
import sys
from collections.abc import Collection
from typing import NamedTuple, TypeVar, cast

from . import nodes as n
from .helpers import definition_of
from .nodes import Node
from .pins import is_well_formed

# Beyond any readable test, and within what `json` and Python's own parser can nest.
MAX_DEPTH = 90
# Larger integers travel as hexadecimal: Python refuses long decimal conversions.
_PLAIN_INTEGERS = 2**63
_SURROGATE = re.compile("[\ud800-\udfff]")
_MANY = sys.maxsize

_EXPRESSIONS = n.SEQUENCES | {
    *(n.CONST, n.DICT, n.REF, n.VAR, n.ATTR, n.CALL, n.OPERATOR),
    *(n.TWEAK, n.STANDIN, n.STUB, n.SUBCLASS, n.DRIVE, n.HELPER),
}
_PARTS = n.GIVENS | {n.LET, n.ASSIGN, n.DELETE, n.VERBATIM}
_Value = TypeVar("_Value")


class _Shape(NamedTuple):
    values: tuple[type, ...]
    fewest: int = 0
    most: int = 0
    children: Collection[str] = _EXPRESSIONS


_NOTHING = (type(None),)
_TEXT = (str,)
_SHAPES = {
    n.CONST: _Shape((type(None), bool, int, float, complex, str, bytes, type(...))),
    **dict.fromkeys(n.SEQUENCES, _Shape(_NOTHING, 0, _MANY)),
    n.DICT: _Shape(_NOTHING, 0, _MANY, {n.PAIR}),
    **dict.fromkeys((n.PAIR, n.ASSIGN), _Shape(_NOTHING, 2, 2)),
    n.VERBOSE: _Shape(_NOTHING),
    **dict.fromkeys((n.REF, n.VAR, n.FOLDER), _Shape(_TEXT)),
    **dict.fromkeys((n.ATTR, n.KEYWORD, n.DRIVE, n.ENV, n.FILE, n.PATCH), _Shape(_TEXT, 1, 1)),
    **dict.fromkeys((n.CALL, n.TWEAK), _Shape(_NOTHING, 1, _MANY, _EXPRESSIONS | {n.KEYWORD})),
    **dict.fromkeys((n.RAISES, n.STDIN, n.ARGV, n.DELETE), _Shape(_NOTHING, 1, 1)),
    n.OPERATOR: _Shape(_TEXT, 1, 2),
    n.STANDIN: _Shape(_TEXT + _NOTHING, 0, _MANY, {n.KEYWORD}),
    n.STUB: _Shape(_TEXT + _NOTHING, 0, _MANY, {n.ANSWER}),
    n.ANSWER: _Shape((int,), 1, 1, _EXPRESSIONS | {n.RAISES}),
    n.SUBCLASS: _Shape(_TEXT, 0, _MANY, {n.KEYWORD}),
    n.PIN: _Shape(_TEXT, 1, _MANY, {n.CONST, n.PAIR}),
    n.LET: _Shape(_TEXT + _NOTHING, 1, 1),
    **dict.fromkeys((n.VERBATIM, n.HELPER), _Shape(_TEXT, 0, _MANY)),
    n.CASE: _Shape(_NOTHING, 0, _MANY, _PARTS),
}


def encode_node(node: Node) -> list[object]:
    return [node.kind, encode_value(node.value), *map(encode_node, node.children)]


def decode_node(data: object) -> Node:
    return _decode_node(data, _SHAPES, 0)


def _decode_node(data: object, kinds: Collection[str], depth: int) -> Node:
    _require(depth <= MAX_DEPTH, "a shallower tree")
    kind, encoded, *rest = typed(data, list)
    _require(typed(kind, str) in kinds, "another kind of node here")
    shape = _SHAPES[kind]
    value: object = typed(decode_value(encoded), *shape.values)
    _require(shape.fewest <= len(rest) <= shape.most, f"the children of a {kind}")
    children = tuple(_decode_node(child, shape.children, depth + 1) for child in rest)
    node = Node(sys.intern(kind), value, children)
    _require(_well_formed(node), f"a well-formed {kind}")
    return node


def _well_formed(node: Node) -> bool:
    kind, value, children = node
    if kind in (n.REF, n.PATCH, n.SUBCLASS, n.STANDIN):
        return value is None or ":" in value[1:]
    if kind == n.OPERATOR:
        return value in n.OPERATORS and len(children) == (1 if value in n.UNARY_OPERATORS else 2)
    if kind == n.PIN:
        return is_well_formed(node)
    if kind == n.HELPER:
        return definition_of(value) is not None
    if kind == n.DRIVE:
        return value in n.DRIVES
    if kind == n.STUB:
        return value in (None, n.ASYNC)
    if kind in (n.ASSIGN, n.DELETE):
        return children[0].kind == n.ATTR or children[0][:2] == (n.OPERATOR, "[]")
    if kind == n.TWEAK and any(child.kind != n.KEYWORD for child in children[1:]):
        return False
    return kind not in (n.CALL, n.TWEAK) or children[0].kind != n.KEYWORD


def encode_value(value: object) -> object:
    if isinstance(value, str):
        # JSON would join two lone surrogates that happen to stand together.
        if _SURROGATE.search(value):
            return ["str", value.encode("utf-8", "surrogatepass").hex()]
    elif isinstance(value, int):
        if abs(value) >= _PLAIN_INTEGERS:
            return ["int", hex(value)]
    elif isinstance(value, float):
        if not math.isfinite(value):
            return ["float", struct.pack(">d", value).hex()]
    elif isinstance(value, complex):
        return ["complex", struct.pack(">dd", value.real, value.imag).hex()]
    elif isinstance(value, bytes):
        return ["bytes", value.hex()]
    elif value is ...:
        return ["ellipsis", ""]
    elif value is not None:
        raise ValueError(f"a node cannot hold a {type(value).__name__}")
    return value


def decode_value(data: object) -> object:
    if not isinstance(data, list):
        return data
    tag, digits = (typed(part, str) for part in data)
    if tag == "int":
        return int(digits, 16)
    raw = bytes.fromhex(digits)
    if tag == "str":
        return raw.decode("utf-8", "surrogatepass")
    if tag == "bytes":
        return raw
    if (tag, len(raw)) == ("float", 8):
        return struct.unpack(">d", raw)[0]
    if (tag, len(raw)) == ("complex", 16):
        return complex(*struct.unpack(">dd", raw))
    _require(tag == "ellipsis", "a constant")
    return ...


def typed(value: object, *types: type[_Value]) -> _Value:
    if type(value) not in types:
        names = " or ".join(each.__name__ for each in types)
        raise ValueError(f"expected {names}, not {type(value).__name__}")
    return cast(_Value, value)


def _require(condition: bool, expected: str) -> None:
    if not condition:
        raise ValueError(f"malformed test data: expected {expected}")
