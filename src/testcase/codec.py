"""Nodes and drafts to JSON-able data and back, exactly.

Decoding validates, since a worker's message is untrusted: anything malformed is a `ValueError`.
"""

from __future__ import annotations

import math
import re
import struct
import sys
from collections.abc import Collection
from typing import Any, NamedTuple

from . import draft as drafts
from . import nodes as n
from .draft import Draft, Restore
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
    *(n.TWEAK, n.STANDIN, n.STUB, n.SUBCLASS, n.DRIVE),
}
_PARTS = n.GIVENS | {n.LET, n.ASSIGN, n.DELETE, n.VERBATIM}
_RESTORES = (
    *(drafts.REBOUND, drafts.ADDED, drafts.MUTATED, drafts.MUTATED_DEEPLY),
    *(drafts.CACHED, drafts.COPIED, drafts.COLLECTED, drafts.ENVIRONMENT),
)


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
    n.VERBATIM: _Shape(_TEXT, 0, _MANY),
    n.CASE: _Shape(_NOTHING, 0, _MANY, _PARTS),
}


def encode_node(node: Node) -> Any:
    return [node.kind, _encode_value(node.value), *map(encode_node, node.children)]


def decode_node(data: Any) -> Node:
    return _decode_node(data, _SHAPES, 0)


def encode_draft(draft: Draft) -> Any:
    return {
        "name": _encode_value(draft.name),
        "case": encode_node(draft.case),
        "checks": [encode_node(check) for check in draft.checks],
        "raises": draft.raises and encode_node(draft.raises),
        "message": _encode_value(draft.message),
        "rung": draft.rung,
        "mentions": None if draft.mentions is None else list(draft.mentions),
        "variables": list(draft.variables),
        "restores": [
            [how, owner and encode_node(owner), _encode_value(name)]
            for how, owner, name in draft.restores
        ],
        "parameters": list(map(_encode_value, draft.parameters)),
        "comment": _encode_value(draft.comment),
        "absent": list(draft.absent),
        "fallback": list(map(encode_node, draft.fallback)),
        "skipped": draft.skipped,
        "is_bug": draft.is_bug,
    }


def decode_draft(data: Any) -> Draft:
    _require(isinstance(data, dict) and set(data) == set(Draft._fields), "a draft's fields")
    return Draft(
        name=_typed(_decode_value(data["name"]), _TEXT),
        case=_decode_node(data["case"], {n.CASE}, 0),
        checks=tuple(_decode_node(c, _EXPRESSIONS, 0) for c in _typed(data["checks"], (list,))),
        raises=_optional_expression(data["raises"]),
        message=_typed(_decode_value(data["message"]), _TEXT + _NOTHING),
        rung=_typed(data["rung"], (int,)),
        mentions=None if data["mentions"] is None else _names(data["mentions"]),
        variables=_names(data["variables"]),
        restores=tuple(map(_decode_restore, _typed(data["restores"], (list,)))),
        parameters=tuple(
            _typed(_decode_value(name), _TEXT) for name in _typed(data["parameters"], (list,))
        ),
        comment=_typed(_decode_value(data["comment"]), _TEXT),
        absent=_names(data["absent"]),
        fallback=tuple(_decode_node(c, _EXPRESSIONS, 0) for c in _typed(data["fallback"], (list,))),
        skipped=_typed(data["skipped"], _TEXT),
        is_bug=_typed(data["is_bug"], (bool,)),
    )


def _names(data: object) -> tuple[str, ...]:
    return tuple(_typed(name, _TEXT) for name in _typed(data, (list,)))


def _decode_restore(data: Any) -> Restore:
    how, owner, name = _typed(data, (list,))
    needs_no_owner = how in (drafts.ENVIRONMENT, drafts.EVENT_LOOP, drafts.SETTING, drafts.OBJECTS)
    _require(needs_no_owner or (how in _RESTORES and owner is not None), "a restore")
    return Restore(how, _optional_expression(owner), _typed(_decode_value(name), _TEXT))


def _optional_expression(data: Any) -> Node | None:
    return None if data is None else _decode_node(data, _EXPRESSIONS, 0)


def _decode_node(data: Any, kinds: Collection[str], depth: int) -> Node:
    _require(depth <= MAX_DEPTH, "a shallower tree")
    kind, encoded, *rest = _typed(data, (list,))
    _require(_typed(kind, _TEXT) in kinds, "another kind of node here")
    shape = _SHAPES[kind]
    value = _typed(_decode_value(encoded), shape.values)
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
    if kind == n.DRIVE:
        return value in n.DRIVES
    if kind == n.STUB:
        return value in (None, n.ASYNC)
    if kind in (n.ASSIGN, n.DELETE):
        return children[0].kind == n.ATTR or children[0][:2] == (n.OPERATOR, "[]")
    if kind == n.TWEAK and any(child.kind != n.KEYWORD for child in children[1:]):
        return False
    return kind not in (n.CALL, n.TWEAK) or children[0].kind != n.KEYWORD


def _encode_value(value: Any) -> Any:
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


def _decode_value(data: Any) -> Any:
    if not isinstance(data, list):
        return data
    tag, digits = (_typed(part, _TEXT) for part in data)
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


def _typed(value: Any, types: tuple[type, ...]) -> Any:
    if type(value) not in types:
        raise ValueError(f"malformed test data: unexpected {type(value).__name__}")
    return value


def _require(condition: bool, expected: str) -> None:
    if not condition:
        raise ValueError(f"malformed test data: expected {expected}")
