"""Brings an object into a state as its users would: by its constructor and its public methods."""

from __future__ import annotations

import dis
from collections.abc import Iterator
from functools import cache
from types import FunctionType

from ...subject.references import is_private
from ...subject.signatures import Signature, functions_behind
from ...testcase import nodes
from ...testcase.nodes import Node, call, let
from ..sites import ObjectSite, conforms
from . import steps
from .values import Values

MAX_CALL_DEPTH = 3  # from a public method to the helper that writes the field
# How much more likely than one that only mentions the field, which may append to it or read it.
ASSIGNING, NAMED_AFTER = 6, 4


def with_state(values: Values, case: Node, made: ObjectSite, name: str, value: Node) -> Node | None:
    """The case with one attempt at giving the object's field that value."""
    rng, word = values.rng, name.lstrip("_")
    signature = values.catalogue.signature_of(made.cls)
    methods = writers_of(made.cls, name)
    takes_it = signature.named(word) and made.node.kind == nodes.CALL
    if takes_it and (not methods or rng.random() < 0.7):
        return nodes.replace(case, made.path, passing(made.node, signature, word, value))
    if not methods:
        return None
    method = rng.choices(list(methods), list(methods.values()))[0]
    signature = values.catalogue.method_signature(made.cls, method)
    case, variable, index = _named(case, made)
    if variable is None:
        return None
    calls = []
    for _ in range(rng.choice((1, 1, 1, 2))):
        action = call(nodes.attr(nodes.var(variable), method), *values.arguments(signature))
        calls.append(let(None, _carrying(values, action, signature, word, value)))
    return nodes.case([*case.parts[: index + 1], *calls, *case.parts[index + 1 :]])


def passing(made: Node, signature: Signature, name: str, value: Node) -> Node:
    """The call with the value for one of its parameters, if the annotation allows it."""
    declared = signature.named(name)
    if declared is None or not conforms(value, declared.hint):
        return made
    given = [child for child in made.children if child.kind != nodes.KEYWORD]
    index = signature.positional.index(declared) + 1 if declared in signature.positional else 0
    if 0 < index < len(given):
        return nodes.replace(made, (index,), value)
    others = (child for child in made.children if child[:2] != (nodes.KEYWORD, name))
    return nodes.with_children(made, (*others, nodes.keyword(name, value)))


@cache
def writers_of(cls: type, name: str) -> dict[str, int]:
    """The public methods that may change the field, each with how likely that is."""
    methods = dict(_methods(cls))
    weights = {}
    for method, function in methods.items():
        if name in function.__code__.co_names:
            uses = (each for each in dis.get_instructions(function) if each.argval == name)
            weights[method] = ASSIGNING if any(u.opname == "STORE_ATTR" for u in uses) else 1
    weights.pop("__init__", None)
    for _ in range(MAX_CALL_DEPTH):
        for method, function in methods.items():
            if called := [weights[each] for each in function.__code__.co_names if each in weights]:
                weights.setdefault(method, max(called))
    stem = name.strip("_").rstrip("s")
    return {
        method: weight * (NAMED_AFTER if stem in method and not method.startswith("get") else 1)
        for method, weight in weights.items()
        if not is_private(method) and (method[0] != "_" or method in ("__setitem__", "__enter__"))
    }


def _methods(cls: type) -> Iterator[tuple[str, FunctionType]]:
    for base in reversed(cls.__mro__[:-1]):
        for name, member in vars(base).items():
            if not isinstance(member, property | staticmethod | classmethod | type):
                functions = list(functions_behind(member)) if callable(member) else []
                yield from ((name, function) for function in functions[-1:])


def _carrying(values: Values, action: Node, signature: Signature, word: str, value: Node) -> Node:
    """Most often the method gets the wanted value, or one member of it."""
    rng = values.rng
    if not signature.positional or nodes.uses_variables(value) or rng.random() < 0.25:
        return action
    if value.kind == nodes.DICT and value.children and len(signature.positional) > 1:
        for parameter, part in zip(
            signature.positional, rng.choice(value.children).children, strict=False
        ):
            action = passing(action, signature, parameter.name, part)
        return action
    if value.kind in nodes.SEQUENCES and value.children and rng.random() < 0.7:
        value = rng.choice(value.children)
    parameter = signature.named(word) or rng.choice(signature.positional[:2])
    return passing(action, signature, parameter.name, value)


def _named(case: Node, made: ObjectSite) -> tuple[Node, str | None, int]:
    """The case with the object in a variable, that variable, and the step that binds it."""
    index, part = made.path[0], case.parts[made.path[0]]
    if part.kind in nodes.GIVENS:
        return case, None, index
    if len(made.path) == 2 and part.kind == nodes.LET and part.value:
        return case, part.value, index
    variable = steps.variable_for(made.cls.__name__, steps.bound_names(case))
    parts = list(nodes.replace(case, made.path, nodes.var(variable)).children)
    parts.insert(index, let(variable, made.node))
    return nodes.case(parts), variable, index
