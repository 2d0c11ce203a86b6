"""What the user of an object would ask of it, beyond its attributes."""

from __future__ import annotations

import ast
import inspect
import io
import re
import sys
from collections.abc import (
    Callable,
    Collection,
    ItemsView,
    Iterable,
    Iterator,
    KeysView,
    Mapping,
    MappingView,
    Set,
    ValuesView,
)
from functools import partial
from itertools import islice
from types import FunctionType
from typing import Any

from ...execution.outcome import Abandoned
from ...instrument.recorder import OutOfFuel
from ...subject.references import MAX_ELEMENTS, is_standard
from ...testcase import nodes
from ...testcase.nodes import Node, call, const, ref
from .scene import Scene, builtin

# An expression, and how to get its value.
Question = tuple[Node, Callable[[], object]]

_STANDARD_READERS = {
    re.Match: ("group", "groups"),
    io.StringIO: ("getvalue",),
    io.BytesIO: ("getvalue",),
}


def answers(questions: Iterable[Question]) -> Iterator[tuple[Node, object]]:
    """Of those that have one. A lazy answer is listed."""
    for node, ask in questions:
        try:
            answer = ask()
            if isinstance(answer, (Iterator, KeysView, ValuesView, ItemsView)):
                node, answer = builtin("list", node), _listed(answer)
        except (Abandoned, OutOfFuel):
            raise
        except BaseException:  # a future gives back whatever it was failed or cancelled with
            continue
        yield node, answer


def as_a_whole(scene: Scene, where: Node, value: object) -> Iterator[Question]:
    """Its text, and its contents."""
    cls = type(value)
    is_own = scene.catalogue.project.has_module(str(cls.__module__))
    readers = scene.readers.of(cls) if is_own else {}
    has_text = cls.__str__ is not object.__str__ and not isinstance(value, (bytes, str, int, float))
    if "__str__" in readers or (has_text and (not is_own or isinstance(value, BaseException))):
        yield builtin("str", where), partial(str, value)
    is_container = isinstance(value, Collection) and is_standard(str(cls.__module__))
    if isinstance(value, (str, bytes, bytearray, list, tuple, set, frozenset, dict, Iterator)):
        return
    if isinstance(value, Mapping):
        yield builtin("dict", where), partial(dict, value)
    elif (isinstance(value, Set) and not isinstance(value, MappingView)) or (
        "__iter__" in readers and _gives_a_set(value)
    ):
        yield builtin("set", where), partial(set, value)
    elif isinstance(value, Iterable) and (is_container or "__iter__" in readers):
        yield builtin("list", where), partial(_listed, value)
    elif "__len__" in readers:
        yield builtin("len", where), partial(readers["__len__"], value)
    yield from _of_standard_object(where, value)


def _gives_a_set(value: Any) -> bool:
    """Then its order may be that set's, which changes from one process to the next."""
    slots = (name for base in type(value).__mro__ for name in vars(base).get("__slots__", ()))
    held = (getattr(value, name, None) for name in (*getattr(value, "__dict__", ()), *slots))
    return any(isinstance(each, (set, frozenset)) and [*each] == _listed(value) for each in held)


def _of_standard_object(where: Node, value: object) -> Iterator[Question]:
    for name in _STANDARD_READERS.get(type(value), ()):
        yield _calling(where, value, name)
    if isinstance(value, re.Pattern):
        yield nodes.attr(where, "pattern"), lambda: value.pattern
    if isinstance(value, ast.AST):
        yield call(ref("ast", "unparse"), where), partial(ast.unparse, value)
    homes = filter(None, map(sys.modules.get, ("concurrent.futures", "asyncio")))
    if any(isinstance(value, home.Future) for home in homes):
        is_done = _calling(where, value, "done")
        yield _calling(where, value, "result") if is_done[1]() else is_done


def by_methods(scene: Scene, where: Node, value: object) -> Iterator[Question]:
    """Its public methods that take no argument and change nothing."""
    if scene.catalogue.project.has_module(str(type(value).__module__)):
        for name, method in scene.readers.of(type(value)).items():
            if name[0] != "_" and required_arguments(method) == 1:
                yield _calling(where, value, name)


def by_repr(scene: Scene, where: Node, value: object) -> Iterator[Question]:
    if scene.catalogue.project.has_module(str(type(value).__module__)):
        if "__repr__" in scene.readers.of(type(value)):
            yield builtin("repr", where), partial(repr, value)


def required_arguments(function: FunctionType) -> int:
    code = function.__code__
    keywords = code.co_kwonlyargcount - len(function.__kwdefaults__ or ())
    if keywords or code.co_flags & inspect.CO_COROUTINE:
        return -1
    return code.co_argcount - len(function.__defaults__ or ())


def asking(callee: Node, function: Callable[..., object], *arguments: object) -> Question:
    return call(callee, *map(const, arguments)), partial(function, *arguments)


def _calling(where: Node, value: object, name: str) -> Question:
    return call(nodes.attr(where, name)), lambda: getattr(value, name)()


def _listed(items: Iterable[object]) -> list[object]:
    listed = list(islice(items, MAX_ELEMENTS + 1))
    if len(listed) > MAX_ELEMENTS:
        raise OverflowError("it may never end")
    return listed
