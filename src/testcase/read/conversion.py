"""Python expressions to nodes."""

from __future__ import annotations

import ast
import math
from collections.abc import Callable

from .. import nodes as n
from ..nodes import Node
from .scope import MAGIC_MOCK, MOCK, Scope

_SEQUENCES = {ast.List: n.LIST, ast.Tuple: n.TUPLE, ast.Set: n.SET}
_UNARY = {ast.USub: "neg", ast.UAdd: "pos", ast.Invert: "invert", ast.Not: "not"}
_SIGNS = {
    type(part): sign
    for sign in n.BINARY_OPERATORS
    for part in ast.walk(ast.parse(f"left {sign} right"))
    if isinstance(part, ast.operator | ast.cmpop)
}
_NON_FINITE = {"nan": math.nan, "inf": math.inf, "-inf": -math.inf}
# A stand-in is no use as an argument to these: nothing under test would see it.
_NOT_UNDER_TEST = ("builtins:", "os:", "json:", "re:", "shutil:", "pytest:")


class Inexpressible(Exception):
    """The text cannot be part of a case."""


class UnknownName(Inexpressible):
    pass


def is_call_of(node: Node, *values: str) -> bool:
    return node.kind == n.CALL and node.callee.kind == n.REF and node.callee.value in values


def is_template(tree: ast.AST) -> bool:
    """Such as `"{}: {}".format`. The search must not change it, or it would not fit its values."""
    match tree:
        case ast.Attribute(ast.Constant(str()), "format" | "format_map"):
            return True
    return False


class Converter:
    def __init__(self, scope: Scope, hoist: Callable[[ast.expr], Node] | None = None) -> None:
        """`hoist` turns what has no node, such as a lambda, into a step and a variable."""
        self._scope = scope
        self._hoist = hoist
        self.made_something_up = False

    def node(self, tree: ast.expr, *, lenient: bool = False) -> Node:
        """If `lenient`, a mock stands in for what the text uses but never defined."""
        try:
            node = self._structured(tree, lenient)
            if node is None and self._hoist is None:
                raise Inexpressible
            return node or (self._hoist or self.node)(tree)
        except UnknownName:
            if lenient and self._hoist:
                self.made_something_up = True
                return MAGIC_MOCK
            raise

    def has_node(self, tree: ast.expr) -> bool:
        """Whether its outermost part is something that a node can say."""
        match tree:
            case ast.Call(callee) if is_template(callee):
                return False
            case ast.Call(_, arguments, keywords):
                return _plain(arguments) and all(item.arg for item in keywords)
            case ast.List(items) | ast.Tuple(items) | ast.Set(items):
                return _plain(items)
            case ast.Dict(keys):
                return None not in keys
            case ast.Subscript(_, index):
                return not any(isinstance(part, ast.Slice) for part in ast.walk(index))
            case ast.Compare(_, operators):
                return len(operators) == 1
        return isinstance(tree, ast.Constant | ast.Name | ast.Attribute | ast.UnaryOp | ast.BinOp)

    def _structured(self, tree: ast.expr, lenient: bool) -> Node | None:
        match tree if self.has_node(tree) else None:
            case ast.Constant(value):
                return n.const(value)
            case ast.Name(name):
                if node := self._scope.lookup(name):
                    return node
                raise UnknownName(name)
            case ast.Attribute(owner, name):
                return self._scope.member(self.node(owner), name)
            case ast.List(items) | ast.Tuple(items) | ast.Set(items):
                elements = [self.node(item, lenient=lenient) for item in items]
                return n.listing(elements, _SEQUENCES[type(tree)])
            case ast.Dict(keys, values):
                pairs = zip(filter(None, keys), values, strict=True)
                return n.mapping((self.node(k), self.node(v, lenient=lenient)) for k, v in pairs)
            case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)) if (
                type(number) is not bool
            ):
                return n.const(-number)
            case ast.UnaryOp(operator, operand):
                return Node(n.OPERATOR, _UNARY[type(operator)], (self.node(operand),))
            case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]):
                return Node(n.OPERATOR, _SIGNS[type(sign)], (self.node(left), self.node(right)))
            case ast.Subscript(owner, index):
                return Node(n.OPERATOR, "[]", (self.node(owner), self.node(index)))
            case ast.Call() as call:
                return self._call(call)
        return None

    def _call(self, tree: ast.Call) -> Node:
        callee = self.node(tree.func)
        name = callee.value if callee.kind == n.REF else ""
        lenient = not name.startswith(_NOT_UNDER_TEST)
        positional = [self.node(item, lenient=lenient) for item in tree.args]
        keywords = [
            n.keyword(str(item.arg), self.node(item.value, lenient=lenient))
            for item in tree.keywords
        ]
        if name == "types:SimpleNamespace" and not positional:
            return Node(n.STANDIN, None, tuple(keywords))
        if name == "builtins:dict" and not positional:
            return n.mapping((n.const(item.value), item.children[0]) for item in keywords)
        if name == f"{MOCK}:stub":  # of pytest-mock
            return MAGIC_MOCK
        spelled = None if keywords else _spelled_constant(name, positional)
        return spelled or n.call(callee, *positional, *keywords)


def _plain(items: list[ast.expr]) -> bool:
    return not any(isinstance(item, ast.Starred) for item in items)


def _spelled_constant(callee: str, arguments: list[Node]) -> Node | None:
    """Values that have no literal, and so are written as calls."""
    match callee, arguments:
        case "builtins:set" | "builtins:list" | "builtins:tuple", []:
            return n.listing((), callee.removeprefix("builtins:"))
        case "builtins:set", [(n.LIST | n.TUPLE, _, elements)]:
            return n.listing(elements, n.SET)
        case "builtins:float", [(n.CONST, str(text), _)] if text in _NON_FINITE:
            return n.const(_NON_FINITE[text])
        case "builtins:complex", [(n.CONST, float(real), _), (n.CONST, float(imaginary), _)]:
            return n.const(complex(real, imaginary))
        case "importlib:import_module", [(n.CONST, str(module), _)] if all(
            part.isidentifier() for part in module.split(".")
        ):
            return n.ref(module)
    return None
