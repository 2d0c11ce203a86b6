"""How the written tests build the project's objects, for the modules whose turn comes later."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ..testcase import nodes
from ..testcase.draft import Draft
from ..testcase.nodes import Node

PER_CLASS = 2  # the search varies them, so more would add little
MAX_CLASSES = 200  # the latest; each worker is sent them all


class Objects:
    def __init__(self) -> None:
        self._by_class: dict[str, list[Node]] = {}

    def learn(self, module: str, drafts: Iterable[Draft]) -> None:
        """Only from tests that need nothing but real values, and in which nothing raises."""
        known = dict(self._by_class)  # another thread may be reading it
        for draft in drafts:
            if draft.is_clean and draft.rung == nodes.REAL and draft.raises is None:
                for made in _constructions(draft.case, module.partition(".")[0]):
                    others = known.pop(made.children[0].value, [])
                    known[made.children[0].value] = [*dict.fromkeys([*others, made])][:PER_CLASS]
        self._by_class = dict(list(known.items())[-MAX_CLASSES:])

    def for_others(self, module: str) -> list[Node]:
        """A module's own classes are what its search must explore."""
        known = self._by_class.items()
        return [made for name, ways in known if not name.startswith(f"{module}:") for made in ways]


def _constructions(case: Node, package: str) -> Iterator[Node]:
    """Each call of one of the package's classes, with its variables spelled out."""
    values: dict[str, Node] = {}

    def inlined(node: Node) -> Node:
        if node.kind == nodes.VAR:
            return values.get(node.value, node)
        return nodes.with_children(node, map(inlined, node.children))

    for step in (step for step in case.children if step.kind == nodes.LET):
        values[step.value] = inlined(step.children[0])
        for part in nodes.walk(values[step.value]):
            if part.kind == nodes.CALL and part.children[0].kind == nodes.REF:
                home, _, name = part.children[0].value.partition(":")
                is_class = name.rpartition(".")[2][:1].isupper()
                if (
                    is_class
                    and home.partition(".")[0] == package
                    and not nodes.uses_variables(part)
                ):
                    yield part
