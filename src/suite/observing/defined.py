"""Checks of what a hook or a decorator did with a class or function that the test defined."""

from __future__ import annotations

from collections.abc import Iterator
from types import FunctionType

from ...subject.references import is_name
from ...testcase import nodes
from ...testcase.nodes import Node
from .scene import Scene, operation
from .values import Describer, Place


def observe(scene: Scene) -> None:
    last = scene.case.last_step
    if last.kind != nodes.VERBATIM:
        return
    for name, defined in scene.variables.items():
        if isinstance(defined, type) and last.value.startswith(f"class {name}("):
            for member, value in vars(defined).items():
                is_given = f"\n    {member} = " in last.value
                if member[0] != "_" and not is_given and (spelled := scene.spelled(value)):
                    scene.note(operation(nodes.attr(nodes.var(name), member), "==", spelled))
        elif type(defined) is FunctionType and f"def {name}(" in last.value:
            for member, value in vars(defined).items():
                if is_name(member) and member[0] != "_":
                    Describer(scene, True).value(Place(nodes.attr(nodes.var(name), member)), value)
        else:
            continue
        for check in _registrations(scene, nodes.var(name), defined):
            scene.note(check)


def _registrations(scene: Scene, made: Node, defined: object) -> Iterator[Node]:
    catalogue = scene.catalogue
    owners = (*defined.__mro__[1:-1], type(defined)) if isinstance(defined, type) else ()
    for owner in (*owners, catalogue.subject.module):
        reference = catalogue.reference(owner)
        for name, held in list(vars(owner).items()) if reference else ():
            if not is_name(name) or name[0] == "_":
                continue
            where = Node(nodes.REF, f"{reference}.{name}".replace(":.", ":"))
            if type(held) in (list, set) and any(each is defined for each in held):
                yield operation(made, "in", where)
            for key, each in held.items() if type(held) is dict else ():
                if each is defined and (spelled := scene.spelled(key)):
                    yield operation(operation(where, "[]", spelled), "is", made)
