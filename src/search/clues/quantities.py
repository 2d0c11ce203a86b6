"""Makes a number, a length or a count of fields what a condition wants it to be."""

from __future__ import annotations

import re
from typing import Any, TypeGuard

from ...testcase import nodes
from ...testcase.nodes import Node, const
from ..editor import MAX_LENGTH
from . import usage
from .blame import CONTAINERS, TEXTS, Blame

SPLITS = frozenset({"split", "rsplit", "partition", "rpartition", "splitlines"})

_NUMERAL = re.compile(r"-?\d+(?:\.\d+)?|\d+")


def is_number(value: object) -> TypeGuard[float]:
    return (type(value) is int or type(value) is float) and abs(value) < 1e18


def _has_blank_line(value: object) -> bool:
    return type(value) is str and ("\n\n" in value or value.startswith("\n"))


class Quantities:
    def __init__(self, blame: Blame) -> None:
        self._blame, self._editor = blame, blame.editor
        self._rng, self._values = blame.editor.rng, blame.editor.values

    def number(self, mine: float, wanted: float) -> Node | None:
        editor, rng = self._editor, self._rng
        for what, _, _, function, arguments in reversed(
            editor.trace.log[max(self._blame.index - 3, 0) : self._blame.index]
        ):
            if what == "call" and function is len and isinstance(arguments[0], TEXTS + CONTAINERS):
                if len(arguments[0]) == mine and type(wanted) is int:
                    return self.resize(arguments[0], wanted)
        if rng.random() < 0.85 and (site := self._blame.site(mine)):
            if site.name in self._blame.names or rng.random() < 0.6:
                return editor.put(site, const(wanted))
        options = [self._numeral(mine, wanted), self._blame.supply(const(wanted))]
        if site := editor.pick(editor.constants(is_number), self._blame.names):
            options.append(editor.put(site, const(site.node.value + wanted - mine)))
            options.append(editor.put(site, const(wanted)))
        if type(mine) is int and (
            site := editor.pick(
                editor.constants(lambda v: type(v) is bytes and mine in range(256) and mine in v)
            )
        ):
            if wanted in range(256):
                options.append(
                    editor.put(
                        site, const(site.node.value.replace(bytes([mine]), bytes([int(wanted)]), 1))
                    )
                )
        found = [option for option in options if option]
        return found[int(len(found) * rng.random() ** 2)] if found else None

    def _numeral(self, mine: float, wanted: float) -> Node | None:
        """The number was read out of a string."""
        places = [
            (site, found)
            for site in self._editor.constants(lambda value: type(value) is str)
            for found in _NUMERAL.finditer(site.node.value)
            if abs(float(found[0])) == abs(mine)
        ]
        if not places:
            return None
        site, found = self._rng.choice(places)
        start = found.start() + (found[0][0] == "-" and mine >= 0)
        digits = str(wanted).zfill(found.end() - start if found[0].lstrip("-")[0] == "0" else 0)
        return self._editor.put(
            site, const(found.string[:start] + digits + found.string[found.end() :])
        )

    def resize(self, value: Any, size: int) -> Node | None:
        editor = self._editor
        if not 0 <= size <= MAX_LENGTH:
            return None
        if site := editor.site_of(value):
            if site.node.kind == nodes.CONST and not site.hint and self._rng.random() < 0.4:
                return editor.put(site, usage.as_sequence(editor, site, min(size, 9)))
            return editor.put(site, editor.resized(site, size))
        if isinstance(value, TEXTS):
            return editor.rewrite(value, editor.padded(value, size))
        if isinstance(value, (list, tuple)) and (resplit := self._resplit(value, size)):
            return resplit
        site = self._blame.site(value) or editor.pick(
            [s for s in editor.view.sites if s.node.kind in (*nodes.SEQUENCES, nodes.DICT)],
            self._blame.names,
        )
        return site and editor.put(
            site, editor.resized(site, max(len(site.node.children) + size - len(value), 0))
        )

    def _resplit(self, fields: Any, size: int) -> Node | None:
        """The list came from splitting one of our strings, so that string needs more fields."""
        for what, _, _, function, arguments in reversed(
            self._editor.trace.log[: self._blame.index]
        ):
            text = getattr(function, "__self__", None) if what == "call" else None
            if isinstance(text, TEXTS) and function.__name__ in SPLITS:
                if all(isinstance(field, TEXTS) and field in text for field in fields):
                    return self.split_into(text, function.__name__, arguments, size)
        return None

    def split_into(
        self, text: str | bytes, method: str, arguments: tuple[Any, ...], size: int
    ) -> Node | None:
        separator = (
            arguments[0] if arguments and arguments[0] else "\n" if method == "splitlines" else " "
        )
        if not isinstance(text, str):
            text = bytes(text).decode("latin-1")
        separator = separator if isinstance(separator, str) else bytes(separator).decode("latin-1")
        core = text.strip("\n") if separator != "\n" else text
        if not core and (site := self._editor.pick(self._editor.constants(_has_blank_line))):
            return self._editor.put(site, const(re.sub(r"(?m)^\n", "", site.node.value)))
        fields = core.split(separator)[:size] if core else []
        while len(fields) < size:
            # A wide row needs more distinct values than there are words, and numbers also parse.
            numeric = size > 8 or self._rng.random() < 0.25
            fields.append(str(100 + len(fields)) if numeric else self._values.word())
        return self._editor.rewrite(core, separator.join(fields))

    def unpack(self, value: object, count: int) -> Node | None:
        editor = self._editor
        if site := editor.site_of(value):
            if site.node.kind in nodes.SEQUENCES:
                return editor.put(site, editor.resized(site, count))
            return editor.put(site, usage.as_sequence(editor, site, count, nodes.TUPLE))
        if isinstance(value, str) and (found := editor.text_holding(value)):
            inner = usage.as_sequence(editor, found[0], count, nodes.TUPLE)
            return editor.put(found[0], nodes.listing([inner]))
        return self.resize(value, count) if isinstance(value, (list, tuple)) else None
