"""A check of standard output, or else of standard error: `capsys` can be read only once."""

from __future__ import annotations

from ...testcase import nodes
from ...testcase.nodes import call
from .scene import Scene, operation
from .texts import steady_start


def observe(scene: Scene) -> None:
    out, err = (data.decode("utf-8", "replace") for data in scene.world.printed)
    # Under pytest, log records and warnings go elsewhere.
    if not out and (scene.heard.records or scene.heard.warnings):
        return
    stream, text = ("out", out) if out else ("err", err)
    captured = nodes.attr(call(nodes.attr(nodes.var("capsys"), "readouterr")), stream)
    within = None
    if text and (spelled := scene.spelled(text)):
        within = scene.note(operation(captured, "==", spelled))
    first_line = text.strip().partition("\n")[0]
    whole_line = None if within or not first_line else scene.spelled(first_line)
    if start := whole_line or steady_start(scene, text.lstrip()):
        scene.note(operation(start, "in", captured), within=within)
