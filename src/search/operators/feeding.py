"""Gives a call what another one made, as in `loads(dumps(value))`, which no edit would guess."""

from __future__ import annotations

from ...instrument.goals import Goal
from ...subject import hints
from ...subject.catalogue import FUNCTION, METHOD, Catalogue, Routine
from ...subject.hints import Hint
from ...subject.inverses import are_inverse
from ...testcase import nodes
from ...testcase.literals import unused
from ...testcase.nodes import Node
from ..editor import Editor
from ..inputs import steps
from .mutations import MAX_STEPS

INVERSE_SHARE = 0.8  # of the choices, where the names tell of an inverse


def feed(editor: Editor, goal: Goal) -> Node | None:
    *before, last = editor.case.parts
    action, rng = last.expression if last.kind == nodes.LET else nodes.NONE, editor.rng
    sites = [s for s in editor.view.sites if s.path[:-1] == (len(before), 0) and s.node.value]
    if action.kind != nodes.CALL or not sites or len(before) >= MAX_STEPS:
        return None
    callee = action.callee
    receiver = callee.owner if callee.kind == nodes.ATTR else None
    cls = editor.view.classes.get(receiver.value) if receiver else None
    name = str(callee.value).replace(":", ".").rpartition(".")[2]
    makers = [
        each
        for each in _makers(editor.catalogue, cls)
        if each.name != name and _fits(each.signature.result, sites[0].hint)
    ]
    inverses = [each for each in makers if are_inverse(each.name, name)]
    if not makers:
        return None
    maker = rng.choice(inverses if inverses and rng.random() < INVERSE_SHARE else makers)
    step = steps.action(editor.values, maker, receiver)
    variable = unused(sites[0].word or "made", steps.bound_names(editor.case))
    fed = nodes.replace(last, sites[0].path[1:], nodes.var(variable))
    return nodes.case([*before, nodes.let(variable, step.children[0]), fed])


def _fits(result: Hint | None, wanted: Hint | None) -> bool:
    if result is None or wanted is None:
        return True
    ours, theirs = (each.args if each.kind == hints.UNION else (each,) for each in (result, wanted))
    return any(one and other and one[:2] == other[:2] for one in ours for other in theirs)


def _makers(catalogue: Catalogue, cls: type | None) -> list[Routine]:
    """What is public and returns something: the class's methods, or else the module's functions."""
    if cls is None:
        found = [t for t in catalogue.routines if t.form == FUNCTION]
    else:
        known = (*catalogue.routines, *catalogue.entrances)
        found = [t for t in known if t.form == METHOD and t.owner in cls.__mro__]
    return [each for each in found if each.name[0] != "_" and _returns(catalogue, each)]


def _returns(catalogue: Catalogue, routine: Routine) -> bool:
    result = routine.signature.result
    if result and result.kind == hints.SCALAR and result.cls in (bool, type(None)):
        return False
    return not routine.line or bool(catalogue.facts(routine.scope).returns)
