"""Puts conditions, messages and inputs into the few words that a test's name has room for."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from ..instrument import goals as kinds
from ..instrument.goals import Goal
from ..testcase import nodes
from ..testcase.nodes import Node

MAX_NOUN_WORDS = 3

# For each operator, the words for its holding and for its not holding.
_RELATIONS: dict[type, tuple[str, str]] = {
    ast.Eq: ("is", "is not"), ast.NotEq: ("is not", "is"), ast.Is: ("is", "is not"),
    ast.IsNot: ("is not", "is"), ast.In: ("in", "not in"), ast.NotIn: ("not in", "in"),
    ast.Lt: ("below", "at least"), ast.LtE: ("at most", "above"), ast.Gt: ("above", "at most"),
    ast.GtE: ("at least", "below"),
}  # fmt: skip
_MIRRORED: dict[type, type] = {ast.Lt: ast.Gt, ast.LtE: ast.GtE, ast.Gt: ast.Lt, ast.GtE: ast.LtE}
_SYMBOLS = {
    " ": "space", "\n": "newline", "\t": "tab", "\r": "return", ".": "dot", ",": "comma",
    ":": "colon", ";": "semicolon", "/": "slash", "\\": "backslash", "-": "dash", "+": "plus",
    "_": "underscore", "*": "star", "#": "hash", "@": "at sign", "?": "question mark", "!": "bang",
    "=": "equals", "%": "percent", "$": "dollar", "&": "ampersand", "|": "pipe", "~": "tilde",
    **dict.fromkeys("'\"`", "quote"), **dict.fromkeys("()[]<>", "bracket"),
    **dict.fromkeys("{}", "brace"),
}  # fmt: skip
# Calls that are best described by their first argument, or by their receiver.
_SEE_THROUGH = frozenset(
    "get int float str enumerate sorted reversed list tuple set frozenset iter ord abs zip".split()
)
_TIDYING = frozenset("lower upper strip lstrip rstrip items keys values copy".split())
_MEASURES = {"len": "length", "sum": "sum", "type": "type", "min": "minimum", "max": "maximum"}
_VERBS = {
    "startswith": ("starts with", "does not start with"),
    "endswith": ("ends with", "does not end with"),
    "exists": ("exists", "does not exist"),
    "isfile": ("is a file", "is no file"),
    "isdir": ("is a folder", "is no folder"),
    "callable": ("is callable", "is not callable"),
}
_PATTERN_METHODS = ("match", "fullmatch", "search")


def words(text: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", " ", text).lower()
    spaced = re.sub(r"\b(can)'t\b|(?<=\w)n't\b", lambda m: "cannot" if m[1] else " not", spaced)
    return [word for word in re.findall(r"[^\W_]+", spaced) if f"_{word}".isidentifier()]


def inputs(case: Node) -> Iterator[list[str]]:
    """Short descriptions of the case's values, the last first."""
    for part in reversed(list(nodes.walk(case))):
        value = part.value
        if part.kind == nodes.CONST and type(value) in (int, float):
            yield ["minus"] * (value < 0) + words(str(value))
        elif part.kind == nodes.CONST and value in ("", b"", None):
            yield ["none" if value is None else "empty_text"]
        elif part.kind == nodes.CONST and 0 < len(said := words(str(value))) <= MAX_NOUN_WORDS:
            yield said
        elif part.kind in (nodes.LIST, nodes.DICT):
            size = len(part.children)
            yield [f"{size}_items" if size > 1 else "one_item" if size else f"empty_{part.kind}"]


def condition(goal: Goal) -> list[str]:
    """No words, if it cannot be said clearly."""
    try:
        tree = ast.parse(f"({goal.text})", mode="eval").body
    except SyntaxError:
        return []
    while isinstance(tree, ast.NamedExpr):
        tree = tree.value
    holds, noun = bool(goal.outcome), _noun(tree)
    if goal.kind == kinds.LINE:
        return ["handles", *noun] if noun else []
    if goal.kind == kinds.BRANCH:  # a loop, or a case
        called = _noun(tree.func) if isinstance(tree, ast.Call) else []
        return ["with", *noun] if holds and noun and noun != called else []
    if isinstance(tree, ast.Compare):
        return _comparison(tree, holds)
    if isinstance(tree, ast.Call) and _noun(tree.func)[-1:] != ["get"]:
        said = _predicate(tree, holds)
        return said and ["when", *said]
    if noun[1:] and noun[0] in ("is", "has"):
        return ["when", *["not"] * (not holds), *noun[noun[0] == "is" :]]
    noun = noun[1:] if noun[:1] == ["with"] else noun
    return ["with" if holds else "without", *noun] if noun else []


