"""The fixtures of a test file as HELPER nodes, which other modules' tests can then use."""

from __future__ import annotations

import ast
import builtins
import re
from collections.abc import Collection
from contextlib import suppress

from .. import nodes, verbatim
from ..helpers import requested
from ..nodes import Node

PYTESTS_OWN = ("tmp_path", "monkeypatch")  # those that the search can provide too
# A test that used such a fixture would not be clean.
_MEDDLING = re.compile(r"setattr|patch(\.object)?\(|Mock|\._[a-z]")


class _Unsuited(Exception):
    """It needs something that a node cannot hold, such as a class of that file."""


def fixtures_of(text: str, left_out: Collection[str] = ()) -> list[Node]:
    """Each is whole: it holds the fixtures, functions and constants that it uses."""
    file, found = _File(ast.parse(text)), []
    for name, function in file.functions.items():
        if _is_fixture(function) and name not in left_out:
            with suppress(_Unsuited, RecursionError):
                found.append(file.helper(function))
    return found


def _is_fixture(function: ast.FunctionDef) -> bool:
    return any("fixture" in ast.unparse(each) for each in function.decorator_list)


class _File:
    def __init__(self, tree: ast.Module) -> None:
        self.functions = {s.name: s for s in tree.body if isinstance(s, ast.FunctionDef)}
        self._values: dict[str, Node] = {}
        for statement in tree.body:
            match statement:
                case ast.Import(aliases):
                    for alias in aliases:
                        module = alias.name if alias.asname else alias.name.partition(".")[0]
                        self._values[alias.asname or module] = nodes.ref(module)
                case ast.ImportFrom(str(module), aliases, 0):
                    self._values |= {a.asname or a.name: nodes.ref(module, a.name) for a in aliases}
                case ast.Assign([ast.Name(name)], ast.Constant(value)):
                    self._values[name] = nodes.const(value)

    def helper(self, function: ast.FunctionDef) -> Node:
        text, function = ast.unparse(function), verbatim.copied(function)
        if _MEDDLING.search(text) or "params=" in text.partition("def ")[0]:
            raise _Unsuited
        needs: list[str] = []
        if _is_fixture(function):
            needs = [each.arg for each in function.args.args]
            function.args.args, function.decorator_list = [], []
            _make_it_yield(function)
        own = verbatim.names_bound(function, nested=True) - {*needs}
        free = verbatim.names_read(function) - own - vars(builtins).keys()
        names = [*needs, *sorted(free - {*needs})]
        for part in ast.walk(function):
            if isinstance(part, ast.Name) and part.id in names:
                part.id = nodes.placeholder(names.index(part.id))
        return Node(nodes.HELPER, ast.unparse(function), tuple(map(self._meaning, names)))

    def _meaning(self, name: str) -> Node:
        if name in self.functions:
            return self.helper(self.functions[name])
        if name in PYTESTS_OWN:
            return requested(name)
        if name in self._values:
            return self._values[name]
        raise _Unsuited


def _make_it_yield(function: ast.FunctionDef) -> None:
    """That is how a HELPER shows that it is a fixture."""
    if not any(isinstance(part, ast.Yield) for part in ast.walk(function)):
        last = function.body[-1]
        value = last.value if isinstance(last, ast.Return) else None
        function.body[len(function.body) - isinstance(last, ast.Return) :] = [
            ast.Expr(ast.Yield(value))
        ]
