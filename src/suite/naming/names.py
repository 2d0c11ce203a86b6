"""Names a test after what it calls, how that ends, and the condition that sets it apart."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from http import HTTPStatus
from itertools import combinations, count

from ...instrument.goals import Goal
from ...search.adapters.frameworks import frameworks
from ...search.sites import SPECIAL_METHODS
from ...search.words import PLACEHOLDERS, WORDS
from ...subject.catalogue import Catalogue
from ...subject.references import last_name
from ...testcase import nodes
from ...testcase.draft import Draft
from ...testcase.nodes import Node
from ..callees import action_in, class_at
from ..observing.scene import CALLED, CHANGED, PRINTED, RETURNED, UNCHANGED, WRITTEN, Observation
from ..ordering import called
from . import phrases
from .circumstances import Phrase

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
_EDGES = frozenset({"empty", "blank", "zero", "negative"})
_FURTHER = ("other", "a_third", "a_fourth", "a_fifth", "a_sixth")
_EFFECTS = {PRINTED: "prints message", "warned": "warns", "logged": "logs message"}
_USES = {
    **dict.fromkeys(("enter", "async enter"), "as context manager"),
    **dict.fromkeys(("iterate", "iterate some", "async iterate"), "iteration"),
    "await": "awaited",
}


def action_of(case: Node, catalogue: Catalogue, variables: Mapping[str, object]) -> tuple[str, ...]:
    """What is called. Its class is named, unless that is the module's only one."""
    if door := frameworks(catalogue).entered(case):
        return tuple(phrases.words(door.route or door.scope.rpartition("<locals>.")[2]))
    cls, said = _action(case, catalogue, variables)
    owners = {each.owner for each in catalogue.routines if not each.private}
    action = phrases.words(said)
    if cls is None or (owners == {cls} and said.split()[0] in dir(cls) and said[0] != "_"):
        return tuple(action)
    owner = phrases.words(cls.__name__)[-phrases.MAX_NOUN_WORDS :]
    return tuple(action if action[: len(owner)] == owner else owner + action)


def names_for(
    draft: Draft,
    action: tuple[str, ...],
    checks: list[Observation],
    reasons: list[Goal],
    inputs: list[Phrase],
    edge: Phrase = (),
) -> Iterator[str]:
    """Endless, the best first. `reasons` and `inputs` set the test apart, likewise.

    A test that was made for an `edge` is named after that first.
    """
    conditions = [said for said in map(phrases.condition, reasons) if said][:MAX_CONDITIONS]
    # A name of one letter means nothing away from the code.
    conditions.sort(key=lambda said: len(said[1]) == 1)
    quoted = _reason(draft.message or "", draft.case) if draft.raises else []
    outcomes = [quoted] * bool(quoted) + _outcomes(draft, checks)
    if outcomes[0][:1] in (["updates"], ["leaves"]) and outcomes[0][1] in action:
        outcomes[0] = ["changes", "nothing"] * (outcomes[0][0] == "leaves")  # not its name twice
    endings: list[list[str]] = [list(edge)] * bool(edge) + [[]] * bool(quoted) + conditions
    # With nothing else to say, an edge such as empty input is worth its words.
    endings += [list(said) for said in inputs if said[1] in _EDGES and not conditions]
    endings += [[]] * (not conditions) + [*map(list, inputs), []]
    endings += [[*one, "and", *other] for one, other in combinations(inputs[:MAX_CONDITIONS], 2)]
    endings += [["with", which, "input"] for which in _FURTHER]
    for ending in endings:
        after = ["on", *ending[1:]] if ending[:1] == ["handles"] else ending
        names = ("_".join(["test", *action, *o, *(after if o else ending)]) for o in outcomes)
        # A condition that is cut short would say something else.
        if name := next((name for name in names if len(name) <= MAX_NAME), None):
            yield name
    stem = "_".join(["test", *action])
    yield stem
    yield from (f"{stem}_with_input_number_{number}" for number in count(2))


def _reason(message: str, case: Node) -> list[str]:
    sentence = re.split(r"[:;,(]|\. ", message)[0]
    sentence = sentence.replace(">=", "at least").replace("<=", "at most")
    unquoted = re.sub(r"""(?<!\w)(["'`]).*?\1|\S*[/=]\S*""", "", sentence)
    said = [word for word in phrases.words(unquoted) if word not in ("a", "an", "the")]
    if said[1:] and said[0] in _REFUSALS:
        while said[-1] in (*_FILLERS, *PLACEHOLDERS, *WORDS) or said[-1].isdigit():
            said.pop()
        return ["rejects", *said] if len(said) <= MAX_SENTENCE else []
    given = {str(part.value).lower() for part in nodes.walk(case) if part.kind == nodes.CONST}
    if given.intersection(said[:1]) or {*PLACEHOLDERS, *WORDS}.intersection(said):
        return []  # it repeats the input
    is_whole = unquoted == sentence and len(said) <= MAX_SENTENCE and _VERBS.intersection(said[1:])
    return ["raises", "because", *said] if is_whole else []


def _outcomes(draft: Draft, checks: list[Observation]) -> list[list[str]]:
    """Ways to say how the test ends, the fullest first."""
    if draft.raises is not None:
        if (error := last_name(draft.raises.value)) == "SystemExit":
            return [["exits"]]
        return [["raises", *phrases.words(error)], ["raises"]]
    first = next((check for check in checks if check.strength <= UNCHANGED), None)
    if first is None:
        return [[]]
    said = _answer(first.check, draft.case) if first.about == RETURNED else _effect(first)
    return [said, []] if said else [[]]


