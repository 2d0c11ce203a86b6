"""Builds the steps that exercise a routine, and whole cases out of them."""

from __future__ import annotations

import builtins
import enum
from types import FunctionType, MethodType

from ...execution import spies
from ...execution.outcome import Run
from ...subject import catalogue as forms
from ...subject.catalogue import Routine
from ...subject.references import is_name, is_private, last_name
from ...testcase import nodes
from ...testcase.nodes import Node, call, let, ref
from ..adapters.frameworks import frameworks
from ..observed.calls import objects_within
from ..sites import SPECIAL_METHODS, View, class_of, making
from ..words import snake_case
from . import recipes
from .values import Values

_OPERATORS = {method: symbol for symbol, method in SPECIAL_METHODS.items()}
_BUILTINS = frozenset("len str repr bool hash int float abs bytes next dir round".split())
_DRIVEN = {
    "__iter__": "iterate", "__enter__": "enter", "__exit__": "enter", "__await__": "await",
    "__aiter__": "async iterate", "__anext__": "async iterate", "__aenter__": "async enter",
    "__aexit__": "async enter",
}  # fmt: skip


def new_case(values: Values, routine: Routine) -> Node:
    libraries = frameworks(values.catalogue)
    entry = libraries.entry(values, routine)
    case = nodes.case(entry) if entry else _direct(values, routine)
    return libraries.set_up(values, routine.scope, case)


def _direct(values: Values, routine: Routine) -> Node:
    if routine.form == forms.FUNCTION:
        return nodes.case([action(values, routine, None)])
    assert routine.owner is not None
    made = construction(values, routine)
    if routine.form == forms.CONSTRUCTOR:
        return nodes.case([let(None, made)])
    name = variable_for((class_of(made) or routine.owner).__name__, set())
    return nodes.case([let(name, made), action(values, routine, nodes.var(name))])


def construction(values: Values, routine: Routine) -> Node:
    cls = routine.owner
    assert cls is not None
    if issubclass(cls, enum.Enum):
        return values.of_class(cls)
    if values.catalogue.reference(cls) is None:  # the module holds an instance under its name
        return Node(nodes.REF, routine.reference)
    if issubclass(cls, type) and values.rng.random() < 0.8:
        return call(Node(nodes.REF, routine.reference), *map(values.literal, ("Made", (), {})))
    if routine.form == forms.CONSTRUCTOR and not getattr(cls, "__abstractmethods__", ()):
        return call(Node(nodes.REF, routine.reference), *values.arguments(routine.signature))
    return values.instance(cls, exact=True)


def action(values: Values, routine: Routine, receiver: Node | None) -> Node:
    """One step that runs the routine, on `receiver` if it is a method."""
    entry = frameworks(values.catalogue).entry(values, routine)
    if entry and all(part.kind in nodes.GIVENS for part in entry[:-1]):
        return entry[-1]
    if routine.form == forms.CONSTRUCTOR:
        return let(None, construction(values, routine))
    if receiver is None or routine.form == forms.FUNCTION:
        return let(None, call(Node(nodes.REF, routine.reference), *_arguments(values, routine)))
    member = nodes.attr(receiver, routine.name)
    if routine.form == forms.GETTER:
        return let(None, member)
    if routine.form == forms.DELETER:
        return Node(nodes.DELETE, None, (member,))
    arguments = _arguments(values, routine)
    if routine.form == forms.SETTER:
        return Node(nodes.ASSIGN, None, (member, *arguments, values.token())[:2])
    if routine.name.startswith("__") and all(part.kind != nodes.KEYWORD for part in arguments):
        if special := _special(values, routine.name, receiver, arguments):
            return special
    if routine.name in getattr(routine.owner, "__abstractmethods__", ()):
        member = Node(nodes.REF, f"{routine.reference}.{routine.name}")
        return let(None, call(member, receiver, *arguments))
    return let(None, call(member, *arguments))


def _arguments(values: Values, routine: Routine) -> list[Node]:
    arguments = values.arguments(routine.signature)
    if routine.name.startswith("visit_") and arguments:
        cls = recipes.syntax_class(routine.name[6:], vars(values.catalogue.subject.module))
        if cls and (node := recipes.make(cls, values.rng)):
            arguments[0] = node
    return arguments


