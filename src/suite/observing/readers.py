"""Tells from its source whether a function only reads, so that a check may call it."""

from __future__ import annotations

import ast
import builtins
import inspect
import linecache
import re
from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from functools import cache
from types import FunctionType, ModuleType

from ...subject.catalogue import Catalogue
from ...subject.references import is_private
from ...subject.signatures import functions_behind

_PURE_MODULES = frozenset(
    "builtins bisect collections copy dataclasses decimal fractions functools itertools json math"
    " operator re statistics string textwrap types typing urllib.parse".split()
)
_IMPURE_FUNCTIONS = frozenset(
    "breakpoint delattr dump eval exec exit hash id input insort next open print quit setattr"
    " __import__".split()
)
_PURE_METHODS = frozenset(
    name
    for kind in (str, bytes, tuple, frozenset, float, Decimal, date, re.Pattern, re.Match)
    for name in dir(kind)
    if not name.startswith("_") and name != "today"
) | {"get", "items", "keys", "values", "getvalue", "total_seconds", "most_common"}
_NEW_VALUES = (ast.List, ast.Dict, ast.Set, ast.ListComp, ast.DictComp, ast.SetComp)
_EFFECTS = (ast.Global, ast.Nonlocal, ast.Await, ast.With, ast.Import, ast.ImportFrom)

Definition = ast.FunctionDef | ast.AsyncFunctionDef


class Readers:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._definitions: dict[FunctionType, Definition | None] = {}
        self._verdicts: dict[tuple[FunctionType, type | None], bool] = {}
        self._names_from, self._has_result = cache(self._find_names), cache(self._find_result)
        self._setting: dict[object, bool] = {}
        self._members: dict[object, dict[str, FunctionType]] = {}

    def of(self, owner: type | ModuleType) -> dict[str, FunctionType]:
        """Its public and special methods, or functions, that answer and change nothing."""
        if owner not in self._members:
            cls = owner if isinstance(owner, type) else None
            members: dict[str, object] = {}
            for holder in cls.__mro__ if cls else (owner,):
                members |= {n: m for n, m in vars(holder).items() if n not in members}
            self._members[owner] = {
                name: member
                for name, member in members.items()
                if type(member) is FunctionType and not is_private(name)
                if self.gives_value(member) and self._only_reads(member, cls)
            }
        return self._members[owner]

    def gives_value(self, thing: object) -> bool:
        """Whether it is the project's, and ever returns something other than None."""
        return any(map(self._has_result, list(functions_behind(thing))[-1:]))

    def _find_result(self, function: FunctionType) -> bool:
        return any(
            isinstance(part, (ast.Return, ast.Yield, ast.YieldFrom))
            and part.value is not None
            and ast.unparse(part.value) != "None"
            for part in self._parts(function)
        )

    def sets_fields(self, getter: object) -> bool:
        """As the properties of a fluent interface do. A cache is a private field."""
        if getter not in self._setting:
            parts = (part for each in functions_behind(getter) for part in self._parts(each))
            self._setting[getter] = any(map(_is_fluent, parts))
        return self._setting[getter]

    def names(self, thing: object) -> set[str]:
        """The globals and attributes that it mentions, and that the functions it names do."""
        return self._names_from(tuple(functions_behind(thing)))

    def _find_names(self, starts: tuple[FunctionType, ...]) -> set[str]:
        functions, found = list(starts), set[str]()
        for function in functions:
            for part in self._parts(function):
                if isinstance(part, ast.Attribute):
                    found.add(part.attr)
                elif isinstance(part, ast.Name):
                    found.add(part.id)
                    named = function.__globals__.get(part.id)
                    if type(named) is FunctionType and named not in functions:
                        functions += [named] * (named.__globals__ is function.__globals__)
        return found

    def _parts(self, function: FunctionType) -> Iterator[ast.AST]:
        definition = self._definition(function)
        for statement in definition.body if definition else ():
            yield from ast.walk(statement)

    def _definition(self, function: FunctionType) -> Definition | None:
        if function not in self._definitions:
            code, found = function.__code__, None
            if self._catalogue.project.has_file(code.co_filename):
                found = _definition_at(code.co_filename, code.co_firstlineno)
            self._definitions[function] = found
        return self._definitions[function]

    def _only_reads(self, function: FunctionType, cls: type | None) -> bool:
        key = function, cls
        if key not in self._verdicts:
            self._verdicts[key] = False  # while it is being judged: recursion is not followed
            if isinstance(self._definition(function), ast.FunctionDef):
                parts = list(self._parts(function))
                new = _new_locals(parts)
                self._verdicts[key] = all(self._is_harmless(p, function, cls, new) for p in parts)
        return self._verdicts[key]

    def _is_harmless(
        self, part: ast.AST, function: FunctionType, cls: type | None, new: set[str]
    ) -> bool:
        if isinstance(part, (ast.Attribute, ast.Subscript)) and not isinstance(part.ctx, ast.Load):
            return ast.unparse(part.value) in new
        if not isinstance(part, ast.Call):
            return not isinstance(part, _EFFECTS)
        callee, known = part.func, function.__globals__
        if isinstance(callee, ast.Name):
            return self._is_pure(known.get(callee.id, vars(builtins).get(callee.id)), None)
        if not isinstance(callee, ast.Attribute):
            return False
        owner, name = ast.unparse(callee.value), callee.attr
        if type(module := known.get(owner)) is ModuleType:
            return self._is_pure(vars(module).get(name), None)
        if owner == "self" and cls:
            return self._is_pure(inspect.getattr_static(cls, name, None), cls)
        if routines := [each for each in self._catalogue.by_name.get(name, ()) if each.owner]:
            if name not in _PURE_METHODS:
                return all(self._is_pure(vars(t.owner)[name], t.owner) for t in routines)
        return owner in new or name in _PURE_METHODS

    def _is_pure(self, callee: object, cls: type | None) -> bool:
        callee = callee.__func__ if isinstance(callee, (staticmethod, classmethod)) else callee
        if not isinstance(callee, (type, FunctionType, type(len))):
            return False
        module = str(callee.__module__)
        if not self._catalogue.project.has_module(module):
            return module.lstrip("_") in _PURE_MODULES and callee.__name__ not in _IMPURE_FUNCTIONS
        return not isinstance(callee, FunctionType) or self._only_reads(callee, cls)


def _is_fluent(part: ast.AST) -> bool:
    if isinstance(part, ast.Attribute):
        return isinstance(part.ctx, ast.Store) and not is_private(part.attr)
    return isinstance(part, ast.Return) and getattr(part.value, "id", "") == "self"


def _definition_at(path: str, line: int) -> Definition | None:
    try:
        text = "".join(inspect.getblock(linecache.getlines(path)[line - 1 :]))
        tree = ast.parse(f"if True:\n{text}" if text[:1].isspace() else text)
    except Exception:  # the line of a lambda need not parse by itself
        return None
    return next((part for part in ast.walk(tree) if isinstance(part, Definition)), None)


def _new_locals(parts: list[ast.AST]) -> set[str]:
    """Variables that hold a container which the function has made, and so is free to fill."""
    return {
        target.id
        for part in parts
        if isinstance(part, (ast.Assign, ast.AnnAssign)) and part.value and _is_new(part.value)
        for target in (part.targets if isinstance(part, ast.Assign) else [part.target])
        if isinstance(target, ast.Name)
    }


def _is_new(value: ast.expr) -> bool:
    is_made = isinstance(value, ast.Call) and ast.unparse(value.func) in ("list", "dict", "set")
    return is_made or isinstance(value, _NEW_VALUES)
