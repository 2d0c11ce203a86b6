"""The values that a person or a model wrote. They stay, and others come to resemble them.

They are whatever `harvest` finds in the project, the cases that came from outside the search, and
the constants that the module compares with.
"""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from difflib import get_close_matches
from functools import lru_cache
from random import Random

from ...subject.catalogue import Catalogue
from ...subject.evidence import constants_in, definitions
from ...subject.references import last_name
from ...subject.vocabulary import known_words
from ...testcase import nodes
from ...testcase.nodes import Node
from ..clues.formats import SAMPLES
from ..inputs.harvest import harvest
from ..inputs.values import Values
from ..sites import Site, View, conforms
from ..words import PLACEHOLDERS, WORDS, is_generic, words_of

MAX_COMPARED = 300  # texts, in looking for the one that a value is most like
MAX_COMPARED_LENGTH = 120
LEAST_LIKENESS = 0.45
_SMALL = 10  # numbers up to this are anybody's
_FORMATS = [text for form in ("iso", "url", "address", "uuid") for text in SAMPLES[form]]


class Examples:
    def __init__(self, catalogue: Catalogue, authored: Sequence[Node] = ()) -> None:
        """`authored` are cases, and loose values."""
        self.catalogue = catalogue
        self._by_slot: dict[tuple[str, str], dict[Node, None]] = defaultdict(dict)
        self._all: dict[Node, None] = {}
        values, cases = Values(catalogue, Random(0)), list[Node]()
        before = set(values.texts())
        with suppress(Exception):  # reading an example looks at the project's objects
            cases = harvest(values)
        self.cases = cases  # the project's own
        loose = (each for each in (*cases, *authored) if each.kind != nodes.CASE)
        self._loose = {part for each in loose for part in nodes.walk(each)}
        self._docstrings = {
            function.name: ast.get_docstring(function) or ""
            for _, function in definitions(catalogue.subject.tree)
        }
        for each in (*cases, *authored):
            self._learn(each)
        for name, node in values.suggestions():
            self._by_slot["", name][node] = self._all[node] = None
        # A docstring quotes its parameters' names too, and has prose between its quotes.
        new = (text for text in values.texts() if text not in before)
        quoted = (text for text in new if not text.isidentifier() and " " not in text)
        self._all.update(dict.fromkeys(map(nodes.const, quoted)))
        texts = [n.value for n in self._all if n.kind == nodes.CONST and type(n.value) is str]
        self.texts = [t for t in texts if 1 < len(t) <= MAX_COMPARED_LENGTH][:MAX_COMPARED]
        self._constants = frozenset(map(nodes.const, _telling_constants(catalogue.subject.tree)))
        seen = " ".join((catalogue.subject.source, *texts, *WORDS, *PLACEHOLDERS, *_FORMATS))
        self.words = {*words_of.__wrapped__(seen), *known_words()}

    def _learn(self, example: Node) -> None:
        self._all.update(dict.fromkeys(nodes.walk(example)))
        if example.kind == nodes.CASE:
            with suppress(Exception):  # it may name what does not exist
                view = View(example, self.catalogue)
                for site in view.sites:
                    if not nodes.uses_variables(site.node):
                        self._by_slot[callee_of(view, site), site.name][site.node] = None
                        self._by_slot["", site.name][site.node] = None

    def learn_passed(self, name: str, settings: Node) -> None:
        """A dictionary that the project's own code was seen to pass under that name."""
        fields = ((each.children[0].value, each.children[1]) for each in settings.children)
        for slot, node in ((name, settings), *fields):
            self._by_slot["", slot][node] = self._all[node] = None

    def is_authored(self, view: View, site: Site) -> bool:
        """For this very place: the search also tries each value everywhere else."""
        node = site.node
        if node.kind == nodes.CONST and (node.value is None or type(node.value) is bool):
            return False
        if not self.has(node) or (node.kind == nodes.REF and last_name(node.value) == site.name):
            return False  # the latter was a variable that is named like a built-in
        callee = callee_of(view, site)
        if node in self._by_slot.get((callee, site.name), ()) and callee:
            return True
        if not conforms(node, site.hint):
            return False
        if node in self._by_slot.get(("", site.name), ()):
            return True
        return _is_distinctive(node) and (node in self._loose or self._is_named_by(callee, node))

    def _is_named_by(self, callee: str, node: Node) -> bool:
        """Whether that function compares with the value, or its docstring quotes it."""
        if node in self._constants:
            routines = self.catalogue.by_name.get(callee, ())
            return any(node.value in self.catalogue.facts(t.scope).constants for t in routines)
        return type(node.value) is str and node.value in self._docstrings.get(callee, "")

    def has(self, node: Node) -> bool:
        return node in self._all or node in self._constants

    def for_slot(self, callee: str, name: str) -> list[Node]:
        found = list(self._by_slot.get((callee, name), ())) if callee else []
        if not is_generic(name) and name:
            found += self._by_slot.get(("", name), ())
        return [node for node in dict.fromkeys(found) if node.children or node.value]

    def like(self, text: str) -> list[str]:
        if len(text) > MAX_COMPARED_LENGTH:
            return []
        others = [each for each in (*self.texts, *_FORMATS) if each != text]
        return get_close_matches(text, others, 2, LEAST_LIKENESS)


@lru_cache(1)
def examples_of(catalogue: Catalogue) -> Examples:
    """The project's own. A worker reads them once, for all its islands."""
    return Examples(catalogue)


def callee_of(view: View, site: Site) -> str:
    """The last name of what the value is an argument of, or nothing."""
    for call in view.calls:
        is_keyword = call.path == site.path[:-2] and nodes.at(view.case, site.path[:-1]).value
        if call.path == site.path[:-1] or is_keyword:
            return last_name(str(call.node.callee.value))
    return ""


def _is_distinctive(node: Node) -> bool:
    if node.kind != nodes.CONST:
        return bool(node.children) and not nodes.uses_variables(node)
    if type(node.value) in (str, bytes):
        return len(node.value) > 1
    return type(node.value) in (int, float) and abs(node.value) > _SMALL


def _telling_constants(tree: ast.Module) -> Iterable[object]:
    """Those in comparisons, patterns and the module's tables; not keys or pieces of messages."""
    tables = [each.value for each in tree.body if isinstance(each, ast.Assign | ast.AnnAssign)]
    for node in ast.walk(tree):
        if isinstance(node, ast.Compare):
            tables += node.comparators
        elif isinstance(node, ast.MatchValue):
            tables.append(node.value)
    for table in tables:
        if table and not isinstance(table, ast.Call | ast.Subscript | ast.BinOp):
            yield from constants_in(table)
