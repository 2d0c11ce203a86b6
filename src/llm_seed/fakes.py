"""What an unclean test faked, in words. Shown the test itself, a model would copy it."""

from __future__ import annotations

from collections.abc import Iterator

from ..subject.references import last_name
from ..testcase import nodes
from ..testcase.nodes import Node
from ..testcase.write.printer import expression_source

LONGEST_VALUE = 120


def fakes_in(case: Node) -> Iterator[str]:
    for part in nodes.walk(case):
        if part.kind == nodes.PATCH:
            name, value = last_name(part.value), part.children[0]
            if value.kind == nodes.STUB and value.children:
                value = value.children[-1].children[0]
            if value.kind == nodes.RAISES:
                yield f"`{name}` raises `{_spelled(value.children[0])}`"
            elif nodes.is_literal(value):
                yield f"`{name}` gives `{_spelled(value)}`"
        elif part.kind == nodes.TWEAK:
            plain = (each for each in part.children[1:] if nodes.is_literal(each.children[0]))
            yield from (f"`{each.value}` holds `{_spelled(each.children[0])}`" for each in plain)


def _spelled(value: Node) -> str:
    return expression_source(value).rpartition("\n")[2][:LONGEST_VALUE]
