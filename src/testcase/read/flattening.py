"""Finds the tests among statements, and makes each one flat list that needs no test runner.

Fixtures and `setUp` are inlined, parameters assigned, and patch decorators become `with` blocks.
"""

from __future__ import annotations

import ast
import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ..verbatim import copied, names_bound, names_read
from .unittest_style import SETUP_METHODS, plain_functions

# Further rows of one table mostly repeat the paths of the first ones.
MAX_ROWS = 16
Function = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True)
class _Context:
    shared: list[ast.stmt] = field(default_factory=list)
    fixtures: dict[str, Function] = field(default_factory=dict)
    decorators: Sequence[ast.expr] = ()


class Flat(NamedTuple):
    body: list[ast.stmt]
    name: str = ""


def flat_tests(body: Sequence[ast.stmt], names: Collection[str]) -> Iterator[Flat]:
    """`names` are the globals of the module under test."""
    if any(map(_is_test, body)):
        # Replies often paste the code under test above the tests, which should reach the real one.
        body = [s for s in body if _is_test(s) or _is_fixture(s) or not _redefines(s, names)]
    return _tests(body, _Context())


def last_name(tree: ast.AST) -> str:
    """`c`, for `a.b.c` or `a.b.c(...)`."""
    if isinstance(tree, ast.Call):
        tree = tree.func
    return str(getattr(tree, "attr", None) or getattr(tree, "id", ""))


def assignment(name: str, value: ast.expr) -> ast.stmt:
    return ast.Assign([ast.Name(name, ast.Store())], value, lineno=1)


def argument(call: ast.Call, position: int, name: str) -> ast.expr | None:
    if position < len(call.args):
        return call.args[position]
    return next((item.value for item in call.keywords if item.arg == name), None)


def _redefines(tree: ast.stmt, names: Collection[str]) -> bool:
    return isinstance(tree, Function | ast.ClassDef) and tree.name in names


def _is_fixture(tree: ast.stmt) -> bool:
    return isinstance(tree, Function) and "fixture" in map(last_name, tree.decorator_list)


def _is_test(tree: ast.stmt) -> bool:
    if isinstance(tree, ast.ClassDef):
        named = "Test" in tree.name or any("Test" in last_name(base) for base in tree.bases)
        return named and any(map(_is_test, tree.body))
    return isinstance(tree, Function) and tree.name.startswith("test") and not _is_fixture(tree)


def _tests(body: Sequence[ast.stmt], outer: _Context) -> Iterator[Flat]:
    # What other code mentions is a helper, however it is named.
    users = [s for s in body if not _runs_tests(s, body)]
    mentioned = {name for s in users for name in names_read(s) - names_bound(s)}
    tests = [s for s in body if _is_test(s) and getattr(s, "name", "") not in mentioned]
    fixtures = {
        s.name: s
        for s in body
        if isinstance(s, Function) and (_is_fixture(s) or s.name in SETUP_METHODS)
    }
    loose = [
        s
        for s in body
        if s not in tests and s not in fixtures.values() and not _runs_tests(s, body)
    ]
    context = _Context(outer.shared + loose, outer.fixtures | fixtures, outer.decorators)
    if not tests or any(isinstance(s, ast.Assert | ast.With) for s in loose):
        yield Flat(copied(_needed(outer.shared, loose) + loose))
    for test in tests:
        if isinstance(test, ast.ClassDef):
            decorators = [*test.decorator_list, *outer.decorators]
            yield from _tests(plain_functions(test), replace(context, decorators=decorators))
        elif isinstance(test, Function):
            yield from _expansions(test, context)


def _runs_tests(tree: ast.stmt, siblings: Sequence[ast.stmt]) -> bool:
    match tree:
        case ast.If(ast.Compare(ast.Name("__name__"))):
            return True
        case ast.Expr(ast.Call(ast.Attribute(ast.Name("pytest" | "unittest"), "main"))):
            return True
        case ast.Expr(ast.Call(ast.Name(name), [], [])):
            return any(getattr(s, "name", "") == name and _is_test(s) for s in siblings)
    return False


def _expansions(test: Function, context: _Context) -> Iterator[Flat]:
    decorators = [*reversed(test.decorator_list), *context.decorators]
    calls = [item for item in decorators if isinstance(item, ast.Call)]
    tables = [_rows(call, context.shared) for call in calls if last_name(call) == "parametrize"]
    requested = [name for name, fixture in context.fixtures.items() if _is_automatic(fixture)]
    for call in calls:
        if last_name(call) == "usefixtures":
            requested += [str(item.value) for item in call.args if isinstance(item, ast.Constant)]
    body, parameters = _patched(test, calls)
    for rows in itertools.islice(itertools.product(*filter(None, tables)), MAX_ROWS):
        values = {name: value for row in rows for name, value in row.items()}
        flat = [assignment(name, value) for name, value in values.items()]
        done = set(values)
        for name in (*requested, *parameters):
            flat += _fixture(name, context.fixtures, done)
        if any(map(_is_test, body)):  # a whole test file, written inside the header
            yield from _tests(body, replace(context, shared=context.shared + flat, decorators=()))
        else:
            flat += body
            yield Flat(copied(_needed(context.shared, flat) + flat), test.name)


