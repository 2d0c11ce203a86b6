"""Checks a long container by what a call added to it, since the rest is not that call's work."""

from __future__ import annotations

from collections.abc import Iterator

from ...testcase import nodes
from ...testcase.nodes import Node, const
from ..observing.scene import CHANGED, Observation, operation

FEWEST_KEPT = 4  # members from before; with fewer, the whole is as easy to read


def as_gains(seen: list[Observation], before: list[Observation]) -> Iterator[Observation]:
    """Each keeps its key, by which other runs know it."""
    earlier = dict(filter(None, map(_container_in, before)))
    for observation in seen:
        place, now = _container_in(observation) or (nodes.NONE, nodes.NONE)
        old = earlier[place].children if place in earlier else ()
        gained = [member for member in now.children if member not in old]
        if len(gained) == 1 and len(now.children) > FEWEST_KEPT:
            observation = observation._replace(check=_has(place, now, gained[0]))
        elif len(gained) > 1 and _are_few_plain_members(gained, now):
            members = nodes.call(nodes.ref("builtins", "set"), place)
            check = operation(members, ">=", nodes.listing(gained, nodes.SET))
            observation = observation._replace(check=check)
        yield observation


def _are_few_plain_members(gained: list[Node], container: Node) -> bool:
    kept = len(container.children) - len(gained)
    is_plain = all(member.kind == nodes.CONST for member in container.children)
    return is_plain and kept >= max(FEWEST_KEPT, 2 * len(gained))


def _container_in(observation: Observation) -> tuple[Node, Node] | None:
    check = observation.check
    if observation.about == CHANGED and check[:2] == (nodes.OPERATOR, "=="):
        place, value = check.children
        return (place, value) if value.kind in (*nodes.SEQUENCES, nodes.DICT) else None
    return None


def _has(place: Node, container: Node, member: Node) -> Node:
    if member.kind == nodes.PAIR:
        key, value = member.children
        return operation(operation(place, "[]", key), "==", value)
    if container.kind != nodes.SET and member == container.children[-1]:
        return operation(operation(place, "[]", const(-1)), "==", member)
    return operation(member, "in", place)
