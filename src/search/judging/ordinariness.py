"""How far a case's values are from those that a colleague would have typed."""

from __future__ import annotations

import inspect
import math
import re
from random import Random
from typing import Any, NamedTuple

from ...subject import hints
from ...subject.hints import Hint
from ...subject.references import resolve
from ...subject.signatures import Signature
from ...subject.vocabulary import guesses, is_callback, words_of
from ...testcase import nodes
from ...testcase.nodes import Node
from ..inputs import recipes
from ..sites import Site, View, class_of, conforms
from ..words import WORDS, names_a_type
from .examples import Examples

MOST_NESTED = 2  # calls within calls that can be read at a glance
MISFIT_WEIGHT = 2  # a value of the wrong type is worse than an ugly one
LIFETIME = 100  # years
MAX_PRECISION = 6  # significant digits; more come only from climbing a distance
_LETTERS = re.compile(r"[A-Za-z]{2,}")
SHORT_WORDS = {2: ("to", "ab"), 3: ("foo", "abc"), 4: ("test", "abcd")}
_BRACKETS = (("(", ")"), ("[", "]"), ("{", "}"))
YEARS = (2024, 2023, 2021, 2025, 2000)
_DATES = ("datetime:date", "datetime:datetime")
GREETING = ("hello", "world")
NAMED = ("example", "sample", "demo")
MAX_CLASSES = 3  # that a stand-in is tried as
PRINT = nodes.ref("builtins", "print")
_EVIDENT = nodes.LITERALS | {nodes.STANDIN, nodes.STUB, nodes.REF}
# Built-ins that people do pass, where something is converted or compared.
_CONVERTING = frozenset("key type cls factory convert converter cast constructor".split())
MAX_NUMBER = 10**10


class Oddness(NamedTuple):
    misfits: int  # values of a type that was not meant
    garbled: int  # texts and numbers that nobody would type
    clutter: int  # objects that are blank, nested too deep, or put together by hand

    @property
    def total(self) -> int:
        return MISFIT_WEIGHT * self.misfits + self.garbled + self.clutter


class Ordinariness:
    """The one judge of values, for the search and for finishing. What people wrote is never odd."""

    def __init__(self, examples: Examples) -> None:
        self.examples, self._catalogue, self._rng = examples, examples.catalogue, Random(0)

    def of(self, case: Node) -> Oddness:
        view = View(case, self._catalogue, meant=True)
        by_hand = any(each.cls in self._catalogue.inner_parts for each in view.objects)
        by_hand = by_hand or any(map(self._has_a_real_one, nodes.walk(case)))
        clutter = has_blank_object(view) + (_nesting(case) > MOST_NESTED) + by_hand
        return Oddness(len(self.misfits(view)), self.garbled(case), clutter)

    def _has_a_real_one(self, node: Node) -> bool:
        """Whether it is a subclass of the test's own, where the project has one to offer."""
        others = self._catalogue.subclasses(resolved(node)) if node.kind == nodes.SUBCLASS else ()
        return any(map(self._can_build, others))

    def edges(self, view: View) -> int:
        """Values that are legal, and yet show nothing of normal use."""
        return sum(is_edge(s) and not self.examples.is_authored(view, s) for s in view.sites)

    def garbled(self, case: Node) -> int:
        count = 0
        for node in nodes.walk(case):
            value = node.value
            count += abs((year_of(node) or YEARS[0]) - YEARS[0]) > LIFETIME
            if node.kind != nodes.CONST or self.examples.has(node):
                continue
            if type(value) is float:
                count += not math.isfinite(value) or float(f"{value:.{MAX_PRECISION}g}") != value
            elif type(value) in (str, bytes):
                text = as_text(value)
                is_word_salad = not all(is_known(w, self.examples) for w in _LETTERS.findall(text))
                is_open = any(text.count(left) != text.count(right) for left, right in _BRACKETS)
                count += is_word_salad or is_open or not re.sub(r"[\n\t]", "", text).isprintable()
        return count

    def misfits(self, view: View) -> list[Site]:
        """Outer ones first."""
        return [
            s for s in view.sites if self._is_wrong(s) and not self.examples.is_authored(view, s)
        ]

    def _is_wrong(self, site: Site) -> bool:
        node, hint = site.node, site.hint
        if node.kind == nodes.STANDIN and self.real_classes(site):
            return True
        if is_stray_builtin(site) or _is_code_as_data(site):
            return True
        if hint is None or not (node.kind in _EVIDENT or class_of(node)):
            return False
        if type(node.value) is bytes and any(each.cls is str for each in options_of(hint)):
            return True  # where both will do, people pass text
        if node.kind == nodes.REF and not callable(resolved(node)):
            return False  # one of the project's constants
        return not any(_has_shape(node, option) for option in options_of(hint))

    def real_classes(self, site: Site) -> list[type]:
        """Those that the stand-in could be standing for, and that a test can build."""
        catalogue, node = self._catalogue, site.node
        wanted = {member.value for member in node.children}
        found = [each.cls for each in options_of(site.hint) if each.kind == hints.INSTANCE]
        if node.value:
            found.insert(0, resolved(node))
        elif wanted and not found:
            found = [
                c for c in catalogue.classes_with(min(wanted)) if wanted <= catalogue.members(c)
            ]
        return [cls for cls in found if self._can_build(cls)][:MAX_CLASSES]

    def _can_build(self, cls: type) -> bool:
        if not isinstance(cls, type) or inspect.isabstract(cls):
            return False
        is_ours = cls in self._catalogue.classes  # or a library's that the module imports
        is_named = self._catalogue.reference(cls) and not getattr(cls, "_is_protocol", False)
        return bool((is_ours and is_named) or recipes.make(cls, self._rng))


