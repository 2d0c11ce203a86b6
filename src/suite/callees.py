"""What the last step of a case calls, going by the live objects that the steps before it made."""

from __future__ import annotations

from collections.abc import Mapping
from inspect import getattr_static

from ..search.sites import class_of
from ..subject.references import resolve
from ..testcase import nodes
from ..testcase.nodes import Node


def action_in(step: Node) -> Node:
    """Its expression, without the driving of a lazy result or the attributes set on a new one."""
    node = step.children[0] if step.children else step
    while node.kind in (nodes.DRIVE, nodes.TWEAK):
        node = node.children[0]
    return node


def callee_of(case: Node, variables: Mapping[str, object]) -> object:
    """None if the last step is no call, or if only running it would tell."""
    node = action_in(case.last_step)
    callee = node.callee if node.kind == nodes.CALL else nodes.NONE
    if callee.kind == nodes.ATTR and (cls := class_at(callee.owner, variables)):
        return getattr_static(cls, callee.value, None)
    return _value_of(callee, variables)


def class_at(node: Node, variables: Mapping[str, object]) -> type | None:
    """The class of a receiver, or the receiver if it is a class."""
    value = _value_of(node, variables)
    if value is None:
        return class_of(node)
    return value if isinstance(value, type) else type(value)


def _value_of(node: Node, variables: Mapping[str, object]) -> object:
    if node.kind == nodes.VAR:
        return variables.get(node.value)
    if node.kind == nodes.ATTR and (owner := _value_of(node.children[0], variables)) is not None:
        found = getattr_static(owner, node.value, None)
        return None if isinstance(found, property) else found
    try:
        return resolve(node.value) if node.kind in (nodes.REF, nodes.SUBCLASS) else None
    except Exception:  # it exists only while the case patches it in
        return None
