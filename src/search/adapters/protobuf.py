"""Protocol buffers' messages: real ones, made from their descriptors and checked by field."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ...subject.catalogue import Catalogue
from ...subject.references import is_name
from ...testcase import nodes
from ...testcase.nodes import Node, call, const, keyword, ref
from . import schemas, slots
from .adapter import Adapter, Maker, Reading, Slot, class_called, is_instance, is_subclass
from .reads import plain

MESSAGE = "google.protobuf.message:Message"


def _members(maker: Maker, descriptor: Any, depth: int) -> Iterator[tuple[str, Node]]:
    """A message takes an inner one as a dict, and a member of an enum by its name."""
    fullness = maker.rng.choice((0.5, 1.0, 1.0))
    for field in descriptor.fields if depth < schemas.MAX_DEPTH else ():
        if maker.rng.random() < fullness and not _is_map(field):
            items = [_value(maker, field, depth) for _ in range(maker.rng.choice((1, 1, 2)))]
            yield field.name, nodes.listing(items) if _is_repeated(field) else items[0]


def _value(maker: Maker, field: Any, depth: int) -> Node:
    if field.message_type:
        members = _members(maker, field.message_type, depth + 1)
        return nodes.mapping((const(name), value) for name, value in members)
    if field.enum_type:
        return const(maker.rng.choice(list(field.enum_type.values)).name)
    kinds = {field.CPPTYPE_STRING: str, field.CPPTYPE_BOOL: bool}
    kinds |= dict.fromkeys((field.CPPTYPE_FLOAT, field.CPPTYPE_DOUBLE), float)
    kind = bytes if field.type == field.TYPE_BYTES else kinds.get(field.cpp_type, int)
    return const(plain(maker, field.name, kind))


def _is_map(field: Any) -> bool:
    return bool(field.message_type and field.message_type.GetOptions().map_entry)


def _is_repeated(field: Any) -> bool:
    """Release 7 has no `label`, and those before 6 have nothing else."""
    return bool(field.is_repeated if hasattr(field, "is_repeated") else field.label == 3)


def _message(maker: Maker, cls: Any, depth: int) -> Node | None:
    if not (is_subclass(cls, MESSAGE) and (reference := maker.catalogue.reference(cls))):
        return None
    given = (keyword(n, value) for n, value in _members(maker, cls.DESCRIPTOR, 0) if is_name(n))
    return call(Node(nodes.REF, reference), *given)


def _slots(catalogue: Catalogue, node: Node) -> list[Slot] | None:
    cls = class_called(node)
    return list(slots.in_keywords(node)) if cls and is_subclass(cls, MESSAGE) else None


def _fields(where: Node, value: Any) -> list[Reading]:
    found: list[Reading] = []
    for field in value.DESCRIPTOR.fields if is_instance(value, MESSAGE) else ():
        place, member = nodes.attr(where, field.name), getattr(value, field.name)
        if _is_repeated(field):
            kind = dict if _is_map(field) else list
            place, member = call(ref("builtins", kind.__name__), place), kind(member)
        found += [(place, member)] * is_name(field.name)
    return sorted(found, key=lambda reading: not reading[1])


ADAPTER = Adapter("google.protobuf.message", instance=_message, slots=_slots, fields=_fields)
