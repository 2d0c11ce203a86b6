"""What has changed in a module, by its text. Layout, comments and local names are no change."""

from __future__ import annotations

import ast
import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from copy import copy
from difflib import SequenceMatcher
from typing import NamedTuple

from ...subject.evidence import definitions
from ...subject.locate import Cause
from ...subject.references import is_private
from ...testcase.verbatim import names_bound

Function = ast.FunctionDef | ast.AsyncFunctionDef
ID_CHARACTERS = 8
# Python 3 never calls these, or supplies them itself.
_IDLE_METHODS = frozenset(
    "__nonzero__ __unicode__ __cmp__ __div__ __rdiv__ __getslice__ __setslice__ __delslice__"
    " __long__ __hex__ __oct__ __ne__ __init__ __new__ __post_init__".split()
)
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")
_UNSEEN = ("annotation", "returns", "type_comment", "type_params", "kind", "ctx", *_BLOCKS)
_LOG_LEVELS = ("debug", "info", "warning", "error", "exception", "critical", "log")


class Change(NamedTuple):
    causes: list[Cause]
    names: list[str]  # public ones of the old version that may now be gone, or be something else
    at_import: list[int]  # changed lines that only act, as the module is imported
    unused: list[str]  # those of the names that have changed, and that no function reads
    ids: dict[str, str]  # for each scope and name, a code that lasts until that changes again

    @property
    def is_empty(self) -> bool:
        return not (self.causes or self.names or self.at_import)


class _Statement(NamedTuple):
    text: str  # of its header, and how deep it stands
    node: ast.AST


