"""What the builder and the printer need to know about the text of a HELPER node."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from functools import cache

from . import verbatim
from .literals import unused
from .nodes import HELPER, Node

LASTING = "lasting"
CACHED = "cached"  # a function that is printed with `functools.cache`
_REQUESTED = "@requested\n"


@cache
def definition_of(source: str) -> ast.FunctionDef | None:
    try:
        body = ast.parse(source).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    return body[0] if len(body) == 1 and isinstance(body[0], ast.FunctionDef) else None


@cache
def is_fixture(source: str) -> bool:
    return any(isinstance(part, ast.Yield) for part in ast.walk(ast.parse(source)))


def is_lasting(source: str) -> bool:
    """Whether it stands for the value that it returns, made once as the file is imported."""
    return source.startswith(f"@{LASTING}\n")


def is_cached(source: str) -> bool:
    return source.startswith(f"@{CACHED}\n")


def requested(name: str, needs: Sequence[Node] = ()) -> Node:
    """A fixture of pytest's or of a conftest.py, which a test only asks for by its name."""
    return Node(HELPER, f"{_REQUESTED}def {name}():\n    yield", tuple(needs))


def is_requested(node: Node) -> bool:
    return node.kind == HELPER and node.value.startswith(_REQUESTED)


def is_fixture_node(node: Node) -> bool:
    return node.kind == HELPER and is_fixture(node.value)


def name_of(helper: Node) -> str:
    definition = definition_of(helper.value)
    assert definition is not None
    return definition.name


def filled(source: str, children: Sequence[str], name: str, fixtures: Sequence[str]) -> str:
    """The definition under that name. None of its variables hides what a child refers to."""
    tree = ast.parse(source)
    outside = {each for child in children for each in verbatim.names_read(ast.parse(child))}
    names = [part for part in ast.walk(tree) if isinstance(part, ast.Name)]
    hiding = outside & {part.id for part in names if isinstance(part.ctx, ast.Store)}
    for part in names:
        part.id = unused(f"the_{part.id}", outside) if part.id in hiding else part.id
    (function,) = verbatim.filled(ast.unparse(tree), children, ())
    assert isinstance(function, ast.FunctionDef)
    function.name, function.decorator_list = name, []
    function.args.args += [ast.arg(each) for each in fixtures]
    match function.body:
        case [ast.Return(ast.expr() as value)] if is_lasting(source):
            return f"{name} = {ast.unparse(value)}"
        case [*before, ast.Expr(ast.Yield(value))]:  # there is nothing to undo
            function.body = [*before, ast.Return(value)]
    return ast.unparse(function)
