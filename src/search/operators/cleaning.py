"""Uses an unclean case as a clue: what it forces is what a clean one has to bring about."""

from __future__ import annotations

from ...instrument.goals import Goal
from ...subject.references import resolve
from ...testcase import nodes
from ...testcase.nodes import Node, Path
from ..inputs import steps
from ..inputs.setting_up import passing, with_state
from ..link import DOUBTFUL
from ..running.context import Context, safely
from ..sites import ObjectSite, View, class_of
from . import entering, mutations
from .pursuit import Pursuit

MAX_CHANGES = 12  # a case that needs more says little about a clean one


def from_scaffold(pursuit: Pursuit) -> Node | None:
    context = pursuit.context
    scaffold = context.scaffolds.get(pursuit.number)
    return scaffold and safely(cleaned, context, scaffold, pursuit.goal)


def cleaned(context: Context, case: Node, goal: Goal) -> Node | None:
    """One guess at the same without its smells. It need not reach the goal yet."""
    smells = context.values.smells
    _learn_values(context, case)
    changed: Node | None = case
    for _ in range(MAX_CHANGES):
        if changed is None:
            return None
        smelly = (p for p, part in nodes.walk_paths(changed) if smells.of_part(part) > DOUBTFUL)
        if (path := next(smelly, None)) is None:
            return changed if changed.children[-1].kind not in nodes.GIVENS else None
        changed = _without_smell(context, changed, path, goal)
    return None


def _learn_values(context: Context, case: Node) -> None:
    """What a patch answers or a field holds is often what the real input has to contain."""
    values = context.values
    for site in View(case, context.catalogue).sites:
        if site.name and not nodes.uses_variables(site.node):
            if values.smells.of_case(site.node) <= DOUBTFUL:
                values.suggest(site.word, site.node)
        if site.node.kind == nodes.CONST and site.name.endswith("()"):
            values.add_constant(site.node.value, fresh=True)


def _without_smell(context: Context, case: Node, path: Path, goal: Goal) -> Node | None:
    part, step = nodes.at(case, path), case.parts[path[0]]
    if part.kind == nodes.TWEAK:
        return _by_public_calls(context, case, path)
    if part.kind == nodes.STANDIN:
        return _real(context, case, path)
    if part.kind == nodes.KEYWORD:
        return mutations.without(case, path)
    if path[0] < len(case.parts) - 1 and not (step.kind == nodes.LET and step.value):
        return nodes.replace(case, path[:1], None)
    return _through_a_caller(context, case, goal)


def _by_public_calls(context: Context, case: Node, path: Path) -> Node | None:
    node = nodes.at(case, path)
    cls = class_of(node)
    members = enumerate(node.children[1:], 1)
    index, member = next((n, m) for n, m in members if context.values.smells.is_poked(cls, m.value))
    case = mutations.without(case, (*path, index))
    if cls is None or context.rng.random() < 0.15:  # the field may have been set in vain
        return case
    made = ObjectSite(path, nodes.at(case, path), cls)
    return with_state(context.values, case, made, member.value, member.children[0]) or case


def _real(context: Context, case: Node, path: Path) -> Node | None:
    """The stand-in's data goes to the constructor, or is left as fields for the next changes."""
    stand_in = nodes.at(case, path)
    cls = resolve(stand_in.value)
    assert isinstance(cls, type)
    made, fields = context.values.instance(cls, 1, exact=True), []
    signature = context.catalogue.signature_of(cls)
    for member in stand_in.children if class_of(made) and made.kind == nodes.CALL else ():
        if signature.named(member.value.lstrip("_")):
            made = passing(made, signature, member.value.lstrip("_"), member.children[0])
        elif member.children[0].kind != nodes.STUB:
            fields.append(member)
    return nodes.replace(case, path, Node(nodes.TWEAK, None, (made, *fields)) if fields else made)


def _through_a_caller(context: Context, case: Node, goal: Goal) -> Node | None:
    """The same set-up before a public call, if that fits. The arguments come by their names."""
    view = View(case, context.catalogue)
    callers = [t for t in context.catalogue.callers(goal.scope) if not t.private]
    routine = context.rng.choice(callers) if callers else None
    receiver = routine and steps.receiver_for(view, routine)
    if routine and receiver and not case.last_step.value:
        action = steps.action(context.values, routine, receiver)
        return nodes.replace(case, (len(case.parts) - 1,), action)
    return entering.fresh_case(context, goal)
