"""Makes a case as short as its goals allow, with values that a colleague would have typed."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from typing import AnyStr

from ...search import words
from ...search.judging.examples import Examples
from ...search.judging.ordinariness import as_text
from ...search.operators.mutations import without
from ...search.sites import Site, View, conforms
from ...subject.references import resolve
from ...testcase import nodes
from ...testcase.nodes import Node, const
from . import plausible
from .retyping import Retyper

MAX_ATTEMPTS = 400  # executions for one case
_LARGEST_YEAR = 3000
_OBJECTS = (nodes.STANDIN, nodes.CALL, nodes.TWEAK)


class Shrinker:
    def __init__(
        self,
        examples: Examples,
        retyper: Retyper,
        holds: Callable[[Node], bool],
        in_time: Callable[[], bool],
        attempts: int = MAX_ATTEMPTS,
        settled: Collection[Node] = (),
    ) -> None:
        self._examples, self._retyper, self._settled = examples, retyper, settled
        self._catalogue, self._holds, self._in_time = examples.catalogue, holds, in_time
        self._attempts = MAX_ATTEMPTS - attempts
        self._case = nodes.NONE
        self._view = View(self._case, self._catalogue)

    def shrink(self, case: Node) -> Node:
        self._case = case
        if self._settled:  # attempts are few, and what is new matters most
            self._simplify_values()
        self._remove_steps()
        if not self._in_time():
            return self._case
        self._remove_parts()
        self._remove_steps()
        if not self._settled:
            self._retyper.retyped(self._case, self._try)
            self._simplify_values()
        return self._case

    def _try(self, case: Node) -> bool:
        self._attempts += 1
        # Steps that do nothing go however late it is: they take few runs, and mislead most.
        is_shorter = len(case.parts) < len(self._case.children)
        if self._attempts > MAX_ATTEMPTS or not (is_shorter or self._in_time()):
            return False
        if not self._holds(case):
            return False
        self._case = case
        return True

    def _sites(self) -> list[Site]:
        """Not those inside a value that somebody wrote."""
        self._view = View(self._case, self._catalogue, meant=True)
        sites: list[Site] = []
        kept: nodes.Path = ()
        for site in self._view.sites:
            if not kept or site.path[: len(kept)] != kept:
                kept = site.path if self._examples.is_authored(self._view, site) else ()
                sites.append(site)
        return sites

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
            stays = site.node in self._settled or self._examples.is_authored(self._view, site)
            if not stays and not self._replace(site, index, sites):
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
                if all(_suits(simpler, each) for each in group) and self._try(case):
                    return True
        return False

    def _simpler(self, site: Site, index: int) -> Iterator[Node]:
        node = site.node
        word = words.WORDS[index % len(words.WORDS)]
        value = node.value
        if node.kind != nodes.CONST:
            is_stray = node.kind == nodes.REF and _names_code(value)
            if (is_stray or node.kind in _OBJECTS) and not site.hint:
                yield const(word)  # nothing real was needed of it
                yield from [nodes.NONE] * is_stray
            return
        if _overrides_method(self._case, site):
            yield nodes.stub(nodes.NONE)
            return
        if value is None and not site.removal and words.is_generic(site.name):
            yield const(word)  # None in a result could as well have come from a fault
        if type(value) is bool and not site.hint and _is_no_flag(site.name):
            yield from (const(each) for each in (*words.guesses(site.name)[:1], word))
        if value is None or type(value) is bool or value == "/":
            return
        usual = plausible.usual_values(self._examples, self._view, site)
        # Values that differ show which of them went where.
        others = {each.node for each in self._view.sites if each.node != node}
        yield from [node] if node in usual and _suits(node, site) else []
        yield from sorted(usual, key=others.__contains__)
        if type(value) in (int, float):
            is_part = site.name.endswith(":") and abs(value) < _LARGEST_YEAR  # of a date, say
            numbers = [node] if is_part else list(map(const, plausible.round_numbers(value)))
            yield from sorted(numbers[:2], key=others.__contains__) + numbers[2:]
        elif type(value) is complex:  # mostly one of several types that would do
            yield from map(const, (word, 1, 2j))
        elif type(value) is str and (value or not site.name.endswith("()")):
            yield const(value if value in words.WORDS else word)
        elif type(value) is bytes and value:
            yield const(word.encode())

    def _shorten(self, site: Site) -> None:
        text = site.node.value
        if (
            not text
            or self._examples.has(site.node)
            or (text in self._catalogue.constants and len(text) != 1)
        ):
            return

        def holds(new: str) -> bool:
            value = new if type(text) is str else new.encode("latin-1", "replace")
            return self._try(nodes.replace(self._case, site.path, const(value)))

        alike = self._examples.like(text)[:1] if type(text) is str else []
        # Whole words and separators go, never single letters, which would leave gibberish.
        text = self._drop_pieces(site, text.splitlines(keepends=True))
        text = self._drop_pieces(site, words.pieces(text))
        for example in alike:
            text = plausible.towards(text, example, holds)
        plausible.readable(as_text(text), self._examples, holds)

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


def _overrides_method(case: Node, site: Site) -> bool:
    owner = nodes.at(case, site.path[:-2])
    return owner.kind == nodes.SUBCLASS and _names_code(f"{owner.value}.{site.name}")


def _is_no_flag(name: str) -> bool:
    guessed = words.guesses(name)
    return words.is_generic(name) or bool(guessed and type(guessed[0]) in (str, int))


def _names_code(reference: str) -> bool:
    try:
        return callable(resolve(reference))
    except Exception:
        return False


def _suits(node: Node, site: Site) -> bool:
    """A value that has to be of the wrong type can still be a plain one."""
    keeps_type = type(node.value) is type(site.node.value) and node.kind == site.node.kind
    return conforms(node, site.hint) or (keeps_type and not conforms(site.node, site.hint))
