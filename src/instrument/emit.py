"""The fragments of syntax that probes are made of."""

from __future__ import annotations

import ast
from typing import TypeVar

from . import sites

_Node = TypeVar("_Node", bound=ast.AST)


def at(node: _Node, origin: ast.AST) -> _Node:
    """Give new nodes the position of `origin`, so that tracebacks name the right line."""
    pending: list[ast.AST] = [node]
    while pending:
        part = pending.pop()
        if not hasattr(part, "lineno"):
            ast.copy_location(part, origin)
            pending += ast.iter_child_nodes(part)
    return node


def name(identifier: str) -> ast.expr:
    return ast.Name(identifier, ast.Load())


def call(identifier: str, *args: ast.expr | int | None) -> ast.expr:
    values = [arg if isinstance(arg, ast.expr) else ast.Constant(arg) for arg in args]
    return ast.Call(name(identifier), values, [])


def probe(index: int) -> ast.expr:
    return ast.Subscript(name(sites.PROBES), ast.Constant(index), ast.Load())


def burn() -> ast.expr:
    """An expression that is true, unless the fuel has run out."""
    return call(sites.NEXT, name(sites.FUEL))


def marking(goal: int, value: ast.expr) -> ast.expr:
    """An expression that hits a goal and then evaluates `value`."""
    return at(ast.BoolOp(ast.Or(), [call(sites.MARK, goal, 1), value]), value)


def hit(goal: int, origin: ast.AST) -> ast.stmt:
    target = ast.Subscript(name(sites.HITS), ast.Constant(goal), ast.Store())
    return at(ast.Assign([target], ast.Constant(1)), origin)


def do(value: ast.expr, origin: ast.AST) -> ast.stmt:
    return at(ast.Expr(value), origin)


def take(branch: int, origin: ast.AST) -> list[ast.stmt]:
    return [hit(branch, origin), do(call(sites.TAKE, branch), origin)]


def gate(index: int, origin: ast.AST) -> ast.match_case:
    """A class pattern hands the subject to `__instancecheck__` without binding a name to it."""
    cls = ast.Attribute(name(sites.GATES), sites.gate_name(index), ast.Load())
    return at(ast.match_case(ast.MatchClass(cls, [], [], []), None, [ast.Pass()]), origin)
