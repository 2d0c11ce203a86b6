"""The blind operators: they change values and call sequences, and cross two cases."""

from __future__ import annotations

import math
import re
from collections.abc import Hashable
from typing import Any

from ...instrument.goals import Goal
from ...subject import catalogue as forms
from ...subject import hints
from ...subject.references import is_private
from ...subject.signatures import NO_DEFAULT
from ...testcase import nodes
from ...testcase.nodes import CONST, Node, const
from ..clues import usage
from ..editor import Editor
from ..inputs import awkward, steps
from ..sites import Site, View, conforms, narrowed
from ..words import names_in

MAX_STEPS = 12  # a longer test is not worth reading, and slows the search
MAX_ELEMENTS = 12
MAX_STRETCH = 260  # takes in a limit of one byte
_MERGEABLE = (nodes.DICT, nodes.STANDIN, nodes.STUB, nodes.LIST)
_PUNCTUATION = " .,:;/-_=#\n'\"()[]{}<>@\\*%$!?|&+~\t"
_CODE_POINTS = range(0x80, 0xD800)
# Latin, a combining accent, Greek, Hebrew, an Arabic letter and digit, Devanagari, and Japanese.
_FOREIGN = "\u00e9\u00df\u0301\u03b1\u05d0\u0628\u0661\u0915\u094d\u30ab\u6771"
_LETTERS = "abcxyzABZ0123456789"


