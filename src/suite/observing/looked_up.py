"""Checks that look up what the last step stored, in an object or in the module."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from functools import partial
from types import FunctionType, ModuleType

from ...search.sites import conforms
from ...subject.references import is_name
from ...subject.signatures import Signature
from ...testcase import nodes
from ...testcase.nodes import Node, const, ref
from ..callees import callee_of
from .questions import Question, answers, asking, required_arguments
from .scene import Scene, operation
from .values import Describer, Place

MAX_KEYS = 2  # a key comes before the value that is stored under it


def observe(scene: Scene) -> None:
    if scene.variables.get(scene.result or "") is not None and scene.found:
        return  # it is no procedure, and has an answer to check
    step = scene.whole.children[-1]
    given = (p.value for p in nodes.walk(step) if p.kind == nodes.CONST)
    keys = list(dict.fromkeys(value for value in given if type(value) in (str, int)))[:MAX_KEYS]
    describer = Describer(scene, is_result=False)
    for node, answer in answers([*_of_objects(scene, keys), *_of_module(scene, keys)]):
        describer.value(Place(node, depth=1), answer)


def _of_objects(scene: Scene, keys: list[object]) -> Iterator[Question]:
    for variable, value in scene.variables.items():
        cls, where = type(value), nodes.var(variable)
        if variable == scene.result or not scene.catalogue.project.has_module(str(cls.__module__)):
            continue
        for name, method in scene.readers.of(cls).items():
            if required_arguments(method) != 2:
                continue
            for key in _fitting(keys, scene.catalogue.method_signature(cls, name)):
                if name == "__getitem__":
                    yield operation(where, "[]", const(key)), partial(method, value, key)
                elif name == "__contains__":
                    yield operation(const(key), "in", where), partial(operator.contains, value, key)
                elif name[0] != "_":
                    yield asking(nodes.attr(where, name), partial(method, value), key)


def _of_module(scene: Scene, keys: list[object]) -> Iterator[Question]:
    """Its public readers and variables, if they concern data that the step's code mentions."""
    subject = scene.catalogue.subject
    members = vars(subject.module)
    mentioned = scene.readers.names(callee_of(scene.whole, scene.run.variables))
    data = {name for name in mentioned & members.keys() if _is_data(members[name])}
    for name, function in scene.readers.of(subject.module).items() if data else ():
        if name[0] != "_" and data & scene.readers.names(function):
            yield from _calls(scene, ref(subject.name, name), function, keys)
    for name in sorted(data):
        if is_name(name) and name[0] != "_":
            yield nodes.attr(ref(subject.name), name), partial(members.get, name)


def _calls(
    scene: Scene, callee: Node, function: FunctionType, keys: list[object]
) -> list[Question]:
    count = required_arguments(function)
    if count == 1:
        fitting = _fitting(keys, scene.catalogue.signature(callee.value))
        return [asking(callee, function, key) for key in fitting]
    return [] if count else [asking(callee, function)]


def _fitting(keys: list[object], signature: Signature) -> list[object]:
    hint = signature.positional[0].hint if signature.positional else None
    return [key for key in keys if conforms(const(key), hint)]


def _is_data(value: object) -> bool:
    is_logger = type(value).__module__ == "logging"
    return not (callable(value) or type(value) is ModuleType or is_logger)
