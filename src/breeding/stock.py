"""What one file's author has passed and called, for its tests to borrow from each other."""

from __future__ import annotations

import ast
import builtins
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property

import pytest

from ..testcase.tables import tables_of
from ..testcase.verbatim import names_bound, names_read
from .scripts import Function, looked_at, name_called

Slot = tuple[str, str | int]  # a callee and a position or keyword, or what else holds a value
MAX_CHARACTERS = 100  # of an expression that is borrowed
MAX_EVALUATED = 400  # expressions whose type is found by running them
ELEMENT, ENTRY, VARIABLE = "[]", "{}", "="


def slots_in(tree: ast.AST, slot: Slot | None = None) -> Iterator[tuple[ast.expr, Slot]]:
    """Each expression that is an input, with what it is given as. A definition's body has none."""
    if slot and isinstance(tree, ast.expr):
        yield tree, slot
    parts: list[tuple[ast.AST | None, Slot | None]] = []
    match tree:
        case ast.Call(callee, arguments, keywords):
            name = name_called(tree)
            parts = [(callee, None), *((each, (name, n)) for n, each in enumerate(arguments))]
            parts += [(each.value, (name, each.arg or "**")) for each in keywords]
        case ast.List(members) | ast.Tuple(members) | ast.Set(members):
            parts = [(each, (ELEMENT, str(slot))) for each in members]
        case ast.Dict(keys, values):
            parts = [
                (v, (ENTRY, str(getattr(k, "value", ""))))
                for k, v in zip(keys, values, strict=True)
            ]
        case ast.Assign([target], value):
            parts = [(target, None), (value, (VARIABLE, ast.unparse(target).rpartition(".")[2]))]
        case ast.Compare(left, [ast.Is() | ast.IsNot()], [right]):
            parts = [(left, None), (right, None)]
        case ast.BinOp(left, _, right) | ast.Compare(left, _, [right]):
            parts = [(left, ("operand", 0)), (right, ("operand", 1))]
        case ast.Subscript(owner, index):
            parts = [(owner, None), (index, ("index", ast.unparse(owner)))]
        case ast.FunctionDef(decorator_list=decorators, args=given):
            parts = [(each, None) for each in decorators]
            parts += [(each, ("default", 0)) for each in (*given.defaults, *given.kw_defaults)]
        case ast.ClassDef() | ast.AsyncFunctionDef() | ast.JoinedStr() | ast.UnaryOp(ast.USub()):
            pass
        case _:
            parts = [(each, None) for each in ast.iter_child_nodes(tree)]
    for part, inner in parts:
        if part is not None:
            yield from slots_in(part, inner)


class Stock:
    """Every expression in it can be evaluated anywhere in the file."""

    def __init__(self, tree: ast.Module, names: Mapping[str, object]) -> None:
        self.names = names
        self.by_slot: dict[Slot, list[ast.expr]] = defaultdict(list)
        self.calls: dict[str, list[ast.Call]] = defaultdict(list)  # of each method
        self.entries: dict[Slot, list[tuple[ast.expr, ast.expr]]] = defaultdict(list)  # of dicts
        self.callees: dict[tuple[str, int], list[str]] = defaultdict(list)  # by owner and arity
        self.constants = {
            target.id: each.value
            for each in tree.body
            if isinstance(each, ast.Assign) and isinstance(target := each.targets[0], ast.Name)
        }
        self._seen: set[tuple[object, ...]] = set()
        for function in (each for each in ast.walk(tree) if isinstance(each, Function)):
            self._read(function)

    def _read(self, function: Function) -> None:
        local = names_bound(function, nested=True) - {function.name}
        columns: dict[str, list[ast.expr]] = defaultdict(list)
        for table in tables_of(function, self.constants):
            for index in range(len(table.rows)):
                for name, cell in table.cells(index).items():
                    columns[name].append(cell)
                    self._add_all(cell, (VARIABLE, name), local)
        for statement in function.body:
            tree = looked_at(statement, set(columns)) or statement  # not what is expected
            self._add_all(tree, None, local)
            for part, slot in slots_in(tree):
                for cell in columns.get(getattr(part, "id", ""), ()):
                    self._add_all(cell, slot, local)
            for call in (each for each in ast.walk(tree) if isinstance(each, ast.Call)):
                self._add_call(call, local)

    def _add_all(self, tree: ast.AST, start: Slot | None, local: set[str]) -> None:
        for part, slot in slots_in(tree, start):
            if self._is_new(part, local, slot):
                self.by_slot[slot].append(part)
            pairs = zip(part.keys, part.values, strict=True) if isinstance(part, ast.Dict) else ()
            for key, value in pairs:
                if key and self._is_new(ast.Dict([key], [value]), local, slot):
                    for near in getattr(part, "keys", ()):
                        self.entries[ENTRY, str(getattr(near, "value", ""))].append((key, value))
                    self.entries[slot].append((key, value))

    def _add_call(self, call: ast.Call, local: set[str]) -> None:
        name = name_called(call)
        siblings = self.callees[owner_of(call), len(call.args)]
        siblings += [name] * (name not in siblings)
        if isinstance(call.func, ast.Attribute):
            if self._is_new(ast.Call(ast.Constant(name), call.args, call.keywords), local, name):
                self.calls[name].append(call)

    def _is_new(self, tree: ast.expr, local: set[str], place: object) -> bool:
        read = names_read(tree)
        if not read.isdisjoint(local) or any(
            n not in self.names and not hasattr(builtins, n) for n in read
        ):
            return False
        key = place, ast.unparse(tree)
        is_new = key not in self._seen and len(key[1]) <= MAX_CHARACTERS
        self._seen.add(key)
        return is_new

    @cached_property
    def by_type(self) -> dict[type, list[ast.expr]]:
        found: dict[type, list[ast.expr]] = defaultdict(list)
        texts = {ast.unparse(each): each for trees in self.by_slot.values() for each in trees}
        made = [text for text, tree in texts.items() if not isinstance(tree, ast.Constant)]
        for text in (*made[:MAX_EVALUATED], *texts.keys() - made):
            if (kind := self.type_of(texts[text])) is not None:
                found[kind].append(texts[text])
        return {kind: sorted(trees, key=ast.unparse) for kind, trees in found.items()}

    def type_of(self, tree: ast.expr) -> type | None:
        return type(found[0]) if (found := self.evaluated(tree)) else None

    def evaluated(self, tree: ast.expr) -> tuple[object] | None:
        """Its value, unless it needs a test's own variables."""
        if isinstance(tree, ast.Constant):
            return (tree.value,)
        with suppress(Exception, SystemExit, pytest.fail.Exception, pytest.skip.Exception):
            return (eval(ast.unparse(tree), dict(self.names)),)
        return None


def owner_of(call: ast.Call) -> str:
    """Calls that have the same owner, or whose names start alike, may be alternatives."""
    if isinstance(call.func, ast.Attribute):
        return ast.unparse(call.func.value)
    return name_called(call).partition("_")[0] + "_"
