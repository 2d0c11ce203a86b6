"""Turns a reply of any style into test cases and values."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import NamedTuple

from ..llm_client.client import without_thinking
from ..llm_client.styles import STYLES
from ..testcase import nodes
from ..testcase.nodes import Node
from ..testcase.read.parser import parse_expression, parse_tests
from . import inputs
from .outline import FUNCTION, Definition

# A bare value could belong in any string of the closest test; the pool takes it to the others.
MOST_PLACES = 4
# A reply that repeats itself, as small models do, must not flood the population.
MOST_CASES = 100


class Salvaged(NamedTuple):
    cases: list[Node]
    literals: list[Node]
    problem: str  # why there is no case, or ""
    expected: list[tuple[tuple[Node, Node], ...]]  # for each case, what the reply asserts of it


class Salvager:
    def __init__(self, module: str, names: Collection[str]) -> None:
        self._module = module
        self._names = frozenset(names)

    def salvage(
        self, text: str, style: str, function: Definition | None, closest: Node | None, header: str
    ) -> Salvaged:
        """A model often answers in another style than was asked for, so each reading is tried."""
        parsed = parse_tests(text, self._module, self._names, header=header)
        cases, literals = list(parsed.cases), list(parsed.literals)
        answer = without_thinking(text)
        if function and style in STYLES and STYLES[style].wants_arguments:
            cases += self._regrafted(cases, function, closest)
        if not header and not any(map(self._uses_module, cases)):
            values = [nodes.const(value) for value in inputs.bare_values(answer)]
            literals += values
            if function and (made := list(self._from_inputs(answer, values, function, closest))):
                cases = made
        distinct: dict[str, Node] = {}
        for case in cases:
            distinct.setdefault(repr(case), case)  # by repr, as 1 == True
        cases = list(distinct.values())[:MOST_CASES]
        # By identity: a case that was grafted is not the one that the model made a claim about.
        expected = [
            tuple((at, value) for i, at, value in parsed.expectations if parsed.cases[i] is case)
            for case in cases
        ]
        return Salvaged(cases, literals, "" if cases else str(parsed.error or ""), expected)

    def _uses_module(self, case: Node) -> bool:
        return any(
            part.kind == nodes.REF and part.value.startswith(f"{self._module}:")
            for part in nodes.walk(case)
        )

    def _regrafted(
        self, cases: list[Node], function: Definition, closest: Node | None
    ) -> list[Node]:
        """The closest test has the set-up that a lone call lacks."""
        calls = [found[1] for case in cases if (found := _last_call(case, function))]
        made = (_grafted(closest, function, call.arguments) for call in calls if closest)
        return [case for case in made if case]

    def _from_inputs(
        self, answer: str, values: list[Node], function: Definition, closest: Node | None
    ) -> Iterator[Node]:
        spelled = [
            *_calls_of(answer, function),
            *inputs.listed_arguments(answer, function.parameters),
        ]
        if rest := inputs.rest_of_call(answer):
            spelled.append(rest)
        for arguments in [*filter(None, map(self._arguments, spelled)), *((v,) for v in values)]:
            grafted = closest and _grafted(closest, function, arguments)
            yield grafted or self._lone_call(function, arguments)
        if closest:
            strings = [
                path
                for path, part in nodes.walk_paths(closest)
                if part.kind == nodes.CONST and isinstance(part.value, str)
            ]
            for value in values:
                yield from (nodes.replace(closest, path, value) for path in strings[-MOST_PLACES:])

    def _arguments(self, source: str) -> tuple[Node, ...]:
        call = inputs.call_with(source)
        parsed = call and parse_expression(call, self._module, self._names | {inputs.CALLEE})
        return parsed.arguments if parsed and parsed.kind == nodes.CALL else ()

    def _lone_call(self, function: Definition, arguments: tuple[Node, ...]) -> Node:
        steps = []
        if function.kind == FUNCTION:
            callee = nodes.ref(self._module, function.name)
        elif function.short_name == "__init__":
            callee = nodes.ref(self._module, function.owner)
        else:
            steps.append(nodes.let("subject", nodes.call(nodes.ref(self._module, function.owner))))
            callee = nodes.attr(nodes.var("subject"), function.short_name)
        return nodes.case([*steps, nodes.let("result", nodes.call(callee, *arguments))])


def called_as(function: Definition) -> str:
    name = function.owner if function.short_name == "__init__" else function.name
    return name.rpartition(".")[2]


def focused(closest: Node | None, function: Definition | None) -> Node | None:
    """The closest test without the stray calls that mutation has left in it.

    One of them may have set up the module's state, so this is for showing and not for running.
    """
    if closest is None or function is None or not _last_call(closest, function):
        return closest
    used = {part.value for part in nodes.walk(closest) if part.kind == nodes.VAR}

    def matters(step: Node) -> bool:
        if step.kind != nodes.LET or step.value in used or nodes.uses_variables(step):
            return True
        return bool(_last_call(step, function))

    return nodes.with_children(closest, filter(matters, closest.children))


def takes_literals(function: Definition | None, closest: Node | None) -> bool:
    """Whether arguments alone, with no set-up from the model, could make a test."""
    if function is None or not function.parameters:
        return False
    found = closest and _last_call(closest, function)
    if not found:
        return function.kind == FUNCTION and closest is None
    return any(part.kind == nodes.CONST for part in nodes.walk(found[1]))


def _calls_of(answer: str, function: Definition) -> Iterator[str]:
    """Arguments of calls inside prose, or of a method named without its object."""
    for after in answer.split(f"{called_as(function)}(")[1 : inputs.MOST_VALUES + 1]:
        if rest := inputs.rest_of_call(after):
            yield rest


def _last_call(case: Node, function: Definition) -> tuple[nodes.Path, Node] | None:
    name = called_as(function)
    found = None
    for path, part in nodes.walk_paths(case):
        if part.kind == nodes.CALL and part.callee.kind in (nodes.REF, nodes.ATTR):
            callee = part.callee.value.replace(":", ".")
            found = (path, part) if callee.rpartition(".")[2] == name else found
    return found


def _grafted(closest: Node, function: Definition, arguments: tuple[Node, ...]) -> Node | None:
    """The closest test with these arguments in its call; it keeps those that are not given."""
    found = _last_call(closest, function)
    if not found or any(map(nodes.uses_variables, arguments)):
        return None
    path, call = found
    positional, named = _split(arguments)
    old_positional, old_named = _split(call.arguments)
    parameters = function.parameters
    for index in range(len(positional), len(old_positional)):
        name = parameters[index] if index < len(parameters) else ""
        positional.append(named.pop(name, old_positional[index]))
    taken = parameters[: len(positional)]
    keywords = [nodes.keyword(k, v) for k, v in {**old_named, **named}.items() if k not in taken]
    return nodes.replace(closest, path, nodes.call(call.callee, *positional, *keywords))


def _split(arguments: tuple[Node, ...]) -> tuple[list[Node], dict[str, Node]]:
    return (
        [each for each in arguments if each.kind != nodes.KEYWORD],
        {each.value: each.children[0] for each in arguments if each.kind == nodes.KEYWORD},
    )
