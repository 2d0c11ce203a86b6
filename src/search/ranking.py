"""Which of two tests for the same goal a person would rather keep."""

from __future__ import annotations

from ..subject.catalogue import Catalogue
from ..subject.evidence import is_boundary
from ..subject.references import last_name, resolve
from ..testcase import nodes
from ..testcase.givens import KINDS
from ..testcase.nodes import BOUNDARY, COLLABORATORS, REAL, STAND_INS, Node
from .link import CLEAN, Rank
from .smells import Smells

CHARACTERS_PER_NODE = 6  # how much text is as much to read as one more node
STEP_WEIGHT = 3
ENTRANCE_WEIGHT = 4  # a direct call that is about as short tests less of other modules' code


_RUNGS = {
    **{name: kind.rung for name, kind in KINDS.items()},
    **dict.fromkeys((nodes.STANDIN, nodes.STUB, nodes.SUBCLASS), STAND_INS),
}


class Ranking:
    def __init__(self, catalogue: Catalogue) -> None:
        self.smells = Smells(catalogue)
        self._entrances = {routine.reference for routine in catalogue.entrances}
        self._patches: dict[str, int] = {}

    def learn_boundary(self, reference: str) -> None:
        """The sandbox refused something behind this name, so it is a boundary too."""
        self._patches[reference] = BOUNDARY

    def patch_rung(self, reference: str) -> int:
        if reference not in self._patches:
            try:
                on_boundary = is_boundary(resolve(reference), last_name(reference))
            except Exception:
                on_boundary = last_name(reference) in ("open", "input")
            self._patches[reference] = BOUNDARY if on_boundary else COLLABORATORS
        return self._patches[reference]

    def rank(self, case: Node, complains: bool = False) -> Rank:
        smell, rung, smell_of = CLEAN, REAL, self.smells.of_part
        size = STEP_WEIGHT * len(case.parts)
        pending = [case]
        while pending:
            kind, value, children = part = pending.pop()
            pending += children
            size += 1
            if kind == nodes.CONST:
                if type(value) in (str, bytes):
                    size += len(value) // CHARACTERS_PER_NODE
                continue
            smell = max(smell, smell_of(part))
            if kind == nodes.PATCH:
                rung = max(rung, self.patch_rung(value))
            elif kind == nodes.REF:
                size += ENTRANCE_WEIGHT * (value in self._entrances)
                if value.startswith(("unittest.mock:", "mock:", "unittest:mock")):
                    rung = max(rung, STAND_INS)
            elif kind == nodes.VERBATIM:
                size += len(value) // CHARACTERS_PER_NODE
            elif kind in _RUNGS:
                rung = max(rung, _RUNGS[kind])
        return Rank(smell, complains, rung, 0, size)
