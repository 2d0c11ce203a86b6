"""Checks of standard output."""

from __future__ import annotations

from ...testcase import nodes
from ...testcase.nodes import call
from .scene import (
    Scene,
    operation,
)


def observe(scene: Scene) -> None:
    text = scene.world.printed[0].decode("utf-8", "replace")
    captured = nodes.attr(call(nodes.attr(nodes.var("capsys"), "readouterr")), "out")
    if text and (spelled := scene.spelled(text)):
        scene.note(operation(captured, "==", spelled))
    elif text and (spelled := scene.spelled(text.strip().partition("\n")[0])):
        scene.note(operation(spelled, "in", captured))
