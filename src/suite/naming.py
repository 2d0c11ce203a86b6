"""Names a test after what it calls and the condition that sets it apart."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from itertools import count, dropwhile

from ..instrument import goals as kinds
from ..instrument.goals import Goal
from ..search.sites import SPECIAL_METHODS
from ..search.words import WORDS, snake_case
from ..subject.catalogue import Catalogue
from ..subject.references import last_name
from ..testcase import nodes
from ..testcase.draft import Draft
from ..testcase.nodes import Node
from .ordering import called

MAX_NAME = 72  # with `def`, brackets and a fixture, it still fits a line
MAX_WORDS = 6
MAX_CONDITIONS = 6  # later ones are shared with so many tests that they say nothing
_FILLERS = frozenset(
    "a an and are at be but by can could for from in is must not of on or should than that the to"
    " was when with without".split()
)

# For each operator, the words for its holding and for its not holding.
_RELATIONS: dict[type, tuple[str, str]] = {
    ast.Eq: ("is", "is not"), ast.NotEq: ("is not", "is"), ast.Is: ("is", "is not"),
    ast.IsNot: ("is not", "is"), ast.In: ("in", "not in"), ast.NotIn: ("not in", "in"),
    ast.Lt: ("below", "at least"), ast.LtE: ("at most", "above"), ast.Gt: ("above", "at most"),
    ast.GtE: ("at least", "below"),
}  # fmt: skip


def names_for(draft: Draft, reasons: list[Goal], catalogue: Catalogue) -> Iterator[str]:
    """Endless, the best first. `reasons` are conditions that the test meets, likewise."""
    target = called(catalogue, draft.case)
    action = _words(_called(draft.case))
    owners = {each.owner for each in catalogue.targets if not each.private}
    if target and target.owner and len(owners) > 1:
        action = [w for w in _words(target.owner.__name__)[-2:] if w not in action] + action
    stem = ["test", *action, *_outcome(draft, action)]
    conditions = [words for words in map(_condition, reasons[:MAX_CONDITIONS]) if words]
    if target:  # those of a helper say less about the call
        own = [_condition(goal) for goal in reasons if goal.scope == target.scope]
        conditions.sort(key=lambda words: words not in own)
    inputs = [["for", *words] for words in _inputs(draft.case)]
    plain: list[list[str]] = [[]] if draft.raises is not None or not conditions else []
    endings = plain + conditions + inputs
    endings += [first + second for first in conditions[:1] for second in inputs]
    yield from (_joined(stem + ending) for ending in endings)
    yield from (f"{_joined(stem + endings[0])}_{number}" for number in count(2))


def _joined(words: list[str]) -> str:
    while len("_".join(words)) > MAX_NAME or (words[2:] and words[-1] in _FILLERS):
        words = words[:-1]
    return "_".join(words)


def _outcome(draft: Draft, action: list[str]) -> list[str]:
    if draft.raises is not None:
        module, _, name = str(draft.raises.value).partition(":")
        sentence = re.split(r"[:;,(]|\. ", draft.message or "")[0]
        sentence = sentence.replace(">=", "at least").replace("<=", "at most")
        said = _words(re.sub(r"""(["'`]).*?\1|\S*[\d/=]\S*""", "", sentence))
        said = list(dropwhile(("a", "an", "the").__contains__, said))[:MAX_WORDS]
        named = [word for word in _words(last_name(name)) if word not in ("error", "exception")]
        is_telling = module != "builtins" and len(named) > 1
        said = list(dropwhile(_FILLERS.__contains__, reversed(said)))[::-1]
        if said and said[0] in action:  # the message begins with what the name has just said
            said = said[len(said) > 2 :]
        return ["raises", *(named if is_telling else said if said[1:] else _words(name))]
    check = draft.checks[0] if draft.checks else nodes.NONE
    if check.kind != nodes.OPERATOR or check.children[0] != nodes.var("result"):
        return []
    value = check.children[-1]
    if value.kind in nodes.SEQUENCES | {nodes.DICT} and not value.children:
        return ["returns", "empty"]
    is_word = type(value.value) is str and value.value.isalpha() and value.value not in WORDS
    is_given = any(part == value for part in nodes.walk(draft.case))
    if value.kind == nodes.CONST and (type(value.value) is bool or (is_word and not is_given)):
        return ["returns", *_words(str(value.value))[:MAX_WORDS]]
    return []


