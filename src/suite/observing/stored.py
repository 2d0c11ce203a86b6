"""Checks of what the test's fixtures hold afterwards, such as a database's rows."""

from __future__ import annotations

from ...search.adapters.frameworks import frameworks
from .scene import Scene, operation


def observe(scene: Scene) -> None:
    for fixture, value in scene.run.fixtures.items():
        for where, held in frameworks(scene.catalogue).stored(fixture, value):
            if spelled := scene.spelled(held):
                scene.note(operation(where, "==", spelled))
