"""Small changes to source text, each of a kind that mends common slips. All else stays as it is."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterator
from itertools import accumulate, combinations
from typing import NamedTuple

from ...subject.evidence import Function
from ...subject.syntax import parse

# The kinds, the likeliest first. A later kind is also likelier to pass tests by accident.
KINDS = ("operator", "constant", "condition", "off-by-one", "swap", "name", "guard", "statement")
MAX_NAMES = 12  # that are tried in the place of one

_SYMBOLS: dict[type, str] = {
    ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!=",
    ast.Is: "is", ast.IsNot: "is not", ast.In: "in", ast.NotIn: "not in", ast.And: "and",
    ast.Or: "or", ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//",
    ast.Mod: "%", ast.Pow: "**", ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^",
    ast.LShift: "<<", ast.RShift: ">>",
}  # fmt: skip
_FAMILIES = (
    ("<", "<=", ">", ">=", "==", "!="), ("is", "is not"), ("in", "not in"), ("and", "or"),
    ("+", "-", "*", "//", "/", "%", "**"), ("&", "|", "^", "<<", ">>"),
    ("^", "**"), ("is", "=="), ("is not", "!="), ("&", "and"), ("|", "or"),
)  # fmt: skip
_TWINS = (
    ("min", "max"), ("any", "all"), ("int", "float"), ("append", "extend"), ("upper", "lower"),
    ("startswith", "endswith"), ("pop", "popleft"), ("strip", "lstrip", "rstrip"),
    ("floor", "ceil"), ("keys", "values", "items"), ("bisect_left", "bisect_right"),
)  # fmt: skip
_PLAIN_RESULTS = ("0", "False", "True", "[]", '""', "-1")
_WAYS_OUT = ("return None", "continue", *(f"return {value}" for value in _PLAIN_RESULTS))
_ATOMS = (ast.Name, ast.Attribute, ast.Call, ast.Subscript)
_TAKE_COUNTS = (ast.Slice, ast.Compare, ast.Return, ast.Assign, ast.Call)
_Placed = ast.stmt | ast.expr
_Operation = ast.Compare | ast.BoolOp | ast.BinOp | ast.AugAssign
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n|$)")


class Edit(NamedTuple):
    start: int
    end: int
    text: str
    line: int
    kind: str

    def applied(self, source: str) -> str:
        return source[: self.start] + self.text + source[self.end :]


def lines_in(source: str) -> list[str]:
    """With their ends, as Python counts them: `splitlines` also breaks at form feeds."""
    return [line for line in _LINE.findall(source) if line]


def body_lines(function: Function) -> range:
    return range(function.body[0].lineno, (function.end_lineno or 0) + 1)


def edits_at(source: str, lines: Collection[int], python: str | None = None) -> list[Edit]:
    editor = _Editor(source, python)
    found = editor.edits(editor.tree, editor.tree, lines)
    changes = (edit for edit in found if source[edit.start : edit.end] != edit.text)
    return list({edit[:3]: edit for edit in changes}.values())


class _Editor:
    def __init__(self, source: str, python: str | None) -> None:
        self.tree = parse(source, python)
        self._source, self._lines = source, lines_in(source)
        self._starts = [0, *accumulate(map(len, self._lines))]

    def edits(self, node: ast.AST, scope: ast.AST, lines: Collection[int]) -> Iterator[Edit]:
        for field, value in ast.iter_fields(node):
            if field in ("annotation", "returns"):
                continue
            for child in value if isinstance(value, list) else [value]:
                # Positions inside f-strings are unreliable before Python 3.12.
                if isinstance(child, ast.AST) and not isinstance(child, ast.JoinedStr):
                    if getattr(child, "lineno", 0) in lines:
                        yield from self._of(child, node, scope)
                    inner = child if isinstance(child, Function) else scope
                    yield from self.edits(child, inner, lines)

    def _offset(self, line: int, column: int) -> int:
        return self._starts[line - 1] + len(self._lines[line - 1].encode()[:column].decode())

    def _span(self, node: _Placed) -> tuple[int, int]:
        end = self._offset(node.end_lineno or 0, node.end_col_offset or 0)
        return self._offset(node.lineno, node.col_offset), end

    def _text(self, node: _Placed) -> str:
        return self._source[slice(*self._span(node))]

    def _put(self, node: _Placed, kind: str, *texts: str) -> Iterator[Edit]:
        return (Edit(*self._span(node), text, node.lineno, kind) for text in texts)

    def _of(self, node: ast.AST, parent: ast.AST, scope: ast.AST) -> Iterator[Edit]:
        if isinstance(node, ast.stmt):
            yield from self._of_statement(node, scope)
        if isinstance(node, _Operation):
            yield from self._of_operators(node)
        is_target = isinstance(getattr(node, "ctx", None), ast.Store | ast.Del)
        if isinstance(node, ast.expr) and not is_target:
            yield from self._of_expression(node, parent, scope)

    def _of_expression(self, node: ast.expr, parent: ast.AST, scope: ast.AST) -> Iterator[Edit]:
        text = self._text(node)
        if isinstance(node, ast.Constant) and isinstance(value := node.value, int | float):
            others = [not value] if type(value) is bool else [value + 1, value - 1, 0, 1, -value]
            yield from self._put(node, "constant", *map(repr, others))
        elif isinstance(node, ast.UnaryOp):
            yield from self._put(node, "condition", self._text(node.operand))
            if not isinstance(node.op, ast.USub):
                yield from self._put(node, "condition", f"-{self._text(node.operand)}")
        elif isinstance(node, ast.Name | ast.Attribute):
            owner, dot, _ = text.rpartition(".")
            names = _alternatives(node, parent, scope)
            yield from self._put(node, "name", *(owner + dot + name for name in names))
        elif isinstance(node, ast.Call | ast.Tuple):
            parts = node.args if isinstance(node, ast.Call) else node.elts
            yield from (self._swapped(*pair) for pair in combinations(parts, 2))
        elif isinstance(node, ast.IfExp):
            yield self._swapped(node.body, node.orelse)
        if node is getattr(parent, "test", None) or isinstance(parent, ast.BoolOp):
            negated = f"not {text}" if isinstance(node, _ATOMS) else f"not ({text})"
            yield from self._put(node, "condition", negated)
        is_value = isinstance(parent, _TAKE_COUNTS) and node is not getattr(parent, "func", None)
        is_index = node is getattr(parent, "slice", None)
        if (is_value or is_index) and isinstance(node, (*_ATOMS, ast.BinOp)):
            yield from self._put(node, "off-by-one", f"{text} + 1", f"{text} - 1")

    def _of_operators(self, node: _Operation) -> Iterator[Edit]:
        if isinstance(node, ast.Compare):
            operands, operators = [node.left, *node.comparators], list[ast.AST](node.ops)
        else:
            operands = [part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr)]
            operators = [node.op] * (len(operands) - 1)
        for left, operator, right in zip(operands, operators, operands[1:], strict=False):
            symbol = _SYMBOLS.get(type(operator), "@")
            start = self._source.find(symbol, self._span(left)[1], self._span(right)[0])
            others = [each for family in _FAMILIES if symbol in family for each in family]
            if start >= 0:
                for each in [*others, ""] if isinstance(node, ast.AugAssign) else others:
                    yield Edit(start, start + len(symbol), each, node.lineno, "operator")
        if isinstance(node, ast.BinOp):
            yield self._swapped(node.left, node.right)
            if isinstance(node.right, ast.Constant):
                yield from self._put(node, "off-by-one", self._text(node.left))
        elif isinstance(node, ast.BoolOp):
            yield from self._put(node, "statement", *map(self._text, node.values))

    def _swapped(self, first: ast.expr, second: ast.expr) -> Edit:
        (start, middle), (again, end) = self._span(first), self._span(second)
        text = self._text(second) + self._source[middle:again] + self._text(first)
        return Edit(start, end, text, first.lineno, "swap")

    def _of_statement(self, node: ast.stmt, scope: ast.AST) -> Iterator[Edit]:
        if isinstance(node, ast.Break | ast.Continue):
            yield from self._put(node, "operator", "break", "continue")
        if isinstance(node, ast.Expr | ast.Assign | ast.AugAssign | ast.Break | ast.Continue):
            yield from self._put(node, "statement", "pass")
        if isinstance(node, ast.Assign) and len(node.targets) == 1:
            at = self._source.find("=", self._span(node.targets[0])[1])
            yield from (Edit(at, at, sign, node.lineno, "operator") for sign in "+-")
        start, line = self._span(node)[0], self._lines[node.lineno - 1]
        indent = line[: len(line) - len(line.lstrip())]
        begins_line = start == self._starts[node.lineno - 1] + len(indent)
        if not begins_line or not isinstance(scope, Function):
            return
        ending = line[len(line.rstrip("\r\n")) :] or "\n"
        step = "\t" if "\t" in indent else " " * (scope.body[0].col_offset - scope.col_offset)
        used = [n.id for n in ast.walk(node) if isinstance(n, ast.Name) and n.lineno == node.lineno]
        for name in dict.fromkeys(name for name in used if name in _locals(scope)):
            for test in (f"not {name}", f"{name} is None"):
                for leave in _WAYS_OUT:
                    text = f"if {test}:{ending}{indent}{step}{leave}{ending}{indent}"
                    yield Edit(start, start, text, node.lineno, "guard")


def _locals(scope: ast.AST) -> list[str]:
    parts = list(ast.walk(scope))
    names = [part.arg for part in parts if isinstance(part, ast.arg)]
    names += [p.id for p in parts if isinstance(p, ast.Name) and isinstance(p.ctx, ast.Store)]
    return [name for name in dict.fromkeys(names) if name not in ("self", "cls", "_")]


def _alternatives(node: ast.Name | ast.Attribute, parent: ast.AST, scope: ast.AST) -> list[str]:
    """A function's twins, or what else the scope has, the nearest first."""
    name = node.id if isinstance(node, ast.Name) else node.attr
    if node is getattr(parent, "func", None):
        return [twin for twins in _TWINS if name in twins for twin in twins]
    near = [part for part in ast.walk(scope) if isinstance(part, ast.Name | ast.Attribute)]
    near.sort(key=lambda part: abs(part.lineno - node.lineno))
    if isinstance(node, ast.Name):
        known = _locals(scope)
        used = (part.id for part in near if isinstance(part, ast.Name) and part.id in known)
        others = [*used, *known] * (name != "self")
    else:
        members = (part for part in near if isinstance(part, ast.Attribute))
        others = [part.attr for part in members if ast.dump(part.value) == ast.dump(node.value)]
    return list(dict.fromkeys(others))[: MAX_NAMES + 1]
