"""What a reviewer would hold against a case. One with none of it is clean."""

from __future__ import annotations

import ast
import inspect
from functools import lru_cache

from ..subject.catalogue import SETTER, Catalogue
from ..subject.references import is_private, last_name, resolve
from ..testcase import nodes
from ..testcase.nodes import Node
from ..testcase.verbatim import names_bound
from .adapters.language import DESCRIBED
from .link import CLEAN, DOUBTFUL, MEDDLING, PRIVATE
from .sites import class_of

_MOCK_SETTINGS = ("side_effect", "return_value")
# Python calls these, and users never do.
_HOOKS = frozenset("__new__ __init_subclass__ __set_name__ __get__ __set__ __delete__".split())
_NAMING = frozenset({nodes.REF, nodes.ATTR, nodes.KEYWORD, nodes.PATCH, nodes.SUBCLASS})


class Smells:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._setters = {routine.name for routine in catalogue.routines if routine.form == SETTER}
        self._setters |= _described_names(catalogue)
        self._names: dict[tuple[str, str], int] = {}

    def of_case(self, case: Node) -> int:
        return max(map(self.of_part, nodes.walk(case)))

    def of_part(self, node: Node) -> int:
        """Of this node alone, without what it holds."""
        kind, value, children = node
        if kind in _NAMING:
            if (kind, value) not in self._names:
                self._names[kind, value] = self._of_name(kind, value)
            return self._names[kind, value]
        if kind == nodes.TWEAK:
            cls = class_of(node)
            return MEDDLING * any(self.is_poked(cls, member.value) for member in children[1:])
        if kind == nodes.ASSIGN and children[0].kind == nodes.ATTR:
            return MEDDLING * (not self._may_assign(children[0]))
        if kind == nodes.STANDIN:
            return self._of_stand_in(node)
        if kind == nodes.VERBATIM:
            return PRIVATE * _uses_private_name(value)
        return CLEAN

    def is_poked(self, cls: type | None, name: str) -> bool:
        """Whether setting this attribute goes behind the back of one of the project's objects."""
        if cls is None:
            return name not in self._setters
        member = inspect.getattr_static(cls, name, None)
        return is_private(name) or (self._is_ours(cls) and not getattr(member, "fset", None))

    def is_concrete(self, cls: object) -> bool:
        """One of the project's classes that a test could build, and so should not imitate."""
        return isinstance(cls, type) and self._is_ours(cls) and not _is_interface(cls)

    def _may_assign(self, place: Node) -> bool:
        if place.value in self._setters or place.value in _MOCK_SETTINGS:
            return True
        owner = place.children[0]  # a boundary, replaced by a fake that the test has just made
        return owner.kind == nodes.REF and not self._catalogue.project.has_module(
            owner.value.partition(":")[0]
        )

    def _of_name(self, kind: str, value: str) -> int:
        if any(map(is_private, value.rpartition(":")[2].split("."))):
            return PRIVATE
        if kind == nodes.PATCH:
            original = _resolved(value)
            return MEDDLING * (callable(original) and self._is_ours(original))
        return MEDDLING * (value == "builtins:setattr" or last_name(value) in _HOOKS)

    def _of_stand_in(self, node: Node) -> int:
        if node.value:
            cls = _resolved(node.value)
            return MEDDLING if self.is_concrete(cls) else DOUBTFUL * (not _is_interface(cls))
        wanted = {member.value for member in node.children if not member.value.startswith("__")}
        catalogue = self._catalogue
        classes = catalogue.classes_with(min(wanted)) if wanted else ()
        return DOUBTFUL * any(
            not _is_interface(cls) and wanted <= catalogue.members(cls) for cls in classes
        )

    def _is_ours(self, thing: object) -> bool:
        return self._catalogue.project.has_module(str(getattr(thing, "__module__", "")))


@lru_cache
def _uses_private_name(source: str) -> bool:
    """Other than those that the text itself defines, as a fake does for its own state."""
    tree = ast.parse(source)
    used, own = set(), names_bound(tree, nested=True)
    for part in ast.walk(tree):
        match part:
            case ast.Attribute(ast.Name("self"), name, ast.Store()):
                own.add(name)
            case ast.Attribute(_, name) | ast.keyword(str(name)):
                used.add(name)
    return any(map(is_private, used - own))


def _is_interface(cls: object) -> bool:
    return inspect.isabstract(cls) or bool(getattr(cls, "_is_protocol", False))


def _described_names(catalogue: Catalogue) -> set[str]:
    """Attributes whose descriptor the module defines, and the one that a test's own class gets."""
    kinds = {routine.owner for routine in catalogue.by_name.get("__set__", ())}
    members = (each for cls in catalogue.classes if kinds for each in vars(cls).items())
    found = {name for name, member in members if not kinds.isdisjoint(type(member).__mro__)}
    return {*found, DESCRIBED} if kinds else found


def _resolved(reference: str) -> object:
    try:
        return resolve(reference)
    except Exception:
        return None
