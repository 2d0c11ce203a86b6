"""The tests of a module in which no call is worth one: of the public values that it defines."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Collection, Iterator, Mapping
from enum import EnumMeta
from itertools import islice

from ...subject.loaded import Subject
from ...subject.project import Project
from ...subject.references import fields_of, is_name, is_standard, literal, reference_to
from ...testcase import nodes
from ...testcase.draft import Draft
from ...testcase.nodes import Node
from ..naming import phrases
from ..observing.scene import builtin, operation

MAX_CHECKS = 8  # in one test
MAX_FIELDS = 3  # of one object
MAX_SPELLING = 900  # characters of a value's nodes: about two lines of source


def constant_tests(subject: Subject, unsteady: Collection[str]) -> list[Draft]:
    """None, if it defines nothing that its users could rely on."""
    if subject.name == os.environ.get("DJANGO_SETTINGS_MODULE"):
        return []  # settings are there to be changed
    project = Project(subject)
    members, module = vars(subject.module), nodes.ref(subject.name)
    names = [n for n in _assigned(subject.tree) if n in members and n not in unsteady]
    names = [n for n in names if not _is_librarys(members[n], project)]
    checks = {"constants": [c for n in names for c in _of_value(nodes.attr(module, n), members[n])]}
    for name, cls in members.items():
        if isinstance(cls, type) and cls.__module__ == subject.name and _is_public(name):
            where = nodes.ref(subject.name, name)
            if issubclass(cls, BaseException):
                checks.setdefault("errors are caught by their bases", []).extend(_bases(where, cls))
            elif all(is_standard(m) or project.has_module(m) for m in _homes_of(cls)):
                kind = "members" if isinstance(cls, EnumMeta) else "class attributes"
                checks[f"{name} {kind}"] = list(_of_class(where, cls, unsteady))
    if not any(checks.values()) and "__all__" in members:
        checks["exported names"] = list(
            _of_value(nodes.attr(module, "__all__"), members["__all__"])
        )
    return [
        Draft(name, nodes.case(()), tuple(found[:MAX_CHECKS]), mentions=())
        for said, found in checks.items()
        if found and (name := "_".join(["test", *phrases.words(said)]))
    ]


def _assigned(tree: ast.Module) -> list[str]:
    """Public names, those with a computed value first: a literal only repeats the source."""
    is_literal: dict[str, bool] = {}
    pending: list[ast.AST] = list(tree.body)
    for node in pending:
        if isinstance(node, (ast.Assign, ast.AnnAssign)) and node.value:
            is_plain = not any(isinstance(p, (ast.Name, ast.BinOp)) for p in ast.walk(node.value))
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                is_literal |= {p.id: is_plain for p in ast.walk(target) if isinstance(p, ast.Name)}
        elif isinstance(node, (ast.If, ast.Try, ast.ExceptHandler, ast.With)):
            pending += ast.iter_child_nodes(node)
    return sorted(filter(_is_public, is_literal), key=is_literal.__getitem__)


def _of_value(where: Node, value: object) -> Iterator[Node]:
    if check := _equality(where, value):
        yield check
    elif isinstance(value, re.Pattern):
        yield from _of_value(nodes.attr(where, "pattern"), value.pattern)
    elif isinstance(value, (dict, list, tuple, set, frozenset)):
        yield operation(builtin("len", where), "==", nodes.const(len(value)))
    elif type(value).__module__ not in ("builtins", "logging", "typing"):
        if not isinstance(value, type):
            fields = {name: each for name, each in fields_of(value).items() if each is not None}
            yield from islice(_of_fields(where, fields), MAX_FIELDS)


def _is_librarys(value: object, project: Project) -> bool:
    """Such as a router or a list of URL patterns, whose fields hold that library's defaults."""
    homes = (str(type(each).__module__) for each in (value if type(value) is list else [value]))
    return any(not (is_standard(home) or project.has_module(home)) for home in homes)


def _homes_of(cls: type) -> Iterator[str]:
    """A library's base class makes a declaration of it, as of a form or a table."""
    return (str(base.__module__) for base in cls.__mro__)


def _of_class(where: Node, cls: type, unsteady: Collection[str]) -> Iterator[Node]:
    if isinstance(cls, EnumMeta):
        for name, member in vars(cls).get("_member_map_", {}).items():
            yield from _of_fields(nodes.attr(where, name), {"value": member.value})
    else:
        yield from _of_fields(where, {n: v for n, v in vars(cls).items() if n not in unsteady})


def _of_fields(where: Node, fields: Mapping[str, object]) -> Iterator[Node]:
    for name, value in fields.items():
        if _is_public(name) and (check := _equality(nodes.attr(where, name), value)):
            yield check


def _bases(where: Node, cls: type) -> Iterator[Node]:
    for base in cls.__bases__:
        if _is_public(base.__name__) and (reference := reference_to(base)):
            yield builtin("issubclass", where, Node(nodes.REF, reference))


def _equality(where: Node, value: object) -> Node | None:
    spelled = None if callable(value) else literal(value)
    if not spelled or spelled.kind == nodes.REF or len(repr(spelled)) > MAX_SPELLING:
        return None
    if re.search(r"(?<![\w:/])/", repr(spelled)):  # it may be a path of this machine
        return None
    return operation(where, "is" if value is None or type(value) is bool else "==", spelled)


def _is_public(name: str) -> bool:
    return is_name(name) and name[0] != "_"
