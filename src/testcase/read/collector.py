"""Collects the parts of one test as they are read, and cuts them into cases."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from .. import nodes as n
from ..codec import MAX_DEPTH
from ..literals import unused
from ..nodes import Node, is_literal
from .conversion import Inexpressible
from .scope import MOCK, Scope
from .tidying import mentions, tidied

# Longer cases are slow to run and to shrink, and no reviewer wants them.
MAX_PARTS = 80
# Leaves room for the search to wrap a value without passing what the codec carries.
_MAX_DEPTH = MAX_DEPTH // 2
_TEST_TOOLS = ("pytest:", f"{MOCK}:patch", f"{MOCK}:spy", f"{MOCK}:stopall", "unittest:main")

Expectation = tuple[Node, Node]


class Collector:
    def __init__(self, scope: Scope, names: set[str]) -> None:
        """`names` are all that occur in the test."""
        self.scope = scope
        self.parts: list[Node] = []
        self.cases: list[tuple[Node, list[Expectation]]] = []
        self.definitions: dict[str, Node] = {}  # each variable's value, while nothing changed it
        self._names = set(names)
        self._expectations: list[Expectation] = []
        self._unsaved = False

    def fresh(self, hint: str) -> str:
        name = unused(hint, self._names)
        self._names.add(name)
        return name

    def add(self, part: Node, *, observing: bool = False) -> None:
        """An `observing` step comes from an assertion, so is taken to change nothing."""
        for path, node in n.walk_paths(part):
            if len(path) > _MAX_DEPTH or (
                node.kind == n.REF and node.value.startswith(_TEST_TOOLS)
            ):
                raise Inexpressible
        if len(self.parts) >= MAX_PARTS:
            raise Inexpressible
        if part.kind in n.GIVENS:
            self._make_room(part)
        elif not (observing or (part.kind == n.LET and is_literal(part.children[0]))):
            self._expectations = [item for item in self._expectations if item[0].kind == n.VAR]
        self.parts.append(part)
        self._unsaved |= part.kind not in n.GIVENS

    def let(self, name: str | None, value: Node, *, observing: bool = False) -> None:
        self.add(n.let(name, value), observing=observing)
        if name:
            self.bind(name, n.var(name))
            if not mentions(value, name):
                self.definitions[name] = value

    def bind(self, name: str, meaning: Node | None) -> None:
        self.scope.bindings[name] = meaning
        self.definitions.pop(name, None)
        self._expectations = [item for item in self._expectations if not mentions(item[0], name)]

    def resolved(self, node: Node) -> Node:
        """The value, with variables that only hold a literal replaced by it."""
        if node.kind == n.VAR:
            definition = self.definitions.get(node.value, node)
            return definition if is_literal(definition) and self._is_intact(node.value) else node
        return n.with_children(node, map(self.resolved, node.children))

    def expect(self, actual: Node, expected: Node) -> None:
        self._expectations.append((actual, expected))

    def save(self) -> None:
        """Makes a case of the parts so far, unless the last case had them all."""
        if self._unsaved:
            wanted = [actual for actual, _ in self._expectations]
            case = tidied(self.parts, wanted)
            if any(part.kind not in n.GIVENS for part in case.parts):
                self.cases.append((case, self._expectations))
        self._expectations, self._unsaved = [], False

    @contextmanager
    def raising(self) -> Iterator[None]:
        """What is read inside ends a case, and the test then goes on without it."""
        if any(part[:2] == (n.LET, None) for part in self.parts) or self._expectations:
            self.save()
        saved = list(self.parts), dict(self.scope.bindings), dict(self.definitions)
        try:
            yield
            self.save()
        finally:
            self.parts, self.scope.bindings, self.definitions = saved

    def _is_intact(self, name: str) -> bool:
        if not self.definitions[name].children and self.definitions[name].kind == n.CONST:
            return True
        return not any(mentions(part, name) for part in self.parts)

    def _make_room(self, given: Node) -> None:
        """Givens hold for a whole case, so a second value for one starts another case."""
        start = next((i for i, part in enumerate(self.parts) if part[:2] == given[:2]), None)
        if start is None:
            return
        self.save()
        name = given.value if given.kind == n.PATCH else ""
        kept = self.parts[:start]
        gone = {name}
        for part in self.parts[start + 1 :]:
            if part[:2] == (n.LET, None) or any(mentions(part, other) for other in gone):
                if part.kind == n.LET and part.value:
                    gone.add(part.value)
                    self.bind(part.value, None)
            else:
                kept.append(part)
        self.parts = kept
