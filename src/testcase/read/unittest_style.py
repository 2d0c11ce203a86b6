"""Rewrites test classes and `self.assert...` calls as plain functions and assertions."""

from __future__ import annotations

import ast

from ..verbatim import copied

SETUP_METHODS = frozenset(
    {"setUp", "asyncSetUp", "setUpClass", "setUpModule"}
    | {"setup", "setup_method", "setup_class", "setup_function", "setup_module"}
)
_COMPARISONS: dict[str, type[ast.cmpop]] = {
    **dict.fromkeys(("Equal", "Equals", "ListEqual", "DictEqual", "TupleEqual"), ast.Eq),
    "Is": ast.Is,
    "In": ast.In,
    "NotIn": ast.NotIn,
}
_RECEIVERS = ("self", "cls")


def plain_functions(test_class: ast.ClassDef) -> list[ast.stmt]:
    """The class's body as if it stood in a module: `self.cart` becomes the variable `cart`."""
    body = copied(test_class.body)
    parts = [part for statement in body for part in ast.walk(statement)]
    members = {getattr(statement, "name", "") for statement in body}
    for statement in body:
        if isinstance(statement, ast.Assign):
            members |= {getattr(target, "id", "") for target in statement.targets}
        elif isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef):
            statement.args.args = [a for a in statement.args.args if a.arg not in _RECEIVERS]
            statement.decorator_list = [
                item
                for item in statement.decorator_list
                if getattr(item, "id", "") not in ("classmethod", "staticmethod")
            ]
    used = {part.id for part in parts if isinstance(part, ast.Name)}
    used |= {part.arg for part in parts if isinstance(part, ast.arg)}
    return [_Unbinder(used - members).visit(statement) for statement in body]


def plain_assertion(call: ast.Call) -> ast.stmt | None:
    """What an `assertEqual`-style call amounts to, or None if it is something else."""
    name = _assertion_name(call)
    if not name.startswith("assert") or not call.args:
        return None
    if name.startswith(("assertRaises", "assertWarns")):
        rest = call.args[2 if "Regex" in name else 1 :]
        inner = ast.Expr(ast.Call(rest[0], rest[1:], call.keywords)) if rest else ast.Pass()
        return ast.With([ast.withitem(ast.Call(call.func, call.args[:1], []))], [inner], lineno=1)
    name = name.removeprefix("assert")
    if name in _COMPARISONS and call.args[1:]:
        return ast.Assert(ast.Compare(call.args[0], [_COMPARISONS[name]()], [call.args[1]]))
    if name == "IsNone":
        return ast.Assert(ast.Compare(call.args[0], [ast.Is()], [ast.Constant(None)]))
    return ast.Assert(call.args[0])


def _assertion_name(call: ast.Call) -> str:
    """Mocks spell theirs `assert_called`, which leaves these to `TestCase`."""
    name = str(getattr(call.func, "attr", ""))
    return name if name[6:7].isupper() else ""


class _Unbinder(ast.NodeTransformer):
    def __init__(self, clashing: set[str]) -> None:
        self._clashing = clashing

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        has_its_own = any(parameter.arg in _RECEIVERS for parameter in node.args.args)
        return node if has_its_own else self.generic_visit(node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        own = getattr(node.value, "id", "") in _RECEIVERS
        if not own or node.attr.startswith(("assert", "fail", "subTest")):
            return self.generic_visit(node)
        return ast.Name(f"own_{node.attr}" if node.attr in self._clashing else node.attr, node.ctx)
