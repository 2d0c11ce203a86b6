"""What an assertion exercises, and what value its author expected."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from .flattening import last_name

_MOCK_RECORDS = re.compile(r"assert_(?:any_|not_|has_|called|awaited).*|call(?:ed|_count|_args.*)")
_MOCK_LISTS = ("mock_calls", "method_calls", "await_count", "await_args")
# These tell something about their first argument without running any of its code.
_INSPECTORS = frozenset({"isinstance", "issubclass", "hasattr", "callable", "type", "print"})
_ACTIVE = (ast.Call, ast.Attribute, ast.Subscript, ast.Await, ast.BinOp)

Claim = tuple[ast.expr, ast.expr | None]  # the actual side, and what it should equal


def claims(test: ast.expr) -> Iterator[Claim]:
    match test:
        case ast.BoolOp(operator, values):
            for actual, expected in (claim for value in values for claim in claims(value)):
                yield actual, expected if isinstance(operator, ast.And) else None
        case ast.UnaryOp(ast.Not(), operand):
            yield from ((actual, None) for actual, _ in claims(operand))
        case _ if inspects_mock(test):
            return
        case ast.Call(ast.Name(name), [first, *_]) if name in _INSPECTORS:
            yield first, None
        case ast.Compare(left, [operator], [right]):
            if _is_plain(left) and not _is_plain(right):
                left, right = right, left
            if isinstance(operator, ast.In | ast.NotIn):
                yield test, None
            elif isinstance(operator, ast.Eq | ast.Is) and last_name(right) != "approx":
                yield left, right
            else:
                yield test if _is_object_comparison(test) else left, None
        case _:
            yield test, None


def inspects_mock(tree: ast.AST) -> bool:
    names = [part.attr for part in ast.walk(tree) if isinstance(part, ast.Attribute)]
    return any(name in _MOCK_LISTS or _MOCK_RECORDS.fullmatch(name) for name in names)


def does_something(tree: ast.expr) -> bool:
    """Whether it may run code under test, as a property or an operator does too."""
    return _is_object_comparison(tree) or any(isinstance(part, _ACTIVE) for part in ast.walk(tree))


def is_failure(statement: ast.stmt) -> bool:
    """Whether it marks a place that the test should never reach."""
    match statement:
        case ast.Assert(ast.Constant(value)):
            return not value
        case ast.Expr(ast.Call() as call):
            return last_name(call) == "fail"
    return isinstance(statement, ast.Raise)


def _is_plain(tree: ast.expr) -> bool:
    return not any(isinstance(part, ast.Name) for part in ast.walk(tree))


def _is_object_comparison(tree: ast.expr) -> bool:
    match tree:
        case ast.Compare(
            left, [ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE() | ast.NotEq()], [right]
        ):
            return not (_is_plain(left) or _is_plain(right))
    return False
