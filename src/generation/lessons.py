"""What the written tests teach the modules whose turn comes later: objects, ways in, set-up."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ..testcase import nodes
from ..testcase.draft import Draft
from ..testcase.helpers import name_of
from ..testcase.nodes import Node
from ..testcase.read.fixtures import fixtures_of
from ..upkeep.suite_file import OWN_FIXTURES

PER_CLASS = 2  # the search varies them, so more would add little
PER_MODULE = 30  # examples; a file's tests of normal use come first
MAX_FIXTURES = 12  # a worker runs each once as it starts
MAX_CLASSES = MAX_EXAMPLES = 200  # the latest; each worker is sent them all


class Lessons:
    def __init__(self) -> None:
        self._by_class: dict[str, list[Node]] = {}
        self._examples: list[tuple[str, Node]] = []  # with the module that each tests
        self._set_up: dict[str, dict[str, Node]] = {}  # by package and name

    def learn_set_up(self, module: str, text: str) -> None:
        """From a file that holds a model's tests. The latest fixture of each name is kept."""
        found = fixtures_of(text, OWN_FIXTURES)
        package = module.partition(".")[0]
        known = {**self._set_up.get(package, {}), **{name_of(each): each for each in found}}
        self._set_up[package] = dict(list(known.items())[-MAX_FIXTURES:])

    def set_up_for(self, module: str) -> list[Node]:
        return list(self._set_up.get(module.partition(".")[0], {}).values())

    def learn(self, module: str, drafts: Iterable[Draft]) -> None:
        """Only from tests that need nothing but real values, and in which nothing raises."""
        cases = [d.case for d in drafts if d.is_clean and d.rung == nodes.REAL and d.raises is None]
        known = dict(self._by_class)  # another thread may be reading it
        for case in cases:
            for made in _constructions(case, module.partition(".")[0]):
                others = known.pop(made.children[0].value, [])
                known[made.children[0].value] = [*dict.fromkeys([*others, made])][:PER_CLASS]
        self._by_class = dict(list(known.items())[-MAX_CLASSES:])
        examples = [*((module, case) for case in cases[:PER_MODULE]), *self._examples]
        self._examples = list(dict.fromkeys(examples))[:MAX_EXAMPLES]

    def objects_for(self, module: str) -> list[Node]:
        """A module's own classes are what its search must explore."""
        known = self._by_class.items()
        return [made for name, ways in known if not name.startswith(f"{module}:") for made in ways]

    def examples_for(self, module: str) -> list[Node]:
        """Other modules' tests, any of which may run this one's code on its way."""
        return [case for tested, case in self._examples if tested != module]


def _constructions(case: Node, package: str) -> Iterator[Node]:
    """Each call of one of the package's classes, with its variables spelled out."""
    values: dict[str, Node] = {}

    def inlined(node: Node) -> Node:
        if node.kind == nodes.VAR:
            return values.get(node.value, node)
        return nodes.with_children(node, map(inlined, node.children))

    for step in (step for step in case.parts if step.kind == nodes.LET):
        values[step.value] = inlined(step.children[0])
        for part in nodes.walk(values[step.value]):
            if part.kind == nodes.CALL and part.callee.kind == nodes.REF:
                home, _, name = part.callee.value.partition(":")
                is_class = name.rpartition(".")[2][:1].isupper()
                if (
                    is_class
                    and home.partition(".")[0] == package
                    and not nodes.uses_variables(part)
                ):
                    yield part
