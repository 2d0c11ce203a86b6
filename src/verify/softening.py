"""Rewrites a test file so that one run of it shows every failure, and what each check found."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterator
from enum import Enum

# The file's globals that the verifier provides.
CHECK_FAILED, UNLOADED, NOTE = "_covsearch_check_failed", "_covsearch_unloaded", "_covsearch_note"
MAX_SPELLED_CHARACTERS = 2000  # a longer value is no expectation that anyone could review
_RAISED = ast.Name("_failure", ast.Load())


def soften(tree: ast.Module, check_lines: Collection[int], is_kept: bool) -> ast.Module:
    """A test goes on after a failed check. A kept file also goes on after a failed statement."""

    def soften_all(body: list[ast.stmt]) -> None:
        for index, statement in enumerate(body):
            is_check = statement.lineno in check_lines
            if isinstance(statement, ast.With) and is_check:
                if isinstance(last := statement.body[-1], ast.Expr):
                    last.value = _noted(last.value)
            if isinstance(
                statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.With
            ):
                soften_all(statement.body)
            elif is_check and isinstance(statement, ast.Assert | ast.Expr):
                is_variable = isinstance(statement, ast.Assert) and _note_found(statement)
                body[index] = _trying(statement, CHECK_FAILED, is_variable)

    soften_all(tree.body)
    if is_kept:
        tree.body = [each for statement in tree.body for each in _loading(statement)]
    return ast.fix_missing_locations(tree)


def shown(value: object) -> str:
    try:
        is_member = isinstance(value, Enum)
        return f"{type(value).__name__}.{value.name}" if is_member else repr(value)  # type: ignore[attr-defined]
    except Exception:
        return f"a {type(value).__name__}"


def spelled(value: object, namespace: dict[str, object]) -> str:
    """Source that gives an equal value in the file, if there is any."""
    text = value.__name__ if isinstance(value, type) else shown(value)
    if len(text) > MAX_SPELLED_CHARACTERS or re.search(r"\bpytest-\d", text):
        return ""
    try:
        return text if bool(eval(text, dict(namespace)) == value) else ""
    except Exception:
        return ""


def _note_found(check: ast.Assert) -> bool:
    """Has the check pass on what it looks at. Returns whether it compares a plain variable."""
    match check.test:
        case ast.Compare(_, [ast.In() | ast.NotIn()], [inner]) as test:
            test.comparators = [_noted(inner)]
        case ast.Compare(inner, operators) as test:
            test.left = _noted(inner)
            return isinstance(inner, ast.Name) and isinstance(operators[0], ast.Eq)
        case ast.Call(ast.Name("isinstance"), [inner, _]) as test:
            test.args[0] = _noted(inner)
        case ast.UnaryOp(ast.Not(), inner) as test:
            test.operand = _noted(inner)
        case inner:
            check.test = _noted(inner)
    return False


def _noted(value: ast.expr) -> ast.expr:
    return ast.copy_location(ast.Call(ast.Name(NOTE, ast.Load()), [value], []), value)


def _loading(statement: ast.stmt) -> Iterator[ast.stmt]:
    if isinstance(getattr(statement, "value", None), ast.Constant) and isinstance(
        statement, ast.Expr
    ):
        yield statement  # only a docstring may come before an import from `__future__`
    elif not isinstance(statement, ast.Import | ast.ImportFrom):
        target = statement.targets[0] if isinstance(statement, ast.Assign) else None
        yield _trying(statement, UNLOADED, getattr(target, "id", ""))
    elif getattr(statement, "module", None) == "__future__":
        yield statement
    else:
        for alias in statement.names:
            one = type(statement)(**{**vars(statement), "names": [alias]})
            yield _trying(one, UNLOADED, alias.asname or alias.name.partition(".")[0])


def _trying(statement: ast.stmt, reporter: str, detail: str | bool) -> ast.stmt:
    arguments = [ast.Constant(statement.lineno), _RAISED, ast.Constant(detail)]
    report = ast.Expr(ast.Call(ast.Name(reporter, ast.Load()), arguments, []))
    handler = ast.ExceptHandler(ast.Name("Exception", ast.Load()), _RAISED.id, [report])
    return ast.copy_location(ast.Try([statement], [handler], [], []), statement)
