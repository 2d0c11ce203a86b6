"""Evaluates the nodes of a case directly, with no printing or compiling."""

from __future__ import annotations

import operator
import re
from _thread import _count as thread_count
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cache, lru_cache
from signal import ITIMER_REAL, setitimer
from time import monotonic
from types import CodeType, new_class
from typing import Any

from ..subject.references import resolve
from ..testcase import helpers, nodes
from ..testcase.nodes import CONST, KEYWORD, Node
from .alarm import Alarm
from .doubles import Stub, make_standin
from .outcome import Abandoned

REHEARSAL_SECONDS = 4.0  # ample for an application to start, and no great loss if it hangs
MAX_COMPILED = 2048  # verbatim steps whose code is kept
_PLACEHOLDER = re.compile(nodes.placeholder(0).replace("0", r"(\d+)"))

OPERATIONS: dict[str, Callable[..., object]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv,
    "//": operator.floordiv, "%": operator.mod, "**": operator.pow, "@": operator.matmul,
    "&": operator.and_, "|": operator.or_, "^": operator.xor, "<<": operator.lshift,
    ">>": operator.rshift, "==": operator.eq, "!=": operator.ne, "<": operator.lt,
    "<=": operator.le, ">": operator.gt, ">=": operator.ge, "is": operator.is_,
    "is not": operator.is_not, "in": lambda item, where: item in where,
    "not in": lambda item, where: item not in where, "neg": operator.neg, "pos": operator.pos,
    "invert": operator.invert, "not": operator.not_, "[]": operator.getitem,
}  # fmt: skip


_LASTING: dict[Node, object] = {}  # made before the state that each test returns to was taken

# By name, what makes each fixture that a test only asks for. It takes those that it needs.
REQUESTED: dict[str, Callable[[Mapping[str, object]], Iterator[object]]] = {}


@lru_cache(MAX_COMPILED)
def _compiled(source: str, first: int) -> CodeType:
    renumbered = _PLACEHOLDER.sub(lambda found: nodes.placeholder(first + int(found[1])), source)
    return compile(renumbered, "<test>", "exec", dont_inherit=True)


