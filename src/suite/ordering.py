"""Puts tests in the order of the code that they call, with those of one shape side by side."""

from __future__ import annotations

from ..search.adapters.frameworks import frameworks
from ..subject.catalogue import Catalogue, Routine
from ..subject.references import last_name
from ..testcase import nodes
from ..testcase.draft import Draft
from ..testcase.nodes import Node
from ..testcase.write.tables import shape_of


def in_source_order(catalogue: Catalogue, drafts: list[Draft]) -> list[Draft]:
    def place(draft: Draft) -> tuple[int, bool]:
        routine = called(catalogue, draft.case)
        return routine.line if routine else 0, draft.raises is not None

    drafts = sorted(drafts, key=lambda draft: (place(draft), draft.name))
    firsts: dict[object, int] = {}
    ranks = [firsts.setdefault((place(d), shape_of(d)), index) for index, d in enumerate(drafts)]
    return [drafts[index] for index in sorted(range(len(drafts)), key=ranks.__getitem__)]


def called(catalogue: Catalogue, case: Node) -> Routine | None:
    """What the case is a test of: the last thing of the module's that it calls."""
    if door := frameworks(catalogue).entered(case):
        return next(iter(catalogue.by_scope.get(door.scope.partition(".<locals>")[0], ())), None)
    classes = {last_name(part.value) for part in nodes.walk(case) if part.kind == nodes.REF}
    for step in reversed(case.parts):
        for part in nodes.walk(step):
            name = last_name(part.value) if part.kind in (nodes.REF, nodes.ATTR) else ""
            if found := catalogue.by_name.get(name) or catalogue.by_class_name.get(name):
                return next((t for t in found if t.scope.partition(".")[0] in classes), found[0])
    return None
