"""Brings a parsed case into the form that the search mutates and the printer writes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from .. import nodes as n
from ..nodes import Node, is_literal
from .conversion import is_call_of
from .scope import MAGIC_MOCK, MOCK

_MOCKS = tuple(f"{MOCK}:{name}" for name in ("Mock", "MagicMock", "AsyncMock"))
_BEHAVIOURS = ("return_value", "side_effect")
_EXCEPTION = re.compile(r".*(?:Error|Exception|Exit|Interrupt|Warning|Timeout|Iteration|Failure)")


def mentions(node: Node, name: str) -> bool:
    return any(
        part[:2] == (n.VAR, name) or (part.kind == n.VERBATIM and _in_text(part.value, name))
        for part in n.walk(node)
    )


def tidied(parts: Sequence[Node], wanted: Sequence[Node]) -> Node:
    """`wanted` are expressions whose variables must survive."""
    parts = _configured(_without_aliases(list(parts), wanted))
    kept: list[Node] = []
    for part in reversed(parts):
        idle = part.kind == n.LET and (is_literal(part.children[0]) or part[2] == (MAGIC_MOCK,))
        if not idle or (part.value and any(mentions(p, part.value) for p in (*kept, *wanted))):
            kept.append(part)
    owners = {name for part in kept for name in _owners(part)}
    return n.case(_abstracted(part, owners) for part in reversed(kept))


def _in_text(source: str, name: str) -> bool:
    return bool(name) and name in source and name in re.findall(r"\w+", source)


def _substituted(node: Node, name: str, value: Node) -> Node:
    if node[:2] == (n.VAR, name):
        return value
    return n.with_children(node, (_substituted(child, name, value) for child in node.children))


def _without_aliases(parts: list[Node], wanted: Sequence[Node]) -> list[Node]:
    """Steps refer to a patch's replacement directly, rather than by the text's name for it."""
    for index in reversed(range(len(parts))):
        kind, name, children = parts[index]
        if kind != n.LET or not name or children[0].kind != n.VAR or ":" not in children[0].value:
            continue
        later = parts[index + 1 :]
        pinned = any(mentions(node, name) for node in wanted) or any(
            part[:2] == (n.LET, name) or (part.kind == n.VERBATIM and _in_text(part.value, name))
            for part in later
        )
        if not pinned:
            parts[index:] = [_substituted(part, name, children[0]) for part in later]
    return parts


def _configured(parts: list[Node]) -> list[Node]:
    """Moves `m.return_value = x` into the mock's constructor, if it is its only such setting."""
    settings: dict[str, list[Node]] = {}
    for part in parts:
        place = part.children[0] if part.kind == n.ASSIGN else n.NONE
        if place.kind == n.ATTR and place.value in _BEHAVIOURS and place.children[0].kind == n.VAR:
            settings.setdefault(place.children[0].value, []).append(part)
    for name, (setting, *others) in settings.items():
        makers = [i for i, part in enumerate(parts) if part[:2] in ((n.LET, name), (n.PATCH, name))]
        place, value = setting.children
        if others or len(makers) != 1 or n.uses_variables(value):
            continue
        maker = parts[makers[0]]
        if is_call_of(maker.children[0], *_MOCKS) and len(maker.children[0].children) == 1:
            mock = n.extended(maker.children[0], n.keyword(place.value, value))
            parts[makers[0]] = n.with_children(maker, [mock])
            parts = [part for part in parts if part is not setting]
    return parts


def _owners(part: Node) -> Iterator[str]:
    """Names of things whose attributes are used: such a mock must stay a real one."""
    for node in n.walk(part):
        if node.kind == n.VERBATIM:
            yield from re.findall(r"(\w+)\.", node.value)
        elif node.kind == n.ATTR and node.children[0].kind in (n.VAR, n.ATTR):
            yield node.children[0].value.rpartition(".")[2]
            yield node.children[0].value
        elif node.kind == n.LET and node.children[0].kind == n.VAR:
            yield node.children[0].value


def _abstracted(node: Node, owners: set[str], name: str | None = None) -> Node:
    """Mocks that only answer calls become STUBs, and those that only pass for a class STANDINs."""
    inner = node.value if node.kind in (n.LET, n.PATCH, n.KEYWORD) else None
    if node.kind == n.ASSIGN:
        inner = node.children[0].value
    node = n.with_children(node, (_abstracted(child, owners, inner) for child in node.children))
    if name in owners or not is_call_of(node, *_MOCKS):
        return node
    maker, *arguments = node.children
    match arguments:
        case [(n.KEYWORD, "return_value", (result,))]:
            answers = [result]
        case [(n.KEYWORD, "side_effect", ((n.LIST, _, (_, _, *_) as results),))]:
            answers = [_raised(result) or result for result in results]
        case [(n.KEYWORD, "side_effect", (effect,))] if raised := _raised(effect):
            answers = [raised]
        case [(n.KEYWORD, "spec", ((n.REF, spec, _),)), *rest] if maker.value == _MOCKS[0]:
            plain = not {item.value for item in rest} & {*_BEHAVIOURS, "name", "wraps", "unsafe"}
            return Node(n.STANDIN, spec, tuple(rest)) if plain else node
        case _:
            return node
    return n.stub(*answers)._replace(value=n.ASYNC if "Async" in maker.value else None)


def _raised(effect: Node) -> Node | None:
    maker = effect.callee if effect.kind == n.CALL else effect
    is_exception = maker.kind == n.REF and _EXCEPTION.fullmatch(maker.value)
    return Node(n.RAISES, None, (effect,)) if is_exception else None
