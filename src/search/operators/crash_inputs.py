"""Makes one input the kind of value that crashes code, whatever its annotation says."""

from __future__ import annotations

from ...instrument.goals import Goal
from ...testcase import nodes
from ...testcase.nodes import Node, const
from ..editor import Editor
from ..words import names_in
from . import mutations

_AWKWARD = (
    *map(const, (None, None, 0, 0, "", "", -1, 1, 0.0, "word", b"word", True, 10**6)),
    *(Node(nodes.LIST), Node(nodes.DICT), Node(nodes.TUPLE)),
)
_BY_TYPE_NAME = {
    "NoneType": const(None), "int": const(1), "float": const(1.5), "str": const("word"),
    "bytes": const(b"word"), "bool": const(True), "list": Node(nodes.LIST),
    "dict": Node(nodes.DICT), "tuple": Node(nodes.TUPLE), "set": Node(nodes.SET),
}  # fmt: skip


def spoil(editor: Editor, goal: Goal) -> Node | None:
    """The goal's text holds the message that is wanted, which often names the culprit's type."""
    rng, sites = editor.rng, editor.view.sites
    named = [_BY_TYPE_NAME[word] for word in names_in(goal.text) if word in _BY_TYPE_NAME]
    value = rng.choice(named if named and rng.random() < 0.6 else _AWKWARD)
    roll = rng.random()
    if roll < 0.15 or not sites:
        attributes = editor.catalogue.facts(goal.scope).own_attributes
        names = [*attributes, *names_in(editor.catalogue.source_line(goal.line))]
        return editor.assign(names, lambda name: value, goal.line)
    site = rng.choice(sites)
    if site.removal and roll < 0.35:
        return mutations.without(editor.case, site.removal)
    if roll < 0.5:
        value = editor.values.anything(site.name)
    elif roll < 0.7 and (known := editor.values.constant(rng.choice((int, str)))) is not None:
        value = const(known)  # often one that the report quotes
    return nodes.replace(editor.case, site.path, value)
