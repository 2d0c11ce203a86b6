"""Finds the input behind a value that one condition looked at, and changes it."""

from __future__ import annotations

from typing import Any

from ...execution import spies
from ...subject.references import SCALARS, literal
from ...testcase import nodes
from ...testcase.nodes import Node
from ..editor import Editor
from ..sites import Site
from ..words import names_in

NEARBY_LINES = 8  # how far above a condition its value is usually looked up

TEXTS: tuple[Any, ...] = (str, bytes, bytearray)
CONTAINERS: tuple[Any, ...] = (
    list, tuple, set, frozenset, dict, range, type({}.keys()), type({}.values()),
)  # fmt: skip


class Blame:
    """For the entry of the editor's trace at `index`."""

    def __init__(self, editor: Editor, index: int) -> None:
        self.editor, self.index = editor, index
        self._rng = editor.rng
        _, self.line, goal, _, _ = editor.trace.log[index]
        catalogue = editor.catalogue
        goals = catalogue.subject.goals.items
        self.names = names_in(goals[goal].text if goal >= 0 else catalogue.source_line(self.line))

    def site(self, value: object) -> Site | None:
        editor = self.editor
        if found := editor.site_of(value):
            return found
        if type(value) in SCALARS:
            equal = editor.constants(lambda other: type(other) is type(value) and other == value)
            return editor.pick(equal, self.names)
        if type(value) in (dict, list, tuple, set) and (spelled := literal(value)):
            return editor.pick([s for s in editor.view.sites if s.node == spelled], self.names)
        return None

    def supply(self, node: Node) -> Node | None:
        return self.editor.assign(self.names, lambda name: node, self.line)

    def fill_gap(self, value: Node | None) -> Node | None:
        """The value was a default for a key that the case left out: put it under that key."""
        editor = self.editor
        missed = [
            request
            for request in editor.trace.requests
            if request.what == spies.ITEM and request.node.kind == nodes.DICT
        ]
        named = [r for r in missed if r.line == self.line or r.detail in self.names]
        recent = [r for r in missed if 0 < self.line - r.line <= NEARBY_LINES][-3:]
        if not (named or (recent and self._rng.random() < 0.5)):
            return None
        request = self._rng.choice(named or recent)
        site = editor.view.site_of(request.node)
        return site and editor.with_key(site, request.detail, value)

    def substitute(self, old: object, new: Node) -> Node | None:
        editor = self.editor
        site = self.site(old)
        if not editor.site_of(old) and self._rng.random() < 0.7 and (filled := self.fill_gap(new)):
            return filled
        certain = site is not None and (editor.site_of(old) or site.name in self.names)
        if not certain and self._rng.random() < 0.6 and (supplied := self.supply(new)):
            if not isinstance(old, TEXTS) or not editor.text_holding(old):
                return supplied
        if site and (changed := editor.put(site, new)):
            return changed
        if isinstance(old, TEXTS) and new.kind == nodes.CONST and isinstance(new.value, TEXTS):
            return editor.rewrite(old, new.value) or self.supply(new)
        return self.supply(new)
