"""What one run left behind, and the checks that have been noted about it."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from logging import LogRecord
from typing import NamedTuple
from warnings import WarningMessage

from ...execution.outcome import Run
from ...execution.world import World
from ...subject.catalogue import Catalogue
from ...subject.references import is_name, is_private, literal
from ...testcase import nodes
from ...testcase.isolation import with_test_folder
from ...testcase.nodes import Node, call, ref
from .readers import Readers

MAX_PARTS = 6  # attributes or items of one value
MAX_LITERAL_NODES = 60

# The kinds of check that others ask about.
RETURNED, CHANGED, PRINTED, WRITTEN, CALLED = "returned", "changed", "printed", "written", "called"
# How much a check says. Weaker ones are made only when a test has nothing better.
STRONG = 0
MINOR = 1  # a value, but a blank one, a length, or one that only this seed gives
UNCHANGED = 2  # what the call might have changed, and did not
# A test with nothing better than these is not clean.
UNRELATED = 3  # what the call does not touch
OWN_TYPE = 4  # which of the project's classes the result has
TYPE_ONLY = 5
PRIVATE = 6
TRIVIAL = 7  # that there is a result
FOREGONE = 8  # that a class makes its instance, or that a procedure gives None
ECHO = 9  # it repeats what the test has set


class Heard(NamedTuple):
    warnings: Sequence[WarningMessage]
    records: Sequence[LogRecord]


class Observation(NamedTuple):
    check: Node
    key: str  # unlike equality of nodes, this tells 1 from True, and NaN from nothing
    about: str  # its kind
    strength: int = STRONG
    within: str | None = None  # the key of a check that says all this and more


def key_of(node: Node) -> str:
    return f"{node[0]} {node[1]!r}({','.join(map(key_of, node[2]))})"


def _names_a_private(check: Node) -> bool:
    named = (part.value for part in nodes.walk(check) if part.kind in (nodes.ATTR, nodes.REF))
    return any(is_private(word) for name in named for word in name.split(":")[-1].split("."))


def operation(left: Node, operator: str, right: Node) -> Node:
    return Node(nodes.OPERATOR, operator, (left, right))


def builtin(name: str, *arguments: Node) -> Node:
    return call(ref("builtins", name), *arguments)


class Scene:
    def __init__(
        self,
        catalogue: Catalogue,
        world: World,
        incidental: re.Pattern[str],
        readers: Readers,
        case: Node,
        whole: Node,
        run: Run,
        result: str | None,
        heard: Heard,
        found: list[Observation],
    ) -> None:
        """`case` is what ran: `whole`, or that without its last step."""
        self.catalogue, self.world, self.incidental = catalogue, world, incidental
        self.readers, self.case, self.whole = readers, case, whole
        self.run, self.result, self.heard, self.found = run, result, heard, found
        self.variables = {n: v for n, v in run.variables.items() if is_name(n) and n[0] != "_"}
        # By id, the objects that a check can call by a name.
        self.names = {
            id(v): nodes.var(n)
            for n, v in self.variables.items()
            if n != result and literal(v) is None
        }
        self._about = ""

    def look(self, about: str, observe: Callable[[Scene], None]) -> None:
        self._about = about
        with suppress(Exception):  # from a result's own __len__ or __getitem__, say
            observe(self)

    def note(self, check: Node, strength: int = STRONG, within: str | None = None) -> str:
        strength = max(strength, PRIVATE) if _names_a_private(check) else strength
        self.found.append(Observation(check, key_of(check), self._about, strength, within))
        return self.found[-1].key

    def spelled(self, value: object) -> Node | None:
        if id(value) in self.names:
            return self.names[id(value)]
        node = literal(value, self.catalogue.subject.module)
        if node is None:
            return None
        node = with_test_folder(node, self.world.folder)
        parts = list(nodes.walk(node))
        for part in parts:
            if isinstance(part.value, (str, bytes)) and self.incidental.search(repr(part.value)):
                return None
            if type(part.value) is float and math.isnan(part.value):
                return None
        return node if len(parts) <= MAX_LITERAL_NODES else None
