"""Reads the statements of one flat test into cases."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from contextlib import suppress

from .. import nodes as n
from ..nodes import Node, is_literal
from ..verbatim import names_bound, names_imported, names_read
from .assertions import claims, does_something, inspects_mock, is_failure
from .collector import Collector, Expectation
from .conversion import Converter, Inexpressible, is_call_of
from .drives import driven, in_coroutine
from .flattening import MAX_ROWS, assignment, last_name
from .givens import Givens
from .lifting import verbatim_step
from .scope import MOCK, MONKEYPATCH, Scope
from .unittest_style import plain_assertion

_RAISES = frozenset({"raises", "assertRaises", "assertRaisesRegex", "assertRaisesRegexp"})
# Context managers that only watch, so that the block does the same without them.
_WATCHERS = frozenset(
    {"warns", "deprecated_call", "catch_warnings", "at_level", "disabled", "subTest"}
    | {"assertWarns", "assertWarnsRegex", "assertLogs", "assertNoLogs", "nullcontext"}
)
_SUPPRESS = n.call(n.ref("contextlib", "suppress"), n.ref("builtins", "Exception"))
# Nested loops that are unrolled multiply; no real test comes near this.
_MAX_STATEMENTS = 600


def read_test(body: Sequence[ast.stmt], scope: Scope) -> list[tuple[Node, list[Expectation]]]:
    reader = _Reader(body, scope)
    reader.block(body)
    reader.builder.save()
    return reader.builder.cases


class _Reader:
    def __init__(self, body: Sequence[ast.stmt], scope: Scope) -> None:
        self._variables = {name for statement in body for name in names_bound(statement)}
        self.builder = Collector(scope, self._variables.union(*map(names_read, body)))
        self._scope = scope
        self._converter = Converter(scope, self._hoist)
        self._convert = self._converter.node
        self._givens = Givens(self.builder, self._converter)
        self._patchers: dict[str, ast.Call] = {}
        self._displays: dict[str, ast.List | ast.Tuple] = {}
        self._budget = _MAX_STATEMENTS
        self._lost_a_statement = False

    def block(self, body: Sequence[ast.stmt]) -> None:
        for statement in body:
            self._budget -= 1
            if self._budget < 0:
                return
            try:
                self._statement(statement)
            except (Inexpressible, RecursionError):
                self._lost_a_statement = True
                for name in names_bound(statement):
                    self.builder.bind(name, None)

    def _statement(self, tree: ast.stmt) -> None:
        match tree:
            case ast.Import() | ast.ImportFrom():
                self._scope.add_import(tree)
            case ast.Assign([first, *others], value):
                self._assign(first, value)
                for target in others:
                    self._assign(target, _loaded(first))
            case ast.AnnAssign(target, _, value):
                if value:
                    self._assign(target, value)
            case ast.Assert(test):
                for actual, expected in claims(test):
                    with suppress(Inexpressible):
                        self._claim(actual, expected)
            case ast.Expr(
                ast.Call(ast.Name("setattr"), [owner, ast.Constant(str(name)), value])
            ) if name.isidentifier():
                self._assign(ast.Attribute(owner, name, ast.Store()), value)
            case ast.Expr(value) | ast.Return(ast.expr() as value):
                self._expression(value)
            case ast.Delete(places):
                for place in places:
                    if isinstance(place, ast.Attribute | ast.Subscript):
                        self._delete(place)
            case ast.With(items, body):
                self._with(items, body)
            case ast.Try(body, handlers, orelse):
                # Its `finally` only cleans up, which happens after every case anyway.
                if handlers and not any(is_failure(s) for item in handlers for s in item.body):
                    self._try(body)
                else:
                    self.block(body + orelse)
            case ast.For(target, source, body, []) if rows := self._rows(source, body):
                for row in rows:
                    self.block([ast.Assign([target], row, lineno=1), *body])
            case ast.Pass() | ast.Return() | ast.Raise() | ast.Global() | ast.Nonlocal():
                pass
            case _:
                self._verbatim(tree)

    def _try(self, body: list[ast.stmt]) -> None:
        if all(isinstance(statement, ast.Import | ast.ImportFrom) for statement in body):
            self.block(body)
            return
        with self.builder.raising():
            self.block(body)

    def _rows(self, source: ast.expr, body: list[ast.stmt]) -> list[ast.expr]:
        """The items of a loop that can be unrolled."""
        table = self._displays.get(source.id) if isinstance(source, ast.Name) else source
        parts = [part for statement in body for part in ast.walk(statement)]
        if any(isinstance(part, ast.Break | ast.Continue) for part in parts):
            return []
        return table.elts[:MAX_ROWS] if isinstance(table, ast.List | ast.Tuple) else []

    def _expression(self, tree: ast.expr) -> None:
        if isinstance(tree, ast.Call):
            if assertion := plain_assertion(tree):
                self._statement(assertion)
                return
            if last_name(tree) == "print" and self._givens.peek(tree.func).kind == n.REF:
                self.block([ast.Expr(item) for item in tree.args])
                return
            if last_name(tree) == "raises" and tree.args[1:]:
                self._try([ast.Expr(ast.Call(tree.args[1], tree.args[2:], tree.keywords))])
                return
            if self._givens.monkeypatch(tree):
                return
        if does_something(tree) and not inspects_mock(tree):
            self._let(None, tree)

    def _assign(self, target: ast.expr, value: ast.expr) -> None:
        match target:
            case ast.Name(name) if name != getattr(value, "id", None):
                self._let(None if name == "_" else name, value)
            case ast.Name():  # an inlined fixture that returns a variable of its own name
                pass
            case ast.Attribute(owner, name):
                if patch := self._started_patch(value):
                    value = self._named(self._givens.patch(patch))
                self._givens.set_attribute(self._convert(owner), name, value)
            case ast.Subscript(owner, key) if self._converter.has_node(target):
                item = self._convert(value, lenient=True)
                self._givens.set_item(self._convert(owner), self._convert(key), item)
            case ast.Tuple(places) | ast.List(places) if self._converter.has_node(target):
                values = getattr(value, "elts", [])
                if len(values) != len(places) or names_read(value) & names_bound(target):
                    whole = self.builder.fresh("result")
                    self._let(whole, value)
                    values = [
                        ast.Subscript(_name(whole), ast.Constant(i), ast.Load())
                        for i in range(len(places))
                    ]
                pairs = zip(places, values, strict=True)
                self.block([ast.Assign([place], item, lineno=1) for place, item in pairs])
            case _:
                self._verbatim(ast.Assign([target], value, lineno=1))

    def _let(self, name: str | None, tree: ast.expr, *, observing: bool = False) -> None:
        builder = self.builder
        self._displays.pop(name or "", None)
        if patch := self._started_patch(tree):
            self._alias(name, self._givens.patch(patch))
        elif isinstance(tree, ast.Call) and self._givens.is_patch(tree):
            builder.bind(name or "", None)
            self._patchers[name or ""] = tree
        elif inspects_mock(tree):
            raise Inexpressible
        elif isinstance(tree, ast.Lambda) and name:
            function = ast.parse(f"def {name}(): pass").body[0]
            vars(function).update(args=tree.args, body=[ast.Return(tree.body)])
            self._verbatim(function)
        elif drive := driven(tree, self._givens.peek):
            builder.let(name, Node(n.DRIVE, drive[0], (self._convert(drive[1]),)))
        elif not self._converter.has_node(tree):
            self._verbatim(assignment(name or "_", tree))
        else:
            value = self._convert(tree)
            if name and is_call_of(value, MONKEYPATCH.value):
                builder.bind(name, MONKEYPATCH)
            elif name and value.kind == n.REF and value.value.endswith(":"):
                builder.bind(name, value)
            elif name or not (self._givens.prepare_file(value) or self._is_mock(value)):
                builder.let(name, value, observing=observing)
            if name and isinstance(tree, ast.List | ast.Tuple):
                self._displays[name] = tree

    def _alias(self, name: str | None, value: Node | None) -> None:
        if name and value:
            self.builder.let(name, value)
        elif name:
            self.builder.bind(name, None)

    def _named(self, value: Node | None) -> ast.expr:
        """Lets a node stand in the text."""
        name = self.builder.fresh("value")
        self.builder.bind(name, value)
        return _name(name)

    def _is_mock(self, value: Node) -> bool:
        """Whether it only reads from a mock, which runs nothing under test."""
        while value.kind in (n.ATTR, n.OPERATOR) and value.value not in ("in", "not in"):
            value = value.children[0]
        definition = (
            self.builder.definitions.get(value.value, value) if value.kind == n.VAR else value
        )
        return is_call_of(definition, f"{MOCK}:Mock", f"{MOCK}:MagicMock")

    def _started_patch(self, tree: ast.expr) -> ast.Call | None:
        match tree:
            case ast.Call(ast.Attribute(ast.Name(name), "start")) if name in self._patchers:
                return self._patchers[name]
            case ast.Call(ast.Attribute(ast.Call() as patch, "start")):
                return patch if self._givens.is_patch(patch) else None
            case ast.Call(callee) if any(name.endswith("mocker") for name in names_read(callee)):
                return tree if self._givens.is_patch(tree) else None
        return None

    def _hoist(self, tree: ast.expr) -> Node:
        name = self.builder.fresh("function" if isinstance(tree, ast.Lambda) else "value")
        if isinstance(tree, ast.Starred):
            raise Inexpressible
        self._let(name, tree)
        return n.var(name)

    def _claim(self, actual: ast.expr, expected: ast.expr | None) -> None:
        builder = self.builder
        value = self._givens.peek(expected)
        known = is_literal(value) and (value != n.NONE or isinstance(expected, ast.Constant))
        if any(isinstance(part, ast.Call | ast.Await) for part in ast.walk(actual)) and known:
            name = builder.fresh("result")
            self._let(name, actual, observing=True)
            actual = _name(name)
        elif expected and not known and does_something(expected):
            self._let(None, ast.Compare(actual, [ast.Eq()], [expected]), observing=True)
        elif does_something(actual):
            self._let(None, actual, observing=True)
        seen = self._givens.peek(actual)
        # The author's value was for the test as written, not for what could be made of it.
        as_written = not (self._lost_a_statement or self._converter.made_something_up)
        if known and as_written and n.uses_variables(seen) and not self._is_mock(seen):
            builder.expect(seen, value)

    def _delete(self, place: ast.Attribute | ast.Subscript) -> None:
        if isinstance(place, ast.Attribute):
            target = n.attr(self._convert(place.value), place.attr)
        elif self._converter.has_node(place):
            target = self._convert(place)
        else:
            raise Inexpressible
        # Deleting a variable that the test set is its cleaning up.
        if target.children[0] != n.ref("os", "environ"):
            self.builder.add(Node(n.DELETE, None, (target,)))

    def _with(self, items: Sequence[ast.withitem], body: list[ast.stmt]) -> None:
        if not items:
            self.block(body)
            return
        manager, name = items[0].context_expr, getattr(items[0].optional_vars, "id", None)
        if last_name(manager) in _RAISES:
            with self.builder.raising():
                self._with(items[1:], body)
            return
        if self._enter(items[0]):
            self._with(items[1:], body)
            if name and last_name(manager) == "NamedTemporaryFile":
                self.builder.let(None, n.call(n.attr(n.var(name), "close")))
        elif len(items) == 1 and all(isinstance(statement, ast.Pass) for statement in body):
            self.builder.let(name, Node(n.DRIVE, "enter", (self._convert(manager),)))
        else:
            self._verbatim(ast.With(list(items), body, lineno=1))

    def _enter(self, item: ast.withitem) -> bool:
        """Deals with a context manager that the case can do without a block for."""
        manager, name = item.context_expr, getattr(item.optional_vars, "id", None)
        manager = self._patchers.get(getattr(manager, "id", "?"), manager)
        kind = last_name(manager)
        if isinstance(manager, ast.Call) and self._givens.is_patch(manager):
            self._alias(name, None)
            with suppress(Inexpressible):
                self._alias(name, self._givens.patch(manager))
        elif kind == "context" and "monkeypatch" in ast.unparse(manager).lower():
            self.builder.bind(name or "", MONKEYPATCH)
        elif kind == "TemporaryDirectory":
            self._alias(name, n.call(n.ref("os", "getcwd")))
        elif kind == "NamedTemporaryFile" and name:
            self.builder.let(name, self._convert(manager))
        elif kind in _WATCHERS or self._is_unknown(manager):
            self._alias(name, None)
        else:
            return False
        return True

    def _is_unknown(self, tree: ast.expr) -> bool:
        while isinstance(tree, ast.Call | ast.Attribute):
            tree = tree.func if isinstance(tree, ast.Call) else tree.value
        name = getattr(tree, "id", "")
        return bool(name) and name not in self._variables and not self._scope.lookup(name)

    def _verbatim(self, tree: ast.stmt) -> None:
        bound = names_bound(tree) - names_imported(tree)
        wrapper = in_coroutine(tree, self.builder.fresh)
        step = verbatim_step(wrapper or tree, self._scope, self._variables, self._nested)
        self.builder.add(step)
        if wrapper:
            self.builder.let(None, Node(n.DRIVE, "await", (n.call(n.var(wrapper.name)),)))
        for name in bound:
            self.builder.bind(name, n.var(name))
        if isinstance(tree, ast.FunctionDef):
            self._givens.functions.add(tree.name)

    def _nested(self, tree: ast.stmt) -> list[ast.stmt]:
        """A statement inside a VERBATIM step, without assertions, imports and patches."""
        match tree:
            case ast.Import() | ast.ImportFrom():
                self._scope.add_import(tree)
            case ast.Assert(test):
                return [_evaluation(actual) for actual, _ in claims(test) if does_something(actual)]
            case ast.Expr(ast.Constant()):
                pass
            case ast.Expr(ast.Call() as call):
                if assertion := plain_assertion(call):
                    return self._nested(assertion)
                if patch := self._started_patch(call):
                    self._givens.patch(patch)
                elif not (
                    inspects_mock(call) or is_failure(tree) or self._givens.monkeypatch(call)
                ):
                    return [tree]
            case ast.With(items, body):
                kept = [self._nested_item(item) for item in items]
                tree.items = list(filter(None, kept))
                return [tree] if tree.items else [s for part in body for s in self._nested(part)]
            case _:
                return [tree]
        return []

    def _nested_item(self, item: ast.withitem) -> ast.withitem | None:
        manager = item.context_expr
        if last_name(manager) in _RAISES:
            return ast.withitem(self._named(_SUPPRESS))
        removable = self._givens.is_patch(manager) or last_name(manager) in _WATCHERS
        return None if removable and self._enter(item) else item


def _name(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def _loaded(target: ast.expr) -> ast.expr:
    return ast.parse(ast.unparse(target), mode="eval").body


def _evaluation(tree: ast.expr) -> ast.stmt:
    return ast.Expr(tree) if isinstance(tree, ast.Call | ast.Await) else assignment("_", tree)