def year_of(node: Node) -> int | None:
    is_date = node.kind == nodes.CALL and node.callee.value in _DATES and node.arguments
    return node.children[1].value if is_date and type(node.children[1].value) is int else None


def is_known(letters: str, examples: Examples) -> bool:
    fillers = {word for each in (*SHORT_WORDS.values(), GREETING, NAMED) for word in each}
    return all(
        len(word) > 1 and (word in examples.words or word in fillers) for word in words_of(letters)
    )


def as_text(value: str | bytes) -> str:
    return value if isinstance(value, str) else value.decode("latin-1")


def has_blank_object(view: View) -> bool:
    """One that was given nothing and has had nothing done to it, as in `Duration() * 1`."""
    steps = [part for part in view.case.parts if part.kind not in nodes.GIVENS]
    made = {each.path: each.cls for each in view.objects}
    bare = (call for call in view.calls if call.path in made and not call.node.children[1:])
    return len(steps) <= 2 and any(
        _takes_data(call.signature)
        or (call.signature.rest and view.catalogue.factories(made[call.path]))
        for call in bare
    )


def _takes_data(signature: Signature) -> bool:
    return any(type(each.default) in (int, float, tuple) for each in signature.positional[:1])


def options_of(hint: Hint | None) -> list[Hint]:
    if hint and hint.kind == hints.UNION:
        return [each for option in hint.args for each in options_of(option)]
    return [hint] if hint else []


def _has_shape(node: Node, hint: Hint) -> bool:
    """What is inside a container has a site of its own, and is judged there."""
    if cls := class_of(node):
        if hint.kind == hints.INSTANCE:
            return conforms(node, hint)
        is_container = hasattr(cls, "__iter__") and hint.kind != hints.SCALAR
        return is_container or hint.kind == hints.FUNCTION or hint.cls in cls.__mro__
    if node.kind == nodes.STANDIN:
        return hint.kind != hints.SCALAR
    if hint.kind == hints.CLASS and node.kind == nodes.REF:
        return hint.cls in getattr(resolved(node), "__mro__", ())
    if hint.kind in (hints.COLLECTION, hints.MAPPING):
        return conforms(Node(node.kind), hint)
    return conforms(node, hint)


def is_stray_builtin(site: Site) -> bool:
    """Such as `print` for a callback, or `list` for a method: it merely takes any arguments."""
    node, kinds = site.node, {option.kind for option in options_of(site.hint)}
    if node.kind != nodes.REF or (kinds and hints.FUNCTION not in kinds):
        return False
    if not _CONVERTING.isdisjoint(site.word.split("_")):
        return node == PRINT
    thing = resolved(node)
    if isinstance(thing, type) and is_callback(site.word):
        return True
    if isinstance(thing, type) and (hints.CLASS in kinds or issubclass(thing, BaseException)):
        return False
    return callable(thing) and node.value.startswith("builtins:") and "." not in node.value


def _is_code_as_data(site: Site) -> bool:
    """Such as a class for a callback, a function among plain members, or NotImplemented."""
    if site.node.kind != nodes.REF:
        return False
    thing = resolved(site.node)
    if site.hint or is_callback(site.word):
        is_own_class = isinstance(thing, type) and thing.__module__ != "builtins"
        is_function = site.hint and site.hint.kind == hints.FUNCTION
        return bool(is_own_class and is_function and _CONVERTING.isdisjoint(words_of(site.word)))
    is_member = site.name.endswith(("]", " key")) and not names_a_type(site.word)
    return thing is NotImplemented or (is_member and callable(thing))


def resolved(node: Node) -> Any:
    try:
        return resolve(node.value)
    except Exception:  # a model may name anything
        return None


def is_edge(site: Site) -> bool:
    """Whether the value is an edge case, or something that only a search would pass."""
    kind, value, children = site.node
    if kind in (nodes.LIST, nodes.TUPLE, nodes.SET, nodes.DICT):
        return not children and bool(site.name) and not guesses(site.name)
    if kind == nodes.REF:
        return str(value).startswith("builtins:")
    if kind == nodes.CALL and children[0].value in ("re:match", "re:search"):
        return True
    if kind != nodes.CONST or type(value) is bool:
        return False
    if type(value) in (int, float):
        return bool(site.name) and not (0 < value < MAX_NUMBER and math.isfinite(value))
    if type(value) is bytes:
        value = value.decode("latin-1")
    if type(value) is not str:
        return True
    is_guess = value in WORDS and site.hint is None and not guesses(site.name)
    is_legible = "".join(value.split()).isprintable() and any(map(str.isalnum, value))
    return is_guess or not (is_legible or value in guesses(site.name))


def _nesting(node: nodes.Node) -> int:
    given = node.arguments if node.kind == nodes.CALL else node.children
    return (node.kind == nodes.CALL) + max(map(_nesting, given), default=0)
