"""What was learned about one callable, as data that can leave the sandbox."""

from __future__ import annotations

from typing import NamedTuple

from ...testcase.nodes import Node

RESULT, BEFORE, ARGUMENTS = "result", "before", "arguments"


class Code(NamedTuple):
    """Source in which `placeholder(i)` stands for the thing that reference i names."""

    source: str
    references: tuple[str, ...] = ()


class Property(NamedTuple):
    name: str  # completes the test's name
    check: Code  # an expression of the arguments, RESULT and, if `remembers`, BEFORE
    remembers: str = ""  # an expression that is copied into BEFORE ahead of the call
    proposed: bool = False  # by the model


class Counterexample(NamedTuple):
    claim: Property
    arguments: Node


class Domain(NamedTuple):
    """Either a strategy for each argument, or alternatives for all of them together."""

    columns: tuple[Node, ...] = ()
    rows: tuple[Node, ...] = ()
    composites: tuple[tuple[tuple[str, Node], ...], ...] = ()  # assignments, in order


class Plan(NamedTuple):
    name: str  # qualified
    variables: tuple[str, ...]
    call: Code
    valid: Domain
    invalid: Domain | None
    examples: tuple[Node, ...]  # TUPLEs of arguments that the callable accepts
    results: tuple[Node | None, ...]  # of those, where a test can spell them
    viewed: tuple[str, ...]  # the attributes that stand for a result which is an object
    refused: tuple[tuple[Node, str], ...]  # and those on which it raises, each with its error
    errors: tuple[str, ...]  # references
    properties: tuple[Property, ...]
    counterexamples: tuple[Counterexample, ...]
    accepted: float  # the share of draws from `valid` that returned
    untestable: str  # why random calls must not run outside the sandbox, or ""
