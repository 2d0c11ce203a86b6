"""A module's text, as far as it bears on behaviour: with no layout, comments or hints."""

from __future__ import annotations

import ast
import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import copy
from typing import NamedTuple

from ...subject.evidence import definitions
from ...testcase.verbatim import names_bound

Function = ast.FunctionDef | ast.AsyncFunctionDef
ID_CHARACTERS = 8
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")
_UNSEEN = ("annotation", "returns", "type_comment", "type_params", "kind", "ctx", "cause", *_BLOCKS)


class Statement(NamedTuple):
    text: str  # of its header
    depth: int  # the blocks that it stands in, a digit for each
    node: ast.AST


class Version:
    def __init__(self, tree: ast.Module) -> None:
        self.functions: dict[str, list[Function]] = defaultdict(list)  # a property has several
        for scope, function in definitions(tree):
            is_stub = any("overload" in spelt(each, {}) for each in function.decorator_list)
            if "<" not in scope and not is_stub:
                self.functions[scope].append(function)
        self.bindings: dict[str, list[str]] = defaultdict(list)  # of all else, by qualified name
        self.defined: set[str] = set()  # and not imported
        self.acts: dict[str, int] = {}  # statements that bind nothing, with their lines
        self.hints: list[str] = []  # annotations that a library may act on
        self.classes: dict[str, ast.ClassDef] = {}
        self._read(tree.body, "")
        self.defined |= self.functions.keys()

    def _read(self, body: Sequence[ast.AST], prefix: str) -> None:
        for statement in body:
            if isinstance(statement, Function):
                hinted = (statement.args, statement.returns) if statement.decorator_list else ()
                self.hints += map(ast.dump, filter(None, hinted))
            elif isinstance(statement, ast.ClassDef):
                self._bind(prefix + statement.name, statement)
                self.classes[prefix + statement.name] = statement
                self._read(statement.body, f"{prefix}{statement.name}.")
            elif isinstance(statement, ast.Import | ast.ImportFrom):
                for alias in statement.names:
                    origin = f"{getattr(statement, 'module', '')} {alias.name}"
                    self.bindings[prefix + (alias.asname or alias.name)].append(origin)
            elif inner := [each for field in _BLOCKS for each in getattr(statement, field, ())]:
                if "__name__" not in spelt(statement, {}) and "TYPE_CHECKING" not in spelt(
                    statement, {}
                ):
                    self._read(inner, prefix)
            elif names := names_bound(statement):
                self.hints += (
                    [ast.dump(statement.annotation)]
                    if isinstance(statement, ast.AnnAssign) and prefix
                    else []
                )
                for name in names if getattr(statement, "value", None) else ():
                    self._bind(prefix + name, statement)
            elif not is_idle(statement):
                self.acts[prefix + spelt(statement, {})] = vars(statement)["lineno"]

    def _bind(self, name: str, statement: ast.AST) -> None:
        value = getattr(statement, "value", statement)
        self.bindings[name].append(spelt(value, {}).replace("Name(id='object'),", ""))
        self.defined.add(name)

    def with_parts(self, other: Version, names: Collection[str]) -> Version:
        """With those of another module's top-level definitions too."""
        made = copy(self)
        for field in ("functions", "bindings", "classes"):
            taken = {n: v for n, v in getattr(other, field).items() if n.partition(".")[0] in names}
            setattr(made, field, {**getattr(self, field), **taken})
        made.defined = self.defined | {n for n in other.defined if n.partition(".")[0] in names}
        return made

    def statements(self, scope: str, other: Version | None = None) -> list[Statement]:
        """Of a function. A local name that the `other` version has too means the same."""
        twins = other.functions.get(scope, ()) if other else ()
        known = {name for each in twins for name in _local_names(each)}
        found: list[Statement] = []
        for function in self.functions.get(scope, ()):
            local = {n: code for n, code in _local_names(function).items() if n not in known}
            found += _statements([function], local, 0)
        return found

    def text_of(self, name: str) -> list[str]:
        own = (f"{each.text} {each.depth}" for each in self.statements(name))
        return [*own, *self.bindings.get(name, ())]


def _statements(
    body: Sequence[ast.AST], local: Mapping[str, str], depth: int
) -> Iterator[Statement]:
    for statement, following in zip(body, [*body[1:], None], strict=False):
        match statement, following:
            case ast.Assign([ast.Name(name)], value), ast.Raise():  # a message that has a name
                local = {**local, name: spelt(value, local)}
                continue
        if not is_idle(statement):
            yield Statement(spelt(statement, local), depth, statement)
            for index, field in enumerate(_BLOCKS):
                yield from _statements(getattr(statement, field, ()), local, 10 * depth + index + 1)


def spelt(node: object, local: Mapping[str, str]) -> str:
    """Without its blocks and annotations."""
    if isinstance(node, list):
        return "".join(f"{spelt(each, local)}," for each in node)
    if isinstance(node, ast.AnnAssign):
        node = ast.Assign([node.target], node.value)  # type: ignore[arg-type]
    if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "super":
        node = ast.Call(node.func, [], [])
    if isinstance(node, ast.Call) and node.args[1:] and spelt(node.func, {}).count("'cast'"):
        return spelt(node.args[1], local)
    if isinstance(node, ast.Name):
        return local.get(node.id) or f"Name(id={node.id!r})"
    if not isinstance(node, ast.AST):
        return repr(node)
    is_expression = isinstance(node, ast.expr)  # whose `body` is no block
    fields = (f for f in node._fields if f not in _UNSEEN or (is_expression and f in _BLOCKS))
    parts = (f"{field}={spelt(getattr(node, field, None), local)}" for field in fields)
    return f"{type(node).__name__}({', '.join(parts)})"


def _local_names(function: Function) -> dict[str, str]:
    """Each by what it is first given, so a new name changes nothing and mixing two up does."""
    parameters = {part.arg for part in ast.walk(function.args) if isinstance(part, ast.arg)}
    parameters |= {
        n for part in ast.walk(function) if isinstance(part, ast.Global) for n in part.names
    }
    local: dict[str, str] = {}
    stores = (p for p in ast.walk(function) if isinstance(p, ast.Assign | ast.AnnAssign | ast.For))
    for statement in sorted(stores, key=lambda each: each.lineno):
        given = spelt(getattr(statement, "iter", None) or vars(statement)["value"], local)
        targets = getattr(statement, "targets", None) or [vars(statement)["target"]]
        for part in (p for target in targets for p in ast.walk(target)):
            if (
                isinstance(part, ast.Name)
                and isinstance(part.ctx, ast.Store)
                and part.id not in (*parameters, *local)
            ):
                code = id_of("", [given], [])
                local[part.id] = f"{code}{sum(each.startswith(code) for each in local.values())}"
    return local


def is_idle(statement: ast.AST) -> bool:
    is_bare = isinstance(statement, ast.AnnAssign) and statement.value is None
    is_text = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_bare or is_text or isinstance(statement, ast.Pass | ast.Global | ast.Nonlocal)


def id_of(name: str, old: Sequence[str], new: Sequence[str]) -> str:
    return hashlib.sha256(ascii([name, old, new]).encode()).hexdigest()[:ID_CHARACTERS]
