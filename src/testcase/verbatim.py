"""What the printer needs to know about, and change in, the text of a VERBATIM step."""

from __future__ import annotations

import ast
from collections.abc import Collection, Sequence
from typing import TypeVar, cast

from .nodes import placeholder

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_Tree = TypeVar("_Tree")


def names_read(tree: ast.AST) -> set[str]:
    names = set()
    for part in ast.walk(tree):
        if isinstance(part, ast.Name) and not isinstance(part.ctx, ast.Store):
            names.add(part.id)
        elif isinstance(part, ast.AugAssign) and isinstance(part.target, ast.Name):
            names.add(part.target.id)
        elif isinstance(part, ast.Global):
            names.update(part.names)
    return names


def names_bound(tree: ast.AST, *, nested: bool = False) -> set[str]:
    """Names that it binds in the scope where it stands, or also in those that it opens."""
    names = set()
    pending = [tree]
    while pending:
        part = pending.pop()
        if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store):
            names.add(part.id)
        elif isinstance(part, ast.arg):
            names.add(part.arg)
        elif isinstance(part, ast.alias):
            names.add(part.asname or part.name.partition(".")[0])
        elif isinstance(name := getattr(part, "name", None) or getattr(part, "rest", None), str):
            names.add(name)
        if nested or not isinstance(part, (*_FUNCTIONS, *_COMPREHENSIONS, ast.ClassDef)):
            pending.extend(ast.iter_child_nodes(part))
    return names


def copied(tree: _Tree) -> _Tree:
    """Of syntax, or a list of it. Under an audit hook `deepcopy` takes ten times as long."""
    if isinstance(tree, list):
        return cast(_Tree, [copied(each) for each in tree])
    if not isinstance(tree, ast.AST):
        return tree
    made = ast.AST.__new__(type(tree))
    vars(made).update({name: copied(value) for name, value in vars(tree).items()})
    return cast(_Tree, made)


def first_line(statement: ast.stmt) -> int:
    """Its decorators come before its own line."""
    return min([statement.lineno, *(d.lineno for d in getattr(statement, "decorator_list", ()))])


def names_imported(tree: ast.AST) -> set[str]:
    aliases = (part for part in ast.walk(tree) if isinstance(part, ast.alias))
    return {name for alias in aliases for name in names_bound(alias)}


def filled(source: str, children: Sequence[str], read: Collection[str]) -> list[ast.stmt]:
    """The statements, fit for a function's body. `read` are the names that the test reads."""
    holes = {
        placeholder(index): ast.parse(child, mode="eval").body
        for index, child in enumerate(children)
    }
    tree = _Filler(holes).visit(ast.parse(source))
    for statement in tree.body:
        match statement:
            case ast.Assign([ast.Name(name) as target]) if name not in read:
                target.id = "_"
    return list(tree.body)


def names_shared(tree: ast.AST) -> set[str]:
    """Names that nested functions declare to be the test's own variables."""
    return {name for part in ast.walk(tree) if isinstance(part, ast.Global) for name in part.names}


class _Filler(ast.NodeTransformer):
    def __init__(self, holes: dict[str, ast.expr]) -> None:
        self._holes = holes

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return copied(self._holes.get(node.id, node))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        self.generic_visit(node)
        match node:
            case ast.UnaryOp(ast.USub(), ast.UnaryOp(ast.USub(), ast.Constant() as number)):
                return number
        return node

    def visit_Global(self, node: ast.Global) -> ast.stmt:
        # Steps share one namespace, which in a written test is the function's.
        return ast.Nonlocal(node.names)
