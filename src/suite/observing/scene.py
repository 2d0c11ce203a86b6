"""What one run left behind, and the checks that have been noted about it."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple
from warnings import WarningMessage

from ...execution.outcome import Run
from ...execution.world import World
from ...subject.catalogue import Catalogue
from ...subject.references import is_name, literal
from ...testcase import nodes
from ...testcase.isolation import with_test_folder
from ...testcase.nodes import Node, call, ref

MAX_PARTS = 6  # attributes or items of one value
MAX_LITERAL_NODES = 60

RETURNED, CHANGED = "returned", "changed"  # the kinds of check that others ask about
# How much a check says. Weaker ones are made only when a test has nothing better.
STRONG, TYPE_ONLY, PRIVATE, TRIVIAL = range(4)


class Observation(NamedTuple):
    check: Node
    key: str  # unlike equality of nodes, this tells 1 from True, and NaN from nothing
    about: str  # its kind
    strength: int = STRONG
    within: str | None = None  # the key of a check that says all this and more


def _key(node: Node) -> str:
    return f"{node[0]} {node[1]!r}({','.join(map(_key, node[2]))})"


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
        case: Node,
        run: Run,
        result: str | None,
        warned: Sequence[WarningMessage],
    ) -> None:
        self.catalogue, self.world, self.incidental = catalogue, world, incidental
        self.case, self.run, self.result, self.warned = case, run, result, warned
        self.variables = {n: v for n, v in run.variables.items() if is_name(n) and n[0] != "_"}
        # By id, the objects that a check can call by a name.
        self.names = {
            id(v): nodes.var(n)
            for n, v in self.variables.items()
            if n != result and literal(v) is None
        }
        self.found: list[Observation] = []
        self._about = ""

    def look(self, about: str, observe: Callable[[Scene], None]) -> None:
        self._about = about
        observe(self)

    def note(self, check: Node, strength: int = STRONG, within: str | None = None) -> str:
        self.found.append(Observation(check, _key(check), self._about, strength, within))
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
