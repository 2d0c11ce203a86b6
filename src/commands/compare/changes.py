"""What has changed in a module, by its text. Layout, comments and local names are no change."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterable
from difflib import SequenceMatcher
from typing import NamedTuple

from ...subject.locate import Cause
from ...subject.references import is_private
from .statements import Function, Statement, Version, id_of, is_idle, spelt

# Python 3 never calls these, or supplies them itself.
_IDLE_METHODS = frozenset(
    "__nonzero__ __unicode__ __cmp__ __div__ __rdiv__ __getslice__ __setslice__ __delslice__"
    " __long__ __hex__ __oct__ __ne__ __init__ __new__ __post_init__".split()
)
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


def change_between(old: Version, new: Version, foreign: Collection[str] = ()) -> Change:
    """`foreign` are names that it imports, and that have changed where they are defined."""
    altered = {n for n in old.bindings if n in new.bindings and old.bindings[n] != new.bindings[n]}
    moved = {name for name in old.defined if name in new.bindings and name not in new.defined}
    words = set(map(_last, altered | moved))
    words |= {_last(name) for name, texts in new.bindings.items() if _names_any(texts, words)}
    causes = list(filter(None, (_cause(s, old, new, words, foreign) for s in new.functions)))
    texts = [each.text for scope in new.functions for each in new.statements(scope)]
    unread = {word for word in words if not _names_any(texts, [word])}
    if new.functions and (_is_diffuse(old, new, altered) or (unread and not causes)):
        causes.append(Cause("", [], needs_evidence=False))
    names = [
        name
        for name in sorted(old.defined)
        if _is_promised(name, old, new)
        if old.text_of(name)[:1] != new.text_of(name)[:1] or _last(name) in words
    ]
    ids = {n: id_of(n, old.text_of(n), new.text_of(n)) for n in (*names, *(c[0] for c in causes))}
    ids[""] = id_of("", [*old.acts, *old.hints], [*new.acts, *new.hints, *sorted(words)])
    acts = [line for text, line in new.acts.items() if text not in old.acts]
    return Change(causes, names, acts, [name for name in names if _last(name) in unread], ids)


def _cause(
    scope: str, old: Version, new: Version, words: Collection[str], foreign: Collection[str]
) -> Cause | None:
    """`words` are names that now mean something else."""
    statements, is_added = new.statements(scope, old), scope not in old.defined
    lines = _changed_lines(old.statements(scope, new), statements)
    lines |= _lines_of(each for each in statements if _names_any([each.text], words))
    if not lines:
        calling = _lines_of(each for each in statements if _names_any([each.text], foreign))
        return Cause(scope, sorted(calling), needs_evidence=False) if calling else None
    if is_added and _is_addition(scope, old, new):
        return None
    may_be_new = is_added and not is_private(_last(scope)) and scope[-2:] != "__"
    return Cause(scope, sorted(lines), needs_evidence=not may_be_new)


def _is_diffuse(old: Version, new: Version, altered: Collection[str]) -> bool:
    """Whether something has changed whose effect cannot be tied to any line of a function."""
    has_lost_method = any(scope not in new.defined for scope in old.functions if "." in scope)
    has_new_member = any("." in name and name not in old.defined for name in new.bindings)
    is_declared_anew = old.hints != new.hints or not new.classes.keys().isdisjoint(altered)
    return (
        has_lost_method or has_new_member or is_declared_anew or old.acts.keys() != new.acts.keys()
    )


def _last(name: str) -> str:
    return name.rpartition(".")[2]


def _is_addition(scope: str, old: Version, new: Version) -> bool:
    """Whether no old caller can come to run it."""
    owner, _, name = scope.rpartition(".")
    top = scope.partition(".")[0]
    if owner in old.classes and (name[-2:] == "__" or new.classes[owner].bases):
        return False
    others = (
        s.text
        for other in new.functions
        if not f"{other}.".startswith(f"{scope}.")
        for s in new.statements(other)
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


def _changed_lines(old: list[Statement], new: list[Statement]) -> set[int]:
    """Those of statements that are new, or that follow some which have gone."""
    matcher = SequenceMatcher(None, [each.text for each in old], [each.text for each in new], False)
    changed: set[int] = set()
    for how, first, last, start, end in matcher.get_opcodes():
        is_loss = how == "delete" and not all(_is_logging(each.node) for each in old[first:last])
        found = new[start:end] if how != "equal" else _shifted(old[first:last], new[start:end])
        found = (new[start : start + 1] or new[-1:]) if is_loss else found
        changed |= _lines_of(each for each in found if is_loss or not _is_logging(each.node))
    return changed


def _shifted(old: list[Statement], new: list[Statement]) -> list[Statement]:
    """Of like statements, the first of each run that now stands in another block."""
    found, shifts = [], set[tuple[int, int]]()
    for before, now in zip(old, new, strict=True):
        # A block that has moved takes along all that is inside it.
        outer = {(before.depth // 10**n, now.depth // 10**n) for n in range(len(str(now.depth)))}
        if before.depth != now.depth and outer.isdisjoint(shifts):
            found.append(now)
            shifts.add((before.depth, now.depth))
    return found


def _lines_of(statements: Iterable[Statement]) -> set[int]:
    """A definition's header runs at import, so its first statement stands for it."""
    lines = set()
    for *_, node in statements:
        while isinstance(node, Function | ast.ExceptHandler | ast.Try) or not hasattr(
            node, "lineno"
        ):
            body = vars(node)["body"]
            node = next((each for each in body if not is_idle(each)), body[-1])
        lines.add(node.lineno)
    return lines


def _names_any(texts: Iterable[str], names: Collection[str]) -> bool:
    return any(
        f"id={name!r}" in text or f"attr={name!r}" in text for text in texts for name in names
    )


def _is_logging(statement: ast.AST) -> bool:
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(owner, level))) if level in _LOG_LEVELS:
            return "log" in spelt(owner, {}).lower()
    return False