def _site(editor: Editor, goal: Goal) -> Site | None:
    sites = editor.view.sites
    if not sites:
        return None
    roll = editor.rng.random()
    if roll < 0.35 and goal.text and (named := editor.view.named_in(goal.text)):
        sites = named
    elif roll < 0.55:
        sites = sites[len(sites) // 2 :]
    return sites[int(editor.rng.random() * len(sites))]


def nudge(editor: Editor, goal: Goal) -> Node | None:
    """A small change to one value."""
    site = _site(editor, goal)
    if site is None:
        return None
    node, rng = site.node, editor.rng
    if site.hint is not None and site.hint.kind == hints.CHOICE:
        return editor.put(site, rng.choice(site.hint.args))
    if node.kind == CONST and node.value is not None:
        return editor.put(site, const(nudged(editor, node.value)))
    if node.kind in nodes.SEQUENCES or node.kind == nodes.DICT:
        children = list(node.children)
        roll = rng.random()
        if roll < 0.5 or not children:
            if len(children) >= MAX_ELEMENTS:
                return None
            if node.kind == nodes.DICT and editor.values.near and not site.hint:
                return editor.with_key(site, rng.choice(editor.values.near))
            return editor.put(site, editor.resized(site, len(children) + 1))
        taken = children.pop(rng.randrange(len(children)))
        for _ in range(0 if roll < 0.75 else 1 + (roll < 0.9 and node.kind != nodes.DICT)):
            children.insert(rng.randint(0, len(children)), taken)
        return editor.put(site, nodes.with_children(node, children))
    if node.kind == nodes.STUB and node.children:  # a later call from the same line answers anew
        line = rng.choice(node.children).value
        later = nodes.answer(editor.values.anything(site.name), line)
        return editor.put(site, nodes.extended(node, later))
    return editor.put(site, editor.values.for_slot(site.name, site.hint))


def make_awkward(editor: Editor, goal: Goal) -> Node | None:
    site = _site(editor, goal)
    others = awkward.neighbours(site.node) if site else []
    return editor.put(site, editor.rng.choice(others).node) if site and others else None


def stretch(editor: Editor, goal: Goal) -> Node | None:
    """A list or a text gets a length that the code names, or a text repeats its own start."""
    site, rng = _site(editor, goal), editor.rng
    node = site.node if site else nodes.NONE
    is_text = node.kind == CONST and type(node.value) in (str, bytes)
    items = node.value if is_text else node.children * (node.kind == nodes.LIST)
    if not (site and items):
        return None
    limits = [n for n in editor.catalogue.constants if type(n) is int and 2 < n < MAX_STRETCH]
    if limits and (node.kind == nodes.LIST or rng.random() < 0.5):
        size = rng.choice(limits) + rng.choice((-1, 0, 0, 1))
        items = (items + items[-1:] * size)[:size]
    else:
        start, at = items[: rng.randint(1, 4)], rng.randrange(len(items))
        items = (items[:at] + start + items[at + len(start) :])[: len(items)]
    return editor.put(site, const(items) if is_text else nodes.listing(items))


def nudged(editor: Editor, value: Any) -> Any:
    rng, cls = editor.rng, type(value)
    if cls is bool:
        return not value
    if cls is str:
        return _edited(editor, value)
    if cls is bytes:
        return _edited(editor, value.decode("latin-1")).encode("latin-1", "replace")
    if cls not in (int, float) or not math.isfinite(
        min(abs(value), 1e300) if cls is int else value
    ):
        return 1.0 if cls is float else value
    roll = rng.random()
    if roll < 0.6:
        return value + rng.choice((-1, 1)) * rng.choice(
            (1, 1, 1, 2, 3, 10) if cls is int else (0.5, 1, 10)
        )
    return rng.choice((value * 2, value * 10, -value, cls(value // 2), cls(0)))


def _edited(editor: Editor, text: str) -> str:
    rng, values = editor.rng, editor.values
    roll = rng.random()
    at = rng.choice((0, len(text), rng.randint(0, len(text))))
    if roll < 0.3:
        return text[:at] + (values.constant(str) or values.word()) + text[at:]
    if roll < 0.33:
        return text[:at] + _foreign_letter(editor) + text[at:]
    if roll < 0.45:
        return text[:at] + rng.choice(_PUNCTUATION) + text[at:]
    if roll < 0.52:
        return text + rng.choice(" \n,.:/=-") + values.text()
    if not text:
        return values.text()
    at = rng.randrange(len(text))
    if roll < 0.6 and sum(map(str.isdigit, text)) > 2:
        if roll < 0.55:  # what got one field through may get the others through
            return re.sub(r"\d+", rng.choice(re.findall(r"\d+", text)), text)
        return text[:at] + re.sub(r"\d", lambda _: str(rng.randrange(10)), text[at:])
    if roll < 0.67:
        return (
            text[:at]
            + rng.choice("0123456789" if text[at].isdigit() else _LETTERS)
            + text[at + 1 :]
        )
    if roll < 0.85:
        return text[:at] + text[at + rng.choice((1, 1, 2, 5, len(text))) :]
    if roll < 0.93:
        return text + rng.choice(("", "\n", " ")) + text if len(text) < 80 else text[at:]
    return rng.choice((text.upper(), text.lower(), text.title(), text.strip()))


def _foreign_letter(editor: Editor) -> str:
    """Code that looks at characters tends to know them by their numbers."""
    known = [n for n in editor.values.near if type(n) is int and n in _CODE_POINTS]
    if known and editor.rng.random() < 0.6:
        return chr(editor.rng.choice(known))
    return editor.rng.choice(_FOREIGN)


def replace_value(editor: Editor, goal: Goal) -> Node | None:
    site = _site(editor, goal)
    if site is None:
        return None
    values, roll = editor.values, editor.rng.random()
    if values.samples and editor.rng.random() < 0.7:
        return editor.put(site, values.sample(site.node))
    if roll < 0.15:  # two inputs that are equal
        other = editor.rng.choice(editor.view.sites)
        return None if nodes.uses_variables(other.node) else editor.put(site, other.node)
    if roll < 0.2 and (made := _earlier_object(editor, site)):
        return editor.put(site, made)
    if site.hint is not None or roll < 0.5:
        return editor.put(site, values.for_slot(site.name, site.hint))
    return editor.put(site, values.anything(site.name))


def _earlier_object(editor: Editor, site: Site) -> Node | None:
    """An object that the case has made, or another like it."""
    made = [part for part in editor.case.parts[: site.path[0]] if part.value in editor.view.classes]
    if not made:
        return None
    chosen = editor.rng.choice(made)
    if not conforms(chosen.children[0], narrowed(site.hint, chosen.children[0]) or site.hint):
        return None
    if editor.rng.random() < 0.4 and editor.case.parts[site.path[0]].kind not in nodes.GIVENS:
        return nodes.var(chosen.value)
    return editor.values.instance(editor.view.classes[chosen.value], 1, exact=True)


def add_argument(editor: Editor, goal: Goal) -> Node | None:
    calls, rng, values = editor.view.calls, editor.rng, editor.values
    if not calls:
        return None
    site = calls[-1] if rng.random() < 0.4 else rng.choice(calls)
    signature = site.signature
    declared = signature.positional[signature.positional_only :] + signature.keyword_only
    optional = [parameter for parameter in declared if parameter.default is not NO_DEFAULT]
    wanted = [parameter for parameter in optional if parameter.name in goal.text]
    if optional and rng.random() < 0.8:
        parameter = rng.choice(wanted if wanted and rng.random() < 0.7 else optional)
        return editor.pass_argument(site, parameter.name, values.argument(parameter))
    if signature.options and rng.random() < 0.6 and (name := values.constant(str)):
        return editor.pass_argument(site, name, values.for_slot(name, signature.options.hint))
    given = [child for child in site.node.children if child.kind != nodes.KEYWORD]
    following = (*signature.positional[len(given) - 1 :], signature.rest)[0]
    if following is None or any(
        child.value == following.name for child in site.node.children[len(given) :]
    ):
        return None
    children = (*given, values.argument(following), *site.node.children[len(given) :])
    return nodes.replace(editor.case, site.path, nodes.with_children(site.node, children))


def set_attribute(editor: Editor, goal: Goal) -> Node | None:
    """Put the receiver, or the level of logging, in a state that the goal's function asks about."""
    if "isEnabledFor" in goal.text or "getEffectiveLevel" in goal.text:
        return editor.give(nodes.VERBOSE, None)
    own, rng = editor.catalogue.facts(goal.scope).own_attributes, editor.rng
    names = names_in(goal.text) if rng.random() < 0.6 else own
    make = editor.values.for_slot if rng.random() < 0.6 else editor.values.anything
    return editor.assign(names, make, goal.line)


def remove_part(editor: Editor, goal: Goal) -> Node | None:
    case, rng = editor.case, editor.rng
    paths = [site.removal for site in editor.view.sites if site.removal]
    paths += [
        (i,) for i, part in enumerate(case.parts[:-1]) if part.kind != nodes.LET or not part.value
    ]
    return without(case, rng.choice(paths)) if paths else None


def without(case: Node, path: nodes.Path) -> Node:
    owner = nodes.at(case, path[:-1])
    if owner.kind == nodes.TWEAK and len(owner.children) == 2:
        return nodes.replace(case, path[:-1], owner.children[0])
    return nodes.replace(case, path, None)


def add_step(editor: Editor, goal: Goal) -> Node | None:
    """Another call: before the last one to prepare for it, or after it to build on it."""
    parts, rng, view = list(editor.case.parts), editor.rng, editor.view
    if len(parts) >= MAX_STEPS:
        return None
    first = max(
        (
            i + 1
            for i, part in enumerate(parts)
            if part.kind in nodes.GIVENS or part.value in view.classes
        ),
        default=0,
    )
    if first < len(parts) and rng.random() < 0.3:
        index = rng.randrange(first, len(parts))
        parts[index:index] = [parts[index]] * rng.choice((1, 1, 2))
        return nodes.case(parts)
    own = editor.catalogue.by_scope.get(goal.scope)
    if own and rng.random() < 0.25:
        routine, position = rng.choice(own), len(parts)
    else:
        related = [
            t
            for t in editor.catalogue.routines
            if not t.private
            and t.form != forms.CONSTRUCTOR
            and (steps.receiver_for(view, t) if view.classes else t.form == forms.FUNCTION)
        ]
        if not related:
            return None
        routine, position = (
            rng.choice(related),
            rng.randint(first, max(first, len(parts) - (rng.random() < 0.8))),
        )
    receiver = steps.receiver_for(view, routine)
    if (receiver is None and routine.form != forms.FUNCTION) or (
        routine.private and not editor.values.may_call_private
    ):
        return None
    parts.insert(position, steps.action(editor.values, routine, receiver))
    return nodes.case(parts)


def cross(editor: Editor, other: View) -> Node | None:
    """Take from another case a value of the same name, its givens, or its last steps."""
    rng, case = editor.rng, editor.case
    roll = rng.random()
    if roll < 0.6 and other.sites:
        for _ in range(4):
            donor = rng.choice(other.sites)
            matching = [
                site
                for site in editor.view.sites
                if site.name == donor.name and site.node != donor.node
            ]
            if matching and not nodes.uses_variables(donor.node):
                site = rng.choice(matching)
                return editor.put(
                    site, _merged(site.node, donor.node) if roll < 0.3 else donor.node
                )
    present = {(part.kind, part.value) for part in case.parts}
    givens = [
        p for p in other.case.parts if p.kind in nodes.GIVENS and (p.kind, p.value) not in present
    ]
    if givens and roll < 0.8:
        return nodes.case([*case.parts, *(givens if rng.random() < 0.5 else [rng.choice(givens)])])
    bound = steps.bound_names(case)
    tail = [
        part
        for part in other.case.parts[rng.randrange(len(other.case.parts)) :]
        if part.kind == nodes.LET and not part.value
        and all(node.value in bound for node in nodes.walk(part) if node.kind == nodes.VAR)
    ]  # fmt: skip
    head = case.parts[: len(case.parts) - (rng.random() < 0.3 and not case.last_step.value)]
    return (
        nodes.case([*head, *givens, *tail]) if tail and len(head) + len(tail) <= MAX_STEPS else None
    )


def _merged(mine: Node, theirs: Node) -> Node:
    """What either has: attributes, keys, or answers by calling line."""
    if mine.kind != theirs.kind or mine.kind not in _MERGEABLE:
        return theirs

    def key(child: Node) -> Hashable:
        return child.children[0] if mine.kind == nodes.DICT else child.value or child

    children = {key(child): child for child in mine.children}
    for child in theirs.children[:MAX_ELEMENTS]:
        own = children.setdefault(key(child), child)
        if own.kind in (nodes.PAIR, nodes.KEYWORD) and own.children[-1].kind in _MERGEABLE:
            inner = _merged(own.children[-1], child.children[-1])
            children[key(child)] = nodes.with_children(own, (*own.children[:-1], inner))
    return nodes.with_children(mine, children.values())


def make_public(editor: Editor, goal: Goal) -> Node | None:
    """In place of setting a private attribute, call a public method that works on it."""
    rng, case, catalogue = editor.rng, editor.case, editor.catalogue
    settings = [
        (index, place, member.value)
        for index, part in enumerate(case.parts)
        if part.value in editor.view.classes and part.children[0].kind == nodes.TWEAK
        for place, member in enumerate(part.children[0].children)
        if place and is_private(member.value)
    ]
    if not settings:
        return None
    index, place, name = rng.choice(settings)
    receiver = case.parts[index].value
    methods = [
        routine
        for routine in catalogue.routines
        if routine.owner in editor.view.classes[receiver].__mro__
        and routine.form in (forms.METHOD, forms.SETTER)
        and not (routine.private or catalogue.facts(routine.scope).returns)
        and name in catalogue.facts(routine.scope).names
    ]
    if not methods:
        return None
    routine, parts = rng.choice(methods), list(without(case, (index, 0, place)).children)
    count = rng.choice((1, 1, 2))
    calls = [steps.action(editor.values, routine, nodes.var(receiver)) for _ in range(count)]
    changed = nodes.case([*parts[: index + 1], *calls, *parts[index + 1 :]])
    # What is stored must go by the key that a later step asks for.
    later = {site.name: site.node for site in editor.view.sites if site.path[0] > index}
    for site in View(changed, catalogue).sites:
        is_new = index < site.path[0] <= index + count
        if is_new and site.node.kind == later.get(site.name, case).kind == nodes.CONST:
            changed = nodes.replace(changed, site.path, later[site.name])
    return changed


def make_real(editor: Editor, goal: Goal) -> Node | None:
    """Down the ladder: a real object for a stand-in, or the real collaborator for a patch."""
    rng = editor.rng
    patched = [i for i, part in enumerate(editor.case.parts) if part.kind == nodes.PATCH]
    doubles = [site for site in editor.view.sites if site.node.kind in (nodes.STANDIN, nodes.STUB)]
    if patched and (not doubles or rng.random() < 0.6):
        return nodes.replace(editor.case, (rng.choice(patched),), None)
    if not doubles:
        return remove_part(editor, goal)
    site = rng.choice(doubles)
    return editor.put(
        site,
        usage.real_object_like(editor, site.node) or editor.values.for_slot(site.name, site.hint),
    )