def _comparison(tree: ast.Compare, holds: bool) -> list[str]:
    first, operator, second = tree.left, type(tree.ops[0]), tree.comparators[0]
    if tree.ops[1:]:
        return ["when", *_noun(second), *(["in"] if holds else ["out", "of"]), "range"]
    if isinstance(first, ast.Constant) and operator not in (ast.In, ast.NotIn):
        first, operator, second = second, _MIRRORED.get(operator, operator), first
    left, right = _noun(first), _noun(second)
    relation = _RELATIONS[operator][not holds].split()
    if right == ["none"] and relation == ["is", "not"]:
        return ["with", *left] if left else []
    other = ["other"] * (left == right)
    return ["when", *left, *relation, *other, *right] if left and right else []


def _predicate(call: ast.Call, holds: bool) -> list[str]:
    verb, negation = _noun(call.func), ["not"] * (not holds)
    arguments = [_noun(argument) for argument in call.args]
    owner = _noun(call.func.value)[-2:] if isinstance(call.func, ast.Attribute) else []
    last = verb[-1] if verb else ""
    is_os_path = owner == ["path"] and arguments and not last.endswith("with")
    owner = [] if is_os_path or owner in (["self"], ["re"]) else owner
    if verb == ["isinstance"] and arguments[1:]:
        return [*arguments[0], "is", *negation, *arguments[1]]
    if verb in (["getattr"], ["hasattr"]) and arguments[1:]:
        return [*arguments[0][-1:], "has" if holds else "lacks", *arguments[1]]
    if last in _PATTERN_METHODS and arguments:
        return [*arguments[-1], *(["matches"] if holds else ["does", "not", "match"]), *owner]
    if last in _VERBS:
        parts = [owner, *arguments] if owner and last.endswith("with") else arguments or [owner]
        return [*parts[0], *_VERBS[last][not holds].split(), *(parts[1] if parts[1:] else ())]
    if verb and verb[0].startswith("is"):
        quality = [word for word in (verb[0][2:], *verb[1:]) if word]
        return [*(arguments[0][-2:] if arguments else owner), "is", *negation, *quality]
    if verb in (["any"], ["all"]):
        return []
    return [*negation, *owner, *verb]


def _noun(node: ast.expr) -> list[str]:
    if isinstance(node, ast.Constant):
        text = node.value.decode("latin-1") if isinstance(node.value, bytes) else str(node.value)
        return words(text)[:MAX_NOUN_WORDS] or words(_SYMBOLS.get(text[:1], text or "empty"))
    if isinstance(node, (ast.Name, ast.Attribute)):
        return words(node.id if isinstance(node, ast.Name) else node.attr)[-MAX_NOUN_WORDS:]
    if isinstance(node, ast.Subscript):
        keyed = isinstance(node.slice, ast.Constant) and isinstance(node.slice.value, str)
        return _noun(node.slice if keyed else node.value)
    if isinstance(node, ast.Call):
        return _result(node)
    if isinstance(node, ast.UnaryOp):
        return ["minus"] * isinstance(node.op, ast.USub) + _noun(node.operand)
    parts = [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]
    if isinstance(node, ast.BinOp):
        return []  # naming one operand would say something false
    return _noun(parts[0]) if parts else ["empty"]


def _result(call: ast.Call) -> list[str]:
    called = _noun(call.func)
    name = "_".join(called)
    if call.args and name in _SEE_THROUGH:
        return _noun(call.args[0])
    if call.args and name in _MEASURES:
        return [*_noun(call.args[0]), _MEASURES[name]]
    if call.args[1:] and name == "getattr":
        return _noun(call.args[1])
    if isinstance(call.func, ast.Attribute) and name in _TIDYING:
        return _noun(call.func.value)
    return called
