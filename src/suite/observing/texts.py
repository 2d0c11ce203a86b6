"""The parts of a text that can be checked when the whole of it is too long, or varies."""

from __future__ import annotations

import re

from ...testcase.nodes import Node
from .scene import Scene

SHORTEST_START, LONGEST_START = 4, 60
MAX_LINES = 3  # from the start; the last is checked too


def steady_start(scene: Scene, text: str) -> Node | None:
    """Its first words, up to a number or whatever else may vary. None if they are all of it."""
    line = text.partition("\n")[0][:LONGEST_START]
    if found := scene.incidental.search(line):
        line = re.sub("<[^<]*$", "", line[: found.start()])
    start = re.split(r"\w*\d", line)[0]
    return scene.spelled(start) if len(start.strip()) >= SHORTEST_START and start != text else None


def telling_lines(text: str) -> list[tuple[int, str]]:
    """Each with its index."""
    lines = text.splitlines()
    chosen = [(index, line) for index, line in enumerate(lines[:-1]) if line.strip()][:MAX_LINES]
    return [*chosen, (-1, lines[-1])] if chosen else []
