"""Compiles a module once with every small fault in it, each behind a switch (mutant schemata)."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from copy import copy
from types import CodeType
from typing import Any, NamedTuple, TypeVar

from . import emit
from .rewrite import compiling

# A built-in, called with a mutant's number wherever that mutant would act.
SWITCH = "__cs_mutant__"
MAX_SHOWN = 70  # characters of a fault, for a line of the summary

# Between them, these replacements are as hard to detect as all the others.
_RELATIONS: dict[type, tuple[type[ast.cmpop], ...]] = {
    ast.Lt: (ast.LtE, ast.NotEq, ast.GtE), ast.LtE: (ast.Lt, ast.Eq, ast.Gt),
    ast.Gt: (ast.GtE, ast.NotEq, ast.LtE), ast.GtE: (ast.Gt, ast.Eq, ast.Lt),
    ast.Eq: (ast.NotEq,), ast.NotEq: (ast.Eq,), ast.Is: (ast.IsNot,), ast.IsNot: (ast.Is,),
    ast.In: (ast.NotIn,), ast.NotIn: (ast.In,),
}  # fmt: skip
_NUMERIC_RELATIONS: dict[type, tuple[type[ast.cmpop], ...]] = {
    ast.Eq: (ast.LtE, ast.GtE),
    ast.NotEq: (ast.Lt, ast.Gt),
}
_OPERATORS: dict[type, tuple[type[ast.operator], ...]] = {
    ast.Add: (ast.Sub, ast.Mult), ast.Sub: (ast.Add, ast.BitXor), ast.Mult: (ast.Div, ast.Add),
    ast.Div: (ast.Mult, ast.FloorDiv), ast.FloorDiv: (ast.Mult, ast.Div),
    ast.Mod: (ast.FloorDiv,), ast.Pow: (ast.Mult,), ast.BitOr: (ast.BitAnd, ast.BitXor),
    ast.BitAnd: (ast.BitOr,), ast.BitXor: (ast.BitOr,), ast.LShift: (ast.RShift,),
    ast.RShift: (ast.LShift,),
}  # fmt: skip
# Run when a function is defined, never at all, or not as expressions.
_UNTOUCHED = frozenset({"annotation", "returns", "decorator_list", "pattern", "format_spec"})
_LOGGING = frozenset("debug info warning warn error exception critical log".split())
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)

_Node = TypeVar("_Node", bound=ast.AST)


class Mutant(NamedTuple):
    line: int
    original: ast.AST
    replacement: ast.AST

    def describe(self) -> tuple[int, str, str]:
        return self.line, _shown(self.original), _shown(self.replacement)


def plant(tree: ast.Module, path: str) -> tuple[CodeType, list[Mutant]]:
    """Only the bodies of functions are changed. The tree is left as it is."""
    planter = _Planter()
    with compiling():
        module = planter.children(tree, False)
        return compile(module, path, "exec", dont_inherit=True), planter.mutants


def with_fuel(tree: ast.Module, path: str) -> CodeType:
    """No mutant and no probe, but its loops burn fuel."""
    with compiling():
        module = _Planter(plants=False).children(tree, False)
        return compile(module, path, "exec", dont_inherit=True)


class _Planter:
    def __init__(self, plants: bool = True) -> None:
        self._plants = plants
        self.mutants: list[Mutant] = []

    def children(self, node: _Node, active: bool) -> _Node:
        made = copy(node)
        is_function = isinstance(node, _FUNCTIONS)
        for field, value in ast.iter_fields(node):
            if field in _UNTOUCHED or isinstance(value, ast.arguments):
                continue
            inside = active or (is_function and field == "body")
            if isinstance(value, list):
                setattr(made, field, [self._visit(each, node, inside) for each in value])
            else:
                setattr(made, field, self._visit(value, node, inside))
        if active and isinstance(made, ast.For | ast.While | ast.AsyncFor):
            made.body.insert(0, emit.do(emit.burn(), node))  # a fault may make it endless
        return made

    def _visit(self, node: Any, parent: ast.AST, active: bool) -> Any:
        if not isinstance(node, ast.AST) or _is_wording(node, parent):
            return node
        made: Any = self.children(node, active)
        for fault in _faults(node, parent) if active and self._plants else ():
            switch = emit.call(SWITCH, len(self.mutants))
            self.mutants.append(Mutant(getattr(node, "lineno", 0), node, fault))
            if isinstance(fault, ast.expr):
                made = emit.at(ast.IfExp(switch, fault, made), node)
            elif isinstance(fault, ast.stmt):
                made = emit.at(ast.If(switch, [fault], [made]), node)
        return made


def _is_wording(node: ast.AST, parent: ast.AST) -> bool:
    """Docstrings, messages and logs: a test that pinned them down would only be brittle."""
    if isinstance(node, ast.Expr):
        callee = node.value.func if isinstance(node.value, ast.Call) else None
        return isinstance(node.value, ast.Constant) or getattr(callee, "attr", "") in _LOGGING
    is_text = isinstance(node, ast.Constant) and isinstance(parent, ast.JoinedStr)
    return is_text or isinstance(parent, ast.Raise) or node is getattr(parent, "msg", None)


def _faults(node: ast.AST, parent: ast.AST) -> Iterator[ast.AST]:
    if isinstance(node, ast.Compare):
        numeric = any(_is_number(side) for side in (node.left, *node.comparators))
        for index, kind in enumerate(map(type, node.ops)):
            for other in _RELATIONS[kind] + (_NUMERIC_RELATIONS.get(kind, ()) if numeric else ()):
                yield _with(node, ops=[*node.ops[:index], other(), *node.ops[index + 1 :]])
    elif isinstance(node, ast.BinOp | ast.AugAssign):
        operands = (getattr(node, side, None) for side in ("left", "right", "value"))
        most = 1 if any(map(_is_sequence, operands)) else None  # any other just raises as well
        yield from (_with(node, op=other()) for other in _OPERATORS.get(type(node.op), ())[:most])
    elif isinstance(node, ast.BoolOp):
        yield _with(node, op=ast.And() if isinstance(node.op, ast.Or) else ast.Or())
    elif isinstance(node, ast.UnaryOp):
        yield from [node.operand] * (not isinstance(node.op, ast.UAdd))
    elif isinstance(node, ast.Constant):
        yield from (_with(node, value=other) for other in _other_values(node.value))
    elif isinstance(node, ast.Return | ast.Assign):
        if node.value is not None and not isinstance(node.value, ast.Constant):
            yield _with(node, value=ast.copy_location(ast.Constant(None), node))
    elif isinstance(node, ast.Expr | ast.Delete):
        yield ast.Pass()
    elif isinstance(node, ast.Break | ast.Continue):
        yield ast.Break() if isinstance(node, ast.Continue) else ast.Continue()
    elif isinstance(node, ast.expr) and node is getattr(parent, "test", None):
        yield ast.UnaryOp(ast.Not(), node)


def _other_values(value: object) -> tuple[object, ...]:
    if isinstance(value, bool):
        return (not value,)
    if isinstance(value, int | float):
        return value + 1, value - 1
    if isinstance(value, str):
        return (f"XX{value}XX",)
    return (b"XX" + value + b"XX",) if isinstance(value, bytes) else ()


def _is_number(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and type(node.value) in (int, float)


def _is_sequence(node: ast.AST | None) -> bool:
    is_text = isinstance(node, ast.Constant) and isinstance(node.value, str | bytes)
    return is_text or isinstance(node, ast.JoinedStr | ast.List | ast.Tuple)


def _with(node: _Node, **fields: object) -> _Node:
    changed = copy(node)
    vars(changed).update(fields)
    return changed


def _shown(node: ast.AST) -> str:
    with compiling():
        text = " ".join(ast.unparse(node).split())
    return text if len(text) <= MAX_SHOWN else f"{text[: MAX_SHOWN - 3]}..."
