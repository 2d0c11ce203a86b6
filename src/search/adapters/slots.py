"""Which values of a framework's call the search may vary, and text that has such values in it."""

from __future__ import annotations

from collections.abc import Iterator

from ...subject import hints
from ...subject.hints import Hint
from ...testcase import nodes
from ...testcase.nodes import Node, Path, const, keyword
from ..words import singular
from .adapter import Slot, method

_INTEGER = Hint(hints.SCALAR, int)


def text(template: str, values: dict[str, object]) -> Node:
    """Such as a URL. Its values keep their types while they are searched; see `spelled_out`."""
    parts = (keyword(name, const(value)) for name, value in values.items())
    return method(const(template), "format", *parts) if values else const(template)


def as_text(name: str, value: object, before: str = "") -> Node:
    name = name.lower().replace("-", "_")
    if type(value) is str and not before:
        return const(value)
    name = name if name.isidentifier() else "value"
    return text(f"{before}{{{name}}}", {name: value})


def template_of(node: Node) -> str | None:
    match node:
        case (nodes.CALL, _, ((nodes.ATTR, "format", ((nodes.CONST, str(template), _),)), *_)):
            return template
    return None


def spelled_out(node: Node, inside: bool = False) -> Node:
    """With each `text` in a call of a fixture or helper as the one string that it comes to."""
    if inside and (template := template_of(node)):
        values = {each.value: each.children[0] for each in node.children[1:]}
        if None not in values and all(each.kind == nodes.CONST for each in values.values()):
            return const(template.format(**{name: each.value for name, each in values.items()}))
    inside = inside or helper_called(node) is not None
    return nodes.with_children(node, (spelled_out(child, inside) for child in node.children))


def helper_called(node: Node) -> Node | None:
    """The helper that a node calls, or the fixture whose method it calls."""
    callee = node.callee if node.kind == nodes.CALL else nodes.NONE
    owner = callee.owner if callee.kind == nodes.ATTR else callee
    return owner if owner.kind == nodes.HELPER else None


def one_of(*choices: Node) -> Hint:
    return Hint(hints.CHOICE, None, choices)


def within(node: Node, path: Path, name: str, removal: Path | None = None) -> Iterator[Slot]:
    """Scalars keep their types and keys their names. Entries and elements may go."""
    if node.kind == nodes.CONST:
        yield Slot(path, name, Hint(hints.SCALAR, type(node.value)), removal)
    elif template_of(node):
        for index, part in enumerate(node.children[1:], 1):
            yield from within(part.children[0], (*path, index, 0), part.value, removal)
    elif node.kind == nodes.DICT:
        for index, (_, _, (key, value)) in enumerate(node.children):
            yield from within(value, (*path, index, 1), str(key.value), (*path, index))
    elif node.kind == nodes.LIST:
        for index, child in enumerate(node.children):
            yield from within(child, (*path, index), singular(name), (*path, index))
    elif node.kind == nodes.CALL:
        yield Slot(path, name, one_of(node), removal)
        for index, part in enumerate(node.children):
            if part.kind == nodes.KEYWORD:
                yield from within(part.children[0], (*path, index, 0), part.value)
            elif node.children[0].value == "decimal:Decimal" and index:
                yield from within(part, (*path, index), f"{name}:")


def in_row(call: Node) -> list[Slot]:
    """A row keeps its fields and its key. It refers to a first row or, as another's, a second."""
    found = [each._replace(removal=None) for each in in_keywords(call) if each.name != "id"]
    is_key = {each for each in found if each.name.endswith("_id") and each.hint == _INTEGER}
    return [e._replace(hint=one_of(const(1), const(2))) if e in is_key else e for e in found]


def in_keywords(call: Node) -> Iterator[Slot]:
    for index, part in enumerate(call.children):
        if part.kind == nodes.KEYWORD:
            found = list(within(part.expression, (index, 0), part.value, (index,)))
            is_sole = (
                part.expression.kind == nodes.DICT
                and len(part.expression.children) == 1
                and part.value not in ("json", "body")
            )
            yield from (each._replace(removal=(index,)) if is_sole else each for each in found)