def _answer(check: Node, case: Node) -> list[str]:
    if check.kind != nodes.OPERATOR or check.value not in ("==", "is"):
        return []
    where, value = check.children
    if where.kind == nodes.ATTR and where.owner.kind == nodes.VAR:
        if where.value == "status_code":
            if value.value in range(300, 400):
                return ["redirects"]
            return ["responds", *phrases.words(_status(value.value))]
        if where.value == "exit_code":
            return ["fails" if value.value else "succeeds"]
    if where != nodes.var("result"):
        return []
    is_text = value.kind == nodes.CONST and type(value.value) is str
    if (value.kind in nodes.SEQUENCES | {nodes.DICT} and not value.children) or value.value == "":
        return ["returns", "empty"]
    is_word = (
        is_text and value.value.isalpha() and value.value.lower() not in (*WORDS, *PLACEHOLDERS)
    )
    is_given = is_word and value.value.lower() in repr(case).lower().split("'")
    if value.kind == nodes.CONST and (check.value == "is" or (is_word and not is_given)):
        return ["returns", *phrases.words(str(value.value))]
    return []


def _status(code: object) -> str:
    return next((status.phrase for status in HTTPStatus if status == code), "")


def _effect(observation: Observation) -> list[str]:
    parts = list(nodes.walk(observation.check))
    attributes = [part.value for part in parts if part.kind == nodes.ATTR]
    variables = [part.value for part in parts if part.kind == nodes.VAR]
    if observation.about == CALLED:
        stub = next((each for each in attributes[1:] if each != "return_value"), variables[0])
        verb = ["does", "not", "call"] if attributes[0] == "assert_not_called" else ["calls"]
        return [*verb, *phrases.words(last_name(stub))]
    place = observation.check.children[0]
    name = place.value if place.kind == nodes.ATTR else "".join(variables[:1])
    held = phrases.words(name) or ["state"]
    if observation.strength == UNCHANGED:
        return ["leaves", *held, "unchanged"] if observation.about == CHANGED else []
    if observation.about == CHANGED:
        return ["updates", *held]
    if observation.about == WRITTEN:
        is_gone, is_folder = observation.check.value == "not", "is_dir" in attributes
        return [] if is_gone else ["makes", "folder"] if is_folder else ["writes", "file"]
    return _EFFECTS.get(observation.about, "").split()


def _action(
    case: Node, catalogue: Catalogue, variables: Mapping[str, object]
) -> tuple[type | None, str]:
    """The class that the last step works on, and what it does."""
    step = case.last_step
    node = action_in(step)
    while node.kind in (nodes.TUPLE, nodes.LIST) and node.children:
        node = node.children[-1]
    prefix = {nodes.ASSIGN: "set ", nodes.DELETE: "delete "}.get(step.kind, "")

    def class_of(receiver: Node) -> type | None:
        cls = class_at(receiver, variables)
        return cls if cls and catalogue.project.has_module(str(cls.__module__)) else None

    if step.kind == nodes.VERBATIM:
        for method in re.findall(r"\.(\w+)\(", step.value)[::-1]:
            for routine in catalogue.by_name.get(method, ()):
                return routine.owner, method
        return _source_of(step, case, catalogue, variables)
    if node.kind == nodes.OPERATOR:
        receiver = node.children[-1 if node.value in ("in", "not in") else 0]
        method = SPECIAL_METHODS.get(node.value, "__contains__" if "in" in node.value else "is")
        if receiver.kind == nodes.CALL and not class_of(receiver):
            return _source_of(receiver, case, catalogue, variables)
        return class_of(receiver), f"{prefix} item" if prefix else method
    callee = node.children[0] if node.kind == nodes.CALL else node
    if callee.kind == nodes.ATTR:
        return class_of(callee.children[0]), f"{prefix}{callee.value}"
    if callee.kind in (nodes.REF, nodes.SUBCLASS):
        owner, _, name = callee.value.replace(":", ":.").rpartition(".")
        if owner == "builtins:" and node.children[1:]:
            cls = class_of(node.children[1])
            if cls and hasattr(cls, f"__{name}__"):
                return cls, f"__{name}__"
            callee = node.children[1]
            if callee.kind in (nodes.VAR, nodes.CALL):
                return _source_of(callee, case, catalogue, variables)
        is_member = not owner.endswith(":")
        holder = Node(nodes.REF, owner.replace(":.", ":"))
        return class_of(holder) if is_member else None, name or "module"
    if callee.kind == nodes.VAR and (cls := class_of(callee)):
        use = _USES.get(step.children[0].value, "use")
        return cls, "__call__" if node.kind == nodes.CALL else use
    return _source_of(callee, case, catalogue, variables)


def _source_of(
    node: Node, case: Node, catalogue: Catalogue, variables: Mapping[str, object]
) -> tuple[type | None, str]:
    """What an earlier call returned is named after that call."""
    before = case.parts[:-1]
    if node.kind == nodes.CALL:
        return _action(nodes.case([*before, nodes.let(None, node)]), catalogue, variables)
    bound = [index for index, step in enumerate(before) if step[:2] == (nodes.LET, node.value)]
    if node.kind == nodes.VAR and bound:
        return _action(nodes.case(before[: bound[-1] + 1]), catalogue, variables)
    routine = called(catalogue, case)
    return (routine.owner, routine.name) if routine else (None, "scenario")
