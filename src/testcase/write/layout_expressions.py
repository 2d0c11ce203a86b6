"""Where an expression may break across lines, following the rules of `ruff format`."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from ..literals import escaped, quoted, spell
from .wrapping import (
    SOFT,
    SPACE,
    Atom,
    Doc,
    Group,
    Parenthesized,
    brackets,
    commas,
    flat,
    joined,
    only_brackets,
    parentheses_if_broken,
)

# How tightly each form binds, loosest first.
_WALRUS, _TEST, _OR, _AND, _NOT, _COMPARE = range(6)
_UNARY, _POWER, _AWAIT, _PRIMARY = range(12, 16)
_OPERATORS: dict[type[ast.AST], tuple[str, int]] = {
    ast.Or: ("or", _OR),
    ast.And: ("and", _AND),
    ast.Not: ("not ", _NOT),
    ast.Eq: ("==", _COMPARE),
    ast.NotEq: ("!=", _COMPARE),
    ast.Lt: ("<", _COMPARE),
    ast.LtE: ("<=", _COMPARE),
    ast.Gt: (">", _COMPARE),
    ast.GtE: (">=", _COMPARE),
    ast.In: ("in", _COMPARE),
    ast.NotIn: ("not in", _COMPARE),
    ast.Is: ("is", _COMPARE),
    ast.IsNot: ("is not", _COMPARE),
    ast.BitOr: ("|", 6),
    ast.BitXor: ("^", 7),
    ast.BitAnd: ("&", 8),
    ast.LShift: ("<<", 9),
    ast.RShift: (">>", 9),
    ast.Add: ("+", 10),
    ast.Sub: ("-", 10),
    ast.Mult: ("*", 11),
    ast.Div: ("/", 11),
    ast.FloorDiv: ("//", 11),
    ast.Mod: ("%", 11),
    ast.MatMult: ("@", 11),
    ast.USub: ("-", _UNARY),
    ast.UAdd: ("+", _UNARY),
    ast.Invert: ("~", _UNARY),
    ast.Pow: ("**", _POWER),
}
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_DISPLAYS = (ast.List, ast.Tuple, ast.Set, ast.Dict, *_COMPREHENSIONS)
_TRAILERS = (ast.Attribute, ast.Call, ast.Subscript)


def symbol(operator: ast.AST) -> str:
    return _OPERATORS[type(operator)][0]


def outermost(tree: ast.expr) -> Doc:
    """An expression that no bracket surrounds, so that it may need parentheses to break."""
    if isinstance(tree, ast.Yield | ast.YieldFrom):
        return _bare(tree)
    doc = expression(tree)
    head = tree.operand if isinstance(tree, ast.UnaryOp) else tree
    if isinstance(head, ast.Await):
        head = head.value
    if _binding(head) == _PRIMARY and not _is_fluent(head):
        closed = [part for part in ast.walk(head) if _has_content(part)]
        return only_brackets(doc) if closed or isinstance(head, _DISPLAYS) else Atom(doc)
    operands = _operands(head)
    if len(operands) == 2 and (
        _has_content(operands[-1], subscripts=False)
        or _starts_bracketed(operands[0])
        or any(_binding(operand) <= _binding(head) for operand in operands)
    ):
        return Parenthesized(doc)
    return parentheses_if_broken(doc)


def unparenthesized(tree: ast.expr) -> Doc:
    """An expression in a place where only its own brackets may break."""
    return only_brackets(expression(tree))


def _operands(tree: ast.expr) -> list[ast.expr]:
    if isinstance(tree, ast.Compare):
        return [tree.left, *tree.comparators]
    if isinstance(tree, ast.BoolOp):
        return tree.values
    if isinstance(tree, ast.BinOp):
        same = _binding(tree.left) == _binding(tree)
        return [*(_operands(tree.left) if same else [tree.left]), tree.right]
    return []


def _has_content(tree: ast.AST, *, subscripts: bool = True) -> bool:
    if isinstance(tree, ast.Call):
        return bool(tree.args or tree.keywords)
    if isinstance(tree, ast.List | ast.Tuple | ast.Set):
        return bool(tree.elts)
    if isinstance(tree, ast.Dict):
        return bool(tree.keys)
    return isinstance(tree, _COMPREHENSIONS) or (subscripts and isinstance(tree, ast.Subscript))


def _starts_bracketed(tree: ast.expr) -> bool:
    while isinstance(tree, _TRAILERS):
        tree = tree.func if isinstance(tree, ast.Call) else tree.value
    return isinstance(tree, _DISPLAYS) and _has_content(tree)


def _binding(tree: ast.expr) -> int:
    if isinstance(tree, ast.BinOp | ast.BoolOp | ast.UnaryOp):
        return _OPERATORS[type(tree.op)][1]
    if isinstance(tree, ast.Compare):
        return _COMPARE
    if isinstance(tree, ast.IfExp | ast.Lambda):
        return _TEST
    if isinstance(tree, ast.NamedExpr | ast.Yield | ast.YieldFrom):
        return _WALRUS
    return _AWAIT if isinstance(tree, ast.Await) else _PRIMARY


def expression(tree: ast.expr, tightest: int = _TEST) -> Doc:
    if _binding(tree) < tightest:
        return brackets("(", Group(_bare(tree)), ")")
    doc = _bare(tree)
    breaks_itself = _operands(tree) or isinstance(tree, ast.IfExp) or _is_fluent(tree)
    return Group(doc) if breaks_itself else doc


def _operand(tree: ast.expr, tightest: int) -> Doc:
    """Operators of one precedence break together; tighter ones only if they must."""
    return _bare(tree) if _binding(tree) == tightest != _PRIMARY else expression(tree, tightest)


def _bare(tree: ast.expr) -> Doc:
    binding = _binding(tree)
    match tree:
        case ast.Constant(value=str(text), kind="r"):
            return quoted(text, raw=True)
        case ast.Constant(value):
            return spell(value)
        case ast.Name(name):
            return name
        case ast.Attribute() | ast.Call() | ast.Subscript():
            return _chain(tree, _is_fluent(tree))
        case ast.Tuple([only]):
            return brackets("(", [expression(only), ","], ")")
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            ends = {ast.List: "[]", ast.Tuple: "()", ast.Set: "{}"}[type(tree)]
            return _display(ends, [expression(item) for item in items])
        case ast.Dict(keys, values):
            return _display("{}", [_item(*item) for item in zip(keys, values, strict=True)])
        case ast.Starred(inner):
            return ["*", expression(inner, _COMPARE + 1)]
        case ast.UnaryOp(operator, operand):
            return [symbol(operator), expression(operand, binding)]
        case ast.BinOp(left, ast.Pow(), right):
            hugs = _is_simple(left) and _is_simple(right)
            power: Doc = [SOFT, "**"] if hugs else [SPACE, "** "]
            return [expression(left, _AWAIT), power, expression(right, _UNARY)]
        case ast.BinOp(left, operator, right):
            sign = symbol(operator)
            return [_operand(left, binding), SPACE, sign, " ", expression(right, binding + 1)]
        case ast.BoolOp(operator, values):
            parts = [expression(item, binding + 1) for item in values]
            return joined([SPACE, symbol(operator), " "], parts)
        case ast.Compare(left, operators, others):
            rest: list[Doc] = [
                [SPACE, symbol(sign), " ", expression(other, binding + 1)]
                for sign, other in zip(operators, others, strict=True)
            ]
            return [expression(left, binding + 1), rest]
        case ast.IfExp(test, body, orelse):
            condition: Doc = [SPACE, "if ", expression(test, _OR), SPACE, "else "]
            return [expression(body, _OR), condition, _operand(orelse, _TEST)]
        case ast.Lambda(arguments, body):
            signature = ", ".join(map(flat, parameters(arguments)))
            return [f"lambda {signature}".strip(), ": ", expression(body)]
        case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
            ends = {ast.ListComp: "[]", ast.GeneratorExp: "()"}.get(type(tree), "{}")
            return brackets(ends[0], _comprehension(tree), ends[1])
        case ast.Await(inner):
            return ["await ", expression(inner, _PRIMARY)]
        case ast.Yield(result):
            return ["yield ", expression(result)] if result else "yield"
        case ast.YieldFrom(inner):
            return ["yield from ", expression(inner)]
        case ast.NamedExpr(target, inner):
            return [target.id, " := ", expression(inner)]
        case ast.Slice(lower, upper, step):
            return _slice([lower, upper, step] if step else [lower, upper])
        case ast.JoinedStr():
            return _formatted(tree)
    return ast.unparse(tree)


def _display(ends: str, items: Sequence[Doc]) -> Doc:
    return brackets(ends[0], commas(items), ends[1]) if items else ends


def _item(key: ast.expr | None, value: ast.expr) -> Doc:
    if key is None:
        return ["**", expression(value, _COMPARE + 1)]
    return Group([expression(key), ": ", expression(value)])


def _is_simple(tree: ast.expr) -> bool:
    if isinstance(tree, ast.UnaryOp) and not isinstance(tree.op, ast.Not):
        return _is_simple(tree.operand)
    if isinstance(tree, ast.Constant):
        return not isinstance(tree.value, str | bytes | type(...))
    return isinstance(tree, ast.Name) or (
        isinstance(tree, ast.Attribute) and _is_simple(tree.value)
    )


def _is_fluent(tree: ast.expr) -> bool:
    """Whether it is a chain long enough to break before its dots."""
    links = 0
    while isinstance(tree, _TRAILERS):
        inner = tree.func if isinstance(tree, ast.Call) else tree.value
        links += isinstance(tree, ast.Attribute) and _ends_link(inner)
        tree = inner
    return links >= 2


def _ends_link(tree: ast.expr) -> bool:
    return isinstance(tree, ast.Call | ast.Subscript) or _binding(tree) < _PRIMARY


def _chain(tree: ast.expr, fluent: bool) -> Doc:
    match tree:
        case ast.Attribute(ast.Constant(int() | float() as number), name) if (
            type(number) is not bool
        ):
            return f"({spell(number)}).{name}"
        case ast.Attribute(owner, name):
            return [_chain(owner, fluent), SOFT if fluent and _ends_link(owner) else "", ".", name]
        case ast.Call(callee, positional, keywords):
            return [_chain(callee, fluent), arguments(positional, keywords)]
        case ast.Subscript(owner, ast.Tuple([_, _, *_] as items)):
            return [_chain(owner, fluent), _display("[]", [expression(item) for item in items])]
        case ast.Subscript(owner, index):
            return [_chain(owner, fluent), brackets("[", expression(index), "]")]
    return expression(tree, _PRIMARY)


def arguments(positional: Sequence[ast.expr], keywords: Sequence[ast.keyword]) -> Doc:
    match positional, keywords:
        case [], []:
            return "()"
        case [ast.GeneratorExp() as only], []:
            return expression(only)
    items = [expression(argument) for argument in positional]
    items += [[f"{item.arg}=" if item.arg else "**", expression(item.value)] for item in keywords]
    return brackets("(", Group(commas(items) if len(items) > 1 else items), ")")


def parameters(tree: ast.arguments) -> list[Doc]:
    def one(parameter: ast.arg, default: ast.expr | None = None, stars: str = "") -> Doc:
        doc: list[Doc] = [stars, parameter.arg]
        if parameter.annotation:
            doc += [": ", expression(parameter.annotation)]
        if default:
            doc += [" = " if parameter.annotation else "=", expression(default)]
        return doc

    positional = tree.posonlyargs + tree.args
    defaults = [*[None] * (len(positional) - len(tree.defaults)), *tree.defaults]
    items = list(map(one, positional, defaults))
    if tree.posonlyargs:
        items.insert(len(tree.posonlyargs), "/")
    if tree.vararg or tree.kwonlyargs:
        items.append(one(tree.vararg, stars="*") if tree.vararg else "*")
    items += map(one, tree.kwonlyargs, tree.kw_defaults)
    return [*items, one(tree.kwarg, stars="**")] if tree.kwarg else items


def targets(tree: ast.expr) -> Doc:
    if isinstance(tree, ast.Tuple) and len(tree.elts) > 1:
        return ", ".join(flat(expression(item)) for item in tree.elts)
    return flat(expression(tree))


def _comprehension(tree: ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp) -> Doc:
    doc = [_item(tree.key, tree.value) if isinstance(tree, ast.DictComp) else expression(tree.elt)]
    for loop in tree.generators:
        word = "async for " if loop.is_async else "for "
        doc += [SPACE, word, targets(loop.target), " in ", expression(loop.iter, _OR)]
        doc += [[SPACE, "if ", expression(test, _OR)] for test in loop.ifs]
    return Group(doc)


def _slice(bounds: list[ast.expr | None]) -> Doc:
    def plain(bound: ast.expr) -> bool:
        inner = bound.operand if isinstance(bound, ast.UnaryOp) else bound
        return isinstance(inner, ast.Name | ast.Constant)

    colon = ":" if all(map(plain, filter(None, bounds))) else " : "
    text = colon.join(flat(expression(bound)) if bound else "" for bound in bounds)
    return text.replace(":  :", "::").strip()


def _formatted(tree: ast.JoinedStr) -> str:
    """Double quotes where that is safe in every Python; `ast.unparse` knows the hard cases."""
    text = ""
    for part in tree.values:
        match part:
            case ast.Constant(str(plain)) if '"' not in plain:
                text += escaped(plain, '"').replace("{", "{{").replace("}", "}}")
            case ast.FormattedValue():
                field = ast.unparse(ast.JoinedStr([part]))[2:-1]
                if '"' in field or "\\" in field or not field.startswith("{"):
                    return ast.unparse(tree)
                text += field
            case _:
                return ast.unparse(tree)
    return f'f"{text}"'
