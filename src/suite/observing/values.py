"""Checks of one value, and of its attributes and items."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable
from datetime import datetime
from functools import partial
from itertools import islice
from pathlib import PurePath
from types import SimpleNamespace
from typing import NamedTuple

from ...execution.doubles import StandIn, Stub
from ...search.adapters.frameworks import frameworks
from ...search.sites import class_of
from ...subject.catalogue import GETTER
from ...subject.references import is_name, is_private
from ...testcase import nodes
from ...testcase.isolation import TEST_FOLDER
from ...testcase.nodes import Node, call, const, ref
from . import questions
from .scene import (
    MAX_PARTS,
    MINOR,
    OWN_TYPE,
    STRONG,
    TRIVIAL,
    TYPE_ONLY,
    Scene,
    builtin,
    operation,
)
from .texts import is_page, shown_on, steady_start, telling_lines

MAX_DEPTH = 3  # of attributes and items below a result; the last mostly serves to kill mutants
MAX_ANSWERS = 12  # of the methods of one object
MAX_OBSERVATIONS = 120  # after which no more are sought that deep


class Place(NamedTuple):
    """Where a test finds a value, and what is known of any check made there."""

    node: Node
    depth: int = 0
    strength: int = STRONG
    within: str | None = None

    def below(self, node: Node, strength: int = STRONG) -> Place:
        return Place(node, self.depth + 1, max(self.strength, strength), self.within)


class Describer:
    def __init__(self, scene: Scene, is_result: bool) -> None:
        """What is no result is something that the test passed in."""
        self._scene, self._is_result = scene, is_result
        self._is_own = scene.catalogue.project.has_module

    def note(self, at: Place, check: Node, strength: int = STRONG) -> Place:
        """The same place, for checks that say no more than this one."""
        return at._replace(within=self._scene.note(check, max(at.strength, strength), at.within))

    def value(self, at: Place, value: object) -> None:
        if (
            isinstance(value, (Stub, StandIn, SimpleNamespace))
            and id(value) not in self._scene.names
        ):
            if at.depth == 0:
                self.note(at, operation(at.node, "is not", nodes.NONE), TRIVIAL)
            return
        if at.node.kind == nodes.ATTR and isinstance(value, (str, bytes)) and is_page(value):
            for part in shown_on(self._scene, value):
                self.note(at, operation(part, "in", at.node))
            return
        if type(value) is float and not math.isinf(value):
            at = self.note(at, _about_equal(at.node, value))
        elif spelled := self._spelled(value):
            by_identity = (
                value is None or type(value) is bool or spelled.kind in (nodes.VAR, nodes.REF)
            ) and spelled != TEST_FOLDER
            if spelled.kind == nodes.REF and callable(value) and not isinstance(value, type):
                by_identity = False
            check = operation(at.node, "is" if by_identity else "==", spelled)
            if at.node[:2] == (nodes.OPERATOR, "in") and type(value) is bool:
                check = at.node if value else Node(nodes.OPERATOR, "not", (at.node,))
            is_minor = value is None and self._is_result and at.depth
            at = self.note(at, check, MINOR if is_minor else STRONG)
            if value is None or spelled.kind == nodes.VAR:
                return
        elif check_of_data := self._as_plain(at.node, value):
            at = self.note(at, check_of_data)
        if at.depth == 0 or (self._is_result and at.depth == 1):
            self._kind(at, value)
        self.parts(at, value)

    def _spelled(self, value: object) -> Node | None:
        if self._is_own_container(value):
            return self._scene.names.get(id(value))
        return self._scene.spelled(value)

    def _is_own_container(self, value: object) -> bool:
        """Its `==` and `[]` are code under test, which may count hits or compare in its own way."""
        cls = type(value)
        return issubclass(cls, (dict, list, set)) and self._is_own(str(cls.__module__))

    def _as_plain(self, where: Node, value: object) -> Node | None:
        if type(value) is datetime and value.tzinfo is not None:
            return operation(call(nodes.attr(where, "isoformat")), "==", const(value.isoformat()))
        return None

    def _kind(self, at: Place, value: object) -> None:
        reference = self._scene.catalogue.reference(type(value))
        if reference and not self._scene.incidental.search(reference):
            is_telling = self._is_own(str(type(value).__module__)) and not at.depth
            if is_telling:  # the test may already know the class by a public alias
                calls = (part for part in nodes.walk(self._scene.case) if part.kind == nodes.CALL)
                names = (each.children[0].value for each in calls if class_of(each) is type(value))
                reference = next(names, reference)
            check = builtin("isinstance", at.node, Node(nodes.REF, reference))
            self.note(at, check, OWN_TYPE if is_telling else TYPE_ONLY)
        elif callable(value):
            self.note(at, builtin("callable", at.node), TRIVIAL)
        if at.depth == 0:  # always, or a mutant whose result has another type would seem to fail it
            self.note(at, operation(at.node, "is not", nodes.NONE), TRIVIAL)

    def parts(self, at: Place, value: object) -> None:
        if fields := frameworks(self._scene.catalogue).fields(at.node, value):
            for where, member in fields if at.depth < MAX_DEPTH else ():
                if where[:2] == (nodes.OPERATOR, "in"):  # a check already
                    self.note(at, where)
                else:
                    self.value(at.below(where), member)
            return
        if at.depth == MAX_DEPTH - 1:
            is_element = self._is_result and at.node.value == "[]" and hasattr(value, "__dict__")
            if len(self._scene.found) > MAX_OBSERVATIONS:
                return
            at = at._replace(strength=max(at.strength, STRONG if is_element else MINOR))
        if at.depth >= MAX_DEPTH or (callable(value) and not self._is_own(type(value).__module__)):
            return
        if isinstance(value, (str, bytes)):
            self._text(at, value)
        elif self._is_own_container(value):
            base = next(each for each in (dict, list, set) if isinstance(value, each))
            self._answers(at, [(builtin(base.__name__, at.node), partial(base, value))])
        elif isinstance(value, (list, tuple, set, frozenset, dict)):
            self._members(at, value)
        if isinstance(value, (PurePath, Stub, StandIn)):
            return
        is_spelled = self._is_result and at.within is not None
        if at.depth < MAX_DEPTH - 1 and not is_spelled:
            self._answers(at, questions.as_a_whole(self._scene, at.node, value))
        if type(value).__module__ == "builtins":
            return
        attributes = self._attributes(value)
        public = [each for each in attributes if not is_private(each[0])]
        for name, member in public[: MAX_PARTS if self._is_result else None]:
            self._part(at, nodes.attr(at.node, name), member)
        # Where all of its state is public, its methods have nothing to add.
        if len(public) < len(attributes) and at.depth < 1 + self._is_result and not is_spelled:
            self._answers(at, questions.by_methods(self._scene, at.node, value))
            weaker = at._replace(strength=max(at.strength, MINOR))
            self._answers(weaker, questions.by_repr(self._scene, at.node, value))

    def _answers(self, at: Place, asked: Iterable[questions.Question]) -> None:
        for node, answer in islice(questions.answers(asked), MAX_ANSWERS):
            self._part(at, node, answer)

    def _part(self, at: Place, node: Node, value: object) -> None:
        # Most attributes of a new object are blank, whatever the input.
        is_default = self._is_result and _is_blank(value)
        self.value(at.below(node, MINOR if is_default else STRONG), value)

    def _text(self, at: Place, text: str | bytes) -> None:
        if isinstance(text, str) and at.depth < MAX_DEPTH - 1:
            lines = call(nodes.attr(at.node, "splitlines"))
            for index, line in telling_lines(text):
                if spelled := self._scene.spelled(line):
                    self.note(at, operation(operation(lines, "[]", const(index)), "==", spelled))
            if start := steady_start(self._scene, text):
                self.note(at, call(nodes.attr(at.node, "startswith"), start), MINOR)
        is_repr = at.node.children[:1] == (ref("builtins", "repr"),)
        if not (is_repr or self._scene.incidental.search(repr(text))):
            self.note(at, _has_length(at.node, text), MINOR)

    def _members(self, at: Place, value: Collection[object]) -> None:
        if isinstance(value, tuple) and (names := getattr(type(value), "_fields", None)):
            for name, member in list(zip(names, value, strict=True))[:MAX_PARTS]:
                self._part(at, nodes.attr(at.node, name), member)
            return
        if isinstance(value, (list, tuple)) and all(
            type(item) is type(value[0]) in (str, int) for item in value
        ):
            if spelled := self._scene.spelled(sorted(value)):
                at = self.note(at, operation(builtin("sorted", at.node), "==", spelled))
        self.note(at, _has_length(at.node, value))
        if isinstance(value, dict):
            keys = [key for key in value if type(key) in (str, int) and self._scene.spelled(key)]
        elif isinstance(value, (list, tuple)):
            is_row = isinstance(value, tuple) or all(type(v) in (str, int) for v in value)
            keys = list(range(len(value)))[: MAX_PARTS if is_row else 2]
        else:
            return
        for key in keys[: MAX_PARTS if self._is_result else None]:
            self.value(at.below(operation(at.node, "[]", const(key))), value[key])

    def _attributes(self, value: object) -> list[tuple[str, object]]:
        cls = type(value)
        names = [
            *getattr(value, "__dict__", ()),
            *(n for b in cls.__mro__ for n in vars(b).get("__slots__", ())),
        ]
        names += [
            t.name
            for t in self._scene.catalogue.routines
            if t.form == GETTER
            and t.owner in cls.__mro__
            and isinstance(member := vars(t.owner).get(t.name), property)
            and not self._scene.readers.sets_fields(member.fget)
        ]
        found = []
        for name in dict.fromkeys(names):
            if is_name(name) and not name.startswith("__"):
                try:
                    found.append((name, getattr(value, name)))
                except Exception:
                    continue
        return sorted(found, key=lambda member: (member[1] is None, _is_blank(member[1])))


def _about_equal(where: Node, value: float) -> Node:
    if math.isnan(value):
        return call(ref("math", "isnan"), where)
    close = call(ref("pytest", "approx"), const(value))
    return operation(where, "==", const(value) if round(value, 2) == value else close)


def _has_length(where: Node, value: Collection[object]) -> Node:
    return operation(builtin("len", where), "==", const(len(value)))


def _is_blank(value: object) -> bool:
    return type(value) in (type(None), bool, int, str, list, tuple, dict, set) and not value
