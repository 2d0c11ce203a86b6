"""Names a test after what it calls and the condition that sets it apart."""

from __future__ import annotations

import ast
import re

from ..instrument import goals as kinds
from ..instrument.goals import Goal
from ..search.sites import SPECIAL_METHODS
from ..search.words import snake_case
from ..subject.references import last_name
from ..testcase import nodes
from ..testcase.nodes import Node

MAX_NAME = 72  # with `def`, brackets and a fixture, it still fits a line
MAX_WORDS = 6

# For each operator, the words for its holding and for its not holding.
_RELATIONS: dict[type, tuple[str, str]] = {
    ast.Eq: ("is", "is not"), ast.NotEq: ("is not", "is"), ast.Is: ("is", "is not"),
    ast.IsNot: ("is not", "is"), ast.In: ("in", "not in"), ast.NotIn: ("not in", "in"),
    ast.Lt: ("below", "at least"), ast.LtE: ("at most", "above"), ast.Gt: ("above", "at most"),
    ast.GtE: ("at least", "below"),
}  # fmt: skip


def name_for(
    case: Node, reasons: list[Goal], error: BaseException | None, message: str | None
) -> str:
    """`reasons` are the goals that the test is in the suite for, the most telling last."""
    words = ["test", *_words(_called(case))]
    if error is not None:
        said = _words(
            re.sub(r"""(["'`]).*?\1|\S*[\d/=]\S*""", "", (message or "").partition(":")[0])
        )
        words += ["raises", *(said[:MAX_WORDS] or _words(type(error).__name__))]
    elif condition := next(filter(None, map(_condition, reversed(reasons))), None):
        words += condition
    name = "_".join(words)
    return name if len(name) <= MAX_NAME else name[:MAX_NAME].rpartition("_")[0]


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
        return ["when", *_noun(tree.left), *relation, *_noun(tree.comparators[0])]
    if isinstance(tree, ast.Call) and _noun(tree.func) == ["isinstance"] and len(tree.args) == 2:
        return ["when", *_noun(tree.args[0]), "is", *["not"] * (not holds), *_noun(tree.args[1])]
    if isinstance(tree, ast.Call) and _noun(tree.func)[-1:] != ["get"]:
        subject = _noun(tree.func) + (_noun(tree.args[-1]) if tree.args else [])
        return ["when", *["not"] * (not holds), *subject]
    return ["with" if holds else "without", *_noun(tree)] if _noun(tree) else []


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
