"""Lifts each call of the project out of somebody's code, with just the steps that it needs."""

from __future__ import annotations

import sys
from collections.abc import Collection, Iterator
from types import ModuleType

from ..testcase import nodes
from ..testcase.nodes import Node
from .catalogue import Catalogue
from .references import is_private, is_standard, last_name, member_of

MAX_STEPS = 7  # a longer example is a tour, and not a test
MAX_SIZE = 150  # nodes
MAX_TEXT = 2000

# Of the standard library, an example may use only what makes values.
_VALUE_MODULES = frozenset(
    "builtins collections datetime decimal fractions io json math operator pathlib re string"
    " textwrap uuid zoneinfo".split()
)
_RUNS_CODE = frozenset(
    "__import__ breakpoint compile eval exec exit help input quit setattr".split()
)
_FOREIGN = frozenset({nodes.VERBATIM, nodes.STANDIN, nodes.STUB, nodes.SUBCLASS, nodes.TWEAK})


class _Unfit(Exception):
    """It needs something that an example may not use."""


class Lifter:
    def __init__(self, catalogue: Catalogue, names: Collection[str]) -> None:
        """`names` are those of the functions, classes and methods whose calls are wanted."""
        self._names = names
        self._references: dict[int, str] = {}
        for routine in (*catalogue.entrances, *catalogue.routines):
            module, _, path = routine.reference.partition(":")
            head = path.partition(".")[0]
            self._references[id(vars(sys.modules[module]).get(head))] = f"{module}:{head}"

    def calls_in(self, case: Node) -> Iterator[tuple[str, Node]]:
        """The name of what is called, and a case that ends in that call."""
        givens = [p for p in case.parts if p.kind in nodes.GIVENS - {nodes.PATCH, nodes.PIN}]
        before: list[Node] = []
        constants: dict[str, Node] = {}
        for step in (part for part in case.parts if part.kind not in nodes.GIVENS):
            try:
                step = self._plain(step, constants)
            except _Unfit:
                # What it bound or changed is now unknown.
                lost = {step.value, _changed(step)} - {None}
                before = [each for each in before if each.value not in lost]
                constants.pop(step.value, None)
                continue
            constants.pop(step.value, None)
            if step.kind == nodes.LET and step.value and step.children[0].kind == nodes.CONST:
                constants[step.value] = step.children[0]
                continue
            for name, last in self._uses(step):
                if (needed := _needed(before, last)) is not None and len(needed) < MAX_STEPS:
                    lifted = nodes.case([*givens, *needed, last])
                    if sum(1 for _ in nodes.walk(lifted)) <= MAX_SIZE:
                        yield name, lifted
            before.append(step)

    def _uses(self, step: Node) -> Iterator[tuple[str, Node]]:
        callees = {id(part.children[0]) for part in nodes.walk(step) if part.kind == nodes.CALL}
        is_named = False
        for part in nodes.walk(step):
            named = part.children[0] if part.kind == nodes.CALL else part
            is_read = part.kind == nodes.ATTR and id(part) not in callees
            if (is_read or part.kind == nodes.CALL) and named.kind in (nodes.REF, nodes.ATTR):
                if (name := last_name(named.value)) in self._names:
                    is_named = True
                    yield name, nodes.let(None, part)
        if not is_named and not step.value and nodes.uses_variables(step):
            yield "", step

    def _plain(self, node: Node, constants: dict[str, Node]) -> Node:
        """With constants in place of their names, and the project's things by their usual names."""
        kind, value, children = node
        if kind in _FOREIGN or (kind == nodes.ATTR and is_private(value)):
            raise _Unfit
        if kind == nodes.CONST and type(value) in (str, bytes) and len(value) > MAX_TEXT:
            raise _Unfit
        if kind == nodes.VAR:
            return constants.get(value, node)
        if kind == nodes.REF:
            return self._reference(value)
        node = nodes.with_children(node, [self._plain(child, constants) for child in children])
        owner = node.children[0] if kind == nodes.ATTR else nodes.NONE
        if owner.kind == nodes.REF and owner.value.endswith(":"):
            return self._reference(member_of(owner, value).value)
        return node

    def _reference(self, reference: str) -> Node:
        module, _, dotted = reference.partition(":")
        path = dotted.split(".") if dotted else []
        if any(map(is_private, path)):
            raise _Unfit
        found: object = sys.modules.get(module)
        head = ""
        while isinstance(found, ModuleType) and path:
            module, head = found.__name__, path.pop(0)
            found = vars(found).get(head)
        if found is not None and id(found) in self._references:
            return Node(nodes.REF, ".".join([self._references[id(found)], *path]))
        if isinstance(found, ModuleType):
            module, head = found.__name__, ""
        if is_standard(module):
            if module.partition(".")[0] not in _VALUE_MODULES or head in _RUNS_CODE:
                raise _Unfit
        elif found is None or module.startswith(("pytest", "_pytest", "mock")):
            raise _Unfit
        return (
            nodes.ref(module, ".".join([head, *path]))
            if head or found
            else Node(nodes.REF, reference)
        )


def _needed(before: list[Node], last: Node) -> list[Node] | None:
    """The steps that make or change what `last` uses; None if one of those could not be read."""
    wanted, kept = _variables(last), []
    for step in reversed(before):
        binds = step.kind == nodes.LET and step.value in wanted
        if binds or (not step.value and _changed(step) in wanted):
            wanted = (wanted - {step.value}) | _variables(step)
            kept.append(step)
    return None if wanted else kept[::-1]


def _variables(node: Node) -> set[str]:
    return {part.value for part in nodes.walk(node) if part.kind == nodes.VAR}


def _changed(step: Node) -> str | None:
    """The variable whose method the step calls, or whose part it sets."""
    node = step.expression if step.children else step
    if step.kind == nodes.LET and node.kind != nodes.CALL:
        return None
    while node.kind in (nodes.CALL, nodes.ATTR, nodes.OPERATOR):
        node = node.children[0]
    return node.value if node.kind == nodes.VAR else None
