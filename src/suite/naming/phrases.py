"""Puts conditions, messages and inputs into the few words that a test's name has room for."""

from __future__ import annotations

import ast
import re

from ...instrument import goals as kinds
from ...instrument.goals import Goal

MAX_NOUN_WORDS = 3

# For each operator, the words for its holding and for its not holding.
_RELATIONS: dict[type, tuple[str, str]] = {
    ast.Eq: ("is", "is not"), ast.NotEq: ("is not", "is"), ast.Is: ("is", "is not"),
    ast.IsNot: ("is not", "is"), ast.In: ("in", "not in"), ast.NotIn: ("not in", "in"),
    ast.Lt: ("below", "at least"), ast.LtE: ("at most", "above"), ast.Gt: ("above", "at most"),
    ast.GtE: ("at least", "below"),
}  # fmt: skip
_MIRRORED: dict[type, type] = {ast.Lt: ast.Gt, ast.LtE: ast.GtE, ast.Gt: ast.Lt, ast.GtE: ast.LtE}
SYMBOLS = {
    " ": "space", "\n": "newline", "\t": "tab", "\r": "return", ".": "dot", ",": "comma",
    ":": "colon", ";": "semicolon", "/": "slash", "\\": "backslash", "-": "dash", "+": "plus",
    "_": "underscore", "*": "star", "#": "hash", "@": "at sign", "?": "question mark", "!": "bang",
    "=": "equals", "%": "percent", "$": "dollar", "&": "ampersand", "|": "pipe", "~": "tilde",
    **dict.fromkeys("'\"`", "quote"), **dict.fromkeys("()[]<>", "bracket"),
    **dict.fromkeys("{}", "brace"),
}  # fmt: skip
# Calls that are best described by their first argument, or by their receiver.
_SEE_THROUGH = frozenset(
    "get getenv int float str enumerate sorted reversed list tuple set frozenset iter ord abs"
    " zip".split()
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
_PLACES = {"0": "first", "1": "second", "-1": "last"}
_DISPLAYS = (ast.Tuple, ast.List, ast.Set)
_PATTERN_METHODS = ("match", "fullmatch", "search")


def words(text: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", " ", text)
    spaced = re.sub(r"(?<=[A-Z]{2})(?=[A-Z][a-z]{2})", " ", spaced).lower()
    spaced = re.sub(r"\b(can)'t\b|(?<=\w)n't\b", lambda m: "cannot" if m[1] else " not", spaced)
    return [word for word in re.findall(r"[^\W_]+", spaced) if f"_{word}".isidentifier()]


def number_words(number: float) -> list[str]:
    return ["minus"] * (number < 0) + words(str(number).replace(".", " point "))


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
    if noun == ["self"]:  # only a container is looped over, or can be false
        return ["when", *["not"] * holds, "empty"]
    if goal.kind == kinds.BRANCH:  # a loop, or a case
        called = _noun(tree.func) if isinstance(tree, ast.Call) else []
        return ["with", *noun] if holds and noun and noun != called else []
    if isinstance(tree, ast.Compare):
        return _comparison(tree, holds)
    if isinstance(tree, ast.Call) and _noun(tree.func)[-1:] not in (["get"], ["getenv"], ["len"]):
        said = _predicate(tree, holds)
        return said and ["when", *said]
    if noun[1:] and noun[0] in ("is", "has"):
        return ["when", *["not"] * (not holds), *noun[noun[0] == "is" :]]
    noun = noun[1:] if noun[:1] == ["with"] else noun
    return ["with" if holds else "without", *noun] if noun else []


def _comparison(tree: ast.Compare, holds: bool) -> list[str]:
    first, operator, second = tree.left, type(tree.ops[0]), tree.comparators[0]
    if tree.ops[1:]:
        is_range = all(type(each) in _MIRRORED for each in tree.ops) and _noun(second)
        where = ["in"] if holds else ["out", "of"]
        return ["when", *_noun(second), *where, "range"] if is_range else []
    if isinstance(first, ast.Constant) and operator not in (ast.In, ast.NotIn):
        first, operator, second = second, _MIRRORED.get(operator, operator), first
    left, right = _noun(first), _noun(second)
    relation = _RELATIONS[operator][not holds].split()
    if not left:
        return []
    if operator in (ast.In, ast.NotIn) and isinstance(second, _DISPLAYS):
        is_in = relation == ["in"]
        said = _choice(second, is_in) or ["known" if is_in else "unknown"]
        return ["when", *left, "is", *said]
    if operator in (ast.In, ast.NotIn) and isinstance(first, ast.Constant) and right:
        return ["when", *right, "has" if relation == ["in"] else "lacks", *left]
    if right == ["none"] and relation == ["is", "not"]:
        return ["with", *left]
    is_fixed = isinstance(second, (ast.Constant, ast.UnaryOp, *_DISPLAYS, ast.Dict))
    if operator in (ast.Eq, ast.NotEq) and not (is_fixed or ast.unparse(second)[-1].isupper()):
        # Two objects that are equal are still two.
        relation = ["equals"] if relation == ["is"] else ["differs", "from"]
        if left == right:
            return ["with", "equal" if relation == ["equals"] else "different", *left]
    if (left, right) == (["self"], ["other"]) and operator in (ast.Is, ast.IsNot):
        return ["with", "itself"] if relation == ["is"] else []
    if left == right:
        left, right = _owned(first), _owned(second)
    return ["when", *left, *relation, *right] if right and left != right else []


def _owned(node: ast.expr) -> list[str]:
    """Its noun, after whose it is."""
    owner = _noun(node.value)[-1:] if isinstance(node, ast.Attribute) else []
    return (["own"] if owner == ["self"] else owner) + _noun(node)


def _choice(options: ast.expr, holds: bool) -> list[str]:
    """Words to follow "is". Naming only the first of many would say something false."""
    if ast.unparse(options) in ("cls", "type(self)", "self.__class__"):
        return ["of", "same" if holds else "another", "class"]
    if isinstance(options, ast.Call):
        return []
    each = list(map(_noun, options.elts if isinstance(options, _DISPLAYS) else [options]))
    if len(each) == 1 and each[0]:
        return ["not"] * (not holds) + each[0]
    if len(each) == 2 and all(each) and each[0] != each[1]:
        return [*each[0], "or", *each[1]] if holds else ["neither", *each[0], "nor", *each[1]]
    return []


def _predicate(call: ast.Call, holds: bool) -> list[str]:
    verb, negation = _noun(call.func), ["not"] * (not holds)
    arguments = [_noun(argument) for argument in call.args]
    owner = _noun(call.func.value)[-2:] if isinstance(call.func, ast.Attribute) else []
    last = verb[-1] if verb else ""
    is_os_path = owner == ["path"] and arguments and not last.endswith("with")
    owner = [] if is_os_path or owner in (["self"], ["re"]) else owner
    if verb == ["isinstance"] and arguments[1:]:
        said = _choice(call.args[1], holds)
        return [*arguments[0], "is", *said] if said and arguments[0] else []
    if verb in (["getattr"], ["hasattr"]) and arguments[1:]:
        return [*arguments[0][-1:], "has" if holds else "lacks", *arguments[1]]
    if last in _PATTERN_METHODS and arguments:
        return [*arguments[-1], *(["matches"] if holds else ["does", "not", "match"]), *owner]
    if last in _VERBS:
        if not all(arguments):
            return []
        parts = [owner, *arguments] if owner and last.endswith("with") else arguments or [owner]
        return [*parts[0], *_VERBS[last][not holds].split(), *(parts[1] if parts[1:] else ())]
    if verb and verb[0].startswith("is"):
        quality = [word for word in (verb[0][2:], *verb[1:]) if word]
        return [*(arguments[0][-2:] if arguments else owner), "is", *negation, *quality]
    if verb in (["any"], ["all"], []):
        return []
    if verb[0] in ("has", "can", "needs", "should", "contains"):
        return [*negation, *owner, *verb]
    return [*owner, *verb, "is", "true" if holds else "false"]


def _noun(node: ast.expr) -> list[str]:
    if isinstance(node, ast.Constant):
        text = node.value.decode("latin-1") if isinstance(node.value, bytes) else str(node.value)
        if type(node.value) is float:
            return number_words(node.value)
        if len(said := words(text)) > MAX_NOUN_WORDS:
            return []
        return said or words(SYMBOLS.get(text[:1], text or "empty"))
    if isinstance(node, (ast.Name, ast.Attribute)):
        return words(node.id if isinstance(node, ast.Name) else node.attr)[-MAX_NOUN_WORDS:]
    if isinstance(node, ast.Subscript):
        keyed = isinstance(node.slice, ast.Constant) and isinstance(node.slice.value, str)
        whole, place = _noun(node.value), _PLACES.get(ast.unparse(node.slice))
        if keyed or not whole:
            return _noun(node.slice) if keyed else []
        if place:
            return [place, "of", *whole]
        return [*whole, "part" if isinstance(node.slice, ast.Slice) else "item"]
    if isinstance(node, ast.Call):
        return _result(node)
    if isinstance(node, ast.UnaryOp):
        return ["minus"] * isinstance(node.op, ast.USub) + _noun(node.operand)
    parts = [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]
    if not parts:
        return ["empty"]
    if isinstance(node, (ast.NamedExpr, ast.Await, ast.Starred)) or not parts[1:]:
        return _noun(parts[0])
    return []  # naming one operand or element would say something false


def _result(call: ast.Call) -> list[str]:
    called = _noun(call.func)
    name = "_".join(called)
    if call.args and name in _SEE_THROUGH:
        return _noun(call.args[0])
    if call.args and name in _MEASURES:
        measured = _noun(call.args[0])
        return measured and [*measured, _MEASURES[name]]
    if call.args[1:] and name == "getattr":
        return _noun(call.args[1])
    if isinstance(call.func, ast.Attribute) and name in _TIDYING:
        return _noun(call.func.value)
    return called
