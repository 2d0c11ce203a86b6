"""Compiles a module once with every small fault in it, each behind a switch (mutant schemata)."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from types import CodeType
from typing import Any, NamedTuple, TypeVar

from . import emit
from .data_mutants import Variant, variants
from .replacements import replacements
from .rewrite import compiling

# A built-in, called with a mutant's number wherever that mutant would act.
SWITCH = "__cs_mutant__"
# Another, through which functions read the module's patterns, tables and numbers.
DATA = "__cs_data__"
MAX_SHOWN = 70  # characters of a fault, for a line of the summary

# Run when a function is defined, never at all, or not as expressions.
_UNTOUCHED = frozenset({"annotation", "returns", "decorator_list", "pattern", "format_spec"})
_LOGGING = frozenset("debug info warning warn error exception critical log".split())
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)

_Node = TypeVar("_Node", bound=ast.AST)


class Fault(NamedTuple):
    """A mutant as its reader sees it."""

    line: int
    original: str
    replacement: str
    was: str  # the whole line
    now: str
    function: str  # qualified; empty for a constant
    shown_by: str = ""  # a test that fails on it, if one is known; if not, it may change nothing


class Mutant(NamedTuple):
    line: int
    original: ast.AST
    replacement: ast.AST | str
    datum: object = None  # the value that `variant` takes the place of
    variant: Variant | None = None
    function: str = ""

    def describe(self, source: Sequence[str]) -> Fault:
        """`source` has the module's lines."""
        original, replacement, line = (
            _shown(self.original),
            _shown(self.replacement),
            source[self.line - 1],
        )
        start, end = (getattr(self.original, each, 0) for each in ("col_offset", "end_col_offset"))
        if (
            isinstance(self.replacement, str)
            or getattr(self.original, "end_lineno", 0) != self.line
        ):
            now = f"{line}  # {original} -> {replacement}"
        else:
            with compiling():
                changed = ast.unparse(ast.fix_missing_locations(copy(self.replacement)))
            now = (line.encode()[:start] + changed.encode() + line.encode()[end:]).decode()
        return Fault(self.line, original, replacement, line.strip(), now.strip(), self.function)


def plant(
    tree: ast.Module, path: str, members: Mapping[str, object]
) -> tuple[CodeType, list[Mutant]]:
    """Only the bodies of functions are changed. `members` are those of the loaded module."""
    planter = _Planter()
    with compiling():
        for name, value in _data(tree.body, members):
            planter.names.add(name.id)
            planter.mutants += [
                Mutant(name.lineno, name, each.said, value, each) for each in variants(value)
            ]
        module = ast.fix_missing_locations(planter.children(tree, False))
        return compile(module, path, "exec", dont_inherit=True), planter.mutants


def with_fuel(tree: ast.Module, path: str) -> CodeType:
    """No mutant and no probe, but its loops burn fuel."""
    with compiling():
        module = _Planter(plants=False).children(tree, False)
        return compile(module, path, "exec", dont_inherit=True)


def _data(body: list[ast.stmt], members: Mapping[str, object]) -> Iterator[tuple[ast.Name, object]]:
    """The constants of a module and its classes. What starts empty or at zero is state."""
    for statement in body:
        match statement:
            case ast.ClassDef(name=name) if isinstance(members.get(name), type):
                yield from _data(statement.body, vars(members[name]))
            case ast.Assign([ast.Name() as target], value) | ast.AnnAssign(
                ast.Name() as target, _, value
            ):
                is_blank = value is None or ast.unparse(value) in ("0", "[]", "{}", "set()")
                if not (is_blank or target.id.startswith("__")):
                    yield target, members.get(target.id)


class _Planter:
    def __init__(self, plants: bool = True) -> None:
        self._plants = plants
        self.mutants: list[Mutant] = []
        self.names: set[str] = set()  # of data
        self._scope: list[str] = []

    def children(self, node: _Node, active: bool) -> _Node:
        made = copy(node)
        is_function, outer = isinstance(node, _FUNCTIONS), self._scope
        if isinstance(node, (*_FUNCTIONS, ast.ClassDef)):
            self._scope = [*outer, node.name]
        for field, value in ast.iter_fields(node):
            if field in _UNTOUCHED or isinstance(value, ast.arguments):
                continue
            inside = active or (is_function and field == "body")
            if isinstance(value, list):
                setattr(made, field, [self._visit(each, node, inside) for each in value])
            else:
                setattr(made, field, self._visit(value, node, inside))
        if active and isinstance(made, ast.For | ast.While | ast.AsyncFor):
            made.body.insert(0, emit.do(emit.burn(), node))  # a fault may make it endless
            header = made.test if isinstance(made, ast.While) else made.target
            if self._plants:
                switch = self._switch(made.lineno, getattr(node, "test", header), "one turn only")
                made.body.append(emit.at(ast.If(switch, [ast.Break()], []), node))
        if self._plants and isinstance(made, _FUNCTIONS):
            at = int(ast.get_docstring(made) is not None)
            made.body[at:at] = self._ignoring_options(made)
        self._scope = outer
        return made

    def _ignoring_options(self, function: ast.FunctionDef | ast.AsyncFunctionDef) -> list[ast.stmt]:
        given = function.args
        pairs = [
            *zip((*given.posonlyargs, *given.args)[::-1], given.defaults[::-1], strict=False),
            *zip(given.kwonlyargs, given.kw_defaults, strict=True),
        ]
        found: list[ast.stmt] = []
        for parameter, default in pairs:
            if isinstance(default, ast.Constant):
                switch = self._switch(parameter.lineno, ast.Name(parameter.arg), "is ignored")
                reset = ast.Assign([ast.Name(parameter.arg, ast.Store())], default)
                found.append(emit.at(ast.If(switch, [reset], []), function.body[0]))
        return found

    def _switch(self, line: int, original: ast.AST, replacement: ast.AST | str) -> ast.expr:
        self.mutants.append(Mutant(line, original, replacement, function=".".join(self._scope)))
        return emit.call(SWITCH, len(self.mutants) - 1)

    def _visit(self, node: Any, parent: ast.AST, active: bool) -> Any:
        if not isinstance(node, ast.AST) or _is_wording(node, parent):
            return node
        made: Any = self.children(node, active)
        if not (active and self._plants):
            return made
        if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load):
            if (node.id if isinstance(node, ast.Name) else node.attr) in self.names:
                made = emit.at(ast.Call(ast.Name(DATA, ast.Load()), [made], []), node)
        for fault in replacements(node, parent):
            switch = self._switch(getattr(node, "lineno", 0), node, fault)
            if isinstance(fault, ast.expr):
                made = emit.at(ast.IfExp(switch, fault, made), node)
            elif isinstance(fault, ast.stmt):
                made = emit.at(ast.If(switch, [fault], [made]), node)
        return made


def _is_wording(node: ast.AST, parent: ast.AST) -> bool:
    """Docstrings, messages and logs: a test that pinned them down would only be brittle."""
    if isinstance(node, ast.Expr):
        callee = node.value.func if isinstance(node.value, ast.Call) else None
        return isinstance(node.value, ast.Constant) or getattr(callee, "attr", "") in _LOGGING
    is_text = isinstance(node, ast.Constant) and isinstance(parent, ast.JoinedStr)
    return is_text or isinstance(parent, ast.Raise) or node is getattr(parent, "msg", None)


def _shown(part: ast.AST | str) -> str:
    with compiling():
        text = " ".join((part if isinstance(part, str) else ast.unparse(part)).split())
    return text if len(text) <= MAX_SHOWN else f"{text[: MAX_SHOWN - 3]}..."
