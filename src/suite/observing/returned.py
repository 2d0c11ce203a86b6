"""Checks of what the last step returned."""

from __future__ import annotations

from collections.abc import Iterator

from ...subject.references import fields_of, is_name, item_of, literal
from ...testcase import nodes
from ...testcase.nodes import Node
from .scene import MAX_PARTS, MINOR, Scene, operation
from .values import Describer, Place

MAX_STEPS = 2  # from a variable to what it holds


def observe(scene: Scene) -> None:
    if scene.result not in scene.variables:
        return
    at, value = Place(nodes.var(scene.result)), scene.variables[scene.result]
    Describer(scene, is_result=True).value(at, value)
    if id(value) not in scene.names and literal(value) is None:
        step = scene.case.last_step.expression
        held = [(nodes.var(n), v) for n, v in scene.variables.items() if n != scene.result]
        for _ in range(MAX_STEPS):
            held = [member for each in held for member in _members(*each)]
            for where in [where for where, member in held if member is value and where != step][:1]:
                scene.note(operation(at.node, "is", where), MINOR)
                return


def _members(where: Node, value: object) -> Iterator[tuple[Node, object]]:
    if type(value) is dict:
        yield from ((item_of(where, k), v) for k, v in value.items() if type(k) in (str, int))
    elif type(value) is list or type(value) is tuple:
        yield from ((item_of(where, i), item) for i, item in enumerate(value[:MAX_PARTS]))
    for name, member in fields_of(value).items():
        if is_name(name) and name[0] != "_":
            yield nodes.attr(where, name), member
