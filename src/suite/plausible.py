"""Replaces the search's arbitrary words with values that a person would have written."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator

from ..sandbox.outcome import Run
from ..search.sites import View
from ..search.words import WORDS, words_of
from ..testcase import nodes
from ..testcase.nodes import Node, const

_WORD = re.compile("|".join(WORDS))
_BY_ROLE = {
    "name": ("alice", "bob", "carol"),
    "key": ("colour", "size"),
    "password": ("s3cret",),
    "id": ("a1", "b2"),
}
# These say nothing about the value, so a neutral word does as well.
_GENERIC = frozenset(
    "arg args content data element input item obj other param str string text val value".split()
)
_SHORTEST_ROLE = 3  # letters
_MOST_ROLE_WORDS = 3


def with_booleans(view: View, traced: Run, holds: Callable[[Node], bool]) -> Node:
    """A word that the code only ever tested for truth was a flag."""
    trace, case = traced.trace, view.case
    assert trace is not None
    tested = {id(trace.origin(entry[3])) for entry in trace.log if entry[0] == "truth"}
    used = {id(request.node) for request in trace.requests}
    for what, _, _, first, second in trace.log:
        values = second if what == "call" else (first, second) if what != "truth" else ()
        used.update(id(trace.origin(value)) for value in values)
    for site in view.sites:
        is_word = site.node.kind == nodes.CONST and site.node.value in ("", *WORDS)
        if is_word and not site.hint and id(site.node) in tested - used and _is_flag(site.name):
            changed = nodes.replace(case, site.path, const(bool(site.node.value)))
            case = changed if holds(changed) else case
    return case


def _is_flag(name: str) -> bool:
    """Not if it is named like something that a result could hold."""
    return _GENERIC.isdisjoint(words_of(name)) and _BY_ROLE.keys().isdisjoint(words_of(name)[-1:])


def with_meaningful_words(
    view: View, holds: Callable[[Node], bool], in_time: Callable[[], bool]
) -> Node:
    """Each word gets a name after its role, wherever it stands, so equal inputs stay equal."""
    roles: dict[str, str] = {}
    for site in view.sites:
        if site.node.kind == nodes.CONST and type(site.node.value) is str:
            for word in _WORD.findall(site.node.value):
                roles[word] = roles.get(word) or (site.name if site.node.value == word else "")
    renaming: dict[str, str] = {}
    for word, role in roles.items():
        renaming[word] = next(new for new in _names(role) if new not in renaming.values())
    case = view.case
    if not renaming or holds(whole := _renamed(case, renaming)):
        return whole if renaming else case
    for word, new in renaming.items():
        if new not in WORDS and in_time() and holds(changed := _renamed(case, {word: new})):
            case = changed
    return case


def _names(role: str) -> Iterator[str]:
    words = [word for word in words_of(role) if word.isascii()][-_MOST_ROLE_WORDS:]
    yield from _BY_ROLE.get(words[-1], ()) if words else ()
    if _says_something(words):
        yield from (f"{which}_{'_'.join(words)}" for which in ("some", "other"))
    yield from WORDS


def _says_something(words: Collection[str]) -> bool:
    return not _GENERIC.issuperset(words) and len("".join(words)) >= _SHORTEST_ROLE


def _renamed(node: Node, renaming: dict[str, str]) -> Node:
    kind, value, children = node
    if kind in (nodes.CONST, nodes.FILE, nodes.FOLDER) and type(value) is str:
        value = _WORD.sub(lambda found: renaming.get(found[0], found[0]), value)
    return Node(kind, value, tuple(_renamed(child, renaming) for child in children))
