"""Which tests expect something that only a POSIX system gives."""

from __future__ import annotations

import re
from collections.abc import Iterator

from . import nodes
from .draft import Draft
from .nodes import Node

_MAKES_PATHS = re.compile(
    r"\b(os\.(path|sep|pathsep|walk)|Path|PurePath|glob|(abs|norm|real|rel)path|expanduser)\b"
)


def marked_if_posix(draft: Draft, code: str) -> Draft:
    """`code` is the lines of the module that the test runs."""
    texts = (text for check in draft.checks for text in _texts(check))
    has_path = any("/" in text and "://" not in text for text in (*texts, draft.message or ""))
    return draft._replace(is_posix=has_path and bool(_MAKES_PATHS.search(code)))


def _texts(node: Node) -> Iterator[str]:
    """Without those that are made into a `Path`, which compares equal anywhere."""
    if node.kind == nodes.CONST and isinstance(node.value, str):
        yield node.value
    elif node[:2] != (nodes.OPERATOR, "/") and node.children[:1] != (nodes.ref("pathlib", "Path"),):
        for child in node.children:
            yield from _texts(child)
