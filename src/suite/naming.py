"""Names a test after what it calls, how that ends, and the condition that sets it apart."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import count

from ..instrument.goals import Goal
from ..search.sites import SPECIAL_METHODS
from ..search.words import PLACEHOLDERS, WORDS
from ..subject.catalogue import Catalogue
from ..subject.references import last_name
from ..testcase import nodes
from ..testcase.draft import Draft
from ..testcase.nodes import Node
from . import phrases
from .ordering import called

MAX_NAME = 76  # with `def` and brackets it still fits a line
MAX_SENTENCE = 7  # words of a message; a longer one is not quoted in part
MAX_CONDITIONS = 6  # later ones are shared with so many tests that they say nothing
_FILLERS = frozenset("a an and at by for from in of on or the to with".split())
# A message that begins so names what was refused, and one with such a verb gives a reason.
_REFUSALS = frozenset(
    "bad duplicate empty illegal incorrect invalid malformed missing negative undefined unexpected"
    " unknown unrecognised unrecognized unsupported wrong".split()
)
_VERBS = frozenset("are cannot has is must needs not requires should too".split())


def action_of(case: Node, catalogue: Catalogue) -> tuple[str, ...]:
    """What is called. The class is named if the module has several."""
    target, action = called(catalogue, case), phrases.words(_called(case))
    owners = {each.owner for each in catalogue.targets if not each.private}
    if target and target.owner and len(owners) > 1:
        action = [w for w in phrases.words(target.owner.__name__)[-2:] if w not in action] + action
    return tuple(action)


def names_for(draft: Draft, action: tuple[str, ...], reasons: list[Goal]) -> Iterator[str]:
    """Endless, the best first. `reasons` are conditions that set the test apart, likewise."""
    conditions = [said for said in map(phrases.condition, reasons) if said][:MAX_CONDITIONS]
    # A name of one letter means nothing away from the code.
    conditions.sort(key=lambda said: len(said[1]) == 1)
    inputs = [["for", *said] for said in phrases.inputs(draft.case)]
    quoted = _reason(draft.message or "") if draft.raises else []
    outcomes = [quoted] * bool(quoted) + _outcomes(draft)
    endings: list[list[str]] = [[]] * bool(quoted or not conditions) + conditions
    endings += [first + second for first in conditions[:1] or [[]] for second in inputs]
    for ending in [*endings, []]:
        after = ["on", *ending[1:]] if ending[:1] == ["handles"] else ending
        names = ("_".join(["test", *action, *o, *(after if o else ending)]) for o in outcomes)
        # A condition that is cut short would say something else.
        if name := next((name for name in names if len(name) <= MAX_NAME), None):
            yield name
    stem = "_".join(["test", *action])[:MAX_NAME]
    yield stem
    yield from (f"{stem}_{number}" for number in count(2))


def _reason(message: str) -> list[str]:
    sentence = re.split(r"[:;,(]|\. ", message)[0]
    sentence = sentence.replace(">=", "at least").replace("<=", "at most")
    unquoted = re.sub(r"""(?<!\w)(["'`]).*?\1|\S*[/=]\S*""", "", sentence)
    said = [word for word in phrases.words(unquoted) if word not in ("a", "an", "the")]
    if said[1:] and said[0] in _REFUSALS:
        while said[-1] in _FILLERS or said[-1].isdigit():
            said.pop()
        return ["rejects", *said] if len(said) <= MAX_SENTENCE else []
    is_whole = unquoted == sentence and len(said) <= MAX_SENTENCE and _VERBS.intersection(said[1:])
    return ["raises", "because", *said] if is_whole else []


def _outcomes(draft: Draft) -> list[list[str]]:
    """Ways to say how the test ends, the fullest first."""
    if draft.raises is not None:
        return [["raises", *phrases.words(last_name(draft.raises.value))], ["raises"]]
    check = draft.checks[0] if draft.checks else nodes.NONE
    if check.kind != nodes.OPERATOR or check.children[0] != nodes.var("result"):
        return [[]]
    value = check.children[-1]
    if value.kind in nodes.SEQUENCES | {nodes.DICT} and not value.children:
        return [["returns", "empty"], []]
    is_word = type(value.value) is str and value.value.isalpha()
    is_word = is_word and value.value not in (*WORDS, *PLACEHOLDERS)
    is_given = any(part == value for part in nodes.walk(draft.case))
    if value.kind == nodes.CONST and (type(value.value) is bool or (is_word and not is_given)):
        return [["returns", *phrases.words(str(value.value))], []]
    return [[]]


def _called(case: Node) -> str:
    step = case.children[-1]
    node = step.children[0] if step.children else step
    if node.kind == nodes.DRIVE and node.children[0].kind == nodes.VAR:
        return f"{node.children[0].value} {node.value}"
    while node.kind in (nodes.DRIVE, nodes.TWEAK):
        node = node.children[0]
    prefix = {nodes.ASSIGN: "set ", nodes.DELETE: "delete "}.get(step.kind, "")
    if node.kind == nodes.OPERATOR:
        receiver = node.children[-1 if node.value == "in" else 0]
        method = SPECIAL_METHODS.get(node.value, "contains")
        return f"{_owner(receiver)} {f'{prefix} item' if prefix else method}"
    callee = node.children[0] if node.kind == nodes.CALL else node
    if callee.kind == nodes.ATTR:
        return f"{prefix}{callee.value}"
    if callee.kind in (nodes.REF, nodes.SUBCLASS):
        on = (
            _owner(node.children[1])
            if callee.value.startswith("builtins:") and node.children[1:]
            else ""
        )
        return f"{on} {last_name(callee.value)}"
    earlier = [n for n, part in enumerate(case.children[:-1]) if part.value == callee.value]
    if not earlier or callee.kind != nodes.VAR:
        return "scenario"
    return f"{_called(nodes.case(case.children[: earlier[-1] + 1]))} call"


def _owner(node: Node) -> str:
    return node.value if node.kind == nodes.VAR else ""
