"""The parts of a text that can be checked when the whole of it is too long, or varies."""

from __future__ import annotations

import re

from ...testcase.nodes import CONST, Node, walk
from .scene import Scene

SHORTEST_START, LONGEST_START = 4, 60
LONGEST_FRAGMENT = 300  # characters of HTML that are checked as a whole
_MARKUP = re.compile(r"</(?:html|div|form|p|li)>", re.IGNORECASE)
_TAG = re.compile(r"<[^>]*>")
_HEADING = re.compile(r"<(?:title|h1)>[^<\n]{1,60}</(?:title|h1)>")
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


def is_page(text: str | bytes) -> bool:
    """Whether it is long HTML, whose lines and length change with every edit of a template."""
    return len(text) > LONGEST_FRAGMENT and _MARKUP.search(_decoded(text)) is not None


def shown_on(scene: Scene, page: str | bytes) -> list[Node]:
    """What the page has of the test's own data, then of the module's messages, then its title."""
    text = _decoded(page)
    given = [part.value for part in walk(scene.whole) if part.kind == CONST]
    messages = [each for each in scene.catalogue.constants if " " in str(each).strip()]
    readable = _TAG.sub("\0", text)
    found = [
        each
        for each in dict.fromkeys([*given[::-1], *messages])
        if type(each) is str and len(each) >= SHORTEST_START
        if re.search(rf"(?<![\w/]){re.escape(each)}(?!\w)", readable) or f'="{each}"' in text
        if not each.startswith("/")
    ]
    found += _HEADING.findall(text)[-1:]
    spelled = (scene.spelled(each if page is text else each.encode()) for each in found)
    return list(filter(None, spelled))[:MAX_LINES]


def _decoded(text: str | bytes) -> str:
    return text if isinstance(text, str) else text.decode("utf-8", "replace")
