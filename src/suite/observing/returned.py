"""Checks of what the last step returned."""

from __future__ import annotations

from ...testcase import nodes
from .scene import (
    Scene,
)
from .values import Describer, Place


def observe(scene: Scene) -> None:
    if scene.result in scene.variables:
        at = Place(nodes.var(scene.result))
        Describer(scene, is_result=True).value(at, scene.variables[scene.result])
