"""Syntax trees as source, with no line broken. ruff lays out whatever becomes a file."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from textwrap import indent

from ..literals import quoted, spell

INDENT = "    "
_RAW = "r"


def source_of(statements: Iterable[ast.stmt], depth: int = 0) -> str:
    """This uses the statements up: their constants are replaced in place."""
    tree = _Speller().visit(ast.Module(list(statements), []))
    return indent(ast.unparse(tree), INDENT * depth)


def mark_raw(patterns: ast.AST) -> None:
    """Have the strings in it that hold a backslash printed as raw ones."""
    for part in ast.walk(patterns):
        if isinstance(part, ast.Constant) and isinstance(part.value, str) and "\\" in part.value:
            part.kind = _RAW


class _Speller(ast.NodeTransformer):
    """`ast.unparse` has no raw strings and refuses huge integers, but prints any name as it is."""

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        text = quoted(str(node.value), raw=True) if node.kind == _RAW else spell(node.value)
        # A name `1` would lose what keeps it apart from the dot in `(1).real`.
        return node if text.isdigit() else ast.Name(text, ast.Load())

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.expr:
        return node
