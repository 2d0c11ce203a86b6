"""Checks of how the test's stubs were called."""

from __future__ import annotations

from collections.abc import Sequence

from ...execution import spies
from ...subject.references import is_name
from ...testcase import nodes
from ...testcase.nodes import Node, call, const
from .scene import (
    MAX_LITERAL_NODES,
    MINOR,
    STRONG,
    UNCHANGED,
    Scene,
    operation,
)

Arguments = tuple[Sequence[object], dict[str, object]]


def observe(scene: Scene) -> None:
    assert scene.run.trace is not None
    calls: dict[int, list[Arguments]] = {}
    for request in scene.run.trace.requests:
        if request.what == spies.ANSWERED:
            calls.setdefault(id(request.node), []).append(request.detail[2:])
    for part in scene.case.parts:
        if part.kind in (nodes.LET, nodes.PATCH) and part.value:
            for where, stub in _stubs_in(nodes.var(part.value), part.children[0]):
                _called(scene, where, calls.get(id(stub), []))


def _called(scene: Scene, where: Node, calls: list[Arguments]) -> None:
    if not calls:
        scene.note(call(nodes.attr(where, "assert_not_called")), UNCHANGED)
        return
    arguments, keywords = calls[-1]
    spelled = [scene.spelled(value) for value in (*arguments, *keywords.values())]
    known = [node for node in spelled if node is not None]
    within = None
    if (
        len(known) == len(spelled)
        and sum(1 for n in known for _ in nodes.walk(n)) <= MAX_LITERAL_NODES // 2
    ):
        named = map(nodes.keyword, keywords, known[len(arguments) :])
        method = "assert_called_once_with" if len(calls) == 1 else "assert_called_with"
        if all(map(is_name, keywords)):
            check = call(nodes.attr(where, method), *known[: len(arguments)], *named)
            within = scene.note(check, STRONG if known else MINOR)
    if len(calls) == 1:
        scene.note(call(nodes.attr(where, "assert_called_once")), MINOR, within)
    elif arguments or keywords:  # how often something is merely asked is the code's own affair
        count = operation(nodes.attr(where, "call_count"), "==", const(len(calls)))
        scene.note(count, MINOR, within)


def _stubs_in(where: Node, node: Node) -> list[tuple[Node, Node]]:
    """Each stub that a test can name by attributes, starting from `where`."""
    if node.kind == nodes.STUB:
        single = node.children[0].children[0] if len(node.children) == 1 else nodes.NONE
        return [(where, node), *_stubs_in(nodes.attr(where, "return_value"), single)]
    if node.kind not in (nodes.STANDIN, nodes.TWEAK):
        return []
    members = [
        c
        for c in node.children
        if c.kind == nodes.KEYWORD and is_name(c.value) and not c.value.startswith("__")
    ]
    return [
        found for m in members for found in _stubs_in(nodes.attr(where, m.value), m.children[0])
    ]
