"""Swaps each value for one of the type that was meant, wherever the test's goals still hold.

So a value of another type stays only where the code checks for it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from random import Random

from ...search.inputs import recipes
from ...search.inputs.values import Values
from ...search.judging.examples import callee_of
from ...search.judging.ordinariness import PRINT, Ordinariness, is_stray_builtin, options_of
from ...search.sites import Site, View, conforms, narrowed
from ...subject import hints
from ...subject.hints import Hint
from ...subject.signatures import NO_DEFAULT
from ...subject.vocabulary import guesses
from ...testcase import nodes
from ...testcase.nodes import Node, const

MAX_CANDIDATES = 12  # for one value
MAX_SWAPS = 24  # in one case; a new object brings values of its own
MAX_GROWTH = 24  # nodes; real objects are not worth a page of setting up
DRAWS = 6  # of a type's values, once the likelier ones have failed


class Retyper:
    def __init__(self, ordinariness: Ordinariness, may_stub: bool) -> None:
        self._ordinariness, examples = ordinariness, ordinariness.examples
        self._examples, self._catalogue, self._may_stub = examples, examples.catalogue, may_stub
        self._values = Values(self._catalogue, Random(0))

    def retyped(self, case: Node, holds: Callable[[Node], bool]) -> Node:
        given_up: set[nodes.Path] = set()
        limit = _size(case) + MAX_GROWTH

        def is_fine(changed: Node) -> bool:
            return _size(changed) <= limit and holds(changed)

        for _ in range(MAX_SWAPS):
            view = View(case, self._catalogue, meant=True)
            wrong = [site for site in self._ordinariness.misfits(view) if site.path not in given_up]
            if not wrong:
                break
            given_up.add(wrong[0].path)
            with suppress(Exception):  # making values looks at the project's objects
                case = next(filter(is_fine, self._swaps(view, wrong)), case)
        return case

    def _swaps(self, view: View, wrong: list[Site]) -> Iterator[Node]:
        """Values that meet, as two that are compared do, can only change together."""
        site, case = wrong[0], view.case
        together = [s for s in wrong if not s.node.children and s.node.kind == site.node.kind]
        for number, node in enumerate(islice(self._candidates(view, site), MAX_CANDIDATES)):
            yield nodes.replace(case, site.path, node)
            if number < 2 and together[1:] and together[0] is site:
                changed = nodes.replace(case, site.path, node)
                for other in together[1:]:
                    new = next(self._candidates(view, other), other.node)
                    changed = nodes.replace(changed, other.path, new)
                yield changed

    def _candidates(self, view: View, site: Site) -> Iterator[Node]:
        seen = {repr(site.node)}
        for node in self._proposals(view, site):
            is_new = repr(node) not in seen and (
                node != nodes.NONE or site.node.kind == nodes.CONST
            )
            if is_new and conforms(node, site.hint):
                seen.add(repr(node))
                yield node

    def _proposals(self, view: View, site: Site) -> Iterator[Node]:
        node, values = site.node, self._values
        if is_stray_builtin(site):
            yield from self._callbacks(site)
            return
        yield from self._examples.for_slot(callee_of(view, site), site.name)[:2]
        if node.kind == nodes.STANDIN:
            for _ in range(2):
                yield from (
                    self._built_like(node, cls) for cls in self._ordinariness.real_classes(site)
                )
        if site.hint is None:
            return
        yield from (values.literal(guess) for guess in guesses(site.name)[:2])
        options = [each for each in options_of(site.hint) if each.cls is not type(None)]
        for option in options:
            yield from _converted(node, option)
        others = (each.node for each in view.sites if each.node.kind == nodes.CONST)
        yield from islice((each for each in others if conforms(each, site.hint)), 2)
        for _ in range(DRAWS):
            for option in options:
                if option.kind == hints.FUNCTION:
                    yield from self._callbacks(site)
                else:
                    yield values.typed(option, site.name, 1)

    def _callbacks(self, site: Site) -> Iterator[Node]:
        if self._may_stub:
            hint = narrowed(site.hint, nodes.stub())
            result = hint.args[0] if hint and hint.kind == hints.FUNCTION else None
            answers = [self._values.typed(result, "", 1)] if result else []
            answers += [self._values.token(), const(True), nodes.NONE, const(False), const(1)]
            answers += [Node(nodes.LIST), Node(nodes.DICT), const("")]
            if site.node == PRINT:
                answers.insert(0, nodes.NONE)
            yield from map(nodes.stub, answers)

    def _built_like(self, stand_in: Node, cls: type) -> Node:
        """What the stand-in holds goes to the constructor, where that takes it."""
        if made := recipes.make(cls, self._values.rng):
            return made
        members = {each.value.lstrip("_"): each.children[0] for each in stand_in.children}
        signature, arguments = self._catalogue.signature_of(cls), []
        for parameter in (*signature.positional, *signature.keyword_only):
            is_required = parameter.default is NO_DEFAULT
            if is_required or parameter.name in members:
                value = members.get(parameter.name) or self._values.argument(parameter, 2)
                by_place = is_required and parameter in signature.positional
                arguments.append(value if by_place else nodes.keyword(parameter.name, value))
        return nodes.call(Node(nodes.REF, self._catalogue.reference(cls)), *arguments)


def _size(case: Node) -> int:
    return sum(1 for _ in nodes.walk(case))


def _converted(node: Node, hint: Hint) -> Iterator[Node]:
    """The same content in the other type, which is the likeliest to take the same path."""
    value = node.value if node.kind == nodes.CONST else None
    if hint.kind == hints.COLLECTION and hint.cls is not frozenset:
        elements = node.children if node.kind in nodes.SEQUENCES else (node,) * bool(value)
        yield nodes.listing(elements, hint.cls.__name__)
    elif hint.kind == hints.MAPPING:
        yield Node(nodes.DICT)
    elif hint.cls is bool:
        truth = bool(node.value if node.kind == nodes.CONST else node.children)
        yield from (const(truth), const(not truth))
    elif hint.cls is bytes and type(value) is str:
        yield const(value.encode("utf-8", "replace"))
    elif hint.cls is str and value is not None:
        yield const(value.decode("latin-1") if type(value) is bytes else str(value))
    elif hint.cls in (int, float):
        with suppress(TypeError, ValueError, OverflowError):
            yield const(hint.cls(value))
        yield from (const(hint.cls(number)) for number in (2, 0))
