"""Functions that `functools.singledispatch` chooses among, which are called by one name."""

from __future__ import annotations

import ast
from functools import singledispatchmethod
from types import FunctionType
from typing import NamedTuple

from .evidence import Function


class Overload(NamedTuple):
    name: str  # that callers use
    function: FunctionType
    cls: type  # of the argument that selects it


def overload_of(namespace: object, definition: Function) -> Overload | None:
    """`namespace` is the module or class in which the definition stands."""
    names = [definition.name]
    for decorator in definition.decorator_list:
        match getattr(decorator, "func", decorator):
            case ast.Attribute(ast.Name(name), "register"):
                names.insert(0, name)
    member = vars(namespace).get(names[0])
    if isinstance(member, singledispatchmethod):
        member = member.dispatcher
    registry = vars(member).get("registry", {}) if type(member) is FunctionType else {}
    first = min(part.lineno for part in (definition, *definition.decorator_list))
    for cls, function in registry.items() if hasattr(member, "dispatch") else ():
        if type(function) is FunctionType and function.__code__.co_firstlineno == first:
            return Overload(names[0], function, cls)
    return None
