"""Checks of what a metaclass or `__init_subclass__` did with a class that the test defined."""

from __future__ import annotations

from collections.abc import Iterator

from ...subject.references import is_name
from ...testcase import nodes
from ...testcase.nodes import Node
from .scene import Scene, operation


def observe(scene: Scene) -> None:
    last = scene.case.last_step
    if last.kind != nodes.VERBATIM:
        return
    for name, cls in scene.variables.items():
        if isinstance(cls, type) and last.value.startswith(f"class {name}("):
            for member, value in vars(cls).items():
                is_given = f"\n    {member} = " in last.value
                if member[0] != "_" and not is_given and (spelled := scene.spelled(value)):
                    scene.note(operation(nodes.attr(nodes.var(name), member), "==", spelled))
            for check in _registrations(scene, nodes.var(name), cls):
                scene.note(check)


def _registrations(scene: Scene, made: Node, cls: type) -> Iterator[Node]:
    catalogue = scene.catalogue
    for owner in (*cls.__mro__[1:-1], type(cls), catalogue.subject.module):
        reference = catalogue.reference(owner)
        for name, held in list(vars(owner).items()) if reference else ():
            if not is_name(name) or name[0] == "_":
                continue
            where = Node(nodes.REF, f"{reference}.{name}".replace(":.", ":"))
            if type(held) in (list, set) and any(each is cls for each in held):
                yield operation(made, "in", where)
            for key, each in held.items() if type(held) is dict else ():
                if each is cls and (spelled := scene.spelled(key)):
                    yield operation(operation(where, "[]", spelled), "is", made)