def _special(values: Values, name: str, receiver: Node, arguments: list[Node]) -> Node | None:
    """A special method, written the way that people use it."""
    if name in _DRIVEN and (name not in ("__exit__", "__aexit__") or values.rng.random() < 0.5):
        return let(None, Node(nodes.DRIVE, _DRIVEN[name], (receiver,)))
    if arguments and name != "__getitem__" and name in _OPERATORS and values.rng.random() < 0.25:
        return None  # only a direct call can show that it returns NotImplemented
    if name in _OPERATORS and len(arguments) == (_OPERATORS[name].isalpha() is False):
        if arguments and name != "__getitem__" and values.rng.random() < 0.2:
            arguments = [receiver]
        return let(None, Node(nodes.OPERATOR, _OPERATORS[name], (receiver, *arguments)))
    if name == "__contains__" and len(arguments) == 1:
        return let(None, Node(nodes.OPERATOR, "in", (*arguments, receiver)))
    if name.strip("_") in _BUILTINS and not arguments:
        return let(None, call(ref("builtins", name.strip("_")), receiver))
    if name in ("__setitem__", "__delitem__") and len(arguments) == 1 + (name == "__setitem__"):
        place = Node(nodes.OPERATOR, "[]", (receiver, arguments[0]))
        return Node(nodes.ASSIGN if arguments[1:] else nodes.DELETE, None, (place, *arguments[1:]))
    if name in ("__getattr__", "__getattribute__", "__setattr__", "__delattr__"):
        return let(None, call(ref("builtins", name[2:9]), receiver, *arguments))
    return let(None, call(receiver, *arguments)) if name == "__call__" else None


def is_one_call(case: Node, routines: list[Routine]) -> bool:
    """Whether the case does nothing but call one of them, on a plainly made object if need be."""
    *before, last = [part for part in case.parts if part.kind not in nodes.GIVENS]
    names = {name for t in routines for name in (t.name, last_name(t.reference))}
    called = (part.value for part in nodes.walk(last) if part.kind in (nodes.REF, nodes.ATTR))
    is_made = all(step.value and step.children[0].kind == nodes.CALL for step in before)
    return len(before) <= 1 and is_made and last_name(next(called, "")) in names


def variable_for(class_name: str, taken: set[str]) -> str:
    words = snake_case(class_name).split("_")
    name = "_".join(words[-2:])
    if not is_name(name) or name in vars(builtins):
        name = f"a_{name}" if name else "subject"
    while name in taken:
        name = f"other_{name}"
    return name


def bound_names(case: Node) -> set[str]:
    return {part.value for part in case.parts if part.kind == nodes.LET and part.value}


def receiver_for(view: View, routine: Routine) -> Node | None:
    for name, cls in view.classes.items():
        if routine.owner in cls.__mro__:
            return nodes.var(name)
    return None


def follow_up(values: Values, case: Node, result: object) -> Node | None:
    """Use what the last step returned: call a closure, or a method of a returned object."""
    *parts, last = case.parts
    if last.kind != nodes.LET:
        return None
    catalogue, rng, cls = values.catalogue, values.rng, type(result)
    if cls in (spies.SpyStr, spies.SpyList, spies.SpyDict):  # one of the case's own values
        return None
    is_function = cls in (FunctionType, MethodType) or issubclass(cls, type)
    name = last.value or variable_for(
        "function" if is_function else cls.__name__, bound_names(case)
    )
    receiver = nodes.var(name)
    own = [t for t in catalogue.routines if t.owner in cls.__mro__ and t.form != forms.CONSTRUCTOR]
    held = [
        (attribute, member)
        for attribute, member in getattr(result, "__dict__", {}).items()
        if type(member) is FunctionType and member.__code__.co_filename == catalogue.subject.path
    ]
    if held and not is_function and rng.random() < 0.6:
        attribute, member = rng.choice(held)
        arguments = values.arguments(catalogue.signature_of(member))
        step = let(None, call(nodes.attr(receiver, attribute), *arguments))
    elif is_function or (callable(result) and not own):
        step = let(None, call(receiver, *values.arguments(catalogue.signature_of(result))))
    elif own:
        step = action(values, rng.choice(own), receiver)
    elif cls.__module__ == catalogue.subject.name:
        methods = [n for n, m in vars(cls).items() if type(m) is FunctionType and not is_private(n)]
        if not methods:
            return None
        method = rng.choice(methods)
        arguments = values.arguments(catalogue.signature_of(getattr(result, method)))
        step = let(None, call(nodes.attr(receiver, method), *arguments))
    elif inside := list(objects_within(catalogue, result, last.expression)):
        cls, made = rng.choice(inside)
        catalogue.products[making(made)] = cls
        name = variable_for(cls.__name__, bound_names(case))
        own = [t for t in catalogue.routines if t.owner in cls.__mro__ and not t.private]
        step = action(values, rng.choice(own), nodes.var(name))
        return nodes.case([*parts, let(name, made), step])
    else:
        return None
    return nodes.case([*parts, let(name, last.expression), step])


def learn_objects(values: Values, case: Node, run: Run) -> None:
    """Objects that one call has made can from now on be made that way."""
    catalogue, last = values.catalogue, case.last_step
    if len(case.parts) == 1 and last.kind == nodes.LET and run.error is None:
        for cls, made in objects_within(catalogue, run.results.get(0), last.expression):
            catalogue.products[making(made)] = cls
            for base in cls.__mro__:
                if catalogue.project.has_module(str(base.__module__)):
                    values.suggest_object(base, made)
