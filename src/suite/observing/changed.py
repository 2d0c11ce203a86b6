"""Checks of the contents of what the test passed in, whose identity it already knows."""

from __future__ import annotations

from ...subject.references import literal
from ...testcase import nodes
from .scene import (
    Scene,
    operation,
)
from .values import Describer, Place


def observe(scene: Scene) -> None:
    describer = Describer(scene, is_result=False)
    for kind, name, _ in scene.case.parts:
        if kind != nodes.LET or name == scene.result or name not in scene.variables:
            continue
        at, value = Place(nodes.var(name)), scene.variables[name]
        if type(value) in (list, dict, set, bytearray):
            if (spelled := literal(value)) and scene.spelled(value):
                at = describer.note(at, operation(at.node, "==", spelled))
        describer.parts(at, value)