def _patched(test: Function, decorators: Sequence[ast.Call]) -> tuple[list[ast.stmt], list[str]]:
    """The body under its patch decorators, and the parameters that they do not fill."""
    parameters = [item.arg for item in test.args.args + test.args.kwonlyargs]
    items = []
    for call in decorators:
        form = last_name(call)
        if form in ("patch", "object", "dict", "multiple"):
            position = 2 if form == "object" else 1
            injects = form in ("patch", "object") and not argument(call, position, "new")
            name = ast.Name(parameters.pop(0), ast.Store()) if injects and parameters else None
            items.append(ast.withitem(call, name))
    return [ast.With(items, test.body, lineno=1)] if items else test.body, parameters


def _rows(call: ast.Call, shared: Sequence[ast.stmt]) -> list[dict[str, ast.expr]]:
    columns, table = argument(call, 0, "argnames"), argument(call, 1, "argvalues")
    for statement in shared:
        if isinstance(statement, ast.Assign) and getattr(table, "id", "") in names_bound(statement):
            table = statement.value
    if columns is None or not isinstance(table, ast.List | ast.Tuple):
        return []
    words = " ".join(str(c.value) for c in ast.walk(columns) if isinstance(c, ast.Constant))
    names = [name for name in words.replace(",", " ").split() if name.isidentifier()]
    rows = []
    for row in table.elts[:MAX_ROWS]:
        values = [row]
        if isinstance(row, ast.Call) and last_name(row) == "param":
            values = row.args
        elif len(names) > 1 or not isinstance(columns, ast.Constant):
            values = getattr(row, "elts", [])
        if len(values) == len(names):
            rows.append(dict(zip(names, values, strict=True)))
    return rows


def _option(fixture: Function, name: str) -> ast.expr | None:
    calls = [item for item in fixture.decorator_list if isinstance(item, ast.Call)]
    return next((item.value for call in calls for item in call.keywords if item.arg == name), None)


def _is_automatic(fixture: Function) -> bool:
    return fixture.name in SETUP_METHODS or _option(fixture, "autouse") is not None


def _fixture(name: str, fixtures: dict[str, Function], done: set[str]) -> list[ast.stmt]:
    if name in done or name not in fixtures:
        return []
    done.add(name)
    fixture = copied(fixtures[name])
    calls = [item for item in reversed(fixture.decorator_list) if isinstance(item, ast.Call)]
    body, parameters = _patched(fixture, calls)
    before = [step for needed in parameters for step in _fixture(needed, fixtures, done)]
    if choices := getattr(_option(fixture, "params"), "elts", None):
        request = ast.Call(
            ast.Name("SimpleNamespace", ast.Load()), [], [ast.keyword("param", choices[0])]
        )
        before.append(assignment("request", request))
    _cut_at_result(body, name)
    return before + body


def _cut_at_result(body: list[ast.stmt], name: str) -> bool:
    """Binds what a fixture gives to its name, and drops its teardown."""
    for index, statement in enumerate(body):
        match statement:
            case ast.Return(value) | ast.Expr(ast.Yield(value)):
                body[index:] = [assignment(name, value or ast.Constant(None))]
                return True
            case ast.With() | ast.AsyncWith() | ast.Try() if _cut_at_result(statement.body, name):
                del body[index + 1 :]
                return True
    return False


def _needed(shared: Sequence[ast.stmt], test: Sequence[ast.stmt]) -> list[ast.stmt]:
    """The imports, and the shared statements that make or change something that the test uses."""
    wanted = {name for statement in test for name in names_read(statement)}
    chosen: set[ast.stmt] = {s for s in shared if isinstance(s, ast.Import | ast.ImportFrom)}
    imported = {name for statement in chosen for name in names_bound(statement)}
    while more := [s for s in shared if s not in chosen and _concerns(s, imported) & wanted]:
        chosen.update(more)
        wanted.update(*map(names_read, more))
    return [statement for statement in shared if statement in chosen]


def _concerns(tree: ast.stmt, imported: set[str]) -> set[str]:
    match tree:
        case ast.Assign([ast.Attribute() | ast.Subscript() as place]):
            return names_read(place)
        case ast.Expr(ast.Call(ast.Attribute(owner))):
            return names_read(owner) - imported
    return names_bound(tree)
