"""A module's definitions and what each one uses, read from its source without running it."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterator
from typing import NamedTuple

import networkx as nx

from ..subject.evidence import Function
from ..subject.references import is_private

FUNCTION, METHOD, CLASS, VALUE = "function", "method", "class", "value"
# Further away than this, a definition rarely decides which way a branch goes.
CALL_DEPTH = 2
MOST_DOORS = 3


class Definition(NamedTuple):
    name: str  # qualified
    kind: str
    first: int  # the line of its first decorator
    body: int  # the first line after its signature
    last: int
    parameters: tuple[str, ...] = ()  # without self or cls
    uses: frozenset[str] = frozenset()

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def owner(self) -> str:
        return self.name.rpartition(".")[0]


class Outline:
    def __init__(self, source: str) -> None:
        # Not splitlines(), which also breaks at form feeds and would shift the numbers.
        self.lines = re.split(r"\r\n|\r|\n", source.removeprefix("\ufeff"))
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                body = ast.parse("\n".join(self.lines)).body
        except (SyntaxError, ValueError, RecursionError):
            body = []  # the project's Python is newer than ours; prompts show nearby lines instead
        self.definitions = list(_definitions(body, ""))
        self._by_name = {each.name: each for each in self.definitions}
        self._calls = nx.DiGraph()
        self._calls.add_nodes_from(self.definitions)
        by_short_name: dict[str, list[Definition]] = {}
        for each in self.definitions:
            by_short_name.setdefault(each.short_name, []).append(each)
        for each in self.definitions:
            self._calls.add_edges_from((each, used) for used in self._used(each, by_short_name))

    def _used(self, user: Definition, named: dict[str, list[Definition]]) -> Iterator[Definition]:
        for name in sorted(user.uses):
            found = named.get(name, [])
            # `self.close()` means this class's method, when it has one.
            yield from [each for each in found if each.owner == user.owner] or found
        if user.kind == METHOD and user.owner in self._by_name:
            yield self._by_name[user.owner]
        if maker := self._by_name.get(f"{user.name}.__init__"):
            yield maker

    def named(self, name: str) -> Definition | None:
        return self._by_name.get(name)

    def holding(self, line: int) -> Definition | None:
        """The outermost function around a line: an inner one cannot be called from a test."""
        functions = (each for each in self.definitions if each.kind in (FUNCTION, METHOD))
        return next((each for each in functions if each.first <= line <= each.last), None)

    def needed_by(self, user: Definition) -> list[Definition]:
        """What it uses, nearest first."""
        distances = nx.single_source_shortest_path_length(self._calls, user, cutoff=CALL_DEPTH)
        return [each for each in distances if each != user]

    def callers(self, used: Definition) -> list[Definition]:
        return [each for each in self._calls.predecessors(used) if each.kind in (FUNCTION, METHOD)]

    def doors_to(self, function: Definition) -> list[Definition]:
        """The nearest public functions from which a private one is reached."""
        ways = nx.single_source_shortest_path_length(self._calls.reverse(copy=False), function)
        public = (e for e in ways if e.kind in (FUNCTION, METHOD) and not is_private(e.short_name))
        return list(public)[:MOST_DOORS] if is_private(function.short_name) else []

    def text(self, line: int) -> str:
        return self.lines[line - 1] if 0 < line <= len(self.lines) else ""


def _definitions(body: list[ast.stmt], owner: str) -> Iterator[Definition]:
    for node in body:
        last = node.end_lineno or node.lineno
        if isinstance(node, Function | ast.ClassDef):
            first = min(each.lineno for each in (node, *node.decorator_list))
            opening = node.body[0]
            start = min(each.lineno for each in (opening, *getattr(opening, "decorator_list", ())))
            span = first, max(start, node.lineno + 1), last
            name = owner + node.name
            if isinstance(node, ast.ClassDef):
                heading = [*node.bases, *(n for n in node.body if not isinstance(n, Function))]
                yield Definition(name, CLASS, *span, uses=_names(*heading))
                yield from _definitions(node.body, f"{name}.")
            else:
                kind = METHOD if owner else FUNCTION
                yield Definition(name, kind, *span, _parameters(node, kind), _names(node))
        elif isinstance(node, (ast.Import, ast.ImportFrom)):
            for alias in node.names:
                name = owner + (alias.asname or alias.name).partition(".")[0]
                yield Definition(name, VALUE, node.lineno, last + 1, last)
        elif isinstance(node, (ast.Assign, ast.AnnAssign)):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            for target in targets:
                if isinstance(target, ast.Name):
                    span = node.lineno, node.lineno + 1, last
                    yield Definition(owner + target.id, VALUE, *span, uses=_names(node))
        elif isinstance(node, (ast.If, ast.Try)):
            yield from _definitions([*node.body, *node.orelse], owner)


def _parameters(node: Function, kind: str) -> tuple[str, ...]:
    spec = node.args
    rest = [spec.vararg] if spec.vararg else []
    names = [each.arg for each in (*spec.posonlyargs, *spec.args, *rest, *spec.kwonlyargs)]
    bound = kind == METHOD and "staticmethod" not in _names(*node.decorator_list)
    return tuple(names[bound:])


def _names(*nodes: ast.AST) -> frozenset[str]:
    return frozenset(
        part.id if isinstance(part, ast.Name) else part.attr
        for node in nodes
        for part in ast.walk(node)
        if isinstance(part, (ast.Name, ast.Attribute))
    )
