"""A check of the first warning."""

from __future__ import annotations

from ...testcase import nodes
from ...testcase.nodes import Node, call
from .scene import (
    Scene,
    builtin,
    operation,
)


def observe(scene: Scene) -> None:
    warned = [each for each in scene.heard.warnings if each.category is not ResourceWarning]
    for first in warned[:1]:
        category = scene.catalogue.reference(first.category)
        if category and (text := scene.spelled(str(first.message))):
            caught = call(nodes.attr(nodes.var("recwarn"), "pop"), Node(nodes.REF, category))
            said = builtin("str", nodes.attr(caught, "message"))
            scene.note(operation(said, "==", text))
