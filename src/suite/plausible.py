"""Replaces the search's arbitrary words with values that a person would have written."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator

from ..execution import spies
from ..execution.outcome import Run
from ..search.sites import Site, View
from ..search.words import GENERIC, WORDS, words_of
from ..testcase import nodes
from ..testcase.nodes import Node, const

_WORD = re.compile("|".join(WORDS))
_BY_ROLE = {
    "name": ("alice", "bob", "carol"),
    "key": ("colour", "size"),
    "password": ("s3cret",),
    "id": ("a1", "b2"),
}
# Code may well go through these one character at a time.
_TEXTS = frozenset(
    "char chars characters code digits expr expression letters line message msg name number path"
    " pattern sentence source str string text word".split()
)
_SHORTEST_ROLE = 3  # letters
_MOST_ROLE_WORDS = 3


def with_fitting_types(view: View, traced: Run, source: str, holds: Callable[[Node], bool]) -> Node:
    """A word is only the search's first guess, and Python lets it pass for a flag or a list."""
    trace, case = traced.trace, view.case
    assert trace is not None
    tested = {id(trace.origin(entry[3])) for entry in trace.log if entry[0] == "truth"}
    used: set[int] = set()
    for what, _, _, first, second in trace.log:
        values = second if what == "call" else (first, second) if what != "truth" else ()
        used.update(id(trace.origin(value)) for value in values)
    for site in view.sites:
        if site.hint or site.node.kind != nodes.CONST or site.node.value not in ("", *WORDS):
            continue
        asked = {request.what for request in trace.requests if request.node is site.node}
        choices: list[Node] = []
        if id(site.node) in tested - used and not asked and _is_flag(site.name):
            choices = [const(bool(site.node.value))]
        elif asked and asked <= {spies.ITERATE, spies.ITEM} and _is_collection(site.name):
            choices = _collections(site, spies.ITERATE in asked, source)
        changes = (nodes.replace(case, site.path, choice) for choice in choices)
        case = next(filter(holds, changes), case)
    return case


def _is_collection(name: str) -> bool:
    return len(name) > 1 and _TEXTS.isdisjoint(words_of(name)[-1:])


def _collections(site: Site, is_iterated: bool, source: str) -> list[Node]:
    word, other = site.node, const(WORDS[-1])
    lists = [[], [word], [word, other], [word, word]][is_iterated and bool(word.value) :]
    pairs = [Node(nodes.PAIR, None, (word, other))] * is_iterated
    choices = [Node(nodes.LIST, None, tuple(items)) for items in lists]
    keyed = re.search(rf"{re.escape(site.word)}(\[\D|\.(get|items|keys|values)\()", source)
    return [Node(nodes.DICT, None, tuple(pairs))] * bool(keyed) + choices


def _is_flag(name: str) -> bool:
    """Not if it is named like something that a result could hold."""
    return GENERIC.isdisjoint(words_of(name)) and _BY_ROLE.keys().isdisjoint(words_of(name)[-1:])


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
    return not GENERIC.issuperset(words) and len("".join(words)) >= _SHORTEST_ROLE


def _renamed(node: Node, renaming: dict[str, str]) -> Node:
    kind, value, children = node
    if kind in (nodes.CONST, nodes.FILE, nodes.FOLDER) and type(value) is str:
        value = _WORD.sub(lambda found: renaming.get(found[0], found[0]), value)
    return Node(kind, value, tuple(_renamed(child, renaming) for child in children))
