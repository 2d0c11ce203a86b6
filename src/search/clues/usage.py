"""Learns types from use: each thing that the code asked of a guessed value says what to pass."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

from ...execution import spies
from ...execution.trace import Request
from ...testcase import nodes
from ...testcase.nodes import STAND_INS, Node, call, const, ref
from ..editor import MAX_LENGTH, Clue, Editor, with_keyword
from ..inputs import recipes
from ..sites import Site, class_of
from ..words import singular

_BUILTIN_TYPES = (str, dict, list, set, bytes, int, float)
_SETTABLE_SPECIALS = frozenset({"__name__", "__qualname__", "__module__", "__doc__"})


def clues(editor: Editor) -> Iterator[Clue]:
    used_as_text = {id(r.node) for r in editor.trace.requests if r.what == spies.TEXT}
    for request in editor.trace.requests:
        if request.what in (spies.ANSWERED, spies.TEXT):
            continue
        if request.what == spies.ITERATE and id(request.node) in used_as_text and not request.error:
            continue
        if request.what == spies.ATTRIBUTE and request.detail.startswith("__"):
            if request.detail not in _SETTABLE_SPECIALS and not recipes.tells(request.detail):
                continue
        detail = request.detail if type(request.detail) is str else ""
        edit = partial(_respond, editor, request)
        yield Clue(f"{request.what} {detail}", request.line, -1, edit, request.error)


def _respond(editor: Editor, request: Request) -> Node | None:
    site = editor.view.site_of(request.node)
    if site is None:
        return None
    values, rng, what, detail = editor.values, editor.rng, request.what, request.detail
    if what == spies.ATTRIBUTE:
        return with_attribute(editor, site, detail, request.line)
    if what == spies.ITEM:
        return with_item(editor, site, detail, request.error is not None)
    if what == spies.SPECIAL:
        return _with_special(editor, site, detail)
    if what == spies.CALL:
        function = values.function(site.name)
        if site.node.kind == nodes.STANDIN and function.kind == nodes.STUB:
            function = with_keyword(site.node, "__call__", function)
        return editor.put(site, function)
    if what == spies.ITERATE:
        size = detail + 1 if type(detail) is int and 0 <= detail < 9 else rng.choice((1, 1, 2))
        return editor.put(site, as_sequence(editor, site, size))
    if what == spies.NUMBER:
        near = detail + rng.choice((-1, 0, 1)) if type(detail) in (int, float) else 2
        return editor.put(site, const(near))
    if what == spies.NUMERAL:
        number = values.scalar(int) if detail is int else 1.5
        return editor.put(site, const(str(number) if site.hint or rng.random() < 0.5 else number))
    if what == spies.COMBINE:
        base = next((cls for cls in _BUILTIN_TYPES if isinstance(detail, cls)), type(detail))
        return editor.put(site, values.of_class(base, site.name))
    if what == spies.INSTANCE_OF:
        return as_instance(editor, site, detail)
    answer = nodes.answer(values.answer(site.name, detail), detail)
    return editor.put(site, nodes.extended(site.node, answer))


def as_sequence(editor: Editor, site: Site, size: int, kind: str = nodes.LIST) -> Node:
    names = [
        f"{site.name}[{i}]" if kind == nodes.TUPLE else singular(site.name) for i in range(size)
    ]
    return nodes.listing(map(editor.values.for_slot, names), kind)


def as_instance(editor: Editor, site: Site, classes: Any) -> Node | None:
    while type(classes) is tuple or type(classes).__name__ == "UnionType":
        options = classes if type(classes) is tuple else classes.__args__
        if not options:
            return None
        classes = editor.rng.choice(options)
    made = editor.values.of_class(classes, site.name)
    if made.kind == nodes.STANDIN and site.node.kind == nodes.STANDIN:
        made = nodes.with_children(made, site.node.children)
    return editor.put(site, made)


def with_item(editor: Editor, site: Site, key: object, failed: bool) -> Node | None:
    node, rng = site.node, editor.rng
    is_text = node.kind == nodes.CONST and type(node.value) in (str, bytes)
    if node.kind == nodes.DICT:
        return editor.with_key(site, key)
    if failed and type(key) is int:
        size = key + 1 if key >= 0 else -key
        if size > MAX_LENGTH:
            return None
        keeps_kind = node.kind in nodes.SEQUENCES or (is_text and (site.hint or rng.random() < 0.3))
        return editor.put(
            site, (editor.resized if keeps_kind else partial(as_sequence, editor))(site, size)
        )
    if failed:
        return editor.with_key(site, key)
    wanted = editor.values.literal(key)
    if node.kind in nodes.SEQUENCES:
        return editor.put(site, nodes.extended(node, wanted))
    if is_text and type(wanted.value) is type(node.value):
        if site.hint or not wanted.value.isalnum() or rng.random() < 0.4:
            tail = (
                editor.values.word()
                if type(node.value) is str and rng.random() < 0.7
                else node.value[:0]
            )
            return editor.put(site, const(node.value + wanted.value + tail))
    return (
        editor.with_key(site, key)
        if rng.random() < 0.7
        else editor.put(site, nodes.listing([wanted]))
    )


def with_attribute(
    editor: Editor, site: Site, name: str, line: int, *, builtin: bool = True
) -> Node | None:
    """A real value that has the attribute if one can be found, else a stand-in."""
    values, rng, node = editor.values, editor.rng, site.node
    may_stand_in = values.rung >= STAND_INS
    if name.startswith("__") and recipes.tells(name):
        return editor.put(site, recipes.having(name, rng))
    if node.kind == nodes.STANDIN:
        if rng.random() < 0.04 and (real := real_object_like(editor, node, name)):
            return editor.put(site, real)
        return editor.put(site, with_keyword(node, name, editor.member(name, line)))
    fitting = [cls for cls in _BUILTIN_TYPES if builtin and hasattr(cls, name) and name[0] != "_"]
    if fitting and rng.random() < 0.92:
        cls = fitting[0] if rng.random() < 0.8 else rng.choice(fitting)
        if cls is dict and name not in ("items", "keys", "values"):
            return editor.put(site, Node(nodes.DICT))
        return editor.put(site, values.token() if cls is str else values.of_class(cls, site.name))
    if rng.random() < (0.6 if may_stand_in else 0.7) and (made := recipes.having(name, rng)):
        return editor.put(site, made)
    if not may_stand_in or rng.random() < (0.8 if values.is_clean else 0.25):
        if real := real_object_like(editor, node, name):
            return editor.put(site, real)
    if not may_stand_in:
        return editor.put(site, values.function(site.name)) if name.startswith("__") else None
    members = [nodes.keyword(name, editor.member(name, line))]
    if node.kind == nodes.STUB:
        members.append(nodes.keyword("__call__", node))
    return editor.put(site, Node(nodes.STANDIN, None, tuple(members)))


def real_object_like(editor: Editor, node: Node, *names: str) -> Node | None:
    """An instance of a project class with these attributes, and those of the stand-in."""
    catalogue, rng = editor.catalogue, editor.rng
    wanted = {*names, *(child.value for child in node.children if node.kind == nodes.STANDIN)}
    if not wanted:
        return None
    classes = [c for c in catalogue.classes_with(min(wanted)) if wanted <= catalogue.members(c)]
    classes = [cls for cls in classes if cls is not class_of(node)]
    if not classes:
        return None
    # The classes that the module itself names come first, and are the likeliest.
    return editor.values.instance(classes[int(len(classes) * rng.random() ** 3)], 1, exact=True)


def _with_special(editor: Editor, site: Site, name: str) -> Node | None:
    values, node = editor.values, site.node
    if name == "__await__":
        stub = nodes.at(editor.case, site.path[:-2]) if len(site.path) > 2 else node
        if stub.kind != nodes.STUB:
            return editor.put(site, call(ref("asyncio", "sleep"), const(0), node))
        return nodes.replace(editor.case, site.path[:-2], stub._replace(value=nodes.ASYNC))
    elements = as_sequence(editor, site, editor.rng.choice((1, 2)))
    if name == "__next__" and node.kind != nodes.STANDIN:
        return editor.put(site, call(ref("builtins", "iter"), elements))
    if name == "__enter__" and (values.rung < STAND_INS or editor.rng.random() < 0.3):
        return editor.put(site, recipes.having("read", editor.rng))
    if values.rung < STAND_INS:
        return None
    result = {"__iter__": call(ref("builtins", "iter"), elements), "__contains__": const(True)}
    stub = nodes.stub(result.get(name) or values.token())
    if name == "__aenter__":
        stub = stub._replace(value=nodes.ASYNC)
    base = node if node.kind == nodes.STANDIN else Node(nodes.STANDIN)
    return editor.put(site, with_keyword(base, name, stub))
