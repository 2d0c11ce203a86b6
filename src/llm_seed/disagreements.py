"""Where the model expected one value and the code gave another, in words for the report."""

from __future__ import annotations

from ..search.link import Disagreement
from ..testcase import nodes
from ..testcase.nodes import Node
from ..testcase.write.printer import case_source, expression_source

# A model that misreads a function is wrong about it again and again, and nobody reviews hundreds.
MOST_FOR_A_TARGET = 5


class Disagreements:
    def __init__(self, module: str) -> None:
        self._module = module
        self._by_target: dict[str, dict[tuple[str, str], dict[str, str]]] = {}

    def add(self, target: str, found: Disagreement) -> None:
        known = self._by_target.setdefault(target, {})
        if len(known) >= MOST_FOR_A_TARGET:
            return
        expression = expression_source(_defined(found.place, found.case)).rpartition("\n")[2]
        entry = {
            "module": self._module,
            "target": target,
            "expression": expression,
            "expected": found.expected,
            "actual": found.actual,
            "test": case_source(found.case),
        }
        known.setdefault((expression, found.actual), entry)

    def listed(self) -> list[dict[str, str]]:
        return [entry for known in self._by_target.values() for entry in known.values()]


def _defined(place: Node, case: Node) -> Node:
    """A bare `result` says nothing, so it gives way to the call that made it."""
    made = [step.children[0] for step in case.parts if step[:2] == (nodes.LET, place.value)]
    return made[-1] if place.kind == nodes.VAR and made else place