def _inputs(case: Node) -> Iterator[list[str]]:
    """Short descriptions of the last step's values, the last first."""
    for part in reversed(list(nodes.walk(case.children[-1]))):
        value = part.value
        if part.kind == nodes.CONST and type(value) in (int, float):
            yield ["minus"] * (value < 0) + _words(str(value))
        elif part.kind == nodes.CONST and value in ("", b"", None):
            yield ["none" if value is None else "empty_text"]
        elif part.kind == nodes.CONST and 0 < len(words := _words(str(value))) <= MAX_WORDS // 2:
            yield words
        elif part.kind in (nodes.LIST, nodes.DICT):
            size = len(part.children)
            yield [
                f"empty_{part.kind}" if not size else f"{size}_items" if size > 1 else "one_item"
            ]


def _words(text: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()
    return [word for word in re.findall(r"[^\W_]+", spaced) if f"_{word}".isidentifier()]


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
        return f"{prefix}{_owner(receiver)} {SPECIAL_METHODS.get(node.value, 'contains')}"
    callee = node.children[0] if node.kind == nodes.CALL else node
    if callee.kind == nodes.ATTR:
        return f"{prefix}{callee.value}"
    if callee.kind in (nodes.REF, nodes.SUBCLASS):
        on = (
            _owner(node.children[1])
            if callee.value.startswith("builtins:") and node.children[1:]
            else ""
        )
        return f"{on} {snake_case(last_name(callee.value)) or last_name(callee.value)}"
    made = next((p for p in case.children if p.value == callee.value and p is not step), None)
    return (
        f"{_called(nodes.case([made]))} call" if made and callee.kind == nodes.VAR else "scenario"
    )


def _owner(node: Node) -> str:
    return node.value if node.kind == nodes.VAR else ""


def _condition(goal: Goal) -> list[str]:
    try:
        tree = ast.parse(f"({goal.text})", mode="eval").body
    except SyntaxError:
        return []
    if goal.kind == kinds.LINE:
        return ["handles", *_noun(tree)] if goal.text else []
    holds = bool(goal.outcome)
    if goal.kind == kinds.BRANCH:  # a loop, or a case
        return ["with", *_noun(tree)][:MAX_WORDS] if holds and _noun(tree) else []
    if isinstance(tree, ast.Compare):
        relation = _RELATIONS[type(tree.ops[0])][not holds].split()
        left, right = _noun(tree.left), _noun(tree.comparators[0])
        return ["when", *left, *relation, *(["other"] * (left == right)), *right]
    if isinstance(tree, ast.Call) and _noun(tree.func) == ["isinstance"] and len(tree.args) == 2:
        return ["when", *_noun(tree.args[0]), "is", *["not"] * (not holds), *_noun(tree.args[1])]
    if isinstance(tree, ast.Call) and _noun(tree.func)[-1:] != ["get"]:
        return ["when", *_predicate(tree, holds)]
    return ["with" if holds else "without", *_noun(tree)] if _noun(tree) else []


def _predicate(call: ast.Call, holds: bool) -> list[str]:
    verb, negation = _noun(call.func), ["not"] * (not holds)
    arguments = [_noun(argument) for argument in call.args]
    if verb in (["getattr"], ["hasattr"]) and arguments[1:]:
        return [*["no"] * (not holds), *arguments[1]]
    if verb[:1] == ["is"] and arguments:
        return [*arguments[0][-2:], "is", *negation, *verb[1:]]
    owner = _noun(call.func.value)[-2:] if isinstance(call.func, ast.Attribute) else []
    owner = [] if owner == ["self"] else owner
    return [*owner, *negation, *verb, *(arguments[-1] if arguments else [])]


def _noun(node: ast.expr) -> list[str]:
    if isinstance(node, ast.Constant):
        return _words(str(node.value))[:3] or ["empty" if node.value == "" else "symbol"]
    if isinstance(node, (ast.Name, ast.Attribute)):
        return _words(node.id if isinstance(node, ast.Name) else node.attr)[-3:]
    if isinstance(node, ast.Subscript):
        keyed = isinstance(node.slice, ast.Constant) and isinstance(node.slice.value, str)
        return _noun(node.slice if keyed else node.value)
    if isinstance(node, ast.Call):
        called = _noun(node.func)
        if node.args and called in (
            ["get"],
            ["int"],
            ["float"],
            ["str"],
            ["len"],
            ["enumerate"],
            ["sorted"],
        ):
            return _noun(node.args[0]) + ["length"] * (called == ["len"])
        if isinstance(node.func, ast.Attribute) and called in (
            ["lower"],
            ["upper"],
            ["strip"],
            ["items"],
            ["keys"],
            ["values"],
        ):
            return _noun(node.func.value)
        return called
    if isinstance(node, ast.UnaryOp):
        return ["minus"] * isinstance(node.op, ast.USub) + _noun(node.operand)
    parts = [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]
    return _noun(parts[0]) if parts else []