class Version:
    """A module's text, as far as it bears on behaviour."""

    def __init__(self, tree: ast.Module) -> None:
        self.functions: dict[str, list[_Statement]] = defaultdict(list)
        for scope, function in definitions(tree):
            if "<" not in scope:
                self.functions[scope] += _statements([function], _local_names(function), 0)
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
                if "__name__" not in _spelt(statement, {}) and "TYPE_CHECKING" not in _spelt(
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
            elif not _is_idle(statement):
                self.acts[prefix + _spelt(statement, {})] = vars(statement)["lineno"]

    def _bind(self, name: str, statement: ast.AST) -> None:
        value = getattr(statement, "value", statement)
        self.bindings[name].append(_spelt(value, {}).replace("Name(id='object'),", ""))
        self.defined.add(name)

    def with_parts(self, other: Version, names: Collection[str]) -> Version:
        """With those of another module's top-level definitions too."""
        made = copy(self)
        for field in ("functions", "bindings", "classes"):
            taken = {n: v for n, v in getattr(other, field).items() if n.partition(".")[0] in names}
            setattr(made, field, {**getattr(self, field), **taken})
        made.defined = self.defined | {n for n in other.defined if n.partition(".")[0] in names}
        return made

    def text_of(self, name: str) -> list[str]:
        return [*(each.text for each in self.functions.get(name, ())), *self.bindings.get(name, ())]


def change_between(old: Version, new: Version, foreign: Collection[str] = ()) -> Change:
    """`foreign` are names that it imports, and that have changed where they are defined."""
    altered = [n for n in old.bindings if n in new.bindings and old.bindings[n] != new.bindings[n]]
    moved = [n for n in old.defined if n in new.bindings and n not in new.defined]
    words = {name.rpartition(".")[2] for name in (*altered, *moved)}
    words |= {
        name.rpartition(".")[2] for name, texts in new.bindings.items() if _names_any(texts, words)
    }
    lines = {
        scope: _changed_lines(old.functions.get(scope, []), own)
        for scope, own in new.functions.items()
    }
    read: set[str] = set()
    causes = []
    for scope, statements in new.functions.items():
        is_added = scope not in old.defined
        reading = [each for each in statements if _names_any([each.text], {*words, *foreign})]
        read |= {word for word in words for each in reading if _names_any([each.text], [word])}
        own = lines[scope] | _lines_of(each for each in reading if _names_any([each.text], words))
        if (own or reading) and not (is_added and _is_addition(scope, old, new)):
            may_be_new = (
                is_added and not is_private(scope.rpartition(".")[2]) and scope[-2:] != "__"
            )
            causes.append(
                Cause(scope, sorted(own or _lines_of(reading)), bool(own) and not may_be_new)
            )
    has_acted = old.acts.keys() != new.acts.keys()
    has_lost = any(scope not in new.defined for scope in old.functions if "." in scope)
    is_diffuse = (
        has_acted or has_lost or old.hints != new.hints or bool({*altered} & new.classes.keys())
    )
    is_diffuse |= any("." in name and name not in old.defined for name in new.bindings)
    if new.functions and (is_diffuse or (words - read and not causes)):
        causes.append(Cause("", [], needs_evidence=False))
    names = [name for name in sorted(old.defined) if _is_promised(name, old, new)]
    names = [
        n
        for n in names
        if old.text_of(n)[:1] != new.text_of(n)[:1] or n.rpartition(".")[2] in words
    ]
    acts = [line for text, line in new.acts.items() if text not in old.acts]
    ids = {
        n: _id_of(n, old.text_of(n), new.text_of(n)) for n in (*names, *(c.scope for c in causes))
    }
    ids[""] = _id_of("", [*old.acts, *old.hints], [*new.acts, *new.hints, *sorted(words)])
    return Change(
        causes, names, acts, [n for n in names if n.rpartition(".")[2] in words - read], ids
    )


def _is_addition(scope: str, old: Version, new: Version) -> bool:
    """Whether no old caller can come to run it."""
    owner, _, name = scope.rpartition(".")
    top = scope.partition(".")[0]
    if owner in old.classes and (name[-2:] == "__" or new.classes[owner].bases):
        return False
    others = (
        s.text
        for other, own in new.functions.items()
        if not f"{other}.".startswith(f"{scope}.")
        for s in own
    )
    is_named = _names_any(others, [name if owner in old.classes else top])
    return not (is_named and (is_private(name) or is_private(top) or owner in ("", *old.classes)))


def _is_promised(name: str, old: Version, new: Version) -> bool:
    """Whether callers may count on it. A lower-case variable was seldom meant for them."""
    last = name.rpartition(".")[2]
    if any(map(is_private, name.split("."))):
        return False
    if name in old.functions or name in old.classes:
        return last not in _IDLE_METHODS or name in new.functions
    is_constant = last.isupper() and all(
        text.startswith(("Constant", "List", "Tuple", "Dict", "Set")) for text in old.bindings[name]
    )
    return not last.startswith("__") and (name in new.bindings or is_constant)


def _changed_lines(old: list[_Statement], new: list[_Statement]) -> set[int]:
    """Those of statements that are new, or that follow some which have gone."""
    matcher = SequenceMatcher(None, [each.text for each in old], [each.text for each in new], False)
    changed: set[int] = set()
    for how, first, last, start, end in matcher.get_opcodes():
        is_loss = how == "delete" and not all(_is_logging(each.node) for each in old[first:last])
        found = new[start:end] if how != "equal" else []
        found = (new[start : start + 1] or new[-1:]) if is_loss else found
        changed |= _lines_of(each for each in found if is_loss or not _is_logging(each.node))
    return changed


def _lines_of(statements: Iterable[_Statement]) -> set[int]:
    """A definition's header runs at import, so its first statement stands for it."""
    lines = set()
    for _, node in statements:
        while isinstance(node, Function | ast.ExceptHandler | ast.Try) or not hasattr(
            node, "lineno"
        ):
            body = vars(node)["body"]
            node = next((each for each in body if not _is_idle(each)), body[-1])
        lines.add(node.lineno)
    return lines


def _statements(
    body: Sequence[ast.AST], local: Mapping[str, str], depth: int
) -> Iterator[_Statement]:
    for statement in body:
        if not _is_idle(statement):
            yield _Statement(f"{depth} {_spelt(statement, local)}", statement)
            for index, field in enumerate(_BLOCKS):
                yield from _statements(getattr(statement, field, ()), local, 10 * depth + index + 1)


def _spelt(node: object, local: Mapping[str, str]) -> str:
    """Without its blocks and annotations."""
    if isinstance(node, list):
        return "".join(f"{_spelt(each, local)}," for each in node)
    if isinstance(node, ast.AnnAssign):
        node = ast.Assign([node.target], node.value)  # type: ignore[arg-type]
    if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "super":
        node = ast.Call(node.func, [], [])
    if isinstance(node, ast.Name):
        return f"Name(id={local.get(node.id, node.id)!r})"
    if not isinstance(node, ast.AST):
        return repr(node)
    is_expression = isinstance(node, ast.expr)  # whose `body` is no block
    fields = (f for f in node._fields if f not in _UNSEEN or (is_expression and f in _BLOCKS))
    parts = (f"{field}={_spelt(getattr(node, field, None), local)}" for field in fields)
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
        given = _spelt(getattr(statement, "iter", None) or vars(statement)["value"], local)
        targets = getattr(statement, "targets", None) or [vars(statement)["target"]]
        for part in (p for target in targets for p in ast.walk(target)):
            if (
                isinstance(part, ast.Name)
                and isinstance(part.ctx, ast.Store)
                and part.id not in (*parameters, *local)
            ):
                code = _id_of("", [given], [])
                local[part.id] = f"{code}{sum(each.startswith(code) for each in local.values())}"
    return local


def _names_any(texts: Iterable[str], names: Collection[str]) -> bool:
    return any(
        f"id={name!r}" in text or f"attr={name!r}" in text for text in texts for name in names
    )


def _is_idle(statement: ast.AST) -> bool:
    is_bare = isinstance(statement, ast.AnnAssign) and statement.value is None
    is_text = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_bare or is_text or isinstance(statement, ast.Pass | ast.Global | ast.Nonlocal)


def _is_logging(statement: ast.AST) -> bool:
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(owner, level))) if level in _LOG_LEVELS:
            return "log" in _spelt(owner, {}).lower()
    return False


def _id_of(name: str, old: Sequence[str], new: Sequence[str]) -> str:
    return hashlib.sha256(ascii([name, old, new]).encode()).hexdigest()[:ID_CHARACTERS]
