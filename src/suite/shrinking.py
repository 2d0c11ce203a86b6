"""Makes a case as small and as plain as its goals allow."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator
from typing import AnyStr

from ..search import words
from ..search.operators.mutations import without
from ..search.sites import Site, View, conforms
from ..subject.catalogue import Catalogue
from ..subject.references import resolve
from ..testcase import nodes
from ..testcase.nodes import Node, const

MAX_ATTEMPTS = 400  # executions for one case
_OBJECTS = (nodes.STANDIN, nodes.CALL, nodes.TWEAK)


class Shrinker:
    def __init__(
        self,
        catalogue: Catalogue,
        holds: Callable[[Node], bool],
        in_time: Callable[[], bool],
        attempts: int = MAX_ATTEMPTS,
        settled: Collection[Node] = (),
    ) -> None:
        self._settled = settled
        self._catalogue, self._holds, self._in_time = catalogue, holds, in_time
        self._attempts = MAX_ATTEMPTS - attempts
        self._case = nodes.NONE

    def shrink(self, case: Node) -> Node:
        self._case = case
        if self._settled:  # attempts are few, and what is new matters most
            self._simplify_values()
        self._remove_steps()
        self._remove_parts()
        self._remove_steps()
        if not self._settled:
            self._simplify_values()
        return self._case

    def _try(self, case: Node) -> bool:
        self._attempts += 1
        if self._attempts > MAX_ATTEMPTS or not self._in_time() or not self._holds(case):
            return False
        self._case = case
        return True

    def _sites(self) -> list[Site]:
        return View(self._case, self._catalogue).sites

    def _remove_steps(self) -> None:
        for index in reversed(range(len(self._case.children))):
            if len(self._case.children) > 1:
                self._try(nodes.replace(self._case, (index,), None))

    def _remove_parts(self) -> None:
        """Outer parts first, since each takes all its own parts with it."""
        index, sites = 0, self._sites()
        while index < len(sites):
            removal = sites[index].removal
            if (
                removal
                and not _is_sole_element(self._case, removal)
                and self._try(without(self._case, removal))
            ):
                sites = self._sites()
            else:
                index += 1

    def _simplify_values(self) -> None:
        index, sites = 0, self._sites()
        while index < len(sites) and self._attempts < MAX_ATTEMPTS and self._in_time():
            site, before = sites[index], self._case
            if site.node not in self._settled and not self._replace(site, index, sites):
                if site.node.kind == nodes.CONST and type(site.node.value) in (str, bytes):
                    self._shorten(site)
            sites = sites if self._case is before else self._sites()
            index += 1

    def _replace(self, site: Site, index: int, sites: list[Site]) -> bool:
        """Whether the value is now a plain one. Equal texts, such as a key and its use, stay so."""
        is_text = site.node.kind == nodes.CONST and type(site.node.value) is str
        twins = [each for each in sites if is_text and each.node == site.node]
        for simpler in self._simpler(site, index):
            if simpler == site.node and type(simpler.value) is type(site.node.value):
                return True
            for group in ([site], twins) if twins[1:] and twins[0] is site else ([site],):
                case = self._case
                for each in group:
                    case = nodes.replace(case, each.path, simpler)
                if all(conforms(simpler, each.hint) for each in group) and self._try(case):
                    return True
        return False

    def _simpler(self, site: Site, index: int) -> Iterator[Node]:
        node, guesses = site.node, words.guesses(site.name)
        word = words.WORDS[index % len(words.WORDS)]
        value = node.value
        if node.kind != nodes.CONST:
            is_stray = node.kind == nodes.REF and _names_code(value)
            if (is_stray or node.kind in _OBJECTS) and not site.hint:
                yield const(word)  # nothing real was needed of it
                yield from [nodes.NONE] * is_stray
            return
        if value is None and not site.removal and words.is_generic(site.name):
            yield const(word)  # None in a result could as well have come from a fault
        if value is None or type(value) is bool or value == "/":
            return
        if not site.name.endswith((" key", ":")):
            yield from (
                const(guess) for guess in guesses[:2] if not isinstance(guess, (list, dict))
            )
        if type(value) is int:
            yield from map(const, (1, 2, 0, 3, -1, 10, 100, _rounded(value)))
        elif type(value) is float and math.isfinite(value):
            yield from map(const, (1.5, 0.0, float(round(value)), round(value, 1), round(value, 2)))
        elif type(value) is str and (value or not site.name.endswith("()")):
            yield const(value if value in words.WORDS else word)
        elif type(value) is bytes and value:
            yield const(word.encode())

    def _shorten(self, site: Site) -> None:
        text = site.node.value
        if text in self._catalogue.constants or not text:
            return
        # Whole words and separators go, never single letters, which would leave gibberish.
        text = self._drop_pieces(site, text.splitlines(keepends=True))
        self._drop_pieces(site, words.pieces(text))

    def _drop_pieces(self, site: Site, pieces: list[AnyStr]) -> AnyStr:
        text: AnyStr = site.node.value
        size = max(len(pieces) // 2, 1)
        while size and len(pieces) > 1:
            start = 0
            while start < len(pieces) > size:
                kept = pieces[:start] + pieces[start + size :]
                if self._try(nodes.replace(self._case, site.path, const(text[:0].join(kept)))):
                    pieces = kept
                else:
                    start += size
            size //= 2
        return text[:0].join(pieces)


def _is_sole_element(case: Node, path: nodes.Path) -> bool:
    """An emptied list would make the test weaker without making it much shorter."""
    owner = nodes.at(case, path[:-1])
    return (
        owner.kind in nodes.SEQUENCES
        and len(owner.children) == 1
        and not owner.children[0].children
    )


def _names_code(reference: str) -> bool:
    try:
        return callable(resolve(reference))
    except Exception:
        return False


def _rounded(number: int) -> int:
    return round(number, 2 - len(str(abs(number))))