class Builder:
    def __init__(self, is_protected: Callable[[object, str], bool]) -> None:
        self._is_protected = is_protected
        self.variables: dict[str, Any] = {}
        self.fixtures: dict[Node, object] = {}  # of the test that is running
        self.threads = 0  # that those have started, and will end
        self._open: list[Iterator[object]] = []
        self.as_the_projects: Callable[[], AbstractContextManager[object]] = nullcontext
        self.patching = False
        self.overridden: frozenset[str] = frozenset()  # names whose value differs from test to test
        self._resolved: dict[str, object] = {}
        self._makers: dict[str, Callable[[Node], object]] = {
            nodes.LIST: self._list,
            nodes.TUPLE: lambda node: tuple(self._list(node)),
            nodes.SET: lambda node: set(self._list(node)),
            nodes.DICT: self._dict,
            nodes.REF: lambda node: self.resolve(node.value),
            nodes.VAR: self._variable,
            nodes.ATTR: lambda node: getattr(self.build(node.children[0]), node.value),
            nodes.CALL: self._call,
            nodes.OPERATOR: lambda node: OPERATIONS[node.value](*self._list(node)),
            nodes.TWEAK: self._tweak,
            nodes.STANDIN: self._standin,
            nodes.STUB: self._stub,
            nodes.SUBCLASS: self._subclass,
            nodes.HELPER: self._helper,
        }

    def build(self, node: Node) -> Any:
        if node[0] == CONST:
            return node[1]
        return self._makers[node[0]](node)

    def resolve(self, reference: str) -> Any:
        try:
            return self._resolved[reference]
        except KeyError:
            found = resolve(reference)
            # Or a replacement would be remembered as the real thing.
            if not self.patching and self.overridden.isdisjoint(re.split("[:.]", reference)):
                self._resolved[reference] = found
            return found

    def perform(self, step: Node) -> None:
        """Run an ASSIGN, DELETE or VERBATIM step."""
        if step.kind == nodes.VERBATIM:
            self.variables.setdefault("__name__", "test_case")
            # A function that one step defines must not see the values of a later step.
            first = len(self.variables)
            for index, child in enumerate(step.children, first):
                self.variables[nodes.placeholder(index)] = self.build(child)
            exec(_compiled(step.value, first), self.variables)
            return
        place, *value = step.children
        values = [self.build(node) for node in value]
        owner = self.build(place.owner)
        change: Callable[..., None]
        if place.kind == nodes.ATTR:
            change, key = (setattr if value else delattr), place.value
        else:
            change = operator.setitem if value else operator.delitem
            key = self.build(place.children[1])
        if place.kind == nodes.ATTR and self._is_protected(owner, key):
            raise TypeError(f"{key} belongs to the module under test, and may not be replaced")
        change(owner, key, *values)

    def open_fixtures(self, case: Node) -> None:
        """All before the first step, and in the order of a written test's parameters."""
        found, pending = set(), [case]
        for node in pending:
            if helpers.is_fixture_node(node):
                found.add(node)
            else:
                pending += node.children
        for node in sorted(found, key=helpers.name_of):
            self.build(node)

    def close_fixtures(self) -> None:
        self.fixtures, self.threads = {}, 0
        while self._open:
            with suppress(Exception):
                next(self._open.pop(), None)

    def _helper(self, node: Node) -> object:
        if node in self.fixtures:
            return self.fixtures[node]
        if node in _LASTING:
            return _LASTING[node]
        needs = [self.build(part) for part in node.children]
        if helpers.is_requested(node):
            given = dict(zip(map(helpers.name_of, node.children), needs, strict=True))
            with self.as_the_projects():
                return self._start(node, REQUESTED[helpers.name_of(node)](given))
        scope: dict[str, Any] = {nodes.placeholder(i): each for i, each in enumerate(needs)}
        scope |= {
            "__name__": "test_case",
            helpers.LASTING: lambda same: same,
            helpers.CACHED: cache,
        }
        exec(_compiled(node.value, 0), scope)
        function = scope[helpers.name_of(node)]
        if helpers.is_lasting(node.value):
            return self.fixtures.setdefault(node, function())
        if helpers.is_cached(node.value):
            return _LASTING.setdefault(node, function)
        return self._start(node, function()) if helpers.is_fixture(node.value) else function

    def _start(self, node: Node, fixture: Iterator[object]) -> object:
        self._open.append(fixture)
        before = thread_count()
        value = next(self._open[-1])
        self.threads += thread_count() - before
        return self.fixtures.setdefault(node, value)

    def _variable(self, node: Node) -> object:
        try:
            return self.variables[node[1]]
        except KeyError:
            raise NameError(f"name {node[1]!r} is not defined") from None

    def _list(self, node: Node) -> list[object]:
        build = self.build
        return [build(child) for child in node[2]]

    def _dict(self, node: Node) -> dict[object, object]:
        build = self.build
        return {build(key): build(value) for _, _, (key, value) in node[2]}

    def _attributes(self, keywords: tuple[Node, ...]) -> dict[str, object]:
        build = self.build
        return {name: build(value) for _, name, (value,) in keywords}

    def _call(self, node: Node) -> object:
        build = self.build
        arguments, keywords = [], {}
        for child in node[2]:
            if child[0] == KEYWORD:
                keywords[child[1]] = build(child[2][0])
            else:
                arguments.append(build(child))
        return arguments.pop(0)(*arguments, **keywords)

    def _tweak(self, node: Node) -> object:
        made = self.build(node.children[0])
        for _, name, (value,) in node.children[1:]:
            setattr(made, name, self.build(value))
        return made

    def _standin(self, node: Node) -> object:
        return make_standin(self._attributes(node[2]), node[1] and self.resolve(node[1]))

    def _stub(self, node: Node) -> Stub:
        return Stub(node, self.build)

    def _subclass(self, node: Node) -> type:
        base, members = self.resolve(node.value), self._attributes(node.children)
        return new_class(
            f"Concrete{base.__name__}", (base,), None, lambda body: body.update(members)
        )


def rehearsed(fixture: Node) -> Any:
    """What a fixture gives, before any test has run. Raises if it fails or takes too long."""
    builder, alarm = Builder(lambda owner, name: False), Alarm()
    for part in (
        fixture,
        *(each for each in fixture.children if helpers.is_cached(str(each.value))),
    ):
        _LASTING.pop(part, None)
    alarm.install()
    try:
        alarm.start(monotonic(), REHEARSAL_SECONDS)
        made = builder.build(fixture)
        builder.close_fixtures()
    except (Abandoned, SystemExit) as error:
        raise TimeoutError("it waits or exits") from error
    finally:
        alarm.stop()
        setitimer(ITIMER_REAL, 0)
    if helpers.is_lasting(fixture.value):
        _LASTING[fixture] = made
    return made
