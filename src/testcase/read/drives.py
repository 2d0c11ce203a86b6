"""Recognises code that awaits or iterates a lazy result."""

from __future__ import annotations

import ast
from collections.abc import Callable

from .. import nodes as n
from ..nodes import Node
from ..verbatim import names_bound
from ..write.expressions import HELPERS, SOME

_PRINTED_HELPERS = {name: drive for drive, (name, _) in HELPERS.items()}
_PRINTED_SOURCES = {
    ast.dump(ast.parse(f"async def {name}{rest}").body[0]) for name, rest in HELPERS.values()
}


def is_printed_helper(tree: ast.stmt) -> bool:
    """The printer's own coroutines stand for DRIVEs, so need not become steps."""
    return isinstance(tree, ast.AsyncFunctionDef) and ast.dump(tree) in _PRINTED_SOURCES


def driven(tree: ast.expr, peek: Callable[[ast.expr], Node]) -> tuple[str, ast.expr] | None:
    """How the expression drives a lazy result, and that result."""
    match tree:
        case ast.Await(lazy) | ast.Call(ast.Attribute(_, "run_until_complete"), [lazy], []):
            return "await", lazy
        case ast.Call(callee, [lazy], []) if peek(callee) == n.ref("asyncio", "run"):
            match lazy:
                case ast.Call(ast.Name(name) as helper, [inner], []) if name in _PRINTED_HELPERS:
                    if peek(helper) == n.NONE:
                        return _PRINTED_HELPERS[name], inner
            return "await", lazy
        case ast.Call(callee, [ast.Call() as lazy], []) if peek(callee) == n.ref(
            "builtins", "list"
        ):
            match lazy:
                case ast.Call(slicer, [inner, ast.Constant(count)], []) if count == SOME:
                    if peek(slicer) == n.ref("itertools", "islice"):
                        return "iterate some", inner
            return "iterate", lazy
    return None


def in_coroutine(tree: ast.stmt, fresh: Callable[[str], str]) -> ast.AsyncFunctionDef | None:
    """A coroutine that runs the statement, if it is one that cannot run outside of one."""
    if not _awaits(tree):
        return None
    shared = f"global {', '.join(sorted(names))}" if (names := names_bound(tree)) else "pass"
    wrapper = ast.parse(f"async def {fresh('scenario')}(): {shared}").body[0]
    assert isinstance(wrapper, ast.AsyncFunctionDef)
    wrapper.body = [*wrapper.body, tree] if names else [tree]
    return wrapper


def _awaits(tree: ast.AST) -> bool:
    if isinstance(tree, ast.Await | ast.AsyncWith | ast.AsyncFor) or getattr(
        tree, "is_async", False
    ):
        return True
    is_function = isinstance(tree, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda)
    return not is_function and any(map(_awaits, ast.iter_child_nodes(tree)))
