"""A shape as the expression that makes its Hypothesis strategy."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ...testcase import nodes
from ...testcase.nodes import Node, call, const, keyword, listing, ref
from . import shapes
from .shapes import Piece, Repeat

STRATEGIES = "hypothesis.strategies"
DRAW = "draw"
_FOR_MANY = {nodes.LIST: "lists", nodes.TUPLE: "lists", nodes.SET: "sets"}
_IMMUTABLE = (nodes.CONST, nodes.REF, nodes.VAR, nodes.TUPLE)
_SPECIAL = re.compile(r"[\\.^$*+?{}\[\]|()]")


def strategy(shape: Node) -> Node:
    kind, value, children = shape
    if _is_constant(shape):
        return _st("none") if shape == nodes.NONE else _st("just", shape)
    if kind == shapes.BOOLEANS:
        return _st("booleans")
    if kind in (shapes.INTEGERS, shapes.FLOATS):
        if None not in value:
            return _st(kind, *map(const, value))
        return _st(kind, min_value=value[0], max_value=value[1])
    if kind == shapes.STEPS:
        return _st("sampled_from", call(ref("builtins", "range"), *map(const, value)))
    if kind == shapes.TEXT:
        return _text(*value)
    if kind == shapes.PATTERN:
        ascii_only = keyword("alphabet", _st("characters", codec="ascii"))
        return nodes.extended(_st("from_regex", const(value), fullmatch=True), ascii_only)
    if kind == shapes.ONE_OF:
        return _one_of(children)
    if kind == shapes.MANY:
        name = _FOR_MANY.get(value[0], "dictionaries")
        made = _st(name, *map(strategy, children), min_size=value[1] or None, max_size=value[2])
        return _mapped(made, "tuple") if value[0] == nodes.TUPLE else made
    if kind == nodes.CALL:
        return _st("builds", children[0], *map(strategy, children[1:]))
    if kind == nodes.KEYWORD:
        return keyword(value, strategy(children[0]))
    if not children:  # never `just`, which would hand every draw the same list
        return _st("builds", ref("builtins", kind))
    if kind == nodes.DICT:
        return _fields(children)
    if kind == nodes.LIST and len(children) == 1:
        return _st("lists", strategy(children[0]), min_size=1, max_size=1)
    made = _st("tuples", *map(strategy, children))
    return made if kind == nodes.TUPLE else _mapped(made, kind)


def either(strategies: Sequence[Node]) -> Node:
    return strategies[0] if len(strategies) == 1 else _st("one_of", *strategies)


def composite(row: Node, variables: Sequence[str]) -> list[tuple[str, Node]]:
    """Each argument's variable and what is assigned to it, in an order that works."""
    pairs = sorted(
        zip(variables, row.children, strict=True), key=lambda pair: pair[1].kind == shapes.DEPENDS
    )
    return [(name, _drawn(shape, variables)) for name, shape in pairs]


def _drawn(shape: Node, variables: Sequence[str]) -> Node:
    draw = nodes.var(DRAW)
    if shape.kind != shapes.DEPENDS:
        return shape if shapes.is_exact(shape) else call(draw, strategy(shape))
    relation, other = shape.value[0], nodes.var(variables[shape.value[1]])
    length = call(ref("builtins", "len"), other)
    if relation == shapes.INDEX:
        return call(draw, _st("integers", const(0), Node(nodes.OPERATOR, "-", (length, const(1)))))
    if relation == shapes.MEMBER:
        return call(draw, _st("sampled_from", call(ref("builtins", "list"), other)))
    if relation == shapes.AT_LEAST:
        highest = Node(nodes.OPERATOR, "+", (other, const(shapes.SPAN)))
        return call(draw, _st("integers", other, highest))
    return length if relation == shapes.LENGTH else other


def _st(name: str, *arguments: Node, **settings: object) -> Node:
    given = [keyword(key, const(value)) for key, value in settings.items() if value is not None]
    return call(ref(STRATEGIES, name), *arguments, *given)


def _mapped(made: Node, builtin: str) -> Node:
    return call(nodes.attr(made, "map"), ref("builtins", builtin))


def _is_constant(shape: Node) -> bool:
    return all(part.kind in _IMMUTABLE for part in nodes.walk(shape))


def _one_of(children: Sequence[Node]) -> Node:
    constants = [child for child in children if _is_constant(child)]
    if len(constants) < 2:
        return either([strategy(child) for child in children])
    others = [strategy(child) for child in children if not _is_constant(child)]
    return either([_st("sampled_from", listing(constants)), *others])


def _fields(pairs: Sequence[Node]) -> Node:
    def fields(flag: str | None) -> Node:
        chosen = (pair.children for pair in pairs if pair.value == flag)
        return nodes.mapping((key, strategy(value)) for key, value in chosen)

    optional = fields(shapes.OPTIONAL)
    made = _st("fixed_dictionaries", fields(None))
    return nodes.extended(made, keyword("optional", optional)) if optional.children else made


def _text(kind: type, pieces: tuple[Piece, ...]) -> Node:
    only = pieces[0]
    if len(pieces) == 1 and isinstance(only, Repeat) and only.alphabet == shapes.ANYTHING:
        name = "text" if kind is str else "binary"
        return _st(name, min_size=only.fewest or None, max_size=only.most)
    pattern = shapes.encoded(kind, "".join(map(_pattern, pieces)))
    return _st("from_regex", const(pattern), fullmatch=True)


def _pattern(piece: Piece) -> str:
    if isinstance(piece, str):
        plain = _SPECIAL.sub(r"\\\g<0>", piece)
        return "".join(c if c.isprintable() and c.isascii() else ascii(c)[1:-1] for c in plain)
    if not isinstance(piece, Repeat):
        return f"({'|'.join(map(_pattern, piece))})"
    alphabet, fewest, most = piece
    if fewest == most:
        return alphabet if most == 1 else f"{alphabet}{{{most}}}"
    return f"{alphabet}{{{fewest},{most}}}"
