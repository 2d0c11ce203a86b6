"""A case as a test function that Pynguin can read, run and mutate.

Pynguin has no fixtures, mutates only literals that are assigned, asserts only about results that
are bound, and analyses every module that a seed file imports at the top.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import count

from ...testcase.nodes import Node
from ...testcase.write.printer import case_source

_FIXTURES = {
    "tmp_path": "import pathlib\nimport tempfile\n"
    "with tempfile.TemporaryDirectory() as tmp_name:\n    tmp_path = pathlib.Path(tmp_name)",
    "monkeypatch": "import pytest\nwith pytest.MonkeyPatch.context() as monkeypatch:\n    pass",
}


def seed_source(case: Node, name: str = "test_seed") -> str:
    *header, test = ast.parse(case_source(case)).body
    assert isinstance(test, ast.FunctionDef)
    fixtures = {argument.arg for argument in test.args.args}
    undoing = _Undoing(_imported_names(header))
    body = [undoing.visit(statement) for statement in test.body]
    if undoing.is_needed:
        fixtures.add("monkeypatch")
    if not fixtures:
        body = list(_flattened(body, _fresh_names(test)))
    for fixture in sorted(fixtures & _FIXTURES.keys()):  # so the folder is left, then removed
        *imports, block = ast.parse(_FIXTURES[fixture]).body
        assert isinstance(block, ast.With)
        block.body = [*(each for each in block.body if not isinstance(each, ast.Pass)), *body]
        header, body = [*imports, *header], [block]
    test.name, test.args.args, test.body = name, [], [*header, *body]
    return ast.unparse(ast.fix_missing_locations(test)) + "\n"


def _imported_names(header: list[ast.stmt]) -> set[str]:
    imports = [each for each in header if isinstance(each, ast.Import | ast.ImportFrom)]
    return {(a.asname or a.name).partition(".")[0] for each in imports for a in each.names}


def _fresh_names(test: ast.FunctionDef) -> Iterator[str]:
    taken = {part.id for part in ast.walk(test) if isinstance(part, ast.Name)}
    return (name for number in count() if (name := f"value_{number}") not in taken)


def _flattened(body: list[ast.stmt], names: Iterator[str]) -> Iterator[ast.stmt]:
    def bound(value: ast.expr) -> tuple[ast.stmt, ast.expr]:
        name = next(names)
        return ast.Assign([ast.Name(name, ast.Store())], value), ast.Name(name, ast.Load())

    for statement in body:
        call = statement.value if isinstance(statement, ast.Assign | ast.Expr) else None
        if isinstance(call, ast.Call):
            for index, argument in enumerate(call.args):
                if _is_literal(argument):
                    assignment, call.args[index] = bound(argument)
                    yield assignment
            for keyword in call.keywords:
                if _is_literal(keyword.value):
                    assignment, keyword.value = bound(keyword.value)
                    yield assignment
            if isinstance(statement, ast.Expr):
                statement = bound(call)[0]
        yield statement


def _is_literal(tree: ast.expr) -> bool:
    try:
        ast.literal_eval(tree)
    except (ValueError, TypeError):
        return False
    return True


class _Undoing(ast.NodeTransformer):
    """covsearch restores a module's data after each test. Pynguin does not, so the seed must."""

    def __init__(self, imported: set[str]) -> None:
        self.is_needed = False
        self._imported = imported

    def visit_Assign(self, node: ast.Assign) -> ast.stmt:
        root = target = node.targets[0]
        while isinstance(root, ast.Attribute | ast.Subscript):
            root = root.value
        if not (isinstance(root, ast.Name) and root.id in self._imported):
            return node
        value = ast.unparse(node.value)
        if isinstance(target, ast.Attribute):
            call = f"setattr({ast.unparse(target.value)}, {target.attr!r}, {value}, raising=False)"
        elif isinstance(target, ast.Subscript) and isinstance(target.slice, ast.Constant):
            call = f"setitem({ast.unparse(target.value)}, {ast.unparse(target.slice)}, {value})"
        else:
            return node
        self.is_needed = True
        return ast.parse(f"monkeypatch.{call}").body[0]
