"""Checks of one value, and of its attributes and items."""

from __future__ import annotations

import math
from collections.abc import Collection
from datetime import datetime
from pathlib import PurePath
from types import SimpleNamespace
from typing import NamedTuple

from ...execution.doubles import StandIn, Stub
from ...search.adapters.table import ADAPTERS
from ...subject.catalogue import GETTER
from ...subject.references import is_name, is_private
from ...testcase import nodes
from ...testcase.isolation import TEST_FOLDER
from ...testcase.nodes import Node, call, const, ref
from .scene import (
    MAX_PARTS,
    PRIVATE,
    STRONG,
    TRIVIAL,
    TYPE_ONLY,
    Scene,
    builtin,
    operation,
)

MAX_DEPTH = 3  # of attributes and items below a result; the last mostly serves to kill mutants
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
        if type(value) is float and not math.isinf(value):
            at = self.note(at, _about_equal(at.node, value))
        elif spelled := self._scene.spelled(value):
            by_identity = (
                value is None or type(value) is bool or spelled.kind in (nodes.VAR, nodes.REF)
            ) and spelled != TEST_FOLDER
            if spelled.kind == nodes.REF and callable(value) and not isinstance(value, type):
                by_identity = False
            check = operation(at.node, "is" if by_identity else "==", spelled)
            at = self.note(at, check, TRIVIAL if value is None and self._is_result else STRONG)
            if value is None or spelled.kind == nodes.VAR:
                return
        elif check_of_data := self._as_plain(at.node, value):
            at = self.note(at, check_of_data)
        if at.depth == 0 or (self._is_result and at.depth == 1):
            self._kind(at, value)
        self.parts(at, value)

    def _as_plain(self, where: Node, value: object) -> Node | None:
        if type(value) is datetime and value.tzinfo is not None:
            return operation(call(nodes.attr(where, "isoformat")), "==", const(value.isoformat()))
        for plain in (adapter.as_plain(where, value) for adapter in ADAPTERS):
            if plain and (spelled := self._scene.spelled(plain[1])):
                return operation(plain[0], "==", spelled)
        return None

    def _kind(self, at: Place, value: object) -> None:
        reference = self._scene.catalogue.reference(type(value))
        if reference and not self._scene.incidental.search(reference):
            is_telling = self._is_own(str(type(value).__module__)) and not at.depth
            check = builtin("isinstance", at.node, Node(nodes.REF, reference))
            self.note(at, check, STRONG if is_telling else TYPE_ONLY)
        elif callable(value):
            self.note(at, builtin("callable", at.node), TYPE_ONLY)
        if at.depth == 0:  # always, or a mutant whose result has another type would seem to fail it
            self.note(at, operation(at.node, "is not", nodes.NONE), TRIVIAL)

    def parts(self, at: Place, value: object) -> None:
        if at.depth == MAX_DEPTH - 1:
            is_element = self._is_result and at.node.value == "[]" and hasattr(value, "__dict__")
            if len(self._scene.found) > MAX_OBSERVATIONS:
                return
            at = at._replace(strength=max(at.strength, STRONG if is_element else TYPE_ONLY))
        if at.depth >= MAX_DEPTH or (callable(value) and not self._is_own(type(value).__module__)):
            return
        if isinstance(value, (str, bytes)) and not self._scene.incidental.search(repr(value)):
            self.note(at, _has_length(at.node, value), TYPE_ONLY)
        elif isinstance(value, (list, tuple, set, frozenset, dict)):
            self._members(at, value)
        if type(value).__module__ == "builtins" or isinstance(value, PurePath):
            return
        shown = 0
        for name, member in self._attributes(value):
            if shown < MAX_PARTS or not self._is_result:
                shown += not is_private(name)
                # Most attributes of a new object are blank, whatever the input.
                is_default = self._is_result and _is_blank(member)
                strength = max(PRIVATE * is_private(name), TYPE_ONLY * is_default)
                self.value(at.below(nodes.attr(at.node, name), strength), member)

    def _members(self, at: Place, value: Collection[object]) -> None:
        if isinstance(value, (list, tuple)) and all(
            type(item) is type(value[0]) in (str, int) for item in value
        ):
            if spelled := self._scene.spelled(sorted(value)):
                at = self.note(at, operation(builtin("sorted", at.node), "==", spelled))
        self.note(at, _has_length(at.node, value))
        if isinstance(value, dict):
            keys = [key for key in value if type(key) in (str, int) and self._scene.spelled(key)]
        elif isinstance(value, tuple) or (
            isinstance(value, list) and not all(type(v) in (str, int) for v in value)
        ):
            keys = list(range(len(value)))[: MAX_PARTS if isinstance(value, tuple) else 2]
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
            for t in self._scene.catalogue.targets
            if t.form == GETTER
            and t.owner in cls.__mro__
            and isinstance(vars(t.owner).get(t.name), property)
        ]
        if not self._is_own(str(cls.__module__)):
            chosen = (adapter.fields(cls, names) for adapter in ADAPTERS)
            names = list(next(filter(None, chosen), names))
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
