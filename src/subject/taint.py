"""Which names an import bound to something that would be different in another world."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from importlib.util import decode_source

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_ASSIGNMENTS = (ast.Assign, ast.AnnAssign)


class Taint:
    """By name alone, which errs towards too many: overriding a constant does no harm."""

    def __init__(self) -> None:
        self.names: dict[str, set[str]] = {}  # by file; those of class bodies too
        # Those bound where something was refused, and whether the statement caught the error.
        self.attempted: dict[str, dict[str, bool]] = {}
        self._everywhere: set[str] = set()

    def follow(
        self, file: str, text_at: str, lines: Collection[int], refused: Collection[int]
    ) -> None:
        """Call for each file, after those that it imports. `lines` looked at the world."""
        with open(text_at, "rb") as stream:
            source = decode_source(stream.read())
        if lines or not self._everywhere.isdisjoint(re.findall(r"\w+", source)):
            names = self.names[file] = set()
            attempted = self.attempted[file] = {}
            body = ast.parse(source).body
            _Module(body, lines, refused, self._everywhere, names, attempted).block(body)
            self._everywhere |= names


class _Module:
    def __init__(
        self,
        body: Sequence[ast.stmt],
        lines: Collection[int],
        refused: Collection[int],
        elsewhere: Collection[str],
        names: set[str],
        attempted: dict[str, bool],
    ) -> None:
        self._functions = {each.name: each for each in body if isinstance(each, _FUNCTIONS)}
        self._lines, self._refused = lines, refused
        self._elsewhere = elsewhere
        self._names, self._attempted = names, attempted

    def block(self, statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            if isinstance(statement, ast.Import | ast.ImportFrom):
                imported = (a for a in statement.names if a.name in self._elsewhere)
                self._names.update(alias.asname or alias.name for alias in imported)
                self._names.update(self._elsewhere if statement.names[0].name == "*" else ())
            elif isinstance(statement, _FUNCTIONS):
                if self._depends(statement.args):
                    self._names.add(statement.name)
            elif isinstance(statement, ast.ClassDef):
                self.block(statement.body)
            elif isinstance(statement, ast.If) and not self._depends(statement.test):
                self.block([*statement.body, *statement.orelse])
            elif self._depends(statement):
                bound = set(_bindings(statement, self._functions))
                if _spans(statement, self._refused):
                    bound |= self._receivers(statement)
                    self._attempted.update(
                        dict.fromkeys(bound, not isinstance(statement, _ASSIGNMENTS))
                    )
                self._names.update(bound)
            elif isinstance(statement, ast.Try):
                self.block(statement.body)  # for its imports

    def _receivers(self, statement: ast.stmt) -> set[str]:
        """Such as `client`, where `client.connect()` was refused."""
        calls = (p.value for p in ast.walk(statement) if isinstance(p, ast.Expr))
        methods = (c.func for c in calls if isinstance(c, ast.Call) and _spans(c, self._refused))
        owners = (method.value for method in methods if isinstance(method, ast.Attribute))
        is_caught = isinstance(statement, ast.Try | ast.With)
        return {owner.id for owner in owners if isinstance(owner, ast.Name) and is_caught}

    def _depends(self, tree: ast.AST) -> bool:
        parts = list(ast.walk(tree))
        if any(_spans(part, self._lines) for part in parts):
            return True
        called = (self._functions.get(p.id) for p in parts if isinstance(p, ast.Name))
        parts += [part for function in filter(None, called) for part in ast.walk(function)]
        return any(map(self._is_tainted, parts))

    def _is_tainted(self, part: ast.AST) -> bool:
        if isinstance(part, ast.Attribute):
            return part.attr in self._names or part.attr in self._elsewhere
        return isinstance(part, ast.Name) and type(part.ctx) is ast.Load and part.id in self._names


def _spans(tree: ast.AST, lines: Collection[int]) -> bool:
    first, last = getattr(tree, "lineno", 0), getattr(tree, "end_lineno", 0)
    return any(first <= line <= last for line in lines)


def _bindings(tree: ast.AST, functions: Mapping[str, ast.AST]) -> Iterator[str]:
    """Each name that the statement binds or changes."""
    match tree:
        case ast.Name(name, ast.Store()) | ast.Attribute(_, name, ast.Store()):
            yield name
        case ast.Name(name) if name in functions:
            declared = (p for p in ast.walk(functions[name]) if isinstance(p, ast.Global))
            yield from (each for statement in declared for each in statement.names)
        case ast.Subscript(changed, _, ast.Store()) | ast.Expr(
            ast.Call(ast.Attribute(changed, "update" | "append" | "extend" | "add" | "setdefault"))
        ):
            yield str(getattr(changed, "attr", None) or getattr(changed, "id", ""))
    for child in ast.iter_child_nodes(tree):
        if not isinstance(child, (*_FUNCTIONS, ast.ClassDef, ast.Lambda)):
            yield from _bindings(child, functions)
